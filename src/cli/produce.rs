//! `batchfuzz check --produce`.

#[derive(clap::Args)]
#[group(id = "produce-settings")]
pub struct Args {
    /// Judge each file as one partition's records in a produce request
    #[arg(long)]
    pub produce: bool,
}

pub fn run(
    _args: &Args,
    _paths: &[std::path::PathBuf],
    _json: bool,
    _limit: usize,
) -> anyhow::Result<crate::Status> {
    anyhow::bail!("--produce is not built yet")
}

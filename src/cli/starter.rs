//! `batchfuzz starter`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> anyhow::Result<crate::Status> {
    anyhow::bail!("starter is not built yet")
}

//! `batchfuzz repair`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args, _limit: usize) -> anyhow::Result<crate::Status> {
    anyhow::bail!("repair is not built yet")
}

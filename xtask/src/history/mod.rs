//! Run conform on the releases of real clients before and after a fix.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> anyhow::Result<bool> {
    anyhow::bail!("history is not built yet")
}

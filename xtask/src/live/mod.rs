//! Check and repair what a real broker on loopback writes.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> anyhow::Result<bool> {
    anyhow::bail!("live is not built yet")
}

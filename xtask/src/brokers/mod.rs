//! Run real brokers through `batchfuzz conform --broker`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> anyhow::Result<bool> {
    anyhow::bail!("brokers is not built yet")
}

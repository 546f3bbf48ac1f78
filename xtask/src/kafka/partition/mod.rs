//! Compares the partition layer with Kafka.

pub fn run(_plan: &super::Plan) -> anyhow::Result<bool> {
    anyhow::bail!("the partition layer has no judge yet")
}

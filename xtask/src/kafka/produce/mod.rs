//! Compares the produce layer with Kafka.

pub fn run(_plan: &super::Plan) -> anyhow::Result<bool> {
    anyhow::bail!("the produce layer has no judge yet")
}

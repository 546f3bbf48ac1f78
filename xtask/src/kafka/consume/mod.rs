//! Compares the consume layer with Kafka.

pub fn run(_plan: &super::Plan) -> anyhow::Result<bool> {
    anyhow::bail!("the consume layer has no judge yet")
}

//! Compares the consume layer with Kafka.

mod responses;

use anyhow::Result;

pub fn run(plan: &super::Plan) -> Result<bool> {
    responses::run(plan)
}

//! Compares the consume layer with Kafka.

mod reads;
pub mod repeat;
mod responses;

use anyhow::Result;

pub fn run(plan: &super::Plan) -> Result<bool> {
    let (agreed, scenarios) = responses::run(plan)?;
    Ok(reads::run(plan, scenarios)? && agreed)
}

//! What needs a checkout: campaigns, the comparison with Kafka, coverage and benchmarks.

mod bench;
mod checkout;
mod corpus;
mod kafka;

use std::process::ExitCode;

use clap::Parser;

/// Exit status: 0 nothing wrong, 1 something found, 2 could not run.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compare the decoder and the faults with Apache Kafka
    Kafka(kafka::Args),
    /// Time the decoder beside Kafka's
    Bench(bench::Args),
    /// Turn a crash file into a case under corpus/
    Regress(corpus::RegressArgs),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Kafka(args) => kafka::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Regress(args) => corpus::regress(&args),
    };
    match result {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::from(2)
        }
    }
}

//! What needs a checkout: campaigns, the comparison with Kafka, coverage and benchmarks.

mod adequacy;
mod bench;
mod brokers;
mod bugs;
mod campaign;
mod checkout;
mod clients;
mod corpus;
mod fuzzer;
mod history;
mod kafka;
mod live;
mod triage;

use std::process::ExitCode;

use clap::Parser;

/// Exit status: 0 nothing wrong, 1 something found, 2 could not run.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Fuzz every target, and shrink and sum up what they find
    Campaign(campaign::Args),
    /// Turn a crash file into a case under corpus/
    Regress(corpus::RegressArgs),
    /// Compare the decoder and the faults with Apache Kafka
    Kafka(kafka::Args),
    /// Run real clients through `batchfuzz conform`, and remake docs/clients.md
    Clients(clients::Args),
    /// Check and repair what a real broker on loopback writes
    Live(live::Args),
    /// Run conform on the releases of real clients before and after a fix
    History(history::Args),
    /// Repeat the consumers' worst findings against a real broker on loopback
    Repeat(kafka::consume::repeat::Args),
    /// Run real brokers through `batchfuzz conform --broker`
    Brokers(brokers::Args),
    /// Give the line coverage of the decoder by corpus replay
    Coverage(adequacy::CoverageArgs),
    /// Run cargo-mutants on the decoder
    Mutants(adequacy::MutantsArgs),
    /// Time how soon planted bugs are found, beside plain cargo-fuzz
    Bugs(bugs::Args),
    /// Time the decoder beside Kafka's
    Bench(bench::Args),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Campaign(args) => campaign::run(&args),
        Task::Regress(args) => corpus::regress(&args),
        Task::Kafka(args) => kafka::run(&args),
        Task::Clients(args) => clients::run(&args),
        Task::Live(args) => live::run(&args),
        Task::History(args) => history::run(&args),
        Task::Repeat(args) => kafka::consume::repeat::run(&args),
        Task::Brokers(args) => brokers::run(&args),
        Task::Coverage(args) => adequacy::coverage(&args),
        Task::Mutants(args) => adequacy::mutants(&args),
        Task::Bugs(args) => bugs::run(&args),
        Task::Bench(args) => bench::run(&args),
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

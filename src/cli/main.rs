//! The `batchfuzz` command.

mod check;
mod conform;
mod dump;
mod explain;
mod finding;
mod input;
mod listing;
mod lookup;
mod produce;
mod repair;
mod report;
mod restart;
mod starter;
mod vectors;

use std::io::{self, Write};
use std::process::ExitCode;

use batchfuzz::Decoder;
use batchfuzz::decode::DEFAULT_LIMIT;
use clap::{Parser, Subcommand};

/// Test and diagnose Apache Kafka record batches.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 nothing wrong, 1 something found, 2 could not run."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Refuse a batch that decompresses to more than this many bytes
    #[arg(long, global = true, value_name = "BYTES", default_value_t = DEFAULT_LIMIT)]
    max_batch_bytes: usize,
}

#[derive(Subcommand)]
enum Command {
    /// Find the damage in a partition, a broker's log directory, segments or crash files
    Check(check::Args),
    /// Write a sound copy of a damaged partition
    Repair(repair::Args),
    /// Print batches and records
    Dump(dump::Args),
    /// Show a file's failing batch field by field, or say what an error means
    Explain(explain::Args),
    /// Test a decoder in any language against Kafka's verdicts
    Conform(conform::Args),
    /// Print a program to start from, for conform to test your client with
    Starter(starter::Args),
    /// Set the JSON reports of several conform runs side by side in one HTML page
    Report(report::Args),
    /// Export the named suite with its expected results
    Vectors(vectors::Args),
    /// Put batchfuzz's decoder behind the adapter protocol, on standard input and output
    Adapter,
}

/// The exit status.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    #[default]
    Clean,
    Found,
    CouldNotRun,
}

impl Status {
    fn found_if(found: bool) -> Self {
        if found { Self::Found } else { Self::Clean }
    }
}

fn main() -> ExitCode {
    let Cli { command, max_batch_bytes: limit } = Cli::parse();
    let result = match command {
        Command::Check(args) => check::run(&args, limit),
        Command::Repair(args) => repair::run(&args, limit),
        Command::Starter(args) => starter::run(&args),
        Command::Dump(args) => dump::run(&args, limit),
        Command::Explain(args) => explain::run(&args, limit),
        Command::Conform(args) => conform::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Vectors(args) => vectors::run(&args),
        Command::Adapter => adapter(limit),
    };
    let status = match result {
        Ok(status) => status,
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => Status::Clean,
        Err(error) => {
            // The status stands even if standard error is full.
            let _ = writeln!(io::stderr(), "batchfuzz: {error:#}");
            Status::CouldNotRun
        }
    };
    ExitCode::from(status as u8)
}

fn adapter(limit: usize) -> anyhow::Result<Status> {
    batchfuzz::protocol::serve(
        &mut Decoder::with_limit(limit),
        io::stdin().lock(),
        io::stdout().lock(),
    )?;
    Ok(Status::Clean)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// A bar on standard error. It draws nothing unless that is a terminal.
fn progress_bar(length: u64, template: &str) -> indicatif::ProgressBar {
    let style = indicatif::ProgressStyle::with_template(template).expect("the templates are fixed");
    indicatif::ProgressBar::new(length).with_style(style)
}

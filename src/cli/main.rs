//! The `batchfuzz` command.

use std::io;
use std::process::ExitCode;

use batchfuzz::Decoder;
use batchfuzz::decode::DEFAULT_LIMIT;
use clap::{Parser, Subcommand};

/// Test and diagnose Apache Kafka record batches.
///
/// Exit status: 0 nothing wrong, 1 something found, 2 could not run.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Refuse a batch that decompresses to more than this many bytes
    #[arg(long, global = true, value_name = "BYTES", default_value_t = DEFAULT_LIMIT)]
    max_batch_bytes: usize,
}

#[derive(Subcommand)]
enum Command {
    /// Put batchfuzz's decoder behind the adapter protocol, on standard input and output
    Adapter,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut decoder = Decoder::with_limit(cli.max_batch_bytes);
    let result = match cli.command {
        Command::Adapter => {
            batchfuzz::protocol::serve(&mut decoder, io::stdin().lock(), io::stdout().lock())
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("batchfuzz: {error}");
            ExitCode::from(2)
        }
    }
}

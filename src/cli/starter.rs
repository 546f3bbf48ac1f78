//! `batchfuzz starter`: a consumer program to put one's own client into.

use std::io::{self, Write};

use crate::Status;

#[derive(clap::Args)]
pub struct Args {
    /// The program's language. Its first lines say how to build and run it
    #[arg(value_enum, ignore_case = true)]
    language: Language,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    /// On confluent-kafka, which wraps librdkafka
    Python,
    /// On franz-go
    Go,
    /// On Kafka's own KafkaConsumer. Save it as ConsumerProgram.java
    Java,
    /// On KafkaJS
    Javascript,
    /// On rskafka
    Rust,
}

pub fn run(args: &Args) -> anyhow::Result<Status> {
    // The project grades these very files.
    let program = match args.language {
        Language::Python => include_str!("starters/consumer.py"),
        Language::Go => include_str!("starters/consumer.go"),
        Language::Java => include_str!("starters/ConsumerProgram.java"),
        Language::Javascript => include_str!("starters/consumer.js"),
        Language::Rust => include_str!("starters/consumer.rs"),
    };
    io::stdout().write_all(program.as_bytes())?;
    Ok(Status::Clean)
}

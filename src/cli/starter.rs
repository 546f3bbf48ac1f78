//! `batchfuzz starter`: a consumer or producer program to put one's own client into.

use std::io::{self, Write};

use crate::Status;

#[derive(clap::Args)]
pub struct Args {
    /// The program's language. Its first lines say how to build and run it
    #[arg(value_enum, ignore_case = true)]
    language: Language,
    /// Print a producer program, and not a consumer
    #[arg(long)]
    producer: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    /// On confluent-kafka, which wraps librdkafka
    Python,
    /// On franz-go
    Go,
    /// On Kafka's own client. Save it as ConsumerProgram.java or ProducerProgram.java
    Java,
    /// On KafkaJS
    Javascript,
    /// On rskafka
    Rust,
}

pub fn run(args: &Args) -> anyhow::Result<Status> {
    // The project grades these very files.
    let [consumer, producer] = match args.language {
        Language::Python => {
            [include_str!("starters/consumer.py"), include_str!("starters/producer.py")]
        }
        Language::Go => {
            [include_str!("starters/consumer.go"), include_str!("starters/producer.go")]
        }
        Language::Java => [
            include_str!("starters/ConsumerProgram.java"),
            include_str!("starters/ProducerProgram.java"),
        ],
        Language::Javascript => {
            [include_str!("starters/consumer.js"), include_str!("starters/producer.js")]
        }
        Language::Rust => {
            [include_str!("starters/consumer.rs"), include_str!("starters/producer.rs")]
        }
    };
    let program = if args.producer { producer } else { consumer };
    io::stdout().write_all(program.as_bytes())?;
    Ok(Status::Clean)
}

//! `batchfuzz repair`: writes a sound copy of a partition, or says what it needs to know first.

mod json;
mod text;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, anyhow, ensure};
use batchfuzz::diagnose::FileRole;
use batchfuzz::diagnose::partition::{Directory, OnDisk};
use batchfuzz::diagnose::repair::{self, Error, NewDirectory, Options, Outcome, Report};
use batchfuzz::text::printable;

use crate::check::{byte_progress, reading_options};
use crate::{Status, input, is_closed_pipe};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 written with nothing lost, 1 written with losses, 2 nothing written."
)]
pub struct Args {
    /// The partition's directory, such as /var/lib/kafka/orders-0. It is only read
    #[arg(value_name = "PARTITION_DIR")]
    partition: PathBuf,
    /// Where to write the copy. Nothing may be there yet
    #[arg(long, value_name = "NEW_DIR")]
    out: PathBuf,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
    /// Where one flipped bit explains a wrong CRC, flip it back and keep the batch
    #[arg(long)]
    mend_bits: bool,
    /// Give the outcome of a transaction whose marker is lost: commit, abort or open
    #[arg(long, value_name = "PRODUCER:OFFSET=OUTCOME", value_parser = parse_decision)]
    decide: Vec<(i64, i64, Outcome)>,
    /// Give the outcome of every other such transaction
    #[arg(long, value_name = "OUTCOME", value_parser = parse_outcome)]
    decide_all: Option<Outcome>,
    /// The topic's id, if partition.metadata no longer tells it
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    topic_id: Option<String>,
    /// Take every gap between offsets to be the work of compaction
    #[arg(long)]
    compacted: bool,
    /// How many segments to read at once [default: one for each core]
    #[arg(long, short)]
    jobs: Option<NonZeroUsize>,
}

fn parse_outcome(text: &str) -> anyhow::Result<Outcome> {
    let outcome = Outcome::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(text));
    outcome.context("an outcome is commit, abort or open")
}

fn parse_decision(text: &str) -> anyhow::Result<(i64, i64, Outcome)> {
    let parts = text.split_once('=').and_then(|(left, outcome)| {
        let (producer, offset) = left.split_once(':')?;
        Some((producer.parse().ok()?, offset.parse().ok()?, outcome))
    });
    let (producer, offset, outcome) = parts.context("write it as in 1000:352=abort")?;
    Ok((producer, offset, parse_outcome(outcome)?))
}

pub fn run(args: &Args, limit: usize) -> anyhow::Result<Status> {
    let name = input::name_of(&args.partition);
    let report = match write_copy(args, limit) {
        Ok(report) => report,
        Err(error) => {
            // The error is the one thing to tell, even if these cannot be written.
            let _ = match (args.json, error.downcast_ref()) {
                (true, cause) => writeln!(io::stdout(), "{}", json::refusal(&error, cause)),
                (false, Some(Error::Undecided(all))) => {
                    text::write_undecided(&mut io::stdout(), &name, all)
                }
                _ => Ok(()),
            };
            let hint = error.downcast_ref().map_or("", option_that_helps);
            let reason = printable(&format!("{error:#}"));
            return Err(anyhow!("cannot repair {name}: {reason}{hint}. Nothing was written."));
        }
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let printed = match args.json {
        true => writeln!(out, "{}", json::report(args, &report)),
        false => text::write_report(&mut out, args, &report),
    };
    if let Err(error) = printed.and_then(|()| out.flush())
        && !is_closed_pipe(&error)
    {
        // Status 2 would say that there is no copy.
        let _ =
            writeln!(io::stderr(), "batchfuzz: the copy is written, but not the report: {error}");
    }
    Ok(Status::found_if(!report.lost_nothing()))
}

fn option_that_helps(error: &Error) -> &'static str {
    match error {
        Error::Undecided(_) => {
            "; give each with --decide PRODUCER:OFFSET=OUTCOME, or all with --decide-all OUTCOME"
        }
        Error::NoTopicId => "; give it with --topic-id, as `kafka-topics.sh --describe` prints it",
        _ => "",
    }
}

fn write_copy(args: &Args, limit: usize) -> anyhow::Result<Report> {
    ensure!(!args.partition.is_file(), "it is a file; name the partition's directory");
    let partition = OnDisk::new(&args.partition);
    let files = partition.list()?;
    let out_name = || args.out.display().to_string();
    let mut copy = NewDirectory::create(&args.out).with_context(out_name)?;
    ensure!(
        !partition.holds(&args.out)?,
        "{} lies inside it, and the input is never written to",
        out_name()
    );
    copy.as_private_as(&args.partition)?;
    let mut options = Options::default();
    options.reading = reading_options(limit, args.jobs, args.compacted);
    (options.decisions, options.otherwise) = (args.decide.clone(), args.decide_all);
    (options.mend_bits, options.topic_id) = (args.mend_bits, args.topic_id.clone());

    remove_on_interrupt(copy.draft())?;
    let segments = files.iter().filter(|(name, _)| FileRole::of(name) == FileRole::Segment);
    let progress = byte_progress(2 * segments.map(|(_, size)| size).sum::<u64>());
    let report =
        repair::repair_with_progress(&partition, &options, &mut copy, &|size| progress.inc(size));
    progress.finish_and_clear();
    let report = report?;
    // Never unlocked: from here on the run is seen through to its report.
    std::mem::forget(OWNER_OF_DRAFT.lock());
    copy.finish().with_context(out_name)?;
    Ok(report)
}

/// Whoever locks this first decides whether the draft is removed or becomes the copy.
static OWNER_OF_DRAFT: Mutex<()> = Mutex::new(());

fn remove_on_interrupt(draft: &Path) -> anyhow::Result<()> {
    let draft = draft.to_owned();
    Ok(ctrlc::set_handler(move || {
        let _owner = OWNER_OF_DRAFT.lock();
        // The main thread can add a file while the others are removed.
        let _ = (0..10).find(|_| std::fs::remove_dir_all(&draft).is_ok());
        let _ = writeln!(io::stderr(), "batchfuzz: interrupted. Nothing was written.");
        std::process::exit(Status::CouldNotRun as i32);
    })?)
}

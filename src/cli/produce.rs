//! `batchfuzz check --produce`: says whether a broker would store each file, and if not, why.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use batchfuzz::catalogue::Topic;
use batchfuzz::decode::{self, Position};
use batchfuzz::diagnose::Severity;
use batchfuzz::produce::{
    self, Appended, Hazard, Leader, Reason, RecordError, Refusal, Settings, TimestampType,
};
use batchfuzz::text::{counted, printable};
use batchfuzz::{Codec, Decoder, ErrorId};
use clap::value_parser;
use serde_json::json;

use crate::finding::write_item;
use crate::{Status, input};

/// Kafka's default `socket.request.max.bytes`.
const MAX_REQUEST: u32 = 100 << 20;
const RECORDS_IN_TEXT: usize = 3;
const RECORDS_IN_JSON: usize = 1000;
const JAVA_INT: i64 = i32::MAX as i64;

#[derive(clap::Args)]
#[group(id = "produce-settings", requires = "produce")]
#[command(next_help_heading = "As a produce request")]
pub struct Args {
    /// Judge each file as one partition's records in a produce request
    #[arg(long)]
    pub produce: bool,
    /// The topic's max.message.bytes [default: 1048588]
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u32).range(..=JAVA_INT))]
    max_message_bytes: Option<u32>,
    /// The topic's max.decompressed.message.bytes [default: 2147483639]
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u32).range(1..=JAVA_INT - 8))]
    max_decompressed_message_bytes: Option<u32>,
    /// The topic's segment.bytes [default: 1073741824]
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u32).range(1 << 20..=JAVA_INT))]
    segment_bytes: Option<u32>,
    /// The topic's message.timestamp.type [default: CreateTime]
    #[arg(long, value_name = "TYPE", ignore_case = true)]
    timestamp_type: Option<Clock>,
    /// The topic's message.timestamp.before.max.ms [default: no limit]
    #[arg(long, value_name = "MS", value_parser = value_parser!(i64).range(0..))]
    timestamp_before_max_ms: Option<i64>,
    /// The topic's message.timestamp.after.max.ms [default: 3600000]
    #[arg(long, value_name = "MS", value_parser = value_parser!(i64).range(0..))]
    timestamp_after_max_ms: Option<i64>,
    /// The topic's compression.type [default: producer]
    #[arg(long, value_name = "TYPE", ignore_case = true)]
    compression_type: Option<Compression>,
    /// The version of the request [default: 13]
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
    request_version: Option<i16>,
    /// The request names no transactional id
    #[arg(long)]
    no_transactional_id: bool,
    /// The broker's clock, in milliseconds since the epoch [default: this machine's]
    #[arg(long, value_name = "MS", value_parser = value_parser!(i64).range(0..))]
    now: Option<i64>,
    /// Send the files in order to one partition, so that sequences and epochs are checked
    #[arg(long)]
    in_order: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
enum Clock {
    CreateTime,
    LogAppendTime,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Compression {
    Producer,
    #[value(alias = "none")]
    Uncompressed,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

fn parse_version(text: &str) -> Result<i16, String> {
    let (oldest, newest) = Settings::VERSIONS.into_inner();
    let version = text.parse().ok().filter(|version| Settings::VERSIONS.contains(version));
    version.ok_or_else(|| format!("Kafka takes the versions from {oldest} to {newest}"))
}

impl Args {
    fn settings(&self, compacted: bool) -> Settings {
        fn set<T>(setting: &mut T, given: Option<T>) {
            if let Some(given) = given {
                *setting = given;
            }
        }
        let mut settings = Settings::default();
        settings.compacted = compacted;
        settings.names_transaction = !self.no_transactional_id;
        set(&mut settings.max_message_bytes, self.max_message_bytes);
        set(&mut settings.max_decompressed_bytes, self.max_decompressed_message_bytes);
        set(&mut settings.segment_bytes, self.segment_bytes);
        set(&mut settings.before_max_ms, self.timestamp_before_max_ms);
        set(&mut settings.after_max_ms, self.timestamp_after_max_ms);
        set(&mut settings.version, self.request_version);
        if let Some(Clock::LogAppendTime) = self.timestamp_type {
            settings.timestamp_type = TimestampType::LogAppendTime;
        }
        settings.codec = self.compression_type.and_then(|compression| match compression {
            Compression::Producer => None,
            Compression::Uncompressed => Some(Codec::None),
            Compression::Gzip => Some(Codec::Gzip),
            Compression::Snappy => Some(Codec::Snappy),
            Compression::Lz4 => Some(Codec::Lz4),
            Compression::Zstd => Some(Codec::Zstd),
        });
        settings
    }
}

struct Finding {
    topic: Topic,
    severity: Severity,
    /// The bytes of the file that it is about.
    range: std::ops::Range<usize>,
    field: &'static str,
    /// What the broker or a consumer fails with on reading.
    error: Option<decode::Error>,
    refusal: Option<Refusal>,
}

#[derive(Default)]
struct Totals {
    stored: u64,
    duplicates: u64,
    refused: u64,
    unjudged: u64,
    /// By severity.
    findings: [u64; 3],
}

pub fn run(
    args: &Args,
    compacted: bool,
    paths: &[PathBuf],
    json: bool,
    limit: usize,
) -> anyhow::Result<Status> {
    let (settings, now) = (args.settings(compacted), args.now.unwrap_or_else(produce::now));
    let (mut leader, mut decoder) = (Leader::new(settings), Decoder::with_limit(limit));
    let (mut totals, mut out) = (Totals::default(), io::stdout().lock());
    for path in paths {
        if !args.in_order {
            leader = Leader::new(settings);
        }
        let judged = read(path, MAX_REQUEST.max(settings.max_message_bytes))
            .and_then(|records| judge(&mut leader, &mut decoder, &records, now, &mut totals));
        let findings = judged.unwrap_or_else(|problem| {
            totals.unjudged += 1;
            let (name, problem) = (input::name_of(path), printable(&problem.to_string()));
            eprintln!("batchfuzz: cannot check {name}: {problem}");
            Vec::new()
        });
        for finding in findings {
            totals.findings[finding.severity as usize] += 1;
            let written = match json {
                true => finding.write_json(&mut out, &path.to_string_lossy()),
                false => finding.write_text(&mut out, &input::name_of(path)),
            };
            // The status stands even if nobody reads the findings.
            written
                .or_else(|error| if crate::is_closed_pipe(&error) { Ok(()) } else { Err(error) })?;
        }
    }
    let summary = totals.summary();
    let _ = if json { writeln!(io::stderr(), "{summary}") } else { writeln!(out, "{summary}") };
    let [_, warnings, errors] = totals.findings;
    Ok(match totals.unjudged {
        0 => Status::found_if(warnings + errors > 0),
        _ => Status::CouldNotRun,
    })
}

fn read(path: &Path, most: u32) -> anyhow::Result<Vec<u8>> {
    ensure!(!path.is_dir(), "it is a directory, and --produce takes files");
    let (mut file, mut records) = (input::open(path)?, Vec::new());
    ensure!(
        file.metadata()?.len() <= most.into(),
        "it has over {most} bytes, more than a broker takes in a request; see --max-message-bytes"
    );
    io::Seek::rewind(&mut file)?;
    file.read_to_end(&mut records)?;
    Ok(records)
}

fn judge(
    leader: &mut Leader,
    decoder: &mut Decoder,
    records: &[u8],
    now: i64,
    totals: &mut Totals,
) -> anyhow::Result<Vec<Finding>> {
    let answer = leader.append(decoder, records, now);
    let findings = match &answer {
        Ok(appended) => Finding::in_stored(appended, decoder, records.len()),
        Err(refusal) => vec![Finding::of_refusal(refusal.clone(), records.len())],
    };
    for error in findings.iter().filter_map(|finding| finding.error) {
        ensure!(error.id() != ErrorId::BatchLimit, "{}", error.defect);
    }
    *match answer {
        Ok(appended) if appended.duplicate => &mut totals.duplicates,
        Ok(_) => &mut totals.stored,
        Err(_) => &mut totals.refused,
    } += 1;
    Ok(findings)
}

impl Finding {
    fn of_refusal(refusal: Refusal, size: usize) -> Self {
        let (topic, field) = match refusal.cause() {
            Reason::Rule(rule) => (rule.into(), rule.facts().field),
            Reason::Read(id) => {
                let mut topic = Topic::from(id);
                topic.remedy = Reason::REMEDY_FOR_READING;
                (topic, refusal.error.map_or("records", |error| error.field.name()))
            }
        };
        let (severity, error) = (Severity::Error, refusal.error);
        Self { topic, severity, range: 0..size, field, error, refusal: Some(refusal) }
    }

    fn in_stored(appended: &Appended<'_>, decoder: &mut Decoder, size: usize) -> Vec<Self> {
        let (review, end) = (appended.review(decoder), size - appended.dropped_bytes);
        let of_hazard = |&hazard: &Hazard| {
            let error = review.consumer_error.filter(|_| hazard == Hazard::StoredUnreadable);
            let severity = match (error, hazard.facts().harms_records) {
                (Some(_), _) => Severity::Error,
                (None, true) => Severity::Warning,
                (None, false) => Severity::Note,
            };
            let range = if hazard == Hazard::TailDropped { end..size } else { 0..end };
            let field = error.map_or(hazard.facts().field, |error| error.field.name());
            Self { topic: hazard.into(), severity, range, field, error, refusal: None }
        };
        review.hazards.iter().map(of_hazard).collect()
    }

    /// The class and the message of the exception, if there is one.
    fn exception(&self) -> Option<(&'static str, String)> {
        match (&self.refusal, self.error) {
            (Some(refusal), _) => Some((refusal.reason.class(), refusal.message.clone())),
            (None, error) => error.map(|error| (error.defect.class(), error.defect.to_string())),
        }
    }

    fn record_errors(&self, most: usize) -> (Vec<RecordError>, usize) {
        let all = || self.refusal.iter().map(Refusal::record_errors);
        (all().flatten().take(most).collect(), all().map(|errors| errors.len()).sum())
    }

    fn write_text(&self, out: &mut impl Write, file: &str) -> io::Result<()> {
        let Self { topic, severity, range, field, .. } = self;
        let size = counted(range.len(), "byte");
        writeln!(out, "{file}: {} {} at byte {}, {size}", severity.name(), topic.id, range.start)?;
        match self.refusal.as_ref().map(Refusal::code) {
            Some(code) => {
                let name = produce::code_name(code).unwrap_or_default();
                writeln!(out, "  broker   refuses it with the error code {code}, {name}")?
            }
            None => writeln!(out, "  broker   acknowledges the request")?,
        }
        // Each message is on one line, so that it can be searched for.
        if let Some((class, message)) = self.exception() {
            let who = if self.refusal.is_some() { "kafka" } else { "consumer" };
            writeln!(out, "  {who:8} {class}: {message}")?;
        }
        let (shown, count) = self.record_errors(RECORDS_IN_TEXT);
        for RecordError { index, message, .. } in &shown {
            writeln!(out, "  record   {index}: {message}")?;
        }
        if count > shown.len() {
            writeln!(out, "  record   and {} more", count - shown.len())?;
        }
        match self.error {
            Some(error) => write_item(out, "field", &format!("{field}, at {}", error.position))?,
            None => write_item(out, "field", field)?,
        }
        write_item(out, "meaning", topic.meaning)?;
        write_item(out, "remedy", topic.remedy)?;
        writeln!(out)
    }

    fn write_json(&self, out: &mut impl Write, file: &str) -> io::Result<()> {
        let (class, message) = self.exception().unzip();
        let (in_file, decompressed) = match self.error.map(|error| error.position) {
            Some(Position::Input(at)) => (Some(at), None),
            Some(Position::Decompressed(at)) => (None, Some(at)),
            None => (None, None),
        };
        let (shown, count) = self.record_errors(RECORDS_IN_JSON);
        let record = |error: &RecordError| json!({ "index": error.index, "id": error.rule.name(), "message": error.message });
        let object = json!({
            "file": file,
            "position": self.range.start,
            "size": self.range.len(),
            "id": self.topic.id,
            "severity": self.severity.name(),
            "code": self.refusal.as_ref().map(Refusal::code),
            "class": class,
            "message": message.as_deref().unwrap_or(self.topic.meaning),
            "record_errors": shown.iter().map(record).collect::<Vec<_>>(),
            "record_error_count": count,
            "field": self.field,
            "field_position": in_file,
            "decompressed_position": decompressed,
            "meaning": self.topic.meaning,
            "remedy": self.topic.remedy,
        });
        writeln!(out, "{object}")
    }
}

impl Totals {
    fn summary(&self) -> String {
        let Self { stored, duplicates, refused, unjudged, findings } = *self;
        let counts = [Severity::Error, Severity::Warning, Severity::Note]
            .map(|severity| counted(findings[severity as usize], severity.name()));
        let retries = match duplicates {
            0 => String::new(),
            _ => format!(", pass over {duplicates} as sent before,"),
        };
        let mut summary = format!(
            "Of {}, a broker would store {stored}{retries} and refuse {refused}: {}.",
            counted(stored + duplicates + refused, "file"),
            counts.join(", ")
        );
        if unjudged > 0 {
            summary += &format!(" Could not check {}.", counted(unjudged, "path"));
        }
        summary
    }
}

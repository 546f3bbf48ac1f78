//! The adapter protocol: one JSON object a line, between the harness and a program under test.
//!
//! `docs/protocol.md` is its specification.

use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize};

use crate::kafka::catalogue::{Codec, Entry};
use crate::kafka::decode::Decoder;
use crate::kafka::json;
use crate::kafka::verdict::{Record, Verdict};

/// The version of the protocol.
pub const VERSION: u32 = 1;

/// A program's first line: who it is, and what it can be asked.
///
/// It will gain fields, so end a literal with `..Greeting::new(name)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Greeting {
    /// Always [`VERSION`].
    pub protocol: u32,
    /// The program and its version.
    pub name: String,
    /// What kind of program it is.
    #[serde(default)]
    pub role: RoleName,
    /// The formats that it reads.
    #[serde(default = "all_magics")]
    pub magics: Vec<i8>,
    /// The codecs that it reads.
    #[serde(default = "all_codecs")]
    pub codecs: Vec<Codec>,
    /// Which of Kafka's code paths it stands in for.
    #[serde(default = "only_fetch")]
    pub entries: Vec<Entry>,
    /// Whether it refuses a wrong CRC.
    #[serde(default = "yes")]
    pub checks_crc: bool,
    /// What it does with control batches.
    #[serde(default)]
    pub control_records: ControlRecords,
    /// Whether its replies give the next offset.
    #[serde(default)]
    pub reports_next_offset: bool,
    /// Whether a consumer can leave out aborted transactions.
    #[serde(default = "yes")]
    pub read_committed: bool,
    /// Whether a producer can be idempotent.
    #[serde(default = "yes")]
    pub idempotent: bool,
}

/// A kind of program under test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RoleName {
    /// It turns the bytes of a log into records.
    #[default]
    Decoder,
    /// It fetches records from batchfuzz's loopback broker.
    Consumer,
    /// It sends records to that broker.
    Producer,
    /// It stores and serves records. A broker is reached by its address, and gives no greeting.
    Broker,
}

impl std::fmt::Display for RoleName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Decoder => "decoder",
            Self::Consumer => "consumer",
            Self::Producer => "producer",
            Self::Broker => "broker",
        })
    }
}

fn all_magics() -> Vec<i8> {
    vec![0, 1, 2]
}

fn all_codecs() -> Vec<Codec> {
    Codec::ALL.into()
}

fn only_fetch() -> Vec<Entry> {
    vec![Entry::Fetch]
}

fn yes() -> bool {
    true
}

/// What a decoder does with the records of a control batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ControlRecords {
    /// It returns them, flagged.
    #[default]
    Shown,
    /// It leaves them out.
    Hidden,
}

impl Greeting {
    /// The defaults: every magic and codec, through `fetch`, with CRCs checked.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            protocol: VERSION,
            name: name.into(),
            role: RoleName::Decoder,
            magics: all_magics(),
            codecs: all_codecs(),
            entries: only_fetch(),
            checks_crc: true,
            control_records: ControlRecords::Shown,
            reports_next_offset: false,
            read_committed: true,
            idempotent: true,
        }
    }

    /// Whether it declares all of these magics and codecs.
    pub fn declares(&self, formats: &[(i8, Codec)]) -> bool {
        formats
            .iter()
            .all(|(magic, codec)| self.magics.contains(magic) && self.codecs.contains(codec))
    }

    /// The greeting of batchfuzz's own decoder.
    pub fn ours() -> Self {
        let name = concat!("batchfuzz ", env!("CARGO_PKG_VERSION"));
        Self { entries: Entry::ALL.into(), reports_next_offset: true, ..Self::new(name) }
    }
}

/// A log to decode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// Repeated in the reply.
    #[serde(default)]
    pub id: u64,
    /// How to read it.
    #[serde(default)]
    pub entry: Entry,
    /// The log.
    #[serde(with = "json::bytes")]
    pub data: Vec<u8>,
}

/// What a decoder made of a log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// The id of the request, where there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// The records of every batch that decoded whole.
    #[serde(default)]
    pub records: Vec<Record>,
    /// The last whole batch's last offset, plus one.
    #[serde(default, with = "json::nullable_decimal")]
    pub next_offset: Option<i64>,
    /// The first error.
    #[serde(default)]
    pub error: Option<Refusal>,
    /// A caught panic or the like.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crash: Option<String>,
}

/// A decoder's own account of an error.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// The type of the error.
    #[serde(default)]
    pub class: String,
    /// Its text.
    #[serde(default)]
    pub message: Option<String>,
    /// The id in batchfuzz's catalogue. Only batchfuzz gives one.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub id: Option<&'static str>,
}

impl Reply {
    /// The log decoded to these records.
    pub fn accepted(records: Vec<Record>) -> Self {
        Self { records, ..Self::default() }
    }

    /// The decoder refused the log with this error.
    pub fn refused(error: impl std::fmt::Display) -> Self {
        Self { error: Some(Refusal::saying(error)), ..Self::default() }
    }
}

impl Refusal {
    pub(super) fn saying(error: impl std::fmt::Display) -> Self {
        Self { message: Some(error.to_string()), ..Self::default() }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.class.as_str(), self.message.as_deref()) {
            ("", Some(message)) => f.write_str(message),
            (class, Some(message)) => write!(f, "{class}: {message}"),
            (class, None) => f.write_str(class),
        }
    }
}

impl From<Verdict> for Reply {
    fn from(verdict: Verdict) -> Self {
        let error = verdict.defect().map(|defect| Refusal {
            class: defect.class().into(),
            message: Some(defect.to_string()),
            id: Some(defect.id.name()),
        });
        Self {
            records: verdict.records,
            next_offset: verdict.next_offset,
            error,
            ..Self::default()
        }
    }
}

/// Writes `message` as one line, and flushes it.
pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)?;
    to.flush()
}

/// Puts `decoder` behind the protocol, until `requests` ends.
pub fn serve(decoder: &mut Decoder, requests: impl BufRead, mut to: impl Write) -> io::Result<()> {
    send(&mut to, &Greeting::ours())?;
    for (line, number) in requests.lines().zip(1..) {
        let unreadable = |error: &dyn std::fmt::Display| {
            let problem = format!("line {number} is not a request: {error}");
            io::Error::new(io::ErrorKind::InvalidData, problem)
        };
        let line = line.map_err(|error| unreadable(&error))?;
        if line.trim().is_empty() {
            continue;
        }
        let request: Request = serde_json::from_str(&line).map_err(|error| unreadable(&error))?;
        let reply = Reply::from(Verdict::of(decoder, request.entry, &request.data));
        send(&mut to, &Reply { id: Some(request.id), ..reply })?;
    }
    Ok(())
}

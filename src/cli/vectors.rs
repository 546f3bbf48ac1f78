//! `batchfuzz vectors`: the named suite as files, for tests that run neither Rust nor a JVM.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::Context;
use batchfuzz::conform::broker;
use batchfuzz::conform::suite::{self, Named};
use batchfuzz::protocol::{Reply, Request};
use batchfuzz::verdict::Grade;
use batchfuzz::{Decoder, Entry, Verdict};
use serde::Serialize;

use crate::{Status, input, report};

/// Larger cases go into a file of their own, which a project may prefer not to commit.
const MAX_SMALL: usize = 4096;

/// Larger cases would make up most of the files, and only `conform` has them.
const MAX_EXPORTED: usize = 2 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write one JSON Lines file for each entry and magic, and one for produce requests
    directory: PathBuf,
}

#[derive(Serialize)]
struct Vector<'a> {
    name: &'a str,
    grade: Grade,
    quirks: Vec<&'static str>,
    #[serde(flatten)]
    request: Request,
    #[serde(flatten)]
    reply: Reply,
}

/// The text of each file, by its name.
#[derive(Default)]
struct Files {
    texts: BTreeMap<String, Vec<u8>>,
    vectors: usize,
}

impl Files {
    fn add(&mut self, stem: &str, size: usize, vector: &impl Serialize) -> io::Result<()> {
        let name = format!("{stem}{}.jsonl", if size > MAX_SMALL { "-large" } else { "" });
        self.vectors += 1;
        batchfuzz::protocol::send(self.texts.entry(name).or_default(), vector)
    }
}

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let (mut files, mut decoder) = (Files::default(), Decoder::new());
    let suite = suite::named(Entry::ALL).into_iter().filter(|named| named.case.is_portable());
    for (Named { name, case, .. }, id) in suite.zip(0..) {
        let (entry, data) = (case.entry, case.build().context("the suite builds")?.bytes);
        let verdict = Verdict::of(&mut decoder, entry, &data);
        let stem = name.split('/').take(2).collect::<Vec<_>>().join("-");
        let values = verdict.records.iter().filter_map(|record| record.value.as_ref());
        let (size, grade) = (data.len().max(values.map(Vec::len).sum()), verdict.grade);
        if size > MAX_EXPORTED {
            continue;
        }
        let quirks = verdict.quirks.iter().map(|quirk| quirk.name()).collect();
        let (request, reply) = (Request { id, entry, data }, verdict.into());
        files.add(&stem, size, &Vector { name: &name, grade, quirks, request, reply })?;
    }
    for vector in broker::vectors::all() {
        let size = vector.requests.records.iter().map(|records| records.0.len()).sum();
        files.add("produce", size, &vector)?;
    }
    for (name, text) in &files.texts {
        let path = args.directory.join(name);
        report::replace(&path, text).with_context(|| input::name_of(&path))?;
    }
    let (directory, count) = (input::name_of(&args.directory), files.texts.len());
    println!("Wrote {} vectors to {count} files in {directory}", files.vectors);
    Ok(Status::Clean)
}

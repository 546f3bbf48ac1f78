//! `batchfuzz vectors`: the named suite as files, for tests that run neither Rust nor a JVM.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::Context;
use batchfuzz::conform::suite;
use batchfuzz::protocol::{Reply, Request};
use batchfuzz::verdict::Grade;
use batchfuzz::{Decoder, Entry, Verdict};
use serde::Serialize;

use crate::{Status, input};

/// Larger cases go into a file of their own, which a project may prefer not to commit.
const MAX_SMALL: usize = 4096;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write one JSON Lines file for each entry and magic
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

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let mut files: BTreeMap<String, Vec<Vector<'_>>> = BTreeMap::new();
    let (mut suite, mut decoder) = (suite::named(Entry::ALL), Decoder::new());
    suite.retain(|named| named.case.is_portable());
    for (named, id) in suite.iter().zip(0..) {
        let (entry, data) =
            (named.case.entry, named.case.build().context("the suite builds")?.bytes);
        let verdict = Verdict::of(&mut decoder, entry, &data);
        let stem = named.name.split('/').take(2).collect::<Vec<_>>().join("-");
        let file = if data.len() > MAX_SMALL {
            format!("{stem}-large.jsonl")
        } else {
            format!("{stem}.jsonl")
        };
        let (grade, quirks) =
            (verdict.grade, verdict.quirks.iter().map(|quirk| quirk.name()).collect());
        let (request, reply) = (Request { id, entry, data }, verdict.into());
        files.entry(file).or_default().push(Vector {
            name: &named.name,
            grade,
            quirks,
            request,
            reply,
        });
    }
    fs::create_dir_all(&args.directory).with_context(|| input::name_of(&args.directory))?;
    for (name, vectors) in &files {
        let path = args.directory.join(name);
        let mut file = BufWriter::new(File::create(&path).with_context(|| input::name_of(&path))?);
        vectors.iter().try_for_each(|vector| batchfuzz::protocol::send(&mut file, vector))?;
    }
    println!(
        "Wrote {} vectors to {} files in {}",
        suite.len(),
        files.len(),
        input::name_of(&args.directory)
    );
    Ok(Status::Clean)
}

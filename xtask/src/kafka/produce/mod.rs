//! Compares the broker's rules and their faults with Kafka's own append.

mod on_broker;
mod source;

use std::collections::BTreeMap;
use std::fs;
use std::time::Instant;

use anyhow::Result;
use batchfuzz::Decoder;
use batchfuzz::conform::broker::vectors::{self, Response, Vector};
use batchfuzz::produce::{Reason, Rule};
use batchfuzz::produced::{self, Records, Requests};
use batchfuzz::selftest::produce::check_prediction;
use batchfuzz::selftest::produce::parity::{self, Agreement};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::Plan;
use super::judge::Judge;
use crate::checkout::{self, table};
use source::{Case, Source};

/// Cases are sent, and seeded, in rounds of this many.
const ROUND: u64 = 500;
const MAX_DIFFERENCES: usize = 3;
const CORPUS: &str = "corpus/produce-answers.jsonl";
/// A named case goes into the corpus only if it is smaller than this.
const MAX_RECORDED: usize = 1000;
/// Most cases end in an exception, whose trace would cost more than the case. A small heap makes
/// an outsized declared length fail quickly.
const JVM_OPTIONS: [&str; 3] = ["-XX:-StackTraceInThrowable", "-Xms96m", "-Xmx96m"];

#[derive(Serialize)]
struct Question<'a> {
    topic: String,
    version: i16,
    names_transaction: bool,
    now: i64,
    /// Whether the partition must be empty, which is slow.
    empty: bool,
    records: &'a [Records],
}

#[derive(Deserialize)]
struct Answer {
    /// Before the first request.
    end_offset: i64,
    responses: Vec<Response>,
}

struct Kafka {
    judge: Judge,
    _scratch: TempDir,
}

impl Kafka {
    fn start() -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let option = format!("-Dbatchfuzz.scratch={}", scratch.path().display());
        let options = [&JVM_OPTIONS[..], &[&option]].concat();
        Ok(Self { judge: Judge::start(&options, "batchfuzz.ProduceJudge")?, _scratch: scratch })
    }

    fn ask<'a>(
        &mut self,
        all: impl IntoIterator<Item = &'a Requests>,
        empty: bool,
    ) -> Result<Vec<Answer>> {
        let question = |Requests { settings, now, records }: &'a Requests| Question {
            topic: (settings.topic_configs().iter())
                .map(|(name, to)| format!("{name}={to} "))
                .collect(),
            version: settings.version,
            names_transaction: settings.names_transaction,
            now: *now,
            empty,
            records,
        };
        self.judge.ask_all(&all.into_iter().map(question).collect::<Vec<_>>())
    }
}

#[derive(Default)]
struct Totals {
    sources: BTreeMap<&'static str, u64>,
    agreements: BTreeMap<Agreement, u64>,
    /// Of the requests on which Kafka agreed. `None` is acknowledged.
    reasons: BTreeMap<Option<Reason>, u64>,
    differences: usize,
}

pub fn run(plan: &Plan) -> Result<bool> {
    let (mut kafka, mut decoder, mut totals) = (Kafka::start()?, Decoder::new(), Totals::default());
    let recorded = read_corpus()?.into_iter().map(|one| Case::of_requests("corpus", one.requests));
    let named =
        produced::named().into_iter().filter_map(|one| Case::of_model("named suite", one.1));
    let mut cases: Vec<_> = recorded.chain(named).collect();

    let (started, mut source, mut round) = (Instant::now(), Source::new(true), 0);
    loop {
        let answers = kafka.ask(cases.iter().map(|case| &case.built.requests), false)?;
        for (case, answer) in cases.iter().zip(answers) {
            *totals.sources.entry(case.source).or_default() += 1;
            if let Err(difference) = totals.compare(&mut decoder, case, &answer) {
                totals.report(case, &difference)?;
            }
        }
        if plan.is_over(started, round * ROUND, 50_000) || totals.differences >= MAX_DIFFERENCES {
            break;
        }
        cases = source.round(plan.seed.rotate_left(40) ^ round, ROUND as usize);
        round += 1;
    }
    let agreed = totals.print(started);
    if plan.record && agreed {
        record(&mut kafka)?;
    }
    drop(kafka);
    Ok(agreed && (plan.on_broker == 0 || on_broker::run(plan)?))
}

impl Totals {
    fn compare(&mut self, decoder: &mut Decoder, case: &Case, kafka: &Answer) -> Result<()> {
        let requests = &case.built.requests;
        let ours = vectors::answers(decoder, requests, kafka.end_offset);
        let mut weakest = Agreement::Exact;
        for (answer, response) in ours.iter().zip(&kafka.responses) {
            let agreement = parity::compare(decoder, &requests.settings, answer, response)
                .map_err(|difference| anyhow::anyhow!("{difference}"))?;
            weakest = weakest.max(agreement);
            // From here on the two partitions may hold different batches.
            if agreement >= Agreement::RepackedSize {
                break;
            }
            let refusal = answer.as_ref().err();
            let cause = refusal.map(|refusal| refusal.cause());
            let summary = refusal.map(|refusal| refusal.reason).filter(|&it| Some(it) != cause);
            for reason in [cause].into_iter().chain(summary.map(Some)) {
                *self.reasons.entry(reason).or_default() += 1;
            }
        }
        if case.model.is_some() {
            check_prediction(decoder, &case.built)?;
        }
        *self.agreements.entry(weakest).or_default() += 1;
        Ok(())
    }

    /// Prints a difference, and saves its case as a line for the corpus.
    fn report(&mut self, case: &Case, difference: &anyhow::Error) -> Result<()> {
        self.differences += 1;
        if self.differences > MAX_DIFFERENCES {
            return Ok(());
        }
        let (name, requests) =
            (format!("produce-{}", self.differences), case.built.requests.clone());
        let file = checkout::directory("fuzz/artifacts/kafka")?.join(format!("{name}.jsonl"));
        println!("DIFFERENCE, saved as {}\n  {difference}", checkout::shown(&file));
        match &case.model {
            Some(model) => println!("  in {model}\n"),
            None => println!("  in {}\n", requests.settings),
        }
        write_lines(&file, &[Vector { name, requests, responses: Vec::new() }])
    }

    /// Says whether Kafka agreed on everything, and on each rule at least once.
    fn print(&self, started: Instant) -> bool {
        let row = |name: &str, count: &u64| vec![name.into(), count.to_string()];
        let name = |reason: &Option<Reason>| reason.map_or("acknowledged", Reason::name);
        let reasons = self.reasons.iter().map(|(reason, count)| row(name(reason), count));
        println!("{}\n", table(&["Answer", "Requests"], reasons));
        let sources = self.sources.iter().map(|(source, count)| row(source, count));
        println!("{}\n", table(&["Source", "Cases"], sources));
        let agreements = self.agreements.iter().map(|(it, count)| row(it.name(), count));
        println!("{}\n", table(&["Agreement", "Cases"], agreements));
        let unhit = |rule: &&Rule| !self.reasons.contains_key(&Some((**rule).into()));
        let missed: Vec<_> = Rule::ALL.iter().filter(unhit).map(|rule| rule.name()).collect();
        let all: u64 = self.sources.values().sum();
        println!(
            "{all} produce cases against Kafka's append, {:.0} a second; differences: {}; rules \
             not hit: {}",
            all as f64 / started.elapsed().as_secs_f64(),
            self.differences,
            if missed.is_empty() { "none".into() } else { missed.join(", ") },
        );
        self.differences == 0 && missed.is_empty()
    }
}

fn read_corpus() -> Result<Vec<Vector>> {
    let text = fs::read_to_string(checkout::path(CORPUS))?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
}

fn write_lines(file: &std::path::Path, vectors: &[Vector]) -> Result<()> {
    let mut text = Vec::new();
    vectors.iter().try_for_each(|vector| batchfuzz::protocol::send(&mut text, vector))?;
    Ok(fs::write(file, text)?)
}

/// Adds a small named case for each new pair of fault and answer, and records Kafka's answers.
fn record(kafka: &mut Kafka) -> Result<()> {
    let mut corpus = read_corpus()?;
    let kind = |vector: &Vector| {
        let last = vector.responses.last().cloned().unwrap_or_default();
        let words = last.message.unwrap_or_default().replace(|c: char| !c.is_alphabetic(), "");
        (vector.name.split('/').nth(1).map(String::from), words)
    };
    for named in vectors::all() {
        let size: usize = named.requests.records.iter().map(|records| records.0.len()).sum();
        let is_known = |old: &Vector| old.name == named.name || kind(old) == kind(&named);
        if size < MAX_RECORDED && !corpus.iter().any(is_known) {
            corpus.push(named);
        }
    }
    let answers = kafka.ask(corpus.iter().map(|vector| &vector.requests), true)?;
    corpus.iter_mut().zip(answers).for_each(|(vector, answer)| vector.responses = answer.responses);
    write_lines(&checkout::path(CORPUS), &corpus)
}

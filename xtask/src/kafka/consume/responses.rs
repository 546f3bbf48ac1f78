//! Compares the consumer's rules with Kafka's `CompletedFetch`, response by response.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};
use batchfuzz::Decoder;
use batchfuzz::catalogue::Origin;
use batchfuzz::consume::{Consumed, Error};
use batchfuzz::fetches::{self, Generator, Scenario};
use batchfuzz::selftest::consume::corpus::{self, Line, Outcome, Response};
use serde::Deserialize;

use crate::checkout;
use crate::kafka::Plan;
use crate::kafka::judge::Judge;

const CORPUS: &str = "corpus/consume.jsonl";
const DEFAULT_SCENARIOS: u64 = 20_000;
const SCENARIOS_AT_ONCE: u64 = 500;
const MAX_SHOWN: u64 = 5;

#[derive(Debug, Deserialize)]
struct Answer {
    offsets: Vec<i64>,
    digest: u32,
    position: i64,
    errors: Vec<String>,
}

struct Comparison {
    judge: Judge,
    decoder: Decoder,
    asked: Vec<(String, Response, Consumed)>,
    responses: u64,
    errors: u64,
    past_heap: u64,
    disagreements: u64,
}

/// Whether Kafka agreed, and how many scenarios were generated.
pub fn run(plan: &Plan) -> Result<(bool, u64)> {
    let started = Instant::now();
    let judge = Judge::start(&[], "org.apache.kafka.clients.consumer.internals.FetchJudge")?;
    let (decoder, asked, responses, errors, past_heap, disagreements) = Default::default();
    let mut all = Comparison { judge, decoder, asked, responses, errors, past_heap, disagreements };
    let mut lines = corpus::read(&checkout::path(CORPUS))?;
    for line in &mut lines {
        let consumed = line.response.fetched().consume(&mut all.decoder);
        line.outcome = Outcome::from(&consumed);
        all.asked.push((format!("{CORPUS}: {}", line.name), line.response.clone(), consumed));
    }
    let named = fetches::named();
    named.iter().try_for_each(|(name, scenario)| all.add(name, scenario))?;
    all.ask()?;
    // Real compression and large logs take most of the time, and matter little to these rules.
    let (thorough, quick, mut done) = (Generator::default(), Generator::default().quick(400), 0);
    while !plan.is_over(started, done, DEFAULT_SCENARIOS) && all.disagreements < MAX_SHOWN {
        let end = (done + SCENARIOS_AT_ONCE).min(plan.cases.unwrap_or(u64::MAX));
        for number in done..end {
            let generator = if number % 16 == 0 { &thorough } else { &quick };
            let scenario = generator.from_seed(plan.seed.rotate_left(40) ^ number);
            all.add(&format!("scenario {number} of seed {}", plan.seed), &scenario)?;
        }
        all.ask()?;
        done = end;
    }
    println!(
        "consume: {} corpus cases, {} named and {done} generated scenarios gave {} responses, {} \
         with an error and {} past Kafka's heap. CompletedFetch disagreed on {}, in {:.0?}",
        lines.len(),
        named.len(),
        all.responses,
        all.errors,
        all.past_heap,
        all.disagreements,
        started.elapsed(),
    );
    if plan.record && all.disagreements == 0 {
        record(&lines)?;
    }
    Ok((all.disagreements == 0, done))
}

fn record(lines: &[Line]) -> Result<()> {
    let mut text = Vec::new();
    lines.iter().try_for_each(|line| batchfuzz::protocol::send(&mut text, line))?;
    Ok(fs::write(checkout::path(CORPUS), text)?)
}

impl Comparison {
    fn add(&mut self, name: &str, scenario: &Scenario) -> Result<()> {
        let script = scenario.build().with_context(|| format!("{name} does not build"))?.script;
        for partition in &script.partitions {
            partition.play(script.isolation, &mut self.decoder, |fetched, consumed| {
                // The end record alone is the same each time but for its offset.
                if partition.log.batches.last().is_none_or(|end| end.data != fetched.records) {
                    self.asked.push((name.into(), fetched.into(), consumed.clone()));
                }
            });
        }
        Ok(())
    }

    fn ask(&mut self) -> Result<()> {
        let questions: Vec<_> = self.asked.iter().map(|(_, response, _)| response).collect();
        let answers: Vec<Answer> = self.judge.ask_all(&questions)?;
        for ((name, response, ours), kafka) in self.asked.drain(..).zip(answers) {
            self.responses += 1;
            self.errors += u64::from(!kafka.errors.is_empty());
            let outcome = Outcome::from(&ours);
            if kafka.ran_out_of_heap() && outcome.offsets.starts_with(&kafka.offsets) {
                self.past_heap += 1;
            } else if !kafka.agrees_with(&outcome, ours.error) {
                self.disagreements += 1;
                let line = Line { name, response, outcome };
                if self.disagreements <= MAX_SHOWN {
                    println!("Kafka gives {kafka:?} for\n{}", serde_json::to_string(&line)?);
                }
            }
        }
        Ok(())
    }
}

impl Answer {
    fn ran_out_of_heap(&self) -> bool {
        let signs = ["OutOfMemoryError", "Java heap space", "exceeds VM limit"];
        self.errors.iter().any(|error| signs.iter().any(|sign| error.contains(sign)))
    }

    fn agrees_with(&self, ours: &Outcome, error: Option<Error>) -> bool {
        let same_error = match error {
            None => self.errors.is_empty(),
            Some(Error::Malformed(defect)) if defect.id.facts().origin == Origin::Limit => {
                return self.offsets.starts_with(&ours.offsets);
            }
            // The consumer wraps an exception, or for a wrong CRC keeps only its text.
            Some(Error::Malformed(defect)) => self.errors.iter().any(|theirs| {
                let message = theirs.strip_prefix(&format!("{}: ", defect.class()));
                let quoted = theirs.split_once(" is invalid, cause: ").map(|parts| parts.1);
                let is_exact = |text: &str| text == defect.to_string();
                quoted.or(message).is_some_and(|text| is_exact(text) || !defect.has_kafkas_words())
            }),
            Some(_) => self.errors.iter().any(|theirs| theirs.contains("no complete records")),
        };
        same_error
            && (&self.offsets, self.digest, self.position)
                == (&ours.offsets, ours.digest, ours.position)
    }
}

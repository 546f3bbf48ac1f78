//! Puts the consumers' findings of level `crash` and `loss` to a real broker, to show that none is
//! the loopback broker's doing.

mod topic;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use batchfuzz::conform::consumer::{ConsumerRole, Observation, Reply};
use batchfuzz::conform::failure::{Failure, Symptom};
use batchfuzz::conform::role::{Exhibit, Halt, Role};
use batchfuzz::conform::transport::child::Program;
use batchfuzz::conform::{Finding, Level, Report};
use batchfuzz::fetches::Script;
use serde_json::json;

use super::reads::KafkasLog;
use crate::clients::manifest::{self, Client};
use crate::kafka::broker::Broker;
use crate::{checkout, kafka};
use topic::Topic;

const PAGE: &str = "docs/consumers-on-a-broker.md";
const TIMEOUT: Duration = Duration::from_secs(15);
/// A broker that has just started needs a while to lead its partitions and to coordinate groups.
const ATTEMPTS_AT_THE_SIMPLEST: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Such as consumers/sarama. With none, all are tried and docs/consumers-on-a-broker.md is
    /// remade
    names: Vec<String>,
}

/// A consumer program, with the report of its last run.
struct Subject {
    client: Client,
    report: Report,
    role: ConsumerRole,
    simplest: Topic,
    /// For each serious finding, its topic or why a broker cannot hold it.
    topics: Vec<Result<Topic, String>>,
}

fn serious(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.level <= Level::Loss)
}

pub fn run(args: &Args) -> Result<bool> {
    kafka::build()?;
    let mut clients = manifest::all()?;
    let is_asked = |one: &Client| args.names.iter().any(|name| one.is_named(name));
    clients.retain(|one| one.is_named("consumers") && (args.names.is_empty() || is_asked(one)));
    clients.first().context("no consumer has that name")?;
    let mut log = KafkasLog::start()?;
    let subjects = clients.into_iter().map(|client| Subject::new(client, &mut log));
    let subjects = subjects.collect::<Result<Vec<_>>>()?;
    drop(log);
    let topics = subjects.iter().flat_map(|one| one.topics.iter().flatten().chain([&one.simplest]));
    let broker = topic::broker_with(&topics.collect::<Vec<_>>())?;
    let results = checkout::in_parallel(subjects.len(), &subjects, |one| one.repeat(&broker))?;
    let page = page(&subjects, &results)?;
    print!("{page}");
    if args.names.is_empty() {
        fs::write(checkout::path(PAGE), page)?;
    }
    Ok(true)
}

impl Subject {
    fn new(client: Client, log: &mut KafkasLog) -> Result<Self> {
        let report = client.report()?;
        let (role, prefix) = (ConsumerRole::new(report.decoder.clone())?, client.id());
        let mut topic = |name: String, script| Topic::new(name.replace('/', "-"), script, log);
        let script = role.simplest().build().context("the simplest log does not build")?.script;
        let simplest = topic(prefix.clone(), script)?.map_err(anyhow::Error::msg)?;
        let mut topics = Vec::new();
        for (index, finding) in serious(&report).enumerate() {
            let script: Script = serde_json::from_value(json!(finding.scenario))?;
            topics.push(topic(format!("{prefix}-{index}"), script)?);
        }
        Ok(Self { client, report, role, simplest, topics })
    }

    /// For each serious finding, why it was not repeated, if it was not.
    fn repeat(&self, broker: &Broker) -> Result<Vec<Option<String>>> {
        let (mut program, mut results) = (Program::start(self.client.launch())?, Vec::new());
        for (finding, topic) in serious(&self.report).zip(&self.topics) {
            let topic = match topic {
                Ok(topic) => topic,
                Err(reason) => {
                    results.push(Some(reason.clone()));
                    continue;
                }
            };
            self.require_health(&mut program, broker)?;
            let (reply, mut failures) = self.ask(&mut program, broker, topic)?;
            if finding.level == Level::Crash && program.is_running() {
                // A program can die just after its reply.
                failures.extend(self.ask(&mut program, broker, &self.simplest)?.1);
            }
            program.stop();
            let symptoms: BTreeSet<_> = failures.iter().map(|one| one.symptom.name).collect();
            let is_repeated = symptoms.contains(finding.name.symptom());
            results.push((!is_repeated).then(|| reason(finding, topic, reply, &failures)));
        }
        Ok(results)
    }

    /// Without this, a program that cannot reach the broker would seem to hang.
    fn require_health(&self, program: &mut Program, broker: &Broker) -> Result<()> {
        for _ in 0..ATTEMPTS_AT_THE_SIMPLEST {
            if self.ask(program, broker, &self.simplest)?.1.is_empty() {
                return Ok(());
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        bail!("{} cannot read the simplest log from a real broker", self.client.id())
    }

    fn ask(
        &self,
        program: &mut Program,
        broker: &Broker,
        Topic { name, script, .. }: &Topic,
    ) -> Result<(Option<Reply>, Vec<Failure>)> {
        let numbers: Vec<i32> = (0..).take(script.partitions.len()).collect();
        let starts = numbers.iter().zip(&script.partitions);
        let starts = starts
            .map(|(number, one)| json!({"partition": number, "offset": one.offset.to_string()}));
        program.send(&json!({
            "bootstrap": broker.address().to_string(),
            "topic": name,
            "partitions": starts.collect::<Vec<_>>(),
            "isolation": script.isolation,
        }))?;
        let reply: Reply = match program.wait(TIMEOUT) {
            Err(Halt::BrokeDown(failure)) => return Ok((None, vec![failure])),
            reply => reply?,
        };
        let exhibit = Exhibit { scenario: Some(json!(script)), ..Exhibit::default() };
        let observation = Observation::new(Some(reply.clone()), &numbers);
        Ok((Some(reply), self.role.judge(&self.role.load(exhibit)?, &observation).failures))
    }
}

/// What happened instead, and what a real broker could not do as the finding has it.
fn reason(finding: &Finding, topic: &Topic, reply: Option<Reply>, failures: &[Failure]) -> String {
    let instead = match (reply.and_then(|reply| reply.error), failures.first()) {
        (Some(_), _) => "the program gives an error".into(),
        (None, Some(failure)) if failure.symptom == Symptom::HANGS => {
            "the program never gets to the end record, and so never says what it was given".into()
        }
        (None, Some(failure)) => format!("it shows as `{}`", failure.symptom.name),
        (None, None) => "the program reads the log as Kafka does".into(),
    };
    let earlier = finding.needs_earlier_cases.then_some("it needs the cases before it");
    let causes = topic.unlike_the_script().into_iter().chain(earlier);
    causes.fold(instead, |text, cause| format!("{text}; {cause}"))
}

fn page(subjects: &[Subject], results: &[Vec<Option<String>>]) -> Result<String> {
    let all = results.iter().flatten();
    let (count, repeated) = (all.clone().count(), all.filter(|reason| reason.is_none()).count());
    let mut page = include_str!("introduction.md").to_owned();
    writeln!(page, "\nOf {count} findings, {repeated} were repeated.")?;
    for (subject, reasons) in subjects.iter().zip(results).filter(|one| !one.1.is_empty()) {
        writeln!(page, "\n## {}\n", subject.report.decoder.name)?;
        for (Finding { name, level, grade, .. }, reason) in serious(&subject.report).zip(reasons) {
            let result = reason.as_ref().map(|reason| format!("**not repeated**: {reason}"));
            let result = result.as_deref().unwrap_or("repeated");
            writeln!(page, "- `{name}` ({level}, {grade}): {result}")?;
        }
    }
    Ok(page)
}

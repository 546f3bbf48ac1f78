//! `batchfuzz conform`: tests a program in whichever role it has, and writes the reports.

mod args;

use std::fs;
use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use batchfuzz::Decoder;
use batchfuzz::conform::broker::BrokerRole;
use batchfuzz::conform::consumer::{ConsumerProbe, ConsumerRole};
use batchfuzz::conform::decoder::{DecoderRole, InProcess};
use batchfuzz::conform::producer::{ProducerProbe, ProducerRole};
use batchfuzz::conform::role::{Halt, Probe, Role};
use batchfuzz::conform::runner::{Jobs, Outcome, Runner};
use batchfuzz::conform::transport::child::Program;
use batchfuzz::conform::{KnownFailures, Options, interrupt, read_saved};
use batchfuzz::protocol::{Greeting, RoleName};

use crate::{Status, input, report};
pub use args::Args;

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let known = read_known_failures(args)?;
    args.reports.check()?;
    ctrlc::set_handler(interrupt::request)?;
    if let Some(target) = args.target() {
        let (role, broker) = BrokerRole::connect(&target)?;
        let only_one = || Err(Halt::CannotRun("a broker gets one case at a time".into()));
        return test(args, known, &role, broker, only_one);
    }
    if args.command.is_empty() {
        ensure!(
            !args.update_known_failures,
            "--update-known-failures needs the program to test: add `-- COMMAND`"
        );
        let start = || Ok(InProcess { subject: Decoder::new(), renew: || Some(Decoder::new()) });
        return test(args, known, &DecoderRole::new(Greeting::ours())?, start()?, start);
    }
    let start = || Program::start(args.launch());
    let program = start()?;
    let greeting = program.greeting().clone();
    match greeting.role {
        RoleName::Decoder => test(args, known, &DecoderRole::new(greeting)?, program, start),
        RoleName::Consumer => {
            let (role, first) = (ConsumerRole::new(greeting)?, ConsumerProbe::new(program)?);
            test(args, known, &role, first, || ConsumerProbe::new(start()?))
        }
        RoleName::Producer => {
            let (role, first) = (ProducerRole::new(greeting)?, ProducerProbe::new(program)?);
            test(args, known, &role, first, || ProducerProbe::new(start()?))
        }
        role => bail!("a program cannot greet as a {role}"),
    }
}

fn read_known_failures(args: &Args) -> anyhow::Result<KnownFailures> {
    let Some(path) = &args.known_failures else { return Ok(KnownFailures::default()) };
    let read = || match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && args.update_known_failures => {
            Ok(KnownFailures::default())
        }
        text => anyhow::Ok(KnownFailures::parse(&text?)?),
    };
    read().with_context(|| input::name_of(path))
}

/// Runs `role` on `first`, and on as many more probes from `start` as will help.
fn test<R: Role, P: Probe<R> + Send>(
    args: &Args,
    known: KnownFailures,
    role: &R,
    first: P,
    start: impl Fn() -> Result<P, Halt> + Sync,
) -> anyhow::Result<Status> {
    let options = Options {
        seed: args.seed,
        cases: args.cases.unwrap_or(R::DEFAULT_CASES),
        filter: args.filter.clone(),
        time: args.time,
        known,
        fail_on: args.fail_on,
    };
    let runner = match &args.replay {
        Some(path) => {
            let load = || {
                let exhibit = read_saved(fs::read(path)?, role.greeting().role, args.entry)?;
                anyhow::Ok(role.load(exhibit)?)
            };
            let trial = load().with_context(|| input::name_of(path))?;
            Runner::replaying(role, &options, path.to_string_lossy().into(), trial)
        }
        None => Runner::new(role, &options),
    };
    // Each copy takes time to start and memory of its own, which a short run soon stops repaying.
    let least = if args.time.is_some() { crate::cores() } else { crate::cores().min(2) };
    let jobs = match args.jobs.map(usize::from) {
        _ if args.replay.is_some() || args.broker.is_some() => Jobs { least: 1, most: 1 },
        Some(jobs) => Jobs { least: jobs, most: jobs },
        None => Jobs { least, most: least.max(R::DEFAULT_JOBS) },
    };
    let bar = crate::progress_bar(runner.progress().1, "{wide_bar} {msg}");
    let started = Instant::now();
    let outcome = runner.run_many(first, start, jobs, || {
        let done = runner.progress().0;
        bar.set_position(done);
        bar.set_message(format!("{done} cases in {} s", started.elapsed().as_secs()));
    });
    bar.finish_and_clear();
    conclude(args, outcome)
}

fn conclude(
    args: &Args,
    Outcome { mut report, halt, accepted }: Outcome,
) -> anyhow::Result<Status> {
    let mut updated = Ok(String::new());
    if let Some(path) = args.known_failures.as_ref().filter(|_| args.update_known_failures) {
        let why =
            if report.broken.is_some() { "the program is broken" } else { "the run is incomplete" };
        let not_updated = || format!("{} is left as it was", input::name_of(path));
        updated = accepted.context(why).with_context(not_updated).and_then(|(update, after)| {
            report::replace(path, update.text.as_bytes()).with_context(not_updated)?;
            report = after;
            Ok(update.to_string())
        });
    }
    report.findings.iter_mut().for_each(|finding| finding.file = args.replay.clone());
    // The findings matter more than their files, so they are printed whatever happens here.
    let saved = report
        .save_inputs(&args.out, |finding| args.repeat(finding))
        .with_context(|| input::name_of(&args.out));
    let _ = write!(io::stdout(), "{report}{}", updated.as_deref().unwrap_or_default());
    args.reports.write(&report)?;
    saved?;
    match (halt, &report.incomplete) {
        // A program that died for good is a finding, which the report has.
        (Some(Halt::Gone { .. }), _) if !report.findings.is_empty() => {}
        (Some(halt), _) => return Err(halt.into()),
        (None, Some(why)) => bail!("{why}"),
        (None, None) => {}
    }
    updated?;
    Ok(Status::found_if(!report.passed()))
}

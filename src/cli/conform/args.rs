//! The options of `batchfuzz conform`, and the command that repeats a finding.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use batchfuzz::Entry;
use batchfuzz::conform::broker::Target;
use batchfuzz::conform::transport::child::Launch;
use batchfuzz::conform::transport::live::{Address, Reach};
use batchfuzz::conform::{Finding, Level};

use crate::report;

const DEFAULT_TIMEOUT: &str = "5s";
const DEFAULT_MEMORY: u32 = 1024;

#[derive(clap::Args)]
pub struct Args {
    /// The command that starts the program to test. With none, batchfuzz's own decoder is tested
    #[arg(last = true)]
    pub command: Vec<OsString>,
    /// Test this running broker or proxy instead. It is sent malformed batches
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["command", "jobs", "max_memory", "entry"])]
    pub broker: Option<Address>,
    /// The broker is your own test broker, so it may be at an address other than loopback
    #[arg(long, requires = "broker")]
    own_test_broker: bool,
    /// Send the broker no case with this id, such as produce-empty, to get past one that it dies of
    #[arg(long, value_name = "ID", requires = "broker", value_delimiter = ',', value_parser = parse_id)]
    avoid: Vec<&'static str>,
    /// Add the slow cases, and then go on generating cases for this long, on all cores, such as 90s or 10m
    #[arg(long, value_parser = humantime::parse_duration)]
    pub time: Option<Duration>,
    /// Chooses the generated cases
    #[arg(long, default_value_t)]
    pub seed: u64,
    /// How many generated cases follow the named suite [default: by role, 4000 for a decoder]
    #[arg(long)]
    pub cases: Option<u64>,
    /// Run only the cases whose name holds this, such as v2/gzip/ or generated/17/
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
    /// Run only this saved finding, or this log in binary or in hex
    #[arg(long, value_name = "FILE", conflicts_with_all = ["time", "seed", "cases", "filter"])]
    pub replay: Option<PathBuf>,
    /// The entry to replay it through
    #[arg(long, value_enum, default_value_t, requires = "replay")]
    pub entry: Entry,
    /// Fail only on findings of this level or worse
    #[arg(long, value_enum, value_name = "LEVEL", default_value_t = Level::Difference, ignore_case = true)]
    pub fail_on: Level,
    /// Accept the findings in this file of `name: reason` lines. A stale one fails the run
    #[arg(long, value_name = "FILE")]
    pub known_failures: Option<PathBuf>,
    /// Add the new findings to that file, take the stale ones out, and pin the cases of each
    #[arg(long, requires = "known_failures")]
    pub update_known_failures: bool,
    /// Where each new finding's input and bug report are saved
    #[arg(long, value_name = "DIR", default_value = "batchfuzz-findings")]
    pub out: PathBuf,
    #[command(flatten)]
    pub reports: report::Files,
    /// How many copies of the program run at once. The findings do not depend on it [default: as
    /// many as help]
    #[arg(long)]
    pub jobs: Option<NonZeroUsize>,
    /// The longest wait for one reply
    #[arg(long, value_parser = humantime::parse_duration, default_value = DEFAULT_TIMEOUT)]
    pub timeout: Duration,
    /// The most resident memory of one copy of the program, with its children
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT_MEMORY)]
    max_memory: u32,
}

fn parse_id(text: &str) -> Result<&'static str, &'static str> {
    let topics = batchfuzz::diagnose::catalogues().into_iter().flat_map(|one| one.topics);
    let id = topics.map(|topic| topic.id).find(|id| id.eq_ignore_ascii_case(text));
    id.ok_or("give the id of a rule, error, hazard or quirk, as at the end of a finding's name")
}

impl Args {
    pub fn launch(&self) -> Launch {
        let (timeout, max_memory) = (self.timeout, u64::from(self.max_memory) << 20);
        Launch { timeout, max_memory, ..Launch::new(&self.command) }
    }

    pub fn target(&self) -> Option<Target> {
        let mut target = Target::new(self.broker.clone()?);
        target.reach = if self.own_test_broker { Reach::OwnTestBroker } else { Reach::Loopback };
        (target.timeout, target.avoid) = (self.timeout, self.avoid.clone());
        Some(target)
    }

    /// A shell command that runs this finding's input alone, or all cases if it needs earlier ones.
    pub fn repeat(&self, finding: &Finding) -> Option<String> {
        let timeout = humantime::format_duration(self.timeout).to_string();
        let mut options = match finding.needs_earlier_cases {
            false => vec![
                ("--replay", Some(finding.file.as_ref()?.to_str()?.into())),
                ("--entry", (finding.entry != Entry::default()).then(|| finding.entry.to_string())),
            ],
            true => vec![
                ("--seed", (self.seed != 0).then(|| self.seed.to_string())),
                ("--cases", self.cases.map(|cases| cases.to_string())),
                ("--filter", self.filter.clone()),
            ],
        };
        options.extend([
            ("--broker", self.broker.as_ref().map(Address::to_string)),
            ("--avoid", (!self.avoid.is_empty()).then(|| self.avoid.join(","))),
            ("--timeout", (timeout != DEFAULT_TIMEOUT).then_some(timeout)),
            (
                "--max-memory",
                (self.max_memory != DEFAULT_MEMORY).then(|| self.max_memory.to_string()),
            ),
        ]);
        let mut words = vec!["batchfuzz", "conform"];
        for (option, value) in &options {
            words.extend(value.iter().flat_map(|value| [*option, value.as_str()]));
        }
        words.extend(self.own_test_broker.then_some("--own-test-broker"));
        words.extend((!self.command.is_empty()).then_some("--"));
        words.extend(self.command.iter().map(|word| word.to_str()).collect::<Option<Vec<_>>>()?);
        shlex::try_join(words).ok()
    }
}

//! Runs `batchfuzz conform` on the releases of real clients before and after a fix.

mod release;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use batchfuzz::conform::{FindingName, Report};
use serde::Deserialize;

use crate::checkout;
use release::{Recipe, Release};

const BUGS: &str = "xtask/src/history/bugs.toml";

#[derive(clap::Args)]
pub struct Args {
    /// Such as kafkajs. With none, the bugs of every client are tried
    clients: Vec<String>,
    /// Run only the one case of the default run that shows each bug
    #[arg(long)]
    quick: bool,
    /// Test only the releases that have no report under target/history yet
    #[arg(long)]
    resume: bool,
    /// How many copies of a program run at once [default: as many as help]
    #[arg(long)]
    jobs: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct History {
    client: BTreeMap<String, Recipe>,
    bug: Vec<Bug>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Bug {
    client: String,
    what: String,
    /// The last release with the bug, and the first without it.
    broken: String,
    fixed: String,
    /// A case of the default run that shows it.
    case: String,
    finding: FindingName,
}

impl Bug {
    /// Its finding may be filed under another that seems to share its cause.
    fn shows_in(&self, report: &Report) -> bool {
        let own = report.findings.iter().map(|finding| &finding.name);
        let filed = report.findings.iter().flat_map(|finding| &finding.also).map(|one| &one.name);
        own.chain(filed).any(|name| *name == self.finding)
    }
}

pub fn run(args: &Args) -> Result<bool> {
    let mut history: History = toml::from_str(&fs::read_to_string(checkout::path(BUGS))?)?;
    for name in &args.clients {
        let all = || history.client.keys().cloned().collect::<Vec<_>>().join(", ");
        ensure!(history.client.contains_key(name), "{name:?} is none of {}", all());
    }
    history.bug.retain(|bug| args.clients.is_empty() || args.clients.contains(&bug.client));
    let cli = checkout::built(&["build", "--workspace"], "batchfuzz")?;
    let (mut rows, mut found, mut tested) = (Vec::new(), 0, BTreeSet::new());
    for bug @ Bug { client, broken, fixed, what, case, .. } in &history.bug {
        let recipe = history.client.get(client).with_context(|| format!("no recipe: {client}"))?;
        let filter = args.quick.then_some(case.as_str());
        let mut shows_in = |version| {
            let release = Release::new(client, version, recipe, filter)?;
            // Several bugs can share a release's default run.
            let is_new = tested.insert((client, version, filter));
            if is_new && !(args.resume && release.report().is_ok()) {
                eprintln!("Testing {client} {version}");
                release.install()?;
                release.conform(&cli, args.jobs)?;
            }
            anyhow::Ok(bug.shows_in(&release.report()?))
        };
        let result = match (shows_in(broken)?, shows_in(fixed)?) {
            (true, false) => {
                found += 1;
                format!("`{}`", bug.finding)
            }
            (true, true) => "NOT GONE".into(),
            (false, _) => "MISSED".into(),
        };
        rows.push([client, what, broken, fixed, &result].map(String::clone).into());
    }
    println!("{}", checkout::table(&["Client", "Bug", "Last in", "Fixed in", "Finding"], rows));
    let (count, run) = (history.bug.len(), if args.quick { "their case" } else { "a default run" });
    println!("{found} of {count} bugs fail {run}, and are gone in the release with the fix");
    Ok(found == count)
}

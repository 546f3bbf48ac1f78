//! With one planted bug accepted, every other still fails the run.
//!
//! Pins speak of each case alone, so a pair needs only one default case that tells it apart.

use batchfuzz::Case;
use batchfuzz::conform::decoder::{DecoderRole, InProcess, Reading, Trial};
use batchfuzz::conform::role::{Exhibit, Format, Halt, Judgement, Patience, Probe, Role, Traits};
use batchfuzz::conform::runner::{Outcome, Runner};
use batchfuzz::conform::{KnownFailures, Options};
use batchfuzz::protocol::Greeting;

use super::planted::{BUGS, Bug, Planted, planted};

/// The decoder role with one named case, and no shrinking.
struct OneCase<'a>(&'a DecoderRole, &'a (String, Case));

impl Role for OneCase<'_> {
    type Scenario = Case;
    type Trial = Trial;
    type Observation = Reading;
    const DEFAULT_CASES: u64 = 0;

    fn greeting(&self) -> &Greeting {
        self.0.greeting()
    }
    fn named(&self) -> Vec<(String, Case)> {
        vec![self.1.clone()]
    }
    fn generated(&self, _: u64) -> Case {
        Case::fetch(Default::default())
    }
    fn simplest(&self) -> Case {
        Case::fetch(Default::default())
    }
    fn prepare(&self, case: &Case) -> Option<Trial> {
        self.0.prepare(case)
    }
    fn format(&self, case: &Case) -> Option<Format> {
        self.0.format(case)
    }
    fn judge(&self, trial: &Trial, reading: &Reading) -> Judgement {
        self.0.judge(trial, reading)
    }
    fn traits(&self, trial: &Trial) -> Traits {
        self.0.traits(trial)
    }
    fn shrink(&self, _: Case, _: &mut dyn FnMut(&Case) -> Option<bool>) {}
    fn cost(&self, trial: &Trial) -> usize {
        self.0.cost(trial)
    }
    fn exhibit(&self, trial: &Trial) -> Exhibit {
        self.0.exhibit(trial)
    }
    fn load(&self, exhibit: Exhibit) -> Result<Trial, Halt> {
        self.0.load(exhibit)
    }
}

struct With<'a>(&'a [Bug]);

impl With<'_> {
    fn read(&self, role: &DecoderRole, trial: &Trial) -> Result<Reading, Halt> {
        let subject = Planted { bugs: self.0.into(), ..planted(|_| {}) };
        InProcess { subject, renew: || None }.observe(role, trial, Patience::Full)
    }
}

impl Probe<OneCase<'_>> for With<'_> {
    fn observe(&mut self, role: &OneCase, trial: &Trial, _: Patience) -> Result<Reading, Halt> {
        self.read(role.0, trial)
    }

    fn restart(&mut self) -> bool {
        false
    }
}

fn run(role: &OneCase<'_>, bugs: &[Bug], known: &str) -> Outcome {
    let known = KnownFailures::parse(known).unwrap();
    Runner::new(role, &Options { known, cases: 0, ..Options::default() }).run(&mut With(bugs))
}

#[test]
#[ignore = "takes several seconds"]
fn accepting_one_planted_bug_leaves_every_other_failing() {
    let role = DecoderRole::new(planted(|_| {}).greeting).unwrap();
    let suite = role.named();
    let (mut pairs, mut hidden) = (0, Vec::new());
    for &(new, new_name, _) in BUGS {
        let format = new_name.split(['/', '+']).nth(1).unwrap().replace('-', "/");
        let shows = |(name, case): &&(String, Case)| {
            let trial = name.contains(&format).then(|| role.prepare(case)).flatten();
            trial.is_some_and(|trial| match With(&[new]).read(&role, &trial) {
                Ok(reading) => !role.judge(&trial, &reading).failures.is_empty(),
                Err(_) => true,
            })
        };
        let (mut rest, mut showing) = (suite.iter().filter(shows), Vec::new());
        for &(old, old_name, _) in BUGS.iter().filter(|old| old.1 != new_name) {
            let tells_apart = |case: &(String, Case)| {
                let role = OneCase(&role, case);
                let known = run(&role, &[old], "").accepted.unwrap().0.text;
                let findings = run(&role, &[old, new], &known).report.findings;
                findings.iter().any(|finding| finding.known.is_none())
            };
            let is_found = showing.iter().copied().any(tells_apart)
                || rest.by_ref().inspect(|&case| showing.push(case)).any(tells_apart);
            pairs += 1;
            hidden.extend((!is_found).then_some((old_name, new_name)));
        }
    }
    println!("{} of {pairs} pairs fail the run with a new finding", pairs - hidden.len());
    assert!(hidden.is_empty(), "{hidden:#?}");
}

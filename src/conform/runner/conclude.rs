//! Turns the ledger of a run into its report, and into the known failures that would accept it.

use std::collections::{BTreeSet, HashSet};

use super::causes;
use super::ledger::{Ledger, Shape};
use super::sample::Example;
use crate::conform::failure::Level;
use crate::conform::known::{CaseId, Evidence, Scope, Update};
use crate::conform::report::{Finding, Report, Variant, gist};
use crate::conform::role::Halt;
use crate::kafka::text::printable;
use crate::kafka::verdict::Grade;

/// How a run ended.
pub struct Ending<'a> {
    pub halt: Option<Halt>,
    pub ran: &'a [Scope],
    pub is_full: bool,
}

/// All that comes of a run.
pub struct Outcome {
    /// What was found.
    pub report: Report,
    /// What ended the run early.
    pub halt: Option<Halt>,
    /// The known failures that accept all of it, and the report under them. There are none after
    /// a run that ended early, or of a program that fails on the simplest case.
    pub accepted: Option<(Update, Report)>,
}

impl Ledger<'_> {
    pub fn conclude(&self, Ending { halt, ran, is_full }: Ending<'_>) -> Outcome {
        let known = &self.known;
        let mut report = self.report.clone();
        report.incomplete = halt.as_ref().map(ToString::to_string);
        if report.total.passed + report.total.failed == 0 {
            let why = "no case was run: the filter matches none, or their format is not declared";
            report.incomplete.get_or_insert(why.into());
        }
        let is_sound = report.incomplete.is_none() && report.broken.is_none();
        let groups = causes::group(&self.shapes);
        let evidence: Vec<_> = groups.iter().map(|group| self.evidence(group)).collect();
        let is_gone = |&index: &usize| {
            let entry = &known.entries[index];
            // An entry without pins does not say which seed it came from.
            let is_tried = entry.is_pinned() || self.options.seed == 0;
            let has_heir = evidence.iter().any(|one| one.entries.contains(&index));
            let is_live = self.untried_entries.contains(&index) || has_heir;
            is_sound && is_full && is_tried && entry.can_go_stale() && !is_live
        };
        let gone: Vec<_> = (0..known.entries.len()).filter(is_gone).collect();
        let accepted = is_sound.then(|| {
            let (update, reasons) = known.updated(&evidence, ran, &gone);
            let accept = |(group, reason): (&Vec<&Shape>, String)| Finding {
                known: Some(printable(&reason)),
                ..finding(group, &group[0].example)
            };
            let findings = groups.iter().zip(reasons).map(accept).collect();
            (update, Report { findings, ..report.clone() })
        });
        for entry in gone.iter().map(|&index| &known.entries[index]) {
            let list = if entry.is_outdated() { &mut report.outdated } else { &mut report.stale };
            list.push(entry.name.clone());
        }
        report.unpinned = known.entries.iter().filter(|entry| !entry.is_pinned()).count();
        report.has_old_pins = known.has_old_pins;
        for group in groups {
            let is_new =
                |shape: &&Shape| shape.unaccepted.is_some() && !self.is_named_crash(shape, &group);
            let (new, old): (Vec<_>, Vec<_>) = group.iter().copied().partition(is_new);
            report.findings.extend(self.new_finding(&new));
            report.findings.extend(self.known_finding(&old));
        }
        report.findings.sort_by_key(|finding| finding.level);
        Outcome { report, halt, accepted }
    }

    /// An entry without pins names one input. Another that crashes in the very same words, which
    /// for a panic include its line, shows the same bug.
    fn is_named_crash(&self, shape: &Shape, group: &[&Shape]) -> bool {
        let failure = &shape.example.failure;
        let is_named = |other: &&Shape| {
            other.example.failure.actual == failure.actual
                && other.unaccepted.is_none()
                && other.entries.iter().any(|&index| !self.known.entries[index].is_pinned())
        };
        failure.symptom.level == Level::Crash
            && failure.words.is_some()
            && group.iter().any(is_named)
    }

    fn new_finding(&self, shapes: &[&Shape]) -> Option<Finding> {
        let lead = shapes.first()?;
        let is_listed = self.report.broken.is_none() && !self.entries_naming(lead).is_empty();
        if !is_listed && lead.entries.is_empty() {
            return Some(finding(shapes, &lead.example));
        }
        // Its smallest input may show only the accepted bug, so a case that is new stands for it.
        let new = finding(shapes, &lead.unaccepted.as_ref()?.1);
        let cases = shapes.iter().map(|shape| shape.unaccepted_cases).sum();
        Some(Finding { changed: true, cases, ..new })
    }

    fn known_finding(&self, shapes: &[&Shape]) -> Option<Finding> {
        let lead = shapes.iter().find(|shape| !shape.entries.is_empty())?;
        let entry = &self.known.entries[*lead.entries.first()?];
        Some(Finding { known: Some(printable(&entry.reason)), ..finding(shapes, &lead.example) })
    }

    fn entries_naming(&self, shape: &Shape) -> Vec<usize> {
        let entries = self.known.entries.iter().enumerate();
        let naming = entries.filter(|one| one.1.shapes().any(|name| *name == shape.example.name));
        naming.map(|(index, _)| index).collect()
    }

    fn evidence<'a>(&self, shapes: &[&'a Shape]) -> Evidence<'a> {
        let mut entries = BTreeSet::new();
        for shape in shapes {
            let is_placed =
                |entry: &&usize| self.shapes.iter().any(|one| one.entries.contains(entry));
            entries
                .extend(shape.entries.iter().chain(shape.kin.iter().filter(|one| !is_placed(one))));
            entries.extend(self.entries_naming(shape));
        }
        let failure = &shapes[0].example.failure;
        Evidence {
            shapes: shapes.iter().map(|shape| &shape.example.name).collect(),
            seen: shapes.iter().flat_map(|shape| &shape.seen).collect(),
            entries,
            expected: &failure.expected,
            actual: gist(&failure.actual),
        }
    }
}

/// The finding for the shapes of one cause, as `example` shows it.
fn finding(shapes: &[&Shape], example: &Example) -> Finding {
    let Example { failure, exhibit, traits, case, .. } = example;
    let Example { name, traits: smallest, .. } = &shapes[0].example;
    let demand = match traits.grade {
        _ if failure.symptom.level == Level::Crash => "Every input must get an answer.",
        Grade::WellFormed => "This input is well-formed.",
        Grade::Tolerated => "This input may be refused, but must not be read wrongly.",
        Grade::Malformed => "This input is malformed.",
    };
    let rules = smallest.defect.iter().map(|defect| defect.meaning);
    let mut rule: Vec<_> = [demand].into_iter().chain(rules).collect();
    rule.extend(smallest.features.values());
    if name.is_unrepeatable() {
        rule = vec![
            "This happened after earlier cases, and not in a fresh process. Look for a leak, or \
             for state that one input leaves behind for the next.",
        ];
    }
    let variant = |shape: &&Shape| Variant {
        name: shape.example.name.clone(),
        level: shape.example.failure.symptom.level,
        expected: shape.example.failure.expected.clone(),
        actual: shape.example.failure.actual.clone(),
        data: shape.example.exhibit.data.clone(),
    };
    // A case with two wrong fields is in two shapes.
    let seen = || shapes.iter().flat_map(|shape| &shape.seen).map(|seen| &seen.case);
    let twice = seen().count() - seen().collect::<HashSet<_>>().len();
    Finding {
        name: name.clone(),
        level: failure.symptom.level,
        harm: failure.symptom.harm.into(),
        rule: rule.join(" "),
        expected: failure.expected.clone(),
        actual: failure.actual.clone(),
        entry: exhibit.entry,
        grade: traits.grade,
        description: exhibit.description.clone(),
        data: exhibit.data.clone(),
        scenario: exhibit.scenario.clone(),
        first_case: match case {
            CaseId::Generated { seed: seed @ 1.., .. } => format!("{} of seed {seed}", case.name()),
            _ => case.name(),
        },
        cases: shapes.iter().map(|shape| shape.cases).sum::<u64>() - twice as u64,
        not_run: shapes.iter().map(|shape| shape.not_run).sum(),
        also: shapes[1..].iter().map(variant).collect(),
        needs_earlier_cases: name.is_unrepeatable(),
        changed: false,
        known: None,
        file: None,
        repeat: None,
    }
}

//! Writes a known-failures file anew, and keeps all that the user wrote in it.

use std::collections::BTreeSet;
use std::fmt;

use super::pins::{CaseId, Mark, Pin, PinLine, Scope};
use super::{Entry, KnownFailures};
use crate::conform::name::FindingName;
use crate::kafka::text::printable;

/// How many generated cases are kept to show that an entry still fails.
const WITNESSES: usize = 8;
/// How the reason that batchfuzz writes for a new entry starts.
const UNEXPLAINED: &str = "expected ";

/// One failure, as it is pinned.
#[derive(Clone)]
pub struct Seen {
    pub case: CaseId,
    pub mark: Mark,
    pub words: Option<Box<str>>,
}

/// All that a run saw of one finding.
pub struct Evidence<'a> {
    /// The names of its smallest inputs, its own first.
    pub shapes: Vec<&'a FindingName>,
    pub seen: Vec<&'a Seen>,
    /// The entries that stood for any of it, by index.
    pub entries: BTreeSet<usize>,
    pub expected: &'a str,
    pub actual: &'a str,
}

/// A known-failures file that accepts all that a run found. It prints as a list of the changes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Update {
    /// The new file.
    pub text: String,
    changes: Vec<String>,
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.changes.iter().try_for_each(|change| writeln!(f, "{}", printable(change)))
    }
}

impl KnownFailures {
    /// The new file, and the reason that it gives for each of `findings`.
    ///
    /// `ran` is what the run covered, and `gone` holds the entries that it showed to be needless.
    pub(in crate::conform) fn updated(
        &self,
        findings: &[Evidence<'_>],
        ran: &[Scope],
        gone: &[usize],
    ) -> (Update, Vec<String>) {
        let mut lines: Vec<Vec<String>> =
            self.lines.iter().map(|line| vec![line.clone()]).collect();
        let (mut changes, mut added, mut pins, mut reasons) = (vec![], vec![], vec![], vec![]);
        let heirs = |index| findings.iter().filter(move |one| one.entries.contains(&index));
        for (index, entry) in self.entries.iter().enumerate() {
            if heirs(index).next().is_some() {
                lines[entry.line].clear();
            } else if gone.contains(&index) {
                let old = format!("{}: {}", entry.name, entry.reason);
                let is_kept = entry.is_outdated() && !entry.reason.starts_with(UNEXPLAINED);
                lines[entry.line] = Vec::from_iter(is_kept.then(|| format!("# Outdated: {old}")));
                changes.push(format!("Removed {old}"));
            } else {
                pins.extend(entry.pins.iter().cloned());
            }
        }
        for finding in findings {
            let name = finding.shapes[0];
            let old: Vec<_> = finding.entries.iter().map(|&index| &self.entries[index]).collect();
            let reason = reason_for(finding, &old);
            let line = format!("{name}: {reason}");
            match old.iter().find(|entry| entry.name == *name).or(old.first()) {
                Some(entry) => lines[entry.line].push(line),
                None => {
                    changes.push(format!("Added {line}"));
                    added.push(line);
                }
            }
            let renamed = old.iter().filter(|entry| entry.name != *name);
            changes.extend(renamed.map(|entry| format!("Moved {} to {name}", entry.name)));
            let is_new = |seen: &&&Seen| {
                let was_run = self.scopes.iter().any(|scope| scope.covers(&seen.case));
                was_run && !self.marks.contains_key(&seen.mark)
            };
            let count = finding.seen.iter().filter(is_new).count();
            if count > 0 && !old.is_empty() {
                changes.push(format!("Widened {name} by {count} failures that are new"));
            }
            let kept = old.iter().flat_map(|entry| &entry.pins).filter(|pin| self.lasts(pin, ran));
            pins.extend(pins_for(finding, kept, ran));
            reasons.push(reason);
        }
        let mut lines: Vec<_> = lines.into_iter().flatten().collect();
        while lines.last().is_some_and(|line| line.trim().is_empty()) {
            lines.pop();
        }
        lines.extend(added);
        if !pins.is_empty() {
            let older = self.scopes.iter().filter(|old| !ran.iter().any(|new| new.includes(old)));
            let scopes = older.chain(ran).cloned().map(PinLine::Ran);
            let own = scopes.chain(pins.into_iter().map(PinLine::Pin)).map(|line| line.to_string());
            lines.extend([String::new(), PinLine::Heading.to_string()].into_iter().chain(own));
        }
        let end = if self.line_end.is_empty() { "\n" } else { self.line_end };
        (Update { text: lines.into_iter().map(|line| line + end).collect(), changes }, reasons)
    }

    /// Whether a pin speaks of cases that this run did not try again.
    fn lasts(&self, pin: &Pin, ran: &[Scope]) -> bool {
        let is_rerun = |old: &Scope| ran.iter().any(|new| new.includes(old));
        pin.replayed || !self.scopes.iter().filter(|old| old.seed == pin.seed).all(is_rerun)
    }
}

/// Every reason that the user gave for the entries that become one.
fn reason_for(finding: &Evidence<'_>, old: &[&Entry]) -> String {
    let mut reasons: Vec<&str> = Vec::new();
    let written = |entry: &&&Entry| {
        !entry.reason.starts_with(UNEXPLAINED) || !entry.reason.contains("; got ")
    };
    for entry in old.iter().filter(written) {
        if !reasons.iter().any(|reason| reason.contains(&entry.reason)) {
            reasons.push(&entry.reason);
        }
    }
    match old.iter().find(|entry| entry.name == *finding.shapes[0]) {
        _ if !reasons.is_empty() => reasons.join("; "),
        Some(same) => same.reason.clone(),
        None => format!("{UNEXPLAINED}{}; got {}", finding.expected, finding.actual),
    }
}

fn pins_for<'a>(
    finding: &Evidence<'_>,
    kept: impl Iterator<Item = &'a Pin>,
    ran: &[Scope],
) -> Vec<Pin> {
    let name = finding.shapes[0];
    let mut pins: Vec<Pin> = Vec::new();
    let mut add = |new: Pin| {
        let same = |pin: &&mut Pin| (pin.seed, pin.replayed) == (new.seed, new.replayed);
        let Some(pin) = pins.iter_mut().find(same) else { return pins.push(new) };
        for number in new.first {
            if pin.first.len() < WITNESSES && !pin.first.contains(&number) {
                pin.first.push(number);
            }
        }
        pin.words.extend(new.words);
        pin.marks.extend(new.marks);
    };
    let mut shapes: Vec<FindingName> = finding.shapes.iter().copied().cloned().collect();
    for pin in kept {
        shapes.extend(pin.shapes.iter().chain([&pin.finding]).cloned());
        add(Pin { finding: name.clone(), shapes: Vec::new(), ..pin.clone() });
    }
    let is_only_slow = finding.seen.iter().all(|seen| matches!(seen.case, CaseId::Slow(_)));
    for Seen { case, mark, words } in finding.seen.iter().copied() {
        let number = match case {
            CaseId::Generated { number, .. } => Some(*number),
            _ => None,
        };
        add(Pin {
            finding: name.clone(),
            seed: case.seed(),
            first: number.into_iter().collect(),
            replayed: is_only_slow || matches!(case, CaseId::Replayed(_)),
            shapes: Vec::new(),
            words: words.iter().cloned().collect(),
            marks: ran
                .iter()
                .any(|scope| scope.covers(case))
                .then_some(*mark)
                .into_iter()
                .collect(),
        });
    }
    if let Some(first) = pins.first_mut() {
        for shape in shapes {
            if shape != *name && !first.shapes.contains(&shape) {
                first.shapes.push(shape);
            }
        }
    }
    pins
}

//! Boils the files under fuzz/artifacts down to one shrunk input for each distinct failure.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use anyhow::Result;
use batchfuzz::mutate::FINDING_HINT;
use batchfuzz::selftest::oracle::{Layer, Target};
use batchfuzz::text::printable;

use crate::{checkout, fuzzer};

/// It asserts all that any target asserts of wire bytes. Different targets word one bug
/// differently, so each input is put to this one first.
const COMMON_JUDGE: &str = "raw";
const SHRINK_TIME: Duration = Duration::from_secs(30);

pub fn artifacts(target: &str) -> Result<PathBuf> {
    checkout::directory(Path::new("fuzz/artifacts").join(target))
}

pub struct Finding {
    target: String,
    input: Vec<u8>,
    message: String,
    /// Every saved input that fails this way. In the end the first holds the shrunk one.
    files: Vec<PathBuf>,
}

struct Failure {
    /// The message without its particulars.
    signature: String,
    message: String,
}

pub fn run(programs: &Path, targets: &[&str]) -> Result<Vec<Finding>> {
    // Shrinking a case whose check panics would print each panic.
    std::panic::set_hook(Box::new(|_| {}));
    let mut saved = Vec::new();
    for &target in targets {
        saved.extend(checkout::files(&artifacts(target)?)?.into_iter().map(|file| (target, file)));
    }
    let judged = checkout::in_parallel(checkout::cores(), &saved, |(target, file)| {
        judge(programs, target, file)
    })?;
    let mut by_signature: BTreeMap<String, Finding> = BTreeMap::new();
    for (signature, mut finding) in judged.into_iter().flatten() {
        if let Some(mut other) = by_signature.remove(&signature) {
            let weight = |finding: &Finding| (!is_wire(&finding.target), finding.input.len());
            if weight(&other) < weight(&finding) {
                std::mem::swap(&mut finding, &mut other);
            }
            finding.files.append(&mut other.files);
        }
        by_signature.insert(signature, finding);
    }
    by_signature
        .into_iter()
        .map(|(signature, finding)| shrink(programs, &signature, finding))
        .collect()
}

fn is_wire(target: &str) -> bool {
    Target::named(target).is_none_or(Target::takes_wire_bytes)
}

/// `None` for an input that no longer fails.
fn judge(programs: &Path, target: &str, file: &Path) -> Result<Option<(String, Finding)>> {
    let input = fs::read(file)?;
    let Some(own) = failure(programs, target, &input)? else { return Ok(None) };
    // Only a failed assertion is safe to shrink in this process.
    let shrinks_here = Target::named(target).filter(|_| own.message.contains("panicked at"));
    let log = shrinks_here.and_then(|target| target.failing_log(&input));
    let log = log.unwrap_or_else(|| input.clone());
    let (target, input, Failure { signature, message }) =
        match failure(programs, COMMON_JUDGE, &log)? {
            Some(common) => (COMMON_JUDGE, log, common),
            None => (target, input, own),
        };
    Ok(Some((
        signature,
        Finding { target: target.into(), input, message, files: vec![file.into()] },
    )))
}

fn failure(programs: &Path, target: &str, input: &[u8]) -> Result<Option<Failure>> {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("input");
    fs::write(&file, input)?;
    let output = fuzzer::command(&programs.join(target), directory.path()).arg(&file).output()?;
    Ok((!output.status.success()).then(|| read_failure(&String::from_utf8_lossy(&output.stderr))))
}

fn read_failure(log: &str) -> Failure {
    let Some((_, panic)) = log.split_once("panicked at ") else {
        let summary = log
            .lines()
            .find(|line| line.starts_with("SUMMARY"))
            .unwrap_or("it ended without a report");
        return Failure {
            signature: summary.split('(').next().unwrap_or_default().into(),
            message: summary.into(),
        };
    };
    let lines: Vec<_> = panic
        .lines()
        .take_while(|line| !["note: ", FINDING_HINT, "=="].iter().any(|end| line.starts_with(end)))
        .collect();
    let (place, text) = (lines[0], lines.get(1).copied().unwrap_or_default());
    let signature = if panic.contains(FINDING_HINT) {
        // The oracle spoke. Which entry, and which numbers, vary from input to input.
        let text = text
            .strip_prefix("through ")
            .and_then(|rest| rest.split_once(": "))
            .map_or(text, |parts| parts.1);
        let kind = text.split([';', ':']).next().unwrap_or_default();
        kind.replace(|character: char| character.is_ascii_digit(), "")
    } else {
        place.into()
    };
    Failure { signature, message: format!("panicked at {}", lines.join("\n")) }
}

fn shrink(programs: &Path, signature: &str, mut finding: Finding) -> Result<Finding> {
    let started = Instant::now();
    if is_wire(&finding.target) {
        finding.input = batchfuzz::shrink::bytes(finding.input, |candidate| {
            let failed = (started.elapsed() < SHRINK_TIME)
                .then(|| failure(programs, &finding.target, candidate));
            let same = failed
                .and_then(Result::ok)
                .flatten()
                .filter(|failed| failed.signature == signature);
            same.map(|failed| finding.message = failed.message).is_some()
        });
    }
    let name = format!("finding-{:08x}", twox_hash::XxHash32::oneshot(0, signature.as_bytes()));
    let file = artifacts(&finding.target)?.join(name);
    fs::write(&file, &finding.input)?;
    finding.files.iter().filter(|&duplicate| *duplicate != file).try_for_each(fs::remove_file)?;
    finding.files[0] = file;
    Ok(finding)
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, target) = (checkout::shown(&self.files[0]), &self.target);
        writeln!(
            f,
            "Finding of {} bytes, shrunk from {} saved inputs:\n",
            self.input.len(),
            self.files.len()
        )?;
        // Indented, it is a block of code in Markdown whatever it holds.
        self.message.lines().try_for_each(|line| writeln!(f, "    {}", printable(line)))?;
        writeln!(f, "\n    cargo fuzz run {target} {file}")?;
        if is_wire(target) {
            writeln!(f, "    cargo run -- explain {file}")?;
        }
        if Target::named(target).is_none_or(|target| target.layer != Layer::Partition) {
            write!(f, "    cargo xtask regress {file} NAME")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::read_failure;

    #[test]
    fn a_signature_keeps_the_kind_of_failure_and_drops_its_particulars() {
        let oracle = |text: &str| {
            let panic = std::panic::catch_unwind(|| batchfuzz::mutate::fail(text)).unwrap_err();
            let message = panic.downcast_ref::<String>().unwrap();
            read_failure(&format!("thread 'x' panicked at anywhere.rs:9:5:\n{message}")).signature
        };
        assert_eq!(
            oracle("through fetch: a < b does not hold; a = 1"),
            oracle("through legacy: a < b does not hold; a = 7")
        );
        assert_eq!(
            oracle("offset of record 0: expected 1, got 2"),
            oracle("through fetch: offset of record 3: expected 9, got 0")
        );
        assert_ne!(
            oracle("offset of record 0: expected 1, got 2"),
            oracle("key of record 0: expected 1, got 2")
        );
        let panic = |line: u32| {
            read_failure(&format!(
                "panicked at src/kafka/decode/v2.rs:{line}:1:\nindex out of bounds"
            ))
            .signature
        };
        assert_ne!(panic(1), panic(2));
    }
}

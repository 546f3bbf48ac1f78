//! docs/errors.md is made from the catalogue. `BATCHFUZZ_REMAKE_DOCS=1` writes it again.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use batchfuzz::catalogue::{Cause, Origin, Quirk};
use batchfuzz::diagnose::Condition;
use batchfuzz::fault::FaultKind;
use batchfuzz::{Decoder, Entry, ErrorId, Verdict};

use crate::corpus::every_case;
use crate::support::in_checkout;

const MADE: &str = "<!-- Made from the source: BATCHFUZZ_REMAKE_DOCS=1 cargo test docs:: -->";

fn assert_current(file: &str, text: &str) {
    if std::env::var_os("BATCHFUZZ_REMAKE_DOCS").is_some() {
        fs::write(in_checkout(file), text).unwrap();
    }
    let committed = fs::read_to_string(in_checkout(file)).unwrap();
    assert!(committed.lines().eq(text.lines()), "{file} is out of date. {MADE}");
}

#[test]
fn the_list_of_errors_is_current() -> std::fmt::Result {
    let kafka = fs::read_to_string(in_checkout("corpus/confirmed-by.txt")).unwrap();
    let (mut decoder, mut confirmed) = (Decoder::new(), BTreeSet::new());
    for (_, log) in every_case() {
        confirmed.extend(
            Entry::ALL
                .iter()
                .filter_map(|&entry| Some(Verdict::of(&mut decoder, entry, &log).error?.id())),
        );
    }
    let mut page = format!(
        "# Errors\n\n{MADE}\n\n`batchfuzz explain ID` prints any entry of this page, and finds one from a pasted \
         message. In a message, braces stand for numbers and `FILE` for a segment's path. An error is \
         *confirmed* when Kafka gave it for a case in `corpus/`. Ids that start with `x-` are Kafka's \
         accidents: the class is what the JVM throws, and the message is batchfuzz's.\n"
    );
    for id in ErrorId::ALL {
        let facts = id.facts();
        let status = match facts.origin {
            Origin::Limit => "batchfuzz's own.".into(),
            _ if confirmed.contains(id) => format!("Confirmed against {}.", kafka.trim()),
            _ => "Not confirmed by a corpus case.".into(),
        };
        writeln!(page, "\n### {id}\n\n`{}: {}`\n", facts.class, facts.message)?;
        writeln!(page, "{} {status}\n\n**Remedy:** {}", facts.meaning, facts.remedy)?;
    }
    page += "\n## Codec failures\n\nThese are the `{cause}` of `codec-open-failed` and `legacy-decompress-failed`, and lie \
             behind `decompress-failed` and `trailing-check-failed`.\n\n| Id | Java's text | Meaning |\n|---|---|---|\n";
    for cause in Cause::ALL {
        let facts = cause.facts();
        let text = if facts.exact { format!("`{}`", facts.message) } else { "varies".into() };
        writeln!(page, "| `{cause}` | {text} | {} |", facts.meaning)?;
    }
    page += "\n## Quirks\n\nKafka accepts these. Any of them makes a log *tolerated* for `conform`, and `check` warns of \
             the misleading ones.\n\n| Id | Effect | Meaning |\n|---|---|---|\n";
    for quirk in Quirk::ALL {
        writeln!(page, "| `{quirk}` | {:?} | {} |", quirk.facts().effect, quirk.facts().meaning)?;
    }
    page += "\n## Conditions of a file\n\n`check` reports these where Kafka has no error, or none that tells.\n\n\
             | Id | Severity | Meaning | Remedy |\n|---|---|---|---|\n";
    for condition in Condition::ALL {
        let facts = condition.facts();
        writeln!(
            page,
            "| `{condition}` | {} | {} | {} |",
            facts.severity.name(),
            facts.meaning,
            facts.remedy
        )?;
    }
    assert_current("docs/errors.md", &page);
    Ok(())
}

#[test]
fn the_list_of_faults_is_current() -> std::fmt::Result {
    let mut page = format!(
        "# Faults\n\n{MADE}\n\nEach fault edits one thing in a valid batch, repairs sizes and CRCs, and predicts \
         Kafka's exact result. The last column has the [errors and quirks](errors.md) that it leads to, \
         which can depend on the format and the entry.\n\n| Fault | Magic | Edit | Results |\n|---|---|---|---|\n"
    );
    for kind in FaultKind::all() {
        let mut results = BTreeSet::new();
        for (_, (entry, magic, codec)) in
            crate::faults::places().filter(|place| place.0.name == kind.name)
        {
            for variant in 0..8 {
                let predicted = kind
                    .variant(variant)
                    .on_plain_batch(entry, magic, codec)
                    .build()
                    .unwrap()
                    .predicted;
                let name = predicted
                    .defect
                    .map(|defect| defect.id.name())
                    .or(predicted.quirk.map(Quirk::name));
                results.insert(name.map_or("no error".into(), |name| format!("`{name}`")));
            }
        }
        let magics: Vec<_> = kind.place.magics.iter().map(i8::to_string).collect();
        writeln!(
            page,
            "| `{}` | {} | {} | {} |",
            kind.name,
            magics.join(", "),
            kind.description,
            Vec::from_iter(results).join(", ")
        )?;
    }
    assert_current("docs/faults.md", &page);
    Ok(())
}

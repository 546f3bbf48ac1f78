//! docs/errors.md is made from the catalogue. `BATCHFUZZ_REMAKE_DOCS=1` writes it again.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use batchfuzz::catalogue::{Origin, Quirk, Topic};
use batchfuzz::diagnose::{Catalogue, catalogues};
use batchfuzz::fault::FaultKind;
use batchfuzz::{Decoder, Entry, ErrorId, Verdict};

use crate::corpus::every_case;
use crate::support::in_checkout;

pub const MADE: &str = "<!-- Made from the source: BATCHFUZZ_REMAKE_DOCS=1 cargo test docs:: -->";

pub fn assert_current(file: &str, text: &str) {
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
         message. In a message, braces stand for what varies and `FILE` for a segment's path. An error is \
         *confirmed* when Kafka gave it for a case in `corpus/`.\n"
    );
    for Catalogue { title, introduction, topics, .. } in catalogues() {
        writeln!(page, "\n## {title}\n\n{introduction}")?;
        for Topic { id, class, message, meaning, remedy, remark, .. } in topics {
            writeln!(page, "\n### {id}\n")?;
            if let Some(message) = message {
                let class = class.map(|class| format!("{class}: ")).unwrap_or_default();
                writeln!(page, "`` {class}{message} ``\n")?;
            }
            let status =
                ErrorId::from_name(id).filter(|_| title == "Errors on reading").map(|id| match id
                    .facts()
                    .origin
                {
                    Origin::Limit => "It is batchfuzz's own.".into(),
                    _ if confirmed.contains(&id) => format!("Confirmed against {}.", kafka.trim()),
                    _ => "Not confirmed by a corpus case.".into(),
                });
            let sentences: Vec<_> =
                [Some(meaning.into()), remark, status].into_iter().flatten().collect();
            writeln!(page, "{}\n\n**Remedy:** {remedy}", sentences.join(" "))?;
        }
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

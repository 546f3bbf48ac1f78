//! docs/produce-faults.md is made from the named suite.

use std::collections::{BTreeMap, BTreeSet};

use batchfuzz::produced::{self, Answer, FaultKind};

use crate::docs::{MADE, assert_current};

fn in_words(answer: &Answer) -> String {
    match answer {
        Answer::Refused(reason) => format!("{} `{}`", reason.code(), reason.name()),
        Answer::Duplicate(_) => "acknowledged as a retry".into(),
        Answer::Stored { hazards, .. } => match hazards.first() {
            Some(hazard) => format!("stored with `{hazard}`"),
            None => "stored".into(),
        },
    }
}

#[test]
fn the_list_of_produce_faults_is_current() {
    let mut answers = BTreeMap::<_, BTreeSet<_>>::new();
    for (_, sending) in produced::named() {
        if let Some(fault) = sending.fault {
            let predicted = sending.build().unwrap().predicted;
            answers.entry(fault.kind.name).or_default().extend(predicted.last().map(in_words));
        }
    }
    let mut page = format!(
        "# Faults of producing\n\n{MADE}\n\nEach fault edits one thing in a sound produce request, \
         and predicts the broker's answer. The last column has the error codes and \
         [rules](errors.md#refusals-on-produce) that it leads to in the named suite. They can \
         depend on the codec, and some variants stop at the edge of a rule.\n\n\
         | Fault | Edit | Answers |\n|---|---|---|\n"
    );
    for FaultKind { name, description, .. } in FaultKind::all() {
        let answers = Vec::from_iter(answers.remove(name).unwrap()).join(", ");
        page += &format!("| `{name}` | {description} | {answers} |\n");
    }
    assert_current("docs/produce-faults.md", &page);
}

//! Finds the catalogue's entry for an id, or for a message pasted from a log.

use std::io::{self, Write};

use batchfuzz::diagnose::catalogues;

use crate::finding::write_item;

/// Fewer letters in common than this are no match.
const MIN_MATCH: usize = 12;

/// Letters alone, so that numbers, quotes, line breaks and letter case do not matter.
fn letters(text: &str) -> String {
    text.chars()
        .filter(char::is_ascii_alphabetic)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

/// How many letters of `template` stand in `pasted`, in order, and whether that is all of them.
fn score(template: &str, pasted: &str) -> (usize, bool) {
    let without_class = template.split_once("Exception: ").map_or(template, |(_, text)| text);
    let parts = without_class.split(['{', '}']).step_by(2).flat_map(|part| part.split("FILE"));
    let parts: Vec<_> = parts.map(letters).collect();
    if parts.concat().contains(pasted) {
        return (pasted.len(), parts.concat() == pasted);
    }
    let (mut rest, mut matched) = (pasted, 0);
    for part in &parts {
        let Some((_, after)) = rest.split_once(part.as_str()) else { return (matched, false) };
        (rest, matched) = (after, matched + part.len());
    }
    (matched, true)
}

/// Prints what `text` means. False if it matches nothing.
pub fn explain(out: &mut impl Write, text: &str) -> io::Result<bool> {
    let topics: Vec<_> = catalogues().into_iter().flat_map(|one| one.topics).collect();
    let pasted = letters(text);
    let id = text.trim().replace('_', "-");
    let mut found: Vec<_> =
        topics.iter().filter(|topic| topic.id.eq_ignore_ascii_case(&id)).collect();
    if found.is_empty() {
        let scored =
            topics.iter().filter_map(|topic| Some((score(topic.message?, &pasted), topic)));
        let scored: Vec<_> = scored.filter(|(score, _)| score.0 >= MIN_MATCH).collect();
        // A stack trace can hold both an error and its cause. Otherwise the nearest will do.
        let has_whole = scored.iter().any(|(score, _)| score.1);
        let best = scored.iter().map(|(score, _)| score.0).max();
        let wanted =
            |score: &(usize, bool)| if has_whole { score.1 } else { Some(score.0) == best };
        found.extend(scored.iter().filter(|(score, _)| wanted(score)).map(|(_, topic)| *topic));
    }
    for topic in &found {
        writeln!(out, "{}", topic.id)?;
        if let Some(message) = topic.message {
            writeln!(
                out,
                "  kafka    {}{message}",
                topic.class.map(|class| format!("{class}: ")).unwrap_or_default()
            )?;
        }
        write_item(out, "meaning", topic.meaning)?;
        write_item(out, "remedy", topic.remedy)?;
        writeln!(out)?;
    }
    if !found.is_empty() {
        writeln!(out, "`batchfuzz check DIRECTORY` finds the batch, and the offset to seek to.")?;
    }
    Ok(!found.is_empty())
}

//! Finds what a pasted message, log or stack trace means.
//!
//! It never guesses. A message counts only if all its fixed words stand in the text, in order, or
//! if the text is itself a piece of the message.

mod notices;
mod template;
mod wordings;

use std::collections::HashMap;

pub use notices::{Notice, NoticeFacts};
use template::{Template, Word, words};

use super::catalogues;
use crate::kafka::catalogue::Topic;

/// The topics that `text` names, by their id or by Kafka's words. The most telling come first.
///
/// ```
/// let found = batchfuzz::diagnose::look_up("Found invalid record count -1 in magic v2 batch");
/// assert_eq!(found[0].id, "negative-count");
/// assert!(batchfuzz::diagnose::look_up("java.io.EOFException: anything").is_empty());
/// ```
pub fn look_up(text: &str) -> Vec<Topic> {
    let topics: Vec<_> = catalogues().into_iter().flat_map(|one| one.topics).collect();
    let id = text.trim().replace('_', "-");
    if let Some(topic) = topics.iter().find(|topic| topic.id.eq_ignore_ascii_case(&id)) {
        return vec![topic.clone()];
    }
    let own = topics.iter().filter_map(|topic| Some((topic.id, topic.message?)));
    let templates: Vec<_> =
        own.chain(wordings::others()).filter_map(|(id, text)| Template::new(id, text)).collect();
    let pasted: Vec<_> = words(text).collect();
    let mut ids = whole_messages(&templates, &pasted);
    if ids.is_empty() {
        ids.extend(templates.iter().filter(|one| one.has_piece(&pasted)).map(|one| one.id));
    }
    topics.into_iter().filter(|topic| ids.contains(&topic.id)).collect()
}

/// The ids of the templates that stand whole in `pasted`, in one pass over it.
fn whole_messages(templates: &[Template], pasted: &[Word]) -> Vec<&'static str> {
    let mut by_first_word: HashMap<Word, Vec<&Template>> = HashMap::new();
    for template in templates {
        by_first_word.entry(template.first_word()).or_default().push(template);
    }
    let mut ids = Vec::new();
    for (at, word) in pasted.iter().enumerate() {
        let starting = by_first_word.get(word).into_iter().flatten();
        let found: Vec<_> = starting.filter(|one| one.starts(&pasted[at..])).collect();
        // Of messages that begin alike, the one with more fixed words is the one meant.
        let most = found.iter().map(|one| one.fixed_words()).max();
        for template in found.into_iter().filter(|one| Some(one.fixed_words()) == most) {
            if !ids.contains(&template.id) {
                ids.push(template.id);
            }
        }
    }
    ids
}

//! Puts other people's bytes and words into text that is safe for a terminal.

use std::fmt;

/// A key or value, quoted and escaped, and cut short if it is long.
pub struct Shown<'a>(pub Option<&'a [u8]>);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_SHOWN: usize = 24;
        match self.0 {
            None => f.write_str("null"),
            Some(bytes) if bytes.len() <= MAX_SHOWN => write!(f, "\"{}\"", bytes.escape_ascii()),
            Some(bytes) => {
                write!(f, "\"{}\"... ({} bytes)", bytes[..MAX_SHOWN].escape_ascii(), bytes.len())
            }
        }
    }
}

/// `text` on one line, with control and direction characters escaped.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => safe.push(character),
            _ => safe.extend(character.escape_debug()),
        }
    }
    safe
}

/// `count` and `noun`, in the plural where English wants it.
pub fn counted(count: impl fmt::Display, noun: &str) -> String {
    match (count.to_string().as_str(), noun) {
        ("1", _) => format!("1 {noun}"),
        (count, _) if noun.ends_with("ch") => format!("{count} {noun}es"),
        (count, _) => format!("{count} {noun}s"),
    }
}

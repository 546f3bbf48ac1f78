//! The name of a finding, which is also a pattern for the failures that it stands for.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::failure::Symptom;
use super::role::{Format, Traits};
use crate::kafka::catalogue::Codec;

/// A symptom, the formats of the smallest input, and what is still special about that input.
///
/// It is written as in `wrong-timestamp/v2-none/append-time`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FindingName {
    symptom: String,
    formats: Formats,
    features: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Formats {
    /// With none, the name says `any`.
    These(Vec<Format>),
    /// No input shows it in a fresh program.
    Unrepeatable,
}

/// A format as reports spell it, such as `v2-gzip`.
pub fn format_name((magic, codec): Format) -> String {
    format!("v{magic}-{codec}")
}

fn parse_format(text: &str) -> Option<Format> {
    let all = (0..=2).flat_map(|magic| Codec::ALL.iter().map(move |&codec| (magic, codec)));
    all.into_iter().find(|&format| format_name(format) == text)
}

/// Whether shrinking can lead from one format to another. It seeks the newest magic, and no
/// compression or else gzip.
fn shrinks_to((magic, codec): Format, to: Format) -> bool {
    let to_gzip = to.1 == Codec::Gzip && codec != Codec::None;
    magic <= to.0 && (to.1 == Codec::None || to.1 == codec || to_gzip)
}

impl Traits {
    /// The names of the defect and the features.
    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.defect.iter().map(|defect| defect.name).chain(self.features.keys().copied())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.features.contains_key(name) || self.defect.is_some_and(|defect| defect.name == name)
    }
}

impl FindingName {
    pub(super) fn new(symptom: Symptom, traits: &Traits) -> Self {
        let mut formats = traits.formats.clone();
        formats.sort_by_key(|&format| format_name(format));
        formats.dedup();
        let mut features: Vec<_> = traits.names().map(String::from).collect();
        features.sort();
        Self { symptom: symptom.name.into(), formats: Formats::These(formats), features }
    }

    pub(super) fn unrepeatable(symptom: Symptom) -> Self {
        Self { symptom: symptom.name.into(), formats: Formats::Unrepeatable, features: Vec::new() }
    }

    /// Reads a name, in either letter case.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let is_word = |word: &str| {
            let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            !word.is_empty() && word.bytes().all(is_letter)
        };
        let mut parts = text.splitn(3, '/');
        let symptom = parts.next().filter(|word| is_word(word))?.into();
        let formats = match parts.next()? {
            "any" => Formats::These(Vec::new()),
            "unrepeatable" => Formats::Unrepeatable,
            list => Formats::These(list.split('+').map(parse_format).collect::<Option<_>>()?),
        };
        let words = parts.flat_map(|list| list.split('+'));
        let features =
            words.map(|word| is_word(word).then(|| word.into())).collect::<Option<_>>()?;
        Some(Self { symptom, formats, features })
    }

    /// How the program went wrong, such as `refuses` or `wrong-offset`.
    pub fn symptom(&self) -> &str {
        &self.symptom
    }

    /// What is special about the input, such as `append-time` or `negative-count`.
    pub fn features(&self) -> impl Iterator<Item = &str> {
        self.features.iter().map(String::as_str)
    }

    pub(super) fn is_unrepeatable(&self) -> bool {
        self.formats == Formats::Unrepeatable
    }

    pub(super) fn is_for_any_format(&self) -> bool {
        self.formats == Formats::These(Vec::new())
    }

    /// Whether an input of these formats could be shrunk to this name's.
    pub(super) fn is_reached_from(&self, formats: &[Format]) -> bool {
        let Formats::These(own) = &self.formats else { return false };
        let is_reached = |&to: &Format| formats.iter().any(|&from| shrinks_to(from, to));
        own.is_empty() || own.iter().any(is_reached)
    }

    /// Whether an input with these traits holds all that this name asks for.
    pub(super) fn fits(&self, traits: &Traits) -> bool {
        self.is_reached_from(&traits.formats) && self.features().all(|name| traits.has(name))
    }

    /// The name as part of a file's.
    pub(super) fn file_stem(&self) -> String {
        self.to_string().replace('/', "_").chars().take(200).collect()
    }
}

impl fmt::Display for FindingName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let formats = match &self.formats {
            Formats::Unrepeatable => "unrepeatable".into(),
            Formats::These(formats) if formats.is_empty() => "any".into(),
            Formats::These(formats) => {
                formats.iter().copied().map(format_name).collect::<Vec<_>>().join("+")
            }
        };
        let slash = if self.features.is_empty() { "" } else { "/" };
        f.pad(&format!("{}/{formats}{slash}{}", self.symptom, self.features.join("+")))
    }
}

impl PartialEq<&str> for FindingName {
    fn eq(&self, text: &&str) -> bool {
        Self::parse(text).as_ref() == Some(self)
    }
}

impl Serialize for FindingName {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FindingName {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        let problem = || serde::de::Error::custom(format!("{text:?} is no finding's name"));
        Self::parse(&text).ok_or_else(problem)
    }
}

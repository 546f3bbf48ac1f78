//! A message with holes, compared word by word, so that line breaks, quotes and letter case do
//! not matter.

/// A hash of the word in lower case. All numbers are one word.
pub(super) type Word = u64;

const NUMBER: Word = 0;
/// The most words that a path, or an object that prints itself, takes up.
const MAX_HOLE: usize = 100;
/// A text with fewer fixed words could come from anywhere, so it needs its class in front.
const DISTINCTIVE: usize = 4;

pub(super) fn words(text: &str) -> impl Iterator<Item = Word> {
    let is_apart = |one: &u8, next: &u8| one.is_ascii_digit() != next.is_ascii_digit();
    let runs = text.as_bytes().split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_');
    runs.flat_map(move |run| run.chunk_by(move |one, next| !is_apart(one, next))).map(|word| {
        // FNV-1a, which can lower the case as it goes.
        let mix = |hash: Word, byte: &u8| {
            (hash ^ Word::from(byte.to_ascii_lowercase())).wrapping_mul(0x100_0000_01b3)
        };
        if word[0].is_ascii_digit() { NUMBER } else { word.iter().fold(0xcbf2_9ce4_8422_2325, mix) }
    })
}

pub(super) struct Template {
    pub id: &'static str,
    /// The runs of fixed words. A hole lies between each two.
    parts: Vec<Vec<Word>>,
    /// How many words at the start are the class.
    class_words: usize,
}

impl Template {
    /// `{0}` and `{1}` stand for a number. Other braces, and `FILE`, stand for any few words.
    /// `None` if `message` has no text of its own to be known by.
    pub fn new(id: &'static str, message: &str) -> Option<Self> {
        let (class, text) = match message.split_once(": ") {
            Some((class, text)) if class.contains('.') && !class.contains(' ') => (class, text),
            _ if message.starts_with("java.") => return None,
            _ => ("", message),
        };
        let text = text.replace("{0}", "0").replace("{1}", "0").replace("FILE", "{}");
        let parts = text.split(['{', '}']).step_by(2).map(|part| Vec::from_iter(words(part)));
        let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
        let mut template = Self { id, parts, class_words: 0 };
        if template.fixed_words() < DISTINCTIVE {
            let simple_name = Vec::from_iter(words(class.rsplit('.').next()?));
            template.class_words = simple_name.len();
            template.parts.first_mut()?.splice(..0, simple_name);
        }
        Some(template)
    }

    pub fn first_word(&self) -> Word {
        self.parts[0][0]
    }

    pub fn fixed_words(&self) -> usize {
        self.parts.iter().flatten().filter(|&&word| word != NUMBER).count()
    }

    /// Whether `pasted` starts with the whole message.
    pub fn starts(&self, pasted: &[Word]) -> bool {
        let Some(rest) = pasted.strip_prefix(&self.parts[0][..]) else { return false };
        self.parts[1..].iter().try_fold(rest, |rest, part| after_hole(rest, part)).is_some()
    }

    /// Whether `pasted` is a piece of the message, or ends with its beginning, as a cut line does.
    pub fn has_piece(&self, pasted: &[Word]) -> bool {
        let is_telling = |piece: &[Word], least: usize| {
            piece.iter().filter(|&&word| word != NUMBER).count() >= least
        };
        let first = &self.parts[0];
        let is_text = pasted == &first[self.class_words..] && self.parts.len() == 1;
        let is_inside = is_telling(pasted, DISTINCTIVE - 1)
            && self
                .parts
                .iter()
                .any(|part| part.windows(pasted.len()).any(|piece| piece == pasted));
        let mut beginnings = (1..=first.len()).map(|length| &first[..length]);
        is_text
            || is_inside
            || beginnings.any(|piece| is_telling(piece, DISTINCTIVE + 1) && pasted.ends_with(piece))
    }
}

/// What follows `part`, if that comes after a hole at the start of `pasted`.
fn after_hole<'a>(pasted: &'a [Word], part: &[Word]) -> Option<&'a [Word]> {
    (0..=MAX_HOLE).find_map(|hole| pasted.get(hole..)?.strip_prefix(part))
}

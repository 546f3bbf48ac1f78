//! Patches every planted bug into a copy of Kafka's rules, each behind a switch.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::checkout;

const SWITCH: &str = "crate::kafka::decode::planted";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bug {
    file: String,
    at: String,
    #[serde(rename = "use")]
    replacement: Option<String>,
    before: Option<String>,
}

impl Bug {
    /// The fuzz targets for the layer that it is in, with the one that takes logs first.
    pub fn targets(&self) -> &'static [&'static str] {
        match Path::new(&self.file).iter().find(|&part| part != "..").and_then(|it| it.to_str()) {
            Some("partition") => &["partition"],
            Some("consume") => &["consume"],
            Some("produce" | "skim.rs") => &["produce"],
            _ => &["segment", "faults"],
        }
    }
}

/// The bugs of `files` by name. A bug's index is its switch.
pub fn list(files: &[PathBuf]) -> Result<Vec<(String, Bug)>> {
    let mut bugs = Vec::new();
    for file in files {
        let read = || anyhow::Ok(toml::from_str(&fs::read_to_string(file)?)?);
        let listed: BTreeMap<String, Bug> = read().with_context(|| checkout::shown(file))?;
        ensure!(!listed.is_empty(), "{} lists no bug", checkout::shown(file));
        bugs.extend(listed);
    }
    Ok(bugs)
}

/// The list whose bugs have witnesses.
pub fn usual_list() -> PathBuf {
    checkout::path("xtask/planted/bugs.toml")
}

pub fn witness(name: &str) -> PathBuf {
    checkout::path(format!("xtask/planted/witnesses/{name}.bin"))
}

/// The one place where `anchor` stands in `source`, spaces aside.
fn locate(source: &str, anchor: &str) -> Result<Range<usize>> {
    let dense = |text: &str| -> (Vec<u8>, Vec<usize>) {
        text.bytes().zip(0..).filter(|(byte, _)| !byte.is_ascii_whitespace()).unzip()
    };
    let ((haystack, positions), (needle, _)) = (dense(source), dense(anchor));
    let starts: Vec<_> =
        (0..haystack.len()).filter(|&start| haystack[start..].starts_with(&needle)).collect();
    let [start] = starts[..] else { bail!("`{anchor}` stands {} times", starts.len()) };
    Ok(positions[start]..positions[start + needle.len() - 1] + 1)
}

/// Where `file`, which a bug names from src/kafka/decode, lies in the checkout.
fn in_checkout(file: &str) -> Result<PathBuf> {
    let path = checkout::path("src/kafka/decode").join(file).canonicalize();
    let path = path.with_context(|| format!("there is no {file} from src/kafka/decode"))?;
    Ok(path.strip_prefix(checkout::root().canonicalize()?)?.into())
}

/// The patched text of each file that has a patch.
pub fn patched(bugs: &[(String, Bug)]) -> Result<BTreeMap<PathBuf, String>> {
    let crc_off = [
        ("frame.rs", "stored != computed"),
        ("codec/gzip.rs", "u32::from_le_bytes(stored) != expected"),
        ("../produce/leader.rs", "stored_crc != v2::crc(batch)"),
    ];
    let mut patches: Vec<_> = crc_off
        .iter()
        .map(|&(file, at)| ("CRCs off", file, at, format!("(!{SWITCH}::crc_off() && "), ")"))
        .collect();
    for (index, (name, bug)) in bugs.iter().enumerate() {
        let (opening, closing) = match (&bug.replacement, &bug.before) {
            (Some(replacement), None) => {
                (format!("(if {SWITCH}::on({index}) {{ {replacement} }} else {{ "), " })")
            }
            (None, Some(statements)) => {
                (format!("if {SWITCH}::on({index}) {{ {statements} }} "), "")
            }
            _ => bail!("{name} needs either `use` or `before`"),
        };
        patches.push((name, &bug.file, &bug.at, opening, closing));
    }
    let mut files = BTreeMap::new();
    for file in patches.iter().map(|patch| patch.1).chain(["mod.rs"]) {
        let mut source = fs::read_to_string(checkout::path(in_checkout(file)?))?;
        let mut insertions = Vec::new();
        for (name, _, at, opening, closing) in patches.iter().filter(|patch| patch.1 == file) {
            let range = locate(&source, at)
                .with_context(|| format!("{name} no longer applies to {file}"))?;
            insertions.extend([(range.start, opening.as_str()), (range.end, closing)]);
        }
        // From the back, so that earlier positions stay true.
        insertions.sort_by_key(|insertion| std::cmp::Reverse(insertion.0));
        insertions.into_iter().for_each(|(position, text)| source.insert_str(position, text));
        files.insert(in_checkout(file)?, source);
    }
    files.entry(in_checkout("mod.rs")?).and_modify(|source| {
        *source = format!("#![allow(warnings)]\n{source}\npub mod planted;\n")
    });
    Ok(files)
}

/// Lays the patched copy out under target/, and gives the fuzz crate in it.
pub fn copy(bugs: &[(String, Bug)]) -> Result<PathBuf> {
    let root = checkout::directory("target/planted")?;
    let mut files = BTreeMap::new();
    for part in [
        "Cargo.toml",
        "src",
        "benches",
        "proptests",
        "fuzz/Cargo.toml",
        "fuzz/fuzz_targets",
        "fuzz/guide",
        "fuzz/src",
        "xtask/planted",
        "xtask/Cargo.toml",
        "xtask/src/main.rs",
    ] {
        for entry in walkdir::WalkDir::new(checkout::path(part)) {
            let path = entry?.into_path();
            if path.is_file() {
                files.insert(path.strip_prefix(checkout::root())?.to_owned(), fs::read(&path)?);
            }
        }
    }
    for (from, to) in [
        ("xtask/planted/Cargo.toml.in", "xtask/planted/Cargo.toml"),
        ("xtask/planted/switch.rs", "src/kafka/decode/planted.rs"),
        ("fuzz/Cargo.lock", "xtask/planted/Cargo.lock"),
    ] {
        files.insert(to.into(), fs::read(checkout::path(from))?);
    }
    files.extend(patched(bugs)?.into_iter().map(|(file, text)| (file, text.into_bytes())));
    for (relative, bytes) in files {
        // An untouched file is not built again.
        let path = root.join(relative);
        if fs::read(&path).ok().as_ref() != Some(&bytes) {
            fs::create_dir_all(path.parent().unwrap_or(&root))?;
            fs::write(path, bytes)?;
        }
    }
    Ok(root.join("xtask/planted"))
}

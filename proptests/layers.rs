//! Each layer of src/ imports only those below it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::in_checkout;

/// Lowest first. The program, in cli/, is a crate of its own and sees only what is public.
const LAYERS: [&str; 5] = ["kafka", "cases", "diagnose", "conform", "selftest"];

fn sources(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return Vec::from_iter((path.extension() == Some("rs".as_ref())).then(|| path.into()));
    }
    fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect()
}

/// The paths from the crate's root that `source` names, as `a::b`, leaving out comments, unit
/// tests, and the `$crate` of exported macros. It lies `depth` modules below the root.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let code = source.split("\nmod tests {").next().unwrap();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = lines.collect::<String>().replace("$crate::", "");
    let code = code.replace(&"super::".repeat(depth), "crate::");
    code.split("crate::").skip(1).flat_map(|rest| expand(&mut rest.chars().peekable())).collect()
}

/// Spells out one path, which may hold `{a, b::c}` groups.
fn expand(text: &mut std::iter::Peekable<std::str::Chars<'_>>) -> Vec<String> {
    let stem: String =
        std::iter::from_fn(|| text.next_if(|&c| c.is_alphanumeric() || "_:".contains(c))).collect();
    if !(stem.is_empty() || stem.ends_with("::")) || text.next_if_eq(&'{').is_none() {
        return vec![stem];
    }
    let mut paths = Vec::new();
    loop {
        while text.next_if_eq(&' ').is_some() {}
        let rests = expand(text).into_iter().filter(|rest| !rest.is_empty());
        paths.extend(rests.map(|rest| stem.clone() + &rest));
        if text.find(|c| ",}".contains(*c)) != Some(',') {
            return paths;
        }
    }
}

/// Each path that a file under `folder` names, with that file.
fn imports_under(folder: &str) -> Vec<(String, PathBuf)> {
    let (root, mut found) = (in_checkout("src"), Vec::new());
    for file in sources(&root.join(folder)) {
        let parts = file.strip_prefix(&root).unwrap().iter().filter(|&part| part != "mod.rs");
        let paths = imports(&fs::read_to_string(&file).unwrap(), parts.count());
        found.extend(paths.into_iter().map(|path| (path, file.clone())));
    }
    assert!(!found.is_empty(), "{folder} imports nothing, so the search is broken");
    found
}

#[test]
fn imports_are_found_however_they_are_spelt() {
    let source = "use crate::{a::{b, c as d},\n e};\n// crate::no\nfn f() { super::super::g::h(); \
                  $crate::no(); super::no() }\nmod tests { use crate::no; }";
    assert_eq!(imports(source, 2), ["a::b", "a::c", "e", "g::h"]);
}

#[test]
fn every_folder_of_src_is_a_layer() {
    for entry in fs::read_dir(in_checkout("src")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(LAYERS.contains(&&*name) || name == "cli" || name == "lib.rs", "src/{name}");
    }
}

#[test]
fn no_layer_imports_a_higher_one() {
    for (height, layer) in LAYERS.iter().enumerate() {
        for (path, file) in imports_under(layer) {
            // A public path at the root would hide which layer it comes from.
            let named = path.split("::").next().unwrap();
            assert!(LAYERS[..=height].contains(&named), "{} imports {path}", file.display());
        }
    }
}

#[test]
fn diagnose_imports_only_kafka() {
    for (path, file) in imports_under("diagnose") {
        assert!(!path.starts_with("cases"), "{} imports {path}", file.display());
    }
}

#[test]
fn what_predicts_a_result_does_not_import_what_works_it_out() {
    let shared_with_the_rules = [
        "catalogue",
        "json",
        "received",
        "text",
        "consume::stored",
        "produce::Hazard",
        "produce::Reason",
        "produce::Rule",
        "produce::Settings",
        "produce::TimestampType",
    ];
    let of_logs = ["model.rs", "case.rs", "encode", "fault", "generate"];
    for part in of_logs.into_iter().chain(["partition", "fetches", "produced"]) {
        for (path, file) in imports_under(&format!("cases/{part}")) {
            let is_shared =
                |rest: &str| shared_with_the_rules.iter().any(|it| rest.starts_with(it));
            let allowed = path.strip_prefix("kafka::").is_none_or(is_shared);
            assert!(allowed, "{} imports {path}", file.display());
        }
    }
}

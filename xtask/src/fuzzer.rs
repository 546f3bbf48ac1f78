//! Builds fuzz targets with cargo-fuzz, and runs them as the libFuzzer programs that they are.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::checkout;

const CARGO_FUZZ_VERSION: &str = "0.13.2";

/// Builds the targets of the fuzz crate in `directory`, and gives where the programs are.
pub fn build(directory: &Path, target_directory: &Path) -> Result<PathBuf> {
    let mut cargo_fuzz = checkout::cargo_tool("fuzz", CARGO_FUZZ_VERSION)?;
    cargo_fuzz
        .arg("build")
        .arg("--fuzz-dir")
        .arg(directory)
        .arg("--target-dir")
        .arg(target_directory);
    eprintln!("Building {}. The first time, that takes some minutes.", checkout::shown(directory));
    // Cargo's own progress shows that it is working.
    checkout::run(&mut cargo_fuzz)?;
    let host = checkout::output(&mut checkout::command(["rustc", "--print", "host-tuple"]))?;
    Ok(target_directory.join(host.trim()).join("release"))
}

/// A run of `program` that saves any finding in `artifacts`.
pub fn command(program: &Path, artifacts: &Path) -> Command {
    let mut command = checkout::command([program]);
    command.arg(format!("-artifact_prefix={}/", artifacts.display())).arg("-timeout=10");
    // Symbols take seconds to look up, and rerunning a saved input gives them.
    command.env("RUST_BACKTRACE", "0").env("ASAN_OPTIONS", "detect_odr_violation=0:symbolize=0");
    command
}

/// What a target writes to the file in `BATCHFUZZ_TALLY`.
#[derive(Default, Deserialize)]
pub struct Tally {
    pub seconds: f64,
    pub runs: u64,
    pub mutator_ran: bool,
    pub inside_compressed: u64,
    pub first_raised: BTreeMap<String, f64>,
}

impl Tally {
    pub fn read(file: &Path) -> Result<Self> {
        serde_json::from_slice(&fs::read(file)?).context("the target wrote no tally")
    }
}

//! How well the tests hold the decoder: its line coverage by the corpus, and its mutants.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::checkout::{self, table};

const CARGO_MUTANTS_VERSION: &str = "27.1.0";
const WANTED_COVERAGE: f64 = 98.0;

#[derive(clap::Args)]
pub struct CoverageArgs {
    /// Where llvm-profdata and llvm-cov are, if not from `rustup component add llvm-tools`
    #[arg(long, value_name = "DIR")]
    llvm_path: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct MutantsArgs {
    /// How many mutants to test at once [default: one for each core]
    #[arg(long, short)]
    jobs: Option<usize>,
    /// Passed on to cargo-mutants, such as --iterate or --shard 0/4
    #[arg(last = true)]
    options: Vec<String>,
}

pub fn coverage(args: &CoverageArgs) -> Result<bool> {
    let libraries = PathBuf::from(
        checkout::output(&mut checkout::command(["rustc", "--print", "target-libdir"]))?.trim(),
    );
    let tools = args.llvm_path.clone().unwrap_or_else(|| libraries.with_file_name("bin"));
    let tool = |name: &str| {
        let found = Some(tools.join(name))
            .filter(|path| path.exists())
            .map(|path| checkout::command([path]));
        found.with_context(|| format!("there is no {name} in {}: run `rustup component add llvm-tools`, or give --llvm-path", tools.display()))
    };
    let (mut merge, mut export, mut show) =
        (tool("llvm-profdata")?, tool("llvm-cov")?, tool("llvm-cov")?);
    let directory = checkout::directory("target/coverage")?;
    let build = [
        "test",
        "--no-run",
        "--test",
        "proptests",
        "--no-default-features",
        "--features",
        "proptest",
    ];
    let instrumented = [
        "--target-dir",
        "target/coverage",
        "--config",
        "build.rustflags=['-Cinstrument-coverage']",
    ];
    let elsewhere = format!("env.LLVM_PROFILE_FILE='{}/build.profraw'", directory.display());
    let tests = checkout::built(
        &[&build[..], &instrumented, &["--config", &elsewhere]].concat(),
        "proptests",
    )?;
    let (raw, merged) = (directory.join("replay.profraw"), directory.join("replay.profdata"));
    checkout::output(checkout::command([&tests]).arg("corpus::").env("LLVM_PROFILE_FILE", &raw))?;
    checkout::run(merge.arg("merge").arg(&raw).arg("-o").arg(&merged))?;

    let subject = [
        "--instr-profile".as_ref(),
        merged.as_os_str(),
        tests.as_os_str(),
        "src/kafka/decode".as_ref(),
    ];
    checkout::run(
        show.args(["show", "--format=html", "--output-dir=target/coverage/html"]).args(subject),
    )?;
    let report: serde_json::Value = serde_json::from_str(&checkout::output(
        export.args(["export", "--summary-only"]).args(subject),
    )?)?;
    let row = |name: String, lines: &serde_json::Value| {
        vec![
            name,
            lines["count"].to_string(),
            lines["covered"].to_string(),
            format!("{:.1}%", lines["percent"].as_f64().unwrap_or(0.0)),
        ]
    };
    let files = report["data"][0]["files"].as_array().context("llvm-cov listed no files")?.iter();
    let rows = files.map(|file| {
        row(
            checkout::shown(file["filename"].as_str().unwrap_or_default().as_ref()),
            &file["summary"]["lines"],
        )
    });
    let total = &report["data"][0]["totals"]["lines"];
    println!(
        "{}",
        table(&["File", "Lines", "Covered", "Share"], rows.chain([row("all".into(), total)]))
    );
    println!("\nLine by line: target/coverage/html/index.html");
    Ok(total["percent"].as_f64() >= Some(WANTED_COVERAGE))
}

/// What is mutated, and which mutants are equivalent, stands in .cargo/mutants.toml.
pub fn mutants(args: &MutantsArgs) -> Result<bool> {
    let mut command = checkout::cargo_tool("mutants", CARGO_MUTANTS_VERSION)?;
    // Unoptimised builds are quick to make and slow to run.
    command.env("PROPTEST_CASES", "16");
    let status = command
        .args(["--output", "target", "--jobs"])
        .arg(args.jobs.unwrap_or_else(checkout::cores).to_string())
        .args(&args.options)
        .status()?;
    // It exits with 3 if mutants hang, and those are caught.
    let missed = fs::read_to_string(checkout::path("target/mutants.out/missed.txt"))?;
    anyhow::ensure!(matches!(status.code(), Some(0 | 2 | 3)), "cargo-mutants failed: {status}");
    Ok(missed.is_empty())
}

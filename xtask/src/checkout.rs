//! Paths in the checkout, and the plumbing that tasks share.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the checkout")
}

pub fn path(relative: impl AsRef<Path>) -> PathBuf {
    root().join(relative)
}

/// `path` as a user in the checkout would type it.
pub fn shown(path: &Path) -> String {
    path.strip_prefix(root()).unwrap_or(path).display().to_string()
}

/// A directory under the checkout, made if it is missing.
pub fn directory(relative: impl AsRef<Path>) -> Result<PathBuf> {
    let directory = path(relative);
    fs::create_dir_all(&directory).with_context(|| shown(&directory))?;
    Ok(directory)
}

/// The files in `directory`, in name order.
pub fn files(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory).with_context(|| shown(directory))?;
    let mut files: Vec<_> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.sort();
    Ok(files)
}

/// A command that runs in the checkout's root.
pub fn command(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut words = words.into_iter();
    let mut command = Command::new(words.next().expect("a command has a program"));
    command.args(words).current_dir(root());
    command
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {}\n{text}{complaint}", output.status);
    Ok(text)
}

pub fn works(words: &[&str]) -> bool {
    command(words).output().is_ok_and(|output| output.status.success())
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Maps `items` on `jobs` threads, and keeps their order.
pub fn in_parallel<T: Sync, R: Send>(
    jobs: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (queue, results) = (Mutex::new(items.iter().enumerate()), Mutex::new(Vec::new()));
    let next = || queue.lock().expect("no worker panicked").next();
    std::thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| {
                while let Some((index, item)) = next() {
                    let result = work(item);
                    results.lock().expect("no worker panicked").push((index, result));
                }
            });
        }
    });
    let mut results = results.into_inner().expect("no worker panicked");
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

/// A Markdown table, aligned so that it reads in a terminal too.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::ASCII_MARKDOWN).set_header(header).add_rows(rows);
    table.to_string()
}

/// Runs cargo with `words`, and gives the path of the program called `name` that it built.
pub fn built(words: &[&str], name: &str) -> Result<PathBuf> {
    let messages = output(command(["cargo"]).args(words).args([
        "--locked",
        "--quiet",
        "--message-format=json-render-diagnostics",
    ]))?;
    let messages =
        messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let mut programs = messages.filter(|message| message["target"]["name"] == name);
    programs
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no {name}"))
}

pub fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = values.map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

/// A cargo subcommand: the user's own if there is one, or else this version, kept under target/.
pub fn cargo_tool(name: &str, version: &str) -> Result<Command> {
    if works(&["cargo", name, "--version"]) {
        return Ok(command(["cargo", name]));
    }
    let package = format!("cargo-{name}");
    let program = path("target/tools/bin").join(&package);
    if !program.exists() {
        eprintln!("Installing {package} {version} under target/tools");
        run(command([
            "cargo",
            "install",
            "--locked",
            "--debug",
            "--root",
            "target/tools",
            "--version",
            version,
        ])
        .arg(package))?;
    }
    Ok(command([program.as_os_str(), name.as_ref()]))
}

//! `batchfuzz conform` against adapters that misbehave.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::cli::{PROGRAM, Ran, run_in};

/// A shell adapter that lets ours answer, and runs `$1` in its place on a negative count.
const ADAPTER: &str = r#"
sleep 600 & echo $! >> children
echo '{"protocol":1,"name":"<script>\u001b[2J","magics":[2],"codecs":["none"]}'
answer() { printf '%s\n' "$request" | "$0" adapter | tail -n 1; }
while read -r request; do
    case "$(answer)" in *negative-count*) eval "$1" ;; *) answer ;; esac
done
"#;

fn conform(misdeed: &str, options: &[&str]) -> (tempfile::TempDir, Ran, Value) {
    let directory = tempfile::tempdir().unwrap();
    let fixed = ["conform", "--filter", "fetch/v2/none/count-", "--json", "report.json"];
    let ran = run_in(
        directory.path(),
        &[&fixed, options, &["--", "sh", "-c", ADAPTER, PROGRAM, misdeed]].concat(),
        b"",
    );
    let report =
        serde_json::from_slice(&fs::read(directory.path().join("report.json")).expect(&ran.err))
            .unwrap();
    assert_no_child_is_left(directory.path());
    (directory, ran, report)
}

fn assert_no_child_is_left(directory: &std::path::Path) {
    for pid in fs::read_to_string(directory.join("children")).unwrap().lines() {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        assert!(matches!(state.trim_ascii(), [] | [b'Z', ..]), "process {pid} is still there");
    }
}

#[test]
fn each_breakdown_is_blamed_on_its_case_and_the_run_goes_on() {
    for (misdeed, symptom, said, options) in [
        ("echo last words >&2; kill -9 $$", "crashes", "last words", &[][..]),
        ("answer; exit 3", "crashes", "exit status: 3", &[]),
        ("sleep 600", "hangs", "no reply within", &["--timeout", "2s"]),
        ("echo hello", "babbles", "hello", &[]),
        ("answer; answer", "babbles", "without the request's id", &[]),
        ("yes | tr -d '\\n'", "babbles", "128 MiB", &["--timeout", "60s"]),
        ("tail /dev/zero", "eats-memory", "over 100 MiB", &["--max-memory", "100"]),
    ] {
        let (_, ran, report) = conform(misdeed, options);
        let [finding] = &report["findings"].as_array().unwrap()[..] else {
            panic!("{misdeed}: {}", ran.out)
        };
        assert_eq!(finding["name"], format!("{symptom}/v2-none/negative-count"), "{misdeed}");
        assert!(finding["actual"].as_str().unwrap().contains(said), "{}", ran.out);
        assert!(ran.status == 1 && report["total"]["passed"].as_u64().unwrap() >= 6, "{}", ran.out);
    }
}

#[test]
fn a_finding_repeats_by_its_command_and_its_text_stays_text() {
    let crash = r#"printf '%s\n' "${request%%,*}"',"crash":"</dd>]]><b>\u001b[31m\u0000"}'"#;
    let (directory, ran, report) = conform(crash, &["--html", "r.html", "--junit", "r.xml"]);
    for text in [
        ran.out,
        fs::read_to_string(directory.path().join("r.html")).unwrap(),
        fs::read_to_string(directory.path().join("r.xml")).unwrap(),
    ] {
        assert!(text.contains("[31m") && !text.contains(['\x1b', '\0']));
        assert!(
            text.contains("\nFAIL") || !(text.contains("<script") || text.contains("]]>")),
            "{text}"
        );
    }
    let repeat =
        report["findings"][0]["repeat"].as_str().unwrap().replacen("batchfuzz", PROGRAM, 1);
    let again =
        Command::new("sh").args(["-c", &repeat]).current_dir(directory.path()).output().unwrap();
    assert_eq!(again.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&again.stdout).contains("crashes/v2-none/negative-count"));
}

#[test]
fn a_finding_that_needs_earlier_cases_says_so_and_repeats_with_them() {
    let accept = r#"printf '%s\n' "${request%%,*}"',"records":[]}'"#;
    let after_the_first = format!(r#"if [ "$seen" ]; then {accept}; else seen=1; answer; fi"#);
    for (misdeed, needs) in [(accept, false), (&after_the_first, true)] {
        let (_, ran, report) = conform(misdeed, &[]);
        let finding = &report["findings"][0];
        assert_eq!(finding["needs_earlier_cases"], needs, "{}", ran.out);
        assert_eq!(ran.out.contains("after earlier cases"), needs);
        assert_eq!(finding["repeat"].as_str().unwrap().contains("--replay"), !needs);
    }
}

#[test]
fn an_adapter_that_cannot_start_gives_2_and_its_own_words() {
    for (command, said) in [
        (&["sh", "-c", "echo No module named kafka >&2; exit 1"][..], "| No module named kafka"),
        (&["no-such-program"], "cannot start `no-such-program`"),
        (&["echo", r#"{"protocol":2,"name":"x"}"#], "speaks protocol 2"),
        (&["echo", r#"{"protocol":1,"name":"x","magics":[]}"#], "nothing to test"),
    ] {
        let ran = run_in(&std::env::temp_dir(), &[&["conform", "--"], command].concat(), b"");
        assert!(ran.status == 2 && ran.err.contains(said), "{}", ran.err);
    }
    assert_eq!(
        run_in(&std::env::temp_dir(), &["conform", "--filter", "no such case"], b"").status,
        2
    );
}

#[test]
fn an_interrupt_leaves_no_child_and_no_report_that_looks_whole() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = Command::new(PROGRAM);
    command.args(["conform", "--timeout", "60s", "--filter", "v2/none/count-"]);
    command.args(["--json", "r.json", "--junit", "r.xml", "--html", "r.html"]);
    command.args(["--known-failures", "known.txt", "--update-known-failures"]);
    command.args(["--", "sh", "-c", ADAPTER, PROGRAM, "touch hung; sleep 600"]);
    let mut harness = command
        .current_dir(directory.path())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !directory.path().join("hung").exists() && harness.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", harness.id())]).status().unwrap();
    assert_eq!(harness.wait().unwrap().code(), Some(2));
    assert_no_child_is_left(directory.path());
    let read = |name| fs::read_to_string(directory.path().join(name));
    assert!(read("r.json").unwrap().contains(r#""incomplete": "interrupted""#));
    assert!(read("r.xml").unwrap().contains(r#"errors="1""#));
    assert!(read("r.html").unwrap().contains(">incomplete<"));
    assert!(read("known.txt").is_err());
}

#[test]
fn a_broken_or_forgotten_program_leaves_the_known_failures_as_they_were() {
    const KNOWN: &str = "refuses/v0-lz4: our reason\n";
    let directory = tempfile::tempdir().unwrap();
    let known = directory.path().join("known.txt");
    fs::write(&known, KNOWN).unwrap();
    let dies = r#"echo '{"protocol":1,"name":"x"}'; read -r request; echo NameError >&2; exit 1"#;
    let update = ["conform", "--known-failures", "known.txt", "--update-known-failures"];
    let typo = ["--filter", "v2/none/valid/one-record", "--", "sh", "-c", dies];
    for (command, said) in [(&typo[..], "is broken"), (&[], "-- COMMAND")] {
        let ran = run_in(directory.path(), &[&update, command].concat(), b"");
        assert!(ran.status == 2 && ran.err.contains(said), "{}", ran.err);
        assert_eq!(fs::read_to_string(&known).unwrap(), KNOWN);
    }
}

#[test]
fn an_update_puts_a_new_file_in_the_old_ones_place() {
    let directory = tempfile::tempdir().unwrap();
    let [known, old] = ["known.txt", "old.txt"].map(|name| directory.path().join(name));
    fs::write(&known, "# ours\r\n").unwrap();
    fs::hard_link(&known, &old).unwrap();
    let update = ["conform", "--known-failures", "known.txt", "--update-known-failures"];
    let rest = ["--filter", "v2/none/count-negative/", "--", "sh", "-c", ADAPTER, PROGRAM, "exit"];
    let ran = run_in(directory.path(), &[&update[..], &rest].concat(), b"");
    assert!(ran.status == 0 && ran.out.contains("Added crashes/"), "{}{}", ran.out, ran.err);
    assert!(fs::read_to_string(known).unwrap().starts_with("# ours\r\ncrashes/v2-none/"));
    assert_eq!(fs::read_to_string(old).unwrap(), "# ours\r\n");
}

#[test]
fn the_findings_are_the_same_with_many_programs_at_once() {
    let runs = ["1", "4"].map(|jobs| conform("exit", &["--jobs", jobs]).2);
    assert!(runs[0]["total"]["skipped"].as_u64() > Some(0));
    assert_eq!(runs[0], runs[1]);
}

#[test]
fn a_bug_report_holds_the_bytes_and_they_replay_from_hex() {
    let accept = r#"printf '%s\n' "${request%%,*}"',"records":[]}'"#;
    let (directory, ran, report) = conform(accept, &["--fail-on", "loss"]);
    assert_eq!((ran.status, &report["findings"][0]["level"]), (0, &"stall".into()), "{}", ran.out);
    let text = run_in(directory.path(), &["report", "--text", "report.json"], b"").out;
    let hex = text.split("makes a file of them):").nth(1).unwrap().split("\n\n").nth(1).unwrap();
    let replay = |content: &str| {
        fs::write(directory.path().join("input"), content).unwrap();
        let command = ["conform", "--replay", "input", "--", "sh", "-c", ADAPTER, PROGRAM, accept];
        run_in(directory.path(), &command, b"").status
    };
    assert_eq!([hex, &hex.to_uppercase().replace('\n', "\r\n"), &text].map(replay), [1, 1, 2]);
}

#[test]
fn a_report_of_the_first_release_opens_and_is_never_written_over() {
    const OLD: &str = include_str!("conform/report-0.1.json");
    let directory = tempfile::tempdir().unwrap();
    for name in ["a.json", "b.json"] {
        fs::write(directory.path().join(name), OLD).unwrap();
    }
    let ran = run_in(directory.path(), &["report", "--html", "a.json", "b.json"], b"");
    assert!(ran.status == 2 && ran.err.contains("would write over"), "{}", ran.err);
    assert_eq!(fs::read_to_string(directory.path().join("a.json")).unwrap(), OLD);
    for _ in 0..2 {
        assert_eq!(
            run_in(directory.path(), &["report", "--html", "r.html", "a.json"], b"").status,
            0
        );
    }
    let page = fs::read_to_string(directory.path().join("r.html")).unwrap();
    let places = ["Findings by level", "append-time", "Cases passed"].map(|text| page.find(text));
    assert!(places[0].is_some() && places.is_sorted(), "{places:?}");
}

//! The command connects only where it may, and leaves nothing behind.
//!
//! Every connection here is to a server of the test's own, even if a guard should fail.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use batchfuzz::conform::transport::live::{Address, Reach};
use batchfuzz::produce::Rule;
use kafka_protocol::messages::ApiKey;

use super::partition::{Flaw, Moment};
use super::server::{Listener, Server};

/// The guard does not know this spelling of 127.0.0.1, which the system resolves with no look-up.
const DISGUISED: &str = "127.1";
const ONE_CASE: &str = "--filter none/one-record";

fn command(directory: &Path, address: impl ToString, options: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_batchfuzz"));
    command.args(["conform", "--timeout", "60s", "--broker", &address.to_string()]);
    command.args(options.split_whitespace()).current_dir(directory);
    command
}

/// The exit status, and all that was printed.
fn outcome(Output { status, stdout, stderr }: Output) -> (i32, String) {
    (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

fn conform(address: impl ToString, options: &str) -> (i32, String) {
    outcome(command(tempfile::tempdir().unwrap().path(), address, options).output().unwrap())
}

#[test]
fn only_what_is_plainly_loopback_is_within_the_default_reach() {
    let allows = |host: &str| {
        let address: Address = format!("{host}:9092").parse().unwrap();
        assert!(Reach::OwnTestBroker.allows(&address));
        Reach::default().allows(&address)
    };
    for host in ["localhost", "LocalHost.", "127.0.0.1", "127.9.8.7", "[::1]", "[::ffff:127.0.0.1]"]
    {
        assert!(allows(host), "{host}");
    }
    let names = ["kafka", "localhost.example", "127.0.0.1.example", "a.localhost", DISGUISED];
    let numbers = ["0.0.0.0", "[::]", "192.0.2.1", "[2001:db8::1]", "[::ffff:192.0.2.1]"];
    for host in names.into_iter().chain(numbers) {
        assert!(!allows(host), "{host}");
    }
}

#[test]
fn an_address_is_one_host_and_one_port() {
    for text in
        ["localhost", ":9092", "localhost:", "localhost:65536", "::1:9092", "a:1,b:2", "tcp://a:1"]
    {
        assert!(text.parse::<Address>().is_err(), "{text}");
    }
    assert_eq!(" [::1]:9092 ".parse::<Address>().unwrap().to_string(), "[::1]:9092");
}

#[test]
fn another_address_needs_the_users_word() {
    let server = Server::start(Listener::Plain, Flaw::None);
    let address = format!("{DISGUISED}:{}", server.address.port());
    let (status, text) = conform(&address, ONE_CASE);
    assert!(status == 2 && text.contains("--own-test-broker"), "{text}");
    assert_eq!(server.state().connections, 0);
    let (status, text) = conform(&address, &format!("{ONE_CASE} --own-test-broker"));
    assert_eq!(status, 0, "{text}");
}

#[test]
fn so_does_an_advertised_address() {
    let server = Server::start(Listener::Advertises(DISGUISED), Flaw::None);
    let (status, text) = conform(server.address, ONE_CASE);
    assert!(status == 2 && text.contains(&format!("advertises {DISGUISED}:")), "{text}");
    assert_eq!(server.state().requests, [ApiKey::ApiVersions, ApiKey::Metadata]);
    let (status, text) = conform(server.address, &format!("{ONE_CASE} --own-test-broker"));
    assert_eq!(status, 0, "{text}");
}

#[test]
fn a_listener_that_needs_tls_or_sasl_is_named() {
    for (listener, words) in
        [(Listener::Tls, "needs TLS"), (Listener::Sasl, "needs SASL (SCRAM-SHA-512)")]
    {
        let (status, text) = conform(Server::start(listener, Flaw::None).address, ONE_CASE);
        assert!(status == 2 && text.contains(words), "{text}");
    }
}

#[test]
fn a_topic_that_was_there_is_neither_written_to_nor_deleted() {
    let server = Server::start(Listener::HasTopic, Flaw::None);
    let (status, text) = conform(server.address, ONE_CASE);
    assert_eq!(status, 0, "{text}");
    let state = server.state();
    let left: Vec<_> = state.topics.values().map(|partition| partition.batches.len()).collect();
    assert_eq!(left, [0]);
}

#[test]
fn topics_that_cannot_be_deleted_are_named_and_not_used_again() {
    let server = Server::start(Listener::KeepsTopics, Flaw::None);
    let (_, text) = conform(server.address, ONE_CASE);
    let names: Vec<_> = server.state().topics.keys().cloned().collect();
    let (prefix, _) = names[0].rsplit_once('-').unwrap();
    assert!(text.contains("could not delete") && text.contains(prefix), "{text}");
    conform(server.address, ONE_CASE);
    assert_eq!(server.state().topics.len(), 2 * names.len());
}

#[test]
fn topics_are_deleted_after_an_interrupt() {
    for signal in ["-INT", "-TERM"] {
        let (server, directory) =
            (Server::start(Listener::Plain, Flaw::None), tempfile::tempdir().unwrap());
        let mut command = command(directory.path(), server.address, "--time 60s");
        let mut harness = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        while !server.state().requests.contains(&ApiKey::Produce) {
            assert_eq!(harness.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(5));
        }
        assert!(!server.state().topics.is_empty());
        Command::new("sh")
            .args(["-c", &format!("kill {signal} {}", harness.id())])
            .status()
            .unwrap();
        let (status, text) = outcome(harness.wait_with_output().unwrap());
        assert!(status == 2 && text.contains("interrupted"), "{text}");
        assert!(server.state().topics.is_empty());
    }
}

#[test]
fn the_case_that_killed_a_broker_can_be_replayed_and_avoided() {
    let directory = tempfile::tempdir().unwrap();
    let run = |flaw, options: &str| {
        let server = Server::start(Listener::Plain, flaw);
        outcome(command(directory.path(), server.address, options).output().unwrap())
    };
    let flaw = Flaw::Dies(Rule::SequenceGap, Moment::AtOnce);
    let (status, text) = run(flaw, "--filter none/sequence-skips");
    assert_eq!(status, 1, "{text}");
    let file = text.split_whitespace().skip_while(|&word| word != "--replay").nth(1).unwrap();
    let replay = format!("--replay {}", file.trim_matches('\''));
    assert_eq!((run(flaw, &replay).0, run(Flaw::None, &replay).0), (1, 0));
    let avoiding = |id| run(flaw, &format!("--filter none/sequence- --avoid {id}")).0;
    assert_eq!(["sequence-gap", "epoch-stale", "no-such-id"].map(avoiding), [0, 1, 2]);
}

//! A real Apache Kafka broker on loopback, which lives as long as its `Broker`.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use crate::checkout;

const START_TIMEOUT: Duration = Duration::from_secs(180);
const JVM_OPTIONS: &[&str] = &["-Xmx768m", "-XX:TieredStopAtLevel=1"];

const SETTINGS: &str = "\
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=8388608
";

pub struct Broker {
    address: SocketAddr,
    directory: TempDir,
    process: Option<Child>,
}

impl Broker {
    /// Formats a log directory and starts a broker on it. `settings` are `name=value` lines.
    pub fn start(settings: &[&str]) -> Result<Self> {
        let listeners = [free_port()?, free_port()?];
        let (address, controller) = (listeners[0].local_addr()?, listeners[1].local_addr()?);
        let mut broker = Self { address, directory: tempfile::tempdir()?, process: None };
        let text = format!(
            "{SETTINGS}listeners=PLAINTEXT://{address},CONTROLLER://{controller}\n\
             advertised.listeners=PLAINTEXT://{address}\n\
             controller.quorum.voters=1@{controller}\nlog.dirs={}\n{}\n",
            broker.log_directory().display(),
            settings.join("\n"),
        );
        fs::write(broker.settings_file(), text)?;
        checkout::output(
            super::java(JVM_OPTIONS, "kafka.tools.StorageTool")
                .args(["format", "--cluster-id", "YmF0Y2hmdXp6LWJyb2tlcg", "--config"])
                .arg(broker.settings_file()),
        )?;
        drop(listeners);
        broker.restart()?;
        Ok(broker)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn log_directory(&self) -> PathBuf {
        self.directory.path().join("logs")
    }

    /// Starts a stopped broker again, and waits until it takes connections.
    pub fn restart(&mut self) -> Result<()> {
        ensure!(self.process.is_none(), "the broker is running already");
        let mut java = super::java(JVM_OPTIONS, "kafka.Kafka");
        java.arg(self.settings_file()).stdin(Stdio::null());
        let process = self.process.insert(java.spawn()?);
        let started = Instant::now();
        while TcpStream::connect(self.address).is_err() {
            if let Some(status) = process.try_wait()? {
                self.process = None;
                bail!("the broker ended as it started: {status}");
            }
            ensure!(started.elapsed() < START_TIMEOUT, "the broker did not start in time");
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    /// Shuts it down cleanly.
    pub fn stop(&mut self) -> Result<()> {
        if let Some(process) = &mut self.process {
            checkout::run(&mut checkout::command(["kill", &process.id().to_string()]))?;
            process.wait()?;
        }
        self.process = None;
        Ok(())
    }

    /// Ends it as a crash would.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    fn settings_file(&self) -> PathBuf {
        self.directory.path().join("server.properties")
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
    }
}

fn free_port() -> std::io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
}

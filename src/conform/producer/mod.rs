//! Tests a whole producer through its public API, against a broker on loopback.
//!
//! What arrives must pass a broker's checks, read back as the records that were sent, and have a
//! right header. A Rust client implements [`Producer`], and gets the whole suite as a test from
//! [`producer_test!`](crate::producer_test). Any other client speaks the protocol to
//! `batchfuzz conform`.
//!
//! ```no_run
//! use batchfuzz::conform::producer::{Producer, Request};
//! # fn send(_: &str, _: &str, _: i32, _: &batchfuzz::model::Record) -> std::io::Result<()> { Ok(()) }
//!
//! struct Mine;
//!
//! impl Producer for Mine {
//!     fn produce(&mut self, asked: &Request) -> Result<(), Box<dyn std::error::Error>> {
//!         for record in &asked.records {
//!             send(&asked.bootstrap, &asked.topic, asked.partition, record)?;
//!         }
//!         Ok(())
//!     }
//! }
//!
//! batchfuzz::producer_test!(Mine);
//! ```

mod desk;
mod generate;
mod header;
mod judge;
mod probe;
mod protocol;
mod role;
mod scenario;
mod suite;

use std::error::Error;
use std::path::Path;

#[doc(hidden)]
pub use probe::ProducerProbe;
pub use protocol::Request;
#[doc(hidden)]
pub use role::ProducerRole;

use super::protocol::{Greeting, Refusal, RoleName};
use super::role::Halt;
use super::transport::client::InThread;
use super::{Options, Report, runner};
use protocol::Reply;

/// A client under test, in this process.
///
/// It runs on a thread of its own, so a panic or a hang is blamed on its case.
pub trait Producer {
    /// Sends the records in order and waits until all are acknowledged, or gives the first error.
    fn produce(&mut self, request: &Request) -> Result<(), Box<dyn Error>>;

    /// What the client can be asked. Scenarios outside that are skipped.
    fn greeting(&self) -> Greeting {
        Greeting::new(std::any::type_name::<Self>())
    }
}

fn set_up<P: Producer + 'static>(
    make: impl Fn() -> P + Send + Sync + 'static,
) -> Result<(ProducerRole, ProducerProbe<InThread<Request, Reply>>), Halt> {
    let role = ProducerRole::new(Greeting { role: RoleName::Producer, ..make().greeting() })?;
    let answer = |producer: &mut P, request: &Request| Reply {
        error: producer.produce(request).err().map(Refusal::saying),
        crash: None,
    };
    Ok((role, ProducerProbe::new(InThread::new(make, answer))?))
}

/// Runs the named scenarios and then the generated ones. `make` gives a fresh client.
///
/// If the run cannot be made, the report is [incomplete](Report::incomplete).
pub fn run<P: Producer + 'static>(
    make: impl Fn() -> P + Send + Sync + 'static,
    options: &Options,
) -> Report {
    let greeting = make().greeting();
    match set_up(make) {
        Ok((role, mut probe)) => runner::run_one(&role, &mut probe, options),
        Err(halt) => Report::of_no_run(greeting, options, &halt),
    }
}

/// The body of [`producer_test!`](crate::producer_test).
#[doc(hidden)]
pub fn assert_conforms<P: Producer + 'static>(
    make: impl Fn() -> P + Send + Sync + 'static,
    known: &str,
    directory: &Path,
) {
    let (role, mut probe) = set_up(make).unwrap_or_else(|halt| panic!("{halt}"));
    super::assert_role(&role, &mut probe, known, directory);
}

/// Declares a `#[test]` that runs the whole suite on a
/// [`Producer`](crate::conform::producer::Producer).
///
/// The first argument is evaluated again whenever a fresh client is needed. A second is the text
/// of a known-failures file.
#[macro_export]
macro_rules! producer_test {
    ($producer:expr) => {
        $crate::producer_test!($producer, "");
    };
    ($producer:expr, $known:expr) => {
        #[test]
        fn produces_as_kafka_does() {
            let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/target/batchfuzz-producer");
            $crate::conform::producer::assert_conforms(|| $producer, $known, directory.as_ref());
        }
    };
}

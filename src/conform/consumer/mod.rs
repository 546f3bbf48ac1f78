//! Tests a whole consumer through its public API, against a broker on loopback.
//!
//! A Rust client implements [`Consumer`], and gets the whole suite as a test from
//! [`consumer_test!`](crate::consumer_test). Any other client speaks the protocol to
//! `batchfuzz conform`.
//!
//! ```no_run
//! use batchfuzz::conform::consumer::{Consumer, Delivered, END_KEY, Request};
//! use batchfuzz::verdict::Record;
//! # fn read(_: &str, _: &str, _: i32, _: i64) -> Vec<std::io::Result<Record>> { vec![] }
//!
//! struct Mine;
//!
//! impl Consumer for Mine {
//!     fn consume(&mut self, asked: &Request) -> Result<Vec<Delivered>, Box<dyn std::error::Error>> {
//!         let mut delivered = Vec::new();
//!         for start in &asked.partitions {
//!             for record in read(&asked.bootstrap, &asked.topic, start.partition, start.offset) {
//!                 let record = record?;
//!                 if record.key.as_deref() == Some(END_KEY) {
//!                     break;
//!                 }
//!                 delivered.push(Delivered { partition: start.partition, record });
//!             }
//!         }
//!         Ok(delivered)
//!     }
//! }
//!
//! batchfuzz::consumer_test!(Mine);
//! ```

mod describe;
mod features;
mod judge;
mod probe;
mod protocol;
mod role;
mod stage;
mod trial;

use std::error::Error;
use std::path::Path;

#[doc(hidden)]
pub use probe::{ConsumerProbe, Observation};
#[doc(hidden)]
pub use protocol::Reply;
pub use protocol::{Delivered, Request, Start};
#[doc(hidden)]
pub use role::ConsumerRole;

use super::protocol::{Greeting, Refusal, RoleName};
use super::role::Halt;
use super::transport::client::InThread;
use super::{Options, Report, runner};
pub use crate::cases::fetches::END_KEY;

/// A client under test, in this process.
///
/// It runs on a thread of its own, so a panic or a hang is blamed on its case. An abort ends the
/// test: to have that blamed too, put the client behind the protocol.
pub trait Consumer {
    /// Reads each partition from its offset up to the record whose key is [`END_KEY`], and gives
    /// the records before those, or the client's first error. It needs no timeout.
    fn consume(&mut self, request: &Request) -> Result<Vec<Delivered>, Box<dyn Error>>;

    /// What the client can be asked. Scenarios outside that are skipped.
    fn greeting(&self) -> Greeting {
        Greeting::new(std::any::type_name::<Self>())
    }
}

/// The role of the client that `make` gives, and a probe with that client on a thread.
#[doc(hidden)]
pub fn set_up<C: Consumer + 'static>(
    make: impl Fn() -> C + Send + Sync + 'static,
) -> Result<(ConsumerRole, ConsumerProbe<InThread<Request, Reply>>), Halt> {
    let role = ConsumerRole::new(Greeting { role: RoleName::Consumer, ..make().greeting() })?;
    let answer = |consumer: &mut C, request: &Request| match consumer.consume(request) {
        Ok(records) => Reply { records, ..Reply::default() },
        Err(error) => Reply { error: Some(Refusal::saying(error)), ..Reply::default() },
    };
    Ok((role, ConsumerProbe::new(InThread::new(make, answer))?))
}

/// Runs the named scenarios and then the generated ones. `make` gives a fresh client.
///
/// If the run cannot be made, the report is [incomplete](Report::incomplete).
pub fn run<C: Consumer + 'static>(
    make: impl Fn() -> C + Send + Sync + 'static,
    options: &Options,
) -> Report {
    let greeting = make().greeting();
    match set_up(make) {
        Ok((role, mut probe)) => runner::run_one(&role, &mut probe, options),
        Err(halt) => Report::of_no_run(greeting, options, &halt),
    }
}

/// The body of [`consumer_test!`](crate::consumer_test).
#[doc(hidden)]
pub fn assert_conforms<C: Consumer + 'static>(
    make: impl Fn() -> C + Send + Sync + 'static,
    known: &str,
    directory: &Path,
) {
    let (role, mut probe) = set_up(make).unwrap_or_else(|halt| panic!("{halt}"));
    super::assert_role(&role, &mut probe, known, directory);
}

/// Declares a `#[test]` that runs the whole suite on a
/// [`Consumer`](crate::conform::consumer::Consumer).
///
/// The first argument is evaluated again whenever a fresh client is needed. A second is the text
/// of a known-failures file.
#[macro_export]
macro_rules! consumer_test {
    ($consumer:expr) => {
        $crate::consumer_test!($consumer, "");
    };
    ($consumer:expr, $known:expr) => {
        #[test]
        fn consumes_as_kafka_does() {
            let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/target/batchfuzz-consumer");
            $crate::conform::consumer::assert_conforms(|| $consumer, $known, directory.as_ref());
        }
    };
}

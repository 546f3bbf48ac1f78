//! Holds batchfuzz's own decoder, and the faults' predictions, to Apache Kafka to the letter.
//!
//! `docs/kafka.md` gives the reason for each allowance.

use crate::cases::case::Prediction;
use crate::conform::protocol::{Refusal, Reply};
use crate::kafka::catalogue::{Defect, Origin};
use crate::kafka::verdict::{Difference, Record, Verdict};

/// How a result matched Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    /// The same records and next offset, and the same class and message if there is an error.
    Exact,
    /// The same, but for a message that a codec library wrote.
    LibraryText,
    /// The same, but for the JVM's message in an `x-` error.
    JvmText,
    /// The same up to a batch that is past our limit.
    OurLimit,
    /// The same up to a declared size that is past Kafka's heap.
    KafkaHeap,
}

impl Agreement {
    /// In plain words.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::LibraryText => "exact but for a codec library's text",
            Self::JvmText => "exact but for the JVM's text in an x- error",
            Self::OurLimit => "past our limit",
            Self::KafkaHeap => "a declared size past Kafka's heap",
        }
    }
}

/// Compares our verdict with the reply of Kafka's adapter, which is the expected side.
pub fn compare(ours: &Verdict, kafka: &Reply) -> Result<Agreement, Difference> {
    compare_parts(&ours.records, ours.next_offset, ours.defect(), kafka)
}

/// The same for what a case predicts.
pub fn compare_prediction(ours: &Prediction, kafka: &Reply) -> Result<Agreement, Difference> {
    compare_parts(&ours.records, ours.next_offset, ours.defect, kafka)
}

fn compare_parts(
    records: &[Record],
    next_offset: Option<i64>,
    defect: Option<Defect>,
    kafka: &Reply,
) -> Result<Agreement, Difference> {
    let origin = defect.map(|defect| defect.id.facts().origin);
    if origin == Some(Origin::Limit) && kafka.records.starts_with(records) {
        return Ok(Agreement::OurLimit);
    }
    if kafka.error.as_ref().is_some_and(ran_out_of_heap) && records.starts_with(&kafka.records) {
        return Ok(Agreement::KafkaHeap);
    }
    let agreement = match (defect, &kafka.error) {
        (None, None) => Some(Agreement::Exact),
        (Some(ours), Some(theirs)) if ours.class() == theirs.class => match origin {
            _ if theirs.message.as_deref() == Some(&ours.to_string()) => Some(Agreement::Exact),
            _ if ours.has_kafkas_words() => None,
            Some(Origin::Accident) => Some(Agreement::JvmText),
            _ => Some(Agreement::LibraryText),
        },
        _ => None,
    };
    let Some(agreement) = agreement else {
        let expected = kafka.error.as_ref().map_or("none".into(), Refusal::to_string);
        let actual = defect.map_or("none".into(), |defect| format!("{}: {defect}", defect.class()));
        return Err(Difference::new("error", expected, actual));
    };
    let difference = Difference::in_records(&kafka.records, records)
        .or_else(|| Difference::in_next_offset(kafka.next_offset, next_offset));
    difference.map_or(Ok(agreement), Err)
}

/// snappy-java and Kafka both wrap the error at times, and keep only its text.
fn ran_out_of_heap(error: &Refusal) -> bool {
    let text = error.message.as_deref().unwrap_or_default();
    error.class == "OutOfMemoryError"
        || text.contains("Java heap space")
        || text.contains("exceeds VM limit")
}

#[cfg(feature = "process")]
pub use adapter::{Compared, Kafka};

#[cfg(feature = "process")]
mod adapter {
    use std::path::Path;
    use std::time::Duration;

    use super::{Agreement, Difference, Reply, Verdict};
    use crate::conform::decoder::Question;
    use crate::conform::role::{Halt, Patience};
    use crate::conform::transport::child::{Launch, Program};
    use crate::kafka::catalogue::Entry;

    /// Kafka's own decoder, behind its adapter.
    pub struct Kafka(Program);

    impl Kafka {
        /// Starts the built adapter in `directory`, which is `adapters/kafka` in a checkout.
        pub fn start(directory: &Path) -> Result<Self, Halt> {
            let launch = Launch {
                directory: Some(directory.into()),
                timeout: Duration::from_secs(60),
                max_memory: 4 << 30,
                ..Launch::new(["java", "@jvm.options", "-jar", "target/kafka-adapter.jar"])
            };
            Program::start(launch).map(Self)
        }

        /// The name and version that it gives.
        pub fn name(&self) -> &str {
            &self.0.greeting().name
        }

        /// Its replies to several logs, which are sent without waiting.
        fn ask_all(&mut self, logs: &[(Entry, &[u8])]) -> Result<Vec<Reply>, Halt> {
            logs.iter().try_for_each(|&(entry, data)| self.0.send(&Question { entry, data }))?;
            let timeout = self.0.timeout(Patience::Full);
            logs.iter().map(|_| self.0.wait(timeout)).collect()
        }

        /// Its reply to each log, and how the verdict that `ours` gives on it compares.
        pub fn compare_all(
            &mut self,
            logs: &[(Entry, &[u8])],
            mut ours: impl FnMut(Entry, &[u8]) -> Verdict,
        ) -> Result<Vec<Compared>, Halt> {
            let compared = |(&(entry, log), kafka): (&(Entry, &[u8]), Reply)| {
                let ours = ours(entry, log);
                Compared { agreement: super::compare(&ours, &kafka), ours, kafka }
            };
            Ok(logs.iter().zip(self.ask_all(logs)?).map(compared).collect())
        }
    }

    /// Both results on one log.
    pub struct Compared {
        /// batchfuzz's.
        pub ours: Verdict,
        /// Kafka's.
        pub kafka: Reply,
        /// How they match, or where they first part.
        pub agreement: Result<Agreement, Difference>,
    }
}

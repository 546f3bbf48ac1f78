//! Kafka's consumer on one partition, fetch after fetch.

use super::{Assignment, Consumed, Error, Fetched, Isolation};
use crate::kafka::decode::Decoder;
use crate::kafka::received::Record;

/// All that the application gets from a partition.
#[derive(Clone, Debug, PartialEq)]
pub struct Played {
    /// The records, up to the ending.
    pub records: Vec<Record>,
    /// How reading ended.
    pub ending: Ending,
}

/// Why the consumer stops fetching.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// Its position is the log end.
    CaughtUp,
    /// It throws.
    Fails(Error),
    /// Its position no longer moves, or has left the log.
    Lost,
}

impl Assignment {
    /// Reads the partition from the assigned offset. `on_fetch` sees each response with records.
    pub fn play(
        &self,
        isolation: Isolation,
        decoder: &mut Decoder,
        mut on_fetch: impl FnMut(&Fetched<'_>, &Consumed),
    ) -> Played {
        let (mut records, mut position, mut caught_up) = (Vec::new(), self.offset, false);
        let ending = loop {
            if position == self.log.whole().high_watermark() {
                break Ending::CaughtUp;
            }
            let log = self.written(caught_up);
            let Ok(served) = log.read(position, isolation, log.size_to_cut(position)) else {
                break Ending::Lost;
            };
            if served.records.is_empty() && !std::mem::replace(&mut caught_up, true) {
                continue;
            }
            let fetched = Fetched::new(position, isolation, &served.records, &served.aborted);
            let mut consumed = fetched.consume(decoder);
            on_fetch(&fetched, &consumed);
            records.append(&mut consumed.records);
            match consumed.error {
                Some(error) => break Ending::Fails(error),
                None if consumed.position <= position => break Ending::Lost,
                None => position = consumed.position,
            }
        };
        Played { records, ending }
    }
}

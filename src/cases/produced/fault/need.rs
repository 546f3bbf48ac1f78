//! What a fault needs of its sending. The sending is changed to suit, so any fault goes on any.

use crate::cases::model::{Batch, Packing, Producer, Record};
use crate::cases::produced::{NOW, Sending};
use crate::kafka::catalogue::Codec;
use crate::kafka::produce::{Settings, TimestampType};

#[derive(Clone, Copy)]
pub enum Need {
    /// This topic, in place of the one that was drawn.
    Topic(fn() -> Settings),
    /// A topic that keeps the producer's timestamps.
    CreateTime,
    /// No batch but the last.
    Alone,
    /// At least so many batches before the last.
    Earlier(usize),
    TwoRecords,
    /// One small record, in a frame that is not really compressed.
    Small,
    /// As `Small`, for an edit that makes it a megabyte.
    Bulk,
    Compressed,
    Packed(Codec),
    NoProducer,
    /// A producer whose epoch can go up and down.
    Idempotent,
    Transactional,
}

impl Need {
    /// The sending has a batch, and each batch has a record.
    pub fn meet(self, sending: &mut Sending) {
        let Sending { settings, producer, batches, .. } = sending;
        let ordinary = || Record { timestamp: NOW, ..Record::new("key", "value") };
        let last = batches.len() - 1;
        match self {
            Self::Topic(topic) => *settings = Settings { version: settings.version, ..topic() },
            Self::CreateTime if settings.timestamp_type == TimestampType::CreateTime => {}
            Self::CreateTime => Self::Topic(Settings::default).meet(sending),
            Self::Alone => drop(batches.drain(..last)),
            Self::Earlier(least) => {
                let filler = Batch::new(2, Codec::None, [ordinary(), ordinary()]);
                batches.splice(..0, vec![filler; least.saturating_sub(last)]);
            }
            Self::TwoRecords if batches[last].records.len() > 1 => {}
            Self::TwoRecords => batches[last].records.push(ordinary()),
            Self::Small | Self::Bulk => {
                let mut batch = Batch::new(2, batches[last].packing.codec, [ordinary()]);
                batch.packing.stored = batch.packing.codec != Codec::None;
                *batches = vec![batch];
            }
            Self::Compressed if batches[last].packing.codec != Codec::None => {}
            Self::Compressed => Self::Packed(Codec::Gzip).meet(sending),
            Self::Packed(codec) => batches[last].packing = Packing { codec, ..Packing::default() },
            Self::NoProducer => *producer = None,
            Self::Idempotent | Self::Transactional => {
                let producer = producer.get_or_insert(Producer { id: 7, ..Producer::default() });
                producer.epoch = producer.epoch.clamp(1, i16::MAX - 1);
                producer.transactional |= matches!(self, Self::Transactional);
            }
        }
    }
}

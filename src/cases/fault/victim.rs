//! The batch that a fault edits, with the means that many faults share.

use super::{Outcome, refused};
use crate::cases::encode::Piece;
use crate::cases::encode::draft::{Blob, Draft, Message, Record, Shape};
use crate::cases::model::Packing;
use crate::kafka::catalogue::{Cause, Codec, Defect, Entry, ErrorId};
use crate::kafka::received;

pub struct Victim<'a, 'b> {
    pub entry: Entry,
    /// A fault that Kafka tolerates also corrects the records here.
    pub piece: &'b mut Piece<'a>,
    /// The record or inner message to edit.
    pub target: usize,
    pub dice: u32,
    /// Stands in for the whole written batch.
    pub bytes: Option<Vec<u8>>,
}

/// When Kafka meets a codec's failure.
#[derive(Clone, Copy)]
pub enum Stage {
    Opening,
    Reading,
    AfterRecords,
}

impl<'a> Victim<'a, '_> {
    /// A number under `bound`, from the fault's variant.
    pub fn roll(&mut self, bound: usize) -> usize {
        let rolled = self.dice as usize % bound;
        self.dice = (self.dice as usize / bound) as u32;
        rolled
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.roll(choices.len())]
    }

    pub fn draft(&mut self) -> &mut Draft<'a> {
        &mut self.piece.draft
    }

    pub fn head(&mut self) -> &mut Message<'a> {
        &mut self.piece.draft.head
    }

    pub fn magic(&self) -> i8 {
        self.piece.draft.head.magic
    }

    pub fn is_plain(&self) -> bool {
        self.piece.draft.packing.codec == Codec::None
    }

    /// The legacy message that holds the target record.
    pub fn message(&mut self) -> &mut Message<'a> {
        match self.piece.draft.shape {
            Shape::Wrapper => &mut self.piece.draft.inner[self.target],
            _ => &mut self.piece.draft.head,
        }
    }

    pub fn record(&mut self) -> &mut Record<'a> {
        &mut self.piece.draft.records[self.target]
    }

    /// The target as a reader will get it.
    pub fn read(&mut self) -> &mut received::Record {
        &mut self.piece.records[self.target]
    }

    pub fn set_value(&mut self, value: Vec<u8>) {
        self.read().value = Some(value.clone());
        match self.magic() {
            2 => self.record().value = Blob::owned(value),
            _ => self.message().value = Blob::owned(value),
        }
    }

    pub fn aim_at_last(&mut self) {
        self.target = self.piece.records.len() - 1;
    }

    /// The finished batch, for edits that nothing repairs.
    pub fn wire(&mut self) -> &mut Vec<u8> {
        self.bytes.get_or_insert_with(|| self.piece.draft.to_bytes())
    }

    /// The payload in Kafka's own framing, as changed by `style`, for editing.
    pub fn payload_with(&mut self, style: impl FnOnce(&mut Packing)) -> &mut Vec<u8> {
        let draft = &mut self.piece.draft;
        let Packing { codec, stored, .. } = draft.packing;
        draft.packing = Packing { codec, stored, ..Packing::default() };
        style(&mut draft.packing);
        let packed = draft.packed().into_owned();
        draft.payload.insert(packed.into()).to_mut()
    }

    pub fn payload(&mut self) -> &mut Vec<u8> {
        self.payload_with(|_| {})
    }

    /// The error that wraps `cause` in this batch's format.
    pub fn codec_fails(&self, stage: Stage, cause: Cause) -> Option<Outcome> {
        self.codec_fails_with(stage, cause, [0, 0])
    }

    pub fn codec_fails_with(
        &self,
        stage: Stage,
        cause: Cause,
        numbers: [i64; 2],
    ) -> Option<Outcome> {
        let id = match stage {
            Stage::Opening => ErrorId::CodecOpenFailed,
            _ if self.magic() < 2 => ErrorId::LegacyDecompressFailed,
            Stage::Reading => ErrorId::DecompressFailed,
            Stage::AfterRecords => ErrorId::TrailingCheckFailed,
        };
        refused(Defect { numbers, ..id.because(cause) })
    }
}

pub fn drop_last(bytes: &mut Vec<u8>, count: usize) {
    bytes.truncate(bytes.len() - count);
}

/// Flips a bit in the byte that lies `back` bytes before the end.
pub fn flip_from_end(bytes: &mut [u8], back: usize) {
    bytes[bytes.len() - back] ^= 1;
}

//! What a broker's indexes and producer state take from a batch.

use crate::kafka::catalogue::ControlKind;
use crate::kafka::decode::frame::PREFIX;
use crate::kafka::decode::{Batch, Head};

const TRANSACTIONAL: i16 = 0x10;
const CONTROL: i16 = 0x20;
/// The attributes of a transaction marker.
pub const MARKER_ATTRIBUTES: i16 = TRANSACTIONAL | CONTROL;

/// How a marker ends a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub aborts: bool,
    pub coordinator_epoch: i32,
}

/// What a batch is to its producer's transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Outside,
    Data,
    Marker(Marker),
}

#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub position: u64,
    pub size: u64,
    pub first: i64,
    pub last: i64,
    pub max_timestamp: i64,
    /// -1 in a legacy message, as are the producer's fields.
    pub leader_epoch: i32,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub role: Role,
}

impl Summary {
    #[inline(always)]
    pub fn of(batch: &Batch<'_>) -> Self {
        let header = &batch.header;
        let role = match header.attributes & MARKER_ATTRIBUTES {
            _ if header.producer_id < 0 => Role::Outside,
            0 => Role::Outside,
            TRANSACTIONAL => Role::Data,
            _ => marker_in(batch).map_or(Role::Outside, Role::Marker),
        };
        Self {
            position: batch.position as u64,
            size: batch.bytes.len() as u64,
            first: header.base_offset,
            last: header.last_offset,
            max_timestamp: header.max_timestamp,
            leader_epoch: header.partition_leader_epoch,
            producer_id: header.producer_id,
            producer_epoch: header.producer_epoch,
            role,
        }
    }

    /// From the header of a sound batch. That does not tell enough of a wrapper or a marker.
    #[inline]
    pub fn of_head(head: Head<'_>, position: u64) -> Option<Self> {
        let legacy = Self {
            position,
            size: PREFIX as u64 + u64::from(head.size() as u32),
            first: head.offset(),
            last: head.last_offset(),
            max_timestamp: -1,
            leader_epoch: -1,
            producer_id: -1,
            producer_epoch: -1,
            role: Role::Outside,
        };
        if !head.is_v2() {
            let max_timestamp = if head.magic() == 0 { -1 } else { head.v1_timestamp() };
            return (!head.is_wrapper()).then_some(Self { max_timestamp, ..legacy });
        }
        let is_data = head.v2_attributes() & TRANSACTIONAL != 0 && head.producer_id() >= 0;
        (!is_control(head)).then(|| Self {
            max_timestamp: head.max_timestamp(),
            leader_epoch: head.leader_epoch(),
            producer_id: head.producer_id(),
            producer_epoch: head.producer_epoch(),
            role: if is_data { Role::Data } else { Role::Outside },
            ..legacy
        })
    }

    #[inline(always)]
    pub fn next(&self) -> i64 {
        self.last.wrapping_add(1)
    }

    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.position + self.size
    }
}

pub fn is_control(head: Head<'_>) -> bool {
    head.v2_attributes() & CONTROL != 0
}

/// A broker goes by the first record. The cleaner can leave a marker's batch without one.
#[inline(never)]
fn marker_in(batch: &Batch<'_>) -> Option<Marker> {
    let control = batch.records().next()?.control().ok()?;
    let aborts = control.kind == ControlKind::Abort;
    Some(Marker { aborts, coordinator_epoch: control.coordinator_epoch? })
}

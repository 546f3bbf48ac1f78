//! Control records, as `ControlRecordType.parse` and `EndTransactionMarker.deserialize` read them.

use super::cursor::Cursor;
use super::{Error, Field, Record};
use crate::kafka::catalogue::{ControlKind, Defect, Entry, ErrorId, Quirk, Quirks};

/// What a control record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Control {
    /// The type.
    pub kind: ControlKind,
    /// The type as stored, which tells unknown ones apart.
    pub type_id: i16,
    /// Present in commit and abort markers.
    pub coordinator_epoch: Option<i32>,
}

impl Record<'_> {
    /// Parses a record of a control batch. Newer versions and surplus bytes pass.
    pub fn control(&self) -> Result<Control, Defect> {
        let key = self.key.ok_or(ErrorId::MarkerNull)?;
        let [v0, v1, t0, t1, ..] = *key else {
            return Err(ErrorId::ControlKeyShort.with(key.len() as i64));
        };
        check_version([v0, v1], ErrorId::ControlKeyVersion)?;
        let type_id = i16::from_be_bytes([t0, t1]);
        let kind = ControlKind::from_id(type_id);
        let coordinator_epoch =
            kind.ends_transaction().then(|| coordinator_epoch(self.value)).transpose()?;
        Ok(Control { kind, type_id, coordinator_epoch })
    }
}

fn coordinator_epoch(value: Option<&[u8]>) -> Result<i32, Defect> {
    let mut cursor = Cursor::new(value.ok_or(ErrorId::MarkerNull)?, 0);
    let short = ErrorId::MarkerShort.with(cursor.left() as i64);
    check_version(cursor.array().ok_or(short)?, ErrorId::MarkerVersion)?;
    cursor.array().map(i32::from_be_bytes).ok_or(short)
}

fn check_version(bytes: [u8; 2], id: ErrorId) -> Result<(), Defect> {
    let version = i16::from_be_bytes(bytes);
    if version < 0 { Err(id.with(version)) } else { Ok(()) }
}

/// Notes odd control records. Only the `markers` entry refuses them.
#[cold]
pub(super) fn inspect<'a>(
    records: impl Iterator<Item = Record<'a>>,
    entry: Entry,
) -> Result<Quirks, Error> {
    let mut quirks = Quirks::default();
    for record in records {
        let control = record.control();
        let known = control.is_ok_and(|control| control.kind != ControlKind::Unknown);
        quirks.add_if(!known, Quirk::OddControlRecord);
        let defect = match control {
            _ if entry != Entry::Markers => continue,
            Ok(Control { coordinator_epoch: Some(_), .. }) => continue,
            Ok(control) => ErrorId::MarkerType.with(control.type_id),
            Err(defect) => defect,
        };
        let position = record.position;
        return Err(Error { position, ..Error::new(defect, Field::ControlRecord, 0) });
    }
    Ok(quirks)
}

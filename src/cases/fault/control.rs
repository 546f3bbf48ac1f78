//! Faults in a transaction marker. A fetch hands it on, and only parsing it fails.

use super::victim::Victim;
use super::{Outcome, Place, refused, tolerated};
use crate::cases::encode::draft::Blob;
use crate::kafka::catalogue::{Codec, Defect, Entry, ErrorId, Quirk};

const MARKER: Place = Place {
    marker: true,
    ..Place::V2.packed(&[Codec::None]).through(&[Entry::Fetch, Entry::Markers])
};

faults! {
    "marker-key-short" on MARKER, "The key of a marker has under 4 bytes.", |victim| {
        let length = victim.pick(&[3, 0, 2]);
        set_key(victim, Some(&[0; 3][..length]));
        unparsable(victim, ErrorId::ControlKeyShort.with(length as i64))
    }
    "marker-key-version" on MARKER, "The key of a marker has a negative version.", |victim| {
        let version = victim.pick(&[-1, i16::MIN]);
        set_key(victim, Some(&[version.to_be_bytes(), [0, 1]].concat()));
        unparsable(victim, ErrorId::ControlKeyVersion.with(version))
    }
    "marker-type-other" on MARKER, "A marker is neither an abort nor a commit.", |victim| {
        let kind = victim.pick(&[7_i16, 2, -1, 3, 4, 5, 6, 256]);
        set_key(victim, Some(&[[0, 0], kind.to_be_bytes()].concat()));
        match victim.entry {
            Entry::Fetch if (2..=6).contains(&kind) => Some(Outcome::Read),
            _ => unparsable(victim, ErrorId::MarkerType.with(kind)),
        }
    }
    "marker-value-short" on MARKER, "The value of a marker has under 6 bytes.", |victim| {
        let length = victim.pick(&[5, 0, 1, 2]);
        set_value(victim, Some(&[0; 5][..length]));
        unparsable(victim, ErrorId::MarkerShort.with(length as i64))
    }
    "marker-value-version" on MARKER, "The value of a marker has a negative version.", |victim| {
        let version = victim.pick(&[-1, i16::MIN]);
        set_value(victim, Some(&[version.to_be_bytes(), [0; 2], [0; 2]].concat()));
        unparsable(victim, ErrorId::MarkerVersion.with(version))
    }
    "marker-nulled" on MARKER, "The key or the value of a marker is null.", |victim| {
        if victim.roll(2) == 0 { set_key(victim, None) } else { set_value(victim, None) }
        unparsable(victim, ErrorId::MarkerNull.into())
    }
    "marker-from-the-future" on MARKER,
    "A marker has a newer version and more bytes, which is legal.", |victim| {
        set_key(victim, Some(&[0, 1, 0, 1, 9]));
        set_value(victim, Some(&[0, 1, 0, 0, 0, 5, 9]));
        Some(Outcome::Read)
    }
}

fn set_key(victim: &mut Victim<'_, '_>, key: Option<&[u8]>) {
    victim.record().key = key.map(Blob::owned).unwrap_or_default();
    victim.read().key = key.map(Vec::from);
}

fn set_value(victim: &mut Victim<'_, '_>, value: Option<&[u8]>) {
    victim.record().value = value.map(Blob::owned).unwrap_or_default();
    victim.read().value = value.map(Vec::from);
}

fn unparsable(victim: &Victim<'_, '_>, defect: Defect) -> Option<Outcome> {
    match victim.entry {
        Entry::Markers => refused(defect),
        _ => tolerated(Quirk::OddControlRecord),
    }
}

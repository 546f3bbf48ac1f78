//! Faults in a transaction marker. A fetch hands it on, and only parsing it fails.

use super::site::Site;
use super::{Outcome, Place, refused, tolerated};
use crate::catalogue::{Codec, Defect, Entry, ErrorId, Quirk};
use crate::encode::draft::Blob;

const MARKER: Place = Place {
    marker: true,
    ..Place::V2.packed(&[Codec::None]).through(&[Entry::Fetch, Entry::Markers])
};

faults! {
    "marker-key-short" on MARKER, "The key of a marker has under 4 bytes.", |site| {
        let length = site.pick(&[3, 0, 2]);
        set_key(site, Some(&[0; 3][..length]));
        unparsable(site, ErrorId::ControlKeyShort.with(length as i64))
    }
    "marker-key-version" on MARKER, "The key of a marker has a negative version.", |site| {
        let version = site.pick(&[-1, i16::MIN]);
        set_key(site, Some(&[version.to_be_bytes(), [0, 1]].concat()));
        unparsable(site, ErrorId::ControlKeyVersion.with(version))
    }
    "marker-type-other" on MARKER, "A marker is neither an abort nor a commit.", |site| {
        let kind = site.pick(&[7_i16, 2, -1, 3, 4, 5, 6, 256]);
        set_key(site, Some(&[[0, 0], kind.to_be_bytes()].concat()));
        match site.entry {
            Entry::Fetch if (2..=6).contains(&kind) => Some(Outcome::Read),
            _ => unparsable(site, ErrorId::MarkerType.with(kind)),
        }
    }
    "marker-value-short" on MARKER, "The value of a marker has under 6 bytes.", |site| {
        let length = site.pick(&[5, 0, 1, 2]);
        set_value(site, Some(&[0; 5][..length]));
        unparsable(site, ErrorId::MarkerShort.with(length as i64))
    }
    "marker-value-version" on MARKER, "The value of a marker has a negative version.", |site| {
        let version = site.pick(&[-1, i16::MIN]);
        set_value(site, Some(&[version.to_be_bytes(), [0; 2], [0; 2]].concat()));
        unparsable(site, ErrorId::MarkerVersion.with(version))
    }
    "marker-nulled" on MARKER, "The key or the value of a marker is null.", |site| {
        if site.roll(2) == 0 { set_key(site, None) } else { set_value(site, None) }
        unparsable(site, ErrorId::MarkerNull.into())
    }
    "marker-from-the-future" on MARKER,
    "A marker has a newer version and more bytes, which is legal.", |site| {
        set_key(site, Some(&[0, 1, 0, 1, 9]));
        set_value(site, Some(&[0, 1, 0, 0, 0, 5, 9]));
        Some(Outcome::Read)
    }
}

fn set_key(site: &mut Site<'_, '_>, key: Option<&[u8]>) {
    site.record().key = key.map(Blob::owned).unwrap_or_default();
    site.read().key = key.map(Vec::from);
}

fn set_value(site: &mut Site<'_, '_>, value: Option<&[u8]>) {
    site.record().value = value.map(Blob::owned).unwrap_or_default();
    site.read().value = value.map(Vec::from);
}

fn unparsable(site: &Site<'_, '_>, defect: Defect) -> Option<Outcome> {
    match site.entry {
        Entry::Markers => refused(defect),
        _ => tolerated(Quirk::OddControlRecord),
    }
}

//! What must hold for a broker's rules on any input, and on any model.

pub mod parity;

use std::cell::RefCell;
use std::sync::LazyLock;

use twox_hash::XxHash64;

use super::oracle::{FUZZING_LIMIT, Violation};
use crate::cases::encode::draft::Crc;
use crate::cases::produced::{Answer, Built, Generator, NOW, as_produced};
use crate::conform::broker::vectors::answers;
use crate::kafka::catalogue::{Codec, Entry, ErrorId, Quirk};
use crate::kafka::decode::Decoder;
use crate::kafka::produce::{Appended, Hazard, Leader, Reason, Refusal, Settings, TimestampType};
use crate::kafka::received::Record;
use crate::kafka::verdict::Verdict;

const FIRST_OFFSET: i64 = 100;

thread_local! {
    static DECODER: RefCell<Decoder> = RefCell::new(Decoder::with_limit(FUZZING_LIMIT));
}

static SMALL_SENDINGS: LazyLock<Generator> = LazyLock::new(|| Generator::up_to(1000));

macro_rules! require {
    ($holds:expr, $($words:tt)*) => {
        if !$holds {
            return Err(Violation(format!($($words)*)));
        }
    };
}

/// Produces `input`, which is wire bytes, under several settings. It also produces the first v2
/// batch of it under a sound header, so that any log gets as far as the records. Its hash
/// picks a small model as well, since one request alone cannot reach the rules on sequences.
pub fn check(input: &[u8]) -> Result<(), Violation> {
    let strict = Settings {
        compacted: true,
        before_max_ms: NOW - 1000,
        max_decompressed_bytes: 100,
        version: 6,
        ..Settings::default()
    };
    let lenient = Settings { after_max_ms: i64::MAX, ..Settings::default() };
    let unpacking = Settings { codec: Some(Codec::None), ..lenient };
    let stamping = Settings {
        codec: Some(Codec::Lz4),
        timestamp_type: TimestampType::LogAppendTime,
        ..lenient
    };
    DECODER.with_borrow_mut(|decoder| {
        let sending = SMALL_SENDINGS.sending_from_seed(XxHash64::oneshot(0, input));
        check_prediction(decoder, &sending.build().expect("a generated sending builds"))
            .map_err(|broken| Violation(format!("{broken}\nin {sending}")))?;
        check_under(decoder, Settings::default(), input)?;
        let Some(batch) = as_produced(input) else { return Ok(()) };
        [strict, lenient, unpacking, stamping]
            .into_iter()
            .try_for_each(|settings| check_under(decoder, settings, &batch))
    })
}

fn check_under(decoder: &mut Decoder, settings: Settings, sent: &[u8]) -> Result<(), Violation> {
    let mut leader = Leader::new(settings);
    leader.end_offset = FIRST_OFFSET;
    let answer = leader.append(decoder, sent, NOW);
    let (end_offset, again) = (leader.end_offset, leader.append(decoder, sent, NOW));
    let read = Verdict::of(decoder, Entry::Fetch, sent);
    let checked = match (&answer, &again) {
        (Ok(appended), Ok(again)) => {
            let idempotent = appended.header.producer_id >= 0;
            require!(again.duplicate == idempotent, "a retry is taken wrongly: {again:?}");
            let expected = if idempotent { FIRST_OFFSET } else { end_offset };
            require!(again.base_offset == expected, "a retry gets a wrong offset: {again:?}");
            require!(end_offset == appended.last_offset + 1, "the log ends at {end_offset}");
            check_stored(decoder, &settings, appended, &read)
        }
        (Err(refusal), Err(again)) if refusal == again => {
            require!(end_offset == FIRST_OFFSET, "a refused batch took offsets");
            check_refusal(refusal, &read)
        }
        _ => Err(Violation(format!("the answer changed from {answer:?} to {again:?}"))),
    };
    checked.map_err(|broken| Violation(format!("{broken}, in {settings}")))
}

/// `sent` is what a consumer would make of the batch as it was sent.
fn check_refusal(refusal: &Refusal, sent: &Verdict) -> Result<(), Violation> {
    require!(refusal.code() != 0, "a refusal has the code 0");
    require!(!refusal.message.contains('{'), "a message has a part missing: {refusal}");
    let indexes: Vec<_> = refusal.record_errors().map(|error| error.index).collect();
    require!(indexes.is_sorted_by(|one, next| one < next), "record errors are out of order");
    require!(indexes.is_empty() == (refusal.cause() == refusal.reason), "record errors are astray");
    // Skimming takes a codec's false end for the true one in other places than a consumer does.
    let excused = sent.quirks.contains(Quirk::UnreadCompressedBytes);
    let unread = matches!(refusal.reason, Reason::Read(id) if id != ErrorId::BatchLimit);
    require!(!unread || excused || sent.error.is_some(), "a consumer reads it, but: {refusal}");
    Ok(())
}

fn check_stored(
    decoder: &mut Decoder,
    settings: &Settings,
    appended: &Appended<'_>,
    sent: &Verdict,
) -> Result<(), Violation> {
    let (stored, hazards) = (appended.stored(), appended.review(decoder).hazards);
    require!(Crc::V2.stored(&stored) == Crc::V2.compute(&stored), "the stored CRC is wrong");
    require!(stored.len() <= settings.max_message_bytes as usize, "the stored batch is too large");
    let served = Verdict::of(decoder, Entry::Fetch, &stored);
    let unreadable = served.error.is_some();
    require!(unreadable == hazards.contains(&Hazard::StoredUnreadable), "hazards: {hazards:?}");
    if unreadable {
        let skimmed = appended.header.codec != Codec::None && !appended.is_rebuilt();
        require!(skimmed, "a batch that was read whole is stored, and a consumer fails on it");
        return Ok(());
    }
    require!(served.next_offset == Some(appended.last_offset + 1), "the next offset is wrong");
    require!(served.records.len() == sent.records.len(), "the count of records changed");
    let in_order =
        served.records.iter().map(|record| record.offset).eq(FIRST_OFFSET..=appended.last_offset);
    require!(in_order != hazards.contains(&Hazard::OffsetsMisnumbered), "hazards: {hazards:?}");
    for (served, sent) in served.records.iter().zip(&sent.records) {
        let timestamp = appended.append_time.unwrap_or(sent.timestamp);
        let unstamped = hazards.contains(&Hazard::AppendTimeClaimed);
        require!(unstamped || served.timestamp == timestamp, "a timestamp changed");
        require!(served.key.is_some() || !settings.compacted, "a record without a key is stored");
        let contents = |record: &Record| Record { offset: 0, timestamp: 0, ..record.clone() };
        require!(contents(served) == contents(sent), "a record changed");
    }
    let latest = sent.records.iter().map(|record| record.timestamp).fold(-1, i64::max);
    let right = appended.append_time.unwrap_or(latest);
    require!(appended.max_timestamp() == right, "the max timestamp is not {right}");
    require!(latest <= NOW.saturating_add(settings.after_max_ms), "a late timestamp is stored");
    Ok(())
}

/// Holds the rules to what a model predicts.
pub fn check_prediction(decoder: &mut Decoder, built: &Built) -> Result<(), Violation> {
    let given = answers(decoder, &built.requests, 0);
    for (index, (answer, predicted)) in given.iter().zip(&built.predicted).enumerate() {
        let answer = match answer {
            Err(refusal) => Answer::Refused(refusal.cause()),
            Ok(appended) if appended.duplicate => Answer::Duplicate(appended.base_offset),
            Ok(appended) => Answer::Stored {
                base_offset: appended.base_offset,
                records: Verdict::of(decoder, Entry::Fetch, &appended.stored()).records,
                hazards: appended.review(decoder).hazards,
            },
        };
        require!(answer == *predicted, "request {index}: expected {predicted:?}, got {answer:?}");
    }
    Ok(())
}

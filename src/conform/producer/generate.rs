//! Draws scenarios that combine what the named ones try one at a time.

use fastrand::Rng;

use super::scenario::{LATEST, Mishap, NOW, Round, Scenario};
use crate::cases::model::Record;
use crate::kafka::catalogue::Codec;

const HEADER_KEYS: [&str; 8] = ["h", "H", "i", "trace-id", "7", "cl\u{e9}", "\u{1f511}", ""];
/// Half of all rounds have at most this many records.
const FEW: usize = 4;

/// Bytes that no codec makes smaller.
pub fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    Rng::with_seed(size as u64).fill(&mut bytes);
    bytes
}

/// Bytes with repeats at all distances.
pub fn prose(size: usize) -> Vec<u8> {
    let (mut rng, mut text) = (Rng::with_seed(size as u64), Vec::new());
    while text.len() < size {
        text.extend(format!("word{} ", rng.u32(..500)).bytes());
    }
    text.truncate(size);
    text
}

pub fn scenario(seed: u64, codecs: &[Codec], may_be_idempotent: bool) -> Scenario {
    let rng = &mut Rng::with_seed(seed);
    let (idempotent, codec) = (rng.bool() && may_be_idempotent, codecs[rng.usize(..codecs.len())]);
    let count = if rng.u8(..3) == 0 { rng.usize(2..=4) } else { 1 };
    let mut rounds: Vec<_> = (0..count).map(|_| Round::of(codec, records(rng))).collect();
    rounds.iter_mut().skip(1).for_each(|round| round.elsewhere = rng.u8(..4) == 0);
    // Each retry costs a client's backoff.
    if rng.u8(..16) == 0 {
        let is_apt = |mishap: &Mishap| mishap.suits(idempotent) && *mishap != Mishap::NotLeader;
        let apt: Vec<_> = Mishap::ALL.into_iter().filter(is_apt).collect();
        let round = &mut rounds[rng.usize(..count)];
        (round.mishap, round.is_late) = (rng.choice(apt), rng.bool());
    }
    Scenario { idempotent, rounds }
}

fn records(rng: &mut Rng) -> Vec<Record> {
    let count =
        if rng.bool() { rng.usize(1..=FEW) } else { near_a_power_of_two(rng, 7).max(1) as usize };
    // Each round leaves some features out, so that a bug in one does not spoil every round.
    let (has_headers, has_nulls, has_empties) = (rng.bool(), rng.bool(), rng.u8(..3) == 0);
    let (is_ordered, step_bits) = (rng.bool(), rng.u32(1..=42));
    let size_bits = if count <= FEW { rng.u32(1..=15) } else { rng.u32(1..=8) };
    let blob =
        |rng: &mut Rng, bits| match (rng.u8(..6), near_a_power_of_two(rng, bits).max(1) as usize) {
            (0, _) if has_nulls => None,
            (1, _) if has_empties => Some(Vec::new()),
            (2 | 3, size) => Some(std::iter::repeat_with(|| rng.u8(..)).take(size).collect()),
            (_, size) => Some(prose(size)),
        };
    let mut timestamp =
        if rng.u8(..4) == 0 { rng.i64(1..LATEST) } else { NOW + rng.i64(0..1 << 30) };
    let record = |_| {
        let step = near_a_power_of_two(rng, step_bits);
        timestamp =
            (timestamp + if is_ordered || rng.bool() { step } else { -step }).clamp(1, LATEST);
        let header_count = if has_headers { rng.usize(..5) } else { 0 };
        let header =
            |_| (HEADER_KEYS[rng.usize(..HEADER_KEYS.len())].into(), blob(rng, size_bits.min(7)));
        let headers = (0..header_count).map(header).collect();
        let (key, value) = (blob(rng, size_bits.min(7)), blob(rng, size_bits));
        Record { timestamp, key, value, headers, ..Record::default() }
    };
    (0..count).map(record).collect()
}

/// A number up to about `2^most_bits`, often just beside a power of two.
fn near_a_power_of_two(rng: &mut Rng, most_bits: u32) -> i64 {
    let power = 1_i64 << rng.u32(..=most_bits);
    if rng.bool() { power + rng.i64(-1..=1) } else { rng.i64(0..=power) }
}

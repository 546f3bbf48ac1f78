//! What no small log shows: limits, memory, going on after an error, and Java's read sizes.

use batchfuzz::catalogue::Cause;
use batchfuzz::decode::{Field, Position, frame, java_text};
use batchfuzz::model::{Batch, Log, Record};
use batchfuzz::{Codec, Decoder, Entry, ErrorId, Verdict};

use crate::support::faulted;

fn error_of(decoder: &mut Decoder, log: &[u8]) -> Option<ErrorId> {
    Verdict::of(decoder, Entry::Fetch, log).error.map(|error| error.id())
}

fn compressed_formats() -> impl Iterator<Item = (i8, Codec)> {
    let formats = [1, 2]
        .into_iter()
        .flat_map(|magic| Codec::ALL[1..].iter().map(move |&codec| (magic, codec)));
    formats.filter(|&(magic, codec)| Batch::exists(magic, codec))
}

fn of_one_value(magic: i8, codec: Codec, size: usize) -> Vec<u8> {
    Log::of([Batch::new(magic, codec, [Record::new("", vec![7; size])])]).encode()
}

#[test]
fn the_limit_on_decompressed_bytes_is_exact() {
    for ((magic, codec), size) in
        compressed_formats().flat_map(|format| [(format, 5000), (format, 700_000)])
    {
        let (log, mut decoder) = (of_one_value(magic, codec, size), Decoder::new());
        let size = decoder
            .batches(Entry::Fetch, &log)
            .next_batch()
            .unwrap()
            .unwrap()
            .decompressed()
            .unwrap()
            .len();
        assert_eq!(error_of(&mut Decoder::with_limit(size), &log), None, "{codec}");
        let refused = Verdict::of(&mut Decoder::with_limit(size - 1), Entry::Fetch, &log).defect();
        assert_eq!(
            refused,
            Some(ErrorId::BatchLimit.with_both(size as i64 - 1, (size as i64 - 1) / 32)),
            "{codec}"
        );
    }
}

#[test]
fn the_limit_on_records_is_exact() {
    let log = Log::of([Batch::new(2, Codec::None, vec![Record::default(); 100])]).encode();
    assert_eq!(error_of(&mut Decoder::with_limit(3200), &log), None);
    assert_eq!(error_of(&mut Decoder::with_limit(3199), &log), Some(ErrorId::BatchLimit));
    assert_eq!(batchfuzz::decode::DEFAULT_LIMIT, 268_435_456);
}

#[test]
fn memory_follows_real_output_and_the_limit() {
    for (magic, codec) in compressed_formats() {
        let log = of_one_value(magic, codec, 12 << 20);
        let heap = allocation_counter::measure(|| {
            assert_eq!(error_of(&mut Decoder::with_limit(2 << 20), &log), Some(ErrorId::BatchLimit))
        });
        assert!(heap.bytes_max < 5 << 20, "{codec} took {} bytes", heap.bytes_max);
        // A buffer that grew by each block would be copied hundreds of times.
        let heap = allocation_counter::measure(|| {
            assert!(Decoder::new().batches(Entry::Fetch, &log).next_batch().unwrap().is_ok())
        });
        assert!(heap.bytes_total < 40 << 20, "{codec} took {} bytes in all", heap.bytes_total);
    }
}

#[test]
fn a_declared_size_reserves_next_to_nothing() {
    for (name, log) in crate::corpus::every_case() {
        let heap = allocation_counter::measure(|| _ = error_of(&mut Decoder::new(), &log));
        assert!(heap.bytes_max < 1 << 20, "{name} took {} bytes", heap.bytes_max);
    }
}

#[test]
fn a_segment_of_2_gib_is_refused_as_a_file_alone() {
    let zeros = vec![0; 1 << 31];
    let refused = |entry, log| Verdict::of(&mut Decoder::new(), entry, log).defect().unwrap();
    assert_eq!(refused(Entry::Segment, &zeros), ErrorId::SegmentTooLarge.with(1_i64 << 31));
    assert_eq!(refused(Entry::Segment, &zeros[1..]).id, ErrorId::FileSizeBelowMinimum);
    assert_eq!(refused(Entry::Fetch, &zeros).id, ErrorId::SizeBelowMinimum);
}

#[test]
fn framing_needs_only_the_head_of_a_batch() {
    let log = Log::of_one_record().encode();
    assert_eq!(frame::next_size(Entry::Fetch, &log[..17], 1000), Ok(Some(log.len())));
    for entry in [Entry::Fetch, Entry::Segment] {
        assert_eq!(frame::next_size(entry, &log[..11], 1000), Ok(None));
    }
}

#[test]
fn bytes_too_few_for_a_batch_fail_a_fetch_from_12_and_a_file_from_18() {
    for length in 0..20 {
        let fails =
            |entry| Verdict::of(&mut Decoder::new(), entry, &vec![0; length]).error.is_some();
        assert_eq!((fails(Entry::Fetch), fails(Entry::Segment)), (length >= 12, length >= 18));
    }
}

#[test]
fn reading_goes_on_after_a_bad_batch_and_stops_after_bad_framing() {
    let (sound, bad) = (Log::of_one_record().encode(), faulted("count-negative", 2, Codec::None));
    let log =
        [&sound[..], &bad, &sound, &faulted("magic-unknown", 2, Codec::None), &sound].concat();
    let mut decoder = Decoder::new();
    let mut batches = decoder.batches(Entry::Fetch, &log);
    let mut next = || {
        batches
            .next_batch()
            .map(|batch| batch.map(|batch| batch.records().next().unwrap().position))
    };
    assert_eq!(next(), Some(Ok(Position::Input(61))));
    let error = next().unwrap().unwrap_err();
    assert_eq!(
        (error.batch_position, error.field, error.position),
        (sound.len(), Field::Count, Position::Input(sound.len() + 57))
    );
    assert_eq!(next(), Some(Ok(Position::Input(sound.len() + bad.len() + 61))));
    assert_eq!(next().unwrap().unwrap_err().id(), ErrorId::BadMagic);
    assert_eq!(next(), None);
}

#[test]
fn what_is_sound_in_a_broken_payload_can_be_salvaged() {
    let (plain, mut decoder) = (faulted("attribute-unused", 2, Codec::None), Decoder::new());
    assert_eq!(decoder.decompress(Codec::None, 2, &plain[61..]), &plain[61..]);
    for (fault, codec) in [
        ("gzip-trailer-wrong", Codec::Gzip),
        ("lz4-end-mark-missing", Codec::Lz4),
        ("zstd-junk-after", Codec::Zstd),
    ] {
        assert_eq!(decoder.decompress(codec, 2, &faulted(fault, 2, codec)[61..]), &plain[61..]);
    }
    let large = of_one_value(2, Codec::Snappy, 100_000);
    assert_eq!(
        decoder.decompress(Codec::Snappy, 2, &large[61..]),
        &of_one_value(2, Codec::None, 100_000)[61..]
    );
}

#[test]
fn a_zstd_verdict_does_not_hang_on_the_batch_before() {
    let mut value = vec![0; 20_000];
    fastrand::Rng::with_seed(1).fill(&mut value[..500]);
    value.extend_from_within(..500);
    let body =
        Log::of([Batch::new(2, Codec::None, [Record::new("", value)])]).encode().split_off(61);
    let mut encoder = zstd::Encoder::new(Vec::new(), 3).unwrap();
    for block in body.chunks(1000) {
        std::io::Write::write_all(&mut encoder, block)
            .and_then(|()| std::io::Write::flush(&mut encoder))
            .unwrap();
    }
    let wide = encoder.finish().unwrap();
    // With a window of 1 KiB, the repeat lies out of reach.
    let narrow = [&wide[..5], &[0], &wide[6..]].concat();
    let with_payload = |payload: &[u8]| crate::support::v2_batch(Codec::Zstd, 1, payload);
    let cause = |decoder: &mut Decoder, payload| {
        Verdict::of(decoder, Entry::Fetch, &with_payload(payload))
            .defect()
            .map(|defect| defect.cause)
    };
    let narrow_then_wide = [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0, 1, 0, 0], &wide[..]].concat();
    let then_cut = narrow_then_wide[..narrow_then_wide.len() - 1].to_vec();
    for before in [&wide, &narrow_then_wide, &then_cut] {
        let mut decoder = Decoder::new();
        assert_eq!(cause(&mut decoder, before), None);
        assert_eq!(cause(&mut decoder, &narrow), Some(Some(Cause::ZstdInvalid)));
    }
}

#[test]
fn header_keys_are_lossy_as_in_java() {
    assert_eq!(
        java_text(b"a\xed\xa0\x80\xed\xbf\xf0\x9f\x94\x91\xf0\x9f"),
        "a\u{fffd}\u{fffd}\u{1f511}\u{fffd}"
    );
}

#[test]
fn headers_know_their_count_and_print() {
    let record = Record {
        headers: vec![("a".into(), None), ("b".into(), Some(vec![1]))],
        ..Record::default()
    };
    let (log, mut decoder) =
        (Log::of([Batch::new(2, Codec::None, [record])]).encode(), Decoder::new());
    let headers = decoder
        .batches(Entry::Fetch, &log)
        .next_batch()
        .unwrap()
        .unwrap()
        .records()
        .map(|record| (record.headers.len(), format!("{:?}", record.headers)))
        .next();
    assert_eq!(
        headers.unwrap(),
        (2, "[Header { key: [97], value: None }, Header { key: [98], value: Some([1]) }]".into())
    );
}

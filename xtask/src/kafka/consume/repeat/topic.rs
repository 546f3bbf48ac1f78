//! A script as the files of a real broker's topic.

use std::fs;
use std::io::Write;

use anyhow::Result;
use batchfuzz::Codec;
use batchfuzz::consume::{Assignment, Isolation, StoredBatch};
use batchfuzz::fetches::{END_KEY, Script};
use batchfuzz::model::{Batch, Log, Record};

use crate::kafka::broker::Broker;
use crate::kafka::consume::reads::{self, Fetch, KafkasLog, Segment};
use crate::{checkout, kafka};

pub struct Topic {
    pub name: String,
    pub script: Script,
    /// The segments of each partition as the broker loads them.
    loaded: Vec<Vec<Segment>>,
    /// The same with the script's damage, which it may not load.
    served: Vec<Vec<Segment>>,
}

impl Topic {
    /// The inner error says why no broker holds the script's log.
    pub fn new(name: String, script: Script, log: &mut KafkasLog) -> Result<Result<Self, String>> {
        let sound = script.without_faults().unwrap_or(script.clone());
        let (mut loaded, mut served) = (Vec::new(), Vec::new());
        for (partition, sound) in script.partitions.iter().zip(&sound.partitions) {
            let (damaged, sound) = (segments(partition), segments(sound));
            let size = |segment: &Segment| segment.data.0.len();
            let has_same_sizes = damaged.iter().map(size).eq(sound.iter().map(size));
            loaded.push(match () {
                () if keeps(log, &damaged)? => damaged.clone(),
                () if has_same_sizes && keeps(log, &sound)? => sound,
                () => return Ok(Err("a broker does not keep this log when it loads it".into())),
            });
            served.push(damaged);
        }
        Ok(Ok(Self { name, script, loaded, served }))
    }

    /// What the loopback broker does for this script, and a real one cannot be told to.
    pub fn unlike_the_script(&self) -> Vec<&'static str> {
        let partitions = self.script.partitions.iter();
        let mut batches = partitions.clone().flat_map(|partition| &partition.log.batches);
        let is_cut = batches.any(|batch| batch.cut_after > Some(0));
        let grows = partitions.clone().any(|partition| partition.written_at_first.is_some());
        let differences = [
            (is_cut, "it needs a response that is cut at a chosen byte"),
            (grows, "it needs a log that grows between two fetches"),
            (partitions.len() > 1, "it needs its partitions in one response"),
        ];
        differences.into_iter().filter_map(|(is_so, words)| is_so.then_some(words)).collect()
    }
}

/// A response never spans two segments, so a segment ends wherever a response should. A second end
/// record follows, for a program that misses the first.
fn segments(partition: &Assignment) -> Vec<Segment> {
    let (mut batches, end) =
        (partition.log.batches.clone(), partition.log.whole().high_watermark());
    for index in 1..batches.len() {
        let StoredBatch { cut_after, last_offset, .. } = batches[index - 1];
        let opens = &mut batches[index].opens_segment;
        *opens = opens.or(cut_after.map(|_| last_offset + 1));
    }
    let mut spare = Log::of([Batch::new(2, Codec::None, [Record::new(END_KEY, "v")])]);
    spare.first_offset = end;
    let (data, opens_segment) = (spare.encode(), Some(end));
    batches.push(StoredBatch { last_offset: end, data, opens_segment, cut_after: None });
    reads::segments(partition.log.start_offset, &batches)
}

/// Whether Kafka loads the segments, and then serves all their bytes.
fn keeps(log: &mut KafkasLog, segments: &[Segment]) -> Result<bool> {
    let whole = |segment: &Segment| Fetch {
        offset: segment.base_offset,
        size: segment.data.0.len(),
        isolation: Isolation::ReadUncommitted,
    };
    let reads = log.read(segments, &segments.iter().map(whole).collect::<Vec<_>>())?;
    let written = segments.iter().map(|segment| &segment.data);
    Ok(reads.is_ok_and(|reads| reads.iter().map(|read| &read.records).eq(written)))
}

/// A running broker that holds these topics.
pub fn broker_with(topics: &[&Topic]) -> Result<Broker> {
    let mut broker = Broker::start(&["log.retention.ms=-1", "log.index.size.max.bytes=65536"])?;
    let words = topics.iter().map(|topic| format!("{}:{}", topic.name, topic.loaded.len()));
    let mut make = kafka::java(&[], "batchfuzz.MakeTopics");
    checkout::output(make.arg(broker.address().to_string()).args(words))?;
    broker.stop()?;
    let logs = broker.log_directory();
    let partitions = topics.iter().flat_map(|topic| {
        let directories = (0..).map(|number| logs.join(format!("{}-{number}", topic.name)));
        directories.zip(topic.loaded.iter().zip(&topic.served))
    });
    for (directory, (loaded, _)) in partitions.clone() {
        let files = checkout::files(&directory)?.into_iter();
        files.filter(|file| !file.ends_with("partition.metadata")).try_for_each(fs::remove_file)?;
        loaded.iter().try_for_each(|one| fs::write(directory.join(&one.name), &one.data.0))?;
    }
    // As after a crash, the broker then builds the indexes and finds the aborted transactions.
    fs::remove_file(logs.join(".kafka_cleanshutdown"))?;
    broker.restart()?;
    for (directory, (loaded, served)) in partitions {
        for (_, damaged) in loaded.iter().zip(served).filter(|pair| pair.0.data != pair.1.data) {
            let mut file = fs::File::options().write(true).open(directory.join(&damaged.name))?;
            file.write_all(&damaged.data.0)?;
        }
    }
    Ok(broker)
}

//! Puts the same cases to a real broker, which also runs the steps that the judge only imitates.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use batchfuzz::conform::transport::live::{Cluster, Produced, Reach, Topic};
use batchfuzz::produce::{self, Leader, Settings};
use batchfuzz::produced::{self, Records};
use batchfuzz::{Decoder, ErrorId};

use super::source::{Case, Source};
use super::{MAX_DIFFERENCES, Plan, ROUND};
use crate::checkout::table;
use crate::kafka::broker::Broker;

/// With this, and in these versions, a transactional batch needs no coordinator.
const UNVERIFIED: &str = "transaction.partition.verification.enable=false";
/// Every ten minutes a broker would forget the producers whose last timestamp is over a day old.
const NO_EXPIRY: &str = "producer.id.expiration.check.interval.ms=2147483647";
const LAST_WITHOUT_COORDINATOR: i16 = 11;
const FIRST_WITH_RECORD_ERRORS: i16 = 8;

/// A partition of the broker, and our rules' copy of its state.
struct Twin {
    settings: Settings,
    topic: Topic,
    leader: Leader,
}

struct Comparison {
    cluster: Cluster,
    twins: Vec<Twin>,
    decoder: Decoder,
    codes: BTreeMap<i16, u64>,
    past_heap: u64,
    differences: usize,
}

pub fn run(plan: &Plan) -> Result<bool> {
    let broker = Broker::start(&[UNVERIFIED, NO_EXPIRY])?;
    let timeout = Duration::from_secs(120);
    let mut cluster = Cluster::connect(&broker.address().into(), Reach::Loopback, timeout)?;
    let mut twin = |settings| {
        let topic = cluster.create(&settings)?;
        // The broker advertises a leader a moment before that takes batches.
        cluster.until(|cluster| {
            let code = cluster.fetch(&topic, 0, 1)?.code;
            let refused =
                batchfuzz::conform::transport::live::Error::Refused { step: "lead", code };
            Ok(if code == 0 { Ok(()) } else { Err(refused) })
        })?;
        let mut leader = Leader::new(settings);
        leader.partition = format!("{}-0", topic.name());
        anyhow::Ok(Twin { settings, topic, leader })
    };
    let twins = produced::topics().into_iter().map(&mut twin).collect::<Result<_>>()?;
    let (decoder, codes) = Default::default();
    let mut both = Comparison { cluster, twins, decoder, codes, past_heap: 0, differences: 0 };

    let named = produced::named().into_iter().filter_map(|one| Case::of_model("", one.1));
    let (mut source, started, mut done) = (Source::new(false), Instant::now(), 0);
    let rounds =
        (0..).flat_map(|round| source.round(!plan.seed.rotate_left(40) ^ round, ROUND as usize));
    for case in named.chain(rounds).take(plan.on_broker as usize) {
        done += 1;
        both.compare(case, done)?;
        if both.differences >= MAX_DIFFERENCES {
            break;
        }
    }
    let rows = both.codes.iter().map(|(code, count)| vec![code.to_string(), count.to_string()]);
    println!("\n{}\n", table(&["Error code", "Requests"], rows));
    println!(
        "{done} produce cases on a real broker, {:.0} a second; declared sizes past its heap: {}; \
         differences: {}",
        done as f64 / started.elapsed().as_secs_f64(),
        both.past_heap,
        both.differences
    );
    Ok(both.differences == 0)
}

impl Comparison {
    fn compare(&mut self, case: Case, number: i64) -> Result<()> {
        let (mut settings, mut all) = (case.built.requests.settings, case.built.requests.records);
        let configs = settings.topic_configs();
        let twin = self.twins.iter_mut().find(|twin| twin.settings.topic_configs() == configs);
        let Twin { topic, leader, .. } = twin.context("a case needs a topic that is not listed")?;
        // The partition remembers producers, and each case is about a new one.
        if let Some(id) = all.iter().find_map(Records::producer_id) {
            all.iter_mut().for_each(|records| records.replace_producer(id, (1 << 50) + number));
        }
        for Records(records) in &all {
            let in_transaction =
                settings.names_transaction && records.get(22).is_some_and(|bits| bits & 0x10 != 0);
            if in_transaction {
                settings.version = settings.version.min(LAST_WITHOUT_COORDINATOR);
            }
            leader.settings = settings;
            let name = in_transaction.then_some("batchfuzz");
            let theirs = self.cluster.produce(topic, settings.version, name, records)?;
            let ours = leader.append(&mut self.decoder, records, produce::now());
            *self.codes.entry(theirs.code).or_default() += 1;
            let Produced { code, base_offset, record_errors, .. } = &theirs;
            let agrees = match &ours {
                Ok(appended) => (*code, *base_offset) == (0, appended.base_offset),
                Err(refusal) if *code == -1 && refusal.error.is_some_and(strains_heap) => {
                    self.past_heap += 1;
                    true
                }
                Err(refusal) => {
                    // A message about a timestamp quotes the broker's clock.
                    let timeless = |message: &str| message.split('[').next().map(String::from);
                    let ours =
                        refusal.record_errors().map(|one| (one.index, timeless(&one.message)));
                    let theirs = record_errors.iter().map(|one| (one.0, timeless(&one.1)));
                    *code == refusal.code()
                        && (settings.version < FIRST_WITH_RECORD_ERRORS || ours.eq(theirs))
                }
            };
            if !agrees {
                self.differences += 1;
                let sent = serde_json::to_string(&Records(records.clone()))?;
                println!("DIFFERENCE in {settings}\n  sent: {sent}\n  broker: {theirs:?}");
                println!("  ours: {:?}", ours.map(|appended| appended.base_offset));
            }
        }
        Ok(())
    }
}

fn strains_heap(error: batchfuzz::decode::Error) -> bool {
    error.id() == ErrorId::RecordTruncated && error.defect.numbers[0] > 100 << 20
}

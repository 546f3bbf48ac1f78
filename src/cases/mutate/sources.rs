//! Logs from the models of the higher layers, for the mutator to start from.

use std::sync::LazyLock;

use crate::cases::partition::{self, Partition};
use crate::cases::produced;

/// Makes a log from a seed.
pub type Source = fn(u64) -> Vec<u8>;

/// A partition's batches, with transactions that interleave and with gaps from compaction.
pub fn partition(seed: u64) -> Vec<u8> {
    let settings = partition::Settings { compress: false, ..Default::default() };
    let stored = Partition::from_seed(seed, &settings).build();
    stored.batches().flat_map(|batch| &batch.bytes).copied().collect()
}

/// What one producer sends, request after request.
pub fn requests(seed: u64) -> Vec<u8> {
    static GENERATOR: LazyLock<produced::Generator> =
        LazyLock::new(|| produced::Generator::up_to(2000));
    let built = GENERATOR.sending_from_seed(seed).build();
    built.into_iter().flat_map(|built| built.requests.records).flat_map(|sent| sent.0).collect()
}

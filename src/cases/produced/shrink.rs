//! Makes a failing sending smaller while it still fails.

use super::Sending;
use crate::cases::case::Case;
use crate::cases::model::{Log, Producer};
use crate::cases::shrink::Shrinker;
use crate::kafka::produce::{Settings, TimestampType};

const STEPS: &[fn(&mut Sending)] = &[
    |sending| sending.fault = None,
    |sending| sending.producer = None,
    |sending| sending.settings = Settings::default(),
    |sending| {
        sending.settings = Settings { version: sending.settings.version, ..Settings::default() }
    },
    |sending| sending.settings.version = Settings::default().version,
    |sending| sending.settings.compacted = false,
    |sending| sending.settings.codec = None,
    |sending| sending.settings = Settings { compacted: false, codec: None, ..sending.settings },
    |sending| {
        let timestamp_type = TimestampType::CreateTime;
        sending.settings = Settings { timestamp_type, codec: None, ..sending.settings }
    },
    |sending| change_producer(sending, |producer| producer.transactional = false),
    |sending| change_producer(sending, |producer| producer.sequence = 0),
    |sending| change_producer(sending, |producer| producer.epoch = 0),
    |sending| change_producer(sending, |producer| producer.id = 7),
];

fn change_producer(sending: &mut Sending, change: fn(&mut Producer)) {
    sending.producer.iter_mut().for_each(change);
}

impl Sending {
    /// The smallest sending found that `fails` holds for. It must hold for this one. The search
    /// ends early if `fails` gives `None`.
    pub fn shrunk(self, mut fails: impl FnMut(&Self) -> Option<bool>) -> Self {
        let mut best = self;
        while let Some(true) = best.shrink_once(&mut fails) {}
        best
    }

    /// Tries every step, and says whether one worked.
    fn shrink_once(&mut self, fails: &mut impl FnMut(&Self) -> Option<bool>) -> Option<bool> {
        let before = self.clone();
        let mut offer = |best: &mut Self, candidate: Self| {
            let sent = |sending: &Self| sending.build().map(|built| built.requests);
            let (old, new) = (sent(best), sent(&candidate));
            // A step that the fault undoes costs no trial.
            let accepted =
                candidate != *best && new.is_some() && (new == old || fails(&candidate)?);
            Some(accepted.then(|| *best = candidate).is_some())
        };
        for step in STEPS {
            let mut candidate = self.clone();
            step(&mut candidate);
            offer(self, candidate)?;
        }
        for variant in 0..8 {
            let fault = self.fault.map(|fault| fault.kind.variant(fault.variant.min(variant)));
            offer(self, Self { fault, ..self.clone() })?;
        }
        let mut shrinker = Shrinker::new(Case::fetch(Log::of(self.batches.clone())));
        while let Some(case) = shrinker.next_candidate() {
            if offer(self, Self { batches: case.log.batches.clone(), ..self.clone() })? {
                shrinker.accept(case);
            }
        }
        Some(*self != before)
    }
}

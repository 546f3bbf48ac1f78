//! When the mutator starts over from a generated log, and which.

use super::batch;
use super::sources::Source;
use super::values::Dice;
use crate::cases::case::Case;
use crate::cases::encode::open;
use crate::cases::generate::{Generator, with_entropy};

/// At first the corpus has little to edit, so during this many mutations most logs are generated.
const WARM_UP_MUTATIONS: usize = 4000;
/// Enough for a few short records.
const SMALL: usize = 300;
/// Enough for a list of a few hundred, and for a codec's second block.
const ROOMY: [usize; 2] = [3000, 70_000];

pub struct Fresh {
    any_size: Generator,
    small: Generator,
    /// Logs with long lists or large records, really compressed so that they fit in an input.
    roomy: [Generator; 2],
    /// Where half of the logs come from, if anywhere.
    pub source: Option<Source>,
    /// The most generated logs that are joined into one.
    pub joined: usize,
    mutations: usize,
    faults_drawn: usize,
    /// Where in the list of faults this run began.
    first_fault: Option<usize>,
}

impl Fresh {
    pub fn new(generator: &Generator) -> Self {
        let (any_size, small) = (generator.clone(), generator.clone().up_to(SMALL));
        let mut packed = generator.clone();
        packed.settings.compress = true;
        let roomy = ROOMY.map(|bytes| packed.clone().up_to(bytes).roomy(bytes));
        Self {
            any_size,
            small,
            roomy,
            source: None,
            joined: 1,
            mutations: 0,
            faults_drawn: 0,
            first_fault: None,
        }
    }

    pub fn forget(&mut self) {
        (self.mutations, self.faults_drawn, self.first_fault) = (WARM_UP_MUTATIONS, 0, None);
    }

    /// Call it once for each mutation.
    pub fn is_due(&mut self, dice: &mut Dice) -> bool {
        self.mutations += 1;
        // Generating costs more than editing.
        if self.is_warming_up() { !dice.one_in(4) } else { dice.one_in(16) }
    }

    pub fn log(&mut self, dice: &mut Dice) -> Option<Vec<u8>> {
        if let Some(source) = self.source.filter(|_| dice.one_in(2)) {
            return Some(source(dice.seed()));
        }
        if !self.any_size.settings.is_small() && dice.one_in(8) {
            let roomy = &self.roomy[usize::from(dice.one_in(8))];
            let Case { log, .. } = with_entropy(dice.seed(), |entropy| roomy.valid(entropy));
            return Some(log.encode());
        }
        if dice.one_in(3) {
            return self.at_limits(dice);
        }
        let mut log = self.part(dice)?;
        // Short logs are better to build on, so logs are joined only during the warm-up.
        let parts = if self.is_warming_up() { self.joined } else { 1 };
        for _ in 1..parts {
            let (_, unframed) = open::split(&log);
            if !unframed.is_empty() || log.len() > 4 * SMALL {
                break;
            }
            log.extend(self.part(dice).unwrap_or_default());
        }
        Some(log)
    }

    fn is_warming_up(&self) -> bool {
        self.mutations < WARM_UP_MUTATIONS
    }

    /// One batch that is sound up to its boundary. In the corpus, an error mostly comes first.
    fn at_limits(&self, dice: &mut Dice) -> Option<Vec<u8>> {
        let Case { log, .. } = with_entropy(dice.seed(), |entropy| self.small.valid(entropy));
        let mut draft = log.pieces().next()?.1.pop()?.draft;
        batch::push_to_limits(&mut draft, &self.any_size, dice)?;
        Some(draft.to_bytes())
    }

    fn part(&mut self, dice: &mut Dice) -> Option<Vec<u8>> {
        let case = with_entropy(dice.seed(), |entropy| match dice.below(64) {
            0 => self.any_size.case(entropy),
            1..16 => self.small.valid(entropy),
            _ => {
                let first = *self.first_fault.get_or_insert_with(|| dice.below(1 << 16));
                self.faults_drawn += 1;
                self.small.fault_in_turn(entropy, first, self.faults_drawn - 1)
            }
        });
        Some(case.build()?.bytes)
    }
}

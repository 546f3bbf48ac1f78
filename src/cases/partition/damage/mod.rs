//! Named damage to a partition's files, as disks, crashes and operators do it.
//!
//! A kind is a set of places and an edit. A [`Damage`] picks one of the places by a number that
//! wraps, so it still applies when the partition shrinks.

mod edit;
mod kinds;
mod sites;

use super::files::Directory;
use super::stored::Stored;
use edit::Edit;
use sites::Sites;

/// One way to damage a partition.
#[derive(Debug, PartialEq)]
pub struct DamageKind {
    /// Its name, such as `zeroed-page`.
    pub name: &'static str,
    /// What it does.
    pub meaning: &'static str,
    sites: Sites,
    edit: Edit,
}

/// Damage of one kind, in one place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Damage {
    /// The kind.
    pub kind: &'static DamageKind,
    /// Which of the files or batches that the kind suits.
    pub nth: usize,
    /// How far into that file, batch or field, in bytes.
    pub at: usize,
    /// Chooses the bit, the junk or the length.
    pub amount: usize,
}

impl DamageKind {
    /// Every kind.
    pub const ALL: &[Self] = kinds::ALL;

    /// The kind of that name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|kind| kind.name == name)
    }

    /// In how many places it can strike that partition.
    pub fn places(&self, stored: &Stored, sound: &Directory) -> usize {
        self.sites.find(stored, sound).len()
    }
}

impl Damage {
    /// Damages `target`, which began as a copy of `sound`, and says what it did.
    ///
    /// `None` if the partition has no place for it, or nothing changed.
    pub fn apply(
        &self,
        stored: &Stored,
        sound: &Directory,
        target: &mut Directory,
    ) -> Option<String> {
        let sites = self.kind.sites.find(stored, sound);
        let site = sites.get(self.nth % sites.len().max(1))?;
        let before = target.clone();
        let done = self.kind.edit.apply(self, site, sound, target)?;
        (*target != before).then(|| format!("{}: {done} of {}", self.kind.name, site.file))
    }
}

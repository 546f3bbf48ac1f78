//! What a kind of damage does to its place.

use std::ops::Range;

use super::Damage;
use super::sites::Site;
use crate::cases::partition::{Directory, Files};

const PAGE: usize = 4096;
const SECTOR: usize = 512;

#[derive(Debug, PartialEq)]
pub enum Edit {
    Flip,
    /// Flips a bit in the last two bytes, which moves a number only a little.
    FlipLow,
    Zero(Extent),
    Junk(Extent),
    /// Overwrites with the bytes of another file of the same kind.
    Misdirect(Extent),
    /// Removes the bytes. What follows them moves up.
    Remove(Extent),
    /// Makes the size field reach past the file, and fills all behind the header with junk.
    JunkBehindHeader,
    AppendZeros,
    AppendJunk,
    /// Writes the bytes a second time, at the end of the file.
    Repeat,
    /// Removes whole entries of that size from the end.
    DropEntries(usize),
    /// Replaces the file with another of the same kind.
    Swap,
    Delete,
    /// Deletes the segment with its indexes.
    DeleteSegment,
    /// Deletes every file of the same kind.
    DeleteKind,
}

/// The bytes that an edit covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Site,
    Page,
    Sector,
    /// Up to 256 bytes from somewhere in the site.
    Run,
    /// From somewhere in the site to the end of the file.
    Tail,
    /// From the start of the site to the end of the file.
    Rest,
}

impl Extent {
    fn of(self, damage: &Damage, site: &Site, file_size: usize) -> Range<usize> {
        let at = site.range.start + damage.at % site.range.len().max(1);
        let block = |size: usize| at / size * size..(at / size + 1) * size;
        let range = match self {
            Self::Site => site.range.clone(),
            Self::Page => block(PAGE),
            Self::Sector => block(SECTOR),
            Self::Run => at..at + 1 + damage.amount % 256,
            Self::Tail => at..file_size,
            Self::Rest => site.range.start..file_size,
        };
        range.start.min(file_size)..range.end.min(file_size)
    }
}

impl Edit {
    /// Says what it did, in words that the file's name can follow.
    pub fn apply(
        &self,
        damage: &Damage,
        site: &Site,
        sound: &Directory,
        target: &mut Directory,
    ) -> Option<String> {
        let in_partition = sound.files.contains_key(&site.file);
        let files = if in_partition { &mut target.files } else { &mut target.log_dir };
        let (stem, extension) = site.file.rsplit_once('.').unwrap_or_default();
        match self {
            Self::Delete => drop(files.remove(&site.file)),
            Self::DeleteSegment => {
                files.retain(|name, _| !name.starts_with(stem) || name.ends_with(".snapshot"));
            }
            Self::DeleteKind => files.retain(|name, _| !has_extension(name, extension)),
            _ => {
                let other = other_file(&sound.files, site, extension, damage.amount);
                return self.change(damage, site, files.get_mut(&site.file)?, other);
            }
        }
        Some("the loss".into())
    }

    fn change(
        &self,
        damage: &Damage,
        site: &Site,
        file: &mut Vec<u8>,
        other: Option<(&String, &Vec<u8>)>,
    ) -> Option<String> {
        let size = file.len();
        let extent = |extent: Extent| extent.of(damage, site, size);
        let mut junk = fastrand::Rng::with_seed(damage.amount as u64);
        let changed = match *self {
            Self::Flip | Self::FlipLow => {
                let at = match self {
                    Self::Flip => extent(Extent::Run).start,
                    _ => site.range.end.checked_sub(1 + damage.at % 2)?,
                };
                *file.get_mut(at)? ^= 1 << (damage.amount % 8);
                return Some(format!("bit {} of byte {at}", damage.amount % 8));
            }
            Self::Zero(over) => {
                file[extent(over)].fill(0);
                extent(over)
            }
            Self::Junk(over) => {
                junk.fill(&mut file[extent(over)]);
                extent(over)
            }
            Self::Misdirect(over) => {
                let (range, (_, source)) = (extent(over), other?);
                let source = source.chunks(SECTOR).cycle().nth(damage.amount % 64)?;
                let length = range.len().min(source.len());
                file[range.start..][..length].copy_from_slice(&source[..length]);
                range.start..range.start + length
            }
            Self::Remove(over) => {
                file.drain(extent(over));
                extent(over)
            }
            Self::JunkBehindHeader => {
                let header = site.range.start;
                junk.fill(file.get_mut(header + 61..)?);
                let claimed = (size - header + damage.amount % 4096) as i32;
                file[header + 8..header + 12].copy_from_slice(&claimed.to_be_bytes());
                header..size
            }
            Self::AppendZeros | Self::AppendJunk => {
                file.resize(size + 1 + damage.amount % PAGE, 0);
                if *self == Self::AppendJunk {
                    junk.fill(&mut file[size..]);
                }
                size..file.len()
            }
            Self::Repeat => {
                file.extend_from_within(extent(Extent::Site));
                size..file.len()
            }
            Self::DropEntries(entry) => {
                let kept = extent(Extent::Tail).start / entry * entry;
                file.truncate(kept);
                kept..size
            }
            Self::Swap => {
                let (name, bytes) = other?;
                file.clone_from(bytes);
                return Some(format!("{name} in place"));
            }
            Self::Delete | Self::DeleteSegment | Self::DeleteKind => return None,
        };
        Some(format!("bytes {changed:?}"))
    }
}

fn has_extension(name: &str, extension: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, found)| found == extension)
}

fn other_file<'a>(
    files: &'a Files,
    site: &Site,
    extension: &str,
    nth: usize,
) -> Option<(&'a String, &'a Vec<u8>)> {
    let is_other = |name: &String| *name != site.file && has_extension(name, extension);
    let others: Vec<_> = files.iter().filter(|(name, _)| is_other(name)).collect();
    others.get(nth % others.len().max(1)).copied()
}

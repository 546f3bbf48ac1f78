//! Runs `check` and `repair` on a specimen, as a user who knows the truth would.

use super::promise::{Broken, Promise};
use super::reader;
use super::specimen::{Specimen, segments};
use super::witness::{CLEANER, EPOCHS, LOG_START};
use crate::cases::partition::{Directory, Fate};
use crate::diagnose::partition::{self, FileFinding, InMemory};
use crate::diagnose::repair::{self, Outcome, Undecided};
use crate::diagnose::{Condition, FindingKind, Severity};

/// What `check` and `repair` made of a specimen.
#[derive(Debug)]
pub struct Trial<'a> {
    pub(super) specimen: &'a Specimen,
    /// What `check` said, or `None` if no segment is left, so that it could not run.
    pub report: Option<partition::Report>,
    /// What `repair` wrote, if there was a segment.
    pub repaired: Option<Repaired>,
}

/// A copy that `repair` wrote.
#[derive(Debug)]
pub struct Repaired {
    /// The copy, in the log directory that it is to be put into.
    pub directory: Directory,
    /// What `repair` said.
    pub report: repair::Report,
    /// The files that hold what it dropped.
    pub set_aside: partition::Files,
    /// The transactions that it had to be told the outcome of.
    pub undecided: Vec<Undecided>,
}

fn in_memory(directory: &Directory) -> InMemory {
    let Directory { files, log_dir } = directory.clone();
    InMemory { name: Directory::NAME.into(), files, log_dir }
}

pub(super) fn run_check(directory: &Directory) -> std::io::Result<partition::Report> {
    partition::check(&in_memory(directory), &Default::default())
}

/// The errors and warnings.
pub(super) fn problems(report: &partition::Report) -> impl Iterator<Item = &FileFinding> {
    report.findings.iter().filter(|found| found.finding.severity > Severity::Note)
}

pub(super) fn describe(FileFinding { file, finding, .. }: &FileFinding) -> String {
    let detail = finding.detail.as_deref().unwrap_or_default();
    format!("{} at bytes {}..{} of {file}. {detail}", finding.id, finding.position, finding.end())
}

impl<'a> Trial<'a> {
    /// Runs both.
    pub fn of(specimen: &'a Specimen) -> Result<Self, Broken> {
        let has_segment = segments(&specimen.damaged.files).next().is_some();
        let report = match run_check(&specimen.damaged) {
            Ok(report) => Some(report),
            Err(_) if !has_segment => None,
            Err(error) => return Err(Promise::HarmIsFound.broken(format!("check fails: {error}"))),
        };
        let repaired = report.is_some().then(|| specimen.repair(false)).transpose()?;
        Ok(Self { specimen, report, repaired })
    }

    /// Whether `check` exits 0.
    pub fn passes_check(&self) -> bool {
        self.report.as_ref().is_some_and(partition::Report::is_sound)
    }

    /// Every promise that needs no answer from Kafka.
    pub fn against_the_model(&self) -> Result<(), Broken> {
        self.specimen.sound_files_pass()?;
        self.findings_fit_the_damage()?;
        let Some(repaired) = &self.repaired else { return Ok(()) };
        self.specimen.judge_copy(repaired)?;
        self.one_bit_is_mended()
    }

    fn one_bit_is_mended(&self) -> Result<(), Broken> {
        let specimen = self.specimen;
        let Some(batch) = specimen.struck().next().filter(|_| specimen.damage.len() == 1) else {
            return Ok(());
        };
        let (before, after) =
            (&specimen.sound.files[&batch.file], specimen.damaged.files.get(&batch.file));
        let Some(after) = after.filter(|after| after.len() == before.len()) else { return Ok(()) };
        let bits: u32 = before.iter().zip(after).map(|(old, new)| (old ^ new).count_ones()).sum();
        let under_crc = if batch.magic == 2 { 17 } else { 12 }..batch.size;
        if bits != 1 || !specimen.is_struck_within(batch, under_crc) {
            return Ok(());
        }
        let mended = specimen.repair(true)?;
        let is_whole =
            |log: &Vec<u8>| before.starts_with(log) && log.len() >= batch.position + batch.size;
        let holds = mended.directory.files.get(&batch.file).is_some_and(is_whole);
        Promise::OneBitIsMended.require(holds && mended.report.lost_nothing(), || {
            format!("asked to mend bits, repair gives {:?}", mended.report)
        })
    }
}

impl Specimen {
    fn sound_files_pass(&self) -> Result<(), Broken> {
        let report = run_check(&self.sound).map_err(|error| Promise::NoFalseAlarm.broken(error))?;
        // An open segment may have a note about its zeros.
        let alarm = problems(&report).next();
        let alarm = alarm.or(report.findings.first().filter(|_| self.sound.is_stopped()));
        Promise::NoFalseAlarm.forbid(alarm.map(|it| format!("before the damage: {}", describe(it))))
    }

    /// Repairs, and answers each refusal with the truth.
    fn repair(&self, mend_bits: bool) -> Result<Repaired, Broken> {
        let input = in_memory(&self.damaged);
        let mut options = repair::Options { mend_bits, ..Default::default() };
        let mut undecided: Vec<Undecided> = Vec::new();
        loop {
            let mut copy = repair::Copy::default();
            match repair::repair(&input, &options, &mut copy) {
                Ok(report) => {
                    let repair::Copy { files, set_aside } = copy;
                    let directory = self.put_in_place(files, &report);
                    return Ok(Repaired { directory, report, set_aside, undecided });
                }
                Err(repair::Error::Undecided(all))
                    if !all.iter().all(|it| undecided.contains(it)) =>
                {
                    for one in all {
                        let outcome = self.outcome(&one)?;
                        options.decisions.push((one.producer_id, one.first_offset, outcome));
                        undecided.push(one);
                    }
                }
                Err(error) => {
                    let given = &options.decisions;
                    return Err(
                        Promise::RefusalIsNeeded.broken(format!("{error}; given {given:?}"))
                    );
                }
            }
        }
    }

    /// What became of the transaction that `repair` asks about.
    fn outcome(&self, asked: &Undecided) -> Result<Outcome, Broken> {
        let needless = |why| Promise::RefusalIsNeeded.broken(format!("{why}: {asked:?}"));
        let mut own = self.batches.iter().filter(|it| it.producer == Some(asked.producer_id));
        let batch = own.clone().find(|it| !it.marker && it.last_offset >= asked.first_offset);
        let batch = batch.ok_or_else(|| needless("there is no such transaction"))?;
        let marker = own.find(|it| it.marker && it.transaction == batch.transaction);
        let mut indexes = self.sound.files.keys().filter(|name| name.ends_with(".txnindex"));
        if self.struck().next().is_none()
            && self.damage.len() == 1
            && self.is_untouched(&batch.file)
            && batch.fate != Fate::Open
        {
            return Err(needless("no batch is damaged"));
        }
        if batch.fate == Fate::Aborted
            && marker.is_some()
            && indexes.all(|it| self.is_untouched(it))
        {
            return Err(needless("a sound transaction index tells"));
        }
        Ok(match batch.fate {
            Fate::Committed => Outcome::Commit,
            Fate::Aborted => Outcome::Abort,
            Fate::Open => Outcome::Open,
            Fate::Plain => return Err(needless("it is no transaction")),
        })
    }

    /// A copy cannot mend the files around it, so the user does where the report says so.
    fn put_in_place(&self, files: partition::Files, report: &repair::Report) -> Directory {
        let mut directory = Directory { files, log_dir: self.damaged.log_dir.clone() };
        let is_named = |name: &str| report.doubts.iter().any(|doubt| doubt.contains(name));
        let corrected = self.sound.log_dir.iter().filter(|(name, _)| is_named(name));
        directory.log_dir.extend(corrected.map(|(name, bytes)| (name.clone(), bytes.clone())));
        let metadata = "partition.metadata";
        if is_named(metadata) {
            directory.files.insert(metadata.into(), self.sound.files[metadata].clone());
        }
        directory
    }

    /// Whether only a checkpoint shows this, which `repair` could not read and the user put back.
    fn was_out_of_sight(&self, found: &FileFinding) -> bool {
        let is_gap = found.finding.kind == FindingKind::Condition(Condition::OffsetsMissing);
        let lost_a_batch = self.struck().any(|batch| self.is_gone_unseen(batch));
        (is_gap && lost_a_batch && !self.is_untouched(CLEANER))
            || (found.file == EPOCHS && !self.is_untouched(LOG_START) && !self.is_untouched(EPOCHS))
    }

    fn judge_copy(&self, repaired: &Repaired) -> Result<(), Broken> {
        let report = run_check(&repaired.directory);
        let report = report.map_err(|error| Promise::CopyPassesCheck.broken(error))?;
        let problem = problems(&report).find(|found| !self.was_out_of_sight(found));
        Promise::CopyPassesCheck.forbid(problem.map(describe))?;
        let answer = reader::read(&repaired.directory);
        self.copy_holds_the_records(repaired, &answer)?;
        self.dropped_bytes_are_kept(repaired, &answer)
    }
}

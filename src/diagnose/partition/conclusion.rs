//! Makes the report of a surveyed partition, and looks again if a broker rearranged it meanwhile.

use std::io;
use std::sync::Arc;

use super::analysis::{Analysis, Subject};
use super::inventory::Inventory;
use super::pool::Surveyed;
use super::segment::Segment;
use super::surroundings::LogDirectory;
use super::{Directory, Options, Report, restart, seek, survey};
use crate::diagnose::Reader;

const MAX_ATTEMPTS: usize = 6;

pub fn report(
    directory: &dyn Directory,
    surveyed: io::Result<Surveyed>,
    options: &Options,
    reader: &mut Reader<'_>,
) -> Report {
    settle(directory, surveyed, options, reader)
        .unwrap_or_else(|error| Report { unreadable: vec![error], ..Report::default() })
}

fn settle(
    directory: &dyn Directory,
    mut surveyed: io::Result<Surveyed>,
    options: &Options,
    reader: &mut Reader<'_>,
) -> io::Result<Report> {
    let mut earlier = Report::default();
    for attempt in 1..=MAX_ATTEMPTS {
        let (before, allowance, report) = match surveyed {
            Ok(Surveyed { inventory, segments, allowance }) => {
                let subject = Subject {
                    directory,
                    inventory: &inventory,
                    is_compacted: options.compacted,
                    decide: &|_, _| None,
                };
                let report = conclude(subject, segments, reader);
                (Some(inventory), allowance, report)
            }
            Err(error) => {
                (None, Default::default(), Report { unreadable: vec![error], ..Report::default() })
            }
        };
        let recurs = |found| earlier.problems().take(100).any(|other| other == found);
        let is_stopped = before.as_ref().is_some_and(|it| it.around.stopped_cleanly == Some(true));
        if report.is_sound()
            || is_stopped
            || (report.unreadable.is_empty() && report.problems().take(100).any(recurs))
        {
            return Ok(report);
        }
        let now = LogDirectory::read(directory, &[])
            .and_then(|above| Inventory::take(directory, &above, reader));
        let is_unchanged = match (&before, &now) {
            (Some(before), Ok(now)) => !before.was_rearranged(now),
            (None, Err(_)) => attempt > 1,
            _ => false,
        };
        if is_unchanged {
            return Ok(report);
        }
        earlier = report;
        surveyed = now.map(|inventory| {
            let mut segments = Vec::from_iter(inventory.segments.iter().map(|_| None));
            for at in inventory.selected(directory) {
                segments[at] =
                    Some(survey::survey(directory, &inventory, at, false, &allowance, reader));
            }
            Surveyed { inventory: Arc::new(inventory), segments, allowance }
        });
    }
    Err(io::Error::other(
        "its segments kept changing while they were read; try again, or use a copy",
    ))
}

/// Analyses each series of segments that could be read.
fn conclude(
    subject: Subject<'_>,
    segments: Vec<Option<io::Result<Segment>>>,
    reader: &mut Reader<'_>,
) -> Report {
    let (mut report, mut series) = (Report::default(), Vec::new());
    let count = segments.len();
    for (at, segment) in segments.into_iter().chain([None]).enumerate() {
        match segment {
            Some(Ok(segment)) => {
                report.read += segment.read;
                series.push(segment);
                continue;
            }
            Some(Err(error)) => report.unreadable.push(error),
            None => {}
        }
        if !series.is_empty() || count == 0 {
            let added = add_series(
                &mut report,
                subject,
                at - series.len(),
                std::mem::take(&mut series),
                reader,
            );
            report.unreadable.extend(added.err());
        }
    }
    if !report.unreadable.is_empty() {
        report.findings.iter_mut().for_each(|found| found.finding.seek_to = None);
    }
    report
}

fn add_series(
    report: &mut Report,
    subject: Subject<'_>,
    place: usize,
    series: Vec<Segment>,
    reader: &mut Reader<'_>,
) -> io::Result<()> {
    let analysis = Analysis::new(subject, place, series, reader)?;
    if analysis.segments.is_empty() {
        let is_new = subject.inventory.is_being_created();
        return if is_new { Ok(()) } else { Err(io::Error::other("it holds no segment")) };
    }
    let mut part = Report { findings: analysis.findings(subject.inventory), ..Report::default() };
    if !part.is_sound() {
        report.findings.iter_mut().for_each(|found| found.finding.seek_to = None);
        if analysis.is_whole {
            report.restart = restart::predict(&analysis, subject)?;
        }
        seek::advise(&mut part.findings, &analysis, report.restart.as_ref(), subject)?;
    }
    report.findings.append(&mut part.findings);
    report.log_end = analysis.successor.is_none().then(|| analysis.log_end());
    Ok(())
}

//! A known-findings file on an engine: which of its entries still fail, and which of a script's findings they are.

use std::path::Path;

use mvcheck_reports::{
    Finding, FindingKind, Fingerprint, Grouping, Known, KnownFinding, Replay, Run, counted, is_history,
};
use mvcheck_sim::{Conclusion, Database, Diagnosis, Failure, Steering, Triage};
use mvcheck_sql::Dialect;

use crate::confirm::{Recurrence, replay};
use crate::interrupt;
use crate::report::{Statistics, diagnosis_of, engine_of, finding, fingerprint_of, shrunk_finding};
use crate::workers::Workers;

pub fn read(path: &Path) -> Result<Known, String> {
    let text = mvcheck_slt::read_text(path).map_err(|error| error.to_string())?;
    let known = Known::parse(&path.to_string_lossy(), &text).map_err(|error| error.to_string())?;
    for entry in &known.entries {
        let diagnosis = entry.fingerprint().as_ref().map(diagnosis_of).transpose();
        diagnosis.map_err(|error| format!("{}: in the entry {}: {error}", path.display(), entry.name))?;
    }
    Ok(known)
}

/// What must be said of the entries that cover nothing.
pub fn warning(known: &Known, path: &Path) -> Option<String> {
    let patterns = known.entries.iter().filter(|entry| entry.repro.is_none()).count();
    (patterns > 0).then(|| {
        format!(
            "{} has {} with no repro, which will cover nothing until `mvcheck known DIR --update {0}` has given it one",
            path.display(),
            counted(patterns, "pattern"),
        )
    })
}

pub fn steering(known: &Known) -> Steering {
    Steering::around(&Vec::from_iter(known.entries.iter().filter_map(|it| diagnosis_of(&it.fingerprint()?).ok())))
}

/// A known-findings file, after its repros have been run on the engine.
#[derive(Clone, Debug, Default)]
pub struct Replayed {
    /// Without the entries that no longer fail, since those cover nothing.
    pub open: Known,
    /// One for each open entry that has cures, as it has just failed.
    pub findings: Vec<Finding>,
    /// What a report is to say of the replays.
    outcomes: Run,
}

impl Replayed {
    pub fn on(workers: &mut Workers, known: Option<&Known>, dialect: Option<Dialect>) -> Self {
        let Some(known) = known else { return Self::default() };
        let profile = workers.profile().clone();
        let mut outcomes = Run::new(engine_of(profile.summary()));
        // A saved history cannot be run again, so its entry is trusted on its own engine.
        let is_script = |entry: &&KnownFinding| entry.repro.as_ref().is_some_and(|repro| !is_history(repro));
        let entries: Vec<&KnownFinding> = known.entries.iter().filter(is_script).collect();
        let replays = workers.map(&entries, |engine, entry| {
            let recurrence = replay(engine, &as_finding(entry), dialect);
            let learnt = match &recurrence {
                Recurrence::Fails(failure) if entry.cures.is_none() => first_diagnosis(engine, failure),
                _ => None,
            };
            (recurrence, learnt)
        });

        let mut findings = Vec::new();
        for (entry, (recurrence, learnt)) in entries.into_iter().zip(replays) {
            outcomes.fingerprints.extend(learnt.clone().map(|it| (entry.name.clone(), it)));
            let (outcome, note) = match recurrence {
                Recurrence::Fails(failure) => {
                    if let Some(Ok(diagnosis)) = learnt.or(entry.fingerprint()).as_ref().map(diagnosis_of) {
                        let example = shrunk_finding(&failure, Some(&diagnosis), None, &profile);
                        let Fingerprint { rule, kind, signature, .. } = fingerprint_of(&diagnosis);
                        let title = entry.title.clone();
                        findings.push(Finding { rule, kind, signature, title, confirmed: Some(true), ..example });
                    }
                    (Replay::StillFails, None)
                }
                Recurrence::Gone if !entry.is_of(&outcomes.engine) => {
                    (Replay::Fixed, Some(format!("is of {}, and does not fail here", entry.engine)))
                }
                Recurrence::Gone => (Replay::Fixed, Some("is fixed: its repro no longer fails in that way".into())),
                Recurrence::NotRun(why) => (Replay::NotRun, Some(format!("covers nothing, since {why}"))),
            };
            outcomes.known.insert(entry.name.clone(), outcome);
            outcomes.notes.extend(note.map(|note: String| format!("the known finding {} {note}", entry.label())));
        }
        if let count @ 1.. = outcomes.fingerprints.len() {
            outcomes.notes.insert(format!(
                "the cures of {} were found on this build, which may have new defects; `mvcheck known --update` stores them",
                counted(count, "known finding")
            ));
        }
        Self { open: known.open_in(&outcomes), findings, outcomes }
    }

    /// Records the replays, and examines the findings of scripts, which no campaign has.
    pub fn complete(&self, workers: &mut Workers, statistics: &mut Statistics, dialect: Option<Dialect>) {
        statistics.earlier.merge(self.outcomes.clone());
        let seen: Vec<Diagnosis> = self.findings.iter().filter_map(|it| diagnosis_of(it.defect()?).ok()).collect();
        let conclusions = workers.map(&statistics.findings, |engine, finding| {
            let is_due = finding.grouping == Grouping::Features && !seen.is_empty() && can_be_examined(finding.kind);
            match is_due.then(|| replay(engine, finding, dialect)) {
                Some(Recurrence::Fails(failure)) => examine(engine, &seen, &failure),
                _ => Vec::new(),
            }
        });
        let profile = workers.profile();
        let mut hidden = Vec::new();
        for (found, conclusions) in statistics.findings.iter_mut().zip(conclusions) {
            let mut findings = conclusions.into_iter().map(|conclusion| match conclusion {
                Conclusion::Seen(index) => self.findings[index].clone(),
                Conclusion::Shrunk(failure, diagnosis) => shrunk_finding(&failure, diagnosis.as_ref(), None, profile),
                Conclusion::Unexamined(failure) => finding(&failure, failure.features(), None, profile),
            });
            if let Some(own) = findings.next() {
                found.fingerprint = own.fingerprint;
            }
            hidden.extend(findings);
        }
        statistics.findings.extend(hidden);
    }
}

/// A deviation needs no experiment, and each on a hang would cost a whole deadline.
fn can_be_examined(kind: FindingKind) -> bool {
    !matches!(kind, FindingKind::Deviation | FindingKind::Hang)
}

/// An engine that is lost leaves the failure unexamined, and the run reports that loss by itself.
fn examine(engine: &mut Database, seen: &[Diagnosis], failure: &Failure) -> Vec<Conclusion> {
    Triage::new(engine, seen, &mut |_| !interrupt::requested()).examine(failure.clone()).unwrap_or_default()
}

fn first_diagnosis(engine: &mut Database, failure: &Failure) -> Option<Fingerprint> {
    let is_due = can_be_examined(crate::report::kind_of(failure.violation.kind));
    match is_due.then(|| examine(engine, &[], failure))?.first()? {
        Conclusion::Shrunk(_, diagnosis) => diagnosis.as_ref().map(fingerprint_of),
        _ => None,
    }
}

fn as_finding(entry: &KnownFinding) -> Finding {
    let KnownFinding { rule, kind, signature, repro, file, .. } = entry.clone();
    Finding { rule, kind, signature, script: repro.unwrap_or_default(), replay_file: file, ..Finding::default() }
}

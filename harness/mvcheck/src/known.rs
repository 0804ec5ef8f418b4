//! Which findings a run may have and still pass.

use std::collections::BTreeMap;
use std::path::Path;

use mvcheck_reports::{
    Finding, FindingKind, Folded, Grouping, Known, KnownFinding, Pattern, Replay, Run, Shape, is_history,
};
use mvcheck_sim::{Feature, Features};
use mvcheck_sql::Dialect;

use crate::confirm::{Recurrence, replay};
use crate::report::{engine_of, finding};
use crate::workers::Workers;

pub fn read(path: &Path) -> Result<Known, String> {
    let text = mvcheck_slt::read_text(path).map_err(|error| error.to_string())?;
    Known::parse(&path.to_string_lossy(), &text).map_err(|error| error.to_string())
}

pub fn warnings(known: &Known, path: &Path) -> impl Iterator<Item = String> {
    let blanket = known.patterns.iter().filter(|pattern| pattern.features.is_empty());
    blanket.map(|Pattern { line, rule, kind, .. }| {
        format!(
            "warning: {}:{line} has no features, and so hides every {kind} finding of {rule}; \
             `mvcheck known` writes entries that cover one defect each",
            path.display()
        )
    })
}

/// A known-findings file, after its repros have been run on the engine.
#[derive(Clone, Debug, Default)]
pub struct Replayed {
    /// Without the entries that no longer fail, since those cover nothing.
    pub open: Known,
    /// One for each open entry, as it has just failed.
    pub findings: Vec<Finding>,
    outcomes: BTreeMap<String, Replay>,
    notes: Vec<String>,
}

impl Replayed {
    pub fn on(workers: &mut Workers, known: Option<&Known>, dialect: Option<Dialect>) -> Self {
        let Some(Known { entries, patterns }) = known else { return Self::default() };
        let profile = workers.profile().clone();
        let mut replayed = Self::default();
        replayed.open.patterns.clone_from(patterns);
        // A race cannot be replayed, so its entry is trusted on its own engine.
        let (races, entries): (Vec<_>, Vec<_>) = entries.iter().cloned().partition(|entry| is_history(&entry.repro));
        replayed.open.entries.extend(races.into_iter().filter(|entry| entry.is_of(&engine_of(profile.summary()))));
        let recurrences = workers.map(&entries, |engine, entry| replay(engine, &as_finding(entry), dialect));
        for (entry, recurrence) in entries.iter().zip(recurrences) {
            let (outcome, note) = match recurrence {
                Recurrence::Fails(failure) => {
                    let Finding { rule, kind, signature, features, title, folded, grouping, .. } = as_finding(entry);
                    let example =
                        Finding { confirmed: Some(true), ..finding(&failure, Features::new(), None, &profile) };
                    replayed.findings.push(Finding {
                        rule,
                        kind,
                        signature,
                        features,
                        title,
                        folded,
                        grouping,
                        ..example
                    });
                    replayed.open.entries.push(entry.clone());
                    (Replay::StillFails, None)
                }
                Recurrence::Gone if !entry.is_of(&engine_of(profile.summary())) => {
                    (Replay::Fixed, Some(format!("is of {}, and does not fail here", entry.engine)))
                }
                Recurrence::Gone => (Replay::Fixed, Some("is fixed: its repro no longer fails in that way".into())),
                Recurrence::NotRun(why) => (Replay::NotRun, Some(format!("covers nothing, since {why}"))),
            };
            replayed.outcomes.insert(entry.name.clone(), outcome);
            replayed.notes.extend(note.map(|note: String| format!("the known finding {} {note}", entry.label())));
        }
        replayed
    }

    pub fn record_in(&self, run: &mut Run) {
        run.known.clone_from(&self.outcomes);
        run.notes.extend(self.notes.iter().cloned());
    }
}

fn as_finding(entry: &KnownFinding) -> Finding {
    let Shape { rule, kind, signature, features } = entry.shape();
    let folded = |Shape { rule, kind, signature, features }| Folded {
        rule,
        kind: Some(kind),
        signature,
        features,
        ..Folded::default()
    };
    Finding {
        rule,
        kind,
        signature,
        features,
        title: entry.title.clone(),
        folded: entry.also.iter().cloned().map(folded).collect(),
        grouping: Grouping::Conditions,
        script: entry.repro.clone(),
        replay_file: entry.file.clone(),
        ..Finding::default()
    }
}

/// A defect ends its scenario and hides whatever lies behind it, so most scenarios leave out one feature of each list.
pub fn to_avoid(known: &Known) -> Vec<Features> {
    let patterns = known.patterns.iter().filter(|pattern| pattern.kind != FindingKind::Deviation);
    let listed = patterns.map(|pattern| pattern.features.iter().map(|it| Feature::of_stored(it)).collect());
    listed.chain(conditions_of(known.entries.iter().flat_map(KnownFinding::shapes))).collect()
}

pub fn conditions_of(shapes: impl Iterator<Item = Shape>) -> impl Iterator<Item = Features> {
    let hiding = shapes.filter(|shape| shape.kind != FindingKind::Deviation);
    hiding.map(|shape| {
        shape
            .features
            .iter()
            .filter(|feature| !shape.met_by(feature).is_empty())
            .map(|it| Feature::of_stored(it))
            .collect()
    })
}

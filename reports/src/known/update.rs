//! `mvcheck known`: brings a file up to date with a report, in place, so that people's comments stay.

use toml_edit::{ArrayOfTables, Item, Table};

use super::file::{EMPTY, ENTRIES, read, write};
use super::{KnownError, KnownFinding, format_1};
use crate::report::Report;
use crate::results::engine::EngineId;
use crate::results::finding::Finding;
use crate::results::run::Replay;

/// A file's new text, and the names of the entries that have changed.
#[derive(Debug, Default)]
pub struct KnownUpdate {
    pub text: String,
    pub added: Vec<String>,
    /// These have gained their repro, or their cures.
    pub completed: Vec<String>,
    pub fixed: Vec<String>,
}

/// Adds the findings that are not marked as known, and takes out what the run found fixed. `None` is an empty file.
pub fn update(file: &str, text: Option<&str>, report: &Report) -> Result<KnownUpdate, KnownError> {
    let (mut document, entries) = read(file, text.unwrap_or(EMPTY))?;
    let tables = document.remove(ENTRIES).and_then(|item| item.into_array_of_tables().ok()).unwrap_or_default();
    let mut entries: Vec<(KnownFinding, Table)> = entries.into_iter().zip(tables).collect();
    let mut update = KnownUpdate::default();

    entries.retain(|(entry, _)| {
        // A run on another engine says nothing of it.
        let replays = report.runs.iter().filter(|run| entry.is_of(&run.engine)).map(|run| run.known.get(&entry.name));
        let is_fixed = replays.max().flatten() == Some(&Replay::Fixed);
        update.fixed.extend(is_fixed.then(|| entry.name.clone()));
        !is_fixed
    });
    for (entry, table) in entries.iter_mut().filter(|(entry, _)| entry.cures.is_none()) {
        let mut runs = report.runs.iter().filter(|run| entry.is_of(&run.engine));
        if let Some(fingerprint) = runs.find_map(|run| run.fingerprints.get(&entry.name)) {
            write(&entry.clone().with(fingerprint.clone()), table);
            update.completed.push(entry.name.clone());
        }
    }
    for (run, finding) in report.findings().into_iter().filter(|(_, finding)| !finding.known) {
        let mut new = entry_of(finding, &run.engine);
        match entries.iter_mut().find(|(entry, _)| entry.repro.is_none() && format_1::matches(entry, finding)) {
            Some((pattern, table)) => {
                let title = if pattern.title.is_empty() { new.title } else { pattern.title.clone() };
                *pattern = KnownFinding { name: pattern.name.clone(), link: pattern.link.clone(), title, ..new };
                write(pattern, table);
                update.completed.push(pattern.name.clone());
            }
            None => {
                while entries.iter().any(|(other, _)| other.name == new.name) {
                    new.name.push_str("-again");
                }
                let mut table = Table::new();
                write(&new, &mut table);
                update.added.push(new.name.clone());
                entries.push((new, table));
            }
        }
    }
    document[ENTRIES] = Item::ArrayOfTables(ArrayOfTables::from_iter(entries.into_iter().map(|(_, table)| table)));
    Ok(KnownUpdate { text: document.to_string(), ..update })
}

fn entry_of(finding: &Finding, engine: &EngineId) -> KnownFinding {
    let entry = KnownFinding {
        name: finding.file_stem(engine),
        title: finding.title.clone(),
        engine: engine.to_string(),
        rule: finding.rule.clone(),
        kind: finding.kind,
        signature: finding.signature.clone(),
        conditions: finding.features.clone(),
        repro: Some(finding.script.clone()),
        file: finding.replay_file.clone(),
        ..KnownFinding::default()
    };
    finding.fingerprint.clone().into_iter().fold(entry, KnownFinding::with)
}

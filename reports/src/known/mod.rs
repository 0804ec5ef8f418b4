//! Known findings: defects that are reported, and do not fail the run. This is their file, and triage says what each
//! entry covers.

mod file;
mod format_1;
mod update;

use serde::Deserialize;

use crate::results::engine::EngineId;
use crate::results::finding::{FindingKind, Fingerprint};
use crate::results::run::{Replay, Run};

pub use update::{KnownUpdate, update};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Known {
    pub entries: Vec<KnownFinding>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFinding {
    pub name: String,
    pub title: String,
    /// Where the defect is tracked.
    pub link: Option<String>,
    /// Where it was found.
    #[serde(default)]
    pub engine: String,
    pub rule: String,
    pub kind: FindingKind,
    #[serde(default)]
    pub signature: String,
    pub mistake: Option<String>,
    pub cures: Option<Vec<String>>,
    /// The finding's features, if it has no cures.
    #[serde(default)]
    pub conditions: Vec<String>,
    /// `None` for a pattern of format 1, which covers nothing.
    pub repro: Option<String>,
    /// The user's script, if only its own literal results show the failure.
    pub file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct KnownError {
    file: String,
    line: usize,
    message: String,
}

/// A line, and what is wrong with it.
type Problem = (usize, String);

impl Known {
    /// `file` is for messages.
    pub fn parse(file: &str, text: &str) -> Result<Self, KnownError> {
        Ok(Self { entries: file::read(file, text)?.1 })
    }

    /// The entries whose repros failed in this run, with what the run found out about them. One that was not replayed
    /// is trusted on its own engine.
    pub fn open_in(&self, run: &Run) -> Self {
        let is_open = |entry: &&KnownFinding| match run.known.get(&entry.name) {
            Some(replay) => *replay == Replay::StillFails,
            None => entry.repro.is_some() && entry.is_of(&run.engine),
        };
        let completed = |entry: &KnownFinding| match (&entry.cures, run.fingerprints.get(&entry.name)) {
            (None, Some(fingerprint)) => entry.clone().with(fingerprint.clone()),
            _ => entry.clone(),
        };
        Self { entries: self.entries.iter().filter(is_open).map(completed).collect() }
    }
}

impl KnownFinding {
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        let Self { rule, kind, signature, mistake, cures, .. } = self.clone();
        Some(Fingerprint { rule, kind, signature, mistake, cures: cures? })
    }

    fn with(self, Fingerprint { rule, kind, signature, mistake, cures }: Fingerprint) -> Self {
        Self { rule, kind, signature, mistake, cures: Some(cures), conditions: Vec::new(), ..self }
    }

    /// Its name, and where it is tracked.
    pub fn label(&self) -> String {
        self.link.as_ref().map_or_else(|| self.name.clone(), |link| format!("{} ({link})", self.name))
    }

    /// On any version of it.
    pub fn is_of(&self, engine: &EngineId) -> bool {
        self.engine == engine.name || self.engine.starts_with(&format!("{} ", engine.name))
    }
}

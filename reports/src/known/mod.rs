//! Known findings: defects that are reported, and do not fail the run.

mod file;
mod format_1;

use serde::Deserialize;

use crate::merging::shape::Shape;
use crate::report::Report;
use crate::results::engine::EngineId;
use crate::results::finding::{Finding, FindingKind, Grouping};
use crate::results::run::{Replay, Run};

pub use file::{KnownUpdate, update};
pub use format_1::Pattern;

/// A file has either entries, or in format 1 patterns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Known {
    pub entries: Vec<KnownFinding>,
    pub patterns: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFinding {
    pub name: String,
    pub title: String,
    /// Where the defect is tracked.
    pub link: Option<String>,
    /// Where it was found.
    pub engine: String,
    pub rule: String,
    pub kind: FindingKind,
    pub signature: String,
    pub conditions: Vec<String>,
    /// The other shapes that have been attributed to it.
    #[serde(default)]
    pub also: Vec<Shape>,
    pub repro: String,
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

impl Known {
    /// `file` is for messages.
    pub fn parse(file: &str, text: &str) -> Result<Self, KnownError> {
        let known = if file::is_toml(text) {
            file::parse(text).map(|entries| Self { entries, ..Self::default() })
        } else {
            format_1::parse(text).map(|patterns| Self { patterns, ..Self::default() })
        };
        known.map_err(|(line, message)| KnownError { file: file.into(), line, message })
    }

    /// The entries whose repros failed in this run. One that was not replayed is trusted on its own engine.
    pub fn open_in(&self, run: &Run) -> Self {
        let is_open = |entry: &&KnownFinding| match run.known.get(&entry.name) {
            Some(replay) => *replay == Replay::StillFails,
            None => entry.is_of(&run.engine),
        };
        Self { entries: self.entries.iter().filter(is_open).cloned().collect(), patterns: self.patterns.clone() }
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        self.entry_for(finding).is_some() || self.patterns.iter().any(|pattern| pattern.matches(finding))
    }

    fn entry_for(&self, finding: &Finding) -> Option<&KnownFinding> {
        let mut covering = self.entries.iter().filter(|entry| entry.covers(finding));
        covering.clone().find(|entry| entry.shape() == finding.shape()).or(covering.next())
    }

    /// Marks each of the report's findings as known or not.
    pub fn mark(&self, report: &mut Report) {
        for run in &mut report.runs {
            let open = self.open_in(run);
            for finding in &mut run.findings {
                finding.known = open.covers(finding);
                finding.known_as = open.entry_for(finding).map(KnownFinding::label);
            }
        }
    }

    /// The patterns that match nothing in the report: fixed, or not reached by this run.
    pub fn unseen(&self, report: &Report) -> Vec<&Pattern> {
        let findings = report.findings();
        self.patterns.iter().filter(|pattern| !findings.iter().any(|(_, finding)| pattern.matches(finding))).collect()
    }
}

impl KnownFinding {
    fn of(finding: &Finding, engine: &EngineId) -> Self {
        Self {
            name: finding.file_stem(engine),
            title: finding.title.clone(),
            link: None,
            engine: engine.to_string(),
            rule: finding.rule.clone(),
            kind: finding.kind,
            signature: finding.signature.clone(),
            conditions: finding.features.clone(),
            also: finding.other_shapes().map(|(shape, _)| shape).collect(),
            repro: finding.script.clone(),
            file: finding.replay_file.clone(),
        }
    }

    pub fn shape(&self) -> Shape {
        let Self { rule, kind, signature, conditions, .. } = self;
        Shape { rule: rule.clone(), kind: *kind, signature: signature.clone(), features: conditions.clone() }
    }

    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        [self.shape()].into_iter().chain(self.also.clone())
    }

    /// Its name, and where it is tracked.
    pub fn label(&self) -> String {
        self.link.as_ref().map_or_else(|| self.name.clone(), |link| format!("{} ({link})", self.name))
    }

    /// On any version of it.
    pub fn is_of(&self, engine: &EngineId) -> bool {
        self.engine == engine.name || self.engine.starts_with(&format!("{} ", engine.name))
    }

    /// Only shrinking shows what a failure needs, so one that was not shrunk must be just the same.
    fn covers(&self, finding: &Finding) -> bool {
        let found = finding.shape();
        self.shapes().any(|shape| match finding.grouping {
            _ if finding.kind == FindingKind::Deviation && shape.rule == found.rule && finding.seed.is_some() => {
                shape.kind == found.kind
            }
            Grouping::Conditions => shape.explains(&found),
            Grouping::Features | Grouping::Rule => shape.is_same_as(&found),
        })
    }
}

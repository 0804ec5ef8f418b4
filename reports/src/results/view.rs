//! What became of each view of a user's script or schema.

use serde::{Deserialize, Serialize};

use crate::text::{counted, grouped};

/// Where shards disagree, the later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ViewState {
    /// The engine declined it.
    Refused,
    #[default]
    Unchecked,
    /// With the engine's own answer to its query.
    Compared,
    /// Compared with the model, or with a script's literal results.
    Judged,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViewResult {
    pub name: String,
    /// Where it is created.
    pub file: String,
    pub line: usize,
    /// Which statement of its script that is, from 1.
    pub statement: usize,
    pub state: ViewState,
    pub checks: u64,
    pub nonempty_checks: u64,
    /// The reads of it, how many of those were compared with nothing, and why one was.
    #[serde(default)]
    pub reads: u64,
    #[serde(default)]
    pub unjudged_reads: u64,
    #[serde(default)]
    pub why_unjudged: Option<String>,
    /// Why it is refused or unchecked.
    pub reason: Option<String>,
    /// The run may pass without a check of it.
    pub allowed: bool,
    /// In how many scenarios it broke a law.
    #[serde(default)]
    pub wrong: u64,
    /// It once differed from a query whose result is not definite, so its other checks prove nothing.
    #[serde(default)]
    pub is_doubtful: bool,
    /// As the user's schema has it.
    #[serde(default)]
    pub definition: Option<String>,
}

impl ViewResult {
    pub fn is_checked(&self) -> bool {
        self.state >= ViewState::Compared
    }

    /// A view most of whose reads were not judged is unchecked. Only the whole run can tell.
    pub fn final_state(&self) -> ViewState {
        if self.is_checked() && self.unjudged_reads > self.reads / 2 { ViewState::Unchecked } else { self.state }
    }

    /// As it is to be shown.
    pub(crate) fn concluded(&self) -> Self {
        if self.final_state() == self.state {
            return self.clone();
        }
        let share = format!("{} of {}", grouped(self.unjudged_reads), counted(self.reads, "read"));
        let why = self.why_unjudged.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        Self { state: self.final_state(), reason: Some(format!("{share} were not judged{why}")), ..self.clone() }
    }

    /// Its checks, or why it has none.
    pub(crate) fn details(&self) -> String {
        let checks = format!("{}, {} not empty", counted(self.checks, "check"), grouped(self.nonempty_checks));
        let allowed = if self.allowed { "allowed: " } else { "" };
        let checks =
            if self.wrong > 0 { format!("wrong in {}; {checks}", counted(self.wrong, "scenario")) } else { checks };
        match &self.reason {
            Some(reason) if self.checks > 0 || self.wrong > 0 => format!("{checks}; {allowed}{reason}"),
            Some(reason) => format!("{allowed}{reason}"),
            None if self.state == ViewState::Compared => format!("{checks}, against the engine's own answer"),
            None => checks,
        }
    }

    pub fn prevents_pass(&self) -> bool {
        self.final_state() < ViewState::Compared && !self.allowed
    }
}

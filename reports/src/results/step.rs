//! The steps of a finding, as a reader with only a SQL client would take them.

use serde::{Deserialize, Serialize};

use crate::text::one_line;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListedStep {
    /// Given only if the finding has several.
    pub connection: Option<String>,
    /// With its semicolon. It is empty for a step that is not SQL.
    pub sql: String,
    /// What to do, or to expect, besides.
    pub remark: String,
}

impl ListedStep {
    /// As a line of a SQL script. Neither the connection nor the remark can leave its comment.
    pub fn text(&self) -> String {
        let safe = |name: &String| name.replace(|c: char| !c.is_alphanumeric(), "_");
        let mark = self.connection.as_ref().map(|name| format!("/* {} */ ", safe(name))).unwrap_or_default();
        match (self.sql.as_str(), one_line(&self.remark).as_str()) {
            (sql, "") => format!("{mark}{sql}"),
            ("", remark) => format!("{mark}-- {remark}"),
            (sql, remark) => format!("{mark}{sql}  -- {remark}"),
        }
    }
}

/// A step on a finding's timeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimelineEvent {
    /// Simulated, from the scenario's start.
    pub second: i64,
    /// A connection, a job, the clock or the faults.
    pub lane: String,
    /// The step as a script has it, and then ` → ` and its `ending`.
    pub text: String,
    #[serde(default)]
    pub actor: Actor,
    #[serde(default)]
    pub step: ListedStep,
    /// One word, unless the step simply succeeded.
    #[serde(default)]
    pub ending: Option<String>,
    /// The lanes that are in a transaction after it, or whose step is waiting.
    #[serde(default)]
    pub busy: Vec<String>,
}

/// Lanes stand in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Actor {
    #[default]
    Client,
    Job,
    Clock,
    Faults,
}

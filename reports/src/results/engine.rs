//! The engine that a run tested.

use std::fmt;

use serde::{Deserialize, Serialize};

const EMBEDDED: &str = "sqlite";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EngineId {
    #[serde(rename = "engine")]
    pub name: String,
    #[serde(rename = "engine_version")]
    pub version: String,
}

impl EngineId {
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into() }
    }

    /// For people. `--engine sqlite` is mvcheck's own engine, and its findings say nothing of SQLite.
    pub(crate) fn label(&self) -> &str {
        if self.name == EMBEDDED { "the embedded engine" } else { &self.name }
    }

    pub(crate) fn label_with_version(&self) -> String {
        if self.name == EMBEDDED { self.label().into() } else { self.to_string() }
    }

    /// The embedded engine and the model claim to follow the manuals to the letter, so a deviation fails them.
    pub fn is_built_in(&self) -> bool {
        [EMBEDDED, "model"].contains(&self.name.as_str())
    }
}

impl fmt::Display for EngineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.name, self.version).trim_end())
    }
}

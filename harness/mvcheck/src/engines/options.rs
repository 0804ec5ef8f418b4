//! The settings with which any engine is opened.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EngineOptions {
    /// A fault to plant in the embedded engine.
    pub mutant: Option<String>,
    /// Lets a server that mvcheck did not start be sent statements that reach beyond the scratch database.
    pub allow_global: bool,
    /// How long a statement may take before it counts as hung.
    pub deadline: Duration,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self { mutant: None, allow_global: false, deadline: Duration::from_secs(30) }
    }
}

//! The settings with which any engine is opened.

use std::time::Duration;

use mvcheck_sql::profile::built_in;
use mvcheck_sql::{Capability, EngineError, FullProfile, Profile};

#[derive(Clone, Debug)]
pub struct EngineOptions {
    /// A fault to plant in the embedded engine.
    pub mutant: Option<String>,
    /// Lets a server that mvcheck did not start be sent statements that reach beyond the scratch database.
    pub allow_global: bool,
    /// How long a statement may take before it counts as hung.
    pub deadline: Duration,
    /// In place of the engine's own.
    pub profile: Option<FullProfile>,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self { mutant: None, allow_global: false, deadline: Duration::from_secs(30), profile: None }
    }
}

impl EngineOptions {
    /// The chosen profile on this server, or else its dialect's.
    pub(super) fn profile_for_server(&self, server: &Profile) -> Result<FullProfile, EngineError> {
        Ok(self.profile_for(server)?.unwrap_or_else(|| built_in::of(server.dialect).on(server)))
    }

    /// The chosen profile, if there is one, on this engine. Reports then show it beside the engine's version.
    pub(super) fn profile_for(&self, engine: &Profile) -> Result<Option<FullProfile>, EngineError> {
        let Some(chosen) = &self.profile else { return Ok(None) };
        let name = &chosen.summary().name;
        if chosen.dialect != engine.dialect && !engine.has(Capability::AnyDialect) {
            return Err(EngineError::Unsupported(format!(
                "the profile {name}, which is in the {} dialect: {} speaks {}",
                chosen.dialect, engine.name, engine.dialect
            )));
        }
        Ok(Some(chosen.on(engine).with_summary(|summary| {
            if let Some(name) = chosen.name.as_ref().filter(|name| **name != summary.name) {
                summary.version = format!("{} with {name}", summary.version).trim().into();
            }
        })))
    }
}

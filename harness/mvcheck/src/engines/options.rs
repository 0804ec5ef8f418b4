//! The settings with which any engine is opened.

use std::ffi::OsString;
use std::time::Duration;

use mvcheck_sql::{Capability, EngineError, FullProfile, Profile};

use super::release::Release;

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
    /// Of an installable engine, in place of the pinned one.
    pub release: Option<Release>,
    /// Where a JDBC driver's jars are.
    pub classpath: Option<OsString>,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self {
            mutant: None,
            allow_global: false,
            deadline: Duration::from_secs(30),
            profile: None,
            release: None,
            classpath: None,
        }
    }
}

impl EngineOptions {
    /// The profile for a server, which carries its dialect's.
    #[cfg(any(feature = "mysql", feature = "postgres"))]
    pub(super) fn resolve_for_server(&self, server: &Profile) -> Result<FullProfile, EngineError> {
        self.resolve(Some(mvcheck_sql::profile::built_in::of(server.dialect)), server)
    }

    pub(super) fn resolve(&self, carried: Option<&FullProfile>, engine: &Profile) -> Result<FullProfile, EngineError> {
        match &self.profile {
            Some(chosen) if chosen.dialect != engine.dialect && !engine.has(Capability::AnyDialect) => {
                Err(EngineError::Unsupported(format!(
                    "the profile {}, which is in the {} dialect: {} speaks {}",
                    chosen.summary().name,
                    chosen.dialect,
                    engine.name,
                    engine.dialect
                )))
            }
            chosen => Ok(FullProfile::resolve(chosen.as_ref(), carried, engine)),
        }
    }
}

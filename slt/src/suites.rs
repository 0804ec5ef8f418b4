//! The conformance suites, built into the binary.

use mvcheck_sql::FullProfile;

use crate::error::ScriptError;
use crate::read::load::Options;
use crate::script::Script;

/// One file of `suites/`.
#[derive(Clone, Copy, Debug)]
pub struct Suite {
    /// A rule's id, then perhaps an aspect of it: `mlog.update.unchanged`.
    pub name: &'static str,
    pub text: &'static str,
}

impl Suite {
    pub fn script(&self, engine: &str) -> Result<Script, ScriptError> {
        Script::parse(&format!("{}.slt", self.name), self.text, Options::for_engine(engine))
    }

    /// As it is written if the engine can run that, or else in the engine's own terms if it is about laws.
    /// The inner error is what the engine lacks.
    pub fn script_for(&self, profile: &FullProfile) -> Result<Result<Script, String>, ScriptError> {
        let mut script = self.script(&profile.summary().name)?;
        script
            .entries
            .iter_mut()
            .filter_map(|entry| entry.step.action.sql_mut())
            .for_each(|sql| sql.is_portable = true);
        Ok(match script.unmet_need(profile.summary()).or_else(|| script.misfit(profile)) {
            None => Ok(script),
            Some(need) => script.ported_to(profile).ok_or(need),
        })
    }
}

macro_rules! suite {
    ($name:literal) => {
        Suite { name: $name, text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/suites/", $name, ".slt")) }
    };
}

/// Every suite, by name.
pub fn suites() -> &'static [Suite] {
    include!(concat!(env!("OUT_DIR"), "/suites.rs"))
}

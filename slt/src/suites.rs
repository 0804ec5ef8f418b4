//! The conformance suites, built into the binary.

use crate::{Options, Script, ScriptError};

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
}

macro_rules! suite {
    ($name:literal) => {
        Suite {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/suites/", $name, ".slt")),
        }
    };
}

/// Every suite, by name.
pub fn suites() -> &'static [Suite] {
    include!(concat!(env!("OUT_DIR"), "/suites.rs"))
}

//! The systems that mvcheck can test, and how to reach each.
//!
//! An [`EngineSpec`] is what `--engine` names. Each worker thread [opens](EngineSpec::open) its own engine from it,
//! and dropping that engine removes every process, file and database that it made.

// Each server client uses its own part of the shared plumbing.
#![cfg_attr(not(all(feature = "mysql", feature = "postgres")), allow(dead_code, unused_imports))]

mod address;
mod deadline;
mod decode;
mod exec;
mod install;
mod mask;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "mysql")]
mod oceanbase;
#[cfg(feature = "mysql")]
mod olap;
#[cfg(feature = "postgres")]
mod postgres;
mod process;
mod remote;
mod spec;
mod worker;

use std::time::Duration;

use mvcheck_sql::limits::ROWS_MAX;
use mvcheck_sql::{EngineError, Outcome};

pub use address::Address;
pub use exec::{read_answer, read_greeting};
pub use install::{CACHE_VARIABLE, InstallError, install};
pub use mask::mask_passwords;
pub use spec::{EngineSpec, SpecError};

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

/// A result that is too long to judge sets its scenario aside. It is no fault of the engine's.
fn within_limits(outcome: Outcome) -> Result<Outcome, EngineError> {
    match outcome {
        Outcome::Done(reply) if reply.rows.len() > ROWS_MAX => {
            Err(EngineError::Unsupported(format!("results past mvcheck's limit of {ROWS_MAX} rows")))
        }
        outcome => Ok(outcome),
    }
}

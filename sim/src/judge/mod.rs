//! Shows the oracle's judge what a driver does, makes the extra reads that it asks for, and keeps the history.

#[cfg(madsim)]
mod cluster;
mod failure;
mod history;
mod listing;
mod script;
mod session;
mod signature;

#[cfg(madsim)]
pub use cluster::run_cluster;

pub use failure::{Event, Failure};
pub use history::{History, run};
pub use script::{Basis, LiteralResults, ScriptResult, ScriptView, run_script};
pub(crate) use session::Session;
pub use signature::Symptom;

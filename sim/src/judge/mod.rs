//! Shows the oracle's judge what a driver does, makes the extra reads that it asks for, and keeps the history.

mod baseline;
#[cfg(madsim)]
mod cluster;
mod failure;
mod history;
mod insert_time;
mod judging;
mod listing;
mod mirror;
mod script;
mod signature;
mod tested;

#[cfg(madsim)]
pub use cluster::run_cluster;

pub use baseline::Contrast;
pub use failure::{Event, Failure, Standing};
pub use history::{History, run};
pub(crate) use judging::Judging;
pub use script::{Basis, LiteralResults, ScriptResult, ScriptView, run_script};
pub use signature::Symptom;
pub(crate) use signature::untyped;
pub use tested::offered_by;

//! Shows the oracle's judge what a driver does, makes the extra reads that it asks for, and keeps the history.

mod baseline;
mod failure;
mod history;
mod insert_time;
mod judging;
mod listing;
mod mirror;
mod script;
mod signature;
mod tested;

pub use baseline::Contrast;
pub use failure::{Event, Failure, Rate, Standing};
pub use history::{History, run};
pub(crate) use judging::Judging;
pub use script::{Basis, LiteralResults, ScriptResult, ScriptView, run_script};
pub use signature::Symptom;
pub(crate) use signature::untyped;
pub use tested::offered_by;

//! Shows the oracle's judge what a driver does, makes the extra reads that it asks for, and keeps the history.

#[cfg(madsim)]
mod cluster;
mod failure;
mod script;
mod session;
mod trial;

#[cfg(madsim)]
pub use cluster::run_cluster;
pub(crate) use failure::names;
pub use failure::{Event, Failure};
pub use script::{Basis, Played, Results, ScriptView, play};
pub(crate) use session::Session;
pub use trial::{Trial, run};

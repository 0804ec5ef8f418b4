//! The views that a scenario creates, and the logs that feed them.

pub mod log;
pub mod view;
pub mod view_kind;

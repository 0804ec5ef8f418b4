//! What a server keeps beside its tables, and the work that tidies it.

pub mod dependencies;
pub mod gc;
pub mod log_catalog;
pub mod purge;
pub mod recycle_bin;
pub mod users;

//! What OceanBase specifies for its logs, their catalog and their garbage collection.
//!
//! The model and the embedded engine each implement it on their own.

mod catalog;
mod gc;
mod mlog;

pub use catalog::*;
pub use gc::*;
pub use mlog::*;

//! The logs that a FAST refresh reads.

pub mod binlog;
pub mod change_log;
pub mod mlog;

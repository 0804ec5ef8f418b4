//! The embedded engine, driven by SQL text and held to literal expectations.

mod binlog;
mod dependencies;
mod faults;
mod gc;
mod incremental;
mod limits;
mod logs;
mod mutants;
mod queries;
mod rewrite;
mod script;
mod transactions;
mod views;

//! Base tables, and the writes to them.

pub mod foreign_key;
pub mod table;
pub mod write;

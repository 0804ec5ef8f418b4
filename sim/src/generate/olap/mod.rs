//! What only Doris and StarRocks have.

mod binlog;
pub mod dependencies;
mod key_model;

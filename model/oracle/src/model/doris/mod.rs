//! Doris: key models, partial updates and the row binlog.
//!
//! A binlog's records are kept in its [`Table`](super::Table), so that a snapshot of the table includes them.

mod binlog;
mod key_model;
mod tablets;
mod upsert;

pub(crate) use binlog::{Binlog, BinlogEntry, Position, serves_refresh};
pub(crate) use key_model::{check_key_model, check_key_model_allows};

#[derive(Clone, Default)]
pub(crate) struct Doris {
    /// The TSO (commit timestamp) of the last commit to any row binlog.
    last_tso: i128,
}

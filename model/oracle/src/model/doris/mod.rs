//! Doris: key models, partial updates, the row binlog and its streams.
//!
//! A binlog's records are kept in its [`Table`](super::Table), so that a snapshot of the table includes them.

mod binlog;
mod key_model;
mod stream;
mod tablets;
mod upsert;

use std::collections::BTreeMap;

use mvcheck_sql::Name;

pub(crate) use binlog::{Binlog, serves_refresh};
pub(crate) use key_model::{check_key_model, check_key_model_allows};

#[derive(Clone, Default)]
pub(crate) struct Doris {
    /// The TSO (commit timestamp) of the last commit to any row binlog.
    last_tso: i128,
    streams: BTreeMap<Name, stream::Stream>,
}

//! Names, layouts and defaults of the objects that an engine makes for itself.

use crate::name::Name;
use crate::value::{Row, Seconds, Value};

/// The one database of the model and of the embedded engine.
pub const DATABASE: &str = "test";
/// The user that may do anything.
pub const ROOT: &str = "root";
/// Where a simulated clock starts: 2025-01-01 00:00:00 UTC.
pub const EPOCH: Seconds = 1_735_689_600;

pub const LOG_PREFIX: &str = "mlog$_";
pub const NAME_CHARACTERS_MAX: usize = 64;
pub const LOB_IN_ROW_BYTES_DEFAULT: u32 = 8192;

/// A log's columns are the logged ones in table order, then these three, then [`ROW_ID`] if the table has no key.
pub const SEQUENCE: &str = "SEQUENCE$$";
pub const DML_TYPE: &str = "DMLTYPE$$";
pub const OLD_NEW: &str = "OLD_NEW$$";
pub const ROW_ID: &str = "M_ROW$$";

pub fn log_name(table: &Name) -> Name {
    format!("{LOG_PREFIX}{table}").into()
}

/// The table that a log of this name belongs to.
pub fn logged_table(log: &Name) -> Option<Name> {
    let (prefix, table) = log.as_str().split_at_checked(LOG_PREFIX.len())?;
    prefix.eq_ignore_ascii_case(LOG_PREFIX).then(|| table.into())
}

/// The database that holds [`LOG_CATALOG`].
pub const CATALOG_DATABASE: &str = "oceanbase";
/// A row for each live log.
pub const LOG_CATALOG: &str = "DBA_MVIEW_LOGS";

/// The columns of [`LOG_CATALOG`].
///
/// ROWIDS is YES for a table without a key, and PRIMARY_KEY otherwise. FILTER_COLUMNS, SEQUENCE,
/// INCLUDE_NEW_VALUES and COMMIT_SCN_BASED are YES. PURGE_DEFERRED is YES with a schedule, whose START WITH is
/// PURGE_START and whose NEXT is PURGE_INTERVAL, as `sysdate() + INTERVAL 1 DAY`. The other flags are NO and
/// LOG_TRIGGER is NULL. LAST_PURGE_DATE is when the log was made or last purged, and NUM_ROWS_PURGED what the
/// last purge removed. LAST_PURGE_STATUS and LAST_PURGE_TIME are 0. PURGE_DOP is PARALLEL, or 1.
pub const LOG_CATALOG_COLUMNS: [(&str, CatalogType); 21] = {
    use CatalogType::{Integer, Text, Timestamp};
    [
        ("LOG_OWNER", Text),
        ("MASTER", Text),
        ("LOG_TABLE", Text),
        ("LOG_TRIGGER", Text),
        ("ROWIDS", Text),
        ("PRIMARY_KEY", Text),
        ("OBJECT_ID", Text),
        ("FILTER_COLUMNS", Text),
        ("SEQUENCE", Text),
        ("INCLUDE_NEW_VALUES", Text),
        ("PURGE_ASYNCHRONOUS", Text),
        ("PURGE_DEFERRED", Text),
        ("PURGE_START", Timestamp),
        ("PURGE_INTERVAL", Text),
        ("LAST_PURGE_DATE", Timestamp),
        ("LAST_PURGE_STATUS", Integer),
        ("NUM_ROWS_PURGED", Integer),
        ("COMMIT_SCN_BASED", Text),
        ("STAGING_LOG", Text),
        ("PURGE_DOP", Integer),
        ("LAST_PURGE_TIME", Integer),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CatalogType {
    Text,
    Integer,
    Timestamp,
}

/// The fields of [`LOG_CATALOG`], for a [`Catalog`](crate::Catalog) to offer.
pub fn log_catalog_fields() -> Vec<crate::Field> {
    use crate::{Collation, Type};
    let field = |&(name, ty): &(&str, CatalogType)| crate::Field {
        name: name.into(),
        ty: match ty {
            CatalogType::Text => Type::text(Collation::CaseInsensitive),
            CatalogType::Integer => Type::BIGINT,
            CatalogType::Timestamp => Type::Timestamp,
        },
    };
    LOG_CATALOG_COLUMNS.iter().map(field).collect()
}

pub const GC_TICK_DEFAULT: Seconds = 10;
pub const GC_ROUND_DEFAULT: Seconds = 24 * 60 * 60;
pub const GC_BATCH_DEFAULT: u32 = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum GcState {
    #[default]
    Prepare,
    GcMlog,
    Success,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum GcResult {
    Ok,
    Eagain,
    /// The code that a fatal injected fault records.
    Injected,
    /// The code of a row that vanished, where that is not forgiven.
    Missing,
}

/// The one row with which a finished tick of the GC task answers, whether or not the tick went well.
///
/// The task starts in PREPARE, due one tick after [`EPOCH`]. Each log gets the next id and the next schema
/// version when it is created or replaced; widening keeps both. A tick does one of these:
///
/// - PREPARE passes `gc.preparing`, then answers EAGAIN if the tenant is not upgraded, or moves to GC_MLOG.
/// - GC_MLOG with no batch passes `gc.fetching` and fetches the ids above its cursor. A short batch is the last.
///   An empty one moves to SUCCESS.
/// - GC_MLOG with a batch answers EAGAIN unless the schema is loaded. Otherwise each id passes `gc.examining`,
///   an orphan also `gc.condemned`, and one that could be locked `gc.job-removed`. An id leaves the batch once
///   it is dealt with. Finishing the last batch moves to SUCCESS.
/// - SUCCESS and FAIL clean up and move to PREPARE, due one round later.
///
/// EAGAIN keeps the state, the batch and the cursor. Any other error moves to FAIL and drops the batch.
/// Except after cleanup, the next tick is due one tick after this one ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GcTick {
    /// The state after the tick.
    pub state: GcState,
    pub result: GcResult,
    /// The ids in the batch after the tick.
    pub held: u32,
}

impl GcTick {
    pub fn to_row(self) -> Row {
        vec![Value::text(self.state.to_string()), Value::text(self.result.to_string()), Value::Int(self.held.into())]
    }
}

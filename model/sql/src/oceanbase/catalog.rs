//! `DBA_MVIEW_LOGS`, the catalog view that describes the logs.

use crate::types::{Collation, Field, Type};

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
pub fn log_catalog_fields() -> Vec<Field> {
    let field = |&(name, ty): &(&str, CatalogType)| Field {
        name: name.into(),
        ty: match ty {
            CatalogType::Text => Type::text(Collation::CaseInsensitive),
            CatalogType::Integer => Type::BIGINT,
            CatalogType::Timestamp => Type::Timestamp,
        },
    };
    LOG_CATALOG_COLUMNS.iter().map(field).collect()
}

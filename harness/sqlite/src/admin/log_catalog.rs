//! What OceanBase shows of its logs: `DBA_MVIEW_LOGS`, and the metadata rows.

use mvcheck_sql::{Row, Seconds, Value, oceanbase, system};

use crate::Result;
use crate::catalog::{StoredCatalog, StoredTable};
use crate::cell::{self, Cell, Cells};
use crate::logs::mlog::StoredLog;
use crate::store::Store;

/// Writes the rows of `DBA_MVIEW_LOGS`, for a statement that is about to read them.
pub fn fill(store: &Store, catalog: &StoredCatalog) -> Result<()> {
    store.clear(catalog.log_catalog)?;
    for (table, log) in catalog.logs() {
        store.put(catalog.log_catalog, log.id, Cell::Null, &row_of(store, table, log)?)?;
    }
    Ok(())
}

fn row_of(store: &Store, table: &StoredTable, log: &StoredLog) -> Result<Cells> {
    let metadata = log.metadata(store)?;
    let (start, every) = log.schedule.unwrap_or_default();
    let flag = |on: bool| Cell::Text(if on { "YES" } else { "NO" }.into());
    let moment = |seconds: Seconds| seconds.saturating_mul(cell::MICROSECONDS_A_SECOND);
    let cell = |&(column, _): &(&str, _)| match column {
        "LOG_OWNER" => system::DATABASE.to_string().into(),
        "MASTER" => table.name().to_string().into(),
        "LOG_TABLE" => oceanbase::log_name(table.name()).to_string().into(),
        "LOG_TRIGGER" => Cell::Null,
        "ROWIDS" => flag(table.primary_key().is_empty()),
        "PRIMARY_KEY" => flag(!table.primary_key().is_empty()),
        "FILTER_COLUMNS" | "SEQUENCE" | "INCLUDE_NEW_VALUES" | "COMMIT_SCN_BASED" => flag(true),
        "PURGE_DEFERRED" => flag(log.schedule.is_some()),
        "PURGE_START" => start.map(moment).into(),
        "PURGE_INTERVAL" => every.map(|every| format!("sysdate() + INTERVAL {} {}", every.count, every.unit)).into(),
        "LAST_PURGE_DATE" => moment(metadata.purge_date).into(),
        "LAST_PURGE_STATUS" | "LAST_PURGE_TIME" => 0.into(),
        "NUM_ROWS_PURGED" => metadata.rows_purged.into(),
        "PURGE_DOP" => log.parallel.into(),
        _ => flag(false),
    };
    Ok(oceanbase::LOG_CATALOG_COLUMNS.iter().map(cell).collect())
}

/// The rows of [`Control::LogMetadata`](mvcheck_sql::Control::LogMetadata), oldest log first.
pub fn metadata_rows(store: &Store, catalog: &StoredCatalog) -> Result<Vec<Row>> {
    let row = |id| {
        let live = catalog.logs().find(|(_, log)| log.id == id);
        let name = live.map(|(table, _)| Value::text(oceanbase::log_name(table.name()).as_str()));
        Ok(vec![name.into(), store.log_metadata(id)?.is_some().into(), store.job_schedule(id)?.is_some().into()])
    };
    store.known_log_ids()?.into_iter().map(row).collect()
}

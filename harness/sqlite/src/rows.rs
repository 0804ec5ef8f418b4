//! Stores one change in its table, its indexes and its logs.

use crate::Result;
use crate::catalog::{StoredCatalog, StoredTable};
use crate::cell::Cell;
use crate::mutant::Planted;
use crate::store::{Stamp, Store};
use crate::transaction::StoredChange;

/// A change to a table that has since been dropped does nothing.
pub fn write(store: &Store, catalog: &StoredCatalog, change: &StoredChange) -> Result<()> {
    match (catalog.tables.by_id(change.table), &change.new) {
        (Some(table), Some(row)) => {
            index(store, table, change.row, row)?;
            store.put(table.heap, change.row, table.tag(row), row)
        }
        (Some(table), None) => store.remove(table.heap, change.row),
        (None, _) => Ok(()),
    }
}

/// A heap's own index serves the primary key alone.
pub fn index(store: &Store, table: &StoredTable, id: Stamp, row: &[Cell]) -> Result<()> {
    for key in table.keys.iter().filter(|key| *key != table.primary_key()) {
        if let Some(value) = table.key_of(key, row) {
            store.add_index_entry(table.id, &value, id)?;
        }
    }
    Ok(())
}

pub fn log(
    store: &Store,
    catalog: &StoredCatalog,
    planted: Planted,
    change: &StoredChange,
    commit_point: Stamp,
) -> Result<()> {
    let Some(table) = catalog.tables.by_id(change.table) else { return Ok(()) };
    if let Some(binlog) = &table.binlog {
        binlog.record(store, planted, &table.def, change, commit_point)?;
    }
    if let Some(log) = &table.log {
        log.record(store, change, commit_point)?;
    }
    Ok(())
}

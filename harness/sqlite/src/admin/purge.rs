//! Purge: removing the log records that every view has applied.

use mvcheck_sql::{ErrorKind, Name, Point, Reply, SqlError};

use crate::catalog::StoredCatalog;
use crate::failpoint::StepEnd;
use crate::logs::mlog::StoredLog;
use crate::mutant::Planted;
use crate::store::{Stamp, Store};
use crate::{Mutant, Result};

pub struct PurgeRun {
    at: Option<Point>,
    log: Stamp,
    watermark: Stamp,
}

impl PurgeRun {
    pub fn plan(store: &Store, catalog: &StoredCatalog, planted: Planted, table: &Name) -> Result<Self> {
        let log = catalog.table(table)?.live_log()?.id;
        Ok(Self { at: None, log, watermark: watermark(store, catalog, planted, table)? })
    }

    /// The deletion is as private as any other uncommitted write, so it reaches SQLite with the purge point.
    pub fn step(&mut self, store: &Store, catalog: &StoredCatalog, planted: Planted) -> Result<StepEnd> {
        let next = match self.at {
            None => Point::PurgePlanned,
            Some(Point::PurgePlanned) => {
                if planted.has(Mutant::PurgePointCommittedApart) {
                    delete_records(store, planted, self.log(catalog)?, self.watermark)?;
                }
                Point::PurgeDeleted
            }
            Some(_) => {
                purge(store, planted, self.log(catalog)?, self.watermark)?;
                return Ok(StepEnd::Done(Reply::default()));
            }
        };
        self.at = Some(next);
        Ok(StepEnd::At(next))
    }

    fn log<'a>(&self, catalog: &'a StoredCatalog) -> Result<&'a StoredLog> {
        let log = catalog.logs().map(|(_, log)| log).find(|log| log.id == self.log);
        log.ok_or_else(|| SqlError::new(ErrorKind::Conflict, "the log was dropped or replaced meanwhile"))
    }
}

/// Purges the table's log if it is PURGE IMMEDIATE.
pub fn after_refresh(store: &Store, catalog: &StoredCatalog, planted: Planted, table: &Name) -> Result<()> {
    match catalog.tables.get(table).and_then(|table| table.log.as_ref()) {
        Some(log) if log.purges_immediately => purge(store, planted, log, watermark(store, catalog, planted, table)?),
        _ => Ok(()),
    }
}

/// The lowest position among the views that need the table's log; with none, now.
fn watermark(store: &Store, catalog: &StoredCatalog, planted: Planted, table: &Name) -> Result<Stamp> {
    let mut positions = Vec::new();
    for (stored, view) in catalog.readers(table).filter(|(_, view)| !view.is_hidden_from_purge.get()) {
        if view.holds_logs() || planted.has(Mutant::PurgeWaitsForCompleteViews) {
            positions.push(store.refresh_state(stored.id)?.position);
        }
    }
    let positions = positions.into_iter();
    let watermark = if planted.has(Mutant::PurgeIgnoresSlowestView) { positions.max() } else { positions.min() };
    Ok(watermark.unwrap_or(store.last_stamp()))
}

fn purge(store: &Store, planted: Planted, log: &StoredLog, watermark: Stamp) -> Result<()> {
    store.atomically(|| {
        let mut metadata = log.metadata(store)?;
        metadata.rows_purged = delete_records(store, planted, log, watermark)? as i64;
        metadata.purge_point = metadata.purge_point.max(watermark);
        metadata.purge_date = store.now();
        store.set_log_metadata(&metadata)
    })
}

fn delete_records(store: &Store, planted: Planted, log: &StoredLog, watermark: Stamp) -> Result<usize> {
    let committed_at = if planted.has(Mutant::PurgeBySequence) { "id" } else { "tag" };
    store.execute(&format!("DELETE FROM {} WHERE {committed_at} <= ?", log.heap), &[&watermark])
}

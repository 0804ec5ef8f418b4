//! CREATE, ALTER and DROP MATERIALIZED VIEW LOG.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{LogAction, LogDef, LogPurge, Schedule};
use mvcheck_sql::{ErrorKind, Exotic, Name, SqlError, Type, oceanbase};

use super::Ddl;
use crate::Result;
use crate::catalog::StoredTable;
use crate::error::refused;
use crate::logs::mlog::StoredLog;
use crate::store::LogMetadata;
use crate::table::columns::{column_index, column_indexes};

/// The columns of a log that is asked for these: with the key and the partition column.
pub fn log_columns(table: &StoredTable, wanted: impl IntoIterator<Item = usize>) -> Result<BTreeSet<usize>> {
    if oceanbase::log_name(table.name()).as_str().chars().count() > oceanbase::NAME_CHARACTERS_MAX {
        let message = format!("the name {} is too long to have a log", table.name());
        return Err(SqlError::new(ErrorKind::Refused, message).with_code(1059));
    }
    let mut columns: BTreeSet<usize> = wanted.into_iter().chain(table.primary_key().iter().copied()).collect();
    if let Some(partitioning) = &table.def.partitioning {
        columns.insert(column_index(&table.def, &partitioning.column)?);
    }
    for column in columns.iter().map(|&column| &table.def.columns[column]) {
        let exotic =
            matches!(column.ty, Type::Exotic(Exotic::Json | Exotic::Xml | Exotic::Geometry | Exotic::UserDefined(_)));
        if exotic || column.generated.is_some() {
            return refused(format!("a log cannot hold column {}", column.name));
        }
    }
    Ok(columns)
}

impl Ddl<'_> {
    pub(super) fn create_log(&mut self, def: &LogDef) -> Result<()> {
        let table = self.catalog.table(&def.table)?;
        if table.binlog.is_some() {
            return refused(format!("table {} has a row binlog", def.table));
        }
        if table.log.is_some() && !def.or_replace {
            let message = format!("table {} already has a materialized view log", def.table);
            return Err(SqlError::new(ErrorKind::AlreadyExists, message).with_code(9756));
        }
        let mut log = self.start_log(table, log_columns(table, column_indexes(&table.def, &def.columns)?)?)?;
        log.parallel = def.parallel.unwrap_or(1);
        match def.purge {
            Some(LogPurge::Immediate) => log.purges_immediately = true,
            Some(LogPurge::Scheduled(schedule)) => self.schedule_purge(&mut log, schedule)?,
            None => {}
        }
        self.catalog.table_mut(&def.table)?.log = Some(log);
        Ok(())
    }

    /// A new log and its metadata row. It takes over from the table's present log, if there is one.
    fn start_log(&self, table: &StoredTable, columns: BTreeSet<usize>) -> Result<StoredLog> {
        let purge_point =
            table.log.as_ref().map_or(Ok(0), |older| older.metadata(self.store).map(|row| row.purge_point))?;
        let mut log = StoredLog::new(self.store, columns)?;
        if let Some(older) = &table.log {
            log.take_over(self.store, older)?;
        }
        let master = table.name().clone();
        let purge_date = self.store.now();
        self.store.set_log_metadata(&LogMetadata { log: log.id, master, purge_point, purge_date, rows_purged: 0 })?;
        Ok(log)
    }

    /// Automatic management: creates or widens the table's log to hold these columns.
    pub(super) fn provide_log(&mut self, name: &Name, columns: BTreeSet<usize>) -> Result<()> {
        let table = self.catalog.table(name)?;
        let log = match &table.log {
            None => self.start_log(table, columns)?,
            Some(log) if columns.iter().all(|column| log.columns.contains_key(column)) => {
                return Ok(());
            }
            Some(narrow) => {
                let mut wide = StoredLog::new(self.store, narrow.columns.keys().copied().chain(columns))?;
                wide.take_over(self.store, narrow)?;
                StoredLog { heap: wide.heap, columns: wide.columns, ..narrow.clone() }
            }
        };
        self.catalog.table_mut(name)?.log = Some(log);
        Ok(())
    }

    pub(super) fn alter_log(&mut self, name: &Name, actions: &[LogAction]) -> Result<()> {
        let mut log = self.catalog.table(name)?.live_log()?.clone();
        for action in actions {
            match *action {
                LogAction::Parallel(degree) => log.parallel = degree,
                LogAction::Purge(Some(schedule)) => self.schedule_purge(&mut log, schedule)?,
                LogAction::Purge(None) => {}
                LogAction::LobInRowThreshold(bytes) => log.lob_bytes_max = bytes,
            }
        }
        self.catalog.table_mut(name)?.log = Some(log);
        Ok(())
    }

    fn schedule_purge(&self, log: &mut StoredLog, schedule: Schedule) -> Result<()> {
        let first = self.store.schedule(log.id, schedule)?;
        log.schedule = Some((schedule.start.and(Some(first)), schedule.every));
        log.purges_immediately = false;
        Ok(())
    }

    /// The metadata row and the purge job stay, for the GC task to find.
    pub(super) fn drop_log(&mut self, name: &Name) -> Result<()> {
        self.store.release(self.catalog.table(name)?.live_log()?.heap)?;
        self.catalog.table_mut(name)?.log = None;
        Ok(())
    }
}

//! Purge: removing the log records that every view has applied.

use mvcheck_sql::{ErrorKind, Name, Point, Reply, SqlError};

use crate::activity::Step;
use crate::database::Database;
use crate::ledger::LogMetadata;
use crate::log::Log;
use crate::store::Stamp;
use crate::{Mutant, Result};

pub struct PurgeRun {
    at: Option<Point>,
    log: Stamp,
    watermark: Stamp,
}

impl PurgeRun {
    pub fn plan(db: &Database, table: &Name) -> Result<Self> {
        Ok(Self { at: None, log: db.catalog.table(table)?.live_log()?.id, watermark: db.watermark(table)? })
    }

    /// The deletion is as private as any other uncommitted write, so it reaches SQLite with the purge point.
    pub fn step(&mut self, db: &Database) -> Result<Step> {
        let next = match self.at {
            None => Point::PurgePlanned,
            Some(Point::PurgePlanned) => {
                if db.has(Mutant::PurgePointCommittedApart) {
                    db.delete_records(self.log(db)?, self.watermark)?;
                }
                Point::PurgeDeleted
            }
            Some(_) => {
                return db.purge(self.log(db)?, self.watermark).map(|()| Step::Done(Reply::default()));
            }
        };
        self.at = Some(next);
        Ok(Step::At(next))
    }

    fn log<'a>(&self, db: &'a Database) -> Result<&'a Log> {
        let log = db.catalog.logs().map(|(_, log)| log).find(|log| log.id == self.log);
        log.ok_or_else(|| SqlError::new(ErrorKind::Conflict, "the log was dropped or replaced meanwhile"))
    }
}

impl Database {
    /// The lowest position among the views that need the table's log; with none, now.
    fn watermark(&self, table: &Name) -> Result<Stamp> {
        let holders = self
            .catalog
            .readers(table)
            .filter(|(_, view)| view.holds_logs() || self.has(Mutant::PurgeWaitsForCompleteViews));
        let positions = holders.map(|(view, _)| Ok(self.store.progress(view.id)?.position));
        let positions = positions.collect::<Result<Vec<_>>>()?.into_iter();
        let watermark = if self.has(Mutant::PurgeIgnoresSlowestView) { positions.max() } else { positions.min() };
        Ok(watermark.unwrap_or(self.store.last_stamp()))
    }

    pub fn purge_if_immediate(&self, table: &Name) -> Result<()> {
        match self.catalog.tables.get(table).and_then(|table| table.log.as_ref()) {
            Some(log) if log.purges_immediately => self.purge(log, self.watermark(table)?),
            _ => Ok(()),
        }
    }

    fn purge(&self, log: &Log, watermark: Stamp) -> Result<()> {
        self.store.atomically(|| {
            let mut metadata = self.metadata_of(log)?;
            metadata.rows_purged = self.delete_records(log, watermark)? as i64;
            metadata.purge_point = metadata.purge_point.max(watermark);
            metadata.purge_date = self.store.now();
            self.store.set_log_metadata(&metadata)
        })
    }

    fn delete_records(&self, log: &Log, watermark: Stamp) -> Result<usize> {
        let committed_at = if self.has(Mutant::PurgeBySequence) { "id" } else { "tag" };
        self.store.execute(&format!("DELETE FROM {} WHERE {committed_at} <= ?", log.heap), &[&watermark])
    }

    pub fn metadata_of(&self, log: &Log) -> Result<LogMetadata> {
        let metadata = self.store.log_metadata(log.id)?;
        metadata.ok_or_else(|| SqlError::new(ErrorKind::Internal, "a live log has no metadata row").with_code(4016))
    }
}

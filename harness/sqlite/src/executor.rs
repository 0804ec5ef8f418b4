//! Runs queries and commits write sets, with the view maintenance that each of them causes.

use std::collections::BTreeSet;
use std::sync::Arc;

use mvcheck_sql::ast::{Expr, Maintenance, Query};
use mvcheck_sql::{Name, Row, oceanbase};

use crate::admin::log_catalog;
use crate::catalog::{StoredCatalog, StoredTable, StoredView};
use crate::cell::{self, Cells};
use crate::logs::binlog;
use crate::maintenance::{Maintainer, ViewChanges};
use crate::mutant::Planted;
use crate::store::{RefreshState, Stamp, Store, StoredRow};
use crate::table::partition;
use crate::transaction::{StoredChange, WriteSet};
use crate::translate::{TranslationSchema, Translator};
use crate::{Mutant, Result, rows};

#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pub store: &'a Store,
    pub catalog: &'a StoredCatalog,
    pub planted: Planted,
    pub views: Maintainer<'a>,
}

impl<'a> Executor<'a> {
    pub fn new(views: Maintainer<'a>) -> Self {
        Self { store: views.store, catalog: views.schema.catalog, planted: views.schema.planted, views }
    }

    pub fn schema(&self) -> TranslationSchema<'a> {
        self.views.schema
    }

    /// Makes the writes durable at a new commit point, together with whatever `also` writes.
    pub fn commit(&self, writes: &WriteSet, also: impl FnOnce(Stamp) -> Result<()>) -> Result<()> {
        let commit_point = self.store.next_stamp();
        let view_changes = self.store.atomically(|| {
            let view_changes = self.apply(writes, commit_point)?;
            let written: BTreeSet<Stamp> = writes.rows.iter().chain(&writes.records).map(|it| it.table).collect();
            let tables = written.into_iter().filter_map(|id| self.catalog.tables.by_id(id));
            let binlogs: Vec<_> = tables.filter_map(|table| table.binlog.as_ref()).collect();
            binlog::assign_tso(self.store, self.planted, &binlogs, commit_point)?;
            also(commit_point).map(|()| view_changes)
        })?;
        for table in
            writes.rows.iter().chain(&view_changes).filter_map(|change| self.catalog.tables.by_id(change.table))
        {
            table.changed_at.set(commit_point);
        }
        Ok(())
    }

    /// Does some work on the database as these writes leave it, and then rolls back both.
    pub fn with_uncommitted<T>(&self, writes: &WriteSet, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.rolled_back(|| {
            self.apply(writes, self.store.next_stamp())?;
            work()
        })
    }

    /// Leaves these uncommitted writes in the store, so that the next write need not apply them all again.
    pub fn hold(&self, writes: &mut WriteSet) -> Result<()> {
        self.store.hold(|| self.apply(writes, self.store.next_stamp()).map(drop))?;
        writes.held = writes.mark();
        Ok(())
    }

    /// Writes rows and log records. Returns the changes that follow in views maintained at every write.
    fn apply(&self, writes: &WriteSet, commit_point: Stamp) -> Result<Vec<Arc<StoredChange>>> {
        let (rows, records) = writes.unheld();
        if rows.is_empty() && records.is_empty() {
            return Ok(Vec::new());
        }
        for change in rows {
            rows::write(self.store, self.catalog, change)?;
        }
        for change in records {
            rows::log(self.store, self.catalog, self.planted, change, commit_point)?;
        }
        self.views.maintain_on_write(records, commit_point)
    }

    /// Answers a resolved query for the transaction that owns these writes.
    pub fn select(&self, query: &Query, own: &WriteSet) -> Result<Vec<Row>> {
        let fields = query.fields();
        let decode =
            |row: Cells| row.into_iter().zip(&fields).map(|(cell, field)| cell::decode(cell, field.ty)).collect();
        let is_real_time = |name: &Name| self.catalog.view(name).is_ok_and(|(_, view)| view.def.real_time);
        let misses_own = self.planted.has(Mutant::RealTimeMissesOwnWrites) && query.tables().iter().any(is_real_time);
        let is_on_write =
            |name: &Name| self.catalog.view(name).is_ok_and(|(_, view)| view.maintenance == Maintenance::EveryWrite);
        let is_deferred = self.planted.has(Mutant::MaintainedAtCommit) && query.tables().iter().all(is_on_write);
        let own = if misses_own || is_deferred { &WriteSet::default() } else { own };
        self.with_uncommitted(own, || self.evaluate(query))?.into_iter().map(decode).collect()
    }

    /// Runs a resolved query. It may write on the way, so it belongs inside [`Self::with_uncommitted`].
    pub fn evaluate(&self, query: &Query) -> Result<Vec<Cells>> {
        self.prepare(&query.tables())?;
        let mut translator = Translator::new(self.schema());
        let sql = translator.query(query)?;
        self.store.query(&sql, &translator.into_parameters())
    }

    pub fn prepare_subqueries(&self, expr: &Expr) -> Result<()> {
        let mut names = Vec::new();
        expr.walk(&mut |expr| names.extend(expr.subquery().into_iter().flat_map(Query::tables)));
        self.prepare(&names)
    }

    /// Brings up to date those of these relations that are computed when read.
    fn prepare(&self, names: &[Name]) -> Result<()> {
        for name in names {
            if let Ok((table, view)) = self.catalog.view(name) {
                if view.is_computed_on_read() {
                    self.prepare(&view.reads)?;
                    self.refresh_for_read(table, view)?;
                }
            } else if name.is(oceanbase::LOG_CATALOG) {
                log_catalog::fill(self.store, self.catalog)?;
            }
        }
        Ok(())
    }

    /// Refreshes a real-time view for one reader, inside [`Self::with_uncommitted`].
    fn refresh_for_read(&self, table: &StoredTable, view: &StoredView) -> Result<()> {
        let mut refresh_state = self.store.refresh_state(table.id)?;
        let snapshot = self.store.last_stamp();
        let changes = match self.views.check_fast(view, refresh_state) {
            _ if view.maintenance == Maintenance::Windowed => self.views.recompute_after_watermark(table, view)?,
            _ if view.maintenance == Maintenance::OnRead => self.views.stitch(table, view)?,
            Ok(()) => self.views.incremental(table, view, refresh_state.position)?,
            Err(_) => self.views.recompute(table, view)?,
        };
        changes.write_states(self.store)?;
        self.apply(&changes.writes, self.store.next_stamp())?;
        refresh_state.position = snapshot;
        refresh_state.needs_full_refresh = false;
        self.store.set_refresh_state(table.id, refresh_state)
    }

    /// Gives a new view its first rows.
    pub fn populate(&self, table: &StoredTable, view: &StoredView) -> Result<()> {
        let needs_full_refresh = self.catalog.meaning.starts_empty(view.maintenance);
        let position = self.store.last_stamp();
        let changes = match view.maintenance {
            _ if needs_full_refresh => ViewChanges::default(),
            Maintenance::OnRead => ViewChanges::default(),
            Maintenance::Fast if self.planted.has(Mutant::BuildFromLog) => self.views.incremental(table, view, 0)?,
            _ => self.views.recompute(table, view)?,
        };
        self.commit(&changes.writes, |refreshed_at| {
            changes.write_states(self.store)?;
            self.store.set_refresh_state(table.id, RefreshState { position, needs_full_refresh, refreshed_at })
        })
    }

    /// The background work that keeps eventual views fresh. A view whose query fails stays as it is.
    pub fn catch_up_eventual_views(&self) {
        for (table, view) in self.catalog.views().filter(|(_, view)| view.maintenance == Maintenance::Eventual) {
            let _ = self.populate(table, view);
        }
    }

    /// Housekeeping: stores each row again, which no log and no view is to see.
    pub fn compact(&self, table: &StoredTable) -> Result<()> {
        let mut writes = WriteSet::default();
        for row in self.store.scan(table.heap)? {
            let cells = row.cells.clone();
            if self.planted.has(Mutant::CompactionLogged) {
                writes.records.push(StoredChange::new(self.store, table.id, None, Some(cells.clone())).into());
            }
            writes.rows.push(StoredChange::new(self.store, table.id, Some(row), Some(cells)).into());
        }
        let changed_at = table.changed_at.get();
        self.commit(&writes, |_| Ok(()))?;
        table.changed_at.set(changed_at);
        Ok(())
    }

    /// Empties one partition, or the whole table.
    pub fn remove_rows(&self, table: &StoredTable, partition: Option<usize>) -> Result<()> {
        let removed =
            |row: &StoredRow| partition.is_none() || partition::of_row(&table.def, &row.cells).ok() == partition;
        let rows = self.store.scan(table.heap)?.into_iter().filter(removed);
        let mut writes = WriteSet::from(
            rows.map(|row| StoredChange::new(self.store, table.id, Some(row), None)).collect::<Vec<_>>(),
        );
        if self.planted.has(Mutant::TruncateUnlogged) {
            writes.records.clear();
        }
        let changed_at = table.changed_at.get();
        self.commit(&writes, |_| Ok(()))?;
        if self.planted.has(Mutant::TruncateKeepsViewsFresh) {
            table.changed_at.set(changed_at);
        }
        Ok(())
    }
}

//! Everything that survives a crash, and the one way in which rows get there.

use std::sync::Arc;

use mvcheck_sql::{Dialect, Seconds, system};

use crate::catalog::{Catalog, Table};
use crate::cell::Cell;
use crate::dependencies::Dependencies;
use crate::mutant::recovery::Unflushed;
use crate::store::{Stamp, Store};
use crate::transaction::{Change, WriteSet};
use crate::users::Users;
use crate::{Mutant, Result};

pub struct Database {
    pub store: Store,
    pub catalog: Catalog,
    pub dependencies: Dependencies,
    pub users: Users,
    pub settings: Settings,
    pub dialect: Dialect,
    pub mutant: Option<Mutant>,
    pub unflushed: Unflushed,
}

/// See [`mvcheck_sql::Setting`].
pub struct Settings {
    pub automatic_logs: bool,
    pub log_records_max: Option<u32>,
    pub tenant_upgraded: bool,
    pub gc_running: bool,
    pub gc_tick: Seconds,
    pub gc_round: Seconds,
    pub gc_batch: u32,
    pub rewrite: bool,
    pub rewrite_timeout: Option<Seconds>,
    pub rewrite_cost: Seconds,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            automatic_logs: false,
            log_records_max: None,
            tenant_upgraded: true,
            gc_running: true,
            gc_tick: system::GC_TICK_DEFAULT,
            gc_round: system::GC_ROUND_DEFAULT,
            gc_batch: system::GC_BATCH_DEFAULT,
            rewrite: false,
            rewrite_timeout: None,
            rewrite_cost: 0,
        }
    }
}

fn empty_catalog(store: &Store) -> Result<Catalog> {
    store.allocate(system::LOG_CATALOG_COLUMNS.len()).map(Catalog::new)
}

impl Database {
    pub fn open(mutant: Option<Mutant>) -> Result<Self> {
        let store = Store::open()?;
        let catalog = empty_catalog(&store)?;
        Ok(Self {
            store,
            catalog,
            dependencies: Dependencies::default(),
            users: Users::default(),
            settings: Settings::default(),
            dialect: Dialect::default(),
            mutant,
            unflushed: Unflushed::default(),
        })
    }

    pub fn reset(&mut self, dialect: Dialect) -> Result<()> {
        self.store.reset()?;
        self.unflushed = Unflushed::default();
        self.catalog = empty_catalog(&self.store)?;
        (self.users, self.settings, self.dialect) = (Users::default(), Settings::default(), dialect);
        Ok(())
    }

    /// Whether this fault is planted.
    pub fn has(&self, mutant: Mutant) -> bool {
        self.mutant == Some(mutant)
    }

    /// Makes the writes durable at a new commit point, together with whatever `also` writes.
    pub fn commit(&self, writes: &WriteSet, also: impl FnOnce(Stamp) -> Result<()>) -> Result<()> {
        let commit_point = self.store.next_stamp();
        let followed = self.store.atomically(|| {
            let followed = self.apply(writes, commit_point)?;
            self.stamp_binlogs(writes, commit_point)?;
            also(commit_point).map(|()| followed)
        })?;
        let changed = writes.rows.iter().chain(&followed).filter_map(|change| self.catalog.by_id(change.table));
        changed.for_each(|table| table.changed_at.set(commit_point));
        Ok(())
    }

    /// Does some work on the database as these writes leave it, and then takes back both.
    pub fn seeing<T>(&self, writes: &WriteSet, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.tentatively(|| {
            self.apply(writes, self.store.next_stamp())?;
            work()
        })
    }

    /// Writes rows and log records. Returns the changes that follow in views maintained at every write.
    pub fn apply(&self, writes: &WriteSet, commit_point: Stamp) -> Result<Vec<Arc<Change>>> {
        if writes.is_empty() {
            return Ok(Vec::new());
        }
        writes.rows.iter().try_for_each(|change| self.write_row(change))?;
        writes.records.iter().try_for_each(|change| self.write_records(change, commit_point))?;
        self.follow_writes(&writes.records, commit_point)
    }

    pub fn write_row(&self, change: &Change) -> Result<()> {
        match (self.catalog.by_id(change.table), &change.new) {
            (Some(table), Some(row)) => {
                self.index_row(table, change.row, row)?;
                self.store.put(table.heap, change.row, table.tag(row), row)
            }
            (Some(table), None) => self.store.remove(table.heap, change.row),
            (None, _) => Ok(()),
        }
    }

    /// A heap's own index serves the primary key alone.
    pub fn index_row(&self, table: &Table, id: Stamp, row: &[Cell]) -> Result<()> {
        let others = table.keys.iter().filter(|key| *key != table.primary_key());
        others.filter_map(|key| table.key_of(key, row)).try_for_each(|it| self.store.add_holder(table.id, &it, id))
    }

    pub fn write_records(&self, change: &Change, commit_point: Stamp) -> Result<()> {
        let Some(table) = self.catalog.by_id(change.table) else { return Ok(()) };
        table.binlog.iter().try_for_each(|log| log.record(self, table, change, commit_point))?;
        table.log.iter().try_for_each(|log| log.record(&self.store, change, commit_point))
    }
}

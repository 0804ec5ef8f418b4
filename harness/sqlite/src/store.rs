//! The SQLite database, and the heaps in which tables, logs and views keep their rows.
//!
//! Any change to SQLite's schema throws away every prepared statement. So heaps are all alike but for their
//! width, and are emptied and used again: once warm, a scenario creates nothing.

use std::cell::{Cell as Counter, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use mvcheck_sql::{ErrorKind, Seconds, SqlError, system};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Params, params, params_from_iter};

use crate::cell::{Cell, Cells};
use crate::{Result, functions, ledger};

const CACHED_STATEMENTS: usize = 1024;

/// A number that is never given out twice. Ids, sequence numbers and commit points are all stamps.
pub type Stamp = i64;

/// A SQLite table `(id, tag, c0, c1, …)` with an index on `tag`. Its owner decides what the tag means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Heap {
    width: usize,
    number: usize,
}

impl fmt::Display for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "heap_{}_{}", self.width, self.number)
    }
}

/// A heap's statements, written once.
struct Statements {
    put: String,
    remove: String,
    find: String,
    scan: String,
}

pub struct Store {
    connection: Connection,
    created: RefCell<BTreeMap<Heap, Statements>>,
    in_use: RefCell<BTreeSet<Heap>>,
    stamp: Counter<Stamp>,
    now: Arc<AtomicI64>,
}

pub fn failure(error: rusqlite::Error) -> SqlError {
    let message = error.to_string();
    functions::raised(&message).unwrap_or_else(|| {
        let is_limit = ["too many", "too large", "too big", "at most", "overflow"].iter().any(|m| message.contains(m));
        SqlError::new(if is_limit { ErrorKind::Refused } else { ErrorKind::Internal }, format!("SQLite: {message}"))
    })
}

impl Store {
    pub fn open() -> Result<Self> {
        let now = Arc::new(AtomicI64::new(system::EPOCH));
        let connection = Connection::open_in_memory().map_err(failure)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // Otherwise SQLite may plan a statement again for each new set of parameters.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(failure)?;
        connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA page_size = 1024").map_err(failure)?;
        connection.execute_batch(ledger::SCHEMA).map_err(failure)?;
        functions::register(&connection, Arc::clone(&now)).map_err(failure)?;
        Ok(Self { connection, created: RefCell::default(), in_use: RefCell::default(), stamp: 0.into(), now })
    }

    pub fn reset(&self) -> Result<()> {
        self.stamp.set(0);
        self.set_now(system::EPOCH);
        self.atomically(|| {
            self.in_use.take().into_iter().try_for_each(|heap| self.clear(heap))?;
            ledger::TABLES.iter().try_for_each(|table| self.execute(&format!("DELETE FROM {table}"), []).map(drop))
        })
    }

    pub fn now(&self) -> Seconds {
        self.now.load(Ordering::Relaxed)
    }

    pub fn set_now(&self, now: Seconds) {
        self.now.store(now, Ordering::Relaxed);
    }

    pub fn next_stamp(&self) -> Stamp {
        self.stamp.update(|stamp| stamp + 1);
        self.stamp.get()
    }

    /// A snapshot: everything committed so far is at or below it, and everything later will be above.
    pub fn last_stamp(&self) -> Stamp {
        self.stamp.get()
    }

    /// Runs a statement and counts the rows that it changed.
    pub fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(parameters)).map_err(failure)
    }

    pub fn select<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(failure)?;
        statement.query_map(parameters, read).and_then(Iterator::collect).map_err(failure)
    }

    /// Runs a query that uses some of these numbered parameters.
    pub fn query(&self, sql: &str, parameters: &[Cell]) -> Result<Vec<Cells>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(failure)?;
        let (width, used) = (statement.column_count(), parameters.iter().take(statement.parameter_count()));
        let rows = statement.query_map(params_from_iter(used), |row| (0..width).map(|index| row.get(index)).collect());
        rows.and_then(Iterator::collect).map_err(failure)
    }

    /// Keeps all of the work's writes, or none if it fails.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.under_savepoint(work, Result::is_ok)
    }

    /// Keeps the work's result and none of its writes.
    pub fn tentatively<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.under_savepoint(work, |_| false)
    }

    fn under_savepoint<T>(&self, work: impl FnOnce() -> Result<T>, keep: fn(&Result<T>) -> bool) -> Result<T> {
        let created = self.created.borrow().len();
        self.execute("SAVEPOINT work", [])?;
        let result = work();
        if !keep(&result) {
            self.execute("ROLLBACK TO work", [])?;
            if self.created.borrow().len() > created {
                self.created.borrow().keys().try_for_each(|heap| self.create(*heap))?;
            }
        }
        self.execute("RELEASE work", [])?;
        result
    }

    fn create(&self, heap: Heap) -> Result<()> {
        let columns: String = (0..heap.width).map(|index| format!(", c{index}")).collect();
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {heap} (id INTEGER PRIMARY KEY, tag{columns});
             CREATE INDEX IF NOT EXISTS {heap}_by_tag ON {heap} (tag) WHERE tag IS NOT NULL"
        );
        self.connection.execute_batch(&sql).map_err(failure)
    }

    /// An empty heap with this many columns.
    pub fn allocate(&self, width: usize) -> Result<Heap> {
        let mut heap = Heap { width, number: 0 };
        while self.in_use.borrow().contains(&heap) {
            heap.number += 1;
        }
        if !self.created.borrow().contains_key(&heap) {
            self.create(heap)?;
            let statements = Statements {
                put: format!("INSERT OR REPLACE INTO {heap} VALUES (?, ?{})", ", ?".repeat(width)),
                remove: format!("DELETE FROM {heap} WHERE id = ?"),
                find: format!("SELECT * FROM {heap} WHERE tag = ? ORDER BY id"),
                scan: format!("SELECT * FROM {heap} ORDER BY id"),
            };
            self.created.borrow_mut().insert(heap, statements);
        }
        self.in_use.borrow_mut().insert(heap);
        Ok(heap)
    }

    pub fn release(&self, heap: Heap) -> Result<()> {
        self.in_use.borrow_mut().remove(&heap);
        self.clear(heap)
    }

    pub fn clear(&self, heap: Heap) -> Result<()> {
        self.execute(&format!("DELETE FROM {heap}"), []).map(drop)
    }

    /// Inserts a row, or replaces the one with this id.
    pub fn put(&self, heap: Heap, id: Stamp, tag: Cell, cells: &[Cell]) -> Result<()> {
        let head = [Cell::Integer(id), tag];
        self.execute(&self.created.borrow()[&heap].put, params_from_iter(head.iter().chain(cells))).map(drop)
    }

    pub fn remove(&self, heap: Heap, id: Stamp) -> Result<()> {
        self.execute(&self.created.borrow()[&heap].remove, [id]).map(drop)
    }

    /// The rows with this tag.
    pub fn find(&self, heap: Heap, tag: &[u8]) -> Result<Vec<Stored>> {
        self.select(&self.created.borrow()[&heap].find, params![tag], |row| Stored::read(row, heap))
    }

    pub fn scan(&self, heap: Heap) -> Result<Vec<Stored>> {
        self.select(&self.created.borrow()[&heap].scan, [], |row| Stored::read(row, heap))
    }
}

/// A row of a heap.
pub struct Stored {
    pub id: Stamp,
    pub cells: Cells,
}

impl Stored {
    fn read(row: &rusqlite::Row, heap: Heap) -> rusqlite::Result<Self> {
        let cells = (0..heap.width).map(|index| row.get(2 + index)).collect::<rusqlite::Result<_>>()?;
        Ok(Self { id: row.get(0)?, cells })
    }
}

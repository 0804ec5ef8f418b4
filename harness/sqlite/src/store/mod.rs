//! The SQLite database, and the heaps in which tables, logs and views keep their rows.
//!
//! Any change to SQLite's schema throws away every prepared statement. So heaps are all alike but for their
//! width, and are emptied and used again: once warm, a scenario creates nothing.

mod connection;
mod recording;
mod replay;
mod system_tables;

use std::cell::{Cell as Counter, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use mvcheck_sql::{Seconds, system};
use rusqlite::{ToSql, params};

use self::connection::{SqliteConnection, failure};
pub use self::recording::Recording;
pub use self::system_tables::{JobSchedule, LogMetadata, RefreshState};
use crate::cell::{Cell, Cells};
use crate::{Result, limits};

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
    connection: SqliteConnection,
    created: RefCell<BTreeMap<Heap, Statements>>,
    free: RefCell<BTreeSet<Heap>>,
    /// How many heaps there were when [`Self::hold`] began.
    held_since: Counter<Option<usize>>,
    stamp: Counter<Stamp>,
}

impl Store {
    pub fn open() -> Result<Self> {
        let connection = SqliteConnection::open(system_tables::SCHEMA).map_err(failure)?;
        Ok(Self {
            connection,
            created: Default::default(),
            free: Default::default(),
            held_since: Default::default(),
            stamp: Default::default(),
        })
    }

    pub fn reset(&self) -> Result<()> {
        self.stamp.set(0);
        self.set_now(system::EPOCH);
        self.atomically(|| {
            let is_in_use = |heap: &&Heap| !self.free.borrow().contains(heap);
            self.created.borrow().keys().filter(is_in_use).try_for_each(|heap| self.release(*heap))?;
            system_tables::TABLES
                .iter()
                .try_for_each(|table| self.execute(&format!("DELETE FROM {table}"), &[]).map(drop))
        })
    }

    /// A recording starts with the statements that create the heaps, so that it can be replayed on a new database.
    pub fn start_recording(&self) -> Result<()> {
        self.connection.recording.replace(Some(Recording::default()));
        self.create_again()
    }

    pub fn take_recording(&self) -> Option<Recording> {
        self.connection.recording.take()
    }

    pub fn now(&self) -> Seconds {
        self.connection.now()
    }

    pub fn set_now(&self, now: Seconds) {
        self.connection.set_now(now);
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
    pub fn execute(&self, sql: &str, parameters: &[&dyn ToSql]) -> Result<usize> {
        self.connection.execute(sql, parameters.iter())
    }

    pub fn select<T>(
        &self,
        sql: &str,
        parameters: &[&dyn ToSql],
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.connection.select(sql, parameters, read)
    }

    /// Runs a query that uses some of these numbered parameters.
    pub fn query(&self, sql: &str, parameters: &[Cell]) -> Result<Vec<Cells>> {
        self.connection.select(sql, parameters, |row| cells(row, 0..row.as_ref().column_count()))
    }

    /// Keeps all of the work's writes, or none if it fails.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.under_savepoint(work, Result::is_ok)
    }

    /// Keeps the work's result and none of its writes.
    pub fn rolled_back<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.under_savepoint(work, |_| false)
    }

    fn under_savepoint<T>(&self, work: impl FnOnce() -> Result<T>, keep: fn(&Result<T>) -> bool) -> Result<T> {
        let created = self.created.borrow().len();
        self.execute("SAVEPOINT work", &[])?;
        let result = work();
        if !keep(&result) {
            self.roll_back("ROLLBACK TO work", created)?;
        }
        self.execute("RELEASE work", &[])?;
        result
    }

    /// Keeps the work's writes until [`Self::let_go`], or none of them if it fails.
    pub fn hold(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.held_since.get().is_none() {
            self.execute("BEGIN", &[])?;
            self.held_since.set(Some(self.created.borrow().len()));
        }
        self.atomically(work)
    }

    pub fn let_go(&self) -> Result<()> {
        self.held_since.take().map_or(Ok(()), |created| self.roll_back("ROLLBACK", created))
    }

    fn roll_back(&self, statement: &str, heaps_before: usize) -> Result<()> {
        self.execute(statement, &[])?;
        if self.created.borrow().len() > heaps_before { self.create_again() } else { Ok(()) }
    }

    /// Makes those of the heaps that SQLite does not have, as after a rollback.
    fn create_again(&self) -> Result<()> {
        self.created.borrow().keys().try_for_each(|heap| self.create(*heap))
    }

    fn create(&self, heap: Heap) -> Result<()> {
        let columns: String = (0..heap.width).map(|index| format!(", c{index}")).collect();
        self.execute(&format!("CREATE TABLE IF NOT EXISTS {heap} (id INTEGER PRIMARY KEY, tag{columns})"), &[])?;
        let index = format!("CREATE INDEX IF NOT EXISTS {heap}_by_tag ON {heap} (tag) WHERE tag IS NOT NULL");
        self.execute(&index, &[]).map(drop)
    }

    /// An empty heap with this many columns.
    pub fn allocate(&self, width: usize) -> Result<Heap> {
        limits::check_heap_width(width)?;
        let as_wide = Heap { width, number: 0 }..=Heap { width, number: usize::MAX };
        if let Some(heap) = self.free.borrow_mut().extract_if(as_wide.clone(), |_| true).next() {
            return Ok(heap);
        }
        let number = self.created.borrow().range(as_wide).next_back().map_or(0, |(last, _)| last.number + 1);
        let heap = Heap { width, number };
        self.create(heap)?;
        let statements = Statements {
            put: format!("INSERT OR REPLACE INTO {heap} VALUES (?, ?{})", ", ?".repeat(width)),
            remove: format!("DELETE FROM {heap} WHERE id = ?"),
            find: format!("SELECT * FROM {heap} WHERE tag = ? ORDER BY id"),
            scan: format!("SELECT * FROM {heap} ORDER BY id"),
        };
        self.created.borrow_mut().insert(heap, statements);
        Ok(heap)
    }

    pub fn release(&self, heap: Heap) -> Result<()> {
        self.free.borrow_mut().insert(heap);
        self.clear(heap)
    }

    pub fn clear(&self, heap: Heap) -> Result<()> {
        self.execute(&format!("DELETE FROM {heap}"), &[]).map(drop)
    }

    /// Inserts a row, or replaces the one with this id.
    pub fn put(&self, heap: Heap, id: Stamp, tag: Cell, cells: &[Cell]) -> Result<()> {
        debug_assert_eq!(cells.len(), heap.width, "a row is as wide as its heap");
        let head = [Cell::Integer(id), tag];
        self.connection.execute(&self.created.borrow()[&heap].put, head.iter().chain(cells)).map(drop)
    }

    pub fn remove(&self, heap: Heap, id: Stamp) -> Result<()> {
        self.execute(&self.created.borrow()[&heap].remove, &[&id]).map(drop)
    }

    /// The rows with this tag.
    pub fn find(&self, heap: Heap, tag: &[u8]) -> Result<Vec<StoredRow>> {
        self.select(&self.created.borrow()[&heap].find, params![tag], |row| StoredRow::read(row, heap))
    }

    /// Notes that a row of this table has had this value for a unique key other than the primary one.
    pub fn add_index_entry(&self, table: Stamp, value: &[u8], id: Stamp) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO unique_index VALUES (?, ?, ?)", params![table, value, id]).map(drop)
    }

    /// The rows that have the value, among others that once had it.
    pub fn find_in_index(&self, table: Stamp, heap: Heap, value: &[u8]) -> Result<Vec<StoredRow>> {
        let ids = "SELECT row_id FROM unique_index WHERE owner = ? AND value = ?";
        let sql = format!("SELECT * FROM {heap} WHERE id IN ({ids}) ORDER BY id");
        self.select(&sql, params![table, value], |row| StoredRow::read(row, heap))
    }

    pub fn scan(&self, heap: Heap) -> Result<Vec<StoredRow>> {
        self.select(&self.created.borrow()[&heap].scan, &[], |row| StoredRow::read(row, heap))
    }
}

/// A row of a heap.
pub struct StoredRow {
    pub id: Stamp,
    pub cells: Cells,
}

impl StoredRow {
    fn read(row: &rusqlite::Row, heap: Heap) -> rusqlite::Result<Self> {
        Ok(Self { id: row.get(0)?, cells: cells(row, 2..2 + heap.width)? })
    }
}

fn cells(row: &rusqlite::Row, columns: Range<usize>) -> rusqlite::Result<Cells> {
    let mut cells = Vec::with_capacity(columns.len());
    for column in columns {
        cells.push(row.get_ref(column)?.into());
    }
    Ok(cells)
}

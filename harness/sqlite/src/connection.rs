//! The one connection to SQLite: its settings, its limits, and a record of what it runs.

use std::cell::RefCell;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};
use std::sync::{Arc, Once};

use mvcheck_sql::{ErrorKind, Seconds, SqlError, system};
use rusqlite::config::DbConfig;
use rusqlite::{ToSql, ffi, params_from_iter};

use crate::recording::Recording;
use crate::{Result, functions, ledger};

const CACHED_STATEMENTS: usize = 1024;
const RESULT_ROWS_MAX: usize = 1_000_000;
/// A query is given up after this many millions of SQLite's instructions. Unlike a time limit, it repeats.
const EFFORT_MAX: u32 = 500;

pub struct Connection {
    pub(crate) sqlite: rusqlite::Connection,
    now: Arc<AtomicI64>,
    /// What the running query has left of [`EFFORT_MAX`]. A write has no limit, since SQLite would undo too much.
    effort_left: Arc<AtomicU32>,
    pub(crate) recording: RefCell<Option<Recording>>,
}

pub fn failure(error: rusqlite::Error) -> SqlError {
    let message = error.to_string();
    functions::raised(&message).unwrap_or_else(|| {
        let limits = ["too many", "too large", "too big", "at most", "overflow", "interrupted"];
        let is_limit = limits.iter().any(|limit| message.contains(limit));
        SqlError::new(if is_limit { ErrorKind::Refused } else { ErrorKind::Internal }, format!("SQLite: {message}"))
    })
}

/// SQLite counts its memory under one lock for the whole process, on which engines side by side would queue.
#[expect(unsafe_code, reason = "rusqlite has no safe way to set this")]
fn stop_counting_memory() {
    static ONCE: Once = Once::new();
    // SAFETY: the option takes one int, and sets one flag. Once SQLite is in use it refuses, and nothing changes.
    ONCE.call_once(|| _ = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) });
}

impl Connection {
    pub fn open() -> rusqlite::Result<Self> {
        stop_counting_memory();
        let sqlite = rusqlite::Connection::open_in_memory()?;
        sqlite.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // Otherwise SQLite may plan a statement again for each new set of parameters.
        sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        sqlite.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA page_size = 1024")?;
        sqlite.execute_batch(ledger::SCHEMA)?;
        let (now, effort_left) = (Arc::new(AtomicI64::new(system::EPOCH)), Arc::new(AtomicU32::new(u32::MAX)));
        functions::register(&sqlite, Arc::clone(&now))?;
        let left = Arc::clone(&effort_left);
        sqlite.progress_handler(1_000_000, Some(move || left.fetch_sub(1, Ordering::Relaxed) == 0));
        Ok(Self { sqlite, now, effort_left, recording: RefCell::default() })
    }

    pub fn now(&self) -> Seconds {
        self.now.load(Ordering::Relaxed)
    }

    pub fn set_now(&self, now: Seconds) {
        self.now.store(now, Ordering::Relaxed);
    }

    /// Runs a statement and counts the rows that it changed.
    pub fn execute<P: ToSql>(&self, sql: &str, parameters: impl Iterator<Item = P> + Clone) -> Result<usize> {
        let mut statement = self.sqlite.prepare_cached(sql).map_err(failure)?;
        self.record(sql, parameters.clone());
        statement.execute(params_from_iter(parameters)).map_err(failure)
    }

    /// Runs a query that uses the first of these parameters, or all of them.
    pub fn select<P: ToSql, T>(
        &self,
        sql: &str,
        parameters: &[P],
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.sqlite.prepare_cached(sql).map_err(failure)?;
        let used = parameters.iter().take(statement.parameter_count());
        self.record(sql, used.clone());
        self.effort_left.store(EFFORT_MAX, Ordering::Relaxed);
        let rows = statement.query_map(params_from_iter(used), read);
        let rows: rusqlite::Result<Vec<T>> = rows.and_then(|rows| rows.take(RESULT_ROWS_MAX + 1).collect());
        self.effort_left.store(u32::MAX, Ordering::Relaxed);
        match rows.map_err(failure)? {
            rows if rows.len() <= RESULT_ROWS_MAX => Ok(rows),
            _ => ErrorKind::Refused.fail(format!("the result has over {RESULT_ROWS_MAX} rows")),
        }
    }

    fn record<P: ToSql>(&self, sql: &str, parameters: impl Iterator<Item = P>) {
        if let Some(recording) = &mut *self.recording.borrow_mut() {
            recording.push(sql, parameters, self.now());
        }
    }
}

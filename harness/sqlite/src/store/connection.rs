//! The one connection to SQLite: its settings, its limits, and a record of what it runs.

use std::cell::RefCell;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};
use std::sync::{Arc, Once};

use mvcheck_sql::limits::ROWS_MAX;
use mvcheck_sql::{ErrorKind, Seconds, SqlError, system};
use rusqlite::config::DbConfig;
use rusqlite::{ToSql, ffi, params_from_iter};

use super::recording::Recording;
use crate::{Result, functions, limits};

const CACHED_STATEMENTS: usize = 1024;

pub struct SqliteConnection {
    pub(super) sqlite: rusqlite::Connection,
    now: Arc<AtomicI64>,
    /// What the running query has left of its instructions, in millions. A write has no limit, since SQLite would undo too much.
    budget: Arc<AtomicU32>,
    pub(super) recording: RefCell<Option<Recording>>,
}

pub fn failure(error: rusqlite::Error) -> SqlError {
    let message = message_of(error);
    (functions::raised(&message).or_else(|| limits::of_sqlite(&message)))
        .unwrap_or_else(|| SqlError::new(ErrorKind::Internal, format!("SQLite: {message}")))
}

/// SQLite will not compile a query. Unless the translator has written nonsense, that is SQL which SQLite lacks.
fn rejection(error: rusqlite::Error) -> SqlError {
    let message = message_of(error);
    if ["syntax error", "no such table", "no such function"].iter().any(|nonsense| message.contains(nonsense)) {
        return SqlError::new(ErrorKind::Internal, format!("SQLite: {message}"));
    }
    let untranslatable = || SqlError::limit(format!("the embedded engine cannot translate this for SQLite: {message}"));
    limits::of_sqlite(&message).unwrap_or_else(untranslatable)
}

/// Without the translated statement, which can be megabytes long.
fn message_of(error: rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    }
}

/// SQLite counts its memory under one lock for the whole process, on which engines side by side would queue.
#[expect(unsafe_code, reason = "rusqlite has no safe way to set this")]
fn stop_counting_memory() {
    static ONCE: Once = Once::new();
    // SAFETY: the option takes one int, and sets one flag. Once SQLite is in use it refuses, and nothing changes.
    ONCE.call_once(|| _ = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) });
}

impl SqliteConnection {
    pub fn open(schema: &str) -> rusqlite::Result<Self> {
        stop_counting_memory();
        let sqlite = rusqlite::Connection::open_in_memory()?;
        sqlite.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // Otherwise SQLite may plan a statement again for each new set of parameters.
        sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        sqlite.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA page_size = 1024")?;
        sqlite.execute_batch(schema)?;
        let now = Arc::new(AtomicI64::new(system::EPOCH));
        let budget = Arc::new(AtomicU32::new(u32::MAX));
        functions::register(&sqlite, Arc::clone(&now))?;
        let left = Arc::clone(&budget);
        sqlite.progress_handler(1_000_000, Some(move || left.fetch_sub(1, Ordering::Relaxed) == 0));
        Ok(Self { sqlite, now, budget, recording: RefCell::default() })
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
        let mut statement = self.sqlite.prepare_cached(sql).map_err(rejection)?;
        let used = parameters.iter().take(statement.parameter_count());
        self.record(sql, used.clone());
        self.budget.store(limits::MILLION_INSTRUCTIONS_MAX, Ordering::Relaxed);
        let rows = statement.query_map(params_from_iter(used), read);
        let rows: rusqlite::Result<Vec<T>> = rows.and_then(|rows| rows.take(ROWS_MAX + 1).collect());
        self.budget.store(u32::MAX, Ordering::Relaxed);
        match rows.map_err(failure)? {
            rows if rows.len() <= ROWS_MAX => Ok(rows),
            _ => Err(limits::exceeded(format!("{ROWS_MAX} rows in a result"))),
        }
    }

    fn record<P: ToSql>(&self, sql: &str, parameters: impl Iterator<Item = P>) {
        if let Some(recording) = &mut *self.recording.borrow_mut() {
            recording.push(sql, parameters, self.now());
        }
    }
}

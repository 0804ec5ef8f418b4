//! The engine's own durable tables: view positions, log metadata, job schedules, the last TSO and an index of keys.

use mvcheck_sql::ast::Schedule;
use mvcheck_sql::{Name, Seconds};
use rusqlite::params;

use crate::Result;
use crate::store::{Stamp, Store};

pub const TABLES: [&str; 5] = ["view_progress", "log_metadata", "jobs", "last_tso", "key_holders"];

pub const SCHEMA: &str = "
    CREATE TABLE view_progress (view INTEGER PRIMARY KEY, position, coherent, refreshed_at);
    CREATE TABLE log_metadata (log INTEGER PRIMARY KEY, master, purge_point, purge_date, rows_purged);
    CREATE TABLE jobs (owner INTEGER PRIMARY KEY, due, every);
    CREATE TABLE last_tso (one INTEGER PRIMARY KEY, tso);
    CREATE TABLE key_holders (owner, value, holder, PRIMARY KEY (owner, value, holder)) WITHOUT ROWID;
";

/// How far a view has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub position: Stamp,
    /// Whether all its rows are at the position. Not so before it is first filled, or after a partition's refresh.
    pub coherent: bool,
    /// The commit point of its last refresh, by which a slower refresh knows that it was overtaken.
    pub refreshed_at: Stamp,
}

/// The row that a log leaves behind when it is dropped.
#[derive(Clone, Debug)]
pub struct LogMetadata {
    /// The log's id, which is also its schema version.
    pub log: Stamp,
    pub master: Name,
    /// Records committed at or below this may be gone.
    pub purge_point: Stamp,
    pub purge_date: Seconds,
    pub rows_purged: i64,
}

/// The job of a view or a log.
#[derive(Clone, Copy, Debug)]
pub struct Timer {
    /// `None` once a job that runs once has run.
    pub due: Option<Seconds>,
    pub every: Option<Seconds>,
}

impl Store {
    pub fn progress(&self, view: Stamp) -> Result<Progress> {
        let rows = self.select("SELECT * FROM view_progress WHERE view = ?", &[&view], |row| {
            Ok(Progress { position: row.get(1)?, coherent: row.get(2)?, refreshed_at: row.get(3)? })
        });
        Ok(rows?.pop().unwrap_or_default())
    }

    pub fn set_progress(&self, view: Stamp, progress: Progress) -> Result<()> {
        let row = params![view, progress.position, progress.coherent, progress.refreshed_at];
        self.execute("REPLACE INTO view_progress VALUES (?, ?, ?, ?)", row).map(drop)
    }

    pub fn remove_progress(&self, view: Stamp) -> Result<()> {
        self.execute("DELETE FROM view_progress WHERE view = ?", &[&view]).map(drop)
    }

    pub fn log_metadata(&self, log: Stamp) -> Result<Option<LogMetadata>> {
        let rows = self.select("SELECT * FROM log_metadata WHERE log = ?", &[&log], |row| {
            let master = row.get::<_, String>(1)?.into();
            Ok(LogMetadata { log, master, purge_point: row.get(2)?, purge_date: row.get(3)?, rows_purged: row.get(4)? })
        });
        Ok(rows?.pop())
    }

    pub fn set_log_metadata(&self, row: &LogMetadata) -> Result<()> {
        let row = params![row.log, row.master.as_str(), row.purge_point, row.purge_date, row.rows_purged];
        self.execute("REPLACE INTO log_metadata VALUES (?, ?, ?, ?, ?)", row).map(drop)
    }

    pub fn remove_log_metadata(&self, log: Stamp) -> Result<()> {
        self.execute("DELETE FROM log_metadata WHERE log = ?", &[&log]).map(drop)
    }

    /// The first `count` ids above the cursor that have a metadata row.
    pub fn log_ids_above(&self, cursor: Stamp, count: u32) -> Result<Vec<Stamp>> {
        let sql = "SELECT log FROM log_metadata WHERE log > ? ORDER BY log LIMIT ?";
        self.select(sql, params![cursor, count], |row| row.get(0))
    }

    /// The ids of the logs, live or dropped, that have a metadata row or a job.
    pub fn known_log_ids(&self) -> Result<Vec<Stamp>> {
        let sql = "SELECT owner FROM jobs EXCEPT SELECT view FROM view_progress UNION SELECT log FROM log_metadata";
        self.select(sql, &[], |row| row.get(0))
    }

    pub fn last_tso(&self) -> Result<i64> {
        Ok(self.select("SELECT tso FROM last_tso", &[], |row| row.get(0))?.pop().unwrap_or(0))
    }

    pub fn set_last_tso(&self, tso: i64) -> Result<()> {
        self.execute("REPLACE INTO last_tso VALUES (1, ?)", &[&tso]).map(drop)
    }

    pub fn timer(&self, owner: Stamp) -> Result<Option<Timer>> {
        let sql = "SELECT due, every FROM jobs WHERE owner = ?";
        Ok(self.select(sql, &[&owner], |row| Ok(Timer { due: row.get(0)?, every: row.get(1)? }))?.pop())
    }

    pub fn set_timer(&self, owner: Stamp, timer: Timer) -> Result<()> {
        self.execute("REPLACE INTO jobs VALUES (?, ?, ?)", params![owner, timer.due, timer.every]).map(drop)
    }

    pub fn remove_timer(&self, owner: Stamp) -> Result<()> {
        self.execute("DELETE FROM jobs WHERE owner = ?", &[&owner]).map(drop)
    }

    /// Gives a view or a log its job, and says when it is first due.
    pub fn schedule(&self, owner: Stamp, schedule: Schedule) -> Result<Seconds> {
        let every = schedule.every.map(|interval| interval.seconds());
        let due = schedule.start.map_or(self.now() + every.unwrap_or(0), |start| start.seconds(self.now()));
        self.set_timer(owner, Timer { due: Some(due), every })?;
        Ok(due)
    }
}

//! The system tables: view positions, log metadata, job schedules, the last TSO and an index of keys.

use mvcheck_sql::ast::Schedule;
use mvcheck_sql::{Name, Seconds};
use rusqlite::params;

use super::{Stamp, Store};
use crate::Result;

pub const TABLES: [&str; 5] = ["refresh_states", "log_metadata", "jobs", "last_tso", "unique_index"];

pub const SCHEMA: &str = "
    CREATE TABLE refresh_states (view INTEGER PRIMARY KEY, position, needs_full_refresh, refreshed_at);
    CREATE TABLE log_metadata (log INTEGER PRIMARY KEY, master, purge_point, purge_date, rows_purged);
    CREATE TABLE jobs (owner INTEGER PRIMARY KEY, due, every);
    CREATE TABLE last_tso (one INTEGER PRIMARY KEY, tso);
    CREATE TABLE unique_index (owner, value, row_id, PRIMARY KEY (owner, value, row_id)) WITHOUT ROWID;
";

/// What a view's last refresh left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RefreshState {
    pub position: Stamp,
    /// Some rows are not at the position: the view is not yet filled, or one partition has been refreshed alone.
    pub needs_full_refresh: bool,
    /// The commit point of its last refresh, by which a slower refresh knows that it was overtaken.
    pub refreshed_at: Stamp,
}

impl Default for RefreshState {
    fn default() -> Self {
        Self { position: 0, needs_full_refresh: true, refreshed_at: 0 }
    }
}

/// A log's metadata row. It stays when the log is dropped, until the GC task removes it.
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

/// When the job of a view or a log runs.
#[derive(Clone, Copy, Debug)]
pub struct JobSchedule {
    /// `None` once a job that runs once has run.
    pub due: Option<Seconds>,
    pub every: Option<Seconds>,
}

impl Store {
    pub fn refresh_state(&self, view: Stamp) -> Result<RefreshState> {
        let rows = self.select("SELECT * FROM refresh_states WHERE view = ?", &[&view], |row| {
            Ok(RefreshState { position: row.get(1)?, needs_full_refresh: row.get(2)?, refreshed_at: row.get(3)? })
        });
        Ok(rows?.pop().unwrap_or_default())
    }

    pub fn set_refresh_state(&self, view: Stamp, state: RefreshState) -> Result<()> {
        let row = params![view, state.position, state.needs_full_refresh, state.refreshed_at];
        self.execute("REPLACE INTO refresh_states VALUES (?, ?, ?, ?)", row).map(drop)
    }

    pub fn remove_refresh_state(&self, view: Stamp) -> Result<()> {
        self.execute("DELETE FROM refresh_states WHERE view = ?", &[&view]).map(drop)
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
        let sql = "SELECT owner FROM jobs EXCEPT SELECT view FROM refresh_states UNION SELECT log FROM log_metadata";
        self.select(sql, &[], |row| row.get(0))
    }

    pub fn last_tso(&self) -> Result<i64> {
        Ok(self.select("SELECT tso FROM last_tso", &[], |row| row.get(0))?.pop().unwrap_or(0))
    }

    pub fn set_last_tso(&self, tso: i64) -> Result<()> {
        self.execute("REPLACE INTO last_tso VALUES (1, ?)", &[&tso]).map(drop)
    }

    pub fn job_schedule(&self, owner: Stamp) -> Result<Option<JobSchedule>> {
        let sql = "SELECT due, every FROM jobs WHERE owner = ?";
        Ok(self.select(sql, &[&owner], |row| Ok(JobSchedule { due: row.get(0)?, every: row.get(1)? }))?.pop())
    }

    pub fn set_job_schedule(&self, owner: Stamp, schedule: JobSchedule) -> Result<()> {
        self.execute("REPLACE INTO jobs VALUES (?, ?, ?)", params![owner, schedule.due, schedule.every]).map(drop)
    }

    pub fn remove_job_schedule(&self, owner: Stamp) -> Result<()> {
        self.execute("DELETE FROM jobs WHERE owner = ?", &[&owner]).map(drop)
    }

    /// Gives a view or a log its job, and says when it is first due.
    pub fn schedule(&self, owner: Stamp, schedule: Schedule) -> Result<Seconds> {
        let every = schedule.every.map(|interval| interval.seconds());
        let due = schedule.start.map_or(self.now() + every.unwrap_or(0), |start| start.seconds(self.now()));
        self.set_job_schedule(owner, JobSchedule { due: Some(due), every })?;
        Ok(due)
    }
}

//! The tables that the GC task reads and cleans: a metadata row for each log, and its purge job.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::{Meddling, Name, SchemaStage};

/// Logs are numbered in order of creation. A log's id is also the schema version that it was made in.
pub type LogId = u32;

/// The durable tables that the task works on, and its copy of the schema.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Metadata {
    /// Each with the name of the logged table.
    pub rows: BTreeMap<LogId, Name>,
    pub jobs: BTreeSet<LogId>,
    /// The logs that exist.
    pub live: BTreeSet<LogId>,
    /// Rows that someone other than the task has locked.
    pub locked: BTreeSet<LogId>,
    pub schema_version: LogId,
    pub stage: SchemaStage,
    /// The schema version and the logs that the task sees while its copy lags.
    pub lagging: Option<(LogId, BTreeSet<LogId>)>,
    /// The tenant's data version is below 4.3.0.0.
    pub outdated: bool,
}

impl Metadata {
    pub fn create_log(&mut self, table: &Name) -> LogId {
        self.schema_version += 1;
        self.rows.insert(self.schema_version, table.clone());
        self.live.insert(self.schema_version);
        self.schema_version
    }

    pub fn add_job(&mut self, log: LogId) {
        self.jobs.insert(log);
    }

    /// The row and the job stay.
    pub fn drop_log(&mut self, log: LogId) {
        self.live.remove(&log);
    }

    pub(crate) fn rename(&mut self, log: LogId, table: &Name) {
        self.rows.entry(log).and_modify(|name| *name = table.clone());
    }

    pub fn orphans(&self) -> impl Iterator<Item = LogId> {
        self.rows.keys().copied().filter(|log| !self.live.contains(log))
    }

    pub fn set_lagging(&mut self, on: bool) {
        self.lagging = on.then(|| self.lagging.take().unwrap_or_else(|| (self.schema_version, self.live.clone())));
    }

    pub fn restart(&mut self, stage: SchemaStage) {
        self.stage = stage;
        self.lagging = None;
        self.locked.clear();
    }

    pub fn load_next_stage(&mut self) {
        self.stage = if self.stage == SchemaStage::Core { SchemaStage::System } else { SchemaStage::User };
    }

    /// [`Control::Calm`](mvcheck_sql::Control::Calm): clears all faults.
    pub fn calm(&mut self) {
        self.restart(SchemaStage::User);
        self.outdated = false;
    }

    /// Another process changes the orphans of this table. `own_lock` is the row that the task itself has locked.
    pub fn meddle(&mut self, meddling: Meddling, table: &Name, own_lock: Option<LogId>) {
        for log in self.orphans().filter(|log| self.rows[log] == *table && Some(*log) != own_lock).collect::<Vec<_>>() {
            match meddling {
                Meddling::Lock => _ = self.locked.insert(log),
                Meddling::Unlock => _ = self.locked.remove(&log),
                Meddling::RemoveJob => _ = self.jobs.remove(&log),
                Meddling::RemoveRow => self.remove(log),
            }
        }
    }

    /// `gc.drop-atomic`.
    pub(super) fn remove(&mut self, log: LogId) {
        self.jobs.remove(&log);
        self.rows.remove(&log);
        self.locked.remove(&log);
    }

    pub(super) fn version_seen(&self) -> LogId {
        self.lagging.as_ref().map_or(self.schema_version, |(version, _)| *version)
    }

    /// Logs are user objects, which load last.
    pub(super) fn seems_live(&self, log: LogId) -> bool {
        self.stage == SchemaStage::User && self.lagging.as_ref().map_or(&self.live, |(_, live)| live).contains(&log)
    }
}

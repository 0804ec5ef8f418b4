//! Steps that are not SQL: time, jobs and faults. Scripts write them as `CALL mvcheck.name(…)`.
//!
//! The comments here are the contract that the model and every simulated engine keep.

use super::Connection;
use crate::ast::{ExternalChange, Statement};
use crate::name::Name;
use crate::profile::Capability;
use crate::value::Seconds;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Control {
    /// `restart(['stage'])`: a clean stop and start. Connections close, and their transactions roll back.
    ///
    /// Statements and jobs in flight are abandoned. An abandoned scheduled job is still due; the GC task begins
    /// again in PREPARE, one tick from now. Armed faults, row locks and schema lag are gone; settings stay.
    /// The GC task's copy of the schema comes up loaded to this stage. SQL is not affected by the stage.
    Restart(SchemaStage),
    /// `crash(['stage'])`: as `Restart`, without warning.
    Crash(SchemaStage),
    /// `load_schema()`: loads the next stage, if there is one.
    LoadSchema,
    /// `disconnect()`: closes this connection. Its transaction rolls back, a waiting statement is abandoned,
    /// and its user and session settings are forgotten.
    Disconnect,
    /// `login('user')`: disconnects, and continues as this user. `root` is the default and may do anything.
    Login(Name),
    /// `advance('90s')`: time passes. A real engine sleeps. For a simulated one the driver turns this into
    /// jumps and job steps, so that every job runs at its due time; the engine never sees it.
    Advance(Seconds),
    /// `jump('-1h')`: the clock moves, in either direction, and nothing runs.
    Jump(Seconds),
    /// `job('refresh v'[, 'point'])`: starts the job if it is due, or resumes it, as far as `until` or to its end.
    ///
    /// It answers `Waiting` at the point, `NotDue` if it is not in flight and not due, and otherwise as the
    /// refresh or purge would. However a run ends, the next is due one interval after this run's start.
    /// A job is abandoned when its view or log is dropped, or its schedule is altered.
    /// For the GC task a run is one tick; [`GcTick`](crate::oceanbase::GcTick) has the rules.
    Job { job: Job, until: Option<Point> },
    /// `fail('point', 'transient' | 'fatal')`: whatever next arrives at the point fails there with
    /// [`ErrorKind::Injected`](crate::ErrorKind::Injected) instead of pausing, and has no effect.
    /// A failed commit rolls back. Arming a point again replaces its fault.
    Fail { point: Point, severity: Severity },
    /// `configure('name', value)`.
    Configure(Setting),
    /// `meddle('what', 't')`: another process changes the metadata rows of this table's dropped logs.
    Meddle { meddling: Meddling, table: Name },
    /// `calm()`: clears all faults: armed faults, row locks, schema lag and the disk limit. The schema is
    /// fully loaded, the data version is current, and a stopped GC task starts.
    Calm,
    /// `log_metadata()`: a row for each log, live or dropped, that has a metadata row or a purge job:
    /// the log table's name (NULL once dropped), whether it has the row, and whether it has the job.
    /// A log has a purge job from the moment that it is given a schedule.
    LogMetadata,
    /// `changes('t')`: every committed change to the table since its creation, oldest first.
    /// A row is -1 (an old image) or 1 (a new one), then the table's columns.
    Changes(Name),
    /// `restore_table('t', 'copy')`: a table-level backup of the committed rows, restored under a new name.
    RestoreTable { table: Name, copy: Name },
    /// `create_external(…)` and `drop_external(…)`: another system changes an external catalog.
    Outside(ExternalChange),
}

/// How much of the schema the GC task sees after a restart. Logs are user objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum SchemaStage {
    Core,
    System,
    #[default]
    User,
}

/// Jobs that are due at the same moment run in this order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Job {
    /// The scheduled refresh of a view, by the view's own method.
    Refresh(Name),
    /// The scheduled purge of a table's log.
    Purge(Name),
    Gc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    Commit,
    Refresh,
    Purge,
    Gc,
    Read,
    Build,
}

impl Activity {
    /// The one whose failpoints the statement passes.
    #[doc(hidden)]
    pub fn of(statement: &Statement) -> Option<Self> {
        match statement {
            Statement::Refresh(_) => Some(Self::Refresh),
            Statement::PurgeLog(_) => Some(Self::Purge),
            Statement::Select(_) => Some(Self::Read),
            Statement::CreateView(_) => Some(Self::Build),
            Statement::Commit => Some(Self::Commit),
            other => other.written_table().map(|_| Self::Commit),
        }
    }
}

/// A failpoint: a place between two steps of an activity, at which it can be paused, failed or crashed.
/// Each activity's points are listed in the order in which it passes them. Other work may run during a pause.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(ascii_case_insensitive)]
pub enum Point {
    /// COMMIT, or a write outside a transaction, has written its rows but not yet its log records.
    /// Others see nothing, and its rows stay locked.
    #[strum(serialize = "commit.rows-written")]
    CommitRowsWritten,
    /// It has written its log records too. Others still see nothing.
    #[strum(serialize = "commit.logged")]
    CommitLogged,
    /// It has committed, and has not yet replied. No fault can be armed here.
    #[strum(serialize = "commit.durable")]
    CommitDurable,
    /// The refresh has chosen its method and its snapshot.
    #[strum(serialize = "refresh.planned")]
    RefreshPlanned,
    /// It has computed the new rows.
    #[strum(serialize = "refresh.computed")]
    RefreshComputed,
    /// It has written the rows but not yet the position. Others see nothing.
    /// If another refresh or DDL overtook it, it goes on to start over or to fail with a conflict.
    #[strum(serialize = "refresh.applied")]
    RefreshApplied,
    /// It has committed, and has not yet replied. No fault can be armed here.
    #[strum(serialize = "refresh.durable")]
    RefreshDurable,
    /// The purge has read the watermark.
    #[strum(serialize = "purge.planned")]
    PurgePlanned,
    /// It has deleted records, and has not yet recorded the purge point. Others see nothing.
    #[strum(serialize = "purge.deleted")]
    PurgeDeleted,
    /// A tick in PREPARE is about to read the data version.
    #[strum(serialize = "gc.preparing")]
    GcPreparing,
    /// A tick is about to fetch a batch of ids.
    #[strum(serialize = "gc.fetching")]
    GcFetching,
    /// A tick is about to read, without a lock, the row of the next id in its batch.
    #[strum(serialize = "gc.examining")]
    GcExamining,
    /// The row has been read and found to be an orphan, and is not yet locked.
    #[strum(serialize = "gc.condemned")]
    GcCondemned,
    /// The row is locked and its purge job removed, in a transaction that has not yet removed the row.
    #[strum(serialize = "gc.job-removed")]
    GcJobRemoved,
    /// A query has been planned, and has read no row.
    #[strum(serialize = "read.planned")]
    ReadPlanned,
    /// CREATE MATERIALIZED VIEW has been accepted, and has read no row. Others see nothing.
    #[strum(serialize = "build.planned")]
    BuildPlanned,
}

impl Point {
    pub fn activity(self) -> Activity {
        match self {
            Self::CommitRowsWritten | Self::CommitLogged | Self::CommitDurable => Activity::Commit,
            Self::RefreshPlanned | Self::RefreshComputed | Self::RefreshApplied | Self::RefreshDurable => {
                Activity::Refresh
            }
            Self::PurgePlanned | Self::PurgeDeleted => Activity::Purge,
            Self::GcPreparing | Self::GcFetching | Self::GcExamining | Self::GcCondemned | Self::GcJobRemoved => {
                Activity::Gc
            }
            Self::ReadPlanned => Activity::Read,
            Self::BuildPlanned => Activity::Build,
        }
    }

    /// Whether the activity has already taken effect here, so that it is too late for it to fail.
    pub fn is_durable(self) -> bool {
        matches!(self, Self::CommitDurable | Self::RefreshDurable)
    }
}

/// The GC task retries after a transient error (EAGAIN) and fails its round on a fatal one.
/// Everything else fails on both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Severity {
    Transient,
    Fatal,
}

/// What another process does to the metadata of a dropped log. A row that the GC task has locked is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Meddling {
    Lock,
    Unlock,
    /// Removes the purge job and leaves the row.
    RemoveJob,
    /// Removes the job and the row.
    RemoveRow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    /// `mlog.automatic`: creating a FAST or real-time view creates or widens its logs. Off by default.
    AutomaticLogs(bool),
    /// `disk.log_records`: a write fails whole with `DiskFull` if it would take a log's committed records, with
    /// its own transaction's, past this many. `NULL`, the default, is no limit.
    DiskLogRecords(Option<u32>),
    /// `tenant.upgraded`: whether the data version is at least 4.3.0.0. It is by default.
    TenantUpgraded(bool),
    /// `schema.lagging`: while on, the GC task sees the logs and the schema version of when it was turned on.
    SchemaLagging(bool),
    /// `gc.running`: stopping abandons the round; starting begins one in PREPARE, one tick from now.
    /// Setting what is already so changes nothing.
    GcRunning(bool),
    /// `gc.tick`: the time between ticks, from the next time that the task is armed.
    GcTick(Seconds),
    /// `gc.round`: the time between rounds, from the next time that the task is armed.
    GcRound(Seconds),
    /// `gc.batch`: how many ids a tick fetches.
    GcBatch(u32),
    /// `materialized.view.rewrite.enabled`: HetuEngine's switch for connections that have not set their own.
    RewriteEnabled(bool),
    /// `materialized.view.rewrite.timeout`: likewise its timeout. There is none by default.
    RewriteTimeout(Seconds),
    /// `rewrite.cost`: the simulated time that trying one view takes, against the timeout. 0 by default.
    RewriteCost(Seconds),
}

impl Control {
    /// Whether, sent on one connection, it closes the other.
    #[doc(hidden)]
    pub fn closes(&self, on: Connection, other: Connection) -> bool {
        match self {
            Self::Restart(_) | Self::Crash(_) => true,
            Self::Disconnect | Self::Login(_) => on == other,
            _ => false,
        }
    }

    /// What an engine must be able to do to take this step.
    pub fn needs(&self) -> Option<Capability> {
        Some(match self {
            Self::Disconnect | Self::Advance(_) | Self::Calm => return None,
            Self::Restart(SchemaStage::User) => Capability::Restart,
            Self::Crash(SchemaStage::User) => Capability::Crash,
            Self::Login(_) => Capability::Users,
            Self::LogMetadata => Capability::LogMetadata,
            Self::Changes(_) => Capability::ChangeFeed,
            Self::RestoreTable { .. } => Capability::TableRestore,
            Self::Outside(_) => Capability::ExternalTables,
            Self::Configure(Setting::AutomaticLogs(_)) => Capability::AutomaticLogs,
            _ => Capability::Simulated,
        })
    }
}

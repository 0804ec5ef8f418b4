//! Definitions of logs and views.

use chrono::NaiveDateTime;

use super::{Expr, Interval, Item, PartitionKey, Partitioning, Query};
use crate::name::Name;
use crate::value::Seconds;

/// `START WITH … NEXT sysdate() + INTERVAL …`. It has at least one of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// Without it, the first run is one interval away.
    pub start: Option<Moment>,
    /// Without it, the job runs once.
    pub every: Option<Interval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    /// `sysdate()`, or `sysdate() + INTERVAL …`.
    FromNow(Option<Interval>),
    At(NaiveDateTime),
}

impl Moment {
    pub fn seconds(self, now: Seconds) -> Seconds {
        match self {
            Self::FromNow(interval) => now + interval.map_or(0, Interval::seconds),
            Self::At(moment) => moment.and_utc().timestamp(),
        }
    }
}

/// `CREATE MATERIALIZED VIEW LOG`. The options PRIMARY KEY, ROWID, SEQUENCE and INCLUDING NEW VALUES are
/// always in force, so they are read and not kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LogDef {
    pub table: Name,
    /// The new log takes over the old one's records and purge point for the columns that both have,
    /// so that a view which uses only those can still refresh FAST. The old metadata row becomes an orphan.
    pub or_replace: bool,
    /// `NOPARALLEL` is 1.
    pub parallel: Option<u32>,
    /// The columns to log beside the key.
    pub columns: Vec<Name>,
    pub purge: Option<LogPurge>,
}

impl LogDef {
    pub fn new(table: Name, columns: Vec<Name>) -> Self {
        Self { table, or_replace: false, parallel: None, columns, purge: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LogPurge {
    /// The log is purged at the end of each refresh of a view that reads it.
    Immediate,
    Scheduled(Schedule),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LogAction {
    Parallel(u32),
    /// Replaces the schedule. A bare `PURGE` has none, and changes nothing.
    Purge(Option<Schedule>),
    LobInRowThreshold(u32),
}

/// How a view is kept fresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Maintenance {
    /// Apply the log.
    Fast,
    /// Recompute.
    Complete,
    /// `Fast` where possible, else `Complete`.
    Force,
    /// Follow every write, within the writer's transaction. There is no REFRESH.
    EveryWrite,
    /// Follow the commits in the background. REFRESH waits until the view has caught up.
    Eventual,
    /// Follow every INSERT into the view's one table, within the writer's transaction, and no other write.
    InsertOnly,
    /// As `EveryWrite`, but the view cannot be read by name. It answers queries on its table, with no switch.
    Projection,
    /// Recompute the time buckets that lie wholly inside the refresh's window.
    Windowed,
    /// A read computes what is not stored, or is stale. A refresh only stores.
    OnRead,
}

impl Maintenance {
    /// Whether a refresh, and nothing else, brings the whole view up to date.
    #[doc(hidden)]
    pub fn is_on_demand(self) -> bool {
        matches!(self, Self::Fast | Self::Complete | Self::Force)
    }

    /// Whether writes maintain the view, so that it has no refresh.
    #[doc(hidden)]
    pub fn is_on_write(self) -> bool {
        matches!(self, Self::EveryWrite | Self::InsertOnly | Self::Projection)
    }

    /// Whether the view follows its tables with no refresh.
    #[doc(hidden)]
    pub fn needs_no_refresh(self) -> bool {
        self.is_on_write() || self == Self::OnRead
    }

    /// The methods that no dialect has a clause for, with the words that follow REFRESH in mvcheck's own.
    pub(crate) const CLAUSES: [(Self, &str); 6] = [
        (Self::EveryWrite, "ON COMMIT"),
        (Self::Eventual, "EVENTUALLY"),
        (Self::InsertOnly, "ON INSERT"),
        (Self::Projection, "AS PROJECTION"),
        (Self::Windowed, "BY WINDOW"),
        (Self::OnRead, "ON READ"),
    ];
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ViewDef {
    pub name: Name,
    /// `None` is the [dialect's default](crate::Dialect::default_maintenance).
    pub maintenance: Option<Maintenance>,
    pub schedule: Option<Schedule>,
    /// `ENABLE QUERY REWRITE`. In HetuEngine every view may be used, and none says so.
    pub rewrite: bool,
    /// `ENABLE ON QUERY COMPUTATION`. A windowed view then computes the buckets after the last that it has stored.
    pub real_time: bool,
    pub partitioning: Option<Partitioning>,
    /// Among its own columns. They follow the partitions of its tables.
    pub partitioned_by: Vec<PartitionKey>,
    pub build: Build,
    pub query: Query,
}

/// When a view first gets its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Build {
    #[default]
    Immediate,
    /// `WITH NO DATA` or `BUILD DEFERRED`: at its first refresh. Until then a read may fail.
    Deferred,
    /// `NEVER REFRESH`: at once, and never again.
    Once,
}

impl ViewDef {
    pub fn new(name: Name, query: Query) -> Self {
        Self {
            name,
            maintenance: None,
            schedule: None,
            rewrite: false,
            real_time: false,
            partitioning: None,
            partitioned_by: Vec::new(),
            build: Build::Immediate,
            query,
        }
    }

    /// What its partitions' time is truncated to: by their key, or already by its query.
    pub fn partition_unit(&self) -> Option<&str> {
        let [key] = &self.partitioned_by[..] else { return None };
        let of_query = || {
            let (position, unit) = self.query.time_bucket()?;
            let is_key = matches!(&self.query.first_select().items[position], Item::Expr { alias: Some(it), .. } if *it == key.column);
            is_key.then_some(unit)
        };
        key.unit.as_deref().or_else(of_query)
    }

    /// `ALTER TABLE table ADD ROLLUP name (columns)`. How it stores its rows is the engine's own affair.
    pub fn rollup(name: Name, table: Name, columns: Vec<Name>) -> Self {
        let mut query = Query::star(table);
        query.first_select_mut().items = columns.into_iter().map(|column| Expr::column(column).into()).collect();
        Self { maintenance: Some(Maintenance::Projection), ..Self::new(name, query) }
    }

    /// Its table and its columns, if it is a [rollup](Self::rollup).
    pub fn as_rollup(&self) -> Option<(Name, Vec<Name>)> {
        let outputs = self.query.as_select()?.outputs().map(|output| Some(output.as_column()?.name.clone()));
        let (table, columns) = (self.query.tables().pop()?, outputs.collect::<Option<Vec<_>>>()?);
        let rollup = Self::rollup(self.name.clone(), table.clone(), columns.clone());
        (self.maintenance == rollup.maintenance && self.query == rollup.query).then_some((table, columns))
    }
}

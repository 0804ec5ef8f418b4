//! Definitions of tables, logs and views.

use chrono::NaiveDateTime;

use super::{Expr, Interval, Olap, Query};
use crate::name::Name;
use crate::types::{Field, Type};
use crate::value::Seconds;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableDef {
    pub name: Name,
    pub columns: Vec<ColumnDef>,
    /// Empty for a table without a key. Key columns are NOT NULL whatever their definitions say.
    pub primary_key: Vec<Name>,
    pub unique_keys: Vec<Vec<Name>>,
    pub checks: Vec<Expr>,
    pub partitioning: Option<Partitioning>,
    /// Only in Doris and StarRocks.
    pub olap: Option<Olap>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ColumnDef {
    pub name: Name,
    pub ty: Type,
    pub not_null: bool,
    pub default: Option<Expr>,
    /// Computed from the row's other columns at every write.
    pub generated: Option<Expr>,
}

impl ColumnDef {
    pub fn new(name: impl Into<Name>, ty: Type) -> Self {
        Self { name: name.into(), ty, not_null: false, default: None, generated: None }
    }
}

impl TableDef {
    pub fn new(name: Name, columns: Vec<ColumnDef>, primary_key: Vec<Name>) -> Self {
        Self { name, columns, primary_key, unique_keys: Vec::new(), checks: Vec::new(), partitioning: None, olap: None }
    }

    /// The primary key, if there is one, and then the unique keys.
    pub fn keys(&self) -> impl Iterator<Item = &Vec<Name>> {
        std::iter::once(&self.primary_key).chain(&self.unique_keys).filter(|key| !key.is_empty())
    }

    pub fn column_index(&self, name: &Name) -> Option<usize> {
        self.columns.iter().position(|column| column.name == *name)
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field { name: column.name.clone(), ty: column.ty }).collect()
    }
}

/// Partitioning by one integer column, which must be in every key. A NULL goes to the first partition.
/// A log always holds its table's partition column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Partitioning {
    pub column: Name,
    pub scheme: PartitionScheme,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PartitionScheme {
    /// A value goes to `p{|value| % count}`.
    Hash { count: u32 },
    /// A value goes to the first partition whose bound is above it. With none, the write fails with a data error.
    Range(Vec<RangePartition>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RangePartition {
    pub name: Name,
    /// `None` is MAXVALUE.
    pub below: Option<i64>,
}

impl Partitioning {
    pub fn names(&self) -> Vec<Name> {
        match &self.scheme {
            PartitionScheme::Hash { count } => (0..*count).map(|index| format!("p{index}").into()).collect(),
            PartitionScheme::Range(partitions) => partitions.iter().map(|partition| partition.name.clone()).collect(),
        }
    }
}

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

    /// The methods that no dialect has a clause for, with the words that follow REFRESH in mvcheck's own.
    pub(crate) const CLAUSES: [(Self, &str); 5] = [
        (Self::EveryWrite, "ON COMMIT"),
        (Self::Eventual, "EVENTUALLY"),
        (Self::InsertOnly, "ON INSERT"),
        (Self::Projection, "AS PROJECTION"),
        (Self::Windowed, "BY WINDOW"),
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
    pub query: Query,
}

impl ViewDef {
    pub fn new(name: Name, query: Query) -> Self {
        Self { name, maintenance: None, schedule: None, rewrite: false, real_time: false, partitioning: None, query }
    }
}

//! What every engine declares of itself: its name, its dialect and its capabilities.

use std::collections::BTreeSet;

use crate::dialect::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Isolation {
    /// Each statement sees what was committed when it began, and its transaction's own writes.
    ReadCommitted,
    /// A transaction sees what was committed at its first statement after BEGIN.
    Snapshot,
    /// As `Snapshot`, and a second writer fails with a conflict.
    SingleWriter,
}

/// Something beyond tables, transactions and views that are recomputed on demand.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Capability {
    /// More than one connection at a time.
    Connections,
    Savepoints,
    /// OceanBase's materialized view logs, FAST and FORCE refresh, and purge.
    Logs,
    /// A change log of another kind, read with [`Control::Changes`](crate::Control::Changes).
    ChangeFeed,
    /// Fills [`Reply::refreshed_by`](crate::Reply::refreshed_by).
    ReportsRefreshMethod,
    /// `REFRESH MATERIALIZED VIEW CONCURRENTLY`.
    ConcurrentRefresh,
    NestedViews,
    RealTimeViews,
    /// `START WITH … NEXT …` on views and logs.
    Schedules,
    Partitions,
    /// Partitioned views, refreshed one partition at a time.
    PartitionRefresh,
    AutomaticLogs,
    RecycleBin,
    /// [`Control::RestoreTable`](crate::Control::RestoreTable).
    TableRestore,
    /// Users, grants and [`Control::Login`](crate::Control::Login).
    Users,
    /// May be sent statements that change global settings or can make it hang: mvcheck started it, or was told so.
    Disposable,
    /// Answers queries from views, and fills [`Reply::views_used`](crate::Reply::views_used).
    Rewrite,
    /// Runs in whichever dialect the scenario names.
    AnyDialect,
    Restart,
    Crash,
    /// [`Control::LogMetadata`](crate::Control::LogMetadata).
    LogMetadata,
    /// Doris's key models, partial updates and [row binlog](crate::ast::RowBinlog).
    RowBinlog,
    /// StarRocks's [`inspect_*` functions](crate::ast::Inspection) and the privilege that they need.
    ViewDependencies,
    /// [`Control::Outside`](crate::Control::Outside).
    ExternalTables,
    /// Uses the scenario's clock and does nothing in the background: it runs jobs only in job steps, pauses at every
    /// [`Point`](crate::Point), and takes every [`Control`](crate::Control) that injects a fault or changes a setting.
    Simulated,
    /// Views that every write maintains. This one and those below follow from a profile's views and housekeeping.
    EveryWriteViews,
    EventualViews,
    InsertOnlyViews,
    Projections,
    RefreshWindows,
    OnReadViews,
    ViewsByPartition,
    Housekeeping,
}

impl Capability {
    /// Those that a profile can list.
    #[doc(hidden)]
    pub fn of_sql() -> impl Iterator<Item = Self> {
        <Self as strum::VariantArray>::VARIANTS.iter().copied().filter(|it| it.is_of_sql())
    }

    /// Whether it takes only SQL. The others take a transport's help.
    pub(crate) fn is_of_sql(self) -> bool {
        use Capability as C;
        self.is_of_some_dialects()
            || matches!(
                self,
                C::Savepoints
                    | C::ConcurrentRefresh
                    | C::NestedViews
                    | C::RealTimeViews
                    | C::Schedules
                    | C::PartitionRefresh
                    | C::RecycleBin
            )
    }

    /// Whether an engine that takes any dialect has it only in those whose profiles list it.
    pub(crate) fn is_of_some_dialects(self) -> bool {
        matches!(self, Self::Logs | Self::Partitions | Self::Rewrite | Self::RowBinlog | Self::ViewDependencies)
    }

    pub(crate) fn is_derived(self) -> bool {
        self >= Self::EveryWriteViews
    }
}

/// The rest of what mvcheck knows of the engine is in its [`FullProfile`](crate::FullProfile).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: String,
    pub version: String,
    pub dialect: Dialect,
    pub isolation: Isolation,
    pub capabilities: BTreeSet<Capability>,
}

impl Profile {
    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }
}

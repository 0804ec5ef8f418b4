//! What an engine supports. The generator uses nothing else, and the judge checks all of it.

use std::collections::BTreeSet;

use crate::dialect::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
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
}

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

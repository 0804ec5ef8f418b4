//! Planted faults: mistakes that an engineer could make, by which mvcheck measures what it can find.
//!
//! Each is one variant here and one `has(Mutant::…)` in the engine. Its comment is its description.

use strum::EnumMessage;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::EnumMessage,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Mutant {
    // Writing.
    /// A failed statement's rows are undone, and its log records are not.
    FailedStatementLogged,
    /// ROLLBACK TO undoes rows and leaves their log records.
    SavepointKeepsRecords,
    /// TRUNCATE and partition DDL remove rows without logging them.
    TruncateUnlogged,

    // Merging a delta.
    /// The delta meets stored groups by plain equality, so a NULL key matches nothing.
    NullGroupMissed,
    /// A group whose last row has gone stays in the view.
    EmptiedGroupKept,
    /// MIN and MAX keep a value after its row has gone.
    ExtremeKept,
    /// Removing one of several equal view rows removes them all.
    DuplicatesRemovedTogether,

    // Refreshing.
    /// A refresh reads the log by sequence number, not by commit point, and so loses a late commit.
    PositionFromSequence,
    /// The position is taken when the refresh commits, not when it read.
    PositionAtCommit,
    /// A refresh commits its rows, and then its position in a second transaction.
    PositionCommittedApart,
    /// A refresh that another has overtaken applies its changes all the same.
    OvertakenRefreshApplied,

    // Purging.
    /// The watermark follows the view that is furthest ahead.
    PurgeIgnoresSlowestView,
    /// A purge commits its deletion, and then its purge point in a second transaction.
    PurgePointCommittedApart,

    // Collecting dropped logs.
    /// The GC task looks for orphans before the schema has loaded.
    GcIgnoresSchemaLoading,
    /// The GC task judges a row that is newer than its copy of the schema.
    GcIgnoresSchemaVersion,

    // The row binlog.
    /// An upsert's before-image is read after the write, and so holds the new values.
    BeforeImageFromNewRow,
    /// A transaction that changes a row twice logs only the later change.
    BinlogFolded,
    /// The TSO goes back when the clock does.
    TsoFollowsClock,
    /// MIN_DELTA filters the records and then folds them.
    FilterBeforeFolding,

    // The dependency map.
    /// A dropped view stays in the map if its external table was dropped or re-created first.
    DependencyLeaked,
    /// A restart replays only a view's own FROM clause, and loses what it reads through a plain view or a subquery.
    DependencyLostAtRestart,
}

impl Mutant {
    /// The mistake, in a sentence.
    pub fn description(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

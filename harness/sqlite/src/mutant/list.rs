//! Every mutant. Its comment is its description, and [`Mutant`]'s methods say what its properties mean.

use strum::{Display, EnumMessage, EnumProperty, EnumString, VariantArray};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    EnumMessage,
    EnumProperty,
    VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Mutant {
    // Writing and committing.
    /// A failed statement's rows are undone, and its log records are not.
    #[strum(props(class = "F10", rule = "mlog.transactional"))]
    FailedStatementLogged,
    /// A statement that fails inside a transaction keeps the rows that it had written by then.
    #[strum(props(class = "F10", rule = "table.matches-model"))]
    FailedStatementKept,
    /// ROLLBACK TO undoes rows and leaves their log records.
    #[strum(props(class = "F10", rule = "mlog.transactional"))]
    SavepointKeepsRecords,
    /// REPLACE logs the new row, and not the one that it displaced.
    #[strum(props(class = "F09", rule = "log.replays"))]
    ReplaceLogsNoRemoval,
    /// A DELETE without WHERE takes a fast path that logs nothing.
    #[strum(props(class = "F12", rule = "log.replays"))]
    DeleteAllUnlogged,
    /// A commit stores its log records, and then its rows in a second transaction.
    #[strum(props(class = "F22", rule = "mlog.transactional", needs = "fault"))]
    LogCommittedApart,
    /// A commit is acknowledged before its rows are flushed, so a crash loses the last one.
    #[strum(props(class = "F22", rule = "table.durable", needs = "fault"))]
    CommitAcknowledgedEarly,
    /// Recovery finishes a commit that a crash interrupted, and redoes its rows without their log records.
    #[strum(props(class = "F22", rule = "log.replays", needs = "fault"))]
    RecoverySkipsLog,

    // DDL on tables.
    /// TRUNCATE and partition DDL remove rows without logging them.
    #[strum(props(class = "F12", rule = "refresh.base-ddl"))]
    TruncateUnlogged,
    /// TRUNCATE and partition DDL do not count as changes, so the table's views still count as fresh.
    #[strum(props(class = "F13", rule = "rewrite.freshness"))]
    TruncateKeepsViewsFresh,
    /// A view's query follows a renamed table, while its dependency stays with the name and passes to a new table.
    #[strum(props(class = "F25", rule = "refresh.base-ddl"))]
    RenameSplitsView,

    // Evaluating a query.
    /// The equality under which NULL equals NULL is run as plain equality.
    #[strum(props(rule = "query.matches-model"))]
    NullSafeEqualityLost,

    // Creating a view.
    /// A DISTINCT aggregate is accepted for FAST refresh, and merged by addition.
    #[strum(props(class = "F05", rule = "refresh.equals-recompute"))]
    DistinctAggregateAdmitted,
    /// A FAST view that no log can maintain is accepted, and each of its refreshes fails.
    #[strum(props(class = "F05", rule = "refresh.admits-or-refuses"))]
    ShapeCheckedAtRefresh,
    /// A FAST view's first rows come from its logs, which lack what is older than they are.
    #[strum(props(class = "F17", rule = "refresh.equals-recompute"))]
    BuildFromLog,
    /// A new view's first rows include what open transactions have written.
    #[strum(props(class = "F16", rule = "refresh.late-commit", needs = "interleaving"))]
    BuildReadsUncommitted,
    /// A commit maintains only those every-write views that existed when its statements ran.
    #[strum(props(class = "F16", rule = "refresh.equals-recompute", needs = "interleaving"))]
    WriterMissesNewView,

    // Computing a delta.
    /// A row that was inserted and then changed has its first old image removed from the view, which never held it.
    #[strum(props(class = "F09", rule = "refresh.equals-recompute"))]
    NewRowRetracted,
    /// A pair of rows that both changed is counted in the delta of each side of their join.
    #[strum(props(class = "F07", rule = "refresh.equals-recompute"))]
    JoinDeltaCountedTwice,
    /// An outer join's padded row stays when its first match arrives.
    #[strum(props(class = "F06", rule = "refresh.equals-recompute"))]
    PaddingKept,
    /// An outer join's padded row does not come back when its last match goes.
    #[strum(props(class = "F06", rule = "refresh.equals-recompute"))]
    PaddingNotRestored,

    // Merging a delta.
    /// The delta is matched to stored groups by plain equality, so a NULL key matches nothing.
    #[strum(props(class = "F01", rule = "refresh.equals-recompute"))]
    NullGroupMissed,
    /// The delta is matched to stored groups byte by byte, whatever the key's collation.
    #[strum(props(rule = "refresh.equals-recompute"))]
    GroupsMatchedBytewise,
    /// A group keeps one count, of its rows, and uses it for COUNT and AVG of a column too.
    #[strum(props(class = "F02", rule = "refresh.equals-recompute"))]
    CountIncludesNulls,
    /// A SUM whose last value has gone is 0, not NULL.
    #[strum(props(class = "F02", rule = "refresh.equals-recompute"))]
    EmptySumIsZero,
    /// A group whose last row has gone stays in the view.
    #[strum(props(class = "F03", rule = "refresh.equals-recompute"))]
    EmptiedGroupKept,
    /// An emptied group leaves its hidden state behind, and starts from that when it returns.
    #[strum(props(class = "F03", rule = "refresh.equals-recompute"))]
    EmptiedGroupRemembered,
    /// An aggregate without GROUP BY loses its one row when the table becomes empty.
    #[strum(props(class = "F03", rule = "refresh.equals-recompute"))]
    ScalarRowRemoved,
    /// MIN and MAX keep a value after its row has gone.
    #[strum(props(rule = "refresh.equals-recompute"))]
    ExtremeKept,
    /// An exact sum passes through a double when a delta is added to it.
    #[strum(props(class = "F04", rule = "refresh.equals-recompute"))]
    SumMergedAsFloat,
    /// A group keeps its sum of decimals without their scale.
    #[strum(props(class = "F04", rule = "refresh.equals-recompute"))]
    SumDropsFraction,
    /// Removing one of several equal view rows removes them all.
    #[strum(props(class = "F07", rule = "refresh.equals-recompute"))]
    DuplicatesRemovedTogether,

    // Refreshing.
    /// A refresh reads the log by sequence number, not by commit point, and so loses a late commit.
    #[strum(props(class = "F14", rule = "refresh.late-commit", needs = "interleaving"))]
    PositionFromSequence,
    /// The position is taken when the refresh commits, not when it read.
    #[strum(props(class = "F14", rule = "refresh.equals-recompute", needs = "interleaving"))]
    PositionAtCommit,
    /// A refresh commits its rows, and then its position in a second transaction.
    #[strum(props(class = "F22", rule = "refresh.atomic", needs = "fault"))]
    PositionCommittedApart,
    /// A refresh applies its changes although another has committed since it started.
    #[strum(props(class = "F15", rule = "refresh.atomic", needs = "interleaving"))]
    OvertakenRefreshApplied,
    /// A COMPLETE refresh empties the view in a transaction of its own, for any reader to see.
    #[strum(props(class = "F15", rule = "refresh.snapshot", needs = "interleaving"))]
    RebuildEmptiesFirst,
    /// A COMPLETE refresh writes nothing to the view's own log, so the views over it miss the change.
    #[strum(props(class = "F12", rule = "refresh.nested"))]
    RebuildUnlogged,
    /// A refresh assumes that its view still exists when it commits.
    #[strum(props(class = "F16", rule = "engine.responds", needs = "interleaving"))]
    DroppedViewDereferenced,
    /// A FAST refresh accepts a log that was created after the view's position.
    #[strum(props(class = "F19", rule = "refresh.needs-log"))]
    YoungLogAccepted,
    /// The refresh of one partition reads only the first branch of a UNION ALL.
    #[strum(props(class = "F08", rule = "refresh.equals-recompute"))]
    PartitionRefreshSkipsBranch,
    /// The refresh of one partition moves the position of the whole view.
    #[strum(props(class = "F26", rule = "refresh.equals-recompute"))]
    PartitionRefreshMovesPosition,
    /// A real-time view applies what is committed, and not its reader's own writes.
    #[strum(props(rule = "refresh.real-time"))]
    RealTimeMissesOwnWrites,

    // Reads and builds that take time.
    /// A scan goes on in the newest snapshot after each pause, so one result has rows from two.
    #[strum(props(class = "F15", rule = "refresh.equals-recompute", needs = "race"))]
    ScanChangesSnapshot,
    /// A query's result is cached as of when it ends, so it outlives a commit that came while it ran.
    #[strum(props(rule = "refresh.equals-recompute", needs = "race"))]
    ResultCachedAtEnd,
    /// A refresh frees the view's old rows while a query is still reading them.
    #[strum(props(class = "F15", rule = "refresh.admits-or-refuses", needs = "race"))]
    RefreshFreesRowsInUse,
    /// Rewrite takes no lock on the view that it has chosen, so the view's DROP fails the query.
    #[strum(props(class = "F16", rule = "rewrite.never-fails-query", needs = "race"))]
    RewriteLocksNoView,
    /// A new view's position is taken when its build ends, not when it read.
    #[strum(props(class = "F16", rule = "refresh.equals-recompute", needs = "race"))]
    BuildPositionAtEnd,
    /// The watermark leaves out a view that is still being built.
    #[strum(props(class = "F19", rule = "refresh.admits-or-refuses", needs = "race"))]
    PurgeIgnoresBuild,

    // Schedules.
    /// A restart does not restore the views' schedules.
    #[strum(props(class = "F23", rule = "refresh.schedule", needs = "fault"))]
    ScheduleLostAtRestart,
    /// A scheduled refresh schedules its next run only if it succeeds.
    #[strum(props(class = "F23", rule = "refresh.schedule", needs = "fault"))]
    ScheduleEndsOnFailure,

    // Purging.
    /// The watermark follows the view that is furthest ahead.
    #[strum(props(class = "F19", rule = "purge.keeps-needed"))]
    PurgeIgnoresSlowestView,
    /// A purge deletes by sequence number, not by commit point, and so deletes a late commit's records.
    #[strum(props(class = "F19", rule = "purge.keeps-needed", needs = "interleaving"))]
    PurgeBySequence,
    /// The watermark waits for COMPLETE views, which never read the log.
    #[strum(props(class = "F20", rule = "purge.frees-consumed"))]
    PurgeWaitsForCompleteViews,
    /// A purge commits its deletion, and then its purge point in a second transaction.
    #[strum(props(class = "F19", rule = "purge.atomic", needs = "fault"))]
    PurgePointCommittedApart,

    // Collecting dropped logs.
    /// The GC task looks for orphans before the schema has loaded.
    #[strum(props(class = "F21", rule = "gc.spares-live", needs = "fault"))]
    GcIgnoresSchemaLoading,
    /// The GC task examines a row that is newer than its copy of the schema.
    #[strum(props(class = "F21", rule = "gc.spares-live", needs = "fault"))]
    GcIgnoresSchemaVersion,
    /// The GC task removes an orphan's row, and then its purge job in a second transaction.
    #[strum(props(class = "F21", rule = "gc.drop-atomic", needs = "fault"))]
    GcRowRemovedApart,
    /// Cleanup keeps the cursor, so a log that one round saw alive is never looked at again.
    #[strum(props(class = "F20", rule = "gc.collects"))]
    GcCursorKept,

    // Choosing a view for a query.
    /// A stale view answers a connection that has not allowed it.
    #[strum(props(class = "F26", rule = "rewrite.freshness"))]
    StalenessAlwaysTolerated,
    /// A view is fresh if the first of its tables has not changed.
    #[strum(props(class = "F26", rule = "rewrite.freshness"))]
    FreshnessFromFirstTable,
    /// A query fails if a view has its rows and lacks one of its columns.
    #[strum(props(rule = "rewrite.never-fails-query"))]
    UnusableViewFailsQuery,

    // Rewriting a query.
    /// A COUNT is rolled up by counting the view's counts, not by summing them.
    #[strum(props(class = "F27", rule = "rewrite.sound"))]
    RollUpCountsGroups,
    /// A DISTINCT aggregate is answered from the plain one.
    #[strum(props(class = "F27", rule = "rewrite.sound"))]
    RollUpDropsDistinct,
    /// Matching ignores the view's HAVING.
    #[strum(props(class = "F28", rule = "rewrite.sound"))]
    RewriteIgnoresHaving,
    /// Matching ignores that the view has merged its duplicates.
    #[strum(props(class = "F28", rule = "rewrite.sound"))]
    RewriteIgnoresDistinct,
    /// An outer join is used for an inner one, with its NULL-padded rows.
    #[strum(props(class = "F29", rule = "rewrite.sound"))]
    OuterJoinTakenForInner,
    /// Any expression over a timestamp is computed from the view's time bucket.
    #[strum(props(class = "F18", rule = "rewrite.sound"))]
    BucketsAssumedToNest,
    /// Union compensation adds the rows for which its filter is false, and not those for which it is NULL.
    #[strum(props(class = "F30", rule = "rewrite.sound"))]
    CompensationLosesNulls,
    /// Union compensation adds the table's current rows to a stale view, which gives a state that the table never had.
    #[strum(props(class = "F30", rule = "rewrite.freshness"))]
    CompensationOverStaleView,
    /// A query that is answered from a view loses its ORDER BY.
    #[strum(props(rule = "rewrite.sound"))]
    RewriteLosesOrder,

    // Other kinds of view, and housekeeping.
    /// A view that every write should maintain is maintained only at COMMIT.
    #[strum(props(rule = "refresh.every-write"))]
    MaintainedAtCommit,
    /// The statement that waits for an eventual view returns before the view has caught up.
    #[strum(props(rule = "refresh.eventual"))]
    WaitReturnsAtOnce,
    /// An insert-only view takes the new row of an UPDATE for an insert.
    #[strum(props(rule = "refresh.insert-only"))]
    UpdateSeenAsInsert,
    /// A refresh leaves out the bucket that ends exactly where its window does.
    #[strum(props(rule = "refresh.window"))]
    WindowSkipsLastBucket,
    /// A refresh overwrites the partitions that its query has rows for, and so keeps one that has been emptied.
    #[strum(props(rule = "refresh.partitions"))]
    EmptiedPartitionKept,
    /// A refresh of some partitions takes its condition to hold where it is NULL.
    #[strum(props(rule = "refresh.partitions"))]
    NullPartitionAlwaysRefreshed,
    /// A read computes a stale partition, and gives its stored rows too.
    #[strum(props(rule = "refresh.on-read"))]
    StalePartitionReadTwice,
    /// A read computes the partitions that are NOT IN the stored ones, and so never that of NULL.
    #[strum(props(rule = "refresh.on-read"))]
    StitchSkipsNullPartition,
    /// A rollup that lacks a group key answers a query that fixes that key, as if every row had that value.
    #[strum(props(rule = "rewrite.projection"))]
    FixedKeyTakenForConstant,
    /// A DELETE does not reach the table's projections.
    #[strum(props(rule = "rewrite.projection"))]
    ProjectionKeepsDeletedRows,
    /// Compaction logs the rows that it moves as inserts, so views count them again.
    #[strum(props(rule = "housekeeping.changes-nothing"))]
    CompactionLogged,

    // The row binlog.
    /// An upsert's before-image is read after the write, and so holds the new values.
    #[strum(props(class = "F09", rule = "log.replays"))]
    BeforeImageFromNewRow,
    /// A transaction that changes a row twice logs only the later change.
    #[strum(props(class = "F09", rule = "binlog.unfolded"))]
    BinlogFolded,
    /// The TSO goes back when the clock does.
    #[strum(props(rule = "binlog.order", needs = "fault"))]
    TsoFollowsClock,
    /// MIN_DELTA filters the records and then folds them.
    #[strum(props(class = "F11", rule = "binlog.incr"))]
    FilterBeforeFolding,

    // The dependency map.
    /// A dropped view stays in the map if its external table was dropped or re-created first.
    #[strum(props(class = "F24", rule = "deps.lifecycle"))]
    DependencyLeaked,
    /// A restart replays only a view's own FROM clause, and loses what it reads through a plain view or a subquery.
    #[strum(props(class = "F24", rule = "deps.replay", needs = "fault"))]
    DependencyLostAtRestart,
    /// DDL on a table takes its views out of the map before it has its lock, and puts them back when it ends.
    #[strum(props(class = "F24", rule = "deps.snapshot", needs = "interleaving"))]
    DependencyUnlinkedDuringDdl,
}

//! Every rule that mvcheck checks, in words.

use std::fmt;
use std::str::FromStr;

use mvcheck_sql::{Capability, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Section {
    #[strum(to_string = "Any engine")]
    AnyEngine,
    Refresh,
    #[strum(to_string = "Materialized view logs")]
    Logs,
    Purge,
    #[strum(to_string = "Log garbage collection")]
    Gc,
    #[strum(to_string = "Query rewrite")]
    Rewrite,
    #[strum(to_string = "Row binlog")]
    Binlog,
    #[strum(to_string = "View dependencies")]
    Dependencies,
}

/// Which engines a rule applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Force {
    /// Every engine that has the feature. Breaking it is a failure.
    Law,
    /// One vendor's manual. Differing from it is a deviation.
    Manual,
}

struct Facts {
    id: &'static str,
    section: Section,
    force: Force,
    /// An engine with none of these lacks the feature. Empty if every engine has it.
    needs_one_of: &'static [Capability],
    text: &'static str,
}

macro_rules! rules {
    ($($section:ident { $($rule:ident $id:literal $force:ident [$($need:ident)|*] $text:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::VariantArray)]
        pub enum Rule {
            $($(#[doc = $text] $rule,)*)*
        }

        impl Rule {
            fn facts(self) -> Facts {
                match self {
                    $($(Self::$rule => Facts {
                        id: $id,
                        section: Section::$section,
                        force: Force::$force,
                        needs_one_of: &[$(Capability::$need),*],
                        text: $text,
                    },)*)*
                }
            }
        }
    };
}

rules! {
    AnyEngine {
        TableMatchesModel "table.matches-model" Law []
            "Tables hold what was written and statements end as they should. A statement that failed or was rolled back has no effect.";
        TableDurable "table.durable" Law [Restart | Crash]
            "A commit that was acknowledged is still there after a restart or a crash.";
        QueryMatchesModel "query.matches-model" Law []
            "A query gives the model's answer from the rows of its tables and views. A failure here is not caused by view maintenance.";
        EngineResponds "engine.responds" Law []
            "No valid statement ends in a crash, a hang or an internal error.";
        HousekeepingChangesNothing "housekeeping.changes-nothing" Law [Housekeeping]
            "A merge, a compression or any other housekeeping changes no row of a table or a view, then or later.";
        LogReplays "log.replays" Law [Logs | ChangeFeed | RowBinlog]
            "Applying a change log to the table as it was gives the table as it is, in the logged columns.";
    }
    Refresh {
        RefreshEqualsRecompute "refresh.equals-recompute" Law []
            "A view holds exactly the rows of its query, as of the moment at which it was last brought up to date.";
        RefreshSnapshot "refresh.snapshot" Law []
            "A view always shows its query at a single commit point, and that point never goes back.";
        RefreshLateCommit "refresh.late-commit" Law [Connections]
            "A transaction that is open while a view is created or brought up to date reaches the view later, exactly once.";
        RefreshAtomic "refresh.atomic" Law []
            "A refresh moves rows and position together: an error changes nothing, a crash leaves all or nothing, and overlapping refreshes apply no change twice.";
        RefreshIncremental "refresh.incremental" Manual [ReportsRefreshMethod]
            "A FAST refresh applies the log and does not rebuild the view.";
        RefreshAdmitsOrRefuses "refresh.admits-or-refuses" Law []
            "An engine either refuses a view's definition or maintains the view.";
        RefreshNeedsLog "refresh.needs-log" Law [Logs]
            "Without a log that covers its columns and its position, FAST refuses and changes nothing, and FORCE recomputes.";
        RefreshNested "refresh.nested" Law [NestedViews]
            "A view over a view reflects the rows that the inner view stores.";
        RefreshRealTime "refresh.real-time" Law [RealTimeViews]
            "A view with ON QUERY COMPUTATION equals its query whenever it is read, the reader's uncommitted writes included.";
        RefreshEveryWrite "refresh.every-write" Law [EveryWriteViews]
            "A view that every write maintains shows a transaction its own writes before they commit.";
        RefreshEventual "refresh.eventual" Law [EventualViews]
            "A view that is maintained in the background holds every earlier commit once the statement that waits for it has returned.";
        RefreshInsertOnly "refresh.insert-only" Law [InsertOnlyViews]
            "A view that sees only inserts equals its query over the rows that it began with and all that were inserted since.";
        RefreshWindow "refresh.window" Law [RefreshWindows]
            "A refresh of a window recomputes the buckets that lie wholly inside it and no others. A real-time read also computes those after the last stored one.";
        RefreshPartitions "refresh.partitions" Law [ViewsByPartition]
            "A refresh recomputes the partitions that it covers, be they new, changed, emptied or of NULL, and no others.";
        RefreshOnRead "refresh.on-read" Law [OnReadViews]
            "A view that computes what is missing or stale equals its query whenever it is read, whichever partitions are stored.";
        RefreshBaseDdl "refresh.base-ddl" Law []
            "DDL on a view's table is refused, or else the view goes on being right or gives an error.";
        RefreshSchedule "refresh.schedule" Law [Schedules]
            "A scheduled refresh runs when it is due, and again after a failure or a restart.";
    }
    Logs {
        MlogBaseKind "mlog.base-kind" Manual [Logs]
            "A log can be made only on a table or a materialized view.";
        MlogOnePerTable "mlog.one-per-table" Manual [Logs]
            "A table has at most one log, whose name is mlog$_ followed by the table's name.";
        MlogNameLength "mlog.name-length" Manual [Logs]
            "A table whose name is longer than 58 characters cannot have a log.";
        MlogColumns "mlog.columns" Manual [Logs]
            "A log has the key and the listed columns in table order, then SEQUENCE$$, DMLTYPE$$ and OLD_NEW$$, and M_ROW$$ if there is no key.";
        MlogColumnTypes "mlog.column-types" Manual [Logs]
            "JSON, XML, GIS, user-defined and generated columns cannot be logged.";
        MlogLobInRow "mlog.lob-in-row" Manual [Logs]
            "A write fails if a logged LOB is larger than the log's in-row threshold.";
        MlogPartitions "mlog.partitions" Manual [Logs]
            "A log has its table's partitions, and no clause can give it others.";
        MlogInsert "mlog.insert" Manual [Logs]
            "An inserted row is logged once, as I and N.";
        MlogDelete "mlog.delete" Manual [Logs]
            "A deleted row is logged once, as D and O.";
        MlogUpdate "mlog.update" Manual [Logs]
            "A changed row is logged twice: U and O with its old values, then U and N with its new ones.";
        MlogSequence "mlog.sequence" Manual [Logs]
            "Within a partition, SEQUENCE$$ follows the order of the statements.";
        MlogTransactional "mlog.transactional" Law [Logs]
            "A write's log records commit and roll back with it.";
        MlogReadOnly "mlog.read-only" Manual [Logs]
            "A log can be read, but not written, indexed or altered as a table.";
        MlogDdlWaits "mlog.ddl-waits" Manual [Logs]
            "Creating or dropping a log waits until no open transaction has written the table, and then completes.";
        MlogDropOrder "mlog.drop-order" Manual [Logs]
            "A table cannot be dropped before its log. A log can be dropped before its views.";
        MlogNoRestore "mlog.no-restore" Manual [Logs]
            "Neither the recycle bin nor a table-level restore brings a log back.";
        MlogAlter "mlog.alter" Manual [Logs]
            "A log's parallelism, purge schedule and LOB threshold can be altered, one at a time or together.";
        MlogReplace "mlog.replace" Manual [Logs]
            "OR REPLACE gives a log a new definition while reads, writes and views keep working.";
        MlogPrivileges "mlog.privileges" Manual [Users]
            "Creating a log needs SELECT and CREATE, altering it ALTER, and dropping it DROP. Only SELECT can be granted on it.";
        MlogCatalog "mlog.catalog" Manual [Logs]
            "DBA_MVIEW_LOGS describes every log in 21 columns, and is up to date after create, alter, purge and drop.";
        MlogAuto "mlog.auto" Manual [AutomaticLogs]
            "Under automatic management, a new FAST or real-time view gets the logs and columns that it needs.";
        MlogDiskFull "mlog.disk-full" Manual [Simulated]
            "When a log fills the disk, the whole write fails, and a new log makes the table writable again.";
    }
    Purge {
        PurgeKeepsNeeded "purge.keeps-needed" Law [Logs]
            "A purge leaves every record that is uncommitted or that some view has yet to apply.";
        PurgeFreesConsumed "purge.frees-consumed" Manual [Logs]
            "A purge removes every record that all the remaining views have applied.";
        PurgeAtomic "purge.atomic" Law [Logs]
            "A purge deletes records and saves its position in one atomic step, even during a crash or a refresh.";
        PurgeSchedule "purge.schedule" Manual [Schedules]
            "A scheduled purge runs when it is due, follows ALTER and survives a restart.";
    }
    Gc {
        GcTransitions "gc.transitions" Manual [Simulated]
            "Each tick takes one step: success moves on, EAGAIN stays, another error goes to FAIL, and cleanup starts a new round.";
        GcKeepsRunning "gc.keeps-running" Manual [Simulated]
            "Every tick schedules the next, even after an error, until the task is stopped.";
        GcVersionGate "gc.version-gate" Manual [Simulated]
            "PREPARE answers EAGAIN until the tenant's data version reaches 4.3.0.0.";
        GcBatches "gc.batches" Manual [Simulated]
            "A tick either fetches one batch of ids or processes it, and a short batch ends the scan.";
        GcWaitsForSchema "gc.waits-for-schema" Manual [Simulated]
            "After a restart, processing answers EAGAIN until the whole schema has loaded.";
        GcSkipsNewer "gc.skips-newer" Manual [Simulated]
            "A row that is newer than the tenant's schema is left for the next round.";
        GcSparesLive "gc.spares-live" Law [LogMetadata]
            "A log that exists keeps its metadata row and its purge job.";
        GcLockConflict "gc.lock-conflict" Manual [Simulated]
            "A locked row, a missing row and a missing job do not fail the round.";
        GcDropAtomic "gc.drop-atomic" Law [LogMetadata]
            "An orphan's job and row are removed together, so no job is ever left without its row.";
        GcCollects "gc.collects" Law [LogMetadata]
            "Two full rounds after the last fault, no orphan is left.";
    }
    Rewrite {
        RewriteSound "rewrite.sound" Law [Rewrite]
            "A query answered from a fresh view has the rows, and the order, that the base tables would give.";
        RewriteProjection "rewrite.projection" Law [Projections]
            "A projection changes the result of no query, whatever has been done to its table.";
        RewriteFreshness "rewrite.freshness" Law [Rewrite]
            "A stale view answers only where that is allowed, and then as of its own position.";
        RewriteNeverFailsQuery "rewrite.never-fails-query" Law [Rewrite | Projections]
            "A query still runs when a view turns out to be unusable.";
        RewriteSwitch "rewrite.switch" Manual [Rewrite]
            "Rewrite is off until it is switched on for the system or for a connection.";
        RewriteTimeout "rewrite.timeout" Manual [Simulated]
            "When rewriting exceeds its timeout, the query runs as written.";
        RewriteDecisions "rewrite.decisions" Manual [Simulated]
            "HetuEngine's 47 documented cases are rewritten or declined as documented.";
        RewriteTypes "rewrite.types" Manual [Simulated]
            "Views over each of HetuEngine's listed types can answer queries.";
        RewriteFunctions "rewrite.functions" Manual [Simulated]
            "HetuEngine rewrites its listed functions, and declines argumentless, polymorphic, nested and failing ones.";
        RewriteNames "rewrite.names" Manual [Simulated]
            "In HetuEngine a view may name a table in one or three parts, but not in two.";
    }
    Binlog {
        BinlogEnabled "binlog.enabled" Manual [RowBinlog]
            "Only a table that was made with a binlog in ROW format has one. Reading any other's is error 1105.";
        BinlogArguments "binlog.arguments" Manual [RowBinlog]
            "BINLOG needs a table, and may be narrowed to partitions and tablets. An argument or a name that it does not know is an error.";
        BinlogColumns "binlog.columns" Manual [RowBinlog]
            "A record has the table's columns, an operation, a TSO and an LSN, and on request the former value of each column outside the key.";
        BinlogOps "binlog.ops" Manual [RowBinlog]
            "A record is 0 for an insert, 1 for an update and 2 for a delete, and has the new values. Without before-images, a whole-row upsert is 0.";
        BinlogBeforeImage "binlog.before-image" Manual [RowBinlog]
            "Before-images are NULL for an insert and the old values otherwise. A delete shows its whole row with them, and only its key without.";
        BinlogOrder "binlog.order" Manual [RowBinlog]
            "Each commit has one TSO, above the last even if the clock steps back, and TSO then LSN is the order of the changes.";
        BinlogUnfolded "binlog.unfolded" Manual [RowBinlog]
            "Every change has its own record, even if it changes nothing or is later undone.";
        BinlogIncr "binlog.incr" Manual [RowBinlog]
            "@incr gives the changes in a half-open time range: all of them, the inserts, or each key's net change, which is what a filter then sees.";
    }
    Dependencies {
        DepsJson "deps.json" Manual [ViewDependencies]
            "inspect_mv_relationships() gives a JSON object from each external table that is in use to the ids of its views.";
        DepsLifecycle "deps.lifecycle" Law [ViewDependencies]
            "The map has just what the live views read, through plain views too, and no entry that is empty.";
        DepsCase "deps.case" Manual [ExternalTables]
            "In the map a catalog's case matters, a database's and a table's do not, and keys sort part by part.";
        DepsPrivilege "deps.privilege" Manual [ViewDependencies]
            "Inspecting needs the system privilege OPERATE. Without it, error 5203 names the privilege and the function.";
        DepsReplay "deps.replay" Law [ViewDependencies]
            "A restart leaves the map as it was.";
        DepsSnapshot "deps.snapshot" Law [ViewDependencies]
            "A map that is read during DDL is the one from before the DDL, or the one from after.";
        DepsRelated "deps.related" Manual [ViewDependencies]
            "The other inspect functions agree with the map and the catalog, and those that take a view fail on anything else.";
    }
}

impl Rule {
    pub fn id(self) -> &'static str {
        self.facts().id
    }

    pub fn section(self) -> Section {
        self.facts().section
    }

    pub fn text(self) -> &'static str {
        self.facts().text
    }

    pub fn is_law(self) -> bool {
        self.facts().force == Force::Law
    }

    /// Whether the engine has the feature that the rule is about.
    pub fn applies_to(self, profile: &Profile) -> bool {
        let needs = self.facts().needs_one_of;
        needs.is_empty() || needs.iter().any(|need| profile.has(*need))
    }

    /// Whether a failure of `self` is `other` failing, or `other` failing in special circumstances.
    ///
    /// A wrong view is blamed on a late commit if there was one. If it is still wrong once the shrinker has taken
    /// the late commit away, then it is the same defect under a more general rule.
    pub fn reduces_to(self, other: Self) -> bool {
        let family = |rule| match rule {
            Self::RefreshSnapshot
            | Self::RefreshLateCommit
            | Self::RefreshAtomic
            | Self::RefreshNeedsLog
            | Self::RefreshNested
            | Self::RefreshRealTime
            | Self::RefreshEveryWrite
            | Self::RefreshEventual
            | Self::RefreshWindow
            | Self::RefreshPartitions
            | Self::RefreshOnRead
            | Self::RefreshBaseDdl => Self::RefreshEqualsRecompute,
            Self::TableDurable => Self::TableMatchesModel,
            Self::MlogTransactional | Self::PurgeAtomic => Self::LogReplays,
            Self::RewriteFreshness => Self::RewriteSound,
            Self::DepsReplay | Self::DepsSnapshot => Self::DepsLifecycle,
            plain => plain,
        };
        let is_after_housekeeping = self == Self::HousekeepingChangesNothing
            && (other == Self::TableMatchesModel || other.section() == Section::Refresh);
        self == other || is_after_housekeeping || (family(self) != self && family(self) == family(other))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no rule '{0}'; `mvcheck rules` lists them")]
pub struct UnknownRule(String);

impl FromStr for Rule {
    type Err = UnknownRule;

    fn from_str(id: &str) -> Result<Self, UnknownRule> {
        let known = <Self as strum::VariantArray>::VARIANTS.iter().find(|rule| rule.id().eq_ignore_ascii_case(id));
        known.copied().ok_or_else(|| UnknownRule(id.into()))
    }
}

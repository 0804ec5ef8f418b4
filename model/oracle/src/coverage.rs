//! What a run has checked, and which rare points it has reached.

use std::collections::BTreeMap;

use mvcheck_sql::Name;

use crate::rule::Rule;

/// A rare case that a run should reach. A campaign that never reached one says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum CoveragePoint {
    CommitAcrossRefresh,
    CommitAcrossViewCreation,
    CommitDuringRefresh,
    OverlappingRefreshes,
    RefreshWithoutLog,
    ScheduledJobFailed,
    StatementFailedInTransaction,
    RollbackToSavepoint,
    LockConflict,
    DdlWaitedForWriter,
    PurgeWithOpenWriter,
    PurgeHeldBackByView,
    DiskFull,
    ClockSteppedBack,
    ReplyLost,
    CrashInsideCommit,
    CrashInsideRefresh,
    CrashInsidePurge,
    CrashInsideGcDrop,
    GcEagainInPrepare,
    GcEagainInGcMlog,
    GcWaitedForSchema,
    GcFailed,
    GcFullBatch,
    GcSkippedNewerRow,
    GcLockConflict,
    GcRowVanished,
    GcCollectedOrphan,
    GcRoundCompleted,
    RewriteFromStaleView,
    TsoAheadOfClock,
    RowChangedTwiceInCommit,
    PartialUpdate,
    ExternalTableChangedUnderView,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// Results compared with recomputation. A repeat on unchanged inputs does not count.
    pub checks: u64,
    pub nonempty_checks: u64,
    /// Those of the non-empty ones that read a view, or that rewrite answered from one.
    pub view_checks: u64,
    /// The steps that read a view, and how many of those were compared with nothing.
    pub view_reads: u64,
    pub unjudged_view_reads: u64,
    /// By what the profile says that the engine can do.
    pub claims: BTreeMap<String, Attempts>,
    /// The views that were made.
    pub views: u64,
    /// Writes that were sent, whatever came of them.
    pub writes: u64,
    pub commits: u64,
    /// How often the engine refused a view or a write with each message.
    pub refusals: BTreeMap<(Refused, String), u64>,
    /// Queries asked while a view could have answered them, and how many of those one did answer.
    pub rewrite_queries: u64,
    pub rewritten_queries: u64,
    /// Reads of views that compute what they lack, and how many of those took any stored rows.
    pub computed_reads: u64,
    pub stored_reads: u64,
    /// How often each rule was seen to hold.
    pub rules: BTreeMap<Rule, u64>,
    pub points: BTreeMap<CoveragePoint, u64>,
}

/// How often something was asked of the engine, and how often it was done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attempts {
    pub tried: u64,
    pub seen: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refused {
    View,
    Write,
    Housekeeping,
}

/// A result that was compared with nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unjudged {
    /// The views that it read, or that rewrite answered it from.
    pub views: Vec<Name>,
    /// It names the construct that is the cause.
    pub reason: String,
    /// SQL itself leaves the result open, so the engine's own answer proves nothing either.
    pub(crate) is_unspecified: bool,
}

impl Unjudged {
    pub fn because(reason: impl Into<String>) -> Self {
        Self { views: Vec::new(), reason: reason.into(), is_unspecified: false }
    }

    pub(crate) fn unspecified(reason: &str) -> Self {
        Self { is_unspecified: true, ..Self::because(reason) }
    }
}

/// What the model and the judge emit as they run. The judge adds it to the [`Coverage`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CoverageEvent {
    RuleHeld(Rule),
    Reached(CoveragePoint),
    /// A result was compared. `identity` is the same for the same query over the same inputs.
    Checked {
        identity: u64,
        nonempty: bool,
        views: Vec<Name>,
    },
    Unjudged(Unjudged),
    RewriteQuery {
        rewritten: bool,
    },
    ComputedRead {
        is_stored: bool,
    },
}

impl From<Rule> for CoverageEvent {
    fn from(rule: Rule) -> Self {
        Self::RuleHeld(rule)
    }
}

impl From<CoveragePoint> for CoverageEvent {
    fn from(coverage_point: CoveragePoint) -> Self {
        Self::Reached(coverage_point)
    }
}

impl Coverage {
    pub fn add(&mut self, other: &Self) {
        self.checks += other.checks;
        self.nonempty_checks += other.nonempty_checks;
        self.view_checks += other.view_checks;
        self.view_reads += other.view_reads;
        self.unjudged_view_reads += other.unjudged_view_reads;
        for (claim, attempts) in &other.claims {
            let own = self.claims.entry(claim.clone()).or_default();
            own.tried += attempts.tried;
            own.seen += attempts.seen;
        }
        self.views += other.views;
        self.writes += other.writes;
        self.commits += other.commits;
        self.rewrite_queries += other.rewrite_queries;
        self.rewritten_queries += other.rewritten_queries;
        self.computed_reads += other.computed_reads;
        self.stored_reads += other.stored_reads;
        add_counts(&mut self.rules, &other.rules);
        add_counts(&mut self.points, &other.points);
        add_counts(&mut self.refusals, &other.refusals);
    }
}

fn add_counts<K: Ord + Clone>(counts: &mut BTreeMap<K, u64>, others: &BTreeMap<K, u64>) {
    for (key, count) in others {
        *counts.entry(key.clone()).or_default() += count;
    }
}

//! What a run has checked, and which rare situations it has reached.

use std::collections::BTreeMap;

use crate::rule::Rule;

/// A state of affairs that takes luck or planning to reach. A campaign that never reached one says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Situation {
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
pub struct Tally {
    /// Results compared with recomputation. A repeat on unchanged inputs does not count.
    pub checks: u64,
    pub nonempty_checks: u64,
    /// Results that were not compared, because SQL leaves them open or the model cannot compute them.
    pub unjudged: u64,
    pub views: u64,
    /// Queries asked while a view could have answered them, and how many of those one did answer.
    pub probes: u64,
    pub probes_rewritten: u64,
    /// How often each rule was seen to hold.
    pub rules: BTreeMap<Rule, u64>,
    pub situations: BTreeMap<Situation, u64>,
}

/// Something for the tally, recorded by the model as it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Note {
    Kept(Rule),
    Saw(Situation),
    /// A result was compared. `identity` is the same for the same query over the same inputs.
    Checked {
        identity: u64,
        nonempty: bool,
    },
    Unjudged,
    ViewCreated,
    Probed {
        rewritten: bool,
    },
}

impl From<Rule> for Note {
    fn from(rule: Rule) -> Self {
        Self::Kept(rule)
    }
}

impl From<Situation> for Note {
    fn from(situation: Situation) -> Self {
        Self::Saw(situation)
    }
}

impl Tally {
    pub(crate) fn record(&mut self, note: Note) {
        match note {
            Note::Kept(rule) => *self.rules.entry(rule).or_default() += 1,
            Note::Saw(situation) => *self.situations.entry(situation).or_default() += 1,
            Note::Checked { nonempty, .. } => {
                self.checks += 1;
                self.nonempty_checks += u64::from(nonempty);
            }
            Note::Unjudged => self.unjudged += 1,
            Note::ViewCreated => self.views += 1,
            Note::Probed { rewritten } => {
                self.probes += 1;
                self.probes_rewritten += u64::from(rewritten);
            }
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.checks += other.checks;
        self.nonempty_checks += other.nonempty_checks;
        self.unjudged += other.unjudged;
        self.views += other.views;
        self.probes += other.probes;
        self.probes_rewritten += other.probes_rewritten;
        other.rules.iter().for_each(|(rule, count)| *self.rules.entry(*rule).or_default() += count);
        other.situations.iter().for_each(|(situation, count)| *self.situations.entry(*situation).or_default() += count);
    }
}

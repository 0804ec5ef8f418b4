//! The task that collects what dropped logs leave behind, as a state machine with no clock of its own.
//!
//! [`GcTick`] gives the rules of a tick. The judge runs this machine beside an engine's, and exhaustive
//! exploration runs it against every interleaving, in the described form and in each [`Variant`].

use std::collections::VecDeque;

use mvcheck_sql::oceanbase::{GC_BATCH_DEFAULT, GcResult, GcState, GcTick};
use mvcheck_sql::{Point, SchemaStage, Severity};

pub use super::gc_metadata::{LogId, Metadata};

/// The task as described, and the three ways in which the vendor's source differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Variant {
    #[default]
    Described,
    /// The batch is cleared after every processing tick, even one that answers EAGAIN.
    DropsBatchOnEagain,
    /// A row that is gone at its first, unlocked read fails the round.
    FailsOnVanishedRow,
    /// Processing does not wait for the schema to load.
    NoSchemaWait,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GcTask {
    variant: Variant,
    pub batch_size: u32,
    state: GcState,
    cursor: LogId,
    batch: VecDeque<LogId>,
    is_last_batch: bool,
    /// Where the current tick has got to. `None` between ticks.
    at: Option<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GcProgress {
    At(Point),
    Ended(GcTick),
}

/// What happened in one step of the task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GcEvent {
    TenantOutdated,
    SchemaNotLoaded,
    Fetched { full: bool },
    Vanished(LogId),
    Newer(LogId),
    Live(LogId),
    Locked(LogId),
    Collected(LogId),
    CleanedUp { succeeded: bool },
}

impl Default for GcTask {
    fn default() -> Self {
        Self::new(Variant::Described, GC_BATCH_DEFAULT)
    }
}

impl GcTask {
    pub fn new(variant: Variant, batch_size: u32) -> Self {
        let batch = VecDeque::new();
        Self { variant, batch_size, state: GcState::Prepare, cursor: 0, batch, is_last_batch: false, at: None }
    }

    pub fn state(&self) -> GcState {
        self.state
    }

    pub fn paused_at(&self) -> Option<Point> {
        self.at
    }

    /// The row that the task holds a lock on.
    pub fn locked(&self) -> Option<LogId> {
        self.batch.front().copied().filter(|_| self.at == Some(Point::GcJobRemoved))
    }

    /// Forgets the round, as after cleanup, a stop or a restart.
    pub fn reset(&mut self) {
        *self = Self::new(self.variant, self.batch_size);
    }

    /// `gc.transitions`: goes on to the next failpoint, or to the end of the tick.
    pub fn step(&mut self, metadata: &mut Metadata) -> (GcProgress, Option<GcEvent>) {
        let next = self.batch.front().copied();
        match (self.at, self.state, next) {
            // PREPARE: `gc.version-gate`.
            (None, GcState::Prepare, _) => (self.arrive(Point::GcPreparing), None),
            (Some(Point::GcPreparing), ..) if metadata.outdated => (self.retry(), Some(GcEvent::TenantOutdated)),
            (Some(Point::GcPreparing), ..) => (self.end(GcState::GcMlog, GcResult::Ok), None),

            // SUCCESS and FAIL clean up.
            (None, GcState::Success | GcState::Fail, _) => {
                let succeeded = self.state == GcState::Success;
                self.reset();
                (self.end(GcState::Prepare, GcResult::Ok), Some(GcEvent::CleanedUp { succeeded }))
            }

            // GC_MLOG without a batch: `gc.batches`.
            (None, _, None) if self.is_last_batch => (self.end(GcState::Success, GcResult::Ok), None),
            (None, _, None) => (self.arrive(Point::GcFetching), None),
            (_, _, None) => self.fetch(metadata),

            // GC_MLOG with a batch: `gc.waits-for-schema`, then `gc.lock-conflict` and `gc.collects` for each id.
            (None, ..) if metadata.stage != SchemaStage::User && self.variant != Variant::NoSchemaWait => {
                (self.retry(), Some(GcEvent::SchemaNotLoaded))
            }
            (None, ..) => (self.arrive(Point::GcExamining), None),
            (Some(Point::GcExamining), _, Some(log)) => self.examine(log, metadata),
            (Some(Point::GcCondemned), _, Some(log)) if !metadata.rows.contains_key(&log) => {
                self.finish_id(GcEvent::Vanished(log))
            }
            (Some(Point::GcCondemned), _, Some(log)) if metadata.locked.contains(&log) => {
                self.finish_id(GcEvent::Locked(log))
            }
            (Some(Point::GcCondemned), ..) => (self.arrive(Point::GcJobRemoved), None),
            (Some(_), _, Some(log)) => {
                metadata.remove(log);
                self.finish_id(GcEvent::Collected(log))
            }
        }
    }

    /// Ends the tick with an error at the point that it has reached.
    pub fn fail(&mut self, severity: Severity) -> GcProgress {
        match severity {
            Severity::Transient => self.retry(),
            Severity::Fatal => self.fail_round(GcResult::Injected),
        }
    }

    fn fetch(&mut self, metadata: &Metadata) -> (GcProgress, Option<GcEvent>) {
        self.batch =
            metadata.rows.range(self.cursor + 1..).map(|(log, _)| *log).take(self.batch_size as usize).collect();
        self.cursor = self.batch.back().copied().unwrap_or(self.cursor);
        self.is_last_batch = self.batch.len() < self.batch_size as usize;
        let state = if self.batch.is_empty() { GcState::Success } else { GcState::GcMlog };
        (self.end(state, GcResult::Ok), Some(GcEvent::Fetched { full: !self.is_last_batch }))
    }

    /// `gc.skips-newer` and `gc.spares-live`.
    fn examine(&mut self, log: LogId, metadata: &Metadata) -> (GcProgress, Option<GcEvent>) {
        if !metadata.rows.contains_key(&log) && self.variant == Variant::FailsOnVanishedRow {
            (self.fail_round(GcResult::Missing), Some(GcEvent::Vanished(log)))
        } else if !metadata.rows.contains_key(&log) {
            self.finish_id(GcEvent::Vanished(log))
        } else if log > metadata.version_seen() {
            self.finish_id(GcEvent::Newer(log))
        } else if metadata.seems_live(log) {
            self.finish_id(GcEvent::Live(log))
        } else {
            (self.arrive(Point::GcCondemned), None)
        }
    }

    /// The first id of the batch has been dealt with.
    fn finish_id(&mut self, event: GcEvent) -> (GcProgress, Option<GcEvent>) {
        self.batch.pop_front();
        let progress = match (self.batch.is_empty(), self.is_last_batch) {
            (false, _) => self.arrive(Point::GcExamining),
            (true, false) => self.end(GcState::GcMlog, GcResult::Ok),
            (true, true) => self.end(GcState::Success, GcResult::Ok),
        };
        (progress, Some(event))
    }

    fn arrive(&mut self, point: Point) -> GcProgress {
        self.at = Some(point);
        GcProgress::At(point)
    }

    fn retry(&mut self) -> GcProgress {
        if self.variant == Variant::DropsBatchOnEagain {
            self.batch.clear();
        }
        self.end(self.state, GcResult::Eagain)
    }

    fn fail_round(&mut self, result: GcResult) -> GcProgress {
        self.batch.clear();
        self.end(GcState::Fail, result)
    }

    fn end(&mut self, state: GcState, result: GcResult) -> GcProgress {
        self.state = state;
        self.at = None;
        GcProgress::Ended(GcTick { state, result, held: self.batch.len() as u32 })
    }
}

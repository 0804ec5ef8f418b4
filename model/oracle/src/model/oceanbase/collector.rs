//! Runs the GC task on the model's clock, and says which rule and coverage point each of its events tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use mvcheck_sql::oceanbase::{GC_ROUND_DEFAULT, GC_TICK_DEFAULT, GcResult, GcState};
use mvcheck_sql::{Point, SchemaStage, Seconds, Setting};

use super::gc::{GcEvent, GcProgress, GcTask, LogId, Metadata};
use crate::coverage::CoveragePoint;
use crate::model::Model;
use crate::rule::Rule;

/// The GC task with its timer and its tables.
#[derive(Clone)]
pub(crate) struct Collector {
    pub metadata: Metadata,
    pub task: GcTask,
    /// `None` while it is stopped.
    pub(super) due: Option<Seconds>,
    tick: Seconds,
    round: Seconds,
    pub rounds: u32,
    /// The round in which each orphan went, until a read has shown that it did.
    pub collected: BTreeMap<LogId, u32>,
}

impl Collector {
    pub fn new(now: Seconds) -> Self {
        let tick = GC_TICK_DEFAULT;
        let round = GC_ROUND_DEFAULT;
        Self {
            metadata: Default::default(),
            task: Default::default(),
            due: Some(now + tick),
            tick,
            round,
            rounds: 0,
            collected: Default::default(),
        }
    }

    pub fn restart(&mut self, stage: SchemaStage, now: Seconds) {
        self.metadata.restart(stage);
        self.task.reset();
        self.due = self.due.map(|_| now + self.tick);
    }

    pub fn configure(&mut self, setting: Setting, now: Seconds) {
        match setting {
            Setting::TenantUpgraded(upgraded) => self.metadata.outdated = !upgraded,
            Setting::SchemaLagging(on) => self.metadata.set_lagging(on),
            Setting::GcRunning(on) if on != self.due.is_some() => {
                self.task.reset();
                self.due = on.then_some(now + self.tick);
            }
            Setting::GcTick(tick) => self.tick = tick,
            Setting::GcRound(round) => self.round = round,
            Setting::GcBatch(size) => self.task.batch_size = size,
            _ => {}
        }
    }
}

impl Model {
    pub fn collector_mut(&mut self) -> &mut Collector {
        Arc::make_mut(&mut self.oceanbase.collector)
    }

    /// Runs the GC task as far as `until` or to the end of its tick. Returns the rule that most decided how far it got.
    pub fn run_gc(&mut self, until: Option<Point>) -> (GcProgress, Rule) {
        let mut rule = Rule::GcTransitions;
        let mut ends_round = false;
        let progress = loop {
            let Collector { task, metadata, .. } = self.collector_mut();
            let (progress, event) = task.step(metadata);
            rule = event.and_then(|event| self.apply_gc_event(event)).unwrap_or(rule);
            ends_round |= matches!(event, Some(GcEvent::CleanedUp { .. }));
            let GcProgress::At(point) = progress else { break progress };
            if let Some(severity) = self.faults.remove(&point) {
                rule = Rule::GcTransitions;
                break self.collector_mut().task.fail(severity);
            } else if until == Some(point) {
                return (progress, rule);
            }
        };
        if let GcProgress::Ended(tick) = progress {
            match (tick.result, tick.state) {
                (GcResult::Eagain, GcState::Prepare) => self.emit(CoveragePoint::GcEagainInPrepare),
                (GcResult::Eagain, _) => self.emit(CoveragePoint::GcEagainInGcMlog),
                (_, GcState::Fail) => self.emit(CoveragePoint::GcFailed),
                _ => {}
            }
        }
        let now = self.now;
        let collector = self.collector_mut();
        collector.due = Some(now + if ends_round { collector.round } else { collector.tick });
        (progress, rule)
    }

    fn apply_gc_event(&mut self, event: GcEvent) -> Option<Rule> {
        let (rule, coverage_point) = match event {
            GcEvent::TenantOutdated => (Some(Rule::GcVersionGate), None),
            GcEvent::SchemaNotLoaded => (Some(Rule::GcWaitsForSchema), Some(CoveragePoint::GcWaitedForSchema)),
            GcEvent::Fetched { full } => (Some(Rule::GcBatches), full.then_some(CoveragePoint::GcFullBatch)),
            GcEvent::Vanished(_) => (Some(Rule::GcLockConflict), Some(CoveragePoint::GcRowVanished)),
            GcEvent::Locked(_) => (Some(Rule::GcLockConflict), Some(CoveragePoint::GcLockConflict)),
            GcEvent::Newer(_) => (Some(Rule::GcSkipsNewer), Some(CoveragePoint::GcSkippedNewerRow)),
            GcEvent::Live(_) => (None, None),
            GcEvent::Collected(log) => {
                let collector = self.collector_mut();
                collector.collected.insert(log, collector.rounds);
                (None, Some(CoveragePoint::GcCollectedOrphan))
            }
            GcEvent::CleanedUp { succeeded } => {
                self.collector_mut().rounds += u32::from(succeeded);
                (None, succeeded.then_some(CoveragePoint::GcRoundCompleted))
            }
        };
        if let Some(coverage_point) = coverage_point {
            self.emit(coverage_point);
        }
        rule
    }
}

//! When jobs are due: scheduled refreshes and purges, and the ticks of the GC task.

use std::collections::BTreeMap;
use std::sync::Arc;

use mvcheck_sql::ast::{Interval, Schedule};
use mvcheck_sql::system::{GC_ROUND_DEFAULT, GC_TICK_DEFAULT, GcResult, GcState};
use mvcheck_sql::{Job, Point, SchemaStage, Seconds, Setting};

use super::Model;
use super::gc::{GcEvent, GcTask, LogId, Metadata, Progress};
use crate::coverage::CoveragePoint;
use crate::rule::Rule;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Timer {
    pub start: Option<Seconds>,
    pub every: Option<Interval>,
    /// `None` once a job without NEXT has run.
    due: Option<Seconds>,
    running_since: Option<Seconds>,
}

/// The state of a job when a job step begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Run {
    NotDue,
    Due,
    InFlight,
}

impl Timer {
    pub fn new(Schedule { start, every }: Schedule, now: Seconds) -> Self {
        let start = start.map(|start| start.seconds(now));
        Self { start, every, due: start.or(every.map(|every| now + every.seconds())), running_since: None }
    }

    pub fn begin(&mut self, now: Seconds) {
        self.running_since = Some(now);
    }

    pub fn end(&mut self) {
        if let Some(started) = self.running_since.take() {
            self.due = self.every.map(|every| started + every.seconds());
        }
    }

    /// The job is still due.
    pub fn abandon(&mut self) {
        self.running_since = None;
    }
}

/// The GC task with its timer and its tables.
#[derive(Clone)]
pub(crate) struct Collector {
    pub metadata: Metadata,
    pub task: GcTask,
    /// `None` while it is stopped.
    due: Option<Seconds>,
    tick: Seconds,
    round: Seconds,
    pub rounds: u32,
    /// The round in which each orphan went, until a read has shown that it did.
    pub collected: BTreeMap<LogId, u32>,
}

impl Collector {
    pub fn new(now: Seconds) -> Self {
        let (metadata, task, collected) = Default::default();
        let (tick, round) = (GC_TICK_DEFAULT, GC_ROUND_DEFAULT);
        Self { metadata, task, due: Some(now + tick), tick, round, rounds: 0, collected }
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
        Arc::make_mut(&mut self.collector)
    }

    pub fn timer_mut(&mut self, job: &Job) -> Option<&mut Timer> {
        match job {
            Job::Refresh(view) => Arc::make_mut(self.views.get_mut(view)?).timer.as_mut(),
            Job::Purge(table) => Arc::make_mut(self.logs.get_mut(table)?).timer.as_mut(),
            Job::Gc => None,
        }
    }

    pub fn run_of(&self, job: &Job) -> Run {
        let of_timer = |timer: Option<Timer>| timer.map_or((None, false), |it| (it.due, it.running_since.is_some()));
        let (due, is_running) = match job {
            Job::Refresh(view) => of_timer(self.views.get(view).and_then(|view| view.timer)),
            Job::Purge(table) => of_timer(self.logs.get(table).and_then(|log| log.timer)),
            Job::Gc => (self.collector.due, self.collector.task.paused_at().is_some()),
        };
        match due {
            _ if is_running => Run::InFlight,
            Some(due) if due <= self.now => Run::Due,
            _ => Run::NotDue,
        }
    }

    pub fn due_jobs(&self) -> impl Iterator<Item = Job> {
        let refreshes = self.views.keys().cloned().map(Job::Refresh);
        let jobs = refreshes.chain(self.logs.keys().cloned().map(Job::Purge)).chain([Job::Gc]);
        jobs.filter(|job| self.run_of(job) == Run::Due)
    }

    /// Runs the GC task as far as `until` or to the end of its tick. Returns the rule that most decided how far it got.
    pub fn run_gc(&mut self, until: Option<Point>) -> (Progress, Rule) {
        let mut rule = Rule::GcTransitions;
        let mut ends_round = false;
        let progress = loop {
            let Collector { task, metadata, .. } = self.collector_mut();
            let (progress, event) = task.step(metadata);
            rule = event.and_then(|event| self.apply_gc_event(event)).unwrap_or(rule);
            ends_round |= matches!(event, Some(GcEvent::CleanedUp { .. }));
            let Progress::At(point) = progress else { break progress };
            if let Some(severity) = self.faults.remove(&point) {
                rule = Rule::GcTransitions;
                break self.collector_mut().task.fail(severity);
            } else if until == Some(point) {
                return (progress, rule);
            }
        };
        if let Progress::Ended(tick) = progress {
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

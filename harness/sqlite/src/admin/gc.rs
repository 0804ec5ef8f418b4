//! OceanBase's GC task, which collects the metadata rows and purge jobs of dropped logs.
//! [`GcTick`] has its rules. Only its settings survive a restart.

use std::collections::{BTreeSet, VecDeque};

use mvcheck_sql::oceanbase::{self, GcResult, GcState, GcTick};
use mvcheck_sql::{Meddling, Name, Point, Reply, SchemaStage, Seconds, Severity};

use crate::catalog::StoredCatalog;
use crate::failpoint::StepEnd;
use crate::mutant::Planted;
use crate::store::{Stamp, Store};
use crate::{Mutant, Result};

/// See [`mvcheck_sql::Setting`].
pub struct GcSettings {
    pub running: bool,
    pub tenant_upgraded: bool,
    pub tick: Seconds,
    pub round: Seconds,
    pub batch: u32,
}

impl Default for GcSettings {
    fn default() -> Self {
        Self {
            running: true,
            tenant_upgraded: true,
            tick: oceanbase::GC_TICK_DEFAULT,
            round: oceanbase::GC_ROUND_DEFAULT,
            batch: oceanbase::GC_BATCH_DEFAULT,
        }
    }
}

/// What the task reads and writes.
#[derive(Clone, Copy)]
pub struct GcContext<'a> {
    pub store: &'a Store,
    pub catalog: &'a StoredCatalog,
    pub settings: &'a GcSettings,
    pub planted: Planted,
}

pub struct GcJob {
    pub due: Seconds,
    round: GcRound,
    pub stage: SchemaStage,
    /// The schema as it was when it began to lag.
    lagging: Option<LoadedSchema>,
    /// The rows that another collector has locked.
    locked: BTreeSet<Stamp>,
}

#[derive(Default)]
struct GcRound {
    state: GcState,
    /// Where the tick under way has stopped.
    at: Option<Point>,
    cursor: Stamp,
    batch: VecDeque<Stamp>,
    batch_is_last: bool,
}

#[derive(Clone)]
struct LoadedSchema {
    version: Stamp,
    logs: BTreeSet<Stamp>,
}

impl LoadedSchema {
    fn current(context: GcContext) -> Self {
        Self { version: context.store.last_stamp(), logs: context.catalog.logs().map(|(_, log)| log.id).collect() }
    }
}

impl GcJob {
    pub fn start(context: GcContext, stage: SchemaStage) -> Self {
        let due = context.store.now() + context.settings.tick;
        Self { due, round: GcRound::default(), stage, lagging: None, locked: BTreeSet::new() }
    }

    /// Abandons the round, and begins another one tick from now.
    pub fn rearm(&mut self, context: GcContext) {
        self.round = GcRound::default();
        self.due = context.store.now() + context.settings.tick;
    }

    pub fn is_under_way(&self) -> bool {
        self.round.at.is_some()
    }

    pub fn set_lagging(&mut self, context: GcContext, lagging: bool) {
        self.lagging = lagging.then(|| self.lagging.take().unwrap_or_else(|| LoadedSchema::current(context)));
    }

    pub fn clear_faults(&mut self) {
        self.stage = SchemaStage::User;
        self.lagging = None;
        self.locked = BTreeSet::new();
    }

    pub fn step(&mut self, context: GcContext) -> Result<StepEnd> {
        let round = &mut self.round;
        match (round.at, round.batch.front().copied()) {
            (None, _) => Ok(self.begin_tick(context)),
            (Some(Point::GcPreparing), _) if !context.settings.tenant_upgraded => {
                Ok(self.end_tick(context, GcResult::Eagain))
            }
            (Some(Point::GcPreparing), _) => {
                round.state = GcState::GcMlog;
                Ok(self.end_tick(context, GcResult::Ok))
            }
            (Some(Point::GcExamining), Some(log)) if self.is_orphan(context, log)? => {
                Ok(self.arrive(Point::GcCondemned))
            }
            (Some(Point::GcCondemned), Some(log)) if self.can_lock(context, log)? => {
                if context.planted.has(Mutant::GcRowRemovedApart) {
                    context.store.remove_log_metadata(log)?;
                }
                Ok(self.arrive(Point::GcJobRemoved))
            }
            (Some(Point::GcJobRemoved), Some(log)) => {
                remove_job_and_row(context.store, log)?;
                Ok(self.next_id(context))
            }
            (Some(_), Some(_)) => Ok(self.next_id(context)),
            (Some(_), None) => self.fetch(context),
        }
    }

    /// Ends the tick under way with an injected error.
    pub fn fail(&mut self, context: GcContext, severity: Severity) -> Reply {
        match severity {
            Severity::Transient => self.report(context, GcResult::Eagain),
            Severity::Fatal => {
                self.round = GcRound { state: GcState::Fail, ..GcRound::default() };
                self.report(context, GcResult::Injected)
            }
        }
    }

    fn begin_tick(&mut self, context: GcContext) -> StepEnd {
        let loaded = self.stage == SchemaStage::User || context.planted.has(Mutant::GcIgnoresSchemaLoading);
        match self.round.state {
            GcState::Prepare => self.arrive(Point::GcPreparing),
            GcState::GcMlog if self.round.batch.is_empty() => self.arrive(Point::GcFetching),
            GcState::GcMlog if loaded => self.arrive(Point::GcExamining),
            GcState::GcMlog => self.end_tick(context, GcResult::Eagain),
            GcState::Success | GcState::Fail => {
                let cursor = if context.planted.has(Mutant::GcCursorKept) { self.round.cursor } else { 0 };
                self.round = GcRound { cursor, ..GcRound::default() };
                let end = self.end_tick(context, GcResult::Ok);
                self.due = context.store.now() + context.settings.round;
                end
            }
        }
    }

    fn fetch(&mut self, context: GcContext) -> Result<StepEnd> {
        let round = &mut self.round;
        round.batch = context.store.log_ids_above(round.cursor, context.settings.batch)?.into();
        round.batch_is_last = round.batch.len() < context.settings.batch as usize;
        match round.batch.back() {
            Some(&last) => round.cursor = last,
            None => round.state = GcState::Success,
        }
        Ok(self.end_tick(context, GcResult::Ok))
    }

    fn is_orphan(&self, context: GcContext, log: Stamp) -> Result<bool> {
        let schema = self.lagging.clone().unwrap_or_else(|| LoadedSchema::current(context));
        let is_newer = log > schema.version && !context.planted.has(Mutant::GcIgnoresSchemaVersion);
        let is_live = self.stage == SchemaStage::User && schema.logs.contains(&log);
        Ok(!is_newer && !is_live && context.store.log_metadata(log)?.is_some())
    }

    fn can_lock(&self, context: GcContext, log: Stamp) -> Result<bool> {
        Ok(!self.locked.contains(&log) && context.store.log_metadata(log)?.is_some())
    }

    fn next_id(&mut self, context: GcContext) -> StepEnd {
        self.round.batch.pop_front();
        if !self.round.batch.is_empty() {
            return self.arrive(Point::GcExamining);
        }
        if self.round.batch_is_last {
            self.round.state = GcState::Success;
        }
        self.end_tick(context, GcResult::Ok)
    }

    fn arrive(&mut self, point: Point) -> StepEnd {
        self.round.at = Some(point);
        StepEnd::At(point)
    }

    fn end_tick(&mut self, context: GcContext, result: GcResult) -> StepEnd {
        StepEnd::Done(self.report(context, result))
    }

    fn report(&mut self, context: GcContext, result: GcResult) -> Reply {
        self.round.at = None;
        self.due = context.store.now() + context.settings.tick;
        Reply::rows(vec![GcTick { state: self.round.state, result, held: self.round.batch.len() as u32 }.to_row()])
    }

    /// Acts as another collector, at work on the rows of this table's dropped logs.
    pub fn meddle(&mut self, context: GcContext, meddling: Meddling, table: &Name) -> Result<()> {
        let held = self.round.batch.front().copied().filter(|_| self.round.at == Some(Point::GcJobRemoved));
        let live = LoadedSchema::current(context).logs;
        for log in context.store.known_log_ids()?.into_iter().filter(|log| !live.contains(log) && held != Some(*log)) {
            match meddling {
                _ if context.store.log_metadata(log)?.is_none_or(|row| row.master != *table) => {}
                Meddling::Lock => _ = self.locked.insert(log),
                Meddling::Unlock => _ = self.locked.remove(&log),
                Meddling::RemoveJob => context.store.remove_job_schedule(log)?,
                Meddling::RemoveRow => remove_job_and_row(context.store, log)?,
            }
        }
        Ok(())
    }
}

fn remove_job_and_row(store: &Store, log: Stamp) -> Result<()> {
    store.atomically(|| store.remove_job_schedule(log).and_then(|()| store.remove_log_metadata(log)))
}

//! The task that collects the metadata rows and purge jobs of dropped logs.
//! [`GcTick`] has its rules. All of this is volatile.

use std::collections::{BTreeSet, VecDeque};

use mvcheck_sql::system::{GcResult, GcState, GcTick};
use mvcheck_sql::{Meddling, Name, Point, Reply, SchemaStage, Seconds, Severity};

use crate::activity::Step;
use crate::database::Database;
use crate::store::Stamp;
use crate::{Mutant, Result};

pub struct Collector {
    pub due: Seconds,
    round: Round,
    pub stage: SchemaStage,
    /// The schema as it was when it began to lag.
    lagging: Option<Schema>,
    /// The rows that another collector has locked.
    locked: BTreeSet<Stamp>,
}

#[derive(Default)]
struct Round {
    state: GcState,
    /// Where the tick under way has stopped.
    at: Option<Point>,
    cursor: Stamp,
    batch: VecDeque<Stamp>,
    batch_is_last: bool,
}

#[derive(Clone)]
struct Schema {
    version: Stamp,
    logs: BTreeSet<Stamp>,
}

impl Schema {
    fn current(db: &Database) -> Self {
        Self { version: db.store.last_stamp(), logs: db.catalog.logs().map(|(_, log)| log.id).collect() }
    }
}

impl Collector {
    pub fn start(db: &Database, stage: SchemaStage) -> Self {
        let due = db.store.now() + db.settings.gc_tick;
        Self { due, round: Round::default(), stage, lagging: None, locked: BTreeSet::new() }
    }

    /// Abandons the round, and begins another one tick from now.
    pub fn rearm(&mut self, db: &Database) {
        (self.round, self.due) = (Round::default(), db.store.now() + db.settings.gc_tick);
    }

    pub fn is_under_way(&self) -> bool {
        self.round.at.is_some()
    }

    pub fn set_lagging(&mut self, db: &Database, lagging: bool) {
        self.lagging = lagging.then(|| self.lagging.take().unwrap_or_else(|| Schema::current(db)));
    }

    pub fn calm(&mut self) {
        (self.stage, self.lagging, self.locked) = (SchemaStage::User, None, BTreeSet::new());
    }

    pub fn step(&mut self, db: &Database) -> Result<Step> {
        let round = &mut self.round;
        match (round.at, round.batch.front().copied()) {
            (None, _) => Ok(self.begin_tick(db)),
            (Some(Point::GcPreparing), _) if !db.settings.tenant_upgraded => Ok(self.end_tick(db, GcResult::Eagain)),
            (Some(Point::GcPreparing), _) => {
                round.state = GcState::GcMlog;
                Ok(self.end_tick(db, GcResult::Ok))
            }
            (Some(Point::GcExamining), Some(log)) if self.is_orphan(db, log)? => Ok(self.arrive(Point::GcCondemned)),
            (Some(Point::GcCondemned), Some(log)) if self.can_lock(db, log)? => {
                if db.has(Mutant::GcRowRemovedApart) {
                    db.store.remove_log_metadata(log)?;
                }
                Ok(self.arrive(Point::GcJobRemoved))
            }
            (Some(Point::GcJobRemoved), Some(log)) => {
                remove_job_and_row(db, log)?;
                Ok(self.next_id(db))
            }
            (Some(_), Some(_)) => Ok(self.next_id(db)),
            (Some(_), None) => self.fetch(db),
        }
    }

    /// Ends the tick under way with an injected error.
    pub fn fail(&mut self, db: &Database, severity: Severity) -> Reply {
        match severity {
            Severity::Transient => self.report(db, GcResult::Eagain),
            Severity::Fatal => {
                self.round = Round { state: GcState::Fail, ..Round::default() };
                self.report(db, GcResult::Injected)
            }
        }
    }

    fn begin_tick(&mut self, db: &Database) -> Step {
        let loaded = self.stage == SchemaStage::User || db.has(Mutant::GcIgnoresSchemaLoading);
        match self.round.state {
            GcState::Prepare => self.arrive(Point::GcPreparing),
            GcState::GcMlog if self.round.batch.is_empty() => self.arrive(Point::GcFetching),
            GcState::GcMlog if loaded => self.arrive(Point::GcExamining),
            GcState::GcMlog => self.end_tick(db, GcResult::Eagain),
            GcState::Success | GcState::Fail => {
                let cursor = if db.has(Mutant::GcCursorKept) { self.round.cursor } else { 0 };
                self.round = Round { cursor, ..Round::default() };
                let end = self.end_tick(db, GcResult::Ok);
                self.due = db.store.now() + db.settings.gc_round;
                end
            }
        }
    }

    fn fetch(&mut self, db: &Database) -> Result<Step> {
        let round = &mut self.round;
        round.batch = db.store.log_ids_above(round.cursor, db.settings.gc_batch)?.into();
        round.batch_is_last = round.batch.len() < db.settings.gc_batch as usize;
        match round.batch.back() {
            Some(&last) => round.cursor = last,
            None => round.state = GcState::Success,
        }
        Ok(self.end_tick(db, GcResult::Ok))
    }

    fn is_orphan(&self, db: &Database, log: Stamp) -> Result<bool> {
        let schema = self.lagging.clone().unwrap_or_else(|| Schema::current(db));
        let is_newer = log > schema.version && !db.has(Mutant::GcIgnoresSchemaVersion);
        let is_live = self.stage == SchemaStage::User && schema.logs.contains(&log);
        Ok(!is_newer && !is_live && db.store.log_metadata(log)?.is_some())
    }

    fn can_lock(&self, db: &Database, log: Stamp) -> Result<bool> {
        Ok(!self.locked.contains(&log) && db.store.log_metadata(log)?.is_some())
    }

    fn next_id(&mut self, db: &Database) -> Step {
        self.round.batch.pop_front();
        if !self.round.batch.is_empty() {
            return self.arrive(Point::GcExamining);
        }
        if self.round.batch_is_last {
            self.round.state = GcState::Success;
        }
        self.end_tick(db, GcResult::Ok)
    }

    fn arrive(&mut self, point: Point) -> Step {
        self.round.at = Some(point);
        Step::At(point)
    }

    fn end_tick(&mut self, db: &Database, result: GcResult) -> Step {
        Step::Done(self.report(db, result))
    }

    fn report(&mut self, db: &Database, result: GcResult) -> Reply {
        (self.round.at, self.due) = (None, db.store.now() + db.settings.gc_tick);
        Reply::rows(vec![GcTick { state: self.round.state, result, held: self.round.batch.len() as u32 }.to_row()])
    }

    /// Plays another collector, at work on the rows of this table's dropped logs.
    pub fn meddle(&mut self, db: &Database, meddling: Meddling, table: &Name) -> Result<()> {
        let held = self.round.batch.front().copied().filter(|_| self.round.at == Some(Point::GcJobRemoved));
        let live = Schema::current(db).logs;
        for log in db.store.known_log_ids()?.into_iter().filter(|log| !live.contains(log) && held != Some(*log)) {
            match meddling {
                _ if db.store.log_metadata(log)?.is_none_or(|row| row.master != *table) => {}
                Meddling::Lock => _ = self.locked.insert(log),
                Meddling::Unlock => _ = self.locked.remove(&log),
                Meddling::RemoveJob => db.store.remove_timer(log)?,
                Meddling::RemoveRow => remove_job_and_row(db, log)?,
            }
        }
        Ok(())
    }
}

fn remove_job_and_row(db: &Database, log: Stamp) -> Result<()> {
    db.store.atomically(|| db.store.remove_timer(log).and_then(|()| db.store.remove_log_metadata(log)))
}

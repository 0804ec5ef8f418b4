//! Background jobs. None runs unless the scenario steps it.

use mvcheck_sql::ast::Refresh;
use mvcheck_sql::{ErrorKind, Job, Outcome, Point, Seconds};

use super::SqliteEngine;
use crate::activity::{Halt, Step};
use crate::database::Database;
use crate::ledger::Timer;
use crate::purge::PurgeRun;
use crate::store::Stamp;
use crate::view::refresh::RefreshRun;
use crate::{Mutant, Result};

/// Work that a statement or a schedule can start.
pub enum Upkeep {
    Refresh(RefreshRun),
    Purge(PurgeRun),
}

impl Upkeep {
    pub fn step(&mut self, db: &Database) -> Result<Step> {
        match self {
            Self::Refresh(refresh) => refresh.step(db),
            Self::Purge(purge) => purge.step(db),
        }
    }
}

pub struct JobRun {
    started: Seconds,
    upkeep: Result<Upkeep>,
}

fn not_due<T>(job: &Job) -> Result<T> {
    ErrorKind::NotDue.fail(format!("job '{job}' is not due"))
}

impl SqliteEngine {
    /// The jobs that views and live logs could have, each with its owner's id.
    fn possible_jobs(&self) -> impl Iterator<Item = (Job, Stamp)> {
        let views = self.db.catalog.views().into_iter().filter(|(_, view)| view.def.schedule.is_some());
        let logs = self.db.catalog.logs().filter(|(_, log)| log.schedule.is_some());
        (views.map(|(table, _)| (Job::Refresh(table.name().clone()), table.id)))
            .chain(logs.map(|(table, log)| (Job::Purge(table.name().clone()), log.id)))
    }

    pub(super) fn scheduled_jobs(&self) -> Result<Vec<(Job, Seconds)>> {
        let mut jobs = Vec::from_iter(self.db.settings.gc_running.then_some((Job::Gc, self.gc.due)));
        for (job, owner) in self.possible_jobs() {
            jobs.extend(self.db.store.timer(owner)?.and_then(|timer| timer.due).map(|due| (job, due)));
        }
        jobs.sort();
        Ok(jobs)
    }

    pub(super) fn run_job(&mut self, job: &Job, until: Option<Point>) -> Result<Outcome> {
        let plan = |db: &Database| match job {
            Job::Refresh(view) => RefreshRun::plan(db, &Refresh::new(view.clone(), None)).map(Upkeep::Refresh),
            Job::Purge(table) => PurgeRun::plan(db, table).map(Upkeep::Purge),
            Job::Gc => not_due(job),
        };
        let Some((_, owner)) = self.possible_jobs().find(|(known, _)| known == job) else {
            return not_due(job);
        };
        let (db, now) = (&self.db, self.db.store.now());
        let Some(timer) = db.store.timer(owner)? else { return not_due(job) };
        let mut run = match self.running.remove(&owner) {
            Some(run) => run,
            None if timer.due.is_some_and(|due| due <= now) => JobRun { started: now, upkeep: plan(db) },
            None => return not_due(job),
        };
        let halt = match &mut run.upkeep {
            Ok(upkeep) => self.faults.drive(until, || upkeep.step(db)),
            Err(error) => Halt::Ended(Err(error.clone())),
        };
        match halt {
            Halt::Paused => _ = self.running.insert(owner, run),
            Halt::Faulted(..) | Halt::Ended(Err(_))
                if db.has(Mutant::ScheduleEndsOnFailure) && matches!(job, Job::Refresh(_)) =>
            {
                db.store.remove_timer(owner)?;
            }
            _ => db.store.set_timer(owner, Timer { due: timer.every.map(|every| run.started + every), ..timer })?,
        }
        Ok(halt.into())
    }

    pub(super) fn tick_gc(&mut self, until: Option<Point>) -> Result<Outcome> {
        let (db, gc) = (&self.db, &mut self.gc);
        if !db.settings.gc_running || (!gc.is_under_way() && gc.due > db.store.now()) {
            return not_due(&Job::Gc);
        }
        Ok(match self.faults.drive(until, || gc.step(db)) {
            Halt::Faulted(_, severity) => Outcome::Done(gc.fail(db, severity)),
            halt => halt.into(),
        })
    }
}

//! Background jobs. None runs unless the scenario steps it.

use mvcheck_sql::ast::Refresh;
use mvcheck_sql::{ErrorKind, Job, Outcome, Point, Seconds};

use super::SqliteEngine;
use crate::admin::purge::PurgeRun;
use crate::database::DurableState;
use crate::failpoint::{Halted, StepEnd};
use crate::statement::refresh::RefreshRun;
use crate::store::{JobSchedule, Stamp};
use crate::{Mutant, Result};

/// A refresh or a purge. A statement or a schedule can start it.
pub enum MaintenanceRun {
    Refresh(RefreshRun),
    Purge(PurgeRun),
}

impl MaintenanceRun {
    pub fn step(&mut self, db: &DurableState) -> Result<StepEnd> {
        match self {
            Self::Refresh(refresh) => refresh.step(db.executor()),
            Self::Purge(purge) => purge.step(&db.store, &db.catalog, db.planted),
        }
    }
}

pub struct JobRun {
    started: Seconds,
    work: Result<MaintenanceRun>,
}

fn not_due<T>(job: &Job) -> Result<T> {
    ErrorKind::NotDue.fail(format!("job '{job}' is not due"))
}

impl SqliteEngine {
    /// The jobs that views and live logs could have, each with its owner's id.
    fn possible_jobs(&self) -> impl Iterator<Item = (Job, Stamp)> {
        let views = self.db.catalog.views().filter(|(_, view)| view.def.schedule.is_some());
        let logs = self.db.catalog.logs().filter(|(_, log)| log.schedule.is_some());
        (views.map(|(table, _)| (Job::Refresh(table.name().clone()), table.id)))
            .chain(logs.map(|(table, log)| (Job::Purge(table.name().clone()), log.id)))
    }

    pub(super) fn scheduled_jobs(&self) -> Result<Vec<(Job, Seconds)>> {
        let mut jobs = Vec::new();
        if self.db.settings.gc.running {
            jobs.push((Job::Gc, self.gc.due));
        }
        for (job, owner) in self.possible_jobs() {
            if let Some(due) = self.db.store.job_schedule(owner)?.and_then(|schedule| schedule.due) {
                jobs.push((job, due));
            }
        }
        jobs.sort();
        Ok(jobs)
    }

    pub(super) fn run_job(&mut self, job: &Job, until: Option<Point>) -> Result<Outcome> {
        let plan = |db: &DurableState| match job {
            Job::Refresh(view) => {
                RefreshRun::plan(db.executor(), &Refresh::new(view.clone(), None)).map(MaintenanceRun::Refresh)
            }
            Job::Purge(table) => PurgeRun::plan(&db.store, &db.catalog, db.planted, table).map(MaintenanceRun::Purge),
            Job::Gc => not_due(job),
        };
        let Some((_, owner)) = self.possible_jobs().find(|(known, _)| known == job) else {
            return not_due(job);
        };
        let db = &self.db;
        let now = self.db.store.now();
        let Some(schedule) = db.store.job_schedule(owner)? else { return not_due(job) };
        let mut run = match self.running.remove(&owner) {
            Some(run) => run,
            None if schedule.due.is_some_and(|due| due <= now) => JobRun { started: now, work: plan(db) },
            None => return not_due(job),
        };
        let stop = match &mut run.work {
            Ok(work) => self.failpoints.drive(until, || work.step(db)),
            Err(error) => Halted::Ended(Err(error.clone())),
        };
        match stop {
            Halted::Paused => _ = self.running.insert(owner, run),
            Halted::Faulted(..) | Halted::Ended(Err(_))
                if db.planted.has(Mutant::ScheduleEndsOnFailure) && matches!(job, Job::Refresh(_)) =>
            {
                db.store.remove_job_schedule(owner)?;
            }
            _ => db.store.set_job_schedule(
                owner,
                JobSchedule { due: schedule.every.map(|every| run.started + every), ..schedule },
            )?,
        }
        Ok(stop.into())
    }

    pub(super) fn tick_gc(&mut self, until: Option<Point>) -> Result<Outcome> {
        let context = self.db.gc_context();
        let gc = &mut self.gc;
        if !context.settings.running || (!gc.is_under_way() && gc.due > context.store.now()) {
            return not_due(&Job::Gc);
        }
        Ok(match self.failpoints.drive(until, || gc.step(context)) {
            Halted::Faulted(_, severity) => Outcome::Done(gc.fail(context, severity)),
            stop => stop.into(),
        })
    }
}

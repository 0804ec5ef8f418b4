//! When jobs are due: scheduled refreshes and purges, and the ticks of the GC task.

use std::sync::Arc;

use mvcheck_sql::ast::{Interval, Schedule};
use mvcheck_sql::{Job, Seconds};

use crate::model::Model;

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
pub(crate) enum JobStart {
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

impl Model {
    pub fn timer_mut(&mut self, job: &Job) -> Option<&mut Timer> {
        match job {
            Job::Refresh(view) => Arc::make_mut(self.views.get_mut(view)?).timer.as_mut(),
            Job::Purge(table) => Arc::make_mut(self.oceanbase.logs.get_mut(table)?).timer.as_mut(),
            Job::Gc => None,
        }
    }

    pub fn run_of(&self, job: &Job) -> JobStart {
        let of_timer = |timer: Option<Timer>| timer.map_or((None, false), |it| (it.due, it.running_since.is_some()));
        let (due, is_running) = match job {
            Job::Refresh(view) => of_timer(self.views.get(view).and_then(|view| view.timer)),
            Job::Purge(table) => of_timer(self.oceanbase.logs.get(table).and_then(|log| log.timer)),
            Job::Gc => (self.oceanbase.collector.due, self.oceanbase.collector.task.paused_at().is_some()),
        };
        match due {
            _ if is_running => JobStart::InFlight,
            Some(due) if due <= self.now => JobStart::Due,
            _ => JobStart::NotDue,
        }
    }

    pub fn due_jobs(&self) -> impl Iterator<Item = Job> {
        let refreshes = self.views.keys().cloned().map(Job::Refresh);
        let jobs = refreshes.chain(self.oceanbase.logs.keys().cloned().map(Job::Purge)).chain([Job::Gc]);
        jobs.filter(|job| self.run_of(job) == JobStart::Due)
    }
}

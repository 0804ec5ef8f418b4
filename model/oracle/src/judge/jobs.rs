//! Background jobs: each must run when it is due, and only then.

use mvcheck_sql::ast::{Refresh, Statement};
use mvcheck_sql::{ErrorKind, Job, Outcome, Point};

use super::{Candidate, Judged};
use crate::coverage::{CoveragePoint, Unjudged};
use crate::model::Owner;
use crate::model::oceanbase::JobStart;
use crate::rule::Rule;
use crate::violation::{Kind, Violation};

fn schedule_rule(job: &Job) -> Rule {
    match job {
        Job::Refresh(_) => Rule::RefreshSchedule,
        Job::Purge(_) => Rule::PurgeSchedule,
        Job::Gc => Rule::GcKeepsRunning,
    }
}

impl Candidate {
    pub(super) fn job(&mut self, job: &Job, until: Option<Point>, outcome: &Outcome) -> Judged {
        if let Job::Refresh(name) | Job::Purge(name) = job
            && self.model.unknown.has(name)
        {
            return self.leave_unjudged(Unjudged::unspecified("a job ran for something that the model does not know"));
        }
        let run = self.model.run_of(job);
        let ran = !matches!(outcome, Outcome::Failed(error) if error.kind == ErrorKind::NotDue);
        if ran != (run != JobStart::NotDue) {
            let summary =
                format!("the job '{job}' {}", if ran { "ran before it was due" } else { "was due and did not run" });
            return Err(Violation::new(schedule_rule(job), Kind::WrongResult, summary).into());
        }
        let statement = match job {
            _ if !ran => return Ok(()),
            Job::Gc => return self.gc_tick(until, outcome),
            Job::Refresh(view) => Statement::Refresh(Refresh::new(view.clone(), None)),
            Job::Purge(table) => Statement::PurgeLog(table.clone()),
        };
        if run == JobStart::Due {
            let now = self.model.now;
            if let Some(timer) = self.model.timer_mut(job) {
                timer.begin(now);
            }
            if let Some(expected) = self.begin_maintenance(Owner::Job, &statement) {
                self.jobs.insert(job.clone(), expected);
            }
        }
        if *outcome == Outcome::Waiting {
            return Ok(());
        }
        if let Some(timer) = self.model.timer_mut(job) {
            timer.end();
        }
        self.model.emit(schedule_rule(job));
        if matches!(outcome, Outcome::Failed(_)) {
            self.model.emit(CoveragePoint::ScheduledJobFailed);
        }
        match self.jobs.remove(job) {
            Some(expected) => self.conclude_maintenance(Owner::Job, &statement, expected, outcome),
            None => Ok(()),
        }
    }

    /// After an `advance`, every job that fell due has run.
    pub(super) fn check_nothing_overdue(&mut self) -> Judged {
        match self.model.due_jobs().next().filter(|_| self.model.simulated) {
            Some(job) => {
                let summary = format!("the job '{job}' was due and did not run");
                Err(Violation::new(schedule_rule(&job), Kind::WrongResult, summary).into())
            }
            None => Ok(()),
        }
    }
}

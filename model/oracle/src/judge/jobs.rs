//! Background jobs: that each runs when it is due and only then, and that the GC task keeps step with the model's.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{Refresh, Statement};
use mvcheck_sql::system::log_name;
use mvcheck_sql::{ErrorKind, Job, Outcome, Point, Row, Value};

use super::{Candidate, Judged, Kind, Violation};
use crate::coverage::CoveragePoint;
use crate::eval::{Answer, Cell};
use crate::model::gc::Progress;
use crate::model::{Owner, Run};
use crate::rule::Rule;

fn schedule_rule(job: &Job) -> Rule {
    match job {
        Job::Refresh(_) => Rule::RefreshSchedule,
        Job::Purge(_) => Rule::PurgeSchedule,
        Job::Gc => Rule::GcKeepsRunning,
    }
}

impl Candidate {
    pub(super) fn job(&mut self, job: &Job, until: Option<Point>, outcome: &Outcome) -> Judged {
        let run = self.model.run_of(job);
        let ran = !matches!(outcome, Outcome::Failed(error) if error.kind == ErrorKind::NotDue);
        if ran != (run != Run::NotDue) {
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
        if run == Run::Due {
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

    fn gc_tick(&mut self, until: Option<Point>, outcome: &Outcome) -> Judged {
        let (progress, rule) = self.model.run_gc(until);
        let expected = match progress {
            Progress::At(_) => None,
            Progress::Ended(tick) => Some(vec![tick.to_row()]),
        };
        let actual = if let Outcome::Done(reply) = outcome { Some(reply.rows.clone()) } else { None };
        if expected == actual && !matches!(outcome, Outcome::Failed(_)) {
            for rule in BTreeSet::from([rule, Rule::GcTransitions, Rule::GcKeepsRunning]) {
                self.model.emit(rule);
            }
            return Ok(());
        }
        let difference =
            crate::Difference { missing: expected.clone().unwrap_or_default(), extra: actual.unwrap_or_default() };
        let summary = "a tick of the GC task did not end in the state, result and batch that it should";
        let violation = Violation { difference, expected, ..Violation::new(rule, Kind::Deviation, summary) };
        // A wrong tick may also have broken a law.
        Err(violation
            .with_diagnostic_reads(vec![mvcheck_sql::Step::new(Default::default(), mvcheck_sql::Control::LogMetadata)])
            .into())
    }

    /// Each row is a log's name or NULL, whether it has its metadata row, and whether it has a purge job.
    pub(super) fn log_metadata(&mut self, rows: &[Row]) -> Judged {
        let collector = self.model.collector.clone();
        let metadata = &collector.metadata;
        let row = |(log, table)| -> crate::eval::Row {
            let name = if metadata.live.contains(log) { Value::text(log_name(table).as_str()) } else { Value::Null };
            [name, true.into(), metadata.jobs.contains(log).into()].map(Cell::from).into()
        };
        let expected = Answer::bag(metadata.rows.iter().map(row).collect());
        let difference = expected.difference(rows).unwrap_or_default();
        let is_live = |row: &Row| row.first().is_some_and(|name| !name.is_null());
        let lacks_row = |row: &Row| row.get(1) == Some(&false.into());
        let is_overdue = collector.collected.values().any(|round| round + 2 <= collector.rounds);
        let (rule, summary) = if difference.missing.iter().any(is_live) {
            (Rule::GcSparesLive, "a log that exists has lost its metadata row or its purge job")
        } else if rows.iter().any(lacks_row) {
            (Rule::GcDropAtomic, "a purge job has been left without its row")
        } else if !self.model.simulated || difference == Default::default() {
            // A real engine may collect its orphans at any time.
            if !metadata.live.is_empty() {
                self.model.emit(Rule::GcSparesLive);
            }
            if self.model.simulated {
                self.model.emit(Rule::GcDropAtomic);
            }
            if !collector.collected.is_empty() {
                self.model.emit(Rule::GcCollects);
            }
            self.model.collector_mut().collected.clear();
            return Ok(());
        } else if difference.missing.len() == difference.extra.len() {
            (Rule::GcDropAtomic, "an orphan has lost its purge job and kept its row")
        } else if is_overdue && difference.missing.is_empty() {
            (Rule::GcCollects, "an orphan has outlived two full rounds")
        } else {
            (Rule::GcTransitions, "the orphans are not those that the task's ticks should have left")
        };
        Err(Violation::wrong_rows(rule, summary, difference, expected.values()).into())
    }
}

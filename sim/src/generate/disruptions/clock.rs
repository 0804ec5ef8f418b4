//! Schedules, and steps that move the simulated clock.

use mvcheck_sql::ast::{Interval, Moment, Schedule, TimeUnit};
use mvcheck_sql::oceanbase::GC_TICK_DEFAULT;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Activity, Capability, Control, Job, Seconds};

use crate::generate::{Generator, MAIN};

const HOUR: Seconds = 3600;

impl Generator<'_> {
    pub(crate) fn schedule(&mut self) -> Schedule {
        let hours = |count| Interval { count, unit: TimeUnit::Hour };
        let start = self.choices.one_of([None, Some(Moment::FromNow(None)), Some(Moment::FromNow(Some(hours(1))))]);
        let every = hours(self.choices.one_of([12, 24, 36]));
        Schedule { start, every: (start.is_none() || self.choices.percent(90)).then_some(every) }
    }

    /// Now and then, one by which a server's own jobs run beside the races.
    pub(crate) fn schedule_for_races(&mut self) -> Option<Schedule> {
        let is_possible = self.options.races && self.can(Capability::Schedules) && !self.can(Capability::Simulated);
        let every = Some(Interval { count: 2, unit: TimeUnit::Second });
        (is_possible && self.choices.percent(25)).then_some(Schedule { start: Some(Moment::FromNow(None)), every })
    }

    pub(crate) fn advance_clock(&mut self) {
        let scheduled: Vec<usize> =
            (0..self.views.len()).filter(|view| self.views[*view].def.schedule.is_some()).collect();
        let view = self.choices.pick(scheduled);
        match self.choices.below(6) {
            0 if self.uses(Construct::Time) => {
                let span = self.choices.one_of([-HOUR, -30 * HOUR, 5, 30 * HOUR]);
                self.control(Control::Jump(span));
            }
            1 | 2 if self.uses(Construct::Overlap) => {
                let (job, activity) = match (view, self.any_logged_table()) {
                    (Some(view), _) if self.choices.percent(60) => {
                        (Job::Refresh(self.views[view].def.name.clone()), Activity::Refresh)
                    }
                    (_, Some(table)) => (Job::Purge(self.tables[table].name.clone()), Activity::Purge),
                    _ => return,
                };
                let until = self.any_failpoint(activity);
                self.control(Control::Jump(36 * HOUR));
                self.control(Control::Job { job, until });
            }
            _ => {
                let span = self.choices.one_of([60, HOUR, 13 * HOUR, 25 * HOUR]);
                self.control(Control::Advance(span));
                if let Some(view) = view {
                    self.read_view(view);
                }
                if let Some(table) = self.any_logged_table().filter(|_| self.choices.percent(40)) {
                    self.read_log(table);
                }
            }
        }
    }

    pub(crate) fn jump_clock(&mut self) {
        let span: Seconds = self.choices.one_of([1, 1, 5, 60, -1, -3600, 7200]);
        self.emit(MAIN, Control::Jump(span));
    }

    pub(crate) fn run_gc_ticks(&mut self, ticks_max: usize) {
        let ticks = self.choices.between(1, ticks_max) as Seconds;
        self.control(Control::Advance(ticks * GC_TICK_DEFAULT));
    }
}

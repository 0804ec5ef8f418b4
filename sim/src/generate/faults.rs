//! Time, overlapping work and faults.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::oceanbase::GC_TICK_DEFAULT;
use mvcheck_sql::{
    Action, Activity, Capability, Connection, Control, Job, Meddling, Point, SchemaStage, Seconds, Setting, Severity,
};
use strum::VariantArray;

use super::{Generator, MAIN, Trait};

const HOUR: Seconds = 3600;
/// Statements that are left waiting go on these.
const SENDERS: [Connection; 2] = [Connection(3), Connection(4)];

impl Generator<'_> {
    fn control(&mut self, control: Control) -> bool {
        self.emit(MAIN, control)
    }

    fn set(&mut self, setting: Setting) {
        self.control(Control::Configure(setting));
    }

    pub(super) fn configure(&mut self) {
        if self.uses(Trait::AutomaticLogs) {
            self.set(Setting::AutomaticLogs(true));
        }
        if self.sometimes(Trait::GcFaults, 70) {
            let ids = self.choices.one_of([1, 2, 3]);
            self.set(Setting::GcBatch(ids));
        }
    }

    fn any_point(&mut self, activity: Activity) -> Option<Point> {
        let points = Point::VARIANTS.iter().copied().filter(|point| point.activity() == activity);
        self.choices.pick(points).filter(|_| self.can(Capability::Simulated))
    }

    fn any_job_statement(&mut self) -> Option<(Statement, Activity)> {
        match self.any_logged_table().filter(|_| self.choices.percent(25)) {
            Some(table) => Some((Statement::PurgeLog(self.tables[table].name.clone()), Activity::Purge)),
            None => self.any_view().and_then(|view| self.any_refresh(view)).map(|refresh| (refresh, Activity::Refresh)),
        }
    }

    /// Starts a commit, a refresh or a purge, and leaves it part way.
    pub(super) fn start_something(&mut self) {
        let Some(free) = self.free_sender() else { return };
        let open: Vec<Connection> = self.transactions.keys().copied().filter(|it| !self.waiting.contains(it)).collect();
        let (connection, statement, activity) = match (self.choices.below(10), self.choices.pick(open)) {
            (0 | 1, Some(open)) if self.can(Capability::Simulated) => (open, Statement::Commit, Activity::Commit),
            (0..=2, _) if self.can(Capability::Simulated) => (free, self.any_write(free), Activity::Commit),
            _ => match self.any_job_statement() {
                Some((statement, activity)) => (free, statement, activity),
                None => return,
            },
        };
        self.send(connection, statement, activity);
    }

    pub(super) fn start_refresh(&mut self, view: usize) {
        if let (Some(free), Some(refresh)) = (self.free_sender(), self.any_refresh(view)) {
            self.send(free, refresh, Activity::Refresh);
        }
    }

    fn free_sender(&self) -> Option<Connection> {
        SENDERS.into_iter().find(|sender| !self.waiting.contains(sender))
    }

    fn send(&mut self, connection: Connection, statement: Statement, activity: Activity) {
        let until = self.any_point(activity);
        if self.emit(connection, Action::Send { sql: statement.into(), until }) {
            self.waiting.insert(connection);
        }
    }

    pub(super) fn continue_something(&mut self) {
        let Some(connection) = self.choices.pick(self.waiting.clone()) else { return };
        self.finish(connection);
        if let Some(view) = self.any_view().filter(|_| self.choices.percent(50)) {
            self.read_view(view);
        }
    }

    fn finish(&mut self, connection: Connection) {
        self.emit(connection, Action::Await { until: None });
        self.waiting.remove(&connection);
        self.transactions.remove(&connection);
    }

    /// Ends everything that is open or waiting.
    pub(super) fn settle(&mut self) {
        self.waiting.clone().into_iter().for_each(|connection| self.finish(connection));
        self.end_transactions();
    }

    pub(super) fn restart(&mut self) {
        let is_staged = self.sometimes(Trait::GcFaults, 50);
        let stage =
            if is_staged { self.choices.one_of([SchemaStage::Core, SchemaStage::System]) } else { SchemaStage::User };
        let crashes = self.can(Capability::Crash) && (!self.can(Capability::Restart) || self.choices.percent(70));
        if crashes && self.waiting.is_empty() && self.sometimes(Trait::Overlaps, 60) {
            self.start_something();
        }
        if !self.control(if crashes { Control::Crash(stage) } else { Control::Restart(stage) }) {
            return;
        }
        self.waiting.clear();
        self.transactions.clear();
        if is_staged {
            self.run_gc_ticks(4);
            self.control(Control::LogMetadata);
            (0..2).for_each(|_| _ = self.control(Control::LoadSchema));
        }
        self.switch_rewrite_on();
        let table = self.choices.below(self.tables.len());
        self.read_table(table);
        self.any_view().into_iter().for_each(|view| self.read_view(view));
        if self.uses(Trait::Inspections) {
            self.read_map();
        } else if self.choices.percent(50) {
            self.read_log(table);
        }
    }

    pub(super) fn lose_reply(&mut self) {
        let Some(free) = self.free_sender() else { return };
        let free = if self.can(Capability::Connections) { free } else { MAIN };
        if self.options.profile.isolation == mvcheck_sql::Isolation::SingleWriter || free == MAIN {
            self.settle();
        }
        let job = self.any_job_statement().filter(|_| self.choices.percent(50)).map(|(statement, _)| statement);
        let statement = job.unwrap_or_else(|| self.any_write(free));
        self.emit(free, Action::LoseReply(statement.into()));
    }

    pub(super) fn inject_fault(&mut self) {
        if self.sometimes(Trait::FullDisk, 40) || !self.uses(Trait::InjectedErrors) {
            let records = self.choices.one_of([0, 2, 6]);
            self.set(Setting::DiskLogRecords(Some(records)));
            (0..self.choices.between(1, 3)).for_each(|_| self.write());
            return self.set(Setting::DiskLogRecords(None));
        }
        let activity = self.choices.one_of([Activity::Commit, Activity::Refresh, Activity::Refresh, Activity::Purge]);
        if self.choices.percent(60) { self.run_into_fault(activity) } else { self.arm(activity) }
    }

    pub(super) fn arm(&mut self, activity: Activity) {
        let severity = self.choices.one_of([Severity::Transient, Severity::Fatal]);
        if let Some(point) = self.any_point(activity).filter(|point| !point.is_durable()) {
            self.control(Control::Fail { point, severity });
        }
    }

    pub(super) fn pass_time(&mut self) {
        let scheduled: Vec<usize> =
            (0..self.views.len()).filter(|view| self.views[*view].def.schedule.is_some()).collect();
        let view = self.choices.pick(scheduled);
        match self.choices.below(6) {
            0 if self.uses(Trait::Time) => {
                let span = self.choices.one_of([-HOUR, -30 * HOUR, 5, 30 * HOUR]);
                self.control(Control::Jump(span));
            }
            1 | 2 if self.uses(Trait::Overlaps) => {
                let (job, activity) = match (view, self.any_logged_table()) {
                    (Some(view), _) if self.choices.percent(60) => {
                        (Job::Refresh(self.views[view].def.name.clone()), Activity::Refresh)
                    }
                    (_, Some(table)) => (Job::Purge(self.tables[table].name.clone()), Activity::Purge),
                    _ => return,
                };
                let until = self.any_point(activity);
                self.control(Control::Jump(36 * HOUR));
                self.control(Control::Job { job, until });
            }
            _ => {
                let span = self.choices.one_of([60, HOUR, 13 * HOUR, 25 * HOUR]);
                self.control(Control::Advance(span));
                view.into_iter().for_each(|view| self.read_view(view));
                self.any_logged_table()
                    .filter(|_| self.choices.percent(40))
                    .into_iter()
                    .for_each(|table| self.read_log(table));
            }
        }
    }

    fn run_gc_ticks(&mut self, ticks_max: usize) {
        let ticks = self.choices.between(1, ticks_max) as Seconds;
        self.control(Control::Advance(ticks * GC_TICK_DEFAULT));
    }

    /// Makes an orphan, starts a round, and has something go wrong during it.
    pub(super) fn trouble_gc(&mut self) {
        let table = self.choices.below(self.tables.len());
        let name = self.tables[table].name.clone();
        let lags = self.choices.percent(25);
        if lags {
            self.set(Setting::SchemaLagging(true));
        }
        if self.choices.percent(70) || lags {
            let log = self.log_def(table, false);
            self.add_log(table, mvcheck_sql::ast::LogDef { or_replace: true, ..log });
        }
        self.set(Setting::GcRunning(false));
        self.set(Setting::GcRunning(true));
        match self.choices.below(6) {
            0 => {
                self.set(Setting::TenantUpgraded(false));
                self.run_gc_ticks(3);
                self.set(Setting::TenantUpgraded(true));
            }
            1 | 2 => self.arm(Activity::Gc),
            _ => {
                // PREPARE and a fetch, and then a tick that stops part way.
                self.control(Control::Advance(2 * GC_TICK_DEFAULT));
                self.control(Control::Jump(GC_TICK_DEFAULT));
                let until = Some(self.choices.one_of([Point::GcExamining, Point::GcCondemned, Point::GcJobRemoved]));
                self.control(Control::Job { job: Job::Gc, until });
                if self.sometimes(Trait::Restarts, 60) {
                    self.restart();
                } else {
                    let meddling =
                        self.choices.one_of([Meddling::Lock, Meddling::Lock, Meddling::RemoveRow, Meddling::RemoveJob]);
                    self.control(Control::Meddle { meddling, table: name });
                }
            }
        }
        self.run_gc_ticks(8);
        self.control(Control::LogMetadata);
        if lags {
            self.set(Setting::SchemaLagging(false));
        }
    }
}

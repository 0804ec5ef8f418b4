//! Faults: restarts, crashes, lost replies, injected errors, a full disk and interference with GC.

use mvcheck_sql::ast::LogDef;
use mvcheck_sql::oceanbase::GC_TICK_DEFAULT;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{
    Action, Activity, Capability, Control, Isolation, Job, Meddling, Point, SchemaStage, Setting, Severity,
};
use strum::VariantArray;

use crate::generate::{Generator, MAIN};

impl Generator<'_> {
    pub(crate) fn any_failpoint(&mut self, activity: Activity) -> Option<Point> {
        let points = Point::VARIANTS.iter().copied().filter(|point| point.activity() == activity);
        self.choices.pick(points).filter(|_| self.can(Capability::Simulated))
    }

    pub(crate) fn restart(&mut self) {
        let is_staged = self.sometimes(Construct::Meddling, 50);
        let stage =
            if is_staged { self.choices.one_of([SchemaStage::Core, SchemaStage::System]) } else { SchemaStage::User };
        let crashes = self.can(Capability::Crash) && (!self.can(Capability::Restart) || self.choices.percent(70));
        if crashes && self.waiting.is_empty() && self.sometimes(Construct::Overlap, 60) {
            self.send_any();
        }
        if !self.control(if crashes { Control::Crash(stage) } else { Control::Restart(stage) }) {
            return;
        }
        self.waiting.clear();
        self.transactions.clear();
        if is_staged {
            self.run_gc_ticks(4);
            self.control(Control::LogMetadata);
            for _ in 0..2 {
                self.control(Control::LoadSchema);
            }
        }
        self.switch_rewrite_on();
        let table = self.choices.below(self.tables.len());
        self.read_table(table);
        if let Some(view) = self.any_view() {
            self.read_view(view);
        }
        if self.uses(Construct::Inspection) {
            self.read_dependencies();
        } else if self.choices.percent(50) {
            self.read_log(table);
        }
    }

    pub(crate) fn lose_reply(&mut self) {
        let Some(free) = self.free_sender() else { return };
        let free = if self.can(Capability::Connections) { free } else { MAIN };
        if self.isolation() == Isolation::SingleWriter || free == MAIN {
            self.finish_pending();
        }
        let job = self.any_job_statement().filter(|_| self.choices.percent(50)).map(|(statement, _)| statement);
        let statement = job.unwrap_or_else(|| self.any_write(free));
        self.emit(free, Action::LoseReply(statement.into()));
    }

    pub(crate) fn inject_fault(&mut self) {
        if self.sometimes(Construct::FullDisk, 40) || !self.uses(Construct::InjectedError) {
            let records = self.choices.one_of([0, 2, 6]);
            self.set(Setting::DiskLogRecords(Some(records)));
            for _ in 0..self.choices.between(1, 3) {
                self.write();
            }
            return self.set(Setting::DiskLogRecords(None));
        }
        let activity = self.choices.one_of([Activity::Commit, Activity::Refresh, Activity::Refresh, Activity::Purge]);
        if self.choices.percent(60) { self.hit_failpoint(activity) } else { self.arm_failpoint(activity) }
    }

    pub(crate) fn arm_failpoint(&mut self, activity: Activity) {
        let severity = self.choices.one_of([Severity::Transient, Severity::Fatal]);
        if let Some(point) = self.any_failpoint(activity).filter(|point| !point.is_durable()) {
            self.control(Control::Fail { point, severity });
        }
    }

    /// Creates an orphan, starts a GC round, and injects a fault during it.
    pub(crate) fn inject_gc_fault(&mut self) {
        let table = self.choices.below(self.tables.len());
        let name = self.tables[table].name.clone();
        let lags = self.choices.percent(25);
        if lags {
            self.set(Setting::SchemaLagging(true));
        }
        if self.choices.percent(70) || lags {
            let log = self.log_def(table, false);
            self.add_log(table, LogDef { or_replace: true, ..log });
        }
        self.set(Setting::GcRunning(false));
        self.set(Setting::GcRunning(true));
        match self.choices.below(6) {
            0 => {
                self.set(Setting::TenantUpgraded(false));
                self.run_gc_ticks(3);
                self.set(Setting::TenantUpgraded(true));
            }
            1 | 2 => self.arm_failpoint(Activity::Gc),
            _ => {
                // PREPARE and a fetch, and then a tick that pauses at a failpoint.
                self.control(Control::Advance(2 * GC_TICK_DEFAULT));
                self.control(Control::Jump(GC_TICK_DEFAULT));
                let until = Some(self.choices.one_of([Point::GcExamining, Point::GcCondemned, Point::GcJobRemoved]));
                self.control(Control::Job { job: Job::Gc, until });
                if self.sometimes(Construct::Restart, 60) {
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

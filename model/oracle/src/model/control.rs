//! Control steps: restarts, disconnects, the clock, faults and settings.

use mvcheck_sql::{Connection, Control, SchemaStage, Setting};

use super::oceanbase::Collector;
use super::{Model, Owner, edit_where};
use crate::coverage::CoveragePoint;
use crate::halt::Modelled;

impl Model {
    /// Follows a control that changes the engine and returns no rows. Job steps are the judge's to follow.
    pub fn control(&mut self, connection: Connection, control: &Control) -> Modelled<()> {
        match control {
            Control::Restart(stage) | Control::Crash(stage) => self.restart(*stage),
            Control::LoadSchema => self.collector_mut().metadata.load_next_stage(),
            Control::Disconnect => self.disconnect(connection),
            Control::Login(user) => {
                self.disconnect(connection);
                self.session(connection).user = self.users.login(user)?;
            }
            Control::Jump(seconds) => {
                self.now += seconds;
                if *seconds < 0 {
                    self.emit(CoveragePoint::ClockSteppedBack);
                }
            }
            Control::Fail { point, severity } => drop(self.faults.insert(*point, *severity)),
            Control::Configure(setting) => self.configure(*setting),
            Control::Meddle { meddling, table } => {
                let Collector { metadata, task, .. } = self.collector_mut();
                metadata.meddle(*meddling, table, task.locked());
            }
            Control::Calm => {
                self.faults.clear();
                self.collector_mut().metadata.calm();
                self.configure(Setting::DiskLogRecords(None));
                self.configure(Setting::GcRunning(true));
            }
            Control::Outside(change) => self.change_external_table(change)?,
            Control::RestoreTable { table, copy } => self.restore_table(table, copy)?,
            Control::Advance(_) | Control::Job { .. } | Control::LogMetadata | Control::Changes(_) => {}
        }
        Ok(())
    }

    fn configure(&mut self, setting: Setting) {
        match setting {
            Setting::AutomaticLogs(on) => self.oceanbase.automatic_logs = on,
            Setting::DiskLogRecords(records) => self.oceanbase.disk_log_records = records,
            Setting::RewriteEnabled(on) => self.rewrite_by_default = on,
            Setting::RewriteTimeout(_) | Setting::RewriteCost(_) => {}
            _ => {
                let now = self.now;
                self.collector_mut().configure(setting, now);
            }
        }
    }

    fn disconnect(&mut self, connection: Connection) {
        self.roll_back(connection);
        self.sessions.remove(&connection);
        self.abandon(|owner| owner == Owner::Connection(connection));
    }

    fn restart(&mut self, stage: SchemaStage) {
        if self.views.values().any(|view| view.in_flight.iter().any(|running| running.owner != Owner::Clock)) {
            self.emit(CoveragePoint::CrashInsideRefresh);
        }
        if self.oceanbase.logs.values().any(|log| log.purges.iter().any(|purge| purge.owner != Owner::Clock)) {
            self.emit(CoveragePoint::CrashInsidePurge);
        }
        if self.oceanbase.collector.task.locked().is_some() {
            self.emit(CoveragePoint::CrashInsideGcDrop);
        }
        for connection in self.sessions.keys().copied().collect::<Vec<_>>() {
            self.disconnect(connection);
        }
        self.abandon(|owner| owner != Owner::Clock);
        self.faults.clear();
        edit_where(&mut self.tables, |_| true, |table| (table.restarted, table.next_number) = (true, None));
        self.starrocks.dependencies.restarted = true;
        let now = self.now;
        self.collector_mut().restart(stage, now);
    }

    /// Ends refreshes and purges whose outcome will never be known.
    fn abandon(&mut self, owned: impl Fn(Owner) -> bool) {
        self.abandon_refreshes(&owned);
        self.abandon_purges(&owned);
    }
}

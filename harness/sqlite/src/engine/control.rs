//! The steps that are not SQL: restarts, the clock, faults and settings.

use mvcheck_sql::{Connection, Control, ErrorKind, Job, Outcome, Reply, SchemaStage, Setting, SqlError};

use super::SqliteEngine;
use super::statement::RemainingWork;
use crate::admin::log_catalog;
use crate::failpoint::Failpoints;
use crate::session::ConnectionState;
use crate::{Result, recovery};

impl SqliteEngine {
    pub(super) fn run_control(&mut self, connection: Connection, control: &Control) -> Result<Outcome> {
        match control {
            // Nothing is ever waiting to be flushed, so a clean stop saves no more than a crash.
            Control::Restart(stage) | Control::Crash(stage) => {
                if matches!(control, Control::Crash(_)) {
                    let committing = self
                        .sessions
                        .iter()
                        .filter(|(it, _)| matches!(self.pending.get(it), Some(RemainingWork::Commit(_))));
                    recovery::at_crash(
                        self.db.executor(),
                        &self.db.unflushed,
                        committing.map(|(_, session)| session.writes()),
                    )?;
                }
                self.restart(*stage);
                recovery::at_start(self.db.executor(), &self.db.unflushed)?;
            }
            Control::LoadSchema => {
                self.gc.stage =
                    if self.gc.stage == SchemaStage::Core { SchemaStage::System } else { SchemaStage::User };
            }
            Control::Disconnect => self.disconnect(connection),
            Control::Login(user) => {
                self.disconnect(connection);
                if !self.db.users.exists(user) {
                    return Err(SqlError::new(ErrorKind::Denied, format!("user {user} does not exist")).with_code(1045));
                }
                self.sessions.insert(connection, ConnectionState { user: user.clone(), ..ConnectionState::default() });
            }
            Control::Jump(seconds) => self.db.store.set_now(self.db.store.now().saturating_add(*seconds)),
            Control::Job { job: Job::Gc, until } => return self.tick_gc(*until),
            Control::Job { job, until } => return self.run_job(job, *until),
            Control::Fail { point, severity } => self.failpoints.arm(*point, *severity)?,
            Control::Configure(setting) => self.configure(*setting)?,
            Control::Meddle { meddling, table } => self.gc.meddle(self.db.gc_context(), *meddling, table)?,
            Control::Calm => {
                self.failpoints = Failpoints::default();
                self.gc.clear_faults();
                let calm = [Setting::DiskLogRecords(None), Setting::TenantUpgraded(true), Setting::GcRunning(true)];
                for setting in calm {
                    self.configure(setting)?;
                }
            }
            Control::LogMetadata => {
                return log_catalog::metadata_rows(&self.db.store, &self.db.catalog)
                    .map(Reply::rows)
                    .map(Outcome::Done);
            }
            Control::RestoreTable { table, copy } => self.db.ddl().restore_table(table, copy)?,
            Control::Outside(change) => {
                self.db.catalog.external.apply(&self.db.store, change)?;
                self.db.plans.clear();
            }
            Control::Advance(_) | Control::Changes(_) => {
                return ErrorKind::Refused.fail(control.to_string());
            }
        }
        Ok(Outcome::done())
    }

    fn disconnect(&mut self, connection: Connection) {
        self.sessions.remove(&connection);
        self.pending.remove(&connection);
    }

    fn configure(&mut self, setting: Setting) -> Result<()> {
        let settings = &mut self.db.settings;
        match setting {
            Setting::AutomaticLogs(on) => settings.automatic_logs = on,
            Setting::DiskLogRecords(limit) => settings.log_records_max = limit,
            Setting::TenantUpgraded(on) => settings.gc.tenant_upgraded = on,
            Setting::SchemaLagging(on) => self.gc.set_lagging(self.db.gc_context(), on),
            Setting::GcRunning(on) if on == settings.gc.running => {}
            Setting::GcRunning(on) => {
                settings.gc.running = on;
                self.gc.rearm(self.db.gc_context());
            }
            Setting::GcTick(seconds) => settings.gc.tick = seconds,
            Setting::GcRound(seconds) => settings.gc.round = seconds,
            Setting::GcBatch(0) => return ErrorKind::Invalid.fail("a batch holds at least one id"),
            Setting::GcBatch(ids) => settings.gc.batch = ids,
            Setting::RewriteEnabled(on) => settings.rewrite.enabled = on,
            Setting::RewriteTimeout(seconds) => settings.rewrite.timeout = Some(seconds),
            Setting::RewriteCost(seconds) => settings.rewrite.cost = seconds,
        }
        Ok(())
    }
}

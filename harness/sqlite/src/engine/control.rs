//! The steps that are not SQL: restarts, the clock, faults and settings.

use mvcheck_sql::{Connection, Control, ErrorKind, Job, Outcome, Reply, SchemaStage, Setting, SqlError};

use super::SqliteEngine;
use super::statement::Pending;
use crate::activity::Faults;
use crate::session::Session;
use crate::{Result, mutant};

impl SqliteEngine {
    pub(super) fn obey(&mut self, connection: Connection, control: &Control) -> Result<Outcome> {
        match control {
            // Nothing is ever waiting to be flushed, so a clean stop saves no more than a crash.
            Control::Restart(stage) | Control::Crash(stage) => {
                if matches!(control, Control::Crash(_)) {
                    let committing =
                        self.sessions.iter().filter(|(it, _)| matches!(self.pending.get(it), Some(Pending::Commit(_))));
                    mutant::recovery::at_crash(&self.db, committing.map(|(_, session)| session.writes()))?;
                }
                self.restart(*stage);
                mutant::recovery::at_start(&self.db)?;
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
                self.sessions.insert(connection, Session { user: user.clone(), ..Session::default() });
            }
            Control::Jump(seconds) => self.db.store.set_now(self.db.store.now().saturating_add(*seconds)),
            Control::Job { job: Job::Gc, until } => return self.tick_gc(*until),
            Control::Job { job, until } => return self.run_job(job, *until),
            Control::Fail { point, severity } => self.faults.arm(*point, *severity)?,
            Control::Configure(setting) => self.configure(*setting)?,
            Control::Meddle { meddling, table } => self.gc.meddle(&self.db, *meddling, table)?,
            Control::Calm => {
                self.faults = Faults::default();
                self.gc.calm();
                let calm = [Setting::DiskLogRecords(None), Setting::TenantUpgraded(true), Setting::GcRunning(true)];
                calm.into_iter().try_for_each(|setting| self.configure(setting))?;
            }
            Control::LogMetadata => {
                return self.db.log_metadata_rows().map(Reply::rows).map(Outcome::Done);
            }
            Control::RestoreTable { table, copy } => self.db.restore_table(table, copy)?,
            Control::Outside(change) => self.db.change_outside(change)?,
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
            Setting::TenantUpgraded(on) => settings.tenant_upgraded = on,
            Setting::SchemaLagging(on) => self.gc.set_lagging(&self.db, on),
            Setting::GcRunning(on) if on == settings.gc_running => {}
            Setting::GcRunning(on) => {
                settings.gc_running = on;
                self.gc.rearm(&self.db);
            }
            Setting::GcTick(seconds) => settings.gc_tick = seconds,
            Setting::GcRound(seconds) => settings.gc_round = seconds,
            Setting::GcBatch(0) => return ErrorKind::Invalid.fail("a batch holds at least one id"),
            Setting::GcBatch(ids) => settings.gc_batch = ids,
            Setting::RewriteEnabled(on) => settings.rewrite = on,
            Setting::RewriteTimeout(seconds) => settings.rewrite_timeout = Some(seconds),
            Setting::RewriteCost(seconds) => settings.rewrite_cost = seconds,
        }
        Ok(())
    }
}

//! One connection: its user, its settings, its transaction, and the COMMIT that ends it.

use mvcheck_sql::ast::SessionSetting;
use mvcheck_sql::{Capability, Meaning, Name, Point, Reply, Seconds, system};

use crate::executor::Executor;
use crate::failpoint::StepEnd;
use crate::mutant::Planted;
use crate::recovery::{self, Unflushed};
use crate::transaction::{OpenTransaction, WriteSet, no_such_savepoint};
use crate::{Mutant, Result};

pub struct ConnectionState {
    pub user: Name,
    pub settings: SessionSettings,
    pub transaction: Option<OpenTransaction>,
}

/// See [`SessionSetting`]. `None` leaves it to the system's setting.
#[derive(Default)]
pub struct SessionSettings {
    pub rewrite: Option<bool>,
    pub stale_tolerated: bool,
    pub rewrite_timeout: Option<Seconds>,
    pub recycle_bin: bool,
    pub partial_update: bool,
}

impl Default for ConnectionState {
    fn default() -> Self {
        Self { user: system::ROOT.into(), settings: SessionSettings::default(), transaction: None }
    }
}

impl ConnectionState {
    /// What it has written and not committed.
    pub fn writes(&self) -> &WriteSet {
        static NONE: WriteSet = WriteSet::EMPTY;
        self.transaction.as_ref().map_or(&NONE, |transaction| &transaction.writes)
    }

    pub fn set(&mut self, setting: &SessionSetting) -> crate::Result<()> {
        match *setting {
            SessionSetting::Rewrite(on) => self.settings.rewrite = Some(on),
            SessionSetting::StaleTolerated(on) => self.settings.stale_tolerated = on,
            SessionSetting::RewriteTimeout(timeout) => self.settings.rewrite_timeout = Some(timeout),
            SessionSetting::RecycleBin(on) => self.settings.recycle_bin = on,
            SessionSetting::PartialUpdate(on) => self.settings.partial_update = on,
            SessionSetting::TimeZone(ref zone) if !zone.eq_ignore_ascii_case("utc") => {
                return crate::limits::cannot("have a session in a time zone other than UTC");
            }
            SessionSetting::TimeZone(_)
            | SessionSetting::PublicFirst
            | SessionSetting::OfProfile(_)
            | SessionSetting::Other { .. } => {}
        }
        Ok(())
    }

    /// Outside a transaction a savepoint ends with its own statement.
    pub fn savepoint(&mut self, meaning: Meaning, name: &Name) {
        let Some(transaction) = &mut self.transaction else { return };
        if meaning.savepoint_moves {
            transaction.savepoints.retain(|(known, _)| known != name);
        }
        transaction.savepoints.push((name.clone(), transaction.writes.mark()));
    }

    pub fn roll_back_to(&mut self, planted: Planted, name: &Name) -> Result<()> {
        let transaction = self.transaction.as_mut().ok_or_else(|| no_such_savepoint(name))?;
        let place = transaction.savepoint(name)?;
        let mark = transaction.savepoints[place].1;
        transaction.savepoints.truncate(place + 1);
        transaction.writes.undo_rows(mark);
        if !planted.has(Mutant::SavepointKeepsRecords) {
            transaction.writes.undo_records(mark);
        }
        transaction.aborted = false;
        Ok(())
    }

    pub fn release(&mut self, name: &Name) -> Result<()> {
        let transaction = self.transaction.as_mut().ok_or_else(|| no_such_savepoint(name))?;
        let place = transaction.savepoint(name)?;
        transaction.savepoints.truncate(place);
        Ok(())
    }

    /// Commits the open transaction, if there is one, without stopping anywhere.
    pub fn commit(&mut self, executor: Executor, unflushed: &Unflushed) -> Result<()> {
        match self.transaction.take() {
            Some(transaction) if !transaction.writes.is_empty() => {
                executor.commit(&transaction.writes, |commit_point| {
                    recovery::after_commit(unflushed, executor.planted, &transaction.writes, commit_point);
                    Ok(())
                })
            }
            _ => Ok(()),
        }
    }
}

/// A commit, one failpoint at a time. Until it is durable, rows and records are both in the write set.
#[derive(Default)]
pub struct CommitRun {
    at: Option<Point>,
}

impl CommitRun {
    pub fn step(
        &mut self,
        executor: Executor,
        unflushed: &Unflushed,
        session: &mut ConnectionState,
    ) -> Result<StepEnd> {
        let next = match self.at {
            None => Point::CommitRowsWritten,
            Some(Point::CommitRowsWritten) => {
                // Elsewhere a commit's own records maintain views, and taking them away would be a second fault.
                let has_only_logs = executor.catalog.profile.offers(Capability::Logs);
                if executor.planted.has(Mutant::LogCommittedApart) && has_only_logs {
                    executor
                        .commit(&WriteSet { records: session.writes().records.clone(), ..WriteSet::EMPTY }, |_| {
                            Ok(())
                        })?;
                    if let Some(open) = &mut session.transaction {
                        open.writes.records.clear();
                    }
                }
                Point::CommitLogged
            }
            Some(Point::CommitLogged) => session.commit(executor, unflushed).map(|()| Point::CommitDurable)?,
            Some(_) => return Ok(StepEnd::Done(Reply::default())),
        };
        self.at = Some(next);
        Ok(StepEnd::At(next))
    }
}

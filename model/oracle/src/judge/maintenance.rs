//! The start and the end of a refresh or a purge, whether a statement or a job runs it.

use mvcheck_sql::ast::{Maintenance, Query, Refresh, Statement};
use mvcheck_sql::{Connection, Outcome, Reply, SqlError};

use super::allowed_errors::unexpected_success;
use super::{Candidate, Judged};
use crate::halt::Modelled;
use crate::model::{AllowedErrors, Owner, Success};
use crate::rule::Rule;
use crate::violation::{Kind, Objection, Violation};

impl Candidate {
    pub(super) fn begin_maintenance(&mut self, owner: Owner, statement: &Statement) -> Option<Modelled<Success>> {
        match statement {
            Statement::Refresh(refresh) => Some(self.model.begin_refresh(owner, refresh)),
            Statement::PurgeLog(table) => Some(self.model.begin_purge(owner, table)),
            _ => None,
        }
    }

    pub(super) fn conclude_maintenance(
        &mut self,
        owner: Owner,
        statement: &Statement,
        expected: Modelled<Success>,
        outcome: &Outcome,
    ) -> Judged {
        let connection = if let Owner::Connection(connection) = owner { Some(connection) } else { None };
        match (outcome, statement, expected) {
            (Outcome::Done(_), _, Err(halt)) => Err(unexpected_success(halt)),
            (Outcome::Done(reply), Statement::Refresh(refresh), Ok(success)) => {
                self.refreshed(owner, refresh, reply, &success)
            }
            (Outcome::Done(_), Statement::PurgeLog(table), _) => {
                self.model.finish_purge(owner, table);
                Ok(())
            }
            (Outcome::Failed(error), Statement::Refresh(refresh), Ok(success)) => {
                self.refresh_failed(owner, connection, refresh, success, error)
            }
            (Outcome::Failed(error), Statement::PurgeLog(table), Ok(success)) => {
                let is_overtaken = self.model.end_purge(owner, table).is_none();
                let success = if is_overtaken { success.allowing(AllowedErrors::Any) } else { success };
                self.judge_failure(connection, statement, Ok(success), error)
            }
            (Outcome::Failed(error), _, expected) => {
                if let Some(connection) = connection {
                    self.model.after_failure(connection, statement);
                }
                self.judge_failure(connection, statement, expected, error)
            }
            // The disconnect that follows abandons it.
            _ => Ok(()),
        }
    }

    fn refreshed(&mut self, owner: Owner, refresh: &Refresh, reply: &Reply, success: &Success) -> Judged {
        let running =
            self.model.views.get(&refresh.view).and_then(|view| view.in_flight.iter().find(|it| it.owner == owner));
        let was_fast =
            running.is_some_and(|running| running.method == Maintenance::Fast && refresh.partition.is_none());
        self.model.finish_refresh(owner, &refresh.view);
        self.model.emit(success.rule);
        match (reply.refreshed_by, self.model.view_mut(&refresh.view)) {
            (Some(Maintenance::Complete), _) if was_fast => {
                let summary = format!("a FAST refresh of {} rebuilt the view", refresh.view);
                return Err(Violation::new(Rule::RefreshIncremental, Kind::Deviation, summary).into());
            }
            (Some(Maintenance::Fast), Some(view)) => {
                view.known_incremental = true;
                self.model.emit(Rule::RefreshIncremental);
            }
            _ => {}
        }
        Ok(())
    }

    fn refresh_failed(
        &mut self,
        owner: Owner,
        connection: Option<Connection>,
        refresh: &Refresh,
        success: Success,
        error: &SqlError,
    ) -> Judged {
        let Some(running) = self.model.end_refresh(owner, &refresh.view) else { return Ok(()) };
        if let Some(view) = self.model.view_mut(&refresh.view) {
            view.rules_for_next_read.insert(Rule::RefreshAtomic);
            view.rules_for_next_refresh.insert(Rule::RefreshAtomic);
        }
        if running.is_visible {
            return Err(Violation::failed(Rule::RefreshAtomic, "a refresh whose rows had been read", error).into());
        }
        let may_give_up = running.is_conflicted || running.versions.iter().any(|version| version.answer().is_err());
        let success = if may_give_up { success.allowing(AllowedErrors::Any) } else { success };
        match self.judge_failure(connection, &Statement::Refresh(refresh.clone()), Ok(success), error) {
            Err(Objection::Violation(violation)) => {
                // If the rows have changed anyway, that is the more serious violation.
                Err(violation.with_diagnostic_reads(vec![self.read_of(Query::star(refresh.view.clone()))]).into())
            }
            judged => judged,
        }
    }
}

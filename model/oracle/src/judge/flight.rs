//! The end of a refresh or a purge, whether a statement or a job began it.

use mvcheck_sql::ast::{Maintenance, Query, Refresh, Statement};
use mvcheck_sql::{Connection, Outcome, Reply, SqlError};

use super::statement::unexpected_success;
use super::{Judged, Kind, Objection, Violation, World};
use crate::halt::Modelled;
use crate::model::{Done, Excuse, Owner};
use crate::rule::Rule;

impl World {
    pub(super) fn conclude_flight(
        &mut self,
        owner: Owner,
        statement: &Statement,
        expected: Modelled<Done>,
        outcome: &Outcome,
    ) -> Judged {
        let connection = if let Owner::Connection(connection) = owner { Some(connection) } else { None };
        match (outcome, statement, expected) {
            (Outcome::Done(_), _, Err(halt)) => Err(unexpected_success(halt)),
            (Outcome::Done(reply), Statement::Refresh(refresh), Ok(done)) => {
                self.refreshed(owner, refresh, reply, &done)
            }
            (Outcome::Done(_), Statement::PurgeLog(table), _) => {
                self.model.finish_purge(owner, table);
                Ok(())
            }
            (Outcome::Failed(error), Statement::Refresh(refresh), Ok(done)) => {
                self.refresh_failed(owner, connection, refresh, done, error)
            }
            (Outcome::Failed(error), Statement::PurgeLog(table), Ok(done)) => {
                let is_overtaken = self.model.end_purge(owner, table).is_none();
                let done = if is_overtaken { done.unless(Excuse::Any) } else { done };
                self.judge_failure(connection, statement, Ok(done), error)
            }
            (Outcome::Failed(error), _, expected) => {
                connection.into_iter().for_each(|connection| self.model.after_failure(connection, statement));
                self.judge_failure(connection, statement, expected, error)
            }
            // The disconnect that follows abandons it.
            _ => Ok(()),
        }
    }

    fn refreshed(&mut self, owner: Owner, refresh: &Refresh, reply: &Reply, done: &Done) -> Judged {
        let flight =
            self.model.views.get(&refresh.view).and_then(|view| view.flights.iter().find(|it| it.owner == owner));
        let was_fast = flight.is_some_and(|flight| flight.method == Maintenance::Fast && refresh.partition.is_none());
        self.model.finish_refresh(owner, &refresh.view);
        self.model.note(done.rule);
        match (reply.refreshed_by, self.model.view_mut(&refresh.view)) {
            (Some(Maintenance::Complete), _) if was_fast => {
                let summary = format!("a FAST refresh of {} rebuilt the view", refresh.view);
                return Err(Violation::new(Rule::RefreshIncremental, Kind::Deviation, summary).into());
            }
            (Some(Maintenance::Fast), Some(view)) => {
                view.known_incremental = true;
                self.model.note(Rule::RefreshIncremental);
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
        done: Done,
        error: &SqlError,
    ) -> Judged {
        let Some(flight) = self.model.end_refresh(owner, &refresh.view) else { return Ok(()) };
        self.model.view_mut(&refresh.view).into_iter().for_each(|view| {
            view.awaiting_read.insert(Rule::RefreshAtomic);
            view.awaiting_refresh.insert(Rule::RefreshAtomic);
        });
        if flight.landed {
            return Err(Violation::failed(Rule::RefreshAtomic, "a refresh whose rows had been read", error).into());
        }
        let may_give_up = flight.contested || flight.versions.iter().any(|version| version.answer().is_err());
        let done = if may_give_up { done.unless(Excuse::Any) } else { done };
        match self.judge_failure(connection, &Statement::Refresh(refresh.clone()), Ok(done), error) {
            Err(Objection::Violation(violation)) => {
                // If the rows have moved all the same, that is the graver fault.
                Err(violation.with_diagnostic_reads(vec![self.read_of(Query::star(refresh.view.clone()))]).into())
            }
            judged => judged,
        }
    }
}

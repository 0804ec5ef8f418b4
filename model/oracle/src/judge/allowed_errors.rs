//! The reasons for which a valid statement may fail or wait, without breaking a rule.

use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::{Activity, Connection, ErrorKind, Name, SqlError};

use super::{Candidate, Judged};
use crate::coverage::CoveragePoint;
use crate::halt::{Halt, Modelled};
use crate::model::Success;
use crate::rule::Rule;
use crate::violation::{Kind, Objection, Violation};

impl Candidate {
    /// Whether the statement was required or allowed to fail.
    pub(super) fn judge_failure(
        &mut self,
        connection: Option<Connection>,
        statement: &Statement,
        expected: Modelled<Success>,
        error: &SqlError,
    ) -> Judged {
        match error.kind {
            ErrorKind::Conflict => self.model.emit(CoveragePoint::LockConflict),
            ErrorKind::DiskFull => self.model.emit(CoveragePoint::DiskFull),
            ErrorKind::NeedsLog if matches!(statement, Statement::Refresh(_)) => {
                self.model.emit(CoveragePoint::RefreshWithoutLog)
            }
            _ => {}
        }
        let success = match expected {
            Ok(success) => success,
            Err(Halt::Unspecified(_)) => return Ok(()),
            Err(Halt::MustFail(rule, _)) => {
                self.model.emit(rule);
                return Ok(());
            }
        };
        let is_allowed = success.allowed_errors.contains(error.kind)
            || match error.kind {
                ErrorKind::Injected => self.model.has_fault_armed(Activity::of(statement).unwrap_or(Activity::Commit)),
                ErrorKind::Conflict => self.may_conflict(connection, statement),
                ErrorKind::Denied => {
                    connection.is_some_and(|connection| !self.model.is_root(connection)) && success.rule.is_law()
                }
                // A feature that the engine lacks is no fault, unless it has promised the feature.
                ErrorKind::Refused => {
                    success.rule == Rule::TableMatchesModel || matches!(statement, Statement::CreateView(_))
                }
                // A definition that the engine rejects counts as refused, whatever reason it gives.
                ErrorKind::NeedsLog | ErrorKind::NoSuchObject => matches!(statement, Statement::CreateView(_)),
                // A type or a clause that the engine does not know is a syntax error to it.
                ErrorKind::Invalid => matches!(statement, Statement::CreateView(_) | Statement::CreateTable(_)),
                _ => false,
            };
        if is_allowed {
            if matches!(statement, Statement::CreateView(_)) {
                self.model.emit(success.rule);
            }
            return Ok(());
        }
        let what = match statement {
            Statement::Refresh(refresh) => format!("the refresh of {}", refresh.view),
            Statement::CreateView(view) => format!("the creation of {}", view.name),
            Statement::Select(_) => "a valid query".into(),
            _ => "a valid statement".into(),
        };
        Err(Violation::failed(success.rule, &what, error).into())
    }

    /// The tables and views that a statement may lock.
    pub(super) fn objects_of(&self, statement: &Statement) -> Vec<Name> {
        let view = statement.subject().and_then(|name| self.model.views.get(name));
        let sources = view.into_iter().flat_map(|view| view.columns_used.keys().cloned());
        let read = statement.query().into_iter().flat_map(Query::tables);
        let related = statement.subject().into_iter().flat_map(|name| self.model.related_tables(name));
        let mut objects: Vec<Name> = related.chain(sources).chain(read).collect();
        if statement.written_table().is_some() && !self.model.simulated {
            // Two writers may not maintain one view at once: each would miss the other's half of a join.
            let maintained = self.model.views.values().filter(|view| view.maintenance.is_on_write());
            let shared = maintained.filter(|view| objects.iter().any(|name| view.columns_used.contains_key(name)));
            objects.extend(Vec::from_iter(shared.flat_map(|view| view.columns_used.keys().cloned())));
        }
        objects
    }

    fn may_conflict(&self, connection: Option<Connection>, statement: &Statement) -> bool {
        let objects = self.objects_of(statement);
        let is_busy = |name: &Name| {
            self.model.views.get(name).is_some_and(|view| !view.in_flight.is_empty())
                || self.model.oceanbase.logs.get(name).is_some_and(|log| !log.purges.is_empty())
        };
        let connection = connection.unwrap_or(Connection(u8::MAX));
        // On a server, even a transaction that has only read may hold a lock that DDL or a refresh needs.
        let meets_reader = !self.model.simulated
            && statement.is_administrative()
            && self.model.other_transactions(connection).next().is_some();
        meets_reader
            || !self.pending.is_empty()
            || objects.iter().any(is_busy)
            || self.model.may_conflict(connection, &objects)
    }

    /// Whether another connection's open transaction is reason enough for the statement not to return.
    pub(super) fn may_wait(&self, connection: Connection, statement: &Statement) -> bool {
        let is_ddl =
            statement.is_administrative() && !matches!(statement, Statement::Refresh(_) | Statement::PurgeLog(_));
        is_ddl && self.model.other_transactions(connection).next().is_some()
    }
}

pub(super) fn unexpected_success(halt: Halt) -> Objection {
    match halt {
        Halt::MustFail(rule, error) => {
            Violation::new(rule, Kind::WrongResult, format!("the statement succeeded, although {}", error.message))
                .into()
        }
        Halt::Unspecified(error) => Objection::Inconclusive(error.message),
    }
}

//! The statements of a race that failed, or whose outcome is unknown.

use itertools::Itertools;
use mvcheck_sql::ast::{Refresh, Statement};
use mvcheck_sql::oceanbase::logged_table;
use mvcheck_sql::race::Operation;
use mvcheck_sql::{Activity, ErrorKind, Name, Outcome, SqlError, Uncertainty};

use super::Checker;
use super::events::{carry_out, is_crash};
use super::reads::trial;
use super::spans::Span;
use crate::coverage::CoveragePoint;
use crate::judge::Judged;
use crate::model::{Model, Owner};
use crate::rule::Rule;
use crate::violation::Violation;

impl Checker<'_> {
    pub(super) fn failure(&mut self, operation: &Operation) -> Judged {
        let error = match &operation.outcome {
            Outcome::Unknown(Uncertainty::LostReply) => {
                self.coverage.push(self.abandonment(operation).into());
                return Ok(());
            }
            Outcome::Failed(error) if error.kind != ErrorKind::Internal && operation.sql().is_some() => error,
            // A crash, a hang or an internal error is wrong in any state.
            _ => return trial(self.start.clone(), operation).map(drop),
        };
        let is_telling = {
            use ErrorKind::{AlreadyExists, Constraint, Data, NeedsLog, NoSuchObject};
            matches!(error.kind, Constraint | Data | NeedsLog | NoSuchObject | AlreadyExists)
        };
        match operation.statement() {
            _ if error.kind == ErrorKind::Conflict => self.coverage.push(CoveragePoint::LockConflict.into()),
            _ if error.kind == ErrorKind::Injected => {}
            Some(statement) if self.names_redefined(statement) => {}
            Some(Statement::Select(_)) if !error.is_limit() => return self.failed_read(operation, error),
            Some(Statement::Refresh(refresh)) if is_telling => return self.failed_refresh(operation, refresh, error),
            Some(statement) if is_telling && Activity::of(statement) == Some(Activity::Commit) => {
                return self.failed_write(operation, error);
            }
            Some(Statement::Refresh(_) | Statement::PurgeLog(_)) if trial(self.start.clone(), operation).is_ok() => {}
            // These may be refused, as they may in a step.
            Some(Statement::Set(_) | Statement::Housekeeping(_)) => {}
            _ => return self.leave_unjudged(&format!("a statement failed in a race: {}", error.without_names())),
        }
        Ok(())
    }

    fn abandonment(&self, operation: &Operation) -> CoveragePoint {
        let is_killed = self.history.operations.iter().any(is_crash);
        match operation.statement().and_then(Activity::of).filter(|_| is_killed) {
            Some(Activity::Commit) => CoveragePoint::CrashInsideCommit,
            Some(Activity::Refresh) => CoveragePoint::CrashInsideRefresh,
            Some(Activity::Purge) => CoveragePoint::CrashInsidePurge,
            _ => CoveragePoint::ReplyLost,
        }
    }

    /// Whether it is about a view or a log that the race makes or drops, and that may not have been there.
    fn names_redefined(&self, statement: &Statement) -> bool {
        let is_redefined = |name: &Name| self.events.redefined.contains(name);
        let read = statement.query().map(|query| query.tables()).unwrap_or_default();
        let is_view_or_log = |name: &Name| match logged_table(name) {
            Some(table) => is_redefined(&table),
            None => is_redefined(name) && !self.start.tables.contains_key(name),
        };
        read.iter().any(is_view_or_log)
            || (statement.is_administrative() && statement.subject().is_some_and(is_redefined))
    }

    /// The states in which it may have run. `None` if they are not known.
    fn models_during(&self, span: Span) -> Option<Vec<&Model>> {
        Some(self.states.as_ref().ok()?.overlapping(span).map(|(_, state)| &state.model).collect())
    }

    fn failed_read(&mut self, operation: &Operation, error: &SqlError) -> Judged {
        let span = Span::of(operation);
        let models = match self.models_during(span) {
            None if error.kind == ErrorKind::Data => {
                return self.leave_unjudged("a query met a value that it cannot take");
            }
            models => models.unwrap_or(vec![&self.start]),
        };
        let judge = |model: &Model| {
            let mut model = model.clone();
            self.install(&mut model, self.start.views.keys().cloned(), span);
            trial(model, operation)
        };
        let allowed = models.into_iter().map(judge).find_or_first(Result::is_ok).transpose()?;
        self.coverage.extend(allowed.into_iter().flat_map(|model| model.events));
        Ok(())
    }

    fn failed_refresh(&mut self, operation: &Operation, refresh: &Refresh, error: &SqlError) -> Judged {
        let is_allowed = |model: &Model| {
            let mut model = model.clone();
            let Ok(success) = model.begin_refresh(Owner::Job, refresh) else { return true };
            let mut versions = model.views[&refresh.view].in_flight.iter().flat_map(|it| &it.versions);
            success.allowed_errors.contains(error.kind) || versions.any(|version| version.answer().is_err())
        };
        let during = self.models_during(Span::of(operation));
        // What its logs cover is known as of the start. Its rows matter only to an error about values.
        if is_allowed(&self.start)
            || (error.kind == ErrorKind::Data && during.is_none_or(|it| it.into_iter().any(is_allowed)))
        {
            return Ok(());
        }
        Err(Violation::failed(Rule::RefreshAdmitsOrRefuses, &format!("the refresh of {}", refresh.view), error).into())
    }

    fn failed_write(&mut self, operation: &Operation, error: &SqlError) -> Judged {
        let alone = [operation];
        let transaction = self.events.transaction_up_to(operation).unwrap_or(&alone);
        let Some(models) = self.models_during(Span { from: transaction[0].invoked, until: operation.returned }) else {
            return Ok(());
        };
        let is_allowed = |model: &Model| {
            carry_out(&mut model.clone(), transaction).ok().is_none_or(|allowed| allowed.contains(error.kind))
        };
        // Through another key, each statement of the transaction may have met the rows of others in another state.
        let is_contested = |name: &Name| {
            let has_keys =
                self.start.tables.get(name).is_some_and(|it| it.def.keys().count() + it.def.foreign_keys.len() > 1);
            has_keys || !self.start.references_to(name).is_empty()
        };
        let mut written = transaction.iter().filter_map(|it| it.statement()?.written_table());
        if models.into_iter().any(is_allowed) || written.any(is_contested) {
            return Ok(());
        }
        Err(Violation::failed(Rule::TableMatchesModel, "a valid statement", error).into())
    }
}

//! User-written SQL.
//!
//! mvcheck prints only what a dialect accepts, but reads the forms of all dialects at once, and knows no engine's
//! catalog. So where an engine and the model disagree on whether such SQL is valid, the engine is trusted.

use mvcheck_sql::ast::{Delete, Insert, InsertSource, OnConflict, Query, Statement, TableRef};
use mvcheck_sql::resolve::Catalog;
use mvcheck_sql::tokens::{objects, tokenize};
use mvcheck_sql::{Connection, ErrorKind, Name, Outcome, Sql, SqlError, is_pure_query};

use super::allowed_errors::unexpected_success;
use super::{Candidate, Judged};
use crate::coverage::Unjudged;
use crate::halt::{Halt, why_unparsed};
use crate::rule::Rule;
use crate::violation::Objection;

impl Candidate {
    /// Withdraws a violation if the error may come from a mistake in the user's SQL.
    pub(super) fn allow_user_error(&mut self, sql: &Sql, outcome: &Outcome, judged: Judged) -> Judged {
        match (outcome, &judged) {
            (Outcome::Failed(error), Err(Objection::Violation(it))) if self.may_be_user_error(sql, error, it.rule) => {
                self.leave_unjudged(Unjudged::because(format!("the SQL may be invalid for this engine: {error}")))
            }
            _ => judged,
        }
    }

    fn may_be_user_error(&self, sql: &Sql, error: &SqlError, rule: Rule) -> bool {
        let statement = &sql.statement;
        sql.user_text.is_some()
            && match error.kind {
                ErrorKind::Invalid => !reads_everything(statement),
                ErrorKind::NoSuchObject | ErrorKind::AlreadyExists => !is_bare(statement) || self.may_misname(sql),
                ErrorKind::Refused | ErrorKind::Other => !is_bare(statement),
                // An engine may work out a constant that no row needs.
                ErrorKind::Data if rule == Rule::QueryMatchesModel => !is_bare(statement),
                ErrorKind::Data => matches!(statement, Statement::CreateTable(_) | Statement::CreatePlainView { .. }),
                _ => false,
            }
    }

    /// The model finds a name in any case, quoted or not, and under its own name for the database.
    fn may_misname(&self, sql: &Sql) -> bool {
        let has_capital = |name: &Name| name.as_str().contains(char::is_uppercase);
        let objects = self.objects_of(&sql.statement);
        let defined = self.model.tables.keys().chain(self.model.views.keys()).filter(|name| objects.contains(name));
        let fields = objects.iter().filter_map(|name| self.model.fields(&TableRef::new(name.clone()))).flatten();
        !sql.databases.is_empty()
            || sql.user_text.as_ref().is_some_and(|text| text.contains('"'))
            || objects.iter().chain(defined).any(has_capital)
            || (sql.statement.written_table().is_some() && fields.into_iter().any(|field| has_capital(&field.name)))
    }

    /// Whether an unreadable statement is a query that changes nothing. One that names none of the script's tables
    /// may be there to call a function, and a function may do anything.
    pub(super) fn only_reads(&self, sql: &Sql) -> bool {
        let is_known = |name: &Name| {
            self.model.tables.contains_key(name) || self.model.views.contains_key(name) || self.model.unknown.has(name)
        };
        let dialect = self.model.dialect;
        sql.statement == Statement::Opaque
            && sql.user_text.as_ref().is_some_and(|text| {
                is_pure_query(text, dialect, &is_known)
                    && !self.model.unknown.calls_writer(&objects(&tokenize(text, dialect).0, dialect))
            })
    }

    /// Goes on without what a statement has touched, which the model could not carry out. A generated write is meant to
    /// be modelled, so there the model stops, and the scenario counts as set aside.
    pub(super) fn do_without(&mut self, connection: Connection, sql: &Sql, halt: Halt) -> Judged {
        let is_expected = sql.user_text.is_some()
            || matches!(sql.statement, Statement::CreateView(_))
            || self.model.unknown.check(&sql.statement).is_err();
        match &halt {
            Halt::Unspecified(why) if is_expected && self.model.give_up_on(connection, sql, &why.message).is_some() => {
                Ok(())
            }
            _ => Err(unexpected_success(halt)),
        }
    }

    pub(super) fn skip_unparsed_read(&mut self, connection: Connection, sql: &Sql) -> Judged {
        if self.model.awaits_snapshot(connection) {
            return Err(Objection::Inconclusive(
                "a query that the model does not know may have taken a snapshot".into(),
            ));
        }
        self.leave_unjudged(Unjudged::because(why_unparsed(sql, self.model.dialect)))
    }

    /// Why a failed statement may have had an effect that the model does not know.
    pub(super) fn unknown_effect_of_failure(
        &self,
        connection: Connection,
        sql: &Sql,
        error: &SqlError,
    ) -> Option<&str> {
        let meaning = self.model.meaning;
        let statement = &sql.statement;
        let is_opaque = *statement == Statement::Opaque && !self.only_reads(sql);
        let is_unparsed = sql.user_text.is_some() && error.kind == ErrorKind::Invalid;
        let commits_first =
            is_opaque || (is_unparsed && (statement.is_administrative() || *statement == Statement::Begin));
        let may_end = (commits_first && meaning.commits_implicitly) || (is_unparsed && *statement == Statement::Commit);
        if may_end && self.model.transaction(connection).is_some() {
            Some("a statement that failed may or may not have ended the transaction")
        } else if is_opaque && meaning.dynamic_types && error.kind == ErrorKind::Constraint {
            Some("a statement that failed may have kept rows, or ended the transaction")
        } else {
            None
        }
    }
}

/// The model's reason not to carry out a statement, now that the engine has.
pub(super) fn given_success(halt: Halt, sql: &Sql) -> Halt {
    match halt {
        // The engine may have a catalog table or a hidden column of that name, or tell two cases of it apart.
        Halt::MustFail(Rule::TableMatchesModel, error)
            if sql.user_text.is_some() && matches!(error.kind, ErrorKind::NoSuchObject | ErrorKind::AlreadyExists) =>
        {
            Halt::Unspecified(error)
        }
        halt => halt,
    }
}

fn reads_everything(statement: &Statement) -> bool {
    let Statement::Select(query) = statement else { return false };
    query.tables().into_iter().any(|table| *query == Query::star(table))
}

/// Whether the statement has no expression, type or clause that an engine could lack.
fn is_bare(statement: &Statement) -> bool {
    match statement {
        Statement::Insert(Insert { source: InsertSource::Values(rows), on_conflict: OnConflict::Fail, .. }) => {
            rows.iter().flatten().all(|value| value.as_literal().is_some())
        }
        Statement::Delete(Delete { filter, .. }) => filter.is_none(),
        Statement::Insert(_) | Statement::Update(_) | Statement::CreateTable(_) | Statement::AlterTable { .. } => false,
        _ => statement.query().is_none() || reads_everything(statement),
    }
}

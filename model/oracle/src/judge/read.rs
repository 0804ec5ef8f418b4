//! Reads: their errors, the rows of base tables, and which check any other rows go to.

use std::hash::{DefaultHasher, Hash, Hasher};

use mvcheck_sql::ast::{Hint, Maintenance, Query, Statement};
use mvcheck_sql::oceanbase::logged_table;
use mvcheck_sql::{Connection, ErrorKind, Name, Outcome, Reply, Row, Sql, SqlError, Step, resolve};

use super::allowed_errors::unexpected_success;
use super::user_sql::given_success;
use super::{Candidate, Judged};
use crate::coverage::{CoverageEvent, Unjudged};
use crate::eval::Answer;
use crate::halt::{Halt, Modelled};
use crate::model::{AllowedErrors, Success, plain_projection};
use crate::rule::Rule;
use crate::violation::{Kind, Objection, Violation};

/// A query, resolved, and the connection that asked it.
#[derive(Clone, Copy)]
pub(super) struct Read<'a> {
    pub connection: Connection,
    pub query: &'a Query,
    pub as_written: &'a Query,
    pub tables: &'a [Name],
}

/// The error says why the model is not sure of an answer.
pub(super) fn certain(answer: Modelled<Answer>) -> Result<Answer, Unjudged> {
    let answer = answer?;
    answer.ambiguity().map_or(Ok(answer), |ambiguity| Err(Unjudged::unspecified(ambiguity)))
}

impl From<Halt> for Unjudged {
    fn from(halt: Halt) -> Self {
        Self::because(halt.into_error().message)
    }
}

impl Candidate {
    pub(super) fn read(&mut self, connection: Connection, sql: &Sql, outcome: &Outcome) -> Judged {
        if let Some(judged) = self.source_read(connection, sql, outcome) {
            return judged;
        }
        let admitted = self.model.admit(connection, sql);
        let resolved = match &sql.statement {
            Statement::Select(query) => {
                admitted.and_then(|()| Ok(resolve::query(query, &self.model, self.model.meaning)?))
            }
            Statement::Describe(name) if admitted.is_ok() => return self.describe(name, outcome),
            _ => return Ok(()),
        };
        if matches!(outcome, Outcome::Failed(_)) {
            self.model.after_failure(connection, &sql.statement);
        }
        let (query, as_written) = match (resolved, outcome, sql.statement.query()) {
            (Ok(query), _, Some(as_written)) => (query, as_written),
            (Err(halt), Outcome::Done(_), _) => {
                return match given_success(halt, sql) {
                    open @ Halt::Unspecified(_) => self.leave_unjudged(open.into()),
                    must => Err(unexpected_success(must)),
                };
            }
            (Err(halt), Outcome::Failed(error), _) => {
                return self.judge_failure(Some(connection), &sql.statement, Err(halt), error);
            }
            _ => return Ok(()),
        };
        let read = Read { connection, query: &query, as_written, tables: &query.tables() };
        let is_hinted = |query: &&Query| query.as_select().is_some_and(|select| select.hint == Some(Hint::NoRewrite));
        if self.reads_real_time_view(read) && as_written.all_queries().iter().any(is_hinted) {
            return self.leave_unjudged(Unjudged::unspecified("no_mv_rewrite may give a real-time view's stored rows"));
        }
        let reply = match outcome {
            Outcome::Done(reply) => reply,
            Outcome::Failed(error) => return self.read_failed(read, &sql.statement, error),
            _ => return Ok(()),
        };
        if self.may_miss_change(read, reply) {
            return self.leave_unjudged(Unjudged::unspecified(
                "the profile says that the engine does not notice such a change until a refresh",
            ));
        }
        if read
            .tables
            .iter()
            .filter_map(|name| self.model.views.get(name))
            .any(|it| it.maintenance == Maintenance::OnRead)
        {
            let is_stored = reply.views_used.iter().any(|view| read.tables.contains(view));
            self.model.emit(CoverageEvent::ComputedRead { is_stored });
        }
        if read.tables.iter().all(|name| self.model.tables.contains_key(name)) {
            self.table_read(read, reply)
        } else if let Some((log, columns)) = plain_projection(&query)
            && let Some(table) = logged_table(log).filter(|table| self.model.oceanbase.logs.contains_key(table))
        {
            self.log_read(read, &table, &columns, &reply.rows)
        } else if (self.may_rewrite(read) || is_partly_rewritten(read, reply)) && self.tolerates_stale(connection) {
            self.leave_unjudged(Unjudged::unspecified("a query that names a view may also be rewritten to a stale one"))
        } else {
            self.view_read(read, &reply.rows)
        }
    }

    pub(super) fn leave_unjudged(&mut self, why: Unjudged) -> Judged {
        self.model.emit(CoverageEvent::Unjudged(why));
        Ok(())
    }

    /// Counts a comparison, once for each state of what it read.
    pub(super) fn emit_check(&mut self, read: Read, state: impl Hash, nonempty: bool) {
        let views = read.tables.iter().filter(|name| self.model.views.contains_key(*name)).cloned().collect();
        self.emit_check_of(views, read, state, nonempty);
    }

    pub(super) fn emit_check_of(&mut self, views: Vec<Name>, read: Read, state: impl Hash, nonempty: bool) {
        let mut hasher = DefaultHasher::new();
        let changed_at = |name| self.model.tables.get(name).map(|table| table.changed_at);
        let own_changes = self.model.transaction(read.connection).and_then(|own| own.changes.last());
        (read.as_written, state, own_changes.map(|(_, change)| change.statement)).hash(&mut hasher);
        for name in read.tables.iter() {
            changed_at(name).hash(&mut hasher);
        }
        self.model.emit(CoverageEvent::Checked { identity: hasher.finish(), nonempty, views });
    }

    fn describe(&mut self, name: &Name, outcome: &Outcome) -> Judged {
        let (Outcome::Done(reply), Ok(answer)) = (outcome, certain(self.model.describe(name))) else {
            return Ok(());
        };
        match answer.difference(&reply.rows) {
            Some(difference) => {
                let summary = format!("DESC {name} differs from the manual");
                Err(Violation::wrong_rows(Rule::MlogColumns, summary, difference, answer.values()).into())
            }
            None => {
                self.model.emit(Rule::MlogColumns);
                Ok(())
            }
        }
    }

    fn read_failed(&mut self, read: Read, statement: &Statement, error: &SqlError) -> Judged {
        let views = || read.tables.iter().filter_map(|name| self.model.views.get(name));
        let choices = self.model.choices(read.connection, read.query).unwrap_or_default();
        let may_raise =
            choices.is_empty() || choices.iter().any(|it| self.model.answer(read.connection, read.query, it).is_err());
        let is_broken = views().any(|view| {
            view.needs_full_refresh || (view.is_real_time_by_log() && self.model.lacks_logs(&view.def.name))
        });
        let is_rewritable = self.may_rewrite(read);
        let reads_view = views().next().is_some();
        let reads_view_plainly = reads_view && plain_projection(read.query).is_some();
        let rule = match self.rule_of_query(read) {
            Rule::QueryMatchesModel if reads_view_plainly => Rule::RefreshAdmitsOrRefuses,
            Rule::QueryMatchesModel if is_rewritable && !reads_view => Rule::RewriteNeverFailsQuery,
            rule => rule,
        };
        // An engine may not know a function or a clause. With rewrite on, the diagnostic read shows whether that is so.
        let is_unknown_sql = matches!(error.kind, ErrorKind::Refused | ErrorKind::Invalid)
            && !reads_view_plainly
            && rule != Rule::RewriteNeverFailsQuery;
        let allowed_errors =
            if may_raise || is_broken || is_unknown_sql { AllowedErrors::Any } else { AllowedErrors::None };
        match self.judge_failure(Some(read.connection), statement, Ok(Success { rule, allowed_errors }), error) {
            Err(Objection::Violation(violation)) if is_rewritable && self.can_bypass_rewrite(read) => {
                Err(violation.with_diagnostic_reads(vec![without_rewrite(read)]).into())
            }
            judged => judged,
        }
    }

    /// A read of base tables alone, which no view has answered.
    pub(super) fn plain_read(&mut self, read: Read, answer: &Answer, rows: &[Row]) -> Judged {
        let whole = plain_projection(read.query).map(|(name, _)| name);
        let table = whole.and_then(|name| self.model.tables.get(name));
        let restarted = table.is_some_and(|table| table.restarted).then_some(Rule::TableDurable);
        let kept = table.is_some_and(|table| table.has_had_housekeeping).then_some(Rule::HousekeepingChangesNothing);
        let rule = if whole.is_some() { Rule::TableMatchesModel } else { Rule::QueryMatchesModel };
        let Some(difference) = answer.difference(rows) else {
            for rule in [Some(rule), restarted, kept].into_iter().flatten() {
                self.model.emit(rule);
            }
            if let Some(table) = whole.and_then(|name| self.model.tables.get_mut(name)) {
                table.restarted = false;
                table.has_had_housekeeping = false;
            }
            return Ok(());
        };
        let is_loss = whole.is_some() && difference.extra.is_empty() && !difference.missing.is_empty();
        let violation = match whole {
            Some(name) => {
                let rule = restarted.or(kept).unwrap_or(rule);
                Violation::wrong_rows(
                    rule,
                    format!("{name} does not hold what was written"),
                    difference,
                    answer.values(),
                )
            }
            None => Violation::wrong_rows(rule, "a query over base tables is wrong", difference, answer.values())
                .with_diagnostic_reads(self.table_diagnostic_reads(read.connection, read.tables)),
        };
        Err(Violation { kind: if is_loss { Kind::DataLoss } else { violation.kind }, ..violation }.into())
    }
}

pub(super) fn without_rewrite(read: Read) -> Step {
    let mut query = read.as_written.clone();
    query.walk_mut(&mut |inner| {
        if let Some(select) = inner.as_select_mut() {
            select.hint = Some(Hint::NoRewrite);
        }
    });
    Step::new(read.connection, Statement::Select(query))
}

/// A hint against rewrite holds only for its own query block.
fn is_partly_rewritten(read: Read, reply: &Reply) -> bool {
    read.query.all_queries().len() > 1 && !reply.views_used.is_empty()
}

//! Reads. Each is checked against every state that its views might be in, and rules out the states that it does not fit.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use mvcheck_sql::ast::{Hint, Query, Statement};
use mvcheck_sql::system::{LOG_CATALOG, logged_table};
use mvcheck_sql::{Connection, ErrorKind, Name, Outcome, Row, Sql, SqlError, Step, resolve};

use super::statement::unexpected_success;
use super::user_sql::given_success;
use super::{Candidate, Judged, Kind, Violation};
use crate::coverage::{CoverageEvent, Unjudged};
use crate::eval::Answer;
use crate::halt::{Halt, Modelled};
use crate::model::{AllowedErrors, Choice, Success, plain_projection};
use crate::rule::Rule;

/// When several rules have affected a view's rows, a wrong result is reported under the first of them here.
const BLAME: [Rule; 7] = [
    Rule::RefreshBaseDdl,
    Rule::RefreshAtomic,
    Rule::RefreshLateCommit,
    Rule::RefreshNeedsLog,
    Rule::RefreshNested,
    Rule::RefreshEqualsRecompute,
    Rule::RefreshSnapshot,
];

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
                admitted.and_then(|()| Ok(resolve::query(query, &self.model, self.model.dialect)?))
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
        let reply = match outcome {
            Outcome::Done(reply) => reply,
            Outcome::Failed(error) => return self.read_failed(read, &sql.statement, error),
            _ => return Ok(()),
        };
        if read.tables.iter().all(|name| self.model.tables.contains_key(name)) {
            self.table_read(read, reply)
        } else if let Some((log, columns)) = plain_projection(&query)
            && let Some(table) = logged_table(log).filter(|table| self.model.logs.contains_key(table))
        {
            self.log_read(read, &table, &columns, &reply.rows)
        } else if self.may_rewrite(read) && self.tolerates_stale(connection) {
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
        let views = read.tables.iter().filter(|name| self.model.views.contains_key(name)).cloned().collect();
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
        let is_broken = views()
            .any(|view| view.needs_full_refresh || (view.def.real_time && self.model.lacks_logs(&view.def.name)));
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
            Err(super::Objection::Violation(violation)) if is_rewritable => {
                Err(violation.with_diagnostic_reads(vec![without_rewrite(read)]).into())
            }
            judged => judged,
        }
    }

    /// A read of base tables alone, which no view has answered.
    pub(super) fn plain_read(&mut self, read: Read, answer: &Answer, rows: &[Row]) -> Judged {
        let whole = plain_projection(read.query).map(|(name, _)| name);
        let restarted = whole.and_then(|name| self.model.tables.get(name)).is_some_and(|table| table.restarted);
        let rule = if whole.is_some() { Rule::TableMatchesModel } else { Rule::QueryMatchesModel };
        let Some(difference) = answer.difference(rows) else {
            self.model.emit(rule);
            if restarted {
                self.model.emit(Rule::TableDurable);
            }
            if let Some(table) = whole.and_then(|name| self.model.tables.get_mut(name)) {
                table.restarted = false;
            }
            return Ok(());
        };
        let is_loss = whole.is_some() && difference.extra.is_empty() && !difference.missing.is_empty();
        let violation = match whole {
            Some(name) => {
                let rule = if restarted { Rule::TableDurable } else { rule };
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

    /// Reads of the base tables among these names.
    pub(super) fn table_diagnostic_reads(&self, connection: Connection, names: &[Name]) -> Vec<Step> {
        let tables = names.iter().filter(|name| self.model.tables.contains_key(name));
        tables.map(|name| self.diagnostic_read(connection, Query::star(name.clone()))).collect()
    }

    /// A query that goes to the base tables, whatever the connection's settings.
    fn diagnostic_read(&self, connection: Connection, mut query: Query) -> Step {
        if self.is_rewrite_on(connection) {
            query.first_select_mut().hint = Some(Hint::NoRewrite);
        }
        Step::new(connection, Statement::Select(query))
    }

    fn view_read(&mut self, read: Read, rows: &[Row]) -> Judged {
        let choices = match self.model.choices(read.connection, read.query) {
            Ok(choices) => choices,
            Err(halt) => return self.leave_unjudged(halt.into()),
        };
        let (mut fitting, mut first_mismatch, mut unjudged) = (Vec::new(), None, None);
        for choice in choices {
            match certain(self.model.answer(read.connection, read.query, &choice)) {
                Ok(answer) if let Some(difference) = answer.difference(rows) => {
                    first_mismatch.get_or_insert((choice, answer, difference));
                }
                answer => {
                    unjudged = unjudged.or(answer.err());
                    fitting.push(choice);
                }
            }
        }
        let views: Vec<&Name> = read.tables.iter().filter(|name| self.model.views.contains_key(name)).collect();
        let stamps =
            |choice: &Choice| choice.versions.values().map(|version| version.inputs_changed_at()).collect::<Vec<_>>();
        let Some(fit) = fitting.first() else {
            // The records of a log are judged when it is read whole, where their form can be told from their effect.
            let Some((choice, answer, difference)) = first_mismatch.filter(|(it, ..)| it.purged.is_empty()) else {
                return self.leave_unjudged(Unjudged::because("a query computes on a log's records"));
            };
            self.emit_check(read, stamps(&choice), !answer.is_empty());
            let (rule, summary, diagnostic_reads) = match views.first() {
                Some(view) if plain_projection(read.query).is_some() => (
                    self.blame(view),
                    format!("{view} does not equal its query"),
                    self.view_diagnostic_reads(read.connection, view),
                ),
                Some(view) => {
                    // The query is at fault only if all that it names reads right.
                    let whole = |name: &Name| self.diagnostic_read(read.connection, Query::star(name.clone()));
                    let summary = format!("a query over {view} differs from what its rows give");
                    (self.rule_of_query(read), summary, read.tables.iter().map(whole).collect())
                }
                None => (Rule::MlogCatalog, format!("{LOG_CATALOG} differs from the manual"), Vec::new()),
            };
            return Err(Violation::wrong_rows(rule, summary, difference, answer.values())
                .with_diagnostic_reads(diagnostic_reads)
                .into());
        };
        let is_judged = unjudged.is_none();
        match unjudged {
            Some(why) => self.model.emit(CoverageEvent::Unjudged(why)),
            None => self.emit_check(read, stamps(fit), !rows.is_empty()),
        }
        if is_judged && read.tables.iter().any(|it| it.is(LOG_CATALOG)) {
            self.model.emit(Rule::MlogCatalog);
        }
        // What a snapshot shows says nothing of what the view holds now.
        let has_snapshot =
            self.model.transaction(read.connection).is_some_and(|it| !it.views_since_snapshot.is_empty());
        for view in views {
            if !has_snapshot || self.model.views[view].is_live() {
                self.narrow(view, &fitting, is_judged);
            }
        }
        Ok(())
    }

    /// A real-time view is computed as part of the query that reads it.
    fn rule_of_query(&self, read: Read) -> Rule {
        let is_real_time = |name| self.model.views.get(name).is_some_and(|view| view.def.real_time);
        if read.tables.iter().any(is_real_time) { Rule::RefreshRealTime } else { Rule::QueryMatchesModel }
    }

    fn blame(&self, name: &Name) -> Rule {
        let view = &self.model.views[name];
        match BLAME.into_iter().find(|rule| view.rules_for_next_read.contains(rule)) {
            _ if view.def.real_time => Rule::RefreshRealTime,
            _ if view.is_live() => Rule::RefreshEqualsRecompute,
            rule => rule.unwrap_or(Rule::RefreshSnapshot),
        }
    }

    /// A view cannot be blamed if the engine has its tables, or its plain query, wrong too.
    fn view_diagnostic_reads(&self, connection: Connection, name: &Name) -> Vec<Step> {
        let view = &self.model.views[name];
        let sources: Vec<Name> = view.columns_used.keys().cloned().collect();
        let mut diagnostic_reads = self.table_diagnostic_reads(connection, &sources);
        if diagnostic_reads.len() == sources.len() {
            diagnostic_reads.push(self.diagnostic_read(connection, view.def.query.clone()));
        } else {
            let inner = sources.iter().filter(|source| self.model.views.contains_key(source));
            diagnostic_reads
                .extend(inner.map(|inner| Step::new(connection, Statement::Select(Query::star(inner.clone())))));
        }
        diagnostic_reads
    }

    /// Keeps the versions that explain a read. Since a position never goes back, no older version can be installed after it.
    fn narrow(&mut self, name: &Name, fitting: &[Choice], is_judged: bool) {
        let rule = self.blame(name);
        let Some(view) = self.model.view_mut(name) else { return };
        let mut held = BTreeSet::from([rule]);
        if !view.is_live() {
            let fits = |version: &Arc<_>| {
                fitting.iter().any(|it| it.versions.get(name).is_some_and(|v| Arc::ptr_eq(v, version)))
            };
            let mut settled: Vec<_> = view.versions.iter().filter(|version| fits(version)).cloned().collect();
            if settled.is_empty() {
                settled = view.possible().filter(|version| fits(version)).cloned().collect();
                settled.sort_by_key(|version| version.point);
                if let [only] = &mut view.in_flight[..] {
                    only.is_visible = true;
                }
                // The refresh of one partition moves rows, and not the view's position.
                if view.in_flight.iter().any(|running| running.partition.is_some()) {
                    view.require_full_refresh();
                }
            }
            view.versions = settled;
            held.insert(Rule::RefreshSnapshot);
        }
        if is_judged {
            held.append(&mut view.rules_for_next_read);
            self.model.events.extend(held.into_iter().map(CoverageEvent::RuleHeld));
        }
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

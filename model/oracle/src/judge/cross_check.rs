//! Decides when a step that the model could not judge is worth comparing with the engine's own answer.

use mvcheck_sql::ast::{Hint, Query, Statement};
use mvcheck_sql::profile::StaleWhen;
use mvcheck_sql::tokens::{starts_with_any, tokenize};
use mvcheck_sql::{Action, Connection, Effect, ErrorKind, Name, Outcome, Reply, Sql, SqlError, Step};

use super::Judge;
use crate::catalog::TrackedView;
use crate::coverage::Unjudged;
use crate::cross_check::{Comparison, CrossCheck, Subject};
use crate::rule::Rule;

impl Judge {
    /// For a step that drew no objection. `None` if it calls for no cross-check; an error says why it can have none.
    pub fn cross_check(
        &self,
        step: &Step,
        outcome: &Outcome,
        unjudged: Option<&Unjudged>,
    ) -> Option<Result<CrossCheck, String>> {
        let Action::Execute(sql) = &step.action else { return None };
        let connection = step.connection;
        let dialect = self.candidates[0].model.dialect;
        let check = |subject, query: &Sql| -> Result<CrossCheck, String> {
            let profile = &self.candidates[0].model.profile;
            if self.can_rewrite && profile.is_spelt() && !profile.rewrite.can_bypass() {
                return Err("the profile has no way to switch rewrite off".into());
            }
            let query = if self.can_rewrite { query.without_rewrite(dialect) } else { query.clone() };
            let check = CrossCheck::new(subject, connection, query, dialect, &self.volatility)?;
            Ok(check.knowing(
                unjudged,
                self.candidates[0].model.profile.views.values().any(|it| it.hidden_columns.is_some()),
            ))
        };
        match (outcome, unjudged) {
            _ if self.catalog.has_waiting() => None,
            (Outcome::Done(_), _) if let Some(name) = self.catalog.kept_view_read_by(sql) => {
                Some(self.cross_check_of_kept(name, connection))
            }
            _ if self.catalog.effect_on_kept(step).is_some() => None,
            (Outcome::Failed(error), _) if !error.is_limit() && self.may_be_rewritten(connection, sql, &[]) => {
                Some(check(Subject::FailedQuery, sql))
            }
            (Outcome::Failed(error), _) if let Some(name) = self.unexplained_failure(connection, sql, error) => {
                Some(check(Subject::FailedView(name.clone()), &self.catalog.query_of(&name)?))
            }
            (Outcome::Done(reply), Some(Unjudged { is_unspecified: false, views, .. })) => {
                if let Some(name) = views.iter().find(|name| self.reads_whole(sql, name)) {
                    Some(self.query_of_fresh(name, connection).and_then(|it| check(Subject::View(name.clone()), &it)))
                } else if !self.may_be_rewritten(connection, sql, &reply.views_used) {
                    None
                } else if self.may_be_stale(connection, reply) {
                    Some(Err("rewrite may have used a stale view, as it is allowed to".into()))
                } else {
                    Some(check(Subject::Rewrite(reply.views_used.clone()), sql))
                }
            }
            _ => None,
        }
    }

    /// Counts a cross-check of this step that had a result.
    pub fn count_cross_check(&mut self, step: &Step, check: &CrossCheck, reference: &Outcome, result: &Comparison) {
        let (rule, views) = match &check.subject {
            Subject::View(name) => (Some(Rule::RefreshEqualsRecompute), std::slice::from_ref(name)),
            Subject::Rewrite(views) => ((!views.is_empty()).then_some(Rule::RewriteSound), views.as_slice()),
            Subject::FailedView(name) => (None, std::slice::from_ref(name)),
            Subject::FailedQuery => return,
        };
        if let Comparison::Doubtful(why) = result {
            for name in views {
                self.catalog.view_mut(name).into_iter().for_each(|view| view.doubt = Some(why.clone()));
            }
            return;
        }
        let has_rows = matches!(reference, Outcome::Done(reply) if !reply.rows.is_empty());
        let is_nonempty = has_rows || matches!(result, Comparison::Different(_));
        self.count_other_check(step, views, is_nonempty, false);
        if let (Some(rule), Comparison::Same) = (rule, result) {
            *self.coverage.rules.entry(rule).or_default() += 1;
        }
    }

    /// The view of a failed refresh or read that the model cannot judge, if neither a lock nor a key can be the cause.
    fn unexplained_failure(&self, connection: Connection, sql: &Sql, error: &SqlError) -> Option<Name> {
        let model = &self.candidates[0].model;
        let name = match Effect::of(sql, model.dialect) {
            Effect::Refresh { name, is_whole: true } => name,
            Effect::Query => {
                let (name, view) = self.catalog.live().find(|(name, _)| self.reads_whole(sql, name))?;
                self.catalog.is_fresh(view, connection).then(|| name.clone())?
            }
            _ => return None,
        };
        let is_judged = self.inconclusive.is_none() && model.views.contains_key(&name);
        let is_explained = matches!(error.kind, ErrorKind::Constraint | ErrorKind::Injected | ErrorKind::NeedsLog)
            || error.is_limit()
            || !self.is_at_rest()
            // It needs an index, and rows to begin from.
            || matches!(&sql.statement, Statement::Refresh(refresh) if refresh.concurrently);
        (!is_judged && !is_explained).then_some(name)
    }

    fn reads_whole(&self, sql: &Sql, name: &Name) -> bool {
        let dialect = self.candidates[0].model.dialect;
        matches!(&sql.statement, Statement::Select(query) if *query == Query::star(name.clone()))
            || self.catalog.read_of(name).is_some_and(|read| read.text(dialect) == sql.text(dialect))
    }

    pub(super) fn query_of_fresh(&self, name: &Name, reader: Connection) -> Result<Sql, String> {
        if let Some(why) = self.catalog.get(name).and_then(|view| view.unknown_kind) {
            return Err(why.into());
        }
        if let Some(why) = self.catalog.get(name).and_then(|view| view.setback.clone()) {
            return Err(why);
        }
        if !self.catalog.get(name).is_some_and(|view| self.catalog.is_fresh(view, reader)) {
            return Err("its tables may have changed since it was refreshed".into());
        }
        self.catalog.query_of(name).ok_or("DDL may have changed what its query means".into())
    }

    fn may_be_rewritten(&self, connection: Connection, sql: &Sql, views_used: &[Name]) -> bool {
        let candidate = &self.candidates[0];
        let dialect = self.candidates[0].model.dialect;
        if !self.can_rewrite || self.catalog.live().next().is_none() || Effect::of(sql, dialect) != Effect::Query {
            return false;
        }
        // With rewrite off, a real-time view may give its stored rows.
        let is_real_time = |name: &Name| self.catalog.get(name).is_some_and(TrackedView::is_real_time);
        match &sql.statement {
            Statement::Select(query) if query.tables().iter().any(is_real_time) => false,
            Statement::Select(query) => match query.first_select().hint {
                Some(Hint::NoRewrite) => false,
                Some(Hint::Rewrite(_)) => true,
                None => {
                    !views_used.is_empty()
                        || self.inconclusive.is_some()
                        || candidate.is_rewrite_on(connection)
                        || candidate.has_projections()
                }
            },
            // Its hints are not known, and a needless cross-check does no harm. A plan or a listing is no result.
            Statement::Opaque => starts_with_any(&tokenize(&sql.text(dialect), dialect).0, &["select", "with", "("]),
            _ => false,
        }
    }

    /// An adapter can miss a rewrite, so where it names no view, any might have been used.
    fn may_be_stale(&self, connection: Connection, reply: &Reply) -> bool {
        let is_allowed = self.candidates[0].tolerates_stale(connection)
            || self.candidates[0].model.profile.stale_when() != StaleWhen::Changed
            || (self.inconclusive.is_some() && self.may_tolerate_stale);
        let mut used =
            self.catalog.live().filter(|(name, _)| reply.views_used.is_empty() || reply.views_used.contains(name));
        is_allowed && used.any(|(_, view)| !self.catalog.is_fresh(view, connection))
    }
}

//! Counts the result of each step: a check, a result that went unjudged, a commit or a refusal.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use mvcheck_sql::ast::Statement;
use mvcheck_sql::tokens::{has_any, objects, tokenize};
use mvcheck_sql::{Action, Connection, Effect, ErrorKind, Name, Outcome, Reply, SqlError, Step};

use super::Judge;
use crate::coverage::{CoverageEvent, Refused, Unjudged};
use crate::halt::why_unparsed;

impl Judge {
    pub(super) fn count_events(&mut self, is_accepted: bool) {
        let events = std::mem::take(&mut self.candidates[0].model.events);
        for candidate in &mut self.candidates {
            candidate.model.events.clear();
        }
        for event in events {
            match event {
                CoverageEvent::RuleHeld(rule) if is_accepted => *self.coverage.rules.entry(rule).or_default() += 1,
                CoverageEvent::RuleHeld(_) => {}
                CoverageEvent::Reached(coverage_point) => *self.coverage.points.entry(coverage_point).or_default() += 1,
                CoverageEvent::Checked { identity, nonempty, views } => {
                    self.count_check(identity, &views, nonempty, true)
                }
                CoverageEvent::Unjudged(why) => self.unjudged = Some(why),
                CoverageEvent::RewriteQuery { rewritten } => {
                    self.coverage.rewrite_queries += 1;
                    self.coverage.rewritten_queries += u64::from(rewritten);
                }
                CoverageEvent::ComputedRead { is_stored } => {
                    self.coverage.computed_reads += 1;
                    self.coverage.stored_reads += u64::from(is_stored);
                }
            }
        }
    }

    /// A repeat on unchanged inputs has the same `identity`, and counts only for a view that has had no check.
    fn count_check(&mut self, identity: u64, views: &[Name], is_nonempty: bool, is_judged: bool) {
        let is_new = self.checked.insert(identity);
        if is_new {
            self.coverage.checks += 1;
            self.coverage.nonempty_checks += u64::from(is_nonempty);
            self.coverage.view_checks += u64::from(is_nonempty && !views.is_empty());
        }
        for name in views {
            let Some(view) = self.catalog.view_mut(name) else { continue };
            view.is_left_behind = false;
            if is_new || view.checks == 0 {
                view.checks += 1;
                view.nonempty_checks += u64::from(is_nonempty);
                view.is_judged |= is_judged;
            }
        }
    }

    /// Counts a result that the model left unjudged, and that something else has been compared with.
    pub(super) fn count_other_check(&mut self, step: &Step, views: &[Name], is_nonempty: bool, is_judged: bool) {
        let mut hasher = DefaultHasher::new();
        (step, self.catalog.changes, is_judged).hash(&mut hasher);
        self.count_check(hasher.finish(), views, is_nonempty, is_judged);
    }

    /// Counts a result that a script's own rows have been compared with, and the model's have not.
    pub fn count_literal_check(&mut self, step: &Step, reply: &Reply) {
        let views = self.views_behind(step, &reply.views_used);
        self.count_other_check(step, &views, !reply.rows.is_empty(), true);
    }

    /// Counts a step of the scenario's own if it read views, whether or not its result was compared with anything.
    pub fn count_read(&mut self, step: &Step, outcome: &Outcome, is_judged: bool) {
        if step.is_queued() || !step.action.sql().is_some_and(|sql| self.catalog.effect_of(sql) == Effect::Query) {
            return;
        }
        let views = match outcome {
            Outcome::Done(reply) => self.views_behind(step, &reply.views_used),
            Outcome::Failed(_) => self.views_behind(step, &[]),
            Outcome::Unknown(_) | Outcome::Waiting => return,
        };
        self.coverage.view_reads += u64::from(!views.is_empty());
        self.coverage.unjudged_view_reads += u64::from(!views.is_empty() && !is_judged);
        for name in &views {
            let view = self.catalog.view_mut(name).expect("it is a live view");
            view.reads += 1;
            view.unjudged_reads += u64::from(!is_judged);
            if let (Outcome::Failed(error), false) = (outcome, is_judged) {
                view.unjudged = Some(format!("it could not be read: {error}"));
            }
        }
    }

    pub(super) fn account_for(&mut self, step: &Step, outcome: &Outcome) {
        self.count_claims(step, outcome);
        let views_before = self.catalog.views.len();
        let effect = self.catalog.observe(step, outcome);
        match (&effect, outcome) {
            (Some(Effect::CreateView { .. }), _) if self.catalog.views.len() == views_before => {}
            (Some(Effect::CreateView { .. }), Outcome::Done(_)) => self.coverage.views += 1,
            (Some(Effect::CreateView { .. }), Outcome::Failed(error)) => self.count_refusal(Refused::View, error),
            (Some(Effect::Write), _) => self.count_write(step.connection, outcome),
            (Some(Effect::Commit), Outcome::Done(_)) => self.coverage.commits += 1,
            (_, Outcome::Failed(error)) if matches!(step.statement(), Some(Statement::Housekeeping(_))) => {
                self.count_refusal(Refused::Housekeeping, error)
            }
            _ => {}
        }
        let dialect = self.candidates[0].model.dialect;
        if let Action::SetUp(text) = &step.action {
            let tokens = tokenize(text, dialect).0;
            self.volatility.observe(&tokens, dialect);
            self.catalog.may_change_at_commit |= has_any(&tokens, &["trigger"]);
        }
        if let (Some(sql), Outcome::Done(_)) = (step.action.sql(), outcome) {
            if matches!(sql.statement, Statement::Opaque | Statement::CreatePlainView { .. } | Statement::Set(_)) {
                let text = sql.text(dialect).to_ascii_lowercase();
                let tokens = tokenize(&text, dialect).0;
                self.volatility.observe(&tokens, dialect);
                self.catalog.may_change_at_commit |= has_any(&tokens, &["trigger"]);
                if effect == Some(Effect::Query) && self.volatility.may_write(&tokens) {
                    self.catalog.tables_may_have_changed();
                }
                self.may_tolerate_stale |= text.contains("stale") || text.contains("grace_period");
            }
            if let (Some(Effect::Query), Some(inconclusive)) = (effect, &self.inconclusive) {
                let is_opaque = sql.statement == Statement::Opaque;
                self.unjudged =
                    Some(Unjudged::because(if is_opaque { why_unparsed(sql, dialect) } else { inconclusive.clone() }));
            }
        }
        if let Some(unjudged) = self.unjudged.take() {
            let used = if let Outcome::Done(reply) = outcome { reply.views_used.as_slice() } else { &[] };
            let views = self.views_behind(step, used);
            for name in &views {
                self.catalog.view_mut(name).expect("it is a live view").unjudged = Some(unjudged.reason.clone());
            }
            self.unjudged = Some(Unjudged { views, ..unjudged });
        }
    }

    fn count_write(&mut self, connection: Connection, outcome: &Outcome) {
        self.coverage.writes += 1;
        match outcome {
            Outcome::Done(_) if !self.catalog.is_in_transaction(connection) => self.coverage.commits += 1,
            Outcome::Failed(error) if error.kind == ErrorKind::Refused => self.count_refusal(Refused::Write, error),
            _ => {}
        }
    }

    fn count_refusal(&mut self, what: Refused, error: &SqlError) {
        *self.coverage.refusals.entry((what, error.without_names())).or_default() += 1;
    }

    /// The views that the step names, and those that rewrite `used` for it.
    pub(super) fn views_behind(&self, step: &Step, used: &[Name]) -> Vec<Name> {
        let dialect = self.candidates[0].model.dialect;
        let named = match step.action.sql() {
            Some(sql) if let Some(kept) = self.catalog.kept_view_read_by(sql) => vec![kept.clone()],
            Some(_) if self.catalog.effect_on_kept(step).is_some() => Vec::new(),
            Some(sql) if sql.statement == Statement::Opaque => {
                objects(&tokenize(&sql.text(dialect), dialect).0, dialect).into_iter().collect()
            }
            Some(sql) => sql.statement.query().map(|query| query.tables()).unwrap_or_default(),
            None => Vec::new(),
        };
        let live = named.iter().chain(used).filter(|name| self.catalog.get(name).is_some());
        live.sorted().dedup().cloned().collect()
    }
}

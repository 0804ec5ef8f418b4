//! The shrinker: tries smaller scenarios, and keeps each in which the same rule still fails.
//!
//! An attempt on a server takes seconds, so the passes that remove most come first, no invalid scenario is ever run,
//! and a candidate that differs only in its final read is tried on the state that the last attempt left.

mod compare;
mod data;
mod edit;
mod in_place;
mod query;
mod steps;
mod validity;

use std::collections::HashSet;

use mvcheck_model::{Rule, Section};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Engine, EngineError, FullProfile, Scenario, Step};

use self::compare::{is_same_failure, size};
use self::edit::statements;
use crate::features::scenario_features;
use crate::judge::{Failure, History, Session};

pub use in_place::run_simplifying;
pub use steps::slice;

/// Proposes smaller scenarios, the smallest first.
type Pass = fn(&Failure) -> Vec<Scenario>;

const PASSES: [Pass; 14] = [
    all_at_once,
    steps::sliced,
    steps::folded,
    query::simpler_last_read,
    steps::plainer_definitions,
    steps::fewer,
    steps::usual_spellings,
    query::simpler_together,
    query::simpler_alone,
    data::fewer_columns,
    data::plainer_writes,
    data::plainer_columns,
    data::fewer_rows,
    data::plainer_values,
];

#[derive(Clone, Debug)]
pub struct Shrunk {
    pub failure: Failure,
    /// Every pass has run, so the features that remain are the defect's conditions. Otherwise the budget ran out first.
    pub is_minimal: bool,
}

/// Repeats the passes until none makes progress. `has_budget` is asked before each attempt, with the round from 0.
pub fn shrink(
    engine: &mut dyn Engine,
    failure: Failure,
    has_budget: &mut dyn FnMut(usize) -> bool,
) -> Result<Shrunk, EngineError> {
    let mut shrinker =
        Shrinker { session: Session::idle(engine), before_last_read: None, tried: HashSet::new(), best: failure };
    let mut round = 0;
    loop {
        let size_before = size(&shrinker.best.scenario());
        for pass in PASSES {
            let (mut candidates, mut next) = (pass(&shrinker.best), 0);
            while let Some(candidate) = candidates.get(next) {
                let Some(candidate) = shrinker.worth_trying(candidate) else {
                    next += 1;
                    continue;
                };
                if !has_budget(round) {
                    return Ok(Shrunk { failure: shrinker.best, is_minimal: round > 0 });
                }
                if shrinker.attempt(&candidate)? {
                    // The list shifts, so this position now holds roughly the next one to try.
                    candidates = pass(&shrinker.best);
                } else {
                    next += 1;
                }
            }
        }
        if size(&shrinker.best.scenario()) == size_before {
            return Ok(Shrunk { failure: shrinker.best, is_minimal: true });
        }
        round += 1;
    }
}

/// The usual result of all the other passes, in one attempt.
fn all_at_once(failure: &Failure) -> Vec<Scenario> {
    let sliced = slice(failure).scenario();
    let plain = |scenario: &Scenario| data::unconstrained(&data::without_unread_columns(scenario));
    let mut candidates = Vec::new();
    if failure.violation.rule.section() == Section::Rewrite
        && let Some(folded) = steps::folded_at(&sliced, sliced.steps.len() - 1)
    {
        let unlogged = steps::unlogged(&folded);
        candidates.extend([plain(&query::with_views_trimmed(&unlogged)), plain(&unlogged)]);
    }
    candidates.push(plain(&sliced));
    candidates
}

struct Shrinker<'a> {
    session: Session<&'a mut dyn Engine>,
    /// The steps that brought the engine to its present state, and their history.
    before_last_read: Option<(Vec<Step>, History)>,
    tried: HashSet<Scenario>,
    best: Failure,
}

impl Shrinker<'_> {
    fn worth_trying(&mut self, candidate: &Scenario) -> Option<Scenario> {
        if !self.tried.insert(candidate.clone()) {
            return None;
        }
        let best = self.best.scenario();
        let valid = validity::without_invalid_steps(candidate, &best)?;
        // With a feature that the failure did not have, it could turn into another, more common defect.
        let adds_nothing = scenario_features(&valid).is_subset(&scenario_features(&best));
        let profile = self.session.profile.in_dialect(valid.dialect);
        // An engine may accept a view that its kind does not admit, and then owes nothing for it.
        let is_admitted = |step: &Step| {
            best.steps.contains(step)
                || step.action.sql().is_none_or(|sql| profile.admits(&sql.statement, &sql.variants))
        };
        (adds_nothing
            && valid.steps.iter().all(is_admitted)
            && could_break(self.best.violation.rule, &valid, &profile)
            && size(&valid) < size(&best)
            && (valid == *candidate || self.tried.insert(valid.clone())))
        .then_some(valid)
    }

    /// Returns whether the candidate is the new best.
    fn attempt(&mut self, candidate: &Scenario) -> Result<bool, EngineError> {
        let Some((last, before)) = candidate.steps.split_last() else { return Ok(false) };
        let mut history = match self.before_last_read.take() {
            Some((steps, history)) if steps == before => history,
            _ => {
                self.session.reset(candidate.dialect)?;
                let mut history = History::default();
                for step in before {
                    history.take(&mut self.session, step)?;
                }
                history
            }
        };
        let reusable =
            (matches!(last.statement(), Some(Statement::Select(_))) && !history.is_over()).then(|| history.clone());
        history.take(&mut self.session, last)?;
        self.before_last_read = reusable.filter(|_| !history.is_over()).map(|history| (before.to_vec(), history));

        let same =
            history.failures.into_iter().find(|failure| is_same_failure(&self.best.violation, &failure.violation));
        let Some(smaller) = same.filter(|failure| size(&failure.scenario()) < size(&self.best.scenario())) else {
            return Ok(false);
        };
        self.best = smaller;
        Ok(true)
    }
}

/// Whether the scenario has what the rule is about.
fn could_break(rule: Rule, scenario: &Scenario, profile: &FullProfile) -> bool {
    let has = |test: fn(&Statement) -> bool| statements(scenario).any(|(_, statement)| test(statement));
    match rule.section() {
        Section::Refresh => has(|it| matches!(it, Statement::CreateView(_))),
        Section::Rewrite if profile.rewrite.tolerates_stale && rule != Rule::RewriteProjection => {
            has(|it| matches!(it, Statement::CreateView(view) if view.rewrite))
                && has(|it| matches!(it, Statement::Set(_)))
        }
        _ => true,
    }
}

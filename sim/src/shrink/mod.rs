//! The shrinker: tries smaller scenarios, and keeps each in which the same rule still fails.
//!
//! An attempt on a server takes seconds, so the passes that remove most come first, no invalid scenario is ever run,
//! and a failure that experiment shows to be a defect already seen is shrunk no further.

mod compare;
mod data;
mod edit;
mod in_place;
mod query;
mod runner;
mod set_up;
mod steps;
mod validity;

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::database::Database;
use itertools::Itertools;
use mvcheck_model::{Rule, Section};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Capability, EngineError, FullProfile, Scenario, Step};

use self::compare::{adds_no_feature, size};
use self::edit::statements;
use self::runner::Runner;
use crate::features::{Features, scenario_features};
use crate::judge::Failure;

pub use in_place::run_simplifying;
pub use steps::slice;

/// Proposes smaller scenarios, the smallest first.
type Pass = fn(&Failure) -> Vec<Scenario>;

const PASSES: [Pass; 16] = [
    all_at_once,
    steps::sliced,
    steps::folded,
    query::simpler_last_read,
    steps::plainer_definitions,
    steps::fewer,
    steps::usual_spellings,
    query::plain_copies,
    query::simpler_together,
    query::simpler_alone,
    data::fewer_columns,
    data::plainer_writes,
    data::plainer_columns,
    data::fewer_rows,
    data::plainer_values,
    data::distinct_values,
];

/// How often a failure that comes and goes is run before it counts as gone.
const FLAKY_TRIES: usize = 5;

#[derive(Clone, Debug)]
pub struct Shrunk {
    pub failure: Failure,
    /// Every pass has run, so the features that remain are the defect's conditions.
    pub is_minimal: bool,
    /// It stopped early, since the failure needs every condition of the defect that it resembles.
    pub is_attributed: bool,
}

/// If a failure resembles a defect that has been seen: each of that defect's conditions, as the features that meet it.
pub type Suspect<'a> = &'a dyn Fn(&Failure) -> Option<Vec<Features>>;

/// Repeats the passes until none makes progress. `has_budget` is asked before each attempt, with the round from 0.
pub fn shrink(
    engine: &mut Database,
    failure: Failure,
    has_budget: &mut dyn FnMut(usize) -> bool,
) -> Result<Shrunk, EngineError> {
    shrink_or_attribute(engine, failure, has_budget, &|_| None)
}

pub fn shrink_or_attribute(
    engine: &mut Database,
    failure: Failure,
    has_budget: &mut dyn FnMut(usize) -> bool,
    suspect: Suspect,
) -> Result<Shrunk, EngineError> {
    let runner = Runner::new(engine);
    let tried = HashSet::new();
    let mut shrinker = Shrinker { runner, tried, best: failure, tries: 1, shows_in_place: None };
    if let Some(plain) = set_up::with_plain_tables(&shrinker.best).filter(|_| has_budget(0))
        && let Some(failure) = shrinker.runner.run_from_empty(&plain, &shrinker.best)?
    {
        shrinker.best = failure;
    }
    let mut round = 0;
    loop {
        let size_before = size(&shrinker.best.scenario());
        for pass in PASSES {
            if !shrinker.apply(pass, &mut || has_budget(round))? {
                return Ok(Shrunk { failure: shrinker.best, is_minimal: round > 0, is_attributed: false });
            }
            // Until an attempt has failed, an experiment that does not fail shows nothing.
            let has_recurred = size(&shrinker.best.scenario()) < size_before;
            if has_recurred
                && let Some(conditions) = suspect(&shrinker.best)
                && shrinker.needs_all(&conditions)?
            {
                return Ok(Shrunk { failure: shrinker.best, is_minimal: false, is_attributed: true });
            }
        }
        if size(&shrinker.best.scenario()) == size_before {
            match shrinker.recurrence()? {
                Reliability::Sometimes if shrinker.tries == 1 => {
                    (shrinker.tries, shrinker.tried) = (FLAKY_TRIES, [].into())
                }
                recurrence => {
                    let is_minimal = recurrence != Reliability::Never;
                    return Ok(Shrunk { failure: shrinker.best, is_minimal, is_attributed: false });
                }
            }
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
    if failure.violation.rule.section() == Section::Refresh {
        candidates.push(plain(&steps::without_rewrite(&sliced)));
    }
    candidates.push(plain(&sliced));
    candidates
}

struct Shrinker<'a> {
    runner: Runner<'a>,
    tried: HashSet<Scenario>,
    /// It has failed from an empty database.
    best: Failure,
    tries: usize,
    /// Whether the failure shows when only the rows are reset. One that is in a view's first rows does not.
    shows_in_place: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reliability {
    Always,
    Sometimes,
    Never,
}

impl Shrinker<'_> {
    /// Returns whether the budget lasted.
    fn apply(&mut self, pass: Pass, has_budget: &mut dyn FnMut() -> bool) -> Result<bool, EngineError> {
        let mut candidates = pass(&self.best);
        let mut next = 0;
        while let Some(candidate) = candidates.get(next) {
            let Some(candidate) = self.untried(candidate) else {
                next += 1;
                continue;
            };
            if !has_budget() {
                return Ok(false);
            }
            if self.attempt(&candidate)? {
                // The list shifts, so this position now holds roughly the next one to try.
                candidates = pass(&self.best);
            } else {
                next += 1;
            }
        }
        Ok(true)
    }

    /// Takes each condition out in turn, with as little else as possible. If the failure stays, that is the new best.
    fn needs_all(&mut self, conditions: &[Features]) -> Result<bool, EngineError> {
        let edits = PASSES.iter().flat_map(|pass| pass(&self.best)).collect_vec();
        let written = scenario_features(&self.best.scenario());
        let experiment = |condition: &Features| {
            let without_steps = steps::without(&self.best, condition);
            // Only a run can tell whether an edit has taken out what is not written in the steps, such as a failed write.
            let edits = edits.iter().filter(|_| condition.is_subset(&written));
            let lacking = edits.chain([&without_steps]).filter(|it| scenario_features(it).is_disjoint(condition));
            lacking.sorted_by_cached_key(|it| Reverse(size(it))).find_map(|it| self.valid(it))
        };
        let Some(experiments) = conditions.iter().map(experiment).collect::<Option<Vec<_>>>() else { return Ok(false) };
        for experiment in experiments {
            if self.tried.insert(experiment.clone()) && self.attempt(&experiment)? {
                return Ok(false);
            }
        }
        Ok(!conditions.is_empty())
    }

    fn untried(&mut self, candidate: &Scenario) -> Option<Scenario> {
        let valid = self.tried.insert(candidate.clone()).then(|| self.valid(candidate))??;
        (valid == *candidate || self.tried.insert(valid.clone())).then_some(valid)
    }

    /// The candidate without the steps that it has made invalid, if that is worth running.
    fn valid(&self, candidate: &Scenario) -> Option<Scenario> {
        let best = self.best.scenario();
        let valid = validity::without_invalid_steps(candidate, &best)?;
        let profile = self.runner.profile().in_dialect(valid.dialect);
        // An engine may accept a view that its kind does not admit, and then owes nothing for it.
        let is_admitted = |step: &Step| {
            best.steps.contains(step)
                || step.action.sql().is_none_or(|sql| profile.admits(&sql.statement, &sql.variants))
        };
        (adds_no_feature(&valid, &best)
            && set_up::steps(&valid).eq(set_up::steps(&best))
            && valid.steps.iter().all(is_admitted)
            && could_break(self.best.violation.rule, &valid, &profile)
            && size(&valid) < size(&best))
        .then_some(valid)
    }

    /// Returns whether the candidate is the new best.
    fn attempt(&mut self, candidate: &Scenario) -> Result<bool, EngineError> {
        if self.passes_in_place(candidate)? {
            return Ok(false);
        }
        let mut found = self.runner.run(candidate, &self.best)?;
        for _ in 1..self.tries {
            if found.is_none() {
                found = self.runner.run_from_empty(candidate, &self.best)?;
            }
        }
        let smaller = found.filter(|failure| size(&failure.scenario()) < size(&self.best.scenario()));
        Ok(smaller.map(|smaller| self.best = smaller).is_some())
    }

    /// Most candidates pass, and this rules them out with no DDL.
    fn passes_in_place(&mut self, candidate: &Scenario) -> Result<bool, EngineError> {
        if self.shows_in_place.is_none() {
            self.shows_in_place = self.runner.fails_in_place(&self.best.scenario(), &self.best)?;
        }
        let is_reliable = self.shows_in_place == Some(true) && self.tries == 1;
        Ok(is_reliable && self.runner.fails_in_place(candidate, &self.best)? == Some(false))
    }

    /// Runs the best again from an empty database. One miss is enough to reject a candidate only if it always fails.
    fn recurrence(&mut self) -> Result<Reliability, EngineError> {
        let profile = self.runner.profile();
        let enough = match profile.cost.slow_ddl {
            _ if profile.summary().has(Capability::Simulated) => 0,
            true => 1,
            false => FLAKY_TRIES - 1,
        };
        let mut failed = 0;
        let mut passed = 0;
        while if passed == 0 { failed < enough } else { failed == 0 && passed < 2 * FLAKY_TRIES } {
            match self.runner.run_from_empty(&self.best.scenario(), &self.best)? {
                Some(_) => failed += 1,
                None => passed += 1,
            }
        }
        Ok(match (failed, passed) {
            (_, 0) => Reliability::Always,
            (0, _) => Reliability::Never,
            _ => Reliability::Sometimes,
        })
    }
}

/// Whether the scenario has what the rule is about.
fn could_break(rule: Rule, scenario: &Scenario, profile: &FullProfile) -> bool {
    let has = |test: fn(&Statement) -> bool| statements(scenario).any(|(_, statement)| test(statement));
    match rule.section() {
        Section::Refresh => has(|it| matches!(it, Statement::CreateView(_) | Statement::Opaque)),
        Section::Rewrite if profile.rewrite.tolerates_stale && rule != Rule::RewriteProjection => {
            has(|it| matches!(it, Statement::CreateView(view) if view.rewrite))
                && has(|it| matches!(it, Statement::Set(_)))
        }
        _ => true,
    }
}

//! The shrinker: tries smaller scenarios, and keeps each in which the same rule still fails.
//!
//! An attempt on a server takes seconds, so the passes that remove most come first, and no invalid scenario is ever run.

mod compare;
mod data;
mod dry_run;
mod edit;
mod in_place;
mod names;
mod query;
mod race;
mod runner;
mod set_up;
mod size;
mod steps;
mod validity;

use std::collections::HashSet;

use crate::database::Database;
use mvcheck_model::{Rule, Section};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Capability, EngineError, FullProfile, Scenario, Step};

use self::compare::{adds_no_feature, size};
use crate::judge::Failure;

pub(crate) use compare::is_same_failure;
pub(crate) use data::{each_written_value, listed_rows, retyped_as_integer, rows as inserted_rows};
pub(crate) use dry_run::DryRun;
pub(crate) use edit::{edited, statements, tables};
pub use in_place::run_simplifying;
pub(crate) use names::{with_plain_aliases, with_plain_names};
pub(crate) use query::{Edit, drop_conjuncts};
pub(crate) use race::one_after_another;
pub(crate) use runner::Runner;
pub(crate) use size::{with_few_rows, with_short_texts};
pub use steps::slice;
pub(crate) use steps::unlogged;
pub(crate) use validity::{valid_steps, without_invalid_steps};

/// Proposes smaller scenarios, the smallest first.
type Pass = fn(&Failure) -> Vec<Scenario>;

const PASSES: [Pass; 22] = [
    size::much_smaller_loads,
    all_at_once,
    steps::sliced,
    steps::folded,
    query::simpler_last_read,
    steps::plainer_definitions,
    steps::fewer,
    steps::usual_spellings,
    names::plainer_names,
    query::plain_copies,
    query::unnested,
    query::simpler_together,
    query::simpler_alone,
    data::fewer_columns,
    data::plainer_writes,
    data::plainer_columns,
    data::fewer_rows,
    data::plainer_values,
    data::distinct_values,
    size::shorter_texts,
    size::smaller_loads,
    // The second time, it makes sure of the threshold that the first has come near.
    size::smaller_loads,
];

/// How many of the passes take out whole steps. The rest work inside statements, and need most of the attempts.
const ROUGH_PASSES: usize = 7;

/// On a server, each attempt at a race takes many runs. So these come first, and count as its first round.
const ROUGH_RACE_PASSES: [Pass; 4] = [race::last_race_alone, steps::sliced, steps::folded, race::fewer_clients];
const FINE_RACE_PASSES: [Pass; 3] = [race::fewer_transactions, steps::usual_spellings, steps::fewer];

/// How often a failure that comes and goes is run before it counts as gone.
const FLAKY_TRIES: usize = 5;

#[derive(Clone, Debug)]
pub struct Shrunk {
    pub failure: Failure,
    /// Every pass has run, so it needs all that is left.
    pub is_minimal: bool,
    /// How many runs it takes to be sure of seeing it.
    pub tries: usize,
}

/// What a smaller failure must be like, beside breaking the same rule.
pub(crate) type Fidelity<'a> = &'a dyn Fn(&Failure) -> bool;

/// Repeats the passes until none makes progress. `has_budget` is asked before each attempt, with the round from 0.
pub fn shrink(
    engine: &mut Database,
    failure: Failure,
    has_budget: &mut dyn FnMut(usize) -> bool,
) -> Result<Shrunk, EngineError> {
    let runner = &mut Runner::new(engine);
    match shrink_race(runner, failure, has_budget)? {
        Raced::Stepped(failure) => shrink_with(runner, failure, &|_| true, has_budget),
        Raced::Racing(shrunk) => Ok(shrunk),
    }
}

pub(crate) enum Raced {
    /// It has no race, or fails without it, and has yet to be shrunk.
    Stepped(Failure),
    Racing(Shrunk),
}

pub(crate) fn shrink_race(
    runner: &mut Runner,
    failure: Failure,
    has_budget: &mut dyn FnMut(usize) -> bool,
) -> Result<Raced, EngineError> {
    if failure.last_race().is_none() {
        return Ok(Raced::Stepped(failure));
    }
    let is_simulated = runner.profile().offers(Capability::Simulated);
    // Steps that overlap on a server wait for each other's locks, which takes too long while there are many.
    let plainest = race::stepped(&slice(&failure)).into_iter().take(if is_simulated { usize::MAX } else { 1 });
    if let Some(stepped) = first_to_fail(runner, plainest, &failure, has_budget)? {
        return Ok(Raced::Stepped(stepped));
    }
    // No smaller scenario can be seen to keep a failure that hardly ever shows.
    if !is_simulated && runner.run_race(&failure.scenario(), &failure, &mut || has_budget(0))?.is_none() {
        return Ok(Raced::Racing(Shrunk { failure, is_minimal: false, tries: 1 }));
    }
    let mut shrinker = Shrinker::new(runner, failure, &|_| true, has_budget)?;
    let mut is_minimal = shrinker.apply_all(&ROUGH_RACE_PASSES, &mut || has_budget(0))?;
    if is_simulated {
        let passes = [&FINE_RACE_PASSES[..], &PASSES, &ROUGH_RACE_PASSES, &FINE_RACE_PASSES].concat();
        is_minimal &= shrinker.apply_all(&passes, &mut || has_budget(0))?;
    } else {
        shrinker.apply_all(&FINE_RACE_PASSES, &mut || has_budget(1))?;
    }
    let mut failure = shrinker.best;
    if failure.last_race().is_none() {
        return Ok(Raced::Stepped(failure));
    } else if let Some(stepped) = first_to_fail(runner, race::stepped(&failure), &failure, has_budget)? {
        return Ok(Raced::Stepped(stepped));
    }
    failure.rate = if is_simulated { None } else { runner.rate(&failure, &mut || has_budget(0))? };
    let recurs = failure.rate.is_none_or(|rate| rate.failures > 0);
    Ok(Raced::Racing(Shrunk { failure, is_minimal: is_minimal && recurs, tries: 1 }))
}

/// It must fail twice running, since steps that overlap on a server are a race too.
fn first_to_fail(
    runner: &mut Runner,
    candidates: impl IntoIterator<Item = Scenario>,
    failure: &Failure,
    has_budget: &mut dyn FnMut(usize) -> bool,
) -> Result<Option<Failure>, EngineError> {
    for candidate in candidates.into_iter().take_while(|_| has_budget(0)) {
        if runner.run_from_empty(&candidate, failure)?.is_some()
            && let found @ Some(_) = runner.run_from_empty(&candidate, failure)?
        {
            return Ok(found);
        }
    }
    Ok(None)
}

pub(crate) fn shrink_with(
    runner: &mut Runner,
    failure: Failure,
    fidelity: Fidelity,
    has_budget: &mut dyn FnMut(usize) -> bool,
) -> Result<Shrunk, EngineError> {
    let mut shrinker = Shrinker::new(runner, failure, fidelity, has_budget)?;
    let mut round = 0;
    let is_minimal = loop {
        let size_before = size(&shrinker.best.scenario());
        if !shrinker.apply_all(&PASSES, &mut || has_budget(round))? {
            break round > 0;
        }
        if size(&shrinker.best.scenario()) == size_before {
            match shrinker.recurrence()? {
                Reliability::Sometimes if shrinker.tries == 1 => {
                    (shrinker.tries, shrinker.tried) = (FLAKY_TRIES, [].into())
                }
                recurrence => break recurrence != Reliability::Never,
            }
        }
        round += 1;
    };
    Ok(Shrunk { failure: shrinker.best, is_minimal, tries: shrinker.tries })
}

/// One round of the passes that take out whole steps.
pub(crate) fn shrink_roughly(
    runner: &mut Runner,
    failure: Failure,
    fidelity: Fidelity,
    has_budget: &mut dyn FnMut(usize) -> bool,
) -> Result<Failure, EngineError> {
    let mut shrinker = Shrinker::new(runner, failure, fidelity, has_budget)?;
    shrinker.apply_all(&PASSES[..ROUGH_PASSES], &mut || has_budget(0))?;
    Ok(shrinker.best)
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

struct Shrinker<'a, 'engine> {
    runner: &'a mut Runner<'engine>,
    tried: HashSet<Scenario>,
    /// It has failed from an empty database.
    best: Failure,
    fidelity: Fidelity<'a>,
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

impl<'a, 'engine> Shrinker<'a, 'engine> {
    fn new(
        runner: &'a mut Runner<'engine>,
        mut best: Failure,
        fidelity: Fidelity<'a>,
        has_budget: &mut dyn FnMut(usize) -> bool,
    ) -> Result<Self, EngineError> {
        if let Some(plain) = set_up::with_plain_tables(&best, runner.profile()).filter(|_| has_budget(0)) {
            let found = if plain.has_race() {
                runner.run_race(&plain, &best, &mut || has_budget(0))?
            } else {
                runner.run_from_empty(&plain, &best)?
            };
            best = found.unwrap_or(best);
        }
        Ok(Self { runner, tried: HashSet::new(), best, fidelity, tries: 1, shows_in_place: None })
    }

    /// Returns whether the budget lasted.
    fn apply_all(&mut self, passes: &[Pass], has_budget: &mut dyn FnMut() -> bool) -> Result<bool, EngineError> {
        for pass in passes {
            if !self.apply(*pass, has_budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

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
            if self.attempt(&candidate, has_budget)? {
                // The list shifts, so this position now holds roughly the next one to try.
                candidates = pass(&self.best);
            } else {
                next += 1;
            }
        }
        Ok(true)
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
            && set_up::bespoke_views(&valid, &profile).eq(set_up::bespoke_views(&best, &profile))
            && valid.steps.iter().all(is_admitted)
            && could_break(self.best.violation.rule, &valid, &profile)
            && (valid.has_race() || !valid.steps.iter().any(Step::is_queued))
            && size(&valid) < size(&best))
        .then_some(valid)
    }

    /// Returns whether the candidate is the new best.
    fn attempt(&mut self, candidate: &Scenario, has_budget: &mut dyn FnMut() -> bool) -> Result<bool, EngineError> {
        let mut found = if candidate.has_race() {
            self.runner.run_race(candidate, &self.best, has_budget)?
        } else if self.passes_in_place(candidate)? {
            return Ok(false);
        } else {
            self.runner.run(candidate, &self.best)?
        };
        for _ in 1..self.tries {
            if found.is_none() {
                found = self.runner.run_from_empty(candidate, &self.best)?;
            }
        }
        let smaller = found.filter(|it| size(&it.scenario()) < size(&self.best.scenario()) && (self.fidelity)(it));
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
        Section::Refresh => {
            has(|it| matches!(it, Statement::CreateView(_) | Statement::Opaque))
                || set_up::steps(scenario).next().is_some()
        }
        Section::Rewrite if profile.rewrite.tolerates_stale && rule != Rule::RewriteProjection => {
            has(|it| matches!(it, Statement::CreateView(view) if view.rewrite))
                && has(|it| matches!(it, Statement::Set(_)))
        }
        _ => true,
    }
}

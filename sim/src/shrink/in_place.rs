//! Simplifies a wrongly rewritten query while its scenario is still running, when that costs no more than reads.

use std::collections::HashSet;

use mvcheck_model::Section;
use mvcheck_sql::{Engine, EngineError, Scenario, Step};

use super::{is_same, query, size};
use crate::features::{scenario_features, step_features};
use crate::judge::{Failure, Session, Trial};

/// As [`run`](crate::run), with the last query of each failure of rewrite already simplified.
pub fn run_simplifying(engine: &mut dyn Engine, scenario: &Scenario) -> Trial {
    Trial::conduct(engine, scenario.dialect, |trial, session| {
        for step in &scenario.steps {
            let known = trial.failures.len();
            trial.take(session, step)?;
            if !trial.is_over()
                && let (earlier, [new]) = trial.failures.split_at_mut(known)
                && is_worth_simplifying(new, earlier)
            {
                simplify_read(session, new)?;
            }
        }
        Ok(())
    })
}

/// One that contains an earlier one's simplified query is most likely the same defect.
fn is_worth_simplifying(failure: &Failure, earlier: &[Failure]) -> bool {
    let words = |failure: &Failure| step_features(failure.culprit(), failure.dialect);
    let repeats = earlier.iter().filter(|it| it.names() == failure.names() && words(it).is_subset(&words(failure)));
    failure.violation.rule.section() == Section::Rewrite && repeats.count() < 2
}

fn simplify_read<E: Engine>(session: &mut Session<E>, failure: &mut Failure) -> Result<(), EngineError> {
    let alone = |step: &Step| Scenario { dialect: failure.dialect, steps: vec![step.clone()] };
    let (mut best, mut found, mut next) = (alone(failure.culprit()), None, 0);
    let mut tried = HashSet::new();
    while let Some(candidate) = query::simpler_reads(&best).into_iter().nth(next) {
        next += 1;
        let adds_nothing = scenario_features(&candidate).is_subset(&scenario_features(&best));
        if adds_nothing && size(&candidate) < size(&best) && tried.insert(candidate.clone()) {
            let stepped = session.step(&candidate.steps[0])?;
            if stepped.witness.is_none() && stepped.violation().is_some_and(|it| is_same(&failure.violation, it)) {
                (best, found, next) = (candidate, Some(stepped), 0);
            }
        }
    }
    if let (Some(stepped), Some(last)) = (found, failure.events.last_mut()) {
        failure.violation = stepped.violation().unwrap_or(&failure.violation).clone();
        (last.step, last.outcome) = (best.steps.remove(0), stepped.outcome);
    }
    Ok(())
}

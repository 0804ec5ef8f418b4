//! Simplifies a wrongly rewritten query while its scenario is still running, when that costs no more than reads.

use std::collections::HashSet;

use crate::database::Database;
use mvcheck_model::Section;
use mvcheck_sql::{EngineError, Scenario, Step};

use super::compare::{adds_no_feature, is_same_failure, size};
use super::query;
use crate::judge::{Failure, History, Judging};

/// As [`run`](crate::run), with the last query of each failure of rewrite already simplified, unless it repeats an error.
pub fn run_simplifying(engine: &mut Database, scenario: &Scenario) -> History {
    History::record_with(engine, scenario.dialect, |history, session| {
        for (index, step) in scenario.steps.iter().enumerate() {
            let known = history.failures.len();
            history.take_before(session, step, &scenario.steps[index + 1..])?;
            if !history.is_over()
                && let (earlier, [new]) = history.failures.split_at_mut(known)
                && new.violation.rule.section() == Section::Rewrite
                && !(new.violation.error.is_some() && earlier.iter().any(|it| it.label() == new.label()))
            {
                simplify_read(session, new)?;
            }
        }
        Ok(())
    })
}

fn simplify_read(session: &mut Judging<'_>, failure: &mut Failure) -> Result<(), EngineError> {
    let alone = |step: &Step| Scenario { dialect: failure.dialect, steps: vec![step.clone()] };
    let mut best = alone(failure.failing_step());
    let mut found = None;
    let mut next = 0;
    let mut tried = HashSet::new();
    while let Some(candidate) = query::simpler_reads(&best).into_iter().nth(next) {
        next += 1;
        if adds_no_feature(&candidate, &best) && size(&candidate) < size(&best) && tried.insert(candidate.clone()) {
            let result = session.step(&candidate.steps[0])?;
            // A query that the model cannot judge may have lost what made its result definite, such as a group key.
            if result.extra_read.is_none()
                && !result.is_cross_checked
                && result.violation().is_some_and(|it| is_same_failure(&failure.violation, it))
                && result.standing() >= Some(failure.standing)
            {
                best = candidate;
                found = Some(result);
                next = 0;
            }
        }
    }
    if let (Some(result), Some(last)) = (found, failure.events.last_mut()) {
        failure.violation = result.violation().unwrap_or(&failure.violation).clone();
        failure.standing = result.standing().unwrap_or(failure.standing);
        last.step = best.steps.remove(0);
        last.outcome = result.outcome;
    }
    Ok(())
}

//! One experiment: a failure's scenario, run again under a cure.

use mvcheck_model::{Kind, Rule, Violation};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, EngineError, FullProfile, Outcome, Scenario, Step};

use super::cure::{Cure, Patient};
use crate::judge::{Event, Failure, History, Symptom};
use crate::shrink::{Runner, is_same_failure, slice, valid_steps, without_invalid_steps};

#[derive(Clone, Debug)]
pub(super) enum Response {
    /// The scenario lacks what the cure takes out.
    NotApplicable,
    Fails(Box<Failure>),
    /// Another failure came in its place.
    FailsOtherwise,
    /// The step that failed, or its view, was invalid or refused.
    NotReached,
    Passes,
}

pub(super) fn applies(cure: &Cure, failure: &Failure) -> bool {
    cure.applied_to(&patient(failure, failure.scenario())).is_some()
}

/// A failure that comes and goes must stay away in each of `tries` runs.
pub(super) fn try_cure(
    runner: &mut Runner,
    failure: &Failure,
    cure: &Cure,
    tries: usize,
) -> Result<Response, EngineError> {
    let patient = patient(failure, failure.scenario());
    let Some(cured) = cure.applied_to(&patient) else { return Ok(Response::NotApplicable) };
    let valid = without_invalid_steps(&cured, &patient.scenario);
    let Some(cured) = valid.filter(|it| is_admitted(it, &patient.scenario, runner.profile())) else {
        return Ok(Response::NotReached);
    };
    let mut response = Response::Passes;
    for _ in 0..tries {
        let history = if tries == 1 { runner.history(&cured)? } else { runner.history_from_empty(&cured)? };
        response = response_to(failure, history, patient.refused_views.len());
        if !matches!(response, Response::Passes) {
            break;
        }
    }
    Ok(response)
}

pub(super) fn cures_race(
    runner: &mut Runner,
    failure: &Failure,
    cure: &Cure,
    has_budget: &mut dyn FnMut() -> bool,
) -> Result<bool, EngineError> {
    let patient = patient(failure, failure.scenario());
    let Some(cured) = cure.applied_to(&patient) else { return Ok(false) };
    match without_invalid_steps(&cured, &patient.scenario) {
        Some(cured) if is_admitted(&cured, &patient.scenario, runner.profile()) => {
            Ok(runner.run_race(&cured, failure, has_budget)?.is_none())
        }
        _ => Ok(!cure.is_swap()),
    }
}

fn response_to(original: &Failure, history: History, refused_before: usize) -> Response {
    let failures = || history.failures.iter().chain(&history.old);
    if let Some(same) = failures().find(|found| is_same_failure(&original.violation, &found.violation)) {
        Response::Fails(same.clone().into())
    } else if failures().any(|found| Symptom::of(&found.violation) != Symptom::WrongTypes) {
        Response::FailsOtherwise
    } else if history.is_set_aside() || history.events.iter().filter(|it| it.is_refused_view()).count() > refused_before
    {
        Response::NotReached
    } else {
        Response::Passes
    }
}

/// Runs the failure again, and gives an earlier one that leads to it if there is one. `None` if it does not recur.
pub(super) fn first_failure(runner: &mut Runner, failure: &Failure) -> Result<Option<Failure>, EngineError> {
    let failures = runner.history_from_empty(&failure.scenario())?.failures;
    let is_same = |found: &Failure| is_same_failure(&failure.violation, &found.violation);
    if !failures.iter().any(is_same) {
        return Ok(None);
    }
    let first =
        failures.into_iter().find(|it| is_same(it) || (it.ends_scenario && it.violation.kind != Kind::Deviation));
    let wrong_rows = if is_failed_read(failure) { wrong_rows_before(runner, failure)? } else { None };
    Ok(wrong_rows.or(first))
}

/// Whether [`first_failure`] can give another.
pub(super) fn may_have_earlier_cause(failure: &Failure) -> bool {
    failure.ends_scenario || is_failed_read(failure)
}

/// A query that rewrite fails has no rows of its own to go wrong.
fn is_failed_read(failure: &Failure) -> bool {
    let Violation { kind, rule, .. } = failure.violation;
    kind == Kind::Error && rule != Rule::RewriteNeverFailsQuery && is_read(failure.failing_step())
}

/// A view often has wrong rows for a while before a read of it fails.
fn wrong_rows_before(runner: &mut Runner, failure: &Failure) -> Result<Option<Failure>, EngineError> {
    let read = &failure.failing_step().action;
    let with_read = |step: &Step| {
        let is_write =
            matches!(step.action, Action::Execute(_)) && step.statement().and_then(Statement::written_table).is_some();
        [Some(step.clone()), is_write.then(|| Step::new(step.connection, read.clone()))]
    };
    let original = failure.scenario();
    let watched = Scenario { steps: original.steps.iter().flat_map(with_read).flatten().collect(), ..original };
    let failures = runner.history(&valid_steps(&watched, &failure.scenario()))?.failures;
    Ok(failures.iter().find(|found| Symptom::of(&found.violation).is_of_rows()).map(slice))
}

fn is_read(step: &Step) -> bool {
    matches!(step.statement(), Some(Statement::Select(_)))
}

/// What fails when the cure is applied to the scenario as it was found, with the steps that the failure cut off.
pub(super) fn beyond(runner: &mut Runner, found: &Failure, cure: &Cure) -> Result<Vec<Failure>, EngineError> {
    let patient = patient(found, whole(found));
    let cured = cure.applied_to(&patient).map(|cured| valid_steps(&cured, &patient.scenario));
    let Some(cured) = cured.filter(|it| is_admitted(it, &patient.scenario, runner.profile())) else {
        return Ok(Vec::new());
    };
    let mut failures = runner.history(&cured)?.failures;
    // The view went on being read after these, so the first run has had them all.
    failures.retain(|failure| Symptom::of(&failure.violation) != Symptom::WrongTypes);
    Ok(failures)
}

/// Without the reads that have been judged already.
fn whole(found: &Failure) -> Scenario {
    let mut scenario = if found.ends_scenario { found.scenario() } else { slice(found).scenario() };
    let last = scenario.steps.pop();
    scenario.steps.retain(|step| !is_read(step));
    scenario.steps.extend(last.into_iter().chain(found.cut_off.iter().cloned()));
    scenario
}

fn patient(failure: &Failure, scenario: Scenario) -> Patient<'_> {
    // The last step is what has gone wrong, and no circumstance of that.
    let earlier = &failure.events[..failure.events.len() - 1];
    let steps = |test: fn(&Event) -> bool| earlier.iter().filter(|it| test(it)).map(|event| &event.step).collect();
    let is_failed_write = |event: &Event| {
        matches!(event.outcome, Outcome::Failed(_))
            && event.step.statement().and_then(Statement::written_table).is_some()
    };
    Patient { scenario, refused_views: steps(Event::is_refused_view), failed_writes: steps(is_failed_write) }
}

/// An engine may accept a statement that its profile does not admit, and then owes nothing for it.
pub(super) fn is_admitted(cured: &Scenario, original: &Scenario, profile: &FullProfile) -> bool {
    let profile = profile.in_dialect(cured.dialect);
    let new = cured.steps.iter().filter(|step| !original.steps.contains(step));
    new.filter_map(|step| step.action.sql()).all(|sql| profile.admits(&sql.statement, &sql.variants))
}

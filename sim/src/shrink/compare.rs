//! The two tests of a candidate: it is smaller, and it fails in the same way.

use mvcheck_model::{Kind, Violation};
use mvcheck_sql::Scenario;

use crate::features::step_features;

pub(super) fn is_same_failure(original: &Violation, found: &Violation) -> bool {
    let code = |violation: &Violation| violation.error.as_ref().map(|error| error.code.clone());
    let crash_output = |violation: &Violation| violation.summary.replace(|c: char| c.is_ascii_digit(), "");
    original.rule.reduces_to(found.rule)
        && (original.kind == found.kind || (original.kind, found.kind) == (Kind::WrongResult, Kind::DataLoss))
        && code(original) == code(found)
        && (original.kind != Kind::Crash || crash_output(original) == crash_output(found))
}

/// Fewer steps, then fewer features, then less to read. Every change that is kept lowers it, so shrinking ends.
pub(super) fn size(scenario: &Scenario) -> (usize, usize, usize) {
    let steps = || scenario.steps.iter();
    let features = steps().map(|step| step_features(step, scenario.dialect).len()).sum();
    let length = steps().map(|step| scenario.dialect.print(&step.action).len() + usize::from(step.connection.0)).sum();
    (scenario.steps.len(), features, length)
}

//! The tests of a candidate: it is smaller, it has nothing new, and it fails in the same way.

use mvcheck_model::{Kind, Violation};
use mvcheck_sql::Scenario;
use mvcheck_sql::profile::Construct;

use super::size::loaded_rows;
use crate::features::{row_features, scenario_features, step_features};
use crate::judge::{Standing, Symptom};

pub(crate) fn is_same_failure(original: &Violation, found: &Violation) -> bool {
    let is_told_by_its_symptom = |(violation, symptom): (&Violation, &Symptom)| {
        violation.error.is_some() || violation.kind == Kind::Crash || *symptom == Symptom::WrongTypes
    };
    let (was, is) = (Symptom::of(original), Symptom::of(found));
    // As steps, a race may use a view after its DROP. That the engine lets it is not the fault that gave wrong rows.
    let has_lost_its_rows = was.is_of_rows() && matches!(is, Symptom::Message(_));
    original.rule.reduces_to(found.rule)
        && !has_lost_its_rows
        && (original.kind == found.kind || (original.kind, found.kind) == (Kind::WrongResult, Kind::DataLoss))
        && (was == is || ![(original, &was), (found, &is)].into_iter().any(is_told_by_its_symptom))
}

/// A regression must stay one. What the baseline gets wrong too is shrunk on the build alone, and compared afterwards.
pub(super) fn keeps(original: Standing, found: Standing) -> bool {
    original != Standing::New || found == Standing::New
}

/// With a feature that the failure did not have, it could turn into another, more common defect.
pub(super) fn adds_no_feature(candidate: &Scenario, original: &Scenario) -> bool {
    let mut allowed = scenario_features(original);
    // A DELETE is the plainer way to empty a table.
    if allowed.contains(&Construct::Emptying.into()) {
        allowed.insert(Construct::Removal.into());
    }
    scenario_features(candidate).is_subset(&allowed)
}

/// Fewer steps, then fewer features, then smaller loads, then less to read. Every change that is kept lowers it, so shrinking ends.
pub(super) fn size(scenario: &Scenario) -> [usize; 5] {
    let steps = || scenario.steps.iter();
    let features: usize = steps().map(|step| step_features(step, scenario.dialect).len()).sum();
    let length = steps().map(|step| scenario.dialect.print(&step.action).len() + usize::from(step.connection.0)).sum();
    [
        scenario.steps.len(),
        loaded_rows(scenario).min(1),
        features + row_features(scenario).len(),
        loaded_rows(scenario),
        length,
    ]
}

#[cfg(test)]
mod tests {
    use mvcheck_model::Rule;
    use mvcheck_sql::Value;

    use super::*;

    #[test]
    fn wrong_rows_shrink_only_to_wrong_rows() {
        let accepted = Violation::new(Rule::TableMatchesModel, Kind::WrongResult, "the statement succeeded, although…");
        let [mut missing, mut extra] = [accepted.clone(), accepted.clone()];
        missing.difference.missing.push(vec![Value::Int(1)]);
        extra.difference.extra.push(vec![Value::Int(1)]);
        assert!(is_same_failure(&missing, &extra) && !is_same_failure(&missing, &accepted));
    }
}

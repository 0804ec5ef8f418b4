//! `mvcheck explore`: runs every exhaustive case, and puts the results into words.

use mvcheck_reports::Verdict;
use mvcheck_sim::explore::{CheckedProperty, Exploration, explore};

use crate::interrupt;

/// The text to print, and the verdict.
pub fn run() -> (String, Verdict) {
    let mut explorations = Vec::new();
    for exploration in explore() {
        explorations.push(exploration);
        if interrupt::requested() {
            return ("The exploration was interrupted.\n".into(), Verdict::Inconclusive);
        }
    }
    summarise(&explorations)
}

fn summarise(explorations: &[Exploration]) -> (String, Verdict) {
    let properties = explorations.iter().flat_map(|exploration| &exploration.properties);
    let (ending, verdict) = match properties.filter(|it| !it.is_as_expected()).count() {
        0 => ("Every property holds, except where a variant is known to break it.", Verdict::Pass),
        _ => ("The results marked FAIL were not expected.", Verdict::Fail),
    };
    let cases: String = explorations.iter().map(describe_case).collect();
    let states: usize = explorations.iter().map(|exploration| exploration.states).sum();
    (format!("{cases}{states} states visited. {ending}\n"), verdict)
}

fn describe_case(Exploration { subject, bounds, states, properties }: &Exploration) -> String {
    let properties: String = properties.iter().map(describe_property).collect();
    format!("{subject}\n  {states} states, with {bounds}\n{properties}\n")
}

fn describe_property(property: &CheckedProperty) -> String {
    let name = property.name;
    let heading = match (&property.counterexample, property.is_expected_to_break) {
        (None, false) => format!("holds   {name}"),
        (None, true) => format!("FAIL    {name}: this variant should break it, and does not"),
        (Some(_), true) => {
            format!("breaks  {name}, as expected of this variant. The shortest way:")
        }
        (Some(_), false) => format!("FAIL    {name}. The shortest way to break it:"),
    };
    let steps = (1..).zip(property.counterexample.iter().flatten());
    let steps: String = steps.map(|(number, step)| format!("{number:>12}. {step}\n")).collect();
    format!("  {heading}\n{steps}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_surprise_fails_the_run() {
        for (is_broken, is_expected_to_break, expected) in [
            (false, false, Verdict::Pass),
            (true, true, Verdict::Pass),
            (true, false, Verdict::Fail),
            (false, true, Verdict::Fail),
        ] {
            let counterexample = is_broken.then(|| vec!["log 1 is created".into()]);
            let properties = vec![CheckedProperty { name: "a law", is_expected_to_break, counterexample }];
            let (text, verdict) = summarise(&[Exploration {
                subject: Default::default(),
                bounds: Default::default(),
                states: 2,
                properties,
            }]);
            assert_eq!(verdict, expected);
            assert_eq!(text.contains("1. log 1 is created"), is_broken);
        }
    }
}

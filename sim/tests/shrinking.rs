//! A planted fault is found, and its repro is short, valid, and a failure only with the fault.

use mvcheck_model::Rule;
use mvcheck_sim::{Choices, Failure, GeneratorOptions, generate, run, shrink};
use mvcheck_sql::{ErrorKind, FullProfile, Outcome};
use mvcheck_sqlite::{Mutant, SqliteEngine};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

fn first_failure(engine: &mut SqliteEngine) -> Failure {
    first_failure_from(engine, 0)
}

fn first_failure_from(engine: &mut SqliteEngine, start: u64) -> Failure {
    let options = GeneratorOptions::new(FullProfile::of(&engine));
    let mut failures =
        (start..start + 500).flat_map(|seed| run(engine, &generate(&options, Choices::from_seed(seed))).failures);
    failures.next().expect("the mutant survived")
}

fn mutant(name: &str) -> SqliteEngine {
    SqliteEngine::new(Some(name.parse::<Mutant>().unwrap())).unwrap()
}

#[test]
fn a_shrunk_failure_is_valid_and_still_fails() {
    for name in ["null-group-missed", "position-from-sequence"] {
        let mut engine = mutant(name);
        let found = first_failure(&mut engine);
        let shrunk = shrink(&mut engine, found.clone(), &mut |_| true).unwrap();
        assert!(shrunk.is_minimal);
        assert!(found.violation.rule.reduces_to(shrunk.failure.violation.rule));
        let scenario = shrunk.failure.scenario();
        assert!(scenario.steps.len() <= 12 && scenario.steps.len() < found.events.len(), "{name}: {scenario:#?}");

        assert_eq!(run(&mut engine, &scenario).failures[0].violation.rule, shrunk.failure.violation.rule);
        let healthy = run(&mut SqliteEngine::new(None).unwrap(), &scenario);
        assert!(healthy.failures.is_empty() && healthy.inconclusive.is_none(), "{name}: {healthy:#?}");
        let is_invalid =
            |outcome: &Outcome| matches!(outcome, Outcome::Failed(error) if error.kind == ErrorKind::NoSuchObject);
        assert!(!healthy.events.iter().any(|event| is_invalid(&event.outcome)), "{name}: {healthy:#?}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// A budget may end the shrinking after any attempt, so what each one leaves must be a repro.
    #[test]
    fn shrinking_keeps_validity_and_the_failure(
        name in select(&["emptied-group-kept", "extreme-kept", "failed-statement-logged", "null-group-missed"][..]),
        start in 0..1_000_000u64,
        attempts in 1..40,
    ) {
        let (mut engine, mut attempts) = (mutant(name), 0..attempts);
        let found = first_failure_from(&mut engine, start);
        let shrunk = shrink(&mut engine, found.clone(), &mut |_| attempts.next().is_some()).unwrap().failure;
        prop_assert!(found.violation.rule.reduces_to(shrunk.violation.rule) && shrunk.events.len() <= found.events.len());
        let again = run(&mut engine, &shrunk.scenario());
        prop_assert!(again.failures.iter().any(|failure| failure.violation.rule == shrunk.violation.rule));

        let invalid_steps = |failure: &Failure| {
            let healthy = run(&mut SqliteEngine::new(None).unwrap(), &failure.scenario());
            assert!(healthy.failures.is_empty() && healthy.inconclusive.is_none(), "{healthy:#?}");
            let is_invalid = |kind| matches!(kind, ErrorKind::NoSuchObject | ErrorKind::Invalid);
            healthy.events.iter().filter(|it| matches!(&it.outcome, Outcome::Failed(error) if is_invalid(error.kind))).count()
        };
        prop_assert!(invalid_steps(&shrunk) <= invalid_steps(&found));
    }
}

#[test]
fn without_a_budget_the_failure_comes_back_whole() {
    let mut engine = mutant("null-group-missed");
    let found = first_failure(&mut engine);
    let shrunk = shrink(&mut engine, found.clone(), &mut |_| false).unwrap();
    assert!(!shrunk.is_minimal);
    assert_eq!(shrunk.failure.scenario(), found.scenario());
}

#[test]
fn avoiding_its_conditions_lets_most_scenarios_past_a_defect() {
    let mut engine = mutant("null-group-missed");
    let found = first_failure(&mut engine);
    let conditions = shrink(&mut engine, found, &mut |_| true).unwrap().failure.features();
    assert!(conditions.contains("data:null"), "{conditions:?}");

    let plain = GeneratorOptions::new(FullProfile::of(&engine));
    let avoiding = GeneratorOptions { avoid: vec![["data:null".into()].into()], ..plain.clone() };
    let mut failing = |options: &GeneratorOptions| {
        let histories = (0..80).map(|seed| run(&mut engine, &generate(options, Choices::from_seed(seed))));
        histories
            .filter(|history| history.failures.iter().any(|it| it.violation.rule != Rule::TableMatchesModel))
            .count()
    };
    let (without_avoiding, with_avoiding) = (failing(&plain), failing(&avoiding));
    assert!(with_avoiding < without_avoiding, "{with_avoiding} of {without_avoiding}");
}

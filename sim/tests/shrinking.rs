//! A planted fault is found, and its repro is short, valid, and a failure only with the fault.

use mvcheck_model::Rule;
use mvcheck_sim::{Choices, Failure, Recipe, features, generate, run, shrink};
use mvcheck_sql::{Engine, ErrorKind, Outcome};
use mvcheck_sqlite::{Mutant, SqliteEngine};

fn first_failure(engine: &mut SqliteEngine) -> Failure {
    let recipe = Recipe::new(engine.profile().clone());
    let mut failures = (0..500).flat_map(|seed| run(engine, &generate(&recipe, Choices::from_seed(seed))).failures);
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
        assert!(healthy.failures.is_empty() && healthy.lost.is_none(), "{name}: {healthy:#?}");
        let is_invalid =
            |outcome: &Outcome| matches!(outcome, Outcome::Failed(error) if error.kind == ErrorKind::NoSuchObject);
        assert!(!healthy.events.iter().any(|event| is_invalid(&event.outcome)), "{name}: {healthy:#?}");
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
fn avoiding_a_trigger_lets_most_scenarios_past_its_defect() {
    let mut engine = mutant("null-group-missed");
    let found = first_failure(&mut engine);
    let trigger = features(&shrink(&mut engine, found, &mut |_| true).unwrap().failure);
    assert!(trigger.contains("view:group-by"), "{trigger:?}");

    let plain = Recipe::new(engine.profile().clone());
    let avoiding = Recipe { avoid: vec![["view:group-by".into()].into()], ..plain.clone() };
    let mut failing = |recipe: &Recipe| {
        let trials = (0..80).map(|seed| run(&mut engine, &generate(recipe, Choices::from_seed(seed))));
        trials.filter(|trial| trial.failures.iter().any(|it| it.violation.rule != Rule::TableMatchesModel)).count()
    };
    let (unhindered, steered) = (failing(&plain), failing(&avoiding));
    assert!(steered < unhindered, "{steered} of {unhindered}");
}

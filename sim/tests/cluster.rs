//! The cluster driver on the embedded engine.
#![cfg(madsim)]

use std::collections::BTreeSet;

use mvcheck_model::{Coverage, CoveragePoint, Rule};
use mvcheck_sim::Database;
use mvcheck_sim::{Choices, GeneratorOptions, History, generate, run, run_cluster, shrink};
use mvcheck_sql::{Action, Control, Scenario};
use mvcheck_sqlite::{Mutant, SqliteEngine};

fn workload(engine: &Database, seed: u64) -> Scenario {
    generate(&GeneratorOptions::new(engine.profile().clone()), Choices::from_seed(seed))
}

fn simulate(engine: &mut Database, seed: u64) -> History {
    let workload = workload(engine, seed);
    run_cluster(engine, &workload, seed)
}

#[test]
fn what_happened_replays_under_the_step_driver() {
    let mut engine = Database::of(SqliteEngine::new(None).unwrap());
    let mut coverage = Coverage::default();
    let mut has_reconnected = false;
    for seed in 0..40 {
        let history = simulate(&mut engine, seed);
        assert!(history.failures.is_empty(), "seed {seed}: {:?}", history.failures[0].violation);
        assert_eq!(history.stopped, None, "seed {seed}");

        let steps = history.events.iter().map(|event| event.step.clone()).collect();
        let replayed = run(&mut engine, &Scenario { steps, ..Scenario::default() });
        let outcomes = |it: &History| Vec::from_iter(it.events.iter().map(|it| it.outcome.clone()));
        assert_eq!(outcomes(&replayed), outcomes(&history), "seed {seed}");
        assert_eq!(replayed.digest, history.digest, "seed {seed}");

        coverage.add(&history.coverage);
        has_reconnected |= history.events.iter().any(|it| it.step.action == Action::Control(Control::Disconnect));
    }
    assert!(has_reconnected);
    for point in
        [CoveragePoint::CommitDuringRefresh, CoveragePoint::CrashInsideRefresh, CoveragePoint::GcRoundCompleted]
    {
        assert!(coverage.points.contains_key(&point), "{point:?} was never reached");
    }
}

#[test]
fn the_seed_alone_decides_the_interleaving() {
    let mut engine = Database::of(SqliteEngine::new(None).unwrap());
    let workload = workload(&engine, 1);
    let mut digests = || [0, 1, 2].map(|seed| run_cluster(&mut engine, &workload, seed).digest);
    let first = digests();
    assert_eq!(digests(), first);
    assert_eq!(BTreeSet::from(first).len(), first.len());
}

#[test]
fn a_failure_replays_and_shrinks_under_the_step_driver() {
    let mut engine = Database::of(SqliteEngine::new(Some(Mutant::GcIgnoresSchemaLoading)).unwrap());
    let failure = (0..500)
        .flat_map(|seed| simulate(&mut engine, seed).failures)
        .find(|failure| failure.violation.rule == Rule::GcSparesLive)
        .expect("the mutant is caught");

    let shrunk = shrink(&mut engine, failure.clone(), &mut |_| true).unwrap().failure;
    assert!(shrunk.events.len() * 2 < failure.events.len());
    for scenario in [failure.scenario(), shrunk.scenario()] {
        let rules = run(&mut engine, &scenario).failures.into_iter().map(|it| it.violation.rule);
        assert_eq!(Vec::from_iter(rules), [Rule::GcSparesLive]);
        assert!(run(&mut Database::of(SqliteEngine::new(None).unwrap()), &scenario).failures.is_empty());
    }
}

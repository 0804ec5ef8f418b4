//! Races on the embedded engine.

use std::collections::BTreeSet;

use mvcheck_model::{Coverage, CoveragePoint};
use mvcheck_sim::{Choices, Database, Failure, GeneratorOptions, generate, run, shrink};
use mvcheck_sql::{Scenario, Step};
use mvcheck_sqlite::{Mutant, SqliteEngine};

fn engine(mutant: Option<Mutant>) -> Database {
    Database::of(SqliteEngine::new(mutant).unwrap())
}

fn scenario(engine: &Database, seed: u64) -> Scenario {
    let options =
        GeneratorOptions { races: true, mixes_dialects: true, ..GeneratorOptions::new(engine.profile().clone()) };
    generate(&options, Choices::from_seed(seed))
}

/// The first failure that a race shows, or the checks after one.
fn shrunk_failure(mutant: Mutant) -> Failure {
    let mut faulty = engine(Some(mutant));
    let failures = (0..2000).flat_map(|seed| {
        let scenario = scenario(&faulty, seed);
        run(&mut faulty, &scenario).failures
    });
    let failure = failures.into_iter().find(|it| it.last_race().is_some()).expect("the mutant is caught");
    shrink(&mut faulty, failure, &mut |_| true).unwrap().failure
}

fn assert_is_repro(failure: &Failure, mutant: Mutant) {
    let scenario = failure.scenario();
    for _ in 0..3 {
        assert!(!run(&mut engine(Some(mutant)), &scenario).failures.is_empty());
    }
    assert!((0..20).all(|attempt| run(&mut engine(None), &scenario.reseeded(attempt)).failures.is_empty()));
}

#[test]
fn a_sound_engine_passes_and_its_races_reach_the_rare_cases() {
    use CoveragePoint::{CommitDuringRefresh, CrashInsideCommit, LockConflict, OverlappingRefreshes};
    let mut engine = engine(None);
    let mut coverage = Coverage::default();
    for seed in 0..60 {
        let scenario = scenario(&engine, seed);
        let history = run(&mut engine, &scenario);
        assert!(history.failures.is_empty(), "seed {seed}: {:?}", history.failures[0].violation);
        coverage.add(&history.coverage);
    }
    for point in [CommitDuringRefresh, CrashInsideCommit, LockConflict, OverlappingRefreshes] {
        assert!(coverage.points.contains_key(&point), "{point:?} was never reached");
    }
    assert!(coverage.unjudged_view_reads < coverage.view_reads / 10, "{coverage:?}");
}

#[test]
fn the_seed_alone_decides_the_interleaving() {
    let mut engine = engine(None);
    let scenario = (0..).map(|seed| scenario(&engine, seed)).find(Scenario::has_race).unwrap();
    let mut digests = || [0, 1, 2].map(|attempt| run(&mut engine, &scenario.reseeded(attempt)).digest);
    let first = digests();
    assert_eq!(digests(), first);
    assert_eq!(BTreeSet::from(first).len(), first.len());
}

#[test]
fn a_race_that_steps_can_repeat_becomes_steps() {
    let failure = shrunk_failure(Mutant::PositionAtCommit);
    assert!(!failure.scenario().has_race() && failure.events.len() <= 10, "{:?}", failure.scenario());
    assert_is_repro(&failure, Mutant::PositionAtCommit);
}

#[test]
fn each_mutant_that_needs_a_race_gets_a_repro_that_fails_every_time() {
    use Mutant::{BuildPositionAtEnd, PurgeIgnoresBuild, RefreshFreesRowsInUse, ResultCachedAtEnd, RewriteLocksNoView};
    for mutant in [ResultCachedAtEnd, RefreshFreesRowsInUse, RewriteLocksNoView, BuildPositionAtEnd, PurgeIgnoresBuild]
    {
        assert_is_repro(&shrunk_failure(mutant), mutant);
    }
}

#[test]
fn any_other_keeps_the_fewest_clients_and_fails_every_time() {
    let failure = shrunk_failure(Mutant::ScanChangesSnapshot);
    let queued = Vec::from_iter(failure.scenario().steps.into_iter().filter(Step::is_queued));
    let clients = BTreeSet::from_iter(queued.iter().map(|step| step.connection));
    assert!((2..=3).contains(&clients.len()) && queued.len() <= 8, "{queued:?}");
    assert_is_repro(&failure, Mutant::ScanChangesSnapshot);
}

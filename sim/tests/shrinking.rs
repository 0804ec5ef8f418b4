//! A planted fault is found, and its repro is short, valid, and a failure only with the fault.

use mvcheck_sim::Database;
use mvcheck_sim::{Choices, Failure, GeneratorOptions, generate, run, shrink};
use mvcheck_sql::{
    Capability, Connection, Control, Dialect, Engine, EngineError, ErrorKind, FullProfile, Outcome, Profile, Scenario,
    Sql, Step, parse_action,
};
use mvcheck_sqlite::{Mutant, SqliteEngine};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

fn first_failure(engine: &mut Database) -> Failure {
    first_failure_from(engine, 0)
}

fn first_failure_from(engine: &mut Database, start: u64) -> Failure {
    let options = GeneratorOptions::new(engine.profile().clone());
    let mut failures =
        (start..start + 500).flat_map(|seed| run(engine, &generate(&options, Choices::from_seed(seed))).failures);
    failures.next().expect("the mutant survived")
}

fn mutant(name: &str) -> Database {
    Database::of(SqliteEngine::new(Some(name.parse::<Mutant>().unwrap())).unwrap())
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
        let healthy = run(&mut Database::of(SqliteEngine::new(None).unwrap()), &scenario);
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
let mut engine = mutant(name);
let mut attempts = 0..attempts;
        let found = first_failure_from(&mut engine, start);
        let shrunk = shrink(&mut engine, found.clone(), &mut |_| attempts.next().is_some()).unwrap().failure;
        prop_assert!(found.violation.rule.reduces_to(shrunk.violation.rule) && shrunk.events.len() <= found.events.len());
        let again = run(&mut engine, &shrunk.scenario());
        prop_assert!(again.failures.iter().any(|failure| failure.violation.rule == shrunk.violation.rule));

        let invalid_steps = |failure: &Failure| {
            let healthy = run(&mut Database::of(SqliteEngine::new(None).unwrap()), &failure.scenario());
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

/// The embedded engine as a server would be: not simulated, and with the fault in only one scenario of `every`.
struct Server {
    engines: [SqliteEngine; 2],
    profile: FullProfile,
    every: usize,
    resets: usize,
}

impl Server {
    fn open(name: &str, every: usize, slow_ddl: bool) -> Database {
        let profile = mutant(name).profile().clone().edited(|parts| parts.cost.slow_ddl = slow_ddl);
        let profile = profile.with_summary(|summary| _ = summary.capabilities.remove(&Capability::Simulated));
        let engines = [Some(name.parse().unwrap()), None].map(|mutant| SqliteEngine::new(mutant).unwrap());
        Database::of(Self { engines, profile, every, resets: 0 })
    }

    fn current(&mut self) -> &mut SqliteEngine {
        &mut self.engines[usize::from(!self.resets.is_multiple_of(self.every))]
    }
}

impl Engine for Server {
    fn profile(&self) -> &Profile {
        self.profile.summary()
    }

    fn full_profile(&self) -> Option<&FullProfile> {
        Some(&self.profile)
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.resets += 1;
        self.current().reset(dialect)
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        self.current().execute(connection, sql)
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        self.current().control(connection, control)
    }
}

fn emptied_group() -> Failure {
    let script = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)
        CREATE MATERIALIZED VIEW LOG ON t WITH (a, b)
        INSERT INTO t VALUES (1, 1, NULL), (2, 2, 5)
        CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT a, COUNT(*) AS n FROM t GROUP BY a
        INSERT INTO t VALUES (3, 3, NULL)
        UPDATE t SET b = 7 WHERE id = 2
        CALL DBMS_MVIEW.REFRESH('v')
        INSERT INTO t VALUES (4, 3, 1)
        DELETE FROM t WHERE id = 1
        CALL DBMS_MVIEW.REFRESH('v')
        SELECT * FROM v";
    let step = |line: &str| Step::new(Connection::default(), parse_action(line.trim(), Dialect::OceanBase).unwrap());
    let scenario = Scenario { dialect: Dialect::OceanBase, steps: script.lines().map(step).collect() };
    run(&mut mutant("emptied-group-kept"), &scenario).failures.remove(0)
}

#[test]
fn a_failure_that_comes_and_goes_shrinks_as_far_as_one_that_stays() {
    let steps = |every| {
        let mut server = Server::open("emptied-group-kept", every, false);
        let shrunk = shrink(&mut server, emptied_group(), &mut |_| true).unwrap();
        (shrunk.is_minimal, shrunk.failure.features(), shrunk.failure.events.len())
    };
    assert_eq!(steps(3), steps(1));
    assert!(!steps(usize::MAX).0);
}

#[test]
fn where_ddl_is_slow_fewer_attempts_begin_from_an_empty_database() {
    let shrunk = |slow_ddl| {
        let mut server = Server::open("emptied-group-kept", 1, slow_ddl);
        let scenario = shrink(&mut server, emptied_group(), &mut |_| true).unwrap().failure.scenario();
        (scenario, server.transport::<Server>().unwrap().resets)
    };
    let (plain, resets) = shrunk(false);
    let (reusing, fewer) = shrunk(true);
    assert_eq!(plain, reusing);
    // Three of the difference are only the fewer runs that look for flakiness.
    assert!(fewer + 3 < resets, "{fewer} against {resets}");
}

#[test]
fn the_budget_is_asked_between_the_runs_of_a_race() {
    let mut scenario = emptied_group().scenario();
    let step = |sql| Step::new(Connection::default(), parse_action(sql, Dialect::OceanBase).unwrap());
    let race = ["CALL mvcheck.queue('INSERT INTO t VALUES (9, 9, 9)')", "CALL mvcheck.race()"];
    scenario.steps.splice(4..4, race.map(step));
    let found = run(&mut mutant("emptied-group-kept"), &scenario).failures.remove(0);
    let runs = |budget| {
        let mut server = Server::open("emptied-group-kept", usize::MAX, false);
        let mut budget = 0..budget;
        assert!(!shrink(&mut server, found.clone(), &mut |_| budget.next().is_some()).unwrap().is_minimal);
        server.transport::<Server>().unwrap().resets
    };
    assert_eq!([runs(3), runs(4)], [3, 4]);
}

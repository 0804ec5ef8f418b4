//! Triage tells defects apart by what cures them.

use mvcheck_sim::{
    Choices, Circumstance, Conclusion, Cure, Database, Diagnosis, Failure, GeneratorOptions, Mistake, Steering, Triage,
    generate, offered_by, run,
};
use mvcheck_sql::profile::{Construct, built_in};
use mvcheck_sql::{
    Connection, Dialect, Engine, EngineError, FullProfile, Outcome, Profile, Scenario, Sql, Step, Value, parse_action,
};
use mvcheck_sqlite::{Mutant, SqliteEngine};

fn engine_with(mutants: &str) -> Database {
    Database::of(SqliteEngine::new(mutants.split_whitespace().map(|name| name.parse::<Mutant>().unwrap())).unwrap())
}

/// After a table `t (id, g, n)` with a log.
fn first_failure(engine: &mut Database, statements: &str) -> Failure {
    let text = format!(
        "CREATE TABLE t (id INT PRIMARY KEY, g INT, n INT);
        CREATE MATERIALIZED VIEW LOG ON t WITH (g, n) INCLUDING NEW VALUES; {statements}"
    );
    let dialect = Dialect::OceanBase;
    let step = |text: &str| Step::new(Connection::default(), parse_action(text.trim(), dialect).unwrap());
    run(engine, &Scenario { dialect, steps: text.split(';').map(step).collect() }).failures.remove(0)
}

fn examine(engine: &mut Database, seen: &[Diagnosis], failure: Failure) -> Vec<Conclusion> {
    Triage::new(engine, seen, &mut |_| true).examine(failure).unwrap()
}

fn diagnose(mutant: &str, statements: &str) -> Diagnosis {
    let mut engine = engine_with(mutant);
    let failure = first_failure(&mut engine, statements);
    match examine(&mut engine, &[], failure).remove(0) {
        Conclusion::Shrunk(_, Some(diagnosis)) => diagnosis,
        other => panic!("{other:?}"),
    }
}

const CHECK: &str = "CALL DBMS_MVIEW.REFRESH('v'); SELECT * FROM v";
const GROUPED: &str = "CREATE MATERIALIZED VIEW v REFRESH FAST AS
    SELECT g, COUNT(*) AS size, COUNT(n) AS known, MAX(n) AS most FROM t GROUP BY g";

fn emptied_group() -> String {
    format!("INSERT INTO t VALUES (1, 1, 5); {GROUPED}; DELETE FROM t WHERE id = 1; {CHECK}")
}

fn null_counted() -> String {
    format!("{GROUPED}; INSERT INTO t VALUES (1, 1, NULL); {CHECK}")
}

#[test]
fn a_diagnosis_says_how_the_rows_are_wrong_and_what_cures_that() {
    let diagnosis = diagnose("emptied-group-kept", &emptied_group());
    assert_eq!(diagnosis.cures.first(), Some(&Circumstance::LastRow.into()), "{diagnosis:?}");

    let diagnosis = diagnose("count-includes-nulls", &null_counted());
    let narrowest: Vec<String> = diagnosis.cures.iter().take(2).map(Cure::to_string).collect();
    assert_eq!(narrowest, ["null", "count-column"]);

    let unfiltered = "INSERT INTO t VALUES (1, 1, 5); CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT id FROM t;
        DELETE FROM t";
    let diagnosis = diagnose("delete-all-unlogged", &format!("{unfiltered}; {CHECK}"));
    assert!(diagnosis.cures.contains(&Circumstance::DeleteAll.into()), "{diagnosis:?}");
    let diagnosis = diagnose("extreme-kept", &emptied_group().replace("(1, 1, 5)", "(1, 1, 5), (2, 1, 4)"));
    assert!(diagnosis.cures.contains(&Circumstance::MinMax.into()), "{diagnosis:?}");
    assert_ne!(diagnosis.mistake, Some(Mistake::InsertLost));
}

#[test]
fn a_defect_is_recognised_in_another_scenario_and_does_not_explain_its_neighbour() {
    let seen = [diagnose("count-includes-nulls", &null_counted())];
    let mut engine = engine_with("count-includes-nulls emptied-group-kept");
    let by_update =
        format!("INSERT INTO t VALUES (1, 2, 3), (2, 2, 4); {GROUPED}; UPDATE t SET n = NULL WHERE id = 2; {CHECK}");
    let failure = first_failure(&mut engine, &by_update);
    assert!(matches!(examine(&mut engine, &seen, failure)[..], [Conclusion::Seen(0)]));

    let failure = first_failure(&mut engine, &emptied_group());
    let [Conclusion::Shrunk(_, Some(other))] = &examine(&mut engine, &seen, failure)[..] else { panic!() };
    assert!(!seen[0].explains(other) && !other.explains(&seen[0]));
}

#[test]
fn what_a_seen_defect_has_cut_off_is_examined_under_its_cure() {
    let seen = [diagnose("count-includes-nulls", &null_counted())];
    let mut engine = engine_with("count-includes-nulls emptied-group-kept");
    let failure = first_failure(&mut engine, &format!("{}; DELETE FROM t WHERE id = 1; {CHECK}", null_counted()));
    let conclusions = examine(&mut engine, &seen, failure);
    let [Conclusion::Seen(0), Conclusion::Shrunk(_, Some(hidden))] = &conclusions[..] else {
        panic!("{conclusions:?}")
    };
    assert!(diagnose("emptied-group-kept", &emptied_group()).explains(hidden));
}

#[test]
fn without_a_budget_nothing_is_concluded() {
    let seen = [diagnose("count-includes-nulls", &null_counted())];
    let mut engine = engine_with("count-includes-nulls");
    let failure = first_failure(&mut engine, &null_counted());
    let conclusions = Triage::new(&mut engine, &seen, &mut |_| false).examine(failure).unwrap();
    assert!(matches!(conclusions[..], [Conclusion::Unexamined(_)]));
}

#[test]
fn each_cure_reads_back_from_its_word() {
    let circumstances = <Circumstance as strum::VariantArray>::VARIANTS.iter().map(|it| it.to_string());
    for word in circumstances.chain(["using:delete", "housekeeping:merge", "function:char_length"].map(String::from)) {
        assert_eq!(word.parse::<Cure>().unwrap().to_string(), word);
    }
}

#[test]
fn steering_changes_about_half_of_the_scenarios_and_keeps_their_features() {
    let options = GeneratorOptions::new(built_in::get("turso").unwrap().clone());
    let crash = |circumstance: Circumstance| Diagnosis {
        kind: mvcheck_model::Kind::Crash,
        cures: [circumstance.into()].into(),
        ..diagnose("count-includes-nulls", &null_counted())
    };
    let count = |steering: &Steering, construct: Construct| {
        let has =
            |scenario: Scenario| scenario.steps.iter().any(|it| it.constructs(scenario.dialect).contains(&construct));
        (0..150).filter(|seed| has(steering.scenario(&options, *seed))).count()
    };
    let plain = Steering::default();
    let steered = Steering::around(&[Circumstance::OuterJoin, Circumstance::Join, Circumstance::Removal].map(crash));
    for kept in [Construct::Join, Construct::GroupBy, Construct::Delete] {
        assert_eq!(count(&steered, kept), count(&plain, kept), "{kept}");
    }
    let (before, after) = (count(&plain, Construct::OuterJoin), count(&steered, Construct::OuterJoin));
    assert!(before / 4 < after && after < before * 3 / 4, "{after} of {before}");
}

#[test]
fn what_only_earlier_steps_can_show_is_counted_as_tested() {
    let mut engine = engine_with("");
    let options = GeneratorOptions::new(engine.profile().clone());
    let mut never = offered_by(&options.profile);
    let contextual = [Construct::NestedView, Construct::KeyUpdate, Construct::Rewrite, Construct::SecondConnection];
    assert!(contextual.iter().all(|it| never.contains(&(*it).into())));
    for seed in 0..120 {
        never = &never - &run(&mut engine, &generate(&options, Choices::from_seed(seed))).tested();
    }
    assert!(contextual.iter().all(|it| !never.contains(&(*it).into())), "{never:?}");
    assert!(!offered_by(built_in::get("turso").unwrap()).contains(&Construct::Purge.into()));
}

/// Gives no more than 57 rows of a view, and no more than 40 characters of a text in one.
struct Cramped(SqliteEngine);

impl Engine for Cramped {
    fn profile(&self) -> &Profile {
        self.0.profile()
    }

    fn full_profile(&self) -> Option<&FullProfile> {
        self.0.full_profile()
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.0.reset(dialect)
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        let mut outcome = self.0.execute(connection, sql)?;
        let reads_view = sql.statement.query().is_some_and(|query| query.tables() == ["v".into()]);
        if let (Outcome::Done(reply), true) = (&mut outcome, reads_view) {
            reply.rows.truncate(57);
            for value in reply.rows.iter_mut().flatten() {
                *value = value.as_text().and_then(|text| text.get(..40)).map_or(value.clone(), Value::text);
            }
        }
        Ok(outcome)
    }
}

#[test]
fn a_size_is_bisected_down_to_its_threshold() {
    let mut engine = Database::of(Cramped(SqliteEngine::new(None).unwrap()));
    let mut shrunk = |statements: &str| {
        let failure = first_failure(&mut engine, &format!("{statements}; {CHECK}"));
        let Conclusion::Shrunk(failure, Some(diagnosis)) = examine(&mut engine, &[], failure).remove(0) else {
            panic!()
        };
        (failure.sizes(), diagnosis.cures.first().unwrap().to_string())
    };
    let load = "INSERT INTO t SELECT i, i % 7, 1 FROM generate_series(1, 1100) AS series (i);
        CREATE MATERIALIZED VIEW v AS SELECT id, g FROM t";
    assert_eq!(shrunk(load), ((58, 0), "many-rows".into()));
    let rows = Vec::from_iter((1..=3000).map(|id| format!("({id}, 1, 1)"))).join(", ");
    let listed = format!("INSERT INTO t VALUES {rows}; CREATE MATERIALIZED VIEW v AS SELECT id, g FROM t");
    assert_eq!(shrunk(&listed), ((58, 0), "many-rows".into()));
    let long = format!(
        "CREATE TABLE u (s TEXT); INSERT INTO u VALUES ('{}'); CREATE MATERIALIZED VIEW v AS SELECT s FROM u",
        "a".repeat(300)
    );
    assert_eq!(shrunk(&long), ((1, 41), "long-text".into()));
}

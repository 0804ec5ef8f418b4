//! What must hold of every generated scenario.

use mvcheck_model::ModelEngine;
use mvcheck_sim::Database;
use mvcheck_sim::{Choices, GeneratorOptions, Schema, SchemaError, generate, run};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Dialect, Outcome, parse_action};
use mvcheck_sqlite::SqliteEngine;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use strum::VariantArray;

fn options(engine: &Database, dialect: Dialect) -> GeneratorOptions {
    GeneratorOptions { dialect, ..GeneratorOptions::new(engine.profile().clone()) }
}

fn choices() -> impl Strategy<Value = Choices> {
    prop::collection::vec(any::<u8>(), 0..3000).prop_map(Choices::from_bytes)
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_step_prints_as_text_that_parses_back(choices in choices(), dialect in prop::sample::select(Dialect::VARIANTS)) {
        for step in generate(&options(&Database::of(SqliteEngine::new(None).unwrap()), dialect), choices).steps {
            let text = dialect.print(&step.action);
            let mut again = mvcheck_sql::Step::new(step.connection, parse_action(&text, dialect).expect(&text));
            // Without the user-written text, printing goes by the syntax that was read.
            again.statement_mut();
            prop_assert_eq!(dialect.print(&again.action), text);
        }
    }

    #[test]
    fn the_judge_accepts_the_embedded_engine(choices in choices(), dialect in prop::sample::select(Dialect::VARIANTS)) {
        let mut engine = Database::of(SqliteEngine::new(None).unwrap());
        let history = run(&mut engine, &generate(&options(&Database::of(SqliteEngine::new(None).unwrap()), dialect), choices));
        prop_assert!(history.failures.is_empty(), "{:#?}", history.failures[0].violation);
    }

    #[test]
    fn the_judge_accepts_the_model(choices in choices()) {
        let mut engine = Database::of(ModelEngine::default());
        let scenario = generate(&options(&engine, Dialect::OceanBase), choices);
        let history = run(&mut engine, &scenario);
        prop_assert!(history.failures.is_empty(), "{:#?}", history.failures[0].violation);
    }
}

#[test]
fn a_seed_gives_one_scenario_and_one_digest() {
    let mut engine = Database::of(SqliteEngine::new(None).unwrap());
    let options = options(&engine, Dialect::OceanBase);
    let mut digest = |seed| run(&mut engine, &generate(&options, Choices::from_seed(seed))).digest;
    assert_eq!(digest(3), digest(3));
    assert_ne!(digest(3), digest(4));
}

const SHOP: [&str; 5] = [
    "CREATE TABLE customers (id INT AUTO_INCREMENT PRIMARY KEY, region VARCHAR(4) NOT NULL) ENGINE=InnoDB",
    "CREATE TABLE orders (id INT PRIMARY KEY, customer INT NOT NULL REFERENCES customers (id), \
     total DECIMAL(8,2) CHECK (total >= 500), status VARCHAR(8))",
    "CREATE MATERIALIZED VIEW LOG ON customers WITH (region)",
    "CREATE MATERIALIZED VIEW LOG ON orders WITH (customer, total, status)",
    "CREATE MATERIALIZED VIEW big REFRESH FAST AS SELECT region, COUNT(*) n FROM orders o \
     JOIN customers c ON c.id = o.customer WHERE total > 999.99 AND status = 'paid' GROUP BY region",
];

fn schema(statements: &[&str]) -> Result<Schema, SchemaError> {
    let script = Script::parse("shop.sql", &statements.join(";\n"), Options::for_engine("sqlite")).unwrap();
    Schema::load(&[script], &mut Database::of(SqliteEngine::new(None).unwrap()))
}

#[test]
fn a_user_schema_gets_rows_that_keep_its_constraints_and_reach_its_view() {
    let mut engine = Database::of(SqliteEngine::new(None).unwrap());
    let options =
        GeneratorOptions { schema: Some(schema(&SHOP).unwrap().into()), ..options(&engine, Dialect::OceanBase) };
    let mut writes = 0;
    let mut refused = 0;
    let mut filled_views = 0;
    for seed in 0..25 {
        let history = run(&mut engine, &generate(&options, Choices::from_seed(seed)));
        assert!(history.failures.is_empty(), "{:#?}", history.failures[0].violation);
        for event in &history.events {
            match (event.step.statement(), &event.outcome) {
                (Some(write), outcome) if write.written_table().is_some() => {
                    writes += 1;
                    refused += usize::from(
                        matches!(outcome, Outcome::Failed(error) if error.kind == mvcheck_sql::ErrorKind::Constraint),
                    );
                }
                (Some(Statement::Select(query)), Outcome::Done(reply)) if query.tables() == ["big".into()] => {
                    filled_views += usize::from(!reply.rows.is_empty());
                }
                _ => {}
            }
        }
    }
    assert!(refused * 20 < writes, "{refused} of {writes} writes broke a constraint");
    assert!(filled_views > 10, "{filled_views}");
}

#[test]
fn a_schema_that_cannot_be_simulated_lists_every_problem_with_its_place() {
    let problems = |statements: &[&str]| match schema(statements) {
        Err(SchemaError::Problems(problems)) => problems,
        other => panic!("{other:?}"),
    };
    let mistyped = "CREATE MATERIALIZED VIEW v AS SELECT regoin FROM customers";
    assert_eq!(
        problems(&[SHOP[0], SHOP[4], mistyped]),
        ["shop.sql:2: no table orders", "shop.sql:3: no column regoin"]
    );
    assert_eq!(
        problems(&SHOP[..2]),
        ["shop.sql: it makes no materialized view over a table, and has no CALL mvcheck.view"]
    );
}

#[test]
fn a_table_without_a_key_does_not_grow_with_the_scenario() {
    let options = GeneratorOptions { steps: 2000, ..options(&Database::of(ModelEngine::default()), Dialect::Postgres) };
    let mut most_in_all = 0;
    for seed in 0..60 {
        let mut is_keyless = false;
        let mut since_emptied = 0;
        let mut in_all = 0;
        for step in generate(&options, Choices::from_seed(seed)).steps {
            match step.statement() {
                Some(Statement::CreateTable(table)) if table.name.is("t") => is_keyless = table.keys().count() == 0,
                Some(Statement::Delete(delete)) if delete.table.is("t") && delete.filter.is_none() => since_emptied = 0,
                Some(Statement::Insert(insert)) if insert.table.is("t") && is_keyless => {
                    (since_emptied, in_all) = (since_emptied + 1, in_all + 1)
                }
                _ => {}
            }
            assert!(since_emptied < 80, "seed {seed}");
        }
        most_in_all = most_in_all.max(in_all);
    }
    assert!(most_in_all > 160, "{most_in_all}");
}

//! Text is read as a dump of PostgreSQL's and of MySQL's. It is refused with a reason, or its views can be simulated.

use mvcheck_model::ModelEngine;
use mvcheck_sim::Database;
use mvcheck_sim::{Choices, GeneratorOptions, Schema, SchemaError, generate, run};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::Dialect;

pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let dump = format!("-- MySQL dump\n{text}");
    [Dialect::Postgres, Dialect::OceanBase].into_iter().filter(|dialect| check_in(*dialect, &dump)).count() > 0
}

fn check_in(dialect: Dialect, dump: &str) -> bool {
    let Ok(script) = Script::parse("a.sql", dump, Options { engine: "model", dialect: Some(dialect) }) else {
        return false;
    };
    let mut model = Database::of(ModelEngine::default());
    let dialect = script.dialect;
    let schema = match Schema::load(&[script], &mut model) {
        // The command then lists each view as unchecked, and runs no scenario.
        Ok(schema) if !schema.has_views() => return false,
        Ok(schema) => Some(schema.into()),
        Err(error) => {
            assert!(matches!(&error, SchemaError::Problems(problems) if !problems.is_empty()), "{error:?}");
            return false;
        }
    };
    let options = GeneratorOptions { schema, dialect, steps: 10, ..GeneratorOptions::new(model.profile().clone()) };
    let history = run(&mut model, &generate(&options, Choices::from_seed(dump.len() as u64)));
    assert!(history.failures.is_empty(), "{:?}", history.failures[0].violation);
    history.coverage.checks > 0
}

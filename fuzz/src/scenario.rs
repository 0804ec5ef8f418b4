//! Bytes make the generator's choices, and the model judges the embedded engine on the scenario.

use mvcheck_sim::Database;
use mvcheck_sim::{Choices, GeneratorOptions, History, generate, run, shrink};
use mvcheck_slt::write_repro;
use mvcheck_sql::{EngineError, Speller};
use mvcheck_sqlite::{Mutant, SqliteEngine};

const MUTANT_VARIABLE: &str = "MVCHECK_MUTANT";

pub fn check(bytes: &[u8]) -> bool {
    let mutant = planted_mutant().unwrap_or_else(|why| panic!("{why}"));
    let history = history(&mut Database::of(SqliteEngine::new(mutant).expect("the embedded engine opens")), bytes);
    if let Some(failure) = history.failures.first() {
        panic!(
            "{}: {}\nTo shrink it: cargo run --example repro -- INPUT > repro.slt",
            failure.violation.rule, failure.violation.summary
        );
    }
    assert_eq!(history.stopped, None);
    history.coverage.checks > 0
}

/// The mutant that the environment names, if any.
pub fn planted_mutant() -> Result<Option<Mutant>, String> {
    let name = std::env::var_os(MUTANT_VARIABLE).filter(|name| !name.is_empty());
    let name = name.as_ref().map(|name| name.to_string_lossy());
    name.map(|name| name.parse().map_err(|_| format!("{MUTANT_VARIABLE}: there is no mutant `{name}`"))).transpose()
}

/// The shrunk `.slt` of the input's first failure, if it has one.
pub fn repro(bytes: &[u8], mutant: Option<Mutant>) -> Result<Option<String>, EngineError> {
    let mut engine = Database::of(SqliteEngine::new(mutant)?);
    let history = history(&mut engine, bytes);
    let Some(found) = history.failures.into_iter().next() else { return history.stopped.map_or(Ok(None), Err) };
    let failure = shrink(&mut engine, found, &mut |_| true)?.failure;
    let mut comments = vec![format!("rule: {}", failure.violation.rule), failure.violation.summary.clone()];
    comments.extend(mutant.map(|mutant| format!("replay with --mutant {mutant}")));
    Ok(Some(write_repro(&failure.scenario(), Speller::of(failure.dialect), &comments, &failure.right_outcomes())))
}

fn history(engine: &mut Database, bytes: &[u8]) -> History {
    let options = GeneratorOptions { mixes_dialects: true, ..GeneratorOptions::new(engine.profile().clone()) };
    run(engine, &generate(&options, Choices::from_bytes(bytes.to_vec())))
}

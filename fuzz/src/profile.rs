//! Text is read as a profile. One that is accepted must be usable: its scenarios can be generated, spelt and judged.

use mvcheck_model::ModelEngine;
use mvcheck_sim::Database;
use mvcheck_sim::{Choices, GeneratorOptions, generate, run};
use mvcheck_slt::write_repro;
use mvcheck_sql::{FullProfile, Speller};

pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let Ok(profile) = FullProfile::parse("a.toml", text) else { return false };
    let mut model = Database::of(ModelEngine::with_profile(&profile));
    let options = GeneratorOptions { steps: 10, ..GeneratorOptions::new(model.profile().clone()) };
    let scenario = generate(&options, Choices::from_seed(bytes.len() as u64));
    assert!(write_repro(&scenario, Speller::new(&profile, scenario.dialect), &[], &[]).starts_with("# mvcheck"));

    let history = run(&mut model, &scenario);
    assert!(history.failures.is_empty(), "{:?}", history.failures[0].violation);
    history.coverage.checks > 0
}

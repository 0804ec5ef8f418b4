//! Each mutant has a script that the sound engine passes and it does not.

mod coverage;
mod delta;
mod jobs;
mod kinds;
mod olap;
mod races;
mod refresh;
mod rewrite;
mod tables;

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;
use strum::VariantArray;

use crate::script::Bench;

/// Scripts with the same setup.
struct Fixture {
    dialect: Dialect,
    setup: &'static str,
    scripts: &'static [(Mutant, &'static str)],
}

const FIXTURES: [Fixture; 13] = [
    tables::OCEANBASE,
    delta::OCEANBASE,
    refresh::OCEANBASE,
    refresh::TURSO,
    races::OCEANBASE,
    jobs::OCEANBASE,
    rewrite::OCEANBASE,
    rewrite::HETU,
    kinds::PARTITIONS,
    kinds::ROLLUPS,
    kinds::POSTGRES,
    olap::DORIS,
    olap::STARROCKS,
];

#[test]
fn every_mutant_has_one_script() {
    let mut covered: Vec<Mutant> = FIXTURES.iter().flat_map(|it| it.scripts).map(|(mutant, _)| *mutant).collect();
    covered.sort();
    assert_eq!(covered, Mutant::VARIANTS);
}

#[test]
fn a_script_tells_its_mutant_from_the_sound_engine() {
    let mut flaws = Vec::new();
    for Fixture { dialect, setup, scripts } in FIXTURES {
        for &(mutant, script) in scripts {
            let play = |planted| Bench::new(dialect, planted).play(&format!("{setup}\n{script}"));
            if let Err(step) = play(None) {
                flaws.push(format!("the sound engine fails {mutant}'s script: {step}"));
            }
            if play(Some(mutant)).is_ok() {
                flaws.push(format!("{mutant} passes its script"));
            }
        }
    }
    assert!(flaws.is_empty(), "{}", flaws.join("\n"));
}

//! Each mutant has a witness: a script that the sound engine passes and it does not.

mod coverage;
mod delta;
mod jobs;
mod olap;
mod refresh;
mod rewrite;
mod tables;

use mvcheck_sql::Dialect;
use mvcheck_sqlite::Mutant;
use strum::VariantArray;

use crate::script::Bench;

/// Witnesses that begin alike.
struct Stage {
    dialect: Dialect,
    setup: &'static str,
    witnesses: &'static [(Mutant, &'static str)],
}

const STAGES: [Stage; 9] = [
    tables::OCEANBASE,
    delta::OCEANBASE,
    refresh::OCEANBASE,
    refresh::TURSO,
    jobs::OCEANBASE,
    rewrite::OCEANBASE,
    rewrite::HETU,
    olap::DORIS,
    olap::STARROCKS,
];

#[test]
fn every_mutant_has_one_witness() {
    let mut witnessed: Vec<Mutant> = STAGES.iter().flat_map(|it| it.witnesses).map(|(mutant, _)| *mutant).collect();
    witnessed.sort();
    assert_eq!(witnessed, Mutant::VARIANTS);
}

#[test]
fn a_witness_tells_its_mutant_from_the_sound_engine() {
    let mut flaws = Vec::new();
    for Stage { dialect, setup, witnesses } in STAGES {
        for &(mutant, witness) in witnesses {
            let play = |planted| Bench::new(dialect, planted).play(&format!("{setup}\n{witness}"));
            flaws.extend(play(None).err().map(|step| format!("the sound engine fails {mutant}'s witness: {step}")));
            flaws.extend(play(Some(mutant)).is_ok().then(|| format!("{mutant} passes its witness")));
        }
    }
    assert!(flaws.is_empty(), "{}", flaws.join("\n"));
}

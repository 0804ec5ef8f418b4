//! Replays each target's corpus, and shows that the targets can fail.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, panic};

use mvcheck_fuzz::{
    address, clickhouse, dump, gc, history, known, profile, reply, report, rewrite, scenario, script, sql,
};
use mvcheck_model::Rule;
use mvcheck_model::gc::Variant;
use mvcheck_slt::{Options, Script};
use mvcheck_sqlite::{Mutant, SqliteEngine};

/// Each file's name and bytes, in order.
fn corpus(target: &str) -> BTreeSet<(String, Vec<u8>)> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target)).unwrap();
    files.map(|file| file.unwrap().path()).map(|path| (path.display().to_string(), fs::read(path).unwrap())).collect()
}

fn replay(target: &str, check: fn(&[u8]) -> bool) {
    let mut failing = Vec::new();
    let mut deep = 0;
    let inputs = corpus(target);
    for (name, bytes) in &inputs {
        match panic::catch_unwind(|| check(bytes)) {
            Ok(is_deep) => deep += usize::from(is_deep),
            Err(_) => failing.push(name),
        }
    }
    assert!(failing.is_empty(), "{failing:#?}");
    assert!(deep * 4 > inputs.len(), "the corpus is stale: {deep} of {} reach the properties", inputs.len());
}

macro_rules! replay_tests {
    ($($target:ident),*) => {
        mod replays {
            $(#[test]
            fn $target() {
                super::replay(stringify!($target), super::$target::check);
            })*
        }
    };
}

replay_tests!(address, clickhouse, dump, gc, history, known, profile, reply, report, rewrite, scenario, script, sql);

#[test]
fn a_failing_scenario_input_becomes_a_short_repro() {
    let mutant = Some(Mutant::EmptiedGroupKept);
    let repro = (0..=255).find_map(|byte| scenario::repro(&[byte; 24], mutant).unwrap()).expect("the mutant survived");
    let script = Script::parse("repro.slt", &repro, Options::for_engine("sqlite")).unwrap();
    let failures = |mutant| {
        mvcheck_sim::run_script(
            &script,
            &mut mvcheck_sim::Database::of(SqliteEngine::new(mutant).unwrap()),
            mvcheck_sim::LiteralResults::Compare,
        )
        .history
        .failures
        .len()
    };
    assert!(script.entries.len() <= 12, "{repro}");
    assert_eq!((failures(mutant), failures(None)), (1, 0), "{repro}");
}

#[test]
fn the_gc_corpus_shows_each_flaw_of_the_vendors_task() {
    for (variant, rule) in [
        (Variant::DropsBatchOnEagain, Rule::GcBatches),
        (Variant::FailsOnVanishedRow, Rule::GcLockConflict),
        (Variant::NoSchemaWait, Rule::GcSparesLive),
    ] {
        assert!(corpus("gc").iter().any(|(_, bytes)| gc::broken_rules(bytes, variant).contains(&rule)), "{variant}");
    }
}

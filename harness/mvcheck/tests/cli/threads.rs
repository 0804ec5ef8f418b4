//! `--driver threads`, on real races and on planted faults.

use crate::sandbox::{BAD_USAGE, FAIL, PASS, Sandbox, files_in, findings, text};
use crate::support::postgres::Cluster;

const SHORT: &str = "sim --driver threads --seeds 0..3 --steps 400";

#[test]
fn a_sound_engine_passes_with_its_views_checked() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{SHORT} --out out"), PASS);
    let totals = &sandbox.report("out")["totals"];
    assert!(totals["commits"].as_u64() > Some(50) && totals["view_checks"].as_u64() > Some(50), "{totals}");
}

#[test]
fn a_finding_and_its_whole_history_are_checked_again_without_the_engine() {
    let sandbox = Sandbox::new();
    let sim = format!("{SHORT} --mutant join-delta-counted-twice");
    sandbox.run(&format!("{sim} --out out"), FAIL).says("Under concurrent load, a view").says("sent at");
    let report = sandbox.report("out");
    let finding = &findings(&report)[0];
    assert!(finding["statements"].as_u64() <= Some(4), "{finding}");
    let whole = files_in(&sandbox.path("out/histories")).remove(0);
    for history in [sandbox.path("out").join(text(&finding["repro"])), whole] {
        sandbox.run(&format!("replay {} --out again", history.display()), FAIL).says("Under concurrent load, a view");
    }
    sandbox.write("known.txt", &sandbox.run("known out", PASS).0);
    sandbox.run(&format!("{sim} --known known.txt"), PASS).says("known finding");
}

#[test]
fn a_damaged_history_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    let header = r#"{"history":1,"engine":"e","version":"","writers":[],"relations":[]}"#;
    let read = r#"{"connection":1,"invoked":1,"returned":2,"call":{"read":0},"ending":{"done":[]}}"#;
    for (history, message) in [
        (format!("{header}\n{read}"), "a.history:2: not an mvcheck history: the header has no such relation"),
        (format!("{header}\n{}", &read[..20]), "a.history:2: not an mvcheck history"),
        (header.replace(":1,", ":2,"), "has format 2"),
        (String::new(), "a.history:1: not an mvcheck history"),
    ] {
        sandbox.write("a.history", &history);
        sandbox.run("replay a.history", BAD_USAGE).says(message);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn three_classic_races_are_caught_and_sound_views_pass() {
    let (cluster, sandbox) = (Cluster::start(), Sandbox::new());
    let sim = format!("sim --driver threads --engine '{}'", cluster.url());
    let under = |profile| format!("{sim} --profile {}/tests/cases/races/{profile}.toml", env!("CARGO_MANIFEST_DIR"));
    for wrong in ["log-by-sequence", "join-triggers-without-lock", "refresh-in-two-steps"] {
        sandbox.run(&format!("{} --duration 2m --fail-fast", under(wrong)), FAIL).says("Under concurrent load, a view");
    }
    for right in [under("log-by-snapshot"), sim.clone()] {
        sandbox.run(&format!("{right} --seeds 0..2"), PASS);
    }
}

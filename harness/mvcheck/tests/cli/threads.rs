//! Races, on the embedded engine and on planted ones in PostgreSQL.

use crate::sandbox::{FAIL, INCONCLUSIVE, PASS, Sandbox, findings, text};
use crate::support::postgres::Cluster;

const TRIGGER: &str = include_str!("../cases/races/trigger-without-lock.sql");

#[test]
fn a_sound_engine_passes_with_its_views_checked() {
    let sandbox = Sandbox::new();
    sandbox.run("sim --driver threads --seeds 0..10 --out out", PASS);
    let totals = &sandbox.report("out")["totals"];
    assert!(totals["commits"].as_u64() > Some(50) && totals["view_checks"].as_u64() > Some(50), "{totals}");
}

#[test]
fn a_race_is_replayed_known_and_compared_with_a_baseline_as_any_finding_is() {
    let sandbox = Sandbox::new();
    let mutant = "--mutant refresh-frees-rows-in-use";
    let sim = format!("sim --driver threads {mutant} --dialect postgres --seeds 0..8");
    sandbox.run(&format!("{sim} --fail-fast --out out"), FAIL).says("given concurrent clients");
    let report = sandbox.report("out");
    let repro = format!("out/{}", text(&findings(&report)[0]["repro"]));
    assert!(sandbox.read(&repro).contains("CALL mvcheck.race("));
    sandbox.run(&format!("replay {repro} {mutant} --out again"), FAIL).says("the tablet does not exist");
    sandbox.run(&format!("replay {repro}"), PASS);
    sandbox.run(&format!("replay {repro} {mutant} --baseline sqlite --out worse"), FAIL);
    sandbox.write("known.txt", &sandbox.run("known out", PASS).0);
    sandbox.run(&format!("{sim} --known known.txt"), PASS).says("known finding");
}

#[test]
fn a_script_may_have_a_race_of_its_own() {
    let sandbox = Sandbox::new();
    let queue = |connection, sql| format!("connection {connection}\nstatement ok\nCALL mvcheck.queue('{sql}')\n\n");
    let script = [
        "statement ok\nCREATE TABLE t (id INT PRIMARY KEY, a INT)\n\n".into(),
        "statement ok\nINSERT INTO t VALUES (1, 0), (2, 0)\n\n".into(),
        queue("writer", "UPDATE t SET a = 1"),
        queue("reader", "SELECT * FROM t"),
        "statement ok\nCALL mvcheck.race()\n".into(),
    ];
    sandbox.write("a.slt", &script.concat());
    sandbox.run("replay a.slt", PASS);
    sandbox.run("replay a.slt --mutant scan-changes-snapshot", FAIL).says("in any state that real time allows");
}

fn under(cluster: &Cluster, profile: &str) -> String {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
    format!("sim --driver threads --engine '{}' --profile {cases}/{profile}.toml", cluster.url())
}

#[test]
#[ignore = "needs PostgreSQL"]
fn planted_races_are_caught_and_sound_views_pass() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    for (profile, finding) in [
        ("races/log-by-sequence", "does not equal its query"),
        ("races/join-triggers-without-lock", "does not equal its query"),
        ("races/refresh-in-two-steps", "does not equal its query"),
        ("races/refreshes-without-lock", "does not equal its query"),
        ("races/changes-without-refresh", "does not equal its query"),
        ("races/unpopulated-while-refreshed", "has not been populated"),
        ("races/writers-meet-in-a-key", "duplicate key"),
        ("verdict/view-vanishes", "42P01: "),
    ] {
        sandbox.run(&format!("{} --duration 2m --fail-fast --no-shrink", under(&cluster, profile)), FAIL).says(finding);
    }
    for right in
        [under(&cluster, "races/log-by-snapshot"), format!("sim --driver threads --engine '{}'", cluster.url())]
    {
        sandbox.run(&format!("{right} --seeds 0..5"), PASS);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lost_update_in_a_users_trigger_becomes_steps_that_pass_once_it_has_its_lock() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let engine = format!("--engine '{}'", cluster.url());
    sandbox.write("a.sql", TRIGGER);
    sandbox.run(&format!("sim --schema a.sql {engine} --seeds 0..3"), PASS);
    let sim = format!("sim --driver threads --schema a.sql {engine}");
    // Every run must find it. But a race that is too rare to recur is reported as found, so shrinking gets a few runs.
    let found =
        |run| sandbox.run(&format!("{sim} --seeds {run}00.. --fail-fast --shrink-time 3m --out out-{run}"), FAIL);
    assert!((1..=5).any(|run| found(run).0.contains("beside another writer")));
    sandbox.write("a.sql", &TRIGGER.replace("-- The lock goes here.", "LOCK totals IN EXCLUSIVE MODE;"));
    sandbox.run(&format!("{sim} --seeds 0..5"), PASS);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_excuse_for_an_operation_adds_up_to_a_pass() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    for (profile, reason) in [
        ("refreshes-only-alone", "most refreshes failed"),
        ("commits-fail", "most commits failed"),
        ("one-level-never-commits", "entry 3 of `begin` failed"),
    ] {
        let sim = under(&cluster, &format!("excuses/{profile}"));
        sandbox.run(&format!("{sim} --seeds 0..3"), INCONCLUSIVE).says(reason);
    }
    // Between the races nothing holds a lock, so there the same error is a finding.
    let sim = under(&cluster, "excuses/reads-meet-locks");
    sandbox.run(&format!("{sim} --seeds 0..3 --verbose"), FAIL).says("most reads of views failed").says("55P03");
}

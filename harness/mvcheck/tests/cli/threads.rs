//! `--driver threads`, on real races and on planted faults.

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox, files_in, findings, text};
use crate::support::postgres::Cluster;

const FORMAT_1: &str = include_str!("../released/stored-2/threads.history");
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
        (format!("{header}\n{}\n{read}", &read[..20]), "a.history:2: not an mvcheck history"),
        (header.replace(":1,", ":3,"), "has format 3"),
        (String::new(), "a.history:1: not an mvcheck history"),
    ] {
        sandbox.write("a.history", &history);
        sandbox.run("replay a.history", BAD_USAGE).says(message);
    }
}

#[test]
fn a_history_without_reads_is_inconclusive() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("replay {}", sandbox.case("no-reads.history")), INCONCLUSIVE).says("nothing was read");
}

#[test]
fn a_history_in_format_1_passes_whole_and_is_inconclusive_wherever_it_is_cut() {
    let sandbox = Sandbox::new();
    let whole = FORMAT_1;
    sandbox.write("format-1.history", whole);
    sandbox.run("replay format-1.history --out out", PASS);
    assert_eq!(sandbox.report("out")["totals"]["steps"], whole.lines().count() - 1);
    let line_ends = whole.trim_end().match_indices('\n').map(|(at, _)| at + 1);
    for end in line_ends.flat_map(|end| [end, end + 20]) {
        sandbox.write("a.history", &whole[..end]);
        sandbox.run("replay a.history", INCONCLUSIVE);
    }
}

#[test]
fn a_history_says_how_many_operations_it_has() {
    let sandbox = Sandbox::new();
    let whole = FORMAT_1;
    let operations = whole.lines().count() - 1;
    for (count, code) in [(operations, PASS), (operations + 1, INCONCLUSIVE)] {
        let header = format!(r#"{{"history":2,"operations":{count},"#);
        sandbox.write("a.history", &whole.replace(r#"{"history":1,"#, &header));
        sandbox.run("replay a.history", code);
    }
}

#[test]
fn a_load_that_is_too_short_is_inconclusive() {
    Sandbox::new().run("sim --driver threads --seeds 0..2 --steps 10", INCONCLUSIVE).says("a round in which no");
}

fn under(cluster: &Cluster, profile: &str) -> String {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
    format!("sim --driver threads --engine '{}' --profile {cases}/{profile}.toml", cluster.url())
}

#[test]
#[ignore = "needs PostgreSQL"]
fn errors_under_load_and_views_that_move_by_themselves_are_findings() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    for (profile, finding) in [
        ("verdict/view-vanishes", "42P01: relation"),
        ("races/unpopulated-while-refreshed", "a read fails with an error of the kind refused"),
        ("races/writers-meet-in-a-key", "a transaction fails with an error of the kind constraint"),
        ("races/changes-without-refresh", "a view changes without a refresh"),
        ("races/commits-change-nothing", "lacks a commit"),
    ] {
        sandbox.run(&format!("{} --duration 2m --fail-fast", under(&cluster, profile)), FAIL).says(finding);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_excuse_for_an_operation_adds_up_to_a_pass() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    for (profile, reason) in [
        ("reads-meet-locks", "most reads of"),
        ("refreshes-only-alone", "most refreshes of"),
        ("commits-fail", "most transactions failed"),
        ("join-is-refused", "the view pairs4 was not created"),
        ("one-level-never-commits", "42601: syntax error"),
    ] {
        let sim = under(&cluster, &format!("excuses/{profile}"));
        sandbox.run(&format!("{sim} --seeds 0..2"), INCONCLUSIVE).says(reason);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn three_classic_races_are_caught_and_sound_views_pass() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let sim = format!("sim --driver threads --engine '{}'", cluster.url());
    let under = |profile| under(&cluster, &format!("races/{profile}"));
    for wrong in ["log-by-sequence", "join-triggers-without-lock", "refresh-in-two-steps"] {
        sandbox.run(&format!("{} --duration 2m --fail-fast", under(wrong)), FAIL).says("Under concurrent load, a view");
    }
    for right in [under("log-by-snapshot"), sim.clone()] {
        sandbox.run(&format!("{right} --seeds 0..2"), PASS);
    }
}

//! Saved histories, which are migrated to races.

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox};

const FORMAT_1: &str = include_str!("../released/stored-2/threads.history");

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
fn a_history_passes_whole_and_is_inconclusive_wherever_it_is_cut() {
    let sandbox = Sandbox::new();
    sandbox.write("a.history", FORMAT_1);
    sandbox.run("replay a.history --out out", PASS);
    assert_eq!(sandbox.report("out")["totals"]["steps"], FORMAT_1.lines().count() - 1);
    let line_ends = FORMAT_1.trim_end().match_indices('\n').map(|(at, _)| at + 1);
    for end in line_ends.flat_map(|end| [end, end + 20]) {
        sandbox.write("a.history", &FORMAT_1[..end]);
        sandbox.run("replay a.history", INCONCLUSIVE);
    }
}

#[test]
fn a_history_says_how_many_operations_it_has() {
    let sandbox = Sandbox::new();
    let operations = FORMAT_1.lines().count() - 1;
    for (count, code) in [(operations, PASS), (operations + 1, INCONCLUSIVE)] {
        let header = format!(r#"{{"history":2,"operations":{count},"#);
        sandbox.write("a.history", &FORMAT_1.replace(r#"{"history":1,"#, &header));
        sandbox.run("replay a.history", code);
    }
}

#[test]
fn a_repro_still_shows_its_anomaly_without_the_commits_that_it_leaves_out() {
    let sandbox = Sandbox::new();
    let header = FORMAT_1.lines().next().unwrap().replace("[2]", "[40]");
    let commit = r#"{"connection":1,"invoked":10,"returned":20,"call":{"commit":{"writer":0,"number":31}},"ending":{"done":[]}}"#;
    let refresh = r#"{"connection":7,"invoked":30,"returned":40,"call":{"refresh":1},"ending":{"done":[]}}"#;
    let read = |rows| {
        format!(r#"{{"connection":5,"invoked":50,"returned":60,"call":{{"read":1}},"ending":{{"done":{rows}}}}}"#)
    };
    let stale = read("[[0,0,0,30],[29,0,1,28],[30,0,2,29],[31,0,1,30]]");
    let torn = read("[[0,0,0,30],[29,0,1,28],[31,0,1,30]]");
    for (operations, code) in
        [([commit, refresh, &stale], FAIL), ([commit, "", &stale], INCONCLUSIVE), (["", "", &torn], FAIL)]
    {
        sandbox.write("a.history", &format!("{header}\n{}\n", operations.join("\n")));
        sandbox.run("replay a.history", code);
    }
}

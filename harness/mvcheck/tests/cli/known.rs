//! One defect is one finding, and a known-findings file hides no other.

use std::path::Path;

use mvcheck_reports::{Known, Report};

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox, files_in, findings, text};

/// Each mutant breaks one of the views, in most scenarios of any seed.
const SCHEMA: &str = "
    CREATE TABLE t (id INT PRIMARY KEY, g INT);
    CREATE TABLE u (id INT PRIMARY KEY, g INT);
    CREATE MATERIALIZED VIEW LOG ON t WITH PRIMARY KEY, ROWID, SEQUENCE (g) INCLUDING NEW VALUES;
    CREATE MATERIALIZED VIEW LOG ON u WITH PRIMARY KEY, ROWID, SEQUENCE (g) INCLUDING NEW VALUES;
    CREATE MATERIALIZED VIEW totals REFRESH FAST AS SELECT g, count(*) AS c FROM t GROUP BY g;
    CREATE MATERIALIZED VIEW pairs REFRESH FAST AS SELECT t.id AS a, u.id AS b FROM t JOIN u ON t.g = u.g;";
const GROUPS: &str = "sim --schema s.sql --mutant emptied-group-kept";
const BOTH: &str = "sim --schema s.sql --mutant emptied-group-kept,join-delta-counted-twice --seeds 0..12";

fn with_schema() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.sql", SCHEMA);
    sandbox
}

fn knowing_of_groups() -> Sandbox {
    let sandbox = with_schema();
    sandbox.run(&format!("{GROUPS} --seeds 0..12 --out first"), FAIL);
    sandbox.write("known.txt", &sandbox.run("known first", PASS).0);
    sandbox
}

#[test]
fn each_fault_is_one_finding_whose_title_says_what_is_wrong() {
    let sandbox = with_schema();
    sandbox.run(&format!("{BOTH} --out out"), FAIL).says("  needs      ");
    let report = sandbox.report("out");
    let titles: Vec<&str> = findings(&report).iter().map(|finding| text(&finding["title"])).collect();
    assert_eq!(titles.len(), 2, "{titles:?}");
    assert!(titles.iter().any(|title| title.ends_with(" join has extra rows")), "{titles:?}");
    assert!(
        titles.iter().any(|title| title.contains(" has extra rows") && title.ends_with("after a DELETE")),
        "{titles:?}"
    );
}

#[test]
fn an_entry_covers_its_defect_and_no_other() {
    let sandbox = knowing_of_groups();
    sandbox.run(&format!("{GROUPS} --seeds 100..112 --known known.txt"), PASS).says("1 known finding");
    sandbox.run(&format!("{BOTH} --known known.txt"), FAIL).says("FAIL: 1 finding").says(" join has extra rows");
}

#[test]
fn a_failure_that_was_not_examined_is_not_known() {
    let sandbox = knowing_of_groups();
    sandbox.run(&format!("{GROUPS} --seeds 100..112 --known known.txt --no-shrink"), FAIL);

    let mut report = sandbox.report("first");
    report["engines"][0]["totals"]["unexamined"] = 3.into();
    sandbox.write("first/report.json", &report.to_string());
    sandbox.run("merge first --known known.txt", INCONCLUSIVE).says("3 failures only looked like known findings");
}

#[test]
fn an_update_adds_what_is_new_removes_what_is_fixed_and_keeps_the_comments() {
    let sandbox = knowing_of_groups();
    let annotated = "# Ours.\n[[finding]]  # soon\nlink = 'https://tracker.invalid/7'\n";
    sandbox.write("known.txt", &sandbox.read("known.txt").replace("[[finding]]\n", annotated));
    sandbox.run(&format!("{BOTH} --known known.txt --out both"), FAIL);
    sandbox.run("known both --update known.txt", PASS).says("added ");
    assert!(sandbox.read("known.txt").contains(annotated));
    sandbox.run("known both --update known.txt", PASS).says("is up to date");
    sandbox.run("merge both --known known.txt", PASS);
    sandbox.run("merge first --known known.txt --out merged", PASS);
    assert!(sandbox.read("merged/report.html").contains("https://tracker.invalid/7"));

    let fixed = format!("{GROUPS} --seeds 0..10 --known known.txt --out fixed");
    sandbox.run(&fixed, PASS).says("is fixed");
    sandbox.run("known fixed --update known.txt", PASS).says("removed, as fixed");
    let file = sandbox.read("known.txt");
    assert!(file.contains(annotated) && file.matches("[[finding]]").count() == 1, "{file}");
}

#[test]
fn a_campaign_on_a_real_engine_steers_around_what_it_has_found() {
    let sandbox = Sandbox::new();
    let engine = "--engine 'exec:python3 adapter.py'";
    // It forgets to empty a view that has a join.
    sandbox.altered_adapter(
        "    if len(statements) == 1:",
        "    if len(statements) == 2 and 'JOIN' in statements[1] and 'DELETE' in statements[0]:
        statements = statements[1:]
    if len(statements) == 1:",
    );
    let failures = |options: &str, out: &str| -> u64 {
        sandbox.run(&format!("sim {engine} --seeds 0..60 --jobs 1 --out {out} {options}"), FAIL);
        findings(&sandbox.report(out)).iter().map(|finding| finding["count"].as_u64().unwrap()).sum()
    };
    let steered = failures("", "steered");
    let unsteered = failures("--no-shrink", "unsteered");
    assert!(2 * steered < unsteered, "{steered} against {unsteered}");
}

#[test]
fn a_bad_file_names_its_line_and_a_blanket_entry_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.txt", "format = 2\n\n[[finding]]\nname = 'a'\nkind = 'wrong'\n");
    sandbox.run("sim --known bad.txt", BAD_USAGE).says("bad.txt:5: ").says("`wrong-result`");
    sandbox.write("old.txt", "format 1\nrefresh.atomic wrong-result\n");
    sandbox.run("sim --seeds 0..3 --known old.txt --out out", PASS).says("old.txt:2 has no features").says("not seen");
    sandbox.run("known out --update old.txt", BAD_USAGE).says("only `format = 2`");
}

fn shipped(engine: &str) -> String {
    format!("{}/../../reports/findings/{engine}/known.txt", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn tursos_file_does_not_hide_a_wrong_join() {
    let sandbox = with_schema();
    sandbox.run("sim --schema s.sql --mutant join-delta-counted-twice --seeds 0..12 --out out", FAIL);
    let report = Report::read(&sandbox.path("out/report.json")).unwrap();
    // Asked directly: a run on another engine would drop the entries, since their repros pass there.
    let known = Known::parse("known.txt", &std::fs::read_to_string(shipped("turso")).unwrap()).unwrap();
    assert!(!known.covers(&report.runs[0].findings[0]));
}

#[test]
fn fail_fast_goes_on_past_known_findings() {
    let sandbox = knowing_of_groups();
    sandbox.run(&format!("{GROUPS} --seeds 0..12 --fail-fast --known known.txt --out on"), PASS).says("known finding");
    assert_eq!(sandbox.report("on")["totals"]["scenarios"], 12);

    let both = BOTH.replace("0..12", "0..400");
    sandbox.run(&format!("{both} --fail-fast --jobs 1 --known known.txt --out out"), FAIL).says("FAIL: 1 finding");
    sandbox.run("known out --update known.txt", PASS);
    sandbox.run("merge out --known known.txt", INCONCLUSIVE).says("the search stopped");
}

#[test]
fn the_shipped_files_have_an_entry_for_each_published_repro() {
    for engine in ["seekdb", "turso", "pg_ivm", "clickhouse"] {
        let file = shipped(engine);
        let known = Known::parse(&file, &std::fs::read_to_string(&file).unwrap()).unwrap();
        for entry in &known.entries {
            let repro = Path::new(&file).with_file_name(format!("{}.slt", entry.name));
            assert_eq!(entry.repro, std::fs::read_to_string(repro).unwrap());
        }
        let mut names: Vec<String> = known.entries.iter().map(|entry| format!("{}.slt", entry.name)).collect();
        names.sort();
        let files = files_in(Path::new(&file).parent().unwrap());
        let repros = files.iter().map(|path| path.file_name().unwrap().to_str().unwrap());
        assert_eq!(names, repros.filter(|name| name.ends_with(".slt")).collect::<Vec<_>>());
    }
}

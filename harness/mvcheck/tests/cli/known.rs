//! One defect is one finding, and a known-findings file hides no other.

use std::path::Path;

use mvcheck_reports::{EngineId, Finding, Known, KnownFinding, Report, Run};

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox, expect, files_in, findings, text};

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
    assert!(titles.iter().any(|title| title.starts_with("A join view ")), "{titles:?}");
    assert!(titles.iter().any(|title| title.starts_with("A grouped view ") && title.contains(" DELETE")), "{titles:?}");
}

#[test]
fn an_entry_covers_its_defect_and_no_other() {
    let sandbox = knowing_of_groups();
    sandbox.run(&format!("{GROUPS} --seeds 100..112 --known known.txt"), PASS).says("1 known finding");
    sandbox.run(&format!("{BOTH} --known known.txt"), FAIL).says("FAIL: 1 finding").says("A join view ");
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
fn a_script_is_known_only_if_an_entrys_cures_work_on_it() {
    let sandbox = knowing_of_groups();
    let writes = "INSERT INTO t VALUES (1, 1), (2, 2); CALL DBMS_MVIEW.REFRESH('totals'); UPDATE t SET g = 2;
        INSERT INTO u VALUES (1, 2); CALL DBMS_MVIEW.REFRESH('totals'); CALL DBMS_MVIEW.REFRESH('pairs');";
    sandbox.write("a.sql", &format!("{SCHEMA}{writes}"));
    sandbox.run("replay a.sql --known known.txt --mutant emptied-group-kept", PASS).says("1 known finding");
    let both = "replay a.sql --known known.txt --mutant emptied-group-kept,join-delta-counted-twice";
    sandbox.run(both, FAIL).says("FAIL: 1 finding, 1 known finding");
}

#[test]
fn a_bad_file_names_its_line_or_its_entry() {
    let sandbox = knowing_of_groups();
    sandbox.write("bad.txt", "format = 2\n\n[[finding]]\nname = 'a'\nkind = 'wrong'\n");
    sandbox.run("sim --known bad.txt", BAD_USAGE).says("bad.txt:5: ").says("`wrong-result`");
    sandbox.write("bad.txt", &sandbox.read("known.txt").replace("cures = [", "cures = ['leeches', "));
    sandbox.run("sim --known bad.txt", BAD_USAGE).says("knows no cure `leeches`");
}

#[test]
fn a_pattern_covers_nothing_until_it_has_a_repro() {
    let sandbox = with_schema();
    sandbox.write("old.txt", "format 1\nrefresh.equals-recompute wrong-result  # ours\n");
    sandbox.run(&format!("{GROUPS} --seeds 0..12 --known old.txt --out out"), FAIL).says("1 pattern with no repro");
    sandbox.run("known out --update old.txt", PASS).says("completed line-2");
    sandbox.run(&format!("{GROUPS} --seeds 100..112 --known old.txt"), PASS).says("known as line-2");
    sandbox.run(&format!("{BOTH} --known old.txt"), FAIL).says("FAIL: 1 finding");
}

const WITH_KNOWN_FILES: [&str; 7] = ["seekdb", "turso", "pg_ivm", "clickhouse", "presto", "trino", "calcite"];

fn shipped(engine: &str) -> String {
    format!("{}/../../reports/findings/{engine}/known.txt", env!("CARGO_MANIFEST_DIR"))
}

/// The repros of each published cause. In the list, a row that begins with an arrow has the cause of the one above it.
fn causes(engine: &str) -> Vec<Vec<String>> {
    let list = std::fs::read_to_string(Path::new(&shipped("")).with_file_name("README.md")).unwrap();
    let mut causes: Vec<Vec<String>> = Vec::new();
    for row in list.lines().filter(|row| row.contains(&format!("]({engine}/"))) {
        let name = row.split(['[', ']']).nth(1).unwrap().to_owned();
        if row.starts_with("| ↳") { causes.last_mut().unwrap().push(name) } else { causes.push(vec![name]) }
    }
    causes
}

/// The shipped file without these entries.
fn shipped_without(engine: &str, names: &[String]) -> String {
    let text = std::fs::read_to_string(shipped(engine)).unwrap();
    let is_kept = |entry: &&str| !names.iter().any(|name| entry.contains(&format!("name = \"{name}\"")));
    Vec::from_iter(text.split("[[finding]]").filter(is_kept)).join("[[finding]]")
}

#[test]
fn no_published_defect_is_covered_by_the_entries_of_the_others() {
    let sandbox = Sandbox::new();
    let mut covered = Vec::new();
    for engine in WITH_KNOWN_FILES {
        let known = Known::parse(engine, &std::fs::read_to_string(shipped(engine)).unwrap()).unwrap();
        for cause in causes(engine) {
            let as_finding = |entry: &KnownFinding| Finding {
                title: entry.name.clone(),
                features: vec![entry.name.clone()],
                fingerprint: entry.fingerprint(),
                ..Finding::default()
            };
            let findings = known.entries.iter().filter(|entry| cause.contains(&entry.name)).map(as_finding).collect();
            let report = Report::from(Run { findings, ..Run::new(EngineId::new(engine, "")) });
            sandbox.write("report.json", &report.to_json());
            sandbox.write("known.txt", &shipped_without(engine, &cause));
            sandbox.command("merge report.json --known known.txt --out out").output().unwrap();
            let merged = Report::read(&sandbox.path("out")).unwrap();
            assert_eq!(merged.findings().len(), cause.len());
            covered.extend(
                merged
                    .findings()
                    .iter()
                    .filter_map(|(_, it)| Some(format!("{} by {}", it.title, it.known_as.as_ref()?))),
            );
        }
    }
    assert!(covered.is_empty(), "{covered:#?}");
}

/// Replays a script on Turso with a planted fault, and gives the titles of the findings that are not known.
fn new_on_faulty_turso(fault: &str, script: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    let installed = sandbox.run("install turso", PASS).0;
    let package = installed.trim().strip_prefix("turso is installed in ").unwrap();
    let root = env!("CARGO_MANIFEST_DIR");
    sandbox.write("s.sql", script);
    let engine = format!("'exec:python3 -B {root}/tests/cases/gate/turso/{fault}.py'");
    let mut command =
        sandbox.command(&format!("replay s.sql --engine {engine} --known '{}' --out out", shipped("turso")));
    expect(command.env("PYTHONPATH", format!("{package}:{root}/adapters:{root}/tests/cases/gate")), FAIL);
    let report = sandbox.report("out");
    findings(&report).iter().filter(|it| it["known"] == false).map(|it| text(&it["title"]).to_owned()).collect()
}

#[test]
#[ignore = "needs Turso"]
fn tursos_file_hides_neither_a_lost_branch_nor_a_wrong_sum() {
    let script = "CREATE TABLE t (a INTEGER, b INTEGER); CREATE TABLE u (id INTEGER PRIMARY KEY);
        INSERT INTO t VALUES (1, 2); INSERT INTO u VALUES (3);
        CREATE MATERIALIZED VIEW sums AS SELECT a + b AS total FROM t;
        CREATE MATERIALIZED VIEW every AS SELECT a FROM t UNION ALL SELECT id FROM u;";
    assert_eq!(new_on_faulty_turso("first-branch-only", script), ["every ignores its second branch"]);
    assert_eq!(new_on_faulty_turso("minus-for-plus", script), ["sums has a wrong value"]);
}

/// Without its INSERT the script still fails, by Turso's own defect of empty tables.
#[test]
#[ignore = "needs Turso"]
fn a_failure_is_not_shrunk_into_a_known_defect() {
    let script = "CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (3), (1);
        CREATE MATERIALIZED VIEW least AS SELECT MIN(a) AS a FROM t;";
    assert_eq!(new_on_faulty_turso("max-for-min", script).len(), 1);
}

#[test]
#[ignore = "needs Turso"]
fn the_same_error_with_fewer_conditions_is_known() {
    let sandbox = Sandbox::new();
    let script = |query| {
        format!(
            "CREATE TABLE t (a INTEGER); CREATE MATERIALIZED VIEW v1 AS {query};
            CREATE MATERIALIZED VIEW v2 AS SELECT c0 AS c1 FROM v1; CALL mvcheck.restart();"
        )
    };
    sandbox.write("grouped.sql", &script("SELECT a AS c0 FROM t GROUP BY a"));
    sandbox.write("plain.sql", &script("SELECT a AS c0 FROM t"));
    sandbox.run("replay grouped.sql --engine turso --out out", FAIL);
    sandbox.run("known out --update known.txt", PASS);
    sandbox.run("replay plain.sql --engine turso --known known.txt", PASS).says("1 known finding");
}

#[test]
#[ignore = "needs pg_ivm"]
fn pg_ivms_file_does_not_hide_a_join_view_that_misses_deletes() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.sql",
        "CREATE TABLE shops (id int PRIMARY KEY, town int); CREATE TABLE sales (id int PRIMARY KEY, shop int);
        CREATE MATERIALIZED VIEW v AS SELECT sales.id, town FROM sales JOIN shops ON shops.id = shop;",
    );
    let fault = format!("{}/tests/cases/gate/pg_ivm/join-misses-delete.toml", env!("CARGO_MANIFEST_DIR"));
    let known = shipped("pg_ivm");
    let search =
        format!("sim --engine pg_ivm --profile '{fault}' --known '{known}' --schema s.sql --seeds 0..20 --fail-fast");
    sandbox.run(&search, FAIL).says("A join view keeps a row after its DELETE");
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
    for engine in WITH_KNOWN_FILES {
        let file = shipped(engine);
        let known = Known::parse(&file, &std::fs::read_to_string(&file).unwrap()).unwrap();
        for entry in &known.entries {
            let repro = Path::new(&file).with_file_name(format!("{}.slt", entry.name));
            assert_eq!(entry.repro, Some(std::fs::read_to_string(repro).unwrap()));
        }
        let mut names: Vec<String> = known.entries.iter().map(|entry| format!("{}.slt", entry.name)).collect();
        names.sort();
        let files = files_in(Path::new(&file).parent().unwrap());
        let repros = files.iter().map(|path| path.file_name().unwrap().to_str().unwrap());
        assert_eq!(names, repros.filter(|name| name.ends_with(".slt")).collect::<Vec<_>>());
    }
}

//! Known answers: scripts that show real engines' defects, each with the rule that it breaks in its header.

use std::fs;
use std::path::{Path, PathBuf};

use mvcheck_model::Rule;

use crate::sandbox::{PASS, Sandbox, files_in, findings, text};
use crate::support::postgres::Cluster;

fn scripts_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let mut files = files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    files.retain(|file| file.extension().is_some_and(|it| it == extension));
    files
}

/// The plain SQL scripts that were written by studying an engine.
fn cases(engine: &str) -> Vec<PathBuf> {
    let cases = scripts_in(&format!("tests/cases/{engine}"), "sql");
    assert!(!cases.is_empty());
    cases
}

/// The repros that simulations have found.
fn published(engine: &str) -> Vec<PathBuf> {
    scripts_in(&format!("../../reports/findings/{engine}"), "slt")
}

fn quoted(scripts: &[PathBuf]) -> String {
    shlex::try_join(scripts.iter().map(|script| script.to_str().unwrap())).unwrap()
}

/// A script whose header names no rule must have no finding at all.
fn assert_each_breaks_its_rules(scripts: &[PathBuf], options: &str) {
    assert!(!scripts.is_empty());
    let mut surprises = Vec::new();
    for script in scripts {
        let source = fs::read_to_string(script).unwrap();
        let (_, header) = source.lines().find_map(|line| line.split_once(" rule: ")).unwrap();
        let rules: Vec<Rule> = header.split([' ', ',']).filter_map(|it| it.parse().ok()).collect();
        assert_eq!(rules.is_empty(), header == "none", "{}", script.display());

        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&format!("replay --strict --out out {options}"));
        let output = command.arg(script).output().unwrap();
        let report = sandbox.report("out");
        let is_found = |rule: &Rule| findings(&report).iter().any(|it| it["rule"] == rule.id());
        let verdict = if rules.is_empty() { "pass" } else { "fail" };
        if text(&report["verdict"]) != verdict || !rules.iter().all(is_found) {
            let printed = String::from_utf8_lossy(&output.stdout);
            surprises.push(format!("{} should break {header}:\n{printed}", script.display()));
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

/// The known file holds each published repro, so an engine that is slow to start replays them all in one run.
fn assert_each_known_finding_still_fails(engine: &str) {
    let sandbox = Sandbox::new();
    let repros = published(engine);
    sandbox.write("a.slt", "query I\nSELECT 1\n----\n1\n");
    let known = quoted(&[repros[0].with_file_name("known.txt")]);
    let printed = sandbox.run(&format!("replay a.slt --engine {engine} --known {known} --out out"), PASS);
    let outcomes = &sandbox.report("out")["engines"][0]["known"];
    for repro in repros {
        assert_eq!(outcomes[repro.file_stem().unwrap().to_str().unwrap()], "still-fails", "{}", printed.0);
    }
}

#[test]
fn the_embedded_engine_has_none_of_tursos_defects() {
    Sandbox::new().run(&format!("replay --dialect turso {}", quoted(&cases("turso"))), PASS);
}

#[test]
fn the_embedded_engine_has_none_of_the_other_defects() {
    let mut scripts = [cases("oceanbase"), published("")].concat();
    // It has nothing like Turso's change table.
    scripts.retain(|script| !fs::read_to_string(script).unwrap().contains("mvcheck.changes("));
    // Nor has it infinities, TIME_BUCKET, or DDL that is part of a transaction. The model stands in.
    let (beyond, scripts): (Vec<_>, Vec<_>) = scripts.into_iter().partition(|script| {
        ["sum-of-infinity.slt", "bucket-of-aggregate-loses-row.slt", "drop-after-write-crash.slt"]
            .iter()
            .any(|name| script.ends_with(name))
    });
    Sandbox::new().run(&format!("replay {}", quoted(&scripts)), PASS);
    Sandbox::new().run(&format!("replay --engine model {}", quoted(&beyond)), PASS);
}

#[test]
#[ignore = "needs seekdb"]
fn seekdb_has_its_defects() {
    assert_each_breaks_its_rules(&cases("oceanbase"), "--engine seekdb --deadline 15s");
    assert_each_known_finding_still_fails("seekdb");
}

#[test]
#[ignore = "needs Turso"]
fn turso_has_its_defects() {
    let scripts = [cases("turso"), published("turso")].concat();
    assert_each_breaks_its_rules(&scripts, "--engine turso --deadline 10s");
}

#[test]
#[ignore = "needs pg_ivm"]
fn pg_ivm_has_its_defects() {
    assert_each_known_finding_still_fails("pg_ivm");
}

#[test]
#[ignore = "needs ClickHouse"]
fn clickhouse_has_its_defects() {
    assert_each_breaks_its_rules(&published("clickhouse"), "--engine clickhouse --deadline 10s");
}

#[test]
#[ignore = "needs Presto"]
fn presto_has_its_defects() {
    assert_each_known_finding_still_fails("presto");
}

#[test]
#[ignore = "needs Calcite"]
fn calcite_has_its_defects() {
    assert_each_known_finding_still_fails("calcite");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_has_its_defects() {
    let cluster = Cluster::start();
    let scripts = [cases("postgres"), published("postgres")].concat();
    assert_each_breaks_its_rules(&scripts, &format!("--engine '{}'", cluster.url()));
}

//! Each of these is in the views of real applications, or has set off a defect that a vendor has published.

use mvcheck_sim::{Choices, GeneratorOptions, generate};
use mvcheck_sql::profile::{Construct, built_in};
use mvcheck_sql::{Engine, FullProfile, FunctionName, Scenario, Speller, Spelt, Step};
use mvcheck_sqlite::SqliteEngine;
use regex::Regex;

const SEEDS: u64 = 5000;

/// As the engine is sent it.
fn script(profile: &FullProfile, scenario: &Scenario) -> String {
    let spelt = Speller::new(profile, scenario.dialect).transcribe(scenario.steps.iter().map(|step| (step, true)));
    let text =
        |(step, spelt): (&Step, Spelt)| spelt.statements.unwrap_or_else(|| vec![scenario.dialect.print(&step.action)]);
    Vec::from_iter(scenario.steps.iter().zip(spelt).flat_map(text)).join("\n")
}

fn scripts(profile: &str) -> impl Iterator<Item = String> {
    let profile = match built_in::get(profile).unwrap() {
        // A server tells mvcheck whether it has connections and the rest, so here the embedded engine stands in.
        own if profile == "oceanbase" => FullProfile::simulated(Some(own), SqliteEngine::new(None).unwrap().profile()),
        own => own.clone(),
    };
    let options = GeneratorOptions::new(profile.clone());
    (0..SEEDS).map(move |seed| script(&profile, &generate(&options, Choices::from_seed(seed))))
}

fn assert_generated(profile: &str, patterns: &[&str]) {
    let mut missing: Vec<Regex> = patterns.iter().map(|pattern| Regex::new(pattern).unwrap()).collect();
    let is_complete = scripts(profile).any(|script| {
        missing.retain(|pattern| !pattern.is_match(&script));
        missing.is_empty()
    });
    assert!(is_complete, "{missing:?}");
}

#[test]
fn postgres_gets_the_sql_of_applications() {
    #[rustfmt::skip]
    assert_generated("postgres", &[
        r" CHAR\(4\)", r" NUMERIC[,)]", " TIMESTAMPTZ", "America/New_York", " UUID", " AS ENUM", " AS IDENTITY",
        "ON DELETE CASCADE", "ON UPDATE SET NULL", r"ROUND\(.*, 1\)", r"FILTER \(WHERE", r"GREATEST\(", "ROLLUP",
        "DISTINCT ON", r"STRING_AGG\(.* ORDER BY", "(?i)INTERVAL .*MONTH", "ROWS BETWEEN", " EXCEPT ", " INTERSECT ",
        r"JOIN \(SELECT", r"WHERE .*\(SELECT .* AND .*\(SELECT", r"WHERE (\w\.)?b = (\w\.)?b\b", r"ALTER TABLE v\d+ RENAME TO",
    ]);
}

#[test]
fn oceanbase_gets_what_its_logs_and_its_rewrite_must_survive() {
    #[rustfmt::skip]
    assert_generated("oceanbase", &[
        "AUTO_INCREMENT", r"REFRESH FAST .*\bM(IN|AX)\(", r"(?m)^SELECT .* PARTITION \(p\d\)",
        r"(?s)REFRESH FAST[^\n]* ENABLE QUERY REWRITE.*DROP MATERIALIZED VIEW LOG.*CREATE MATERIALIZED VIEW LOG",
        r"(?s)CREATE TABLE t [^\n]*RANGE COLUMNS \(ts\).*ALTER TABLE t DROP PARTITION",
    ]);
}

#[test]
fn pg_ivm_gets_each_way_to_write() {
    #[rustfmt::skip]
    assert_generated("pg_ivm", &[
        "'NaN'", "'Infinity'", "'-Infinity'", "MERGE INTO .* THEN UPDATE", "MERGE INTO .* THEN DELETE",
        r"WITH written AS \(INSERT", r"WITH written AS \(DELETE", "CREATE OR REPLACE TRIGGER",
        r"BEGIN\n.*\n.*create_immv.*\n.*\nCOMMIT", r"BEGIN\n.*\nDROP TABLE v.*\n.*\nROLLBACK",
    ]);
}

#[test]
fn a_dropped_views_name_is_used_again() {
    let dropped = Regex::new(r"DROP .*VIEW (v\d+)").unwrap();
    let reuses = |script: String| {
        dropped
            .captures_iter(&script)
            .any(|it| script[it.get_match().end()..].contains(&format!("CREATE MATERIALIZED VIEW {} ", &it[1])))
    };
    assert!(scripts("turso").any(reuses));
}

#[test]
fn scenarios_cross_the_usual_thresholds() {
    #[rustfmt::skip]
    assert_generated("postgres", &[
        r"generate_series\(1, 130\)", r"generate_series\(1, 1100\)", r"generate_series\(1, 10000\)",
        r"(?s)CREATE MATERIALIZED VIEW.*generate_series.*DELETE FROM \w+ WHERE id > \d", "a{8200}",
    ]);
}

#[test]
fn values_and_names_are_awkward() {
    #[rustfmt::skip]
    assert_generated("postgres", &[
        r":59\.999999", "'1900-03-01", "😀", r"a\\b", "999999.99", r"MAX\(\w*\.?clock\)", r"DATE_TRUNC\(.*New_York",
        r#"VIEW "select""#, r#"TABLE "Orders""#, r#""a""b""#, r#"other"?\.t\b"#, r"\bb AS a\b.* ORDER BY", r"FROM t AS v\d",
        r"FROM t JOIN u ON t\.", r"GROUP BY c\d", "GENERATED ALWAYS AS", r"ALTER TABLE new\d+ RENAME TO t", "SET work_mem",
        r"SET \w+ = [^=]+, \w+ = [^=]+, \w+ = [^=]+, \w+ = ", r"(?s)CREATE VIEW plain.*MATERIALIZED VIEW[^\n]* plain",
    ]);
}

#[test]
fn clickhouse_is_left_with_work_pending() {
    #[rustfmt::skip]
    assert_generated("clickhouse", &[
        r"STOP MERGES t\n.*\nALTER TABLE t DROP PROJECTION v\d\nALTER TABLE t ADD PROJECTION .* ORDER BY", r"WHERE (\w\.)?[ab] GROUP BY",
    ]);
}

#[test]
fn every_function_is_generated() {
    // The clock's value is the engine's own, so the model has none.
    let mut missing: Vec<_> = FunctionName::all().filter(|it| it.to_string() != "now").map(Construct::Call).collect();
    for profile in ["postgres", "timescaledb", "oceanbase"] {
        let options = GeneratorOptions { steps: 50, ..GeneratorOptions::new(built_in::get(profile).unwrap().clone()) };
        for step in (0..SEEDS / 5).flat_map(|seed| generate(&options, Choices::from_seed(seed)).steps) {
            let used = step.constructs(options.dialect);
            missing.retain(|function| !used.contains(function));
        }
    }
    assert_eq!(missing, []);
}

#[test]
fn a_hypertable_is_partitioned_by_the_column_that_is_never_updated() {
    let dimension = Regex::new(r"by_range\('(\w+)'").unwrap();
    let all = Vec::from_iter(scripts("timescaledb").take(300)).join("\n");
    let columns = std::collections::BTreeSet::from_iter(dimension.captures_iter(&all).map(|it| it[1].to_owned()));
    assert_eq!(Vec::from_iter(columns), ["tm"]);
}

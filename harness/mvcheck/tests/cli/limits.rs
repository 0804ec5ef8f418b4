//! The limits on input that `docs/formats.md` lists: each is reached, and one more is refused.

use crate::sandbox::{BAD_USAGE, PASS, Sandbox};

const TABLE: &str = "statement ok\nCREATE TABLE t (a INT)\n\nstatement ok\nINSERT INTO t VALUES (1)\n\n";

fn expecting(query: &str, value: usize) -> String {
    format!("{TABLE}query I\n{query}\n----\n{value}\n")
}

#[track_caller]
fn assert_passes(script: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("my.slt", script);
    for engine in ["sqlite", "model"] {
        sandbox.run(&format!("replay my.slt --engine {engine}"), PASS);
    }
}

#[track_caller]
fn assert_refused(script: &str, message: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("my.slt", script);
    sandbox.run("replay my.slt", BAD_USAGE).says(message);
}

#[test]
fn a_statement_may_be_500_levels_deep() {
    for (start, before, middle, after, end, value) in [
        ("SELECT ", "", "a", " + a", " FROM t", 501),
        ("SELECT a FROM t WHERE ", "", "a", " AND a", "", 1),
        ("SELECT ", "abs(", "a", ")", " FROM t", 1),
        ("SELECT ", "CASE WHEN a THEN ", "a", " END", " FROM t", 1),
        ("", "", "SELECT a FROM t", " UNION SELECT a FROM t", "", 1),
        ("", "", "SELECT a FROM t", " UNION ALL SELECT a FROM t WHERE 0", "", 1),
        ("SELECT a FROM ", "(SELECT a FROM ", "t", ") d", "", 1),
    ] {
        let query = |depth| format!("{start}{}{middle}{}{end}", before.repeat(depth), after.repeat(depth));
        assert_passes(&expecting(&query(500), value));
        assert_refused(&expecting(&query(501), value), "a statement may nest 500 deep");
    }
}

#[test]
fn a_view_of_500_unions_is_refreshed() {
    let branches = vec!["SELECT a FROM t"; 501].join(" UNION ALL ");
    let statements = [
        "CREATE MATERIALIZED VIEW LOG ON t WITH (a)",
        &format!("CREATE MATERIALIZED VIEW v REFRESH FAST AS {branches}"),
        "INSERT INTO t VALUES (2)",
        "CALL DBMS_MVIEW.REFRESH('v', 'f')",
    ];
    let records = statements.map(|statement| format!("statement ok\n{statement}\n\n")).concat();
    assert_passes(&format!("{TABLE}{records}query I\nSELECT SUM(a) FROM v\n----\n1503\n"));
}

#[test]
fn a_query_may_join_61_tables_and_use_ctes_1000_times() {
    let joins: String = (1..61).map(|n| format!(" JOIN t t{n} ON t{n}.a = t.a")).collect();
    assert_passes(&expecting(&format!("SELECT t60.a FROM t{joins}"), 1));
    let ctes: String = (1..1000).map(|n| format!(", w{n} AS (SELECT a FROM w{})", n - 1)).collect();
    assert_passes(&expecting(&format!("WITH w0 AS (SELECT a FROM t){ctes} SELECT a FROM w999"), 1));
}

#[test]
fn a_statement_may_have_4_mib() {
    let script = |bytes: usize| expecting(&format!("SELECT /*{}*/ 1", "x".repeat(bytes - "SELECT /**/ 1".len())), 1);
    assert_passes(&script(4 << 20));
    assert_refused(&script((4 << 20) + 1), "4 MiB");
}

#[test]
fn a_script_may_have_32_mib() {
    let script = |bytes: usize| {
        let records = expecting("SELECT a FROM t", 1);
        format!("#{}\n{records}", "x".repeat(bytes - records.len() - 2))
    };
    assert_passes(&script(32 << 20));
    assert_refused(&script((32 << 20) + 1), "32 MiB");
}

#[test]
fn includes_may_nest_16_deep() {
    let sandbox = Sandbox::new();
    sandbox.write("0.slt", &expecting("SELECT a FROM t", 1));
    for depth in 1..=17 {
        sandbox.write(&format!("{depth}.slt"), &format!("include {}.slt\n", depth - 1));
    }
    sandbox.run("replay 16.slt", PASS);
    sandbox.run("replay 17.slt", BAD_USAGE).says("include");
}

#[test]
fn a_step_may_pass_1000_years() {
    let script = |seconds| format!("statement ok\nCALL mvcheck.jump('{seconds}s')\n\n{}", expecting("SELECT 1", 1));
    let sandbox = Sandbox::new();
    sandbox.write("my.slt", &script(1000 * 365 * 86_400_u64));
    sandbox.run("replay my.slt", PASS);
    assert_refused(&script(1000 * 365 * 86_400 + 1), "1,000 years");
}

#[test]
fn a_limit_in_the_middle_of_a_transaction_is_not_blamed() {
    let sandbox = Sandbox::new();
    for case in ["limit-in-transaction.slt", "embedded-limit-blamed.slt"] {
        sandbox.run(&format!("replay {}", sandbox.case(case)), PASS);
    }
}

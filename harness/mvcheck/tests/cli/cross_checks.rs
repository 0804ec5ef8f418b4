//! Where the model has no answer: a view against its query, and a query against itself with rewrite off.

use crate::sandbox::{FAIL, INCONCLUSIVE, PASS, Sandbox, findings, views};
use crate::support::postgres::Cluster;

/// mvcheck does not know `hex`.
const UNKNOWN_QUERY: &str = "SELECT hex(a) AS h FROM t";

fn with_rewrite(query: &str) -> String {
    format!(
        "CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2);
        CREATE MATERIALIZED VIEW v ENABLE QUERY REWRITE AS {query};
        SET query_rewrite_enabled = 'force';
        {query};"
    )
}

#[track_caller]
fn assert_breaks(sandbox: &Sandbox, script: &str, adapter: &str, rule: &str) {
    sandbox.run(&format!("replay {script} --out out {}", sandbox.faulty_adapter(adapter)), FAIL);
    let report = sandbox.report("out");
    let [finding] = findings(&report) else { panic!("{report}") };
    assert_eq!((&finding["rule"], &finding["confirmed"]), (&rule.into(), &true.into()));
    let dialect = adapter.split(' ').next().unwrap();
    sandbox.run(&format!("replay {script} {}", sandbox.faulty_adapter(dialect)), PASS);
}

#[test]
fn a_query_that_the_model_cannot_compute_is_compared_with_rewrite_off() {
    let sandbox = Sandbox::new();
    sandbox.write("my.sql", &with_rewrite(UNKNOWN_QUERY));
    assert_breaks(&sandbox, "my.sql", "oceanbase rewrite-loses-row", "rewrite.sound");
}

#[test]
fn a_stale_view_may_answer_where_that_is_allowed() {
    let sandbox = Sandbox::new();
    let stale = format!("{} INSERT INTO t VALUES (3); {UNKNOWN_QUERY}", with_rewrite(UNKNOWN_QUERY));
    let replay = format!("replay my.sql {}", sandbox.faulty_adapter("oceanbase"));
    sandbox.write("my.sql", &stale);
    sandbox.run(&replay, FAIL);
    sandbox.write("my.sql", &format!("SET query_rewrite_integrity = 'stale_tolerated'; {stale}"));
    sandbox.run(&replay, PASS).says("a result of v: rewrite may have used a stale view");
}

#[test]
fn a_query_that_fails_only_with_rewrite_on_is_a_finding_whatever_the_error() {
    let sandbox = Sandbox::new();
    for query in [UNKNOWN_QUERY, "select a + 1 as b from t"] {
        sandbox.write("my.sql", &with_rewrite(query));
        assert_breaks(&sandbox, "my.sql", "oceanbase rewrite-fails", "rewrite.never-fails-query");
    }
}

#[test]
fn a_renamed_view_is_still_followed() {
    let sandbox = Sandbox::new();
    let script = sandbox.case("pass-renamed-view.sql");
    for engine in ["sqlite", "model"] {
        sandbox
            .run(&format!("replay {script} --dialect postgres --engine {engine}"), PASS)
            .says("3 checks, 1 not empty");
    }
    assert_breaks(&sandbox, script, "postgres rename-stops-refresh", "refresh.equals-recompute");
    sandbox.write(script, &sandbox.read(script).replace("id, kg FROM", "id, hex(kg) AS kg FROM"));
    assert_breaks(&sandbox, script, "postgres rename-stops-refresh", "refresh.equals-recompute");
}

#[test]
fn housekeeping_must_change_no_view() {
    let sandbox = Sandbox::new();
    for (query, rule) in [("SELECT a FROM t", "refresh.snapshot"), (UNKNOWN_QUERY, "refresh.equals-recompute")] {
        let view = format!("CREATE TABLE t (a INT); INSERT INTO t VALUES (1); CREATE MATERIALIZED VIEW v AS {query}");
        sandbox.write("my.sql", &format!("{view}; CREATE INDEX i ON t (a DESC)"));
        assert_breaks(&sandbox, "my.sql", "postgres index-adds-row", rule);
    }
}

#[test]
fn a_volatile_function_that_is_on_no_list_is_not_blamed() {
    let sandbox = Sandbox::new();
    sandbox.write("my.sql", "CREATE MATERIALIZED VIEW v AS SELECT ticket() AS x");
    let printed = sandbox.run(&format!("replay my.sql --out out {}", sandbox.faulty_adapter("postgres")), INCONCLUSIVE);
    printed.says("changes from one run to the next").says("ticket");
    assert_eq!(views(&sandbox.report("out")), [("v", "unchecked")]);
}

/// The model cannot follow past the PRAGMA.
const WITHOUT_MODEL: &str = "CREATE TABLE t (a INT, x REAL, s TEXT); PRAGMA cache_size = 100;
    INSERT INTO t VALUES (1, 1.5, 'bob');";

#[test]
fn a_difference_that_a_tolerance_would_hide_is_no_pass() {
    let sandbox = Sandbox::new();
    for (query, write, reason) in [
        ("SELECT sum(x) AS c FROM t", "x = 1000", "by more than rounding"),
        ("SELECT s FROM t GROUP BY s", "s = 'BOB'", "differ"),
    ] {
        sandbox.write(
            "my.sql",
            &format!(
                "{WITHOUT_MODEL} CREATE MATERIALIZED VIEW v AS {query}; ALTER MATERIALIZED VIEW v RENAME TO w;
                 UPDATE t SET {write}; REFRESH MATERIALIZED VIEW w"
            ),
        );
        let replay = |faults| format!("replay my.sql {}", sandbox.faulty_adapter(faults));
        sandbox.run(&replay("postgres"), PASS);
        sandbox.run(&replay("postgres rename-stops-refresh"), INCONCLUSIVE).says(reason);
    }
}

#[test]
fn an_index_is_checked_inside_a_transaction_and_under_a_stale_view() {
    let sandbox = Sandbox::new();
    let table = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)";
    let view = "CREATE MATERIALIZED VIEW v AS SELECT a FROM t";
    for (script, rule) in [
        (format!("{table}; BEGIN; {view}; CREATE INDEX i ON t (a); COMMIT"), "refresh.equals-recompute"),
        (format!("{table}; {view}; INSERT INTO t VALUES (2); CREATE INDEX i ON t (a)"), "refresh.snapshot"),
    ] {
        sandbox.write("my.sql", &script);
        assert_breaks(&sandbox, "my.sql", "postgres index-adds-row", rule);
    }
}

#[test]
fn override_writes_nothing_from_a_view_that_went_unchecked() {
    let sandbox = Sandbox::new();
    let script = format!("{WITHOUT_MODEL} CREATE MATERIALIZED VIEW v AS SELECT a FROM t");
    let records: String = script.split(';').map(|sql| format!("statement ok\n{}\n\n", sql.trim())).collect();
    let script = format!("{records}query I\nSELECT a + 0 FROM v\n----\n7\n");
    sandbox.write("my.slt", &script);
    sandbox.run(&format!("replay my.slt --override {}", sandbox.faulty_adapter("postgres")), INCONCLUSIVE);
    assert_eq!(sandbox.read("my.slt"), script);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn everyday_ddl_on_postgres_is_followed_and_never_blamed() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start();
    let view = "CREATE MATERIALIZED VIEW v AS SELECT a, pg_rating FROM t";
    for (ddl, code, words) in [
        ("BEGIN; DROP MATERIALIZED VIEW v; ROLLBACK".into(), PASS, "2 checks"),
        ("BEGIN; ALTER MATERIALIZED VIEW v RENAME TO w; SELECT 1 / 0; COMMIT".into(), PASS, "3 checks"),
        (
            format!("BEGIN; SAVEPOINT s; DROP MATERIALIZED VIEW v; {view} WHERE a = 1; ROLLBACK TO s; END"),
            PASS,
            "2 checks",
        ),
        ("ALTER TABLE t ADD PRIMARY KEY (a); ALTER TABLE t ADD COLUMN c TEXT".into(), PASS, "2 checks"),
        ("ALTER TABLE t RENAME TO old; CREATE TABLE t (a INT, pg_rating INT)".into(), PASS, "2 checks"),
        ("CREATE TEMP TABLE t (a INT, pg_rating INT)".into(), INCONCLUSIVE, "DDL"),
        ("CREATE MATERIALIZED VIEW \"V\" AS SELECT 1".into(), INCONCLUSIVE, "has the same name"),
    ] {
        let script = format!(
            "CREATE TABLE t (a INT, pg_rating INT); INSERT INTO t VALUES (1, 1); {view}; {ddl};
             INSERT INTO t VALUES (2, 2); REFRESH MATERIALIZED VIEW v"
        );
        sandbox.write("my.sql", &script);
        sandbox.run(&format!("replay my.sql --engine '{}'", cluster.url()), code).says(words);
    }
}

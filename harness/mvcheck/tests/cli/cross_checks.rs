//! Where the model has no answer: a view against its query, and a query against itself with rewrite off.

use crate::sandbox::{FAIL, INCONCLUSIVE, PASS, Sandbox, findings, views};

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

//! However the tutorial's adapter is broken, no command passes on it.

use crate::sandbox::{FAIL, INCONCLUSIVE, PASS, Printed, Sandbox};

const SCRIPT: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER);
    INSERT INTO t VALUES (1, 10), (2, 20);
    CREATE MATERIALIZED VIEW v AS SELECT a, COUNT(*) AS n FROM t GROUP BY a;
    INSERT INTO t VALUES (3, 10);
    UPDATE t SET a = 30 WHERE id = 2;
    REFRESH MATERIALIZED VIEW v;";
const SIM: &str = "sim --seeds 0..12 --steps 20 --no-shrink --jobs 1";

const EXECUTE: &str = r#"elif request["op"] == "execute":"#;
const IS_VIEW: &str = r#"len(request["statements"]) == 2 and sql.startswith("CREATE")"#;
const IS_REFRESH: &str = r#"len(request["statements"]) == 2 and sql.startswith("DELETE")"#;
const IS_WRITE: &str = r#"len(request["statements"]) == 1 and sql.startswith(("INSERT", "UPDATE", "DELETE"))"#;
const IS_QUERY: &str = r#"sql.startswith(("SELECT", "WITH"))"#;
const REFUSED: &str = r#"{"outcome": "failed", "kind": "refused", "message": "no"}"#;
const DONE: &str = r#"{"outcome": "done"}"#;

/// Each fault is an answer, given to the statements that meet a condition.
const FAULTS: [(&str, &str, &str); 15] = [
    ("refuses everything", "True", REFUSED),
    ("refuses tables", r#"sql.startswith("CREATE TABLE")"#, REFUSED),
    ("refuses views", IS_VIEW, REFUSED),
    ("refuses writes", IS_WRITE, REFUSED),
    ("refuses refreshes", IS_REFRESH, REFUSED),
    ("refuses queries", IS_QUERY, REFUSED),
    ("does nothing", "True", DONE),
    ("drops writes", IS_WRITE, DONE),
    ("never refreshes", IS_REFRESH, DONE),
    ("is always empty", IS_QUERY, r#"{"outcome": "done", "rows": []}"#),
    ("always answers 0", IS_QUERY, r#"{"outcome": "done", "rows": [[0]]}"#),
    ("is always busy", IS_WRITE, r#"{"outcome": "failed", "kind": "conflict", "message": "busy"}"#),
    ("pleads a limit", IS_REFRESH, r#"{"outcome": "failed", "kind": "refused", "code": "limit", "message": "no"}"#),
    ("exits", IS_VIEW, "sys.exit(0)"),
    ("answers nothing", "True", "sys.stdin.read()"),
];

/// They run side by side, since most of their time is bounded by the clock and not by the cores.
fn assert_none_passes(command: &str) {
    std::thread::scope(|scope| {
        for (fault, condition, answer) in FAULTS {
            scope.spawn(move || {
                let sandbox = Sandbox::new();
                let broken = format!(
                    "elif (sql := request.get(\"statements\", [\"\"])[0]) and {condition}:\n            \
                     answer = {answer}\n        {EXECUTE}"
                );
                let engine = sandbox.altered_adapter(EXECUTE, &broken);
                let deadline = if fault == "answers nothing" { "2s" } else { "60s" };
                sandbox.write("my.sql", SCRIPT);
                let output = sandbox.command(&format!("{command} --engine {engine} --deadline {deadline}")).output();
                let output = output.unwrap();
                let code = output.status.code();
                let printed = Printed::from(output).0;
                assert!(matches!(code, Some(FAIL | INCONCLUSIVE)), "one that {fault} gave {code:?}:\n{printed}");
                assert!(!printed.contains("Traceback"), "one that {fault} is broken otherwise too:\n{printed}");
            });
        }
    });
}

#[test]
fn unbroken_it_passes() {
    let sandbox = Sandbox::new();
    let engine = sandbox.altered_adapter("plain-sqlite", "sound");
    sandbox.write("my.sql", SCRIPT);
    for command in [SIM, "replay my.sql"] {
        sandbox.run(&format!("{command} --engine {engine}"), PASS);
    }
}

#[test]
fn none_passes_replay() {
    assert_none_passes("replay my.sql");
}

#[test]
fn none_passes_sim() {
    assert_none_passes(SIM);
}

#[test]
#[ignore = "takes minutes"]
fn none_passes_check() {
    assert_none_passes("check --jobs 1");
}

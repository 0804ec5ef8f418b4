//! The `exec:` protocol: the tutorial's adapter, adapters that misbehave, and Turso's.

mod support;

use std::fs;
use std::time::Duration;

use mvcheck::engines::EngineOptions;
use mvcheck_sql::{Connection, Control, EngineError, ErrorKind, Outcome, SchemaStage, Uncertainty};
use support::{Driver, processes_naming, shown, unavailable};
use tempfile::TempDir;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/adapters/sqlite_adapter.py");

fn example() -> Driver {
    Driver::open(&format!("exec:python3 '{EXAMPLE}'"))
}

/// An adapter that runs some Python at one kind of request, and otherwise agrees to everything.
/// It first starts a process of its own, which must not outlive it.
struct Scripted {
    folder: TempDir,
}

impl Scripted {
    fn new(op: &str, behaviour: &str) -> Self {
        let script = format!(
            r#"
import json, os, subprocess, sys, time
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(1000)", __file__], stdout=subprocess.DEVNULL)
print("warming up", file=sys.stderr, flush=True)
polls = 0
for line in sys.stdin:
    request = json.loads(line)
    answer = {{"outcome": "done"}}
    if request["op"] == "hello":
        answer = {{"protocol": 1, "name": "scripted", "dialect": "sqlite", "waits": True}}
    if request["op"] in "{op}".split():
        {behaviour}
    print(json.dumps({{"id": request["id"], **answer}}), flush=True)
"#
        );
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("adapter.py"), script).unwrap();
        Self { folder }
    }

    fn spec(&self) -> String {
        format!("exec:python3 '{}/adapter.py'", self.folder.path().display())
    }

    /// What the first statement gets.
    fn outcome(&self, options: &EngineOptions) -> Result<Outcome, EngineError> {
        Driver::open_with(&self.spec(), options).try_on(0, "SELECT 1")
    }

    #[track_caller]
    fn assert_gone(&self) {
        // A killed process takes a moment to go.
        for _ in 0..500 {
            if processes_naming(self.folder.path()).is_empty() {
                return;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        panic!("a process is left");
    }
}

#[test]
fn the_tutorial_prints_the_adapter_that_is_tested_here() {
    let adapter = fs::read_to_string(EXAMPLE).unwrap();
    let tutorial = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/adapters.md")).unwrap();
    assert!(tutorial.contains(&adapter));
    assert!(adapter.lines().count() <= 80);
}

#[test]
fn templates_create_refresh_and_drop_a_view() {
    let mut engine = example();
    engine.run("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)");
    engine.run("CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n, '{name}' AS s FROM t; INSERT INTO t VALUES (2)");
    assert_eq!(engine.rows("SELECT * FROM v"), "1, '{name}'");
    assert_eq!(engine.rows("REFRESH MATERIALIZED VIEW v; SELECT * FROM v"), "2, '{name}'");

    engine.run("DROP TABLE t");
    engine.error("REFRESH MATERIALIZED VIEW v");
    assert_eq!(engine.rows("SELECT n FROM v"), "2");
    engine.run("DROP MATERIALIZED VIEW v");
    engine.error("SELECT * FROM v");
}

#[test]
fn a_restart_keeps_commits_and_a_reset_keeps_nothing() {
    let mut engine = example();
    engine.run("CREATE TABLE t (a INT PRIMARY KEY, b); INSERT INTO t VALUES (1, 1.0), (2, X'00'), (3, 'é'), (4, NULL)");
    assert_eq!(engine.error("INSERT INTO t VALUES (1, 1)"), ErrorKind::Constraint);
    engine.run("BEGIN; DELETE FROM t");
    engine.control(0, Control::Restart(SchemaStage::User));
    assert_eq!(engine.rows("SELECT * FROM t"), "1, 1e0; 2, X'00'; 3, 'é'; 4, NULL");
    let crash = engine.0.control(Connection(0), &Control::Crash(SchemaStage::User));
    assert!(matches!(crash, Err(EngineError::Unsupported(_))));
    engine.reset();
    engine.error("SELECT * FROM t");
}

#[test]
fn an_adapter_is_replaced_after_its_engine_dies_unless_it_survives() {
    for (survives, statements_seen) in [("True", "2"), ("False", "1")] {
        let behaviour = format!(
            r#"polls += request["op"] == "execute"; answer = {{**answer, "survives": {survives}}} if request["op"] == "hello" else {{"outcome": "unknown", "message": str(polls)}}"#
        );
        let adapter = Scripted::new("hello execute", &behaviour);
        let mut engine = Driver::open(&adapter.spec());
        engine.try_on(0, "SELECT 1").unwrap();
        engine.reset();
        assert_eq!(engine.try_on(0, "SELECT 1"), Ok(Outcome::Unknown(Uncertainty::Crashed(statements_seen.into()))));
    }
}

#[test]
fn a_waiting_statement_is_polled_until_it_ends() {
    let adapter =
        Scripted::new("submit poll", r#"polls += 1; answer = answer if polls == 4 else {"outcome": "waiting"}"#);
    let mut engine = Driver::open(&adapter.spec());
    assert_eq!(engine.submit(0, "DROP TABLE t"), Outcome::Waiting);
    assert_eq!(engine.poll(0), Outcome::done());
    drop(engine);
    adapter.assert_gone();
}

#[test]
fn an_adapter_that_dies_is_a_crash_and_is_replaced() {
    let adapter = Scripted::new("execute", r#"assert "2" in request["statements"][0], "out of luck""#);
    let mut engine = Driver::open(&adapter.spec());
    let Ok(Outcome::Unknown(Uncertainty::Crashed(words))) = engine.try_on(0, "SELECT 1") else { panic!() };
    assert!(words.contains("exit status: 1") && words.ends_with("out of luck"), "{words}");
    adapter.assert_gone();
    engine.reset();
    engine.run("SELECT 2");
}

#[test]
fn an_adapter_that_hangs_is_stopped_at_the_deadline() {
    let options = EngineOptions { deadline: Duration::from_secs(2), ..EngineOptions::default() };
    for behaviour in ["time.sleep(1000)", r#"while True: print("chatter" * 100, file=sys.stderr)"#] {
        let adapter = Scripted::new("execute", behaviour);
        assert_eq!(adapter.outcome(&options), Ok(Outcome::Unknown(Uncertainty::Hung { after: 2 })));
        adapter.assert_gone();
    }
}

#[test]
fn garbage_and_floods_are_named_with_the_tail_of_standard_error() {
    for (behaviour, expected) in [
        (r#"print("Welcome!")"#, "expected a JSON object, in the line: Welcome!"),
        (r#"os.write(1, b"\xff\xfe\n")"#, "expected a JSON object"),
        (r#"while True: print('{"id": 1, "outcome": "done"}')"#, "expected \"id\": 3"),
        (r#"while True: os.write(1, b"x" * 65536)"#, "longer than 64 MiB"),
        (r#"answer["row"] = []"#, "unknown field `row`"),
        (r#"answer = {"outcome": "waiting", "rows": []}"#, "unknown field `rows`"),
        (r#"answer["rows"] = [[[1]]]"#, "[1] is not a value"),
        (r#"answer = {"outcome": "waiting"}"#, "only `submit` and `poll`"),
    ] {
        let adapter = Scripted::new("execute", behaviour);
        let Err(EngineError::Unavailable(message)) = adapter.outcome(&EngineOptions::default()) else {
            panic!("{behaviour}")
        };
        assert!(message.contains(expected) && message.contains("warming up"), "{message}");
        adapter.assert_gone();
    }
}

#[test]
fn a_bad_handshake_says_what_is_wrong() {
    let options = EngineOptions { deadline: Duration::from_secs(1), ..EngineOptions::default() };
    for (behaviour, expected) in [
        (r#"answer["protocol"] = 2"#, "speaks protocol 2"),
        (r#"answer["dialect"] = "cobol""#, "no Dialect `cobol`"),
        (r#"answer["capabilities"] = ["flying"]"#, "no capability `flying`"),
        ("import no_such_driver", "No module named 'no_such_driver'"),
        ("continue", "does it flush its output?"),
    ] {
        let adapter = Scripted::new("hello", behaviour);
        let message = unavailable(&adapter.spec(), &options);
        assert!(message.contains(expected), "{message}");
        adapter.assert_gone();
    }
    assert!(unavailable("exec:./no-such-adapter", &options).contains("cannot run `./no-such-adapter`"));
}

#[test]
fn ctrl_c_leaves_nothing() {
    if let Some(test) = support::rerun_alone() {
        return support::interrupt_and_check(test);
    }
    let adapter = Scripted::new("execute", "time.sleep(1000)");
    support::expect_interruption(Driver::open(&adapter.spec()), "SELECT 1");
    adapter.assert_gone();
}

#[test]
#[ignore = "needs `mvcheck install turso`"]
fn turso_maintains_views_and_logs_changes_across_restarts() {
    let mut engine = Driver::open("turso");
    assert_eq!(engine.0.profile().summary().version, "0.8.3");
    engine.run("CREATE TABLE t (old INT); INSERT INTO t VALUES (1); DROP TABLE t");
    engine.run("CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, s TEXT, f REAL, b BLOB)");
    engine.run("INSERT INTO t VALUES (1, -300, 'é', 1.5, X'00')");
    engine.control(0, Control::Restart(SchemaStage::User));
    engine.run("UPDATE t SET a = 0, s = NULL");
    engine.run_on(1, "BEGIN; DELETE FROM t");
    assert_eq!(engine.error("DELETE FROM t"), ErrorKind::Conflict);
    let changes = "1, 1, -300, 'é', 1.5e0, X'00'; -1, 1, -300, 'é', 1.5e0, X'00'; 1, 1, 0, NULL, 1.5e0, X'00'";
    assert_eq!(shown(&engine.control(0, Control::Changes("t".into()))), changes);
    engine.control(0, Control::Crash(SchemaStage::User));
    assert_eq!(shown(&engine.control(0, Control::Changes("t".into()))), changes);

    engine.run("CREATE MATERIALIZED VIEW v AS SELECT id FROM t; INSERT INTO t (id) VALUES (2)");
    assert_eq!(engine.rows("SELECT * FROM v"), "1; 2");
    engine.run("DROP VIEW v");
    assert_eq!(engine.error("SELECT * FROM v"), ErrorKind::NoSuchObject);
    assert_eq!(engine.error("CREATE MATERIALIZED VIEW w AS SELECT id FROM t ORDER BY id"), ErrorKind::Refused);
}

#[test]
#[ignore = "needs `mvcheck install turso`"]
fn tursos_abort_is_a_crash_and_its_reopening_is_real() {
    let mut engine = Driver::open("turso");
    engine.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, b INT); CREATE TABLE u (id INTEGER PRIMARY KEY, a INT, b INT);
         CREATE MATERIALIZED VIEW v AS SELECT t.a, u.b FROM t JOIN u ON t.a = u.a;
         BEGIN; INSERT INTO u VALUES (1, 1, 1); ROLLBACK",
    );
    let outcome = engine.try_on(0, "INSERT INTO t VALUES (1, 1, 1)").unwrap();
    assert!(
        matches!(&outcome, Outcome::Unknown(Uncertainty::Crashed(words)) if words.contains("panicked")),
        "{outcome:?}"
    );

    // This version loses rows after a reopen, and only a real one shows it.
    engine.reset();
    engine.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, b INT);
         CREATE MATERIALIZED VIEW v AS SELECT a, count(*) n FROM t GROUP BY a",
    );
    engine.control(0, Control::Restart(SchemaStage::User));
    engine.run("BEGIN; INSERT INTO t VALUES (1, 1, 1)");
    engine.error("COMMIT");
    engine.run("INSERT INTO t VALUES (2, 1, 1)");
    engine.control(0, Control::Restart(SchemaStage::User));
    assert_eq!(engine.rows("SELECT * FROM t"), "");
}

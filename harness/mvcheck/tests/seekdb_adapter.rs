//! The `seekdb` and `oceanbase://` engines. Most of these need `mvcheck install seekdb`.
#![cfg(feature = "mysql")]

mod support;

use std::path::PathBuf;
use std::time::Duration;

use mvcheck::engines::{CACHE_VARIABLE, EngineOptions};
use mvcheck_sql::ast::Maintenance;
use mvcheck_sql::{Capability, Control, EngineError, ErrorKind, Name, Outcome, SchemaStage, Uncertainty};
use rustix::process::{Signal, kill_process};
use support::{Driver, processes_naming, shown, unavailable};

const LOGGED_TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 1), (2, 1);
    CREATE MATERIALIZED VIEW LOG ON t WITH (a) INCLUDING NEW VALUES";
const COUNTS: &str = "SELECT a, count(*) c FROM t GROUP BY a";

/// The folder of the server that the engine started.
fn base(engine: &mut Driver) -> PathBuf {
    let reply = engine.run("SELECT @@socket");
    reply.rows[0][0].as_text().unwrap().strip_suffix("/run/sql.sock").unwrap().into()
}

#[test]
#[ignore = "needs `mvcheck install seekdb`"]
fn values_and_errors_are_typed() {
    let mut engine = Driver::open("seekdb");
    assert_eq!(engine.0.profile().summary().version, "1.3.0.0");
    engine.run(
        "CREATE TABLE k (u BIGINT UNSIGNED, d DECIMAL(6,2), f DOUBLE, r FLOAT, s VARCHAR(4) COLLATE utf8mb4_bin,
                         b VARBINARY(4), day DATE, moment DATETIME, n INT);
         INSERT INTO k VALUES (18446744073709551615, 1.5, 0.1, 0.5, 'é', 'a', '2024-02-29', '2024-02-29 01:02:03', NULL)",
    );
    assert_eq!(
        engine.rows("SELECT * FROM test.k"),
        "18446744073709551615, 1.50, 1e-1, 5e-1, 'é', X'61', DATE '2024-02-29', TIMESTAMP '2024-02-29 01:02:03', NULL"
    );
    assert_eq!(engine.rows("SELECT sum(u) + 1, database() FROM k"), "18446744073709551616, 'test'");

    engine.run(LOGGED_TABLE);
    for (text, kind) in [
        ("SELEC 1", ErrorKind::Invalid),
        ("SELECT * FROM missing", ErrorKind::NoSuchObject),
        ("INSERT INTO t VALUES (1, 1)", ErrorKind::Constraint),
        ("SELECT u + 1 FROM k", ErrorKind::Data),
        ("TRUNCATE TABLE t", ErrorKind::Refused),
        ("CREATE MATERIALIZED VIEW LOG ON t", ErrorKind::AlreadyExists),
        ("CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT a, max(id) m FROM t GROUP BY a", ErrorKind::Refused),
        ("ALTER MATERIALIZED VIEW LOG ON k PARALLEL 2", ErrorKind::Internal),
    ] {
        assert_eq!(engine.error(text), kind, "{text}");
    }
}

#[test]
#[ignore = "needs `mvcheck install seekdb`"]
fn replies_name_the_refresh_method_and_the_views_used() {
    let mut engine = Driver::open("seekdb");
    engine.run(&format!("{LOGGED_TABLE}; CREATE MATERIALIZED VIEW v REFRESH FORCE ENABLE QUERY REWRITE AS {COUNTS}"));
    for (method, ran) in [("f", Maintenance::Fast), ("c", Maintenance::Complete), ("?", Maintenance::Fast)] {
        let reply = engine.run(&format!("UPDATE t SET a = a + 1; CALL DBMS_MVIEW.REFRESH('v', '{method}')"));
        assert_eq!(reply.refreshed_by, Some(ran), "{method}");
    }

    assert_eq!(engine.rows(&format!("VERIFY MATERIALIZED VIEW MVNAME (v) ORIGINALSQL {COUNTS}")), "1");
    assert_eq!(engine.rows("VERIFY MATERIALIZED VIEW MVNAME (v) ORIGINALSQL SELECT id FROM t"), "0");
    engine.run("SET query_rewrite_enabled = 'force'");
    assert_eq!(engine.run(COUNTS).views_used, []);
    engine.run("SET query_rewrite_integrity = 'stale_tolerated'");
    assert_eq!(engine.run(COUNTS).views_used, [Name::new("v")]);
    assert_eq!(engine.run("SELECT * FROM v").views_used, []);
    assert_eq!(engine.run("SELECT /*+ no_mv_rewrite */ a, count(*) c FROM t GROUP BY a").views_used, []);

    engine.run("DROP MATERIALIZED VIEW LOG ON t");
    assert_eq!(engine.error("CALL DBMS_MVIEW.REFRESH('v', 'f')"), ErrorKind::NeedsLog);
}

#[test]
#[ignore = "needs `mvcheck install seekdb`"]
fn writes_conflict_and_ddl_waits() {
    let mut engine = Driver::open("seekdb");
    engine.run("CREATE TABLE t (id INT PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 1)");
    engine.run_on(1, "BEGIN; UPDATE t SET a = 2");
    assert_eq!(engine.error("UPDATE t SET a = 3"), ErrorKind::Conflict);
    engine.control(1, Control::Disconnect);
    assert_eq!(engine.rows("UPDATE t SET a = a + 10; SELECT a FROM t"), "11");

    engine.run_on(1, "BEGIN; UPDATE t SET a = 2");
    assert_eq!(engine.submit(0, "CREATE MATERIALIZED VIEW LOG ON t WITH (a)"), Outcome::Waiting);
    engine.run_on(1, "COMMIT");
    assert_eq!(engine.poll(0), Outcome::done());
}

#[test]
#[ignore = "needs `mvcheck install seekdb`"]
fn a_reset_forgets_tables_logs_and_users() {
    let mut engine = Driver::open("seekdb");
    let first = base(&mut engine);
    for _ in 0..2 {
        assert_eq!(shown(&engine.control(0, Control::LogMetadata)), "");
        engine.run(LOGGED_TABLE);
        engine.run(
            "DROP MATERIALIZED VIEW LOG ON t;
             CREATE MATERIALIZED VIEW LOG ON t PURGE START WITH sysdate() NEXT sysdate() + INTERVAL 1 DAY",
        );
        assert_eq!(shown(&engine.control(0, Control::LogMetadata)), "NULL, 1, 0; 'mlog$_t', 1, 1");

        engine.run("CREATE USER ann");
        engine.control(0, Control::Login("ann".into()));
        assert_eq!(engine.error("SELECT * FROM t"), ErrorKind::Denied);
        engine.run_on(1, "GRANT SELECT ON t TO ann; BEGIN; DELETE FROM t");
        assert_eq!(engine.rows("SELECT count(*) FROM t"), "2");
        engine.reset();
    }
    assert_eq!(base(&mut engine), first);
}

#[test]
#[ignore = "needs `mvcheck install seekdb`"]
fn commits_survive_a_restart_and_a_crash_in_a_refresh() {
    let mut engine = Driver::open("seekdb");
    engine.run(&format!("{LOGGED_TABLE}; CREATE MATERIALIZED VIEW v REFRESH FAST AS {COUNTS}"));
    engine.run_on(1, "BEGIN; INSERT INTO t VALUES (9, 1)");
    engine.control(0, Control::Restart(SchemaStage::User));
    engine.run("INSERT INTO t VALUES (3, 1)");
    assert_eq!(engine.submit(1, "CALL DBMS_MVIEW.REFRESH('v', 'c')"), Outcome::Waiting);
    engine.control(0, Control::Crash(SchemaStage::User));
    assert_eq!(engine.rows("CALL DBMS_MVIEW.REFRESH('v', 'c'); SELECT * FROM v"), "1, 3");
}

#[test]
#[ignore = "needs `mvcheck install seekdb`"]
fn a_server_that_hangs_or_dies_is_replaced_and_nothing_is_left() {
    let options = EngineOptions { deadline: Duration::from_secs(8), ..EngineOptions::default() };
    let mut engine = Driver::open_with("seekdb", &options);
    let hung = base(&mut engine);
    engine.run(LOGGED_TABLE);
    let outcome = engine.try_on(0, "CREATE OR REPLACE MATERIALIZED VIEW LOG ON t WITH (a) INCLUDING NEW VALUES");
    assert_eq!(outcome, Ok(Outcome::Unknown(Uncertainty::Hung { after: 8 })));

    engine.reset();
    let killed = base(&mut engine);
    processes_naming(&killed).into_iter().for_each(|server| kill_process(server, Signal::KILL).unwrap());
    let outcome = engine.try_on(0, "SELECT 1").unwrap();
    assert!(
        matches!(&outcome, Outcome::Unknown(Uncertainty::Crashed(words)) if words.contains("SIGKILL")),
        "{outcome:?}"
    );

    engine.reset();
    let last = base(&mut engine);
    assert!(std::thread::spawn(move || engine.run("SELECT * FROM missing")).join().is_err());
    for folder in [hung, killed, last] {
        assert!(!folder.exists());
        assert_eq!(processes_naming(&folder), []);
    }
}

#[test]
#[ignore = "needs `mvcheck install seekdb`"]
fn ctrl_c_leaves_nothing() {
    match support::rerun_alone() {
        Some(test) => support::interrupt_and_check(test),
        None => support::expect_interruption(Driver::open("seekdb"), "SELECT sleep(1000)"),
    }
}

#[test]
#[ignore = "needs `mvcheck install seekdb`"]
fn a_users_server_keeps_its_data() {
    let mut owner = Driver::open("seekdb");
    let socket = base(&mut owner).join("run/sql.sock");
    owner.run(
        "CREATE DATABASE shop; CREATE TABLE shop.orders (id INT); INSERT INTO shop.orders VALUES (7);
         CREATE USER app IDENTIFIED BY 'hunter2'; GRANT ALL ON *.* TO app",
    );
    // The server adds this one by itself, some time after it has started.
    let databases_of = |owner: &mut Driver| owner.rows("SHOW DATABASES").replace("'sys_external_tbs'; ", "");
    let databases = databases_of(&mut owner);
    let url = |password| format!("oceanbase://app:{password}@?socket={}", socket.display());

    let message = unavailable(&url("hunter3"), &EngineOptions::default());
    assert!(message.contains("Access denied") && !message.contains("hunter3"), "{message}");

    let mut guest = Driver::open(&url("hunter2"));
    for capability in [Capability::Disposable, Capability::Users, Capability::Crash] {
        assert!(!guest.0.profile().summary().has(capability));
    }
    guest.run(LOGGED_TABLE);
    for text in [
        "DELETE FROM shop.orders",
        "DROP DATABASE shop",
        "USE shop",
        "SET GLOBAL recyclebin = on",
        "CREATE USER ann",
        "CREATE OR REPLACE MATERIALIZED VIEW LOG ON t WITH (a)",
    ] {
        assert!(matches!(guest.try_on(0, text), Err(EngineError::Unsupported(_))), "{text}");
    }
    guest.reset();
    guest.run("CREATE TABLE t (a INT); BEGIN; INSERT INTO t VALUES (1)");
    drop(guest);

    let mut trusted = Driver::open_with(&url("hunter2"), &EngineOptions { allow_global: true, ..Default::default() });
    assert_eq!(trusted.rows("CREATE USER ann; SELECT * FROM shop.orders"), "7");
    assert_eq!(trusted.error("CREATE USER app"), ErrorKind::AlreadyExists);
    drop(trusted);
    assert_eq!(databases_of(&mut owner), databases);
    assert_eq!(owner.rows("SELECT user FROM mysql.user WHERE user IN ('ann', 'app')"), "'app'");
}

#[test]
#[ignore = "needs `mvcheck install seekdb`"]
fn the_server_answers_as_the_stand_in_does() {
    let mut engine = Driver::open("seekdb");
    engine.run(LOGGED_TABLE);
    assert_eq!(engine.rows("SHOW TABLES"), "'mlog$_t'; 't'");
    assert!(engine.rows("SHOW COLUMNS FROM `mlog$_t`").contains("'a'"));
    assert!(engine.rows("SHOW PARAMETERS LIKE 'enable_ddl'").contains("'enable_ddl', 'BOOL', 'True'"));
    let outcome = engine.try_on(0, "SET no_such_variable = 1");
    assert!(matches!(&outcome, Ok(Outcome::Failed(error)) if error.code.as_deref() == Some("1193")), "{outcome:?}");
}

#[test]
fn an_uninstalled_engine_says_how_to_install_it() {
    let empty = tempfile::tempdir().unwrap();
    match support::rerun_alone() {
        Some(mut test) => {
            assert!(test.env(CACHE_VARIABLE, empty.path()).output().unwrap().status.success())
        }
        None => assert!(unavailable("seekdb", &EngineOptions::default()).contains("run `mvcheck install seekdb`")),
    }
}

#[test]
fn an_unreachable_server_says_what_to_check() {
    let empty = tempfile::tempdir().unwrap();
    let url = format!("oceanbase://root:hunter2@?socket={}/sql.sock", empty.path().display());
    let message = unavailable(&url, &EngineOptions::default());
    assert!(message.contains("Check that the server is running") && !message.contains("hunter2"), "{message}");
}

//! The `postgres://` engine, against a cluster that each test starts for itself.
#![cfg(feature = "postgres")]

mod support;

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use mvcheck::engines::EngineOptions;
use mvcheck_sql::{Connection, Control, Dialect, EngineError, ErrorKind, Outcome, Uncertainty};
use rustix::process::{Pid, Signal, kill_process};
use support::postgres::{Cluster, PASSWORD};
use support::{Driver, shown, unavailable};

const IS_ENCRYPTED: &str = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
const DATABASES: &str = "SELECT string_agg(datname, ' ' ORDER BY datname) FROM pg_database";

#[test]
#[ignore = "needs PostgreSQL"]
fn values_and_errors_are_typed() {
    let cluster = Cluster::start();
    let mut engine = Driver::open(&cluster.url());
    engine.run(
        "CREATE TABLE t (id INT PRIMARY KEY, d DECIMAL(6,2), f DOUBLE PRECISION, c CHAR(3), b BYTEA, day DATE, at TIMESTAMP);
         INSERT INTO t VALUES (1, 1.5, 0.1, 'é', 'a', '2024-02-29', '2024-02-29 01:02:03')",
    );
    assert_eq!(
        engine.rows("SELECT * FROM t"),
        "1, 1.50, 1e-1, 'é', X'61', DATE '2024-02-29', TIMESTAMP '2024-02-29 01:02:03'"
    );
    assert_eq!(engine.rows("SELECT 'B' < 'a', NULL, sum(CAST(id AS BIGINT)) FROM test.t"), "1, NULL, 1");
    for (text, kind) in [
        ("SELECT 1 +", ErrorKind::Invalid),
        ("SELECT * FROM missing", ErrorKind::NoSuchObject),
        ("CREATE TABLE t (a INT)", ErrorKind::AlreadyExists),
        ("INSERT INTO t (id) VALUES (1)", ErrorKind::Constraint),
        ("SELECT 1 / 0", ErrorKind::Data),
    ] {
        assert_eq!(engine.error(text), kind, "{text}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn views_refresh_both_ways_and_locks_conflict_or_wait() {
    let cluster = Cluster::start();
    let mut engine = Driver::open(&cluster.url());
    engine.run("CREATE TABLE t (a INT); CREATE MATERIALIZED VIEW v AS SELECT a FROM t; INSERT INTO t VALUES (1)");
    assert_eq!(engine.rows("REFRESH MATERIALIZED VIEW v; SELECT * FROM v"), "1");
    assert_eq!(engine.error("REFRESH MATERIALIZED VIEW CONCURRENTLY v"), ErrorKind::Refused);
    engine.run("CREATE UNIQUE INDEX i ON v (a); UPDATE t SET a = 2");
    assert_eq!(engine.rows("REFRESH MATERIALIZED VIEW CONCURRENTLY v; SELECT * FROM v"), "2");

    engine.run_on(1, "BEGIN; UPDATE t SET a = 3");
    assert_eq!(engine.error("UPDATE t SET a = 4"), ErrorKind::Conflict);
    assert_eq!(engine.submit(0, "TRUNCATE TABLE t"), Outcome::Waiting);
    engine.control(1, Control::Disconnect);
    assert_eq!(engine.poll(0), Outcome::done());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_hang_ends_at_its_deadline_and_the_users_data_is_untouched() {
    let cluster = Cluster::start();
    cluster.psql("CREATE TABLE orders AS SELECT 7");
    let databases = cluster.psql(DATABASES);
    let options = EngineOptions { deadline: Duration::from_secs(3), ..EngineOptions::default() };
    let mut engine = Driver::open_with(&cluster.url(), &options);
    assert_eq!(engine.error("DROP TABLE orders"), ErrorKind::NoSuchObject);
    for text in ["DROP DATABASE template1", "ALTER SYSTEM SET fsync = on", "CREATE ROLE ann"] {
        assert!(matches!(engine.try_on(0, text), Err(EngineError::Unsupported(_))), "{text}");
    }

    engine.run("CREATE TABLE t (a INT); BEGIN; INSERT INTO t VALUES (1)");
    assert_eq!(engine.try_on(0, "SELECT pg_sleep(1000)"), Ok(Outcome::Unknown(Uncertainty::Hung { after: 3 })));
    engine.reset();
    engine.run("CREATE TABLE t (a INT); BEGIN; INSERT INTO t VALUES (1)");
    drop(engine);
    assert_eq!(cluster.psql(DATABASES), databases);
    assert_eq!(cluster.psql("SELECT * FROM orders"), "7");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn ctrl_c_drops_the_scratch_database() {
    let Some(mut test) = support::rerun_alone() else {
        return support::expect_interruption(Driver::open(&std::env::var("URL").unwrap()), "SELECT pg_sleep(1000)");
    };
    let cluster = Cluster::start();
    test.env("URL", cluster.url());
    support::interrupt_and_check(test);
    assert_eq!(cluster.psql(DATABASES), "postgres template0 template1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_works_and_the_password_stays_hidden() {
    let Some(mut test) = support::rerun_alone() else {
        return assert_eq!(Driver::open(&std::env::var("URL").unwrap()).rows("SELECT 1"), "1");
    };
    let (cluster, files) = Cluster::start_with_tls();
    let url =
        |password: &str, option: &str| format!("postgres://postgres{password}@localhost:{}?{option}", cluster.port);
    let right = format!(":{PASSWORD}");
    let ca = format!("ca={}", files.certificate.display());
    for option in ["tls=require", &ca] {
        assert_eq!(Driver::open(&url(&right, option)).rows(IS_ENCRYPTED), "1");
    }
    for (password, option, expected) in
        [(&*right, "tls=verify", "certificate"), (&right, "tls=off", "no encryption"), (":hunter2", &ca, "password")]
    {
        let message = unavailable(&url(password, option), &EngineOptions::default());
        assert!(message.contains(expected) && !message.contains(&password[1..]), "{message}");
    }
    assert!(test.env("URL", url("", &ca)).env("MVCHECK_PASSWORD", PASSWORD).output().unwrap().status.success());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn libpqs_variables_and_password_file_are_read() {
    let Some(mut test) = support::rerun_alone() else {
        return assert_eq!(Driver::open("postgres://").rows("SELECT current_user::text"), "'ann'");
    };
    let (cluster, _) = Cluster::start_with_tls();
    cluster.psql("CREATE USER ann CREATEDB PASSWORD 'a:b'");
    cluster.psql("CREATE DATABASE shop");
    let passfile = cluster.folder().join("passwords");
    fs::write(&passfile, format!("127.0.0.1:{}:shop:ann:a\\:b", cluster.port)).unwrap();
    test.envs([("PGHOST", "127.0.0.1"), ("PGUSER", "ann"), ("PGDATABASE", "shop"), ("PGSSLMODE", "require")]);
    test.env("PGPORT", cluster.port.to_string()).env("PGPASSFILE", &passfile);
    test.env_remove("PGPASSWORD").env_remove("MVCHECK_PASSWORD");
    for (mode, is_used) in [(0o600, true), (0o644, false)] {
        fs::set_permissions(&passfile, fs::Permissions::from_mode(mode)).unwrap();
        assert_eq!(test.output().unwrap().status.success(), is_used);
    }
    assert!(test.env("PGPASSWORD", "a:b").output().unwrap().status.success());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_user_who_does_not_own_public_gets_an_empty_database() {
    let cluster = Cluster::start();
    // As it is before version 15.
    cluster.psql("CREATE USER ann CREATEDB; ALTER DATABASE template0 ALLOW_CONNECTIONS true");
    cluster.psql_in("template0", "ALTER SCHEMA public OWNER TO postgres; GRANT ALL ON SCHEMA public TO PUBLIC");
    let mut engine = Driver::open(&cluster.url_for("ann"));
    for _ in 0..2 {
        engine.run("CREATE TABLE t (a INT); CREATE TABLE public.t (a INT)");
        engine.reset();
    }

    let database = engine.rows("SELECT current_database()::text");
    cluster.psql_in(database.trim_matches('\''), "ALTER SCHEMA test OWNER TO postgres");
    let error = engine.0.reset(Dialect::Postgres).unwrap_err().to_string();
    assert!(error.contains("cannot empty the scratch database") && error.contains("42P06"), "{error}");
    drop(engine);
    assert_eq!(cluster.psql(DATABASES), "postgres template0 template1");
}

#[test]
#[ignore = "needs PostgreSQL 15 or later, with ICU"]
fn text_sorts_by_bytes_whatever_the_templates_locale_provider() {
    let cluster = Cluster::start_with(&["--locale-provider=icu", "--icu-locale=en"]);
    assert_eq!(cluster.psql("SELECT 'B' < 'a'"), "f");
    assert_eq!(Driver::open(&cluster.url()).rows("SELECT 'B' < 'a'"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_record_may_hold_several_statements() {
    let cluster = Cluster::start();
    let mut engine = Driver::open(&cluster.url());
    let rows = |engine: &mut Driver, text| match engine.try_on(0, text) {
        Ok(Outcome::Done(reply)) => shown(&reply),
        other => panic!("{text}: {other:?}"),
    };
    assert_eq!(rows(&mut engine, "CREATE TABLE t (a INT); INSERT INTO t VALUES (1);; SELECT a, ';' FROM t;"), "1, ';'");
    assert_eq!(engine.error("INSERT INTO t VALUES (2); SELECT 1 / 0"), ErrorKind::Data);
    assert_eq!(rows(&mut engine, "BEGIN; SELECT sum(a) FROM t; DELETE FROM t"), "1");
    assert_eq!(engine.rows("ROLLBACK; SELECT a FROM t"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn catalogs_are_safe_and_local_maintenance_is_sent() {
    let cluster = Cluster::start();
    let mut engine = Driver::open(&cluster.url());
    for text in [
        "UPDATE pg_database SET datallowconn = false WHERE datname = 'template1'",
        "UPDATE pg_stat_database_conflicts SET datname = 'gone' WHERE datname = 'template1'",
        "CREATE VIEW d AS SELECT * FROM pg_catalog.pg_database",
        "COMMENT ON DATABASE template1 IS NULL",
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity",
    ] {
        let error = engine.try_on(0, text).unwrap_err().to_string();
        assert!(error.ends_with("without --allow-global"), "{text}: {error}");
    }
    engine.run(
        "CREATE TABLE t (a INT PRIMARY KEY); COMMENT ON TABLE t IS 'x'; VACUUM FULL t; ANALYZE t; REINDEX TABLE t;
         CLUSTER t USING t_pkey; BEGIN; LOCK t; COMMIT; RESET ALL",
    );
    assert_eq!(engine.rows("SELECT datallowconn FROM pg_database WHERE datname = 'template1'"), "1");
}

#[track_caller]
fn assert_no_finding(result: Result<Outcome, EngineError>) {
    assert!(matches!(&result, Err(EngineError::Unavailable(why)) if why.contains("did not crash")), "{result:?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_orderly_shutdown_is_no_finding() {
    let cluster = Cluster::start();
    let mut engine = Driver::open(&cluster.url());
    // Met by an idle connection.
    engine.run("SELECT 1");
    cluster.pg_ctl(&["restart", "--wait", "--mode=fast"]);
    assert_no_finding(engine.try_on(0, "SELECT 1"));

    // Met by a statement.
    engine.reset();
    assert_eq!(engine.submit(0, "SELECT pg_sleep(1000)"), Outcome::Waiting);
    cluster.pg_ctl(&["restart", "--wait", "--mode=fast"]);
    assert_no_finding(engine.0.session(Connection(0)).resume(mvcheck_sim::Wait::ToTheEnd));

    // Met by a new connection, when the server is gone.
    engine.reset();
    cluster.pg_ctl(&["stop", "--wait", "--mode=fast"]);
    assert_no_finding(engine.try_on(0, "SELECT 1"));
    cluster.pg_ctl(&["restart", "--wait"]);

    // Of one connection.
    engine.reset();
    let id = engine.rows("SELECT pg_backend_pid()");
    cluster.psql(&format!("SELECT pg_terminate_backend({id})"));
    assert_no_finding(engine.try_on(0, "SELECT pg_sleep(1000)"));

    // A smart shutdown turns new connections away, and ends once mvcheck has closed its own.
    engine.reset();
    engine.run("SELECT 1");
    std::thread::scope(|scope| {
        scope.spawn(|| cluster.pg_ctl(&["restart", "--wait", "--mode=smart"]));
        assert_no_finding(loop {
            engine.control(1, Control::Disconnect);
            match engine.try_on(1, "SELECT 1") {
                Ok(Outcome::Done(_)) => {}
                result => break result,
            }
        });
    });
    drop(engine);
    assert_eq!(cluster.psql(DATABASES), "postgres template0 template1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_backend_that_dies_is_a_crash_on_any_connection() {
    let cluster = Cluster::start();
    let mut engine = Driver::open(&cluster.url());
    for connection in [0, 1] {
        engine.run_on(1, "SELECT 1");
        let backend = Pid::from_raw(engine.rows("SELECT pg_backend_pid()").parse().unwrap()).unwrap();
        kill_process(backend, Signal::KILL).unwrap();
        let result = engine.try_on(connection, "SELECT pg_sleep(1000)");
        assert!(matches!(result, Ok(Outcome::Unknown(Uncertainty::Crashed(_)))), "{result:?}");
        engine.reset();
    }
}

#[test]
fn connect_timeout_covers_the_greeting() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = EngineOptions { deadline: Duration::MAX, ..EngineOptions::default() };
    let message = unavailable(&format!("postgres://{}?connect_timeout=1", silent.local_addr().unwrap()), &options);
    assert!(message.contains("did not answer in time"), "{message}");
}

#[test]
fn a_server_that_never_greets_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = EngineOptions { deadline: Duration::from_millis(200), ..EngineOptions::default() };
    let message = unavailable(&format!("postgres://me:hunter2@{}", silent.local_addr().unwrap()), &options);
    assert!(message.contains("did not answer in time") && !message.contains("hunter2"), "{message}");
}

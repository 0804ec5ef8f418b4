//! The `postgres://` engine, against a cluster that each test starts for itself.
#![cfg(feature = "postgres")]

mod support;

use std::net::TcpListener;
use std::time::Duration;

use mvcheck::engines::EngineOptions;
use mvcheck_sql::{Control, EngineError, ErrorKind, Outcome, Uncertainty};
use support::postgres::{Cluster, PASSWORD};
use support::{Driver, unavailable};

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
    let (right, ca) = (format!(":{PASSWORD}"), format!("ca={}", files.certificate.display()));
    for option in ["tls=require", &ca] {
        assert_eq!(
            Driver::open(&url(&right, option)).rows("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"),
            "1"
        );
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
fn a_server_that_never_greets_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = EngineOptions { deadline: Duration::from_millis(200), ..EngineOptions::default() };
    let message = unavailable(&format!("postgres://me:hunter2@{}", silent.local_addr().unwrap()), &options);
    assert!(message.contains("did not answer in time") && !message.contains("hunter2"), "{message}");
}

//! `clickhouse://`, against a stand-in that has a user's own data.
#![cfg(feature = "clickhouse")]

use mvcheck::engines::EngineOptions;
use mvcheck_sql::{EngineError, ErrorKind, Outcome, Uncertainty};

use crate::sandbox::{FAIL, PASS, Sandbox, views};
use crate::support::certificate::Certificate;
use crate::support::clickhouse::StandIn;
use crate::support::{Driver, shown, unavailable};

/// With tables of the names that the scripts use.
fn server_in_use() -> StandIn {
    let server = StandIn::start(None);
    for database in ["shop", "test", "default"] {
        server.query(&format!("CREATE DATABASE IF NOT EXISTS {database}"));
        server.query(&format!("CREATE TABLE {database}.orders ENGINE = Memory AS SELECT 7 AS n"));
    }
    server
}

#[track_caller]
fn assert_untouched(server: &StandIn) {
    let of_users = "NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA')";
    let databases = server.query(&format!("SELECT name FROM system.databases WHERE name {of_users} ORDER BY name"));
    assert_eq!(databases, ["default", "shop", "test"]);
    let tables = server.query(&format!("SELECT name, total_rows FROM system.tables WHERE database {of_users}"));
    assert_eq!(tables, ["orders", "1"].repeat(3));
}

#[test]
#[ignore = "needs ClickHouse"]
fn views_are_checked_beside_the_real_databases_and_nothing_is_left() {
    let server = server_in_use();
    let sandbox = Sandbox::new();
    let engine = format!("--engine {} --out out --jobs 1", server.url());
    let schema = "CREATE TABLE default.orders (item String, n UInt32) ENGINE = MergeTree ORDER BY item;
        CREATE TABLE shop.orders (item String, n UInt64) ENGINE = SummingMergeTree ORDER BY item;
        CREATE MATERIALIZED VIEW totals TO shop.orders AS SELECT item, sum(n) AS n FROM orders GROUP BY item;";
    let sim = format!("sim --seeds 0..1 --steps 20 --no-shrink --schema s.sql {engine}");
    sandbox.write("s.sql", schema);
    sandbox.run(&sim, PASS);
    assert_eq!(views(&sandbox.report("out")), [("totals", "compared")]);
    sandbox.write("s.sql", &schema.replace("sum(n)", "max(n)"));
    let printed = sandbox.run(&sim, FAIL).0 + &sandbox.read("out/report.json");
    assert!(printed.contains("n adds up the max of each insert") && !printed.contains("same@"), "{printed}");
    // This one has a second run, with projections off.
    sandbox.run(&format!("replay {} {engine}", sandbox.case("update-through-projection-lost.sql")), FAIL);
    assert_untouched(&server);
}

#[test]
#[ignore = "needs ClickHouse"]
fn each_connection_is_a_session_that_stays_in_the_scratch_databases() {
    let mut server = server_in_use();
    let mut driver = Driver::open(&server.url());
    driver.run("CREATE TABLE test.orders ENGINE = Memory AS SELECT 1 AS n; SET max_block_size = 5; USE default");
    let state = "SELECT currentDatabase(), getSetting('max_block_size') = 5, n FROM test.orders";
    assert_eq!(driver.rows(state), "'default', 1, 1");
    assert_eq!(shown(&driver.run_on(1, state)), "'test', 0, 1");
    assert_eq!(driver.error("SELECT * FROM orders"), ErrorKind::NoSuchObject);
    for text in ["DROP TABLE shop.orders", "SELECT * FROM merge('shop', 'orders')", "SYSTEM STOP MERGES"] {
        let refusal = driver.try_on(0, text);
        assert!(
            matches!(&refusal, Err(EngineError::Unsupported(why)) if why.contains("--allow-global")),
            "{refusal:?}"
        );
    }
    driver.run("DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; DETACH TABLE test.orders");
    drop(driver);
    assert_untouched(&server);

    let mut driver = Driver::open_with(&server.url(), &EngineOptions { allow_global: true, ..Default::default() });
    assert_eq!(driver.rows("SELECT n FROM shop.orders"), "7");
    server.kill();
    assert!(matches!(driver.try_on(0, "SELECT 1"), Ok(Outcome::Unknown(Uncertainty::Crashed(_)))));
}

#[test]
#[ignore = "needs ClickHouse"]
fn the_certificate_and_the_password_are_checked() {
    let folder = tempfile::tempdir().unwrap();
    let certificate = Certificate::write_to(folder.path());
    let server = StandIn::start(Some(&certificate));
    let trusting = format!("{}?ca={}", server.url(), certificate.certificate.display());
    assert_eq!(Driver::open(&trusting).rows("SELECT 1"), "1");
    for (url, said) in [
        (format!("{}?tls=verify", server.url()), "UnknownIssuer"),
        (trusting.replace("localhost", "127.0.0.1"), "not valid for name"),
        (format!("{}?tls=require&password=hunter2", server.url()), "Authentication failed"),
    ] {
        let message = unavailable(&url, &EngineOptions::default());
        assert!(message.contains(said) && !message.contains("hunter2") && !message.contains("same@"), "{message}");
    }
}

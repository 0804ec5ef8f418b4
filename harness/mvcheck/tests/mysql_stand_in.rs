//! What the servers of MySQL's family do that seekdb cannot be made to, played by a stand-in.
#![cfg(feature = "mysql")]

mod support;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use mvcheck::engines::EngineOptions;
use mvcheck_sql::{Control, EngineError, ErrorKind, Outcome, Uncertainty};
use support::mysql::{Answer, StandIn};
use support::{Driver, unavailable};

const SCHEMES: [&str; 3] = ["oceanbase", "doris", "starrocks"];

/// A server that answers `SELECT 7` in one way, and after that turns each new connection away with this error, if any.
fn select_on_failing_server(scheme: &str, answer: fn() -> Answer, then: Option<u16>) -> Result<Outcome, EngineError> {
    let has_failed = AtomicBool::new(false);
    let server = StandIn::start(move |text| match then {
        _ if text == "SELECT 7" => {
            has_failed.store(true, SeqCst);
            answer()
        }
        Some(code) if text.starts_with("SET") && has_failed.load(SeqCst) => Answer::Error(code),
        _ => Answer::Done,
    });
    Driver::open(&server.url(scheme)).try_on(0, "SELECT 7")
}

#[test]
fn an_orderly_shutdown_is_no_finding() {
    for scheme in SCHEMES {
        for result in [
            select_on_failing_server(scheme, || Answer::Error(1053), None),
            select_on_failing_server(scheme, || Answer::Error(8002), None),
            select_on_failing_server(scheme, || Answer::HangUp, Some(1053)),
        ] {
            assert!(matches!(&result, Err(EngineError::Unavailable(why)) if why.contains("shut down")), "{result:?}");
        }
    }
}

#[test]
fn a_connection_that_ends_without_a_reason_is_a_crash() {
    for scheme in SCHEMES {
        // A server that is starting may have crashed just before.
        for then in [None, Some(8001)] {
            let result = select_on_failing_server(scheme, || Answer::HangUp, then);
            assert!(matches!(result, Ok(Outcome::Unknown(Uncertainty::Crashed(_)))), "{result:?}");
        }
    }
}

#[test]
fn a_server_that_is_not_ready_is_asked_again_but_not_to_commit() {
    let calls = AtomicU32::new(0);
    let server = StandIn::start(move |text| match text {
        "BEGIN" | "COMMIT" if calls.fetch_add(1, SeqCst).is_multiple_of(2) => Answer::Error(4383),
        _ => Answer::Done,
    });
    let mut engine = Driver::open(&server.url("oceanbase"));
    assert_eq!(engine.try_on(0, "BEGIN"), Ok(Outcome::done()));
    assert_eq!(engine.error("COMMIT"), ErrorKind::Other);
}

#[test]
fn only_mview_refresh_dop_may_be_missing() {
    let lacking =
        |name| StandIn::start(move |text| if text.contains::<&str>(name) { Answer::Error(1193) } else { Answer::Done });
    let server = lacking("mview_refresh_dop");
    assert_eq!(Driver::open(&server.url("oceanbase")).try_on(0, "SELECT 1"), Ok(Outcome::done()));

    let message = unavailable(&lacking("query_rewrite_enabled").url("oceanbase"), &EngineOptions::default());
    assert!(message.contains("1193") && !message.contains("TLS"), "{message}");
}

#[test]
fn logs_are_watched_unless_automatic_maintenance_is_known_to_be_off() {
    const NAME: &str = "enable_mlog_auto_maintenance";
    let parameters: [(fn() -> Answer, bool); 4] = [
        (|| Answer::Row(&["zone1", NAME, "BOOL", "True", "False"]), true),
        (|| Answer::Error(1227), true),
        (|| Answer::Row(&["zone1", NAME, "BOOL", "False", "True"]), false),
        (|| Answer::Done, false),
    ];
    for (parameter, is_set_aside) in parameters {
        let has_log = AtomicBool::new(false);
        let server = StandIn::start(move |text| {
            has_log.fetch_or(text.starts_with("CREATE MATERIALIZED VIEW"), SeqCst);
            match text {
                "SHOW TABLES" => Answer::Row(&["t"]),
                "SHOW COLUMNS FROM `mlog$_t`" if has_log.load(SeqCst) => Answer::Row(&["a"]),
                "SHOW COLUMNS FROM `mlog$_t`" => Answer::Error(1146),
                _ if text.starts_with("SHOW PARAMETERS") => parameter(),
                _ => Answer::Done,
            }
        });
        let create = "CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT a FROM t";
        let result = Driver::open(&server.url("oceanbase")).try_on(0, create);
        assert_eq!(matches!(result, Err(EngineError::Unsupported(_))), is_set_aside, "{result:?}");
    }
}

#[test]
fn the_wait_for_ddl_ignores_other_tenants() {
    let questions = Arc::new(AtomicU32::new(0));
    let counter = questions.clone();
    let server = StandIn::start(move |text| {
        if text == "SELECT sleep(1000)" {
            std::thread::park();
        }
        if !text.contains("refreshed_schema_version") {
            return Answer::Done;
        }
        counter.fetch_add(1, SeqCst);
        if text.contains("tenant_id = effective_tenant_id()") { Answer::Done } else { Answer::Row(&["1"]) }
    });
    let options = EngineOptions { deadline: std::time::Duration::from_secs(2), ..EngineOptions::default() };
    let mut engine = Driver::open_with(&server.url("oceanbase"), &options);
    assert_eq!(engine.submit(0, "SELECT sleep(1000)"), Outcome::Waiting);
    engine.control(0, Control::Disconnect);
    assert_eq!(questions.load(SeqCst), 1);
}

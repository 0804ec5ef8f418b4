//! Scripts whose results are written out, for SQL that the embedded engine cannot run beside the model.

use std::path::Path;

use crate::sandbox::{INCONCLUSIVE, PASS, Sandbox, files_in};
use crate::support::postgres::Cluster;

/// Each script, and the engine that its name ends in.
fn scripts() -> Vec<(String, String)> {
    let files = files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/meaning"));
    let named = |file: &Path| {
        let engine = file.with_extension("").extension().unwrap().to_str().unwrap().to_owned();
        (shlex::try_quote(file.to_str().unwrap()).unwrap().into_owned(), engine)
    };
    assert!(!files.is_empty());
    files.iter().map(|file| named(file)).collect()
}

fn assert_all_judged(script: &str, options: &str) {
    let printed = Sandbox::new().run(&format!("replay {script} {options}"), PASS);
    assert!(!printed.0.contains("not judged") && !printed.0.contains("compared"), "{}", printed.0);
}

#[test]
fn the_model_gives_each_result() {
    for (script, engine) in scripts() {
        assert_all_judged(&script, &format!("--engine model --dialect {}", engine.replace("timescaledb", "postgres")));
    }
}

#[test]
fn the_embedded_engine_says_what_it_cannot_run() {
    for (script, _) in scripts().into_iter().filter(|(_, engine)| engine == "postgres") {
        Sandbox::new().run(&format!("replay {script} --dialect postgres"), INCONCLUSIVE).says("cannot");
    }
}

#[test]
fn what_depends_on_the_sessions_time_zone_is_not_judged() {
    let sandbox = Sandbox::new();
    let script = "SET TIME ZONE 'Asia/Kolkata'; CREATE TABLE t (seen TIMESTAMPTZ);
        INSERT INTO t VALUES ('2024-01-01 20:00:00+00');
        CREATE MATERIALIZED VIEW v AS SELECT EXTRACT(day FROM seen) AS d FROM t";
    sandbox.write("s.sql", script);
    sandbox.run("replay s.sql --engine model --dialect postgres", INCONCLUSIVE).says("the session's time zone");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_gives_the_same_results() {
    let cluster = Cluster::start();
    for (script, _) in scripts().into_iter().filter(|(_, engine)| engine == "postgres") {
        assert_all_judged(&script, &format!("--engine '{}'", cluster.url()));
    }
}

#[test]
fn writes_by_key_and_runs_of_writes_mean_what_scans_do() {
    let script = shlex::try_quote(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/shortcuts.slt")).unwrap();
    assert_all_judged(&script, "");
}

//! A machine that has run out of something stops the run, and no engine is blamed.

use crate::sandbox::{FAIL, INCONCLUSIVE, Sandbox};
use crate::support::postgres::Cluster;

const SIM: &str = "sim --seeds 0..20 --jobs 1 --no-shrink";
const IS_LATE_WRITE: &str = r#"seen > 60 and sql.startswith("INSERT")"#;

#[test]
fn an_adapters_error_or_death_for_lack_of_something_stops_the_run() {
    for (answer, shortage) in [
        (r#"{"outcome": "failed", "kind": "disk-full", "message": "no"}"#, "the disk is full"),
        (r#"{"outcome": "failed", "kind": "internal", "message": "Too many open files"}"#, "too many files are open"),
        (r#"sys.exit("panicked: No space left on device (os error 28)")"#, "the disk is full"),
        ("bytearray(1 << 62)", "the machine is out of memory"),
    ] {
        let sandbox = Sandbox::new();
        let engine = sandbox.adapter_that_answers(answer, IS_LATE_WRITE);
        for command in [SIM, "discover"] {
            sandbox.run(&format!("{command} --engine {engine}"), INCONCLUSIVE).says(shortage);
        }
    }
}

#[test]
fn any_other_death_is_still_a_finding() {
    let sandbox = Sandbox::new();
    let engine = sandbox.adapter_that_answers(r#"sys.exit("panicked: index out of bounds")"#, IS_LATE_WRITE);
    sandbox.run(&format!("{SIM} --engine {engine}"), FAIL).says("crash");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_servers_error_for_lack_of_something_stops_each_driver() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    for (condition, shortage) in [("disk_full", "the disk is full"), ("out_of_memory", "run out of a resource")] {
        let refresh = format!("refresh = 'DO $$ BEGIN RAISE {condition}; END $$'");
        sandbox.write("mine.toml", &format!("format = 1\nextends = 'postgres'\n[views.materialized]\n{refresh}\n"));
        for command in [SIM, "sim --driver threads --seeds 0..2"] {
            let command = format!("{command} --engine '{}' --profile mine.toml", cluster.url());
            sandbox.run(&command, INCONCLUSIVE).says(shortage);
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_with_too_few_connections_has_not_crashed() {
    let cluster = Cluster::start();
    cluster.psql("CREATE USER few CREATEDB CONNECTION LIMIT 5");
    let engine = cluster.url_for("few").replace('?', "/postgres?");
    let command = format!("sim --driver threads --seeds 0..1 --engine '{engine}'");
    Sandbox::new().run(&command, INCONCLUSIVE).says("the server has too many connections");
}

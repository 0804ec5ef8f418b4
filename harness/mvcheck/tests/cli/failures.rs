//! Engines that are missing or hang, secrets, and what is left behind.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use mvcheck::engines::CACHE_VARIABLE;
use rustix::process::{Pid, Signal, kill_process};

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, Printed, Sandbox, expect, files_in, findings};
use crate::support::processes_naming;

#[test]
fn an_engine_that_is_not_installed_says_how_to_install_it() {
    let sandbox = Sandbox::new();
    for engine in ["seekdb", "turso"] {
        let mut command = sandbox.command(&format!("check --engine {engine} --out {engine}"));
        expect(command.env(CACHE_VARIABLE, sandbox.path("cache")), INCONCLUSIVE)
            .says(&format!("run `mvcheck install {engine}`"));
        assert_eq!(sandbox.report(engine)["verdict"], "inconclusive");
    }
}

#[test]
fn an_engine_that_cannot_be_reached_says_what_to_check() {
    let sandbox = Sandbox::new();
    let socket = sandbox.path("no-server").display().to_string();
    for scheme in ["oceanbase", "postgres"] {
        let arguments = format!("check --engine '{scheme}://me@localhost?socket={socket}'");
        sandbox.run(&arguments, INCONCLUSIVE).says(&socket).says("heck that");
    }
    sandbox.run("check --engine exec:./no-adapter", INCONCLUSIVE).says("no-adapter");
}

#[test]
fn a_statement_that_never_ends_is_a_hang() {
    let sandbox = Sandbox::new();
    let engine = sandbox.altered_adapter(
        "INSERT INTO {name} {query}",
        "WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) FROM r",
    );
    sandbox.write(
        "my.sql",
        "CREATE TABLE t (a INT); CREATE MATERIALIZED VIEW v AS SELECT a FROM t; REFRESH MATERIALIZED VIEW v",
    );
    sandbox.run(&format!("replay my.sql --engine {engine} --deadline 2s"), FAIL);
    let report = sandbox.report("mvcheck-out");
    let [finding] = findings(&report) else { panic!("{report}") };
    assert_eq!((&finding["kind"], &finding["rule"]), (&"hang".into(), &"engine.responds".into()));
    assert_left_nothing(&sandbox);
}

#[test]
fn a_password_is_in_no_output_and_no_file() {
    let sandbox = Sandbox::new();
    sandbox.altered_adapter(r#""DELETE FROM {name}", "#, "");
    sandbox.write(
        "my.sql",
        "CREATE TABLE t (a INT); INSERT INTO t VALUES (1);
         CREATE MATERIALIZED VIEW v AS SELECT a FROM t; REFRESH MATERIALIZED VIEW v",
    );
    let server = format!("me:hunter2@localhost?socket={}", sandbox.path("no-server").display());
    for (engine, code) in [
        ("exec:python3 adapter.py --password hunter2".into(), FAIL),
        ("exec:./no-adapter --password=hunter2".into(), INCONCLUSIVE),
        (format!("oceanbase://{server}"), INCONCLUSIVE),
        (format!("postgres://{server}"), INCONCLUSIVE),
        (format!("postgres://{server}&tls=maybe"), BAD_USAGE),
        (format!("oracle://{server}"), BAD_USAGE),
    ] {
        let Printed(printed) = sandbox.run(&format!("replay my.sql --out out --engine '{engine}'"), code);
        let files = files_in(&sandbox.path("out"));
        assert!(!files.is_empty());
        for text in files.iter().map(|file| fs::read_to_string(file).unwrap()).chain([printed]) {
            assert!(!text.contains("hunter2"), "{engine}:\n{text}");
        }
    }
}

#[test]
#[ignore = "needs seekdb"]
fn a_simulation_on_seekdb_leaves_no_server_and_no_data() {
    let sandbox = Sandbox::new();
    let arguments = "sim --engine seekdb --jobs 1 --seeds 0..1 --steps 20 --no-shrink --out out";
    let output = sandbox.command(arguments).output().unwrap();
    assert!(sandbox.report("out")["totals"]["steps"].as_u64().unwrap() > 0, "{output:?}");
    assert_left_nothing(&sandbox);
}

#[test]
#[ignore = "needs seekdb"]
fn ctrl_c_leaves_no_server_and_no_data() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("sim --engine seekdb --jobs 1 --seeds 0..");
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let is_socket = |path: &std::path::PathBuf| path.extension().is_some_and(|it| it == "sock");
    while !files_in(&sandbox.temporary()).iter().any(is_socket) {
        assert_eq!(child.try_wait().unwrap(), None, "the server did not start");
        std::thread::sleep(Duration::from_millis(200));
    }
    assert_ne!(processes_naming(&sandbox.temporary()), []);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert!(child.wait().unwrap().code().is_some(), "it exits of its own accord");
    assert_left_nothing(&sandbox);
}

#[track_caller]
fn assert_left_nothing(sandbox: &Sandbox) {
    assert_eq!(fs::read_dir(sandbox.temporary()).unwrap().count(), 0);
    assert_eq!(processes_naming(&sandbox.temporary()), []);
}

//! PASS means that views were checked, and FAIL that the engine is at fault. The report accounts for the rest.

use std::fs::File;

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox, expect, files_in, findings, text, views};
use crate::support::postgres::Cluster;

const TABLE: &str = "statement ok\nCREATE TABLE t (a INT)\n\nstatement ok\nINSERT INTO t VALUES (1)\n\n";

fn replay_command(sandbox: &Sandbox, out: &str) -> String {
    text(&findings(&sandbox.report(out))[0]["replay"])["mvcheck ".len()..].into()
}

#[test]
fn every_view_of_a_script_has_a_state_in_each_form_of_the_report() {
    let sandbox = Sandbox::new();
    let create = |header: &str, name: &str, query: &str| {
        format!("statement {header}\nCREATE MATERIALIZED VIEW {name} AS {query}\n\n")
    };
    let script = [
        TABLE,
        &create("ok", "seen", "SELECT a FROM t"),
        &create("ok", "unread", "SELECT a FROM t"),
        &create("error", "meant_to_fail", "SELECT a FROM missing"),
        "query I\nSELECT * FROM seen\n----\n1\n",
    ];
    sandbox.write("my.slt", &script.concat());
    let printed = sandbox.run("replay my.slt --out out", INCONCLUSIVE);
    printed.says("the script never reads it (my.slt:10)").says("--allow-unchecked unread");
    let report = sandbox.report("out");
    assert_eq!(views(&report), [("seen", "judged"), ("unread", "unchecked")]);
    assert_eq!((&report["views"][0]["nonempty_checks"], &report["totals"]["view_checks"]), (&1.into(), &1.into()));
    for file in ["out/report.html", "out/junit.xml"] {
        assert!(sandbox.read(file).contains("the script never reads it"), "{file}");
    }
    sandbox.run("replay my.slt --allow-unchecked seen", INCONCLUSIVE);
    sandbox.run("replay my.slt --allow-unchecked other,UNREAD", PASS).says("no such view");
    sandbox.run("merge out --allow-unchecked unread", PASS);
}

#[test]
fn a_refused_view_is_counted_and_never_read() {
    let sandbox = Sandbox::new();
    let engine = sandbox.altered_adapter(
        "    if len(statements) == 1:",
        r#"    print(statements[0], file=open("sent", "a"))
    if statements[0].startswith("CREATE TABLE report"):
        statements = ["SELECT unsupported()"]
    if len(statements) == 1:"#,
    );
    let schema = sandbox.case("turso-refused-view-unmentioned.sql");
    // The tutorial's adapter has no kind of error for a refusal.
    sandbox.write("adapter.py", &sandbox.read("adapter.py").replace(r#"else "other""#, r#"else "refused""#));
    let sim = format!("sim --engine {engine} --seeds 0..5 --jobs 1 --schema {schema} --out out");
    sandbox.run(&sim, INCONCLUSIVE).says("5 of 10 views").says("no such function: unsupported");
    let report = sandbox.report("out");
    assert_eq!(views(&report), [("ids", "judged"), ("report", "refused")]);
    assert_eq!((&report["totals"]["views_refused"], &report["refusals"][0]["count"]), (&5.into(), &5.into()));
    assert_eq!(sandbox.read("sent").lines().filter(|sql| sql.contains("report")).count(), 5);
    sandbox.run(&format!("{sim} --allow-unchecked report"), PASS);
}

#[test]
fn a_script_whose_statements_fail_does_not_pass() {
    let sandbox = Sandbox::new();
    let script = sandbox.case("pass-typos.sql");
    sandbox.run(&format!("replay {script} --dialect postgres"), INCONCLUSIVE).says(":4: the write failed");
    sandbox.write(script, &sandbox.read(script).replace("INTO tt", "INTO t"));
    sandbox.run(&format!("replay {script} --dialect postgres"), INCONCLUSIVE).says(":5: the refresh failed");
}

#[test]
fn what_a_built_in_engine_does_not_know_is_no_finding() {
    let sandbox = Sandbox::new();
    sandbox.write("function.slt", &format!("{TABLE}query T\nSELECT hex(a) FROM t\n----\n31\n"));
    sandbox.write("catalog.test", &format!("{TABLE}query I\nSELECT rowid FROM t\n----\n1\n"));
    for engine in ["model", "sqlite"] {
        for script in ["function.slt", "catalog.test", sandbox.case("override-unreadable.slt")] {
            sandbox.run(&format!("replay {script} --engine {engine}"), INCONCLUSIVE).says("cannot run the statement");
        }
    }
    // An index changes no result, so the model need not know its details.
    sandbox.run(&format!("replay {} --engine model", sandbox.case("model-refusal-is-a-finding.test")), PASS);
}

#[test]
fn a_finding_that_does_not_recur_is_marked() {
    let sandbox = Sandbox::new();
    let engine = sandbox.altered_adapter(
        "    if len(statements) == 1:",
        r#"    if len(statements) == 2 and not hasattr(run, "has_failed"):
        run.has_failed = True
        return []
    if len(statements) == 1:"#,
    );
    sandbox.write(
        "my.sql",
        "CREATE TABLE t (a INT); CREATE MATERIALIZED VIEW v AS SELECT a FROM t;
         INSERT INTO t VALUES (1); REFRESH MATERIALIZED VIEW v",
    );
    sandbox.run(&format!("replay my.sql --engine {engine} --out out"), FAIL).says("did not fail again");
    assert_eq!(findings(&sandbox.report("out"))[0]["confirmed"], false);
}

#[test]
fn the_replay_command_has_what_the_failure_needs() {
    let sandbox = Sandbox::new();
    sandbox.write("dialect.slt", "query I\nSELECT 7 / 2\n----\n3.5\n");
    sandbox.write("notation.test", "query R\nSELECT 1\n----\n2.000\n");
    sandbox.write("includes.slt", "include dialect.slt\n");
    for script in ["dialect.slt", "notation.test", "includes.slt"] {
        sandbox.run(&format!("replay {script} --dialect postgres --out out"), FAIL);
        assert_eq!(findings(&sandbox.report("out"))[0]["confirmed"], true, "{script}");
        sandbox.run(&replay_command(&sandbox, "out"), FAIL);
    }
}

#[test]
fn a_new_report_takes_away_the_last_ones_repros_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.run("sim --mutant null-group-missed", FAIL);
    sandbox.write("mvcheck-out/repros/mine.slt", "");
    let repros = || files_in(&sandbox.path("mvcheck-out/repros"));
    let before = repros();
    let report = sandbox.read("mvcheck-out/report.json");
    sandbox.run(&format!("replay {} --out mvcheck-out", before[2].display()), PASS);
    assert_eq!(repros(), before, "a repro that is being replayed must stay");

    sandbox.write("mvcheck-out/report.json", &report);
    sandbox.run("sim --seeds 0..3 --out mvcheck-out", PASS);
    assert_eq!(repros(), [sandbox.path("mvcheck-out/repros/mine.slt")]);
}

#[test]
fn a_failed_write_to_standard_output_is_an_error() {
    let sandbox = Sandbox::new();
    for arguments in ["sim --seeds 0..2 --out out", "known out", "rules", "--help"] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        expect(sandbox.command(arguments).stdout(full), BAD_USAGE).says("cannot write to standard output");
    }
}

#[test]
fn a_misplaced_url_does_not_show_its_password() {
    let sandbox = Sandbox::new();
    for arguments in ["", "sim", "replay", "merge", "sim --seeds", "sim --known", "sim --mutant", "sim --engin"] {
        let printed = sandbox.run(&format!("{arguments} postgres://me:hunter2@db.example/shop"), BAD_USAGE);
        assert!(!printed.0.contains("hunter2"), "{}", printed.0);
    }
}

#[test]
fn a_huge_advance_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("my.sql", "CREATE TABLE t (a INT);\nCALL mvcheck.advance('900years')");
    sandbox.run("replay my.sql", INCONCLUSIVE).says("my.sql:2").says("jobs fall due");
    let engine = sandbox.altered_adapter("plain-sqlite", "sound");
    sandbox.run(&format!("replay my.sql --engine {engine}"), INCONCLUSIVE).says("more than a day");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn scripts_on_postgres_pass_only_if_their_views_were_checked() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start();
    let replay = |case| format!("replay {} --out out --engine '{}'", sandbox.case(case), cluster.url());
    for (case, state, reason) in [
        ("alarm-volatile-function.sql", "unchecked", "`txid_current` may give another result"),
        ("pass-clock-view.sql", "unchecked", "`now` may give another result"),
        ("pass-view-not-created.sql", "refused", "integer out of range"),
        ("pass-typos.sql", "judged", "the write failed"),
    ] {
        sandbox.run(&replay(case), INCONCLUSIVE).says(reason);
        assert_eq!(views(&sandbox.report("out"))[0].1, state, "{case}");
    }
    sandbox.run(&replay("pass-renamed-view.sql"), PASS);

    sandbox.run(&format!("{} --deadline 1s", replay("replay-omits-deadline.sql")), FAIL);
    sandbox.run(&replay_command(&sandbox, "out"), FAIL);

    cluster.psql("CREATE DATABASE shop");
    sandbox.run(&replay("unsafe-shared-catalog.sql"), INCONCLUSIVE).says("--allow-global");
    assert_eq!(cluster.psql("SELECT datallowconn FROM pg_database WHERE datname = 'shop'"), "t");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn schemas_on_postgres_pass_only_if_their_views_were_checked() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start();
    let sim =
        |case| format!("sim --seeds 0..20 --out out --schema {} --engine '{}'", sandbox.case(case), cluster.url());
    sandbox.run(&sim("pass-view-always-empty.sql"), INCONCLUSIVE).says("empty at every read");
    for case in ["filter-on-char.sql", "key-beside-char.sql"] {
        sandbox.run(&sim(case), PASS);
        assert_eq!(views(&sandbox.report("out")), [("report", "judged")]);
    }
    sandbox.run(&sim("pass-refused-view-unmentioned.sql"), PASS);
    assert_eq!(views(&sandbox.report("out")), [("per_depot", "judged"), ("report", "judged")]);
}

#[test]
#[ignore = "needs Turso"]
fn a_view_that_turso_refuses_is_named() {
    let sandbox = Sandbox::new();
    let schema = sandbox.case("turso-refused-view-unmentioned.sql");
    sandbox.run(&format!("sim --engine turso --seeds 0..1 --steps 10 --schema {schema} --out out"), INCONCLUSIVE);
    assert_eq!(views(&sandbox.report("out")), [("ids", "judged"), ("report", "refused")]);
}

#[test]
fn where_ddl_is_slow_a_long_repro_fails_the_run_without_being_replayed() {
    let sandbox = Sandbox::new();
    let engine = sandbox.altered_adapter(r#""DELETE FROM {name}", "#, "");
    sandbox.write("adapter.py", &sandbox.read("adapter.py").replace("[errors]", "[cost]\nslow_ddl = true\n[errors]"));
    for (inserts, confirmed) in [(1, Some(true)), (500, None)] {
        let rows = "INSERT INTO t VALUES (1);".repeat(inserts);
        let view = "CREATE MATERIALIZED VIEW v AS SELECT sum(a) AS s FROM t; REFRESH MATERIALIZED VIEW v";
        sandbox.write("a.sql", &format!("CREATE TABLE t (a INT); {rows} {view}"));
        sandbox.run(&format!("replay a.sql --engine {engine} --out out"), FAIL);
        assert_eq!(findings(&sandbox.report("out"))[0]["confirmed"].as_bool(), confirmed);
    }
}

//! Beside a baseline, a run is red only for what has got worse.

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox, findings, text};

/// An adapter whose refreshes of views with this word in their query forget to empty them.
fn forgetting(sandbox: &Sandbox, words: &[&str]) -> String {
    let fault = format!(
        "    if len(statements) == 2 and 'DELETE' in statements[0] and any(it in statements[1] for it in {words:?}):
        statements = statements[1:]
    if len(statements) == 1:"
    );
    altered(sandbox, &words.concat(), "    if len(statements) == 1:", &fault)
}

fn altered(sandbox: &Sandbox, name: &str, old: &str, new: &str) -> String {
    sandbox.altered_adapter(old, new);
    sandbox.write(&format!("adapter_{name}.py"), &sandbox.read("adapter.py"));
    format!("'exec:python3 adapter_{name}.py'")
}

const SIM: &str = "sim --seeds 0..40 --steps 25 --jobs 1 --out out";

#[test]
fn a_defect_that_both_builds_have_is_old() {
    let sandbox = Sandbox::new();
    let build = forgetting(&sandbox, &["SELECT"]);
    sandbox.run(&format!("{SIM} --engine {build} --no-shrink"), FAIL);
    sandbox.run(&format!("{SIM} --engine {build} --baseline {build}"), PASS).says("no regressions").says("  old  ");
    sandbox.run("merge out --out merged", PASS).says("  old  ");
    assert!(sandbox.read("merged/report.html").contains("Beside the baseline"));
}

#[test]
fn a_new_defect_beside_an_old_one_is_a_regression_whose_repro_passes_on_the_baseline() {
    let sandbox = Sandbox::new();
    let build = forgetting(&sandbox, &["JOIN", "GROUP"]);
    let baseline = forgetting(&sandbox, &["JOIN"]);
    sandbox.run(&format!("{SIM} --engine {build} --baseline {baseline}"), FAIL).says("regression");
    let report = sandbox.report("out");
    for finding in findings(&report) {
        let repro = format!("out/{}", text(&finding["repro"]));
        sandbox.run(&format!("replay {repro} --engine {baseline}"), PASS);
        sandbox.run(&format!("replay {repro} --engine {build} --baseline {baseline}"), FAIL);
    }
    sandbox.run(&format!("{SIM} --engine {baseline} --baseline {build}"), PASS).says("  fixed  ");
}

#[test]
fn a_script_goes_on_past_a_result_that_both_get_wrong() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "my.slt",
        "query I\nSELECT 1\n----\n2\n\nstatement ok\nCREATE TABLE t (a INT)\n\nstatement ok\nINSERT INTO t VALUES (1)\n\n\
         statement ok\nCREATE MATERIALIZED VIEW v AS SELECT a FROM t GROUP BY a\n\n\
         statement ok\nREFRESH MATERIALIZED VIEW v\n\nquery I\nSELECT a FROM v\n----\n1\n",
    );
    let sound = forgetting(&sandbox, &[]);
    let wrong = forgetting(&sandbox, &["GROUP"]);
    sandbox.run(&format!("replay my.slt --engine {sound}"), FAIL);
    sandbox.run(&format!("replay my.slt --engine {sound} --baseline {sound}"), PASS).says("  old  ");
    sandbox.run(&format!("replay my.slt --engine {wrong} --baseline {sound}"), FAIL).says("refresh.equals-recompute");
}

const TABLE: &str = "statement ok\nCREATE TABLE t (a INT)\n\nstatement ok\nINSERT INTO t VALUES (1), (2)\n\n";
const VIEW: &str = "CREATE MATERIALIZED VIEW v AS SELECT a FROM t; REFRESH MATERIALIZED VIEW v; SELECT * FROM v";

#[test]
fn fewer_wrong_rows_are_no_regression_and_more_are() {
    let sandbox = Sandbox::new();
    sandbox.write("a.sql", &format!("CREATE TABLE t (a INT); INSERT INTO t VALUES (1); {VIEW}"));
    let once = forgetting(&sandbox, &["SELECT"]);
    let doubling = "    if len(statements) == 2 and 'DELETE' in statements[0]:
        statements = statements[1:] * 2
    if len(statements) == 1:";
    let twice = altered(&sandbox, "twice", "    if len(statements) == 1:", doubling);
    sandbox.run(&format!("replay a.sql --engine {once} --baseline {twice}"), PASS).says("  old  ");
    sandbox.run(&format!("replay a.sql --engine {twice} --baseline {once}"), FAIL);
}

#[test]
fn what_a_script_has_wrong_is_old_wherever_it_stands() {
    let sandbox = Sandbox::new();
    let sound = forgetting(&sandbox, &[]);
    for rest in [
        "statement count 3\nSELECT a FROM t\n",
        "statement ok\nATTACH ':memory:' AS x\n\nquery I\nSELECT 1\n----\n2\n\nquery I\nSELECT count(*) FROM t\n----\n2\n",
    ] {
        sandbox.write("my.slt", &format!("{TABLE}query I\nSELECT min(a) FROM t\n----\n1\n\n{rest}"));
        sandbox.run(&format!("replay my.slt --engine {sound}"), FAIL);
        sandbox.run(&format!("replay my.slt --engine {sound} --baseline {sound}"), PASS).says("  old  ");
    }
}

#[test]
fn an_old_defect_of_tables_hides_no_regression_of_views() {
    let sandbox = Sandbox::new();
    let ignoring = |what: &str| {
        let fault = format!(
            "    statements = [it for it in statements if not it.startswith('{what}')] or ['SELECT 1']\n    if len(statements) == 1:"
        );
        altered(&sandbox, &what.len().to_string(), "    if len(statements) == 1:", &fault)
    };
    let baseline = ignoring("DELETE FROM t");
    let build = ignoring("DELETE FROM");
    sandbox.write(
        "my.sql",
        &format!(
            "CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE a = 1; SELECT * FROM t; {VIEW}"
        ),
    );
    sandbox
        .run(&format!("replay my.sql --engine {build} --baseline {baseline}"), FAIL)
        .says("refresh.equals-recompute");
}

#[test]
fn a_defect_that_comes_and_goes_is_old_until_it_stays() {
    let sandbox = Sandbox::new();
    let at_every = |nth: u32| {
        let fault = format!(
            "    if len(statements) == 2 and 'DELETE' in statements[0]:
        run.count = getattr(run, 'count', 0) + 1
        statements = statements[(run.count - 1) % {nth} == {nth} // 4:]
    if len(statements) == 1:"
        );
        altered(&sandbox, &nth.to_string(), "    if len(statements) == 1:", &fault)
    };
    sandbox.write("my.sql", &format!("CREATE TABLE t (a INT); INSERT INTO t VALUES (1); {VIEW}"));
    // At the first refresh, every third is wrong and every fourth is not.
    let baseline = at_every(4);
    sandbox.run(&format!("replay my.sql --engine {} --baseline {baseline}", at_every(3)), PASS).says("  old  ");
    sandbox.run(&format!("replay my.sql --engine {} --baseline {baseline}", at_every(1)), FAIL);
}

#[test]
fn a_view_that_only_the_baseline_accepts_is_lost() {
    let sandbox = Sandbox::new();
    let refusal = "    if 'CREATE TABLE v' in statements[0] and ' HAVING ' in statements[-1]:
        statements = ['SELECT no_having()']
    if len(statements) == 1:";
    let build = altered(&sandbox, "refusing", "    if len(statements) == 1:", refusal);
    let baseline = forgetting(&sandbox, &[]);
    let sim = format!("sim --seeds 0..150 --steps 10 --engine {build} --baseline {baseline}");
    sandbox.run(&sim, PASS).says("  lost  ").says("a view is now refused");
}

#[test]
fn a_mutant_is_planted_in_the_build_alone() {
    Sandbox::new().run("sim --mutant emptied-group-kept --baseline sqlite --jobs 1", FAIL).says(" regression");
}

#[test]
fn a_baseline_that_cannot_serve_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run("explore --baseline sqlite", BAD_USAGE).says("--baseline goes with");
    sandbox.run("sim --baseline sqlit", BAD_USAGE).says("--baseline: no engine is called `sqlit`");
    sandbox.run("sim --baseline turso@0.0.1", INCONCLUSIVE).says("the baseline: ").says("mvcheck install turso@0.0.1");
    sandbox.run("sim --engine turso@tmp", INCONCLUSIVE).says("tmp is no build of turso: it has no turso/__init__.py");
    sandbox.run("install 'turso@1 --index-url x'", BAD_USAGE).says("expected a version");
    let other = forgetting(&sandbox, &[]);
    sandbox.run(&format!("sim --baseline {other}"), INCONCLUSIVE).says("cannot be the baseline of");
}

#[test]
#[ignore = "needs Turso"]
fn turso_with_all_its_defects_passes_beside_a_folder_that_holds_the_same_build() {
    let sandbox = Sandbox::new();
    let installed = sandbox.run("install turso", PASS).0;
    let folder = installed.trim().strip_prefix("turso is installed in ").unwrap();
    sandbox.run(&format!("sim --seeds 0..60 --engine 'turso@{folder}' --baseline turso"), PASS).says("  old  ");
}

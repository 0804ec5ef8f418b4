//! Simulations on the embedded engine: their reports, their digests, planted faults and known findings.

use serde_json::Value;

use crate::sandbox::{BAD_USAGE, FAIL, PASS, Sandbox, findings, text};

#[track_caller]
fn assert_has(object: &Value, fields: &str, is_of_type: fn(&Value) -> bool) {
    for field in fields.split(' ') {
        assert!(is_of_type(&object[field]), "{field} is {}", object[field]);
    }
}

#[test]
fn the_report_has_its_fixed_fields() {
    let sandbox = Sandbox::new();
    sandbox.run("sim --mutant null-group-missed --jobs 1 --out out", FAIL);
    let report = sandbox.report("out");
    assert_eq!((&report["format"], &report["verdict"]), (&1.into(), &"fail".into()));
    assert_has(&report, "digest", Value::is_string);
    assert_has(&report, "rules findings mutants", Value::is_array);
    let totals = "scenarios steps views simulated_seconds checks nonempty_checks";
    assert_has(&report["totals"], totals, Value::is_u64);
    assert_has(&report["timing"], "wall_seconds engine_seconds", Value::is_f64);
    for rule in report["rules"].as_array().unwrap() {
        assert_has(rule, "id", Value::is_string);
        assert_has(rule, "checks", Value::is_u64);
        let statuses = ["pass", "fail", "deviates", "unsupported", "unreached"];
        assert!(statuses.contains(&text(&rule["status"])), "{rule}");
    }
    let finding = &findings(&report)[0];
    assert_has(finding, "rule kind", Value::is_string);
    assert_has(finding, "count statements", Value::is_u64);
    assert_eq!(finding["known"], false);
    for file in [text(&finding["repro"]), "report.html", "junit.xml"] {
        assert!(sandbox.path("out").join(file).is_file(), "{file}");
    }
}

#[test]
fn the_digest_depends_on_the_seeds_alone() {
    let sandbox = Sandbox::new();
    let outcome = |arguments: &str, out: &str| {
        sandbox.run(&format!("{arguments} --out {out}"), PASS);
        let report = sandbox.report(out);
        (report["digest"].clone(), report["totals"].clone())
    };
    let whole = outcome("sim --seeds 0..4 --jobs 1", "one-job");
    assert_eq!(outcome("sim --seeds 0..4 --jobs 2", "two-jobs"), whole);
    assert_ne!(outcome("sim --seeds 0..4 --shard 0/2", "even").0, whole.0);
    assert_ne!(outcome("sim --seeds 0..4 --shard 1/2", "odd").0, whole.0);
    assert_eq!(outcome("merge odd even", "merged"), whole);
}

/// It tries each mutant on the first few seeds, which is enough for those that are easy to find.
#[test]
fn a_planted_fault_ends_in_a_short_repro() {
    // `mvcheck mutants` hunts them all.
    for mutant in ["emptied-group-kept", "savepoint-keeps-records", "join-delta-counted-twice"] {
        let sandbox = Sandbox::new();
        let printed =
            sandbox.run(&format!("sim --mutant {mutant} --seeds 0..5000 --fail-fast --jobs 1 --out out"), FAIL);
        let report = sandbox.report("out");
        let finding = findings(&report).iter().min_by_key(|it| it["statements"].as_u64()).unwrap();
        let rule = text(&finding["rule"]);
        let replay = text(&finding["replay"]);
        printed.says(rule).says("CREATE ").says("mvcheck replay out/repros/");
        assert!(finding["statements"].as_u64().unwrap() <= 12, "{mutant}:\n{}", printed.0);

        sandbox.run(replay.strip_prefix("mvcheck ").unwrap(), FAIL).says(rule);
        sandbox.run(&format!("replay out/{}", text(&finding["repro"])), PASS);
    }
}

#[test]
fn known_findings_keep_a_run_green_until_there_is_a_new_one() {
    let sandbox = Sandbox::new();
    sandbox.run("sim --mutant null-group-missed --jobs 1 --out first", FAIL);
    let repro = format!("first/{}", text(&findings(&sandbox.report("first"))[0]["repro"]));
    sandbox.write("known.txt", &sandbox.run("known first", PASS).0);

    let again = format!("replay --known known.txt --mutant null-group-missed {repro}");
    let printed = sandbox.run(&format!("{again} --out again"), PASS);
    assert!(!printed.says("1 known finding").0.contains("is fixed"));
    assert_eq!(findings(&sandbox.report("again"))[0]["known"], true);

    sandbox.write("new.slt", "query I\nSELECT 1\n----\n2\n");
    sandbox.run(&format!("{again} new.slt"), FAIL).says("FAIL: 1 finding, 1 known finding");
    sandbox.run("sim --seeds 0..2 --known known.txt", PASS).says("is fixed");
}

#[test]
fn a_corpus_changes_the_scenarios_and_raises_no_false_alarm() {
    let sandbox = Sandbox::new();
    let published = concat!(env!("CARGO_MANIFEST_DIR"), "/../../reports/findings");
    sandbox.run(&format!("sim --seeds 0..60 --corpus '{published}' --out with"), PASS);
    sandbox.run("sim --seeds 0..60 --out without", PASS);
    assert_ne!(sandbox.report("with")["digest"], sandbox.report("without")["digest"]);

    sandbox.write("empty.sql", "SELECT 1;");
    sandbox.run("sim --corpus empty.sql", BAD_USAGE).says("no script has a view or a query");
    sandbox.run("sim --corpus missing.sql", BAD_USAGE).says("missing.sql");
}

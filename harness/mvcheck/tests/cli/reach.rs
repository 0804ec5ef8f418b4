//! Faults that small, tidy tables do not show.

use crate::sandbox::{FAIL, PASS, Sandbox, findings, text, views};
use crate::support::postgres::Cluster;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_suite_catches_each_blind_spot() {
    let cluster = Cluster::start();
    let url = &cluster.url();
    // Each run ends with a minute of simulation, so they share that minute.
    std::thread::scope(|scope| {
        for (fault, suite) in [("caps-rows", "many-rows"), ("cuts-text", "long-text"), ("drops-fractions", "fractions")]
        {
            scope.spawn(move || {
                let sandbox = Sandbox::new();
                let profile = format!("{fault}.toml");
                sandbox.run(
                    &format!("check --engine '{url}' --profile {} --jobs 1 --out out", sandbox.case(&profile)),
                    FAIL,
                );
                let wanted = format!("suite:refresh.equals-recompute.{suite}");
                assert!(findings(&sandbox.report("out")).iter().any(|it| it.to_string().contains(&wanted)), "{fault}");
            });
        }
    });
}

#[test]
fn the_model_judges_sums_of_times_and_wide_updates() {
    let sandbox = Sandbox::new();
    for case in ["sum-of-times.sql", "wide-update-under-filtered-extremes.sql"] {
        sandbox.run(&format!("replay {} --out out", sandbox.case(case)), PASS);
        assert!(matches!(views(&sandbox.report("out"))[..], [(_, "judged")]), "{case}");
    }
}

#[test]
fn a_users_own_load_is_judged() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "load.slt",
        "statement ok\nCREATE TABLE t (id INT, note TEXT)\n\n\
         statement ok\nINSERT INTO t SELECT 2 * n, 'row ' || CAST(n AS TEXT) FROM generate_series(1, 300) n\n\n\
         query IIT\nSELECT COUNT(*), MAX(id), MAX(note) FROM t\n----\n300 600 'row 99'\n",
    );
    for engine in ["sqlite", "model"] {
        sandbox.run(&format!("replay load.slt --engine {engine} --dialect postgres"), PASS);
    }
}

#[test]
#[ignore = "needs Turso"]
fn rows_that_turso_loses_to_size_are_not_taken_for_lost_duplicates() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "depots.sql",
        "CALL mvcheck.portable();
         CREATE TABLE depot (id INTEGER PRIMARY KEY, zone INTEGER);
         CREATE TABLE route (id INTEGER PRIMARY KEY, depot_id INTEGER);
         INSERT INTO depot VALUES (1, 1), (2, 2), (3, 3);
         INSERT INTO route SELECT i, i % 3 + 1 FROM generate_series(1, 400) AS series (i);
         CREATE MATERIALIZED VIEW zoned AS SELECT route.id, zone FROM route JOIN depot ON depot_id = depot.id;",
    );
    let known = concat!(env!("CARGO_MANIFEST_DIR"), "/../../reports/findings/turso/known.txt");
    sandbox.run(&format!("replay depots.sql --engine turso --known '{known}' --out out"), PASS);
    let report = sandbox.report("out");
    let entries: Vec<_> = findings(&report).iter().map(|it| text(&it["known_as"])).collect();
    assert_eq!(entries, ["join-loses-rows-to-size"]);
}

//! Scripts and schemas that reach beyond mvcheck's own SQL. The verdict on each is true, or else inconclusive.

use std::collections::BTreeSet;

use crate::sandbox::{FAIL, INCONCLUSIVE, PASS, Printed, Sandbox, findings, views};
use crate::support::postgres::Cluster;

const SIM: &str = "sim --seeds 0..4 --jobs 1 --schema";

#[track_caller]
fn assert_ends(command: &str, file: &str, engine: &str, code: i32, states: &[(&str, &str)]) {
    let sandbox = Sandbox::new();
    let printed = sandbox.run(&format!("{command} {} --engine '{engine}' --out out", sandbox.case(file)), code);
    let report = sandbox.report("out");
    assert_eq!(BTreeSet::from_iter(&views(&report)), BTreeSet::from_iter(states), "{}", printed.0);
    assert!(findings(&report).iter().all(|finding| finding["confirmed"] != false), "{}", printed.0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_view_of_a_postgres_schema_is_listed_with_its_state() {
    let cluster = Cluster::start();
    for (file, code, states) in [
        ("alarm-bit.sql", PASS, &[("v", "judged")][..]),
        ("alarm-composite.sql", PASS, &[("v", "judged")]),
        ("float-view-never-refreshed.sql", PASS, &[("v", "compared")]),
        ("inherits.sql", PASS, &[("all_events", "compared")]),
        ("schema-called-test.sql", PASS, &[("totals", "judged"), ("test.totals", "judged")]),
        ("view-over-partition.sql", PASS, &[("this_year", "compared")]),
        ("view-lost-by-case.sql", INCONCLUSIVE, &[("Totals", "unchecked"), ("totals", "unchecked")]),
        ("postgres-trigger-misses-move.sql", INCONCLUSIVE, &[("should_be", "compared"), ("kept", "unchecked")]),
    ] {
        assert_ends(SIM, file, &cluster.url(), code, states);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_childs_rows_reach_the_view_of_its_parent() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let refresh = "['DELETE FROM {name}', 'INSERT INTO {name} SELECT n, count(*) FROM ONLY events GROUP BY n']";
    let kind = format!("fresh = 'on-refresh'\ncreate = 'CREATE TABLE {{name}} AS {{query}}'\nrefresh = {refresh}");
    sandbox.write("only.toml", &format!("format = 1\nextends = 'postgres'\n[views.only]\n{kind}"));
    let schema = sandbox.case("inherits.sql");
    sandbox.run(&format!("{SIM} {schema} --profile only.toml --no-shrink --engine '{}'", cluster.url()), FAIL);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn drift_is_no_excuse_for_a_view_that_is_never_refreshed() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let schema = sandbox.case("float-view-never-refreshed.sql");
    let options = format!("--profile {} --engine '{}'", sandbox.case("never-refreshes.toml"), cluster.url());
    // It is unchecked in any case, and a finding too if some scenario empties the table.
    let output = sandbox.command(&format!("{SIM} {schema} {options}")).output().unwrap();
    assert!([Some(FAIL), Some(INCONCLUSIVE)].contains(&output.status.code()));
    Printed::from(output).says("by more than rounding");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_trigger_that_misses_an_update_fails_until_it_is_mended() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let profile = sandbox.case("postgres-trigger-shrunk-away.toml");
    let schema = sandbox.case("postgres-trigger-shrunk-away.sql");
    let sim =
        format!("sim --seeds 0..12 --no-shrink --schema {schema} --profile {profile} --engine '{}'", cluster.url());
    sandbox.run(&sim, FAIL);
    sandbox.write(profile, &sandbox.read(profile).replace("OR UPDATE OF amount OR", "OR UPDATE OR"));
    sandbox.run(&sim, PASS);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_count_of_rows_is_compared_where_the_transport_knows_it() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let script = sandbox.case("statement-count.slt");
    let replay = format!("replay {script} --engine '{}'", cluster.url());
    sandbox.run(&replay, FAIL).says("a count of 1");
    sandbox.write(script, &sandbox.read(script).replace("count 99", "count 1"));
    sandbox.run(&replay, PASS);
}

#[test]
fn a_count_of_rows_is_not_judged_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("replay {}", sandbox.case("statement-count.slt")), PASS).says("does not tell the count");
}

#[test]
fn a_kind_of_view_without_a_create_has_its_own_functions() {
    let sandbox = Sandbox::new();
    let profile = sandbox.case("functions-without-create.toml");
    let shown = |seed| sandbox.run(&format!("show --seed {seed} --profile {profile}"), PASS).0;
    assert!((0..20).any(|seed| shown(seed).contains("total(")));
}

#[test]
#[ignore = "needs ClickHouse"]
fn clickhouses_own_scripts_fail_or_leave_their_views_unchecked() {
    for (file, code, states) in [
        ("add-projection-sent-as-column.sql", FAIL, [("by_net", "compared")]),
        ("materialize-after-delete.sql", FAIL, [("p", "compared")]),
        ("update-through-projection-lost.sql", INCONCLUSIVE, [("p", "unchecked")]),
        ("to-table-blamed-for-older-rows.sql", INCONCLUSIVE, [("counter", "unchecked")]),
    ] {
        assert_ends("replay", file, "clickhouse", code, &states);
    }
}

#[test]
#[ignore = "needs ClickHouse"]
fn clickhouses_own_schemas_are_neither_passed_nor_blamed() {
    for (file, states) in [
        ("clickhouse-join.sql", &[("enriched_mv", "unchecked")][..]),
        ("clickhouse-order-by-too-narrow.sql", &[("by_item_mv", "unchecked")]),
        ("clickhouse-own-type-names.sql", &[("daily_mv", "unchecked")]),
        ("clickhouse-projection-left-out.sql", &[("by_shop", "unchecked"), ("totals", "compared")]),
        ("clickhouse-projection.sql", &[("by_shop", "unchecked")]),
        ("clickhouse-state-and-merge.sql", &[("by_shop_mv", "unchecked")]),
        ("clickhouse-to-table-right.sql", &[("daily_mv", "unchecked")]),
    ] {
        assert_ends(SIM, file, "clickhouse", INCONCLUSIVE, states);
    }
}

#[test]
#[ignore = "needs pg_ivm"]
fn a_view_that_a_function_makes_is_found_in_the_catalog() {
    assert_ends("replay", "mixed-case-column-names.sql", "pg_ivm", PASS, &[("placed", "compared")]);
    assert_ends("replay", "self-join-update.sql", "pg_ivm", FAIL, &[("pv", "compared")]);
}

#[test]
#[ignore = "needs seekdb"]
fn storage_options_do_not_keep_a_view_from_the_model() {
    let sim = "sim --seeds 0..1 --steps 120 --no-shrink --schema";
    assert_ends(sim, "oceanbase-show-create.sql", "seekdb", PASS, &[("by_day", "judged")]);
}

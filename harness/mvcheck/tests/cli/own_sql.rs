//! Scripts and schemas that reach beyond mvcheck's own SQL. The verdict on each is true, or else inconclusive.

use std::collections::BTreeSet;

use crate::sandbox::{FAIL, INCONCLUSIVE, PASS, Printed, Sandbox, findings, views};
use crate::support::postgres::Cluster;

const SIM: &str = "sim --seeds 0..4 --jobs 1 --schema";

#[track_caller]
fn assert_ends(command: &str, file: &str, engine: &str, code: i32, states: &[(&str, &str)]) -> Printed {
    let sandbox = Sandbox::new();
    let printed = sandbox.run(&format!("{command} {} --engine '{engine}' --out out", sandbox.case(file)), code);
    let report = sandbox.report("out");
    assert_eq!(BTreeSet::from_iter(&views(&report)), BTreeSet::from_iter(states), "{}", printed.0);
    assert!(findings(&report).iter().all(|finding| finding["confirmed"] != false), "{}", printed.0);
    printed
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
    let engine = format!("--profile {profile} --engine '{}'", cluster.url());
    sandbox.run(&format!("sim --seeds 0..12 --fail-fast --out out --schema {schema} {engine}"), FAIL);
    sandbox.write(profile, &sandbox.read(profile).replace("OR UPDATE OF amount OR", "OR UPDATE OR"));
    sandbox.run(&format!("replay out/repros {engine}"), PASS);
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
fn clickhouses_own_scripts_are_checked() {
    for (file, code, states) in [
        ("add-projection-sent-as-column.sql", FAIL, &[("by_net", "compared")][..]),
        ("materialize-after-delete.sql", FAIL, &[("p", "compared"), ("t", "compared")]),
        ("update-through-projection-lost.sql", FAIL, &[("p", "unchecked"), ("t", "compared")]),
        ("to-table-blamed-for-older-rows.sql", PASS, &[("counter", "compared")]),
    ] {
        assert_ends("replay", file, "clickhouse", code, states);
    }
}

#[test]
#[ignore = "needs ClickHouse"]
fn clickhouses_own_schemas_are_checked() {
    let sim = "sim --seeds 0..1 --steps 30 --jobs 1 --schema";
    for (file, states, said) in [
        ("clickhouse-join.sql", &[("enriched_mv", "compared")][..], "inserts into shops do not reach"),
        ("clickhouse-own-type-names.sql", &[("daily_mv", "compared")], ""),
        ("clickhouse-projection-left-out.sql", &[("by_shop", "compared"), ("totals", "compared")], ""),
        ("clickhouse-projection.sql", &[("by_shop", "compared")], ""),
        ("clickhouse-state-and-merge.sql", &[("by_shop_mv", "compared")], ""),
        ("clickhouse-to-table-right.sql", &[("daily_mv", "compared")], ""),
    ] {
        assert_ends(sim, file, "clickhouse", PASS, states).says(said);
    }
    assert_ends(sim, "clickhouse-order-by-too-narrow.sql", "clickhouse", FAIL, &[("by_item_mv", "compared")])
        .says("the sort key of by_item lacks");
}

#[test]
#[ignore = "needs ClickHouse"]
fn an_average_that_is_summed_is_found_behind_a_null_source_in_a_folder_of_migrations() {
    let sandbox = Sandbox::new();
    let target = |column: &str, engine: &str| {
        format!("CREATE TABLE by_tag (tag LowCardinality(String), ms {column}) ENGINE = {engine} ORDER BY tag;")
    };
    let view = |function: &str| {
        format!(
            "CREATE MATERIALIZED VIEW by_tag_mv TO by_tag AS
             SELECT tag, {function}(ms) AS ms FROM `hits` ARRAY JOIN tags AS tag GROUP BY tag;"
        )
    };
    sandbox.write("m/9_hits.up.sql", "CREATE TABLE `hits` (`tags` Array(String), ms UInt32 CODEC(T64)) ENGINE = Null;");
    sandbox.write("m/9_hits.down.sql", "DROP TABLE hits;");
    let sim = "sim --engine clickhouse --seeds 0..1 --steps 30 --jobs 1 --schema m";
    sandbox.write("m/10_by_tag.up.sql", &(target("Float64", "SummingMergeTree") + &view("avg")));
    sandbox.run(&format!("{sim} --no-shrink"), FAIL).says("ms adds up the avg of each insert");
    let largest = target("SimpleAggregateFunction(max, UInt32)", "AggregatingMergeTree");
    sandbox.write("m/10_by_tag.up.sql", &(largest + &view("minSimpleState")));
    sandbox.run(&format!("{sim} --no-shrink"), FAIL).says("ms keeps the max of each insert's min");
    sandbox.write(
        "m/10_by_tag.up.sql",
        &(target("AggregateFunction(avg, UInt32)", "AggregatingMergeTree") + &view("avgState")),
    );
    sandbox.run(sim, PASS);
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_chain_and_a_view_that_appends_at_each_refresh_are_checked() {
    let sandbox = Sandbox::new();
    let schema = "CREATE TABLE hits (at DateTime, page String) ENGINE = MergeTree ORDER BY at TTL at + INTERVAL 1 DAY;
        CREATE TABLE hours (hour DateTime, page String, n UInt64) ENGINE = SummingMergeTree ORDER BY (hour, page);
        CREATE MATERIALIZED VIEW hours_mv TO hours
            AS SELECT toStartOfHour(at) AS hour, page, count() AS n FROM hits GROUP BY 1, 2;
        CREATE TABLE days (day Date, n UInt64) ENGINE = SummingMergeTree ORDER BY day;
        CREATE MATERIALIZED VIEW days_mv TO days AS SELECT toDate(hour) AS day, sum(n) AS n FROM hours GROUP BY day;
        CREATE MATERIALIZED VIEW lately REFRESH EVERY 1 SECOND APPEND ENGINE = MergeTree ORDER BY page
            AS SELECT page, count() AS n FROM hits WHERE at BETWEEN now() - INTERVAL 7 DAY AND now() GROUP BY page;";
    sandbox.write("s.sql", schema);
    let sim = "sim --engine clickhouse --seeds 0..1 --steps 30 --no-shrink --out out --schema s.sql";
    sandbox.run(sim, PASS);
    assert_eq!(
        views(&sandbox.report("out")),
        [("hours_mv", "compared"), ("days_mv", "compared"), ("lately", "compared")]
    );
    sandbox.write("s.sql", &schema.replace("FROM hours GROUP", "FROM hours_mv GROUP"));
    sandbox.run(sim, FAIL).says("it reads the view hours_mv");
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

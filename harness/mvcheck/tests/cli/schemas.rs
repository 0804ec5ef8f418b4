//! `sim --schema` and `replay` on files as people have them.

use serde_json::Value;

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox, findings, text, views};
use crate::support::postgres::Cluster;

const TABLE: &str = "CREATE TABLE visits (id integer PRIMARY KEY, clinic integer);";
const COUNTS: &str = "SELECT clinic, count(*) AS n FROM visits GROUP BY clinic";

/// `{table}` and `{view}` stand for a plain table and a plain view of it.
fn expanded(schema: &str) -> String {
    let view = "CREATE MATERIALIZED VIEW v AS {counts};";
    schema.replace("{table}", TABLE).replace("{view}", view).replace("{counts}", COUNTS)
}

fn assert_mostly_filled(report: &Value) {
    for view in report["views"].as_array().unwrap() {
        assert!(2 * view["nonempty_checks"].as_u64().unwrap() > view["checks"].as_u64().unwrap(), "{view}");
    }
}

fn assert_judged(schema: &str, options: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("s.sql", &expanded(schema));
    let printed =
        sandbox.run(&format!("sim --seeds 0..3 --jobs 1 --no-shrink --out out --schema s.sql {options}"), PASS);
    let report = sandbox.report("out");
    assert!(matches!(views(&report)[..], [(_, "judged")]), "{schema}\n{}", printed.0);
    assert_mostly_filled(&report);
}

const OF_POSTGRES: [&str; 18] = [
    "CREATE TABLE visits (id integer NOT NULL, clinic integer); ALTER TABLE visits ADD PRIMARY KEY (id); {view}",
    "CREATE TABLE visits (id integer, clinic integer); {view} ALTER TABLE ONLY visits ADD CONSTRAINT k PRIMARY KEY (id);",
    "{table} CREATE MATERIALIZED VIEW \"ByClinic\" AS {counts};",
    "{table} CREATE MATERIALIZED VIEW v AS {counts} WITH NO DATA;",
    "{table} {view} CREATE UNIQUE INDEX i ON v USING btree (clinic);",
    "\\restrict key\n{table} {view}",
    "SET statement_timeout = 0; {table} {view}",
    "CREATE SEQUENCE s; {table} {view}",
    "CREATE TABLE unread (a no_such_type); {table} {view}",
    "CREATE TABLE public.visits (clinic integer); CREATE MATERIALIZED VIEW v AS SELECT clinic FROM public.visits;",
    "CREATE TABLE visits (clinic integer, host inet NOT NULL, paid money NOT NULL); {view}",
    "CREATE TABLE visits (clinic integer, tags text[] NOT NULL, is_first boolean NOT NULL); {view}",
    "CREATE TABLE visits (clinic numeric); {view}",
    "CREATE TABLE visits (clinic timestamp with time zone); {view}",
    "{table} CREATE MATERIALIZED VIEW v AS SELECT id FROM visits WHERE clinic = ANY (ARRAY[71, 72]);",
    "{table} CREATE MATERIALIZED VIEW v AS SELECT id FROM visits WHERE clinic > (90)::numeric;",
    "{table} CREATE MATERIALIZED VIEW v AS SELECT count(*) FILTER (WHERE clinic > 2) AS n FROM visits;",
    "{table} CREATE MATERIALIZED VIEW v AS SELECT clinic, round(avg(id), 2) AS mean FROM visits GROUP BY clinic;",
];

#[test]
fn vendors_ddl_is_read_without_a_server() {
    for (dialect, schema) in [
        ("oceanbase", "/*!40101 SET NAMES utf8mb4 */; {table} {view}"),
        ("oceanbase", "DROP TABLE IF EXISTS `visits`; {table} {view}"),
        ("oceanbase", "{table} CREATE MATERIALIZED VIEW v NEVER REFRESH AS {counts};"),
        ("oceanbase", "{table} CREATE MATERIALIZED VIEW v PARALLEL 4 REFRESH COMPLETE AS {counts};"),
        ("starrocks", "CREATE TABLE visits (id INT, clinic INT) DISTRIBUTED BY HASH(id); {view}"),
        (
            "doris",
            "CREATE TABLE visits (id INT, clinic INT) DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 2;
             CREATE MATERIALIZED VIEW v BUILD DEFERRED REFRESH AUTO ON MANUAL AS {counts};",
        ),
    ] {
        assert_judged(schema, &format!("--dialect {dialect}"));
    }
    for schema in OF_POSTGRES {
        assert_judged(schema, "--dialect postgres");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_reads_each_form_of_a_dump() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let engine = format!("--engine '{}'", cluster.url());
    for schema in OF_POSTGRES {
        assert_judged(schema, &engine);
    }
    for script in [
        "DROP TABLE IF EXISTS visits; {table}",
        "CREATE TABLE clinics (id integer PRIMARY KEY); INSERT INTO clinics VALUES (3);
         CREATE TABLE visits (id integer, clinic integer REFERENCES clinics (id));",
        "CREATE TABLE visits (id serial PRIMARY KEY, clinic integer);",
    ] {
        sandbox.write("s.sql", &expanded(&format!("{script} INSERT INTO visits (clinic) VALUES (3); {{view}}")));
        let printed = sandbox.run(&format!("replay s.sql --out out {engine}"), PASS);
        assert_eq!(views(&sandbox.report("out")), [("v", "judged")]);
        assert!(!printed.0.contains("not judged"), "{}", printed.0);
    }
    sandbox.write("s.slt", "query IT\nSELECT 1, TIMESTAMP '2024-02-29 06:00:00'\n----\n1 2024-02-29 06:00:00\n");
    sandbox.run(&format!("replay s.slt {engine}"), PASS);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_view_of_a_dump_is_judged_or_compared_on_its_own() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let dump = sandbox.case("clinic-dump.sql");
    sandbox.run(&format!("sim --seeds 0..4 --out out --schema {dump} --engine '{}'", cluster.url()), PASS);
    let report = sandbox.report("out");
    assert_eq!(
        views(&report),
        [("urgent_fees", "compared"), ("reports.by_month", "compared"), ("busiest", "compared")]
    );
    assert_mostly_filled(&report);
    assert_eq!(cluster.psql("SELECT count(*) FROM pg_roles WHERE rolname = 'clinic_owner'"), "0");
}

#[test]
fn several_files_are_read_in_order() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "1.sql",
        "CREATE TABLE visits (id integer PRIMARY KEY); CREATE MATERIALIZED VIEW old AS SELECT id FROM visits;",
    );
    sandbox
        .write("2.sql", &expanded("DROP MATERIALIZED VIEW old; ALTER TABLE visits ADD COLUMN clinic integer; {view}"));
    sandbox.run("sim --schema 1.sql 2.sql --seeds 0..3 --out out", PASS);
    assert_eq!(views(&sandbox.report("out")), [("v", "judged")]);
    sandbox
        .run("sim --schema 3.sql 1.sql 4.sql", BAD_USAGE)
        .says("3.sql: cannot be read")
        .says("4.sql: cannot be read");
}

#[test]
fn a_mistake_costs_only_the_views_that_need_it() {
    let sandbox = Sandbox::new();
    sandbox.write("s.sql", &expanded("{table} {view}\nCREATE MATERIALIZED VIEW w AS SELECT id FROM vists;"));
    sandbox.run("sim --schema s.sql --seeds 0..3 --out out", INCONCLUSIVE).says("s.sql:2: no table vists");
    assert_eq!(views(&sandbox.report("out")), [("v", "judged"), ("w", "unchecked")]);
}

#[test]
fn a_finding_shows_the_users_view_and_the_report_says_which_are_wrong() {
    let sandbox = Sandbox::new();
    let schema = "{table} CREATE MATERIALIZED VIEW copy AS SELECT id FROM visits;\nCREATE MATERIALIZED VIEW v AS {counts} WITH NO DATA;";
    sandbox.write("s.sql", &expanded(schema));
    let printed =
        sandbox.run("sim --schema s.sql --profile pg_ivm --mutant emptied-group-kept --seeds 0..30 --out out", FAIL);
    printed.says("Your view, from s.sql:2").says(COUNTS);
    let report = sandbox.report("out");
    assert_eq!(text(&findings(&report)[0]["subject"]), "v");
    assert!(report["views"][0]["wrong"] == 0 && report["views"][1]["wrong"] != 0, "{}", report["views"]);
    assert!(sandbox.read("out/report.html").contains("Your view, from s.sql:2"));
}

#[test]
fn the_model_follows_a_replayed_dump_past_its_settings() {
    let sandbox = Sandbox::new();
    let dump = "-- PostgreSQL database dump\nSET check_function_bodies = false; {table} {view}";
    sandbox.write("s.sql", &expanded(dump));
    sandbox.run("replay s.sql --engine model --dialect postgres --out out", PASS);
    assert_eq!(views(&sandbox.report("out")), [("v", "judged")]);
}

#[test]
fn a_folder_of_migrations_is_read_forwards_in_the_order_of_its_versions() {
    let sandbox = Sandbox::new();
    sandbox
        .write("m/2_visits.sql", "-- +goose Up\nCREATE TABLE visits (id integer);\n-- +goose Down\nDROP TABLE visits;");
    sandbox.write("m/10_clinic/up.sql", &expanded("ALTER TABLE visits ADD COLUMN clinic integer; {view}"));
    sandbox.write("m/10_clinic/down.sql", "DROP MATERIALIZED VIEW v;");
    sandbox.write("m/11_more.down.sql", "DROP MATERIALIZED VIEW v;");
    sandbox.run("sim --schema m --seeds 0..3 --out out", PASS);
    assert_eq!(views(&sandbox.report("out")), [("v", "judged")]);
}

#[test]
fn psql_reads_the_files_beside_a_script() {
    let sandbox = Sandbox::new();
    sandbox.write("db/table.sql", "CREATE TABLE t (a integer, s text);");
    sandbox.write("db/rows.csv", "\u{feff}a,s\r\n1,\"it's, \"\"x\"\"\"\r\n2,\r\n3,\"\"\r\n");
    sandbox.write("db/rows.tsv", "4\t\\N\n");
    let script = "\\ir table.sql\n\\copy t (a, s) FROM 'rows.csv' WITH (FORMAT csv, HEADER)\n\\copy t FROM rows.tsv\n";
    sandbox.write("db/s.sql", script);
    let options = mvcheck_slt::Options { engine: "postgres", dialect: Some(mvcheck_sql::Dialect::Postgres) };
    let read = mvcheck_slt::Script::read(&sandbox.path("db/s.sql"), options).unwrap();
    let texts: Vec<_> = read.entries.iter().map(|it| read.dialect.print(&it.step.action)).collect();
    let rows = "INSERT INTO t (a, s) VALUES ('1', 'it''s, \"x\"'), ('2', NULL), ('3', '')";
    assert_eq!(texts[1..], [rows, "INSERT INTO t VALUES ('4', NULL)"]);
    for (line, said) in [("\\i s.sql", "includes itself"), ("\\copy t FROM 'no.csv' CSV", "there is no file no.csv")] {
        sandbox.write("db/s.sql", line);
        sandbox.run("replay db/s.sql --dialect postgres", BAD_USAGE).says(said);
    }
}

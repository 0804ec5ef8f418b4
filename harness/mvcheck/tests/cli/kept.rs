//! Tables that a user's own triggers or jobs keep, and that `CALL mvcheck.view` gives a query.

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox, findings, text, views};
use crate::support::postgres::Cluster;

const TOTALS: &str =
    "CALL mvcheck.view('shop_totals', 'SELECT shop, count(*) AS n, sum(amount) AS total FROM orders GROUP BY shop');";

#[test]
#[ignore = "needs PostgreSQL"]
fn each_missed_write_is_named_and_its_repro_passes_once_the_trigger_is_mended() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let engine = format!("--engine '{}'", cluster.url());
    sandbox.write("views.sql", TOTALS);
    let schema = sandbox.case("postgres-trigger-misses-move.sql");
    sandbox.run(&format!("sim --seeds 0..8 --jobs 1 --out out --schema {schema} views.sql {engine}"), FAIL);
    let report = sandbox.report("out");
    let after = |write: &str| findings(&report).iter().find(|it| text(&it["title"]).contains(write)).expect(write);
    after("after TRUNCATE orders");
    let repro = text(&after("after an UPDATE of shop in orders")["script"]);
    sandbox.write("repro.slt", repro);
    sandbox.run(&format!("replay repro.slt {engine}"), FAIL);
    sandbox.write("repro.slt", &repro.replace("OR UPDATE OF amount OR", "OR UPDATE OR"));
    sandbox.run(&format!("replay repro.slt {engine}"), PASS);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_counter_beside_written_columns_is_checked_after_its_refresh() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let schema = |counted: &str| {
        format!(
            "CREATE TABLE posts (id int PRIMARY KEY, title text NOT NULL, replies int NOT NULL DEFAULT 0);
             CREATE TABLE comments (id int PRIMARY KEY, post int NOT NULL REFERENCES posts, body text);
             CALL mvcheck.view('posts', $$SELECT p.id, (SELECT count(*) FROM comments WHERE post = p.id) AS replies FROM posts p$$,
                 'UPDATE posts SET replies = (SELECT count({counted}) FROM comments WHERE post = posts.id)');"
        )
    };
    let sim = format!("sim --seeds 0..4 --no-shrink --out out --schema s.sql --engine '{}'", cluster.url());
    sandbox.write("s.sql", &schema("*"));
    sandbox.run(&sim, PASS);
    assert_eq!(views(&sandbox.report("out")), [("posts.replies", "compared")]);
    sandbox.write("s.sql", &schema("body"));
    sandbox.run(&sim, FAIL);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_script_has_its_table_checked_after_each_write() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let schema = sandbox.read(sandbox.case("postgres-trigger-misses-move.sql"));
    let schema = schema.split("CREATE MATERIALIZED").next().unwrap();
    for (last, code) in [("UPDATE orders SET amount = 7", PASS), ("UPDATE orders SET shop = 2", FAIL)] {
        sandbox.write("s.sql", &format!("{schema}{TOTALS} INSERT INTO orders VALUES (1, 1, 5); {last};"));
        sandbox.run(&format!("replay s.sql --engine '{}'", cluster.url()), code);
    }
}

#[test]
fn a_declaration_that_cannot_be_checked_says_why() {
    let sandbox = Sandbox::new();
    let orders = "CREATE TABLE orders (shop int, amount int);";
    let totals = "CREATE TABLE shop_totals (shop int, n int, total int);";
    for (schema, code, said) in [
        (format!("{orders} {totals} {TOTALS}"), INCONCLUSIVE, "runs the schema as it is written"),
        (format!("{orders} {TOTALS}"), BAD_USAGE, "the schema makes no shop_totals"),
        ("CALL mvcheck.view('SELECT 1', 't');".into(), BAD_USAGE, "takes a table's name first"),
    ] {
        sandbox.write("s.sql", &schema);
        sandbox.run("sim --seeds 0..1 --dialect postgres --schema s.sql", code).says(said);
    }
}

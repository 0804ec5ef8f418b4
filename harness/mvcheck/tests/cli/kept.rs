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
    let undeclared = format!("sim --seeds 0..2 --schema {schema} --allow-unchecked kept {engine}");
    sandbox.run(&undeclared, PASS).says("a table that a trigger writes to is not checked");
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
#[ignore = "needs PostgreSQL"]
fn rows_get_past_a_setting_a_pattern_and_a_deferred_trigger() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let schema = "CREATE TABLE tags (id int PRIMARY KEY);
        CREATE TABLE uses (tag int NOT NULL REFERENCES tags, code text NOT NULL CHECK (code ~ '^[A-Z]{3}-[0-9]$'));
        CREATE TABLE log (tag int, tenant int NOT NULL DEFAULT current_setting('app.tenant')::int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN DELETE FROM log; INSERT INTO log SELECT tag FROM uses; RETURN NULL; END $$;
        CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON uses EXECUTE FUNCTION note();
        CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN DELETE FROM tags WHERE id NOT IN (SELECT tag FROM uses); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER tidy AFTER INSERT ON tags INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tidy();";
    sandbox.write("s.sql", schema);
    sandbox.write("v.sql", "SET app.tenant = 7; CALL mvcheck.view('log', 'SELECT tag, 7 AS tenant FROM uses');");
    let sim = format!("sim --seeds 0..6 --no-shrink --out out --schema s.sql v.sql --engine '{}'", cluster.url());
    sandbox.run(&sim, PASS);
    assert_eq!(views(&sandbox.report("out")), [("log", "compared")]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_copy_gets_past_a_rule() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let engine = format!("--engine '{}'", cluster.url());
    let schema = "CREATE TABLE visits (page text, at date, is_new bool); CREATE TABLE copies (LIKE visits);
        CREATE RULE copy AS ON INSERT TO visits DO ALSO INSERT INTO copies VALUES (NEW.*);
        CREATE FUNCTION redo() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN DELETE FROM copies; INSERT INTO copies TABLE visits; RETURN NULL; END $$;
        CREATE TRIGGER redo AFTER UPDATE OR DELETE OR TRUNCATE ON visits EXECUTE FUNCTION redo();
        CALL mvcheck.view('copies', 'SELECT page, at, is_new FROM visits');";
    sandbox.write("s.sql", schema);
    sandbox.run(&format!("sim --seeds 0..20 --fail-fast --out out --schema s.sql {engine}"), FAIL).says("COPY visits");
    sandbox.run(&format!("replay out/repros {engine}"), FAIL);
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

//! Scripts that users write: plain SQL, and sqllogictest files whose results are to be filled in.

use mvcheck_sql::limits::{DEPTH_MAX, ROWS_MAX};

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox, findings, text};
use crate::support::Driver;
use crate::support::postgres::Cluster;

const EMPTIES_A_GROUP: &str = "
    CREATE TABLE t (id INT PRIMARY KEY, a INT);
    INSERT INTO t VALUES (1, 1), (2, 2);
    CREATE MATERIALIZED VIEW LOG ON t WITH (a) INCLUDING NEW VALUES;
    CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT a, count(*) n FROM t GROUP BY a;
    CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT a, count(*) n FROM t WHERE a > 0 GROUP BY a;
    DELETE FROM t WHERE id = 2;
    CALL DBMS_MVIEW.REFRESH('v', 'f');
    CALL DBMS_MVIEW.REFRESH('w', 'f');";

/// The model does not know the PRAGMA, and so can follow nothing after it.
const LEAVES_THE_MODEL: &str = "CREATE TABLE t (a INT);
    INSERT INTO t VALUES (1);
    PRAGMA cache_size = 100;
    CREATE MATERIALIZED VIEW v AS SELECT a FROM t;
    INSERT INTO t VALUES (2);
    REFRESH MATERIALIZED VIEW v;";

#[test]
fn every_refreshed_view_is_read_though_the_script_reads_none() {
    let sandbox = Sandbox::new();
    sandbox.write("my.sql", EMPTIES_A_GROUP);
    sandbox.run("replay my.sql", PASS);
    sandbox.run("replay my.sql --mutant emptied-group-kept", FAIL);
    let report = sandbox.report("mvcheck-out");
    let count = findings(&report).iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>();
    assert_eq!(count, 2, "the script goes on to the second view");
    assert!(text(&findings(&report)[0]["summary"]).starts_with("my.sql:8: v "));
}

#[test]
fn beyond_the_model_a_view_is_compared_with_the_engines_own_answer() {
    let sandbox = Sandbox::new();
    sandbox.write("my.sql", LEAVES_THE_MODEL);
    let sound = sandbox.altered_adapter("plain-sqlite", "sound");
    sandbox
        .run(&format!("replay my.sql --engine {sound}"), PASS)
        .says("my.sql:3: the model could follow no further")
        .says("2 checks, 2 not empty, against the engine's own answer");

    let faulty = sandbox.altered_adapter(r#""DELETE FROM {name}", "#, "");
    let wrong = "v does not equal the engine's own answer to its query";
    sandbox.run(&format!("replay my.sql --engine {faulty}"), FAIL).says(wrong);
    let report = sandbox.report("mvcheck-out");
    let finding = &findings(&report)[0];
    assert_eq!(finding["extra"], serde_json::json!(["1"]));
    sandbox.run(text(&finding["replay"]).strip_prefix("mvcheck ").unwrap(), FAIL).says(wrong);
}

#[test]
fn a_query_may_read_what_the_model_does_not_have() {
    let sandbox = Sandbox::new();
    let engine = sandbox.altered_adapter("plain-sqlite", "sound");
    sandbox.write(
        "my.sql",
        "CREATE TABLE t (a INT); SELECT rowid FROM t; SELECT name FROM sqlite_master; SELECT * FROM t",
    );
    sandbox
        .run(&format!("replay my.sql --engine {engine}"), PASS)
        .says("system column rowid")
        .says("system table sqlite_master");
}

#[test]
fn a_repro_does_not_blame_the_engine_for_a_slip_before_the_finding() {
    let sandbox = Sandbox::new();
    let faulty = sandbox.altered_adapter(r#""DELETE FROM {name}", "#, "");
    let slip = "UPDATE t SET a = CAST(REVERSE('1') AS INTEGER)";
    sandbox.write("my.sql", &LEAVES_THE_MODEL.replace("PRAGMA cache_size = 100", slip));
    sandbox.run(&format!("replay my.sql --engine {faulty}"), FAIL);
    let report = sandbox.report("mvcheck-out");
    assert!(text(&findings(&report)[0]["script"]).contains(&format!("/* as written */ {slip}")));

    sandbox.run(&format!("{} --out again", &text(&findings(&report)[0]["replay"])["mvcheck ".len()..]), FAIL);
    assert_eq!(findings(&sandbox.report("again")).len(), 1);
}

#[test]
fn a_script_whose_view_was_never_made_does_not_pass() {
    let sandbox = Sandbox::new();
    for (old, new, code, hint) in [
        ("VIEW v REFRESH", "VEIW v REFRESH", INCONCLUSIVE, "my.sql:5: mvcheck cannot read"),
        ("VIEW LOG", "VIEW\u{a0} LOG", INCONCLUSIVE, "special space (U+00A0)"),
        ("n FROM t GROUP", "n FROM u GROUP", INCONCLUSIVE, "no table u (my.sql:5)"),
        ("(2, 2)", "(1, 2)", PASS, "failed with an allowed error, first my.sql:3"),
    ] {
        sandbox.write("my.sql", &EMPTIES_A_GROUP.replace(old, new));
        sandbox.run("replay my.sql", code).says(hint);
    }
}

#[test]
fn override_fills_in_results_unless_they_are_wrong() {
    let sandbox = Sandbox::new();
    let record = |sql: &str| format!("statement ok\n{}\n\n", sql.trim());
    let setup: String = EMPTIES_A_GROUP.split_terminator(';').map(record).collect();
    let script = |first, second| {
        format!("{setup}query II\nSELECT * FROM v\n----\n{first}\n# kept\nquery I\nSELECT 7\n----\n{second}")
    };
    sandbox.write("my.slt", &script("", "8\n"));
    sandbox.run("replay my.slt --override --mutant emptied-group-kept", FAIL).says("left as it is");
    assert_eq!(sandbox.read("my.slt"), script("", "8\n"));
    sandbox.run("replay my.slt --override --allow-unchecked w", PASS).says("my.slt has new results");
    assert_eq!(sandbox.read("my.slt"), script("1 1\n", "7\n"));
    sandbox.run("replay my.slt --allow-unchecked w", PASS);
}

#[test]
fn a_statement_that_names_another_database_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("my.sql", "CREATE TABLE t (a INT);\nDELETE FROM shop.orders;");
    sandbox.run("replay my.sql", INCONCLUSIVE).says("my.sql:2").says("the database `shop`");
}

#[test]
fn files_as_windows_saves_them_give_the_same_report() {
    let sandbox = Sandbox::new();
    let script = EMPTIES_A_GROUP.replace(" t ", " größe ").replace("(a) INC", "(a) /* 東京; */ INC");
    sandbox.write("plain.sql", &script);
    sandbox.run("replay plain.sql --mutant emptied-group-kept --out plain", FAIL);

    let save = |name: &str, text: &str| {
        let text = format!("\u{feff}{}", text.trim_end().replace('\n', " \t\r\n"));
        std::fs::write(sandbox.path(name), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    };
    save("my größe.SQL", &script.replace("CREATE ", "create\t"));
    save("our known.txt", &sandbox.run("known plain", PASS).0);
    let replay = "replay 'my größe.SQL' --mutant emptied-group-kept --known 'our known.txt' --out saved";
    sandbox.run(replay, PASS).says("known finding");
    assert_eq!(sandbox.report("saved")["totals"], sandbox.report("plain")["totals"]);
}

#[test]
fn an_upsert_on_what_is_no_key_is_not_blamed_on_the_engine() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.sql", "CREATE TABLE w (a INTEGER);\nINSERT INTO w VALUES (3) ON CONFLICT (id) DO UPDATE SET a = 4;");
    sandbox.run("replay a.sql --dialect turso", INCONCLUSIVE).says("a.sql:2: the write failed");
}

#[test]
fn an_empty_file_is_inconclusive() {
    let sandbox = Sandbox::new();
    for (name, text) in [("a.slt", ""), ("a.test", "\u{feff}\r\n# nothing\r\n"), ("a.sql", " ;\n")] {
        sandbox.write(name, text);
        sandbox.run(&format!("replay {name}"), INCONCLUSIVE).says(&format!("{name} has no statements"));
    }
}

#[test]
fn a_statement_is_judged_up_to_the_limit_on_depth_and_refused_past_it() {
    let sandbox = Sandbox::new();
    for link in [" + a", " OR a = 7"] {
        let script = |depth| EMPTIES_A_GROUP.replace("WHERE a > 0", &format!("WHERE 0 < a{}", link.repeat(depth)));
        sandbox.write("my.sql", &script(DEPTH_MAX - 5));
        sandbox.run("replay my.sql --out out", PASS);
        assert_eq!(sandbox.report("out")["totals"]["views"], 2);
        sandbox.write("my.sql", &script(DEPTH_MAX));
        sandbox.run("replay my.sql", BAD_USAGE).says("my.sql:6: a statement may nest 500 deep");
    }
}

#[test]
fn a_reply_past_the_limit_on_rows_is_not_judged() {
    let sandbox = Sandbox::new();
    let repeated = format!("statements[0]).fetchall() * {}", ROWS_MAX + 1);
    let engine = sandbox.altered_adapter("statements[0]).fetchall()", &repeated);
    sandbox.write("my.sql", "CREATE TABLE t (a INT);\nSELECT 7");
    sandbox.run(&format!("replay my.sql --engine {engine}"), INCONCLUSIVE).says("my.sql:2").says("1000000 rows");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_users_server_is_sent_their_own_sql_and_nothing_that_reaches_further() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start();
    let replay = format!("replay my.sql --engine '{}'", cluster.url());
    sandbox.write(
        "my.sql",
        r#"CREATE TABLE t (id serial, tags int[]);
        INSERT INTO t (tags) VALUES ('{1,2}'), ('{2}');
        CREATE MATERIALIZED VIEW "Tags" (tag, n) AS
            SELECT tag, count(*) FROM t, LATERAL unnest(tags) AS tag GROUP BY ROLLUP (tag) WITH NO DATA;
        CREATE MATERIALIZED VIEW stamped AS SELECT id, now() AS at FROM t;
        REFRESH MATERIALIZED VIEW "Tags";
        DELETE FROM t WHERE id = 1;
        REFRESH MATERIALIZED VIEW test."Tags";"#,
    );
    sandbox.run(&replay, INCONCLUSIVE).says("`now` may give another result").says("--allow-unchecked stamped");
    sandbox.run(&format!("{replay} --allow-unchecked stamped"), PASS).says("Tags     compared   2 checks");

    cluster.psql("CREATE DATABASE shop");
    sandbox.write("my.sql", "SELECT 1;\nDROP DATABASE shop;");
    sandbox.run(&replay, INCONCLUSIVE).says("my.sql:2").says("--allow-global");
    assert_eq!(cluster.psql("SELECT count(*) FROM pg_database WHERE datname = 'shop'"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn portable_suites_raise_no_false_alarm_in_another_dialect() {
    let cluster = Cluster::start();
    let mut driver = Driver::open(&cluster.url());
    let profile = driver.0.profile().clone();
    let scripts = mvcheck_slt::suites().iter().map(|suite| suite.script_for(&profile).unwrap());
    let scripts: Vec<_> = scripts.flatten().collect();
    assert!(scripts.iter().any(|script| script.name == "refresh.late-commit.slt"));
    for script in scripts {
        let history = mvcheck_sim::run_script(&script, &mut driver.0, mvcheck_sim::LiteralResults::Compare).history;
        let is_clean = history.failures.is_empty() && history.inconclusive.is_none() && history.stopped.is_none();
        assert!(is_clean && history.coverage.checks > 0, "{}: {history:#?}", script.name);
    }
}

#[test]
fn a_refresh_may_fail_once_a_star_has_gained_a_column() {
    let sandbox = Sandbox::new();
    let engine = sandbox.altered_adapter("plain-sqlite", "sound");
    sandbox.write(
        "my.sql",
        "CREATE TABLE t (a INT); CREATE MATERIALIZED VIEW v AS SELECT * FROM t;
         ALTER TABLE t ADD COLUMN b INT; REFRESH MATERIALIZED VIEW v",
    );
    sandbox.run(&format!("replay my.sql --engine {engine}"), INCONCLUSIVE).says("the refresh failed");
}

#[test]
fn a_folder_is_searched_for_scripts() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("suite [a]/inner")).unwrap();
    sandbox.run("replay 'suite [a]'", BAD_USAGE).says("holds no .slt");
    sandbox.write("suite [a]/notes.txt", "not a script");
    sandbox.write("suite [a]/right.slt", "query I\nSELECT 1\n----\n1\n");
    sandbox.write("suite [a]/inner/wrong.TEST", "query I\nSELECT 1\n----\n2\n");
    sandbox.run("replay 'suite [a]'", FAIL).says("2 scenarios").says("wrong.TEST:1");
}

#[test]
fn queries_with_one_label_and_no_results_must_agree() {
    let sandbox = Sandbox::new();
    for (second, verdict) in [("3 - 2", PASS), ("2", FAIL)] {
        sandbox.write("a.slt", &format!("query I nosort one\nSELECT 1\n\nquery I nosort one\nSELECT {second}\n"));
        sandbox.run("replay a.slt", verdict);
    }
}

#[test]
fn the_model_joins_many_tables_in_an_order_of_its_own() {
    let values: Vec<String> = (0..100).map(|value| format!("({value})")).collect();
    let query = "SELECT a.n, c.n FROM t a, t b, t c, t d JOIN t e ON e.n = d.n + 1, t f \
        WHERE f.n = 7 AND a.n = e.n AND d.n = f.n AND b.n = a.n AND c.n < 2";
    let script = format!(
        "statement ok\nCREATE TABLE t (n INT)\n\nstatement ok\nINSERT INTO t VALUES {}, (NULL)\n\n\
         query II rowsort\n{query}\n----\n8 0\n8 1\n",
        values.join(", ")
    );
    let sandbox = Sandbox::new();
    sandbox.write("a.slt", &script);
    sandbox.run("replay --engine model a.slt", PASS);
}

//! `--profile`, and the commands `profile`, `show` and `discover`.

use std::fs;

use serde_json::Value;

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, ONLY_TEMPLATES, PASS, PLAIN_SQLITE, Sandbox, findings, text};
use crate::support::postgres::Cluster;

fn checks(report: &Value, rule: &str) -> u64 {
    report["rules"].as_array().unwrap().iter().find(|it| it["id"] == rule).unwrap()["checks"].as_u64().unwrap()
}

/// What `discover` prints must be a profile under which a simulation passes.
fn discovered(options: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("typed.toml", ONLY_TEMPLATES);
    let profile = sandbox.command(&format!("discover {options}")).output().unwrap().stdout;
    fs::write(sandbox.path("found.toml"), &profile).unwrap();
    let engine = options.split(" --profile").next().unwrap();
    sandbox.run(&format!("sim {engine} --profile found.toml --seeds 0..10"), PASS);
    String::from_utf8(profile).unwrap()
}

#[test]
fn a_printed_profile_can_be_given_back() {
    let sandbox = Sandbox::new();
    sandbox.run("profile", PASS).says("timescaledb ");
    sandbox.write("copy.toml", &sandbox.run("profile pg_ivm", PASS).0);
    let shown = sandbox.run("show --seed 3 --profile copy.toml", PASS);
    shown.says("CREATE EXTENSION pg_ivm;").says("SELECT pgivm.create_immv('v");
    assert_eq!(shown.0, sandbox.run("show --seed 3 --engine pg_ivm", PASS).0);
}

#[test]
fn a_profile_may_be_saved_as_windows_saves_it() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", ONLY_TEMPLATES);
    let plain = sandbox.run("show --seed 1 --profile mine.toml", PASS).0;
    sandbox.write("mine.toml", &format!("\u{feff}{}", ONLY_TEMPLATES.replace('\n', "\r\n")));
    assert_eq!(sandbox.run("show --seed 1 --profile mine.toml", PASS).0, plain);
}

#[test]
fn a_bad_profile_is_bad_usage() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", &ONLY_TEMPLATES.replace("on-refresh", "never"));
    sandbox.run("sim --profile mine.toml", BAD_USAGE).says("mine.toml:5: ").says("`on-refresh`");
    sandbox.run("sim --profile pgivm", BAD_USAGE).says("pg_ivm");
    sandbox.run("sim --profile missing.toml", BAD_USAGE).says("missing.toml");
}

#[test]
fn a_set_up_that_fails_is_not_the_engines_defect() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", &format!("setup = 'CREATE EXTENSION nothing'\n{ONLY_TEMPLATES}"));
    let command = format!("sim --engine {PLAIN_SQLITE} --profile mine.toml --seeds 0..3");
    sandbox.run(&command, INCONCLUSIVE).says("`setup` failed at `CREATE EXTENSION nothing`");
}

#[test]
fn each_kind_of_view_is_checked_on_the_embedded_engine() {
    for (profile, rules) in [
        ("timescaledb", &["refresh.window", "housekeeping.changes-nothing"][..]),
        ("clickhouse", &["rewrite.projection", "refresh.insert-only"]),
        ("pg_ivm", &["refresh.every-write"]),
    ] {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("sim --profile {profile} --seeds 0..20 --out out"), PASS);
        let report = sandbox.report("out");
        for rule in rules {
            assert!(checks(&report, rule) > 0, "{profile}: {rule}");
        }
    }
}

#[test]
fn a_length_that_the_engine_is_not_told_is_not_held_against_it() {
    let sandbox = Sandbox::new();
    sandbox
        .write("s.slt", "statement ok\nCALL mvcheck.portable()\n\nstatement ok\nCREATE TABLE t (s VARCHAR(2))\n\nstatement ok\nINSERT INTO t VALUES ('abc')\n\nstatement ok\nSELECT * FROM t\n");
    let profile = "format = 1\nextends = 'postgres'\n[types]\nvarchar = 'TEXT'\n";
    let adapter = r#"exec:python3 -c '
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    answer = {"protocol": 1, "name": "agrees", "dialect": "postgres"} if request["op"] == "hello" else {"outcome": "done"}
    print(json.dumps({"id": request["id"], **answer}), flush=True)'"#;
    for (profile, is_blamed) in [(profile.to_owned(), false), (profile.replace("TEXT", "TEXT({length})"), true)] {
        sandbox.write("mine.toml", &profile);
        let output = sandbox.command("replay s.slt --profile mine.toml --engine").arg(adapter).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert_eq!(
            (printed.contains("FAIL"), printed.contains("not told the length")),
            (is_blamed, !is_blamed),
            "{printed}"
        );
    }
}

#[test]
fn discovery_learns_what_sqlite_means() {
    let profile = discovered(&format!("--engine {PLAIN_SQLITE} --profile typed.toml"));
    for line in ["division_truncates = true", "division_by_zero = \"null\"", "cast_to_integer = \"truncates\""] {
        assert!(profile.contains(line), "{profile}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn discovery_learns_what_postgres_means() {
    let cluster = Cluster::start();
    let profile = discovered(&format!("--engine '{}'", cluster.url()));
    let built_in = Sandbox::new().run("profile postgres", PASS);
    let meaning = profile.lines().skip_while(|line| *line != "[meaning]").take_while(|line| !line.is_empty());
    assert_eq!(meaning.clone().find(|line| !built_in.0.contains(line)), None);
    assert!(meaning.count() > 15 && profile.contains("concurrent-refresh"), "{profile}");
}

#[test]
#[ignore = "needs pg_ivm"]
fn pg_ivm_accepts_its_views_and_is_checked_inside_transactions() {
    let sandbox = Sandbox::new();
    sandbox.command("sim --engine pg_ivm --seeds 0..40 --no-shrink --out out").output().unwrap();
    let report = sandbox.report("out");
    let total = |name: &str| report["totals"][name].as_u64().unwrap();
    assert!(total("views_refused") * 6 <= total("views"), "{}", report["totals"]);
    assert!(checks(&report, "refresh.every-write") > 0);
}

#[test]
#[ignore = "needs ClickHouse"]
fn clickhouse_answers_from_projections() {
    let sandbox = Sandbox::new();
    // Whether these seeds meet one of its defects is not the point.
    sandbox.command("sim --engine clickhouse --seeds 0..12 --no-shrink --out out").output().unwrap();
    assert!(sandbox.report("out")["engines"][0]["rewrites"]["rewritten"].as_u64() > Some(0));
}

struct Sqlite(rusqlite::Connection);

impl sqllogictest::DB for Sqlite {
    type Error = rusqlite::Error;
    type ColumnType = sqllogictest::DefaultColumnType;

    fn run(&mut self, sql: &str) -> rusqlite::Result<sqllogictest::DBOutput<Self::ColumnType>> {
        use rusqlite::types::Value::{Integer, Real, Text};
        let mut statement = self.0.prepare(sql)?;
        let width = statement.column_count();
        let cell = |value| match value {
            Integer(integer) => integer.to_string(),
            Real(float) => float.to_string(),
            Text(text) if text.is_empty() => "(empty)".into(),
            Text(text) => text,
            _ => "NULL".into(),
        };
        let rows = statement.query_map([], |row| (0..width).map(|at| row.get(at).map(cell)).collect())?;
        Ok(sqllogictest::DBOutput::Rows { types: Vec::new(), rows: rows.collect::<Result<_, _>>()? })
    }
}

#[test]
fn stock_sqllogictest_runs_a_repro_and_fails_only_for_its_defect() {
    let sandbox = Sandbox::new();
    // A refresh that forgets to empty the view.
    sandbox.write("mine.toml", &ONLY_TEMPLATES.replace("DELETE FROM {name}", "DELETE FROM {name} WHERE 0"));
    sandbox.run(&format!("sim --engine {PLAIN_SQLITE} --profile mine.toml --seeds 0..500 --fail-fast --out out"), FAIL);
    let report = sandbox.report("out");
    let repro = text(&findings(&report)[0]["script"]);
    let run = |script: &str| {
        let connect = || async { rusqlite::Connection::open_in_memory().map(Sqlite) };
        sqllogictest::Runner::new(connect).run_script(script).map_err(|error| error.to_string())
    };
    assert!(run(repro).unwrap_err().contains("query result mismatch"), "{repro}");
    assert_eq!(run(&repro.replace(" WHERE 0", "")), Ok(()));

    let issue = sandbox.read(&format!("out/{}", text(&findings(&report)[0]["repro"]).replace(".slt", ".md")));
    let (to_paste, _) = issue.split_once("<details>").unwrap();
    assert!(to_paste.contains(" WHERE 0;") && !to_paste.contains("MATERIALIZED VIEW"), "{issue}");
}

//! Reading profiles, and spelling statements by them.

use mvcheck_sql::profile::{Construct, built_in};
use mvcheck_sql::{Action, Dialect, ErrorKind, FullProfile, Speller, SqlError, Step, parse};

const START: &str = "format = 1\nextends = \"postgres\"\n";

fn mistake(text: &str) -> String {
    FullProfile::parse("mine.toml", text).unwrap_err().to_string()
}

/// What the engine is sent for the last statement.
fn spelt(profile: &FullProfile, statements: &[&str]) -> Vec<String> {
    let mut speller = Speller::new(profile, profile.dialect);
    let mut spell = |text: &&str| {
        let sql = parse(text, profile.dialect).unwrap().portable();
        let spelt = speller.spell(&sql).unwrap_or_else(|| vec![text.to_string()]);
        speller.record(Default::default(), &sql);
        spelt
    };
    statements.iter().map(&mut spell).collect::<Vec<_>>().pop().unwrap()
}

#[test]
fn every_built_in_profile_loads_under_its_name() {
    for name in built_in::names() {
        assert_eq!(built_in::get(name).unwrap().summary().name, name);
    }
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/profiles")).unwrap();
    assert_eq!(files.count(), built_in::names().count());
}

#[test]
fn a_mistake_gets_its_file_its_line_and_the_choices() {
    for (rest, line, words) in [
        ("setpu = \"x\"", 3, "`setup`"),
        ("\nwithout = [\n\"union\",\n\"having + unoin\"]", 6, "`union`"),
        ("capabilities = [\"crash\"]", 3, "`savepoints`"),
        ("isolation = \"serial\"", 3, "`snapshot`"),
        ("[meaning]\ncount = \"bigint\"\noverflow = \"wrap\"", 5, "`wraps`"),
        ("[types]\ninteger = \"Int32\"", 4, "`int`"),
        ("[functions]\nlenght = \"x\"", 4, "`char_length`"),
        ("[views.mine]\nfresh = \"always\"", 4, "`every-write`"),
        ("\n[views.mine]\ndrop = \"x\"", 4, "`fresh`"),
        ("[views.mine]\nfresh = \"on-refresh\"\ncreate = \"CREATE {view}\"", 5, "`{name}`"),
        ("[views.mine]\nfresh = \"on-refresh\"\ncreate = \"CREATE {name:txt}\"", 5, "`:text`"),
        ("[views.mine]\nfresh = \"eventual\"\ncreate = \"x\"", 3, "`wait`"),
        ("[views.mine]\nfresh = \"on-refresh\"\nprojection = true", 3, "every-write"),
        ("[errors]\nrefuse.codes = []", 4, "`refused`"),
        ("[errors]\nrefused.patterns = [\"(\"]", 4, "unclosed"),
        ("setup = 3", 3, "a list of statements"),
    ] {
        let message = mistake(&format!("{START}{rest}"));
        assert!(message.starts_with(&format!("mine.toml:{line}: ")) && message.contains(words), "{rest}\n{message}");
    }
    assert!(mistake("extends = \"postgres\"").contains("`format = 1`"));
    assert!(mistake("format = 2").contains("reads only `format = 1`"));
    assert!(mistake("format = 1\nextends = \"postgress\"").contains("`postgres`"));
}

#[test]
fn a_profile_that_extends_nothing_has_its_dialects_meaning() {
    let text = built_in::text("postgres").unwrap();
    let shorter = text.replace("negative_zero = \"equal\"\n", "");
    assert_ne!(shorter, text);
    assert_eq!(FullProfile::parse("mine.toml", &shorter).unwrap().meaning, built_in::get("postgres").unwrap().meaning);
}

#[test]
fn a_name_stays_a_name_and_text_stays_text() {
    let views = r#"
        [views.mine]
        fresh = "on-refresh"
        create = ["A {name}", "B {name}_log", "C {name:text}", "D '{name}'", "E {name:bare}", "F {query:text}", "G {{name}}"]
    "#;
    let profile = FullProfile::parse("mine.toml", &format!("{START}{views}")).unwrap();
    let create = r#"CREATE MATERIALIZED VIEW "it's {query}" AS SELECT a FROM t WHERE s = '{name}''s'"#;
    let expected = [
        r#"A "it's {query}""#,
        r#"B "it's {query}_log""#,
        r#"C '"it''s {query}"'"#,
        r#"D '"it''s {query}"'"#,
        r#"E 'it''s {query}'"#,
        r#"F 'SELECT a FROM t WHERE s = ''{name}''''s'''"#,
        r#"G {name}"#,
    ];
    assert_eq!(spelt(&profile, &["CREATE TABLE t (a INT, s TEXT)", create]), expected);
}

#[test]
fn a_write_takes_the_spelling_that_it_names() {
    let clickhouse = built_in::get("clickhouse").unwrap();
    assert_eq!(spelt(clickhouse, &["DELETE FROM t WHERE a = 1"]), ["ALTER TABLE t DELETE WHERE a = 1"]);
    assert_eq!(spelt(clickhouse, &["/* using delete=lightweight */ DELETE FROM t"]), ["DELETE FROM t WHERE 1 = 1"]);
}

#[test]
fn a_read_leaves_out_hidden_columns() {
    let statements = [
        "CREATE TABLE t (a INT)",
        "CREATE MATERIALIZED VIEW v AS SELECT a, COUNT(*) AS n FROM t GROUP BY a",
        "SELECT * FROM v",
    ];
    assert_eq!(spelt(built_in::get("pg_ivm").unwrap(), &statements), ["SELECT a, n FROM v"]);
}

#[test]
fn presto_is_told_the_type_of_each_value_that_it_would_not_narrow() {
    let statements = ["CREATE TABLE t (a INT, b SMALLINT)", "INSERT INTO t (a, b) VALUES (-2147483648, 1), (2, 3)"];
    let insert = &spelt(built_in::get("presto").unwrap(), &statements)[0];
    assert!(insert.ends_with("(CAST(-2147483648 AS INT), CAST(1 AS SMALLINT)), (2, CAST(3 AS SMALLINT))"), "{insert}");
}

#[test]
fn starrocks_has_no_timestamp_literal() {
    let sent = spelt(built_in::of(Dialect::StarRocks), &["INSERT INTO t VALUES (TIMESTAMP '2024-01-02 03:04:05')"]);
    assert_eq!(sent, ["INSERT INTO t VALUES (DATETIME '2024-01-02 03:04:05')"]);
}

#[test]
fn the_reference_has_only_real_constructs_and_every_field_in_use() {
    let reference = include_str!("../../../docs/profiles.md");
    let rows = reference.split("## Constructs").nth(1).unwrap().lines().filter(|line| line.starts_with('|'));
    for word in rows.flat_map(|row| row.split('`').skip(1).step_by(2)).filter(|word| !word.contains(char::is_uppercase))
    {
        assert!(Construct::try_from(word.to_owned()).is_ok(), "{word}");
    }
    for name in built_in::names() {
        let table = built_in::get(name).unwrap().table();
        let fields_of = |part: &toml::Value| part.as_table().unwrap().keys().cloned().collect::<Vec<_>>();
        let parts = ["meaning", "tables", "rewrite", "cost", "types", "literals", "quoting"];
        let tables = parts.iter().filter_map(|it| table.get(*it)).chain(table["views"].as_table().unwrap().values());
        for field in tables.flat_map(fields_of).chain(table.keys().cloned()) {
            let is_there = ["`", "`["].iter().any(|before| reference.contains(&format!("{before}{field}")));
            assert!(is_there, "{name}: {field}");
        }
    }
    let example = reference.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(FullProfile::parse("example", example).unwrap().summary().name, "pg_ivm");
}

#[test]
fn starrocks_has_its_own_codes_for_unknown_names() {
    for code in [5501, 5502] {
        let error = SqlError::new(ErrorKind::Other, "no").with_code(code);
        assert_eq!(built_in::of(Dialect::StarRocks).errors.kind_of(&error), ErrorKind::NoSuchObject);
    }
}

/// What the engine is sent for a whole scenario, after its set-up.
fn transcript(profile: &FullProfile, statements: &[&str]) -> Vec<String> {
    let step = |text: &&str| {
        Step::new(Default::default(), Action::Execute(parse(text, profile.dialect).unwrap().statement.into()))
    };
    let steps: Vec<Step> = statements.iter().map(step).collect();
    let spelt = Speller::new(profile, profile.dialect).transcribe(steps.iter().map(|step| (step, true)));
    let sent = steps.iter().zip(spelt).flat_map(|(step, spelt)| {
        let own = spelt.statements.unwrap_or_else(|| vec![profile.dialect.print(&step.action)]);
        [spelt.before, own, spelt.after].concat()
    });
    sent.collect()
}

#[test]
fn oceanbases_hints_and_settings_go_to_no_other_engine() {
    let statements = [
        "SET query_rewrite_enabled = 'force'",
        "SET query_rewrite_integrity = 'stale_tolerated'",
        "SELECT /*+ no_mv_rewrite */ a FROM t",
    ];
    for name in built_in::names() {
        let profile = built_in::get(name).unwrap();
        let sent = transcript(profile, &statements).join("; ");
        let has_own_words = sent.contains("query_rewrite_") || sent.contains("/*+");
        assert_eq!(has_own_words, profile.rewrite.hints || !profile.is_spelt(), "{name}: {sent}");
    }
    let switch = |on| format!("SET enable_materialized_view_rewrite = {on}");
    let on_doris = [switch(true), switch(false), "SELECT a FROM t".into(), switch(true)];
    assert_eq!(transcript(built_in::of(Dialect::Doris), &statements), on_doris);
}

#[test]
fn a_kind_of_view_spells_its_functions_without_a_create() {
    let text =
        "format = 1\nextends = 'postgres'\n[views.own]\nfresh = 'on-refresh'\nfunctions.sum = 'total({arguments})'";
    let sent =
        spelt(&FullProfile::parse("mine.toml", text).unwrap(), &["CREATE MATERIALIZED VIEW v AS SELECT sum(a) FROM t"]);
    assert!(sent[0].contains("total(a)"), "{sent:?}");
}

#[test]
fn a_read_that_goes_round_the_view_is_refused() {
    let text = "format = 1\nextends = 'postgres'\n[views.own]\nfresh = 'on-refresh'\nread = '{query}'";
    assert!(mistake(text).contains("`read` must read the view"));
    assert!(mistake(&text.replace("{query}", "{query} LIMIT (SELECT count(*) FROM {name})")).contains("takes no"));
}

#[test]
fn a_profile_adds_to_what_its_parent_lacks_and_limits_each_place_on_its_own() {
    let text = "format = 1\nextends = 'postgres'\nalso_without = ['query:window', 'write:subtract', 'add-column-with-default']";
    let profile = FullProfile::parse("mine.toml", text).unwrap();
    for (statement, is_admitted) in [
        ("REPLACE INTO t VALUES (1)", false),
        ("SELECT RANK() OVER (ORDER BY a) FROM t", false),
        ("CREATE MATERIALIZED VIEW v AS SELECT RANK() OVER (ORDER BY a - 1) FROM t", true),
        ("UPDATE t SET a = a - 1", false),
        ("UPDATE t SET a = a + 1", true),
        ("ALTER TABLE t ADD COLUMN b INT DEFAULT 1", false),
        ("ALTER TABLE t ADD COLUMN b INT", true),
    ] {
        let sql = parse(statement, Dialect::OceanBase).unwrap();
        assert_eq!(profile.admits(&sql.statement, &sql.variants), is_admitted, "{statement}");
    }
}

#[test]
fn a_view_of_states_is_read_through_merge() {
    let profile = built_in::get("clickhouse").unwrap();
    let query = "SELECT AVG(a) AS m, g FROM t GROUP BY g";
    let view = format!("/* using kind=state-to-table */ CREATE MATERIALIZED VIEW v REFRESH ON INSERT AS {query}");
    let statements = ["CREATE TABLE t (g INT, a INT)", &view, "SELECT * FROM v"];
    let creation = spelt(profile, &statements[..2]).pop().unwrap();
    assert_eq!(creation, "CREATE MATERIALIZED VIEW v_helper TO v AS SELECT avgState(a) AS m, g FROM t GROUP BY g");
    assert_eq!(spelt(profile, &statements), ["SELECT avgMerge(m) AS m, g FROM v GROUP BY g"]);
}

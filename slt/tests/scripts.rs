//! Reading scripts as people save them, and comparing their results.

use std::fs;

use mvcheck_model::literal::Mismatch;
use mvcheck_slt::*;
use mvcheck_sql::*;

fn parse(name: &str, text: &str) -> Result<Script, ScriptError> {
    Script::parse(name, text, Options::for_engine("sqlite"))
}

fn rows<const N: usize>(rows: &[[Value; N]]) -> Outcome {
    Outcome::Done(Reply::rows(rows.iter().map(|row| row.to_vec()).collect()))
}

fn check(name: &str, header: &str, results: &str, outcome: &Outcome) -> Result<(), Mismatch> {
    parse(name, &format!("{header}\nSELECT 1\n{results}")).unwrap().entries[0].expected.check(outcome)
}

fn texts(script: &Script) -> Vec<String> {
    script.entries.iter().map(|entry| script.dialect.print(&entry.step.action)).collect()
}

#[test]
fn under_a_rule_cells_keep_their_boundaries_and_types() {
    let passes = |header, results, outcome: &Outcome| {
        check("a.slt", &format!("subtest rewrite.sound\n\n{header}"), &format!("----\n{results}"), outcome).is_ok()
    };
    let spaced = rows(&[["a b".into(), "c".into()]]);
    assert!(passes("query TT", "'a b' c", &spaced) && passes("query TT", "a b\tc", &spaced));
    assert!(passes("query TT", "a b\nc", &spaced) && !passes("query TT", "a 'b c'", &spaced));
    assert!(!passes("query T", "a b c", &spaced));
    assert!(passes("query TTT", "NULL 'NULL' (empty)", &rows(&[[Value::Null, "NULL".into(), "".into()]])));
    assert!(!passes("query T", "NULL", &rows(&[["NULL".into()]])));
    assert!(!passes("query I", "1", &rows(&[["1".into()]])));
    assert!(passes("query RR", "2.5 0.3", &rows(&[[Value::parse_exact("2.5000").unwrap(), Value::Float(0.1 + 0.2)]])));
    assert!(!passes("query I", "2", &rows(&[[Value::parse_exact("2.5").unwrap()]])));
}

#[test]
fn lines_are_read_as_other_runners_read_them() {
    let moment = Value::parse_temporal("2024-05-06 07:08:09").unwrap();
    let outcome = rows(&[[true.into(), moment.clone(), "a b".into()], [false.into(), moment, "".into()]]);
    let first = "t 2024-05-06 07:08:09 a b";
    let second = "false  2024-05-06 07:08:09+00:00 (empty)";
    for (header, results, passes) in [
        ("query BTV", format!("{first}\n{second}"), true),
        ("query I", format!("{first}\n{second}"), true),
        ("query I", format!("{second}\n{first}"), false),
        ("query rowsort", format!("{second}\n{first}"), true),
        ("query rowsort", format!("{first}\n{first}"), false),
        ("query", first.into(), false),
        ("query I", format!("{first} c\n{second}"), false),
        ("query III colnames,rowsort", format!("x y z\n{second}\n{first}"), true),
        ("query III a-label", "1 2024<slt:ignore> a b\n0 <slt:ignore>".into(), true),
        ("query III", "1 2025<slt:ignore>".into(), false),
    ] {
        assert_eq!(
            check("a.slt", header, &format!("----\n{results}"), &outcome).is_ok(),
            passes,
            "{header}\n{results}"
        );
    }
    assert!(check("a.slt", "query T", "----\nNULL", &rows(&[["NULL".into()]])).is_err());
}

#[test]
fn other_runners_directives_are_understood() {
    let text = "require json\n\nmode skip\n\nstatement ok\nBEGIN\n\nmode unskip\n\ncontrol substitution on\n\n\
        statement ok\nSELECT '$CARGO_PKG_NAME', ${MVCHECK_NOT_SET:7}\n";
    let script = parse("a.slt", text).unwrap();
    assert_eq!((texts(&script), script.skipped), (vec!["SELECT 'mvcheck-slt', 7".to_owned()], 1));
}

#[test]
fn sqllogictests_own_variables_are_defined() {
    let record = |name| format!("statement ok\nSELECT '${name}'\n\n");
    let records = ["__DATABASE__", "__NOW__", "__TEST_DIR__", "__TEST_DIR__"].map(record).concat();
    let script = parse("a.slt", &format!("control substitution on\n\n{records}")).unwrap();
    let texts = texts(&script);
    let values: Vec<&str> = texts.iter().map(|text| text.split('\'').nth(1).unwrap()).collect();
    assert_eq!(values[0], "test");
    let age = std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() - values[1].parse::<u128>().unwrap();
    assert!(age < 60_000_000_000, "{age}");
    assert_eq!(values[2], values[3]);
    let folder = std::path::Path::new(values[2]);
    assert!(folder.is_dir());
    drop(script);
    assert!(!folder.exists());
}

#[test]
fn an_error_may_be_expected_in_the_words_of_another_runners_driver() {
    let failed = |code, message| Outcome::Failed(SqlError::new(ErrorKind::NoSuchObject, message).with_code(code));
    let postgres = failed("42P01", r#"relation "t" does not exist"#);
    let mysql = failed("1146", "Table 'test.t' doesn't exist");
    for (header, rest, outcome, matches) in [
        (r#"statement error db error: ERROR: relation "t" does not exist"#, "", &postgres, true),
        (r#"statement error ^db error: ERROR: relation "." does not exist$"#, "", &postgres, true),
        (r#"statement error pq: relation "t""#, "", &postgres, true),
        (r#"statement error db error: ERROR: relation "u" does not exist"#, "", &postgres, false),
        (
            "statement error",
            "----\ndb error: ERROR: relation \"t\" does not exist\nHINT: Make it.\n\n",
            &postgres,
            true,
        ),
        ("statement error", "----\ndb error: ERROR: relation \"t\"\n\n", &postgres, false),
        (r"statement error Server error: `ERROR 42S02 \(1146\): Table 'test\.t' doesn't exist'", "", &mysql, true),
        (r"statement error ERROR 1146 \(42S02\): Table", "", &mysql, true),
        (r"statement error ERROR 1054 \(42S02\): Table", "", &mysql, false),
    ] {
        assert_eq!(check("a.slt", header, rest, outcome).is_ok(), matches, "{header} {rest}");
    }
}

#[test]
fn sort_modes_decide_what_order_means() {
    let outcome = rows(&[[3.into(), 1.into()], [2.into(), 4.into()]]);
    assert!(check("a.slt", "query II", "----\n2 4\n3 1", &outcome).is_err());
    assert!(check("a.slt", "query II rowsort", "----\n2 4\n3 1", &outcome).is_ok());
    assert!(check("a.slt", "query II valuesort", "----\n1\n2\n3\n4", &outcome).is_ok());
    let mismatch = check("a.slt", "query II rowsort", "----\n2 4\n2 4", &outcome).unwrap_err();
    assert_eq!((mismatch.missing, mismatch.extra), (vec!["2 4".to_string()], vec!["3 1".to_string()]));
}

#[test]
fn test_files_convert_and_hash_as_sqlite_does() {
    let outcome = rows(&[[Value::Float(2.9), 1.into(), "é".into(), "12abc".into()]]);
    assert!(check("a.test", "query IRTI nosort", "----\n2\n1.000\n@@\n12", &outcome).is_ok());
    // The hash is what `printf '1\n2\n3\n' | md5sum` prints.
    let hash = "----\n3 values hashing to c0710d6b4f15dfa88f600b0e6b624077";
    assert!(check("a.test", "query I rowsort", hash, &rows(&[[3.into()], [1.into()], [2.into()]])).is_ok());
    assert!(check("a.test", "query I nosort", hash, &rows(&[[3.into()], [1.into()], [2.into()]])).is_err());
    assert_eq!(parse("a.test", "").unwrap().dialect, Dialect::Sqlite);
}

#[test]
fn each_header_accepts_its_own_outcomes() {
    let failed = |kind| Outcome::Failed(SqlError::new(kind, "no").with_code(1235));
    let outcomes = [
        Outcome::done(),
        failed(ErrorKind::Refused),
        failed(ErrorKind::Internal),
        Outcome::Waiting,
        Outcome::Unknown(Uncertainty::LostReply),
        Outcome::Unknown(Uncertainty::Hung { after: 30 }),
    ];
    for (record, accepted) in [
        ("ok\nCOMMIT", "y-----"),
        ("ok\nCALL mvcheck.send('COMMIT')", "y--yy-"),
        ("error\nCOMMIT", "-y----"),
        ("error ^refused: 1235: no$\nCOMMIT", "-y----"),
        ("error ^denied\nCOMMIT", "------"),
        ("error pgcode 1235\nCOMMIT", "-yy---"),
        ("error pgcode 1235 no\nCOMMIT", "-yy---"),
        ("error pgcode 1235 yes\nCOMMIT", "------"),
        ("error pgcode 1236\nCOMMIT", "------"),
        ("error maybe\nCOMMIT", "yy----"),
        ("error waiting\nCOMMIT", "---y--"),
        ("error unknown\nCOMMIT", "----y-"),
    ] {
        let expected = &parse("a.slt", &format!("statement {record}")).unwrap().entries[0].expected;
        let marks: String = outcomes.iter().map(|o| if expected.check(o).is_ok() { 'y' } else { '-' }).collect();
        assert_eq!(marks, accepted, "{record}");
    }
}

#[test]
fn directives_shape_the_script() {
    let text = "statement ok\nCALL mvcheck.dialect('turso')\n\nstatement ok\nCALL mvcheck.needs('users', 'logs')\n\n\
        onlyif turso\nhalt\n\nconnection writer\nstatement ok\nBEGIN\n\nsubtest rewrite.sound\n\nskipif sqlite # why\n\
        statement ok\nROLLBACK\n\nquery I retry 3 backoff 1s\nSELECT 1\n----\n1\n\nquery T\nCALL mvcheck.views_used()\n\
        ----\nv\n\nconnection c1\nstatement ok\nVACUUM\n\nhalt\n\nstatement ok\nCOMMIT\n";
    let script = parse("a.slt", text).unwrap();
    assert_eq!((script.dialect, script.skipped), (Dialect::Turso, 2));
    assert_eq!(script.needs, [Capability::Connections, Capability::Logs, Capability::Users]);
    assert_eq!(texts(&script), ["BEGIN", "SELECT 1", "VACUUM"]);
    assert_eq!(script.entries.iter().map(|entry| entry.step.connection.0).collect::<Vec<_>>(), [2, 0, 1]);

    let query = &script.entries[1];
    assert_eq!((query.rule.as_deref(), query.retry.unwrap().attempts), (Some("rewrite.sound"), 3));
    let from = |views_used| Outcome::Done(Reply { views_used, ..Reply::rows(vec![vec![1.into()]]) });
    assert!(query.expected.check(&from(vec!["V".into()])).is_ok() && query.expected.check(&from(vec![])).is_err());
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let slt = "# ö\nstatement ok\nINSERT INTO größe VALUES ('東京')\n\nquery T rowsort\nSELECT 1\n----\n東京\n";
    let sql = "-- ö;\nINSERT INTO größe VALUES ('東;京');\n\n/* ; */ SELECT 1;\n";
    for (name, text) in [("a b.slt", slt), ("a b.SQL", sql)] {
        let read = |bytes: &[u8]| {
            fs::write(folder.path().join(name), bytes).unwrap();
            Script::read(&folder.path().join(name), Options::for_engine("sqlite")).unwrap()
        };
        let plain = read(text.as_bytes());
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(plain.entries.len(), 2);
        for bytes in [
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.replace('\n', " \t\n").into_bytes(),
            text.trim_end().into(),
            text.replace("statement ok", " Statement\tOK").replace("query T rowsort", "QUERY t RowSort").into_bytes(),
        ] {
            assert_eq!(read(&bytes), plain);
        }
    }
}

#[test]
fn a_call_may_have_comments_and_any_case() {
    let call = "-- first\ncall MVCHECK.Dialect( /* ours */ 'Turso' ); -- last";
    for (name, text) in [("a.slt", format!("statement ok\n{call}")), ("a.sql", call.into())] {
        assert_eq!(parse(name, &text).unwrap().dialect, Dialect::Turso);
    }
}

#[test]
fn a_separator_of_spaces_and_a_second_mark_swallow_no_record() {
    let text = "query I\nSELECT 1\n----\n1\n \t\n\u{feff}statement ok\nCOMMIT";
    assert_eq!(texts(&parse("a.slt", text).unwrap()), ["SELECT 1", "COMMIT"]);
}

#[test]
fn sql_files_split_where_their_dialect_says() {
    let script = parse("a.sql", "CALL mvcheck.dialect('sqlite');;\nSELECT 'é\\';\nSELECT\n 2").unwrap();
    assert_eq!(texts(&script), ["SELECT 'é\\'", "SELECT\n 2"]);
    assert_eq!(script.entries[1].location.to_string(), "a.sql:3");
    assert_eq!(parse("a.sql", "SELECT 1;\nSELECT 'open").unwrap_err().location.line, 2);
}

#[test]
fn mistakes_get_a_line_and_a_cause() {
    let huge = format!("statement ok\nSELECT 1{}", "+1".repeat(STATEMENT_BYTES_MAX));
    let deep = format!("statement ok\nSELECT 1{}", "+1".repeat(limits::DEPTH_MAX + 1));
    let sent_deep = format!("statement ok\nCALL mvcheck.send('SELECT 1{}')", "+1".repeat(limits::DEPTH_MAX + 1));
    let long = format!("query I\nSELECT 1\n----\n{}", "1\n".repeat(limits::ROWS_MAX + 1));
    let hashed = format!("query II\nSELECT 1\n----\n2000002 values hashing to {}", "0".repeat(32));
    for (text, start) in [
        ("\nskipif sqlite\nsystem ok\ntrue &", "a.slt:3: `system` is not supported"),
        ("query I rowsrt\nSELECT 1", "a.slt:1: `rowsrt` is not"),
        ("query I1\nSELECT 1", "a.slt:1: a query has a letter"),
        ("control substitution on\n\nstatement ok\nSELECT $MVCHECK_NOT_SET", "a.slt:3: No such variable"),
        ("query I\nSELECT 1\n---\n1", "a.slt:3: results begin"),
        ("statement ok\nBEGIN\nstatement ok\nCOMMIT", "a.slt:3: a record begins"),
        ("statement ok\n\nBEGIN", "a.slt:2: the record has no SQL"),
        ("onlyif sqilte\nstatement ok\nBEGIN", "a.slt:2: no engine is called"),
        ("onlyif turso\n", "a.slt:1: the file ends"),
        ("query I nosort x\nSELECT 1\n----\n1\n\nquery I nosort x\nSELECT 1\n----\n2", "a.slt:6: the results differ"),
        ("statement ok\nCALL mvcheck.restrat()", "a.slt:1: bad mvcheck call"),
        ("statement ok\nCALL mvcheck.needs('lgos')", "a.slt:1: bad mvcheck call"),
        ("# mvcheck repro, format 3\n", "a.slt:1: this repro has format 3"),
        ("include b.slt", "a.slt:1: `include` is not supported"),
        ("\nsleep 500000000000y", "a.slt:2: a script may sleep"),
        ("statement ok\nCALL mvcheck.needs('logs',)", "a.slt:1: bad mvcheck call"),
        ("statement ok\nCALL mvcheck.needs('logs' 'users')", "a.slt:1: bad mvcheck call"),
        (&huge, "a.slt:1: a statement may have at most"),
        (&deep, "a.slt:1: a statement may nest"),
        (&sent_deep, "a.slt:1: bad mvcheck call: in a call to mvcheck: a statement may nest"),
        (&long, "a.slt:1: a result may have at most"),
        (&hashed, "a.slt:1: a result may have at most"),
    ] {
        let error = parse("a.slt", text).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn includes_are_followed_but_not_in_circles() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        Script::read(&folder.path().join(name), Options::for_engine("sqlite"))
    };
    read("Inner.slt", b"statement ok\nBEGIN").unwrap();
    assert_eq!(texts(&read("outer.slt", b"include Inner.slt\n\nstatement ok\nCOMMIT").unwrap()), ["BEGIN", "COMMIT"]);
    read("My größe#1.slt", b"statement ok\nBEGIN").unwrap();
    for line in ["INCLUDE\tMy größe#1.slt # shared", "include \"My größe#1.slt\""] {
        assert_eq!(texts(&read("outer.slt", line.as_bytes()).unwrap()), ["BEGIN"]);
    }
    read("part 2.inc", b"control sortmode rowsort\n\nstatement ok\nCOMMIT").unwrap_err();
    read("part 1.inc", b"statement ok\nBEGIN").unwrap_err();
    let script = read("outer.slt", b"include part *.inc\n\nquery I\nSELECT 1\n----\n2\n1").unwrap();
    assert_eq!(texts(&script), ["BEGIN", "COMMIT", "SELECT 1"]);
    assert!(script.entries[2].expected.check(&rows(&[[1.into()], [2.into()]])).is_err());
    assert_eq!(read("loop.slt", b"include loop.slt").unwrap_err().cause, Cause::IncludeCycle);
    let latin = read("latin.slt", b"# a\n# \xE9\n").unwrap_err();
    assert_eq!((latin.location.line, latin.cause), (2, Cause::NotText));
}

#[test]
fn override_rewrites_only_what_disagrees() {
    let text = "# kept\r\nquery I rowsort\r\nSELECT 1\r\n----\r\n7\r\n\r\nquery I\r\nSELECT 2\r\n----\r\n2.0\r\n\r\n\
        statement ok\r\nCOMMIT\r\n\r\nstatement error\r\nSELECT 3, 'a b'";
    let refused = Outcome::Failed(SqlError::new(ErrorKind::Refused, "no"));
    let outcomes = [rows(&[[1.into()]]), rows(&[[2.into()]]), refused, rows(&[[3.into(), "a b".into()]])];
    assert_eq!(
        override_results(text, parse("a.slt", text).unwrap().entries.iter().zip(&outcomes)).unwrap(),
        "# kept\r\nquery I rowsort\r\nSELECT 1\r\n----\r\n1\r\n\r\nquery I\r\nSELECT 2\r\n----\r\n2.0\r\n\r\n\
        statement error ^refused\r\nCOMMIT\r\n\r\nquery IT rowsort\r\nSELECT 3, 'a b'\r\n----\r\n3 'a b'\r\n"
    );
}

#[test]
fn a_refresh_is_held_to_its_method_where_the_engine_tells() {
    let text = "statement ok\nCALL DBMS_MVIEW.REFRESH('v')\n\nquery T\nCALL mvcheck.refreshed_by()\n----\nFAST";
    let expected = &parse("a.slt", text).unwrap().entries[0].expected;
    let passes = |refreshed_by| expected.check(&Outcome::Done(Reply { refreshed_by, ..Reply::default() })).is_ok();
    assert!(passes(Some(ast::Maintenance::Fast)) && passes(None) && !passes(Some(ast::Maintenance::Complete)));
}

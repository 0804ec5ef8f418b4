//! Each limit on a statement holds exactly, and nothing past one overflows the stack.

use std::collections::BTreeMap;

use mvcheck_sql::limits::{DEPTH_MAX, EXPANDED_DEPTH_MAX, EXPANSIONS_MAX, JOINED_TABLES_MAX};
use mvcheck_sql::{Dialect, Field, Name, ParseError, SqlError, Type, parse, parse_query, resolve};

#[test]
fn every_shape_may_be_as_deep_as_the_limit_and_no_deeper() {
    for (start, before, middle, after, end) in [
        ("SELECT ", "", "1", " + 1", ""),
        ("SELECT ", "", "1", " = 1", ""),
        ("SELECT ", "", "1", " IS NULL", ""),
        ("SELECT ", "(", "1", ")", ""),
        ("SELECT ", "NOT ", "1", "", ""),
        ("SELECT ", "- ", "1", "", ""),
        ("SELECT ", "abs(", "1", ")", ""),
        ("SELECT ", "CAST(", "1", " AS DECIMAL(5, 2))", ""),
        ("SELECT ", "CASE WHEN 1 THEN ", "1", " END", ""),
        ("SELECT ", "CASE 1 WHEN 1 THEN ", "1", " END", ""),
        ("SELECT ", "(SELECT ", "1", ")", ""),
        ("SELECT ", "NOT EXISTS (SELECT ", "1", ")", ""),
        ("SELECT 1, 2", "", "", " UNION SELECT 1, 2", ""),
        ("SELECT * FROM t", "", "", ", t", ""),
        ("SELECT * FROM t", "", "", " CROSS JOIN t", ""),
        ("SELECT * FROM ", "(SELECT * FROM ", "t", ") t", ""),
        ("", "WITH w AS (", "SELECT 1", ") SELECT 1", ""),
        ("INSERT INTO t VALUES (", "abs(", "1", ")", ")"),
        ("CREATE TABLE t (a INT CHECK (", "(", "a", ")", "))"),
    ] {
        let error = |depth| {
            let text = format!("{start}{}{middle}{}{end}", before.repeat(depth), after.repeat(depth));
            parse(&text, Dialect::Postgres).err()
        };
        assert_eq!(error(DEPTH_MAX), None, "{before}{after}");
        for depth in [DEPTH_MAX + 1, 30_000] {
            assert_eq!(error(depth), Some(ParseError::TooDeep), "{before}{after}");
        }
    }
}

#[test]
fn width_is_not_depth() {
    let text = format!("SELECT 1{}", ", NOT NOT (1 + 1)".repeat(2 * DEPTH_MAX));
    assert_eq!(parse(&text, Dialect::Postgres).err(), None);
}

#[test]
fn unknown_sql_that_repeats_is_bounded_too() {
    let array = |depth| parse(&format!("CREATE TABLE t (a INT{})", "[]".repeat(depth)), Dialect::Postgres).err();
    assert!(matches!((array(DEPTH_MAX), array(30_000)), (None, Some(ParseError::TooDeep))));
    let cases = format!("SELECT {}1{}", "CASE ".repeat(40), " WHEN 1 THEN 1 WHEN 2 THEN 2 END".repeat(40));
    assert!(parse(&cases, Dialect::Postgres).unwrap_err().to_string().contains("so large an operand"));
}

fn resolution_error(text: &str) -> Option<SqlError> {
    let catalog = BTreeMap::from([(Name::new("t"), vec![Field::new("a", Type::INT)])]);
    let resolve = || resolve::query(&parse_query(text, Dialect::Postgres).unwrap(), &catalog, Dialect::Postgres).err();
    // Copying and dropping so deep a tree takes more than a test's stack.
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, resolve).unwrap().join().unwrap()
    })
}

#[track_caller]
fn assert_limit(most: usize, query: impl Fn(usize) -> String) {
    assert_eq!(resolution_error(&query(most)), None);
    let error = resolution_error(&query(most + 1)).unwrap();
    assert!(error.is_limit() && error.message.contains(&most.to_string()), "{error}");
}

/// A query of the last of these CTEs, each of which reads the one before.
fn chain(count: usize, body: impl Fn(String) -> String) -> String {
    let later: String = (1..count).map(|n| format!(", w{n} AS ({})", body(format!("w{}", n - 1)))).collect();
    format!("WITH w0 AS (SELECT a FROM t){later} SELECT a FROM w{}", count - 1)
}

#[test]
fn the_limits_of_resolution_hold_exactly() {
    assert_limit(JOINED_TABLES_MAX, |count| {
        format!("SELECT 1 FROM t{}", (1..count).map(|n| format!(", t t{n}")).collect::<String>())
    });
    assert_limit(EXPANSIONS_MAX, |count| chain(count, |inner| format!("SELECT a FROM {inner}")));
    assert_limit(EXPANDED_DEPTH_MAX, |depth| {
        let before = "(SELECT a FROM ".repeat(depth - 900);
        let after = ") d".repeat(depth - 900);
        chain(900, |inner| format!("SELECT a FROM {inner}"))
            .replace("SELECT a FROM w899", &format!("SELECT a FROM {before}w899{after}"))
    });
    let doubling = chain(60, |inner| format!("SELECT x.a FROM {inner} x, {inner} y"));
    assert!(resolution_error(&doubling).unwrap().is_limit());
}

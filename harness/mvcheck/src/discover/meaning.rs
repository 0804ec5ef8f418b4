//! Tries each point of meaning that one or two queries can settle.

use mvcheck_sql::profile::Construct;
use mvcheck_sql::{EngineError, FullProfile, Value};

use super::probe::Prober;

const DECIMALS: &str = "CREATE TABLE p (id INT NOT NULL, two DECIMAL(8,2), four DECIMAL(8,4)); \
    INSERT INTO p VALUES (1, 1.00, 1.00), (2, 1.00, 1.00), (3, 2.75, 2.75)";

/// The probe's first row, or its error.
type FirstRow = Result<Vec<Value>, String>;

struct PointOfMeaning {
    field: &'static str,
    needs: &'static [Construct],
    probe: String,
    /// The field's value in TOML, if the answer tells.
    read: Interpretation,
}

type Interpretation = fn(Result<&[Value], &String>) -> Option<String>;

fn point(field: &'static str, needs: &'static [Construct], probe: &str, read: Interpretation) -> PointOfMeaning {
    PointOfMeaning { field, needs, probe: probe.into(), read }
}

fn word(word: &str) -> Option<String> {
    Some(format!("\"{word}\""))
}

/// One word if the answer is the first integer, and another if it is the second.
fn by_integer(row: Result<&[Value], &String>, words: [(i128, &str); 2]) -> Option<String> {
    let answer = row.ok()?.first()?.as_int()?;
    words.into_iter().find(|(int, _)| *int == answer).map(|(_, value)| value.into())
}

/// From the quotients of two dividends, whose scales are `scale` and two more.
fn quotient(row: &[Value], scale: u32) -> Option<String> {
    match row {
        [Value::Float(_), ..] => word("float"),
        [Value::Decimal(one), ..] if one.scale() >= 16 => Some("{ scale-at-least = 16 }".into()),
        [Value::Decimal(one), Value::Decimal(other)] if one.scale() == other.scale() => {
            Some(format!("{{ scale-at-least = {} }}", one.scale()))
        }
        [Value::Decimal(one), ..] => Some(format!("{{ scale-plus = {} }}", one.scale().checked_sub(scale)?)),
        _ => None,
    }
}

fn all_points() -> Vec<PointOfMeaning> {
    use Construct as C;
    vec![
        point(
            "sum_of_bigints",
            &[],
            "CREATE TABLE p (id INT NOT NULL, n BIGINT); INSERT INTO p VALUES (1, 9000000000000000000), (2, 9000000000000000000); SELECT SUM(n) FROM p",
            |row| word(if row == Ok(&[Value::Int(18 * 10_i128.pow(18))]) { "decimal" } else { "bigint" }),
        ),
        point("sum_of_no_rows", &[], "SELECT SUM(id) FROM t WHERE id > 9", |row| {
            word(if row.ok()?.first()?.is_null() { "null" } else { "zero" })
        }),
        point("avg_of_integers", &[], "SELECT AVG(a) FROM t", |row| quotient(row.ok()?, 0)),
        point("avg_of_decimals", &[C::Decimal], &format!("{DECIMALS}; SELECT AVG(two), AVG(four) FROM p"), |row| {
            quotient(row.ok()?, 2)
        }),
        point("division_truncates", &[], "SELECT id / 2 FROM t WHERE id = 3", |row| {
            Some((row.ok()? == [Value::Int(1)]).to_string())
        }),
        point("quotient", &[C::Decimal], &format!("{DECIMALS}; SELECT two / 3, four / 3 FROM p WHERE id = 1"), |row| {
            quotient(row.ok()?, 2)
        }),
        point("division_by_zero", &[], "SELECT id / (a - 1) FROM t WHERE id = 1", |row| {
            word(if row == Ok(&[Value::Null]) { "null" } else { "error" })
        }),
        point(
            "date_trunc",
            &[C::Temporal],
            "CREATE TABLE p (id INT NOT NULL, d DATE); INSERT INTO p VALUES (1, DATE '2024-01-31'); SELECT DATE_TRUNC('month', d) FROM p",
            |row| word(if matches!(row.ok()?, [Value::Date(_)]) { "argument" } else { "timestamp" }),
        ),
        point("cast_to_integer", &[], "SELECT CAST(id + 0.75 AS SIGNED) FROM t WHERE id = 2", |row| {
            by_integer(row, [(3, "\"rounds\""), (2, "\"truncates\"")])
        }),
        point(
            "cast_to_decimal",
            &[C::Decimal],
            &format!("{DECIMALS}; SELECT CAST(two AS DECIMAL(8,0)) FROM p WHERE id = 3"),
            |row| by_integer(row, [(3, "\"rounds\""), (2, "\"truncates\"")]),
        ),
        point("overflow", &[], "INSERT INTO t VALUES (5, 3000000000); SELECT a FROM t WHERE id = 5", |row| match row {
            Ok([Value::Int(3_000_000_000)]) => None,
            _ => word(if row.is_ok() { "wraps" } else { "error" }),
        }),
        point(
            "null_in_list",
            &[],
            "SELECT COUNT(*) FROM t WHERE a NOT IN (SELECT q.a FROM t AS q WHERE q.id > 2)",
            |row| by_integer(row, [(0, "\"unknown\""), (2, "\"ignored\"")]),
        ),
        point(
            "char_padding",
            &[C::Char],
            "CREATE TABLE p (id INT NOT NULL, x CHAR(4)); INSERT INTO p VALUES (1, 'a '); SELECT x, x LIKE 'a___' FROM p",
            // A transport may trim what it returns, so only the engine can tell whether it pads.
            |row| match row.ok()? {
                [_, Value::Int(1)] => word("padded"),
                [text, _] => word(if text.as_text()? == "a" { "trimmed" } else { "kept" }),
                _ => None,
            },
        ),
        point(
            "negative_zero",
            &[C::Float],
            "CREATE TABLE p (id INT NOT NULL, f DOUBLE); INSERT INTO p VALUES (1, 0e0), (-1, 0e0); SELECT COUNT(DISTINCT f * id) FROM p",
            |row| by_integer(row, [(1, "\"equal\""), (2, "\"distinct\"")]),
        ),
        point(
            "nulls_sort",
            &[C::Limit, C::ScalarSubquery],
            "SELECT (SELECT a FROM t ORDER BY a LIMIT 1), (SELECT a FROM t ORDER BY a DESC LIMIT 1)",
            |row| match row.ok()? {
                [Value::Null, Value::Null] => None,
                [Value::Null, _] => word("lowest"),
                [_, Value::Null] => word("highest"),
                _ => word("last"),
            },
        ),
        point(
            "assignments_in_order",
            &[C::Update],
            "CREATE TABLE p (id INT NOT NULL, a INT, b INT); INSERT INTO p VALUES (1, 1, 1); UPDATE p SET a = 2, b = a; SELECT b FROM p",
            |row| by_integer(row, [(2, "true"), (1, "false")]),
        ),
        point(
            "commits_implicitly",
            &[C::Transaction],
            "BEGIN; INSERT INTO t VALUES (5, 5); CREATE TABLE p (id INT NOT NULL); !ROLLBACK; SELECT COUNT(*) FROM t",
            |row| by_integer(row, [(5, "true"), (4, "false")]),
        ),
        point(
            "error_aborts_transaction",
            &[C::Transaction],
            "BEGIN; !INSERT INTO t VALUES (NULL, 5); SELECT COUNT(*) FROM t",
            |row| Some(row.is_err().to_string()),
        ),
        point(
            "views_start_empty",
            &[],
            "CREATE MATERIALIZED VIEW v AS SELECT id FROM t; SELECT COUNT(*) FROM v",
            |row| by_integer(row, [(0, "true"), (4, "false")]),
        ),
    ]
}

/// Each field that could be told, with its value.
pub fn points(prober: &mut Prober, profile: &FullProfile) -> Result<Vec<(&'static str, String)>, EngineError> {
    let mut found = Vec::new();
    for PointOfMeaning { field, needs, probe, read } in all_points() {
        if !needs.iter().any(|construct| profile.lacks(*construct)) {
            let row: FirstRow = match prober.probe(&probe)? {
                Ok(rows) => Ok(rows.into_iter().next().unwrap_or_default()),
                Err(failure) if failure.is_definite() => Err(failure.message),
                Err(failure) => {
                    prober.say(&format!("`{field}` could not be told: {}", failure.message));
                    continue;
                }
            };
            found.extend(read(row.as_deref()).map(|value| (field, value)));
        }
    }
    Ok(found)
}

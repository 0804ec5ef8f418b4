//! Random views, queries a few changes away from them, and tiny tables in which rows collide.

use std::cell::Cell;

use mvcheck_rewrite::Reason;
use mvcheck_sql::Dialect;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::database::{Database, TABLES};

const JOINS: &[&str] = &[
    "t JOIN u ON t.a = u.a",
    "u JOIN t ON u.a = t.a AND t.b > 0",
    "t JOIN u ON t.s = u.s",
    "t JOIN u ON t.a < u.d",
    "t LEFT JOIN u ON t.a = u.a",
    "u RIGHT JOIN t ON u.a = t.a",
    "t LEFT JOIN u ON t.a = u.a AND t.b > 0",
    "u LEFT JOIN t ON t.a = u.a AND t.b > 0",
    "t FULL JOIN u ON t.a = u.a",
    "t JOIN u ON t.a = u.a JOIN t AS o ON o.b = u.d",
    "t JOIN u ON t.a = u.a LEFT JOIN t AS o ON o.b = t.b",
];
const SINGLES: &[&str] = &[
    "t",
    "t",
    "t",
    "(SELECT a, b, c, s, x FROM t WHERE b > 0) AS t",
    "(SELECT b AS a, a AS b, c + 1 AS c, s, x FROM t) AS t",
    "(SELECT DISTINCT a, b, c, x AS s, x FROM t) AS t",
    "t JOIN t AS o ON o.a = t.b",
];
const FILTERS: &[&str] = &[
    "t.b > 0",
    "1 <= t.b",
    "t.b >= 0",
    "t.a < 2",
    "NOT (t.a > 2)",
    "t.a BETWEEN 1 AND 2",
    "t.a IN (0, 2)",
    "t.a NOT IN (1, NULL)",
    "t.a <> 1",
    "t.a IS NOT NULL",
    "(t.a IS NULL OR t.a < 1)",
    "(t.a = 0 OR t.b = 1)",
    "t.a = t.b",
    "t.b = t.c",
    "t.a + t.b > 1",
    "COALESCE(t.a, 0) = 0",
    "t.s = 'k'",
    "t.s COLLATE BINARY = 'k'",
    "t.x >= 'k'",
    "t.a IN (SELECT a FROM u)",
    "EXISTS (SELECT 1 FROM u AS e WHERE e.a = t.a)",
    "t.b = (SELECT MAX(b) FROM t)",
    "u.d > 0",
    "u.a IS NULL",
    "u.a < 2",
];
const VALUES: &[&str] =
    &["t.a", "t.b", "t.c", "t.s", "t.x", "t.a + t.b", "t.s COLLATE BINARY", "COALESCE(t.a, 9)", "u.a", "u.d"];
const AGGREGATES: &[&str] = &[
    "COUNT(*)",
    "COUNT(t.c)",
    "SUM(t.c)",
    "AVG(t.c)",
    "MIN(t.c)",
    "MAX(t.a)",
    "SUM(t.a)",
    "AVG(t.b)",
    "COUNT(t.a)",
    "COUNT(DISTINCT t.a)",
    "SUM(DISTINCT t.b)",
    "COUNT(DISTINCT t.s)",
    "SUM(u.a)",
    "COUNT(u.d)",
];
const HAVINGS: &[&str] = &["COUNT(*) > 1", "COUNT(*) > 2", "SUM(t.c) >= 1", "MIN(t.c) IS NULL"];
const SETS: &[&str] = &["UNION", "UNION ALL", "EXCEPT", "INTERSECT"];

#[derive(Clone, Debug)]
struct Shape {
    from: &'static str,
    filters: Vec<&'static str>,
    values: Vec<&'static str>,
    /// With these the values are the keys.
    aggregates: Option<Vec<&'static str>>,
    having: Option<&'static str>,
    window: bool,
    distinct: bool,
    set: Option<&'static str>,
    /// Orders by every column, so that the order and any LIMIT leave nothing open.
    order: Option<(bool, Option<(u8, u8)>)>,
}

impl Shape {
    fn sql(&self) -> String {
        let available = |parts: &[&str]| -> Vec<String> {
            let joined = JOINS.contains(&self.from);
            parts.iter().filter(|part| joined || !part.contains("u.")).map(|&part| part.to_owned()).collect()
        };
        let clause = |keyword: &str, parts: &[String], separator: &str| match parts {
            [] => String::new(),
            _ => format!(" {keyword} {}", parts.join(separator)),
        };
        let values = available(&self.values);
        let mut items = [values.clone(), available(self.aggregates.as_deref().unwrap_or_default())].concat();
        if items.is_empty() {
            items.push(if self.aggregates.is_some() { "COUNT(*)" } else { "t.a" }.to_owned());
        }
        if self.window {
            items.push(format!("RANK() OVER (ORDER BY {})", items[0]));
        }
        let named: Vec<String> = items.iter().enumerate().map(|(index, item)| format!("{item} AS c{index}")).collect();
        let mut sql = clause(if self.distinct { "SELECT DISTINCT" } else { "SELECT" }, &named, ", ");
        sql += &format!(" FROM {}{}", self.from, clause("WHERE", &available(&self.filters), " AND "));
        if self.aggregates.is_some() {
            sql += &clause("GROUP BY", &values, ", ");
            sql += &clause("HAVING", &available(self.having.as_slice()), "");
        }
        if let Some(op) = self.set {
            let other = sql.replace("t.b", "t.c");
            sql += &format!(" {op}{other}");
        }
        if let Some((descending, limit)) = self.order {
            let direction = if descending { "DESC" } else { "ASC" };
            sql +=
                &clause("ORDER BY", &(1..=items.len()).map(|n| format!("{n} {direction}")).collect::<Vec<_>>(), ", ");
            sql.extend(limit.map(|(count, offset)| format!(" LIMIT {count} OFFSET {offset}")));
        }
        sql
    }

    /// Takes one clause from the other shape, or drops a part of one.
    fn change(&mut self, other: &Self, change: u8) {
        let thin = |parts: &mut Vec<&str>| parts.retain(|part| (part.len() + usize::from(change)) % 2 == 0);
        match change {
            0 | 1 => self.from = other.from,
            2 => self.filters = other.filters.clone(),
            3..=5 => self.filters.extend(other.filters.first()),
            6 => drop(self.filters.pop()),
            7 | 8 => thin(&mut self.values),
            9 => self.values.truncate(1),
            10 => self.values.clear(),
            11 => self.values = other.values.clone(),
            12 | 13 => self.aggregates = other.aggregates.clone(),
            14 => self.aggregates.iter_mut().for_each(thin),
            15 => self.having = other.having,
            16 => self.window = !self.window,
            17 => self.distinct = !self.distinct,
            18 => self.set = other.set,
            _ => self.order = other.order,
        }
    }
}

fn shape() -> impl Strategy<Value = Shape> {
    use proptest::{bool, option};
    let order = (any::<bool>(), option::of((1..4u8, 0..2u8)));
    let clauses = (
        prop_oneof![select(SINGLES), select(JOINS)],
        vec(select(FILTERS), 0..3),
        prop_oneof![1 => subsequence(VALUES, 0..3), 2 => subsequence(VALUES, 6..=VALUES.len())],
        option::of(subsequence(AGGREGATES, 1..10)),
        option::weighted(0.2, select(HAVINGS)),
        (bool::weighted(0.1), bool::weighted(0.15)),
        option::weighted(0.1, select(SETS)),
        option::weighted(0.2, order),
    );
    clauses.prop_map(|(from, filters, values, aggregates, having, (window, distinct), set, order)| Shape {
        from,
        filters,
        values,
        aggregates,
        having,
        window,
        distinct,
        set,
        order,
    })
}

fn pair() -> impl Strategy<Value = (String, String)> {
    (shape(), shape(), vec(0..20u8, 1..4)).prop_map(|(view, other, changes)| {
        let mut query = view.clone();
        changes.into_iter().for_each(|change| query.change(&other, change));
        (view.sql(), query.sql())
    })
}

fn inserts() -> impl Strategy<Value = Vec<String>> {
    let int = || select(&["NULL", "0", "1", "1", "2", "3"][..]);
    let text = || select(&["NULL", "'k'", "'K'", "'m'"][..]);
    let t =
        (int(), int(), int(), text(), text()).prop_map(|(a, b, c, s, x)| format!("t VALUES ({a}, {b}, {c}, {s}, {x})"));
    let u = (int(), int(), text()).prop_map(|(a, d, s)| format!("u VALUES ({a}, {d}, {s})"));
    vec(prop_oneof![2 => t, 1 => u].prop_map(|row| format!("INSERT INTO {row}")), 0..24)
}

/// `PROPTEST_CASES` asks for a longer run.
#[test]
fn rewritten_queries_give_the_rows_of_the_originals() {
    let cases = Config::default().cases.max(1500);
    let config = Config { cases, rng_seed: RngSeed::Fixed(47), failure_persistence: None, ..Config::default() };
    let (near_misses, changed_and_rewritten) = (Cell::new(0), Cell::new(0));
    let outcome =
        TestRunner::new(config).run(&(pair(), inserts(), any::<bool>()), |((view, query), inserts, union)| {
            let database = Database::new(Dialect::Sqlite, &TABLES);
            inserts.iter().for_each(|insert| database.execute(insert));
            match database.rewrite(&view, &query, union) {
                Ok(rewritten) => {
                    database.assert_same_rows(&view, &query, &rewritten);
                    changed_and_rewritten.update(|count| count + u32::from(view != query));
                }
                Err(reason) => {
                    prop_assert!(!matches!(reason, Reason::Invalid(_) | Reason::ChangedType(_)), "{reason}");
                    prop_assert!(view != query, "a view must answer its own query, but {reason}");
                    near_misses.update(|count| count + 1);
                }
            }
            Ok(())
        });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(changed_and_rewritten.get() > cases / 4, "only {changed_and_rewritten:?} of {cases} were rewritten");
    assert!(near_misses.get() > cases / 10, "only {near_misses:?} of {cases} were refused");
}

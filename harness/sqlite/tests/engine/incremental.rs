//! Under random writes, every shape that refreshes from logs equals its query.

use std::cell::RefCell;

use mvcheck_sql::{Dialect, Engine};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::script::Bench;

const SHAPES: &[&str] = &[
    "SELECT g, x + 1 AS y FROM a WHERE x <> 1",
    "SELECT DISTINCT g, x FROM b",
    "SELECT g, COUNT(*) AS n, COUNT(x) AS m, SUM(x) AS total, AVG(d) AS mean FROM a GROUP BY g",
    "SELECT SUM(d) AS total, MIN(x) AS low, MAX(d) AS high FROM b",
    "SELECT g + 1 AS h, MAX(x) - MIN(x) AS spread, SUM(x * 1e0) AS approximate FROM b GROUP BY g + 1",
    "SELECT UPPER(s) AS loud, COUNT(*) AS n, UPPER(MAX(s)) AS top FROM b GROUP BY s",
    "SELECT g, ROUND(VAR_POP(x) * 997) AS v, ROUND(STDDEV_SAMP(d) * 997) AS w, ROUND(VAR_POP(x + g) * 997) AS u FROM b GROUP BY g",
    "SELECT a.x, b.d FROM a JOIN b ON a.g = b.g",
    "SELECT p.x, q.x AS y FROM b p JOIN b q ON p.g < q.g",
    "SELECT a.g, SUM(c.x) AS total FROM a JOIN b ON a.g = b.g JOIN b c ON c.x = b.x GROUP BY a.g",
    "SELECT a.x, b.x AS y FROM a LEFT JOIN b ON a.g = b.g AND b.x > 0",
    "SELECT a.x, b.x AS y FROM a RIGHT JOIN b ON a.g = b.g WHERE a.x IS NULL",
    "SELECT a.x, b.x AS y, c.d FROM a LEFT JOIN b ON a.g = b.g LEFT JOIN a c ON c.x = b.x",
    "SELECT c.g, COUNT(b.x) AS n FROM a LEFT JOIN b ON a.g = b.g RIGHT JOIN b c ON c.x = a.x GROUP BY c.g",
    "SELECT x FROM a UNION ALL SELECT d FROM b UNION ALL SELECT COUNT(*) FROM b GROUP BY g",
];

const COMPARE: &str = "compare";

fn step() -> impl Strategy<Value = String> {
    let small = || select(&["0", "1", "2", "NULL"][..]);
    let text = select(&["'a'", "'A'", "'b'", "NULL"][..]);
    (0..11, select(&["a", "b"][..]), 0..5, small(), small(), text).prop_map(|(kind, table, id, g, x, s)| match kind {
        0..4 => format!("REPLACE INTO {table} VALUES ({id}, {g}, {x}, {id}.25, {s})"),
        4 => format!("UPDATE {table} SET g = {g} WHERE x = {x}"),
        5 => format!("UPDATE {table} SET x = {x}, s = {s} WHERE id = {id}"),
        6 => format!("DELETE FROM {table} WHERE id = {id} OR g = {g}"),
        7 => format!("CALL DBMS_MVIEW.PURGE_LOG('{table}')"),
        8 => ["BEGIN", "BEGIN", "COMMIT", "COMMIT", "ROLLBACK"][id as usize].into(),
        _ => COMPARE.into(),
    })
}

/// Makes each shape a view with these options. Before a comparison, `refresh` must go by the log.
fn views_equal_their_queries(dialect: Dialect, options: &str, refresh: bool) {
    let mut schema = String::new();
    for (table, key) in [("a", "PRIMARY KEY"), ("b", "")] {
        schema += &format!("CREATE TABLE {table} (id INT {key}, g INT, x INT, d DECIMAL(5,2), s VARCHAR(1))\n");
        schema += &format!("CREATE MATERIALIZED VIEW LOG ON {table} WITH (g, x, d, s)\n");
    }
    for (number, query) in SHAPES.iter().enumerate() {
        schema += &format!("CREATE MATERIALIZED VIEW v{number} {options} AS {query}\n");
    }
    let bench = RefCell::new(Bench::new(dialect, None));
    let config = Config { cases: 25, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let result = runner.run(&prop::collection::vec(step(), 0..40), |steps| {
        let mut bench = bench.borrow_mut();
        bench.engine.reset(dialect).unwrap();
        prop_assert_eq!(bench.play(&schema), Ok(()));
        for step in steps.iter().map(String::as_str).chain([COMPARE]) {
            if step != COMPARE {
                prop_assert_eq!(bench.play(step), Ok(()));
                continue;
            }
            for (number, query) in SHAPES.iter().enumerate() {
                if refresh {
                    prop_assert_eq!(bench.play(&format!("CALL DBMS_MVIEW.REFRESH('v{number}') => by fast")), Ok(()));
                }
                let rows = bench.ask(query);
                prop_assert!(!rows.starts_with('!'), "{}: {}", query, rows);
                prop_assert_eq!(bench.ask(&format!("SELECT * FROM v{number}")), rows, "{}", query);
            }
        }
        Ok(())
    });
    result.unwrap();
}

#[test]
fn after_a_fast_refresh() {
    views_equal_their_queries(Dialect::OceanBase, "REFRESH FAST", true);
}

#[test]
fn in_real_time() {
    views_equal_their_queries(Dialect::OceanBase, "REFRESH FAST ENABLE ON QUERY COMPUTATION", false);
}

#[test]
fn at_every_write() {
    views_equal_their_queries(Dialect::Turso, "", false);
}

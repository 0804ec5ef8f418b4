//! The 47 examples by which HetuEngine's manual shows what it rewrites, over this project's own tables.
//!
//! All the SQL is in [`Dialect::Hetu`](mvcheck_sql::Dialect::Hetu). An engine that decides otherwise is not wrong:
//! of the ten that HetuEngine declines, only number 28 would give wrong rows.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    /// From 1, in the manual's order.
    pub number: u8,
    /// What follows `CREATE MATERIALIZED VIEW v AS`.
    pub view: &'static str,
    /// Where it has LIMIT and no ORDER BY (numbers 26 and 27), any rows of the right number are right.
    pub query: &'static str,
    /// The documented decision.
    pub rewritten: bool,
}

pub const TABLES: [&str; 2] = [
    "CREATE TABLE orders (id INT, qty INT, price INT, item INT, note VARCHAR(20))",
    "CREATE TABLE stock (price INT, item INT)",
];

/// NULLs, duplicates, items without a partner, and quantities on the cases' bounds.
pub const INSERTS: [&str; 2] = [
    "INSERT INTO orders VALUES (1, 2, 1, 1, 'rush'), (2, 2, 1, 1, 'rush'), (3, 7, 2, 2, 'gift wrap'), \
     (4, 5, 3, NULL, NULL), (5, 8, NULL, 1, 'hold'), (6, 20, 2, 3, 'ok'), (7, 27, 4, 2, 'late'), \
     (8, 32, 1, 9, NULL), (9, 40, 5, 3, 'bulk'), (10, 65, 2, 1, 'pallet'), (11, NULL, 3, 2, 'draft')",
    "INSERT INTO stock VALUES (10, 1), (10, 1), (25, 2), (NULL, 2), (30, NULL), (45, 4)",
];

const JOIN: &str = "WITH small AS (SELECT qty, item FROM orders WHERE qty < 8), \
    priced AS (SELECT CAST(price AS VARCHAR) AS price, item FROM stock) \
    SELECT qty, price FROM small JOIN priced ON small.item = priced.item";
const JOIN_COUNT: &str = "WITH small AS (SELECT qty, item FROM orders WHERE qty < 8), \
    priced AS (SELECT CAST(price AS VARCHAR) AS price, item FROM stock) \
    SELECT COUNT(qty) FROM small JOIN priced ON small.item = priced.item";
const JOIN_COUNT_VIEW: &str = "WITH small AS (SELECT qty, item FROM orders WHERE qty < 8), \
    priced AS (SELECT CAST(price AS VARCHAR) AS price, item FROM stock) \
    SELECT COUNT(qty) AS result FROM small JOIN priced ON small.item = priced.item";
const WIDE_JOIN: &str = "WITH small AS (SELECT qty, item FROM orders), \
    priced AS (SELECT price, item FROM stock) \
    SELECT qty, price FROM small JOIN priced ON small.item = priced.item";
const COUNT_LEAST: &str = "SELECT COUNT(qty) FROM orders WHERE qty = (SELECT MIN(qty) FROM orders)";
const BANDS: &str = "SELECT qty, (CASE price WHEN 1 THEN 'cheap' WHEN 2 THEN 'fair' END) AS band FROM orders";

pub const CASES: [Case; 47] = [
    // Columns and expressions.
    no(1, "SELECT * FROM orders", "SELECT * FROM orders"),
    yes(2, "SELECT qty, price, item FROM orders", "SELECT qty, price, item FROM orders"),
    yes(3, "SELECT qty FROM orders", "SELECT qty AS units FROM orders"),
    yes(4, "SELECT qty, price, item FROM orders", "SELECT qty AS units, price AS cost, item AS article FROM orders"),
    yes(5, "SELECT qty * price AS result FROM orders", "SELECT price * qty FROM orders"),
    no(6, "SELECT qty, price FROM orders", "SELECT CAST(qty AS VARCHAR), price FROM orders"),
    no(7, BANDS, BANDS),
    no(8, "SELECT note FROM orders", "SELECT LENGTH(note) FROM orders"),
    yes(9, "SELECT LENGTH(note) AS result FROM orders", "SELECT LENGTH(note) FROM orders"),
    // Aggregates.
    yes(10, "SELECT COUNT(qty) AS result FROM orders", "SELECT COUNT(qty) FROM orders"),
    yes(11, "SELECT qty FROM orders", "SELECT COUNT(qty) FROM orders"),
    yes(12, "SELECT SUM(qty) AS result FROM orders", "SELECT SUM(qty) FROM orders"),
    yes(13, "SELECT qty FROM orders", "SELECT SUM(qty) FROM orders"),
    // Filters.
    yes(14, "SELECT qty FROM orders", "SELECT qty FROM orders WHERE qty < 8"),
    yes(15, "SELECT qty FROM orders WHERE qty < 40", "SELECT qty FROM orders WHERE qty < 32"),
    yes(16, "SELECT qty FROM orders WHERE qty < 40", "SELECT qty FROM orders WHERE qty <= 32"),
    yes(17, "SELECT qty FROM orders WHERE qty < 40", "SELECT qty FROM orders WHERE qty BETWEEN 12 AND 27"),
    yes(18, "SELECT qty FROM orders WHERE qty < 40", "SELECT qty FROM orders WHERE qty < 40"),
    yes(19, "SELECT qty FROM orders WHERE qty < 70 AND qty > 20", "SELECT qty FROM orders WHERE qty < 64 AND qty > 20"),
    yes(20, "SELECT qty FROM orders WHERE qty < 70 AND qty > 20", "SELECT qty FROM orders WHERE qty BETWEEN 26 AND 64"),
    yes(
        21,
        "SELECT qty FROM orders WHERE qty < 70 AND qty > 20",
        "SELECT qty FROM orders WHERE (qty < 64 AND qty > 20) AND qty = 65",
    ),
    // Subqueries.
    yes(22, "SELECT qty FROM orders", COUNT_LEAST),
    yes(23, "SELECT MIN(qty) AS result FROM orders", COUNT_LEAST),
    yes(24, "SELECT qty FROM orders WHERE qty = (SELECT MIN(qty) FROM orders)", COUNT_LEAST),
    yes(25, "SELECT COUNT(qty) AS result FROM orders WHERE qty = (SELECT MIN(qty) FROM orders)", COUNT_LEAST),
    // LIMIT and ORDER BY.
    yes(26, "SELECT qty FROM orders", "SELECT qty FROM orders LIMIT 3"),
    yes(27, "SELECT qty FROM orders LIMIT 3", "SELECT qty FROM orders LIMIT 3"),
    no(28, "SELECT qty FROM orders LIMIT 3", "SELECT qty FROM orders"),
    yes(29, "SELECT qty FROM orders", "SELECT qty FROM orders ORDER BY qty LIMIT 3"),
    yes(30, "SELECT qty FROM orders ORDER BY qty", "SELECT qty FROM orders ORDER BY qty LIMIT 3"),
    no(31, "SELECT qty FROM orders ORDER BY qty LIMIT 3", "SELECT qty FROM orders ORDER BY qty LIMIT 3"),
    // HAVING.
    yes(32, "SELECT qty FROM orders", "SELECT qty FROM orders GROUP BY qty HAVING qty < 8"),
    no(
        33,
        "SELECT qty FROM orders GROUP BY qty HAVING qty < 40",
        "SELECT qty FROM orders GROUP BY qty HAVING qty < 32",
    ),
    no(
        34,
        "SELECT qty FROM orders GROUP BY qty HAVING qty < 40",
        "SELECT qty FROM orders GROUP BY qty HAVING qty <= 32",
    ),
    no(
        35,
        "SELECT qty FROM orders GROUP BY qty HAVING qty < 40",
        "SELECT qty FROM orders GROUP BY qty HAVING qty = 32",
    ),
    no(
        36,
        "SELECT qty FROM orders GROUP BY qty HAVING qty < 40",
        "SELECT qty FROM orders GROUP BY qty HAVING qty BETWEEN 12 AND 27",
    ),
    yes(
        37,
        "SELECT qty FROM orders GROUP BY qty HAVING qty < 40",
        "SELECT qty FROM orders GROUP BY qty HAVING qty < 40",
    ),
    // Joins.
    yes(38, "SELECT qty, item FROM orders WHERE qty < 8", JOIN),
    yes(39, "SELECT CAST(price AS VARCHAR) AS price, item FROM stock", JOIN),
    yes(40, WIDE_JOIN, JOIN),
    // Aggregates over joins.
    yes(41, "SELECT qty, item FROM orders", JOIN_COUNT),
    yes(42, "SELECT price, item FROM stock", JOIN_COUNT),
    yes(43, "SELECT qty, item FROM orders WHERE qty < 8", JOIN_COUNT),
    yes(44, "SELECT CAST(price AS VARCHAR) AS price, item FROM stock", JOIN_COUNT),
    yes(45, WIDE_JOIN, JOIN_COUNT),
    yes(46, JOIN, JOIN_COUNT),
    yes(47, JOIN_COUNT_VIEW, JOIN_COUNT),
];

const fn yes(number: u8, view: &'static str, query: &'static str) -> Case {
    Case { number, view, query, rewritten: true }
}

const fn no(number: u8, view: &'static str, query: &'static str) -> Case {
    Case { number, view, query, rewritten: false }
}

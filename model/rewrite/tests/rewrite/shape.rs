//! Queries made from bytes, in a form that is easy to change a clause of.

use arbitrary::{Result, Unstructured};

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

const NUMBERS: &[&str] = &["t.a", "t.a", "t.b", "t.b", "t.c", "u.a", "u.d", "t.a + 1", "-t.b", "COALESCE(u.d, 0)"];
const BOUNDS: &[&str] = &["0", "1", "2", "3", "-1", "1.5", "NULL"];
const TEXTS: &[&str] = &["t.s", "t.x", "u.s", "t.x COLLATE NOCASE", "t.s COLLATE BINARY"];
const WORDS: &[&str] = &["'k'", "'K'", "'m'", "'M'", "t.x", "t.s"];
const COMPARISONS: &[&str] = &["=", "<>", "<", "<=", ">", ">="];

#[derive(Clone, Debug)]
pub struct Shape {
    from: &'static str,
    filters: Vec<String>,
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
    pub fn read(input: &mut Unstructured) -> Result<Self> {
        let sources = if sometimes(input, 50)? { JOINS } else { SINGLES };
        let share_of_values = *input.choose(&[80, 80, 15])?;
        let limit = sometimes(input, 50)?.then_some((input.int_in_range(1..=3)?, input.int_in_range(0..=1)?));
        Ok(Self {
            from: input.choose(sources)?,
            filters: (0..input.int_in_range(0..=2)?).map(|_| filter(input, 0)).collect::<Result<_>>()?,
            values: some_of(input, share_of_values, VALUES)?,
            aggregates: sometimes(input, 50)?.then_some(some_of(input, 35, AGGREGATES)?),
            having: maybe(input, 20, HAVINGS)?,
            window: sometimes(input, 10)?,
            distinct: sometimes(input, 15)?,
            set: maybe(input, 10, SETS)?,
            order: sometimes(input, 20)?.then_some((input.arbitrary()?, limit)),
        })
    }

    pub fn sql(&self) -> String {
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
        let filters: Vec<&str> = self.filters.iter().map(String::as_str).collect();
        sql += &format!(" FROM {}{}", self.from, clause("WHERE", &available(&filters), " AND "));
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
    pub fn change(&mut self, other: &Self, change: u8) {
        let thin = |parts: &mut Vec<&str>| parts.retain(|part| (part.len() + usize::from(change)) % 2 == 0);
        match change {
            0 | 1 => self.from = other.from,
            2 => self.filters = other.filters.clone(),
            3..=5 => self.filters.extend(other.filters.first().cloned()),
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

/// False once the input has run out, so that a short one makes a plain query.
fn sometimes(input: &mut Unstructured, percent: u8) -> Result<bool> {
    Ok(input.int_in_range(0..=255u16)? * 100 / 256 >= u16::from(100 - percent))
}

fn maybe(input: &mut Unstructured, percent: u8, options: &[&'static str]) -> Result<Option<&'static str>> {
    sometimes(input, percent)?.then(|| input.choose(options).copied()).transpose()
}

fn some_of(input: &mut Unstructured, percent: u8, options: &[&'static str]) -> Result<Vec<&'static str>> {
    options.iter().filter_map(|option| maybe(input, percent, &[option]).transpose()).collect()
}

fn filter(input: &mut Unstructured, depth: u8) -> Result<String> {
    let kind = input.int_in_range(0..=if depth < 2 { 11 } else { 8 })?;
    let mut pick = |options: &[&'static str]| input.choose(options).copied();
    Ok(match kind {
        0..=2 => pick(FILTERS)?.into(),
        3 | 4 => format!("{} {} {}", pick(NUMBERS)?, pick(COMPARISONS)?, pick(BOUNDS)?),
        5 => format!("{} {} {}", pick(NUMBERS)?, pick(COMPARISONS)?, pick(NUMBERS)?),
        6 => format!("{} {} {}", pick(TEXTS)?, pick(COMPARISONS)?, pick(WORDS)?),
        7 => format!("{} {} ({}, {})", pick(NUMBERS)?, pick(&["IN", "NOT IN"])?, pick(BOUNDS)?, pick(BOUNDS)?),
        8 => format!("{} {}", pick(NUMBERS)?, pick(&["IS NULL", "IS NOT NULL"])?),
        9 => format!("NOT ({})", filter(input, depth + 1)?),
        _ => format!("({1} {0} {2})", pick(&["OR", "AND"])?, filter(input, depth + 1)?, filter(input, depth + 1)?),
    })
}

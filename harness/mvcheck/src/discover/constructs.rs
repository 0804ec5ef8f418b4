//! Tries each type, write, clause and function that the generator can use, outside any view.

use mvcheck_sql::ast::{Expr, Function, Sort};
use mvcheck_sql::profile::{Combination, Construct, Keys};
use mvcheck_sql::{Capability, Dialect, EngineError, ErrorKind, FullProfile, FunctionName, Value};
use strum::VariantArray;

use super::Lack;
use super::probe::Prober;

const TEXTS: &str = "CREATE TABLE p (id INT NOT NULL, x VARCHAR(8)); INSERT INTO p VALUES (1, 'a')";
const TIMES: &str = "CREATE TABLE p (id INT NOT NULL, x DATETIME, d DATE); \
    INSERT INTO p VALUES (1, TIMESTAMP '2024-01-31 12:00:00', DATE '2024-01-31')";
const KEYED: &str = "CREATE TABLE p (id INT PRIMARY KEY, a INT); INSERT INTO p VALUES (1, 1)";

/// Each construct, with a type and a value of it.
const TYPES: [(&str, &str, &str); 8] = [
    ("uuid", "UUID", "'00000000-0000-4000-8000-000000000001'"),
    ("tinyint", "TINYINT", "1"),
    ("unsigned", "INT UNSIGNED", "1"),
    ("decimal", "DECIMAL(8,2)", "1.25"),
    ("float", "DOUBLE", "5e-1"),
    ("text", "VARCHAR(8)", "'a'"),
    ("char", "CHAR(4)", "'a'"),
    ("bytes", "BLOB", "X'00FF'"),
];

/// Each construct, with what sets its probe up, and the probe.
const STATEMENTS: [(&str, &str, &str); 47] = [
    ("temporal", "", TIMES),
    ("index", "", "CREATE INDEX i ON t (a)"),
    ("update", "", "UPDATE t SET a = 3 WHERE id = 1"),
    ("key-update", KEYED, "UPDATE p SET id = 9 WHERE id = 1"),
    ("delete", "", "DELETE FROM t WHERE id = 1"),
    (
        "upsert",
        "",
        "CREATE TABLE p (id INT PRIMARY KEY, a INT); INSERT INTO p VALUES (1, 2) ON DUPLICATE KEY UPDATE a = 3",
    ),
    ("insert-ignore", "", "CREATE TABLE p (id INT PRIMARY KEY, a INT); INSERT IGNORE INTO p VALUES (1, 2)"),
    ("replace-into", "", "CREATE TABLE p (id INT PRIMARY KEY, a INT); REPLACE INTO p VALUES (1, 2)"),
    ("truncate", "", "TRUNCATE TABLE t"),
    ("transaction", "", "BEGIN; INSERT INTO t VALUES (5, 5); ROLLBACK"),
    ("transactional-ddl", "", "BEGIN; CREATE TABLE p (id INT); ROLLBACK; CREATE TABLE p (id INT)"),
    ("non-finite-float", "", "SELECT CAST('NaN' AS DOUBLE), CAST('Infinity' AS DOUBLE) FROM t"),
    ("add-column", "", "ALTER TABLE t ADD COLUMN b INT"),
    ("drop-column", "", "ALTER TABLE t DROP COLUMN a"),
    ("rename-column", "", "ALTER TABLE t RENAME COLUMN a TO b"),
    ("join", "", "SELECT x.a FROM t AS x JOIN t AS y ON x.a = y.a"),
    ("outer-join", "", "SELECT x.a FROM t AS x LEFT JOIN t AS y ON x.a = y.a"),
    ("full-join", "", "SELECT x.a FROM t AS x FULL JOIN t AS y ON x.a = y.a"),
    ("nested-join", "", "SELECT x.a FROM t AS x JOIN (t AS y JOIN t AS z ON y.a = z.a) ON x.a = y.a"),
    ("non-equi-join", "", "SELECT x.a FROM t AS x JOIN t AS y ON x.a < y.a"),
    ("full-join + non-equi-join", "", "SELECT x.a FROM t AS x FULL JOIN t AS y ON x.a < y.a"),
    ("having", "", "SELECT a FROM t GROUP BY a HAVING COUNT(*) > 1"),
    ("distinct-aggregate", "", "SELECT COUNT(DISTINCT a), SUM(DISTINCT a) FROM t"),
    ("union", "", "SELECT a FROM t UNION SELECT id FROM t"),
    ("intersect", "", "SELECT a FROM t INTERSECT SELECT id FROM t"),
    ("except", "", "SELECT a FROM t EXCEPT SELECT id FROM t"),
    ("exists", "", "SELECT x.a FROM t AS x WHERE EXISTS (SELECT 1 FROM t AS q WHERE q.a = x.id)"),
    ("in-subquery", "", "SELECT a FROM t WHERE a IN (SELECT q.id FROM t AS q)"),
    ("scalar-subquery", "", "SELECT a FROM t WHERE a < (SELECT MAX(q.a) FROM t AS q)"),
    ("derived-table", "", "SELECT * FROM (SELECT a FROM t) AS sub"),
    ("cte", "", "WITH cte AS (SELECT a FROM t) SELECT * FROM cte"),
    ("window", "", "SELECT SUM(a) OVER (PARTITION BY a ORDER BY id) FROM t"),
    ("limit", "", "SELECT a FROM t ORDER BY a LIMIT 2"),
    ("case", "", "SELECT CASE WHEN a = 1 THEN 2 END FROM t"),
    ("cast", "", "SELECT CAST(a AS SIGNED) FROM t"),
    ("not-distinct", "", "SELECT a FROM t WHERE a <=> id"),
    ("like", TEXTS, "SELECT x FROM p WHERE x LIKE 'a%'"),
    ("interval", TIMES, "SELECT x + INTERVAL 1 HOUR FROM p"),
    ("auto-increment", "", "CREATE TABLE p (id INT AUTO_INCREMENT PRIMARY KEY, a INT); INSERT INTO p (a) VALUES (1)"),
    ("foreign-key", "", "CREATE TABLE p (id INT PRIMARY KEY, a INT REFERENCES p (id))"),
    ("aggregate-filter", "", "SELECT COUNT(*) FILTER (WHERE a > 1) FROM t"),
    ("rollup", "", "SELECT a, COUNT(*) FROM t GROUP BY ROLLUP (a)"),
    ("distinct-on", "", "SELECT DISTINCT ON (a) a, id FROM t ORDER BY a, id"),
    ("window-frame", "", "SELECT SUM(a) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t"),
    ("round-to-places", "", "SELECT ROUND(a, 1) FROM t"),
    ("string_agg", TEXTS, "SELECT GROUP_CONCAT(x ORDER BY x SEPARATOR ',') FROM p"),
    ("month-interval", TIMES, "SELECT x + INTERVAL 1 MONTH FROM p"),
];

/// Calls of the functions that have no signature, each with what sets up the table `p` for it. The name before the parenthesis is the construct.
const CALLS: [(&str, &[&str]); 3] = [
    (
        KEYED,
        &[
            "coalesce(a, 1)",
            "nullif(a, 1)",
            "greatest(a, 1)",
            "least(a, 1)",
            "avg(a)",
            "min(a)",
            "max(a)",
            "var_pop(a)",
            "var_samp(a)",
            "stddev_pop(a)",
            "row_number() OVER (ORDER BY a)",
            "rank() OVER (ORDER BY a)",
            "dense_rank() OVER (ORDER BY a)",
            "percent_rank() OVER (ORDER BY a)",
            "cume_dist() OVER (ORDER BY a)",
            "lead(a) OVER (ORDER BY a)",
            "lag(a) OVER (ORDER BY a)",
            "first_value(a) OVER (ORDER BY a)",
            "last_value(a) OVER (ORDER BY a)",
        ],
    ),
    (TEXTS, &["concat(x, 'x')"]),
    (TIMES, &["datediff(d, d)", "date_trunc('day', x)"]),
];

/// What a probe fails with when the engine takes its words and lacks what they stand for.
const OWN_SIGNS: [(&str, ErrorKind); 3] = [
    ("transactional-ddl", ErrorKind::AlreadyExists),
    ("non-finite-float", ErrorKind::Data),
    ("auto-increment", ErrorKind::Constraint),
];
const PROGRESS_EVERY: usize = 25;

pub struct Tried {
    pub lacks: Vec<Lack>,
    /// Those that failed with no evidence that the engine lacks them. They stay.
    pub doubts: Vec<Lack>,
}

/// Each construct, with what sets its probe up, and the probe.
fn all_probes() -> Vec<(String, &'static str, String)> {
    let types = TYPES.map(|(name, ty, value)| {
        (
            name,
            "",
            format!("CREATE TABLE p (id INT NOT NULL, x {ty}); INSERT INTO p VALUES (1, {value}); SELECT * FROM p"),
        )
    });
    let calls = CALLS.into_iter().flat_map(|(setup, calls)| {
        calls
            .iter()
            .map(move |call| (call.split('(').next().unwrap_or_default(), setup, format!("SELECT {call} FROM p")))
    });
    let statements = STATEMENTS.map(|(name, setup, probe)| (name, setup, probe.into()));
    let listed =
        types.into_iter().chain(statements).chain(calls).map(|(name, setup, probe)| (name.to_owned(), setup, probe));
    listed.chain(Function::VARIANTS.iter().filter_map(|function| probe_of(*function))).collect()
}

fn probe_of(function: Function) -> Option<(String, &'static str, String)> {
    let signature = function.signature().filter(|it| !it.is_on_request)?;
    let (setup, column) = match signature.takes {
        Sort::Text => (TEXTS, "x"),
        Sort::Integer | Sort::Number | Sort::DatePart => (KEYED, "a"),
        Sort::Timestamp | Sort::Moment => (TIMES, "x"),
        Sort::Date => (TIMES, "d"),
    };
    let arguments = [Expr::column(column)].into_iter().chain(signature.then.iter().map(|it| Expr::from(*it)));
    let call = Dialect::default().print(&Expr::call(function, arguments.collect()));
    Some((FunctionName::Scalar(function).to_string(), setup, format!("SELECT {call} FROM p")))
}

/// What the dialect's own profile leaves out is not tried, since mvcheck may not know what it means there.
pub fn lacking(prober: &mut Prober, base: &FullProfile) -> Result<Tried, EngineError> {
    let inherited = |what: &Combination| Lack { what: what.clone(), why: String::new() };
    let mut tried = Tried { lacks: base.without.iter().map(inherited).collect(), doubts: Vec::new() };
    let probes = all_probes();
    for (done, (name, setup, probe)) in probes.iter().enumerate() {
        if done % PROGRESS_EVERY == 0 {
            prober.say(&format!("types, writes and functions: {done} of {} tried", probes.len()));
        }
        let what = Combination::try_from(name.to_string()).expect("a probe names its construct");
        let is_lacking = |construct| tried.lacks.iter().any(|lack| lack.what.constructs.iter().eq([&construct]));
        let has_no_table =
            (*setup == TIMES && is_lacking(Construct::Temporal)) || (*setup == TEXTS && is_lacking(Construct::Text));
        if has_no_table || tried.lacks.iter().any(|lack| lack.what.constructs.is_subset(&what.constructs)) {
            continue;
        }
        // An engine without keys may still update its first column, and call functions.
        let setup = setup.replace("PRIMARY KEY", "NOT NULL");
        let Err(failure) = prober.probe(format!("{setup}; {probe}").trim_start_matches("; "))? else { continue };
        let has_control = setup.is_empty() || prober.probe(&format!("{setup}; SELECT * FROM p"))?.is_ok();
        let has_own_sign = failure.is_repeated && OWN_SIGNS.contains(&(name.as_str(), failure.kind));
        if has_control && (prober.is_refusal(&failure) || has_own_sign) {
            tried.lacks.push(Lack { what, why: failure.message });
        } else {
            prober.say(&format!("`{what}` stays, since its failure is no refusal: {}", failure.message));
            tried.doubts.push(Lack { what, why: failure.message });
        }
    }
    Ok(tried)
}

pub fn keys(prober: &mut Prober, declared: Keys) -> Result<Keys, EngineError> {
    let answer = prober.probe(&format!("{KEYED}; !INSERT INTO p VALUES (1, 2); SELECT a FROM p"))?;
    Ok(match answer.as_deref() {
        _ if declared == Keys::Upsert => declared,
        Ok([only]) if *only == [Value::Int(1)] => Keys::Enforced,
        Err(failure) if !prober.is_refusal(failure) => declared,
        _ => Keys::None,
    })
}

/// Those that a profile can list. One that takes more than a statement to try stays as it was declared.
pub fn capabilities(prober: &mut Prober, tried: &FullProfile, has_views: bool) -> Result<Vec<Capability>, EngineError> {
    const VIEW: &str = "CREATE MATERIALIZED VIEW v AS SELECT id, a FROM t";
    let has_plain_view = has_views && prober.probe(VIEW)?.is_ok();
    let is_dialects_own = tried.views[0].create.is_none() && tried.views[0].maintenance().is_on_demand();
    let mut capabilities = Vec::new();
    for capability in Capability::of_sql() {
        let probe = match capability {
            Capability::Savepoints => Some("BEGIN; SAVEPOINT s; ROLLBACK TO s; COMMIT".into()),
            Capability::NestedViews if has_plain_view => {
                Some(format!("{VIEW}; CREATE MATERIALIZED VIEW w AS SELECT a FROM v"))
            }
            Capability::ConcurrentRefresh if !is_dialects_own => continue,
            Capability::ConcurrentRefresh if has_plain_view => {
                Some(format!("{VIEW}; CREATE UNIQUE INDEX i ON v (id); REFRESH MATERIALIZED VIEW CONCURRENTLY v"))
            }
            _ => None,
        };
        let is_there = match probe.map(|probe| prober.probe(&probe)).transpose()? {
            Some(Ok(_)) => true,
            Some(Err(failure)) if prober.is_refusal(&failure) => false,
            _ => tried.offers(capability),
        };
        capabilities.extend(is_there.then_some(capability));
    }
    Ok(capabilities)
}

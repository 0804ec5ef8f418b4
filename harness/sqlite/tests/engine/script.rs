//! A tiny script format: a step a line, as `[@connection] statement [=> expectation]`.
//!
//! `tick` is ten seconds and then the GC job.
//!
//! An expectation is rows (`1 'a', 2 NULL`, in any order unless the query has ORDER BY), `nothing`,
//! `waiting`, `by fast`, rows and `via view`, or `!error-kind [code]`. Without one, the step must succeed.

use mvcheck_sql::{Action, Connection, Dialect, Engine, Outcome, Row, parse_action};
use mvcheck_sqlite::{Mutant, SqliteEngine};

pub struct Bench {
    pub engine: SqliteEngine,
    dialect: Dialect,
}

impl Bench {
    pub fn new(dialect: Dialect, mutant: Option<Mutant>) -> Self {
        let mut engine = SqliteEngine::new(mutant).unwrap();
        engine.reset(dialect).unwrap();
        Self { engine, dialect }
    }

    /// What a step gives, in the words of an expectation.
    pub fn ask(&mut self, step: &str) -> String {
        if step == "tick" {
            self.ask("CALL mvcheck.jump('10s')");
            return self.ask("CALL mvcheck.job('gc')");
        }
        let (connection, text) = match step.strip_prefix('@').and_then(|rest| rest.split_once(' ')) {
            Some((number, text)) => (Connection(number.parse().unwrap()), text),
            None => (Connection(0), step),
        };
        let outcome = match parse_action(text, self.dialect).unwrap_or_else(|error| panic!("{text}: {error}")) {
            Action::Execute(sql) | Action::LoseReply(sql) => self.engine.execute(connection, &sql),
            Action::Send { sql, until } => self.engine.submit(connection, &sql, until),
            Action::Await { until } => self.engine.poll(connection, until),
            Action::Control(control) => self.engine.control(connection, &control),
            _ => panic!("{text}: it is a step for a driver"),
        };
        match outcome.unwrap() {
            Outcome::Done(reply) if let Some(method) = reply.refreshed_by => format!("by {method}").to_lowercase(),
            Outcome::Done(reply) => {
                let show = |row: &Row| row.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
                let mut rows: Vec<String> = reply.rows.iter().map(show).collect();
                if !text.contains("ORDER BY") && !text.starts_with("DESC") {
                    rows.sort();
                }
                let via: String = reply.views_used.iter().map(|view| format!(" via {view}")).collect();
                (if rows.is_empty() { "nothing".into() } else { rows.join(", ") }) + &via
            }
            Outcome::Failed(error) => {
                format!("!{} {} ({})", error.kind, error.code.unwrap_or_default(), error.message)
            }
            Outcome::Waiting => "waiting".into(),
            Outcome::Unknown(why) => format!("!unknown {why:?}"),
        }
    }

    /// Stops at the first step that does not meet its expectation.
    pub fn play(&mut self, script: &str) -> Result<(), String> {
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (step, expected) = line.split_once(" => ").map_or((line, None), |(step, rest)| (step, Some(rest)));
            let got = self.ask(step);
            let met = match expected {
                None => !got.starts_with('!') && got != "waiting",
                Some(error) if error.starts_with('!') => got.starts_with(error),
                Some(expected) => got == expected,
            };
            if !met {
                return Err(format!("{line}\n  gave: {got}"));
            }
        }
        Ok(())
    }
}

#[track_caller]
pub fn check_in(dialect: Dialect, script: &str) {
    if let Err(difference) = Bench::new(dialect, None).play(script) {
        panic!("{difference}");
    }
}

#[track_caller]
pub fn check(script: &str) {
    check_in(Dialect::OceanBase, script);
}

/// A logged table `t`, and a FAST view `v` of its groups.
pub const GROUPS: &str = "
    CREATE TABLE t (id INT PRIMARY KEY, g INT, x INT)
    CREATE MATERIALIZED VIEW LOG ON t WITH (g, x)
    CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT g, SUM(x) AS total FROM t GROUP BY g
";

/// In Doris, a Unique Key table `t` whose row binlog has before-images.
pub const BINLOG: &str = r#"
    CREATE TABLE t (id INT, g INT, x INT) UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 2 PROPERTIES ("binlog.enable" = "true", "binlog.format" = "ROW", "binlog.need_historical_value" = "true")
"#;

/// In StarRocks, an external table, and a view `v` that reads it through a plain view.
pub const LAKE: &str = "
    CALL mvcheck.create_external('lake.d.t', 'id INT')
    CREATE VIEW w AS SELECT id FROM lake.d.t
    CREATE MATERIALIZED VIEW v REFRESH MANUAL AS SELECT COUNT(*) AS n FROM w
";

#[track_caller]
pub fn check_groups(script: &str) {
    check(&format!("{GROUPS}{script}"));
}

//! ClickHouse finds the rows of an UPDATE or a DELETE through projections too. So a script in its own DDL runs a second
//! time beside itself with projections off, and each table that has one must end up with the same rows.

use std::collections::BTreeSet;

use mvcheck_sql::tokens::{has_any, starts_with_any, tokenize};
use mvcheck_sql::{Action, EngineError, Name, Outcome, Scenario, Sql, Step, system};

use super::judging::Judging;
use crate::clickhouse::{LEXICON, MIRROR, SystemTables, only_reads};
use crate::schema::execute;

/// With one of these, the second run could differ, or reach the first one's tables.
#[rustfmt::skip]
const UNREPEATABLE: &[&str] = &[
    "test .", "default .", "use", "database", "system", "rand", "rand64", "now", "now64", "today", "generateRandom",
    "generateUUIDv4", "generateUUIDv7", "refresh", "ttl", "limit", "mutations_sync = 0", "set optimize_use_projections",
    "ReplacingMergeTree", "SummingMergeTree", "AggregatingMergeTree", "CollapsingMergeTree", "VersionedCollapsingMergeTree",
];

#[derive(Default)]
pub(super) struct Mirror {
    tables: BTreeSet<Name>,
    has_diverged: bool,
}

fn is_change(text: &str) -> bool {
    let tokens = tokenize(text, LEXICON).0;
    !only_reads(&tokens) && !starts_with_any(&tokens, &["set"])
}

impl Mirror {
    /// `None` if the script has no use for one, or cannot have one.
    pub fn of(scenario: &Scenario) -> Option<Self> {
        let texts: Vec<&str> =
            scenario.steps.iter().map(|step| step.action.sql()?.verbatim()).collect::<Option<_>>()?;
        let statements = texts.iter().map(|text| tokenize(text, LEXICON).0);
        let tokens = Vec::from_iter(statements.filter(|tokens| !only_reads(tokens)).flatten());
        let is_needed = has_any(&tokens, &["projection"]) && has_any(&tokens, &["update", "delete"]);
        (is_needed && !has_any(&tokens, UNREPEATABLE)).then(Self::default)
    }

    pub fn after(&mut self, session: &mut Judging<'_>, step: &Step, outcome: &Outcome) -> Result<(), EngineError> {
        let Some(text) = step.action.sql().and_then(Sql::verbatim).filter(|it| is_change(it) && !self.has_diverged)
        else {
            return Ok(());
        };
        let engine = session.driver.engine();
        let mut run = |text: &str| execute(engine, &Sql::of_profile(text.into())).map(|result| result.is_ok());
        run(&format!("CREATE DATABASE IF NOT EXISTS {MIRROR}"))?;
        let has_succeeded = run(&format!("USE {MIRROR}"))? && run("SET optimize_use_projections = 0")? && run(text)?;
        run("SET optimize_use_projections = 1")?;
        run(&format!("USE {}", system::DATABASE))?;
        self.has_diverged = has_succeeded != matches!(outcome, Outcome::Done(_));
        if self.has_diverged {
            self.tables
                .iter()
                .for_each(|table| session.judge.set_back(table, "a statement ends otherwise with projections off"));
            return Ok(());
        }
        let catalog = SystemTables::read(engine)?;
        for table in catalog.projections.iter().map(|it| &it.table) {
            if self.tables.insert(catalog.name_of(table)) {
                session.step(&Step::new(step.connection, Action::Keep(catalog.beside_mirror(table).into())))?;
            }
        }
        Ok(())
    }
}

//! The model against plain SQLite, purging against its absence, and what a fuzzer needs of its choices.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use mvcheck_model::{Judge, ModelEngine};
use mvcheck_sim::{Choices, GeneratorOptions, generate};
use mvcheck_sql::ast::{Maintenance, Statement};
use mvcheck_sql::{Action, Connection, Dialect, Engine, ErrorKind, Outcome, Reply, SqlError, Step, Value};
use mvcheck_sqlite::{Mutant, SqliteEngine};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rusqlite::types::ValueRef;

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..1000)
}

/// For the model, which has no faults and no clock.
fn steps(bytes: Vec<u8>, dialect: Dialect) -> Vec<Step> {
    let options =
        GeneratorOptions { dialect, ..GeneratorOptions::new(ModelEngine::default().resolved_profile().clone()) };
    generate(&options, Choices::from_bytes(bytes)).steps
}

fn listed(steps: &[Step]) -> String {
    steps.iter().map(|step| format!("\n{} {}", step.connection, Dialect::OceanBase.print(&step.action))).collect()
}

/// `None` if SQLite lacks a function or a view that the statement names.
fn on_plain_sqlite(sqlite: &rusqlite::Connection, text: &str) -> Option<Outcome> {
    let value = |cell: ValueRef| match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(int) => int.into(),
        ValueRef::Real(float) => Value::Float(float),
        ValueRef::Text(text) => Value::text(str::from_utf8(text).unwrap()),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
    };
    let rows = sqlite.prepare(text).and_then(|mut statement| {
        let width = statement.column_count();
        statement.query_map([], |row| (0..width).map(|at| row.get_ref(at).map(value)).collect())?.collect()
    });
    Some(match rows.map_err(|error| error.to_string()) {
        Ok(rows) => Outcome::Done(Reply::rows(rows)),
        Err(why) if why.contains("no such function") || why.contains("no such table") => return None,
        Err(why) if why.contains("constraint") => Outcome::Failed(SqlError::new(ErrorKind::Constraint, why)),
        Err(why) => Outcome::Failed(SqlError::new(ErrorKind::Data, why)),
    })
}

/// A scenario's tables and writes go to both, and after each write so does the query of each of its views.
#[test]
fn the_evaluator_agrees_with_plain_sqlite() {
    let dialect = Dialect::Sqlite;
    let nonempty_checks = Cell::new(0);
    let outcome = runner(64).run(&bytes(), |bytes| {
        let sqlite = rusqlite::Connection::open_in_memory().unwrap();
        let mut judge = Judge::new(&ModelEngine::default().resolved_profile().in_dialect(dialect));
        let mut queries = Vec::new();
        for mut step in steps(bytes, dialect) {
            // Plain SQLite has no `generate_series`.
            if let Some(Statement::Insert(insert)) = step.action.sql_mut().map(|sql| &mut sql.statement) {
                insert.source = insert.source.first_rows(130);
            }
            let change = match step.statement() {
                Some(Statement::CreateView(view)) => {
                    queries.push(Statement::Select(view.query.clone()));
                    continue;
                }
                Some(it @ (Statement::CreateTable(_) | Statement::AlterTable { .. } | Statement::DropTable(_))) => it,
                Some(write) if write.written_table().is_some() => write,
                _ => continue,
            };
            for statement in [change].into_iter().chain(queries.iter().filter(|_| change.written_table().is_some())) {
                let text = dialect.print(statement);
                let Some(outcome) = on_plain_sqlite(&sqlite, &text) else { continue };
                let verdict = judge.observe(&Step::new(Connection(0), statement.clone()), &outcome);
                prop_assert!(verdict.is_ok(), "{text}\n{verdict:?}");
            }
        }
        nonempty_checks.update(|count| count + judge.coverage().nonempty_checks);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(nonempty_checks.get() > 500, "{nonempty_checks:?}");
}

/// Past a few hundred rows the model looks rows up, where it would otherwise try them all.
#[test]
fn the_evaluator_agrees_with_plain_sqlite_on_large_tables() {
    let mut dice = Choices::from_seed(1);
    let mut table = |name: &str, nulls: usize| {
        let row = |id| {
            let a = if dice.percent(nulls) { "NULL".into() } else { dice.below(400).to_string() };
            format!("({id}, {a}, '{}{}', {})", dice.one_of(["k", "K"]), dice.below(400), dice.below(800) as f64 / 2.0)
        };
        [
            format!("CREATE TABLE {name} (id INTEGER PRIMARY KEY, a INTEGER, s TEXT COLLATE NOCASE, f REAL)"),
            format!("INSERT INTO {name} VALUES {}", (0..300).map(row).collect::<Vec<_>>().join(", ")),
        ]
    };
    let queries = [
        "JOIN u ON t.a = u.a",
        "LEFT JOIN u ON t.s = u.s AND u.id > t.id",
        ", u WHERE t.a = u.f",
        "WHERE a IN (SELECT f FROM u)",
        "WHERE s NOT IN (SELECT s FROM u)",
        "WHERE (a NOT IN (SELECT a FROM w)) IS NULL",
        "WHERE EXISTS (SELECT 1 FROM u WHERE u.s = t.s AND u.a > t.a)",
        "WHERE NOT EXISTS (SELECT 1 FROM w WHERE t.a = w.a)",
        "WHERE id < (SELECT MAX(w.id) FROM w WHERE w.a = t.a + 1)",
    ];
    let queries = queries.map(|rest| format!("SELECT t.id FROM t {rest}"));

    let sqlite = rusqlite::Connection::open_in_memory().unwrap();
    let mut judge = Judge::new(&ModelEngine::default().resolved_profile().in_dialect(Dialect::Sqlite));
    for text in [table("t", 10), table("u", 0), table("w", 10)].iter().flatten().chain(&queries) {
        let step = Step::new(Connection(0), mvcheck_sql::parse_action(text, Dialect::Sqlite).unwrap());
        let verdict = judge.observe(&step, &on_plain_sqlite(&sqlite, text).unwrap());
        assert!(verdict.is_ok(), "{text}\n{verdict:?}");
    }
    assert_eq!(judge.coverage().nonempty_checks, queries.len() as u64);
}

/// What each refresh and each read of a view gives. With `purges`, every log is purged before every statement.
fn refreshes(engine: &mut dyn Engine, steps: &[Step], purges: bool) -> Vec<(String, Outcome)> {
    const COMPLETE: Option<Maintenance> = Some(Maintenance::Complete);
    engine.reset(Dialect::OceanBase).unwrap();
    let mut logged = BTreeSet::new();
    let mut views = BTreeMap::new();
    let mut seen = Vec::new();
    for step in steps {
        let Some(sql) = step.action.sql().filter(|sql| !matches!(sql.statement, Statement::PurgeLog(_))) else {
            continue;
        };
        for table in logged.iter().filter(|_| purges) {
            engine.execute(Connection(9), &Statement::PurgeLog(Clone::clone(table)).into()).unwrap();
        }
        let mut outcome = engine.execute(step.connection, sql).unwrap();
        if let Outcome::Done(reply) = &mut outcome {
            reply.rows.sort_by_cached_key(|row| format!("{row:?}"));
            // No log is kept for a COMPLETE view, so whether FORCE can use one is chance.
            reply.refreshed_by.take_if(|_| sql.statement.subject().is_some_and(|it| views.get(it) == Some(&COMPLETE)));
        }
        let is_about_view = match &sql.statement {
            Statement::Select(query) => query.tables().iter().any(|table| views.contains_key(table)),
            statement => matches!(statement, Statement::Refresh(_)),
        };
        if is_about_view {
            seen.push((sql.text(Dialect::OceanBase).into(), outcome));
        }
        match &sql.statement {
            Statement::CreateLog(log) => _ = logged.insert(log.table.clone()),
            Statement::CreateView(view) => _ = views.insert(view.name.clone(), view.maintenance),
            _ => {}
        }
    }
    seen
}

#[test]
fn a_purge_never_changes_a_later_refresh() {
    let mutant_shows = Cell::new(false);
    let outcome = runner(24).run(&bytes(), |bytes| {
        let steps = steps(bytes, Dialect::OceanBase);
        let difference = |engine: &mut dyn Engine| {
            let without = refreshes(engine, &steps, false);
            let with = refreshes(engine, &steps, true);
            without.into_iter().zip(with).find(|(without, with)| without != with)
        };
        prop_assert_eq!(difference(&mut ModelEngine::default()), None, "{}", listed(&steps));
        prop_assert_eq!(difference(&mut SqliteEngine::new(None).unwrap()), None, "{}", listed(&steps));
        let mut mutant = SqliteEngine::new(Some(Mutant::PurgeIgnoresSlowestView)).unwrap();
        mutant_shows.update(|shows| shows || difference(&mut mutant).is_some());
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(mutant_shows.get(), "no case would show a purge that takes too much");
}

#[test]
fn bytes_reach_every_option_of_a_wide_choice() {
    let mut choices = Choices::from_bytes((0..=255).cycle().take(20_000).collect());
    assert_eq!((0..20_000).map(|_| choices.below(700)).collect::<BTreeSet<_>>(), (0..700).collect());
}

#[test]
fn a_short_input_makes_a_whole_scenario() {
    for bytes in [vec![], vec![0], vec![255; 4]] {
        let steps = steps(bytes, Dialect::OceanBase);
        assert!(steps.len() > 50 && steps.iter().any(|it| matches!(it.statement(), Some(Statement::CreateView(_)))));
    }
}

/// A byte that changes how many choices an operation makes shifts the later ones, so this holds of most bytes, not of
/// all.
#[test]
fn changing_one_byte_usually_keeps_most_steps() {
    let mut dice = Choices::from_seed(1);
    let mut shares_kept: Vec<usize> = Vec::new();
    for _ in 0..200 {
        let mut bytes: Vec<u8> = (0..600).map(|_| dice.below(256) as u8).collect();
        let actions = |bytes: &[u8]| steps(bytes.into(), Dialect::OceanBase).into_iter().map(|step| step.action);
        let before: Vec<Action> = actions(&bytes).collect();
        bytes[dice.below(600)] ^= dice.between(1, 255) as u8;
        shares_kept.push(100 * actions(&bytes).filter(|it| before.contains(it)).count() / before.len());
    }
    shares_kept.sort();
    assert!(shares_kept[100] >= 80, "{shares_kept:?}");
}

//! Writes a scenario as a script that both mvcheck and stock sqllogictest can run.
//!
//! Where the two need different records, mvcheck's is marked `onlyif mvcheck` and the engine's own `skipif mvcheck`.

use mvcheck_model::literal::{Expected, is_hidden, quote};
use mvcheck_sql::{Action, Connection, Outcome, Row, Scenario, Speller, Spelt, SqlError, Step, Value};

use crate::read::tidy::{SEPARATOR, begins_record, is_dashes};
use crate::script::{AS_WRITTEN, REPRO_FORMAT, REPRO_MARK, RUNNER, ResultStyle};
use crate::write::Claim;

/// How much of an error's first line a record expects.
const ERROR_CHARACTERS_MAX: usize = 100;
/// An error may come with a whole stack trace.
const COMMENT_LINES_MAX: usize = 4;

#[derive(Clone, PartialEq)]
struct ReproRecord {
    header: String,
    sql: String,
    results: Vec<String>,
}

/// The `.slt` text of a scenario. `outcomes` holds what should happen at each step, as far as that is known.
pub fn write_repro(scenario: &Scenario, speller: Speller, comments: &[String], outcomes: &[Option<Outcome>]) -> String {
    let mut lines = vec![format!("{REPRO_MARK}{REPRO_FORMAT}")];
    for comment in comments.iter().flat_map(|comment| comment.split('\n').take(COMMENT_LINES_MAX)) {
        lines.push(format!("# {}", comment.replace(is_hidden, " ")).trim_end().into());
    }
    let mut write = |condition: Option<&str>, connection: Connection, record: ReproRecord| {
        lines.push(String::new());
        lines.extend(condition.map(|word| format!("{word} {RUNNER}")));
        lines.extend((connection != Connection::default()).then(|| format!("connection {connection}")));
        lines.extend([record.header, protected(record.sql)].into_iter().chain(record.results));
    };
    write(
        Some("onlyif"),
        Connection::default(),
        ReproRecord::ok(format!("CALL mvcheck.dialect('{}')", scenario.dialect)),
    );

    let outcome = |index: usize| outcomes.get(index).and_then(Option::as_ref);
    let steps = || scenario.steps.iter().enumerate();
    let spelt =
        speller.transcribe(steps().map(|(index, step)| (step, !matches!(outcome(index), Some(Outcome::Failed(_))))));
    for ((index, step), Spelt { before, statements, after }) in steps().zip(spelt) {
        for statement in before {
            write(Some("skipif"), step.connection, ReproRecord::ok(statement));
        }
        let mut own = own_record(scenario, step, outcome(index));
        let mut stock = match &step.action {
            Action::Execute(sql) => {
                let statements = statements.unwrap_or_else(|| vec![sql.text(scenario.dialect).into()]);
                stock_records(statements, &own, outcome(index))
            }
            Action::SetUp(text) => vec![ReproRecord::ok(text.clone())],
            _ => Vec::new(),
        };
        if step.action.sql().is_some_and(|sql| sql.verbatim().is_some()) {
            // To a stock runner the mark is a comment, so the two can still share a record.
            stock.iter_mut().filter(|it| it.sql == own.sql).for_each(|it| it.sql.insert_str(0, AS_WRITTEN));
            own.sql.insert_str(0, AS_WRITTEN);
        }
        let is_shared = stock == [own.clone()];
        write((!is_shared).then_some("onlyif"), step.connection, own);
        for record in stock.into_iter().filter(|_| !is_shared) {
            write(Some("skipif"), step.connection, record);
        }
        for statement in after {
            write(Some("skipif"), step.connection, ReproRecord::ok(statement));
        }
    }
    lines.join("\n") + "\n"
}

impl ReproRecord {
    fn ok(sql: String) -> Self {
        Self { header: "statement ok".into(), sql, results: Vec::new() }
    }
}

fn own_record(scenario: &Scenario, step: &Step, outcome: Option<&Outcome>) -> ReproRecord {
    let mut record = ReproRecord::ok(scenario.dialect.print(&step.action));
    if let Some(claim) =
        outcome.and_then(|outcome| Claim::of(step, outcome, &Expected::default(), ResultStyle::default()))
    {
        record.header = claim.header;
        record.results = claim.results;
    }
    if let Some(Outcome::Failed(error)) = outcome {
        record.header = format!("statement error {}", pattern(error)).trim_end().into();
        // User-written SQL is allowed errors that printed SQL is not, so the two must be told apart on reading.
        if let Action::Execute(sql) = &step.action
            && sql.is_portable
            && sql.user_text.as_ref() == Some(&scenario.dialect.print(&sql.statement))
        {
            record.sql += " /* by hand */";
        }
    }
    record
}

/// The step's error is expected of the first statement, since none runs after it, and its rows of the last.
fn stock_records(statements: Vec<String>, own: &ReproRecord, outcome: Option<&Outcome>) -> Vec<ReproRecord> {
    let mut records: Vec<ReproRecord> = statements.into_iter().map(ReproRecord::ok).collect();
    if let Some(Outcome::Failed(_)) = outcome {
        records.truncate(1);
    }
    if let Some(last) = records.last_mut() {
        last.header.clone_from(&own.header);
        if let (Some(Outcome::Done(reply)), [_, ..]) = (outcome, &own.results[..]) {
            last.results = [SEPARATOR.into()].into_iter().chain(stock_rows(&reply.rows)).collect();
        }
    }
    records
}

/// A regular expression for the start of the engine's own message.
fn pattern(error: &SqlError) -> String {
    let start: String = error.message.chars().take_while(|it| !is_hidden(*it)).take(ERROR_CHARACTERS_MAX).collect();
    let words: Vec<&str> = start.split_whitespace().collect();
    // On its own, a word such as `waiting` would name an outcome, and `retry` begins a clause.
    let is_plain = words.len() > 1 && !words.contains(&"retry") && words.join(" ") == start;
    if is_plain { regex::escape(&start) } else { words.iter().map(|word| regex::escape(word) + r"\s*").collect() }
}

/// Stock runners compare a row as its values' plain text, with no quotes, and sort by that.
fn stock_rows(rows: &[Row]) -> Vec<String> {
    let cell = |value: &Value| match value {
        Value::Text(text) if text.is_empty() => "(empty)".into(),
        Value::Text(text) => text.replace(is_hidden, " "),
        Value::Float(float) => float.to_string(),
        Value::Date(date) => date.to_string(),
        Value::Timestamp(moment) => moment.to_string(),
        Value::Null | Value::Int(_) | Value::Decimal(_) | Value::Bytes(_) => value.to_string(),
    };
    let mut rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
    rows.sort();
    // A line that a parser would take for the end of the results, or for the start of a record, cannot be written.
    let line = |row: &Vec<String>| row.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    rows.iter().map(line).map(|line| if is_structure(&line) { quote(&line) } else { line }).collect()
}

fn is_structure(line: &str) -> bool {
    line.is_empty() || line.starts_with('#') || is_dashes(line) || begins_record(line)
}

/// The SQL as it stands if a record can hold it, and otherwise inside `escaped()`.
fn protected(sql: String) -> String {
    let survives =
        |line: &str| !is_structure(line) && line == line.trim_end() && !line.contains(|c| c != '\t' && is_hidden(c));
    if sql.split('\n').all(survives) { sql } else { format!("CALL mvcheck.escaped({})", quote(&sql)) }
}

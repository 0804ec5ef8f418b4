//! Writing records: whole repros, and new results into a script that exists.

use std::collections::BTreeMap;

use mvcheck_model::literal::{Column, Expected, Layout, Results, SortMode, Want, is_hidden, quote};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Connection, Outcome, Row, Scenario, Step, Uncertainty};

use crate::error::Location;
use crate::header::{UNKNOWN, WAITING};
use crate::results;
use crate::script::{Entry, REPRO_FORMAT, REPRO_MARK, Style};
use crate::text::with_plain_lines;
use crate::tidy::{SEPARATOR, begins_record, is_dashes};

/// The `.slt` text of a scenario. `outcomes` holds what should happen at each step, as far as that is known.
pub fn write_repro(scenario: &Scenario, comments: &[String], outcomes: &[Option<Outcome>]) -> String {
    let mut lines = vec![format!("{REPRO_MARK}{REPRO_FORMAT}")];
    for comment in comments.iter().flat_map(|comment| comment.split('\n')) {
        lines.push(format!("# {}", comment.replace(is_hidden, " ")).trim_end().into());
    }
    lines.extend(["".into(), "statement ok".into(), format!("CALL mvcheck.dialect('{}')", scenario.dialect)]);

    for (index, step) in scenario.steps.iter().enumerate() {
        lines.push(String::new());
        if step.connection != Connection::default() {
            lines.push(format!("connection {}", step.connection));
        }
        let outcome = outcomes.get(index).and_then(Option::as_ref);
        let claim = outcome.and_then(|outcome| Claim::of(step, outcome, &Expected::default(), Style::default()));
        let claim = claim.unwrap_or_else(|| Claim::statement("ok"));
        let mut text = scenario.dialect.print(&step.action);
        // User-written SQL is allowed errors that printed SQL is not, so the two must be told apart on reading.
        if let (Action::Execute(sql), Some(Outcome::Failed(_))) = (&step.action, outcome)
            && sql.user_text.as_ref() == Some(&scenario.dialect.print(&sql.statement))
        {
            text += " /* as written */";
        }
        lines.extend([claim.header, protected(text)]);
        lines.extend(claim.results);
    }
    lines.join("\n") + "\n"
}

/// Rewrites the records of `text` that disagree with their outcomes, and leaves every other line as it is.
/// The entries are those that were read from `text`.
///
/// An included record can run more than once. The error is the place of one that no single result fits.
pub fn override_results<'a>(
    text: &str,
    outcomes: impl IntoIterator<Item = (&'a Entry, &'a Outcome)>,
) -> Result<String, &'a Location> {
    let mut claims: BTreeMap<usize, Option<Claim>> = BTreeMap::new();
    for (entry, outcome) in outcomes {
        let disagrees = entry.expected.check_answer(outcome).is_err();
        let claim = Claim::of(&entry.step, outcome, &entry.expected, entry.style).filter(|_| disagrees);
        if *claims.entry(entry.location.line).or_insert_with(|| claim.clone()) != claim {
            return Err(&entry.location);
        }
    }

    let plain = with_plain_lines(text);
    let mut old = (1..).zip(plain.lines()).peekable();
    let mut new: Vec<String> = Vec::new();
    while let Some((number, line)) = old.next() {
        let Some(claim) = claims.remove(&number).flatten() else {
            new.push(line.into());
            continue;
        };
        new.push(if claim.keeps_header { line.into() } else { claim.header });
        while let Some((_, sql)) = old.next_if(|(_, line)| !["", SEPARATOR].contains(&line.trim())) {
            new.push(sql.into());
        }
        while old.next_if(|(_, line)| !line.trim().is_empty()).is_some() {}
        new.extend(claim.results);
    }
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Ok(new.iter().flat_map(|line| [line, ending]).collect())
}

/// The lines around a record's SQL.
#[derive(Clone, PartialEq)]
struct Claim {
    header: String,
    /// The old header still fits, and may hold a label or a retry.
    keeps_header: bool,
    results: Vec<String>,
}

impl Claim {
    /// The record that expects this outcome, in the style of the `old` one. No record expects a crash or a hang.
    fn of(step: &Step, outcome: &Outcome, old: &Expected, style: Style) -> Option<Self> {
        let is_query = old.has_rows() || matches!(step.statement(), Some(Statement::Select(_)));
        Some(match outcome {
            Outcome::Done(reply) if is_query || !reply.rows.is_empty() => Self::query(&reply.rows, old, style),
            Outcome::Done(_) => Self::statement("ok"),
            Outcome::Failed(error) => Self::statement(&format!("error ^{}", error.kind)),
            Outcome::Waiting => Self::statement(&format!("error {WAITING}")),
            Outcome::Unknown(Uncertainty::LostReply) => Self::statement(&format!("error {UNKNOWN}")),
            Outcome::Unknown(_) => return None,
        })
    }

    fn statement(expectation: &str) -> Self {
        Self { header: format!("statement {expectation}"), keeps_header: false, results: Vec::new() }
    }

    fn query(rows: &[Row], old: &Expected, style: Style) -> Self {
        let width = rows.first().map(Vec::len);
        let fitted = |sort| {
            let fitting = |index| Column::fitting(rows.iter().filter_map(|row| row.get(index)));
            Layout { notation: style.notation, columns: (0..width.unwrap_or(1).max(1)).map(fitting).collect(), sort }
        };
        let (layout, keeps_header) = match &old.want {
            Want::Rows(layout, _) if width.is_none_or(|width| width == layout.columns.len()) => (layout.clone(), true),
            Want::Rows(layout, _) => (fitted(layout.sort), false),
            _ => (fitted(SortMode::RowSort), false),
        };
        let results = match &old.want {
            Want::Rows(_, results) => results.alike(layout.show(rows)),
            _ => Results::Listed(layout.show(rows)),
        };

        let letters: String = layout.columns.iter().map(|column| column.to_char()).collect();
        let results = [vec![SEPARATOR.into()], results::write(&layout, &results, style.result_mode)].concat();
        Self { header: format!("query {letters} {}", layout.sort), keeps_header, results }
    }
}

/// The SQL as it stands if a record can hold it, and otherwise inside `escaped()`.
fn protected(sql: String) -> String {
    let survives = |line: &str| {
        let is_structure = line.is_empty() || line.starts_with('#') || is_dashes(line) || begins_record(line);
        !is_structure && line == line.trim_end() && !line.contains(|c| c != '\t' && is_hidden(c))
    };
    if sql.split('\n').all(survives) { sql } else { format!("CALL mvcheck.escaped({})", quote(&sql)) }
}

/// The rows as a repro lists them.
pub fn listed_rows(rows: &[Row]) -> Vec<String> {
    Claim::query(rows, &Expected::default(), Style::default()).results.split_off(1)
}

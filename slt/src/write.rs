//! Writing results: the record that expects an outcome, and new results into a script that exists.

use std::collections::BTreeMap;

use mvcheck_model::literal::{ColumnLetter, Expected, Layout, Results, SortMode, Want};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Outcome, Row, Step, Uncertainty};

use crate::error::Location;
use crate::read::header::{UNKNOWN, WAITING};
use crate::read::tidy::SEPARATOR;
use crate::results;
use crate::script::{Entry, ResultStyle};
use crate::text::with_plain_lines;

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
pub(crate) struct Claim {
    pub header: String,
    /// The old header still fits, and may hold a label or a retry.
    keeps_header: bool,
    pub results: Vec<String>,
}

impl Claim {
    /// The record that expects this outcome, in the style of the `old` one. No record expects a crash or a hang.
    pub fn of(step: &Step, outcome: &Outcome, old: &Expected, style: ResultStyle) -> Option<Self> {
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

    pub fn statement(expectation: &str) -> Self {
        Self { header: format!("statement {expectation}"), keeps_header: false, results: Vec::new() }
    }

    fn query(rows: &[Row], old: &Expected, style: ResultStyle) -> Self {
        let width = rows.first().map(Vec::len);
        let fitted = |sort| {
            let fitting = |index| ColumnLetter::fitting(rows.iter().filter_map(|row| row.get(index)));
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

/// The rows as a repro lists them.
pub fn listed_rows(rows: &[Row]) -> Vec<String> {
    Claim::query(rows, &Expected::default(), ResultStyle::default()).results.split_off(1)
}

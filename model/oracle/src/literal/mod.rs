//! What a script expects of one step, and the comparison with what happened.

mod drivers;
mod lines;
mod notation;
mod quote;
mod rows;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use mvcheck_sql::ast::Maintenance;
use mvcheck_sql::{ErrorKind, Name, Outcome, Reply, Row, SqlError, Uncertainty};
use regex::Regex;

pub use lines::Lines;
pub use notation::{ColumnLetter, Notation};
pub use quote::{is_hidden, quote, unquote};
pub use rows::{Layout, Results, SortMode};

/// The default expects nothing, as in a `.sql` file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expected {
    pub want: Want,
    /// A second reading of the rows that it wants. Either will do.
    pub lines: Option<Lines>,
    pub views_used: Option<BTreeSet<Name>>,
    pub refreshed_by: Option<Maintenance>,
    /// That of `statement count`.
    pub row_count: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Want {
    #[default]
    Anything,
    Success,
    /// Success, or a step that was sent and has not answered.
    NoFailure,
    /// Success, or an orderly refusal.
    Answer,
    Waiting,
    LostReply,
    /// Any failure but an internal error, which a script never means unless it says so.
    AnyError,
    Error(ExpectedMessage),
    Rows(Layout, Results),
    /// The rows of the first query with this label, whatever they are.
    SameAs(Layout, String),
}

#[derive(Clone, Debug)]
pub enum ExpectedMessage {
    Regex(Regex),
    Text(String),
    Code(String),
}

impl ExpectedMessage {
    fn matches(&self, error: &SqlError) -> bool {
        let own = [error_text(error), error.message.clone()];
        let texts = |expected| own.into_iter().chain(drivers::texts(error, expected));
        match self {
            Self::Regex(regex) => texts(regex.as_str()).any(|text| regex.is_match(&text)),
            Self::Text(expected) => {
                let readings = [expected.trim(), drivers::without_details(expected).trim()];
                texts(expected).any(|text| readings.contains(&text.trim()))
            }
            Self::Code(code) => error.code.as_ref() == Some(code),
        }
    }
}

impl PartialEq for ExpectedMessage {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Regex(ours), Self::Regex(theirs)) => ours.as_str() == theirs.as_str(),
            (Self::Text(ours), Self::Text(theirs)) | (Self::Code(ours), Self::Code(theirs)) => ours == theirs,
            _ => false,
        }
    }
}

impl Want {
    fn accepts(&self, outcome: &Outcome) -> bool {
        match (self, outcome) {
            (Self::Anything, _)
            | (Self::Success | Self::NoFailure | Self::Answer | Self::SameAs(..), Outcome::Done(_))
            | (Self::Waiting | Self::NoFailure, Outcome::Waiting)
            | (Self::LostReply | Self::NoFailure, Outcome::Unknown(Uncertainty::LostReply)) => true,
            (Self::Answer | Self::AnyError, Outcome::Failed(error)) => error.kind != ErrorKind::Internal,
            (Self::Error(pattern), Outcome::Failed(error)) => pattern.matches(error),
            _ => false,
        }
    }
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anything => f.write_str("any outcome"),
            Self::Success | Self::NoFailure | Self::SameAs(..) => f.write_str("success"),
            Self::Answer => f.write_str("success or a refusal"),
            Self::Waiting => f.write_str("still waiting"),
            Self::LostReply => f.write_str("a lost reply"),
            Self::AnyError => f.write_str("an error, other than an internal one"),
            Self::Error(ExpectedMessage::Regex(pattern)) => {
                write!(f, "an error that matches {pattern}")
            }
            Self::Error(ExpectedMessage::Text(text) | ExpectedMessage::Code(text)) => {
                write!(f, "error {text}")
            }
            Self::Rows(_, results) => f.write_str(&block(&results.lines())),
        }
    }
}

/// Both sides of a step that did not go as its script says.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("expected:\n{expected}\nactual:\n{actual}")]
pub struct Mismatch {
    pub expected: String,
    pub actual: String,
    /// The difference as bags, where both sides list rows.
    pub missing: Vec<String>,
    pub extra: Vec<String>,
}

impl From<Want> for Expected {
    fn from(want: Want) -> Self {
        Self { want, ..Self::default() }
    }
}

impl Expected {
    /// Whether there is anything to check.
    pub fn is_stated(&self) -> bool {
        self.want != Want::Anything || self.views_used.is_some() || self.refreshed_by.is_some()
    }

    /// Whether the script says, and does not merely allow by its silence, that the step ends in this way.
    pub fn expects(&self, outcome: &Outcome) -> bool {
        self.is_stated() && self.check(outcome).is_ok()
    }

    /// Whether the script lists, or hashes, the step's rows.
    pub fn has_rows(&self) -> bool {
        matches!(self.want, Want::Rows(..))
    }

    pub fn check(&self, outcome: &Outcome) -> Result<(), Mismatch> {
        self.check_answer(outcome)?;
        let Outcome::Done(reply) = outcome else { return Ok(()) };
        if let (Some(expected), Some(actual)) = (self.refreshed_by, reply.refreshed_by)
            && expected != actual
        {
            return Err(Mismatch::between(format!("a {expected} refresh"), format!("a {actual} refresh")));
        }
        let actual = reply.views_used.iter().cloned().collect();
        match &self.views_used {
            Some(expected) if *expected != actual => Err(Mismatch::between(views(expected), views(&actual))),
            _ => Ok(()),
        }
    }

    /// `actual` is how many rows the engine says that the statement wrote or returned.
    pub fn check_row_count(&self, actual: u64) -> Result<(), Mismatch> {
        match self.row_count.filter(|expected| *expected != actual) {
            Some(expected) => Err(Mismatch::between(format!("a count of {expected}"), format!("a count of {actual}"))),
            None => Ok(()),
        }
    }

    pub fn check_answer(&self, outcome: &Outcome) -> Result<(), Mismatch> {
        match (&self.want, outcome) {
            (Want::Rows(layout, results), Outcome::Done(Reply { rows, .. })) => match &self.lines {
                None => check_width(layout, rows).and_then(|()| check_rows(layout, results, rows)),
                Some(lines) => {
                    check_rows(layout, results, rows).or_else(|it| if lines.list(rows) { Ok(()) } else { Err(it) })
                }
            },
            (want, _) if want.accepts(outcome) => Ok(()),
            (want, _) => Err(Mismatch::between(want.to_string(), describe(outcome))),
        }
    }
}

impl Mismatch {
    fn between(expected: String, actual: String) -> Self {
        Self { expected, actual, ..Self::default() }
    }
}

fn check_width(layout: &Layout, rows: &[Row]) -> Result<(), Mismatch> {
    let columns = |count: usize| format!("{count} column{}", if count == 1 { "" } else { "s" });
    match rows.iter().find(|row| row.len() != layout.columns.len()) {
        Some(row) => Err(Mismatch::between(columns(layout.columns.len()), columns(row.len()))),
        None => Ok(()),
    }
}

fn check_rows(layout: &Layout, expected: &Results, rows: &[Row]) -> Result<(), Mismatch> {
    let actual = expected.alike(layout.show(rows));
    if actual == *expected {
        return Ok(());
    }
    let is_listed = matches!(expected, Results::Listed(_));
    let expected = expected.lines();
    let actual = actual.lines();
    let beyond = |these, those| if is_listed { surplus(these, those) } else { Vec::new() };
    Err(Mismatch {
        missing: beyond(&expected, &actual),
        extra: beyond(&actual, &expected),
        expected: block(&expected),
        actual: block(&actual),
    })
}

/// The lines that `these` has more often than `those`.
fn surplus(these: &[String], those: &[String]) -> Vec<String> {
    let mut counts = BTreeMap::<&String, isize>::new();
    for (lines, sign) in [(these, 1), (those, -1)] {
        for line in lines {
            *counts.entry(line).or_default() += sign;
        }
    }
    counts.into_iter().flat_map(|(line, count)| (0..count).map(|_| line.clone())).collect()
}

fn block(lines: &[String]) -> String {
    if lines.is_empty() { "no rows".into() } else { lines.join("\n") }
}

fn views(names: &BTreeSet<Name>) -> String {
    let names: Vec<&str> = names.iter().map(Name::as_str).collect();
    format!("answered from {}", if names.is_empty() { "no view".into() } else { names.join(", ") })
}

fn error_text(error: &SqlError) -> String {
    format!("{}: {error}", error.kind)
}

fn describe(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Done(_) => "success".into(),
        Outcome::Failed(error) => format!("error {}", error_text(error)),
        Outcome::Waiting => "still waiting".into(),
        Outcome::Unknown(Uncertainty::LostReply) => "a lost reply".into(),
        Outcome::Unknown(Uncertainty::Crashed(crash_output)) => {
            format!("the engine crashed: {crash_output}")
        }
        Outcome::Unknown(Uncertainty::Hung { after }) => format!("no answer after {after} s"),
    }
}

//! How a failure shows, with nothing in it that depends on one scenario's names or numbers.
//!
//! Known-findings files store signatures, so their wording is fixed.

use itertools::Itertools;
use mvcheck_model::{Difference, Kind, Violation};
use mvcheck_sql::{Row, SqlError, Value};

use super::failure::Failure;

/// The rest of a message tends to quote the statement.
const MESSAGE_WORDS_MAX: usize = 14;

#[derive(Clone, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Symptom {
    #[strum(to_string = "missing rows")]
    MissingRows,
    #[strum(to_string = "extra rows")]
    ExtraRows,
    #[strum(to_string = "wrong values")]
    WrongValues,
    /// The numbers are right, and one side has floats where the other is exact.
    #[strum(to_string = "wrong types")]
    WrongTypes,
    #[strum(to_string = "wrong order")]
    WrongOrder,
    /// An error, the place of a panic, or the judge's own complaint.
    #[strum(default)]
    Message(String),
}

impl Symptom {
    pub fn of(violation: &Violation) -> Self {
        let missing = untyped(&violation.difference.missing);
        let extra = untyped(&violation.difference.extra);
        let exceeds = |rows: &[Vec<String>], others: &[Vec<String>]| {
            let count = |rows: &[Vec<String>], row| rows.iter().filter(|other| *other == row).count();
            rows.iter().any(|row| others.is_empty() || count(rows, row) > count(others, row))
        };
        match &violation.error {
            Some(error) => Self::of_error(error),
            None if violation.kind == Kind::Crash => Self::Message(last_output(&violation.summary)),
            None if missing.is_empty() && extra.is_empty() => match violation.expected {
                Some(_) => Self::WrongOrder,
                None => Self::Message(masked(&violation.summary)),
            },
            None if missing == extra || differs_by_rounding(&violation.difference) => Self::WrongTypes,
            None => match (exceeds(&missing, &extra), exceeds(&extra, &missing)) {
                (true, false) => Self::MissingRows,
                (false, true) => Self::ExtraRows,
                _ => Self::WrongValues,
            },
        }
    }

    pub(crate) fn of_error(error: &SqlError) -> Self {
        let code = error.code.iter().map(|code| format!("{code}: "));
        Self::Message(code.chain([masked(&error.message)]).collect())
    }

    /// Whether it is a message that says more than `4016: Internal error`, or that the engine died or hung.
    pub(crate) fn is_specific(&self) -> bool {
        let Self::Message(message) = self else { return false };
        let is_generic = |start: &&str| message.starts_with(*start);
        message.split(' ').count() > 3 && !["the engine died", "there was no answer"].iter().any(is_generic)
    }

    /// Whether it is one of those that turn into each other as rows come and go.
    pub fn is_of_rows(&self) -> bool {
        matches!(self, Self::MissingRows | Self::ExtraRows | Self::WrongValues)
    }
}

impl Failure {
    /// Its rule and its symptom.
    pub fn label(&self) -> String {
        label(&self.violation)
    }

    pub fn signature(&self) -> String {
        Symptom::of(&self.violation).to_string()
    }
}

/// Whether floats stand in place of integers that are too large for them.
fn differs_by_rounding(Difference { missing, extra }: &Difference) -> bool {
    let as_float = |value: &Value| value.as_int().map_or(value.clone(), |int| Value::Float(int as f64));
    let rounded = |rows: &[Row]| untyped(&rows.iter().map(|row| row.iter().map(as_float).collect()).collect_vec());
    let floats = |rows: &[Row]| rows.iter().flatten().filter(|value| matches!(value, Value::Float(_))).count();
    floats(extra) > floats(missing) && rounded(missing) == rounded(extra)
}

/// Sorted, and with each number as its value alone.
pub(crate) fn untyped(rows: &[Row]) -> Vec<Vec<String>> {
    let cell = |value: &Value| match value {
        Value::Float(float) => float.to_string(),
        Value::Decimal(decimal) => decimal.normalize().to_string(),
        other => other.to_string(),
    };
    rows.iter().map(|row| row.iter().map(cell).collect()).sorted().collect()
}

/// A Rust panic's file and message if there is one, and otherwise how the process ended.
fn last_output(summary: &str) -> String {
    match summary.rsplit_once("panicked at ") {
        Some((_, panic)) => {
            let file = panic.split(':').next().unwrap_or_default();
            let mut lines = panic.lines().skip(1);
            format!("panic in {file}: {}", masked(lines.next().unwrap_or_default()))
        }
        None => masked(summary),
    }
}

/// The start of the first line, with `…` for what is quoted, qualified, has a digit, or is one letter long.
fn masked(message: &str) -> String {
    let mut open_quote = None;
    let mut is_masked = |word: &str| {
        let is_in_quotes = open_quote.is_some();
        open_quote = open_quote.or(word.chars().next().filter(|first| "'\"`".contains(*first)));
        let bare = word.trim_end_matches([',', '.', ':', ')']);
        let is_quoted = open_quote.is_some();
        open_quote.take_if(|quote| bare.ends_with(*quote) && (is_in_quotes || bare.len() > 1));
        is_quoted || bare.contains(char::is_numeric) || bare.contains('.') || bare.len() <= 1
    };
    let words = message.lines().next().unwrap_or_default().split_whitespace();
    words.map(|word| if is_masked(word) { "…" } else { word }).dedup().take(MESSAGE_WORDS_MAX).join(" ")
}

pub(super) fn label(violation: &Violation) -> String {
    format!("{}: {}", violation.rule, Symptom::of(violation))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_are_no_part_of_a_message() {
        for (message, expected) in [
            ("value is out of range in '(0 - `t`.`un`)' at row 3", "value is out of range in … at row …"),
            ("duplicate key violates \"v2_index\"\nDETAIL: Key (a)", "duplicate key violates …"),
            ("UNIQUE constraint failed: t.id, t.b", "UNIQUE constraint failed: …"),
            ("Table test.u doesn't exist", "Table … doesn't exist"),
        ] {
            assert_eq!(masked(message), expected);
        }
    }

    #[test]
    fn a_panic_is_known_by_its_file_and_its_message() {
        let output = "it died\nthread 'a' (7) panicked at core/pager.rs:262:9:\nthe len is 0\nnote: run again";
        assert_eq!(last_output(output), "panic in core/pager.rs: the len is …");
    }

    #[test]
    fn a_float_for_an_integer_is_only_a_wrong_type() {
        assert_eq!(untyped(&[vec![3.into()]]), untyped(&[vec![Value::Float(3.0)]]));
        assert_ne!(untyped(&[vec![3.into()]]), untyped(&[vec![Value::Float(3.5)]]));
        assert_ne!(untyped(&[vec![3.into()]]), untyped(&[vec![Value::text("3")]]));
    }
}

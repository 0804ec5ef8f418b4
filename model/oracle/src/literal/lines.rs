//! Results as other runners compare them: by whole lines, whatever the header says of the columns.

use itertools::Itertools;
use mvcheck_sql::{Row, Value};

use super::notation::{ColumnLetter, EMPTY, NULL, Notation, plain};

/// Stands for any text, even across lines.
const IGNORE: &str = "<slt:ignore>";

/// A block of results as it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Lines {
    pub lines: Vec<String>,
    pub is_ordered: bool,
    /// Each line is a value, and not a row.
    pub is_by_value: bool,
}

impl Lines {
    pub(super) fn list(&self, rows: &[Row]) -> bool {
        let mut rows: Vec<&[Value]> = match self.is_by_value {
            true => rows.iter().flat_map(|row| row.chunks(1)).collect(),
            false => rows.iter().map(Vec::as_slice).collect(),
        };
        if !self.is_ordered {
            rows.sort_by_cached_key(|row| row.iter().map(usual_spelling).collect_vec());
        }
        if self.lines.iter().any(|line| line.contains(IGNORE)) {
            return self.fits_around_gaps(&rows);
        }
        let mut unpaired = self.lines.iter().rev().collect_vec();
        let pairs = |row: &&[Value]| {
            let tried = if self.is_ordered { 1 } else { usize::MAX };
            let found = unpaired.iter().enumerate().rev().take(tried).find(|(_, line)| is_spelt(row, line));
            found.map(|(at, _)| at).map(|at| unpaired.remove(at)).is_some()
        };
        rows.len() == self.lines.len() && rows.iter().all(pairs)
    }

    fn fits_around_gaps(&self, rows: &[&[Value]]) -> bool {
        let words = |line: &str| line.split_whitespace().join(" ");
        let actual = rows.iter().map(|row| words(&row.iter().map(usual_spelling).join(" "))).join("\n");
        let expected = self.lines.iter().map(|line| words(line)).join("\n");
        let pattern = format!("(?s)^{}$", expected.split(IGNORE).map(regex::escape).join(".*"));
        regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(&actual))
    }
}

fn is_spelt(row: &[Value], line: &str) -> bool {
    let mut words = line.split_whitespace();
    let mut comes_next = |value: &Value| {
        let is_number = matches!(value, Value::Int(_) | Value::Decimal(_) | Value::Float(_));
        let is_same = |word: &str, spelt: &str| {
            word == spelt
                || (is_number
                    && Notation::Exact.respell(word, ColumnLetter::Real)
                        == Notation::Exact.show(value, ColumnLetter::Real))
        };
        let after = spellings(value).into_iter().find_map(|spelling| {
            let mut rest = words.clone();
            spelling
                .split_whitespace()
                .all(|spelt| rest.next().is_some_and(|word| is_same(word, spelt)))
                .then_some(rest)
        });
        after.map(|rest| words = rest).is_some()
    };
    row.iter().all(&mut comes_next) && words.next().is_none()
}

fn usual_spelling(value: &Value) -> String {
    spellings(value).pop().unwrap_or_default()
}

/// The usual one is last. Booleans reach mvcheck as 0 and 1, and a timestamp with a time zone in UTC.
fn spellings(value: &Value) -> Vec<String> {
    match value {
        Value::Int(0) => ["f", "false", "0"].map(String::from).into(),
        Value::Int(1) => ["t", "true", "1"].map(String::from).into(),
        Value::Text(text) if text.is_empty() => vec![EMPTY.into()],
        // To take it for a NULL would hide a defect that views do have.
        Value::Text(text) if **text == *NULL => vec![value.to_string()],
        Value::Timestamp(moment) => ["+00:00", "+00", ""].map(|zone| format!("{moment}{zone}")).into(),
        Value::Bytes(bytes) => vec![format!("\\x{:02x}", bytes.iter().format(""))],
        Value::Float(float) => vec![float.to_string()],
        _ => vec![plain(value)],
    }
}

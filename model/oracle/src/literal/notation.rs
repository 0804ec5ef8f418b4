//! How one value is written in expected results. Results compare as these strings, cell by cell.

use mvcheck_sql::Value;

use super::quote::{is_hidden, quote, unquote};

pub(super) const NULL: &str = "NULL";
pub(super) const EMPTY: &str = "(empty)";

/// A letter of `query IRT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnLetter {
    Integer,
    Real,
    Text,
    Any,
}

impl ColumnLetter {
    /// Other suites have letters of their own, such as `B` and `V`.
    pub fn from_char(letter: char) -> Self {
        [Self::Integer, Self::Real, Self::Text]
            .into_iter()
            .find(|column| column.to_char() == letter)
            .unwrap_or(Self::Any)
    }

    pub fn to_char(self) -> char {
        match self {
            Self::Integer => 'I',
            Self::Real => 'R',
            Self::Text => 'T',
            Self::Any => '?',
        }
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Real)
    }

    /// The narrowest letter that fits all the values.
    pub fn fitting<'a>(values: impl Iterator<Item = &'a Value>) -> Self {
        values.fold(Self::Integer, |column, value| match value {
            Value::Null | Value::Int(_) => column,
            Value::Decimal(_) | Value::Float(_) if column.is_numeric() => Self::Real,
            _ => Self::Text,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notation {
    /// `.slt`: no two different values look alike.
    #[default]
    Exact,
    /// `.test`: SQLite's own runner, which converts each value to its column's letter.
    Classic,
}

impl Notation {
    pub fn show(self, value: &Value, column: ColumnLetter) -> String {
        match self {
            Self::Exact => exact(value, column),
            Self::Classic => classic(value, column),
        }
    }

    /// Respells a written cell as [`Notation::show`] would: `2.50` as `2.5`, `'a'` as `a`.
    pub fn respell(self, cell: &str, column: ColumnLetter) -> String {
        if self == Self::Classic || cell == NULL || cell == EMPTY {
            return cell.into();
        }
        let value = match unquote(cell) {
            Some((text, "")) => Value::text(text),
            _ if column.is_numeric() => {
                match Value::parse_exact(cell).or_else(|| cell.parse().ok().map(Value::Float)) {
                    Some(number) => number,
                    None => return cell.into(),
                }
            }
            _ => Value::text(cell),
        };
        exact(&value, column)
    }
}

fn exact(value: &Value, column: ColumnLetter) -> String {
    let text = match value {
        Value::Null => return NULL.into(),
        Value::Decimal(decimal) if column.is_numeric() => return decimal.normalize().to_string(),
        Value::Int(_) | Value::Decimal(_) => return value.to_string(),
        // Twelve digits leave out the rounding that depends on the order of a sum.
        Value::Float(float) => {
            return (format!("{float:.11e}").parse().unwrap_or(*float) + 0.0).to_string();
        }
        Value::Bytes(bytes) => bytes.iter().fold("0x".into(), |hex: String, byte| hex + &format!("{byte:02X}")),
        _ => plain(value),
    };
    let is_keyword = ["statement", "query"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_reserved =
        is_keyword || text == NULL || text == EMPTY || text.starts_with(['\'', '#']) || text.starts_with("---");
    if text.is_empty() {
        EMPTY.into()
    } else if is_reserved || column.is_numeric() || text.contains(|c| c == ' ' || is_hidden(c)) {
        quote(&text)
    } else {
        text
    }
}

fn classic(value: &Value, column: ColumnLetter) -> String {
    match (value, column) {
        (Value::Null, _) => NULL.into(),
        (Value::Int(int), ColumnLetter::Integer) => int.to_string(),
        (_, ColumnLetter::Integer) => (leading_number(&plain(value)) as i64).to_string(),
        (_, ColumnLetter::Real) => format!("{:.3}", leading_number(&plain(value))),
        _ => match plain(value).as_str() {
            "" => EMPTY.into(),
            text => text.bytes().map(|byte| if (b' '..=b'~').contains(&byte) { byte.into() } else { '@' }).collect(),
        },
    }
}

pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::Text(text) => text.to_string(),
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
        Value::Float(float) => format!("{float:?}"),
        Value::Date(date) => date.to_string(),
        Value::Timestamp(timestamp) => timestamp.to_string(),
        Value::Null | Value::Int(_) | Value::Decimal(_) => value.to_string(),
    }
}

/// SQLite reads as much of a text as makes a number, and 0 if none does.
fn leading_number(text: &str) -> f64 {
    let text = text.trim_start();
    let length = text.bytes().take(64).take_while(|byte| b"+-.eE0123456789".contains(byte)).count();
    (1..=length).rev().find_map(|end| text[..end].parse().ok()).unwrap_or(0.0)
}

//! The text functions. Positions and lengths count characters.

use mvcheck_sql::{ErrorKind, Type};

use super::{Call, Scalar};
use crate::Result;
use crate::cell::Cell;
use crate::cell::collation::{recased, weight};

/// The longest text that REPEAT and LPAD will build.
const BUILT_LENGTH_MAX: usize = 1 << 24;

pub const FUNCTIONS: &[(&str, Scalar)] = &[
    ("char_length", |call| call.count(call.text(0)?.chars().count())),
    ("octet_length", octet_length),
    ("upper", |call| map(call, |text| text.chars().map(|letter| recased(letter, letter.to_uppercase())).collect())),
    ("lower", |call| map(call, |text| text.chars().map(|letter| recased(letter, letter.to_lowercase())).collect())),
    ("ltrim", |call| map(call, |text| text.trim_start_matches(' ').into())),
    ("rtrim", |call| map(call, |text| text.trim_end_matches(' ').into())),
    ("trim", |call| map(call, |text| text.trim_matches(' ').into())),
    ("reverse", |call| map(call, |text| text.chars().rev().collect())),
    ("concat", |call| (0..call.arguments.len()).map(|index| call.text(index)).collect::<Result<_>>().map(Cell::Text)),
    ("substr", substr),
    ("lpad", lpad),
    ("replace", replace),
    ("repeat", repeat),
    ("instr", instr),
    ("like", |call| Ok(like(&call.weights(0)?, &call.weights(1)?).into())),
];

impl Call {
    fn count(&self, count: usize) -> Result<Cell> {
        self.give(count as i64, Type::BIGINT)
    }

    /// A length or a count, of which a negative one is 0.
    fn size(&self, index: usize) -> Result<usize> {
        Ok(self.integer(index)?.try_into().unwrap_or(0))
    }

    /// A text's characters as they compare under the first argument's collation.
    fn weights(&self, index: usize) -> Result<Vec<char>> {
        let collation = self.argument(0)?.1.collation();
        Ok(self.text(index)?.chars().map(|letter| weight(letter, collation)).collect())
    }
}

fn map(call: &Call, function: fn(&str) -> String) -> Result<Cell> {
    Ok(Cell::Text(function(&call.text(0)?)))
}

fn buildable(length: usize) -> Result<()> {
    if length <= BUILT_LENGTH_MAX { Ok(()) } else { ErrorKind::Data.fail("the result is too long") }
}

fn octet_length(call: &Call) -> Result<Cell> {
    match call.argument(0)? {
        (Cell::Blob(bytes), Type::Binary { .. }) => call.count(bytes.len()),
        _ => call.count(call.text(0)?.len()),
    }
}

fn substr(call: &Call) -> Result<Cell> {
    let Some(skipped) = call.size(1)?.checked_sub(1) else {
        return ErrorKind::Data.fail("SUBSTR counts from 1");
    };
    let count = if call.arguments.len() > 2 { call.size(2)? } else { usize::MAX };
    Ok(Cell::Text(call.text(0)?.chars().skip(skipped).take(count).collect()))
}

fn lpad(call: &Call) -> Result<Cell> {
    let (text, length, padding) = (call.text(0)?, call.size(1)?, call.text(2)?);
    buildable(length)?;
    let padding = padding.chars().cycle().take(length.saturating_sub(text.chars().count()));
    Ok(Cell::Text(padding.chain(text.chars()).take(length).collect()))
}

fn replace(call: &Call) -> Result<Cell> {
    let (text, from) = (call.text(0)?, call.text(1)?);
    Ok(Cell::Text(if from.is_empty() { text } else { text.replace(&from, &call.text(2)?) }))
}

fn repeat(call: &Call) -> Result<Cell> {
    let (text, count) = (call.text(0)?, call.size(1)?);
    buildable(text.len().saturating_mul(count))?;
    Ok(Cell::Text(text.repeat(count)))
}

fn instr(call: &Call) -> Result<Cell> {
    let (text, sought) = (call.weights(0)?, call.weights(1)?);
    call.count((0..=text.len()).find(|&start| text[start..].starts_with(&sought)).map_or(0, |start| start + 1))
}

fn like(text: &[char], pattern: &[char]) -> bool {
    // `matched[n]`: the pattern so far matches the first `n` characters.
    let mut matched: Vec<bool> = (0..=text.len()).map(|length| length == 0).collect();
    for &symbol in pattern {
        if symbol == '%' {
            (1..matched.len()).for_each(|length| matched[length] |= matched[length - 1]);
        } else {
            for length in (1..matched.len()).rev() {
                matched[length] = matched[length - 1] && (symbol == '_' || symbol == text[length - 1]);
            }
            matched[0] = false;
        }
    }
    matched[text.len()]
}

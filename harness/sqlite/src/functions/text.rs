//! The text functions. Positions and lengths count characters.

use mvcheck_sql::Type;

use super::{Scalar, ScalarCall};
use crate::Result;
use crate::cell::Cell;
use crate::cell::collation::{recased, weight};
use crate::limits::{self, SEARCH_STEPS_MAX, TEXT_BYTES_MAX};

pub const FUNCTIONS: &[(&str, Scalar)] = &[
    ("char_length", |call| call.count(call.text(0)?.chars().count())),
    ("octet_length", octet_length),
    ("upper", |call| map(call, |text| text.chars().map(|letter| recased(letter, letter.to_uppercase())).collect())),
    ("lower", |call| map(call, |text| text.chars().map(|letter| recased(letter, letter.to_lowercase())).collect())),
    ("ltrim", |call| map(call, |text| text.trim_start_matches(' ').into())),
    ("rtrim", |call| map(call, |text| text.trim_end_matches(' ').into())),
    ("trim", |call| map(call, |text| text.trim_matches(' ').into())),
    ("reverse", |call| map(call, |text| text.chars().rev().collect())),
    ("concat", concat),
    ("substr", substr),
    ("lpad", lpad),
    ("pad", pad),
    ("replace", replace),
    ("repeat", repeat),
    ("instr", instr),
    ("like", |call| search_operands(call).map(|(text, pattern)| like(&text, &pattern).into())),
];

impl ScalarCall {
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

fn map(call: &ScalarCall, function: fn(&str) -> String) -> Result<Cell> {
    Ok(Cell::Text(function(&call.text(0)?)))
}

fn buildable(bytes: usize) -> Result<()> {
    if bytes > TEXT_BYTES_MAX {
        return Err(limits::exceeded(format!("{} MiB in a computed text", TEXT_BYTES_MAX >> 20)));
    }
    Ok(())
}

/// The text and the pattern of a search.
fn search_operands(call: &ScalarCall) -> Result<(Vec<char>, Vec<char>)> {
    let text = call.weights(0)?;
    let pattern = call.weights(1)?;
    if text.len().saturating_mul(pattern.len()) > SEARCH_STEPS_MAX {
        return Err(limits::exceeded(format!("{SEARCH_STEPS_MAX} for the length of a text times that of a pattern")));
    }
    Ok((text, pattern))
}

fn concat(call: &ScalarCall) -> Result<Cell> {
    let mut whole = String::new();
    for index in 0..call.arguments.len() {
        whole += &call.text(index)?;
        buildable(whole.len())?;
    }
    Ok(Cell::Text(whole))
}

fn octet_length(call: &ScalarCall) -> Result<Cell> {
    match call.argument(0)? {
        (Cell::Blob(bytes), Type::Binary { .. }) => call.count(bytes.len()),
        _ => call.count(call.text(0)?.len()),
    }
}

fn substr(call: &ScalarCall) -> Result<Cell> {
    let Some(skipped) = call.size(1)?.checked_sub(1) else {
        return limits::cannot("take a SUBSTR from a position below 1");
    };
    let count = if call.arguments.len() > 2 { call.size(2)? } else { usize::MAX };
    Ok(Cell::Text(call.text(0)?.chars().skip(skipped).take(count).collect()))
}

fn lpad(call: &ScalarCall) -> Result<Cell> {
    let text = call.text(0)?;
    let length = call.size(1)?;
    let padding = call.text(2)?;
    buildable(length)?;
    let padding = padding.chars().cycle().take(length.saturating_sub(text.chars().count()));
    Ok(Cell::Text(padding.chain(text.chars()).take(length).collect()))
}

/// A CHAR(n) with its trailing spaces.
fn pad(call: &ScalarCall) -> Result<Cell> {
    let text = call.text(0)?;
    let length = call.size(1)?;
    buildable(length)?;
    Ok(Cell::Text(text.chars().chain(std::iter::repeat(' ')).take(length).collect()))
}

fn replace(call: &ScalarCall) -> Result<Cell> {
    let text = call.text(0)?;
    let from = call.text(1)?;
    let to = call.text(2)?;
    if from.is_empty() {
        return Ok(Cell::Text(text));
    }
    let count = text.matches(&from).count();
    buildable(count.saturating_mul(to.len()).saturating_add(text.len() - count * from.len()))?;
    Ok(Cell::Text(text.replace(&from, &to)))
}

fn repeat(call: &ScalarCall) -> Result<Cell> {
    let text = call.text(0)?;
    let count = call.size(1)?;
    buildable(text.len().saturating_mul(count))?;
    Ok(Cell::Text(text.repeat(count)))
}

fn instr(call: &ScalarCall) -> Result<Cell> {
    let (text, sought) = search_operands(call)?;
    call.count((0..=text.len()).find(|&start| text[start..].starts_with(&sought)).map_or(0, |start| start + 1))
}

fn like(text: &[char], pattern: &[char]) -> bool {
    // `matched[n]`: the pattern so far matches the first `n` characters.
    let mut matched: Vec<bool> = (0..=text.len()).map(|length| length == 0).collect();
    for &symbol in pattern {
        if symbol == '%' {
            for length in 1..matched.len() {
                matched[length] |= matched[length - 1];
            }
        } else {
            for length in (1..matched.len()).rev() {
                matched[length] = matched[length - 1] && (symbol == '_' || symbol == text[length - 1]);
            }
            matched[0] = false;
        }
    }
    matched[text.len()]
}

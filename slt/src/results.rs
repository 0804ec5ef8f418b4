//! The block under `----`: reading it, and writing one.

use mvcheck_model::literal::{ColumnLetter, Layout, Notation, Results, unquote};
use mvcheck_sql::limits::ROWS_MAX;
use sqllogictest::ResultMode;

use crate::error::Cause;

/// `mode` is what `control resultmode` chose. Without it, the lines themselves tell.
pub(crate) fn read(layout: &Layout, lines: &[String], mode: Option<ResultMode>) -> Result<Results, Cause> {
    match read_hash(lines) {
        Some(Results::Hashed { values, .. }) if values.div_ceil(layout.columns.len()) > ROWS_MAX => {
            return Err(Cause::TooManyRows);
        }
        Some(hashed) => return Ok(hashed),
        None => {}
    }
    let has_tabs = lines.iter().any(|line| line.contains('\t'));
    let rows = match (mode, layout.notation) {
        (Some(ResultMode::RowWise), _) => row_a_line(layout, lines),
        (Some(ResultMode::ValueWise), _) => value_a_line(layout, lines),
        (None, Notation::Classic) if !has_tabs => value_a_line(layout, lines).or_else(|| row_a_line(layout, lines)),
        (None, _) => row_a_line(layout, lines).or_else(|| value_a_line(layout, lines)),
    };
    let respell = |row: Vec<&str>| {
        row.iter()
            .zip(layout.columns.iter().chain(std::iter::repeat(&ColumnLetter::Any)))
            .map(|(cell, column)| layout.notation.respell(cell, *column))
            .collect()
    };
    // Other runners ignore the header's column count, so a block need not fit it.
    let rows = rows.unwrap_or_else(|| lines.iter().map(|line| split_cells(line)).collect());
    if rows.len() > ROWS_MAX {
        return Err(Cause::TooManyRows);
    }
    Ok(Results::Listed(layout.sorted(rows.into_iter().map(respell).collect())))
}

fn row_a_line<'a>(layout: &Layout, lines: &'a [String]) -> Option<Vec<Vec<&'a str>>> {
    lines.iter().map(|line| Some(split_cells(line)).filter(|row| row.len() == layout.columns.len())).collect()
}

fn value_a_line<'a>(layout: &Layout, lines: &'a [String]) -> Option<Vec<Vec<&'a str>>> {
    let fits = |(line, column): (&String, &ColumnLetter)| !column.is_numeric() || split_cells(line).len() == 1;
    let is_whole = lines.len().is_multiple_of(layout.columns.len());
    (is_whole && lines.iter().zip(layout.columns.iter().cycle()).all(fits))
        .then(|| lines.chunks(layout.columns.len()).map(|row| row.iter().map(|line| line.trim()).collect()).collect())
}

/// The lines that state these results in a file.
pub(crate) fn write(layout: &Layout, results: &Results, mode: Option<ResultMode>) -> Vec<String> {
    match (results, mode, layout.notation) {
        (Results::Listed(rows), Some(ResultMode::ValueWise), _) | (Results::Listed(rows), None, Notation::Classic) => {
            rows.concat()
        }
        (Results::Listed(rows), _, Notation::Classic) => rows.iter().map(|row| row.join("\t")).collect(),
        _ => results.lines(),
    }
}

fn read_hash(lines: &[String]) -> Option<Results> {
    let [line] = lines else { return None };
    let line = line.to_ascii_lowercase();
    let [values, "values", "hashing", "to", md5] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_md5 = md5.len() == 32 && md5.bytes().all(|byte| byte.is_ascii_hexdigit());
    Some(Results::Hashed { values: values.parse().ok()?, md5: md5.into() }).filter(|_| is_md5)
}

/// Tabs part the cells of a line that has any. Otherwise spaces outside quotes do.
fn split_cells(line: &str) -> Vec<&str> {
    let mut rest = line.trim();
    if rest.contains('\t') {
        return rest.split('\t').map(str::trim).filter(|cell| !cell.is_empty()).collect();
    }
    let mut cells = Vec::new();
    while !rest.is_empty() {
        let quoted = unquote(rest).map_or(0, |(_, after)| rest.len() - after.len());
        let (cell, after) = rest.split_at(rest[quoted..].find(' ').map_or(rest.len(), |space| quoted + space));
        cells.push(cell);
        rest = after.trim_start();
    }
    cells
}

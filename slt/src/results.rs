//! The block under `----`: reading it, and writing an engine's rows the same way.

use md5::{Digest, Md5};
use mvcheck_sql::Row;
use mvcheck_sql::limits::ROWS_MAX;
use sqllogictest::{ResultMode, SortMode};

use crate::cell::{Column, Notation};
use crate::error::Cause;
use crate::quote::unquote;

type Cells = Vec<Vec<String>>;

/// How a query's rows are written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layout {
    pub notation: Notation,
    pub columns: Vec<Column>,
    pub sort: SortMode,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Results {
    Listed(Cells),
    /// `N values hashing to H`.
    Hashed {
        values: usize,
        md5: String,
    },
}

impl Layout {
    /// `mode` is what `control resultmode` chose. Without it, the lines themselves tell.
    pub fn read(&self, lines: &[String], mode: Option<ResultMode>) -> Result<Results, Cause> {
        match read_hash(lines) {
            Some(Results::Hashed { values, .. }) if values.div_ceil(self.columns.len()) > ROWS_MAX => {
                return Err(Cause::TooManyRows);
            }
            Some(hashed) => return Ok(hashed),
            None => {}
        }
        let has_tabs = lines.iter().any(|line| line.contains('\t'));
        let rows = match (mode, self.notation) {
            (Some(ResultMode::RowWise), _) => self.row_a_line(lines),
            (Some(ResultMode::ValueWise), _) => self.value_a_line(lines),
            (None, Notation::Classic) if !has_tabs => self.value_a_line(lines).or_else(|| self.row_a_line(lines)),
            (None, _) => self.row_a_line(lines).or_else(|| self.value_a_line(lines)),
        };
        let respell = |row: Vec<&str>| {
            row.iter().zip(&self.columns).map(|(cell, column)| self.notation.respell(cell, *column)).collect()
        };
        let rows = rows.ok_or(Cause::BadColumnCount(self.columns.len()))?;
        if rows.len() > ROWS_MAX {
            return Err(Cause::TooManyRows);
        }
        Ok(Results::Listed(self.sorted(rows.into_iter().map(respell).collect())))
    }

    fn row_a_line<'a>(&self, lines: &'a [String]) -> Option<Vec<Vec<&'a str>>> {
        lines.iter().map(|line| Some(split_cells(line)).filter(|row| row.len() == self.columns.len())).collect()
    }

    fn value_a_line<'a>(&self, lines: &'a [String]) -> Option<Vec<Vec<&'a str>>> {
        let fits = |(line, column): (&String, &Column)| !column.is_numeric() || split_cells(line).len() == 1;
        let is_whole = lines.len().is_multiple_of(self.columns.len());
        (is_whole && lines.iter().zip(self.columns.iter().cycle()).all(fits))
            .then(|| lines.chunks(self.columns.len()).map(|row| row.iter().map(|line| line.trim()).collect()).collect())
    }

    /// The rows in this layout. Cells beyond its columns are kept, so that they show in a mismatch.
    pub fn show(&self, rows: &[Row]) -> Cells {
        let column = |index: usize| self.columns.get(index).copied().unwrap_or(Column::Any);
        let show =
            |row: &Row| row.iter().enumerate().map(|(at, value)| self.notation.show(value, column(at))).collect();
        self.sorted(rows.iter().map(show).collect())
    }

    fn sorted(&self, mut rows: Cells) -> Cells {
        if self.sort == SortMode::ValueSort {
            rows = rows.into_iter().flatten().map(|cell| vec![cell]).collect();
        }
        if self.sort != SortMode::NoSort {
            rows.sort();
        }
        rows
    }

    /// The lines that state these results in a file.
    pub fn write(&self, results: &Results, mode: Option<ResultMode>) -> Vec<String> {
        match (results, mode, self.notation) {
            (Results::Listed(rows), Some(ResultMode::ValueWise), _)
            | (Results::Listed(rows), None, Notation::Classic) => rows.concat(),
            (Results::Listed(rows), _, Notation::Classic) => rows.iter().map(|row| row.join("\t")).collect(),
            _ => results.lines(),
        }
    }
}

impl Results {
    pub fn hash(rows: &Cells) -> Self {
        let mut md5 = Md5::new();
        for cell in rows.iter().flatten() {
            md5.update(cell);
            md5.update("\n");
        }
        Self::Hashed { values: rows.iter().map(Vec::len).sum(), md5: format!("{:x}", md5.finalize()) }
    }

    /// The rows, hashed if these results are.
    pub fn alike(&self, rows: Cells) -> Self {
        match self {
            Self::Listed(_) => Self::Listed(rows),
            Self::Hashed { .. } => Self::hash(&rows),
        }
    }

    pub fn lines(&self) -> Vec<String> {
        match self {
            Self::Listed(rows) => rows.iter().map(|row| row.join(" ")).collect(),
            Self::Hashed { values, md5 } => vec![format!("{values} values hashing to {md5}")],
        }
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

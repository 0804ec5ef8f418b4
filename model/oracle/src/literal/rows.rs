//! Rows as a script states them: listed as text, or hashed.

use md5::{Digest, Md5};
use mvcheck_sql::Row;

use super::notation::{ColumnLetter, Notation};

type Texts = Vec<Vec<String>>;

/// How a query's rows are written.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub notation: Notation,
    pub columns: Vec<ColumnLetter>,
    pub sort: SortMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum SortMode {
    #[default]
    NoSort,
    RowSort,
    ValueSort,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Results {
    Listed(Texts),
    /// `N values hashing to H`.
    Hashed {
        values: usize,
        md5: String,
    },
}

impl Layout {
    /// The rows in this layout. Cells beyond its columns are kept, so that they show in a mismatch.
    pub fn show(&self, rows: &[Row]) -> Texts {
        let column = |index: usize| self.columns.get(index).copied().unwrap_or(ColumnLetter::Any);
        let show =
            |row: &Row| row.iter().enumerate().map(|(at, value)| self.notation.show(value, column(at))).collect();
        self.sorted(rows.iter().map(show).collect())
    }

    pub fn sorted(&self, mut rows: Texts) -> Texts {
        if self.sort == SortMode::ValueSort {
            rows = rows.into_iter().flatten().map(|cell| vec![cell]).collect();
        }
        if self.sort != SortMode::NoSort {
            rows.sort();
        }
        rows
    }
}

impl Results {
    pub fn hash(rows: &Texts) -> Self {
        let mut md5 = Md5::new();
        for cell in rows.iter().flatten() {
            md5.update(cell);
            md5.update("\n");
        }
        Self::Hashed { values: rows.iter().map(Vec::len).sum(), md5: format!("{:x}", md5.finalize()) }
    }

    /// The rows, hashed if these results are.
    pub fn alike(&self, rows: Texts) -> Self {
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

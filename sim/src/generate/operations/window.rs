//! Time buckets, and the windows over them that a refresh covers.

use chrono::NaiveDateTime;
use mvcheck_sql::Type;
use mvcheck_sql::ast::{Expr, Function, RefreshWindow};

use crate::generate::Generator;
use crate::generate::query::term::Term;
use crate::generate::table::{GeneratedTable, TimeColumn};

/// On and beside the ends of the days, weeks and months that generated rows fall in.
const WINDOW_ENDS: [&str; 8] = [
    "2023-12-01T00:00:00",
    "2024-01-01T00:00:00",
    "2024-01-29T00:00:00",
    "2024-01-31T12:00:00",
    "2024-02-01T00:00:00",
    "2024-02-02T00:00:00",
    "2024-02-05T00:00:00",
    "2024-03-01T00:00:00",
];

impl Generator<'_> {
    /// A bucket of the table's time column, among these terms for its columns. It holds whole buckets of a view's.
    pub(crate) fn time_bucket(&mut self, table: &GeneratedTable, columns: &[Term]) -> Option<Term> {
        let TimeColumn { position, unit } = table.time.as_ref()?;
        let units: &[&str] = match unit.as_deref() {
            None | Some("hour") => &["hour", "day", "day", "week", "month", "month"],
            Some("day") => &["day", "week", "month"],
            Some("month") => &["month", "year"],
            Some(same) => &[same],
        };
        let arguments = vec![Expr::literal(*self.choices.pick(units)?), columns[*position].expr.clone()];
        Some(Term::new(Expr::call(Function::DateTrunc, arguments), Type::Timestamp))
    }

    pub(crate) fn refresh_window(&mut self) -> RefreshWindow {
        let mut ends: [NaiveDateTime; 2] =
            [(); 2].map(|()| self.choices.one_of(WINDOW_ENDS).parse().unwrap_or_default());
        ends.sort();
        let [from, to] = ends.map(Some);
        match self.choices.below(5) {
            0 | 1 => RefreshWindow::default(),
            2 if from < to => RefreshWindow { from, to },
            3 => RefreshWindow { from, to: None },
            _ => RefreshWindow { from: None, to },
        }
    }
}

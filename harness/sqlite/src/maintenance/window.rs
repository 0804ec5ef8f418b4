//! Recomputes some of a view's time buckets: those in a refresh's window, or for a reader those after the last stored.

use chrono::{Months, NaiveDateTime, TimeDelta};
use mvcheck_sql::ast::RefreshWindow;

use super::Maintainer;
use super::changes::ViewChanges;
use crate::catalog::{StoredTable, StoredView};
use crate::cell::{self, Cell};
use crate::{Mutant, Result};

impl Maintainer<'_> {
    pub fn recompute_window(
        &self,
        table: &StoredTable,
        view: &StoredView,
        window: RefreshWindow,
    ) -> Result<ViewChanges> {
        let unit = view.def.query.time_bucket().map_or(String::new(), |(_, unit)| unit.to_ascii_lowercase());
        let ends_in_time = |start, to| match self.schema.planted.has(Mutant::WindowSkipsLastBucket) {
            true => bucket_end(start, &unit).is_some_and(|end| end < to),
            false => bucket_end(start, &unit).is_some_and(|end| end <= to),
        };
        self.recompute_buckets(table, view, |start| {
            window.from.is_none_or(|from| from <= start) && window.to.is_none_or(|to| ends_in_time(start, to))
        })
    }

    pub fn recompute_after_watermark(&self, table: &StoredTable, view: &StoredView) -> Result<ViewChanges> {
        let watermark = self.store.scan(table.heap)?.iter().filter_map(|row| bucket(view, &row.cells)).max();
        self.recompute_buckets(table, view, |start| Some(start) > watermark)
    }

    fn recompute_buckets(
        &self,
        table: &StoredTable,
        view: &StoredView,
        is_chosen: impl Fn(NaiveDateTime) -> bool,
    ) -> Result<ViewChanges> {
        let (mut rows, _) = self.difference(table, &self.plan(view)?.parts)?;
        rows.0.retain(|_, (row, _)| bucket(view, row).is_some_and(&is_chosen));
        Ok(ViewChanges { writes: self.changes(table, rows)?, states: Vec::new() })
    }
}

fn bucket(view: &StoredView, row: &[Cell]) -> Option<NaiveDateTime> {
    cell::moment(&row[view.def.query.time_bucket()?.0]).ok()
}

pub(super) fn bucket_end(start: NaiveDateTime, unit: &str) -> Option<NaiveDateTime> {
    match unit {
        "year" => start.checked_add_months(Months::new(12)),
        "month" => start.checked_add_months(Months::new(1)),
        "week" => start.checked_add_signed(TimeDelta::weeks(1)),
        "day" => start.checked_add_signed(TimeDelta::days(1)),
        _ => start.checked_add_signed(TimeDelta::hours(1)),
    }
}

//! Views that are refreshed a window of time buckets at a time, and their real-time reads.

use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::ast::RefreshWindow;
use mvcheck_sql::{Connection, NaiveDateTime};

use crate::eval::{CellRow, bucket_of, moment};
use crate::model::{Model, Version, View};

impl View {
    /// The start of the row's time bucket.
    fn bucket(&self, row: &CellRow) -> Option<NaiveDateTime> {
        moment(&row[self.last_resolved.time_bucket()?.0].value)
    }

    /// Whether the row's bucket lies wholly inside the window.
    pub(crate) fn is_inside(&self, window: RefreshWindow, row: &CellRow) -> bool {
        let unit = self.last_resolved.time_bucket().map_or("", |(_, unit)| unit);
        self.bucket(row).is_some_and(|start| {
            window.from.is_none_or(|from| from <= start) && window.to.is_none_or(|to| Some(start) < bucket_of(to, unit))
        })
    }

    fn buckets(&self, version: &Version) -> Vec<NaiveDateTime> {
        version.answer().iter().flat_map(|answer| answer.rows()).filter_map(|row| self.bucket(row)).collect()
    }

    pub(crate) fn note_stored_buckets(&mut self) {
        if self.is_real_time_by_window() {
            let stored = self.versions.iter().flat_map(|version| self.buckets(version)).max();
            self.last_bucket_ever = self.last_bucket_ever.max(stored);
        }
    }
}

impl Model {
    /// What a real-time read may find: the stored buckets up to the watermark, and the query's own after it.
    ///
    /// The watermark is the last stored bucket. Once that has been emptied, it may stay or go back.
    pub(crate) fn real_time_versions(&self, view: &View, reader: Connection) -> Vec<Arc<Version>> {
        let mut versions = Vec::new();
        for (stored, fresh) in view.possible().cartesian_product(&self.versions_now(view, Some(reader))) {
            let last = view.buckets(stored).into_iter().max();
            let later =
                view.buckets(fresh).into_iter().map(Some).filter(|it| last < *it && *it <= view.last_bucket_ever);
            for watermark in [last].into_iter().chain(later).unique() {
                versions.push(self.spliced(view, stored, fresh, &|row| view.bucket(row) > watermark));
            }
        }
        versions
    }
}

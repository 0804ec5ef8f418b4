//! The table of a user's views.

use super::screen::{Ink, Screen, width};
use crate::results::run::Run;

/// When findings need the room. A run with findings writes a report, which has them all.
const ROWS_BESIDE_FINDINGS_MAX: usize = 8;

impl Screen {
    /// The wrong ones come first, and then those that were not checked.
    pub fn table_of_views(&mut self, run: &Run, has_findings: bool) {
        let mut views = run.concluded_views();
        views.sort_by_key(|view| (view.wrong == 0, !view.prevents_pass(), view.is_checked()));
        let shown = if has_findings { self.limit(ROWS_BESIDE_FINDINGS_MAX) } else { usize::MAX }.min(views.len());
        let names = width(views[..shown].iter().map(|view| &view.name));
        for (index, view) in views[..shown].iter().enumerate() {
            let row =
                format!("{:names$}  {:9}  {} ({}:{})", view.name, view.state, view.details(), view.file, view.line);
            let ink = if view.wrong > 0 {
                Ink::Red
            } else if view.prevents_pass() {
                Ink::Yellow
            } else {
                Ink::Plain
            };
            self.field(if index == 0 { "views" } else { "" }, ink, &self.clipped(&row));
        }
        self.more(15, views.len() - shown);
    }
}

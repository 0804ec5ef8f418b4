//! Whether a table's log has all that a FAST refresh of a view needs.

use mvcheck_sql::Name;

use crate::model::doris::serves_refresh;
use crate::model::oceanbase::LogCover;
use crate::model::{CommitPoint, Model, View};

impl Model {
    /// `refresh.needs-log`.
    pub fn log_cover(&self, view: &View, source: &Name) -> LogCover {
        // The model does not know the records of a log on a view.
        let Some(table) = self.tables.get(source).filter(|_| !view.needs_full_refresh) else {
            return LogCover::Uncertain;
        };
        if serves_refresh(&table.def) {
            return LogCover::Whole;
        }
        let gap_if_changed = |at: CommitPoint| if at > view.newest() { LogCover::Gap } else { LogCover::Uncertain };
        let Some(log) = self.oceanbase.logs.get(source) else { return gap_if_changed(table.changed_at) };
        let of_column = |column| match log.columns.get(column) {
            None => gap_if_changed(table.changed_at),
            Some(logged) if logged.since > view.oldest() => gap_if_changed(logged.last_unlogged),
            Some(_) => LogCover::Whole,
        };
        let columns = view.columns_used[source].iter().chain(&table.def.primary_key);
        let may_be_purged = !view.applies_logs() && log.purged_at_most > view.oldest();
        let is_younger = log.created_at > view.oldest();
        let at_best =
            if log.has_unknown_records || may_be_purged || is_younger { LogCover::Uncertain } else { LogCover::Whole };
        columns.map(of_column).fold(at_best, LogCover::max)
    }

    /// Whether the view depends on logs, and one of them is missing or may not serve it.
    pub fn lacks_logs(&self, name: &Name) -> bool {
        let Some(view) = self.views.get(name).filter(|view| view.applies_logs()) else {
            return false;
        };
        let lacks = |source: &Name| {
            if self.views.contains_key(source) {
                !self.oceanbase.logs.contains_key(source)
            } else {
                self.log_cover(view, source) != LogCover::Whole
            }
        };
        view.columns_used.keys().any(lacks)
    }
}

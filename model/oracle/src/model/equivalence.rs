//! State equivalence: two models are equivalent if they differ only in how commit points and rows are numbered.

use itertools::Itertools;
use mvcheck_sql::{Connection, Name};

use super::oceanbase::Log;
use super::{Change, Input, Model, Table, Version, View};
use crate::eval::{CellRow, values};

impl Model {
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        let has_same_logs = |name: &Name| self.lacks_logs(name) == other.lacks_logs(name);
        let has_same_changes = |connection: &Connection| {
            let [ours, theirs] = [self, other].map(|model| {
                let changes = model.transaction(*connection).map(|it| it.changes.iter());
                changes.map(|changes| changes.map(|(table, change)| (table, images(change))).collect_vec())
            });
            ours == theirs
        };
        self.point == other.point
            && self.oceanbase.collector.metadata == other.oceanbase.collector.metadata
            && self.users == other.users
            && self.plain_views == other.plain_views
            && pairwise(&self.tables, &other.tables, tables_equivalent)
            && pairwise(&self.oceanbase.logs, &other.oceanbase.logs, |a, b| logs_equivalent(a, b))
            && pairwise(&self.views, &other.views, |a, b| views_equivalent(a, b))
            && self.sessions.keys().chain(other.sessions.keys()).all(has_same_changes)
            && self.views.keys().all(has_same_logs)
    }
}

fn pairwise<'a, T: 'a, M: IntoIterator<Item = (&'a Name, &'a T)>>(a: M, b: M, alike: impl Fn(&T, &T) -> bool) -> bool {
    a.into_iter().zip_longest(b).all(|pair| pair.both().is_some_and(|(a, b)| a.0 == b.0 && alike(a.1, b.1)))
}

fn tables_equivalent(a: &Table, b: &Table) -> bool {
    let bag = |table: &Table| table.rows().map(|(_, row)| values(row)).counts();
    a.def == b.def && (a.rows().eq(b.rows()) || bag(a) == bag(b))
}

fn images(change: &Change) -> [Option<CellRow>; 2] {
    [change.old.clone(), change.new.clone()]
}

fn logs_equivalent(a: &Log, b: &Log) -> bool {
    let records = |log: &Log| {
        [log.purged_at_least, log.purged_at_most].map(|point| log.changes_after(point).map(images).collect_vec())
    };
    let settings = |log: &Log| (log.timer, log.parallel, log.lob_bytes_max, log.has_unknown_records);
    a.columns.keys().eq(b.columns.keys()) && settings(a) == settings(b) && records(a) == records(b)
}

fn views_equivalent(a: &View, b: &View) -> bool {
    a.def == b.def
        && a.needs_full_refresh == b.needs_full_refresh
        && a.possible().count() == b.possible().count()
        && a.possible().zip(b.possible()).all(|(a, b)| versions_equivalent(a, b))
}

fn versions_equivalent(a: &Version, b: &Version) -> bool {
    let inputs_equivalent = |a: &Input, b: &Input| match (a, b) {
        (Input::Table(a), Input::Table(b)) => tables_equivalent(a, b),
        (Input::View(a), Input::View(b)) => versions_equivalent(a, b),
        _ => false,
    };
    !a.inputs.is_empty() && pairwise(&a.inputs, &b.inputs, inputs_equivalent)
}

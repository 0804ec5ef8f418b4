//! Views that see inserts and nothing else. Each is its query over a copy of its table from which no row ever goes.

use std::sync::Arc;

use mvcheck_sql::{Connection, Name};

use crate::model::{Change, Model, Table, View, edit_where};

impl Model {
    /// The rows that the view has seen, with the reader's uncommitted ones. `None` if they are not known.
    pub(crate) fn inserted_rows(&self, view: &View, reader: Option<Connection>) -> Option<Table> {
        let mut seen = view.inserted.clone()?;
        let name = seen.def.name.clone();
        if let Some(own) = reader.and_then(|reader| self.transaction(reader)) {
            if self.visible_table(reader, &name)?.changed_at != self.tables.get(&name)?.changed_at {
                return None;
            }
            own.changes_to(&name).for_each(|change| add_if_inserted(&mut seen, change));
        }
        Some(seen)
    }

    pub(crate) fn follow_insert(&mut self, table: &Name, change: &Change) {
        let is_on_table = |view: &Arc<View>| view.inserted.as_ref().is_some_and(|seen| seen.def.name == *table);
        edit_where(&mut self.views, is_on_table, |view| {
            if let Some(seen) = &mut Arc::make_mut(view).inserted {
                add_if_inserted(seen, change);
                seen.changed_at = self.point;
            }
        });
    }

    /// A truncation or a new column leaves the view as it is. After other DDL, what it follows is the engine's choice.
    pub(crate) fn check_still_inserted(&mut self, name: &Name) {
        let Some(seen) = &self.views[name].inserted else { return };
        if !self.tables.get(&seen.def.name).is_some_and(|now| now.def.columns.starts_with(&seen.def.columns))
            && let Some(view) = self.view_mut(name)
        {
            view.inserted = None;
        }
    }
}

fn add_if_inserted(seen: &mut Table, change: &Change) {
    if let (None, Some(row)) = (&change.old, &change.new) {
        seen.insert(change.row, row[..seen.def.columns.len()].into());
    }
}

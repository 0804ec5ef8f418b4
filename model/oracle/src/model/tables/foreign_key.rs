//! Foreign keys. They are checked, and cascade, once a statement has changed all its rows.

use itertools::Itertools;
use mvcheck_sql::ast::{ForeignKey, ReferentialAction, TableDef};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Connection, ErrorKind, Name, Value};

use crate::eval::CellRow;
use crate::halt::{Modelled, must_fail, unmodelled};
use crate::model::{AllowedErrors, Change, Model};

const MAY_BREAK: AllowedErrors = AllowedErrors::Only(ErrorKind::Constraint);

impl Model {
    /// Each foreign key that refers to the table, with the table that has it.
    pub(crate) fn references_to(&self, parent: &Name) -> Vec<(Name, ForeignKey)> {
        let keys =
            self.tables.values().flat_map(|child| child.def.foreign_keys.iter().map(|key| (&child.def.name, key)));
        keys.filter(|(_, key)| key.parent == *parent).map(|(child, key)| (child.clone(), key.clone())).collect()
    }

    /// The tables that foreign keys join to this one, however indirectly. A write to it may lock their rows.
    pub fn related_tables(&self, table: &Name) -> Vec<Name> {
        let mut related = vec![table.clone()];
        let mut next = 0;
        while let Some(name) = related.get(next).cloned() {
            let parents =
                self.tables.get(&name).into_iter().flat_map(|it| &it.def.foreign_keys).map(|key| key.parent.clone());
            let children = self.references_to(&name).into_iter().map(|(child, _)| child);
            related = related.into_iter().chain(parents).chain(children).unique().collect();
            next += 1;
        }
        related
    }

    pub(crate) fn check_foreign_keys(&self, def: &TableDef) -> Modelled<()> {
        for key in &def.foreign_keys {
            let parent =
                if key.parent == def.name { Some(def) } else { self.tables.get(&key.parent).map(|it| &*it.def) };
            let is_key = |parent: &TableDef| {
                parent.keys().any(|own| own == key.referred(parent) && own.len() == key.columns.len())
            };
            if !parent.is_some_and(is_key) || key.columns.iter().any(|column| def.column(column).is_none()) {
                return unmodelled(format!("a foreign key refers to no key of {} that the model knows", key.parent));
            }
        }
        Ok(())
    }

    /// The changes are already in the connection's transaction.
    pub(crate) fn follow_foreign_keys(
        &mut self,
        connection: Connection,
        def: &TableDef,
        changes: &[Change],
    ) -> Modelled<AllowedErrors> {
        let references = self.references_to(&def.name);
        if references.is_empty() && def.foreign_keys.is_empty() {
            return Ok(AllowedErrors::None);
        }
        // An engine that checks row by row may not find a row that the statement has yet to write.
        let is_circular = references.iter().any(|(child, _)| *child == def.name);
        let mut allowed_errors = if is_circular && changes.len() > 1 { MAY_BREAK } else { AllowedErrors::None };
        for key in &def.foreign_keys {
            let Some(parent) = self.visible_table(Some(connection), &key.parent) else {
                allowed_errors = MAY_BREAK;
                continue;
            };
            let mut given = changes.iter().filter_map(|change| moved(def, &key.columns, change)?.1);
            if given.any(|values| {
                !values.contains(&Value::Null) && !parent.has_row_with(key.referred(&parent.def), &values)
            }) {
                return self.broken(format!("a row refers to no row of {}", key.parent));
            }
        }
        for (child, key) in references {
            for (old, new) in changes.iter().filter_map(|change| moved(def, key.referred(def), change)) {
                let has = |table: &Name, columns: &[Name], values: &[Value]| {
                    self.visible_table(Some(connection), table).is_some_and(|it| it.has_row_with(columns, values))
                };
                let Some(old) = old.filter(|old| !old.contains(&Value::Null) && has(&child, &key.columns, old)) else {
                    continue;
                };
                match (
                    if new.is_some() { key.on_update } else { key.on_delete },
                    has(&def.name, key.referred(def), &old),
                ) {
                    (ReferentialAction::NoAction, true) => allowed_errors = MAY_BREAK,
                    (ReferentialAction::NoAction, false) => {
                        return self.broken(format!("a row of {child} still refers to the key"));
                    }
                    (_, is_back)
                        if is_back || self.is_in_circle(&child) || self.profile.lacks(Construct::ForeignKey) =>
                    {
                        return unmodelled("a cascade depends on the engine, or on the order of the rows");
                    }
                    (action, _) => {
                        let cascade = key.cascade(&child, action, &old, new.as_deref());
                        allowed_errors = allowed_errors.or(self.write(connection, &cascade)?.allowed_errors);
                    }
                }
            }
        }
        Ok(allowed_errors)
    }

    /// Whether a cascade from the table can come back to it.
    fn is_in_circle(&self, table: &Name) -> bool {
        let mut reached = vec![table.clone()];
        for _ in 0..self.tables.len() {
            reached = reached.iter().flat_map(|it| self.references_to(it)).map(|(child, _)| child).unique().collect();
            if reached.contains(table) {
                return true;
            }
        }
        false
    }

    /// An engine that is not said to have foreign keys may accept them and not enforce them, as SQLite does.
    fn broken<T>(&self, why: String) -> Modelled<T> {
        if self.profile.lacks(Construct::ForeignKey) { unmodelled(why) } else { must_fail(ErrorKind::Constraint, why) }
    }
}

/// The values in some columns, before and after a change.
type Moved = (Option<Vec<Value>>, Option<Vec<Value>>);

/// `None` if the change leaves them as they were.
fn moved(def: &TableDef, columns: &[Name], change: &Change) -> Option<Moved> {
    let values =
        |row: &CellRow| columns.iter().filter_map(|it| Some(row[def.column_index(it)?].value.clone())).collect_vec();
    Some((change.old.as_ref().map(values), change.new.as_ref().map(values))).filter(|(old, new)| old != new)
}

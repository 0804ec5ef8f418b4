//! The tables and materialized views, by name and by id.

use std::collections::BTreeMap;

use mvcheck_sql::Name;

use super::Table;
use crate::store::Stamp;

#[derive(Default)]
pub struct Tables {
    ids: BTreeMap<Name, Stamp>,
    tables: BTreeMap<Stamp, Table>,
}

impl Tables {
    pub fn get(&self, name: &Name) -> Option<&Table> {
        self.by_id(*self.ids.get(name)?)
    }

    pub fn get_mut(&mut self, name: &Name) -> Option<&mut Table> {
        self.tables.get_mut(self.ids.get(name)?)
    }

    pub fn by_id(&self, id: Stamp) -> Option<&Table> {
        self.tables.get(&id)
    }

    /// Its name must be free.
    pub fn insert(&mut self, table: Table) {
        self.ids.insert(table.name().clone(), table.id);
        self.tables.insert(table.id, table);
    }

    pub fn remove(&mut self, name: &Name) -> Option<Table> {
        self.tables.remove(&self.ids.remove(name)?)
    }

    /// Oldest first.
    pub fn values(&self) -> impl Iterator<Item = &Table> {
        self.tables.values()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Table> {
        self.tables.values_mut()
    }
}

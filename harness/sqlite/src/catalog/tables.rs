//! The tables and materialized views, by name and by id.

use std::collections::BTreeMap;

use mvcheck_sql::Name;

use super::StoredTable;
use crate::store::Stamp;

#[derive(Default)]
pub struct StoredTables {
    ids: BTreeMap<Name, Stamp>,
    tables: BTreeMap<Stamp, StoredTable>,
}

impl StoredTables {
    pub fn get(&self, name: &Name) -> Option<&StoredTable> {
        self.by_id(*self.ids.get(name)?)
    }

    pub fn get_mut(&mut self, name: &Name) -> Option<&mut StoredTable> {
        self.tables.get_mut(self.ids.get(name)?)
    }

    pub fn by_id(&self, id: Stamp) -> Option<&StoredTable> {
        self.tables.get(&id)
    }

    /// Its name must be free.
    pub fn insert(&mut self, table: StoredTable) {
        self.ids.insert(table.name().clone(), table.id);
        self.tables.insert(table.id, table);
    }

    pub fn remove(&mut self, name: &Name) -> Option<StoredTable> {
        self.tables.remove(&self.ids.remove(name)?)
    }

    /// Oldest first.
    pub fn values(&self) -> impl Iterator<Item = &StoredTable> {
        self.tables.values()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut StoredTable> {
        self.tables.values_mut()
    }
}

//! The definitions of tables, logs and views, and where each keeps its rows.

mod tables;
mod view;

use std::cell::Cell as Shared;
use std::collections::BTreeMap;

use mvcheck_sql::ast::{
    Access, ForeignKey, IncrementMode, IncrementRead, Query, Spelling, TableDef, TableRef, TypeDef, TypeDefs,
};
use mvcheck_sql::{Dialect, ErrorKind, Field, FullProfile, Meaning, Name, SqlError, oceanbase, resolve};

use self::tables::StoredTables;
use crate::Result;
use crate::cell::{self, Cell};
use crate::error::{no_such_table, refused};
use crate::logs::binlog::StoredBinlog;
use crate::logs::mlog::StoredLog;
use crate::store::{Heap, Stamp};
use crate::table::columns::key_columns;
use crate::table::external::ExternalTables;

pub use self::view::StoredView;

/// A base table, or the stored rows of a materialized view.
pub struct StoredTable {
    pub id: Stamp,
    pub def: TableDef,
    pub heap: Heap,
    /// The columns of the primary key, if there is one, and then of each unique key.
    pub keys: Vec<Vec<usize>>,
    pub indexes: Vec<Name>,
    /// The last commit point at which a query of this name could have changed its answer.
    pub changed_at: Shared<Stamp>,
    pub log: Option<StoredLog>,
    pub binlog: Option<StoredBinlog>,
    pub view: Option<StoredView>,
    /// The last value of an auto-increment column.
    pub last_number: Shared<i64>,
}

impl StoredTable {
    pub fn new(id: Stamp, def: TableDef, heap: Heap) -> Result<Self> {
        let keys = key_columns(&def)?;
        Ok(Self {
            id,
            def,
            heap,
            keys,
            indexes: Vec::new(),
            changed_at: id.into(),
            log: None,
            binlog: None,
            view: None,
            last_number: 0.into(),
        })
    }

    pub fn name(&self) -> &Name {
        &self.def.name
    }

    pub fn primary_key(&self) -> &[usize] {
        if self.def.primary_key.is_empty() { &[] } else { &self.keys[0] }
    }

    pub fn is_required(&self, column: usize) -> bool {
        self.def.columns[column].not_null || self.primary_key().contains(&column)
    }

    /// A row's value for a key. `None` if part of it is NULL, for then it collides with nothing.
    pub fn key_of(&self, key: &[usize], row: &[Cell]) -> Option<Vec<u8>> {
        let parts = key.iter().map(|&column| (&row[column], self.def.columns[column].ty.collation()));
        parts.clone().all(|(cell, _)| *cell != Cell::Null).then(|| cell::key(parts))
    }

    /// What a row is found by: a table's by its primary key, and a view's by all that it holds.
    pub fn tag(&self, row: &[Cell]) -> Cell {
        match self.primary_key() {
            [] => self.view.as_ref().map(|_| cell::fingerprint(row)).into(),
            key => self.key_of(key, row).into(),
        }
    }

    pub fn live_log(&self) -> Result<&StoredLog> {
        let missing = || format!("table {} has no materialized view log", self.name());
        self.log.as_ref().ok_or_else(|| SqlError::new(ErrorKind::NoSuchObject, missing()).with_code(9755))
    }
}

pub struct StoredCatalog {
    pub dialect: Dialect,
    pub meaning: Meaning,
    pub profile: FullProfile,
    pub tables: StoredTables,
    pub plain_views: BTreeMap<Name, Query>,
    pub types: TypeDefs,
    pub external: ExternalTables,
    /// Holds the rows of `DBA_MVIEW_LOGS` while a statement reads them.
    pub log_catalog: Heap,
}

impl StoredCatalog {
    pub fn new(profile: &FullProfile, log_catalog: Heap) -> Self {
        Self {
            dialect: profile.dialect,
            meaning: profile.meaning,
            profile: profile.clone(),
            tables: StoredTables::default(),
            plain_views: BTreeMap::new(),
            types: TypeDefs::new(),
            external: ExternalTables::default(),
            log_catalog,
        }
    }

    pub fn resolve(&self, query: &Query) -> Result<Query> {
        resolve::query(query, self, self.meaning).map_err(|error| {
            let lacks_table = query.tables().iter().any(|name| !self.has(name));
            if error.kind == ErrorKind::NoSuchObject && lacks_table { error.with_code(1146) } else { error }
        })
    }

    /// A table or a materialized view. Any other kind of relation is refused.
    pub fn table(&self, name: &Name) -> Result<&StoredTable> {
        match self.tables.get(name) {
            Some(table) => Ok(table),
            None if self.has(name) => refused(format!("{name} is not a table or a materialized view")),
            None => Err(no_such_table(name)),
        }
    }

    pub fn table_mut(&mut self, name: &Name) -> Result<&mut StoredTable> {
        self.tables.get_mut(name).ok_or_else(|| no_such_table(name))
    }

    pub fn base_table(&self, name: &Name) -> Result<&StoredTable> {
        let table = self.table(name)?;
        if table.view.is_some() { refused(format!("{name} is a materialized view")) } else { Ok(table) }
    }

    pub fn view(&self, name: &Name) -> Result<(&StoredTable, &StoredView)> {
        let view = self.tables.get(name).and_then(|table| Some((table, table.view.as_ref()?)));
        let missing = || format!("materialized view {name} does not exist");
        view.ok_or_else(|| SqlError::new(ErrorKind::NoSuchObject, missing()).with_code(1146))
    }

    /// The row binlog that `BINLOG(…)` or `@incr` reads.
    pub fn binlog(&self, TableRef { name, access, .. }: &TableRef) -> Result<(&StoredTable, &StoredBinlog)> {
        let spelling = match access {
            Some(Access::Binlog(read)) => read.spelling,
            _ => Spelling::default(),
        };
        match self.tables.get(name).and_then(|table| Some((table, table.binlog.as_ref()?))) {
            Some(found) => Ok(found),
            None if self.has(name) => {
                Err(SqlError::new(ErrorKind::Refused, spelling.not_enabled(name)).with_code(1105))
            }
            None => Err(no_such_table(name)),
        }
    }

    /// The materialized views, oldest first.
    pub fn views(&self) -> impl Iterator<Item = (&StoredTable, &StoredView)> {
        self.tables.values().filter_map(|table| Some((table, table.view.as_ref()?)))
    }

    /// The materialized views whose queries name this relation.
    pub fn readers(&self, name: &Name) -> impl Iterator<Item = (&StoredTable, &StoredView)> {
        self.views().filter(move |(_, view)| view.reads.contains(name))
    }

    /// The foreign keys that refer to this table, each with the table that has it.
    pub fn references_to<'a>(&'a self, parent: &'a Name) -> impl Iterator<Item = (&'a StoredTable, &'a ForeignKey)> {
        let keys = self.tables.values().flat_map(|child| child.def.foreign_keys.iter().map(move |key| (child, key)));
        keys.filter(move |(_, key)| key.parent == *parent)
    }

    pub fn logs(&self) -> impl Iterator<Item = (&StoredTable, &StoredLog)> {
        self.tables.values().filter_map(|table| Some((table, table.log.as_ref()?)))
    }

    /// The log that goes by this name, as `mlog$_t` does.
    pub fn log_named(&self, name: &Name) -> Option<(&StoredTable, &StoredLog)> {
        let table = self.tables.get(&oceanbase::logged_table(name)?)?;
        Some((table, table.log.as_ref()?))
    }

    pub fn has(&self, name: &Name) -> bool {
        self.tables.get(name).is_some()
            || self.plain_views.contains_key(name)
            || self.log_named(name).is_some()
            || name.is(oceanbase::LOG_CATALOG)
    }

    /// Checks that a new relation may take this name.
    pub fn check_free(&self, name: &Name) -> Result<()> {
        if self.has(name) {
            return Err(SqlError::new(ErrorKind::AlreadyExists, format!("{name} already exists")).with_code(1050));
        }
        if name.as_str().chars().count() > oceanbase::NAME_CHARACTERS_MAX {
            return Err(SqlError::new(ErrorKind::Refused, format!("the name {name} is too long")).with_code(1059));
        }
        Ok(())
    }
}

impl mvcheck_sql::Catalog for StoredCatalog {
    fn fields(&self, reference: &TableRef) -> Option<Vec<Field>> {
        let name = &reference.name;
        (self.tables.get(name).map(|table| table.def.fields()))
            .or_else(|| self.log_named(name).map(|(table, log)| log.fields(&table.def)))
            .or_else(|| name.is(oceanbase::LOG_CATALOG).then(oceanbase::log_catalog_fields))
    }

    fn accessed_fields(&self, reference: &TableRef) -> Result<Vec<Field>> {
        match &reference.access {
            Some(Access::Binlog(read)) => {
                self.binlog(reference).map(|(table, binlog)| read.fields(&table.def, binlog.def))
            }
            Some(Access::Increments(IncrementRead { mode, .. })) => {
                let (table, binlog) = self.binlog(reference)?;
                if !binlog.has_old_rows && *mode != IncrementMode::AppendOnly {
                    return refused(format!("{mode} needs the before-images of {}", table.name()));
                }
                Ok(IncrementRead::fields(&table.def, binlog.def))
            }
            Some(Access::External(name)) => Ok(self.external.get(name)?.fields.clone()),
            Some(Access::Inspect(call)) => Ok(call.fields()),
            None => self.fields(reference).ok_or_else(|| no_such_table(&reference.name)),
        }
    }

    fn named_type(&self, name: &Name) -> Option<&TypeDef> {
        self.types.get(name)
    }

    fn plain_view(&self, name: &Name) -> Option<Query> {
        self.plain_views.get(name).cloned()
    }
}

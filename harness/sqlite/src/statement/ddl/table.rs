//! Creating, dropping and restoring tables, and their indexes.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{TableDef, TypeDef};
use mvcheck_sql::{ErrorKind, Name, SqlError, oceanbase};

use super::Ddl;
use crate::catalog::StoredTable;
use crate::error::{check_distinct, refused};
use crate::logs::binlog::StoredBinlog;
use crate::statement::row_expr::{RowConstraints, default_of};
use crate::table::columns::{column_indexes, key_columns};
use crate::table::{key_model, partition};
use crate::{Result, limits, rows};

impl Ddl<'_> {
    pub(super) fn create_table(&mut self, def: &TableDef) -> Result<()> {
        let table = self.new_table(def.clone().with_types(&self.catalog.types))?;
        self.install(table);
        Ok(())
    }

    pub(super) fn create_type(&mut self, def: &TypeDef) -> Result<()> {
        let name = &def.column.name;
        if self.catalog.types.contains_key(name) {
            return ErrorKind::AlreadyExists.fail(format!("type {name} already exists"));
        }
        self.catalog.types.insert(name.clone(), def.clone());
        Ok(())
    }

    pub(super) fn check_not_referred_to(&self, name: &Name) -> Result<()> {
        let child = self.catalog.references_to(name).find(|(child, _)| child.name() != name);
        child.map_or(Ok(()), |(child, _)| refused(format!("a foreign key of {} refers to {name}", child.name())))
    }

    /// An empty table that is not yet in the catalog.
    pub(super) fn new_table(&self, def: TableDef) -> Result<StoredTable> {
        self.check_name(&def.name)?;
        self.validate(&def)?;
        let heap = self.store.allocate(def.columns.len())?;
        let binlog = StoredBinlog::of(self.store, &def)?;
        Ok(StoredTable { binlog, ..StoredTable::new(self.store.next_stamp(), def, heap)? })
    }

    pub(super) fn check_name(&self, name: &Name) -> Result<()> {
        self.catalog.check_free(name)?;
        oceanbase::logged_table(name).map_or(Ok(()), |_| refused(format!("{name} is a name for a log")))
    }

    pub(super) fn validate(&self, def: &TableDef) -> Result<()> {
        if def.columns.is_empty() {
            return ErrorKind::Invalid.fail("a table needs a column");
        }
        check_distinct("column", def.columns.iter().map(|column| &column.name))?;
        key_columns(def)?;
        if def.partition_key.is_some() || def.columns.iter().any(|column| column.on_update.is_some()) {
            return limits::cannot("have PostgreSQL's partitions, or a column with ON UPDATE");
        }
        for key in &def.foreign_keys {
            let parent = if key.parent == def.name { def } else { &self.catalog.base_table(&key.parent)?.def };
            if column_indexes(def, &key.columns)?.len() != column_indexes(parent, key.referred(parent))?.len() {
                return ErrorKind::Invalid.fail("a foreign key has other columns than the key that it refers to");
            }
        }
        key_model::validate(def)?;
        partition::validate(def)?;
        RowConstraints::of(self.executor(), def)?;
        (0..def.columns.len()).try_for_each(|column| default_of(self.executor(), def, column).map(drop))
    }

    /// Puts the table in the catalog. Its name now means something new, so views that read the name are stale.
    pub(super) fn install(&mut self, table: StoredTable) {
        table.changed_at.set(self.store.next_stamp());
        self.catalog.tables.insert(table);
    }

    /// Checks that no log and no always-fresh view would break if the table were dropped or lost a column.
    pub(super) fn check_no_dependents(&self, table: &StoredTable) -> Result<()> {
        if table.log.is_some() {
            return refused(format!("table {} has a materialized view log", table.name()));
        }
        match self.catalog.readers(table.name()).find(|(_, view)| view.is_always_fresh()) {
            Some((view, _)) => refused(format!("view {} must always equal its query of {}", view.name(), table.name())),
            None => Ok(()),
        }
    }

    pub(super) fn drop_table(&mut self, name: &Name, recycle: bool) -> Result<()> {
        self.check_no_dependents(self.catalog.base_table(name)?)?;
        self.check_not_referred_to(name)?;
        let table = self.catalog.tables.remove(name).expect("the table was just found");
        if recycle {
            self.recycle_bin.add(table);
            return Ok(());
        }
        if let Some(binlog) = &table.binlog {
            self.store.release(binlog.heap)?;
        }
        self.store.release(table.heap)
    }

    pub(super) fn flashback(&mut self, name: &Name) -> Result<()> {
        let mut table = self.recycle_bin.take(name, self.catalog)?;
        if let Some(binlog) = &mut table.binlog {
            binlog.since = self.store.next_stamp();
        }
        self.install(table);
        Ok(())
    }

    /// Copies a table's definition and committed rows, and not its log.
    pub fn restore_table(&mut self, name: &Name, copy: &Name) -> Result<()> {
        let original = self.catalog.base_table(name)?;
        let copy = self.new_table(TableDef { name: copy.clone(), ..original.def.clone() })?;
        self.store.execute(&format!("INSERT INTO {} SELECT * FROM {}", copy.heap, original.heap), &[])?;
        self.index_rows(&copy)?;
        self.install(copy);
        self.plans.clear();
        Ok(())
    }

    /// Only a unique index on a base table changes anything: it adds a key.
    pub(super) fn create_index(
        &mut self,
        index: Option<&Name>,
        name: &Name,
        columns: &[Name],
        unique: bool,
    ) -> Result<()> {
        let table = self.catalog.table(name)?;
        let key = column_indexes(&table.def, columns)?;
        if let Some(index) = index.filter(|index| table.indexes.contains(index)) {
            return Err(
                SqlError::new(ErrorKind::AlreadyExists, format!("index {index} already exists")).with_code(1061)
            );
        }
        let mut def = table.def.clone();
        if unique && def.olap.is_some() {
            return refused(format!("table {name} has a key model"));
        }
        if unique {
            let mut seen = BTreeSet::new();
            let rows = self.store.scan(table.heap)?;
            if !rows.iter().filter_map(|row| table.key_of(&key, &row.cells)).all(|value| seen.insert(value)) {
                return Err(SqlError::new(ErrorKind::Constraint, format!("duplicate key in {name}")).with_code(1062));
            }
            if table.view.is_none() {
                def.unique_keys.push(columns.to_vec());
            }
            partition::validate(&def)?;
        }
        let table = self.catalog.table_mut(name)?;
        table.keys = key_columns(&def)?;
        table.def = def;
        table.indexes.extend(index.cloned());
        if unique { self.index_rows(self.catalog.table(name)?) } else { Ok(()) }
    }

    fn index_rows(&self, table: &StoredTable) -> Result<()> {
        self.store.scan(table.heap)?.iter().try_for_each(|row| rows::index(self.store, table, row.id, &row.cells))
    }
}

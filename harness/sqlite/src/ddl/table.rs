//! Creating, dropping and bringing back tables, and their indexes.

use std::collections::BTreeSet;

use mvcheck_sql::ast::TableDef;
use mvcheck_sql::{ErrorKind, Name, SqlError, system};

use super::check_distinct;
use crate::binlog::Binlog;
use crate::catalog::{Table, column_indexes, key_columns, refused};
use crate::database::Database;
use crate::formula::{RowRules, default_of};
use crate::{Result, olap, partition};

impl Database {
    pub(super) fn create_table(&mut self, def: &TableDef) -> Result<()> {
        let table = self.new_table(def.clone())?;
        self.install(table);
        Ok(())
    }

    /// An empty table that is not yet in the catalog.
    pub(super) fn new_table(&self, def: TableDef) -> Result<Table> {
        self.check_name(&def.name)?;
        self.validate(&def)?;
        let heap = self.store.allocate(def.columns.len())?;
        let binlog = Binlog::of(&self.store, &def)?;
        Ok(Table { binlog, ..Table::new(self.store.next_stamp(), def, heap)? })
    }

    pub(super) fn check_name(&self, name: &Name) -> Result<()> {
        self.catalog.check_free(name)?;
        system::logged_table(name).map_or(Ok(()), |_| refused(format!("{name} is a name for a log")))
    }

    pub(super) fn validate(&self, def: &TableDef) -> Result<()> {
        if def.columns.is_empty() {
            return ErrorKind::Invalid.fail("a table needs a column");
        }
        check_distinct("column", def.columns.iter().map(|column| &column.name))?;
        key_columns(def)?;
        olap::validate(def)?;
        partition::validate(def)?;
        RowRules::of(self, def)?;
        (0..def.columns.len()).try_for_each(|column| default_of(self, def, column).map(drop))
    }

    /// Puts the table in the catalog. Its name now means something new, so views that read the name are stale.
    pub(super) fn install(&mut self, table: Table) {
        table.changed_at.set(self.store.next_stamp());
        self.catalog.tables.insert(table.name().clone(), table);
    }

    /// Checks that nothing follows the table so closely that it would break if the table went or lost a column.
    pub(super) fn check_unfollowed(&self, table: &Table) -> Result<()> {
        if table.log.is_some() {
            return refused(format!("table {} has a materialized view log", table.name()));
        }
        match self.catalog.readers(table.name()).find(|(_, view)| view.is_always_fresh()) {
            Some((view, _)) => refused(format!("view {} must always equal its query of {}", view.name(), table.name())),
            None => Ok(()),
        }
    }

    pub(super) fn drop_table(&mut self, name: &Name, recycle: bool) -> Result<()> {
        self.check_unfollowed(self.catalog.base_table(name)?)?;
        match self.catalog.tables.remove(name) {
            Some(table) if !recycle => {
                table.binlog.iter().try_for_each(|binlog| self.store.release(binlog.heap))?;
                self.store.release(table.heap)?;
            }
            table => self.catalog.recycle_bin.extend(table),
        }
        Ok(())
    }

    pub(super) fn flashback(&mut self, name: &Name) -> Result<()> {
        let Some(newest) = self.catalog.recycle_bin.iter().rposition(|table| table.name() == name) else {
            return Err(
                SqlError::new(ErrorKind::NoSuchObject, format!("{name} is not in the recycle bin")).with_code(5270)
            );
        };
        self.catalog.check_free(name)?;
        let mut table = self.catalog.recycle_bin.remove(newest);
        table.binlog.iter_mut().for_each(|binlog| binlog.since = self.store.next_stamp());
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
        self.forget_plans();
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
            def.unique_keys.extend(table.view.is_none().then(|| columns.to_vec()));
            partition::validate(&def)?;
        }
        let table = self.catalog.table_mut(name)?;
        (table.keys, table.def) = (key_columns(&def)?, def);
        table.indexes.extend(index.cloned());
        if unique { self.index_rows(self.catalog.table(name)?) } else { Ok(()) }
    }

    fn index_rows(&self, table: &Table) -> Result<()> {
        self.store.scan(table.heap)?.iter().try_for_each(|row| self.index_row(table, row.id, &row.cells))
    }
}

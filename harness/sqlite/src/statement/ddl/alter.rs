//! ALTER TABLE.
//!
//! DDL that removes rows logs them as a DELETE would, so every view stays right. DDL that takes a column or a
//! name away is refused under a log; elsewhere a view's next refresh finds what the names then mean, or fails.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{
    ColumnDef, Constraint, ExprKind, PartitionScheme, Partitioning, RangePartition, TableChange, TableDef,
};
use mvcheck_sql::{ErrorKind, Name, SqlError};

use super::Ddl;
use crate::Result;
use crate::catalog::StoredTable;
use crate::cell::Cells;
use crate::error::refused;
use crate::statement::foreign_key;
use crate::statement::row_expr::{RowConstraints, default_of};
use crate::table::columns::{column_index, column_indexes, key_columns};
use crate::table::{key_model, partition};

impl Ddl<'_> {
    pub(super) fn alter_table(&mut self, name: &Name, change: &TableChange) -> Result<()> {
        if let (TableChange::Rename(to), Ok(_)) = (change, self.catalog.view(name)) {
            return self.rename_view(name, to);
        }
        let table = self.catalog.base_table(name)?;
        key_model::check_change(&table.def, change)?;
        if let TableChange::DropColumn(_) | TableChange::RenameColumn { .. } | TableChange::Rename(_) = change {
            self.check_no_dependents(table)?;
        }
        if !matches!(change, TableChange::AddColumn(_) | TableChange::AddConstraint(_) | TableChange::SetDefault(..)) {
            self.check_not_referred_to(name)?;
        }
        let mut def = table.def.clone();
        match change {
            TableChange::AddConstraint(Constraint::Unique(columns)) => {
                return self.create_index(None, name, columns, true);
            }
            TableChange::AddConstraint(constraint) => return self.add_constraint(def, constraint),
            TableChange::SetDefault(column, value) => {
                let column = column_index(&def, column)?;
                def.columns[column].default = Some(value.clone());
                def.columns[column].auto_increment = false;
            }
            TableChange::AddColumn(column) => return self.add_column(def, column),
            TableChange::DropColumn(column) => return self.drop_column(def, column),
            TableChange::Truncate => return self.executor().remove_rows(table, None),
            TableChange::TruncatePartition(partition) => {
                return self.executor().remove_rows(table, Some(partition::named(&def, partition)?));
            }
            TableChange::RenameColumn { from, to } => rename_column(&mut def, from, to)?,
            TableChange::Rename(to) => {
                self.check_name(to)?;
                def.name = to.clone();
            }
            TableChange::AddPartition(partition) => ranges(&mut def)?.push(partition.clone()),
            TableChange::DropPartition(partition) => {
                let place = partition::named(&def, partition)?;
                ranges(&mut def)?.remove(place);
                partition::validate(&def)?;
                self.executor().remove_rows(table, Some(place))?;
            }
        }
        self.validate(&def)?;
        if let Some(table) = self.catalog.tables.remove(name) {
            self.install(StoredTable { def, ..table });
        }
        Ok(())
    }

    fn add_column(&mut self, mut def: TableDef, column: &ColumnDef) -> Result<()> {
        check_unused(&def, &column.name)?;
        def.columns.push(column.clone());
        let default = default_of(self.executor(), &def, def.columns.len() - 1)?;
        self.rebuild_table(def, |row| row.push(default.clone()))
    }

    fn add_constraint(&mut self, mut def: TableDef, constraint: &Constraint) -> Result<()> {
        let table = self.catalog.table(&def.name)?;
        let rows = self.store.scan(table.heap)?;
        match constraint {
            Constraint::PrimaryKey(_) if table.log.is_some() || !def.primary_key.is_empty() => {
                return refused(format!("table {} has a log or a primary key", def.name));
            }
            Constraint::PrimaryKey(columns) => {
                let key = column_indexes(&def, columns)?;
                let values: BTreeSet<_> = rows.iter().filter_map(|row| table.key_of(&key, &row.cells)).collect();
                if values.len() < rows.len() {
                    return ErrorKind::Constraint.fail(format!("duplicate or NULL key in {}", def.name));
                }
            }
            Constraint::ForeignKey(key) => {
                rows.iter().try_for_each(|row| foreign_key::check_parent(self.executor(), table, key, &row.cells))?
            }
            Constraint::Unique(_) | Constraint::Check(_) => {}
        }
        def.add(constraint.clone());
        self.rebuild_table(def, |_| {})
    }

    fn drop_column(&mut self, mut def: TableDef, name: &Name) -> Result<()> {
        let column = column_index(&def, name)?;
        def.columns.remove(column);
        if self.validate(&def).is_err() {
            return refused(format!("table {} cannot do without column {name}", def.name));
        }
        let table = def.name.clone();
        self.rebuild_table(def, |row| drop(row.remove(column)))?;
        self.catalog.table(&table).map(|table| table.changed_at.set(self.store.next_stamp()))
    }

    /// Moves a table's rows, under their old ids, to a heap of the new definition's width.
    fn rebuild_table(&mut self, def: TableDef, adapt: impl Fn(&mut Cells)) -> Result<()> {
        self.validate(&def)?;
        let old = self.catalog.table(&def.name)?;
        let rules = RowConstraints::of(self.executor(), &def)?;
        let new = StoredTable::new(old.id, def, old.heap)?;
        let mut rows = Vec::new();
        for mut row in self.store.scan(old.heap)? {
            adapt(&mut row.cells);
            rows.push((row.id, rules.complete(self.store, &new, row.cells)?));
        }
        let heap = self.store.allocate(new.def.columns.len())?;
        self.store.atomically(|| rows.iter().try_for_each(|(id, row)| self.store.put(heap, *id, new.tag(row), row)))?;
        self.store.release(old.heap)?;
        let table = self.catalog.table_mut(new.name())?;
        table.keys = key_columns(&new.def)?;
        table.def = new.def;
        table.heap = heap;
        Ok(())
    }
}

fn check_unused(def: &TableDef, column: &Name) -> Result<()> {
    match def.column_index(column) {
        Some(_) => {
            Err(SqlError::new(ErrorKind::AlreadyExists, format!("column {column} already exists")).with_code(1060))
        }
        None => Ok(()),
    }
}

fn ranges(def: &mut TableDef) -> Result<&mut Vec<RangePartition>> {
    match &mut def.partitioning {
        Some(Partitioning { scheme: PartitionScheme::Range(partitions), .. }) => Ok(partitions),
        _ => refused(format!("table {} is not partitioned by range", def.name)),
    }
}

fn rename_column(def: &mut TableDef, from: &Name, to: &Name) -> Result<()> {
    column_index(def, from)?;
    check_unused(def, to)?;
    let rename = |name: &mut Name| {
        if name == from {
            *name = to.clone();
        }
    };
    let columns = def.columns.iter_mut().map(|column| &mut column.name);
    let keys = def.primary_key.iter_mut().chain(def.unique_keys.iter_mut().flatten());
    for name in columns.chain(keys).chain(def.partitioning.as_mut().map(|partitioning| &mut partitioning.column)) {
        rename(name);
    }
    for expr in def.columns.iter_mut().flat_map(|column| &mut column.generated).chain(&mut def.checks) {
        expr.walk_mut(&mut |expr| {
            if let ExprKind::Column(column) = &mut expr.kind {
                rename(&mut column.name);
            }
        });
    }
    Ok(())
}

//! Foreign keys: the checks at the end of a write, and the writes that cascade from it.

use std::sync::Arc;

use mvcheck_sql::ast::{Expr, ForeignKey, Query, ReferentialAction, Statement};
use mvcheck_sql::{ErrorKind, Name, SqlError, Value};

use crate::Result;
use crate::catalog::StoredTable;
use crate::cell::{self, Cell};
use crate::executor::Executor;
use crate::table::columns::column_indexes;
use crate::transaction::StoredChange;

/// Checks the changes, which the executor sees, and gives the writes that they call for.
pub fn cascades(executor: Executor, table: &StoredTable, changes: &[Arc<StoredChange>]) -> Result<Vec<Statement>> {
    for key in &table.def.foreign_keys {
        changes.iter().flat_map(|change| &change.new).try_for_each(|row| check_parent(executor, table, key, row))?;
    }
    let mut cascades = Vec::new();
    for (child, key) in executor.catalog.references_to(table.name()) {
        let referred = key.referred(&table.def);
        for change in changes {
            let Some(old) = &change.old else { continue };
            let old = values(table, referred, old)?;
            let new = change.new.as_ref().map(|new| values(table, referred, new)).transpose()?;
            if has_row(executor, table.name(), referred, &old)? || !has_row(executor, child.name(), &key.columns, &old)?
            {
                continue;
            }
            match if new.is_some() { key.on_update } else { key.on_delete } {
                ReferentialAction::NoAction => {
                    return broken(1451, format!("a row of {} refers to the key", child.name()));
                }
                action => cascades.push(key.cascade(child.name(), action, &old, new.as_deref())),
            }
        }
    }
    Ok(cascades)
}

pub fn check_parent(executor: Executor, table: &StoredTable, key: &ForeignKey, row: &[Cell]) -> Result<()> {
    let own = values(table, &key.columns, row)?;
    let parent = executor.catalog.table(&key.parent)?;
    if own.contains(&Value::Null) || has_row(executor, &key.parent, key.referred(&parent.def), &own)? {
        return Ok(());
    }
    broken(1452, format!("a row of {} refers to no row of {}", table.name(), key.parent))
}

/// The other tables whose rows a write to this one depends on.
pub fn related<'a>(executor: Executor<'a>, table: &'a StoredTable) -> impl Iterator<Item = &'a StoredTable> {
    let parents = table.def.foreign_keys.iter().filter_map(move |key| executor.catalog.tables.get(&key.parent));
    parents.chain(executor.catalog.references_to(table.name()).map(|(child, _)| child))
}

fn values(table: &StoredTable, columns: &[Name], row: &[Cell]) -> Result<Vec<Value>> {
    let decode = |column: usize| cell::decode(row[column].clone(), table.def.columns[column].ty);
    column_indexes(&table.def, columns)?.into_iter().map(decode).collect()
}

fn has_row(executor: Executor, table: &Name, columns: &[Name], values: &[Value]) -> Result<bool> {
    let mut query = Query::star(table.clone());
    query.first_select_mut().filter = Expr::has_values(columns, values);
    Ok(!executor.evaluate(&executor.catalog.resolve(&query)?)?.is_empty())
}

fn broken<T>(code: u32, message: String) -> Result<T> {
    Err(SqlError::new(ErrorKind::Constraint, message).with_code(code))
}

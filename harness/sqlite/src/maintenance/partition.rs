//! Recomputes some partitions of a view: those that a refresh names, or for a reader those that are missing or stale.

use mvcheck_sql::ast::{Expr, Refresh, RefreshWindow};
use mvcheck_sql::{Name, resolve};

use super::Maintainer;
use super::changes::{Bag, ViewChanges};
use super::window::bucket_end;
use crate::catalog::{StoredTable, StoredView};
use crate::cell::{self, Cell};
use crate::error::refused;
use crate::functions::truncated;
use crate::table::columns::column_index;
use crate::translate::Translator;
use crate::{Mutant, Result};

impl Maintainer<'_> {
    pub fn recompute_partitions(
        &self,
        table: &StoredTable,
        view: &StoredView,
        refresh: &Refresh,
    ) -> Result<ViewChanges> {
        let planted = self.schema.planted;
        let (mut rows, _) = self.difference(table, &self.plan(view)?.parts)?;
        let is_covered = |row: &[Cell]| match &refresh.filter {
            Some(filter) => self.passes(table, view, filter, row),
            None => touches(table, view, refresh.window, row),
        };
        let mut covered = Bag::default();
        for (fingerprint, (row, copies)) in std::mem::take(&mut rows.0) {
            let is_null = || partition_of(table, view, &row).is_ok_and(|key| key.contains(&Cell::Null));
            if is_covered(&row)? || (planted.has(Mutant::NullPartitionAlwaysRefreshed) && is_null()) {
                covered.0.insert(fingerprint, (row, copies));
            }
        }
        if planted.has(Mutant::EmptiedPartitionKept) {
            let stored = self.stored_partitions(table, view)?;
            let left = |key: &Vec<Cell>| {
                let changes = covered.0.values().filter(|(row, _)| partition_of(table, view, row).as_ref() == Ok(key));
                stored.iter().filter(|it| *it == key).count() as isize
                    + changes.map(|(_, copies)| copies).sum::<isize>()
            };
            let emptied: Vec<_> = stored.iter().filter(|key| left(key) == 0).collect();
            covered.0.retain(|_, (row, _)| partition_of(table, view, row).is_ok_and(|key| !emptied.contains(&&key)));
        }
        Ok(ViewChanges { writes: self.changes(table, covered)?, states: Vec::new() })
    }

    /// What turns the stored partitions into the query's rows.
    pub fn stitch(&self, table: &StoredTable, view: &StoredView) -> Result<ViewChanges> {
        let planted = self.schema.planted;
        let (mut rows, _) = self.difference(table, &self.plan(view)?.parts)?;
        if planted.has(Mutant::StalePartitionReadTwice) {
            rows.0.retain(|_, (_, copies)| *copies > 0);
        }
        if planted.has(Mutant::StitchSkipsNullPartition) && !self.stored_partitions(table, view)?.is_empty() {
            rows.0.retain(|_, (row, _)| partition_of(table, view, row).is_ok_and(|key| !key.contains(&Cell::Null)));
        }
        Ok(ViewChanges { writes: self.changes(table, rows)?, states: Vec::new() })
    }

    /// That of each stored row.
    fn stored_partitions(&self, table: &StoredTable, view: &StoredView) -> Result<Vec<Vec<Cell>>> {
        self.store.scan(table.heap)?.iter().map(|row| partition_of(table, view, &row.cells)).collect()
    }

    fn passes(&self, table: &StoredTable, view: &StoredView, filter: &Expr, row: &[Cell]) -> Result<bool> {
        let is_key = |name: &Name| view.def.partitioned_by.iter().any(|key| key.column == *name && key.unit.is_none());
        if filter.any(&|part| part.subquery().is_some() || part.as_column().is_some_and(|it| !is_key(&it.name))) {
            return refused("a refresh can test only the columns that its view is partitioned by");
        }
        let catalog = self.schema.catalog;
        let filter = resolve::row_expr(filter, table.name(), &table.def.fields(), catalog, catalog.meaning)?;
        let mut translator = Translator::over_row(self.schema, row.len());
        let sql = format!("SELECT 1 WHERE {}", translator.condition(&filter)?);
        let mut parameters = translator.into_parameters();
        parameters[..row.len()].clone_from_slice(row);
        Ok(!self.store.query(&sql, &parameters)?.is_empty())
    }
}

/// A truncated date stands for itself here, since only NULL and emptiness are asked of it.
fn partition_of(table: &StoredTable, view: &StoredView, row: &[Cell]) -> Result<Vec<Cell>> {
    view.def.partitioned_by.iter().map(|key| Ok(row[column_index(&table.def, &key.column)?].clone())).collect()
}

fn touches(table: &StoredTable, view: &StoredView, window: RefreshWindow, row: &[Cell]) -> Result<bool> {
    let Some(unit) = view.def.partition_unit() else {
        return refused(format!("{} is not partitioned by time", table.name()));
    };
    let start = cell::moment(&partition_of(table, view, row)?[0]).ok().and_then(|moment| truncated(moment, unit));
    Ok(start.is_some_and(|start| {
        window.to.is_none_or(|to| start < to) && window.from.is_none_or(|from| Some(from) < bucket_end(start, unit))
    }))
}

//! The rows that a user's files insert, for an engine that is sent mvcheck's reading of them.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{Expr, Insert, InsertSource, Statement, TableDef};
use mvcheck_sql::{Name, SqlError};

use super::written::{Addition, Written};
use super::{Loader, on_model};
use crate::samples;

impl Loader {
    pub(super) fn add_rows(&mut self, written: &Written) {
        let rank = |write: &Addition| self.schema.tables.iter().position(|table| table.name == write.owner);
        let mut writes: Vec<_> =
            written.additions.iter().filter(|it| it.object.is_none()).filter_map(|it| Some((rank(it)?, it))).collect();
        // A dump fills its tables in the order of their names, and adds the foreign keys afterwards.
        if writes.iter().all(|(_, write)| listed_rows(&write.sql.statement).is_some()) {
            writes.sort_by_key(|(rank, _)| *rank);
        }
        let mut counts = BTreeMap::<&Name, usize>::new();
        let mut is_cut = false;
        for (rank, Addition { owner, location, sql, .. }) in writes {
            let count = counts.entry(owner).or_default();
            let statement = completed(&sql.statement, &self.schema.tables[rank], *count);
            *count += listed_rows(&statement).map_or(0, |(_, rows)| rows.len());
            let Err(error) = self.write(&statement) else { continue };
            is_cut |= error.is_limit();
            if !is_cut {
                self.problems.entry(owner.clone()).or_insert(format!("{location}: {}", error.message));
                continue;
            }
            self.leave_out("rows that the model cannot store, or whose parents it cannot", owner);
            if let Some((insert, rows)) = listed_rows(&statement) {
                self.write_each(insert, rows);
            }
        }
    }

    fn write(&mut self, statement: &Statement) -> Result<(), SqlError> {
        on_model(&mut self.schema.model, statement.clone())?;
        self.schema.setup.push(statement.clone().into());
        Ok(())
    }

    /// Keeps the rows that can be stored.
    fn write_each(&mut self, insert: &Insert, rows: &[Vec<Expr>]) {
        let of = |rows| {
            Statement::Insert(Insert {
                source: InsertSource::Values(rows),
                table: insert.table.clone(),
                columns: insert.columns.clone(),
                on_conflict: insert.on_conflict.clone(),
            })
        };
        let is_stored = |row: &&Vec<Expr>| on_model(&mut self.schema.model, of(vec![(*row).clone()])).is_ok();
        let kept: Vec<_> = rows.iter().filter(is_stored).cloned().collect();

        self.schema.setup.extend((!kept.is_empty()).then(|| of(kept).into()));
    }
}

fn listed_rows(statement: &Statement) -> Option<(&Insert, &[Vec<Expr>])> {
    match statement {
        Statement::Insert(insert @ Insert { source: InsertSource::Values(rows), .. }) => Some((insert, rows)),
        _ => None,
    }
}

/// With a value for each column that the user's table would have filled in itself, as from a sequence or the clock.
fn completed(statement: &Statement, table: &TableDef, rows_before: usize) -> Statement {
    let mut statement = statement.clone();
    if let Statement::Insert(Insert { columns, source: InsertSource::Values(rows), .. }) = &mut statement
        && !columns.is_empty()
    {
        let unfilled = table
            .columns
            .iter()
            .filter(|it| it.default.is_none() && it.generated.is_none() && !table.is_optional(&it.name));
        for column in Vec::from_iter(unfilled.filter(|it| !columns.contains(&it.name))) {
            columns.push(column.name.clone());
            for (number, row) in (rows_before + 1..).zip(rows.iter_mut()) {
                row.push(Expr::literal_of(column.ty, samples::nth(column.ty, number)));
            }
        }
    }
    statement
}

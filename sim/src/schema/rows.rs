//! The rows that a user's files insert, as far as every scenario can afford them.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{Expr, Insert, InsertSource, Statement, TableDef};
use mvcheck_sql::{Name, SqlError};

use super::written::{Addition, Written};
use super::{Loader, on_model};
use crate::samples;

/// Of each table.
const ROWS_MAX: usize = 1000;

impl Loader {
    pub(super) fn add_rows(&mut self, written: &Written) {
        let rank = |write: &Addition| self.schema.tables.iter().position(|table| table.name == write.owner);
        let mut writes: Vec<_> =
            written.additions.iter().filter(|it| it.object.is_none()).filter_map(|it| Some((rank(it)?, it))).collect();
        // A dump fills its tables in the order of their names, and adds the foreign keys afterwards.
        if writes.iter().all(|(_, write)| listed_rows(&write.sql.statement).is_some()) {
            writes.sort_by_key(|(rank, _)| *rank);
        }
        let (mut counts, mut is_cut) = (BTreeMap::<Name, usize>::new(), false);
        for (rank, Addition { owner, location, sql, .. }) in writes {
            let count = counts.entry(owner.clone()).or_default();
            let statement = completed(&sql.statement, &self.schema.tables[rank], *count);
            let rows = listed_rows(&statement).map_or(0, |(_, rows)| rows.len());
            let whole =
                if *count + rows > ROWS_MAX { Err(SqlError::limit("too many rows")) } else { self.write(&statement) };
            let Err(error) = whole else {
                *count += rows;
                continue;
            };
            is_cut |= error.is_limit();
            if *count + rows > ROWS_MAX {
                self.leave_out(format!("the rows after a table's first {ROWS_MAX}"), owner);
            } else if is_cut {
                self.leave_out("rows that the model cannot store, or whose parents are left out", owner);
            } else {
                self.problems.entry(owner.clone()).or_insert(format!("{location}: {}", error.message));
            }
            if let Some((insert, rows)) = listed_rows(&statement) {
                *count += self.write_each(insert, rows, ROWS_MAX - *count);
            }
        }
    }

    fn write(&mut self, statement: &Statement) -> Result<(), SqlError> {
        on_model(&mut self.schema.model, statement.clone())?;
        self.schema.setup.push(statement.clone().into());
        Ok(())
    }

    /// Keeps the rows that can be stored, and returns how many those are.
    fn write_each(&mut self, insert: &Insert, rows: &[Vec<Expr>], count_max: usize) -> usize {
        let of = |rows| {
            Statement::Insert(Insert {
                source: InsertSource::Values(rows),
                table: insert.table.clone(),
                columns: insert.columns.clone(),
                on_conflict: insert.on_conflict.clone(),
            })
        };
        let is_stored = |row: &&Vec<Expr>| on_model(&mut self.schema.model, of(vec![(*row).clone()])).is_ok();
        let kept: Vec<_> = rows.iter().filter(is_stored).take(count_max).cloned().collect();
        let count = kept.len();
        self.schema.setup.extend((count > 0).then(|| of(kept).into()));
        count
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
                row.push(Expr::literal(samples::nth(column.ty, number)));
            }
        }
    }
    statement
}

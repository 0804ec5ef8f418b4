//! INSERT, UPDATE and DELETE: from a statement to the changes that it adds to a write set.

use std::sync::Arc;

use mvcheck_sql::ast::{Assignment, Delete, Expr, Insert, InsertSource, KeyModel, OnConflict, Statement, Update};
use mvcheck_sql::{ErrorKind, Name, SqlError, Type, resolve};

use super::foreign_key;
use super::row_expr::{RowConstraints, RowExpr, default_of};
use crate::catalog::StoredTable;
use crate::cell::{self, Cell, Cells};
use crate::error::{check_distinct, refused};
use crate::executor::Executor;
use crate::store::StoredRow;
use crate::table::columns::{column_index, column_indexes};
use crate::table::key_model;
use crate::transaction::{StoredChange, WriteSet};
use crate::translate::Translator;
use crate::{Mutant, Result, rows};

#[derive(Clone, Copy)]
pub struct WriteSettings {
    /// Doris's partial update: an upsert keeps the columns that it does not name.
    pub partial_update: bool,
    /// How many records a log may hold before the disk is full.
    pub log_records_max: Option<u32>,
}

/// Runs a write for the transaction that owns `own`, while `others` are open. If it fails, `own` is as it was.
pub fn write(
    executor: Executor,
    name: &Name,
    statement: &Statement,
    settings: WriteSettings,
    own: &mut WriteSet,
    others: &[&WriteSet],
) -> Result<()> {
    let table = executor.catalog.base_table(name)?;
    key_model::check_write(&table.def, statement)?;
    if foreign_key::related(executor, table).any(|it| others.iter().any(|writes| writes.has_written(it.id))) {
        return conflict();
    }
    let locked = others.iter().flat_map(|writes| &writes.rows).filter(|change| change.table == table.id).collect();
    let mut writer = Writer {
        executor,
        settings,
        table,
        rules: RowConstraints::of(executor, &table.def)?,
        locked,
        changes: Vec::new(),
    };
    let cascades = executor.with_uncommitted(own, || {
        writer.run(statement)?;
        foreign_key::cascades(executor, table, &writer.changes)
    });
    let start = own.mark();
    for change in writer.changes {
        own.push(change);
    }
    match statement {
        Statement::Delete(Delete { filter: None, .. }) if executor.planted.has(Mutant::DeleteAllUnlogged) => {
            own.undo_records(start)
        }
        Statement::Insert(Insert { on_conflict: OnConflict::Replace, .. })
            if executor.planted.has(Mutant::ReplaceLogsNoRemoval) =>
        {
            own.retain_records(start, |change| change.new.is_some());
        }
        _ => {}
    }
    let result = cascades.and_then(|cascades| {
        cascades
            .iter()
            .try_for_each(|it| write(executor, it.written_table().unwrap_or(name), it, settings, own, others))
    });
    if result.is_err() && !executor.planted.has(Mutant::FailedStatementKept) {
        own.undo_rows(start);
        if !executor.planted.has(Mutant::FailedStatementLogged) {
            own.undo_records(start);
        }
    }
    result
}

struct Writer<'a> {
    executor: Executor<'a>,
    settings: WriteSettings,
    table: &'a StoredTable,
    rules: RowConstraints,
    /// What other open transactions have done to the table.
    locked: Vec<&'a Arc<StoredChange>>,
    changes: Vec<Arc<StoredChange>>,
}

type Assignments = Vec<(usize, RowExpr)>;

fn conflict<T>() -> Result<T> {
    Err(SqlError::new(ErrorKind::Conflict, "another transaction has written the row").with_code(1205))
}

impl Writer<'_> {
    fn run(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Insert(insert) if self.has_unique_key() => self.upsert(insert)?,
            Statement::Insert(insert) if let Some(KeyModel::Aggregate(key)) = self.table.def.key_model() => {
                self.merge(insert, key.len())?
            }
            Statement::Insert(insert) => self.insert(insert)?,
            Statement::Update(update) => self.update(update)?,
            Statement::Delete(delete) => self.delete(delete)?,
            _ => return ErrorKind::Internal.fail("the statement is not a write"),
        }
        self.check_log_limits()?;
        // A view that cannot follow the write, for an overflow say, fails the statement and not its COMMIT.
        self.executor.views.maintain_on_write(&self.changes, self.executor.store.next_stamp()).map(drop)
    }

    fn insert(&mut self, insert: &Insert) -> Result<()> {
        let (target, assignments) = match &insert.on_conflict {
            OnConflict::Update { key, assignments } => {
                (column_indexes(&self.table.def, key)?, self.compile(assignments)?)
            }
            _ => Default::default(),
        };
        for row in self.rows_to_insert(insert)? {
            let row = self.rules.complete(self.executor.store, self.table, row)?;
            let mut conflicts: Vec<(&[usize], StoredRow)> = Vec::new();
            for key in &self.table.keys {
                conflicts.extend(self.rows_with_key(key, &row)?.into_iter().map(|existing| (key.as_slice(), existing)));
            }
            match &insert.on_conflict {
                _ if conflicts.is_empty() => self.change(None, Some(row))?,
                OnConflict::Fail => return self.duplicate(),
                OnConflict::Ignore => {}
                OnConflict::Replace => {
                    let mut gone = Vec::new();
                    for (_, existing) in conflicts {
                        if !gone.contains(&existing.id) {
                            gone.push(existing.id);
                            self.change(Some(existing), None)?;
                        }
                    }
                    self.change(None, Some(row))?;
                }
                OnConflict::Update { .. } => {
                    let is_target = |key: &[usize]| target.iter().all(|column| key.contains(column));
                    let Some((_, existing)) = conflicts.into_iter().find(|(key, _)| is_target(key)) else {
                        return self.duplicate();
                    };
                    let new = self.assign(&assignments, &existing.cells, &row)?;
                    self.update_rows(vec![(existing, new)])?;
                }
            }
        }
        Ok(())
    }

    fn has_unique_key(&self) -> bool {
        self.table.def.key_model().is_some_and(KeyModel::upserts)
    }

    fn upsert(&mut self, insert: &Insert) -> Result<()> {
        let table = self.table;
        let given = column_indexes(&self.table.def, &insert.columns)?;
        let is_kept = |column: &usize| self.settings.partial_update && !given.is_empty() && !given.contains(column);
        let kept: Vec<usize> = (0..table.def.columns.len()).filter(is_kept).collect();
        if table.primary_key().iter().any(is_kept) {
            return ErrorKind::Invalid.fail("a partial update must give every key column");
        }
        for mut row in self.rows_to_insert(insert)? {
            let old = self.rows_with_key(table.primary_key(), &row)?.pop();
            if let Some(old) = &old {
                for &column in &kept {
                    row[column] = old.cells[column].clone();
                }
            }
            let new = self.rules.complete(self.executor.store, table, row)?;
            let change = StoredChange::new(self.executor.store, table.id, old, Some(new));
            self.apply(StoredChange { is_blind: kept.is_empty(), ..change })?;
        }
        Ok(())
    }

    /// The first `width` columns are an Aggregate Key.
    fn merge(&mut self, insert: &Insert, width: usize) -> Result<()> {
        // Two new rows of one key would never be merged.
        if !self.locked.is_empty() {
            return conflict();
        }
        let merges = self.compile(&self.table.def.merges())?;
        for row in self.rows_to_insert(insert)? {
            let row = self.rules.complete(self.executor.store, self.table, row)?;
            let old =
                self.executor.store.scan(self.table.heap)?.into_iter().find(|it| it.cells[..width] == row[..width]);
            let new = old.as_ref().map_or(Ok(row.clone()), |old| self.assign(&merges, &old.cells, &row))?;
            self.change(old, Some(new))?;
        }
        Ok(())
    }

    /// Whole rows, with defaults where the statement gives no value.
    fn rows_to_insert(&self, insert: &Insert) -> Result<Vec<Cells>> {
        let executor = self.executor;
        let def = &self.table.def;
        check_distinct("column", &insert.columns)?;
        let columns: Vec<usize> = match insert.columns.as_slice() {
            [] => (0..def.columns.len()).filter(|&column| def.columns[column].generated.is_none()).collect(),
            names => names.iter().map(|name| self.writable_column(name)).collect::<Result<_>>()?,
        };
        let default = |column| {
            if columns.contains(&column) { Ok(Cell::Null) } else { default_of(executor, def, column) }
        };
        let defaults: Cells = (0..def.columns.len()).map(default).collect::<Result<_>>()?;
        let check_count = |count| match count == columns.len() {
            true => Ok(()),
            false => Err(SqlError::new(ErrorKind::Invalid, "the values do not match the columns").with_code(1136)),
        };
        let mut rows = Vec::new();
        let row_of = |values: &[Expr]| {
            check_count(values.len())?;
            let mut row = defaults.clone();
            for (&column, value) in columns.iter().zip(values) {
                row[column] = RowExpr::constant(executor, def, value, def.columns[column].ty)?;
            }
            Ok(row)
        };
        match &insert.source {
            InsertSource::Values(lists) => rows = lists.iter().map(|values| row_of(values)).collect::<Result<_>>()?,
            InsertSource::Series(series) => {
                rows = series.rows().map(|values| row_of(&values)).collect::<Result<_>>()?
            }
            InsertSource::Query(query) => {
                let query = executor.catalog.resolve(query)?;
                let fields = query.fields();
                check_count(fields.len())?;
                for cells in executor.evaluate(&query)? {
                    let row = rows.push_mut(defaults.clone());
                    for ((&column, cell), field) in columns.iter().zip(cells).zip(&fields) {
                        row[column] = cell::convert(cell, field.ty, def.columns[column].ty)?;
                    }
                }
            }
        }
        if let Some(column) = def.columns.iter().position(|column| column.auto_increment) {
            rows.iter_mut()
                .try_for_each(|row| self.number(&mut row[column], def.columns[column].ty, columns.contains(&column)))?;
        }
        Ok(rows)
    }

    /// Fills in an auto-increment column.
    fn number(&self, cell: &mut Cell, ty: Type, is_given: bool) -> Result<()> {
        let last = &self.table.last_number;
        let follows_given = self.executor.catalog.meaning.numbers_null_and_zero;
        let given = cell::integer(cell).unwrap_or(0);
        if !is_given || (follows_given && given == 0) {
            last.update(|last| last.saturating_add(1));
            *cell = cell::encode(&last.get().into(), ty)?;
        } else if follows_given {
            last.update(|last| last.max(given));
        }
        Ok(())
    }

    fn update(&mut self, update: &Update) -> Result<()> {
        let assignments = self.compile(&update.assignments)?;
        let mut updates = Vec::new();
        for old in self.matching(update.filter.as_ref())? {
            let new = self.assign(&assignments, &old.cells, &[])?;
            updates.push((old, new));
        }
        self.update_rows(updates)
    }

    /// Keys are checked once every row has changed, so that rows may trade them.
    fn update_rows(&mut self, updates: Vec<(StoredRow, Cells)>) -> Result<()> {
        let mut taken = Vec::new();
        let rewrites_all = self.has_unique_key();
        let (changed, idle): (Vec<_>, Vec<_>) =
            updates.into_iter().partition(|(old, new)| rewrites_all || old.cells != *new);
        // Two updates that each changed only what the other had left alone would give the rows of neither order.
        if !changed.is_empty() && idle.iter().any(|(old, _)| self.is_locked(old.id)) {
            return conflict();
        }
        for (old, new) in changed {
            let moved = |key: &&Vec<usize>| key.iter().any(|&column| old.cells[column] != new[column]);
            taken.extend(self.table.keys.iter().filter(moved).map(|key| (key, new.clone())));
            self.change(Some(old), Some(new))?;
        }
        for (key, row) in taken {
            if self.rows_with_key(key, &row)?.len() > 1 {
                return self.duplicate();
            }
        }
        Ok(())
    }

    fn delete(&mut self, delete: &Delete) -> Result<()> {
        self.matching(delete.filter.as_ref())?.into_iter().try_for_each(|old| self.change(Some(old), None))
    }

    fn matching(&self, filter: Option<&Expr>) -> Result<Vec<StoredRow>> {
        let executor = self.executor;
        let table = self.table;
        let Some(filter) = filter else { return executor.store.scan(table.heap) };
        let filter =
            resolve::row_expr(filter, table.name(), &table.def.fields(), executor.catalog, executor.catalog.meaning)?;
        if let Some((key, row)) = self.sought_key(&filter) {
            return table.key_of(key, &row).map_or(Ok(Vec::new()), |value| self.find(key, &value));
        }
        executor.prepare_subqueries(&filter)?;
        let mut translator = Translator::over_columns(executor.schema(), vec!["target.c".into()]);
        let sql =
            format!("SELECT * FROM {} AS target WHERE {} ORDER BY id", table.heap, translator.condition(&filter)?);
        let rows = executor.store.query(&sql, &translator.into_parameters())?.into_iter();
        rows.map(|mut row| Ok(StoredRow { cells: row.split_off(2), id: cell::integer(&row[0])? })).collect()
    }

    /// The key that the filter sets equal to literals, if that is all it does, and a row that has them.
    fn sought_key(&self, filter: &Expr) -> Option<(&[usize], Cells)> {
        let columns = &self.table.def.columns;
        let equalities = filter.column_equalities()?;
        let is_given = |column: &usize| equalities.iter().any(|(given, _)| given == column);
        let key = self.table.keys.iter().find(|key| key.len() == equalities.len() && key.iter().all(is_given))?;
        let mut row = vec![Cell::Null; columns.len()];
        for (column, value) in equalities {
            row[column] = cell::encode(value, columns[column].ty).ok()?;
            // Storing it has trimmed it.
            (cell::decode(row[column].clone(), columns[column].ty).ok()? == *value).then_some(())?;
        }
        Some((key, row))
    }

    fn writable_column(&self, name: &Name) -> Result<usize> {
        let column = column_index(&self.table.def, name)?;
        match self.table.def.columns[column].generated {
            Some(_) => ErrorKind::Invalid.fail(format!("column {name} is generated")),
            None => Ok(column),
        }
    }

    fn compile(&self, assignments: &[Assignment]) -> Result<Assignments> {
        let def = &self.table.def;
        let compile = |Assignment { column, value }: &Assignment| {
            let column = self.writable_column(column)?;
            Ok((column, RowExpr::value(self.executor, def, value, def.columns[column].ty)?))
        };
        assignments.iter().map(compile).collect()
    }

    fn assign(&self, assignments: &Assignments, old: &[Cell], excluded: &[Cell]) -> Result<Cells> {
        let mut new = old.to_vec();
        for (column, expr) in assignments {
            let seen = if self.executor.catalog.meaning.assignments_in_order { &new } else { old };
            new[*column] = expr.on(self.executor.store, &[seen, excluded].concat())?;
        }
        self.rules.complete(self.executor.store, self.table, new)
    }

    /// The rows that have this row's value for a key. It is a conflict if another transaction has written that value.
    fn rows_with_key(&self, key: &[usize], row: &[Cell]) -> Result<Vec<StoredRow>> {
        let table = self.table;
        let Some(value) = table.key_of(key, row) else { return Ok(Vec::new()) };
        let holds = |row: &Cells| table.key_of(key, row).as_ref() == Some(&value);
        if self.locked.iter().flat_map(|change| change.images()).any(holds) {
            return conflict();
        }
        self.find(key, &value)
    }

    fn find(&self, key: &[usize], value: &[u8]) -> Result<Vec<StoredRow>> {
        let store = self.executor.store;
        let table = self.table;
        if key == table.primary_key() {
            return store.find(table.heap, value);
        }
        let mut rows = store.find_in_index(table.id, table.heap, value)?;
        rows.retain(|row| table.key_of(key, &row.cells).as_deref() == Some(value));
        Ok(rows)
    }

    fn duplicate<T>(&self) -> Result<T> {
        Err(SqlError::new(ErrorKind::Constraint, format!("duplicate key in {}", self.table.name())).with_code(1062))
    }

    fn change(&mut self, old: Option<StoredRow>, new: Option<Cells>) -> Result<()> {
        self.apply(StoredChange::new(self.executor.store, self.table.id, old, new))
    }

    fn is_locked(&self, row: i64) -> bool {
        self.locked.iter().any(|other| other.row == row)
    }

    fn apply(&mut self, change: StoredChange) -> Result<()> {
        if self.is_locked(change.row) {
            return conflict();
        }
        rows::write(self.executor.store, self.executor.catalog, self.changes.push_mut(change.into()))
    }

    fn check_log_limits(&self) -> Result<()> {
        let Some(log) = self.table.log.as_ref().filter(|_| !self.changes.is_empty()) else {
            return Ok(());
        };
        for &column in log.columns.keys().filter(|&&column| self.table.def.columns[column].ty.is_lob()) {
            let too_large = |row: &Cells| match &row[column] {
                Cell::Text(text) => text.len() > log.lob_bytes_max as usize,
                Cell::Blob(bytes) => bytes.len() > log.lob_bytes_max as usize,
                _ => false,
            };
            if self.changes.iter().flat_map(|change| &change.new).any(too_large) {
                return refused(format!("a logged LOB may have at most {} bytes", log.lob_bytes_max));
            }
        }
        let added = self.changes.iter().flat_map(|change| change.images()).count();
        match self.settings.log_records_max {
            Some(limit) if log.record_count(self.executor.store)? + added > limit as usize => {
                Err(SqlError::new(ErrorKind::DiskFull, "the log has filled the disk").with_code(4184))
            }
            _ => Ok(()),
        }
    }
}

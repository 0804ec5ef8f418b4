//! INSERT, UPDATE and DELETE.

use std::cell::Cell as Shared;
use std::collections::{BTreeMap, BTreeSet};

use itertools::{Either, Itertools};
use mvcheck_sql::ast::{
    Assignment, Delete, Expr, Insert, InsertSource, OnConflict, Series, Statement, TableRef, Update,
};
use mvcheck_sql::oceanbase::logged_table;
use mvcheck_sql::{Connection, ErrorKind, Field, Meaning, Name, Type, Value, resolve};

use super::table::{Change, RowId, Table, partition_of};
use crate::coverage::CoveragePoint;
use crate::eval::{Cell, CellRow, Evaluator, Tolerance, store};
use crate::halt::{Halt, Modelled, must_fail, unmodelled};
use crate::model::{AllowedErrors, Model, Success};
use crate::rule::Rule;

const KEY_CHANGED: &str = "an UPDATE or an upsert meets a key that has changed since the transaction's snapshot";

/// One statement's work on the table as its connection sees it.
pub(crate) struct Write<'a> {
    pub model: &'a Model,
    pub connection: Connection,
    pub table: Table,
    /// The table as its keys are enforced, if `table` is an older snapshot.
    latest: Option<Table>,
    pub fields: Vec<Field>,
    pub changes: Vec<Change>,
    pub statement: u64,
    pub last_row: RowId,
    allowed_errors: AllowedErrors,
    pub is_blind: bool,
    pub is_partial: bool,
    /// As [`Table::next_number`].
    next_number: Shared<Option<i128>>,
}

impl Model {
    /// Adds the statement's changes to the connection's open transaction.
    pub fn write(&mut self, connection: Connection, statement: &Statement) -> Modelled<Success> {
        let Some(name) = statement.written_table() else {
            return unmodelled("the statement is not a write");
        };
        let Some(table) = self.visible_table(Some(connection), name) else {
            return self.refuse_as_table(name);
        };
        self.remember_visible(connection, &table);
        let number = self.next_number();
        let mut write = Write {
            model: self,
            connection,
            fields: table.def.fields(),
            table,
            latest: self.table_past_snapshot(connection, name),
            changes: Vec::new(),
            statement: number,
            last_row: number,
            allowed_errors: AllowedErrors::None,
            is_blind: false,
            is_partial: false,
            next_number: Shared::new(self.tables.get(name).and_then(|table| table.next_number)),
        };
        match statement {
            Statement::Insert(insert) => write.insert(insert)?,
            Statement::Update(update) => write.update(update)?,
            Statement::Delete(delete) => write.delete(delete)?,
            _ => {}
        }
        write.check_locks()?;
        if write.table.has_ambiguous_keys {
            if matches!(statement, Statement::Insert(insert) if insert.on_conflict != OnConflict::Fail) {
                return unmodelled("a conflict may turn on letters beyond ASCII, or on an opaque value");
            }
            write.allowed_errors = write.allowed_errors.or(AllowedErrors::Only(ErrorKind::Constraint));
        }
        let Write { changes, last_row, mut allowed_errors, is_partial, table: Table { def, .. }, next_number, .. } =
            write;
        let holds_opaque = |row: &CellRow| row.iter().any(|cell| cell.tolerance == Tolerance::Any);
        let has_unknown_checks =
            def.checks.iter().any(Expr::is_unread) || def.partition_key.is_some() || self.unknown.names(name);
        let assigns_opaque = matches!(statement, Statement::Update(update)
            if update.assignments.iter().any(|it| def.column(&it.column).is_some_and(|column| column.ty.is_opaque())));
        if has_unknown_checks || assigns_opaque || changes.iter().flat_map(|change| &change.new).any(holds_opaque) {
            // The model cannot tell whether an opaque value is well formed, or equals another.
            allowed_errors = allowed_errors.or(AllowedErrors::Either(ErrorKind::Data, ErrorKind::Constraint));
        }
        if is_partial && changes.iter().any(|change| change.old.is_some()) {
            self.emit(CoveragePoint::PartialUpdate);
        }
        self.counter = last_row;
        if let Some(table) = self.tables.get_mut(name) {
            table.next_number = next_number.get();
        }
        if let Some(transaction) = &mut self.session(connection).transaction {
            transaction.touched.insert(name.clone());
            transaction.changes.extend(changes.iter().map(|change| (name.clone(), change.clone())));
        }
        let success = self.check_log_accepts(connection, name, &changes)?;
        match self.follow_foreign_keys(connection, &def, &changes) {
            Err(Halt::MustFail(_, error)) if matches!(statement, Statement::Insert(it) if it.on_conflict == OnConflict::Ignore) =>
            {
                return Err(Halt::Unspecified(error));
            }
            followed => allowed_errors = allowed_errors.or(followed?),
        }
        Ok(Success { allowed_errors: success.allowed_errors.or(allowed_errors), ..success })
    }

    /// A write that has failed, or may have, has used up an unknown count of auto-increment numbers.
    pub fn lose_numbers(&mut self, statement: &Statement) {
        if let Some(table) = statement.written_table().and_then(|name| self.tables.get_mut(name)) {
            table.next_number = None;
        }
    }

    /// A relation's rows for a write to read, which needs there to be only one possibility.
    fn definite_input(&self, connection: Connection, table: &TableRef) -> Modelled<crate::eval::Answer> {
        if table.access.is_none() && !self.tables.contains_key(&table.name) {
            return unmodelled("a write's subquery reads something other than a table");
        }
        self.input(connection, table, &Default::default())
    }

    /// The error for treating something as a base table that is not one.
    pub(crate) fn refuse_as_table<T>(&self, name: &Name) -> Modelled<T> {
        if logged_table(name).is_some_and(|table| self.oceanbase.logs.contains_key(&table)) {
            Rule::MlogReadOnly.forbids(ErrorKind::Refused, format!("{name} is a log"))
        } else if self.views.contains_key(name) || self.plain_views.contains_key(name) {
            unmodelled(format!("the view {name} is treated as a table"))
        } else {
            must_fail(ErrorKind::NoSuchObject, format!("no table {name}"))
        }
    }
}

impl Write<'_> {
    fn resolved(&self, expr: &Expr) -> Modelled<Expr> {
        // A name that the model lacks may be a column that the engine hides, such as `rowid`.
        resolve::row_expr(expr, &self.table.def.name, &self.fields, self.model, self.model.meaning)
            .map_err(Halt::Unspecified)
    }

    /// The value of a resolved expression. Its subqueries see the tables as they were before the statement.
    fn value(&self, expr: &Expr, row: Option<&CellRow>, excluded: Option<&CellRow>) -> Modelled<Cell> {
        let inputs = |table: &TableRef| self.model.definite_input(self.connection, table);
        Evaluator::new(self.model.meaning, &inputs).scalar(expr, row, excluded)
    }

    fn constant(&self, expr: &Expr) -> Modelled<Cell> {
        match expr.as_literal() {
            Some(value) => Ok(value.clone().into()),
            None if expr.any(&|part| part.as_column().is_some()) => unmodelled("a value of a new row names a column"),
            None => self.value(&self.resolved(expr)?, None, None),
        }
    }

    fn column(&self, name: &Name) -> Modelled<usize> {
        match self.table.def.column_index(name) {
            Some(index) if self.table.def.columns[index].generated.is_some() => {
                unmodelled("a generated column is written")
            }
            Some(index) => Ok(index),
            None => must_fail(ErrorKind::NoSuchObject, format!("no column {name}")),
        }
    }

    fn stored(&self, column: usize, cell: Cell) -> Modelled<Cell> {
        let ty = self.fields[column].ty;
        let meaning = self.model.meaning;
        if ty.is_text() && matches!(cell.value, Value::Int(0 | 1)) && meaning.texts_take_type {
            return unmodelled("what may be a boolean is stored as text");
        }
        let declared = ty.is_temporal().then(|| self.table.def.columns[column].fraction_digits()).flatten();
        store(cell, ty, Meaning { fraction_digits: declared.unwrap_or(meaning.fraction_digits), ..meaning })
    }

    /// Fills in generated columns, and checks every constraint but the keys.
    pub fn completed(&self, mut cells: Vec<Cell>) -> Modelled<CellRow> {
        let def = &self.table.def;
        for (index, column) in def.columns.iter().enumerate() {
            if let Some(expr) = &column.generated {
                let cell = self.value(&self.resolved(expr)?, Some(&cells.as_slice().into()), None)?;
                cells[index] = self.stored(index, cell)?;
            }
            if cells[index].is_null() && (column.not_null || def.primary_key.contains(&column.name)) {
                let is_row_number = def.primary_key == [column.name.clone()] && column.ty.is_integer();
                if (is_row_number || !column.not_null) && self.model.meaning.dynamic_types {
                    return unmodelled("SQLite numbers or keeps a NULL key");
                }
                return must_fail(ErrorKind::Constraint, format!("{} cannot be NULL", column.name));
            }
        }
        let row: CellRow = cells.into();
        for check in def.checks.iter().filter(|check| !check.is_unread()) {
            if self.value(&self.resolved(check)?, Some(&row), None)?.truth() == Some(false) {
                return must_fail(ErrorKind::Constraint, "a CHECK constraint fails");
            }
        }
        if def.partitioning.as_ref().is_some_and(|it| partition_of(it, &self.fields, &row).is_none()) {
            return must_fail(ErrorKind::Data, "the table has no partition for the row");
        }
        Ok(row)
    }

    pub fn record(&mut self, row: RowId, old: Option<CellRow>, new: Option<CellRow>) {
        let change = Change { row, old, new, statement: self.statement, is_blind: self.is_blind };
        self.table.apply(&change);
        if let Some(latest) = &mut self.latest {
            latest.apply(&change);
        }
        if change.old != change.new || self.table.def.olap.is_some() {
            self.changes.push(change);
        }
    }

    /// Whether another transaction has taken or freed one of the row's keys since the snapshot.
    fn has_key_changed(&self, row: &CellRow) -> bool {
        self.latest.as_ref().is_some_and(|latest| latest.conflicting_rows(row) != self.table.conflicting_rows(row))
    }

    fn is_unique_key(&self, columns: &[Name]) -> bool {
        self.table.def.keys().any(|key| key.len() == columns.len() && key.iter().all(|column| columns.contains(column)))
    }

    fn insert(&mut self, insert: &Insert) -> Modelled<()> {
        let names = if insert.columns.is_empty() {
            self.fields.iter().map(|field| &field.name).collect::<Vec<_>>()
        } else {
            insert.columns.iter().collect()
        };
        let columns = names.into_iter().map(|name| self.column(name)).collect::<Modelled<Vec<_>>>()?;
        if !columns.iter().all_unique() {
            return unmodelled("a column is given twice");
        }
        let assignments = match &insert.on_conflict {
            OnConflict::Update { key, .. } if !key.is_empty() && !self.is_unique_key(key) => {
                return unmodelled("a conflict target is no key of its table");
            }
            OnConflict::Update { assignments, .. } => self.assignments(assignments)?,
            _ => Vec::new(),
        };
        if self.table.def.olap.is_some() {
            return self.insert_by_key_model(insert, &columns);
        }
        // How many numbers these take depends on the engine.
        if insert.on_conflict != OnConflict::Fail || !matches!(insert.source, InsertSource::Values(_)) {
            self.next_number.set(None);
        }
        for given in self.rows_to_insert(insert)? {
            let row = match self.new_row(&columns, given) {
                // IGNORE and REPLACE turn these errors into defaults, clamped values or skipped rows.
                Err(Halt::MustFail(_, error))
                    if matches!(insert.on_conflict, OnConflict::Ignore | OnConflict::Replace) =>
                {
                    return Err(Halt::Unspecified(error));
                }
                row => row?,
            };
            if self.has_key_changed(&row) {
                if insert.on_conflict != OnConflict::Fail {
                    return unmodelled(KEY_CHANGED);
                }
                self.allowed_errors = self.allowed_errors.or(AllowedErrors::Only(ErrorKind::Constraint));
            }
            let conflicting = self.latest.as_ref().unwrap_or(&self.table).conflicting_rows(&row);
            match (&insert.on_conflict, conflicting.as_slice()) {
                (_, []) => {}
                (OnConflict::Fail, _) => return duplicate_key(),
                (OnConflict::Ignore, _) => continue,
                (OnConflict::Replace, ids) => {
                    for id in ids.iter() {
                        self.record(*id, self.table.row(*id).cloned(), None);
                    }
                }
                (OnConflict::Update { key, .. }, [id]) => {
                    if !key.is_empty() && !self.table.agree_in(key, *id, &row) {
                        return duplicate_key();
                    }
                    self.upsert(*id, &row, &assignments)?;
                    continue;
                }
                (OnConflict::Update { .. }, _) => return unmodelled("an upsert meets two rows"),
            }
            self.last_row += 1;
            self.record(self.last_row, None, Some(row));
        }
        Ok(())
    }

    pub fn rows_to_insert(&self, insert: &Insert) -> Modelled<Vec<Vec<Cell>>> {
        match &insert.source {
            InsertSource::Values(rows) => {
                rows.iter().map(|row| row.iter().map(|it| self.constant(it)).collect()).collect()
            }
            InsertSource::Series(Series { count, row }) => {
                let number = [Field::new(Series::NUMBER, Type::INT)];
                let resolved = |expr| resolve::row_expr(expr, &insert.table, &number, self.model, self.model.meaning);
                let row: Vec<Expr> = row.iter().map(resolved).try_collect().map_err(Halt::Unspecified)?;
                let row_at = |number: usize| {
                    let number: CellRow = [Value::Int(number as i128).into()].into();
                    row.iter().map(|expr| self.value(expr, Some(&number), None)).collect()
                };
                (1..=*count).map(row_at).collect()
            }
            InsertSource::Query(query) => {
                let query = resolve::query(query, self.model, self.model.meaning)?;
                let [choice] = &self.model.choices(self.connection, &query)?[..] else {
                    return unmodelled("a write reads something whose state is not known");
                };
                let answer = self.model.answer(self.connection, &query, choice)?;
                if answer.ambiguity_as_input().is_some()
                    || (insert.on_conflict != OnConflict::Fail && answer.rows().len() > 1)
                {
                    return unmodelled("a write depends on a result or an order that SQL leaves open");
                }
                Ok(answer.rows().iter().map(|row| row.to_vec()).collect())
            }
        }
    }

    fn new_row(&self, columns: &[usize], given: Vec<Cell>) -> Modelled<CellRow> {
        self.completed(self.given_cells(columns, given)?)
    }

    /// The given values in their columns, and the defaults in the others.
    pub fn given_cells(&self, columns: &[usize], given: Vec<Cell>) -> Modelled<Vec<Cell>> {
        if given.len() != columns.len() {
            return unmodelled(format!("{} values for {} columns", given.len(), columns.len()));
        }
        let mut cells = vec![Cell::NULL; self.fields.len()];
        for (index, column) in self.table.def.columns.iter().enumerate() {
            if let Some(default) = column.default.as_ref().filter(|_| !columns.contains(&index)) {
                cells[index] = self.stored(index, self.constant(default)?)?;
            }
        }
        for (index, cell) in columns.iter().zip(given) {
            cells[*index] = self.stored(*index, cell)?;
        }
        for (index, _) in self.table.def.columns.iter().enumerate().filter(|(_, column)| column.auto_increment) {
            cells[index] = self.numbered(index, columns.contains(&index).then(|| cells[index].clone()))?;
        }
        Ok(cells)
    }

    /// The value of an auto-increment column.
    fn numbered(&self, column: usize, given: Option<Cell>) -> Modelled<Cell> {
        let follows_given = self.model.meaning.numbers_null_and_zero;
        if let Some(given) = given.filter(|it| !(follows_given && matches!(it.value, Value::Null | Value::Int(0)))) {
            self.next_number.update(|next| next.filter(|_| !follows_given));
            return Ok(given);
        }
        let Some(number) = self.next_number.get() else {
            return unmodelled("the next auto-increment number is not known");
        };
        self.next_number.set(Some(number + 1));
        self.stored(column, Value::Int(number).into())
    }

    fn upsert(&mut self, id: RowId, excluded: &CellRow, assignments: &[(usize, Expr)]) -> Modelled<()> {
        let Some(old) = self.table.row(id).cloned() else { return Ok(()) };
        if self.model.meaning.upsert_touches_row_once {
            self.allowed_errors = AllowedErrors::Any;
        }
        let new = self.assigned(&old, Some(excluded), assignments)?;
        if self.table.conflicting_rows(&new).iter().any(|other| *other != id) {
            return duplicate_key();
        }
        self.record(id, Some(old), Some(new));
        Ok(())
    }

    pub fn assignments(&self, assignments: &[Assignment]) -> Modelled<Vec<(usize, Expr)>> {
        assignments.iter().map(|it| Ok((self.column(&it.column)?, self.resolved(&it.value)?))).collect()
    }

    pub fn assigned(
        &self,
        old: &CellRow,
        excluded: Option<&CellRow>,
        assignments: &[(usize, Expr)],
    ) -> Modelled<CellRow> {
        for (index, column) in self.table.def.columns.iter().enumerate() {
            let is_assigned = assignments.iter().any(|(assigned, _)| *assigned == index);
            if column.on_update.is_some() && !is_assigned {
                return unmodelled(format!("the engine sets {} at each UPDATE", column.name));
            }
            self.next_number.update(|next| next.filter(|_| !(column.auto_increment && is_assigned)));
        }
        let mut cells = old.to_vec();
        for (column, expr) in assignments {
            let seen = if self.model.meaning.assignments_in_order { cells.as_slice().into() } else { old.clone() };
            cells[*column] = self.stored(*column, self.value(expr, Some(&seen), excluded)?)?;
        }
        self.completed(cells)
    }

    fn matching(&self, filter: Option<&Expr>) -> Modelled<Vec<(RowId, CellRow)>> {
        let filter = filter.map(|filter| self.resolved(filter)).transpose()?;
        let inputs = |table: &TableRef| self.model.definite_input(self.connection, table);
        let evaluator = Evaluator::new(self.model.meaning, &inputs);
        let mut rows = Vec::new();
        let sought = filter.as_ref().and_then(Expr::column_equalities).and_then(|it| self.table.look_up(&it));
        for (id, row) in sought.map_or_else(|| Either::Right(self.table.rows()), |row| Either::Left(row.into_iter())) {
            let holds = |filter| evaluator.scalar(filter, Some(row), None).map(|cell| cell.truth() == Some(true));
            if filter.as_ref().map_or(Ok(true), holds)? {
                rows.push((id, row.clone()));
            }
        }
        Ok(rows)
    }

    fn update(&mut self, update: &Update) -> Modelled<()> {
        let assignments = self.assignments(&update.assignments)?;
        let rereads = |(_, value): &(usize, Expr)| {
            value.any(&|part| part.subquery().is_some_and(|query| query.tables().contains(&update.table)))
        };
        if self.model.meaning.dynamic_types && assignments.iter().any(rereads) {
            return unmodelled("in SQLite an UPDATE's subquery may see the rows already updated");
        }
        let mut updates = Vec::new();
        for (id, old) in self.matching(update.filter.as_ref())? {
            let new = self.assigned(&old, None, &assignments)?;
            if self.has_key_changed(&new) {
                return unmodelled(KEY_CHANGED);
            }
            if self.table.conflicting_rows(&new).iter().any(|other| *other != id) {
                // The key may be free by the statement's end, but an engine that checks row by row may report a
                // duplicate.
                self.allowed_errors = AllowedErrors::Only(ErrorKind::Constraint);
            }
            updates.push((id, old, new));
        }
        for (id, ..) in updates.iter() {
            self.table.remove(*id);
        }
        for (id, old, new) in updates {
            if !self.table.conflicting_rows(&new).is_empty() {
                return duplicate_key();
            }
            self.record(id, Some(old), Some(new));
        }
        Ok(())
    }

    fn delete(&mut self, delete: &Delete) -> Modelled<()> {
        for (id, old) in self.matching(delete.filter.as_ref())? {
            self.record(id, Some(old), None);
        }
        Ok(())
    }

    /// No two open transactions may change one row, or give two rows one key.
    fn check_locks(&self) -> Modelled<()> {
        let name = &self.table.def.name;
        let others = self.model.other_transactions(self.connection).flat_map(|other| other.changes_to(name));
        let held: BTreeMap<RowId, &Option<CellRow>> = others.map(|change| (change.row, &change.new)).collect();
        if held.is_empty() {
            return Ok(());
        }
        let held_values: BTreeSet<_> =
            held.values().copied().flatten().flat_map(|row| self.table.unique_values(row)).collect();
        let takes_held_value =
            |row: &CellRow| self.table.unique_values(row).iter().any(|value| held_values.contains(value));
        if self.changes.iter().any(|change| held.contains_key(&change.row) || change.new.iter().any(takes_held_value)) {
            return must_fail(ErrorKind::Conflict, "another transaction has written the row");
        }
        Ok(())
    }
}

fn duplicate_key<T>() -> Modelled<T> {
    must_fail(ErrorKind::Constraint, "duplicate key")
}

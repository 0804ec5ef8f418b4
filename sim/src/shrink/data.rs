//! Passes that take away rows and columns, and make writes and types plainer.

use std::collections::HashSet;

use itertools::Itertools;
use mvcheck_sql::ast::{
    Assignment, ColumnDef, Delete, Expr, ExprKind, Insert, InsertSource, Item, OnConflict, Statement, TableChange,
    TableDef, Update,
};
use mvcheck_sql::oceanbase::logged_table;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Name, Scenario, Type, Value};

use super::edit::{chunks, edited, edited_at, statements, tables};
use crate::judge::Failure;

const COPIED_ROWS_MAX: usize = 100_000;

pub(crate) fn rows(statement: &Statement) -> Option<&Vec<Vec<Expr>>> {
    if let Statement::Insert(Insert { source: InsertSource::Values(rows), .. }) = statement { Some(rows) } else { None }
}

pub(crate) fn listed_rows(scenario: &Scenario) -> usize {
    statements(scenario).filter_map(|(_, statement)| rows(statement)).map(Vec::len).sum()
}

/// Each candidate is a copy of the scenario, so one for each of many rows would fill the memory.
fn affordable_copies(scenario: &Scenario) -> usize {
    (COPIED_ROWS_MAX / listed_rows(scenario).max(1)).max(2)
}

/// Those of VALUES, or the one of a series.
fn rows_mut(statement: &mut Statement) -> &mut [Vec<Expr>] {
    if let Statement::Insert(insert) = statement { insert.source.written_mut() } else { &mut [] }
}

fn assignments_mut(statement: &mut Statement) -> &mut [Assignment] {
    match statement {
        Statement::Update(Update { assignments, .. })
        | Statement::Insert(Insert { on_conflict: OnConflict::Update { assignments, .. }, .. }) => assignments,
        _ => &mut [],
    }
}

fn with_rows_edited(scenario: &Scenario, at: usize, edit: impl FnOnce(&mut Vec<Vec<Expr>>)) -> Scenario {
    edited_at(scenario, at, |statement| {
        if let Statement::Insert(Insert { source: InsertSource::Values(rows), .. }) = statement {
            edit(rows);
        }
    })
}

pub(super) fn fewer_rows(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let with_first_rows = |count| {
        edited(&scenario, |_, statement| {
            if let Statement::Insert(Insert { source: InsertSource::Values(rows), .. }) = statement {
                rows.truncate(count);
            }
        })
    };
    let mut candidates = vec![with_first_rows(1), with_first_rows(2)];
    for (index, statement) in statements(&scenario) {
        let Some(own) = rows(statement) else { continue };
        let cuts = chunks(own.len()).into_iter().filter(|cut| cut.len() < own.len());
        for cut in cuts.take(affordable_copies(&scenario)) {
            candidates.push(with_rows_edited(&scenario, index, |rows| drop(rows.drain(cut))));
        }

        // One statement fewer, if these rows can come with the table's first.
        let same_table =
            |(_, other): &(usize, &Statement)| rows(other).is_some() && other.subject() == statement.subject();
        if let Some((first, _)) = statements(&scenario)
            .find(same_table)
            .filter(|(first, _)| *first < index && index + 1 < scenario.steps.len())
        {
            let mut merged = with_rows_edited(&scenario, first, |rows| rows.extend(own.clone()));
            merged.steps.remove(index);
            candidates.push(merged);
        }
    }
    candidates
}

pub(super) fn fewer_columns(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let one_by_one = columns(&scenario).map(|(table, column)| without_column(&scenario, &table.name, column));
    [without_unread_columns(&scenario)].into_iter().chain(one_by_one).collect()
}

fn columns(scenario: &Scenario) -> impl Iterator<Item = (&TableDef, &Name)> {
    tables(scenario).flat_map(|table| table.columns.iter().rev().map(move |column| (table, &column.name)))
}

/// Keys stay if rows are changed, since the changes find rows by key.
pub(super) fn without_unread_columns(scenario: &Scenario) -> Scenario {
    let mut read = Vec::new();
    for (_, statement) in statements(scenario) {
        let query = statement.query().filter(|query| query.tables().iter().all(|name| logged_table(name).is_none()));
        read.extend(query.into_iter().flat_map(|query| query.all_exprs()));
        if let Statement::CreateTable(table) = statement {
            let formulas = table.columns.iter().flat_map(|column| &column.generated);
            formulas.for_each(|formula| formula.walk(&mut |expr| read.push(expr)));
        }
        if let Statement::Update(Update { filter, .. }) | Statement::Delete(Delete { filter, .. }) = statement
            && let Some(filter) = filter
        {
            filter.walk(&mut |expr| read.push(expr));
        }
    }
    let read = read.into_iter().filter_map(Expr::as_column).map(|column| &column.name).collect_vec();
    let has_changes =
        statements(scenario).filter(|(_, it)| it.written_table().is_some()).count() > tables(scenario).count();
    let is_needed = |(table, column): &(&TableDef, &Name)| {
        read.contains(column) || (has_changes && table.primary_key.contains(column))
    };
    let unread = columns(scenario).filter(|column| !is_needed(column));
    unread.fold(scenario.clone(), |smaller, (table, column)| without_column(&smaller, &table.name, column))
}

/// With every column nullable, and no partitions, checks or foreign keys.
pub(super) fn unconstrained(scenario: &Scenario) -> Scenario {
    edited(scenario, |_, statement| {
        if let Statement::CreateTable(def) = statement {
            for column in &mut def.columns {
                column.not_null = false;
            }
            def.partitioning = Default::default();
            def.checks = Default::default();
            def.foreign_keys = Default::default();
        }
    })
}

/// Where an INSERT's rows have the column that is at `index` in its table.
fn position_in_rows(statement: &Statement, column: &Name, index: usize) -> Option<usize> {
    match statement {
        Statement::Insert(insert) if !insert.columns.is_empty() => insert.columns.iter().position(|it| it == column),
        _ => Some(index),
    }
}

fn without_column(scenario: &Scenario, table: &Name, column: &Name) -> Scenario {
    let def = tables(scenario).find(|def| def.name == *table && def.columns.len() > 1);
    let Some(index) = def.and_then(|def| def.column_index(column)) else { return scenario.clone() };
    edited(scenario, |_, statement| {
        if let Statement::Select(query) = statement
            && query.tables().iter().filter_map(logged_table).contains(table)
        {
            let is_it = |item: &Item| matches!(item, Item::Expr { expr, .. } if expr.as_column().is_some_and(|it| it.name == *column));
            query.first_select_mut().items.retain(|item| !is_it(item));
        }
        if let Statement::CreateTable(child) = statement {
            child
                .foreign_keys
                .retain(|key| key.parent != *table || def.is_some_and(|it| !key.referred(it).contains(column)));
        }
        if statement.subject() != Some(table) {
            return;
        }
        let position = position_in_rows(statement, column, index);
        for row in rows_mut(statement) {
            position.filter(|at| *at < row.len()).map(|at| row.remove(at));
        }
        if let Statement::Insert(insert) = statement {
            insert.columns.retain(|it| it != column);
        }
        match statement {
            Statement::CreateTable(def) => {
                def.columns.retain(|it| it.name != *column);
                let was_in_key = def.primary_key.contains(column);
                def.partitioning.take_if(|it| it.column == *column);
                def.partitioned_by.retain(|it| it.column != *column);
                def.unique_keys.retain(|key| !key.contains(column));
                def.foreign_keys.retain(|key| !key.columns.contains(column));
                def.checks.retain(|check| !check.any(&|it| it.as_column().is_some_and(|it| it.name == *column)));
                // Part of a key is not unique.
                if was_in_key {
                    def.primary_key.clear();
                }
            }
            Statement::CreateLog(log) => log.columns.retain(|it| it != column),
            Statement::Update(Update { assignments, .. })
            | Statement::Insert(Insert { on_conflict: OnConflict::Update { assignments, .. }, .. })
                if assignments.len() > 1 =>
            {
                assignments.retain(|it| it.column != *column);
            }
            _ => {}
        }
    })
}

pub(super) fn plainer_writes(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let mut candidates = Vec::new();
    for (index, statement) in statements(&scenario) {
        let delete = |filter: Option<&Expr>| {
            statement
                .written_table()
                .map(|table| Statement::Delete(Delete { table: table.clone(), filter: filter.cloned() }))
        };
        let mut plainer = Vec::new();
        match statement {
            Statement::Insert(insert) if insert.on_conflict != OnConflict::Fail => {
                plainer.push(Statement::Insert(Insert { on_conflict: OnConflict::Fail, ..insert.clone() }));
                plainer.extend(delete(None));
                let key = tables(&scenario)
                    .find(|it| it.name == insert.table)
                    .map(|it| Expr::column(it.columns[0].name.clone()));
                let id = rows(statement).and_then(|rows| rows.first()?.first().cloned());
                plainer.extend(delete(
                    key.zip(id).map(|(key, id)| key.binary(mvcheck_sql::ast::BinaryOp::Equal, id)).as_ref(),
                ));
            }
            Statement::Update(update) => {
                plainer.extend([delete(None), delete(update.filter.as_ref())].into_iter().flatten());
                plainer.push(Statement::Update(Update { filter: None, ..update.clone() }));
                for kept in update.assignments.iter().filter(|_| update.assignments.len() > 1) {
                    plainer.push(Statement::Update(Update { assignments: vec![kept.clone()], ..update.clone() }));
                }
            }
            Statement::Delete(_) => plainer.extend(delete(None)),
            Statement::AlterTable {
                table,
                change: TableChange::Truncate | TableChange::TruncatePartition(_) | TableChange::DropPartition(_),
            } => plainer.push(Statement::Delete(Delete { table: table.clone(), filter: None })),
            _ => {}
        }
        candidates.extend(plainer.into_iter().map(|plain| edited_at(&scenario, index, |it| *it = plain)));
    }
    candidates
}

/// Tries each column as a nullable integer outside any key.
pub(super) fn plainer_columns(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let int = scenario.dialect.plain_integer();
    let redefined = |scenario: &Scenario, name: &Name, change: &dyn Fn(&mut TableDef)| {
        edited(scenario, |_, statement| match statement {
            Statement::CreateTable(def) if def.name == *name => change(def),
            _ => {}
        })
    };
    let columns = tables(&scenario).flat_map(|table| (0..table.columns.len()).map(move |index| (table, index)));
    let all_integers = columns
        .filter(|(table, index)| table.columns[*index].ty != int)
        .fold(unconstrained(&scenario), |plainer, (table, index)| retyped_as_integer(&plainer, table, index));
    let mut candidates = vec![all_integers, unconstrained(&scenario)];
    for table in tables(&scenario) {
        let name = &table.name;
        for (index, column) in table.columns.iter().enumerate() {
            let retyped = |ty| {
                redefined(&scenario, name, &|def| {
                    for it in def.columns.iter_mut().filter(|it| it.name == column.name) {
                        it.ty = ty;
                    }
                })
            };
            if column.ty != int {
                candidates.push(retyped_as_integer(&scenario, table, index));
            }
            if column.ty.is_text() {
                let kind = if let Type::Text { kind, .. } = column.ty { kind } else { mvcheck_sql::TextKind::Lob };
                candidates.push(retyped(Type::Text { kind, collation: scenario.dialect.default_collation() }));
            }
            candidates.push(redefined(&scenario, name, &|def| {
                for it in def.columns.iter_mut().filter(|it| it.name == column.name) {
                    it.not_null = false;
                }
            }));
        }
        candidates.push(redefined(&scenario, name, &|def| def.primary_key.clear()));
    }
    candidates
}

/// Replaces a column's values with small integers, wherever they are written or compared with it. Equal values stay
/// equal.
pub(crate) fn retyped_as_integer(scenario: &Scenario, def: &TableDef, index: usize) -> Scenario {
    let table = &def.name;
    let column = &def.columns[index].name;
    let mut seen: Vec<Value> = Vec::new();
    let literal = |expr: &Expr| match &expr.kind {
        ExprKind::Cast(inner, _) => inner.as_literal().cloned(),
        _ => expr.as_literal().cloned(),
    };
    let mut renumber = |expr: &mut Expr| match literal(expr).as_ref() {
        Some(Value::Int(int)) if int.abs() < 100 && expr.as_literal().is_some() => {}
        Some(value) if !value.is_null() => {
            let number = seen.iter().position(|other| other == value).unwrap_or_else(|| {
                seen.push(value.clone());
                seen.len() - 1
            });
            *expr = Expr::literal(number as i64 + 1);
        }
        _ => {}
    };
    edited(scenario, |_, statement| {
        if let Statement::CreateTable(def) = statement
            && let Some(column) = def.columns.get_mut(index).filter(|_| def.name == *table)
        {
            column.ty = scenario.dialect.plain_integer();
        }
        let is_written = statement.written_table() == Some(table);
        if is_written && let Some(index) = position_in_rows(statement, column, index) {
            for value in rows_mut(statement).iter_mut().filter_map(|row| row.get_mut(index)).flat_map(Expr::results_mut)
            {
                renumber(value);
            }
        }
        for it in assignments_mut(statement).iter_mut().filter(|it| is_written && it.column == *column) {
            renumber(&mut it.value);
        }
        let conditions = match statement {
            Statement::Update(update) => update.filter.iter_mut().collect(),
            Statement::Delete(delete) => delete.filter.iter_mut().collect(),
            other => other.query_mut().map(|query| query.exprs_mut()).unwrap_or_default(),
        };
        for root in conditions {
            root.walk_mut(&mut |expr| {
                let names_it = |it: &&Expr| it.as_column().is_some_and(|it| it.name == *column);
                if !matches!(expr.kind, ExprKind::Window(_)) && expr.children().iter().any(names_it) {
                    for operand in expr.children_mut() {
                        renumber(operand);
                    }
                }
            });
        }
    })
}

/// Passes each value that a write stores through `edit`, with its column.
pub(crate) fn each_written_value(scenario: &Scenario, mut edit: impl FnMut(&ColumnDef, &mut Expr)) -> Scenario {
    edited(scenario, |_, statement| {
        let table = tables(scenario).find(|table| Some(&table.name) == statement.written_table());
        let columns = table.map_or(&[][..], |table| &table.columns);
        for (index, column) in columns.iter().enumerate() {
            let position = position_in_rows(statement, &column.name, index);
            let values = rows_mut(statement).iter_mut().filter_map(|row| row.get_mut(position?));
            values.flat_map(Expr::results_mut).for_each(|expr| edit(column, expr));
        }
        for assignment in assignments_mut(statement) {
            if let Some(column) = columns.iter().find(|column| column.name == assignment.column) {
                edit(column, &mut assignment.value);
            }
        }
    })
}

/// Replaces each NULL, each large integer and each awkward text or time with an ordinary value: first all of them, then one at a time.
pub(super) fn plainer_values(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let replaced = |only: Option<usize>| {
        let mut count = 0;
        let candidate = each_written_value(&scenario, |column, expr| {
            let plain = ordinary(column.ty, expr);
            if let Some(plain) = plain.filter(|_| Construct::of_value(expr).iter().any(|it| *it != Construct::LongText))
            {
                count += 1;
                if only.is_none_or(|only| only == count) {
                    *expr = Expr::literal(plain);
                }
            }
        });
        (candidate, count)
    };
    let (all, count) = replaced(None);
    [all].into_iter().chain((1..=count).take(affordable_copies(&scenario)).map(|only| replaced(Some(only)).0)).collect()
}

fn ordinary(ty: Type, value: &Expr) -> Option<Value> {
    match value.as_literal()? {
        _ if ty.is_text() => Some("a".into()),
        _ if ty.is_numeric() => Some(1.into()),
        Value::Date(_) => Value::parse_temporal("2024-01-01"),
        Value::Timestamp(_) => Value::parse_temporal("2024-01-01 00:00:00"),
        _ => None,
    }
}

/// Gives each repeated integer of a column a value of its own.
pub(super) fn distinct_values(failure: &Failure) -> Vec<Scenario> {
    let mut seen = HashSet::new();
    vec![edited(&failure.scenario(), |_, statement| {
        let table = statement.written_table().cloned();
        for (column, expr) in rows_mut(statement).iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
            if let Some(own) = expr.as_literal().and_then(Value::as_int).and_then(|it| i8::try_from(it).ok())
                && let Some(unused) = (own..i8::MAX).find(|it| seen.insert((table.clone(), column, *it)))
            {
                *expr = Expr::literal(i64::from(unused));
            }
        }
    })]
}

//! Cures that change tables, their rows and the writes to them.

use chrono::{Days, NaiveDate};
use itertools::Itertools;
use mvcheck_model::insert_of;
use mvcheck_sql::ast::{
    BinaryOp, ColumnDef, Delete, Expr, ExprKind, Function, Insert, InsertSource, OnConflict, Select, Statement,
    TableDef, Update,
};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Collation, Exotic, Name, Row, Step, Type, Value};

use super::Patient;
use super::queries::each_expr;
use crate::samples::uuid;
use crate::shrink::{DryRun, each_written_value, inserted_rows, retyped_as_integer, statements, tables};

/// Above the generator's small values, and below what counts as large.
const FRESH_FROM: u8 = 20;

/// A value of the type that no generated row has.
fn fresh(ty: Type, number: u8) -> Option<Value> {
    let day = NaiveDate::from_ymd_opt(2024, 1, 2)? + Days::new(number.into());
    let number = FRESH_FROM.saturating_add(number).min(100);
    Some(match ty {
        Type::Integer { .. } | Type::Decimal { .. } => Value::Int(number.into()),
        Type::Real | Type::Double => Value::Float(f64::from(number) + 0.5),
        Type::Text { .. } => Value::text(number.to_string()),
        Type::Binary { .. } => Value::Bytes([number].into()),
        Type::Date => Value::Date(day),
        Type::Timestamp | Type::Instant => Value::Timestamp(day.into()),
        Type::Boolean => true.into(),
        Type::Exotic(Exotic::Uuid) => uuid(number.into()),
        Type::Exotic(Exotic::Enum(named)) => Value::text(named.labels.first()?),
        Type::Exotic(_) | Type::Unknown => return None,
    })
}

fn fresh_for(patient: &mut Patient, is_replaced: fn(&Value) -> bool) {
    patient.scenario = each_written_value(&patient.scenario, |column, expr| {
        if let Some(value) = fresh(column.ty, 0).filter(|_| expr.as_literal().is_some_and(is_replaced)) {
            *expr = Expr::literal_of(column.ty, value);
        }
    });
}

/// Those that an expression makes too.
pub fn without_nulls(patient: &mut Patient) {
    fresh_for(patient, Value::is_null);
    each_expr(patient, |expr| match &mut expr.kind {
        ExprKind::Call(Function::Nullif, arguments) => *expr = arguments[0].clone(),
        ExprKind::Case { branches, otherwise: otherwise @ None } => *otherwise = Some(branches[0].1.clone().into()),
        _ => {}
    });
}

pub fn small(patient: &mut Patient) {
    fresh_for(patient, |value| value.as_int().is_some_and(|int| int.abs() > 100));
}

/// In queries too, and with equal values staying equal.
pub fn without_values(patient: &mut Patient, construct: Construct) {
    let mut replaced: Vec<Value> = Vec::new();
    patient.each_statement(|statement| {
        statement.each_expr(&mut |expr| {
            let Some(value) = expr.as_literal().filter(|_| Construct::of_value(expr).contains(&construct)) else {
                return;
            };
            let ty = match value {
                // Not a pattern, a format or the name of a zone.
                Value::Text(text) if text.len() > 6 || text.starts_with('%') => return,
                Value::Text(_) => Type::text(Collation::Binary),
                Value::Date(_) => Type::Date,
                _ => Type::Timestamp,
            };
            replaced.extend((!replaced.contains(value)).then(|| value.clone()));
            let number = replaced.iter().position(|it| it == value).unwrap_or(0);
            *expr = Expr::literal(fresh(ty, number as u8));
        });
    });
}

pub fn finite(patient: &mut Patient) {
    // A repro spells such a value as the cast of a text.
    patient.scenario = each_written_value(&patient.scenario, |column, expr| {
        let float = match expr.children().pop().unwrap_or(expr).as_literal() {
            Some(Value::Float(float)) => Some(*float),
            Some(Value::Text(text)) if column.ty.is_float() => text.parse().ok(),
            _ => None,
        };
        if float.is_some_and(|float| !float.is_finite()) {
            *expr = Expr::literal(fresh(column.ty, 0));
        }
    });
}

pub fn without_empty_values(patient: &mut Patient) {
    let fill = |expr: &mut Expr| match expr.as_literal() {
        Some(Value::Text(text)) if text.is_empty() => *expr = Expr::literal("z"),
        Some(Value::Bytes(bytes)) if bytes.is_empty() => *expr = Expr::literal(Value::Bytes([b'z'].into())),
        _ => {}
    };
    patient.scenario = each_written_value(&patient.scenario, |_, expr| fill(expr));
    each_expr(patient, fill);
}

pub fn redefined(patient: &mut Patient, change: impl Fn(&mut TableDef)) {
    patient.each_statement(|statement| {
        if let Statement::CreateTable(table) = statement {
            change(table);
        }
    });
}

pub fn nullable(patient: &mut Patient) {
    redefined(patient, |table| table.columns.iter_mut().for_each(|column| column.not_null = false));
}

pub fn with_default_collation(patient: &mut Patient) {
    let default = patient.scenario.dialect.default_collation();
    redefined(patient, |table| {
        for column in &mut table.columns {
            if let Type::Text { collation, .. } = &mut column.ty {
                *collation = default;
            }
        }
    });
}

pub fn as_integers(patient: &mut Patient, is_replaced: fn(Type) -> bool) {
    for table in tables(&patient.scenario.clone()) {
        for (index, _) in table.columns.iter().enumerate().filter(|(_, column)| is_replaced(column.ty)) {
            patient.scenario = retyped_as_integer(&patient.scenario, table, index);
        }
    }
}

/// The scenario may have had this cure before, and been shrunk since.
fn unused_column(patient: &Patient, stem: &str) -> Name {
    let is_unused = |name: &Name| tables(&patient.scenario).all(|table| table.column(name).is_none());
    (0..).map(|count| Name::from(stem.to_owned() + &"_".repeat(count))).find(is_unused).unwrap_or(stem.into())
}

/// Gives each of the tables a further column, and returns their names. It passes over those whose rows it cannot tell.
fn add_column(patient: &mut Patient, name: &Name, is_wanted: impl Fn(&TableDef, &[&Statement]) -> bool) -> Vec<Name> {
    let lists_rows = |statement: &&Statement| match statement {
        Statement::Insert(Insert { source, .. }) => matches!(source, InsertSource::Values(_)),
        other => !matches!(other, Statement::AlterTable { .. }),
    };
    let is_chosen = |table: &&TableDef| {
        let all = statements(&patient.scenario).map(|(_, statement)| statement);
        let own: Vec<&Statement> = all.filter(|it| it.subject() == Some(&table.name)).collect();
        own.iter().all(lists_rows) && is_wanted(table, &own)
    };
    let chosen: Vec<Name> = tables(&patient.scenario).filter(is_chosen).map(|table| table.name.clone()).collect();
    let column = ColumnDef::new(name.clone(), patient.scenario.dialect.plain_integer());
    redefined(patient, |table| table.columns.extend(chosen.contains(&table.name).then(|| column.clone())));
    patient.each_statement(|statement| match statement {
        Statement::Insert(Insert { table, columns, .. }) if chosen.contains(table) && !columns.is_empty() => {
            columns.push(name.clone());
        }
        _ => {}
    });
    chosen
}

/// Each table without a key gets a column that numbers its rows.
pub fn distinct(patient: &mut Patient) {
    let numbered = add_column(patient, &unused_column(patient, "row_id"), |table, own| {
        table.keys().next().is_none() && own.iter().filter_map(|it| inserted_rows(it)).flatten().count() > 1
    });
    let mut numbers = 1..;
    patient.each_statement(|statement| match statement {
        Statement::Insert(Insert { table, source: InsertSource::Values(rows), .. }) if numbered.contains(table) => {
            rows.iter_mut().for_each(|row| row.push(Expr::literal(numbers.next())))
        }
        _ => {}
    });
}

/// Each inserted row gets a twin under another key, which no UPDATE or DELETE touches.
pub fn with_lasting_twins(patient: &mut Patient) {
    const KEY_OFFSET: i128 = 50;
    let is_twin = unused_column(patient, "is_twin");
    let twinned = add_column(patient, &is_twin, |table, own| {
        table.keys().flatten().all(|key| table.column(key).is_some_and(|it| it.ty.is_integer()))
            && own.iter().any(|it| matches!(it, Statement::Update(_) | Statement::Delete(_)))
    });
    let definitions: Vec<TableDef> =
        tables(&patient.scenario).filter(|it| twinned.contains(&it.name)).cloned().collect();
    patient.each_statement(|statement| {
        let Some(table) = definitions.iter().find(|it| Some(&it.name) == statement.written_table()) else { return };
        match statement {
            Statement::Insert(Insert { source: InsertSource::Values(rows), columns, .. }) => {
                let mut twins = rows.clone();
                for (index, expr) in twins.iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
                    let column = columns.get(index).or(table.columns.get(index).map(|it| &it.name));
                    let is_key = table.keys().flatten().any(|key| Some(key) == column);
                    if let Some(key) = expr.as_literal().and_then(Value::as_int).filter(|_| is_key) {
                        *expr = Expr::literal(Value::Int(key.saturating_add(KEY_OFFSET)));
                    }
                }
                rows.iter_mut().for_each(|row| row.push(Expr::literal(0)));
                twins.iter_mut().for_each(|row| row.push(Expr::literal(1)));
                rows.extend(twins);
            }
            Statement::Update(Update { filter, .. }) | Statement::Delete(Delete { filter, .. }) => {
                let is_original = Expr::column(is_twin.clone()).binary(BinaryOp::Equal, Expr::literal(0));
                *filter = Expr::all(filter.take().into_iter().chain([is_original]));
            }
            _ => {}
        }
    });
}

/// A table gets a fresh row whenever it has none, and a total loses a filter that lets none through.
pub fn never_empty(patient: &mut Patient) {
    let Some(mut model) = DryRun::of(&patient.scenario) else { return };
    let is_read = |table: &Name| {
        let mut queries = statements(&patient.scenario).filter_map(|(_, statement)| statement.query());
        queries.any(|query| query.tables().contains(table))
    };
    let read: Vec<Name> = tables(&patient.scenario).map(|table| table.name.clone()).filter(is_read).collect();
    let mut count = 0;
    patient.each_step(|mut step| {
        let mut steps = Vec::new();
        if totals_no_rows(&step, &model)
            && let Some(query) = step.statement_mut().and_then(Statement::query_mut)
        {
            query.first_select_mut().filter = None;
        }
        // A table that is about to get rows is never seen without them.
        for name in read.iter().filter(|_| step.statement().is_some_and(sees_rows)) {
            if let Some(table) =
                model.table(name).filter(|_| model.rows(step.connection, name).is_some_and(|it| it.is_empty()))
                && let Some(row) = table.columns.iter().map(|column| fresh(column.ty, count)).collect::<Option<Row>>()
            {
                count = count.saturating_add(1);
                steps.extend(insert_of(&table, &[row]).map(|insert| Step::new(step.connection, insert)));
            }
        }
        steps.push(step);
        steps.iter().for_each(|step| model.take(step));
        steps
    });
}

/// Whether it is a query that gives a total even for no rows, and whose filter lets none through.
fn totals_no_rows(step: &Step, model: &DryRun) -> bool {
    let Some(Statement::Select(query)) = step.statement() else { return false };
    let has_total = |select: &&Select| select.is_grouped() && (select.rollup || select.group_by.is_empty());
    let Some(Select { from, filter: filter @ Some(_), .. }) = query.as_select().filter(has_total).cloned() else {
        return false;
    };
    let passing = Select { items: vec![Expr::literal(1).into()], from, filter, ..Select::default() };
    model.clone().answer(step.connection, passing.into()).is_some_and(|rows| rows.is_empty())
}

fn sees_rows(statement: &Statement) -> bool {
    matches!(statement, Statement::Select(_) | Statement::Refresh(_) | Statement::CreateView(_))
}

pub fn with_filtered_deletes(patient: &mut Patient) {
    patient.each_statement(|statement| {
        if let Statement::Delete(Delete { filter: filter @ None, .. }) = statement {
            *filter = Some(Expr::literal(1).binary(BinaryOp::Equal, Expr::literal(1)));
        }
    });
}

/// In place of each such write, a DELETE of the rows that it changes and an INSERT of their new values.
pub fn as_delete_and_insert(patient: &mut Patient, writes: &[Construct]) {
    let dialect = patient.scenario.dialect;
    let Some(mut model) = DryRun::of(&patient.scenario) else { return };
    patient.each_step(|step| {
        let table = step.statement().and_then(Statement::written_table).and_then(|name| model.table(name));
        let mut constructs = step.constructs(dialect);
        constructs.extend(table.iter().any(|table| changes_key(&step, table)).then_some(Construct::KeyUpdate));
        let table = table.filter(|_| writes.iter().any(|write| constructs.contains(write)));
        let before = model.clone();
        model.take(&step);
        table.and_then(|table| split(&step, &table, before, &mut model)).unwrap_or_else(|| vec![step])
    });
}

fn changes_key(step: &Step, table: &TableDef) -> bool {
    matches!(step.statement(), Some(Statement::Update(update))
        if update.assignments.iter().any(|it| table.primary_key.contains(&it.column)))
}

fn split(step: &Step, table: &TableDef, mut before: DryRun, after: &mut DryRun) -> Option<Vec<Step>> {
    let connection = step.connection;
    let old = before.rows(connection, &table.name)?;
    let new = after.rows(connection, &table.name)?;
    let filters = match step.statement().filter(|_| !after.has_failed())? {
        Statement::Update(Update { filter, .. }) => vec![filter.clone()],
        Statement::Insert(Insert { on_conflict: OnConflict::Replace | OnConflict::Update { .. }, .. }) => {
            let key = table.keys().next()?;
            let key_of =
                |row: &Row| key.iter().filter_map(|name| Some(row[table.column_index(name)?].clone())).collect();
            minus(old, &new).iter().map(key_of).map(|values: Row| Expr::has_values(key, &values)).collect()
        }
        _ => return None,
    };
    let delete = |filter| Step::new(connection, Statement::Delete(Delete { table: table.name.clone(), filter }));
    let mut steps: Vec<Step> = filters.into_iter().map(delete).collect();
    steps.iter().for_each(|step| before.take(step));
    let added = minus(new, &before.rows(connection, &table.name)?);
    steps.extend(insert_of(table, &added).map(|insert| Step::new(connection, insert)));
    Some(steps)
}

fn minus(mut rows: Vec<Row>, others: &[Row]) -> Vec<Row> {
    let mut left = others.iter().counts();
    rows.retain(|row| left.get_mut(row).filter(|count| **count > 0).map(|count| *count -= 1).is_none());
    rows
}

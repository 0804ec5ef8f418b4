//! Scenarios over a user's own tables and views: their schema, with generated writes, refreshes and faults.

use std::collections::BTreeMap;

use itertools::Itertools;
use mvcheck_sql::ast::{
    Assignment, BinaryOp, ColumnDef, Delete, Expr, Insert, InsertSource, OnConflict, Statement, TableDef, Update,
};
use mvcheck_sql::{Action, Exotic, Name, Step, Type, Value};

use super::Schema;
use crate::generate::table::{Column, Table};
use crate::generate::view::View;
use crate::generate::{Generator, MAIN};

/// How many writes are proposed in search of one that the constraints allow.
const PROPOSALS_MAX: usize = 20;

impl Generator<'_> {
    pub fn set_up_user_schema(&mut self, schema: &Schema) {
        let mut is_filled = false;
        for sql in schema.statements.iter() {
            match &sql.statement {
                Statement::CreateTable(def) => {
                    let column =
                        |it: &ColumnDef| Column { name: it.name.clone(), domain: it.ty.into(), not_null: it.not_null };
                    self.tables.push(Table {
                        key: def.primary_key.clone(),
                        partitioning: def.partitioning.clone(),
                        olap: def.olap.clone(),
                        ..Table::new(def.name.clone(), def.columns.iter().map(column).collect())
                    });
                }
                Statement::CreateLog(log) => {
                    for it in self.tables.iter_mut().filter(|it| it.name == log.table) {
                        it.logged = Some(log.columns.clone());
                    }
                }
                Statement::CreateView(def) => {
                    if !std::mem::replace(&mut is_filled, true) && self.choices.percent(70) {
                        for _ in 0..3 * self.tables.len() {
                            self.write();
                        }
                    }
                    self.views.push(View::new(def.clone(), Vec::new(), self.profile));
                }
                Statement::CreateIndex { table, unique: true, .. } => {
                    for it in self.views.iter_mut().filter(|it| it.def.name == *table) {
                        it.has_unique_index = true;
                    }
                }
                _ => {}
            }
            self.steps.push(Step::new(MAIN, Action::Execute(sql.clone())));
        }
        self.switch_rewrite_on();
    }

    /// A write that the constraints allow, if one can be found. `None` without a user's schema.
    pub fn user_write(&mut self) -> Option<Statement> {
        let mut schema = self.user_schema.take()?;
        let mut write = None;
        for _ in 0..PROPOSALS_MAX {
            let name = self.tables[self.choices.below(self.tables.len())].name.clone();
            write = schema.table(&name).and_then(|table| self.propose_write(&schema, table)).or(write);
            if write.as_ref().is_some_and(|write| schema.allows(write)) {
                break;
            }
        }
        self.user_schema = Some(schema);
        let nothing = || Delete {
            table: self.tables[0].name.clone(),
            filter: Some(Expr::literal(1).binary(BinaryOp::Equal, Expr::literal(0))),
        };
        Some(write.unwrap_or_else(|| Statement::Delete(nothing())))
    }

    fn propose_write(&mut self, schema: &Schema, table: &TableDef) -> Option<Statement> {
        let rows = schema.samples.get(&table.name)?;
        let fresh = self.user_row(schema, table)?;
        let Some(old) = self.choices.pick(rows).filter(|_| self.choices.percent(30 + 5 * rows.len().min(8))) else {
            let (columns, values) = fresh.into_iter().map(|it| (it.column, it.value)).unzip();
            let source = InsertSource::Values(vec![values]);
            return Some(Statement::Insert(Insert {
                table: table.name.clone(),
                columns,
                source,
                on_conflict: OnConflict::Fail,
            }));
        };
        let identifies = |(column, value): &(&ColumnDef, &Value)| {
            table.primary_key.contains(&column.name)
                || (table.primary_key.is_empty() && has_type(value, column.ty) && !column.ty.is_float())
        };
        let is_it = |(column, value): (&ColumnDef, &Value)| {
            Expr::column(column.name.clone()).binary(BinaryOp::Equal, Expr::literal(value.clone()))
        };
        let filter = Expr::all(table.columns.iter().zip(old).filter(identifies).map(is_it));
        let is_referred_to = schema.is_referred_to(&table.name, old);
        if !is_referred_to && self.choices.percent(35) {
            return Some(Statement::Delete(Delete { table: table.name.clone(), filter }));
        }
        let is_key =
            |name: &Name| table.primary_key.contains(name) || table.unique_keys.iter().flatten().contains(name);
        let chosen =
            self.choices.pick(fresh.iter().filter(|it| !(is_referred_to && is_key(&it.column))))?.column.clone();
        // A foreign key's columns change together.
        let partners = schema
            .references
            .iter()
            .filter(|it| it.table == table.name && it.columns.contains(&chosen))
            .flat_map(|it| &it.columns);
        let changed = partners.chain([&chosen]).collect_vec();
        let assignments = fresh.into_iter().filter(|it| changed.contains(&&it.column)).collect();
        Some(Statement::Update(Update { table: table.name.clone(), assignments, filter }))
    }

    /// `None` if a foreign key has nothing yet to refer to.
    fn user_row(&mut self, schema: &Schema, table: &TableDef) -> Option<Vec<Assignment>> {
        let mut inherited = BTreeMap::new();
        for reference in schema.references.iter().filter(|it| it.table == table.name) {
            let parent = self.choices.pick(schema.samples.get(&reference.parent)?);
            let is_optional = |name| {
                table
                    .column_index(name)
                    .is_some_and(|it| !table.columns[it].not_null && !table.primary_key.contains(name))
            };
            if parent.is_none() && !reference.columns.iter().all(is_optional) {
                return None;
            }
            let value = |index: usize| Expr::literal(parent.map_or(Value::Null, |row| row[index].clone()));
            inherited.extend(reference.columns.iter().zip(schema.referred(reference).into_iter().map(value)));
        }
        let written = table.columns.iter().enumerate().filter(|(_, column)| column.generated.is_none());
        let assignment = |(index, column): (usize, &ColumnDef)| Assignment {
            value: inherited.remove(&column.name).unwrap_or_else(|| self.user_value(schema, table, index)),
            column: column.name.clone(),
        };
        Some(written.map(assignment).collect())
    }

    fn user_value(&mut self, schema: &Schema, table: &TableDef, index: usize) -> Expr {
        let column = &table.columns[index];
        let is_key =
            table.primary_key.contains(&column.name) || table.unique_keys.iter().flatten().contains(&column.name);
        let present = schema.samples.get(&table.name).into_iter().flatten().map(|row| &row[index]);
        let constants = schema
            .compared_constants
            .get(&column.name)
            .into_iter()
            .flatten()
            .filter(|value| has_type(value, column.ty));
        let value = match (self.choices.below(10), column.ty) {
            (0..=5, _) if let Some(constant) = self.choices.pick(constants) => constant.clone(),
            (_, Type::Integer { .. }) if is_key && self.choices.percent(70) => {
                Value::Int(present.filter_map(Value::as_int).max().unwrap_or(0) + 1)
            }
            (_, Type::Text { .. }) if is_key && self.choices.percent(70) => {
                Value::text(format!("k{}", self.choices.below(50)))
            }
            (6, _) if let Some(other) = self.choices.pick(present.filter(|value| has_type(value, column.ty))) => {
                other.clone()
            }
            (_, Type::Exotic(Exotic::Json)) => "{}".into(),
            (_, Type::Exotic(Exotic::Time)) => "12:00:00".into(),
            (_, Type::Exotic(Exotic::Uuid)) => {
                Value::text(format!("00000000-0000-0000-0000-{:012}", self.choices.below(50)))
            }
            (_, Type::Exotic(_)) => Value::Null,
            _ => {
                return self
                    .column_value(column.ty.into(), !column.not_null && !table.primary_key.contains(&column.name));
            }
        };
        Expr::literal(value)
    }
}

/// Whether the value is of the column's own kind, so that no engine has to convert it.
fn has_type(value: &Value, ty: Type) -> bool {
    match value {
        Value::Int(_) => ty.is_numeric() && ty != Type::Boolean,
        Value::Decimal(_) => ty.is_numeric() && !ty.is_integer(),
        Value::Float(_) => ty.is_float(),
        Value::Text(_) => ty.is_text(),
        Value::Date(_) => ty.is_temporal(),
        Value::Timestamp(_) => ty == Type::Timestamp,
        Value::Null | Value::Bytes(_) => false,
    }
}

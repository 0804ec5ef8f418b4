//! Scenarios over a user's own tables and views: their schema, and our writes, refreshes and faults.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use mvcheck_model::ModelEngine;
use mvcheck_sql::ast::{
    Assignment, BinaryOp, ColumnDef, Delete, Expr, Insert, InsertSource, OnConflict, Query, SetOp,
    Statement, TableDef, Update,
};
use mvcheck_sql::{
    Connection, Dialect, Engine, Exotic, Name, Outcome, Reference, Row, Sql, Type, Value,
    parse_table_outline,
};

use super::schema::{Column, Table};
use super::view::View;
use super::{Generator, MAIN};

/// How many of a table's rows the generator keeps in mind, to aim its writes at.
const SAMPLE_ROWS: usize = 40;
/// How many writes are proposed in search of one that the constraints allow.
const TRIES: usize = 20;

/// A user's schema, checked against the model.
#[derive(Clone)]
pub struct Schema {
    statements: Arc<[Sql]>,
    references: Vec<Reference>,
    /// For each column name: the constants that views and checks compare it with, and their neighbours.
    near: BTreeMap<Name, Vec<Value>>,
    /// The database as if every write so far had committed at once. It tells which writes the constraints allow.
    shadow: ModelEngine,
    samples: BTreeMap<Name, Vec<Row>>,
}

/// The statement at this index cannot be simulated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError {
    pub statement: Option<usize>,
    pub reason: String,
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.samples.keys()).finish()
    }
}

impl Schema {
    /// The statements make tables, logs, indexes and views, and may insert rows.
    pub fn new(mut statements: Vec<Sql>, dialect: Dialect) -> Result<Self, SchemaError> {
        let (mut shadow, mut references) = (ModelEngine::default(), Vec::new());
        let whole = |reason: &str| SchemaError { statement: None, reason: reason.into() };
        shadow.reset(dialect).map_err(|error| whole(&error.to_string()))?;
        for (index, sql) in statements.iter_mut().enumerate() {
            let at = |reason: String| SchemaError { statement: Some(index), reason };
            let text = sql.text(dialect).into_owned();
            let makes_table = text
                .split_whitespace()
                .nth(1)
                .is_some_and(|word| word.eq_ignore_ascii_case("TABLE"));
            if makes_table && matches!(sql.statement, Statement::Opaque | Statement::CreateTable(_))
            {
                let (table, keys) =
                    parse_table_outline(&text, dialect).map_err(|error| at(error.to_string()))?;
                references.extend(keys);
                *sql = Statement::CreateTable(table).into();
            } else if let Err(error) = mvcheck_sql::parse(&text, dialect) {
                return Err(at(error.to_string()));
            }
            if let Ok(Outcome::Failed(error)) = shadow.execute(MAIN, sql) {
                return Err(at(error.message));
            }
        }
        let mut schema = Self {
            near: near(&statements),
            statements: statements.into(),
            references,
            shadow,
            samples: BTreeMap::new(),
        };
        schema.tables().cloned().collect_vec().iter().for_each(|table| schema.sample(&table.name));
        let has_view =
            schema.statements.iter().any(|sql| matches!(sql.statement, Statement::CreateView(_)));
        if has_view && !schema.samples.is_empty() {
            Ok(schema)
        } else {
            Err(whole("it makes no table, or no materialized view"))
        }
    }

    /// Whether foreign keys were left out of the tables. Generated rows keep to them all the same.
    pub fn has_foreign_keys(&self) -> bool {
        !self.references.is_empty()
    }

    fn tables(&self) -> impl Iterator<Item = &TableDef> {
        self.statements.iter().filter_map(|sql| {
            if let Statement::CreateTable(table) = &sql.statement { Some(table) } else { None }
        })
    }

    fn table(&self, name: &Name) -> Option<&TableDef> {
        self.tables().find(|table| table.name == *name)
    }

    /// Takes in the table's newest rows.
    fn sample(&mut self, table: &Name) {
        let read = self.shadow.execute(MAIN, &Statement::Select(Query::star(table.clone())).into());
        let mut rows = if let Ok(Outcome::Done(reply)) = read { reply.rows } else { Vec::new() };
        self.samples.insert(table.clone(), rows.split_off(rows.len().saturating_sub(SAMPLE_ROWS)));
    }

    /// Carries the write out on the shadow. Returns whether the constraints allow it.
    fn allows(&mut self, write: &Statement) -> bool {
        let is_allowed =
            matches!(self.shadow.execute(MAIN, &write.clone().into()), Ok(Outcome::Done(_)));
        write
            .written_table()
            .filter(|_| is_allowed)
            .into_iter()
            .for_each(|table| self.sample(table));
        is_allowed
    }

    /// The positions in the parent of the columns that a foreign key refers to.
    fn referred(&self, reference: &Reference) -> Vec<usize> {
        let Some(parent) = self.table(&reference.parent) else { return Vec::new() };
        let names = if reference.parent_columns.is_empty() {
            &parent.primary_key
        } else {
            &reference.parent_columns
        };
        names.iter().filter_map(|name| parent.column_index(name)).collect()
    }

    /// Whether a row of another table may refer to this one. With more rows than are sampled, any may.
    fn is_referred_to(&self, table: &Name, row: &Row) -> bool {
        self.references.iter().filter(|it| it.parent == *table).any(|reference| {
            let (Some(child), Some(rows)) =
                (self.table(&reference.table), self.samples.get(&reference.table))
            else {
                return false;
            };
            let pairs = reference
                .columns
                .iter()
                .filter_map(|name| child.column_index(name))
                .zip(self.referred(reference))
                .collect_vec();
            rows.len() == SAMPLE_ROWS
                || rows
                    .iter()
                    .any(|other| pairs.iter().all(|(own, parent)| other[*own] == row[*parent]))
        })
    }
}

fn near(statements: &[Sql]) -> BTreeMap<Name, Vec<Value>> {
    let mut exprs = Vec::new();
    for sql in statements.iter().filter(|sql| sql.statement.written_table().is_none()) {
        exprs.extend(sql.statement.query().into_iter().flat_map(Query::all_exprs));
        if let Statement::CreateTable(table) = &sql.statement {
            table.checks.iter().for_each(|check| check.walk(&mut |expr| exprs.push(expr)));
        }
    }
    let mut near: BTreeMap<Name, Vec<Value>> = BTreeMap::new();
    for expr in exprs {
        let constants = expr
            .children()
            .into_iter()
            .filter_map(Expr::as_literal)
            .flat_map(neighbours)
            .collect_vec();
        for operand in expr.children().into_iter().filter(|_| !constants.is_empty()) {
            operand.walk(&mut |inner| {
                inner.as_column().into_iter().for_each(|it| {
                    near.entry(it.name.clone()).or_default().extend(constants.clone())
                })
            });
        }
    }
    near
}

/// The value, and those just either side of it.
fn neighbours(value: &Value) -> Vec<Value> {
    let around =
        |at: &dyn Fn(i32) -> Option<Value>| [0, 0, -1, 1].into_iter().filter_map(at).collect();
    match value {
        Value::Int(int) => around(&|step| Some(Value::Int(int + i128::from(step)))),
        Value::Decimal(decimal) => around(&|step| {
            let mut next = *decimal;
            next.set_scale(0).ok()?;
            next = next.checked_add(step.into())?;
            next.set_scale(decimal.scale()).ok().map(|()| Value::Decimal(next))
        }),
        Value::Float(float) => around(&|step| Some(Value::Float(float + f64::from(step) / 2.0))),
        Value::Date(date) => {
            around(&|step| date.checked_add_signed(TimeDelta::days(step.into())).map(Value::Date))
        }
        Value::Timestamp(at) => around(&|step| {
            at.checked_add_signed(TimeDelta::seconds(step.into())).map(Value::Timestamp)
        }),
        Value::Text(text) => match Value::parse_temporal(text) {
            Some(moment) => neighbours(&moment),
            None => [
                text.replace('%', ""),
                text.replace('%', "x"),
                text.to_string(),
                text.to_uppercase(),
            ]
            .map(Value::text)
            .into(),
        },
        Value::Null | Value::Bytes(_) => Vec::new(),
    }
}

/// Whether the value is of the column's own kind, so that no engine has to convert it.
fn suits(value: &Value, ty: Type) -> bool {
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

impl Generator<'_> {
    pub(super) fn set_up_given(&mut self, schema: &Schema) {
        let mut is_filled = false;
        for sql in schema.statements.iter() {
            match &sql.statement {
                Statement::CreateTable(def) => {
                    let column = |it: &ColumnDef| Column {
                        name: it.name.clone(),
                        domain: it.ty.into(),
                        not_null: it.not_null,
                    };
                    self.tables.push(Table {
                        name: def.name.clone(),
                        columns: def.columns.iter().map(column).collect(),
                        key: def.primary_key.clone(),
                        partitioning: def.partitioning.clone(),
                        olap: def.olap.clone(),
                        logged: None,
                        ids: Default::default(),
                    });
                }
                Statement::CreateLog(log) => {
                    self.tables
                        .iter_mut()
                        .filter(|it| it.name == log.table)
                        .for_each(|it| it.logged = Some(log.columns.clone()));
                }
                Statement::CreateView(def) => {
                    if !std::mem::replace(&mut is_filled, true) && self.choices.percent(70) {
                        (0..3 * self.tables.len()).for_each(|_| self.write());
                    }
                    self.views.push(View {
                        maintenance: def
                            .maintenance
                            .unwrap_or(self.recipe.dialect.default_maintenance()),
                        sources: def.query.tables(),
                        def: def.clone(),
                        drafts: Vec::new(),
                        set_op: SetOp::UnionAll,
                        has_log: false,
                        has_unique_index: false,
                    });
                }
                Statement::CreateIndex { table, unique: true, .. } => {
                    self.views
                        .iter_mut()
                        .filter(|it| it.def.name == *table)
                        .for_each(|it| it.has_unique_index = true);
                }
                _ => {}
            }
            self.steps.push(mvcheck_sql::Step::new(
                Connection::default(),
                mvcheck_sql::Action::Execute(sql.clone()),
            ));
        }
        self.switch_rewrite_on();
    }

    /// A write that the constraints allow, if one can be found. `None` if there is no given schema.
    pub(super) fn given_write(&mut self) -> Option<Statement> {
        let mut schema = self.given.take()?;
        let mut write = None;
        for _ in 0..TRIES {
            let name = self.tables[self.choices.below(self.tables.len())].name.clone();
            write = schema.table(&name).and_then(|table| self.proposal(&schema, table)).or(write);
            if write.as_ref().is_some_and(|write| schema.allows(write)) {
                break;
            }
        }
        self.given = Some(schema);
        let nothing = || Delete {
            table: self.tables[0].name.clone(),
            filter: Some(Expr::literal(1).binary(BinaryOp::Equal, Expr::literal(0))),
        };
        Some(write.unwrap_or_else(|| Statement::Delete(nothing())))
    }

    fn proposal(&mut self, schema: &Schema, table: &TableDef) -> Option<Statement> {
        let rows = schema.samples.get(&table.name)?;
        let fresh = self.given_row(schema, table)?;
        let Some(old) =
            self.choices.pick(rows).filter(|_| self.choices.percent(30 + 5 * rows.len().min(8)))
        else {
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
                || (table.primary_key.is_empty()
                    && suits(value, column.ty)
                    && !column.ty.is_float())
        };
        let is_it = |(column, value): (&ColumnDef, &Value)| {
            Expr::column(column.name.clone()).binary(BinaryOp::Equal, Expr::literal(value.clone()))
        };
        let filter = Expr::all(table.columns.iter().zip(old).filter(identifies).map(is_it));
        let is_referred_to = schema.is_referred_to(&table.name, old);
        if !is_referred_to && self.choices.percent(35) {
            return Some(Statement::Delete(Delete { table: table.name.clone(), filter }));
        }
        let is_key = |name: &Name| {
            table.primary_key.contains(name) || table.unique_keys.iter().flatten().contains(name)
        };
        let chosen = self
            .choices
            .pick(fresh.iter().filter(|it| !(is_referred_to && is_key(&it.column))))?
            .column
            .clone();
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
    fn given_row(&mut self, schema: &Schema, table: &TableDef) -> Option<Vec<Assignment>> {
        let mut inherited = BTreeMap::new();
        for reference in schema.references.iter().filter(|it| it.table == table.name) {
            let parent = self.choices.pick(schema.samples.get(&reference.parent)?);
            let is_optional = |name| {
                table.column_index(name).is_some_and(|it| {
                    !table.columns[it].not_null && !table.primary_key.contains(name)
                })
            };
            if parent.is_none() && !reference.columns.iter().all(is_optional) {
                return None;
            }
            let value =
                |index: usize| Expr::literal(parent.map_or(Value::Null, |row| row[index].clone()));
            inherited.extend(
                reference.columns.iter().zip(schema.referred(reference).into_iter().map(value)),
            );
        }
        let written =
            table.columns.iter().enumerate().filter(|(_, column)| column.generated.is_none());
        let assignment = |(index, column): (usize, &ColumnDef)| Assignment {
            value: inherited
                .remove(&column.name)
                .unwrap_or_else(|| self.given_value(schema, table, index)),
            column: column.name.clone(),
        };
        Some(written.map(assignment).collect())
    }

    fn given_value(&mut self, schema: &Schema, table: &TableDef, index: usize) -> Expr {
        let column = &table.columns[index];
        let is_key = table.primary_key.contains(&column.name)
            || table.unique_keys.iter().flatten().contains(&column.name);
        let present = schema.samples.get(&table.name).into_iter().flatten().map(|row| &row[index]);
        let constants = schema
            .near
            .get(&column.name)
            .into_iter()
            .flatten()
            .filter(|value| suits(value, column.ty));
        let value = match (self.choices.below(10), column.ty) {
            (0..=5, _) if let Some(constant) = self.choices.pick(constants) => constant.clone(),
            (_, Type::Integer { .. }) if is_key && self.choices.percent(70) => {
                Value::Int(present.filter_map(Value::as_int).max().unwrap_or(0) + 1)
            }
            (_, Type::Text { .. }) if is_key && self.choices.percent(70) => {
                Value::text(format!("k{}", self.choices.below(50)))
            }
            (6, _)
                if let Some(other) =
                    self.choices.pick(present.filter(|value| suits(value, column.ty))) =>
            {
                other.clone()
            }
            (_, Type::Exotic(Exotic::Json)) => "{}".into(),
            (_, Type::Exotic(Exotic::Time)) => "12:00:00".into(),
            (_, Type::Exotic(Exotic::Uuid)) => {
                Value::text(format!("00000000-0000-0000-0000-{:012}", self.choices.below(50)))
            }
            (_, Type::Exotic(_)) => Value::Null,
            _ => {
                return self.column_value(
                    column.ty.into(),
                    !column.not_null && !table.primary_key.contains(&column.name),
                );
            }
        };
        Expr::literal(value)
    }
}

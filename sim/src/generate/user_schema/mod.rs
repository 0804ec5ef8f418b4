//! A user's own tables and views, and what the generator needs to know in order to write to them.

mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use mvcheck_model::ModelEngine;
use mvcheck_sql::ast::{Expr, Query, Statement, TableDef};
use mvcheck_sql::{Dialect, Engine, Name, Outcome, Reference, Row, Sql, Value, parse_table_outline};

use super::MAIN;

/// How many of a table's rows the generator samples, as targets for its writes.
const SAMPLE_ROWS: usize = 40;

/// A user's schema, checked against the model.
#[derive(Clone)]
pub struct Schema {
    statements: Arc<[Sql]>,
    references: Vec<Reference>,
    /// For each column name: the constants that views and checks compare it with, and their neighbours.
    compared_constants: BTreeMap<Name, Vec<Value>>,
    /// The database as if every write so far had committed at once. It tells which writes the constraints allow.
    model: ModelEngine,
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
        let (mut model, mut references) = (ModelEngine::default(), Vec::new());
        let whole = |reason: &str| SchemaError { statement: None, reason: reason.into() };
        model.reset(dialect).map_err(|error| whole(&error.to_string()))?;
        for (index, sql) in statements.iter_mut().enumerate() {
            let at = |reason: String| SchemaError { statement: Some(index), reason };
            let text = sql.text(dialect).into_owned();
            let makes_table = text.split_whitespace().nth(1).is_some_and(|word| word.eq_ignore_ascii_case("TABLE"));
            if makes_table && matches!(sql.statement, Statement::Opaque | Statement::CreateTable(_)) {
                let (table, keys) = parse_table_outline(&text, dialect).map_err(|error| at(error.to_string()))?;
                references.extend(keys);
                *sql = Statement::CreateTable(table).into();
            } else if let Err(error) = mvcheck_sql::parse(&text, dialect) {
                return Err(at(error.to_string()));
            }
            if let Ok(Outcome::Failed(error)) = model.execute(MAIN, sql) {
                return Err(at(error.message));
            }
        }
        let mut schema = Self {
            compared_constants: compared_constants(&statements),
            statements: statements.into(),
            references,
            model,
            samples: BTreeMap::new(),
        };
        for table in schema.tables().cloned().collect_vec() {
            schema.sample(&table.name);
        }
        let has_view = schema.statements.iter().any(|sql| matches!(sql.statement, Statement::CreateView(_)));
        if has_view && !schema.samples.is_empty() {
            Ok(schema)
        } else {
            Err(whole("it makes no table, or no materialized view"))
        }
    }

    /// Whether foreign keys were left out of the tables. Generated rows still satisfy them.
    pub fn has_foreign_keys(&self) -> bool {
        !self.references.is_empty()
    }

    fn tables(&self) -> impl Iterator<Item = &TableDef> {
        self.statements
            .iter()
            .filter_map(|sql| if let Statement::CreateTable(table) = &sql.statement { Some(table) } else { None })
    }

    fn table(&self, name: &Name) -> Option<&TableDef> {
        self.tables().find(|table| table.name == *name)
    }

    /// Samples the table's newest rows.
    fn sample(&mut self, table: &Name) {
        self.samples.insert(table.clone(), self.model.newest_rows(table, SAMPLE_ROWS));
    }

    /// Runs the write on the model. Returns whether the constraints allow it.
    fn allows(&mut self, write: &Statement) -> bool {
        let is_allowed = matches!(self.model.execute(MAIN, &write.clone().into()), Ok(Outcome::Done(_)));
        if is_allowed && let Some(table) = write.written_table() {
            self.sample(table);
        }
        is_allowed
    }

    /// The positions in the parent of the columns that a foreign key refers to.
    fn referred(&self, reference: &Reference) -> Vec<usize> {
        let Some(parent) = self.table(&reference.parent) else { return Vec::new() };
        let names = if reference.parent_columns.is_empty() { &parent.primary_key } else { &reference.parent_columns };
        names.iter().filter_map(|name| parent.column_index(name)).collect()
    }

    /// Whether a row of another table may refer to this one. With more rows than are sampled, any may.
    fn is_referred_to(&self, table: &Name, row: &Row) -> bool {
        self.references.iter().filter(|it| it.parent == *table).any(|reference| {
            let (Some(child), Some(rows)) = (self.table(&reference.table), self.samples.get(&reference.table)) else {
                return false;
            };
            let pairs = reference
                .columns
                .iter()
                .filter_map(|name| child.column_index(name))
                .zip(self.referred(reference))
                .collect_vec();
            rows.len() == SAMPLE_ROWS
                || rows.iter().any(|other| pairs.iter().all(|(own, parent)| other[*own] == row[*parent]))
        })
    }
}

fn compared_constants(statements: &[Sql]) -> BTreeMap<Name, Vec<Value>> {
    let mut exprs = Vec::new();
    for sql in statements.iter().filter(|sql| sql.statement.written_table().is_none()) {
        exprs.extend(sql.statement.query().into_iter().flat_map(Query::all_exprs));
        if let Statement::CreateTable(table) = &sql.statement {
            for check in &table.checks {
                check.walk(&mut |expr| exprs.push(expr));
            }
        }
    }
    let mut compared_constants: BTreeMap<Name, Vec<Value>> = BTreeMap::new();
    for expr in exprs {
        let constants = expr.children().into_iter().filter_map(Expr::as_literal).flat_map(neighbours).collect_vec();
        if constants.is_empty() {
            continue;
        }
        for operand in expr.children() {
            operand.walk(&mut |inner| {
                if let Some(it) = inner.as_column() {
                    compared_constants.entry(it.name.clone()).or_default().extend(constants.clone());
                }
            });
        }
    }
    compared_constants
}

/// The value, and those just either side of it.
fn neighbours(value: &Value) -> Vec<Value> {
    let as_derived_table = |at: &dyn Fn(i32) -> Option<Value>| [0, 0, -1, 1].into_iter().filter_map(at).collect();
    match value {
        Value::Int(int) => as_derived_table(&|step| Some(Value::Int(int + i128::from(step)))),
        Value::Decimal(decimal) => as_derived_table(&|step| {
            let mut next = *decimal;
            next.set_scale(0).ok()?;
            next = next.checked_add(step.into())?;
            next.set_scale(decimal.scale()).ok().map(|()| Value::Decimal(next))
        }),
        Value::Float(float) => as_derived_table(&|step| Some(Value::Float(float + f64::from(step) / 2.0))),
        Value::Date(date) => {
            as_derived_table(&|step| date.checked_add_signed(TimeDelta::days(step.into())).map(Value::Date))
        }
        Value::Timestamp(at) => {
            as_derived_table(&|step| at.checked_add_signed(TimeDelta::seconds(step.into())).map(Value::Timestamp))
        }
        Value::Text(text) => match Value::parse_temporal(text) {
            Some(moment) => neighbours(&moment),
            None => [text.replace('%', ""), text.replace('%', "x"), text.to_string(), text.to_uppercase()]
                .map(Value::text)
                .into(),
        },
        Value::Null | Value::Bytes(_) => Vec::new(),
    }
}

//! Rows for a user's table that keep its keys, checks and foreign keys.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use mvcheck_model::ModelEngine;
use mvcheck_sql::ast::{
    ColumnDef, Expr, ExprKind, ForeignKey, Insert, InsertSource, OnConflict, Select, Statement, TableDef,
};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Name, Type, Value};

use crate::generate::Generator;
use crate::samples::{as_type, nth};
use crate::schema::{Schema, on_model};

/// How many of a table's newest rows are looked at, as parents and as targets of writes.
const SAMPLE_ROWS: usize = 40;
/// Few enough that columns which no foreign key joins still meet.
const SHARED_VALUES: usize = 5;
/// What a user's own code often takes a text to be.
const TEXT_FORMS: [&str; 4] = ["1.#.0", "#.0.1", "k#@example.com", "https://example.com/#"];
const DAYS_AHEAD: usize = 25_000;
/// How many values are drawn for a column, in search of one that its conditions allow.
pub(super) const DRAWS_MAX: usize = 12;

/// Some columns of a row, or all.
pub(super) type PartialRow = BTreeMap<Name, Value>;

/// Writes that have been tried on the model, and not yet emitted.
#[derive(Clone)]
pub(super) struct Draft<'a> {
    pub schema: &'a Schema,
    pub model: ModelEngine,
    pub writes: Vec<Statement>,
    /// Its rows should pass the views' filters, and so keep to the values that those name.
    pub aims_at_views: bool,
    /// The row in the making has its times near the present, or else in the far future, for a filter on the last few days.
    pub is_recent: bool,
}

impl<'a> Draft<'a> {
    /// `None` if the constraints forbid it, or if only the user's own code writes to the table.
    pub fn write(&mut self, statement: Statement) -> Option<()> {
        statement.subject().filter(|table| !self.schema.fed.contains(table))?;
        on_model(&mut self.model, statement.clone()).ok().map(|_| self.writes.push(statement))
    }

    /// With the INSERTs that follow each other into one table as one, unless a row may need an earlier one.
    pub fn merged_writes(&mut self) -> Vec<Statement> {
        let is_circular = |name: &Name| {
            self.model.table(name).is_some_and(|it| it.foreign_keys.iter().any(|key| key.parent == *name))
        };
        let mut merged: Vec<Statement> = Vec::new();
        for mut next in self.writes.drain(..) {
            match (merged.last_mut(), &mut next) {
                (
                    Some(Statement::Insert(Insert { table, columns, source: InsertSource::Values(rows), .. })),
                    Statement::Insert(Insert {
                        table: other, columns: theirs, source: InsertSource::Values(more), ..
                    }),
                ) if table == other && columns == theirs && !is_circular(table) => rows.append(more),
                _ => merged.push(next),
            }
        }
        merged
    }

    pub fn rows(&self, table: &TableDef) -> Vec<PartialRow> {
        let named = |row| table.columns.iter().map(|column| column.name.clone()).zip(row).collect();
        self.model.newest_rows(&table.name, SAMPLE_ROWS).into_iter().map(named).collect()
    }

    pub fn table(&self, name: &Name) -> Option<&'a TableDef> {
        self.schema.tables.iter().find(|table| table.name == *name)
    }

    pub fn foreign_keys<'t>(&self, table: &'t TableDef) -> impl Iterator<Item = &'t ForeignKey> + use<'a, 't>
    where
        'a: 't,
    {
        let unenforced: &'t [ForeignKey] = &self.schema.unenforced[&table.name];
        table.foreign_keys.iter().chain(unenforced)
    }

    /// Whether a row may refer to this one, by a foreign key that no engine keeps.
    pub fn is_held_by_unenforced_key(&self, parent: &TableDef, row: &PartialRow) -> bool {
        let keys = self
            .schema
            .tables
            .iter()
            .flat_map(|child| self.schema.unenforced[&child.name].iter().map(move |key| (child, key)));
        keys.filter(|(_, key)| key.parent == parent.name).any(|(child, key)| {
            let refers = |other: &PartialRow| {
                key.columns.iter().zip(key.referred(parent)).all(|(own, its)| other[own] == row[its])
            };
            let rows = self.rows(child);
            rows.len() == SAMPLE_ROWS || rows.iter().any(refers)
        })
    }

    /// The value of a condition over the columns that have values. `None` if it needs another, or has no answer.
    pub fn holds(&mut self, condition: &Expr, value_of: &dyn Fn(&Expr) -> Option<(Value, Type)>) -> Option<bool> {
        let mut filled = condition.clone();
        filled.walk_mut(&mut |expr| {
            if let Some((value, ty)) = expr.as_column().and_then(|_| value_of(expr)) {
                *expr = if matches!(ty, Type::Boolean | Type::Exotic(_)) {
                    Expr::literal(value).cast(ty)
                } else {
                    Expr::literal(value)
                };
            }
        });
        if filled.any(&|part| matches!(part.kind, ExprKind::Column(_))) {
            return None;
        }
        let query = Select { items: vec![filled.into()], ..Select::default() }.into();
        Some(on_model(&mut self.model, Statement::Select(query)).ok()?.pop()?.pop()?.as_int()? != 0)
    }
}

impl Generator<'_> {
    pub(super) fn insert_row(&mut self, draft: &mut Draft, table: &TableDef, given: PartialRow) -> Option<PartialRow> {
        let row = self.new_row(draft, table, given)?;
        let (columns, values) = table
            .columns
            .iter()
            .filter_map(|it| Some((it.name.clone(), Expr::literal_of(it.ty, row.get(&it.name)?.clone()))))
            .unzip();
        let source = InsertSource::Values(vec![values]);
        draft.write(Statement::Insert(Insert {
            table: table.name.clone(),
            columns,
            source,
            on_conflict: OnConflict::Fail,
        }))?;
        Some(row)
    }

    /// Completes a row, and inserts any parent that it needs and does not find.
    pub(super) fn new_row(&mut self, draft: &mut Draft, table: &TableDef, mut row: PartialRow) -> Option<PartialRow> {
        // The widest first, since it settles the columns that it shares with the others.
        for key in draft.foreign_keys(table).sorted_by_key(|key| std::cmp::Reverse(key.columns.len())) {
            self.choose_parent(draft, table, key, &mut row)?;
        }
        draft.is_recent = self.choices.percent(if draft.schema.today.is_some() { 60 } else { 30 });
        // The fewer values a row has, the fewer unknown rules it can break.
        let is_sparse = draft.schema.is_wary() && self.choices.percent(80);
        for column in &table.columns {
            let may_be_left_out = (column.default.is_some() || table.is_optional(&column.name))
                && !table.keys().flatten().contains(&column.name)
                && !draft.schema.hints.is_read(&column.name);
            let draws = if row.contains_key(&column.name) || (is_sparse && may_be_left_out) { 0 } else { DRAWS_MAX };
            for _ in 0..draws {
                row.insert(column.name.clone(), self.user_value(draft, table, column));
                let value_of = |it: &Expr| {
                    let name = &it.as_column()?.name;
                    Some((row.get(name)?.clone(), table.column(name)?.ty))
                };
                let reads_it = |check: &&Expr| check.any(&|it| it.as_column().is_some_and(|it| it.name == column.name));
                if table.checks.iter().filter(reads_it).all(|check| draft.holds(check, &value_of) != Some(false)) {
                    break;
                }
            }
        }
        row.retain(|name, _| table.column(name).is_some_and(|column| column.generated.is_none()));
        Some(row)
    }

    fn choose_parent(
        &mut self,
        draft: &mut Draft,
        table: &TableDef,
        key: &ForeignKey,
        row: &mut PartialRow,
    ) -> Option<()> {
        let parent = draft.table(&key.parent)?;
        let pairs = key.columns.iter().zip(key.referred(parent)).collect_vec();
        let given: PartialRow =
            pairs.iter().filter_map(|(own, its)| Some(((*its).clone(), row.get(own)?.clone()))).collect();
        let mut fitting = draft.rows(parent);
        fitting.retain(|other| given.iter().all(|(name, value)| other[name] == *value));
        let is_optional = given.is_empty() && key.columns.iter().all(|column| table.is_optional(column));
        let is_null = is_optional && !draft.aims_at_views && self.sometimes(Construct::Null, 20);
        let chosen = match self.choices.pick(fitting) {
            _ if is_null || given.values().any(Value::is_null) => PartialRow::new(),
            Some(chosen) => chosen,
            None if parent.name != table.name => self.insert_row(draft, parent, given)?,
            None if is_optional => PartialRow::new(),
            // A table's first row can refer only to itself.
            None => {
                let own: PartialRow = key
                    .referred(parent)
                    .iter()
                    .filter_map(|it| Some((it.clone(), nth(parent.column(it)?.ty, 1))))
                    .collect();
                row.extend(own.clone());
                own
            }
        };
        for (own, its) in pairs {
            row.entry(own.clone()).or_insert_with(|| chosen.get(its).cloned().unwrap_or(Value::Null));
        }
        Some(())
    }

    /// The first of the type's values that the column does not have yet. In a large table that is a guess.
    pub(super) fn unused_value(&mut self, draft: &Draft, table: &TableDef, column: &ColumnDef) -> Value {
        let used = draft.rows(table).into_iter().filter_map(|mut row| row.remove(&column.name)).collect_vec();
        let greatest = used.iter().filter_map(|value| usize::try_from(value.as_int()?).ok()).max();
        let first = if used.len() < SAMPLE_ROWS {
            1
        } else {
            greatest.unwrap_or_else(|| self.choices.between(1, DAYS_AHEAD)).max(1)
        };
        let mut values =
            (first..=first.saturating_add(used.len())).map(|number| draft.schema.sample(column.ty, number));
        values.find(|value| !used.contains(&as_type(value, column.ty).unwrap_or(value.clone()))).unwrap_or(Value::Null)
    }

    pub(super) fn user_value(&mut self, draft: &Draft, table: &TableDef, column: &ColumnDef) -> Value {
        if let Some(choices) = draft.schema.choices.get(&(table.name.clone(), column.name.clone())) {
            return self.choices.pick(choices).cloned().unwrap_or(Value::Null);
        }
        let ty = column.ty;
        let is_optional = table.is_optional(&column.name);
        let hints = draft
            .schema
            .hints
            .of_column(&column.name)
            .iter()
            .filter_map(|hint| as_type(hint, ty).or_else(|| of_length(hint, ty, draft.writes.len())));
        let hint = self.choices.pick(hints.filter(|hint| is_optional || !hint.is_null()));
        let shared = draft.schema.sample(ty, self.choices.between(1, SHARED_VALUES));
        let is_unique = table.keys().any(|key| *key == [column.name.clone()])
            || column.auto_increment
            || (draft.schema.is_wary()
                && !draft.schema.hints.is_read(&column.name)
                && hint.is_none()
                && (ty.is_text() || ty.is_integer()));
        match hint {
            _ if ty.is_text()
                && let Some(cast) = draft.schema.hints.cast_of(&column.name) =>
            {
                spelt(&nth(cast, self.choices.between(1, SHARED_VALUES)))
            }
            _ if ty.is_text()
                && let Some(text) = draft.schema.formats.draw(&column.name, &mut self.choices)
                && let Some(text) = as_type(&Value::text(text), ty)
                && self.choices.percent(if hint.is_some() && draft.schema.hints.is_read(&column.name) {
                    60
                } else {
                    90
                }) =>
            {
                text
            }
            None if ty.is_text() && draft.schema.is_wary() && self.choices.percent(35) => {
                let text = self.choices.one_of(TEXT_FORMS).replace('#', &self.choices.below(1000).to_string());
                as_type(&Value::text(text), ty).unwrap_or(shared)
            }
            _ if is_unique && (column.auto_increment || self.choices.percent(if hint.is_some() { 60 } else { 95 })) => {
                self.unused_value(draft, table, column)
            }
            Some(hint) if self.choices.percent(if draft.aims_at_views { 85 } else { 55 }) => hint,
            _ if is_optional && !draft.aims_at_views && self.sometimes(Construct::Null, 15) => Value::Null,
            _ if matches!(ty, Type::Exotic(_)) => shared,
            _ if ty.is_temporal() && draft.is_recent => match draft.schema.today {
                Some(today) => {
                    let day = today - TimeDelta::days(self.choices.one_of([0, 1, 2, 20, -1]));
                    as_type(&Value::Date(day), ty).unwrap_or(shared)
                }
                None => nth(ty, DAYS_AHEAD),
            },
            _ if draft.aims_at_views
                && !ty.is_temporal()
                && self.choices.percent(75)
                && let Some(shared) = as_type(&shared, ty) =>
            {
                shared
            }
            _ => as_type(&self.value(ty.into()), ty).unwrap_or(shared),
        }
    }
}

fn spelt(value: &Value) -> Value {
    match value {
        Value::Text(_) => value.clone(),
        Value::Date(date) => Value::text(date.to_string()),
        other => Value::text(other.to_string()),
    }
}

/// A number beside a text or bytes is usually the length that they must have.
fn of_length(hint: &Value, ty: Type, number: usize) -> Option<Value> {
    let length = usize::try_from(hint.as_int()?).ok().filter(|it| (4..=128).contains(it))?;
    let digits = format!("{number:0length$}");
    as_type(&if ty.is_text() { Value::text(digits) } else { Value::Bytes(digits.as_bytes().into()) }, ty)
}

//! Spells what is done to tables: DDL, writes and housekeeping.

use super::Speller;
use crate::ast::{
    ColumnDef, Expr, ExprKind, Housekeeping, Insert, InsertSource, OnConflict, PartitionScheme, Statement, TableChange,
    TableDef,
};
use crate::engine::Sql;
use crate::name::Name;
use crate::print::Elements;
use crate::profile::{Alternatives, Variants};
use crate::template::{Filling, Template};
use crate::types::Type;
use crate::value::Value;

impl Speller {
    pub(super) fn table_statement(&self, sql: &Sql) -> Option<Vec<String>> {
        let tables = &self.profile.tables;
        let writes = &self.profile.writes;
        let printer = self.printer();
        let table = sql.statement.subject()?;
        let spell = |template: Option<&Template>, arguments: &dyn Fn(&str) -> Option<String>| {
            Some(self.fill(template?, |key| match key {
                "table" => Some(Filling::Name(table.clone())),
                _ => arguments(key).map(Filling::Sql),
            }))
        };
        // A write that is spelt as no statements goes as it is.
        let write = |alternatives, group: &str| {
            let triggering =
                writes.triggering.get(group).zip(sql.variants.get(group)).and_then(|(all, name)| all.get(name));
            triggering.or_else(|| chosen(alternatives, group, &sql.variants)).filter(|it| !it.is_empty())
        };
        let filter = |filter: &Option<Expr>| Some(filter.as_ref().map_or("1 = 1".into(), |it| printer.print(it)));
        match &sql.statement {
            Statement::CreateTable(def) => Some(self.create_table(tables.create.as_ref()?, def, &sql.variants)),
            Statement::DropTable(_) => spell(tables.drop.as_ref(), &|_| None),
            Statement::AlterTable { change: TableChange::Truncate, .. } => spell(tables.truncate.as_ref(), &|_| None),
            Statement::AlterTable { change: TableChange::TruncatePartition(partition), .. } => {
                let names = self.tables.get(table)?.partitioning.as_ref()?.names();
                let number = names.iter().position(|name| name == partition)?;
                spell(tables.truncate_partition.as_ref(), &|key| {
                    Some(if key == "number" { number.to_string() } else { printer.print(partition) })
                })
            }
            Statement::CreateIndex { name: Some(name), columns, unique: false, .. } => {
                spell(tables.index.as_ref(), &|key| {
                    Some(if key == "name" { printer.print(name) } else { printer.print(columns) })
                })
            }
            Statement::Insert(insert) if insert.on_conflict == OnConflict::Fail => {
                let columns = (!insert.columns.is_empty()).then(|| format!(" ({})", printer.show(&insert.columns)));
                let columns = columns.unwrap_or_default();
                let can_be_filled = |it: &&Template| !it.mentions("csv_rows") || csv_rows(insert).is_some();
                let spelt = spell(write(&writes.insert, "insert").filter(can_be_filled), &|key| match key {
                    "csv_rows" => csv_rows(insert),
                    "columns" => Some(columns.trim_start().into()),
                    _ => Some(self.rows(insert, key == "typed_rows")),
                });
                let load =
                    || vec![format!("INSERT INTO {}{columns} {}", printer.show(table), self.rows(insert, false))];
                spelt.or_else(|| matches!(insert.source, InsertSource::Series(_)).then(load))
            }
            Statement::Update(update) => spell(write(&writes.update, "update"), &|key| match key {
                "filter" => filter(&update.filter),
                _ => Some(printer.print(&update.assignments)),
            }),
            Statement::Delete(delete) => spell(write(&writes.delete, "delete"), &|_| filter(&delete.filter)),
            Statement::Housekeeping(work) => self.housekeeping(work),
            _ => None,
        }
    }

    /// What follows an INSERT's list of columns. A series is listed row by row unless the profile can count.
    fn rows(&self, insert: &Insert, is_typed: bool) -> String {
        let printer = self.printer();
        let row = |row: &[Expr]| if is_typed { printer.print(&self.typed(insert, row)) } else { printer.print(row) };
        let values = |rows: Vec<String>| format!("VALUES ({})", rows.join("), ("));
        match (&insert.source, &self.profile.writes.series) {
            (InsertSource::Query(query), _) => printer.print(query),
            (InsertSource::Values(rows), _) => values(rows.iter().map(|it| row(it)).collect()),
            (InsertSource::Series(series), None) => values(series.rows().map(|it| row(&it)).collect()),
            (InsertSource::Series(series), Some(numbers)) => {
                let numbers = self.fill(numbers, |_| Some(Filling::Sql(series.count.to_string()))).concat();
                format!("SELECT {} FROM {numbers}", row(&series.row))
            }
        }
    }

    /// With a CAST around each value of a column whose type no literal has.
    fn typed(&self, insert: &Insert, row: &[Expr]) -> Vec<Expr> {
        let column = |index: usize| {
            let table = self.tables.get(&insert.table)?;
            insert.columns.get(index).map_or(table.columns.get(index), |name| table.column(name))
        };
        let typed = |(index, value): (usize, &Expr)| match column(index).map(|it| it.ty) {
            Some(ty @ (Type::Integer { bits: ..32, .. } | Type::Decimal { .. } | Type::Real)) => value.clone().cast(ty),
            // Its digits are read before its sign, and make a BIGINT.
            Some(ty) if value.as_literal() == Some(&Value::Int(i32::MIN.into())) => value.clone().cast(ty),
            Some(ty) if value.any(&|part| part.as_column().is_some()) => value.clone().cast(ty),
            _ => value.clone(),
        };
        row.iter().enumerate().map(typed).collect()
    }

    fn create_table(&self, template: &Template, def: &TableDef, variants: &Variants) -> Vec<String> {
        let printer = self.printer();
        let argument = |key: &str| match key {
            "table" => Some(Filling::Name(def.name.clone())),
            "columns" => Some(Filling::Sql(printer.print(&Elements(def)))),
            "first_column" => Some(Filling::Name(def.columns.first()?.name.clone())),
            "time_column" => time_column(def).cloned().map(Filling::Name),
            "partitioning" => Some(Filling::Sql(self.partitioning(def).unwrap_or_default())),
            _ => None,
        };
        self.fill(template, |key| match self.profile.tables.options.get(key) {
            Some(group) => Some(Filling::Sql(self.fill(chosen(group, key, variants)?, argument).concat())),
            None => argument(key),
        })
    }

    fn partitioning(&self, def: &TableDef) -> Option<String> {
        let partitioning = def.partitioning.as_ref()?;
        match (&partitioning.scheme, &self.profile.tables.partition_by_hash) {
            (PartitionScheme::Hash { count }, Some(template)) => self
                .fill(template, |key| match key {
                    "column" => Some(Filling::Name(partitioning.column.clone())),
                    _ => Some(Filling::Sql(count.to_string())),
                })
                .pop(),
            _ => Some(self.printer().print(partitioning)),
        }
    }

    fn housekeeping(&self, Housekeeping { operation, object, column }: &Housekeeping) -> Option<Vec<String>> {
        let template = self.profile.housekeeping.get(operation.as_str())?;
        let def = self.tables.get(object).zip(column.as_ref());
        let def = def.and_then(|(table, column)| table.columns.get(table.column_index(column)?));
        let type_of = |def: &ColumnDef, ty| Filling::Sql(self.printer().column_type(ty, def.not_null));
        Some(self.fill(template, |key| match key {
            "table" => Some(Filling::Name(object.clone())),
            "column" => column.clone().map(Filling::Name),
            "type" => def.map(|def| type_of(def, def.ty)),
            _ => def.and_then(|def| Some(type_of(def, wider(def.ty)?))),
        }))
    }

    pub(super) fn record_table(&mut self, statement: &Statement) {
        match statement {
            Statement::CreateTable(def) => _ = self.tables.insert(def.name.clone(), def.clone()),
            Statement::AlterTable { table, change } if let Some(mut def) = self.tables.remove(table) => {
                match change {
                    TableChange::AddColumn(column) => def.columns.push(column.clone()),
                    TableChange::DropColumn(name) => def.columns.retain(|column| column.name != *name),
                    TableChange::RenameColumn { from, to } if let Some(index) = def.column_index(from) => {
                        def.columns[index].name = to.clone()
                    }
                    TableChange::AddConstraint(constraint) => def.add(constraint.clone()),
                    TableChange::Rename(name) => def.name = name.clone(),
                    _ => {}
                }
                self.tables.insert(def.name.clone(), def);
            }
            _ => {}
        }
    }
}

/// As COPY reads them, with `\N` for NULL. `None` unless every value is a constant.
fn csv_rows(insert: &Insert) -> Option<String> {
    let InsertSource::Values(rows) = &insert.source else { return None };
    let cell = |expr: &Expr| {
        let uncast = if let ExprKind::Cast(inner, Type::Boolean) = &expr.kind { inner } else { expr };
        Some(match uncast.as_literal()? {
            Value::Null => "\\N".into(),
            Value::Text(text) => format!("\"{}\"", text.replace('"', "\"\"")),
            Value::Bytes(bytes) => bytes.iter().fold("\\x".into(), |text, byte| format!("{text}{byte:02x}")),
            Value::Date(date) => date.to_string(),
            Value::Timestamp(moment) => moment.to_string(),
            number => number.to_string(),
        })
    };
    let line = |row: &Vec<Expr>| Some(row.iter().map(cell).collect::<Option<Vec<_>>>()?.join(","));
    Some(rows.iter().map(line).collect::<Option<Vec<_>>>()?.join("\n"))
}

/// The alternative that the statement names, or else the first.
fn chosen<'a>(alternatives: &'a Alternatives, group: &str, variants: &Variants) -> Option<&'a Template> {
    variants.get(group).and_then(|name| alternatives.get(name)).or(alternatives.values().next())
}

/// The first timestamp that cannot be NULL, and that every key has.
fn time_column(def: &TableDef) -> Option<&Name> {
    let is_required = |column: &ColumnDef| column.not_null || def.primary_key.contains(&column.name);
    let columns = def.columns.iter().filter(|column| column.ty == Type::Timestamp && is_required(column));
    columns.map(|column| &column.name).find(|name| def.keys().all(|key| key.contains(name)))
}

/// A type that holds every value of this one, and gives the same results for them.
fn wider(ty: Type) -> Option<Type> {
    match ty {
        Type::Integer { bits: ..64, unsigned } => Some(Type::Integer { bits: 64, unsigned }),
        Type::Decimal { precision: ..18, scale } => Some(Type::Decimal { precision: 18, scale }),
        _ => None,
    }
}

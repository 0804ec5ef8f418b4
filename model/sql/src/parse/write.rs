//! Converts INSERT, UPDATE and DELETE.

use sqlparser::ast as sp;

use super::{Parsed, Reader, ident, reject, unsupported};
use crate::ast::{
    Assignment, Delete, Expr, From, Insert, InsertSource, OnConflict, Query, Select, Series, Statement, Update,
};
use crate::limits::ROWS_MAX;
use crate::name::Name;

impl Reader {
    pub(super) fn write(&mut self) -> Parsed<Statement> {
        match &self.parser.parse_statement()? {
            sp::Statement::Insert(insert) => self.insert(insert).map(Statement::Insert),
            sp::Statement::Update(update) => {
                reject(&[
                    (update.from.is_some(), "UPDATE … FROM"),
                    (update.returning.is_some(), "RETURNING"),
                    (update.or.is_some(), "UPDATE OR …"),
                    (update.limit.is_some(), "UPDATE … LIMIT"),
                    (!update.order_by.is_empty(), "UPDATE … ORDER BY"),
                    (update.output.is_some(), "OUTPUT"),
                    (update.on_cluster.is_some(), "ON CLUSTER"),
                    (update.settings.is_some(), "SETTINGS"),
                ])?;
                Ok(Statement::Update(Update {
                    table: self.target(&update.table)?,
                    assignments: self.assignments(&update.assignments)?,
                    filter: self.optional_expr(update.selection.as_ref())?,
                }))
            }
            sp::Statement::Delete(delete) => {
                reject(&[
                    (!delete.tables.is_empty(), "a table between DELETE and FROM"),
                    (delete.using.is_some(), "DELETE … USING"),
                    (delete.returning.is_some(), "RETURNING"),
                    (delete.limit.is_some(), "DELETE … LIMIT"),
                    (!delete.order_by.is_empty(), "DELETE … ORDER BY"),
                    (delete.output.is_some(), "OUTPUT"),
                    (delete.on_cluster.is_some(), "ON CLUSTER"),
                    (delete.settings.is_some(), "SETTINGS"),
                ])?;
                let (sp::FromTable::WithFromKeyword(tables) | sp::FromTable::WithoutKeyword(tables)) = &delete.from;
                let [table] = tables.as_slice() else { return unsupported("DELETE from several tables") };
                let table = self.target(table)?;
                let filter = self.optional_expr(delete.selection.as_ref())?;
                Ok(Statement::Delete(Delete { table, filter }))
            }
            other => unsupported(other),
        }
    }

    fn target(&mut self, table: &sp::TableWithJoins) -> Parsed<Name> {
        if let From::Source(source) = self.factor(&table.relation)?
            && let Some(named) = source.table()
            && table.joins.is_empty()
            && source.alias.is_none()
            && named.partitions.is_empty()
            && named.access.is_none()
        {
            return Ok(named.name.clone());
        }
        unsupported(format!("a write to {table}"))
    }

    fn insert(&mut self, insert: &sp::Insert) -> Parsed<Insert> {
        reject(&[
            (insert.returning.is_some(), "RETURNING"),
            (!insert.assignments.is_empty(), "INSERT … SET"),
            (insert.overwrite, "INSERT OVERWRITE"),
            (insert.partitioned.is_some(), "INSERT … PARTITION"),
            (insert.table_alias.is_some(), "an alias for the table of an INSERT"),
            (insert.insert_alias.is_some(), "an alias for the rows of an INSERT"),
            (insert.by_name, "INSERT … BY NAME"),
            (!insert.after_columns.is_empty(), "a second list of columns"),
            (insert.overriding == Some(sp::InsertOverriding::User), "OVERRIDING USER VALUE"),
            (insert.priority.is_some(), "a priority for an INSERT"),
            (insert.output.is_some(), "OUTPUT"),
            (insert.settings.is_some(), "SETTINGS"),
            (insert.format_clause.is_some(), "FORMAT"),
            (insert.multi_table_insert_type.is_some(), "an INSERT into several tables"),
        ])?;
        let sp::TableObject::TableName(table) = &insert.table else { return unsupported(&insert.table) };
        let Some(source) = &insert.source else { return unsupported("INSERT … DEFAULT VALUES") };
        let source = match &*source.body {
            sp::SetExpr::Values(values) if is_body_alone(source) => {
                InsertSource::Values(values.rows.iter().map(|row| self.exprs(&row.content)).collect::<Parsed<_>>()?)
            }
            _ if let Some((count, number, select)) = without_series(source) => {
                InsertSource::Series(Series { count, row: row_of_series(self.query(&select)?, &number)? })
            }
            _ => InsertSource::Query(self.query(source)?),
        };
        Ok(Insert {
            table: self.split_object(table)?.1,
            columns: insert.columns.iter().map(|column| self.column_name(column)).collect::<Parsed<_>>()?,
            source,
            on_conflict: self.on_conflict(insert)?,
        })
    }

    fn on_conflict(&mut self, insert: &sp::Insert) -> Parsed<OnConflict> {
        use sp::{OnConflictAction as A, OnInsert as On, SqliteOnConflict as Or};
        Ok(match (&insert.on, insert.or) {
            (None, None) if insert.replace_into => OnConflict::Replace,
            (None, None) if insert.ignore => OnConflict::Ignore,
            (None, None | Some(Or::Abort)) => OnConflict::Fail,
            (None, Some(Or::Replace)) => OnConflict::Replace,
            (None, Some(Or::Ignore)) => OnConflict::Ignore,
            (Some(On::DuplicateKeyUpdate(assignments)), None) if !insert.ignore => {
                OnConflict::Update { key: Vec::new(), assignments: self.assignments(assignments)? }
            }
            (Some(On::OnConflict(sp::OnConflict { action: A::DoNothing, conflict_target })), None) => {
                match conflict_target {
                    None => OnConflict::Ignore,
                    // A conflict on any other key would still be an error.
                    Some(_) => return unsupported("ON CONFLICT (…) DO NOTHING"),
                }
            }
            (Some(On::OnConflict(sp::OnConflict { action: A::DoUpdate(update), conflict_target })), None)
                if update.selection.is_none() =>
            {
                let key = match conflict_target {
                    Some(sp::ConflictTarget::Columns { columns, predicate: None }) => {
                        columns.iter().map(ident).collect()
                    }
                    None => Vec::new(),
                    Some(target) => return unsupported(format!("ON CONFLICT {target}")),
                };
                OnConflict::Update { key, assignments: self.assignments(&update.assignments)? }
            }
            (_, Some(or)) => return unsupported(format!("INSERT {or}")),
            (Some(On::OnConflict(_)), None) => return unsupported("ON CONFLICT … DO UPDATE … WHERE"),
            (Some(_), None) => return unsupported("INSERT IGNORE … ON DUPLICATE KEY UPDATE"),
        })
    }

    fn assignments(&mut self, assignments: &[sp::Assignment]) -> Parsed<Vec<Assignment>> {
        let convert = |assignment: &sp::Assignment| match &assignment.target {
            sp::AssignmentTarget::ColumnName(column) => {
                Ok(Assignment { column: self.column_name(column)?, value: self.expr(&assignment.value)? })
            }
            sp::AssignmentTarget::Tuple(_) => unsupported(assignment),
        };
        assignments.iter().map(convert).collect()
    }

    fn column_name(&self, column: &sp::ObjectName) -> Parsed<Name> {
        match &column.0[..] {
            [sp::ObjectNamePart::Identifier(name)] => Ok(ident(name)),
            _ => unsupported(column),
        }
    }
}

/// For `SELECT … FROM generate_series(1, count)`: the count, what the number is called, and the query without its FROM.
fn without_series(query: &sp::Query) -> Option<(usize, Name, sp::Query)> {
    let [sp::TableWithJoins { relation, joins }] = &query.body.as_select()?.from[..] else { return None };
    let sp::TableFactor::Table { name, alias, args: Some(arguments), with_ordinality: false, .. } = relation else {
        return None;
    };
    let [first, last] = &arguments.args[..] else { return None };
    let is_series = name.to_string().eq_ignore_ascii_case("generate_series") && first.to_string() == "1";
    let count = last.to_string().parse().ok().filter(|count| is_series && joins.is_empty() && *count <= ROWS_MAX)?;
    let number = alias.as_ref().map(|alias| ident(alias.columns.first().map_or(&alias.name, |column| &column.name)));
    let mut rest = query.clone();
    if let sp::SetExpr::Select(select) = &mut *rest.body {
        select.from.clear();
    }
    Some((count, number.unwrap_or("generate_series".into()), rest))
}

fn row_of_series(query: Query, number: &Name) -> Parsed<Vec<Expr>> {
    let mut row: Vec<Expr> = query.first_select().outputs().cloned().collect();
    let items = query.first_select().items.clone();
    let is_foreign = |expr: &Expr| expr.as_column().is_some_and(|column| column.name != *number);
    let is_plain = |it: &Expr| !(it.has_aggregate() || it.has_window() || it.has_subquery() || it.any(&is_foreign));
    if row.len() < items.len() || !row.iter().all(is_plain) || query != (Select { items, ..Select::default() }).into() {
        return unsupported("anything but a plain select list over generate_series");
    }
    for root in &mut row {
        root.walk_mut(&mut |expr| {
            if expr.as_column().is_some() {
                *expr = Expr::column(Series::NUMBER);
            }
        });
    }
    Ok(row)
}

fn is_body_alone(query: &sp::Query) -> bool {
    matches!(query, sp::Query {
        with: None,
        body: _,
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks,
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators,
    } if locks.is_empty() && pipe_operators.is_empty())
}

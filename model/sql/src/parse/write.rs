//! Converts INSERT, UPDATE and DELETE.

use sqlparser::ast as sp;

use super::{Parsed, Reader, ident, reject, unsupported};
use crate::ast::{Assignment, Delete, From, Insert, InsertSource, OnConflict, Statement, Update};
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
                ])?;
                let (sp::FromTable::WithFromKeyword(tables) | sp::FromTable::WithoutKeyword(tables)) = &delete.from;
                let [table] = tables.as_slice() else { return unsupported("DELETE from several tables") };
                let (table, filter) = (self.target(table)?, self.optional_expr(delete.selection.as_ref())?);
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
        ])?;
        let sp::TableObject::TableName(table) = &insert.table else { return unsupported(&insert.table) };
        let Some(source) = &insert.source else { return unsupported("INSERT … DEFAULT VALUES") };
        let source = match &*source.body {
            sp::SetExpr::Values(values) if source.limit_clause.is_none() && source.order_by.is_none() => {
                InsertSource::Values(values.rows.iter().map(|row| self.exprs(&row.content)).collect::<Parsed<_>>()?)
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
            (Some(On::OnConflict(sp::OnConflict { action: A::DoNothing, .. })), None) => OnConflict::Ignore,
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
        column
            .0
            .last()
            .and_then(sp::ObjectNamePart::as_ident)
            .map_or_else(|| unsupported(column), |name| Ok(ident(name)))
    }
}

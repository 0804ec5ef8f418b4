//! The key models of Doris and StarRocks: the definitions and statements that each allows.

use mvcheck_sql::ast::{Delete, Expr, KeyModel, MERGE_ON_WRITE, OnConflict, Statement, TableChange, TableDef};
use mvcheck_sql::{ErrorKind, Name};

use crate::halt::{Modelled, invalid, must_fail, unmodelled};
use crate::rule::Rule;

/// Vendors differ in which of these they accept, so only a missing column must fail.
pub fn check_key_model(def: &TableDef) -> Modelled<()> {
    let Some(olap) = &def.olap else { return Ok(()) };
    let key = def.model_key();
    let is_unique = olap.model.upserts();
    let hashed = olap.distribution.as_ref().map(|it| it.columns.as_slice());
    let mut named = key.iter().chain(hashed.unwrap_or_default());
    if let Some(missing) = named.find(|column| def.column_index(column).is_none()) {
        return must_fail(ErrorKind::NoSuchObject, format!("no column {missing}"));
    }
    let leading = def.columns.iter().map(|column| &column.name).take(key.len());
    if key.is_empty() || !leading.eq(key) {
        return invalid("the key is not the table's first columns");
    }
    let is_by_key = |columns: &[Name]| !columns.is_empty() && columns.iter().all(|column| key.contains(column));
    if is_unique && !hashed.is_none_or(is_by_key) {
        return invalid("a Unique Key table is not distributed by its key");
    }
    let is_aggregate = matches!(olap.model, KeyModel::Aggregate(_));
    if def.columns.iter().any(|column| column.merge.is_some() != (is_aggregate && !key.contains(&column.name))) {
        return invalid("only the columns outside an Aggregate Key say how they merge, and all of those do");
    }
    if is_aggregate && def.row_binlog().is_some() {
        return unmodelled("an Aggregate Key table has a row binlog");
    }
    if !def.unique_keys.is_empty() {
        return unmodelled("a table with a key model has another unique key");
    }
    if is_unique && def.row_binlog().is_some() && olap.property_is(MERGE_ON_WRITE, "false") {
        return Rule::BinlogEnabled.forbids(ErrorKind::Refused, "a table that merges on read has no row binlog");
    }
    Ok(())
}

/// The writes and the DDL that a key model, or a row binlog, rules out.
pub fn check_key_model_allows(def: &TableDef, statement: &Statement) -> Modelled<()> {
    let Some(model) = def.key_model() else { return Ok(()) };
    let is_unique = model.upserts();
    let has_binlog = def.row_binlog().is_some();
    let is_merged =
        |part: &Expr| part.as_column().and_then(|it| def.column(&it.name)).is_some_and(|it| it.merge.is_some());
    match statement {
        Statement::Insert(insert) if insert.on_conflict != OnConflict::Fail => {
            unmodelled("the key model settles conflicts, and the statement may not")
        }
        Statement::Update(_) if !is_unique => unmodelled("a table without a unique key is updated"),
        Statement::Update(update) if update.assignments.iter().any(|it| def.primary_key.contains(&it.column)) => {
            unmodelled("a Unique Key table's key is updated")
        }
        Statement::Delete(Delete { filter: Some(filter), .. }) if filter.any(&is_merged) => {
            unmodelled("a DELETE from an Aggregate Key table tests a column that is merged")
        }
        Statement::Delete(_) if !is_unique && has_binlog => {
            Rule::BinlogOps.forbids(ErrorKind::Refused, "a Duplicate Key table's binlog has only inserts")
        }
        Statement::AlterTable { change: TableChange::AddPartition(_), .. } => Ok(()),
        Statement::AlterTable { .. } | Statement::CreateLog(_) if has_binlog => {
            unmodelled(format!("{} has a row binlog", def.name))
        }
        Statement::AlterTable { change: TableChange::DropColumn(_) | TableChange::RenameColumn { .. }, .. }
        | Statement::CreateIndex { unique: true, .. } => unmodelled(format!("{} has a key model", def.name)),
        _ => Ok(()),
    }
}

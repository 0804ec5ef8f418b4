//! Doris's key models: what each allows of a table, and which tablet a row belongs to.
//! Tablets share their table's heap.

use std::ops::Range;

use mvcheck_sql::ErrorKind;
use mvcheck_sql::ast::{FIRST_TABLET, KeyModel, MERGE_ON_WRITE, OnConflict, Statement, TableChange, TableDef};

use super::columns::column_indexes;
use super::partition;
use crate::Result;
use crate::cell::{Cell, exact};
use crate::error::refused;

pub fn validate(def: &TableDef) -> Result<()> {
    let Some(olap) = &def.olap else { return Ok(()) };
    let key = column_indexes(def, def.model_key())?;
    let hashed = hashed_columns(def)?;
    let is_unique = olap.model.upserts();
    if key.is_empty() || !key.iter().copied().eq(0..key.len()) {
        return ErrorKind::Invalid.fail("the key must be the table's first columns, in order");
    }
    let follows_key = !hashed.is_empty() && hashed.iter().all(|column| key.contains(column));
    if is_unique && olap.distribution.is_some() && !follows_key {
        return ErrorKind::Invalid.fail("a Unique Key table must be distributed by key columns");
    }
    if !def.unique_keys.is_empty() {
        return refused("a table with a key model has no other key");
    }
    if is_unique && def.row_binlog().is_some() && olap.property_is(MERGE_ON_WRITE, "false") {
        return refused("a Unique Key table with a row binlog must be merge-on-write");
    }
    Ok(())
}

pub fn check_write(def: &TableDef, statement: &Statement) -> Result<()> {
    let Some(model) = def.key_model() else { return Ok(()) };
    match (statement, model) {
        (Statement::Insert(insert), _) if insert.on_conflict != OnConflict::Fail => {
            refused("the key model decides what becomes of a row whose key is taken")
        }
        (Statement::Update(update), KeyModel::Unique | KeyModel::Primary)
            if update.assignments.iter().any(|set| def.primary_key.contains(&set.column)) =>
        {
            refused("a key column cannot be updated")
        }
        (Statement::Update(_), KeyModel::Duplicate(_) | KeyModel::Aggregate(_)) => {
            refused("only a table with a unique key can be updated")
        }
        (Statement::Delete(_), KeyModel::Duplicate(_)) if def.row_binlog().is_some() => {
            refused("the row binlog of a Duplicate Key table holds only inserts")
        }
        _ => Ok(()),
    }
}

pub fn check_change(def: &TableDef, change: &TableChange) -> Result<()> {
    match change {
        TableChange::AddPartition(_) => Ok(()),
        _ if def.row_binlog().is_some() => refused(format!("table {} has a row binlog", def.name)),
        TableChange::DropColumn(_) | TableChange::RenameColumn { .. } if def.olap.is_some() => {
            refused(format!("table {} has a key model", def.name))
        }
        _ => Ok(()),
    }
}

fn hashed_columns(def: &TableDef) -> Result<Vec<usize>> {
    let distribution = def.olap.as_ref().and_then(|olap| olap.distribution.as_ref());
    column_indexes(def, distribution.map_or(&[], |distribution| &distribution.columns))
}

fn buckets(def: &TableDef) -> u64 {
    let distribution = def.olap.as_ref().and_then(|olap| olap.distribution.as_ref());
    distribution.map_or(1, |distribution| distribution.buckets.max(1).into())
}

/// The ids of these partitions' tablets.
pub fn tablets(def: &TableDef, partitions: Range<usize>) -> Range<u64> {
    let first = |partition: usize| FIRST_TABLET + partition as u64 * buckets(def);
    first(partitions.start)..first(partitions.end)
}

pub fn tablet_of(def: &TableDef, row: &[Cell]) -> Result<i64> {
    let mut weight = 0;
    for column in hashed_columns(def)? {
        weight += match &row[column] {
            Cell::Null => 0,
            Cell::Text(text) if def.columns[column].ty.is_text() => text.bytes().map(u128::from).sum(),
            cell if def.columns[column].ty.is_integer() => exact::read(cell)?.unsigned_abs(),
            _ => 0,
        };
    }
    let partition = partition::of_row(def, row)?;
    let bucket = (weight % u128::from(buckets(def))) as u64;
    Ok((tablets(def, partition..partition + 1).start + bucket) as i64)
}

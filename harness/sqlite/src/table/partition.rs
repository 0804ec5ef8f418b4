//! Which partition a row belongs to. Partitions share their table's heap.

use mvcheck_sql::ast::{Bound, PartitionScheme, TableDef};
use mvcheck_sql::{ErrorKind, NaiveDateTime, Name, SqlError};

use super::columns::{column_index, key_columns};
use crate::cell::{Cell, exact};
use crate::error::{check_distinct, refused};
use crate::{Result, limits};

const PARTITIONS_MAX: u32 = 8192;

/// The row's partition, counted from 0. A table without partitions has just that one.
pub fn of_row(def: &TableDef, row: &[Cell]) -> Result<usize> {
    let Some(partitioning) = &def.partitioning else { return Ok(0) };
    let value = match &row[column_index(def, &partitioning.column)?] {
        Cell::Null => return Ok(0),
        cell => exact::read(cell)?,
    };
    match &partitioning.scheme {
        PartitionScheme::Hash { count } => Ok((value.unsigned_abs() % u128::from(*count)) as usize),
        PartitionScheme::Range(partitions) => (partitions.iter())
            .position(|partition| partition.below.is_none_or(|bound| value < stored(bound)))
            .ok_or_else(|| SqlError::new(ErrorKind::Data, format!("no partition takes {value}")).with_code(1526)),
    }
}

/// The bound as its column stores it.
pub fn stored(bound: Bound) -> i128 {
    match bound {
        Bound::Integer(int) => int,
        Bound::Date(date) => NaiveDateTime::from(date).and_utc().timestamp_micros().into(),
    }
}

pub fn named(def: &TableDef, name: &Name) -> Result<usize> {
    let place = def.partitioning.iter().flat_map(|partitioning| partitioning.names()).position(|known| known == *name);
    let missing = || format!("{} has no partition {name}", def.name);
    place.ok_or_else(|| SqlError::new(ErrorKind::NoSuchObject, missing()).with_code(1735))
}

pub fn validate(def: &TableDef) -> Result<()> {
    let Some(partitioning) = &def.partitioning else { return Ok(()) };
    let column = column_index(def, &partitioning.column)?;
    if !partitioning.fits(def.columns[column].ty) {
        return limits::cannot("partition other than by an integer or by ranges of dates");
    }
    if !key_columns(def)?.iter().all(|key| key.contains(&column)) {
        return refused("every key must include the partition column");
    }
    match &partitioning.scheme {
        PartitionScheme::Hash { count: 1..=PARTITIONS_MAX } => Ok(()),
        PartitionScheme::Range(partitions) if !partitions.is_empty() => {
            let bounds = partitions.iter().map(|partition| partition.below.map_or(i128::MAX, stored));
            if !bounds.is_sorted_by(|a, b| a < b) {
                return ErrorKind::Invalid.fail("partition bounds must rise");
            }
            check_distinct("partition", partitions.iter().map(|partition| &partition.name))
        }
        _ => ErrorKind::Invalid.fail(format!("a table has from 1 to {PARTITIONS_MAX} partitions")),
    }
}

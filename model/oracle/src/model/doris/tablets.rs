//! Which tablet a row is in. A real server numbers its tablets in its own way.

use mvcheck_sql::Value;
use mvcheck_sql::ast::{FIRST_TABLET, TableDef};

use crate::eval::CellRow;
use crate::model::tables::table::partition_of;

fn buckets(def: &TableDef) -> u64 {
    let distribution = def.olap.as_ref().and_then(|olap| olap.distribution.as_ref());
    distribution.map_or(1, |it| it.buckets.into())
}

/// A simulated engine's tablets.
pub fn tablets(def: &TableDef) -> std::ops::Range<u64> {
    let partitions = def.partitioning.as_ref().map_or(1, |it| it.names().len() as u64);
    FIRST_TABLET..FIRST_TABLET + partitions * buckets(def)
}

/// The tablet in which a simulated engine keeps the row.
pub fn tablet_of(def: &TableDef, row: &CellRow) -> u64 {
    let partition = def.partitioning.as_ref().and_then(|partitioning| {
        let own = partition_of(partitioning, &def.fields(), row)?;
        partitioning.names().iter().position(|name| *name == own)
    });
    let weight = |column: usize| match &row[column].value {
        Value::Int(int) => int.unsigned_abs(),
        Value::Text(text) => text.bytes().map(u128::from).sum(),
        _ => 0,
    };
    let hashed = def.olap.iter().flat_map(|olap| &olap.distribution).flat_map(|it| &it.columns);
    let sum: u128 = hashed.filter_map(|column| def.column_index(column)).map(weight).sum();
    let bucket = (sum % u128::from(buckets(def))) as u64;
    FIRST_TABLET + partition.unwrap_or(0) as u64 * buckets(def) + bucket
}

//! How values are kept in SQLite. A cell means something only together with its static [`Type`].
//!
//! | Type | Cell |
//! |---|---|
//! | an integer type that fits 64 signed bits | INTEGER |
//! | any other integer, or a decimal without its point | a BLOB that sorts as the number does |
//! | date, timestamp | INTEGER microseconds since 1970 |
//! | float, text, binary | REAL, TEXT, BLOB |

pub mod collation;
mod convert;
pub mod exact;
pub mod tag;

use chrono::{DateTime, NaiveDateTime, NaiveTime};
use mvcheck_sql::{Collation, ErrorKind, SqlError, Type, Value};
pub use rusqlite::types::Value as Cell;

pub use convert::{convert, is_noop};

use crate::Result;

pub type Cells = Vec<Cell>;

pub const MICROSECONDS_A_SECOND: i64 = 1_000_000;
pub const MICROSECONDS_A_DAY: i64 = 86_400 * MICROSECONDS_A_SECOND;

pub fn out_of_range() -> SqlError {
    SqlError::new(ErrorKind::Data, "value out of range").with_code(1264)
}

/// The value as a cell of this type.
pub fn encode(value: &Value, ty: Type) -> Result<Cell> {
    let text = Type::text(Collation::Binary);
    let (cell, natural) = match value {
        Value::Null => return Ok(Cell::Null),
        Value::Int(int) => (exact::wide(*int), Type::decimal(0)),
        Value::Decimal(decimal) => (exact::wide(decimal.mantissa()), Type::decimal(decimal.scale() as u8)),
        Value::Float(float) => (Cell::Real(*float), Type::Double),
        Value::Text(content) => (Cell::Text(content.to_string()), text),
        Value::Bytes(bytes) => (Cell::Blob(bytes.to_vec()), Type::Binary { length: None }),
        Value::Date(date) => (from_moment(date.and_time(NaiveTime::MIN)), Type::Date),
        Value::Timestamp(moment) => (from_moment(*moment), Type::Timestamp),
    };
    convert(cell, natural, ty)
}

pub fn decode(cell: Cell, ty: Type) -> Result<Value> {
    Ok(match (cell, ty) {
        (Cell::Null, _) => Value::Null,
        (cell, Type::Decimal { .. }) => Value::Decimal(exact::Exact::of(&cell, ty)?.to_decimal()?),
        (cell, Type::Integer { .. }) => Value::Int(exact::read(&cell)?),
        (cell, Type::Date) => Value::Date(moment(&cell)?.date()),
        (cell, Type::Timestamp | Type::Instant) => Value::Timestamp(moment(&cell)?),
        (Cell::Integer(int), _) => int.into(),
        (Cell::Real(float), _) => Value::Float(float),
        (Cell::Text(text), _) => Value::text(text),
        (Cell::Blob(bytes), _) => Value::Bytes(bytes.into()),
    })
}

pub fn from_moment(moment: NaiveDateTime) -> Cell {
    Cell::Integer(moment.and_utc().timestamp_micros())
}

pub fn moment(cell: &Cell) -> Result<NaiveDateTime> {
    let moment = DateTime::from_timestamp_micros(integer(cell)?);
    moment.map(|moment| moment.naive_utc()).ok_or_else(out_of_range)
}

pub fn integer(cell: &Cell) -> Result<i64> {
    exact::read(cell)?.try_into().map_err(|_| out_of_range())
}

/// Bytes that are equal for two lists of cells exactly when the cells are equal under their collations.
pub fn key<'a>(cells: impl IntoIterator<Item = (&'a Cell, Collation)>) -> Vec<u8> {
    let mut key = Vec::new();
    let mut push = |kind: u8, bytes: &[u8]| {
        key.push(kind);
        key.extend((bytes.len() as u32).to_be_bytes());
        key.extend(bytes);
    };
    for (cell, collation) in cells {
        match cell {
            Cell::Null => push(0, &[]),
            Cell::Integer(int) => push(1, &int.to_be_bytes()),
            // Adding zero turns -0 into 0.
            Cell::Real(float) => push(2, &(float + 0.0).to_be_bytes()),
            Cell::Text(text) => push(3, collation::canonical(text, collation).as_bytes()),
            Cell::Blob(bytes) => push(4, bytes),
        }
    }
    key
}

/// The [`key`] of a whole row, bytewise.
pub fn fingerprint(row: &[Cell]) -> Vec<u8> {
    key(row.iter().map(|cell| (cell, Collation::Binary)))
}

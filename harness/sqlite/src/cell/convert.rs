//! Bringing a cell from one type to another.

use mvcheck_sql::{ErrorKind, SqlError, TextKind, Type, Value};

use super::exact::{self, Exact};
use super::{Cell, MICROSECONDS_A_DAY, encode, integer, moment, out_of_range};
use crate::Result;

/// Whether every cell of one type is, as it stands, a cell of the other with the same value.
pub fn is_noop(from: Type, to: Type) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Type::Unknown, _) | (_, Type::Unknown) => true,
        (Type::Date | Type::Timestamp | Type::Instant, Type::Timestamp | Type::Instant)
        | (Type::Real, Type::Double) => true,
        (Type::Text { .. }, Type::Text { kind: TextKind::Lob, .. }) => true,
        (Type::Decimal { precision, scale }, Type::Decimal { precision: room, .. }) => {
            scale == to.scale() && precision <= room
        }
        _ => match (from.integer_range(), to.integer_range()) {
            (Some(from), Some(range)) => exact::is_narrow(to) && range.0 <= from.0 && from.1 <= range.1,
            _ => false,
        },
    }
}

/// Converts as storing does: numbers round, and what does not fit is a data error.
pub fn convert(cell: Cell, from: Type, to: Type) -> Result<Cell> {
    match to {
        _ if cell == Cell::Null => Ok(cell),
        Type::Unknown => Ok(cell),
        Type::Boolean | Type::Integer { .. } | Type::Decimal { .. } => to_exact(&cell, from, to)?.fit(to),
        Type::Real => finite(f64::from(to_float(&cell, from)? as f32)),
        Type::Double => finite(to_float(&cell, from)?),
        Type::Text { kind, .. } => fit_text(to_text(cell, from)?, kind),
        Type::Exotic(_) => to_text(cell, from).map(Cell::Text),
        Type::Binary { length } => {
            let bytes = match (cell, from) {
                (Cell::Blob(bytes), Type::Binary { .. }) => bytes,
                (Cell::Text(text), _) if let Some(Value::Bytes(bytes)) = Value::parse_bytea(&text) => bytes.to_vec(),
                (cell, _) => to_text(cell, from)?.into_bytes(),
            };
            if length.is_some_and(|length| bytes.len() > length as usize) { Err(too_long()) } else { Ok(bytes.into()) }
        }
        Type::Date | Type::Timestamp | Type::Instant => match cell {
            Cell::Text(text) => encode(&Value::parse_instant(&text).ok_or_else(|| unreadable(&text, "a date"))?, to),
            _ if !from.is_temporal() => ErrorKind::Data.fail("only a text can become a date"),
            _ if to != Type::Date => Ok(cell),
            _ => Ok(Cell::Integer(integer(&cell)?.div_euclid(MICROSECONDS_A_DAY) * MICROSECONDS_A_DAY)),
        },
    }
}

fn too_long() -> SqlError {
    SqlError::new(ErrorKind::Data, "data too long").with_code(1406)
}

fn unreadable(text: &str, wanted: &str) -> SqlError {
    SqlError::new(ErrorKind::Data, format!("'{text}' is not {wanted}")).with_code(1366)
}

fn finite(float: f64) -> Result<Cell> {
    if float.is_finite() { Ok(Cell::Real(float)) } else { Err(out_of_range()) }
}

fn to_exact(cell: &Cell, from: Type, to: Type) -> Result<Exact> {
    match cell {
        Cell::Real(float) if to.is_integer() => Ok(Exact { digits: float.round_ties_even() as i128, scale: 0 }),
        Cell::Real(float) => Exact::parse(&float.to_string()).ok_or_else(out_of_range),
        Cell::Text(text) if to == Type::Boolean && ["t", "f"].contains(&&**text) => {
            Ok(Exact { digits: (text == "t").into(), scale: 0 })
        }
        Cell::Text(text) => Exact::parse(text.trim()).ok_or_else(|| unreadable(text, "a number")),
        _ if from.is_exact() => Exact::of(cell, from),
        _ => ErrorKind::Data.fail("the value is not a number"),
    }
}

fn to_float(cell: &Cell, from: Type) -> Result<f64> {
    match cell {
        Cell::Real(float) => Ok(*float),
        Cell::Text(text) if !text.contains(char::is_numeric) && text.parse::<f64>().is_ok() => {
            crate::limits::cannot("hold NaN or an infinity")
        }
        Cell::Text(text) => text.trim().parse().map_err(|_| unreadable(text, "a number")),
        _ => to_exact(cell, from, Type::Double).map(Exact::to_float),
    }
}

fn to_text(cell: Cell, from: Type) -> Result<String> {
    Ok(match (cell, from) {
        (Cell::Text(text), _) => text,
        (Cell::Real(float), Type::Real) => (float as f32).to_string(),
        (Cell::Real(float), _) => float.to_string(),
        (Cell::Blob(bytes), Type::Binary { .. }) => {
            String::from_utf8(bytes).map_err(|_| SqlError::new(ErrorKind::Data, "the bytes are not UTF-8"))?
        }
        (cell, Type::Date) => moment(&cell)?.date().to_string(),
        (cell, Type::Timestamp | Type::Instant) => moment(&cell)?.to_string(),
        (cell, _) => Exact::of(&cell, from)?.to_string(),
    })
}

/// Spaces past the length are dropped in silence, as the SQL standard has it.
fn fit_text(mut text: String, kind: TextKind) -> Result<Cell> {
    if let TextKind::Char(length) | TextKind::Varchar(length) = kind {
        let content = text.trim_end_matches(' ').len();
        let length = if kind == TextKind::Char(0) { u32::MAX } else { length };
        let room = text.char_indices().nth(length as usize).map_or(text.len(), |(offset, _)| offset);
        if content > room {
            return Err(too_long());
        }
        text.truncate(if matches!(kind, TextKind::Char(_)) { content } else { room });
    }
    Ok(Cell::Text(text))
}

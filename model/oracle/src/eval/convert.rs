//! Changes of type: storing into a column, CAST, and the widening of a CASE's or a UNION's branches.

use chrono::{NaiveDateTime, Timelike};
use mvcheck_sql::meaning::{Overflow, Padding, Rounding};
use mvcheck_sql::{ErrorKind, Meaning, TextKind, Type, Value};
use rust_decimal::Decimal;

use super::number::{at_scale, to_decimal, to_float};
use super::order::moment;
use super::{Cell, Tolerance};
use crate::halt::{Halt, Modelled, must_fail, raises, unmodelled};

/// Brings a value to a type that holds it without loss.
pub(super) fn widen(cell: Cell, ty: Type) -> Cell {
    let value = match (&cell.value, ty) {
        (Value::Int(_) | Value::Decimal(_), Type::Real | Type::Double) => Value::Float(to_float(&cell.value)),
        (Value::Int(_) | Value::Decimal(_), Type::Decimal { scale: scale @ 1.., .. }) => {
            to_decimal(&cell.value).map_or_else(|| cell.value.clone(), |decimal| at_scale(decimal, scale))
        }
        (Value::Date(date), Type::Timestamp | Type::Instant) => Value::Timestamp((*date).into()),
        _ => return cell,
    };
    Cell { value, ..cell }
}

/// The value that a column of this type keeps.
pub(crate) fn store(cell: Cell, ty: Type, meaning: Meaning) -> Modelled<Cell> {
    if cell.is_null() {
        return Ok(Cell::NULL);
    }
    if let (Type::Exotic(exotic), Value::Text(text)) = (ty, &cell.value) {
        return Ok(if exotic.is_canonical(text) { cell } else { Cell::any(cell.value) });
    }
    if cell.tolerance != Tolerance::Exact {
        return unmodelled("a value that SQL leaves open is stored or cast");
    }
    let value = match (cell.value, ty) {
        (Value::Text(text), _) if ty.is_numeric() || ty.is_temporal() => {
            let read = match (ty, &*text) {
                (Type::Instant, _) => Value::parse_instant(&text),
                (Type::Date | Type::Timestamp, _) => Value::parse_temporal(&text),
                (Type::Boolean, "t" | "f" | "true" | "false") if meaning.texts_take_type => {
                    Some(text.starts_with('t').into())
                }
                // NaN and the infinities are words.
                (Type::Double, _) if meaning.texts_take_type && !text.contains(char::is_numeric) => {
                    text.parse().ok().map(Value::Float)
                }
                (Type::Real | Type::Double, _) => {
                    text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
                }
                _ => Value::parse_exact(&text),
            };
            let read = read.filter(|value| !ty.is_integer() || matches!(value, Value::Int(_)));
            return read.map_or_else(|| unmodelled("text is converted"), |value| store(value.into(), ty, meaning));
        }
        (number @ (Value::Int(_) | Value::Decimal(_) | Value::Float(_)), _) if ty.is_exact() => {
            exact(&number, ty, meaning)?
        }
        (number @ (Value::Int(_) | Value::Decimal(_) | Value::Float(_)), Type::Real) => {
            let given = to_float(&number);
            let kept = f64::from(to_float(&number) as f32);
            if !given.is_finite() {
                return unmodelled("NaN or an infinity is stored with single precision");
            } else if !kept.is_finite() || (kept == 0.0 && given != 0.0) {
                return raises("a float is out of range");
            }
            // Engines print a single-precision float to six digits.
            let is_short = kept == given && format!("{:e}", given.abs()).find('e').is_some_and(|length| length <= 7);
            return Ok(Cell::within(Value::Float(kept), if is_short { 0.0 } else { kept.abs() * 1e-5 }));
        }
        (number @ (Value::Int(_) | Value::Decimal(_) | Value::Float(_)), Type::Double) => {
            Value::Float(to_float(&number))
        }
        (value, Type::Text { kind, .. }) => text(&as_text(&value)?, kind, meaning)?,
        (Value::Text(text), Type::Binary { .. }) if meaning.texts_are_bytes => {
            return store(Value::Bytes(text.as_bytes().into()).into(), ty, meaning);
        }
        (Value::Text(text), Type::Binary { .. })
            if meaning.texts_take_type
                && let Some(bytes) = Value::parse_bytea(&text) =>
        {
            bytes
        }
        (Value::Bytes(bytes), Type::Binary { length: Some(length) }) if bytes.len() > length as usize => {
            return must_fail(ErrorKind::Data, "the bytes are too long for the column");
        }
        (bytes @ Value::Bytes(_), Type::Binary { .. }) => bytes,
        (value, Type::Date | Type::Timestamp | Type::Instant) => match moment(&value) {
            Some(moment) if !has_digits_at_most(moment, meaning.fraction_digits) => {
                return unmodelled("a fraction of a second");
            }
            Some(moment) if ty == Type::Date => Value::Date(moment.date()),
            Some(moment) => Value::Timestamp(moment),
            None => return unmodelled("a number is converted to a date"),
        },
        (value, _) => return unmodelled(format!("{value} is converted to {ty:?}")),
    };
    Ok(value.into())
}

/// Whether the fraction of its second fits in this many digits.
fn has_digits_at_most(moment: NaiveDateTime, digits: u32) -> bool {
    moment.nanosecond().is_multiple_of(10_u32.pow(9 - digits.min(9)))
}

fn exact(number: &Value, ty: Type, meaning: Meaning) -> Modelled<Value> {
    let decimal = match number {
        Value::Float(float) => {
            Decimal::from_f64_retain(*float).filter(|it| it.normalize().scale() <= ty.scale().into())
        }
        _ => to_decimal(number),
    };
    let Some(decimal) = decimal else { return unmodelled("a float is rounded to an exact type") };
    if meaning.dynamic_types && !decimal.is_integer() {
        return unmodelled("SQLite keeps a fraction whatever the column's type");
    }
    if ty == Type::NUMERIC && decimal.normalize().scale() > ty.scale().into() {
        return unmodelled(format!("a NUMERIC has more than {} digits after the point", ty.scale()));
    }
    let value = at_scale(decimal, ty.scale());
    let whole = to_decimal(&value).map_or(i128::MAX, |kept| kept.trunc().normalize().mantissa());
    let fits = match ty {
        Type::Decimal { precision, scale } => {
            10_i128.checked_pow((precision - scale).into()).is_none_or(|limit| whole.abs() < limit)
        }
        _ => ty.integer_range().is_some_and(|(least, greatest)| (least..=greatest).contains(&whole)),
    };
    match ty {
        _ if fits => Ok(value),
        Type::Boolean => unmodelled("MySQL's BOOLEAN is a small integer"),
        _ if meaning.dynamic_types => unmodelled("SQLite turns a large integer into a float"),
        _ if meaning.overflow == Overflow::Wraps => unmodelled("a number that is out of range wraps around"),
        _ => must_fail(ErrorKind::Data, format!("{number} is out of range for the column")),
    }
}

fn as_text(value: &Value) -> Modelled<String> {
    match value {
        Value::Text(text) => Ok(text.to_string()),
        Value::Int(_) | Value::Decimal(_) => Ok(value.to_string()),
        Value::Date(date) => Ok(date.to_string()),
        Value::Timestamp(moment) if has_digits_at_most(*moment, 0) => Ok(moment.to_string()),
        _ => unmodelled("each engine has its own way to print a float, bytes or a fraction of a second"),
    }
}

fn text(text: &str, kind: TextKind, meaning: Meaning) -> Modelled<Value> {
    let (length, text) = match kind {
        TextKind::UnlessNumber if TextKind::is_number(text) => {
            return unmodelled("SQLite keeps a number as one, whatever the column");
        }
        TextKind::Lob | TextKind::UnlessNumber => return Ok(Value::text(text)),
        TextKind::Char(0) => (u32::MAX, text.trim_end_matches(' ')),
        TextKind::Char(length) => match meaning.char_padding {
            Padding::Trimmed | Padding::Padded => (length, text.trim_end_matches(' ')),
            Padding::Kept => (length, text),
        },
        TextKind::Varchar(length) => (length, text),
    };
    let (kept, excess) = text.split_at(text.char_indices().nth(length as usize).map_or(text.len(), |(at, _)| at));
    if meaning.lengths_are_bytes && text.len() > length as usize {
        return unmodelled("a text has more bytes than its column, and may be cut");
    } else if meaning.drops_lengths && !excess.is_empty() {
        return unmodelled("a text is longer than its column, and the engine is not told the length");
    } else if excess.chars().any(|character| character != ' ') {
        return must_fail(ErrorKind::Data, "the text is too long for the column");
    }
    Ok(Value::text(kept))
}

/// Where storing would fail, engines variously clamp, wrap, cut or fail a CAST, so that is left open.
pub(super) fn cast(cell: Cell, from: Type, to: Type, meaning: Meaning) -> Modelled<Cell> {
    let rounding = if to.is_integer() { meaning.cast_to_integer } else { meaning.cast_to_decimal };
    let truncates = rounding == Rounding::Truncates && to != Type::Boolean && cell.error_bound() == 0.0;
    match (&cell.value, to) {
        (Value::Decimal(decimal), _) if truncates && to.is_exact() => {
            store(Value::Decimal(decimal.trunc_with_scale(to.scale().into())).into(), to, meaning)
                .map_err(|halt| Halt::Unspecified(halt.into_error()))
        }
        (Value::Float(float), Type::Integer { .. }) if truncates => {
            cast(Value::Float(float.trunc()).into(), from, Type::decimal(0), meaning)
                .and_then(|whole| cast(whole, from, to, meaning))
        }
        (_, Type::Text { kind: TextKind::UnlessNumber, .. }) => unmodelled("SQLite casts it to a number"),
        (_, Type::Text { .. }) if from == Type::Instant => unmodelled("an instant is printed with its offset"),
        (_, Type::Text { .. }) if from == Type::Boolean && !meaning.booleans_are_integers => {
            unmodelled("each engine has its own way to print a boolean")
        }
        (_, Type::Text { .. }) if matches!(from, Type::Decimal { .. }) && meaning.decimals_keep_own_scale => {
            unmodelled("each decimal has a scale of its own")
        }
        (Value::Text(text), Type::Text { kind: TextKind::Char(_), .. })
            if text.contains(' ') && meaning.char_padding != Padding::Padded =>
        {
            unmodelled("a CAST to CHAR(n) may keep trailing spaces")
        }
        (_, Type::Double) if from.is_numeric() => Ok(widen(cell, to)),
        _ => store(cell, to, meaning).map_err(|halt| Halt::Unspecified(halt.into_error())),
    }
}

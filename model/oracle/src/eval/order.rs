//! Equality and order of values.

use std::cmp::Ordering;
use std::sync::Arc;

use chrono::NaiveDateTime;
use mvcheck_sql::{Collation, Type, Value};
use rust_decimal::Decimal;
use smallvec::SmallVec;

use super::number::{one_nan, to_decimal, to_float};

/// Orders two values that are not NULL and whose types can meet.
pub(super) fn compare(a: &Value, b: &Value, collation: Collation) -> Ordering {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Text(a), Value::Text(b)) => compare_texts(a, b, collation),
        (Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
        (Value::Date(_) | Value::Timestamp(_), _) => moment(a).cmp(&moment(b)),
        _ => match (to_decimal(a), to_decimal(b)) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => {
                // As in PostgreSQL, NaN equals itself and is above every number.
                let a = to_float(a);
                let b = to_float(b);
                a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
            }
        },
    }
}

pub(crate) fn moment(value: &Value) -> Option<NaiveDateTime> {
    match value {
        Value::Date(date) => Some((*date).into()),
        Value::Timestamp(moment) => Some(*moment),
        _ => None,
    }
}

pub(super) fn fold(character: char, collation: Collation) -> char {
    match collation {
        Collation::CaseInsensitive => character.to_ascii_uppercase(),
        Collation::NoCase => character.to_ascii_lowercase(),
        Collation::PaddedBinary | Collation::Binary => character,
    }
}

fn pads(collation: Collation) -> bool {
    matches!(collation, Collation::CaseInsensitive | Collation::PaddedBinary)
}

fn compare_texts(a: &str, b: &str, collation: Collation) -> Ordering {
    let length = if pads(collation) { a.len().max(b.len()) } else { 0 };
    let weights = |text| {
        let padding = std::iter::repeat_n(b' ', length.saturating_sub(str::len(text)));
        str::bytes(text).map(move |byte| fold(byte.into(), collation)).chain(padding.map(char::from))
    };
    weights(a).cmp(weights(b))
}

/// MySQL folds accents and other alphabets' cases too, by tables that the model does not have.
pub(crate) fn folds_unknowably(value: &Value, collation: Collation) -> bool {
    let unknowable = |c: char| !c.is_ascii() && (c.is_lowercase() || c.is_uppercase() || c > '\u{ffff}');
    collation == Collation::CaseInsensitive && value.as_text().is_some_and(|text| text.chars().any(unknowable))
}

/// A value reduced so that keys are equal exactly when their values are, or are both NULL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Key {
    Null,
    Int(i128),
    Fraction(Decimal),
    Float(u64),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
    Moment(Option<NaiveDateTime>),
}

/// Most joins and groups have one key, and a large table would pay for an allocation a row.
pub(super) type KeyList = SmallVec<[Key; 1]>;

/// The key of a value that is compared as this type.
pub(crate) fn key(value: &Value, ty: Type) -> Key {
    let float = || Key::Float(one_nan(to_float(value) + 0.0).to_bits());
    match value {
        Value::Null => Key::Null,
        Value::Float(_) => float(),
        Value::Int(_) | Value::Decimal(_) if ty.is_float() => float(),
        Value::Int(int) => Key::Int(*int),
        Value::Decimal(decimal) if decimal.is_integer() => Key::Int(decimal.normalize().mantissa()),
        Value::Decimal(decimal) => Key::Fraction(*decimal),
        Value::Text(text) if ty.collation() == Collation::Binary => Key::Text(text.clone()),
        Value::Text(text) => {
            let significant = if pads(ty.collation()) { text.trim_end_matches(' ') } else { text };
            Key::Text(significant.chars().map(|c| fold(c, ty.collation())).collect::<String>().into())
        }
        Value::Bytes(bytes) => Key::Bytes(bytes.clone()),
        Value::Date(_) | Value::Timestamp(_) => Key::Moment(moment(value)),
    }
}

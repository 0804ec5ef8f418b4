//! Equality and order of values.

use std::cmp::Ordering;
use std::sync::Arc;

use chrono::NaiveDateTime;
use mvcheck_sql::ast::SortKey;
use mvcheck_sql::{Collation, Type, Value};
use rust_decimal::Decimal;

use super::number::{distance, one_nan, to_decimal, to_float};
use super::{Cell, Evaluator, Tolerance};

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

impl Evaluator<'_> {
    /// `None` if either is NULL.
    pub(super) fn compare(&self, a: &Cell, b: &Cell, collation: Collation) -> Option<Ordering> {
        if a.is_null() || b.is_null() {
            return None;
        }
        let error_bound = a.error_bound() + b.error_bound();
        if error_bound > 0.0 && distance(&a.value, &b.value) <= error_bound {
            self.mark_ambiguous("a comparison turns on rounding");
        }
        if a.value != b.value && (folds_unknowably(&a.value, collation) || folds_unknowably(&b.value, collation)) {
            self.mark_ambiguous("non-ASCII letters meet a case-insensitive collation");
        }
        if let (Value::Int(int), Value::Float(float)) | (Value::Float(float), Value::Int(int)) = (&a.value, &b.value)
            && *int as f64 == *float
            && *float as i128 != *int
            && self.meaning.dynamic_types
        {
            self.mark_ambiguous("SQLite compares an integer with a float without rounding it");
        }
        self.note_open_text(a, collation);
        self.note_open_text(b, collation);
        Some(compare(&a.value, &b.value, collation))
    }

    pub(super) fn key(&self, cell: &Cell, ty: Type) -> Key {
        if cell.error_bound() > 0.0 {
            self.mark_ambiguous("rounded numbers are grouped");
        }
        if folds_unknowably(&cell.value, ty.collation()) {
            self.mark_ambiguous("non-ASCII letters meet a case-insensitive collation");
        }
        self.note_open_text(cell, ty.collation());
        key(&cell.value, ty)
    }

    fn note_open_text(&self, cell: &Cell, collation: Collation) {
        match cell.tolerance {
            Tolerance::Spelling(own) if own != collation => {
                self.mark_ambiguous("a group's spelling is compared more strictly")
            }
            Tolerance::Any | Tolerance::Shuffled => {
                self.mark_ambiguous("a value of the engine's own choosing is compared")
            }
            _ => {}
        }
    }

    /// Orders two rows by the values of their sort keys.
    pub(super) fn compare_sorted(&self, keys: &[SortKey], a: &[Cell], b: &[Cell]) -> Ordering {
        let by_key = |(key, (a, b)): (&SortKey, (&Cell, &Cell))| match self.compare(a, b, key.expr.ty.collation()) {
            Some(order) if key.descending => order.reverse(),
            Some(order) => order,
            None if key.nulls_first.unwrap_or(self.meaning.nulls_first(key.descending)) => {
                b.is_null().cmp(&a.is_null())
            }
            None => a.is_null().cmp(&b.is_null()),
        };
        keys.iter().zip(a.iter().zip(b)).map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

//! Numbers of one kind as another.

use mvcheck_sql::Value;
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};

pub(super) fn to_float(value: &Value) -> f64 {
    match value {
        Value::Int(int) => *int as f64,
        // Going through text rounds once, as engines do.
        Value::Decimal(decimal) => decimal.to_string().parse().unwrap_or(f64::NAN),
        Value::Float(float) => *float,
        _ => f64::NAN,
    }
}

/// A NaN has many bit patterns, and values are compared by their bits.
pub(super) fn one_nan(float: f64) -> f64 {
    if float.is_nan() { f64::NAN } else { float }
}

pub(super) fn to_decimal(value: &Value) -> Option<Decimal> {
    match value {
        Value::Int(int) => Decimal::try_from_i128_with_scale(*int, 0).ok(),
        Value::Decimal(decimal) => Some(*decimal),
        _ => None,
    }
}

pub(super) fn distance(a: &Value, b: &Value) -> f64 {
    let exact = to_decimal(a).zip(to_decimal(b)).and_then(|(a, b)| a.checked_sub(b)?.to_f64());
    exact.unwrap_or_else(|| to_float(a) - to_float(b)).abs()
}

/// The decimal with exactly this scale, as far as its digits allow. A scale of 0 gives an integer.
pub(super) fn at_scale(decimal: Decimal, scale: u8) -> Value {
    let mut rounded = decimal.round_dp_with_strategy(scale.into(), RoundingStrategy::MidpointAwayFromZero);
    rounded.rescale(scale.into());
    rounded.set_sign_negative(rounded.is_sign_negative() && !rounded.is_zero());
    if scale == 0 { Value::Int(rounded.mantissa()) } else { Value::Decimal(rounded) }
}

//! Arithmetic. Integers and decimals are exact; a quotient or a float carries a bound on its error.

use mvcheck_sql::ast::BinaryOp;
use mvcheck_sql::meaning::Fault;
use mvcheck_sql::{Meaning, Type, Value};
use rust_decimal::Decimal;

use super::number::{at_scale, one_nan, to_decimal, to_float};
use super::{Cell, Tolerance};
use crate::halt::{Modelled, raises, unmodelled};

/// PostgreSQL keeps 16 significant digits of a quotient, however few of them are after the point.
const QUOTIENT_RELATIVE_ERROR: f64 = 1e-15;

fn too_many_digits<T>() -> Modelled<T> {
    unmodelled("a decimal has more than 28 digits")
}

/// `left op right`, whose type is `ty`.
pub(super) fn arithmetic(left: &Cell, op: BinaryOp, right: &Cell, ty: Type, meaning: Meaning) -> Modelled<Cell> {
    if left.is_null() || right.is_null() {
        return Ok(Cell::NULL);
    }
    if left.tolerance == Tolerance::Any || right.tolerance == Tolerance::Any {
        return unmodelled("arithmetic on a value of the engine's own choosing");
    }
    let divides = matches!(op, BinaryOp::Divide | BinaryOp::Remainder);
    let inexact = left.error_bound() + right.error_bound() > 0.0;
    if inexact && (op == BinaryOp::Remainder || (divides && to_float(&right.value).abs() <= right.error_bound())) {
        return unmodelled("a division turns on rounding");
    }
    // NaN divided by anything is NaN.
    if divides && to_float(&right.value) == 0.0 && !to_float(&left.value).is_nan() {
        if ty.is_float() && meaning.floats_divide_by_zero {
            return unmodelled("a float that is divided by zero is infinite");
        }
        return if meaning.division_by_zero == Fault::Null { Ok(Cell::NULL) } else { raises("division by zero") };
    }
    let mut result = match (&left.value, &right.value) {
        // Its values have types of their own, whatever the column or the CASE that they come from.
        (Value::Int(_) | Value::Decimal(_), Value::Int(_) | Value::Decimal(_))
            if divides && !ty.is_integer() && meaning.dynamic_types =>
        {
            return unmodelled("SQLite may divide these as integers");
        }
        _ if ty.is_float() => floats(to_float(&left.value), op, to_float(&right.value), meaning)?,
        (Value::Int(a), Value::Int(b)) if ty.is_integer() || (ty.scale() == 0 && op != BinaryOp::Divide) => {
            integers(*a, op, *b, ty)?.into()
        }
        (a, b) => match (to_decimal(a), to_decimal(b)) {
            (Some(a), Some(b)) => decimals(a, op, b, ty.scale())?,
            _ => return too_many_digits(),
        },
    };
    if inexact && [left, right].iter().any(|it| !to_float(&it.value).is_finite()) {
        return unmodelled("a rounded number meets NaN or an infinity");
    } else if inexact {
        let a = to_float(&left.value).abs();
        let b = to_float(&right.value).abs();
        let size = to_float(&result.value).abs();
        let inherited = match op {
            BinaryOp::Multiply => {
                a * right.error_bound() + b * left.error_bound() + left.error_bound() * right.error_bound()
            }
            BinaryOp::Divide => (left.error_bound() + size * right.error_bound()) / (b - right.error_bound()),
            _ => left.error_bound() + right.error_bound(),
        };
        result.tolerance = Tolerance::Within(result.error_bound() + inherited + size * f64::EPSILON);
    }
    Ok(result)
}

fn integers(a: i128, op: BinaryOp, b: i128, ty: Type) -> Modelled<Value> {
    let result = match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Subtract => a.checked_sub(b),
        BinaryOp::Multiply => a.checked_mul(b),
        BinaryOp::Divide => a.checked_div(b),
        _ => a.checked_rem(b),
    };
    result.map_or_else(too_many_digits, |int| fitting(int, ty))
}

/// The integer, if an expression of this type can hold it.
pub(super) fn fitting(int: i128, ty: Type) -> Modelled<Value> {
    match ty.integer_range() {
        Some((least, greatest)) if !(least..=greatest).contains(&int) => raises("an integer is out of range"),
        _ => Ok(Value::Int(int)),
    }
}

fn decimals(a: Decimal, op: BinaryOp, b: Decimal, scale: u8) -> Modelled<Cell> {
    let result = match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Subtract => a.checked_sub(b),
        BinaryOp::Multiply => a.checked_mul(b),
        BinaryOp::Divide => a.checked_div(b),
        _ => a.checked_rem(b),
    };
    let Some(result) = result else { return too_many_digits() };
    let value = at_scale(result, scale);
    match &value {
        _ if op == BinaryOp::Divide && result.is_integer() => Ok(value.into()),
        _ if op == BinaryOp::Divide => {
            let error_bound = 0.1_f64.powi(scale.into()) + to_float(&value).abs() * QUOTIENT_RELATIVE_ERROR;
            Ok(Cell::within(value, error_bound))
        }
        // The library drops digits of the fraction to make room, and says nothing.
        Value::Decimal(kept) if kept.scale() < scale.into() => too_many_digits(),
        _ => Ok(value.into()),
    }
}

fn floats(a: f64, op: BinaryOp, b: f64, meaning: Meaning) -> Modelled<Cell> {
    let result = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::Divide => a / b,
        _ if meaning.dynamic_types => return unmodelled("SQLite's remainder of floats"),
        _ => a % b,
    };
    if !a.is_finite() || !b.is_finite() {
        return Ok(Value::Float(one_nan(result)).into());
    } else if !result.is_finite() {
        return raises("a float is out of range");
    }
    // An engine may reorder operations, which changes nothing while every digit fits with room to spare.
    let is_short = f64::from(result as f32) == result;
    Ok(Cell::within(Value::Float(result), if is_short { 0.0 } else { result.abs() * 2.0 * f64::EPSILON }))
}

//! Exact arithmetic. A number is an `i128` of digits and a scale, which says where the point goes.

use mvcheck_sql::ast::BinaryOp;
use mvcheck_sql::{ErrorKind, SqlError, Type};
use rust_decimal::Decimal;

use super::{Cell, out_of_range};
use crate::{Result, limits};

/// Whether the type's cells are SQLite's own integers.
pub fn is_narrow(ty: Type) -> bool {
    ty.integer_range().is_some_and(|(_, greatest)| greatest <= i64::MAX.into())
}

/// Flipping the sign bit makes the bytes sort as the numbers do.
pub fn wide(digits: i128) -> Cell {
    Cell::Blob((digits ^ i128::MIN).to_be_bytes().to_vec())
}

/// The digits of a narrow or a wide cell.
pub fn read(cell: &Cell) -> Result<i128> {
    match cell {
        Cell::Integer(int) => Ok((*int).into()),
        Cell::Blob(bytes) if let Ok(bytes) = bytes.as_slice().try_into() => Ok(i128::from_be_bytes(bytes) ^ i128::MIN),
        _ => ErrorKind::Data.fail("the value is not an exact number"),
    }
}

pub fn division_by_zero() -> SqlError {
    SqlError::new(ErrorKind::Data, "division by zero").with_code(1365)
}

fn shift(digits: i128, places: u8) -> Result<i128> {
    10_i128.checked_pow(places.into()).and_then(|power| digits.checked_mul(power)).ok_or_else(out_of_range)
}

/// Rounds half away from zero.
fn rounded_quotient(dividend: i128, divisor: i128) -> i128 {
    let remainder = (dividend % divisor).unsigned_abs();
    let whole = divisor.unsigned_abs();
    let away = if remainder >= whole - remainder { dividend.signum() * divisor.signum() } else { 0 };
    dividend / divisor + away
}

#[derive(Clone, Copy, Debug)]
pub struct Exact {
    pub digits: i128,
    pub scale: u8,
}

impl Exact {
    pub fn of(cell: &Cell, ty: Type) -> Result<Self> {
        Ok(Self { digits: read(cell)?, scale: ty.scale() })
    }

    /// Reads `-12.50`. Digits beyond what any type can hold are dropped.
    pub fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let fraction = fraction.get(..fraction.len().min(38_usize.saturating_sub(whole.len())))?;
        Some(Self { digits: format!("{whole}{fraction}").parse().ok()?, scale: fraction.len() as u8 })
    }

    /// The number as a cell of an exact type: rounded to its scale, and within its range.
    pub fn fit(self, ty: Type) -> Result<Cell> {
        let digits = self.at_scale(ty.scale())?;
        if ty == Type::NUMERIC && self.scale > ty.scale() && shift(digits, self.scale - ty.scale()) != Ok(self.digits) {
            return Err(limits::exceeded(format!("{} digits after the point of a NUMERIC", ty.scale())));
        }
        let in_range = match ty {
            Type::Decimal { precision, .. } => digits.unsigned_abs() < 10_u128.saturating_pow(precision.into()),
            _ => ty.integer_range().is_some_and(|(least, greatest)| (least..=greatest).contains(&digits)),
        };
        match in_range {
            true if is_narrow(ty) => Ok(Cell::Integer(digits as i64)),
            true => Ok(wide(digits)),
            false => Err(out_of_range()),
        }
    }

    fn at_scale(self, scale: u8) -> Result<i128> {
        match scale.checked_sub(self.scale) {
            Some(0) => Ok(self.digits),
            Some(places) => shift(self.digits, places),
            None => Ok(shift(1, self.scale - scale).map_or(0, |power| rounded_quotient(self.digits, power))),
        }
    }

    pub fn to_float(self) -> f64 {
        match self.scale {
            0 => self.digits as f64,
            // Through text, so that it is rounded once.
            scale => format!("{}e-{scale}", self.digits).parse().unwrap_or(f64::NAN),
        }
    }

    /// A [`Decimal`] holds 28 digits or so. A longer number gives up the end of its fraction.
    pub fn to_decimal(self) -> Result<Decimal> {
        let at = |scale| Decimal::try_from_i128_with_scale(self.at_scale(scale).ok()?, u32::from(scale)).ok();
        (0..=self.scale).rev().find_map(at).ok_or_else(|| limits::exceeded("28 digits before the point in a result"))
    }

    pub fn floor(self) -> Result<Self> {
        Ok(Self { digits: self.digits.div_euclid(shift(1, self.scale)?), scale: 0 })
    }

    pub fn round(self) -> Result<Self> {
        Ok(Self { digits: self.at_scale(0)?, scale: 0 })
    }

    pub fn negated(self) -> Self {
        Self { digits: self.digits.saturating_neg(), ..self }
    }

    /// Applies an arithmetic operator whose result has this type.
    pub fn apply(self, op: BinaryOp, other: Self, result: Type) -> Result<Cell> {
        let scale = self.scale.max(other.scale);
        let aligned =
            |apply: fn(i128, i128) -> Option<i128>| apply(self.at_scale(scale).ok()?, other.at_scale(scale).ok()?);
        let (digits, scale) = match op {
            BinaryOp::Add => (aligned(i128::checked_add), scale),
            BinaryOp::Subtract => (aligned(i128::checked_sub), scale),
            BinaryOp::Multiply => (self.digits.checked_mul(other.digits), self.scale + other.scale),
            _ if other.digits == 0 => return Err(division_by_zero()),
            BinaryOp::Remainder => (aligned(i128::checked_rem), scale),
            _ if result.is_integer() => (aligned(i128::checked_div), 0),
            _ => {
                let dividend = self.at_scale(self.scale.max(result.scale() + other.scale)).ok();
                let divisor = other.at_scale(other.scale.max(self.scale.saturating_sub(result.scale()))).ok();
                (dividend.zip(divisor).map(|(dividend, divisor)| rounded_quotient(dividend, divisor)), result.scale())
            }
        };
        // An integer would have overflowed long before. A vendor's decimal may be wider than these.
        let overflow = || if result.is_integer() { out_of_range() } else { limits::exceeded("38 digits in a decimal") };
        Self { digits: digits.ok_or_else(overflow)?, scale }.fit(result)
    }
}

impl std::fmt::Display for Exact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scale = usize::from(self.scale);
        let digits = format!("{:0width$}", self.digits.unsigned_abs(), width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let sign = if self.digits < 0 { "-" } else { "" };
        let point = if scale > 0 { "." } else { "" };
        write!(f, "{sign}{whole}{point}{fraction}")
    }
}

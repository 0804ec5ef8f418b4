//! Arithmetic and the numeric functions.

use mvcheck_sql::ast::BinaryOp;
use mvcheck_sql::{ErrorKind, Type};

use super::{Scalar, ScalarCall};
use crate::Result;
use crate::cell::exact::{self, Exact};
use crate::cell::{Cell, out_of_range};

pub const FUNCTIONS: &[(&str, Scalar)] = &[
    ("add", |call| arithmetic(call, BinaryOp::Add)),
    ("subtract", |call| arithmetic(call, BinaryOp::Subtract)),
    ("multiply", |call| arithmetic(call, BinaryOp::Multiply)),
    ("divide", |call| arithmetic(call, BinaryOp::Divide)),
    ("remainder", |call| arithmetic(call, BinaryOp::Remainder)),
    ("negate", |call| unary(call, |x| -x, |x| Ok(x.negated()))),
    ("abs", |call| unary(call, f64::abs, |x| Ok(if x.digits < 0 { x.negated() } else { x }))),
    ("sign", |call| unary(call, sign, |x| Ok(Exact { digits: x.digits.signum(), scale: 0 }))),
    ("floor", |call| unary(call, f64::floor, Exact::floor)),
    ("ceil", |call| unary(call, f64::ceil, ceil)),
    ("truncate", |call| unary(call, f64::trunc, |x| if x.digits < 0 { ceil(x) } else { x.floor() })),
    ("round", |call| unary(call, f64::round_ties_even, Exact::round)),
    ("sqrt", |call| call.give(call.float(0)?.sqrt(), Type::Double)),
    ("comoment_of_sums", comoment_of_sums),
];

impl ScalarCall {
    fn float(&self, index: usize) -> Result<f64> {
        match self.get(index, Type::Double)? {
            Cell::Real(float) => Ok(float),
            _ => ErrorKind::Data.fail("the argument is not a number"),
        }
    }

    fn exact(&self, index: usize) -> Result<Exact> {
        let (cell, ty) = self.argument(index)?;
        Exact::of(cell, *ty)
    }

    fn is_exact(&self) -> bool {
        self.result.is_exact() && self.arguments.iter().all(|(_, ty)| ty.is_exact())
    }
}

fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

fn ceil(x: Exact) -> Result<Exact> {
    x.negated().floor().map(Exact::negated)
}

fn unary(call: &ScalarCall, float: fn(f64) -> f64, exact: fn(Exact) -> Result<Exact>) -> Result<Cell> {
    if call.is_exact() {
        exact(call.exact(0)?)?.fit(call.result)
    } else {
        call.give(float(call.float(0)?), Type::Double)
    }
}

fn arithmetic(call: &ScalarCall, op: BinaryOp) -> Result<Cell> {
    if call.is_exact() {
        return call.exact(0)?.apply(op, call.exact(1)?, call.result);
    }
    let left = call.float(0)?;
    let right = call.float(1)?;
    let result = match op {
        BinaryOp::Add => left + right,
        BinaryOp::Subtract => left - right,
        BinaryOp::Multiply => left * right,
        _ if right == 0.0 => return Err(exact::division_by_zero()),
        BinaryOp::Remainder => left % right,
        _ => left / right,
    };
    call.give(result, Type::Double)
}

/// Σ(x − x̄)(y − ȳ) from `(n, Σx, Σy, Σxy)`. The subtraction is exact, so nothing cancels.
fn comoment_of_sums(call: &ScalarCall) -> Result<Cell> {
    let count = call.exact(0)?;
    let x = call.exact(1)?;
    let y = call.exact(2)?;
    let products = call.exact(3)?;
    let terms = count.digits.checked_mul(products.digits).zip(x.digits.checked_mul(y.digits));
    let digits = terms.and_then(|(whole, part)| whole.checked_sub(part)).ok_or_else(out_of_range)?;
    call.give(Exact { digits, scale: products.scale }.to_float() / count.to_float(), Type::Double)
}

//! What a condition comes to when one expression in it, the *subject*, has a chosen value and nothing else is known.
//!
//! The constants that a subject is compared with cut its values into a few ranges, within each of which every
//! comparison comes out the same. So trying one value from each range, and NULL, tries them all.

use std::cmp::Ordering;
use std::sync::Arc;

use mvcheck_sql::ast::{BinaryOp, Expr, ExprKind, Function};
use mvcheck_sql::{Collation, Type, Value};
use rust_decimal::Decimal;

/// SQL's truth values, in the order under which AND is the lesser and OR the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    False,
    Null,
    True,
}

/// The least and the greatest that a condition may come to.
#[derive(Clone, Copy)]
pub struct Bounds(Truth, Truth);

impl Bounds {
    const ANY: Self = Self(Truth::False, Truth::True);
    const NULL: Self = Self(Truth::Null, Truth::Null);

    fn exactly(holds: bool) -> Self {
        let truth = if holds { Truth::True } else { Truth::False };
        Self(truth, truth)
    }

    fn negated(self) -> Self {
        let not = |truth| match truth {
            Truth::False => Truth::True,
            Truth::Null => Truth::Null,
            Truth::True => Truth::False,
        };
        Self(not(self.1), not(self.0))
    }

    pub fn must_hold(self) -> bool {
        self.0 == Truth::True
    }

    pub fn may_hold(self) -> bool {
        self.1 == Truth::True
    }
}

/// A literal, as it compares with a subject of some type.
#[derive(Clone, PartialEq, PartialOrd)]
pub enum Constant {
    Exact(Decimal),
    Float(f64),
    Moment { seconds: i64, nanoseconds: u32 },
    Text(Arc<str>),
}

impl Constant {
    /// `None` where the order is not certain, as under a collation that ignores case or padding.
    fn of(literal: &Expr, subject: Type) -> Option<Self> {
        Some(match (literal.as_literal()?, subject) {
            (Value::Int(int), _) if subject.is_exact() => Self::Exact(Decimal::try_from_i128_with_scale(*int, 0).ok()?),
            (Value::Decimal(decimal), _) if subject.is_exact() => Self::Exact(*decimal),
            (Value::Int(int), Type::Double) => Self::Float(i32::try_from(*int).ok()?.into()),
            (Value::Decimal(decimal), Type::Double) => Self::Float(decimal.to_string().parse().ok()?),
            (Value::Float(float), Type::Double) => Self::Float(*float),
            (Value::Date(date), _) if subject.is_temporal() => {
                Self::Moment { seconds: date.and_hms_opt(0, 0, 0)?.and_utc().timestamp(), nanoseconds: 0 }
            }
            (Value::Timestamp(moment), _) if subject.is_temporal() => {
                let moment = moment.and_utc();
                Self::Moment { seconds: moment.timestamp(), nanoseconds: moment.timestamp_subsec_nanos() }
            }
            (Value::Text(text), Type::Text { collation: Collation::Binary, .. }) => Self::Text(text.clone()),
            _ => return None,
        })
    }
}

/// A value of the subject.
pub enum Sample {
    Null,
    /// Any value but NULL.
    Present,
    /// Just below, at or just above the constant.
    Near(Constant, Ordering),
}

/// A sample from every range that the canonical conditions can tell apart.
pub fn samples<'a>(subject: &Expr, conditions: impl IntoIterator<Item = &'a Expr>) -> Vec<Sample> {
    let mut samples = Vec::new();
    for condition in conditions {
        condition.walk(&mut |expr| match comparison(expr, subject) {
            Some((_, Constant::Exact(constant))) if subject.ty.is_integer() => {
                let whole = [-1, 0, 1].map(|step| constant.floor().saturating_add(step.into()));
                samples.extend(whole.map(|whole| Sample::Near(Constant::Exact(whole), Ordering::Equal)));
            }
            Some((_, constant)) => {
                let sides = [Ordering::Less, Ordering::Equal, Ordering::Greater];
                samples.extend(sides.map(|side| Sample::Near(constant.clone(), side)));
            }
            None => {}
        });
    }
    if samples.is_empty() {
        samples.push(Sample::Present);
    }
    samples.push(Sample::Null);
    samples
}

pub fn evaluate(condition: &Expr, subject: &Expr, sample: &Sample) -> Bounds {
    let bounds = |operand| evaluate(operand, subject, sample);
    let is_null = |expr| matches!(sample, Sample::Null) && follows_null(expr, subject);
    match &condition.kind {
        ExprKind::Binary(left, op @ (BinaryOp::And | BinaryOp::Or), right) => {
            let pick = if *op == BinaryOp::And { Truth::min } else { Truth::max };
            let left = bounds(left);
            let right = bounds(right);
            Bounds(pick(left.0, right.0), pick(left.1, right.1))
        }
        ExprKind::Not(operand) => bounds(operand).negated(),
        ExprKind::IsNull(operand) if **operand == *subject || is_null(operand) => Bounds::exactly(is_null(operand)),
        _ if is_null(condition) => Bounds::NULL,
        _ => match (comparison(condition, subject), sample) {
            (Some((BinaryOp::NotDistinct, _)), Sample::Null) => Bounds::exactly(false),
            (Some((op, constant)), Sample::Near(near, side)) => {
                near.partial_cmp(&constant).map_or(Bounds::ANY, |order| Bounds::exactly(holds(op, order.then(*side))))
            }
            _ => Bounds::ANY,
        },
    }
}

/// Whether the condition drops every row in which the column is NULL.
pub fn rejects_null(condition: &Expr, column: &Expr) -> bool {
    !evaluate(condition, column, &Sample::Null).may_hold()
}

fn comparison(expr: &Expr, subject: &Expr) -> Option<(BinaryOp, Constant)> {
    match &expr.kind {
        ExprKind::Binary(left, op, right) if op.is_comparison() && **left == *subject => {
            Some((*op, Constant::of(right, subject.ty)?))
        }
        _ => None,
    }
}

fn holds(op: BinaryOp, order: Ordering) -> bool {
    match op {
        BinaryOp::Less => order.is_lt(),
        BinaryOp::LessOrEqual => order.is_le(),
        BinaryOp::Greater => order.is_gt(),
        BinaryOp::GreaterOrEqual => order.is_ge(),
        BinaryOp::NotEqual => order.is_ne(),
        _ => order.is_eq(),
    }
}

/// Whether the expression is NULL whenever the subject is.
fn follows_null(expr: &Expr, subject: &Expr) -> bool {
    expr == subject
        || match &expr.kind {
            ExprKind::Binary(_, BinaryOp::And | BinaryOp::Or | BinaryOp::NotDistinct, _)
            | ExprKind::Call(Function::Coalesce | Function::Nullif, _) => false,
            // PostgreSQL's skip a NULL.
            ExprKind::Call(Function::Greatest | Function::Least, _) => false,
            ExprKind::Between { value, .. } | ExprKind::InList(value, _) => follows_null(value, subject),
            ExprKind::Not(_)
            | ExprKind::Negate(_)
            | ExprKind::Binary(..)
            | ExprKind::Like(..)
            | ExprKind::Cast(..)
            | ExprKind::Collate(..)
            | ExprKind::AddInterval(..)
            | ExprKind::Call(..) => expr.children().into_iter().any(|child| follows_null(child, subject)),
            _ => false,
        }
}

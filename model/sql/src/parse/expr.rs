//! Converts expressions.

use rust_decimal::Decimal;
use sqlparser::ast as sp;

use super::{Parsed, Reader, ident, unsupported};
use crate::ast::{BinaryOp, ColumnRef, Expr, ExprKind, Function};
use crate::dialect::Family;
use crate::types::{TextKind, Type};
use crate::value::Value;

/// `CASE x WHEN …` copies `x` into each branch, so nested ones multiply.
const EXPRS_MAX: usize = 2_000_000;

impl Reader {
    pub(super) fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a sp::Expr>) -> Parsed<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn optional_expr(&mut self, expr: Option<&sp::Expr>) -> Parsed<Option<Expr>> {
        expr.map(|expr| self.expr(expr)).transpose()
    }

    fn boxed(&mut self, expr: &sp::Expr) -> Parsed<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    fn call<'a>(&mut self, function: Function, arguments: impl IntoIterator<Item = &'a sp::Expr>) -> Parsed<Expr> {
        Ok(Expr::call(function, self.exprs(arguments)?))
    }

    pub(super) fn expr(&mut self, source: &sp::Expr) -> Parsed<Expr> {
        self.exprs += 1;
        use sp::Expr as E;
        let is_leaf = matches!(source, E::Value(_) | E::TypedString(_) | E::Identifier(_) | E::CompoundIdentifier(_));
        self.deeper(usize::from(!is_leaf), |reader| reader.convert(source))
    }

    fn convert(&mut self, source: &sp::Expr) -> Parsed<Expr> {
        use sp::Expr as E;
        let unless = |negated: &bool, kind: ExprKind| if *negated { !Expr::from(kind) } else { kind.into() };
        Ok(match source {
            _ if mixes_comparisons(source) => {
                return unsupported("unlike comparisons without parentheses, which engines group in different ways");
            }
            E::Nested(inner) | E::UnaryOp { op: sp::UnaryOperator::Plus, expr: inner } => self.expr(inner)?,
            E::Value(value) if self.dialect.family() != Family::MySql && is_hexadecimal_integer(value) => {
                return unsupported("a hexadecimal integer");
            }
            E::Value(value) => self.literal(&value.value)?,
            E::TypedString(typed) => {
                let ty = self.data_type(&typed.data_type)?;
                typed_literal(self.literal(&typed.value.value)?, ty)
            }
            E::Prefixed { prefix, value } if prefix.value.to_ascii_lowercase().starts_with("_utf8") => {
                self.expr(value)?
            }
            E::Identifier(name) => Expr::column(ident(name)),
            E::CompoundIdentifier(parts) => match parts.as_slice() {
                [table, name] if table.value.eq_ignore_ascii_case("excluded") => excluded(ident(name)),
                [table, name] => Expr::qualified(ident(table), ident(name)),
                _ => return unsupported(source),
            },
            E::UnaryOp { op: sp::UnaryOperator::Not, expr } => !self.expr(expr)?,
            E::UnaryOp { op: sp::UnaryOperator::Minus, expr } => {
                let inner = self.expr(expr)?;
                match (&**expr, inner.as_literal()) {
                    (E::Value(_), Some(Value::Int(int))) => Expr::literal(Value::Int(-int)),
                    (E::Value(_), Some(Value::Decimal(decimal))) => Expr::literal(Value::Decimal(-*decimal)),
                    (E::Value(_), Some(Value::Float(float))) => Expr::literal(Value::Float(-float)),
                    _ => ExprKind::Negate(inner.into()).into(),
                }
            }
            E::IsNull(inner) => self.expr(inner)?.is_null(),
            E::IsNotNull(inner) => !self.expr(inner)?.is_null(),
            E::IsNotDistinctFrom(left, right) => self.expr(left)?.binary(BinaryOp::NotDistinct, self.expr(right)?),
            E::IsDistinctFrom(left, right) => !self.expr(left)?.binary(BinaryOp::NotDistinct, self.expr(right)?),
            E::BinaryOp { left, op, right } => self.binary(left, op, right)?,
            E::Between { expr, negated, low, high } => {
                let value = self.boxed(expr)?;
                let low = self.boxed(low)?;
                let high = self.boxed(high)?;
                unless(negated, ExprKind::Between { value, low, high })
            }
            E::In { expr, target: sp::InTarget::List(list), negated, global: false } => {
                unless(negated, ExprKind::InList(self.boxed(expr)?, self.exprs(list)?))
            }
            E::In { expr, target: sp::InTarget::Subquery(query), negated, global: false } => {
                unless(negated, ExprKind::InSubquery(self.boxed(expr)?, self.query(query)?.into()))
            }
            E::Like { negated, any: false, expr, pattern, escape_char: None } => {
                unless(negated, ExprKind::Like(self.boxed(expr)?, self.boxed(pattern)?))
            }
            E::Exists { subquery, negated } => unless(negated, ExprKind::Exists(self.query(subquery)?.into())),
            E::Subquery(query) => ExprKind::Subquery(self.query(query)?.into()).into(),
            E::Case { operand, conditions, else_result, .. } => {
                let before = self.exprs;
                let operand = self.optional_expr(operand.as_deref())?;
                self.exprs += (self.exprs - before) * conditions.len();
                if operand.is_some() && self.exprs > EXPRS_MAX {
                    return unsupported("a CASE that repeats so large an operand");
                }
                let mut branches = Vec::new();
                for when in conditions {
                    let mut condition = self.expr(&when.condition)?;
                    if let Some(operand) = &operand {
                        condition = operand.clone().binary(BinaryOp::Equal, condition);
                    }
                    branches.push((condition, self.expr(&when.result)?));
                }
                ExprKind::Case { branches, otherwise: self.optional_expr(else_result.as_deref())?.map(Box::new) }.into()
            }
            E::Cast {
                kind: kind @ (sp::CastKind::Cast | sp::CastKind::DoubleColon),
                expr,
                data_type,
                format: None,
            } => {
                let ty = self.data_type(data_type)?;
                // SQLite cuts off a fraction only for a type with INT in its name.
                let keeps_fraction = ty.is_integer() && !data_type.to_string().to_ascii_uppercase().contains("INT");
                if keeps_fraction && self.dialect.family() == Family::Sqlite {
                    return unsupported(format!("a CAST to {data_type}"));
                }
                let inner = self.expr(expr)?;
                match inner.as_literal().and_then(Value::as_text) {
                    // A dump gives each literal its type so.
                    Some(text) if *kind == sp::CastKind::DoubleColon && is_unbounded(ty) && !text.ends_with(' ') => {
                        inner
                    }
                    Some(_) if *kind == sp::CastKind::DoubleColon => typed_literal(inner, ty),
                    _ => inner.cast(ty),
                }
            }
            E::Collate { expr, collation } => {
                ExprKind::Collate(self.boxed(expr)?, self.collation(&collation.to_string())?).into()
            }
            E::Extract { field, expr, .. } => Self::extract(&field.to_string(), self.expr(expr)?)?,
            E::AtTimeZone { timestamp, time_zone } => self.call(Function::Timezone, [&**time_zone, timestamp])?,
            E::AnyOp { left, compare_op: sp::BinaryOperator::Eq, right, .. } => self.in_array(left, right)?,
            E::AllOp { left, compare_op: sp::BinaryOperator::NotEq, right } => !self.in_array(left, right)?,
            E::ILike { negated, any: false, expr, pattern, escape_char: None } => {
                unless(negated, self.like(expr, pattern, true)?.kind)
            }
            E::IsTrue(inner) => holds(self.expr(inner)?),
            E::IsNotTrue(inner) => !holds(self.expr(inner)?),
            E::IsFalse(inner) => holds(!self.expr(inner)?),
            E::IsNotFalse(inner) => !holds(!self.expr(inner)?),
            E::Floor { expr, field: sp::CeilFloorKind::DateTimeField(sp::DateTimeField::NoDateTime) } => {
                self.call(Function::Floor, [&**expr])?
            }
            E::Ceil { expr, field: sp::CeilFloorKind::DateTimeField(sp::DateTimeField::NoDateTime) } => {
                self.call(Function::Ceil, [&**expr])?
            }
            E::Position { expr, r#in } => self.call(Function::Instr, [&**r#in, &**expr])?,
            E::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                self.call(Function::Substr, [&**expr, &**from].into_iter().chain(substring_for.as_deref()))?
            }
            E::Trim { expr, trim_where: None, trim_what: None, trim_characters: None } => {
                self.call(Function::Trim, [&**expr])?
            }
            E::Function(function) => self.function(function)?,
            // These start with an operand, which may be long.
            E::AnyOp { compare_op, .. } => return unsupported(format!("{compare_op} ANY (…)")),
            E::AllOp { compare_op, .. } => return unsupported(format!("{compare_op} ALL (…)")),

            E::SimilarTo { .. } => return unsupported("SIMILAR TO"),
            E::RLike { .. } => return unsupported("REGEXP"),
            E::Like { escape_char: Some(_), .. } => return unsupported("LIKE … ESCAPE"),

            _ => return unsupported(source),
        })
    }

    pub(super) fn literal(&self, literal: &sp::Value) -> Parsed<Expr> {
        let value = match literal {
            sp::Value::Null => Some(Value::Null),
            sp::Value::Boolean(truth) => {
                return Ok(ExprKind::Cast(Expr::literal(*truth).into(), Type::Boolean).into());
            }
            sp::Value::SingleQuotedString(text) | sp::Value::DoubleQuotedString(text) => Some(Value::text(text)),
            sp::Value::HexStringLiteral(hex) => Value::parse_hexadecimal(hex),
            sp::Value::Number(digits, _) => {
                let has_exponent = digits.contains(['e', 'E']);
                // To PostgreSQL it is a decimal, even if it is whole.
                if has_exponent && self.dialect.family() == Family::Postgres {
                    Decimal::from_scientific(digits)
                        .ok()
                        .and_then(|it| it.checked_mul(Decimal::new(10, 1)))
                        .map(Value::Decimal)
                } else if has_exponent || (digits.contains('.') && self.dialect.family() == Family::Sqlite) {
                    digits.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
                } else {
                    Value::parse_exact(digits)
                }
            }
            _ => None,
        };
        value.map_or_else(|| unsupported(literal), |value| Ok(Expr::literal(value)))
    }

    fn like(&mut self, text: &sp::Expr, pattern: &sp::Expr, ignores_case: bool) -> Parsed<Expr> {
        let mut operand = |expr| if ignores_case { self.call(Function::Lower, [expr]) } else { self.expr(expr) };
        Ok(ExprKind::Like(operand(text)?.into(), operand(pattern)?.into()).into())
    }

    /// `x = ANY (ARRAY[…])`, which is how a dump writes `IN`.
    fn in_array(&mut self, value: &sp::Expr, array: &sp::Expr) -> Parsed<Expr> {
        match array {
            sp::Expr::Array(array) => Ok(ExprKind::InList(self.boxed(value)?, self.exprs(&array.elem)?).into()),
            sp::Expr::Nested(inner) => self.deeper(1, |reader| reader.in_array(value, inner)),
            sp::Expr::Cast { expr, data_type, .. } if data_type.to_string() == "TEXT[]" => {
                self.deeper(1, |reader| reader.in_array(value, expr))
            }
            _ => unsupported("ANY or ALL of anything but a list"),
        }
    }

    fn binary(&mut self, left: &sp::Expr, op: &sp::BinaryOperator, right: &sp::Expr) -> Parsed<Expr> {
        use sp::BinaryOperator as B;
        if matches!(op, B::Plus | B::Minus)
            && let Some(shifted) = self.shifted(left, right, *op == B::Minus)
        {
            return shifted;
        }
        let op = match op {
            B::StringConcat if self.dialect.family() != Family::MySql => {
                return self.call(Function::Concat, [left, right]);
            }
            B::PGLikeMatch => return self.like(left, right, false),
            B::PGNotLikeMatch => return Ok(!self.like(left, right, false)?),
            B::PGILikeMatch => return self.like(left, right, true),
            B::PGNotILikeMatch => return Ok(!self.like(left, right, true)?),
            B::Plus => BinaryOp::Add,
            B::Minus => BinaryOp::Subtract,
            B::Multiply => BinaryOp::Multiply,
            B::Divide => BinaryOp::Divide,
            B::Modulo => BinaryOp::Remainder,
            B::Eq => BinaryOp::Equal,
            B::NotEq => BinaryOp::NotEqual,
            B::Lt => BinaryOp::Less,
            B::LtEq => BinaryOp::LessOrEqual,
            B::Gt => BinaryOp::Greater,
            B::GtEq => BinaryOp::GreaterOrEqual,
            B::Spaceship => BinaryOp::NotDistinct,
            B::And => BinaryOp::And,
            B::Or => BinaryOp::Or,
            _ => return unsupported(format!("the operator {op}")),
        };
        Ok(self.expr(left)?.binary(op, self.expr(right)?))
    }
}

/// True if the condition is, and otherwise false.
fn holds(condition: Expr) -> Expr {
    let [yes, no] = [true, false].map(|truth| Expr::literal(truth).cast(Type::Boolean));
    ExprKind::Case { branches: vec![(condition, yes)], otherwise: Some(no.into()) }.into()
}

fn is_unbounded(ty: Type) -> bool {
    matches!(ty, Type::Text { kind: TextKind::Lob | TextKind::Char(0), .. })
}

fn mixes_comparisons(expr: &sp::Expr) -> bool {
    let is_alike = |operand: &sp::Expr| match (expr, operand) {
        (sp::Expr::BinaryOp { op, .. }, sp::Expr::BinaryOp { op: other, .. }) => op == other,
        _ => std::mem::discriminant(expr) == std::mem::discriminant(operand),
    };
    compared(expr).into_iter().any(|operand| !compared(operand).is_empty() && !is_alike(operand))
}

/// The operands at the open ends of a comparison, and none for any other expression.
fn compared(expr: &sp::Expr) -> Vec<&sp::Expr> {
    use sp::{BinaryOperator as B, Expr as E};
    match expr {
        E::BinaryOp { left, op: B::Eq | B::NotEq | B::Lt | B::LtEq | B::Gt | B::GtEq | B::Spaceship, right }
        | E::Like { expr: left, pattern: right, .. }
        | E::Between { expr: left, high: right, .. }
        | E::IsDistinctFrom(left, right)
        | E::IsNotDistinctFrom(left, right) => vec![left, right],
        E::In { expr, .. } | E::IsNull(expr) | E::IsNotNull(expr) => vec![expr],
        E::IsTrue(expr) | E::IsNotTrue(expr) | E::IsFalse(expr) | E::IsNotFalse(expr) => vec![expr],
        _ => Vec::new(),
    }
}

pub(super) fn excluded(name: crate::Name) -> Expr {
    ExprKind::Excluded(ColumnRef { table: None, name, slot: None }).into()
}

/// `DATE '2024-01-31'` and its kin.
fn typed_literal(text: Expr, ty: Type) -> Expr {
    let written = text.as_literal().and_then(Value::as_text);
    let value = match (ty, written) {
        (Type::Date, Some(text)) => Value::parse_temporal(text).filter(|value| matches!(value, Value::Date(_))),
        (Type::Timestamp, Some(text)) => {
            Value::parse_temporal(text).filter(|value| matches!(value, Value::Timestamp(_)))
        }
        (Type::Double, Some(text)) => text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float),
        (Type::Binary { .. }, Some(text)) => Value::parse_bytea(text),
        _ => None,
    };
    value.map_or_else(|| ExprKind::Cast(text.into(), ty).into(), Expr::literal)
}

/// `sqlparser` reads `0x1F` as it does `X'1F'`, which is one character longer.
fn is_hexadecimal_integer(literal: &sp::ValueWithSpan) -> bool {
    let width = literal.span.end.column.saturating_sub(literal.span.start.column);
    matches!(&literal.value, sp::Value::HexStringLiteral(digits) if width == digits.len() as u64 + 2)
}

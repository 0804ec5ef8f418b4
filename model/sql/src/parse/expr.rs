//! Converts expressions.

use rust_decimal::Decimal;
use sqlparser::ast as sp;

use super::{Parsed, Reader, ident, reject, unsupported};
use crate::ast::{
    Aggregate, AggregateFunction, BinaryOp, ColumnRef, Expr, ExprKind, Function, Interval, Window, WindowFunction,
};
use crate::dialect::Family;
use crate::types::Type;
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
                let (value, low, high) = (self.boxed(expr)?, self.boxed(low)?, self.boxed(high)?);
                unless(negated, ExprKind::Between { value, low, high })
            }
            E::In { expr, target: sp::InTarget::List(list), negated, .. } => {
                unless(negated, ExprKind::InList(self.boxed(expr)?, self.exprs(list)?))
            }
            E::In { expr, target: sp::InTarget::Subquery(query), negated, .. } => {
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
            E::Cast { kind: sp::CastKind::Cast | sp::CastKind::DoubleColon, expr, data_type, format: None } => {
                let ty = self.data_type(data_type)?;
                // SQLite cuts off a fraction only for a type with INT in its name.
                let keeps_fraction = ty.is_integer() && !data_type.to_string().to_ascii_uppercase().contains("INT");
                if keeps_fraction && self.dialect.family() == Family::Sqlite {
                    return unsupported(format!("a CAST to {data_type}"));
                }
                ExprKind::Cast(self.boxed(expr)?, ty).into()
            }
            E::Collate { expr, collation } => ExprKind::Collate(self.boxed(expr)?, self.collation(collation)?).into(),
            E::Extract { field, expr, .. } => match field.to_string().parse() {
                Ok(part @ (Function::Year | Function::Month | Function::Day | Function::Hour)) => {
                    self.call(part, [&**expr])?
                }
                _ => return unsupported(source),
            },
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
            E::ILike { .. } => return unsupported("ILIKE"),
            E::SimilarTo { .. } => return unsupported("SIMILAR TO"),
            E::RLike { .. } => return unsupported("REGEXP"),
            E::Like { escape_char: Some(_), .. } => return unsupported("LIKE … ESCAPE"),
            E::AtTimeZone { .. } => return unsupported("AT TIME ZONE"),
            E::IsTrue(_) | E::IsNotTrue(_) => return unsupported("IS [NOT] TRUE"),
            E::IsFalse(_) | E::IsNotFalse(_) => return unsupported("IS [NOT] FALSE"),
            _ => return unsupported(source),
        })
    }

    fn literal(&self, literal: &sp::Value) -> Parsed<Expr> {
        let value = match literal {
            sp::Value::Null => Some(Value::Null),
            sp::Value::Boolean(truth) => {
                return Ok(ExprKind::Cast(Expr::literal(*truth).into(), Type::Boolean).into());
            }
            sp::Value::SingleQuotedString(text) | sp::Value::DoubleQuotedString(text) => Some(Value::text(text)),
            sp::Value::HexStringLiteral(hex) => bytes_of(hex),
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

    fn binary(&mut self, left: &sp::Expr, op: &sp::BinaryOperator, right: &sp::Expr) -> Parsed<Expr> {
        use sp::BinaryOperator as B;
        if let (B::Plus | B::Minus, sp::Expr::Interval(interval)) = (op, right) {
            let Interval { count, unit } = self.interval(interval)?;
            let count = if *op == B::Minus { count.saturating_neg() } else { count };
            return Ok(ExprKind::AddInterval(self.boxed(left)?, Interval { count, unit }).into());
        }
        let op = match op {
            B::StringConcat if self.dialect.family() != Family::MySql => {
                return self.call(Function::Concat, [left, right]);
            }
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

    /// `INTERVAL 1 DAY`, `INTERVAL '1' DAY` or `INTERVAL '1 day'`.
    fn interval(&self, interval: &sp::Interval) -> Parsed<Interval> {
        let printed = interval.to_string().replace('\'', " ");
        if let ["INTERVAL", count, unit] = printed.split_whitespace().collect::<Vec<_>>()[..]
            && let (Ok(count), Ok(unit)) = (count.parse(), unit.trim_end_matches(['s', 'S']).parse())
        {
            return Ok(Interval { count, unit });
        }
        unsupported(interval)
    }

    fn function(&mut self, call: &sp::Function) -> Parsed<Expr> {
        let (arguments, distinct) = self.arguments(call)?;
        let mysql = self.dialect.family() == Family::MySql;
        let name = call.name.to_string().to_ascii_uppercase();
        let name = match name.as_str() {
            "VARIANCE" => {
                if mysql {
                    "VAR_POP"
                } else {
                    "VAR_SAMP"
                }
            }
            "STDDEV" | "STD" => {
                if mysql {
                    "STDDEV_POP"
                } else {
                    "STDDEV_SAMP"
                }
            }
            "LENGTH" => {
                if mysql {
                    "OCTET_LENGTH"
                } else {
                    "CHAR_LENGTH"
                }
            }
            other => other,
        };
        if !distinct
            && call.over.is_none()
            && let Some(inspection) = self.inspection(name, &arguments)
        {
            return Ok(Expr::inspect(inspection));
        }
        let aggregate = name.parse::<AggregateFunction>().ok();
        if let Some(over) = &call.over {
            let function = aggregate.map(WindowFunction::Aggregate).or(name.parse().ok());
            return match (function, over) {
                (Some(function), sp::WindowType::WindowSpec(spec))
                    if !distinct && spec.window_name.is_none() && spec.window_frame.is_none() =>
                {
                    let (partition_by, order_by) = (self.exprs(&spec.partition_by)?, self.sort_keys(&spec.order_by)?);
                    Ok(ExprKind::Window(Window { function, arguments, partition_by, order_by }).into())
                }
                (Some(_), sp::WindowType::WindowSpec(spec)) if spec.window_frame.is_some() => {
                    unsupported("a window frame (ROWS, RANGE or GROUPS)")
                }
                (Some(_), _) if distinct => unsupported(format!("{}(DISTINCT …) OVER", call.name)),
                (Some(_), _) => unsupported("a named window"),
                (None, _) => unsupported(format!("the window function {}", call.name)),
            };
        }
        if let Some(function) = aggregate {
            return Ok(ExprKind::Aggregate(Aggregate { function, arguments, distinct }).into());
        }
        Ok(match (name, arguments.as_slice()) {
            _ if distinct => return unsupported(format!("{}(DISTINCT …)", call.name)),
            ("VALUES", [Expr { kind: ExprKind::Column(column), .. }]) => excluded(column.name.clone()),
            ("MOD", [left, right]) => left.clone().binary(BinaryOp::Remainder, right.clone()),
            ("LOCATE", [sought, text]) => Expr::call(Function::Instr, vec![text.clone(), sought.clone()]),
            ("IF" | "IIF", [condition, then, otherwise]) => {
                let branches = vec![(condition.clone(), then.clone())];
                ExprKind::Case { branches, otherwise: Some(otherwise.clone().into()) }.into()
            }
            // Their CONCAT skips NULLs.
            ("CONCAT", _) if matches!(self.dialect.family(), Family::Sqlite | Family::Postgres) => {
                return unsupported("the function CONCAT, which skips NULLs in this dialect");
            }
            _ => Expr::call(name.parse().or_else(|_| unsupported(format!("the function {}", call.name)))?, arguments),
        })
    }

    /// The arguments, and whether they are DISTINCT.
    fn arguments(&mut self, call: &sp::Function) -> Parsed<(Vec<Expr>, bool)> {
        reject(&[
            (call.filter.is_some(), "FILTER (WHERE …)"),
            (call.null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (!call.within_group.is_empty(), "WITHIN GROUP"),
        ])?;
        let list = match &call.args {
            sp::FunctionArguments::None => return Ok((Vec::new(), false)),
            sp::FunctionArguments::List(list) => list,
            sp::FunctionArguments::Subquery(_) => return unsupported(format!("{}(SELECT …)", call.name)),
        };
        if let Some(clause) = list.clauses.first() {
            return unsupported(format!("{}(… {clause})", call.name));
        }
        let mut arguments = Vec::new();
        for argument in &list.args {
            match argument {
                sp::FunctionArg::Unnamed(sp::FunctionArgExpr::Expr(expr)) => arguments.push(self.expr(expr)?),
                sp::FunctionArg::Unnamed(sp::FunctionArgExpr::Wildcard) if list.args.len() == 1 => {}
                _ => return unsupported(format!("{}({argument})", call.name)),
            }
        }
        Ok((arguments, list.duplicate_treatment == Some(sp::DuplicateTreatment::Distinct)))
    }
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
        _ => Vec::new(),
    }
}

fn excluded(name: crate::Name) -> Expr {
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
        (Type::Binary { .. }, Some(text)) => text.strip_prefix("\\x").and_then(bytes_of),
        _ => None,
    };
    value.map_or_else(|| ExprKind::Cast(text.into(), ty).into(), Expr::literal)
}

/// `sqlparser` reads `0x1F` as it does `X'1F'`, which is one character longer.
fn is_hexadecimal_integer(literal: &sp::ValueWithSpan) -> bool {
    let width = literal.span.end.column.saturating_sub(literal.span.start.column);
    matches!(&literal.value, sp::Value::HexStringLiteral(digits) if width == digits.len() as u64 + 2)
}

fn bytes_of(hex: &str) -> Option<Value> {
    let byte = |start| u8::from_str_radix(hex.get(start..start + 2)?, 16).ok();
    (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>().map(Value::Bytes)
}

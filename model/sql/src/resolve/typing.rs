//! The type of each kind of expression, given its operands' types.

use super::limit;
use crate::ast::{
    AggregateFunction, Argument, BinaryOp, Expr, ExprKind, Function, Query, Signature, Sort, TimeUnit, WindowFunction,
};
use crate::dialect::Dialect;
use crate::error::{ErrorKind, SqlError};
use crate::meaning::{CountType, Meaning, Quotient, SumType, TruncatedType};
use crate::types::{Collation, TextKind, Type};
use crate::value::Value;

/// The collation under which resolved operands compare: an explicit COLLATE, else the strongest of theirs.
pub fn comparison_collation<'a>(operands: impl IntoIterator<Item = &'a Expr>) -> Collation {
    let rank = |operand: &Expr| (matches!(operand.kind, ExprKind::Collate(..)), operand.ty.collation());
    let texts = operands.into_iter().filter(|operand| operand.ty.is_text());
    texts.map(rank).max().map_or(Collation::Binary, |(_, collation)| collation)
}

/// The type that holds the values of both, as for the branches of a CASE or a UNION.
pub fn common_type(a: Type, b: Type) -> Result<Type, SqlError> {
    Ok(match (a, b) {
        (Type::Unknown, other) | (other, Type::Unknown) => other,
        _ if a == b => a,
        _ if a.is_integer() && b.is_integer() => match (a.is_unsigned(), b.is_unsigned()) {
            (true, true) => Type::BIGINT_UNSIGNED,
            _ if a == Type::BIGINT_UNSIGNED || b == Type::BIGINT_UNSIGNED => Type::decimal(0),
            _ => Type::BIGINT,
        },
        _ if a.is_exact() && b.is_exact() => Type::decimal(a.scale().max(b.scale())),
        _ if a.is_numeric() && b.is_numeric() => Type::Double,
        _ if a.is_char() && b.is_char() && [a, b].map(Type::collation) == [Collation::Binary; 2] => unsized_char(a),
        _ if a.is_text() && b.is_text() => Type::text(a.collation().max(b.collation())),
        (Type::Instant, other) | (other, Type::Instant) if other.is_temporal() => Type::Instant,
        _ if a.is_temporal() && b.is_temporal() => Type::Timestamp,
        (Type::Binary { .. }, Type::Binary { .. }) => Type::Binary { length: None },
        _ => {
            return limit(format!("{} would be converted implicitly to or from {}", sql_name(a), sql_name(b)));
        }
    })
}

pub(super) fn unsized_char(like: Type) -> Type {
    Type::Text { kind: TextKind::Char(0), collation: like.collation() }
}

/// The type without its length, precision or collation, which a computed value has only by inference.
fn sql_name(ty: Type) -> String {
    let printed = Dialect::default().print(&ty);
    printed.split('(').next().and_then(|name| name.split(" COLLATE").next()).unwrap_or_default().to_owned()
}

fn common_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Type, SqlError> {
    exprs.into_iter().try_fold(Type::Unknown, |ty, expr| common_type(ty, expr.ty))
}

fn require(expr: &Expr, test: fn(Type) -> bool) -> Result<Type, SqlError> {
    if expr.ty == Type::Unknown || test(expr.ty) {
        return Ok(expr.ty);
    }
    limit(format!("an operand of type {} would be converted implicitly", sql_name(expr.ty)))
}

fn require_all<'a>(exprs: impl IntoIterator<Item = &'a Expr>, test: fn(Type) -> bool) -> Result<(), SqlError> {
    exprs.into_iter().try_for_each(|expr| require(expr, test).map(drop))
}

fn require_arity(name: &dyn std::fmt::Display, (least, most): (usize, usize), given: usize) -> Result<(), SqlError> {
    if (least..=most).contains(&given) {
        return Ok(());
    }
    limit(format!("{name} is not known with {given} arguments"))
}

fn only_column(query: &Query) -> Result<Type, SqlError> {
    match query.fields().as_slice() {
        [field] => Ok(field.ty),
        fields => ErrorKind::Invalid.fail(format!("a subquery gives {} columns where one is wanted", fields.len())),
    }
}

pub(super) fn type_of(expr: &Expr, meaning: Meaning) -> Result<Type, SqlError> {
    match &expr.kind {
        ExprKind::Literal(value) => Ok(literal(value, meaning)),
        ExprKind::Column(_) | ExprKind::Excluded(_) => Ok(expr.ty),
        ExprKind::Unread(text) => limit(format!("mvcheck does not know this SQL: {text}")),
        ExprKind::Not(_) | ExprKind::Binary(_, BinaryOp::And | BinaryOp::Or, _) => {
            require_all(expr.children(), Type::is_numeric).map(|()| Type::Boolean)
        }
        ExprKind::Negate(inner) => require(inner, Type::is_numeric)
            .map(|ty| if ty.is_integer() && meaning.arithmetic_widens { Type::BIGINT } else { ty }),
        ExprKind::Binary(left, op, right) if op.is_arithmetic() => {
            Ok(arithmetic(require(left, Type::is_numeric)?, *op, require(right, Type::is_numeric)?, meaning))
        }
        ExprKind::Binary(..) | ExprKind::Between { .. } | ExprKind::InList(..) => {
            common_of(expr.children()).map(|_| Type::Boolean)
        }
        ExprKind::Like(..) => require_all(expr.children(), Type::is_text).map(|()| Type::Boolean),
        ExprKind::IsNull(_) | ExprKind::Exists(_) => Ok(Type::Boolean),
        ExprKind::InSubquery(value, query) => common_type(value.ty, only_column(query)?).map(|_| Type::Boolean),
        ExprKind::Subquery(query) => only_column(query).map(|ty| computed(ty, meaning)),
        ExprKind::Case { branches, otherwise } => {
            require_all(branches.iter().map(|(condition, _)| condition), Type::is_numeric)?;
            let ty = common_of(branches.iter().map(|(_, result)| result).chain(otherwise.as_deref()))?;
            Ok(computed(ty, meaning))
        }
        ExprKind::Cast(inner, Type::NUMERIC) if inner.ty.is_exact() => Ok(Type::decimal(inner.ty.scale())),
        ExprKind::Cast(inner, ty) if inner.ty.is_opaque() && inner.ty != *ty => {
            limit(format!("mvcheck cannot convert the type {}", sql_name(inner.ty)))
        }
        ExprKind::Cast(_, ty) => Ok(*ty),
        ExprKind::Collate(inner, collation) => require(inner, Type::is_text).map(|_| Type::text(*collation)),
        ExprKind::AddInterval(moment, interval) => {
            let whole_days = matches!(interval.unit, TimeUnit::Day | TimeUnit::Week | TimeUnit::Month | TimeUnit::Year);
            let stays_date = whole_days && meaning.date_plus_days_is_date;
            require(moment, Type::is_temporal)
                .map(|ty| if stays_date || ty == Type::Instant { ty } else { Type::Timestamp })
        }
        ExprKind::Call(function, arguments) => Ok(computed(call(*function, arguments, meaning)?, meaning)),
        ExprKind::Aggregate(call) if call.arguments.iter().any(|inner| inner.has_aggregate() || inner.has_window()) => {
            ErrorKind::Invalid.fail("an aggregate holds an aggregate or a window function")
        }
        ExprKind::Aggregate(call) => aggregate(call.function, &call.arguments, meaning),
        ExprKind::Window(_) if expr.children().into_iter().any(Expr::has_window) => {
            ErrorKind::Invalid.fail("a window function holds another")
        }
        ExprKind::Window(call) => window(call.function, &call.arguments, meaning),
    }
}

/// In SQLite only a column or a COLLATE has a collation of its own.
fn computed(ty: Type, meaning: Meaning) -> Type {
    if ty.is_text() && meaning.dynamic_types { Type::text(Collation::Binary) } else { ty }
}

fn literal(value: &Value, meaning: Meaning) -> Type {
    match value {
        Value::Null => Type::Unknown,
        Value::Int(int) if i32::try_from(*int).is_ok() => Type::INT,
        Value::Int(int) if i64::try_from(*int).is_ok() => Type::BIGINT,
        Value::Int(int) if u64::try_from(*int).is_ok() && meaning.unsigned_literals => Type::BIGINT_UNSIGNED,
        Value::Int(_) => Type::decimal(0),
        Value::Decimal(decimal) => Type::decimal(decimal.scale() as u8),
        Value::Float(_) => Type::Double,
        Value::Text(_) => Type::text(meaning.dialect.default_collation()),
        Value::Bytes(_) => Type::Binary { length: None },
        Value::Date(_) => Type::Date,
        Value::Timestamp(_) => Type::Timestamp,
    }
}

fn arithmetic(left: Type, op: BinaryOp, right: Type, meaning: Meaning) -> Type {
    if left.is_float() || right.is_float() {
        return Type::Double;
    }
    let whole = |ty: Type| ty.is_integer() || ty == Type::Unknown;
    let integers = whole(left) && whole(right);
    let quotient = meaning.quotient_of_decimals.filter(|_| !integers).unwrap_or(meaning.quotient);
    match op {
        BinaryOp::Divide if !(integers && meaning.division_truncates) => quotient.of(match quotient {
            Quotient::ScaleAtLeast(_) => left.scale().max(right.scale()),
            _ => left.scale(),
        }),
        _ if integers => {
            let unsigned = left.is_unsigned() || (right.is_unsigned() && op != BinaryOp::Remainder);
            let bits = |ty| if let Type::Integer { bits, .. } = ty { bits } else { 32 };
            Type::Integer { bits: if meaning.arithmetic_widens { 64 } else { bits(left).max(bits(right)) }, unsigned }
        }
        BinaryOp::Multiply => Type::decimal((left.scale() + right.scale()).min(Type::SCALE_MAX)),
        _ => Type::decimal(left.scale().max(right.scale())),
    }
}

fn call(function: Function, arguments: &[Expr], meaning: Meaning) -> Result<Type, SqlError> {
    use Function as F;
    require_arity(&function, function.arity(), arguments.len())?;
    let text_of = |texts: &[&Expr]| -> Result<Type, SqlError> {
        require_all(texts.iter().copied(), Type::is_text)?;
        let known = texts.iter().any(|text| text.ty.is_text());
        Ok(Type::text(if known {
            comparison_collation(texts.iter().copied())
        } else {
            meaning.dialect.default_collation()
        }))
    };
    let all: Vec<&Expr> = arguments.iter().collect();
    let widens = meaning.functions_widen;
    match function {
        F::Now => Ok(Type::Timestamp),
        F::Greatest | F::Least if meaning.greatest_widens_dates && common_of(arguments)? == Type::Date => {
            Ok(Type::Timestamp)
        }
        F::Coalesce | F::Greatest | F::Least => common_of(arguments),
        F::Round if let [number, places] = arguments => match (number.ty, places.as_literal()) {
            (Type::Integer { .. }, Some(Value::Int(0..))) if widens && !meaning.dynamic_types => Ok(number.ty),
            (ty, Some(Value::Int(places @ 0..=20))) if ty.is_exact() && !meaning.dynamic_types => {
                Ok(Type::decimal(*places as u8))
            }
            _ => limit("ROUND to places is known only for an exact number and a constant"),
        },
        F::DateDiff => {
            require_all(arguments, Type::is_temporal).map(|()| if widens { Type::BIGINT } else { Type::INT })
        }
        F::Timezone => text_of(&all[..1])
            .and(require(&arguments[1], Type::is_temporal))
            .map(|ty| if ty == Type::Timestamp { Type::Instant } else { Type::Timestamp }),
        F::DateBin => text_of(&all[..1]).and(require_all(&arguments[1..], Type::is_temporal)).map(|()| {
            let is_local = arguments[1..].iter().all(|it| it.ty != Type::Instant)
                && arguments[1..].iter().any(|it| it.ty == Type::Timestamp);
            if is_local { Type::Timestamp } else { Type::Instant }
        }),
        F::TimeBucket => text_of(&all[..1]).and(require(&arguments[1], Type::is_temporal)),
        F::Nullif => common_of(arguments).map(|_| arguments[0].ty),
        F::Sign if widens => require(&arguments[0], Type::is_numeric).map(|_| Type::BIGINT),
        F::Sign | F::Floor | F::Ceil | F::Round => require(&arguments[0], Type::is_numeric).map(|ty| match ty {
            Type::Decimal { .. } => Type::decimal(0),
            _ if !widens => Type::Double,
            _ if function == F::Round && meaning.dynamic_types => Type::Double,
            other => other,
        }),
        F::OctetLength if matches!(arguments[0].ty, Type::Binary { .. }) => Ok(Type::BIGINT),
        F::Concat => text_of(&all),
        F::DateTrunc => text_of(&all[..1]).and(require(&arguments[1], Type::is_temporal)).map(|ty| match ty {
            Type::Date if meaning.date_trunc == TruncatedType::Argument => ty,
            Type::Date if !widens => Type::Instant,
            Type::Instant => ty,
            _ => Type::Timestamp,
        }),
        _ => {
            let Signature { takes, then, gives, .. } =
                function.signature().expect("every other function has a signature");
            let sort_of =
                |argument: &Argument| if let Argument::Text(_) = argument { Sort::Text } else { Sort::Integer };
            let mut texts = Vec::new();
            for (argument, sort) in arguments.iter().zip([takes].into_iter().chain(then.iter().map(sort_of))) {
                texts.extend((sort == Sort::Text).then_some(argument));
                require(argument, test_for(sort))?;
            }
            Ok(match (gives, arguments[0].ty) {
                (Sort::Text, _) => text_of(&texts)?,
                (Sort::Number, Type::Integer { unsigned, .. }) if widens => Type::Integer { bits: 64, unsigned },
                (Sort::Number | Sort::Moment, first) => first,
                (Sort::DatePart, _) if !widens => Type::decimal(0),
                (Sort::Integer | Sort::DatePart, _) => Type::BIGINT,
                (Sort::Date, _) => Type::Date,
                (Sort::Timestamp, _) => Type::Timestamp,
            })
        }
    }
}

fn test_for(sort: Sort) -> fn(Type) -> bool {
    match sort {
        Sort::Text => Type::is_text,
        Sort::Integer | Sort::DatePart => Type::is_integer,
        Sort::Number => Type::is_numeric,
        Sort::Date | Sort::Timestamp | Sort::Moment => Type::is_temporal,
    }
}

fn aggregate(function: AggregateFunction, arguments: &[Expr], meaning: Meaning) -> Result<Type, SqlError> {
    use AggregateFunction as A;
    require_arity(&function, function.arity(), arguments.len())?;
    match function {
        A::Count if meaning.count == CountType::Unsigned => return Ok(Type::BIGINT_UNSIGNED),
        A::Count => return Ok(Type::BIGINT),
        A::StringAgg => {
            return require_all(arguments, Type::is_text)
                .map(|()| computed(Type::text(comparison_collation(arguments)), meaning));
        }
        A::Min | A::Max => return Ok(computed(arguments[0].ty, meaning)),
        _ => require_all(arguments, Type::is_numeric)?,
    }
    let ty = arguments[0].ty;
    let integer_sum = if ty == Type::BIGINT { meaning.sum_of_bigints } else { meaning.sum_of_integers };
    Ok(match function {
        _ if !ty.is_exact() => Type::Double,
        A::Sum if ty.is_integer() && integer_sum == SumType::Bigint => Type::BIGINT,
        A::Sum => Type::decimal(ty.scale()),
        A::Avg if ty.is_integer() => meaning.avg_of_integers.of(0),
        A::Avg => meaning.avg_of_decimals.of(ty.scale()),
        _ => Type::Double,
    })
}

fn window(function: WindowFunction, arguments: &[Expr], meaning: Meaning) -> Result<Type, SqlError> {
    use WindowFunction as W;
    require_arity(&function.name(), function.arity(), arguments.len())?;
    match function {
        W::RowNumber | W::Rank | W::DenseRank => Ok(Type::BIGINT),
        W::PercentRank | W::CumeDist => Ok(Type::Double),
        W::FirstValue | W::LastValue => Ok(arguments[0].ty),
        W::Lead | W::Lag => {
            require_all(arguments.get(1), Type::is_integer)?;
            common_of(arguments.iter().step_by(2))
        }
        W::Aggregate(function) => aggregate(function, arguments, meaning),
    }
}

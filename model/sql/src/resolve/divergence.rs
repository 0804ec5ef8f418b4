//! Valid SQL that engines read in different ways. It is refused, so that no result of it is judged.

use super::{limit, lowering, typing};
use crate::ast::{AggregateFunction, BinaryOp, Body, Expr, ExprKind, Function, Query, Select, SetOp};
use crate::error::SqlError;
use crate::meaning::{Meaning, Padding};
use crate::types::{Collation, Exotic, TextKind, Type};
use crate::value::Value;

const PADDING: &str = "the result depends on how CHAR(n) is padded";
const OPAQUE_KEY: &str = "mvcheck does not know which values of a type that is grouped by are equal";

/// For an expression whose operands are resolved.
pub(super) fn check_expr(expr: &mut Expr, meaning: Meaning) -> Result<(), SqlError> {
    check_padding(lowering::peers(expr).iter().map(|peer| peer.ty), meaning)?;
    let expr = &*expr;
    if let Some(ty) = compared_types(expr) {
        return limit(format!("mvcheck does not know how values of the type {} compare", meaning.dialect.show(&ty)));
    }
    let is_padded = |operand: &Expr| meaning.char_padding == Padding::Padded && operand.ty.is_char();
    let is_rounded = |part: &Expr| matches!(part.kind, ExprKind::Call(Function::Round, _));
    limit(match (&expr.kind, meaning.dynamic_types) {
        (ExprKind::Call(Function::Repeat, _), _) if meaning.repeat_gives_array => "REPEAT gives an array",
        (ExprKind::Cast(inner, ty), _) if meaning.round_keeps_scale && ty.is_text() && inner.any(&is_rounded) => {
            "ROUND keeps its argument's scale"
        }
        (ExprKind::Like(text, pattern), _) if is_padded(pattern) || (is_padded(text) && text.as_column().is_none()) => {
            PADDING
        }
        (ExprKind::Like(text, _), _) if is_padded(text) && text.ty == typing::unsized_char(text.ty) => PADDING,
        (ExprKind::Call(Function::OctetLength, texts), _) if texts.iter().any(is_padded) => PADDING,
        (ExprKind::InSubquery(value, query), _) => return check_padding([value.ty, query.fields()[0].ty], meaning),
        (ExprKind::Aggregate(_), _) if reads_only_outer_columns(expr) => "an aggregate belongs to an outer query",
        (ExprKind::Literal(Value::Int(int)), true) if i64::try_from(*int).is_err() => {
            "SQLite reads so large an integer as a float"
        }
        (ExprKind::Cast(inner, ty), true) if ty.is_text() && inner.ty.collation() == Collation::NoCase => {
            "in SQLite a collation outlasts a CAST"
        }
        (_, true) if expr.compares() && converts_digits(&expr.children()) => {
            "beside a date, SQLite reads a text of digits as a number"
        }
        _ => return Ok(()),
    })
}

/// The type whose order or equality the expression depends on, if mvcheck does not know that.
fn compared_types(expr: &Expr) -> Option<Type> {
    use BinaryOp::{Equal, NotDistinct, NotEqual};
    let is_unknown: fn(Type) -> bool = match &expr.kind {
        ExprKind::Binary(_, Equal | NotEqual | NotDistinct, _)
        | ExprKind::InList(..)
        | ExprKind::InSubquery(..)
        | ExprKind::Call(Function::Nullif, _) => Type::is_opaque,
        ExprKind::Aggregate(call) if call.function == AggregateFunction::Count && call.distinct => Type::is_opaque,
        ExprKind::Aggregate(call) if call.function != AggregateFunction::Count => has_unknown_order,
        ExprKind::Window(window) => {
            let ordered = window.order_by.iter().map(|key| &key.expr).chain(&window.arguments);
            let keys = window.partition_by.iter().map(|key| key.ty).filter(|ty| ty.is_opaque());
            return ordered.map(|key| key.ty).filter(|ty| has_unknown_order(*ty)).chain(keys).next();
        }
        ExprKind::Call(Function::Greatest | Function::Least, _) => has_unknown_order,
        _ if expr.compares() => has_unknown_order,
        _ => return None,
    };
    expr.children().iter().map(|operand| operand.ty).find(|ty| is_unknown(*ty))
}

fn has_unknown_order(ty: Type) -> bool {
    matches!(ty, Type::Exotic(exotic) if !matches!(exotic, Exotic::Time | Exotic::Uuid))
}

/// Whether a padded CHAR takes another text's type, or gives it its own, depends on that type and on their order.
fn check_padding(types: impl IntoIterator<Item = Type>, meaning: Meaning) -> Result<(), SqlError> {
    let texts = types.into_iter().filter(|ty| ty.is_text() && meaning.char_padding == Padding::Padded);
    let (padded, others): (Vec<Type>, Vec<Type>) = texts.partition(|ty| ty.is_char());
    if padded.is_empty() || others.is_empty() { Ok(()) } else { limit(PADDING) }
}

/// A sort that keeps every row, inside another query, changes no result.
pub(super) fn check_order(query: &Query, is_inner: bool) -> Result<(), SqlError> {
    let chooses = query.limit.is_some() || query.as_select().is_some_and(|select| !select.distinct_on.is_empty());
    let merges = matches!(&query.body, Body::Set { op, .. } if *op != SetOp::UnionAll);
    if (chooses || !is_inner) && query.order_by.iter().any(|key| has_unknown_order(key.expr.ty)) {
        limit("mvcheck does not know the order of a type that is sorted by")
    } else if merges && query.fields().iter().any(|field| field.ty.is_opaque()) {
        limit(OPAQUE_KEY)
    } else {
        Ok(())
    }
}

pub(super) fn check_select(select: &Select) -> Result<(), SqlError> {
    let mut keys = select.outputs().filter(|_| select.distinct).chain(&select.group_by).chain(&select.distinct_on);
    if keys.any(|key| key.ty.is_opaque()) {
        return limit(OPAQUE_KEY);
    }
    let has_groups = !select.group_by.is_empty() || select.outputs().chain(&select.having).any(Expr::has_aggregate);
    if select.having.is_some() && !has_groups {
        return limit("without groups, HAVING filters either the rows or their one group");
    }
    Ok(())
}

/// For two columns that meet in a set operation.
pub(super) fn check_merge(left: Type, right: Type, meaning: Meaning) -> Result<(), SqlError> {
    if meaning.dynamic_types && left.is_text() && right.is_text() && left.collation() < right.collation() {
        return limit("in SQLite the first branch may decide a set operation's collation");
    }
    check_padding([left, right], meaning)
}

fn reads_only_outer_columns(aggregate: &Expr) -> bool {
    let depth = |part: &Expr| Some(part.as_column()?.slot?.depth);
    aggregate.any(&|part| depth(part) > Some(0)) && !aggregate.any(&|part| depth(part) == Some(0))
}

fn converts_digits(operands: &[&Expr]) -> bool {
    operands.iter().any(|it| matches!(it.ty, Type::Text { kind: TextKind::UnlessNumber, .. }))
        && operands.iter().any(|it| it.as_literal().and_then(Value::as_text).is_some_and(TextKind::is_number))
}

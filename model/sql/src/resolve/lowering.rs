//! Rewrites what is only shorthand, so that no evaluator needs to know it. The operands are already resolved.

use super::{limit, typing};
use crate::ast::{
    AggregateFunction, BinaryOp, Body, ColumnRef, Expr, ExprKind, Function, Interval, Item, Query, Select, SetOp, Slot,
    SortKey, TimeUnit,
};
use crate::error::SqlError;
use crate::meaning::{Meaning, Padding};
use crate::types::{Collation, Exotic, Type};
use crate::value::Value;

pub(super) fn expr(expr: &mut Expr, meaning: Meaning) -> Result<(), SqlError> {
    let typed = |mut expr: Expr| -> Result<Expr, SqlError> {
        expr.ty = typing::type_of(&expr, meaning)?;
        Ok(expr)
    };
    match &mut expr.kind {
        ExprKind::Aggregate(call) => {
            let is_time = |it: &&mut Expr| it.ty.is_temporal() || it.ty == Type::Exotic(Exotic::Time);
            let adds_digits = meaning.times_are_numbers && call.function == AggregateFunction::Sum;
            for time in call.arguments.iter_mut().filter(is_time).filter(|_| adds_digits) {
                let mut digits = typed(time.clone().cast(Type::text(Collation::Binary)))?;
                for separator in ["-", " ", ":"] {
                    let arguments = vec![digits, typed(Expr::literal(separator))?, typed(Expr::literal(""))?];
                    digits = typed(Expr::call(Function::Replace, arguments))?;
                }
                *time = typed(digits.cast(Type::Decimal { precision: 20, scale: 6 }))?;
            }
            if let Some(filter) = call.filter.take() {
                let counted =
                    if call.arguments.is_empty() { typed(Expr::literal(1))? } else { call.arguments.remove(0) };
                let case = ExprKind::Case { branches: vec![(*filter, counted)], otherwise: None };
                call.arguments.insert(0, typed(case.into())?);
            }
        }
        ExprKind::Binary(later, BinaryOp::Subtract, earlier)
            if meaning.dates_count_days && [later.ty, earlier.ty] == [Type::Date; 2] =>
        {
            *expr = Expr::call(Function::DateDiff, vec![(**later).clone(), (**earlier).clone()]);
        }
        ExprKind::Binary(date, op @ (BinaryOp::Add | BinaryOp::Subtract), days)
            if meaning.dates_count_days
                && date.ty == Type::Date
                && let Some(Value::Int(days @ 0..100_000)) = days.as_literal() =>
        {
            let count = *days as i32 * if *op == BinaryOp::Add { 1 } else { -1 };
            let shifted = ExprKind::AddInterval(date.clone(), Interval { count, unit: TimeUnit::Day });
            *expr = typed(shifted.into())?.cast(Type::Date);
        }
        _ => {}
    }
    adapt_literals(expr, meaning);
    Ok(())
}

/// The operands that are brought to one type: those that are compared, or of which one is chosen.
pub(super) fn peers(expr: &mut Expr) -> Vec<&mut Expr> {
    use Function::{Coalesce, Greatest, Least, Nullif};
    if expr.compares() || matches!(expr.kind, ExprKind::Call(Coalesce | Nullif | Greatest | Least, _)) {
        return expr.children_mut();
    }
    let ExprKind::Case { branches, otherwise } = &mut expr.kind else { return Vec::new() };
    branches.iter_mut().map(|(_, result)| result).chain(otherwise.as_deref_mut()).collect()
}

/// A text literal takes the type of an enum, a UUID or a padded CHAR that it meets.
fn adapt_literals(expr: &mut Expr, meaning: Meaning) {
    let peers = peers(expr);
    let adapts = |ty: &Type| {
        matches!(ty, Type::Exotic(Exotic::Enum(_) | Exotic::Time | Exotic::Uuid))
            || (ty.is_char() && meaning.char_padding == Padding::Padded)
    };
    let Some(ty) = peers.iter().map(|peer| peer.ty).find(adapts) else { return };
    for peer in peers {
        match (peer.as_literal().and_then(Value::as_text), ty) {
            (Some(text), Type::Exotic(exotic)) if exotic.is_canonical(text) => peer.ty = ty,
            (Some(text), Type::Text { .. }) => {
                *peer = Expr { ty: typing::unsized_char(ty), ..Expr::literal(text.trim_end_matches(' ')) }
            }
            _ => {}
        }
    }
}

/// A resolved query with ROLLUP becomes one SELECT for each start of its keys.
pub(super) fn rollup(query: &mut Query, meaning: Meaning) -> Result<(), SqlError> {
    let fields = query.fields();
    let Some(select) = query.as_select().filter(|select| select.rollup) else { return Ok(()) };
    let results = || select.outputs().chain(&select.having);
    if select.distinct || !select.distinct_on.is_empty() || results().any(|it| it.has_window() || it.has_subquery()) {
        return limit("ROLLUP meets DISTINCT, a window or a subquery");
    }
    let is_within_key = |key: &Expr| select.group_by.iter().filter(|other| other.any(&|part| part == key)).count() > 1;
    if select.group_by.iter().any(|key| is_within_key(key) || !key.any(&|part| part.as_column().is_some())) {
        return limit("a key of a ROLLUP is a constant, or part of another");
    }
    let mut order_by = Vec::new();
    for key in &query.order_by {
        let Some(column) = select.outputs().position(|output| *output == key.expr) else {
            return limit("a ROLLUP is ordered by something that it does not select");
        };
        let slot = Some(Slot { depth: 0, source: 0, column });
        let kind = ExprKind::Column(ColumnRef { table: None, name: fields[column].name.clone(), slot });
        order_by.push(SortKey { expr: Expr { kind, ty: fields[column].ty }, ..*key });
    }
    let levels = (0..=select.group_by.len()).rev().map(|kept| Query::from(level(select, kept, meaning)));
    let join = |left: Query, right: Query| {
        let body = Body::Set { op: SetOp::UnionAll, left: left.into(), right: right.into(), fields: fields.clone() };
        Query { with: Vec::new(), body, order_by: Vec::new(), limit: None }
    };
    if let Some(union) = levels.reduce(join) {
        *query = Query { order_by, limit: query.limit, ..union };
    }
    Ok(())
}

/// The groups by the first keys, with NULL for the others.
fn level(select: &Select, kept: usize, meaning: Meaning) -> Select {
    let mut level = Select { rollup: false, ..select.clone() };
    let dropped = level.group_by.split_off(kept);
    let outputs =
        level.items.iter_mut().filter_map(|item| if let Item::Expr { expr, .. } = item { Some(expr) } else { None });
    outputs.chain(&mut level.having).for_each(|expr| make_null(expr, &dropped));
    if kept == 0 {
        let least = Expr { ty: Type::INT, ..Expr::literal(!meaning.rollup_totals_no_rows) };
        let has_total = Expr { ty: Type::BIGINT, ..Expr::count_rows() }.binary(BinaryOp::GreaterOrEqual, least);
        let boolean = |expr| Expr { ty: Type::Boolean, ..expr };
        level.having = Expr::all(level.having.take().into_iter().chain([boolean(has_total)])).map(boolean);
    }
    level
}

fn make_null(expr: &mut Expr, keys: &[Expr]) {
    if keys.contains(expr) {
        *expr = Expr { ty: expr.ty, ..Expr::literal(Value::Null).cast(expr.ty) };
    } else if !matches!(expr.kind, ExprKind::Aggregate(_)) {
        expr.children_mut().into_iter().for_each(|child| make_null(child, keys));
    }
}

//! Valid SQL that engines read in different ways. It is refused, so that no result of it is judged.

use super::limit;
use crate::ast::{Expr, ExprKind, Select};
use crate::dialect::Family;
use crate::error::SqlError;
use crate::meaning::Meaning;
use crate::types::{Collation, TextKind, Type};
use crate::value::Value;

/// For an expression whose operands are resolved.
pub(super) fn check_expr(expr: &Expr, meaning: Meaning) -> Result<(), SqlError> {
    limit(match (&expr.kind, meaning.dialect.family()) {
        (ExprKind::Aggregate(_), _) if reads_only_outer_columns(expr) => "an aggregate belongs to an outer query",
        (ExprKind::Literal(Value::Int(int)), Family::Sqlite) if i64::try_from(*int).is_err() => {
            "SQLite reads so large an integer as a float"
        }
        (ExprKind::Cast(inner, ty), Family::Sqlite) if ty.is_text() && inner.ty.collation() == Collation::NoCase => {
            "in SQLite a collation outlasts a CAST"
        }
        (_, Family::Sqlite) if expr.compares() && converts_digits(&expr.children()) => {
            "beside a date, SQLite reads a text of digits as a number"
        }
        _ => return Ok(()),
    })
}

pub(super) fn check_select(select: &Select) -> Result<(), SqlError> {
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
    Ok(())
}

fn reads_only_outer_columns(aggregate: &Expr) -> bool {
    let depth = |part: &Expr| Some(part.as_column()?.slot?.depth);
    aggregate.any(&|part| depth(part) > Some(0)) && !aggregate.any(&|part| depth(part) == Some(0))
}

fn converts_digits(operands: &[&Expr]) -> bool {
    operands.iter().any(|it| matches!(it.ty, Type::Text { kind: TextKind::UnlessNumber, .. }))
        && operands.iter().any(|it| it.as_literal().and_then(Value::as_text).is_some_and(TextKind::is_number))
}

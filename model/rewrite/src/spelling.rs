//! Under most collations `'a'`, `'A'` and `'a '` are equal and yet different. A view that groups by such a text, or
//! takes its distinct values, keeps one spelling of each. Only what all spellings share may be computed from it.

use mvcheck_sql::ast::{AggregateFunction, Expr, ExprKind};
use mvcheck_sql::{Collation, Type, Value};

use crate::labels::columns;

/// Whether values of this type can be equal without being the same.
pub fn has_spellings(ty: Type) -> bool {
    ty.collation() != Collation::Binary
}

/// Whether there is no text with several spellings anywhere in the expression.
pub fn cannot_matter(expr: &Expr) -> bool {
    !expr.any(&|expr| has_spellings(expr.ty) || expr.subquery().is_some())
}

/// The first of the `merged` columns whose spelling could change the expression's value.
/// The column on its own is fine: SQL leaves open which spelling stands for a group.
pub fn first_dependent<'a>(expr: &'a Expr, merged: &[Expr]) -> Option<&'a Expr> {
    if expr.subquery().is_some() {
        return columns(expr).into_iter().find(|column| merged.contains(column));
    }
    expr.children().into_iter().find_map(|child| match bare(child) {
        column if merged.contains(column) => (!only_compares(expr, child)).then_some(column),
        _ => first_dependent(child, merged),
    })
}

/// Looks through a COLLATE that names the collation which its operand has anyway.
fn bare(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Collate(operand, collation) if operand.ty.collation() == *collation => bare(operand),
        _ => expr,
    }
}

/// Whether all that the parent does with the column is to compare it, under the column's own collation.
fn only_compares(parent: &Expr, column: &Expr) -> bool {
    let same_collation = |operand: &Expr| match &operand.kind {
        ExprKind::Literal(value) => matches!(value, Value::Text(_) | Value::Null),
        _ => operand.ty.collation() == column.ty.collation(),
    };
    match &parent.kind {
        ExprKind::IsNull(_) => true,
        ExprKind::Collate(_, collation) => *collation == column.ty.collation(),
        ExprKind::Binary(_, op, _) => op.is_comparison() && parent.children().into_iter().all(same_collation),
        ExprKind::Between { .. } | ExprKind::InList(..) => parent.children().into_iter().all(same_collation),
        ExprKind::Aggregate(aggregate) => {
            matches!(aggregate.function, AggregateFunction::Count | AggregateFunction::Min | AggregateFunction::Max)
        }
        ExprKind::Window(window) => !window.arguments.contains(column),
        _ => false,
    }
}

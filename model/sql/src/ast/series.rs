//! A bulk load: many rows in one short statement.

use super::{BinaryOp, Expr, ExprKind, InsertSource};
use crate::value::Value;

/// `SELECT row FROM generate_series(1, count) AS series (i)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Series {
    pub count: usize,
    /// The only column that these may name is [`Self::NUMBER`].
    pub row: Vec<Expr>,
}

impl Series {
    pub const NUMBER: &str = "i";

    /// As a VALUES would list them, for an engine that cannot count by itself.
    pub fn rows(&self) -> impl Iterator<Item = Vec<Expr>> {
        (1..=self.count).map(|number| self.row.iter().map(|expr| at(expr, number as i128)).collect())
    }
}

/// The expression for one row. What generated loads use comes out as a literal.
fn at(expr: &Expr, number: i128) -> Expr {
    if let Some(int) = whole(expr, number) {
        return Expr::literal(Value::Int(int));
    }
    match &expr.kind {
        ExprKind::Literal(_) => return expr.clone(),
        ExprKind::Cast(inner, ty) if let Some(int) = whole(inner, number).filter(|_| ty.is_text() && ty.is_lob()) => {
            return Expr::literal(Value::text(int.to_string()));
        }
        ExprKind::Case { branches, otherwise: Some(otherwise) }
            if let [(Expr { kind: ExprKind::Binary(left, BinaryOp::Equal, right), .. }, result)] = &branches[..]
                && let Some((left, right)) = whole(left, number).zip(whole(right, number)) =>
        {
            return at(if left == right { result } else { otherwise }, number);
        }
        _ => {}
    }
    let mut expr = expr.clone();
    expr.children_mut().into_iter().for_each(|child| *child = at(child, number));
    expr
}

fn whole(expr: &Expr, number: i128) -> Option<i128> {
    match &expr.kind {
        ExprKind::Literal(value) => value.as_int(),
        ExprKind::Column(_) => Some(number),
        ExprKind::Binary(left, BinaryOp::Add, right) => whole(left, number)?.checked_add(whole(right, number)?),
        ExprKind::Binary(left, BinaryOp::Remainder, right) => whole(left, number)?.checked_rem(whole(right, number)?),
        _ => None,
    }
}

impl InsertSource {
    /// The rows as they are written: those of VALUES, or the one of a series.
    pub fn written(&self) -> &[Vec<Expr>] {
        match self {
            Self::Values(rows) => rows,
            Self::Series(series) => std::slice::from_ref(&series.row),
            Self::Query(_) => &[],
        }
    }

    pub fn written_mut(&mut self) -> &mut [Vec<Expr>] {
        match self {
            Self::Values(rows) => rows,
            Self::Series(series) => std::slice::from_mut(&mut series.row),
            Self::Query(_) => &mut [],
        }
    }

    /// 0 for a query.
    pub fn count(&self) -> usize {
        if let Self::Series(series) = self { series.count } else { self.written().len() }
    }

    /// At most this many of its first rows, as VALUES.
    pub fn first_rows(&self, count: usize) -> Self {
        match self {
            Self::Values(rows) => Self::Values(rows.iter().take(count).cloned().collect()),
            Self::Series(series) => Self::Values(series.rows().take(count).collect()),
            Self::Query(_) => self.clone(),
        }
    }
}

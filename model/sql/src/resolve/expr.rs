//! Binds the names in an expression, bottom up, and gives each node its type.

use super::query::{Resolver, bound};
use super::{divergence, limit, lowering, typing, with_stack};
use crate::ast::{ColumnRef, Expr, ExprKind, Function, Slot};
use crate::error::{ErrorKind, SqlError};
use crate::limits::EXPANDED_DEPTH_MAX;
use crate::meaning::Meaning;
use crate::types::{Collation, Exotic, Type};
use crate::value::Value;

impl Resolver<'_> {
    pub fn expr(&mut self, expr: &mut Expr) -> Result<(), SqlError> {
        match &mut expr.kind {
            ExprKind::Column(column) => *expr = self.column(column)?,
            ExprKind::Excluded(column) => {
                let resolved = self.column(&ColumnRef { table: None, ..column.clone() })?;
                column.slot = resolved.as_column().and_then(|column| column.slot);
                expr.ty = resolved.ty;
            }
            // The parser's limit does not see into CTEs and views.
            _ if self.depth > EXPANDED_DEPTH_MAX => {
                return limit(format!("expressions may nest {EXPANDED_DEPTH_MAX} deep, with CTEs and views expanded"));
            }
            _ => {
                self.depth += 1;
                for child in expr.children_mut() {
                    with_stack(|| self.expr(child))?;
                }
                if let Some(query) = expr.subquery_mut() {
                    self.query(query)?;
                }
                self.depth -= 1;
                if let ExprKind::Cast(_, ty) = &mut expr.kind
                    && let Type::Exotic(Exotic::UserDefined(named)) = ty
                    && let Some(def) = self.catalog.named_type(&named.name).filter(|def| def.checks.is_empty())
                {
                    *ty = def.column.ty;
                }
                read_temporal_literals(expr, self.meaning);
                lowering::expr(expr, self.meaning)?;
                if self.meaning.dynamic_types {
                    spell_out_left_collation(expr);
                }
                expr.ty = typing::type_of(expr, self.meaning)?;
                divergence::check_expr(expr, self.meaning)?;
            }
        }
        Ok(())
    }

    fn column(&self, wanted: &ColumnRef) -> Result<Expr, SqlError> {
        for (depth, scope) in self.scopes.iter().rev().enumerate() {
            let mut found = (scope.sources.iter().enumerate().skip(scope.first_visible))
                .filter(|(_, (label, _))| wanted.table.as_ref().is_none_or(|table| table == label))
                .filter_map(|(source, (label, fields))| {
                    let column = fields.iter().position(|field| field.name == wanted.name)?;
                    Some(bound(Some(label), &fields[column], Slot { depth, source, column }))
                });
            match (found.next(), found.next()) {
                (Some(only), None) => return Ok(only),
                (Some(_), Some(_)) => {
                    return ErrorKind::Invalid.fail(format!("column {} is ambiguous", wanted.name));
                }
                _ => {}
            }
            if depth == 0
                && wanted.table.is_none()
                && let Some((_, output)) = scope.outputs.iter().find(|(alias, _)| *alias == wanted.name)
            {
                return Ok(output.clone());
            }
        }
        Err(super::missing("column", &wanted.name))
    }
}

/// SQLite compares under the collation of a column on the left, and of whatever is on the left of an IN list.
fn spell_out_left_collation(expr: &mut Expr) {
    let is_list = matches!(expr.kind, ExprKind::InList(..));
    let meets_no_case = match &expr.kind {
        ExprKind::InSubquery(_, query) => query.fields().iter().any(|field| field.ty.collation() == Collation::NoCase),
        kind if expr.compares() || matches!(kind, ExprKind::Call(Function::Nullif, _)) => {
            let operands = expr.children();
            let is_explicit = operands.iter().any(|operand| matches!(operand.kind, ExprKind::Collate(..)));
            (is_list || !is_explicit) && typing::comparison_collation(operands) == Collation::NoCase
        }
        _ => false,
    };
    if meets_no_case
        && let Some(left) = expr.children_mut().into_iter().next()
        && left.ty.is_text()
        && left.ty.collation() == Collation::Binary
        && (left.as_column().is_some() || (is_list && !matches!(left.kind, ExprKind::Collate(..))))
    {
        let kind = ExprKind::Collate(left.clone().into(), Collation::Binary);
        *left = Expr { kind, ty: Type::text(Collation::Binary) };
    }
}

fn read_temporal_literals(expr: &mut Expr, meaning: Meaning) {
    if !expr.compares() || !expr.children().iter().any(|child| child.ty.is_temporal()) {
        return;
    }
    let drops_time =
        meaning.texts_take_type && expr.children().iter().all(|it| !matches!(it.ty, Type::Timestamp | Type::Instant));
    let read = if expr.children().iter().any(|it| it.ty == Type::Instant) {
        Value::parse_instant
    } else {
        Value::parse_temporal
    };
    for child in expr.children_mut() {
        if let Some(moment) = child.as_literal().and_then(Value::as_text).and_then(read) {
            let moment = match moment {
                Value::Timestamp(moment) if drops_time => Value::Date(moment.date()),
                moment => moment,
            };
            let ty = if matches!(moment, Value::Date(_)) { Type::Date } else { Type::Timestamp };
            *child = Expr { kind: ExprKind::Literal(moment), ty };
        }
    }
}

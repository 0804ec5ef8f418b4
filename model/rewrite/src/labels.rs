//! Inside the rewriter every source has a label of its own, and a column is known by its label and name, not its slot.
//! An expression then means the same wherever it is moved.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{ColumnRef, Expr, ExprKind, From, Query, Relation, Source};
use mvcheck_sql::{Field, Name};

/// The labels handed out so far.
#[derive(Default)]
pub struct Labels(BTreeSet<Name>);

impl Labels {
    /// The name wished for if it is free, or else that name with a number.
    pub fn fresh(&mut self, wish: &str) -> Name {
        let mut label = Name::new(wish);
        let mut number = 1;
        while !self.0.insert(label.clone()) {
            number += 1;
            label = format!("{wish}_{number}").into();
        }
        label
    }

    pub fn relabelled(&mut self, query: &Query) -> Query {
        let mut query = query.clone();
        self.relabel(&mut query, &mut Vec::new());
        query
    }

    fn relabel(&mut self, query: &mut Query, scopes: &mut Vec<Vec<Name>>) {
        for operand in query.operands_mut() {
            self.relabel(operand, scopes);
        }
        let Some(select) = query.as_select_mut() else { return };
        let sources = select.from.iter_mut().flat_map(From::sources_mut);
        let own = sources.map(|source| {
            let label = self.fresh(source.label().map_or("derived", Name::as_str));
            source.alias.insert(label).clone()
        });
        scopes.push(own.collect());
        for root in query.exprs_mut() {
            root.walk_mut(&mut |expr| {
                if let Some(subquery) = expr.subquery_mut() {
                    self.relabel(subquery, scopes);
                } else if let ExprKind::Column(column) = &mut expr.kind
                    && let Some(slot) = column.slot.take()
                {
                    column.table =
                        scopes.iter().rev().nth(slot.depth).and_then(|scope| scope.get(slot.source)).cloned();
                }
            });
        }
        scopes.pop();
    }
}

pub fn derived(label: Name, query: Query) -> Source {
    Source { fields: query.fields(), relation: Relation::Derived(query.into()), alias: Some(label) }
}

pub fn column(source: &Source, field: &Field) -> Expr {
    let column = ColumnRef { table: source.label().cloned(), name: field.name.clone(), slot: None };
    Expr { kind: ExprKind::Column(column), ty: field.ty }
}

/// The position of `expr` among the source's columns, if it is one of them.
pub fn position(source: &Source, expr: &Expr) -> Option<usize> {
    let column = expr.as_column().filter(|column| column.table.as_ref() == source.label())?;
    source.fields.iter().position(|field| field.name == column.name)
}

pub fn labels<'a>(factors: impl IntoIterator<Item = &'a From>) -> Vec<Name> {
    factors.into_iter().flat_map(From::sources).filter_map(Source::label).cloned().collect()
}

pub fn is_column_of(expr: &Expr, labels: &[Name]) -> bool {
    expr.as_column().and_then(|column| column.table.as_ref()).is_some_and(|label| labels.contains(label))
}

/// Every column in the expression, those in its subqueries included.
pub fn columns(root: &Expr) -> Vec<&Expr> {
    let mut exprs = Vec::new();
    root.walk(&mut |expr| {
        exprs.push(expr);
        exprs.extend(expr.subquery().into_iter().flat_map(Query::all_exprs));
    });
    exprs.retain(|expr| expr.as_column().is_some());
    exprs
}

pub fn reads(expr: &Expr, labels: &[Name]) -> bool {
    columns(expr).into_iter().any(|column| is_column_of(column, labels))
}

/// Visits every expression at any depth, innermost first.
pub fn walk_deep(root: &mut Expr, visit: &mut dyn FnMut(&mut Expr)) {
    root.walk_mut(&mut |expr| {
        if let Some(subquery) = expr.subquery_mut() {
            walk_query(subquery, visit);
        }
        visit(expr);
    });
}

pub fn walk_query(query: &mut Query, visit: &mut dyn FnMut(&mut Expr)) {
    for operand in query.operands_mut() {
        walk_query(operand, visit);
    }
    for root in query.exprs_mut() {
        walk_deep(root, visit);
    }
}

/// The first name that two of the fields share.
pub fn repeated(fields: &[Field]) -> Option<&Name> {
    let mut seen = BTreeSet::new();
    fields.iter().map(|field| &field.name).find(|name| !seen.insert(*name))
}

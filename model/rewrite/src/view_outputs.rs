//! The expressions that a view has stored, and how to write others in terms of them.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{Expr, ExprKind, Source};

use crate::block::Block;
use crate::conditions::canonical::EquivalenceClasses;
use crate::labels::{self, is_column_of, reads, walk_query};
use crate::{Reason, spelling};

/// What a stored value is a fact about. Each level may use those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Each base row behind the view's row, so it survives any filter, join or grouping.
    Row,
    /// The view's group as a whole.
    Group,
    /// The view's row among all the others.
    Window,
}

pub struct ViewOutputs<'a> {
    classes: &'a EquivalenceClasses,
    /// The query's sources that the view replaces.
    replaced: Vec<Name>,
    entries: Vec<StoredOutput>,
}

struct StoredOutput {
    canonical: Expr,
    column: Expr,
    level: Level,
}

/// Says what to put in an expression's place, or `None` to rebuild it from its parts.
pub type Substitution<'a> = &'a dyn Fn(&Expr) -> Result<Option<Expr>, Reason>;

impl<'a> ViewOutputs<'a> {
    /// `view` is written in the query's columns, and `source` is where its rows are read.
    pub fn new(view: &Block, source: &Source, classes: &'a EquivalenceClasses) -> Self {
        let entry = |(value, field)| StoredOutput {
            canonical: classes.canonical(value),
            column: labels::column(source, field),
            level: level(value, view, classes),
        };
        let entries = view.values().zip(&source.fields).map(entry).collect();
        Self { classes, replaced: labels::labels(&view.factors), entries }
    }

    /// The view's column that holds this expression.
    pub fn find(&self, expr: &Expr, level: Level) -> Option<Expr> {
        if !(reads(expr, &self.replaced) || expr.has_aggregate() || expr.has_window()) {
            return None;
        }
        let canonical = self.classes.canonical(expr);
        let column =
            self.entries.iter().find(|entry| entry.level <= level && entry.canonical == canonical)?.column.clone();
        // An explicit collation outranks a column's, so it must stay explicit.
        match expr.kind {
            ExprKind::Collate(_, collation) => {
                Some(Expr { kind: ExprKind::Collate(column.into(), collation), ty: expr.ty })
            }
            _ if expr.ty.is_text() && expr.any(&|expr| matches!(expr.kind, ExprKind::Collate(..))) => None,
            _ => Some(column),
        }
    }

    /// The view's column for an aggregate whose type is not known.
    pub fn find_aggregate(&self, aggregate: &Expr) -> Option<Expr> {
        let kind = self.classes.canonical(aggregate).kind;
        self.entries.iter().find(|entry| entry.canonical.kind == kind).map(|entry| entry.column.clone())
    }

    /// An expression over base rows, written over the view's.
    pub fn row(&self, expr: &Expr) -> Result<Expr, Reason> {
        self.rebuild(expr, &|expr| Ok(self.find(expr, Level::Row)))
    }

    /// Applies the rule from the top down. It fails if a column of a replaced source would be left.
    pub fn rebuild(&self, expr: &Expr, rule: Substitution<'_>) -> Result<Expr, Reason> {
        if let Some(replacement) = rule(expr)? {
            return Ok(replacement);
        }
        if is_column_of(expr, &self.replaced) {
            return Err(Reason::MissingColumn(expr.clone().into()));
        }
        let mut expr = expr.clone();
        for child in expr.children_mut() {
            *child = self.rebuild(child, rule)?;
        }
        let mut outcome = Ok(());
        if let Some(subquery) = expr.subquery_mut() {
            walk_query(subquery, &mut |inner| {
                if outcome.is_ok() && is_column_of(inner, &self.replaced) {
                    outcome = self.rebuild(inner, rule).map(|column| *inner = column);
                }
            });
        }
        outcome.map(|()| expr)
    }
}

fn level(value: &Expr, view: &Block, classes: &EquivalenceClasses) -> Level {
    let is_key = |keys: &[Expr]| keys.iter().any(|key| classes.canonical(key) == classes.canonical(value));
    match &view.keys {
        _ if value.has_window() => Level::Window,
        Some(keys) if value.has_aggregate() || !(spelling::cannot_matter(value) || is_key(keys)) => Level::Group,
        _ => Level::Row,
    }
}

//! Queries. [`resolve`](crate::resolve) says which of these forms survive resolution.

use super::{BinlogRead, Expr, ExprKind, ExternalName, Function, IncrementRead, Inspection, Spelling};
use crate::name::Name;
use crate::types::Field;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub with: Vec<(Name, Query)>,
    pub body: Body,
    pub order_by: Vec<SortKey>,
    pub limit: Option<Limit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Body {
    Select(Box<Select>),
    Set { op: SetOp, left: Box<Query>, right: Box<Query>, fields: Vec<Field> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum SetOp {
    Union,
    #[strum(to_string = "UNION ALL")]
    UnionAll,
    Intersect,
    Except,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limit {
    pub count: u64,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    /// `None` leaves it to [`Dialect::nulls_first`](crate::Dialect::nulls_first).
    pub nulls_first: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Select {
    pub hint: Option<Hint>,
    pub distinct: bool,
    /// `DISTINCT ON`: of the rows that agree in these, the first in the query's order is kept.
    pub distinct_on: Vec<Expr>,
    pub items: Vec<Item>,
    pub from: Option<From>,
    pub filter: Option<Expr>,
    pub group_by: Vec<Expr>,
    /// `GROUP BY ROLLUP`: also the groups by each shorter start of the keys.
    pub rollup: bool,
    pub having: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hint {
    /// `/*+ no_mv_rewrite */`: read the base tables.
    NoRewrite,
    /// `/*+ mv_rewrite(v) */`: use this view if it can be used, whether or not rewrite is switched on.
    Rewrite(Option<Name>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    /// `*`, or `t.*`.
    Star(Option<Name>),
    Expr {
        expr: Expr,
        alias: Option<Name>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum From {
    Source(Source),
    Join(Box<Join>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    pub left: From,
    pub kind: JoinKind,
    pub right: From,
    /// `None` is a cross join.
    pub on: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub relation: Relation,
    pub alias: Option<Name>,
    /// Set by resolution.
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    /// A table, view, log, catalog table or CTE.
    Named(TableRef),
    Derived(Box<Query>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableRef {
    /// The database, or the catalog and the database.
    pub qualifiers: Vec<Name>,
    pub name: Name,
    /// `PARTITION (p0, …)`; empty for all of them.
    pub partitions: Vec<Name>,
    /// `None` reads the rows of the relation that has this name.
    pub access: Option<Access>,
}

/// A source that is not simply a relation's rows. Its columns come from
/// [`Catalog::accessed_fields`](crate::Catalog::accessed_fields), and a query that has one is never rewritten.
/// A view of either kind may hold only `External`; the others are `Refused` there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Binlog(BinlogRead),
    Increments(IncrementRead),
    /// The reference's name is only a label.
    External(ExternalName),
    /// One row that holds a function's result; see [`Expr::inspect`]. The reference's name is only a label.
    Inspect(Inspection),
}

impl TableRef {
    pub fn new(name: Name) -> Self {
        Self { qualifiers: Vec::new(), name, partitions: Vec::new(), access: None }
    }

    /// Whether its name is that of one of the database's own relations, or of a CTE.
    pub fn is_local(&self) -> bool {
        !matches!(self.access, Some(Access::External(_) | Access::Inspect(_)))
    }
}

impl std::convert::From<Select> for Query {
    fn from(select: Select) -> Self {
        Self { with: Vec::new(), body: Body::Select(select.into()), order_by: Vec::new(), limit: None }
    }
}

impl std::convert::From<Expr> for Item {
    fn from(expr: Expr) -> Self {
        Self::Expr { expr, alias: None }
    }
}

impl std::convert::From<Expr> for SortKey {
    fn from(expr: Expr) -> Self {
        Self { expr, descending: false, nulls_first: None }
    }
}

impl Query {
    /// `SELECT * FROM name`.
    pub fn star(name: Name) -> Self {
        Select { items: vec![Item::Star(None)], from: Some(From::table(name, None)), ..Select::default() }.into()
    }

    pub fn set(self, op: SetOp, right: Self) -> Self {
        let body = Body::Set { op, left: self.into(), right: right.into(), fields: Vec::new() };
        Self { with: Vec::new(), body, order_by: Vec::new(), limit: None }
    }

    pub fn as_select(&self) -> Option<&Select> {
        match &self.body {
            Body::Select(select) => Some(select),
            Body::Set { .. } => None,
        }
    }

    pub fn as_select_mut(&mut self) -> Option<&mut Select> {
        match &mut self.body {
            Body::Select(select) => Some(select),
            Body::Set { .. } => None,
        }
    }

    /// The leftmost SELECT, which names the columns and carries the hint.
    pub fn first_select(&self) -> &Select {
        match &self.body {
            Body::Select(select) => select,
            Body::Set { left, .. } => left.first_select(),
        }
    }

    pub fn first_select_mut(&mut self) -> &mut Select {
        match &mut self.body {
            Body::Select(select) => select,
            Body::Set { left, .. } => left.first_select_mut(),
        }
    }

    /// The output columns of a resolved query.
    pub fn fields(&self) -> Vec<Field> {
        match &self.body {
            Body::Set { fields, .. } => fields.clone(),
            Body::Select(select) => {
                let field = |item: &Item| match item {
                    Item::Expr { expr, alias: Some(name) } => Some(Field { name: name.clone(), ty: expr.ty }),
                    _ => None,
                };
                select.items.iter().filter_map(field).collect()
            }
        }
    }

    /// The first output that truncates a column to a unit of time: its position, and the unit.
    pub fn time_bucket(&self) -> Option<(usize, &str)> {
        self.as_select()?.outputs().enumerate().find_map(|(position, output)| match &output.kind {
            ExprKind::Call(Function::DateTrunc, arguments) if arguments.get(1)?.as_column().is_some() => {
                Some((position, arguments[0].as_literal()?.as_text()?))
            }
            ExprKind::Call(Function::TimeBucket, arguments) if arguments.get(1)?.as_column().is_some() => {
                Some((position, arguments[0].as_literal()?.as_text()?.strip_prefix("1 ")?.trim_end_matches('s')))
            }
            _ => None,
        })
    }

    /// Whether the query is a SELECT whose rows are groups.
    pub fn is_grouped(&self) -> bool {
        self.as_select()
            .is_some_and(|select| select.is_grouped() || self.order_by.iter().any(|key| key.expr.has_aggregate()))
    }
}

impl Select {
    /// The select list's expressions, leaving out any `*`.
    pub fn outputs(&self) -> impl Iterator<Item = &Expr> {
        self.items.iter().filter_map(|item| match item {
            Item::Expr { expr, .. } => Some(expr),
            Item::Star(_) => None,
        })
    }

    pub fn is_grouped(&self) -> bool {
        !self.group_by.is_empty() || self.having.is_some() || self.outputs().any(Expr::has_aggregate)
    }

    /// The columns that its joins' conditions read.
    pub fn join_keys(&self) -> Vec<&Expr> {
        let mut keys = Vec::new();
        for condition in self.from.iter().flat_map(From::conditions) {
            condition.walk(&mut |expr| keys.extend(expr.as_column().map(|_| expr)));
        }
        keys
    }

    /// The columns of its own sources that an EXISTS in its WHERE names with their qualifiers.
    pub fn exists_keys(&self) -> Vec<&Expr> {
        let is_own = |expr: &&Expr| {
            let table = expr.as_column().and_then(|column| column.table.as_ref());
            table.is_some() && self.sources().iter().any(|source| source.label() == table)
        };
        let mut keys = Vec::new();
        if let Some(filter) = &self.filter {
            filter.walk(&mut |expr| {
                if let ExprKind::Exists(query) = &expr.kind {
                    keys.extend(query.all_exprs().into_iter().filter(is_own));
                }
            });
        }
        keys
    }

    pub fn sources(&self) -> Vec<&Source> {
        self.from.as_ref().map(From::sources).unwrap_or_default()
    }
}

impl From {
    pub fn table(name: Name, alias: Option<Name>) -> Self {
        let table = TableRef::new(name);
        Self::Source(Source { relation: Relation::Named(table), alias, fields: Vec::new() })
    }

    pub fn derived(query: Query, alias: Name) -> Self {
        Self::Source(Source { relation: Relation::Derived(query.into()), alias: Some(alias), fields: Vec::new() })
    }

    pub fn join(self, kind: JoinKind, right: Self, on: Option<Expr>) -> Self {
        Self::Join(Join { left: self, kind, right, on }.into())
    }

    /// The tables and derived tables, from the left.
    pub fn sources(&self) -> Vec<&Source> {
        match self {
            Self::Source(source) => vec![source],
            Self::Join(join) => [join.left.sources(), join.right.sources()].concat(),
        }
    }

    pub fn sources_mut(&mut self) -> Vec<&mut Source> {
        match self {
            Self::Source(source) => vec![source],
            Self::Join(join) => join.left.sources_mut().into_iter().chain(join.right.sources_mut()).collect(),
        }
    }

    /// Every join, inner ones first.
    pub fn joins(&self) -> Vec<&Join> {
        match self {
            Self::Source(_) => Vec::new(),
            Self::Join(join) => [join.left.joins(), join.right.joins(), vec![join]].concat(),
        }
    }
}

impl Source {
    pub fn table(&self) -> Option<&TableRef> {
        match &self.relation {
            Relation::Named(table) => Some(table),
            Relation::Derived(_) => None,
        }
    }

    /// How many of its resolved columns `*` stands for: all but the system columns of `@incr`.
    pub(crate) fn columns_behind_star(&self) -> usize {
        let is_increments = self.table().is_some_and(|table| matches!(table.access, Some(Access::Increments(_))));
        self.fields.len() - if is_increments { Spelling::default().record_fields().len() } else { 0 }
    }

    /// The name by which columns refer to this source.
    pub fn label(&self) -> Option<&Name> {
        self.alias.as_ref().or(self.table().map(|table| &table.name))
    }
}

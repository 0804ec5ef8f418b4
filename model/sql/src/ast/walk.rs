//! Walking expressions and queries.

use super::{Assignment, Body, Expr, ExprKind, From, Insert, Item, OnConflict, Query, Relation, Statement, TableRef};
use crate::name::Name;

/// Writes a traversal once for `&` and once for `&mut`.
macro_rules! traversals {
    ($children:ident, $results:ident, $subquery:ident, $conditions:ident, $exprs:ident, $queries:ident, $sources:ident, $iter:ident
        $(, $mut:tt)?) => {
        impl Expr {
            /// The expressions directly inside this one. A subquery's are not among them.
            pub fn $children(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                match &$($mut)? self.kind {
                    ExprKind::Literal(_)
                    | ExprKind::Column(_)
                    | ExprKind::Excluded(_)
                    | ExprKind::Unread(_)
                    | ExprKind::Subquery(_)
                    | ExprKind::Exists(_) => Vec::new(),
                    ExprKind::Not(inner)
                    | ExprKind::Negate(inner)
                    | ExprKind::IsNull(inner)
                    | ExprKind::Cast(inner, _)
                    | ExprKind::Collate(inner, _)
                    | ExprKind::AddInterval(inner, _)
                    | ExprKind::InSubquery(inner, _) => vec![inner],
                    ExprKind::Binary(left, _, right) | ExprKind::Like(left, right) => vec![left, right],
                    ExprKind::Between { value, low, high } => vec![value, low, high],
                    ExprKind::InList(value, list) => [&$($mut)? **value].into_iter().chain(list).collect(),
                    ExprKind::Case { branches, otherwise } => branches
                        .$iter()
                        .flat_map(|(condition, result)| [condition, result])
                        .chain(otherwise.$iter().map(|result| &$($mut)? **result))
                        .collect(),
                    ExprKind::Call(_, arguments) => arguments.$iter().collect(),
                    ExprKind::Aggregate(aggregate) => (aggregate.arguments.$iter())
                        .chain(aggregate.filter.$iter().map(|filter| &$($mut)? **filter))
                        .chain(aggregate.order_by.$iter().map(|key| &$($mut)? key.expr))
                        .collect(),
                    ExprKind::Window(window) => (window.arguments.$iter())
                        .chain(window.partition_by.$iter())
                        .chain(window.order_by.$iter().map(|key| &$($mut)? key.expr))
                        .collect(),
                }
            }

            /// What a CASE chooses among, or else the expression itself.
            pub fn $results(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                match self {
                    Expr { kind: ExprKind::Case { branches, otherwise }, .. } => (branches.$iter())
                        .map(|(_, result)| result)
                        .chain(otherwise.$iter().map(|result| &$($mut)? **result))
                        .collect(),
                    other => vec![other],
                }
            }

            /// The query of a subquery, EXISTS or IN expression.
            pub fn $subquery(&$($mut)? self) -> Option<&$($mut)? Query> {
                match &$($mut)? self.kind {
                    ExprKind::Subquery(query) | ExprKind::Exists(query) | ExprKind::InSubquery(_, query) => Some(query),
                    _ => None,
                }
            }
        }

        impl From {
            /// Every ON condition.
            pub fn $conditions(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                let Self::Join(join) = self else { return Vec::new() };
                let inner = join.left.$conditions().into_iter().chain(join.right.$conditions());
                inner.chain(join.on.$iter()).collect()
            }
        }

        impl Query {
            /// The outermost expressions of this query's own clauses, not those of the queries inside it.
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                let mut exprs = Vec::new();
                if let Body::Select(select) = &$($mut)? self.body {
                    exprs.extend(select.items.$iter().filter_map(|item| match item {
                        Item::Expr { expr, .. } => Some(expr),
                        Item::Star(_) => None,
                    }));
                    exprs.extend(select.from.$iter().flat_map(From::$conditions));
                    exprs.extend(select.filter.$iter().chain(select.group_by.$iter()).chain(select.having.$iter()));
                    exprs.extend(select.distinct_on.$iter());
                }
                exprs.extend(self.order_by.$iter().map(|key| &$($mut)? key.expr));
                exprs
            }

            /// The CTEs, set operands and derived tables directly inside this query.
            pub fn $queries(&$($mut)? self) -> Vec<&$($mut)? Query> {
                let mut queries: Vec<_> = self.with.$iter().map(|(_, query)| query).collect();
                match &$($mut)? self.body {
                    Body::Set { left, right, .. } => queries.extend([&$($mut)? **left, &$($mut)? **right]),
                    Body::Select(select) => {
                        for source in select.from.$iter().flat_map(From::$sources) {
                            if let Relation::Derived(query) = &$($mut)? source.relation {
                                queries.push(query);
                            }
                        }
                    }
                }
                queries
            }
        }
    };
}

traversals!(children, results, subquery, conditions, exprs, operands, sources, iter);
traversals!(
    children_mut,
    results_mut,
    subquery_mut,
    conditions_mut,
    exprs_mut,
    operands_mut,
    sources_mut,
    iter_mut,
    mut
);

impl Expr {
    /// Whether this expression, or one inside it but outside any subquery, passes the test.
    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    /// Visits this expression and then those inside it, without entering subqueries.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        for child in self.children() {
            child.walk(visit);
        }
    }

    /// Visits the expressions inside this one and then itself, without entering subqueries.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        for child in self.children_mut() {
            child.walk_mut(visit);
        }
        visit(self);
    }
}

impl Query {
    /// This query and every query inside it, subqueries included, outermost first.
    pub fn all_queries(&self) -> Vec<&Query> {
        let mut queries = vec![self];
        let mut next = 0;
        while let Some(&query) = queries.get(next) {
            queries.extend(query.operands());
            for root in query.exprs() {
                root.walk(&mut |expr| queries.extend(expr.subquery()));
            }
            next += 1;
        }
        queries
    }

    /// Visits every query inside this one, subqueries included, and then itself.
    pub fn walk_mut(&mut self, visit: &mut dyn FnMut(&mut Query)) {
        for query in self.operands_mut() {
            query.walk_mut(visit);
        }
        for root in self.exprs_mut() {
            root.walk_mut(&mut |expr| {
                if let Some(query) = expr.subquery_mut() {
                    query.walk_mut(visit);
                }
            });
        }
        visit(self);
    }

    /// Every expression at any depth, those of subqueries included.
    pub fn all_exprs(&self) -> Vec<&Expr> {
        let mut exprs = Vec::new();
        for root in self.all_queries().into_iter().flat_map(Query::exprs) {
            root.walk(&mut |expr| exprs.push(expr));
        }
        exprs
    }

    /// Every mention of a named relation, at any depth.
    pub fn table_refs(&self) -> Vec<&TableRef> {
        let selects = self.all_queries().into_iter().filter_map(Query::as_select);
        selects.flat_map(|select| select.sources()).filter_map(|source| source.table()).collect()
    }

    /// The names of the [local](TableRef::is_local) relations that the query reads, sorted, each once.
    pub fn tables(&self) -> Vec<Name> {
        let mut names: Vec<Name> =
            self.table_refs().into_iter().filter(|table| table.is_local()).map(|table| table.name.clone()).collect();
        names.sort();
        names.dedup();
        names
    }
}

impl Statement {
    /// Every expression of a write's values, assignments and filter. It does not go into subqueries.
    pub fn write_exprs(&self) -> Vec<&Expr> {
        let values = |assignments| <[Assignment]>::iter(assignments).map(|it| &it.value);
        let roots: Vec<&Expr> = match self {
            Self::Insert(Insert { source, on_conflict, .. }) => {
                let changes =
                    if let OnConflict::Update { assignments, .. } = on_conflict { &assignments[..] } else { &[] };
                source.written().iter().flatten().chain(values(changes)).collect()
            }
            Self::Update(update) => values(&update.assignments).chain(&update.filter).collect(),
            Self::Delete(delete) => delete.filter.iter().collect(),
            _ => Vec::new(),
        };
        let mut all = Vec::new();
        roots.into_iter().for_each(|root| root.walk(&mut |expr| all.push(expr)));
        all
    }

    /// Visits every expression of its query, and those of its write outside subqueries. Inner ones come first.
    pub fn each_expr(&mut self, mut visit: &mut dyn FnMut(&mut Expr)) {
        if let Some(whole) = self.query_mut() {
            whole.walk_mut(&mut |query| query.exprs_mut().into_iter().for_each(|root| root.walk_mut(&mut visit)));
        }
        let values = |assignments| <[Assignment]>::iter_mut(assignments).map(|it| &mut it.value);
        let roots: Vec<&mut Expr> = match self {
            Self::Insert(Insert { source, on_conflict, .. }) => {
                let changes = if let OnConflict::Update { assignments, .. } = on_conflict {
                    &mut assignments[..]
                } else {
                    &mut []
                };
                source.written_mut().iter_mut().flatten().chain(values(changes)).collect()
            }
            Self::Update(update) => values(&mut update.assignments).chain(&mut update.filter).collect(),
            Self::Delete(delete) => delete.filter.iter_mut().collect(),
            _ => Vec::new(),
        };
        roots.into_iter().for_each(|root| root.walk_mut(&mut visit));
    }

    /// Every expression of its query or its write, subqueries included.
    pub fn all_exprs(&self) -> Vec<&Expr> {
        let mut all = self.write_exprs();
        let queries: Vec<&Query> = all.iter().filter_map(|expr| expr.subquery()).chain(self.query()).collect();
        all.extend(queries.into_iter().flat_map(Query::all_exprs));
        all
    }
}

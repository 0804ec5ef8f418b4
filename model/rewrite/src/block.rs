//! A query level with its inner joins and simple derived tables flattened, which is the unit that gets matched.

use mvcheck_sql::ast::{
    Body, Expr, ExprKind, From, Hint, Item, JoinKind, Limit, Query, Relation, Select, SetOp, SortKey, Source,
};
use mvcheck_sql::{Name, Type};

use crate::conditions::canonical::split;
use crate::labels::{self, Labels, walk_deep};
use crate::{outer_join, spelling};

#[derive(Clone, Default)]
pub struct Block {
    pub hint: Option<Hint>,
    /// Multiplied together. Each is a table, a derived table that cannot be merged, or an outer join.
    pub factors: Vec<From>,
    pub conjuncts: Vec<Expr>,
    /// `None` if the rows are not grouped; empty if they all form one group.
    pub keys: Option<Vec<Expr>>,
    pub having: Vec<Expr>,
    pub outputs: Vec<(Name, Expr)>,
    pub distinct: bool,
    pub order_by: Vec<SortKey>,
    pub limit: Option<Limit>,
}

impl Block {
    /// `None` for a set operation whose columns cannot be told apart by name.
    pub fn of(query: &Query, labels: &mut Labels) -> Option<Self> {
        let mut block = match &query.body {
            Body::Select(select) => Self::of_select(query, select),
            Body::Set { .. } => Self::of_set(query, labels)?,
        };
        block.flatten();
        block.filter_keys_early();
        Some(block)
    }

    fn of_select(query: &Query, select: &Select) -> Self {
        let names = query.fields().into_iter().map(|field| field.name);
        Self {
            hint: select.hint.clone(),
            factors: select.from.iter().cloned().collect(),
            conjuncts: split(select.filter.as_ref()),
            keys: query.is_grouped().then(|| select.group_by.clone()),
            having: split(select.having.as_ref()),
            outputs: names.zip(select.outputs().cloned()).collect(),
            distinct: select.distinct,
            order_by: query.order_by.clone(),
            limit: query.limit,
        }
    }

    /// Reads a set operation as a SELECT from it, and UNION as DISTINCT over UNION ALL.
    fn of_set(query: &Query, labels: &mut Labels) -> Option<Self> {
        if labels::repeated(&query.fields()).is_some() {
            return None;
        }
        let mut set = Query { order_by: Vec::new(), limit: None, ..query.clone() };
        let distinct = matches!(set.body, Body::Set { op: SetOp::Union, .. });
        if distinct {
            keep_duplicates(&mut set);
        }
        let source = labels::derived(labels.fresh("operands"), set);
        let outputs: Vec<(Name, Expr)> =
            source.fields.iter().map(|field| (field.name.clone(), labels::column(&source, field))).collect();
        let sort_key = |key: &SortKey| {
            let (_, output) = outputs.get(key.expr.as_column()?.slot?.column)?;
            Some(SortKey { expr: output.clone(), ..*key })
        };
        Some(Self {
            hint: query.first_select().hint.clone(),
            order_by: query.order_by.iter().map(sort_key).collect::<Option<_>>()?,
            factors: vec![From::Source(source)],
            outputs,
            distinct,
            limit: query.limit,
            ..Self::default()
        })
    }

    pub fn flatten(&mut self) {
        for factor in std::mem::take(&mut self.factors) {
            self.add(outer_join::simplified(factor, &self.conjuncts));
        }
        let found = self.factors.iter().enumerate().find_map(|(index, factor)| Some((index, mergeable(factor)?)));
        let Some((index, (source, inner))) = found else { return };
        self.factors.remove(index);
        self.replace(|expr| Some(inner.outputs.get(labels::position(&source, expr)?)?.1.clone()));
        self.factors.splice(index..index, inner.factors);
        // The inner filter stays first: it may be what keeps an outer expression from raising an error.
        self.conjuncts.splice(..0, inner.conjuncts);
        self.flatten();
    }

    fn add(&mut self, from: From) {
        match from {
            From::Join(join) if join.kind == JoinKind::Inner => {
                self.conjuncts.splice(..0, split(join.on.as_ref()));
                self.add(join.left);
                self.add(join.right);
            }
            factor => self.factors.push(factor),
        }
    }

    /// A condition on the keys alone drops the same groups from WHERE as from HAVING.
    fn filter_keys_early(&mut self) {
        if self.keys.as_ref().is_some_and(|keys| !keys.is_empty()) {
            let on_keys = |expr: &mut Expr| !expr.has_aggregate() && spelling::cannot_matter(expr);
            self.conjuncts.extend(self.having.extract_if(.., on_keys));
        }
    }

    /// The select list's expressions.
    pub fn values(&self) -> impl Iterator<Item = &Expr> {
        self.outputs.iter().map(|(_, expr)| expr)
    }

    /// The outermost expressions of every clause but FROM.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let conditions = self.conjuncts.iter().chain(&self.having);
        conditions
            .chain(self.keys.iter().flatten())
            .chain(self.values())
            .chain(self.order_by.iter().map(|key| &key.expr))
    }

    pub fn has_window(&self) -> bool {
        self.exprs().any(Expr::has_window)
    }

    /// Replaces, at any depth, each expression for which `substitute` has another.
    pub fn replace(&mut self, mut substitute: impl FnMut(&Expr) -> Option<Expr>) {
        let roots = (self.factors.iter_mut().flat_map(From::conditions_mut))
            .chain(&mut self.conjuncts)
            .chain(self.keys.iter_mut().flatten())
            .chain(&mut self.having)
            .chain(self.outputs.iter_mut().map(|(_, expr)| expr))
            .chain(self.order_by.iter_mut().map(|key| &mut key.expr));
        for root in roots {
            walk_deep(root, &mut |expr| {
                if let Some(replacement) = substitute(expr) {
                    *expr = replacement;
                }
            });
        }
    }

    pub fn into_query(self) -> Query {
        let select = Select {
            hint: self.hint,
            distinct: self.distinct,
            items: self.outputs.into_iter().map(|(name, expr)| Item::Expr { expr, alias: Some(name) }).collect(),
            from: self.factors.into_iter().reduce(|left, right| left.join(JoinKind::Inner, right, None)),
            filter: Expr::all(self.conjuncts),
            group_by: self.keys.unwrap_or_default(),
            having: Expr::all(self.having),
            ..Select::default()
        };
        Query { order_by: self.order_by, limit: self.limit, ..select.into() }
    }
}

/// An output for a block of which only the number of rows matters.
pub fn placeholder() -> (Name, Expr) {
    ("present".into(), Expr { ty: Type::BIGINT, ..Expr::literal(1) })
}

/// Turns a chain of UNIONs into one of UNION ALLs, as far as no LIMIT sees the difference.
fn keep_duplicates(query: &mut Query) {
    if let Query {
        body: Body::Set { op: op @ (SetOp::Union | SetOp::UnionAll), left, right, fields },
        limit: None,
        ..
    } = query
    {
        *op = SetOp::UnionAll;
        for operand in [left, right] {
            // An operand of other types may compare its rows differently.
            if operand.fields().iter().map(|field| field.ty).eq(fields.iter().map(|field| field.ty)) {
                keep_duplicates(operand);
            }
        }
    }
}

/// A derived table that only joins, filters and computes, with its block.
fn mergeable(factor: &From) -> Option<(Source, Block)> {
    let From::Source(source @ Source { relation: Relation::Derived(query), .. }) = factor else {
        return None;
    };
    let inner = Block::of_select(query, query.as_select()?);
    let own = labels::labels(&inner.factors);
    // In its column's place a constant could be read as an ordinal, and a COLLATE would outrank other collations.
    let movable = |expr: &Expr| {
        labels::reads(expr, &own)
            && !expr.has_subquery()
            && !expr.any(&|expr| matches!(expr.kind, ExprKind::Collate(..)))
    };
    let simple = inner.keys.is_none() && !inner.distinct && inner.limit.is_none() && !inner.has_window();
    (simple && inner.values().all(movable)).then(|| (source.clone(), inner))
}

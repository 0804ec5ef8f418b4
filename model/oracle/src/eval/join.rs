//! The FROM clause.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use mvcheck_sql::Type;
use mvcheck_sql::ast::{BinaryOp, Expr, ExprKind, From, Join, JoinKind, Relation, Source};
use mvcheck_sql::resolve::{common_type, comparison_collation};

use super::expr::{Env, Tuple};
use super::{Evaluator, Key, Row};
use crate::halt::Modelled;

/// Below this many pairs, trying them all is quicker than building an index.
const NESTED_LOOP_PAIRS_MAX: usize = 256;

/// The tuples of some adjacent sources.
pub(super) struct Joined {
    sources: Range<usize>,
    pub tuples: Vec<Tuple>,
}

/// A condition `left = right` in which each side reads one side of a join.
struct Equality<'a> {
    left: &'a Expr,
    right: &'a Expr,
    ty: Type,
}

impl Evaluator<'_> {
    /// `filter` is a WHERE that will be applied afterwards. It may be used to leave out tuples that it would reject.
    pub(super) fn from(
        &self,
        from: &From,
        first: usize,
        filter: Option<&Expr>,
        outer: Option<&Env>,
    ) -> Modelled<Joined> {
        match from {
            From::Source(source) => {
                let tuples = self.source(source, outer)?.iter().map(|row| vec![Some(row.clone())]).collect();
                Ok(Joined { sources: first..first + 1, tuples })
            }
            From::Join(join) => {
                let filter = filter.filter(|_| join.kind == JoinKind::Inner);
                let left = self.from(&join.left, first, filter, outer)?;
                let right = self.from(&join.right, left.sources.end, filter, outer)?;
                self.join(join, &left, &right, filter, outer)
            }
        }
    }

    fn source(&self, source: &Source, outer: Option<&Env>) -> Modelled<Arc<[Row]>> {
        let table = match &source.relation {
            Relation::Derived(query) => return Ok(self.rows(self.query(query, outer)?)),
            Relation::Named(table) => table,
        };
        if let Some((_, rows)) = self.fetched.borrow().iter().find(|(fetched, _)| std::ptr::eq(*fetched, table)) {
            return Ok(rows.clone());
        }
        let rows = self.rows((self.inputs)(table)?);
        self.fetched.borrow_mut().push((table, rows.clone()));
        Ok(rows)
    }

    fn join(
        &self,
        join: &Join,
        left: &Joined,
        right: &Joined,
        filter: Option<&Expr>,
        outer: Option<&Env>,
    ) -> Modelled<Joined> {
        let env = |tuple, first_source| Env { first_source, ..Env::new(tuple, outer) };
        let mut equalities = Vec::new();
        if left.tuples.len() * right.tuples.len() > NESTED_LOOP_PAIRS_MAX {
            let conditions = join.on.iter().chain(filter).flat_map(Expr::conjuncts);
            equalities.extend(conditions.filter_map(|condition| equality(condition, &left.sources, &right.sources)));
        }
        // Without equalities every key is empty, and every row is a candidate for every other.
        let mut candidates: HashMap<Vec<Key>, Vec<usize>> = HashMap::new();
        for (index, tuple) in right.tuples.iter().enumerate() {
            let key = |it: &Equality| Ok(self.key(&self.expr(it.right, &env(tuple, right.sources.start))?, it.ty));
            let key: Vec<Key> = equalities.iter().map(key).collect::<Modelled<_>>()?;
            if !key.contains(&Key::Null) {
                candidates.entry(key).or_default().push(index);
            }
        }

        let padding = |side: &Joined| vec![None; side.sources.len()];
        let mut tuples = Vec::new();
        let mut right_matched = vec![false; right.tuples.len()];
        for tuple in &left.tuples {
            let key = |it: &Equality| Ok(self.key(&self.expr(it.left, &env(tuple, left.sources.start))?, it.ty));
            let key: Vec<Key> = equalities.iter().map(key).collect::<Modelled<_>>()?;
            let before = tuples.len();
            for &index in candidates.get(&key).into_iter().flatten() {
                let pair = [tuple.as_slice(), &right.tuples[index]].concat();
                if self.passes(join.on.as_ref(), &Env { first_source: left.sources.start, ..Env::new(&pair, outer) })? {
                    right_matched[index] = true;
                    tuples.push(pair);
                }
            }
            if tuples.len() == before && matches!(join.kind, JoinKind::Left | JoinKind::Full) {
                tuples.push([tuple.clone(), padding(right)].concat());
            }
        }
        if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
            let unmatched = right.tuples.iter().zip(right_matched).filter(|(_, matched)| !matched);
            tuples.extend(unmatched.map(|(tuple, _)| [padding(left), tuple.clone()].concat()));
        }
        Ok(Joined { sources: left.sources.start..right.sources.end, tuples })
    }
}

fn equality<'a>(condition: &'a Expr, left: &Range<usize>, right: &Range<usize>) -> Option<Equality<'a>> {
    let ExprKind::Binary(a, BinaryOp::Equal, b) = &condition.kind else { return None };
    let stays_in = |expr: &Expr, sources: &Range<usize>| {
        let slot = |expr: &Expr| expr.as_column().and_then(|column| column.slot).filter(|slot| slot.depth == 0);
        !expr.has_subquery() && !expr.any(&|inner| slot(inner).is_some_and(|slot| !sources.contains(&slot.source)))
    };
    let (left, right) =
        [(&**a, &**b), (&**b, &**a)].into_iter().find(|(a, b)| stays_in(a, left) && stays_in(b, right))?;
    let ty = common_type(left.ty, right.ty).ok()?;
    Some(Equality { left, right, ty: if ty.is_text() { Type::text(comparison_collation([left, right])) } else { ty } })
}

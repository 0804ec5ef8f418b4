//! The FROM clause.

use std::ops::Range;

use foldhash::HashMap;
use mvcheck_sql::Type;
use mvcheck_sql::ast::{BinaryOp, Expr, ExprKind, From, Join, JoinKind, Relation, Source};
use mvcheck_sql::resolve::{common_type, comparison_collation};
use smallvec::{SmallVec, smallvec};

use super::expr::{Env, Tuple};
use super::{Answer, Evaluator, Key, KeyList};
use crate::halt::{Modelled, unmodelled};

/// Up to this many rows or pairs, trying them all is quicker than building an index.
pub(super) const SEARCH_BY_SCAN_MAX: usize = 256;
/// A join with more rows than this is given up, before it fills the memory.
pub(super) const JOINED_ROWS_MAX: usize = 1_000_000;
/// So is a query that would look at more rows and pairs than this, before it takes minutes.
const VISITS_MAX: usize = 20_000_000;

/// The tuples of some adjacent sources.
pub(super) struct Joined {
    sources: Range<usize>,
    pub tuples: Vec<Tuple>,
}

/// A condition `left = right` whose sides can be computed apart.
pub(super) struct Equality<'a> {
    pub left: &'a Expr,
    pub right: &'a Expr,
    ty: Type,
}

impl<'a> Equality<'a> {
    pub fn of(condition: &'a Expr, is_left: impl Fn(&Expr) -> bool, is_right: impl Fn(&Expr) -> bool) -> Option<Self> {
        let ExprKind::Binary(a, BinaryOp::Equal, b) = &condition.kind else { return None };
        let (left, right) = [(&**a, &**b), (&**b, &**a)].into_iter().find(|(a, b)| is_left(a) && is_right(b))?;
        let ty = common_type(left.ty, right.ty).ok()?;
        Some(Self { left, right, ty: if ty.is_text() { Type::text(comparison_collation([&**a, b])) } else { ty } })
    }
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
                let tuples = self.scan(source, first, filter, outer)?;
                self.visit(tuples.len())?;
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

    pub(super) fn scan(
        &self,
        source: &Source,
        place: usize,
        filter: Option<&Expr>,
        outer: Option<&Env>,
    ) -> Modelled<Vec<Tuple>> {
        let answer = self.source(source, outer)?;
        let rows = self.rows(&answer);
        if rows.len() > SEARCH_BY_SCAN_MAX
            && let (Relation::Named(table), Some(filter), Some(outer)) = (&source.relation, filter, outer)
            && let Some(tuples) = self.looked_up((table, place), rows, filter, outer)?
        {
            return Ok(tuples);
        }
        Ok(rows.iter().map(|row| smallvec![Some(row.clone())]).collect())
    }

    fn source(&self, source: &Source, outer: Option<&Env>) -> Modelled<Answer> {
        let table = match &source.relation {
            Relation::Derived(query) => return self.query(query, outer),
            Relation::Named(table) => table,
        };
        if let Some((_, answer)) = self.fetched.borrow().iter().find(|(fetched, _)| std::ptr::eq(*fetched, table)) {
            return Ok(answer.clone());
        }
        let answer = (self.inputs)(table)?;
        self.fetched.borrow_mut().push((table, answer.clone()));
        Ok(answer)
    }

    pub(super) fn visit(&self, count: usize) -> Modelled<()> {
        self.visits.update(|visits| visits.saturating_add(count));
        if self.visits.get() > VISITS_MAX {
            unmodelled(format!("a query visits over {VISITS_MAX} rows"))
        } else {
            Ok(())
        }
    }

    /// The keys of one side of each equality.
    pub(super) fn sides<'e>(
        &self,
        equalities: &[Equality<'e>],
        side: impl Fn(&Equality<'e>) -> &'e Expr,
        env: &Env,
    ) -> Modelled<KeyList> {
        equalities.iter().map(|equality| Ok(self.key(&self.expr(side(equality), env)?, equality.ty))).collect()
    }

    fn join(
        &self,
        join: &Join,
        left: &Joined,
        right: &Joined,
        filter: Option<&Expr>,
        outer: Option<&Env>,
    ) -> Modelled<Joined> {
        let env = |tuple, side: &Joined| Env { first_source: side.sources.start, ..Env::new(tuple, outer) };
        let mut equalities = Vec::new();
        if left.tuples.len() * right.tuples.len() > SEARCH_BY_SCAN_MAX {
            let conditions = join.on.iter().chain(filter).flat_map(Expr::conjuncts);
            equalities.extend(conditions.filter_map(|it| Equality::of(it, |it| left.has(it), |it| right.has(it))));
        }
        // Without equalities every key is empty, and every row is a candidate for every other.
        let mut index: HashMap<KeyList, SmallVec<[usize; 2]>> = HashMap::default();
        index.reserve(if equalities.is_empty() { 0 } else { right.tuples.len() });
        for (place, tuple) in right.tuples.iter().enumerate() {
            let key = self.sides(&equalities, |it| it.right, &env(tuple, right))?;
            if !key.contains(&Key::Null) {
                index.entry(key).or_default().push(place);
            }
        }
        let mut candidates: Vec<&[usize]> = Vec::with_capacity(left.tuples.len());
        for tuple in &left.tuples {
            let key = self.sides(&equalities, |it| it.left, &env(tuple, left))?;
            candidates.push(index.get(&key).map_or(&[], SmallVec::as_slice));
        }
        self.visit(candidates.iter().map(|it| it.len()).sum())?;

        let padding = |side: &Joined| std::iter::repeat_n(None, side.sources.len());
        let mut tuples = Vec::new();
        let mut pair = Tuple::new();
        let mut right_matched = vec![false; right.tuples.len()];
        for (tuple, candidates) in left.tuples.iter().zip(candidates) {
            let before = tuples.len();
            pair.clone_from(tuple);
            for &place in candidates {
                pair.truncate(tuple.len());
                pair.extend(right.tuples[place].iter().cloned());
                if self.passes(join.on.as_ref(), &Env { first_source: left.sources.start, ..Env::new(&pair, outer) })? {
                    right_matched[place] = true;
                    tuples.push(pair.clone());
                }
            }
            if tuples.len() == before && matches!(join.kind, JoinKind::Left | JoinKind::Full) {
                tuples.push(tuple.iter().cloned().chain(padding(right)).collect());
            }
            if tuples.len() > JOINED_ROWS_MAX {
                return unmodelled(format!("a join has over {JOINED_ROWS_MAX} rows"));
            }
        }
        if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
            let unmatched = right.tuples.iter().zip(right_matched).filter(|(_, matched)| !matched);
            tuples.extend(unmatched.map(|(tuple, _)| padding(left).chain(tuple.iter().cloned()).collect()));
        }
        Ok(Joined { sources: left.sources.start..right.sources.end, tuples })
    }
}

impl Joined {
    /// Whether its tuples, and the outer ones, are enough to compute the expression.
    fn has(&self, expr: &Expr) -> bool {
        reads_only(expr, |depth, source| depth > 0 || self.sources.contains(&source))
    }
}

/// Whether each column in the expression passes the test, which is given its depth and its source.
pub(super) fn reads_only(expr: &Expr, test: impl Fn(usize, usize) -> bool) -> bool {
    let is_stray = |expr: &Expr| expr.as_column().and_then(|it| it.slot).is_some_and(|it| !test(it.depth, it.source));
    !expr.has_subquery() && !expr.any(&is_stray)
}

//! Inner joins of many tables, which in the order written would pass through billions of rows.

use std::collections::HashMap;

use itertools::Itertools;
use mvcheck_sql::ast::{Expr, From, JoinKind};

use super::expr::{Env, Tuple};
use super::join::{Equality, JOINED_ROWS_MAX};
use super::subquery::reads_only;
use super::{Evaluator, Key};
use crate::halt::{Modelled, unmodelled};

/// Fewer tables are joined in the order written.
const TABLES_MIN: usize = 4;

impl Evaluator<'_> {
    /// The tuples of a FROM clause, perhaps without some that `filter` would reject.
    pub(super) fn tuples(&self, from: &From, filter: Option<&Expr>, outer: Option<&Env>) -> Modelled<Vec<Tuple>> {
        let sources = from.sources();
        if sources.len() < TABLES_MIN || from.joins().iter().any(|join| join.kind != JoinKind::Inner) {
            return Ok(self.from(from, 0, filter, outer)?.tuples);
        }
        let conditions = from.conditions().into_iter().chain(filter).flat_map(Expr::conjuncts).collect_vec();
        let padding: Tuple = vec![None; sources.len()];
        let mut waiting = Vec::new();
        for (place, source) in sources.into_iter().enumerate() {
            let widened = |row: Tuple| [&padding[..place], &row, &padding[place + 1..]].concat();
            let tuples = self.scan(source, place, None, outer)?.into_iter().map(widened);
            waiting.push((place, self.passing(tuples, &within(&conditions, &[place]), outer)?));
        }

        // The next table is the smallest that an equality ties to those already joined, or else the smallest.
        let (mut places, mut joined) = (Vec::new(), vec![padding]);
        while let Some(next) = waiting.iter().position_min_by_key(|(place, tuples)| {
            (!places.is_empty() && ties(&conditions, &places, *place).is_empty(), tuples.len())
        }) {
            let (place, tuples) = waiting.remove(next);
            let equalities = ties(&conditions, &places, place);
            let mut index: HashMap<Vec<Key>, Vec<&Tuple>> = HashMap::new();
            for tuple in &tuples {
                index.entry(self.sides(&equalities, |it| it.right, &Env::new(tuple, outer))?).or_default().push(tuple);
            }
            places.push(place);
            let (ready, mut wider) = (within(&conditions, &places), Vec::new());
            for tuple in &joined {
                let partners = index.get(&self.sides(&equalities, |it| it.left, &Env::new(tuple, outer))?);
                let pair = |partner: &&Tuple| [&tuple[..place], &partner[place..=place], &tuple[place + 1..]].concat();
                wider.extend(self.passing(partners.into_iter().flatten().map(pair), &ready, outer)?);
                if wider.len() > JOINED_ROWS_MAX {
                    return unmodelled(format!("a join has over {JOINED_ROWS_MAX} rows"));
                }
            }
            joined = wider;
        }
        // Those with subqueries have not been applied yet.
        self.passing(joined.into_iter(), &from.conditions(), outer)
    }

    fn passing(
        &self,
        tuples: impl Iterator<Item = Tuple>,
        conditions: &[&Expr],
        outer: Option<&Env>,
    ) -> Modelled<Vec<Tuple>> {
        let mut kept = Vec::new();
        'tuples: for tuple in tuples {
            self.visit(1)?;
            for condition in conditions {
                if !self.passes(Some(condition), &Env::new(&tuple, outer))? {
                    continue 'tuples;
                }
            }
            kept.push(tuple);
        }
        Ok(kept)
    }
}

fn is_within(expr: &Expr, places: &[usize]) -> bool {
    reads_only(expr, |depth, source| depth > 0 || places.contains(&source))
}

/// The conditions that these sources are enough for.
fn within<'a>(conditions: &[&'a Expr], places: &[usize]) -> Vec<&'a Expr> {
    conditions.iter().copied().filter(|condition| is_within(condition, places)).collect()
}

/// The equalities between the joined sources and another.
fn ties<'a>(conditions: &[&'a Expr], joined: &[usize], other: usize) -> Vec<Equality<'a>> {
    let reads = |expr: &Expr, places: &[usize]| is_within(expr, places) && !is_within(expr, &[]);
    conditions
        .iter()
        .filter_map(|it| Equality::of(it, |left| reads(left, joined), |right| reads(right, &[other])))
        .collect()
}

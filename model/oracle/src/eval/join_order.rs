//! Inner joins of many tables, which in the order written would pass through billions of rows.

use foldhash::HashMap;
use itertools::Itertools;
use mvcheck_sql::ast::{Expr, From, JoinKind};
use smallvec::smallvec;

use super::expr::{Env, Tuple};
use super::join::{Equality, JOINED_ROWS_MAX, reads_only};
use super::{Evaluator, KeyList};
use crate::halt::{Modelled, unmodelled};

/// Fewer tables are joined in the order written, unless they are three and WHERE alone joins them.
const TABLES_MIN: usize = 4;

/// The join of some of the sources. Each tuple has a place for every source.
struct PartialJoin {
    places: Vec<usize>,
    tuples: Vec<Tuple>,
}

impl Evaluator<'_> {
    /// The tuples of a FROM clause, perhaps without some that `filter` would reject.
    pub(super) fn tuples(&self, from: &From, filter: Option<&Expr>, outer: Option<&Env>) -> Modelled<Vec<Tuple>> {
        let sources = from.sources();
        let joins = from.joins();
        let tables_min = TABLES_MIN - usize::from(joins.iter().any(|join| join.on.is_none()));
        if sources.len() < tables_min || joins.iter().any(|join| join.kind != JoinKind::Inner) {
            return Ok(self.from(from, 0, filter, outer)?.tuples);
        }
        let mut waiting = from.conditions().into_iter().chain(filter).flat_map(Expr::conjuncts).collect_vec();
        let padding: Tuple = smallvec![None; sources.len()];
        let mut parts = Vec::new();
        for (place, source) in sources.into_iter().enumerate() {
            let widened = |row: Tuple| [&padding[..place], &row, &padding[place + 1..]].concat().into();
            let tuples = self.scan(source, place, None, outer)?.into_iter().map(widened);
            let tuples = self.passing(tuples, &take_ready(&mut waiting, &[place]), outer)?;
            parts.push(PartialJoin { places: vec![place], tuples });
        }
        // The next pair is the smallest that an equality ties together, or else that any condition does.
        while let Some((first, second)) = (0..parts.len()).tuple_combinations().min_by_key(|(first, second)| {
            let a = &parts[*first];
            let b = &parts[*second];
            let places = [&a.places[..], &b.places].concat();
            let is_untied = !waiting.iter().any(|condition| is_within(condition, &places));
            (is_untied, ties(&waiting, a, b).is_empty(), a.tuples.len().saturating_mul(b.tuples.len()))
        }) {
            let b = parts.remove(second);
            let a = parts.remove(first);
            parts.push(self.join_parts(&a, &b, &mut waiting, outer)?);
        }
        // Those with subqueries have not been applied yet.
        waiting.retain(|condition| from.conditions().iter().any(|on| on.conjuncts().contains(condition)));
        self.passing(parts.into_iter().flat_map(|part| part.tuples), &waiting, outer)
    }

    fn join_parts(
        &self,
        a: &PartialJoin,
        b: &PartialJoin,
        waiting: &mut Vec<&Expr>,
        outer: Option<&Env>,
    ) -> Modelled<PartialJoin> {
        let equalities = ties(waiting, a, b);
        let places = [&a.places[..], &b.places].concat();
        let mut index: HashMap<KeyList, Vec<&Tuple>> = HashMap::default();
        for tuple in &b.tuples {
            index.entry(self.sides(&equalities, |it| it.right, &Env::new(tuple, outer))?).or_default().push(tuple);
        }
        let ready = take_ready(waiting, &places);
        let mut tuples = Vec::new();
        for tuple in &a.tuples {
            let partners = index.get(&self.sides(&equalities, |it| it.left, &Env::new(tuple, outer))?);
            let pair = |partner: &&Tuple| {
                tuple.iter().zip(*partner).map(|(a, b)| a.as_ref().or(b.as_ref()).cloned()).collect()
            };
            tuples.extend(self.passing(partners.into_iter().flatten().map(pair), &ready, outer)?);
            if tuples.len() > JOINED_ROWS_MAX {
                return unmodelled(format!("a join has over {JOINED_ROWS_MAX} rows"));
            }
        }
        Ok(PartialJoin { places, tuples })
    }

    pub(super) fn passing(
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

/// Takes out the conditions that these sources are enough for.
fn take_ready<'a>(waiting: &mut Vec<&'a Expr>, places: &[usize]) -> Vec<&'a Expr> {
    waiting.extract_if(.., |condition| is_within(condition, places)).collect()
}

fn ties<'a>(conditions: &[&'a Expr], a: &PartialJoin, b: &PartialJoin) -> Vec<Equality<'a>> {
    let reads = |expr: &Expr, part: &PartialJoin| is_within(expr, &part.places) && !is_within(expr, &[]);
    conditions.iter().filter_map(|it| Equality::of(it, |left| reads(left, a), |right| reads(right, b))).collect()
}

//! What a campaign has tried so far, and what the engine made of it. The generator draws a few candidates for each view
//! and each rewrite query, and prefers those that promise most.

use std::collections::HashMap;

use itertools::Itertools;
use mvcheck_sql::ast::Query;
use mvcheck_sql::profile::Construct;

use super::Generator;

const CANDIDATES: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Experience {
    /// How many views have had both constructs.
    pairs: HashMap<(Construct, Construct), usize>,
    /// The queries that a view might have answered, and those that one did.
    rewrites: Rates,
    /// The views that were open to rewrite, and those that answered a query.
    uses: Rates,
}

/// For each construct, how many queries have had it and how many of those succeeded.
#[derive(Clone, Debug, Default)]
struct Rates(HashMap<Construct, (usize, usize)>);

impl Rates {
    fn note(&mut self, query: &Query, has_succeeded: bool) {
        for construct in Construct::of_query(query) {
            let (tries, successes) = self.0.entry(construct).or_default();
            *tries += 1;
            *successes += usize::from(has_succeeded);
        }
    }

    /// In percent, by the construct that has fared worst. Each begins with `credit` successes.
    fn chance(&self, query: &Query, credit: usize) -> usize {
        let rate =
            |construct| self.0.get(&construct).map(|(tries, successes)| 100 * (successes + credit) / (tries + credit));
        Construct::of_query(query).into_iter().filter_map(rate).min().unwrap_or(100)
    }
}

impl Experience {
    pub(crate) fn note_view(&mut self, query: &Query) {
        pairs_of(query).into_iter().for_each(|pair| *self.pairs.entry(pair).or_default() += 1);
    }

    pub(crate) fn note_query(&mut self, query: &Query, was_rewritten: bool) {
        self.rewrites.note(query, was_rewritten);
    }

    pub(crate) fn note_use(&mut self, view: &Query, has_answered: bool) {
        self.uses.note(view, has_answered);
    }

    /// In percent. It is high if one pair is new, and does not grow with the size of the query.
    pub(super) fn novelty(&self, query: &Query) -> usize {
        let fewest = pairs_of(query).iter().map(|pair| self.pairs.get(pair).copied().unwrap_or(0)).min();
        100 / (1 + fewest.unwrap_or(self.pairs.len().min(4))).min(5)
    }

    pub(super) fn chance_of_rewrite(&self, query: &Query) -> usize {
        self.rewrites.chance(query, 3)
    }

    pub(super) fn chance_of_use(&self, view: &Query) -> usize {
        self.uses.chance(view, 1)
    }
}

fn pairs_of(query: &Query) -> Vec<(Construct, Construct)> {
    Construct::of_query(query).into_iter().collect_vec().into_iter().tuple_combinations().collect()
}

impl Generator<'_> {
    /// Without experience there is one candidate, so that the scenario depends on its seed alone.
    pub(super) fn most_promising<T>(
        &mut self,
        mut draw: impl FnMut(&mut Self) -> Option<T>,
        promise: impl Fn(&Self, &Experience, &T) -> usize,
    ) -> Option<T> {
        let Some(experience) = &self.options.experience else { return draw(self) };
        let mut candidates = (0..CANDIDATES).filter_map(|_| draw(self)).collect_vec();
        let weights = candidates.iter().map(|it| 1 + promise(self, experience, it).pow(2)).zip(0..).collect_vec();
        self.choices.weighted(&weights).map(|chosen| candidates.swap_remove(chosen))
    }
}

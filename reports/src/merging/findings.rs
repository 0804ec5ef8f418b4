//! Joins the findings that nothing tells apart. Whether two others are one defect is for triage to say.

use std::{cmp, mem};

use super::combine::{Merge, join};
use crate::results::finding::{Finding, FindingKind, Folded, Grouping};

/// The result is sorted.
pub fn joined(mut findings: Vec<Finding>) -> Vec<Finding> {
    for finding in &mut findings {
        finding.features.sort();
        finding.features.dedup();
    }
    join(&mut findings, Vec::new(), |a, b| a.identity().cmp(&b.identity()));
    findings
}

impl Finding {
    fn identity(&self) -> impl Ord {
        let features =
            (self.grouping != Grouping::Rule && self.defect().is_none()).then_some((&self.features, &self.signature));
        (self.kind, &self.rule, &self.fingerprint, features, &self.special_case_of)
    }
}

/// The shortest example wins, and then the lowest seed.
impl Merge for Finding {
    fn merge(&mut self, mut other: Self) {
        let count = self.count.saturating_add(other.count);
        let first_seed = self.first_seed.into_iter().chain(other.first_seed).min();
        let known = self.known && other.known;
        let grouping = self.grouping.max(other.grouping);
        let mut folded = mem::take(&mut self.folded);
        join(&mut folded, mem::take(&mut other.folded), |a, b| a.identity().cmp(&b.identity()));
        // A campaign shrinks only the first of a deviation's failures, so no other can win in a shard.
        let first = |it: &Self| it.seed.filter(|_| (grouping, it.kind) == (Grouping::Rule, FindingKind::Deviation));
        let rank = |it: &Self| {
            (it.script.is_empty(), it.confirmed == Some(false), first(it), it.features.len(), it.statements, it.seed)
        };
        let example = |finding| Self { count, first_seed, known, grouping, ..finding };
        let best = cmp::min_by(example(mem::take(self)), example(other), |a, b| (rank(a), a).cmp(&(rank(b), b)));
        *self = Self { folded, ..best };
    }
}

impl Folded {
    fn identity(&self) -> impl Ord {
        (
            &self.rule,
            self.kind,
            &self.signature,
            &self.fingerprint,
            self.fingerprint.is_none().then_some(&self.features),
        )
    }
}

impl Merge for Folded {
    fn merge(&mut self, other: Self) {
        let count = self.count.saturating_add(other.count);
        let first_seed = self.first_seed.into_iter().chain(other.first_seed).min();
        let simplest = cmp::min_by_key(mem::take(self), other, |it| (it.features.len(), it.features.clone()));
        *self = Self { count, first_seed, ..simplest };
    }
}

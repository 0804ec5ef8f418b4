//! Groups failures into findings, so that one defect is usually one finding.
//!
//! Failures with the same rule, kind and features are a group, which has the type of a finding. If a shrunk group has
//! all of another's features and more, it is folded into that one: counted with it, and not shown. A campaign's
//! `triage` says which failures were shrunk.
//!
//! The result depends on the set of groups alone, so merged shards have the findings of the unsharded run. A folded
//! group stays folded whatever is added, and so needs no example.

use std::{cmp, mem};

use crate::combine::{Merge, join};
use crate::finding::{Finding, Folded, Grouping, Kind};

/// Joins repeats, folds groups and sorts the result. The input may be folded already.
pub fn fold(findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups = Vec::new();
    join(&mut groups, findings.into_iter().flat_map(unfold).collect(), |a, b| a.identity().cmp(&b.identity()));
    // A group comes before all that have its conditions and more.
    groups.sort_by_key(|group| (group.features.len(), group.special_case_of.is_some()));

    let mut folded: Vec<Finding> = Vec::new();
    for group in groups {
        let covering =
            folded.iter_mut().filter(|finding| group.grouping == Grouping::Conditions && finding.explains(&group));
        match covering.max_by_key(|finding| finding.features.len()) {
            Some(finding) => {
                let Finding { rule, special_case_of, features, count, .. } = group;
                finding.count = finding.count.saturating_add(count);
                finding.folded.push(Folded { rule, special_case_of, features, count });
            }
            None => folded.push(group),
        }
    }
    folded.sort_by(|a, b| a.identity().cmp(&b.identity()));
    folded
}

fn unfold(mut finding: Finding) -> Vec<Finding> {
    let mut groups = Vec::new();
    for Folded { rule, special_case_of, features, count } in mem::take(&mut finding.folded) {
        finding.count = finding.count.saturating_sub(count);
        let (kind, grouping) = (finding.kind, Grouping::Conditions);
        groups.push(Finding { rule, special_case_of, kind, features, count, grouping, ..Finding::default() });
    }
    groups.push(finding);
    for group in &mut groups {
        group.features.sort();
        group.features.dedup();
    }
    groups
}

impl Finding {
    /// Whether the other may be nothing but this defect again. Both must have their features in order.
    pub fn explains(&self, other: &Self) -> bool {
        let plain_rule = self.special_case_of.as_ref().unwrap_or(&self.rule);
        let is_same_rule = (&self.rule, &self.special_case_of) == (&other.rule, &other.special_case_of);
        self.grouping == Grouping::Conditions
            && self.kind == other.kind
            && (is_same_rule || other.special_case_of.as_ref() == Some(plain_rule))
            // With no conditions at all, it would cover everything.
            && self.features.is_empty() == other.features.is_empty()
            && self.features.iter().all(|feature| other.features.binary_search(feature).is_ok())
    }

    /// Its own rule, and those of the groups that are folded into it.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        [self.rule.as_str()].into_iter().chain(self.folded.iter().map(|group| group.rule.as_str()))
    }

    fn identity(&self) -> (Kind, &str, Option<&[String]>, &Option<String>) {
        let features = (self.grouping != Grouping::Rule).then_some(self.features.as_slice());
        (self.kind, &self.rule, features, &self.special_case_of)
    }
}

/// The shortest example wins, and then the lowest seed.
impl Merge for Finding {
    fn merge(&mut self, other: Self) {
        let (count, known) = (self.count.saturating_add(other.count), self.known && other.known);
        let grouping = self.grouping.max(other.grouping);
        // A campaign shrinks only the first of a deviation's failures, so no other can win in a shard.
        let first = |it: &Self| it.seed.filter(|_| (grouping, it.kind) == (Grouping::Rule, Kind::Deviation));
        let rank = |it: &Self| (it.confirmed == Some(false), first(it), it.features.len(), it.statements, it.seed);
        let example = |finding| Self { count, known, grouping, ..finding };
        *self = cmp::min_by(example(mem::take(self)), example(other), |a, b| (rank(a), a).cmp(&(rank(b), b)));
    }
}

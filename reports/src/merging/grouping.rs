//! Groups failures into findings, so that one defect is one finding.
//!
//! Failures of the same [`Shape`] are a group, which has the type of a finding. A shrunk group that another explains is
//! folded into that one's finding: counted with it, and listed as another of its shapes.
//!
//! The result depends on the set of groups alone, so merged shards have the findings of the unsharded run. A folded
//! group stays folded whatever is added, and so needs no example.

use std::{cmp, mem};

use super::combine::{Merge, join};
use super::shape::Shape;
use crate::results::finding::{Finding, FindingKind, Folded, Grouping};

/// Joins repeats, folds groups and sorts the result. The input may be folded already.
pub fn fold(findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups = Vec::new();
    join(&mut groups, findings.into_iter().flat_map(unfold).collect(), |a, b| a.identity().cmp(&b.identity()));
    let mut groups: Vec<(Shape, Finding)> = groups.into_iter().map(|group| (group.shape(), group)).collect();
    groups.sort_by(|(a, _), (b, _)| a.generality().cmp(&b.generality()));

    let mut findings: Vec<Finding> = Vec::new();
    // Each shrunk shape so far, with the index of its finding.
    let mut shapes: Vec<(Shape, usize)> = Vec::new();
    for (shape, group) in groups {
        let is_shrunk = group.grouping == Grouping::Conditions;
        let nearest =
            shapes.iter().rfind(|(earlier, _)| is_shrunk && earlier.explains(&shape)).map(|(_, index)| *index);
        if is_shrunk {
            shapes.push((shape, nearest.unwrap_or(findings.len())));
        }
        match nearest.map(|index| &mut findings[index]) {
            Some(finding) => {
                let Finding { rule, special_case_of, kind, signature, features, count, .. } = group;
                finding.count = finding.count.saturating_add(count);
                finding.folded.push(Folded { rule, special_case_of, kind: Some(kind), signature, features, count });
            }
            None => findings.push(group),
        }
    }
    findings.sort_by(|a, b| a.identity().cmp(&b.identity()));
    findings
}

fn unfold(mut finding: Finding) -> Vec<Finding> {
    let mut groups = Vec::new();
    for Folded { rule, special_case_of, kind, signature, features, count } in mem::take(&mut finding.folded) {
        finding.count = finding.count.saturating_sub(count);
        let kind = kind.unwrap_or(finding.kind);
        let grouping = Grouping::Conditions;
        groups.push(Finding {
            rule,
            special_case_of,
            kind,
            signature,
            features,
            count,
            grouping,
            ..Finding::default()
        });
    }
    groups.push(finding);
    for group in &mut groups {
        group.features.sort();
        group.features.dedup();
    }
    groups
}

impl Finding {
    pub fn shape(&self) -> Shape {
        let Self { rule, kind, signature, features, .. } = self;
        Shape { rule: rule.clone(), kind: *kind, signature: signature.clone(), features: features.clone() }
    }

    /// The shapes that were attributed to it, each with how often it was seen.
    pub fn other_shapes(&self) -> impl Iterator<Item = (Shape, u64)> {
        self.folded.iter().cloned().map(|Folded { rule, kind, signature, features, count, .. }| {
            (Shape { rule, kind: kind.unwrap_or(self.kind), signature, features }, count)
        })
    }

    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        [self.shape()].into_iter().chain(self.other_shapes().map(|(shape, _)| shape))
    }

    /// Its own rule, and those of the groups that are folded into it.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        [self.rule.as_str()].into_iter().chain(self.folded.iter().map(|group| group.rule.as_str()))
    }

    fn identity(&self) -> impl Ord {
        let shape = (self.grouping != Grouping::Rule).then_some((&self.features, &self.signature));
        (self.kind, &self.rule, shape, &self.special_case_of)
    }
}

/// The shortest example wins, and then the lowest seed.
impl Merge for Finding {
    fn merge(&mut self, other: Self) {
        let count = self.count.saturating_add(other.count);
        let known = self.known && other.known;
        let grouping = self.grouping.max(other.grouping);
        // A campaign shrinks only the first of a deviation's failures, so no other can win in a shard.
        let first = |it: &Self| it.seed.filter(|_| (grouping, it.kind) == (Grouping::Rule, FindingKind::Deviation));
        let rank = |it: &Self| (it.confirmed == Some(false), first(it), it.features.len(), it.statements, it.seed);
        let example = |finding| Self { count, known, grouping, ..finding };
        *self = cmp::min_by(example(mem::take(self)), example(other), |a, b| (rank(a), a).cmp(&(rank(b), b)));
    }
}

//! From groups of like failures to a line for each defect.
//!
//! A group that contains another's trigger is not shown to be another defect, and is folded into that one's line.
//! The lines depend on the set of groups alone, so merged shards have those of the unsharded run. More groups never
//! unfold one, and so a folded group needs no example.

use std::mem;

use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Kind};
use crate::merge::join;

/// What makes other failures the same as a finding's, besides the rule and the kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    /// Having just these features. A script's findings are so.
    #[default]
    Features,
    /// Having these features and perhaps more: they are all that the shrinker left.
    Trigger,
    /// Nothing else: one example stands for a deviation, or for the failures that were not shrunk.
    Rule,
}

/// A group of failures that a line counts, though they have more features or a narrower rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Folded {
    pub rule: String,
    pub special_case_of: Option<String>,
    pub features: Vec<String>,
    pub count: u64,
}

/// The lines for these findings, in order. They may be lines already, and may repeat.
pub fn fold(findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups = Vec::new();
    join(&mut groups, findings.into_iter().flat_map(unfold).collect(), |a, b| a.identity().cmp(&b.identity()));
    // A trigger comes before all that contain it.
    groups.sort_by_key(|group| (group.features.len(), group.special_case_of.is_some()));

    let mut lines: Vec<Finding> = Vec::new();
    for group in groups {
        let triggers = lines.iter_mut().filter(|line| group.grouping == Grouping::Trigger && line.explains(&group));
        match triggers.max_by_key(|line| line.features.len()) {
            Some(line) => {
                let Finding { rule, special_case_of, features, count, .. } = group;
                line.count = line.count.saturating_add(count);
                line.folded.push(Folded { rule, special_case_of, features, count });
            }
            None => lines.push(group),
        }
    }
    lines.sort_by(|a, b| a.identity().cmp(&b.identity()));
    lines
}

fn unfold(mut line: Finding) -> Vec<Finding> {
    let mut groups = Vec::new();
    for Folded { rule, special_case_of, features, count } in mem::take(&mut line.folded) {
        line.count = line.count.saturating_sub(count);
        let (kind, grouping) = (line.kind, Grouping::Trigger);
        groups.push(Finding { rule, special_case_of, kind, features, count, grouping, ..Finding::default() });
    }
    groups.push(line);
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
        self.grouping == Grouping::Trigger
            && self.kind == other.kind
            && (is_same_rule || other.special_case_of.as_ref() == Some(plain_rule))
            // A trigger of no features at all would swallow everything.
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

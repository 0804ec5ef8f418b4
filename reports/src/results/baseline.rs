//! What a comparison with a baseline showed beside the regressions, which are the run's findings.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Each map counts steps, by what happened at them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    /// Its name and version. There are several if runs against different baselines have been merged.
    pub engines: BTreeSet<String>,
    /// Both are wrong, in the same way. A key is a rule and a symptom, as in `rewrite.sound: extra rows`.
    pub old: BTreeMap<String, u64>,
    /// Only the baseline is wrong.
    pub fixed: BTreeMap<String, u64>,
    /// Only the baseline accepts the view, or rewrites the query.
    pub lost: BTreeMap<String, u64>,
}

impl Baseline {
    pub fn is_absent(&self) -> bool {
        *self == Self::default()
    }

    /// Whether both builds have broken the rule.
    pub fn is_old(&self, rule: &str) -> bool {
        self.old.keys().any(|what| what.split(": ").next() == Some(rule))
    }

    pub(crate) fn name(&self) -> String {
        Vec::from_iter(self.engines.iter().map(String::as_str)).join(" and ")
    }

    /// Each list under its word, with the commonest first.
    pub(crate) fn lists(&self) -> impl Iterator<Item = (&'static str, Vec<(&str, u64)>)> {
        [("lost", &self.lost), ("fixed", &self.fixed), ("old", &self.old)].into_iter().map(|(word, counts)| {
            let mut list: Vec<_> = counts.iter().map(|(what, count)| (what.as_str(), *count)).collect();
            list.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            (word, list)
        })
    }
}

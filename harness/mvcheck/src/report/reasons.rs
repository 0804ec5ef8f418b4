//! Counts of messages, of which a long run could have any number, since they may quote an engine.

use std::collections::BTreeMap;

const LISTED_MAX: usize = 100;
const CHARACTERS_MAX: usize = 4000;
const OTHERS: &str = "other reasons, which are too many to list";

/// For each reason, how often it came up and where first.
#[derive(Clone, Default)]
pub struct Reasons(BTreeMap<String, (u64, Option<String>)>);

impl Reasons {
    /// Past the limit, those that sort last are counted together, so the order of arrival does not matter.
    pub fn count(&mut self, reason: &str, count: u64, place: Option<String>) {
        let (sum, first) = self.0.entry(reason.chars().take(CHARACTERS_MAX).collect()).or_default();
        *sum = sum.saturating_add(count);
        *first = first.take().into_iter().chain(place).min_by_key(|it| (it.len(), it.clone()));
        let surplus = self.0.keys().filter(|it| *it != OTHERS).nth(LISTED_MAX).cloned();
        if let Some((count, _)) = surplus.and_then(|last| self.0.remove(&last)) {
            self.count(OTHERS, count, None);
        }
    }

    pub fn add(&mut self, other: Self) {
        for (reason, count, first) in other.into_counts() {
            self.count(&reason, count, first);
        }
    }

    pub fn into_counts(self) -> impl Iterator<Item = (String, u64, Option<String>)> {
        self.0.into_iter().map(|(reason, (count, first))| (reason, count, first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_reasons_are_all_counted_and_a_few_listed_whatever_their_order() {
        let listed = |numbers: Vec<usize>| {
            let mut reasons = Reasons::default();
            for number in numbers {
                reasons.count(&format!("row {} is odd", number / 2), 1, Some(format!("line {number}")));
            }
            reasons.into_counts().collect::<Vec<_>>()
        };
        let reasons = listed((0..1000).collect());
        assert_eq!((reasons.len(), reasons.iter().map(|it| it.1).sum()), (LISTED_MAX + 1, 1000));
        assert!(reasons.contains(&("row 0 is odd".into(), 2, Some("line 0".into()))));
        assert_eq!(reasons, listed((0..1000).rev().collect()));
    }
}

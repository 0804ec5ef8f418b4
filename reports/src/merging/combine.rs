//! Combining two of a kind, associatively and in any order.

use std::collections::BTreeMap;
use std::{cmp, mem};

pub(crate) trait Merge {
    fn merge(&mut self, other: Self);
}

impl Merge for u64 {
    fn merge(&mut self, other: Self) {
        *self = self.saturating_add(other);
    }
}

pub(crate) fn add_counts(counts: &mut BTreeMap<String, u64>, others: BTreeMap<String, u64>) {
    for (name, count) in others {
        counts.entry(name).or_default().merge(count);
    }
}

/// Sorts both lists into one, merging the items that `order` finds equal.
pub(crate) fn join<T: Merge + Default>(items: &mut Vec<T>, others: Vec<T>, order: impl Fn(&T, &T) -> cmp::Ordering) {
    items.extend(others);
    items.sort_by(&order);
    items.dedup_by(|later, kept| {
        let is_repeat = order(later, kept).is_eq();
        if is_repeat {
            kept.merge(mem::take(later));
        }
        is_repeat
    });
}

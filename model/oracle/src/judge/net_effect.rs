//! The net effect of a list of row changes, by which `log.replays` is judged for every kind of log.

use std::collections::BTreeMap;

use mvcheck_sql::{Type, Value};

use crate::eval::{Key, key};

/// How many more of each row there are after the changes than before. No count is 0.
pub(super) type NetEffect = BTreeMap<Vec<Key>, i128>;

pub(super) fn net_effect(changes: impl Iterator<Item = (Vec<Key>, i128)>) -> NetEffect {
    let mut effect = NetEffect::new();
    for (row, count) in changes {
        *effect.entry(row).or_default() += count;
    }
    effect.retain(|_, count| *count != 0);
    effect
}

/// A row's identity, whatever the collations of its columns.
pub(super) fn exact_key<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<Key> {
    values.into_iter().map(|value| key(value, Type::Unknown)).collect()
}

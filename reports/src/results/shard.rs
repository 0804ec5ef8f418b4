//! Which part of a campaign a run is, so that a merge can tell whether it has each seed exactly once.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::seconds;

/// How many missing shards are named.
const NAMED_MAX: usize = 8;

/// The seeds of a campaign that leave `index` when divided by `count`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShardRecord {
    /// The options that decide which scenarios the campaign has.
    pub campaign: String,
    pub count: u64,
    pub index: u64,
    /// `--fail-fast` ended its search.
    pub stopped_early: bool,
    /// The campaign's first seed, the first that this shard has not begun, and how long its search has taken.
    #[serde(default)]
    pub first_seed: u64,
    #[serde(default)]
    pub next_seed: u64,
    #[serde(rename = "search_seconds", with = "seconds", default)]
    pub search_time: Duration,
}

impl ShardRecord {
    pub fn overlaps(&self, other: &Self) -> bool {
        let mut divisor = self.count;
        let mut rest = other.count;
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        self.campaign == other.campaign && self.index.checked_rem(divisor) == other.index.checked_rem(divisor)
    }
}

/// Names the first shards that these lack. They are of one campaign, and do not overlap.
pub(crate) fn missing(shards: &[ShardRecord]) -> Option<String> {
    let share: f64 = shards.iter().map(|shard| 1.0 / shard.count as f64).sum();
    let finest = shards.iter().max_by_key(|shard| shard.count).filter(|_| share < 1.0 - 1e-12)?;
    let all = (0..finest.count).map(|index| ShardRecord { index, ..finest.clone() });
    let absent = all.filter(|it| !shards.iter().any(|shard| shard.overlaps(it))).take(NAMED_MAX + 1);
    let mut names: Vec<String> = absent.map(|it| format!("{}/{}", it.index, it.count)).collect();
    if let Some(last) = names.get_mut(NAMED_MAX) {
        *last = "…".into();
    }
    Some(if names.is_empty() { "a shard".into() } else { format!("shard {}", names.join(", ")) })
}

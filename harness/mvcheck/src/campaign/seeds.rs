//! Which seeds a campaign has, and which of them are still to run.

use std::collections::BTreeSet;
use std::ops::Range;

pub fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let bounds = text.split_once("..").and_then(|(start, end)| {
        Some(start.trim().parse().ok()?..if end.trim().is_empty() { u64::MAX } else { end.trim().parse().ok()? })
    });
    bounds
        .filter(|seeds| !seeds.is_empty())
        .ok_or_else(|| "expected A..B with A below B, as in 0..1000; B is left out".into())
}

/// The seeds that leave `index` when divided by `count`, wherever the range starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    fn first_from(self, seed: u64) -> Option<u64> {
        seed.checked_add((self.index + self.count - seed % self.count) % self.count)
    }

    pub(super) fn share_of(self, seeds: &Range<u64>) -> u64 {
        self.first_from(seeds.start).map_or(0, |first| seeds.end.saturating_sub(first).div_ceil(self.count))
    }
}

pub(super) struct Seeds {
    shard: Shard,
    /// No seed from its start on has been handed out.
    untouched: Range<u64>,
    running: BTreeSet<u64>,
    /// Those that were running when an earlier run ended.
    again: BTreeSet<u64>,
}

impl Seeds {
    pub fn new(shard: Shard, untouched: Range<u64>, again: BTreeSet<u64>) -> Self {
        Self { shard, untouched, running: BTreeSet::new(), again }
    }

    /// The lowest that is still to run, unless it is above `last`.
    pub fn take(&mut self, last: u64) -> Option<u64> {
        let seed = self.lowest().filter(|seed| *seed <= last)?;
        if !self.again.remove(&seed) {
            self.untouched.start = seed + 1;
        }
        self.running.insert(seed);
        Some(seed)
    }

    fn lowest(&self) -> Option<u64> {
        let fresh = self.shard.first_from(self.untouched.start).filter(|seed| self.untouched.contains(seed));
        self.again.first().copied().or(fresh)
    }

    pub fn has_more(&self) -> bool {
        self.lowest().is_some()
    }

    pub fn finish(&mut self, seed: u64) {
        self.running.remove(&seed);
    }

    /// Every seed below this is finished, but for the [`unfinished`](Self::unfinished).
    pub fn next(&self) -> u64 {
        self.untouched.start
    }

    pub fn unfinished(&self) -> BTreeSet<u64> {
        &self.running | &self.again
    }
}

//! What the workers of a campaign share.

use std::sync::Arc;
use std::time::Duration;

use mvcheck_sim::Experience;

use super::queue::Queue;
use super::seeds::Seeds;
use crate::report::Statistics;

#[derive(Clone, Copy)]
pub(super) enum CampaignPhase {
    Search,
    Shrinking,
}

/// How far the campaign has come. A worker holds the lock for microseconds, and never while it writes.
pub(super) struct CampaignState {
    pub seeds: Seeds,
    pub statistics: Statistics,
    /// What this run's report shows and no checkpoint has, since the next run does it again.
    pub cut_short: Statistics,
    pub has_lost_engine: bool,
    pub queue: Queue,
    /// Of this process alone. A range of seeds does without, so that each gives the scenario that `show` prints.
    pub experience: Option<Arc<Experience>>,
    pub search_time: Duration,
    /// After the search.
    pub shrink_time: Duration,
    /// The part of `search_time` that went on shrinking, in this process.
    pub shrink_share: Duration,
    pub engine_time: Duration,
}

impl CampaignState {
    pub fn time_of(&mut self, phase: CampaignPhase) -> &mut Duration {
        match phase {
            CampaignPhase::Search => &mut self.search_time,
            CampaignPhase::Shrinking => &mut self.shrink_time,
        }
    }

    /// Tells the report how far the search has got.
    pub fn note_progress(&mut self) {
        for shard in &mut self.statistics.earlier.shards {
            shard.next_seed = self.seeds.next();
            shard.search_time = self.search_time;
        }
    }

    pub fn wall_time(&self) -> Duration {
        self.search_time + self.shrink_time
    }
}

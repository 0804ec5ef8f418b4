//! A campaign: many seeds on all the workers, and the triage of what fails.

mod bar;
mod examining;
mod folder;
mod progress;
mod queue;
mod run;
mod search;
mod seeds;
mod state;
#[cfg(all(test, feature = "sqlite"))]
mod tests;

use std::ops::Range;
use std::time::Duration;

use mvcheck_reports::{Finding, Known};
use mvcheck_sim::GeneratorOptions;
use mvcheck_sql::{Capability, Profile};

use crate::known::Replayed;
use crate::report::Statistics;
use crate::report::views::SchemaViews;
use crate::triage::entry_for;
use crate::workers::Workers;
pub use folder::{Folder, Identity, Saved, UNFINISHED};
use run::CampaignRun;
pub use seeds::{Shard, parse_seeds};

const BUILT_WITHOUT_MADSIM: &str = "this build has no cluster driver; build mvcheck with \
    RUSTFLAGS=\"--cfg madsim\", or in its own checkout with RUSTFLAGS unset, or use `--driver threads`";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum DriverKind {
    /// Interleaves connections, jobs and faults as the scenario says. It works with every engine.
    #[default]
    Step,
    /// Adds races, whose clients are tasks on a simulated network. It needs a simulated engine, and repeats from a seed.
    Cluster,
    /// Runs races on a real server: writers, refreshers, readers and DDL, each on its own connection.
    Threads,
}

impl DriverKind {
    /// The one that finds the most, of those that this build has for this engine.
    pub fn best_for(profile: &Profile) -> Self {
        Self::Cluster.check_available(profile).map_or(Self::Step, |()| Self::Cluster)
    }

    pub fn has_races(self) -> bool {
        self != Self::Step
    }

    /// The error says what to do about it.
    pub fn check_available(self, profile: &Profile) -> Result<(), String> {
        match self {
            Self::Cluster if !profile.has(Capability::Simulated) => Err(format!(
                "the cluster driver needs an engine on a simulated clock, such as the embedded one; \
                 for {}, use `--driver threads`",
                profile.name
            )),
            Self::Cluster | Self::Threads if !profile.has(Capability::Connections) => {
                Err(format!("a race needs several connections, and {} has one", profile.name))
            }
            Self::Cluster if !cfg!(madsim) => Err(BUILT_WITHOUT_MADSIM.into()),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Campaign {
    pub generator: GeneratorOptions,
    pub seeds: Range<u64>,
    pub shard: Shard,
    pub duration: Option<Duration>,
    pub fail_fast: Option<FailFast>,
    /// Those of the user's schema, if the generator has one.
    pub views: SchemaViews,
    /// The options that its shards share, as on a command line. `None` if it cannot be sharded.
    pub options: Option<String>,
    /// For what is left to shrink when the search has ended.
    pub shrink_time: Duration,
    /// A failure that is shown to be one of its defects is not shrunk.
    pub known: Replayed,
}

/// Ends the search at the first finding that fails the run.
#[derive(Clone, Debug)]
pub struct FailFast {
    pub known: Known,
    pub strict: bool,
}

impl FailFast {
    pub fn stops_at(&self, finding: &Finding) -> bool {
        finding.fails(self.strict) && entry_for(&self.known, finding).is_none()
    }
}

pub struct CampaignEnd {
    pub statistics: Statistics,
    /// Otherwise Ctrl-C or the loss of the engine ended it, and there is more to do.
    pub is_finished: bool,
}

impl Campaign {
    pub fn new(generator: GeneratorOptions, seeds: Range<u64>) -> Self {
        let shard = Shard { index: 0, count: 1 };
        let shrink_time = Duration::from_secs(60);
        let views = SchemaViews::default();
        let options = None;
        Self {
            generator,
            seeds,
            shard,
            duration: None,
            fail_fast: None,
            views,
            options,
            shrink_time,
            known: Replayed::default(),
        }
    }

    /// Whether its findings must depend on its seeds alone. Otherwise it steers around each defect that it finds.
    pub fn is_repeatable(&self) -> bool {
        self.generator.profile.summary().has(Capability::Simulated) && !self.is_open_ended()
    }

    fn is_open_ended(&self) -> bool {
        self.seeds.end == u64::MAX
    }

    /// Keeps nothing on disk.
    pub fn run(&self, workers: &mut Workers) -> Statistics {
        self.resume(workers, None, None).statistics
    }

    /// Goes on from what was `saved`, and keeps the `folder` up to date.
    pub fn resume(&self, workers: &mut Workers, folder: Option<&Folder>, saved: Option<Saved>) -> CampaignEnd {
        let run = CampaignRun::new(self, workers.profile().clone(), folder, saved);
        // Only shrinking tells whether a failure is known, so `--fail-fast` may have to search again after it.
        loop {
            run.search(workers);
            run.shrink(workers);
            if !run.was_stopped_in_vain() {
                break;
            }
        }
        run.end()
    }
}

//! A campaign: many seeds on all the workers, and then the shrinking of what failed.

mod progress;
mod triage;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use mvcheck_sim::{Choices, Recipe, Trial, generate, run};
use mvcheck_sql::{Capability, EngineError, Profile};

use crate::ledger::Ledger;
use crate::workers::{Metered, Workers};
use progress::Progress;
use triage::Triage;

const BUILT_WITHOUT_MADSIM: &str = "this build has no cluster driver; build mvcheck with \
    RUSTFLAGS=\"--cfg madsim\", or in its own checkout with RUSTFLAGS unset";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Driver {
    /// Interleaves connections, jobs and faults as the scenario says. It works with every engine.
    #[default]
    Step,
    /// Runs clients, server and jobs as tasks on a simulated network. It needs a simulated engine.
    Cluster,
}

impl Driver {
    /// The one that finds the most, of those that this build has for this engine.
    pub fn best_for(profile: &Profile) -> Self {
        Self::Cluster.check_available(profile).map_or(Self::Step, |()| Self::Cluster)
    }

    /// The error says what to do about it.
    pub fn check_available(self, profile: &Profile) -> Result<(), String> {
        match self {
            Self::Cluster if !profile.has(Capability::Simulated) => Err(format!(
                "the cluster driver needs an engine on a simulated clock, such as sqlite; \
                 for {}, use `--driver step`",
                profile.name
            )),
            Self::Cluster if !cfg!(madsim) => Err(BUILT_WITHOUT_MADSIM.into()),
            _ => Ok(()),
        }
    }
}

/// Every `count`th seed, from `index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

#[derive(Clone, Debug)]
pub struct Campaign {
    pub recipe: Recipe,
    pub driver: Driver,
    pub seeds: Range<u64>,
    pub shard: Shard,
    pub duration: Option<Duration>,
    /// Ends the search at the first failure.
    pub fail_fast: bool,
    /// Outside `duration`.
    pub shrink_time: Duration,
}

impl Campaign {
    pub fn new(recipe: Recipe, seeds: Range<u64>) -> Self {
        let (shard, shrink_time) = (Shard { index: 0, count: 1 }, Duration::from_secs(60));
        Self { recipe, driver: Driver::Step, seeds, shard, duration: None, fail_fast: false, shrink_time }
    }

    pub fn run(&self, workers: &mut Workers) -> Ledger {
        let stop_at = self.duration.map(|duration| Instant::now() + duration);
        let (taken, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
        let triage = Mutex::new(Triage::default());
        let progress = Progress::start(self.seed_count(), self.duration);

        let mut ledger = Ledger::default();
        let parts = workers.each(|engine| {
            let mut ledger = Ledger::default();
            engine.stop_at = stop_at;
            while let Some(seed) = self
                .seed(taken.fetch_add(1, Ordering::Relaxed))
                .filter(|_| !engine.must_stop() && !is_over.load(Ordering::Relaxed))
            {
                let mut trial = self.trial(engine, seed);
                ledger.count(&trial);
                trial.lost.iter().for_each(|why| ledger.set_aside(why.clone()));
                if seed - self.seeds.start < 32 {
                    ledger.sample(seed, &trial);
                }
                progress.count(&trial);
                let is_unavailable = matches!(trial.stopped, Some(EngineError::Unavailable(_)));
                is_over.fetch_or(is_unavailable || (self.fail_fast && !trial.failures.is_empty()), Ordering::Relaxed);
                trial.failures.drain(..).for_each(|failure| locked(&triage).add(seed, failure));
            }
            ledger
        });
        parts.into_iter().for_each(|part| ledger.add(part));
        ledger.has_simulated = true;
        drop(progress);
        ledger.add(triage::resolve(triage, workers, self.shrink_time));
        ledger
    }

    fn trial(&self, engine: &mut Metered, seed: u64) -> Trial {
        let scenario = generate(&self.recipe, Choices::from_seed(seed));
        match (self.driver, self.driver.check_available(&self.recipe.profile)) {
            (_, Err(why)) => {
                let mut trial = Trial::default();
                trial.stopped = Some(EngineError::Unavailable(why));
                trial
            }
            #[cfg(madsim)]
            (Driver::Cluster, _) => mvcheck_sim::run_cluster(engine, &scenario, seed),
            _ => run(engine, &scenario),
        }
    }

    /// The shard's seeds depend on the seeds themselves, not on where the range starts.
    fn seed(&self, nth: u64) -> Option<u64> {
        let Shard { index, count } = self.shard;
        let first = self.seeds.start.checked_add((index + count - self.seeds.start % count) % count)?;
        first.checked_add(nth.checked_mul(count)?).filter(|seed| self.seeds.contains(seed))
    }

    fn seed_count(&self) -> u64 {
        self.seed(0).map_or(0, |first| (self.seeds.end - first).div_ceil(self.shard.count))
    }
}

/// A worker that panics ends the run, so a poisoned lock has nothing to protect.
fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

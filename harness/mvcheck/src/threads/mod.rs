//! `--driver threads`: round after round of concurrent load, each checked once it has ended.

pub mod file;
mod finding;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use mvcheck_model::history::{Checked, check};
use mvcheck_reports::{Run, write_atomically};
use mvcheck_sim::Database;
use mvcheck_sim::{Round, run_threads};
use mvcheck_sql::history::LoadHistory;
use mvcheck_sql::{EngineError, Profile};

use crate::campaign::{FailFast, Shard};
use crate::report::Statistics;
use crate::workers::Workers;

/// How long a round's load lasts, and how long where its set-up takes seconds.
const ROUND: Duration = Duration::from_secs(4);
const SLOW_ROUND: Duration = Duration::from_secs(60);

pub struct Rounds {
    pub seeds: Range<u64>,
    pub shard: Shard,
    pub duration: Option<Duration>,
    pub operations_max: usize,
    pub deadline: Duration,
    pub fail_fast: Option<FailFast>,
    /// Where the whole history goes, of the first round that has each finding.
    pub folder: PathBuf,
}

/// What the jobs share.
struct SharedRounds<S> {
    seeds: S,
    statistics: Statistics,
    /// By how their transactions begin. One level's successes must not make up for another's gaps.
    levels: BTreeMap<String, LevelTally>,
}

/// The rounds at one isolation level.
#[derive(Default)]
struct LevelTally {
    rounds: u64,
    set_aside: u64,
}

impl Rounds {
    pub fn run(&self, workers: &mut Workers) -> Statistics {
        let end = self.duration.and_then(|duration| Instant::now().checked_add(duration));
        let profile = workers.profile().clone();
        let length = if profile.cost.slow_ddl { SLOW_ROUND } else { ROUND };
        // A shorter load would have too little to judge.
        let next_length = || match end {
            Some(end) => Some(end.checked_duration_since(Instant::now())?.clamp(length / 4, length)),
            None => Some(length),
        };
        let seeds = self.seeds.clone().filter(|seed| seed % self.shard.count == self.shard.index);
        let shared = Mutex::new(SharedRounds { seeds, statistics: Statistics::default(), levels: BTreeMap::new() });
        let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        workers.each(|engine| {
            while let Some(length) = next_length().filter(|_| !engine.meter().must_stop()) {
                let Some(seed) = self.next_seed(&mut lock()) else { break };
                let round = Round { seed, length, operations_max: self.operations_max, deadline: self.deadline };
                let (history, stopped) = run_threads(engine, round);
                let own = of_round(&history, stopped, engine.profile().summary(), seed);
                let SharedRounds { statistics, levels, .. } = &mut *lock();
                let level = levels.entry(history.begin.clone()).or_default();
                level.rounds += 1;
                level.set_aside += own.earlier.totals.set_aside;
                let findings_before = statistics.earlier.findings.len();
                statistics.add(own);
                if statistics.earlier.findings.len() > findings_before {
                    self.save(engine, seed, &history, statistics);
                }
            }
        });
        let SharedRounds { mut statistics, levels, .. } = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        for (begin, LevelTally { rounds, set_aside }) in levels {
            if 2 * set_aside >= rounds {
                statistics.give_up(format!(
                    "{set_aside} of {rounds} rounds with `{begin}` were set aside: remove the causes that are listed as not judged"
                ));
            }
        }
        let untested = profile.views.keys().skip(1);
        statistics.notes.extend(untested.map(|kind| format!("the threads driver left out the kind of view `{kind}`")));
        statistics
    }

    fn next_seed(&self, shared: &mut SharedRounds<impl Iterator<Item = u64>>) -> Option<u64> {
        let findings = &shared.statistics.earlier.findings;
        let has_failed = self.fail_fast.as_ref().is_some_and(|it| findings.iter().any(|finding| it.stops_at(finding)));
        shared.seeds.next().filter(|_| !shared.statistics.has_given_up() && !has_failed)
    }

    fn save(&self, engine: &Database, seed: u64, history: &LoadHistory, statistics: &mut Statistics) {
        let path = self.folder.join(format!("{seed}.history"));
        let Profile { name, version, .. } = engine.profile().summary();
        statistics.notes.insert(
            match write_atomically(&path, &file::write(name, version, history, &Vec::from_iter(&history.operations))) {
                Ok(()) => format!("the whole history of seed {seed} is in {}", path.display()),
                Err(error) => format!("the history of seed {seed} could not be saved: {error}"),
            },
        );
    }
}

/// A round that shows too little is set aside.
fn of_round(history: &LoadHistory, stopped: Option<EngineError>, engine: &Profile, seed: u64) -> Statistics {
    let checked = check(history);
    let mut statistics = counted(history, &checked, engine, Some(seed));
    let is_set_aside = match &stopped {
        Some(error) => {
            statistics.stopped_by(error);
            matches!(error, EngineError::Unsupported(_))
        }
        None => {
            for gap in &checked.gaps {
                statistics.set_aside(&format!("a round in which {gap}"), Some(format!("seed {seed}")));
            }
            !checked.gaps.is_empty()
        }
    };
    statistics.earlier.totals.seeds = 1;
    statistics.earlier.totals.set_aside = is_set_aside.into();
    statistics
}

/// A saved history that shows too little makes the run inconclusive. `name` is for messages.
pub fn of_saved(name: &str, history: &LoadHistory, engine: &Profile) -> Statistics {
    let checked = check(history);
    let mut statistics = counted(history, &checked, engine, None);
    for gap in &checked.gaps {
        statistics.give_up(format!("{name}: {gap}"));
    }
    statistics
}

/// `seed` is that of the history's round, if it has just been run.
fn counted(history: &LoadHistory, checked: &Checked, engine: &Profile, seed: Option<u64>) -> Statistics {
    let mut statistics = Statistics::default();
    statistics.count_coverage(&checked.coverage);
    statistics.earlier.totals.scenarios = 1;
    statistics.earlier.totals.steps = history.operations.len() as u64;
    for (error, count) in &checked.errors {
        let place = seed.map(|seed| format!("seed {seed}"));
        statistics.set_aside_many(&format!("an operation that failed under load: {error}"), *count, place);
    }
    let findings = checked.anomaly.iter().map(|anomaly| finding::finding(anomaly, history, engine, seed)).collect();
    statistics.earlier.merge(Run { findings, ..Run::default() });
    statistics
}

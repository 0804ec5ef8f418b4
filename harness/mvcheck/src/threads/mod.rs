//! `--driver threads`: round after round of concurrent load, each checked once it has ended.

pub mod file;
mod finding;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mvcheck_model::history::check;
use mvcheck_reports::{Run, write_atomically};
use mvcheck_sim::{Round, run_threads};
use mvcheck_sql::history::History;
use mvcheck_sql::{Engine, EngineError, Profile};

use crate::campaign::{FailFast, Shard};
use crate::report::Statistics;
use crate::workers::{Worker, Workers};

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

impl Rounds {
    pub fn run(&self, workers: &mut Workers) -> Statistics {
        let end = self.duration.and_then(|duration| Instant::now().checked_add(duration));
        let length = if workers.full_profile().cost.slow_ddl { SLOW_ROUND } else { ROUND };
        let seeds = self.seeds.clone().filter(|seed| seed % self.shard.count == self.shard.index);
        let shared = Mutex::new((seeds, Statistics::default()));
        let lock = || shared.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        workers.each(|engine| {
            while let Some(length) =
                end.map_or(Some(length), |end| Some(end.checked_duration_since(Instant::now())?.min(length)))
            {
                let next = {
                    let (seeds, statistics) = &mut *lock();
                    let has_failed = self
                        .fail_fast
                        .as_ref()
                        .is_some_and(|it| statistics.earlier.findings.iter().any(|finding| it.stops_at(finding)));
                    seeds.next().filter(|_| !engine.must_stop() && !statistics.has_given_up() && !has_failed)
                };
                let Some(seed) = next else { break };
                let (history, stopped) = run_threads(
                    engine,
                    Round { seed, length, operations_max: self.operations_max, deadline: self.deadline },
                );
                let mut own = checked(&history, engine.profile(), Some(seed));
                stopped.iter().for_each(|error| own.stopped_by(error));
                own.earlier.totals.set_aside = matches!(stopped, Some(EngineError::Unsupported(_))).into();
                let statistics = &mut lock().1;
                let findings_before = statistics.earlier.findings.len();
                statistics.add(own);
                if statistics.earlier.findings.len() > findings_before {
                    self.save(engine, seed, &history, statistics);
                }
            }
        });
        std::mem::take(&mut lock().1)
    }

    fn save(&self, engine: &Worker, seed: u64, history: &History, statistics: &mut Statistics) {
        let (path, Profile { name, version, .. }) = (self.folder.join(format!("{seed}.history")), engine.profile());
        statistics.notes.insert(
            match write_atomically(&path, &file::write(name, version, history, &history.operations)) {
                Ok(()) => format!("the whole history of seed {seed} is in {}", path.display()),
                Err(error) => format!("the history of seed {seed} could not be saved: {error}"),
            },
        );
    }
}

/// Checks a history. `seed` is that of its round, if it has just been run.
pub fn checked(history: &History, engine: &Profile, seed: Option<u64>) -> Statistics {
    let (checked, mut statistics) = (check(history), Statistics::default());
    statistics.count_coverage(&checked.coverage);
    let totals = &mut statistics.earlier.totals;
    (totals.scenarios, totals.seeds, totals.steps) = (1, seed.is_some().into(), history.operations.len() as u64);
    for (error, count) in checked.errors {
        statistics.set_aside_many(
            &format!("an operation that failed under load: {error}"),
            count,
            seed.map(|seed| format!("seed {seed}")),
        );
    }
    let findings = Vec::from_iter(checked.anomaly.map(|anomaly| finding::finding(&anomaly, history, engine, seed)));
    statistics.earlier.merge(Run { findings, ..Run::default() });
    statistics
}

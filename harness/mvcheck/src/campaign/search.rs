//! The search: seed after seed on every worker, with each failure written out as it occurs.

use std::mem;
use std::time::Instant;

use mvcheck_reports::{Finding, Kind, Run};
use mvcheck_sim::{Failure, History, slice};
use mvcheck_sql::{Capability, EngineError};

use super::sitting::{Phase, Sitting};
use crate::findings::{finding, outline};
use crate::interrupt;
use crate::ledger::Ledger;
use crate::workers::{Metered, Workers};

/// Its multiples run twice. It is prime, so that every shard gets some.
const RERUN_EVERY: u64 = 101;
/// The report's chart follows the liveliest scenario among this many first seeds.
const CHARTED_SEEDS: u64 = 32;

const NOT_DETERMINISTIC: &str =
    "the engine is simulated, and so must be deterministic, but a seed that ran twice gave two digests";
const NOT_ALL_KEPT: &str = "there were too many failures to keep, so some are counted with a kept one of their rule; \
    other jobs or shards may group them otherwise";

/// What becomes of a failure.
enum Fate {
    Kept { name: String, finding: Box<Finding>, held: Option<Box<Failure>> },
    CountedWith { name: String, kind: Kind },
}

impl Sitting<'_> {
    pub fn search(&self, workers: &mut Workers) {
        let time_left = self.campaign.duration.map(|duration| duration.saturating_sub(self.standing().search_time));
        let stop_at = time_left.and_then(|left| Instant::now().checked_add(left));
        self.watch(Phase::Search, || {
            workers.each(|engine| {
                engine.stop_at = stop_at;
                while let Some(seed) = self.next_seed(engine) {
                    self.try_seed(engine, seed);
                }
            });
        });
    }

    /// Whether `--fail-fast` has stopped the search at failures that turn out not to fail the run. They are then
    /// cleared, so that it can go on.
    pub fn was_stopped_in_vain(&self) -> bool {
        let Some(fail_fast) = &self.campaign.fail_fast else { return false };
        let mut standing = self.standing();
        let fails = standing.triage.lines(|_| None).iter().any(|line| fail_fast.stops_at(line));
        let was_stopped = standing.triage.first_uncleared_seed().is_some();
        if !fails {
            standing.triage.clear_all();
        }
        was_stopped && !fails
    }

    fn next_seed(&self, engine: &Metered) -> Option<u64> {
        let mut standing = self.standing();
        if engine.must_stop() || standing.has_lost_engine {
            return None;
        }
        let last = self.campaign.fail_fast.as_ref().and_then(|_| standing.triage.first_uncleared_seed());
        standing.seeds.take(last.unwrap_or(u64::MAX))
    }

    fn try_seed(&self, engine: &mut Metered, seed: u64) {
        let spent_before = engine.time_spent();
        let mut history = self.campaign.history(engine, seed);
        let failures = mem::take(&mut history.failures).into_iter().enumerate();
        let fates: Vec<Fate> = failures.map(|(index, failure)| self.admit(seed, index, failure)).collect();
        let is_sampled = seed.is_multiple_of(RERUN_EVERY) && self.profile.has(Capability::Simulated);
        let rerun = (is_sampled && !was_stopped(&history)).then(|| self.campaign.history(engine, seed));

        let has_lost_engine = matches!(history.stopped, Some(EngineError::Unavailable(_)));
        // A scenario that `--duration` ends is finished: no later sitting has time for it.
        let is_finished = !has_lost_engine && !interrupt::requested();
        let standing = &mut *self.standing();
        let ledger = if is_finished { &mut standing.ledger } else { &mut standing.cut_short };
        ledger.count_generated(seed, &history, self.campaign.generator.schema.is_some());
        if let views @ [_, ..] = &self.campaign.views.after(&history)[..] {
            ledger.earlier.merge(Run { views: views.to_vec(), ..Run::default() });
        }
        if seed.saturating_sub(self.campaign.seeds.start) < CHARTED_SEEDS {
            ledger.sample(seed, &history);
        }
        rerun.iter().filter(|rerun| !was_stopped(rerun)).for_each(|rerun| compare(ledger, seed, &history, rerun));
        for fate in fates {
            match fate {
                Fate::Kept { name, finding, held } => standing.triage.keep(name, *finding, held.map(|it| *it)),
                Fate::CountedWith { name, kind } => {
                    ledger.notes.extend((kind != Kind::Deviation).then(|| NOT_ALL_KEPT.into()));
                    standing.triage.count_with(&name, is_finished.into());
                }
            }
        }
        if is_finished {
            standing.seeds.finish(seed);
        }
        standing.has_lost_engine |= has_lost_engine;
        standing.engine_time += engine.time_spent() - spent_before;
    }

    fn admit(&self, seed: u64, index: usize, failure: Failure) -> Fate {
        let (name, features) = (format!("{seed}-{index}-{}", failure.violation.rule), slice(&failure).features());
        let looks_known = self.campaign.generator.avoid.iter().any(|trigger| trigger.is_subset(&features));
        let outline = outline(&failure, features.clone(), Some(seed));
        if let Some(name) = self.standing().triage.stand_in(&name, &outline, looks_known) {
            return Fate::CountedWith { name, kind: outline.kind };
        }
        let finding = self.store(&name, finding(&failure, features, Some(seed), &self.profile)).into();
        // A simulated engine gives the same failure again from its seed, in milliseconds.
        Fate::Kept { name, finding, held: (!self.profile.has(Capability::Simulated)).then(|| failure.into()) }
    }
}

fn was_stopped(history: &History) -> bool {
    matches!(history.stopped, Some(EngineError::Interrupted | EngineError::Unavailable(_)))
}

fn compare(ledger: &mut Ledger, seed: u64, first: &History, second: &History) {
    ledger.reruns.seeds += 1;
    if first.digest == second.digest {
        return;
    }
    if ledger.reruns.differing == 0 {
        let pairs = first.events.iter().zip(&second.events);
        let step = pairs.take_while(|(a, b)| (&a.step, &a.outcome) == (&b.step, &b.outcome)).count();
        let place = if step < first.events.len() { format!(", from step {}", step + 1) } else { String::new() };
        ledger.notes.insert(format!("seed {seed} went otherwise when it ran again{place}"));
    }
    ledger.reruns.differing += 1;
    ledger.reruns.first_differing = Some(ledger.reruns.first_differing.map_or(seed, |first| first.min(seed)));
    ledger.give_up(NOT_DETERMINISTIC.into());
}

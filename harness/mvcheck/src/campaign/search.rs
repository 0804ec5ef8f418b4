//! The search: seed after seed on every worker, with each failure written out as it occurs.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use mvcheck_reports::{Finding, FindingKind, Run};
use mvcheck_sim::{Database, Diagnosis, Failure, GeneratorOptions, History, Steering, run_simplifying, slice};
use mvcheck_sql::{Capability, EngineError};

use super::queue::looks_like;
use super::run::CampaignRun;
use super::state::CampaignPhase;
use crate::interrupt;
use crate::report::{Statistics, finding, outline};
use crate::workers::Workers;

/// Its multiples run twice. It is prime, so that every shard gets some.
const RERUN_EVERY: u64 = 101;
/// The report's chart follows the liveliest scenario among this many first seeds.
const CHARTED_SEEDS: u64 = 32;

const NOT_DETERMINISTIC: &str =
    "the engine is simulated, and so must be deterministic, but a seed that ran twice gave two digests";
const NOT_ALL_KEPT: &str = "there were too many failures to keep, so some are counted with a kept one of their rule; \
    other jobs or shards may group them otherwise";

/// What becomes of a failure.
enum Disposition {
    Kept { name: String, finding: Box<Finding>, held: Option<Box<Failure>> },
    CountedWith { name: String, kind: FindingKind },
}

/// A worker that panics stops the others, which would otherwise search on for the rest of the night.
struct StopOnPanic<'a>(&'a CampaignRun<'a>);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.state().has_lost_engine = true;
        }
    }
}

impl CampaignRun<'_> {
    pub fn search(&self, workers: &mut Workers) {
        let time_left = self.campaign.duration.map(|duration| duration.saturating_sub(self.state().search_time));
        let stop_at = time_left.and_then(|left| Instant::now().checked_add(left));
        let jobs = workers.jobs();
        self.watch(CampaignPhase::Search, || {
            workers.each(|engine| {
                let _guard = StopOnPanic(self);
                loop {
                    if !self.campaign.is_repeatable() {
                        self.shrink_during_search(engine, stop_at, jobs);
                    }
                    engine.meter().stop_at = stop_at;
                    let Some(seed) = self.next_seed(engine) else { break };
                    self.try_seed(engine, seed);
                }
            });
        });
    }

    /// Whether `--fail-fast` has stopped the search at failures that turn out not to fail the run. They are then
    /// cleared, so that it can go on.
    pub fn was_stopped_in_vain(&self) -> bool {
        let Some(fail_fast) = &self.campaign.fail_fast else { return false };
        let mut state = self.state();
        let fails = state.queue.findings(|_| None).iter().any(|finding| fail_fast.stops_at(finding));
        let was_stopped = state.queue.first_uncleared_seed().is_some();
        if !fails {
            state.queue.clear_all();
        }
        was_stopped && !fails
    }

    fn next_seed(&self, engine: &mut Database) -> Option<u64> {
        let mut state = self.state();
        if engine.meter().must_stop() || state.has_lost_engine {
            return None;
        }
        let last = self.campaign.fail_fast.as_ref().and_then(|_| state.queue.first_uncleared_seed());
        state.seeds.take(last.unwrap_or(u64::MAX))
    }

    pub fn history(&self, engine: &mut Database, defects: &[Diagnosis], seed: u64) -> History {
        let options =
            GeneratorOptions { experience: self.state().experience.clone(), ..self.campaign.generator.clone() };
        run_simplifying(engine, &Steering::around(defects).scenario(&options, seed))
    }

    fn try_seed(&self, engine: &mut Database, seed: u64) {
        let spent_before = engine.meter().spent();
        let defects = self.defects();
        let mut history = self.history(engine, &defects, seed);
        let failures = mem::take(&mut history.failures).into_iter().enumerate();
        let dispositions: Vec<Disposition> =
            failures.map(|(index, failure)| self.keep_or_count(seed, index, failure)).collect();
        let is_sampled = seed.is_multiple_of(RERUN_EVERY) && self.profile.summary().has(Capability::Simulated);
        let rerun = (is_sampled && !was_stopped(&history)).then(|| self.history(engine, &defects, seed));

        let has_lost_engine = matches!(history.stopped, Some(EngineError::Unavailable(_)));
        // A scenario that `--duration` ends is finished: no later run has time for it.
        let is_finished = !has_lost_engine && !interrupt::requested();
        let state = &mut *self.state();
        state.experience.iter_mut().for_each(|experience| history.add_to(Arc::make_mut(experience)));
        let statistics = if is_finished { &mut state.statistics } else { &mut state.cut_short };
        statistics.count_generated(seed, &history, self.campaign.generator.schema.is_some());
        if let views @ [_, ..] = &self.campaign.views.after(&history)[..] {
            statistics.earlier.merge(Run { views: views.to_vec(), ..Run::default() });
        }
        if seed.saturating_sub(self.campaign.seeds.start) < CHARTED_SEEDS {
            statistics.sample(seed, &history);
        }
        if let Some(rerun) = rerun.filter(|rerun| !was_stopped(rerun)) {
            compare(statistics, seed, &history, &rerun);
        }
        for disposition in dispositions {
            match disposition {
                Disposition::Kept { name, finding, held } => state.queue.keep(name, *finding, held.map(|it| *it)),
                Disposition::CountedWith { name, kind } => {
                    if kind != FindingKind::Deviation {
                        statistics.notes.insert(NOT_ALL_KEPT.into());
                        statistics.earlier.totals.unexamined += 1;
                    }
                    state.queue.count_with(&name, is_finished.into());
                }
            }
        }
        if is_finished {
            state.seeds.finish(seed);
        }
        state.has_lost_engine |= has_lost_engine;
        state.engine_time += engine.meter().spent() - spent_before;
    }

    fn keep_or_count(&self, seed: u64, index: usize, failure: Failure) -> Disposition {
        let name = format!("{seed}-{index}-{}", failure.violation.rule);
        let features = slice(&failure).features();
        let outline = outline(&failure, features.clone(), Some(seed));
        let looks_known = self.campaign.known.findings.iter().any(|defect| looks_like(&outline, defect));
        if let Some(name) = self.state().queue.counted_with(&name, &outline, looks_known) {
            return Disposition::CountedWith { name, kind: outline.kind };
        }
        let finding = self.store(&name, finding(&failure, features, Some(seed), &self.profile)).into();
        // In a repeatable campaign, its seed gives the same failure again in milliseconds.
        Disposition::Kept { name, finding, held: (!self.campaign.is_repeatable()).then(|| failure.into()) }
    }
}

fn was_stopped(history: &History) -> bool {
    matches!(history.stopped, Some(EngineError::Interrupted | EngineError::Unavailable(_)))
}

fn compare(statistics: &mut Statistics, seed: u64, first: &History, second: &History) {
    statistics.reruns.seeds += 1;
    if first.digest == second.digest {
        return;
    }
    if statistics.reruns.differing == 0 {
        let pairs = first.events.iter().zip(&second.events);
        let step = pairs.take_while(|(a, b)| (&a.step, &a.outcome) == (&b.step, &b.outcome)).count();
        let place = if step < first.events.len() { format!(", from step {}", step + 1) } else { String::new() };
        statistics.notes.insert(format!("seed {seed} gave another result when it ran again{place}"));
    }
    statistics.reruns.differing += 1;
    statistics.reruns.first_differing = Some(statistics.reruns.first_differing.map_or(seed, |first| first.min(seed)));
    statistics.give_up(NOT_DETERMINISTIC.into());
}

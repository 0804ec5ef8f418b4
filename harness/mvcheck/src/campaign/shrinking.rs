//! After the search: shrinks as many of the kept failures as the time allows.

use std::time::{Duration, Instant};

use mvcheck_reports::Finding;
use mvcheck_sim::{Failure, Features, History, Shrunk, run, shrink};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::{Capability, EngineError};

use super::run::{CampaignRun, Phase};
use super::triage::{Turn, not_fully_shrunk};
use crate::interrupt;
use crate::report::{finding, outline};
use crate::workers::{Worker, Workers};

/// After its first round the shrinker gains little, so on a slow engine the next failure goes first.
const LATER_ROUNDS_WITHIN: Duration = Duration::from_secs(25);

const OUT_OF_TIME: &str =
    "the time did not allow every failure to be fully shrunk, so another run may group them otherwise";
const DID_NOT_RECUR: &str = "a failure did not recur when it was run again, and so could not be shrunk";

impl CampaignRun<'_> {
    /// A shrink in progress may overrun the time by 25%.
    pub fn shrink(&self, workers: &mut Workers) {
        let (start, time, spent) = (Instant::now(), self.campaign.shrink_time, self.state().shrink_time);
        let is_within = |limit: Duration| spent + start.elapsed() < limit;
        self.state().triage.settle_repeated_deviations();
        if !self.state().triage.has_waiting() {
            return;
        }
        self.watch(Phase::Shrinking, || {
            workers.each(|engine| {
                while is_within(time) && !engine.must_stop() {
                    let Some(turn) = self.state().triage.take() else { return };
                    let spent_before = engine.time_spent();
                    let ending = self.take_turn(engine, turn, || is_within(time.saturating_add(time / 4)));
                    let mut state = self.state();
                    state.engine_time += engine.time_spent() - spent_before;
                    if let Err(error) = ending {
                        state.has_lost_engine |= matches!(error, EngineError::Unavailable(_));
                        return state.cut_short.stopped_by(&error);
                    }
                }
            });
        });
        let mut state = self.state();
        if state.triage.has_waiting() && !time.is_zero() && !interrupt::requested() {
            state.cut_short.notes.insert(OUT_OF_TIME.into());
        }
    }

    /// After an error the failure stays as it was found, so that a later run shrinks it to the same end.
    fn take_turn(&self, engine: &mut Worker, turn: Turn, has_time: impl Fn() -> bool) -> Result<(), EngineError> {
        let Turn { name, finding: found, held } = turn;
        let (seed, statements) = (found.seed, found.statements);
        let failure = match held {
            Some(failure) => Some(failure),
            None => self.reproduce(engine, &self.stored(&name).unwrap_or(found))?,
        };
        let Some(failure) = failure else {
            self.state().cut_short.notes.insert(DID_NOT_RECUR.into());
            return Ok(());
        };

        let (began, mut was_cut) = (Instant::now(), false);
        let mut has_budget = |round| {
            was_cut = !has_time() || (round > 0 && began.elapsed() >= LATER_ROUNDS_WITHIN);
            !was_cut
        };
        let Shrunk { failure, is_minimal } = shrink(engine, failure, &mut has_budget)?;
        let shrunk = finding(&failure, failure.features(), seed, &self.profile);
        let shrunk = if is_minimal { shrunk } else { not_fully_shrunk(shrunk) };

        let state = &mut *self.state();
        let has_gained = is_minimal || shrunk.statements < statements;
        if has_gained {
            state.triage.file(&name, shrunk);
        }
        let statistics = if has_gained { &mut state.statistics } else { &mut state.cut_short };
        if was_cut {
            statistics.notes.insert(OUT_OF_TIME.into());
        }
        Ok(())
    }

    /// Brings about a failure of which only the text was kept. Its seed gives the very same one, if the engine is
    /// simulated. Otherwise its repro is run.
    fn reproduce(&self, engine: &mut Worker, found: &Finding) -> Result<Option<Failure>, EngineError> {
        if let Some(seed) = found.seed.filter(|_| self.profile.summary().has(Capability::Simulated)) {
            let is_same = |it: &Failure| finding(it, Features::new(), None, &self.profile).script == found.script;
            if let Some(failure) = failures(self.campaign.history(engine, seed))?.into_iter().find(is_same) {
                return Ok(Some(failure));
            }
        }
        let Ok(script) = Script::parse("failure.slt", &found.script, Options::for_engine(&self.profile.summary().name))
        else {
            return Ok(None);
        };
        let is_alike = |failure: &Failure| {
            let Finding { rule, kind, .. } = outline(failure, Features::new(), None);
            rule == found.rule && kind == found.kind
        };
        Ok(failures(run(engine, &script.scenario()))?.into_iter().rfind(is_alike))
    }
}

fn failures(history: History) -> Result<Vec<Failure>, EngineError> {
    match history.stopped {
        None | Some(EngineError::Unsupported(_)) => Ok(history.failures),
        Some(error) => Err(error),
    }
}

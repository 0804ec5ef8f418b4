//! Takes the kept failures through triage, each in its turn and within the time that there is.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use mvcheck_reports::{Finding, Grouping};
use mvcheck_sim::{Conclusion, Contrast, Database, Diagnosis, Failure, Features, History, Standing, Triage, run};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::EngineError;

use super::queue::{Due, Turn, not_fully_shrunk};
use super::run::CampaignRun;
use super::state::CampaignPhase;
use crate::interrupt;
use crate::report::{diagnosis_of, finding, outline, shrunk_finding};
use crate::workers::Workers;

/// After its first round the shrinker gains little, so on a slow engine the next failure goes first.
const LATER_ROUNDS_WITHIN: Duration = Duration::from_secs(25);
/// Each attempt at a race takes many runs.
const LATER_ROUNDS_OF_RACE_WITHIN: Duration = Duration::from_secs(60);

/// How much of a search may go on triage before failures that look like a finding have to wait for its end.
const TRIAGE_SHARE: f64 = 0.4;
/// Where each experiment builds a view, the search would hardly get on.
const TRIAGE_SHARE_IF_SLOW: f64 = 0.2;

const OUT_OF_TIME: &str =
    "the time did not allow every failure to be fully shrunk, so another run may group them otherwise";
const DID_NOT_RECUR: &str = "a failure did not recur when it was run again, and so could not be shrunk";

impl CampaignRun<'_> {
    /// What looks new is examined before the next seed is tried, so that the search can steer around its defect. The
    /// rest have their turn while triage has had less than its share of the time.
    pub fn shrink_during_search(&self, engine: &mut Database, search_ends: Option<Instant>, jobs: u32) {
        let end = search_ends.and_then(|end| end.checked_add(self.campaign.shrink_time));
        let has_time = || !self.campaign.shrink_time.is_zero() && end.is_none_or(|end| Instant::now() < end);
        engine.meter().stop_at = None;
        let share = if self.profile.cost.slow_ddl { TRIAGE_SHARE_IF_SLOW } else { TRIAGE_SHARE };
        let mut since = Instant::now();
        let mut due = || {
            let mut state = self.state();
            state.shrink_share += std::mem::replace(&mut since, Instant::now()).elapsed() / jobs;
            let has_share = state.shrink_share < state.search_time.mul_f64(share);
            // A race takes minutes to examine, and the search is not steered around it.
            let may_exceed = !self.campaign.generator.races;
            has_share.then_some(Due::Repeats).or(may_exceed.then_some(Due::Novelties)).filter(|_| has_time())
        };
        self.take_turns(engine, &mut due, has_time);
    }

    /// What is left after the search. A shrink in progress may overrun the time by 25%.
    pub fn shrink(&self, workers: &mut Workers) {
        let start = Instant::now();
        let time = self.campaign.shrink_time;
        let spent = self.state().shrink_time;
        let is_within = |limit: Duration| spent + start.elapsed() < limit;
        self.state().queue.settle_repeated_deviations();
        if !self.state().queue.has_waiting() {
            return;
        }
        self.watch(CampaignPhase::Shrinking, || {
            workers.each(|engine| {
                self.take_turns(engine, &mut || is_within(time).then_some(Due::All), || {
                    is_within(time.saturating_add(time / 4))
                })
            });
        });
        let mut state = self.state();
        if state.queue.has_waiting() && !time.is_zero() && !interrupt::requested() {
            state.cut_short.notes.insert(OUT_OF_TIME.into());
        }
    }

    fn take_turns(&self, engine: &mut Database, due: &mut dyn FnMut() -> Option<Due>, may_go_on: impl Fn() -> bool) {
        while let Some(due) = due().filter(|_| !engine.meter().must_stop()) {
            let Some(turn) = self.state().queue.take(due, &self.campaign.known.findings) else { return };
            let spent_before = engine.meter().spent();
            let ending = self.take_turn(engine, turn, &may_go_on);
            let mut state = self.state();
            state.engine_time += engine.meter().spent() - spent_before;
            if let Err(error) = ending {
                state.has_lost_engine |= matches!(error, EngineError::Unavailable(_));
                return state.cut_short.stopped_by(&error);
            }
        }
    }

    /// After an error the failure stays as it was found, so that a later run shrinks it to the same end.
    fn take_turn(&self, engine: &mut Database, turn: Turn, has_time: impl Fn() -> bool) -> Result<(), EngineError> {
        let Turn { name, finding: found, held } = turn;
        let seed = found.seed;
        let statements = found.statements;
        let failure = match held {
            Some(failure) => Some(failure),
            None => self.reproduce(engine, &self.stored(&name).unwrap_or(found))?,
        };
        let Some(failure) = failure else {
            self.state().cut_short.notes.insert(DID_NOT_RECUR.into());
            return Ok(());
        };

        let seen = self.defects();
        let began = Instant::now();
        let later_rounds =
            if failure.last_race().is_some() { LATER_ROUNDS_OF_RACE_WITHIN } else { LATER_ROUNDS_WITHIN };
        let mut was_cut = false;
        let mut has_budget = |round| {
            was_cut = !has_time();
            !was_cut && (round == 0 || began.elapsed() < later_rounds)
        };
        let conclusions = Triage::new(engine, &seen, &mut has_budget).examine(failure)?;
        if matches!(&conclusions[..], [Conclusion::Unexamined(failure)] if failure.events.len() >= statements) {
            self.state().cut_short.notes.extend(was_cut.then(|| OUT_OF_TIME.into()));
            return Ok(());
        }

        let outcomes = Vec::from_iter(conclusions.into_iter().map(|conclusion| match conclusion {
            Conclusion::Seen(index) => Ok(Finding { first_seed: seed, ..self.example_of(&seen[index]) }),
            Conclusion::Shrunk(failure, _) | Conclusion::Unexamined(failure) if failure.standing == Standing::Old => {
                Err(failure.label())
            }
            Conclusion::Shrunk(failure, diagnosis) => {
                Ok(shrunk_finding(&failure, diagnosis.as_ref(), seed, &self.profile))
            }
            Conclusion::Unexamined(failure) => {
                Ok(not_fully_shrunk(finding(&failure, failure.features(), seed, &self.profile)))
            }
        }));
        let state = &mut *self.state();
        // The failures that it was hiding count once each.
        let counts = [state.queue.close(&name)].into_iter().chain(std::iter::repeat(1));
        for (outcome, count) in outcomes.into_iter().zip(counts) {
            match outcome {
                Ok(finding) if finding.grouping == Grouping::Features => {
                    state.statistics.earlier.totals.unexamined += 1;
                    state.queue.file_unexamined(Finding { count, ..finding });
                }
                Ok(finding) => state.queue.file(Finding { count, ..finding }),
                Err(old) => state.statistics.count_contrast(Contrast::Old, old, count),
            }
        }
        state.statistics.notes.extend(was_cut.then(|| OUT_OF_TIME.into()));
        Ok(())
    }

    /// The defects that have been found, the commonest first, and the known ones. A repeatable campaign has only the known ones, since which
    /// have been found by now depends on its jobs.
    pub fn defects(&self) -> Vec<Diagnosis> {
        let state = self.state();
        let mut found: Vec<_> =
            state.queue.shrunk_findings().iter().filter(|_| !self.campaign.is_repeatable()).collect();
        found.sort_by_key(|finding| Reverse(finding.count));
        let defects = found.into_iter().chain(&self.campaign.known.findings).filter_map(Finding::defect);
        let mut listed = BTreeSet::new();
        let defects = defects.filter(|fingerprint| listed.insert(*fingerprint));
        defects.filter_map(|fingerprint| diagnosis_of(fingerprint).ok()).collect()
    }

    /// The finding of one of the [`Self::defects`].
    fn example_of(&self, defect: &Diagnosis) -> Finding {
        let state = self.state();
        let mut findings = self.campaign.known.findings.iter().chain(state.queue.shrunk_findings());
        let finding = findings
            .find(|it| it.defect().and_then(|it| diagnosis_of(it).ok()).as_ref() == Some(defect))
            .expect("no finding is ever taken back");
        Finding { folded: Vec::new(), ..finding.clone() }
    }

    /// Brings about a failure of which only the text was kept. Its seed gives the very same one, if the campaign is
    /// repeatable. Otherwise its repro is run.
    fn reproduce(&self, engine: &mut Database, found: &Finding) -> Result<Option<Failure>, EngineError> {
        if let Some(seed) = found.seed.filter(|_| self.campaign.is_repeatable()) {
            let is_same = |it: &Failure| finding(it, Features::new(), None, &self.profile).script == found.script;
            let history = self.history(engine, &self.defects(), seed);
            if let Some(failure) = failures(history)?.into_iter().find(is_same) {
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

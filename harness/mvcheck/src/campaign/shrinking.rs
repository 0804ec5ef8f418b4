//! Examines the kept failures: attributes each by experiment to a defect that has been seen, or else shrinks it.

use std::time::{Duration, Instant};

use mvcheck_model::Section;
use mvcheck_reports::{Finding, Shape};
use mvcheck_sim::{
    Contrast, Database, Failure, Feature, Features, History, Shrunk, Standing, run, shrink_or_attribute, slice,
};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::EngineError;

use super::run::CampaignRun;
use super::state::CampaignPhase;
use super::triage::{Turn, not_fully_shrunk};
use crate::interrupt;
use crate::report::{finding, outline, shrunk_finding};
use crate::workers::Workers;

/// After its first round the shrinker gains little, so on a slow engine the next failure goes first.
const LATER_ROUNDS_WITHIN: Duration = Duration::from_secs(25);

const OUT_OF_TIME: &str =
    "the time did not allow every failure to be fully shrunk, so another run may group them otherwise";
const DID_NOT_RECUR: &str = "a failure did not recur when it was run again, and so could not be shrunk";

impl CampaignRun<'_> {
    /// Each failure is examined before the next seed is tried, so that the search can steer around its defect.
    pub fn shrink_during_search(&self, engine: &mut Database, search_ends: Option<Instant>) {
        let end = search_ends.and_then(|end| end.checked_add(self.campaign.shrink_time));
        let has_time = || !self.campaign.shrink_time.is_zero() && end.is_none_or(|end| Instant::now() < end);
        engine.meter().stop_at = None;
        self.take_turns(engine, false, has_time, has_time);
    }

    /// What is left after the search. A shrink in progress may overrun the time by 25%.
    pub fn shrink(&self, workers: &mut Workers) {
        let start = Instant::now();
        let time = self.campaign.shrink_time;
        let spent = self.state().shrink_time;
        let is_within = |limit: Duration| spent + start.elapsed() < limit;
        self.state().triage.settle_repeated_deviations();
        if !self.state().triage.has_waiting() {
            return;
        }
        self.watch(CampaignPhase::Shrinking, || {
            workers.each(|engine| {
                self.take_turns(engine, true, || is_within(time), || is_within(time.saturating_add(time / 4)))
            });
        });
        let mut state = self.state();
        if state.triage.has_waiting() && !time.is_zero() && !interrupt::requested() {
            state.cut_short.notes.insert(OUT_OF_TIME.into());
        }
    }

    fn take_turns(
        &self,
        engine: &mut Database,
        is_search_over: bool,
        may_begin: impl Fn() -> bool,
        may_go_on: impl Fn() -> bool,
    ) {
        while may_begin() && !engine.meter().must_stop() {
            let Some(turn) = self.state().triage.take(is_search_over) else { return };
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
        // Only its own repro can show that a failure which the baseline has in another form is a regression.
        let is_new = |failure: &Failure| failure.standing == Standing::New;
        if let Some(defect) = self.defect_by_query(&failure).filter(|_| is_new(&failure)) {
            self.state().triage.file(&name, defect);
            return Ok(());
        }

        let began = Instant::now();
        let mut was_cut = false;
        let mut has_budget = |round| {
            was_cut = !has_time();
            !was_cut && (round == 0 || began.elapsed() < LATER_ROUNDS_WITHIN)
        };
        let suspect = |failure: &Failure| {
            let found = shape_of(failure);
            self.defect_where(|shape| is_new(failure) && shape.explains(&found))
                .map(|(shape, _)| ways_to_meet(&shape, &found))
        };
        let Shrunk { failure, is_minimal, is_attributed } =
            shrink_or_attribute(engine, failure, &mut has_budget, &suspect)?;
        if failure.standing == Standing::Old {
            let state = &mut *self.state();
            let count = state.triage.dismiss(&name);
            state.statistics.count_contrast(Contrast::Old, failure.label(), count);
            return Ok(());
        }
        let found = shape_of(&failure);
        let shrunk = match self.defect_where(|shape| is_attributed && shape.explains(&found)) {
            Some((_, defect)) => defect,
            None if is_minimal => shrunk_finding(&failure, seed, &self.profile),
            None => not_fully_shrunk(finding(&failure, failure.features(), seed, &self.profile)),
        };

        let state = &mut *self.state();
        let is_examined = is_minimal || is_attributed;
        let has_gained = is_examined || shrunk.statements < statements;
        if has_gained {
            state.triage.file(&name, shrunk);
            state.statistics.earlier.totals.unexamined += u64::from(!is_examined);
        }
        let statistics = if has_gained { &mut state.statistics } else { &mut state.cut_short };
        if was_cut {
            statistics.notes.insert(OUT_OF_TIME.into());
        }
        Ok(())
    }

    /// A wrongly rewritten query was simplified as it was found, so the experiments on it have been made.
    fn defect_by_query(&self, failure: &Failure) -> Option<Finding> {
        let found = (failure.violation.rule.section() == Section::Rewrite).then(|| shape_of(&slice(failure)))?;
        let defect = self.defect_where(|shape| {
            let needed = of_query(shape);
            !needed.is_empty() && needed == of_query(&found) && shape.is_within(&found)
        });
        defect.map(|(_, defect)| defect)
    }

    /// Such a shape among those that are known or have been found, and its finding. A repeatable campaign has none,
    /// since which have been found by now depends on its jobs.
    fn defect_where(&self, is_wanted: impl Fn(&Shape) -> bool) -> Option<(Shape, Finding)> {
        let state = (!self.campaign.is_repeatable()).then(|| self.state())?;
        let defects = self.campaign.known.iter().chain(state.triage.shrunk_findings());
        let wanted = defects.flat_map(|defect| defect.shapes().filter(&is_wanted).map(move |shape| (shape, defect)));
        let (shape, defect) = wanted.max_by_key(|(shape, _)| shape.conditions().len())?;
        Some((shape, Finding { folded: Vec::new(), ..defect.clone() }))
    }

    /// Brings about a failure of which only the text was kept. Its seed gives the very same one, if the campaign is
    /// repeatable. Otherwise its repro is run.
    fn reproduce(&self, engine: &mut Database, found: &Finding) -> Result<Option<Failure>, EngineError> {
        if let Some(seed) = found.seed.filter(|_| self.campaign.is_repeatable()) {
            let is_same = |it: &Failure| finding(it, Features::new(), None, &self.profile).script == found.script;
            let history = self.campaign.history(engine, &self.campaign.generator, seed);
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

fn shape_of(failure: &Failure) -> Shape {
    outline(failure, failure.features(), None).shape()
}

fn of_query(shape: &Shape) -> Vec<&str> {
    shape.conditions().into_iter().filter(|condition| condition.starts_with("query:")).collect()
}

/// For each of the defect's conditions, the features by which the failure meets it.
fn ways_to_meet(defect: &Shape, failure: &Shape) -> Vec<Features> {
    let meeting = |wanted| {
        failure
            .features
            .iter()
            .filter(|it| failure.met_by(it).contains(&wanted))
            .map(|it| Feature::of_stored(it))
            .collect()
    };
    defect.conditions().into_iter().map(meeting).collect()
}

fn failures(history: History) -> Result<Vec<Failure>, EngineError> {
    match history.stopped {
        None | Some(EngineError::Unsupported(_)) => Ok(history.failures),
        Some(error) => Err(error),
    }
}

//! One step at a time: the driver takes it, the judge rules on it, and further reads settle whatever is in doubt.

use std::ops::ControlFlow;
use std::sync::Arc;

use mvcheck_model::{Comparison, Judge, Objection, RaceRuling, Rule, Unjudged, Violation};
use mvcheck_sql::{Action, Control, Dialect, EngineError, FullProfile, Outcome, Race, Step};

use super::baseline::{BaselineRun, OnBaseline, is_wrong_alike};
use super::failure::Standing;
use crate::database::Database;
use crate::drive::{Driver, DriverState, RaceRun};

pub(crate) struct Judging<'a> {
    pub driver: Driver<'a>,
    pub judge: Judge,
    pub dialect: Dialect,
    pub profile: FullProfile,
    /// `None` if the engine has no baseline, or that can take no more steps.
    baseline: Option<BaselineRun>,
}

/// What a step came to.
#[derive(Clone, Debug)]
pub(crate) struct StepResult {
    pub outcome: Outcome,
    pub objection: Option<Objection>,
    /// What the objection is to, if that is an extra read or an operation of a race.
    pub extra_read: Option<Step>,
    pub unjudged: Option<Unjudged>,
    pub race: Option<RaceResult>,
    /// The model had no answer, and the engine was compared with itself.
    pub is_cross_checked: bool,
    /// It failed, as its script says that it should.
    pub is_expected_failure: bool,
    pub on_baseline: OnBaseline,
    /// The step's own violation, if a diagnostic read has put another in its place.
    undiagnosed: Option<Box<Violation>>,
}

#[derive(Clone, Debug)]
pub(crate) struct RaceResult {
    pub run: Arc<RaceRun>,
    pub unjudged: Vec<Unjudged>,
    /// The objection is to an operation that had others beside it.
    pub is_under_load: bool,
}

impl StepResult {
    fn new(outcome: Outcome, objection: Option<Objection>, unjudged: Option<Unjudged>) -> Self {
        Self {
            outcome,
            objection,
            extra_read: None,
            unjudged,
            race: None,
            is_cross_checked: false,
            is_expected_failure: false,
            on_baseline: OnBaseline::Absent,
            undiagnosed: None,
        }
    }

    pub fn standing(&self) -> Option<Standing> {
        self.violation().map(|violation| self.on_baseline.standing(violation, &self.outcome))
    }

    pub fn violation(&self) -> Option<&Violation> {
        match &self.objection {
            Some(Objection::Violation(violation)) => Some(violation),
            _ => None,
        }
    }

    /// Whether its outcome was compared with anything.
    pub fn is_judged(&self) -> bool {
        let has_answer = matches!(self.outcome, Outcome::Done(_)) || self.is_expected_failure;
        self.violation().is_some() || (has_answer && self.unjudged.is_none())
    }
}

impl<'a> Judging<'a> {
    /// It must be reset before its first step.
    pub fn idle(engine: &'a mut Database) -> Self {
        let profile = engine.profile().clone();
        let driver = Driver::new(engine, DriverState::default());
        Self { judge: Judge::new(&profile), driver, dialect: profile.dialect, profile, baseline: None }
    }

    pub fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.driver.reset(dialect)?;
        self.judge = Judge::new(&self.profile.in_dialect(dialect));
        self.dialect = dialect;
        if let Some(engine) = self.driver.engine().baseline() {
            let mut baseline = Judging::idle(engine);
            baseline.reset(dialect).map_err(Database::baseline_error)?;
            self.baseline = Some(BaselineRun { driver: baseline.driver.state, judge: baseline.judge });
        }
        Ok(())
    }

    /// Takes the step on the engine, and then on its baseline.
    pub fn step(&mut self, step: &Step) -> Result<StepResult, EngineError> {
        let mut result = self.own_step(step)?;
        result.on_baseline = self.baseline_step(step, &mut result)?;
        Ok(result)
    }

    fn baseline_step(&mut self, step: &Step, own: &mut StepResult) -> Result<OnBaseline, EngineError> {
        let Some(engine) = self.driver.engine().baseline() else { return Ok(OnBaseline::Absent) };
        // Two engines do not come out of a race with the same rows.
        let Some(BaselineRun { driver, judge }) = self.baseline.take().filter(|_| !step.is_race()) else {
            return Ok(OnBaseline::Unknown);
        };
        let profile = engine.profile().clone();
        let driver = Driver::new(engine, driver);
        let mut baseline = Judging { driver, judge, dialect: self.dialect, profile, baseline: None };
        let result = match baseline.own_step(step) {
            Ok(mut theirs) => {
                undo_shared_diagnosis(own, &mut theirs);
                OnBaseline::took(theirs.outcome, theirs.objection, theirs.unjudged.is_none())
            }
            Err(EngineError::Unsupported(_)) => OnBaseline::Unknown,
            Err(error) => return Err(Database::baseline_error(error)),
        };
        if result.goes_on() {
            self.baseline = Some(BaselineRun { driver: baseline.driver.state, judge: baseline.judge });
        }
        Ok(result)
    }

    /// Takes the step, and the reads that it calls for: after an unknown outcome, where the model has no answer, and
    /// in search of a violation's cause.
    fn own_step(&mut self, step: &Step) -> Result<StepResult, EngineError> {
        if let Action::Race(race) = step.action {
            return self.race(race);
        } else if step.is_queued() {
            let outcome = self.driver.take(step, &mut |_, _| ControlFlow::Continue(()))?;
            return Ok(StepResult::new(outcome, None, None));
        } else if let Some(objected) = self.free_connection(step)? {
            return Ok(objected);
        }
        let sent = self.driver.sent(step.connection);
        if matches!(step.action, Action::Await { .. }) && sent != Some(&Outcome::Waiting) {
            let objection =
                sent.is_none().then(|| Objection::Inconclusive("nothing was sent that could be awaited".into()));
            let outcome = sent.cloned().unwrap_or(Outcome::Waiting);
            return Ok(StepResult::new(outcome, objection, None));
        }
        let mut result = self.judged(step)?;
        if result.objection.is_none() && leaves_outcome_unknown(step) {
            for read in self.judge.read_backs() {
                if let objection @ Some(_) = self.judged(&read)?.objection {
                    result.objection = objection;
                    result.extra_read = Some(read);
                    break;
                }
            }
        } else if result.objection.is_none() {
            self.cross_check(step, &mut result)?;
        }
        self.diagnose(&mut result)?;
        Ok(result)
    }

    fn race(&mut self, race: Race) -> Result<StepResult, EngineError> {
        if !self.judge.is_at_rest() {
            let why = "a race begins while a transaction is open or a statement is waiting";
            return Err(EngineError::Unsupported(why.into()));
        }
        let run = self.driver.race(race, self.judge.reads_after_race(self.driver.queued()))?;
        let RaceRuling { objection, blamed, unjudged } = self.judge.observe_race(&run.history);
        let is_under_load = blamed.as_ref().is_some_and(|it| !run.history.at_rest.contains(it));
        let mut result = StepResult::new(Outcome::done(), objection, None);
        result.extra_read = blamed.map(|operation| operation.step);
        self.diagnose(&mut result)?;
        let is_under_load = is_under_load && result.undiagnosed.is_none();
        Ok(StepResult { race: Some(RaceResult { run: run.into(), unjudged, is_under_load }), ..result })
    }

    /// A connection can take no statement while one is waiting on it. That one is awaited, or else abandoned.
    fn free_connection(&mut self, step: &Step) -> Result<Option<StepResult>, EngineError> {
        for action in [Action::Await { until: None }, Control::Disconnect.into()] {
            if step.action.sql().is_some() && self.driver.sent(step.connection) == Some(&Outcome::Waiting) {
                let result = self.own_step(&Step::new(step.connection, action))?;
                if result.objection.is_some() {
                    return Ok(Some(result));
                }
            }
        }
        Ok(None)
    }

    /// The step alone, with the judge's first objection to it.
    fn judged(&mut self, step: &Step) -> Result<StepResult, EngineError> {
        let mut objection = None;
        let outcome = self.driver.take(step, &mut |step, outcome| match self.judge.observe(step, outcome) {
            Ok(()) => ControlFlow::Continue(()),
            Err(raised) => {
                objection.get_or_insert(raised);
                ControlFlow::Break(())
            }
        })?;
        Ok(StepResult::new(outcome, objection, self.judge.take_unjudged()))
    }

    /// Compares what the model could not judge with the engine's own answer. A difference counts only if both sides
    /// come out the same a second time, since no list of volatile functions and transient errors is complete.
    fn cross_check(&mut self, step: &Step, result: &mut StepResult) -> Result<(), EngineError> {
        let comparison = match self.judge.cross_check(step, &result.outcome, result.unjudged.as_ref()) {
            None => return Ok(()),
            Some(Err(why)) => Comparison::NotComparable(why),
            Some(Ok(check)) => {
                result.is_cross_checked = true;
                let reference = self.judged(&check.reference)?;
                if reference.violation().is_some() {
                    result.objection = reference.objection;
                    result.extra_read = Some(check.reference);
                    return Ok(());
                }
                // The comparison needs no model, so it counts even if the model has lost track at the reference.
                result.objection = reference.objection;
                let comparison = match check.compare(&result.outcome, &reference.outcome) {
                    Comparison::Different(_)
                        if !check.repeats(&result.outcome, &self.judged(step)?.outcome)
                            || !check.repeats(&reference.outcome, &self.judged(&check.reference)?.outcome) =>
                    {
                        Comparison::Doubtful("the engine's answer changes from one run to the next".into())
                    }
                    comparison => comparison,
                };
                if !matches!(comparison, Comparison::NotComparable(_)) {
                    self.judge.count_cross_check(step, &check, &reference.outcome, &comparison);
                }
                comparison
            }
        };
        match (comparison, &mut result.unjudged) {
            (Comparison::Same, unjudged) => *unjudged = None,
            (Comparison::Different(violation), unjudged) => {
                result.objection = Some(Objection::Violation(violation));
                *unjudged = None;
            }
            (Comparison::NotComparable(why), Some(unjudged)) if matches!(result.outcome, Outcome::Done(_)) => {
                self.judge.explain_kept(step, &why);
                unjudged.reason = format!("{why}, and the model has no answer: {}", unjudged.reason);
            }
            (Comparison::Doubtful(why), Some(unjudged)) => unjudged.reason = why,
            (Comparison::NotComparable(_) | Comparison::Doubtful(_), _) => {}
        }
        Ok(())
    }

    /// Runs a violation's diagnostic reads. One that breaks a law is nearer to the cause, and replaces it.
    /// A query that may fail, and does, with rewrite off was not failed by rewrite.
    fn diagnose(&mut self, result: &mut StepResult) -> Result<(), EngineError> {
        let Some(violation) = result.violation().cloned() else { return Ok(()) };
        for read in &violation.diagnostic_reads {
            let mut diagnosed = self.judged(read)?;
            self.diagnose(&mut diagnosed)?;
            if let Some(deeper) = diagnosed.violation().filter(|deeper| deeper.rule.is_law()) {
                let mut deeper = deeper.clone();
                if let (Some(error), None) = (&violation.error, &deeper.error) {
                    deeper.summary = format!("{}; and yet {}", violation.summary, deeper.summary);
                    deeper.error = Some(error.clone());
                }
                result.undiagnosed = Some(violation.clone().into());
                result.objection = Some(deeper.into());
                result.extra_read = diagnosed.extra_read.or(Some(read.clone()));
                break;
            } else if violation.rule == Rule::RewriteNeverFailsQuery && matches!(diagnosed.outcome, Outcome::Failed(_))
            {
                result.objection = None;
            }
        }
        Ok(())
    }
}

/// A cause that both builds have, such as a wrong table, does not explain why they differ at this step.
fn undo_shared_diagnosis(own: &mut StepResult, theirs: &mut StepResult) {
    let are_alike = |a: Option<&Violation>, b: Option<&Violation>| a.zip(b).map(|(a, b)| is_wrong_alike(a, b));
    if are_alike(own.violation(), theirs.violation()) == Some(true)
        && are_alike(own.undiagnosed.as_deref(), theirs.undiagnosed.as_deref()) == Some(false)
    {
        for result in [own, theirs] {
            result.objection = result.undiagnosed.take().map(Objection::Violation);
            result.extra_read = None;
        }
    }
}

fn leaves_outcome_unknown(step: &Step) -> bool {
    match &step.action {
        Action::Control(control) => control.closes(step.connection, step.connection),
        action => matches!(action, Action::LoseReply(_)),
    }
}

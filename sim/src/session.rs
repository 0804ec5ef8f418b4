//! Takes steps through an engine, and shows each to the judge. Both drivers and the script runner are built on this.

use std::collections::BTreeMap;
use std::hash::Hash;

use mvcheck_model::{Judge, Objection, Rule, Violation};
use mvcheck_sql::{
    Action, Capability, Connection, Control, Dialect, Engine, EngineError, ErrorKind, Job, Outcome, Seconds, Step,
    Uncertainty,
};
use xxhash_rust::xxh3::Xxh3;

pub struct Session<E> {
    engine: E,
    judge: Judge,
    dialect: Dialect,
    is_simulated: bool,
    /// The judge has lost track of the engine, and can now tell only whether it responds.
    is_lost: bool,
    /// The outcome so far of the statement that each connection has sent and not yet seen end in an `await`.
    sent: BTreeMap<Connection, Outcome>,
    digest: Xxh3,
}

/// What a step came to.
#[derive(Clone, Debug)]
pub struct Stepped {
    pub outcome: Outcome,
    pub objection: Option<Objection>,
    /// The read, not among the scenario's own steps, that the objection is to.
    pub witness: Option<Step>,
}

impl Stepped {
    pub fn violation(&self) -> Option<&Violation> {
        match &self.objection {
            Some(Objection::Violation(violation)) => Some(violation),
            _ => None,
        }
    }
}

impl<E: Engine> Session<E> {
    /// A session that must be reset before its first step.
    pub(crate) fn idle(engine: E) -> Self {
        let (profile, dialect) = (engine.profile(), engine.profile().dialect);
        let (judge, is_simulated) = (Judge::new(profile, dialect), profile.has(Capability::Simulated));
        Self { engine, judge, dialect, is_simulated, is_lost: false, sent: BTreeMap::new(), digest: Xxh3::new() }
    }

    pub(crate) fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.engine.reset(dialect)?;
        (self.judge, self.dialect) = (Judge::new(self.engine.profile(), dialect), dialect);
        self.is_lost = false;
        self.sent.clear();
        self.digest.reset();
        Ok(())
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub fn judge(&self) -> &Judge {
        &self.judge
    }

    /// Of every step and outcome so far.
    pub fn digest(&self) -> u128 {
        self.digest.digest128()
    }

    /// A simulated engine's background jobs, each with the moment at which it is next due.
    pub fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        self.engine.jobs()
    }

    /// Takes the step, and whatever it implies: the jobs that fall due as time passes, reads after an unknown
    /// outcome, and reads that look for the cause of a violation.
    pub fn step(&mut self, step: &Step) -> Result<Stepped, EngineError> {
        if let Some(objected) = self.free_connection(step)? {
            return Ok(objected);
        }
        let mut stepped = match &step.action {
            Action::Await { .. } if self.sent.get(&step.connection) != Some(&Outcome::Waiting) => {
                let outcome = self.sent.get(&step.connection).cloned();
                let objection =
                    outcome.is_none().then(|| Objection::Lost("nothing was sent that could be awaited".into()));
                return Ok(Stepped { outcome: outcome.unwrap_or(Outcome::Waiting), objection, witness: None });
            }
            Action::Control(Control::Advance(span)) if self.is_simulated => self.advance(step, *span)?,
            _ => self.judged(step)?,
        };
        if stepped.objection.is_none() && !self.is_lost && leaves_doubt(step) {
            for read in self.judge.read_backs() {
                if let objection @ Some(_) = self.judged(&read)?.objection {
                    (stepped.objection, stepped.witness) = (objection, Some(read));
                    break;
                }
            }
        }
        self.look_deeper(&mut stepped)?;
        Ok(stepped)
    }

    /// A connection can take no statement while one is waiting on it. That one is awaited, or else abandoned.
    fn free_connection(&mut self, step: &Step) -> Result<Option<Stepped>, EngineError> {
        for action in [Action::Await { until: None }, Control::Disconnect.into()] {
            if step.action.sql().is_some() && self.sent.get(&step.connection) == Some(&Outcome::Waiting) {
                let stepped = self.step(&Step::new(step.connection, action))?;
                if stepped.objection.is_some() {
                    return Ok(Some(stepped));
                }
            }
        }
        Ok(None)
    }

    fn advance(&mut self, step: &Step, span: Seconds) -> Result<Stepped, EngineError> {
        let end = self.judge.now() + span;
        loop {
            let next =
                self.engine.jobs()?.into_iter().map(|(job, due)| (due, job)).min().filter(|(due, _)| *due <= end);
            let gap = next.as_ref().map_or(end, |(due, _)| *due) - self.judge.now();
            if gap > 0 {
                self.judged(&Step::new(step.connection, Control::Jump(gap)))?;
            }
            let Some((_, job)) = next else { break };
            let ran = self.judged(&Step::new(step.connection, Control::Job { job, until: None }))?;
            if ran.objection.is_some() {
                return Ok(Stepped { outcome: Outcome::done(), ..ran });
            } else if matches!(ran.outcome, Outcome::Failed(error) if error.kind == ErrorKind::NotDue) {
                return Err(EngineError::Unsupported("running a job that it lists as due".into()));
            }
        }
        Ok(self.shown(step, Outcome::done()))
    }

    /// One call to the engine, and the judge's word on it.
    fn judged(&mut self, step: &Step) -> Result<Stepped, EngineError> {
        let connection = step.connection;
        let outcome = match &step.action {
            Action::Execute(sql) => self.engine.execute(connection, sql)?,
            Action::Send { sql, until } => self.engine.submit(connection, sql, *until)?,
            Action::Await { until } => self.engine.poll(connection, *until)?,
            Action::LoseReply(sql) => match self.engine.execute(connection, sql)? {
                fatal @ Outcome::Unknown(_) => fatal,
                _ => {
                    let stepped = self.shown(step, Outcome::Unknown(Uncertainty::LostReply));
                    let closed = self.judged(&Step::new(connection, Control::Disconnect))?;
                    return Ok(Stepped { objection: stepped.objection.or(closed.objection), ..stepped });
                }
            },
            Action::Control(control) => self.engine.control(connection, control)?,
        };
        match &step.action {
            Action::Send { .. } | Action::Await { .. } => _ = self.sent.insert(connection, outcome.clone()),
            Action::Control(control) => {
                let cut_short = self
                    .sent
                    .iter_mut()
                    .filter(|(other, it)| closes(control, connection, **other) && **it == Outcome::Waiting);
                cut_short.for_each(|(_, outcome)| *outcome = Outcome::Unknown(Uncertainty::LostReply));
            }
            _ => {}
        }
        Ok(self.shown(step, outcome))
    }

    fn shown(&mut self, step: &Step, outcome: Outcome) -> Stepped {
        step.hash(&mut self.digest);
        match &outcome {
            // A message may hold an address or the name of a scratch database.
            Outcome::Failed(error) => error.kind.hash(&mut self.digest),
            other => other.hash(&mut self.digest),
        }
        let objection =
            if self.is_lost { self.judge.observe_blindly(step, &outcome) } else { self.judge.observe(step, &outcome) };
        self.is_lost |= matches!(objection, Err(Objection::Lost(_)));
        Stepped { objection: objection.err(), outcome, witness: None }
    }

    /// Runs a violation's probes. One that breaks a law is nearer to the cause, and takes the violation's place.
    /// A query that may fail, and does, with rewrite off was not failed by rewrite.
    fn look_deeper(&mut self, stepped: &mut Stepped) -> Result<(), EngineError> {
        let Some(violation) = stepped.violation().cloned() else { return Ok(()) };
        for probe in &violation.probes {
            let mut probed = self.judged(probe)?;
            self.look_deeper(&mut probed)?;
            if let Some(deeper) = probed.violation().filter(|deeper| deeper.rule.is_law()) {
                let mut deeper = deeper.clone();
                if let (Some(error), None) = (&violation.error, &deeper.error) {
                    deeper.summary = format!("{}; and yet {}", violation.summary, deeper.summary);
                    deeper.error = Some(error.clone());
                }
                (stepped.objection, stepped.witness) = (Some(deeper.into()), probed.witness.or(Some(probe.clone())));
                break;
            } else if violation.rule == Rule::RewriteNeverFailsQuery && matches!(probed.outcome, Outcome::Failed(_)) {
                stepped.objection = None;
            }
        }
        Ok(())
    }
}

/// Whether a control that is sent on one connection closes another.
fn closes(control: &Control, on: Connection, other: Connection) -> bool {
    match control {
        Control::Restart(_) | Control::Crash(_) => true,
        Control::Disconnect | Control::Login(_) => on == other,
        _ => false,
    }
}

fn leaves_doubt(step: &Step) -> bool {
    match &step.action {
        Action::Control(control) => closes(control, step.connection, step.connection),
        action => matches!(action, Action::LoseReply(_)),
    }
}

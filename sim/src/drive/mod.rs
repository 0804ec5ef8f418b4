//! Takes steps through an engine, and reports each outcome. It does not judge them.

mod race;

use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::ControlFlow;

use mvcheck_sql::Sql;
use mvcheck_sql::ast::Statement;
use mvcheck_sql::system::EPOCH;
use mvcheck_sql::{
    Action, Capability, Connection, Control, Dialect, EngineError, ErrorKind, Outcome, Profile, Race, Seconds, Step,
    Uncertainty,
};
use xxhash_rust::xxh3::Xxh3;

pub use self::race::RaceRun;
use crate::database::{Database, Wait};

/// How many background jobs one `advance` may run. An idle server runs a few a day.
const JOBS_PER_ADVANCE_MAX: usize = 100_000;

/// Receives each call to the engine with its outcome. It can stop an `advance` between two jobs.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&Step, &Outcome) -> ControlFlow<()>;

pub(crate) struct Driver<'a> {
    engine: &'a mut Database,
    pub state: DriverState,
}

pub(crate) struct DriverState {
    /// The simulated clock.
    now: Seconds,
    /// The outcome so far of the statement that each connection last sent.
    sent: BTreeMap<Connection, Outcome>,
    /// The steps that wait for the next race.
    queued: Vec<Step>,
    digest: Xxh3,
}

impl Default for DriverState {
    fn default() -> Self {
        Self { now: EPOCH, sent: BTreeMap::new(), queued: Vec::new(), digest: Xxh3::new() }
    }
}

impl<'a> Driver<'a> {
    /// Unless it goes on from an earlier state, it must be reset before its first step.
    pub fn new(engine: &'a mut Database, state: DriverState) -> Self {
        Self { engine, state }
    }

    pub fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.engine.reset(dialect)?;
        self.state = DriverState::default();
        Ok(())
    }

    pub fn profile(&self) -> &Profile {
        self.engine.profile().summary()
    }

    /// For what is no step of the scenario.
    pub fn engine(&mut self) -> &mut Database {
        self.engine
    }

    pub fn now(&self) -> Seconds {
        self.state.now
    }

    /// The digest of every step and outcome so far.
    pub fn digest(&self) -> u128 {
        self.state.digest.digest128()
    }

    /// The outcome so far of the connection's last `send`.
    pub fn sent(&self, connection: Connection) -> Option<&Outcome> {
        self.state.sent.get(&connection)
    }

    /// One step may be several calls: an `advance` runs the jobs that fall due, and a lost reply disconnects.
    pub fn take(&mut self, step: &Step, observer: Observer) -> Result<Outcome, EngineError> {
        match &step.action {
            Action::Control(Control::Advance(span)) if self.profile().has(Capability::Simulated) => {
                self.advance(step, *span, observer)?;
                Ok(Outcome::done())
            }
            action => {
                let (outcome, _) = self.call(step, observer)?;
                if matches!((action, &outcome), (Action::LoseReply(_), Outcome::Unknown(Uncertainty::LostReply))) {
                    let _ = self.call(&Step::new(step.connection, Control::Disconnect), observer)?;
                }
                Ok(outcome)
            }
        }
    }

    pub fn queued(&self) -> &[Step] {
        &self.state.queued
    }

    /// Lets the clients run the queued steps, and then takes the reads.
    pub fn race(&mut self, race: Race, reads: Vec<Step>) -> Result<RaceRun, EngineError> {
        let run = race::run(self.engine, &std::mem::take(&mut self.state.queued), race, reads)?;
        for operation in run.history.operations.iter().chain(&run.history.at_rest) {
            let _ = self.report(&operation.step, &operation.outcome, &mut |_, _| ControlFlow::Continue(()));
        }
        Ok(run)
    }

    fn advance(&mut self, step: &Step, span: Seconds, observer: Observer) -> Result<(), EngineError> {
        let end = self.state.now + span;
        for _ in 0..=JOBS_PER_ADVANCE_MAX {
            let next =
                self.engine.jobs()?.into_iter().map(|(job, due)| (due, job)).min().filter(|(due, _)| *due <= end);
            let gap = next.as_ref().map_or(end, |(due, _)| *due) - self.state.now;
            if gap > 0 {
                let _ = self.call(&Step::new(step.connection, Control::Jump(gap)), observer)?;
            }
            let Some((_, job)) = next else {
                let _ = self.report(step, &Outcome::done(), observer);
                return Ok(());
            };
            match self.call(&Step::new(step.connection, Control::Job { job, until: None }), observer)? {
                (_, ControlFlow::Break(())) => return Ok(()),
                (Outcome::Failed(error), _) if error.kind == ErrorKind::NotDue => {
                    return Err(EngineError::Unsupported("running a job that it lists as due".into()));
                }
                _ => {}
            }
        }
        Err(EngineError::Unsupported(format!(
            "an `advance` in which more than {JOBS_PER_ADVANCE_MAX} jobs fall due; `jump` moves the clock alone"
        )))
    }

    fn call(&mut self, step: &Step, observer: Observer) -> Result<(Outcome, ControlFlow<()>), EngineError> {
        let connection = step.connection;
        let outcome = match &step.action {
            Action::Execute(sql) => self.engine.session(connection).execute(sql)?,
            Action::Send { sql, until } => self.engine.session(connection).send(sql, Wait::Briefly(*until))?,
            Action::Await { until: None } => self.engine.session(connection).resume(Wait::ToTheEnd)?,
            Action::Await { until } => self.engine.session(connection).resume(Wait::Briefly(*until))?,
            Action::LoseReply(sql) => match self.engine.session(connection).execute(sql)? {
                fatal @ Outcome::Unknown(_) => fatal,
                _ => Outcome::Unknown(Uncertainty::LostReply),
            },
            Action::Control(control) => self.engine.control(connection, control)?,
            Action::SetUp(text) => self.engine.session(connection).execute(&Sql::opaque(text))?,
            Action::Adopt { definition: Sql { statement: Statement::CreateTable(table), .. }, .. } => {
                self.engine.session(connection).execute(&Statement::Select(table.read()).into())?
            }
            Action::Adopt { .. } | Action::Keep(_) | Action::Queue(_) | Action::Race(_) => Outcome::done(),
        };
        match &step.action {
            Action::Queue(_) => self.state.queued.push(step.clone()),
            Action::Send { .. } | Action::Await { .. } => _ = self.state.sent.insert(connection, outcome.clone()),
            Action::Control(Control::Jump(seconds)) => self.state.now += seconds,
            Action::Control(control) => {
                for (other, sent) in &mut self.state.sent {
                    if control.closes(connection, *other) && *sent == Outcome::Waiting {
                        *sent = Outcome::Unknown(Uncertainty::LostReply);
                    }
                }
            }
            _ => {}
        }
        let flow = self.report(step, &outcome, observer);
        Ok((outcome, flow))
    }

    fn report(&mut self, step: &Step, outcome: &Outcome, observer: Observer) -> ControlFlow<()> {
        step.hash(&mut self.state.digest);
        match outcome {
            // A message may hold an address or the name of a scratch database.
            Outcome::Failed(error) => error.kind.hash(&mut self.state.digest),
            other => other.hash(&mut self.state.digest),
        }
        observer(step, outcome)
    }
}

//! Runs a race: a client for each connection, none of which waits for another.
//!
//! | Module | Job |
//! |---|---|
//! | `client` | What a client sends next. It is the same under both runtimes |
//! | `recorder` | The history |
//! | `threads` | The runtime for a server, whose connections each have a thread |
//! | `cluster` | The runtime for a simulated engine: tasks and a network on madsim |

mod client;
#[cfg(madsim)]
mod cluster;
mod recorder;
mod threads;

use std::collections::BTreeMap;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::race::RaceHistory;
use mvcheck_sql::{Action, Connection, EngineError, Outcome, Race, Sql, Step};

use self::client::{Pace, RaceClient};
use self::recorder::Recorder;
use crate::choices::Choices;
use crate::database::{Database, Wait};

#[derive(Clone, Debug, Default)]
pub struct RaceRun {
    pub history: RaceHistory,
    /// The calls that the engine was given, as steps, each with its outcome less any rows.
    pub trace: Vec<(Step, Outcome)>,
}

/// What a runtime is given.
struct RacePlan {
    clients: Vec<RaceClient>,
    /// The engine is killed once this many statements have been sent.
    crash_after: Option<usize>,
    choices: Choices,
}

pub(super) fn run(
    engine: &mut Database,
    queued: &[Step],
    race: Race,
    reads: Vec<Step>,
) -> Result<RaceRun, EngineError> {
    let mut choices = Choices::from_seed(race.seed);
    let is_slow = |step: &Step| matches!(step.statement(), Some(Statement::CreateView(_) | Statement::CreateLog(_)));
    let pace = Pace::choose(&mut choices, engine.profile().cost.slow_ddl && queued.iter().any(is_slow));
    let mut scripts: BTreeMap<Connection, Vec<Sql>> = BTreeMap::new();
    for step in queued {
        scripts.entry(step.connection).or_default().extend(step.action.sql().cloned());
    }
    let client = |(connection, script): (_, Vec<Sql>)| RaceClient::new(connection, &script, pace, choices.fork());
    let clients = scripts.into_iter().map(client).collect();
    let crash_after = race.crashes.then(|| choices.between(queued.len().div_ceil(3), queued.len()));
    let plan = RacePlan { clients, crash_after, choices };

    let mut link = Link { engine, trace: Vec::new() };
    #[cfg(madsim)]
    let runtime = if link.is_simulated() { cluster::run } else { threads::run };
    #[cfg(not(madsim))]
    let runtime = threads::run;
    let mut recorder: Recorder = runtime(&mut link, plan)?;

    let operations = recorder.take();
    for read in reads.into_iter().filter(|_| !operations.iter().any(recorder::is_fatal)) {
        let Action::Execute(sql) = &read.action else { continue };
        let invoked = recorder.tick(0);
        let outcome = link.engine.session(read.connection).execute(sql)?;
        recorder.record(read, invoked, 0, outcome);
    }
    Ok(RaceRun { history: RaceHistory { operations, at_rest: recorder.take() }, trace: link.trace })
}

/// The one way from a runtime to the engine.
struct Link<'a> {
    engine: &'a mut Database,
    trace: Vec<(Step, Outcome)>,
}

impl Link<'_> {
    fn is_simulated(&self) -> bool {
        self.engine.profile().offers(mvcheck_sql::Capability::Simulated)
    }

    /// Takes a `send`, an `await` or a control. On a server, neither of the first two waits.
    fn take(&mut self, step: Step) -> Result<Outcome, EngineError> {
        match &step.action {
            Action::Send { until, .. } | Action::Await { until } if self.is_simulated() => {
                self.take_waiting(Wait::Briefly(*until), step)
            }
            _ => self.take_waiting(Wait::NotAtAll, step),
        }
    }

    fn take_waiting(&mut self, wait: Wait, step: Step) -> Result<Outcome, EngineError> {
        let outcome = match &step.action {
            Action::Send { sql, .. } => self.engine.session(step.connection).send(sql, wait)?,
            Action::Control(control) => self.engine.control(step.connection, control)?,
            _ => self.engine.session(step.connection).resume(wait)?,
        };
        match (&step.action, &outcome) {
            (Action::Await { until: None }, Outcome::Waiting) => {}
            (_, Outcome::Done(_)) => self.trace.push((step, Outcome::done())),
            _ => self.trace.push((step, outcome.clone())),
        }
        Ok(outcome)
    }
}

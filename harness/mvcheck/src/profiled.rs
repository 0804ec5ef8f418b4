//! An engine under its profile: statements go out in the engine's own SQL, and errors come back with their kinds.
//!
//! The engine beneath is only a transport, whether it is a server's client, an adapter or a Rust type.

use std::collections::BTreeMap;
use std::time::Duration;

use mvcheck_sql::{
    Connection, Control, Dialect, Engine, EngineError, FullProfile, Job, Outcome, Point, Profile, Seconds, Speller,
    Sql, Uncertainty, Value,
};

use crate::machine::Machine;

/// How long to wait before each new attempt at a statement whose error the profile calls transient.
const RETRY_PAUSES: [Duration; 4] =
    [Duration::from_millis(50), Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];

pub struct Profiled<E> {
    engine: E,
    profile: FullProfile,
    speller: Speller,
    machine: Machine,
    /// Whether the transport runs a template's statements as one, all or none.
    takes_batches: bool,
    /// A template's count of rows is not that of the statement that it stands for.
    is_last_spelt: bool,
    submitted: BTreeMap<Connection, Sql>,
    /// What is left to launch of each connection's template.
    queued: BTreeMap<Connection, std::vec::IntoIter<Sql>>,
}

/// Whether a statement runs to its end, or is only started.
#[derive(Clone, Copy)]
enum Mode {
    Execute,
    Submit(Option<Point>),
}

impl<E: Engine> Profiled<E> {
    pub fn new(engine: E, profile: FullProfile) -> Self {
        let speller = Speller::new(&profile, profile.dialect);
        Self {
            engine,
            profile,
            speller,
            machine: Machine::as_it_is(),
            takes_batches: false,
            is_last_spelt: false,
            submitted: BTreeMap::new(),
            queued: BTreeMap::new(),
        }
    }

    /// Under the profile that it carries, or else its dialect's.
    pub fn by_its_own(engine: E) -> Self {
        let declared = engine.profile();
        let own = engine.full_profile().map(|own| own.carried_by(declared));
        let profile = own.unwrap_or_else(|| FullProfile::implied_by(declared));
        Self::new(engine, profile)
    }

    pub fn with_batches(self, takes_batches: bool) -> Self {
        Self { takes_batches, ..self }
    }

    fn run(&mut self, connection: Connection, sql: &Sql, mode: Mode) -> Result<Outcome, EngineError> {
        let session = self.speller.session(connection);
        self.prepare(connection, "session", session)?;
        let switches = self.speller.switches_around(connection, sql).filter(|_| matches!(mode, Mode::Execute));
        if let Some([before, _]) = &switches {
            self.run(connection, before, Mode::Execute)?;
        }
        let spelling = self.speller.spell(sql);
        self.is_last_spelt = spelling.is_some();
        let outcome = match spelling {
            None => self.send(connection, sql, mode)?,
            Some(statements) => self.send_all(connection, sql, statements, mode)?,
        };
        let outcome = self.conclude(connection, sql, outcome)?;
        if let Some([_, after]) = switches.filter(|_| !matches!(outcome, Outcome::Unknown(_))) {
            self.run(connection, &after, Mode::Execute)?;
        }
        Ok(outcome)
    }

    /// Stops at the first statement that does not succeed.
    fn send_all(
        &mut self,
        connection: Connection,
        sql: &Sql,
        statements: Vec<String>,
        mode: Mode,
    ) -> Result<Outcome, EngineError> {
        let batches: Vec<&[String]> = statements.chunks(if self.takes_batches { usize::MAX } else { 1 }).collect();
        let mut outcome = Outcome::done();
        for (index, batch) in batches.iter().enumerate() {
            let mode = if index + 1 == batches.len() { mode } else { Mode::Execute };
            outcome = self.send(connection, &Sql { spelt: batch.to_vec(), ..sql.clone() }, mode)?;
            match &mut outcome {
                // A function that makes a view may return a row, and that is no result.
                Outcome::Done(reply) if sql.statement.subject().is_some() => reply.rows.clear(),
                Outcome::Done(_) => {}
                Outcome::Failed(_) if index > 0 => {
                    for statement in self.speller.undo(sql) {
                        self.send(connection, &Sql::of_profile(statement), Mode::Execute)?;
                    }
                    break;
                }
                _ => break,
            }
        }
        Ok(outcome)
    }

    fn send(&mut self, connection: Connection, sql: &Sql, mode: Mode) -> Result<Outcome, EngineError> {
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let outcome = match mode {
                Mode::Execute => self.engine.execute(connection, sql)?,
                Mode::Submit(until) => self.engine.submit(connection, sql, until)?,
            };
            match &outcome {
                Outcome::Failed(error)
                    if self.profile.errors.is_transient(error)
                        && let Some(pause) = pauses.next() =>
                {
                    std::thread::sleep(pause)
                }
                _ => return self.machine.check(outcome, &self.profile),
            }
        }
    }

    fn conclude(&mut self, connection: Connection, sql: &Sql, outcome: Outcome) -> Result<Outcome, EngineError> {
        let mut outcome = self.machine.check(outcome, &self.profile)?;
        match &mut outcome {
            Outcome::Done(reply) => {
                self.speller.record(connection, sql);
                if let Some(explain) = self.speller.explain(sql)
                    && let Outcome::Done(plan) = self.send(connection, &Sql::of_profile(explain), Mode::Execute)?
                {
                    let lines: Vec<&str> = plan.rows.iter().flatten().filter_map(Value::as_text).collect();
                    reply.views_used = self.speller.views_used(sql, &lines.join("\n"));
                }
            }
            Outcome::Failed(error) => error.kind = self.profile.errors.kind_of(error),
            Outcome::Waiting => _ = self.submitted.insert(connection, sql.clone()),
            Outcome::Unknown(_) => self.speller.record_control(connection, &Control::Disconnect),
        }
        Ok(outcome)
    }

    /// Launches the template's next statement once the last has succeeded, so that others can run between them.
    fn advance(&mut self, connection: Connection, sql: &Sql, mut outcome: Outcome) -> Result<Outcome, EngineError> {
        while matches!(outcome, Outcome::Done(_))
            && let Some(next) = self.queued.get_mut(&connection).and_then(Iterator::next)
        {
            outcome = self.engine.launch(connection, &next)?;
        }
        self.conclude(connection, sql, outcome)
    }

    /// Sends the profile's `setup` or `session`. Nothing can be judged on an engine that lacks them.
    fn prepare(&mut self, connection: Connection, part: &str, statements: Vec<String>) -> Result<(), EngineError> {
        for statement in statements {
            let why = match self.send(connection, &Sql::of_profile(statement.clone()), Mode::Execute)? {
                Outcome::Done(_) => continue,
                Outcome::Failed(error) => error.to_string(),
                Outcome::Unknown(Uncertainty::Crashed(output)) => output,
                Outcome::Unknown(_) | Outcome::Waiting => "the engine did not answer".into(),
            };
            return Err(EngineError::Unavailable(format!("the profile's `{part}` failed at `{statement}`: {why}")));
        }
        Ok(())
    }
}

impl<E: Engine> Engine for Profiled<E> {
    fn profile(&self) -> &Profile {
        self.profile.summary()
    }

    fn full_profile(&self) -> Option<&FullProfile> {
        Some(&self.profile)
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.machine = Machine::as_it_is();
        self.engine.reset(dialect)?;
        self.speller = Speller::new(&self.profile, dialect);
        self.submitted.clear();
        self.prepare(Connection::default(), "setup", self.speller.setup())
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        self.run(connection, sql, Mode::Execute)
    }

    fn submit(&mut self, connection: Connection, sql: &Sql, until: Option<Point>) -> Result<Outcome, EngineError> {
        self.run(connection, sql, Mode::Submit(until))
    }

    fn poll(&mut self, connection: Connection, until: Option<Point>) -> Result<Outcome, EngineError> {
        let outcome = self.engine.poll(connection, until)?;
        match self.submitted.remove(&connection) {
            Some(sql) => self.conclude(connection, &sql, outcome),
            None => Ok(outcome),
        }
    }

    fn launch(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        let session = self.speller.session(connection);
        self.prepare(connection, "session", session)?;
        let spelt = |batch: &[String]| Sql { spelt: batch.to_vec(), ..sql.clone() };
        let batches = |statements: Vec<String>| {
            statements.chunks(if self.takes_batches { usize::MAX } else { 1 }).map(spelt).collect()
        };
        self.queued.insert(connection, self.speller.spell(sql).map_or_else(|| vec![sql.clone()], batches).into_iter());
        self.advance(connection, sql, Outcome::done())
    }

    fn glance(&mut self, connection: Connection) -> Result<Outcome, EngineError> {
        match self.engine.glance(connection)? {
            outcome
                if outcome != Outcome::Waiting
                    && let Some(sql) = self.submitted.remove(&connection) =>
            {
                self.advance(connection, &sql, outcome)
            }
            outcome => Ok(outcome),
        }
    }

    fn row_count(&mut self, connection: Connection) -> Option<u64> {
        self.engine.row_count(connection).filter(|_| !self.is_last_spelt)
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        self.speller.record_control(connection, control);
        self.machine.check(self.engine.control(connection, control)?, &self.profile)
    }

    fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        self.engine.jobs()
    }
}

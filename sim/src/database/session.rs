//! One connection, and the one path that a statement takes: it is spelt, sent a part at a time, and concluded.

use std::collections::VecDeque;
use std::time::Duration;

use mvcheck_sql::{Connection, Control, Dialect, EngineError, FullProfile, Outcome, Speller, Sql, Value};

use super::machine::Machine;
use super::meter::Meter;
use super::transport::{Transport, Wait};

/// How long to wait before each new attempt at a statement whose error the profile calls transient.
const RETRY_PAUSES: [Duration; 4] =
    [Duration::from_millis(50), Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];

/// What all the sessions of a database have in common.
pub(super) struct Shared {
    pub transport: Box<dyn Transport>,
    pub profile: FullProfile,
    pub speller: Speller,
    pub machine: Machine,
    pub meter: Meter,
}

#[derive(Default)]
pub(super) struct SessionState {
    waiting: Option<(Sql, TemplateProgress)>,
    /// A template's count of rows is not that of the statement that it stands for.
    is_last_spelt: bool,
}

/// How far the parts of a statement's template have come.
#[derive(Default)]
struct TemplateProgress {
    unsent: VecDeque<Sql>,
    sent: usize,
}

pub struct Session<'a> {
    shared: &'a mut Shared,
    connection: Connection,
    state: &'a mut SessionState,
}

impl Shared {
    pub fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.machine = Machine::under(&self.profile);
        self.meter.time(|| self.transport.reset(dialect))?;
        self.speller = Speller::new(&self.profile, dialect);
        self.prepare(Connection::default(), "setup", self.speller.setup()).map(drop)
    }

    /// Sends the profile's `setup` or `session`. Nothing can be judged on an engine that lacks them.
    ///
    /// A later connection may meet a crash or a hang that another has caused. That is the outcome of its first statement.
    fn prepare(
        &mut self,
        connection: Connection,
        field: &str,
        statements: Vec<String>,
    ) -> Result<Option<Outcome>, EngineError> {
        for statement in statements {
            let outcome = self.send(connection, &Sql::of_profile(statement.clone()), Wait::ToTheEnd)?;
            if matches!(outcome, Outcome::Unknown(_)) && connection != Connection::default() {
                return Ok(Some(outcome));
            } else if let Err(why) = outcome.reply() {
                return Err(EngineError::Unavailable(format!(
                    "the profile's `{field}` failed at `{statement}`: {why}"
                )));
            }
        }
        Ok(None)
    }

    /// One call of the transport's, and more after a transient error.
    pub fn send(&mut self, connection: Connection, sql: &Sql, wait: Wait) -> Result<Outcome, EngineError> {
        // A caller that does not wait has other connections to attend to.
        let mut pauses = RETRY_PAUSES.into_iter().filter(|_| wait != Wait::NotAtAll);
        loop {
            match self.meter.time(|| self.transport.send(connection, sql, wait))? {
                Outcome::Failed(error)
                    if self.profile.errors.is_transient(&error)
                        && let Some(pause) = pauses.next() =>
                {
                    std::thread::sleep(pause)
                }
                outcome => return Ok(outcome),
            }
        }
    }
}

impl<'a> Session<'a> {
    pub(super) fn new(shared: &'a mut Shared, connection: Connection, state: &'a mut SessionState) -> Self {
        Self { shared, connection, state }
    }

    /// Runs the statement to its end.
    pub fn execute(&mut self, sql: &Sql) -> Result<Outcome, EngineError> {
        let Some([before, after]) = self.shared.speller.switches_around(self.connection, sql) else {
            return self.send(sql, Wait::ToTheEnd);
        };
        self.send(&before, Wait::ToTheEnd)?;
        let outcome = self.send(sql, Wait::ToTheEnd)?;
        if !matches!(outcome, Outcome::Unknown(_)) {
            self.send(&after, Wait::ToTheEnd)?;
        }
        Ok(outcome)
    }

    /// Begins the statement. If it is left waiting, only [`Self::resume`] or a disconnect may follow.
    pub fn send(&mut self, sql: &Sql, wait: Wait) -> Result<Outcome, EngineError> {
        let opening = self.shared.speller.session(self.connection);
        if let Some(outcome) = self.shared.prepare(self.connection, "session", opening)? {
            return self.conclude(sql, TemplateProgress::default(), outcome);
        }
        let spelling = self.shared.speller.spell(sql);
        self.state.is_last_spelt = spelling.is_some();
        let Some(statements) = spelling else {
            let outcome = self.shared.send(self.connection, sql, wait)?;
            return self.conclude(sql, TemplateProgress::default(), outcome);
        };
        let size = if self.shared.transport.takes_batches() { usize::MAX } else { 1 };
        let unsent = statements.chunks(size).map(|part| Sql { spelt: part.to_vec(), ..sql.clone() }).collect();
        self.go_on(sql, TemplateProgress { unsent, sent: 0 }, Outcome::done(), wait)
    }

    /// Goes on with the statement that is waiting.
    pub fn resume(&mut self, wait: Wait) -> Result<Outcome, EngineError> {
        let Shared { meter, transport, .. } = self.shared;
        let outcome = meter.time(|| transport.resume(self.connection, wait))?;
        match self.state.waiting.take() {
            Some((sql, progress)) => self.go_on(&sql, progress, outcome, wait),
            None => Ok(outcome),
        }
    }

    /// How many rows the last statement wrote or returned, if the engine tells.
    pub fn row_count(&mut self) -> Option<u64> {
        self.shared.transport.row_count(self.connection).filter(|_| !self.state.is_last_spelt)
    }

    /// Sends each part once the one before it has succeeded.
    fn go_on(
        &mut self,
        sql: &Sql,
        mut progress: TemplateProgress,
        mut outcome: Outcome,
        wait: Wait,
    ) -> Result<Outcome, EngineError> {
        while matches!(outcome, Outcome::Done(_))
            && let Some(part) = progress.unsent.pop_front()
        {
            // It is the last part that does the work, and so has the failpoints.
            let is_early = matches!(wait, Wait::Briefly(_)) && !progress.unsent.is_empty();
            outcome = self.shared.send(self.connection, &part, if is_early { Wait::ToTheEnd } else { wait })?;
            progress.sent += 1;
        }
        self.conclude(sql, progress, outcome)
    }

    fn conclude(&mut self, sql: &Sql, progress: TemplateProgress, outcome: Outcome) -> Result<Outcome, EngineError> {
        let mut outcome = self.shared.machine.check(outcome, &self.shared.profile)?;
        match &mut outcome {
            Outcome::Done(reply) => {
                // A function that makes a view may return a row, and that is no result.
                if progress.sent > 0 && sql.statement.subject().is_some() {
                    reply.rows.clear();
                }
                self.shared.speller.record(self.connection, sql);
                if let Some(explain) = self.shared.speller.explain(sql)
                    && let Outcome::Done(plan) = self.ask(explain)?
                {
                    let lines: Vec<&str> = plan.rows.iter().flatten().filter_map(Value::as_text).collect();
                    reply.views_used = self.shared.speller.views_used(sql, &lines.join("\n"));
                }
            }
            Outcome::Failed(error) => {
                error.kind = self.shared.profile.errors.kind_of(error);
                if progress.sent > 1 {
                    for statement in self.shared.speller.undo(sql) {
                        self.ask(statement)?;
                    }
                }
            }
            Outcome::Waiting => self.state.waiting = Some((sql.clone(), progress)),
            Outcome::Unknown(_) => self.shared.speller.record_control(self.connection, &Control::Disconnect),
        }
        Ok(outcome)
    }

    /// Runs a statement that is the profile's own.
    fn ask(&mut self, statement: String) -> Result<Outcome, EngineError> {
        self.shared.send(self.connection, &Sql::of_profile(statement), Wait::ToTheEnd)
    }
}

//! What carries statements and values to an engine.

use std::any::Any;

use mvcheck_sql::{Connection, Control, Dialect, Engine, EngineError, Job, Outcome, Point, Seconds, Sql};

/// How long to wait for a statement before its outcome is [`Outcome::Waiting`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Until it ends or passes its deadline. A write that is sent so fails with a conflict if it meets a lock.
    ToTheEnd,
    /// Until it ends, is blocked, or comes to the failpoint. A real engine has no failpoints, and is given a moment.
    Briefly(Option<Point>),
    NotAtAll,
}

/// The methods mean what [`Engine`]'s do.
pub trait Transport: Any + Send {
    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError>;

    fn send(&mut self, connection: Connection, sql: &Sql, wait: Wait) -> Result<Outcome, EngineError>;

    /// Goes on with the statement that is waiting.
    fn resume(&mut self, connection: Connection, wait: Wait) -> Result<Outcome, EngineError>;

    fn row_count(&mut self, connection: Connection) -> Option<u64>;

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError>;

    fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        Ok(Vec::new())
    }

    /// Whether it runs a template's statements as one, all or none.
    fn takes_batches(&self) -> bool {
        false
    }
}

impl<E: Engine + Send + 'static> Transport for E {
    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        Engine::reset(self, dialect)
    }

    fn send(&mut self, connection: Connection, sql: &Sql, wait: Wait) -> Result<Outcome, EngineError> {
        match wait {
            Wait::ToTheEnd => self.execute(connection, sql),
            Wait::Briefly(until) => self.submit(connection, sql, until),
            Wait::NotAtAll => self.submit(connection, sql, None),
        }
    }

    fn resume(&mut self, connection: Connection, wait: Wait) -> Result<Outcome, EngineError> {
        match wait {
            Wait::Briefly(until) => self.poll(connection, until),
            Wait::ToTheEnd | Wait::NotAtAll => self.poll(connection, None),
        }
    }

    fn row_count(&mut self, connection: Connection) -> Option<u64> {
        Engine::row_count(self, connection)
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        Engine::control(self, connection, control)
    }

    fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        Engine::jobs(self)
    }
}

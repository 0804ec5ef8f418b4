//! Work that goes from point to point, and the faults that wait for it there.

use std::collections::BTreeMap;

use mvcheck_sql::{ErrorKind, Outcome, Point, Reply, Severity, SqlError};

use crate::Result;

/// Where one step of an activity leaves it.
pub enum Step {
    At(Point),
    Done(Reply),
}

/// Why an activity stopped.
pub enum Halt {
    Paused,
    Ended(Result<Reply>),
    Faulted(Point, Severity),
}

impl From<Halt> for Outcome {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Paused => Self::Waiting,
            Halt::Ended(result) => result.into(),
            Halt::Faulted(point, severity) => {
                Self::Failed(SqlError::new(ErrorKind::Injected, format!("a {severity} fault at {point}")))
            }
        }
    }
}

#[derive(Default)]
pub struct Faults(BTreeMap<Point, Severity>);

impl Faults {
    pub fn arm(&mut self, point: Point, severity: Severity) -> Result<()> {
        if point.is_durable() {
            return ErrorKind::Invalid.fail(format!("it is too late to fail at {point}"));
        }
        self.0.insert(point, severity);
        Ok(())
    }

    /// Steps an activity until it ends, meets a fault or arrives at `until`.
    pub fn drive(&mut self, until: Option<Point>, mut step: impl FnMut() -> Result<Step>) -> Halt {
        loop {
            match step() {
                Ok(Step::At(point)) if let Some(severity) = self.0.remove(&point) => {
                    return Halt::Faulted(point, severity);
                }
                Ok(Step::At(point)) if until == Some(point) => return Halt::Paused,
                Ok(Step::At(_)) => {}
                Ok(Step::Done(reply)) => return Halt::Ended(Ok(reply)),
                Err(error) => return Halt::Ended(Err(error)),
            }
        }
    }
}

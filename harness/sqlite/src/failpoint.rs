//! Failpoints: the named points at which a commit, a refresh, a purge or a GC tick can pause or fail.

use std::collections::BTreeMap;

use mvcheck_sql::{ErrorKind, Outcome, Point, Reply, Severity, SqlError};

use crate::Result;

/// Where one step leaves the work.
pub enum StepEnd {
    At(Point),
    Done(Reply),
}

/// Why the work stopped.
pub enum Halted {
    Paused,
    Ended(Result<Reply>),
    Faulted(Point, Severity),
}

impl From<Halted> for Outcome {
    fn from(stop: Halted) -> Self {
        match stop {
            Halted::Paused => Self::Waiting,
            Halted::Ended(result) => result.into(),
            Halted::Faulted(point, severity) => {
                Self::Failed(SqlError::new(ErrorKind::Injected, format!("a {severity} fault at {point}")))
            }
        }
    }
}

#[derive(Default)]
pub struct Failpoints(BTreeMap<Point, Severity>);

impl Failpoints {
    pub fn arm(&mut self, point: Point, severity: Severity) -> Result<()> {
        if point.is_durable() {
            return ErrorKind::Invalid.fail(format!("it is too late to fail at {point}"));
        }
        self.0.insert(point, severity);
        Ok(())
    }

    /// Steps the work until it ends, reaches an armed failpoint or reaches `until`.
    pub fn drive(&mut self, until: Option<Point>, mut step: impl FnMut() -> Result<StepEnd>) -> Halted {
        loop {
            match step() {
                Ok(StepEnd::At(point)) if let Some(severity) = self.0.remove(&point) => {
                    return Halted::Faulted(point, severity);
                }
                Ok(StepEnd::At(point)) if until == Some(point) => return Halted::Paused,
                Ok(StepEnd::At(_)) => {}
                Ok(StepEnd::Done(reply)) => return Halted::Ended(Ok(reply)),
                Err(error) => return Halted::Ended(Err(error)),
            }
        }
    }
}

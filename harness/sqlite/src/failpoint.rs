//! Failpoints: the named points at which a statement or a job can pause or fail.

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

    /// `None` if the work goes on past the point.
    pub fn pass(&mut self, point: Point, until: Option<Point>) -> Option<Halted> {
        let fault = self.0.remove(&point).map(|severity| Halted::Faulted(point, severity));
        fault.or((until == Some(point)).then_some(Halted::Paused))
    }

    /// Steps the work until it ends, reaches an armed failpoint or reaches `until`.
    pub fn drive(&mut self, until: Option<Point>, mut step: impl FnMut() -> Result<StepEnd>) -> Halted {
        loop {
            match step() {
                Ok(StepEnd::At(point)) if let Some(halted) = self.pass(point, until) => return halted,
                Ok(StepEnd::At(_)) => {}
                Ok(StepEnd::Done(reply)) => return Halted::Ended(Ok(reply)),
                Err(error) => return Halted::Ended(Err(error)),
            }
        }
    }
}

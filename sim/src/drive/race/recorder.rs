//! The history of a race. A call is noted before it is sent and a reply after it has come, so the history never claims
//! more about real time than is true.

use mvcheck_sql::race::{Micros, Operation};
use mvcheck_sql::{Outcome, Step, Uncertainty};

#[derive(Default)]
pub(super) struct Recorder {
    operations: Vec<Operation>,
    last: Micros,
}

impl Recorder {
    /// A moment at or after `now` that no other event has.
    pub fn tick(&mut self, now: Micros) -> Micros {
        self.last = now.max(self.last + 1);
        self.last
    }

    pub fn record(&mut self, step: Step, invoked: Micros, now: Micros, outcome: Outcome) {
        let returned = self.tick(now);
        self.operations.push(Operation { step, invoked, returned, outcome });
    }

    /// Whether the engine has died or hung, so that the race is over.
    pub fn has_fatal(&self) -> bool {
        self.operations.last().is_some_and(is_fatal)
    }

    pub fn take(&mut self) -> Vec<Operation> {
        std::mem::take(&mut self.operations)
    }
}

pub(super) fn is_fatal(operation: &Operation) -> bool {
    matches!(operation.outcome, Outcome::Unknown(Uncertainty::Crashed(_) | Uncertainty::Hung { .. }))
}

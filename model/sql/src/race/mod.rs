//! The history of a [race](crate::Race): what free-running clients sent, when, and what came back.

mod claims;

pub use self::claims::RowClaims;
use crate::ast::Statement;
use crate::engine::{Outcome, Sql};
use crate::scenario::Step;

/// Microseconds from the start of the race. No two events share one.
pub type Micros = u64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RaceHistory {
    /// In the order in which they returned.
    pub operations: Vec<Operation>,
    /// The reads of tables and logs that follow, with nothing beside them.
    pub at_rest: Vec<Operation>,
}

/// One statement, a disconnect or a crash. It took effect after it was invoked, and before it returned unless its
/// outcome is unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub step: Step,
    pub invoked: Micros,
    pub returned: Micros,
    pub outcome: Outcome,
}

impl Operation {
    pub fn is_done(&self) -> bool {
        matches!(self.outcome, Outcome::Done(_))
    }

    pub fn sql(&self) -> Option<&Sql> {
        self.step.action.sql()
    }

    pub fn statement(&self) -> Option<&Statement> {
        self.step.statement()
    }
}

/// Splits one connection's statements into whole transactions, and single statements outside them.
pub fn transactions<T>(items: &[T], statement_of: impl Fn(&T) -> Option<&Statement>) -> Vec<&[T]> {
    let mut is_open = false;
    let ends = |item: &T| {
        match statement_of(item) {
            Some(Statement::Begin) => is_open = true,
            Some(Statement::Commit | Statement::Rollback) | None => is_open = false,
            Some(_) => {}
        }
        !is_open
    };
    items.split_inclusive(ends).collect()
}

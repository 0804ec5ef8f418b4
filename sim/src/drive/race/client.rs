//! A client in a race. It behaves as an application does: it rolls back after an error, and tries again after a conflict.

use std::time::Duration;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::race::transactions;
use mvcheck_sql::{Activity, Connection, ErrorKind, Outcome, Point, Sql};
use strum::VariantArray;

use crate::choices::Choices;

/// How often a transaction that meets a conflict is tried.
const ATTEMPTS_MAX: u32 = 4;
const BACKOFF_MICROSECONDS: usize = 30_000;
/// How often a client that changes nothing goes through its statements, while others are still at theirs.
const ROUNDS_MAX: usize = 10;

/// How fast the clients of one race go.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The longest pause before a statement, in microseconds. Pauses inside transactions are what let others in.
    pause_max: usize,
    /// The chance that a simulated engine stops a statement at another failpoint.
    failpoint_percent: usize,
}

impl Pace {
    /// Beside DDL that takes seconds, the others must last as long.
    pub fn choose(choices: &mut Choices, has_slow_ddl: bool) -> Self {
        let pause_max = if has_slow_ddl { 100_000 } else { choices.one_of([100, 1_000, 4_000]) };
        Self { pause_max, failpoint_percent: choices.one_of([20, 50, 80]) }
    }

    /// The next failpoint after `reached` at which the statement stops, if any.
    pub fn failpoint(self, sql: &Sql, reached: Option<Point>, choices: &mut Choices) -> Option<Point> {
        let activity = Activity::of(&sql.statement);
        let ahead = Point::VARIANTS.iter().copied().filter(|it| Some(it.activity()) == activity && Some(*it) > reached);
        // A view's build is rare in a race, so it always stops.
        choices.pick(ahead).filter(|_| activity == Some(Activity::Build) || choices.percent(self.failpoint_percent))
    }
}

pub(super) struct RaceClient {
    pub connection: Connection,
    pub pace: Pace,
    /// Its transactions, and its statements outside them.
    units: Vec<Vec<Sql>>,
    /// How many units it has begun, over all its rounds.
    begun: usize,
    /// What is left of the unit in hand, last first.
    unsent: Vec<Sql>,
    /// How often that unit has met a conflict.
    conflicts: u32,
    is_to_retry: bool,
    choices: Choices,
}

impl RaceClient {
    pub fn new(connection: Connection, script: &[Sql], pace: Pace, choices: Choices) -> Self {
        let mut units = Vec::from_iter(transactions(script, |sql| Some(&sql.statement)).into_iter().map(Vec::from));
        if let Some(last) = units.last_mut().filter(|it| is_left_open(it)) {
            last.push(Statement::Rollback.into());
        }
        Self { connection, pace, units, begun: 0, unsent: Vec::new(), conflicts: 0, is_to_retry: false, choices }
    }

    /// Whether it has been through its statements once, and has begun them again.
    pub fn is_repeating(&self) -> bool {
        self.begun > self.units.len()
    }

    /// The next statement, and the pause before it. `None` once it has no more.
    pub fn next(&mut self, are_all_through: bool) -> Option<(Duration, Sql)> {
        if self.unsent.is_empty() {
            if !std::mem::take(&mut self.is_to_retry) {
                let rounds = if are_all_through || !self.changes_nothing() { 1 } else { ROUNDS_MAX };
                if self.begun >= rounds * self.units.len() {
                    return None;
                }
                self.begun += 1;
                self.conflicts = 0;
            }
            self.unsent = self.units[(self.begun - 1) % self.units.len()].iter().rev().cloned().collect();
        }
        let sql = self.unsent.pop()?;
        // It backs off, so that an engine with coarse locks still gets most of its work done.
        let is_first = self.unsent.len() + 1 == self.units[(self.begun - 1) % self.units.len()].len();
        let backoff = if is_first { BACKOFF_MICROSECONDS * self.conflicts as usize } else { 0 };
        Some((Duration::from_micros(self.choices.below(self.pace.pause_max + backoff) as u64), sql))
    }

    pub fn receive(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Done(_) => {}
            Outcome::Failed(error) => {
                let is_in_transaction = !self.unsent.is_empty();
                self.unsent = Vec::from_iter(is_in_transaction.then(|| Statement::Rollback.into()));
                self.conflicts += 1;
                self.is_to_retry = error.kind == ErrorKind::Conflict && self.conflicts < ATTEMPTS_MAX;
            }
            // What it sent may yet take effect, so nothing may follow.
            Outcome::Unknown(_) | Outcome::Waiting => {
                (self.units, self.unsent, self.is_to_retry) = Default::default();
            }
        }
    }

    fn changes_nothing(&self) -> bool {
        use Statement::{PurgeLog, Refresh, Select, Set};
        self.units.iter().flatten().all(|it| matches!(it.statement, Select(_) | Refresh(_) | PurgeLog(_) | Set(_)))
    }
}

fn is_left_open(unit: &[Sql]) -> bool {
    let is_end = |sql: &Sql| matches!(sql.statement, Statement::Commit | Statement::Rollback);
    unit.first().is_some_and(|it| it.statement == Statement::Begin) && !unit.last().is_some_and(is_end)
}

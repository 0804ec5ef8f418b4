//! One state that the engine could be in, and which check each kind of step goes to.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::{Action, Connection, Control, ErrorKind, Job, Outcome, Seconds, Sql, Step, Uncertainty};

use super::Judged;
use crate::coverage::CoveragePoint;
use crate::halt::{Halt, Modelled};
use crate::model::{Model, Success};
use crate::rule::Rule;
use crate::violation::{Kind, Objection, Violation};

#[derive(Clone)]
pub(super) struct Candidate {
    pub model: Model,
    /// Statements that were sent and have not ended.
    pub pending: BTreeMap<Connection, Pending>,
    /// How each job that is in flight is expected to end.
    pub jobs: BTreeMap<Job, Modelled<Success>>,
}

/// A statement that was sent and has not ended.
#[derive(Clone)]
pub(super) struct Pending {
    pub sql: Sql,
    pub stage: Stage,
}

#[derive(Clone)]
pub(super) enum Stage {
    /// It has had no effect yet.
    NotStarted,
    /// A write outside a transaction has made its changes, and has them yet to commit.
    Committing(Success),
    /// A refresh or a purge is in flight in the model, or is known to have to fail.
    InFlight(Modelled<Success>),
    /// It has taken effect, and only its reply is to come.
    Applied(Success),
}

impl Candidate {
    pub fn new(model: Model) -> Self {
        Self { model, pending: BTreeMap::new(), jobs: BTreeMap::new() }
    }

    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        self.pending.keys().eq(other.pending.keys())
            && self.pending.values().zip(other.pending.values()).all(|(ours, theirs)| ours.is_at_same_stage(theirs))
            && self.model.is_equivalent_to(&other.model)
    }

    /// Other states that explain the step as well go into `forks`.
    pub fn observe(&mut self, step: &Step, outcome: &Outcome, forks: &mut Vec<Candidate>) -> Judged {
        let connection = step.connection;
        match outcome {
            Outcome::Unknown(Uncertainty::Crashed(crash_output)) => {
                return Err(Violation::new(
                    Rule::EngineResponds,
                    Kind::Crash,
                    format!("the engine died: {crash_output}"),
                )
                .into());
            }
            Outcome::Unknown(Uncertainty::Hung { after }) => {
                let statement = step.statement().or(self.pending.get(&connection).map(Pending::statement));
                return Err(self.hang(connection, statement, *after));
            }
            Outcome::Failed(error) if error.is_limit() && error.kind == ErrorKind::Refused => match &step.action {
                // It was never run, and so has aborted no transaction.
                Action::Execute(sql) | Action::Send { sql, .. } if sql.statement != Statement::Commit => {
                    self.model.before_statement(connection, &sql.statement);
                    return Ok(());
                }
                // No rule says what is left of a commit, or of work that had begun.
                _ => return Err(Objection::Inconclusive(error.message.clone())),
            },
            Outcome::Unknown(Uncertainty::LostReply) => self.model.emit(CoveragePoint::ReplyLost),
            _ => {}
        }
        let judged = match &step.action {
            Action::Execute(sql) | Action::LoseReply(sql) => self.run(connection, sql, outcome, forks),
            Action::Send { sql, until } => self.send(connection, sql, *until, outcome, forks),
            Action::Await { until } => self.resume(connection, *until, outcome, forks),
            Action::Control(control) => self.control(connection, control, outcome, forks),
            Action::SetUp(_) | Action::Adopt { .. } if let Outcome::Failed(error) = outcome => {
                Err(Objection::Inconclusive(format!("the schema could not be set up: {error}")))
            }
            Action::Adopt { definition, unmodelled } if let Outcome::Done(reply) = outcome => {
                self.model.adopt(connection, definition, unmodelled.as_deref(), &reply.rows);
                Ok(())
            }
            Action::SetUp(_) | Action::Adopt { .. } | Action::Keep(_) | Action::Queue(_) | Action::Race(_) => Ok(()),
        };
        match outcome {
            Outcome::Failed(error) if error.kind == ErrorKind::Internal => {
                let diagnostic_reads =
                    if let Err(Objection::Violation(own)) = judged { own.diagnostic_reads } else { Vec::new() };
                Err(Violation::failed(Rule::EngineResponds, "the statement", error)
                    .with_diagnostic_reads(diagnostic_reads)
                    .into())
            }
            _ => {
                if step.action.sql().is_some() {
                    self.model.emit(Rule::EngineResponds);
                }
                judged
            }
        }
    }

    fn hang(&self, connection: Connection, statement: Option<&Statement>, after: Seconds) -> Objection {
        if statement.is_some_and(|statement| self.may_wait(connection, statement)) {
            return Objection::Inconclusive("a statement waits for a transaction that the scenario leaves open".into());
        }
        let replaces = matches!(statement, Some(Statement::CreateLog(log)) if log.or_replace);
        let rule = if replaces { Rule::MlogReplace } else { Rule::EngineResponds };
        Violation::new(rule, Kind::Hang, format!("there was no answer after {after} s")).into()
    }

    fn control(
        &mut self,
        connection: Connection,
        control: &Control,
        outcome: &Outcome,
        forks: &mut Vec<Candidate>,
    ) -> Judged {
        match (control, outcome) {
            (Control::Job { job, until }, _) => return self.job(job, *until, outcome),
            (Control::Advance(_), _) => return self.check_nothing_overdue(),
            (Control::LogMetadata, Outcome::Done(reply)) => return self.log_metadata(&reply.rows),
            (Control::Changes(table), Outcome::Done(reply)) => {
                return self.change_feed(table, &reply.rows);
            }
            (Control::Restart(_) | Control::Crash(_), Outcome::Failed(error)) => {
                return Err(Violation::failed(Rule::TableDurable, "starting again", error).into());
            }
            (_, Outcome::Failed(_)) => return Ok(()),
            _ => {}
        }
        let closes = |other: &Connection| control.closes(connection, *other);
        let inconclusive = |halt: Halt| Objection::Inconclusive(halt.into_error().message);
        if !self.pending.keys().any(closes) {
            return self.model.control(connection, control).map_err(inconclusive);
        }
        let mut candidates = vec![self.clone()];
        for closed in self.pending.keys().copied().filter(closes) {
            candidates = candidates.into_iter().flat_map(|candidate| candidate.abandon(closed)).collect();
        }
        for candidate in &mut candidates {
            candidate.model.control(connection, control).map_err(inconclusive)?;
        }
        *self = candidates.remove(0);
        forks.extend(candidates);
        Ok(())
    }

    /// A connection that is root's, and has no transaction, no rewrite and nothing pending.
    pub fn idle_connection(&self) -> Connection {
        let is_idle = |it: &Connection| !self.pending.contains_key(it) && self.model.is_idle(*it);
        (0..=u8::MAX).map(Connection).find(is_idle).unwrap_or_default()
    }

    pub fn read_of(&self, query: Query) -> Step {
        Step::new(self.idle_connection(), Statement::Select(query))
    }
}

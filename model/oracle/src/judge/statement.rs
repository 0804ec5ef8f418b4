//! Statements that change something: whether each may end as it did, and what follows if its outcome is unknown.

use std::mem;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Connection, ErrorKind, Outcome, Point, Sql};

use super::candidate::{Pending, Stage};
use super::user_sql::given_success;
use super::{Candidate, Judged};
use crate::coverage::{CoveragePoint, Unjudged};
use crate::halt::{Halt, Modelled};
use crate::model::{AllowedErrors, Owner, Success};
use crate::rule::Rule;
use crate::violation::{Kind, Objection, Violation};

impl Pending {
    pub fn is_at_same_stage(&self, other: &Self) -> bool {
        match (&self.stage, &other.stage) {
            (Stage::InFlight(ours), Stage::InFlight(theirs)) => ours.as_ref().err() == theirs.as_ref().err(),
            (ours, theirs) => mem::discriminant(ours) == mem::discriminant(theirs),
        }
    }

    pub fn statement(&self) -> &Statement {
        &self.sql.statement
    }
}

fn is_read(statement: &Statement) -> bool {
    matches!(statement, Statement::Select(_) | Statement::Describe(_) | Statement::Verify { .. })
}

impl Candidate {
    /// A statement from start to end.
    pub(super) fn run(
        &mut self,
        connection: Connection,
        sql: &Sql,
        outcome: &Outcome,
        forks: &mut Vec<Candidate>,
    ) -> Judged {
        if let Outcome::Failed(error) = outcome
            && let Some(why) = self.unknown_effect_of_failure(connection, sql, error)
        {
            return Err(Objection::Inconclusive(why.into()));
        }
        self.model.before_statement(connection, &sql.statement);
        let judged = if is_read(&sql.statement) {
            self.read(connection, sql, outcome)
        } else if matches!(outcome, Outcome::Done(_)) && self.only_reads(sql) {
            self.skip_unparsed_read(connection, sql)
        } else {
            let stage = self.launch(connection, sql).map_or(Stage::NotStarted, Stage::InFlight);
            self.conclude(connection, sql, stage, outcome, forks)
        };
        self.allow_user_error(sql, outcome, judged)
    }

    pub(super) fn send(
        &mut self,
        connection: Connection,
        sql: &Sql,
        until: Option<Point>,
        outcome: &Outcome,
        forks: &mut Vec<Candidate>,
    ) -> Judged {
        if *outcome != Outcome::Waiting {
            return self.run(connection, sql, outcome, forks);
        }
        self.model.before_statement(connection, &sql.statement);
        let mut stage = self.launch(connection, sql).map_or(Stage::NotStarted, Stage::InFlight);
        if let Stage::InFlight(Ok(success @ Success { allowed_errors: AllowedErrors::None, .. })) = &mut stage
            && !self.model.simulated
        {
            // On a server it runs beside every later step, and any of them may hold a lock that it wants.
            success.allowed_errors = AllowedErrors::Only(ErrorKind::Conflict);
        }
        let is_write = sql.statement.written_table().is_some();
        match self.model.clone().execute(connection, sql) {
            // Others may see what it does before it replies.
            Err(halt @ Halt::Unspecified(_)) if is_write => self.do_without(connection, sql, halt)?,
            Err(Halt::MustFail(Rule::MlogDdlWaits, _)) => {
                self.model.emit(CoveragePoint::DdlWaitedForWriter);
                self.model.emit(Rule::MlogDdlWaits);
            }
            _ => {}
        }
        let mut written = self.model.clone();
        if self.model.simulated && is_write && written.begin_unless_open(connection) {
            stage = match written.execute(connection, sql) {
                Ok(success) => {
                    self.model = written;
                    Stage::Committing(success)
                }
                halted => Stage::InFlight(halted),
            };
        }
        self.pending.insert(connection, Pending { sql: sql.clone(), stage });
        self.pause(connection, until);
        Ok(())
    }

    pub(super) fn resume(
        &mut self,
        connection: Connection,
        until: Option<Point>,
        outcome: &Outcome,
        forks: &mut Vec<Candidate>,
    ) -> Judged {
        let Some(Pending { sql, stage }) = self.pending.get(&connection).cloned() else {
            return Err(Objection::Inconclusive("a statement is awaited that was not sent".into()));
        };
        if *outcome != Outcome::Waiting {
            self.pending.remove(&connection);
            let judged = self.conclude(connection, &sql, stage, outcome, forks);
            return self.allow_user_error(&sql, outcome, judged);
        }
        if until.is_none() && !self.may_wait(connection, &sql.statement) {
            return Err(Violation::new(
                Rule::MlogDdlWaits,
                Kind::Hang,
                "the statement waits, and nothing is in its way",
            )
            .into());
        }
        self.pause(connection, until);
        Ok(())
    }

    /// Starts a refresh or a purge in the model. `None` for any other statement.
    fn launch(&mut self, connection: Connection, sql: &Sql) -> Option<Modelled<Success>> {
        match self.model.admit(connection, sql) {
            Ok(()) => self.begin_maintenance(Owner::Connection(connection), &sql.statement),
            Err(_) => None,
        }
    }

    /// A simulated engine that stops at this point has said that the commit is done.
    fn pause(&mut self, connection: Connection, until: Option<Point>) {
        if self.model.simulated && until == Some(Point::CommitDurable) && self.is_committing(connection) {
            *self = self.with_effect(connection).unwrap_or_else(|| self.clone());
        }
    }

    fn is_committing(&self, connection: Connection) -> bool {
        self.pending.get(&connection).is_some_and(|pending| match pending.stage {
            Stage::NotStarted => pending.sql.statement == Statement::Commit,
            Stage::Committing(_) => true,
            _ => false,
        })
    }

    /// This candidate as it would be if the connection's pending statement took effect now.
    fn with_effect(&self, connection: Connection) -> Option<Candidate> {
        let mut candidate = self.clone();
        let pending = candidate.pending.get_mut(&connection)?;
        let success = match &pending.stage {
            Stage::NotStarted => candidate.model.execute(connection, &pending.sql).ok()?,
            Stage::Committing(success) => {
                candidate.model.commit(connection);
                success.clone()
            }
            Stage::InFlight(_) | Stage::Applied(_) => return None,
        };
        pending.stage = Stage::Applied(success);
        Some(candidate)
    }

    /// This candidate as it would be if the connection's pending write failed now. It may be valid again by its reply.
    fn with_failure(&self, connection: Connection) -> Option<Candidate> {
        let Pending { sql, stage: Stage::NotStarted } = self.pending.get(&connection)? else { return None };
        sql.statement.written_table()?;
        let halt = self.model.clone().execute(connection, sql).err()?;
        // A conflict is allowed whenever statements overlap.
        if !matches!(&halt, Halt::MustFail(_, error) if error.kind != ErrorKind::Conflict) {
            return None;
        }
        let mut candidate = self.clone();
        candidate.pending.get_mut(&connection)?.stage = Stage::InFlight(Err(halt));
        Some(candidate)
    }

    /// A real engine's pending statements may run at any time. These are the candidates in which one more has.
    pub(super) fn successors(&self) -> Vec<Candidate> {
        let unprompted = self.pending.keys().filter(|_| !self.model.simulated);
        unprompted.filter_map(|it| self.with_effect(*it).or_else(|| self.with_failure(*it))).collect()
    }

    /// The connection closes under its pending statement. A commit that is interrupted may still have happened.
    pub(super) fn abandon(mut self, connection: Connection) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        if self.is_committing(connection) {
            self.model.emit(CoveragePoint::CrashInsideCommit);
            candidates
                .extend(self.with_effect(connection).filter(|candidate| candidate.model.point != self.model.point));
        }
        candidates.insert(0, self);
        for candidate in &mut candidates {
            candidate.pending.remove(&connection);
        }
        candidates
    }

    fn conclude(
        &mut self,
        connection: Connection,
        sql: &Sql,
        stage: Stage,
        outcome: &Outcome,
        forks: &mut Vec<Candidate>,
    ) -> Judged {
        let statement = &sql.statement;
        if is_read(statement) {
            // It ran at some moment since it was sent, and the model has kept none but the last.
            return self.leave_unjudged(Unjudged::unspecified("the query ran beside other statements"));
        }
        let mut after;
        let expected = match stage {
            Stage::InFlight(expected) => {
                return self.conclude_maintenance(Owner::Connection(connection), statement, expected, outcome);
            }
            Stage::Applied(success) => {
                let Outcome::Failed(error) = outcome else { return Ok(()) };
                return Err(Violation::failed(success.rule, "a statement that had taken effect", error).into());
            }
            Stage::Committing(success) => {
                after = self.model.clone();
                after.commit(connection);
                self.model.roll_back(connection);
                Ok(success)
            }
            Stage::NotStarted => {
                after = self.model.clone();
                after.execute(connection, sql)
            }
        };
        match (outcome, expected) {
            (Outcome::Done(_), Ok(success)) => {
                self.model = after;
                if success.rule.is_law() {
                    self.model.emit(success.rule);
                }
                Ok(())
            }
            (Outcome::Failed(error), expected) => {
                let judged = self.judge_failure(Some(connection), statement, expected, error);
                self.model.after_failure(connection, statement);
                judged
            }
            (Outcome::Done(_), Err(halt)) => self.do_without(connection, sql, given_success(halt, sql)),
            (_, Ok(_)) => {
                if after.point != self.model.point || statement.is_administrative() {
                    forks.push(Candidate { model: after, ..self.clone() });
                }
                self.model.lose_numbers(statement);
                Ok(())
            }
            (_, Err(Halt::MustFail(..))) => Ok(()),
            (_, Err(halt)) => self.do_without(connection, sql, halt),
        }
    }
}

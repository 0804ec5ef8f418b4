//! Statements that change something: whether each may end as it did, and what follows if its outcome is unknown.

use std::mem;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Connection, ErrorKind, Outcome, Point, Sql};

use super::typed::in_hindsight;
use super::{Judged, Kind, Objection, Violation, World};
use crate::coverage::{CoveragePoint, Note, Unjudged};
use crate::halt::{Halt, Modelled};
use crate::model::{Done, Excuse, Owner};
use crate::rule::Rule;

/// A statement that was sent and has not ended.
#[derive(Clone)]
pub(super) struct Pending {
    sql: Sql,
    stage: Stage,
}

#[derive(Clone)]
enum Stage {
    /// It has had no effect yet.
    Ahead,
    /// A write outside a transaction has made its changes, and has them yet to commit.
    Committing(Done),
    /// A refresh or a purge is under way in the model, or has been found to be bound to fail.
    Flying(Modelled<Done>),
    /// It has taken effect, and only its reply is to come.
    Behind(Done),
}

impl Pending {
    pub fn is_at_same_stage(&self, other: &Self) -> bool {
        match (&self.stage, &other.stage) {
            (Stage::Flying(ours), Stage::Flying(theirs)) => ours.as_ref().err() == theirs.as_ref().err(),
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

impl World {
    /// A statement from start to end.
    pub(super) fn run(
        &mut self,
        connection: Connection,
        sql: &Sql,
        outcome: &Outcome,
        forks: &mut Vec<World>,
    ) -> Judged {
        if let Outcome::Failed(error) = outcome
            && let Some(doubt) = self.doubt_after_failure(connection, sql, error)
        {
            return Err(Objection::Inconclusive(doubt.into()));
        }
        self.model.before_statement(connection, &sql.statement);
        let judged = if is_read(&sql.statement) {
            self.read(connection, sql, outcome)
        } else if matches!(outcome, Outcome::Done(_)) && self.only_reads(sql) {
            self.pass_over_read(connection, sql)
        } else {
            let stage = self.launch(connection, sql).map_or(Stage::Ahead, Stage::Flying);
            self.conclude(connection, sql, stage, outcome, forks)
        };
        self.allow_for_author(sql, outcome, judged)
    }

    pub(super) fn send(
        &mut self,
        connection: Connection,
        sql: &Sql,
        until: Option<Point>,
        outcome: &Outcome,
        forks: &mut Vec<World>,
    ) -> Judged {
        if *outcome != Outcome::Waiting {
            return self.run(connection, sql, outcome, forks);
        }
        self.model.before_statement(connection, &sql.statement);
        let mut stage = self.launch(connection, sql).map_or(Stage::Ahead, Stage::Flying);
        if let Stage::Flying(Ok(done @ Done { excuse: Excuse::None, .. })) = &mut stage
            && !self.model.simulated
        {
            // On a server it runs beside every later step, and any of them may hold a lock that it wants.
            done.excuse = Excuse::Only(ErrorKind::Conflict);
        }
        let mut written = self.model.clone();
        if self.model.simulated && sql.statement.written_table().is_some() && written.begin_unless_open(connection) {
            stage = match written.execute(connection, sql) {
                Ok(done) => {
                    self.model = written;
                    Stage::Committing(done)
                }
                halted => Stage::Flying(halted),
            };
        }
        if matches!(self.model.clone().execute(connection, sql), Err(Halt::Must(Rule::MlogDdlWaits, _))) {
            self.model.note(CoveragePoint::DdlWaitedForWriter);
            self.model.note(Rule::MlogDdlWaits);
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
        forks: &mut Vec<World>,
    ) -> Judged {
        let Some(Pending { sql, stage }) = self.pending.get(&connection).cloned() else {
            return Err(Objection::Inconclusive("a statement is awaited that was not sent".into()));
        };
        if *outcome != Outcome::Waiting {
            self.pending.remove(&connection);
            let judged = self.conclude(connection, &sql, stage, outcome, forks);
            return self.allow_for_author(&sql, outcome, judged);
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
    fn launch(&mut self, connection: Connection, sql: &Sql) -> Option<Modelled<Done>> {
        match self.model.admit(connection, sql) {
            Ok(()) => self.begin_flight(Owner::Connection(connection), &sql.statement),
            Err(_) => None,
        }
    }

    pub(super) fn begin_flight(&mut self, owner: Owner, statement: &Statement) -> Option<Modelled<Done>> {
        match statement {
            Statement::Refresh(refresh) => Some(self.model.begin_refresh(owner, refresh)),
            Statement::PurgeLog(table) => Some(self.model.begin_purge(owner, table)),
            _ => None,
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
            Stage::Ahead => pending.sql.statement == Statement::Commit,
            Stage::Committing(_) => true,
            _ => false,
        })
    }

    /// This world as it would be if the connection's pending statement took effect now.
    fn with_effect(&self, connection: Connection) -> Option<World> {
        let mut world = self.clone();
        let pending = world.pending.get_mut(&connection)?;
        let done = match &pending.stage {
            Stage::Ahead => world.model.execute(connection, &pending.sql).ok()?,
            Stage::Committing(done) => {
                world.model.commit(connection);
                done.clone()
            }
            Stage::Flying(_) | Stage::Behind(_) => return None,
        };
        pending.stage = Stage::Behind(done);
        Some(world)
    }

    /// This world as it would be if the connection's pending write failed now. It may be valid again by its reply.
    fn with_failure(&self, connection: Connection) -> Option<World> {
        let Pending { sql, stage: Stage::Ahead } = self.pending.get(&connection)? else { return None };
        sql.statement.written_table()?;
        let halt = self.model.clone().execute(connection, sql).err()?;
        // A conflict is excused whenever statements overlap.
        if !matches!(&halt, Halt::Must(_, error) if error.kind != ErrorKind::Conflict) {
            return None;
        }
        let mut world = self.clone();
        world.pending.get_mut(&connection)?.stage = Stage::Flying(Err(halt));
        Some(world)
    }

    /// A real engine's pending statements may run at any time. These are the worlds in which one more has.
    pub(super) fn successors(&self) -> Vec<World> {
        let unprompted = self.pending.keys().filter(|_| !self.model.simulated);
        unprompted.filter_map(|it| self.with_effect(*it).or_else(|| self.with_failure(*it))).collect()
    }

    /// The connection closes under its pending statement. A commit that is cut short may yet have happened.
    pub(super) fn abandon(mut self, connection: Connection) -> Vec<World> {
        let mut worlds = Vec::new();
        if self.is_committing(connection) {
            self.model.note(CoveragePoint::CrashInsideCommit);
            worlds.extend(self.with_effect(connection).filter(|world| world.model.point != self.model.point));
        }
        worlds.insert(0, self);
        worlds.iter_mut().for_each(|world| drop(world.pending.remove(&connection)));
        worlds
    }

    fn conclude(
        &mut self,
        connection: Connection,
        sql: &Sql,
        stage: Stage,
        outcome: &Outcome,
        forks: &mut Vec<World>,
    ) -> Judged {
        let statement = &sql.statement;
        if is_read(statement) {
            // It ran at some moment since it was sent, and the model has kept none but the last.
            return self.leave_unjudged(Unjudged::unspecified("the query ran beside other statements"));
        }
        let mut after;
        let expected = match stage {
            Stage::Flying(expected) => {
                return self.conclude_flight(Owner::Connection(connection), statement, expected, outcome);
            }
            Stage::Behind(done) => {
                let Outcome::Failed(error) = outcome else { return Ok(()) };
                return Err(Violation::failed(done.rule, "a statement that had taken effect", error).into());
            }
            Stage::Committing(done) => {
                after = self.model.clone();
                after.commit(connection);
                self.model.roll_back(connection);
                Ok(done)
            }
            Stage::Ahead => {
                after = self.model.clone();
                after.execute(connection, sql)
            }
        };
        match (outcome, expected) {
            (Outcome::Done(_), Ok(done)) => {
                self.model = after;
                self.model.notes.extend(done.rule.is_law().then_some(Note::Kept(done.rule)));
                Ok(())
            }
            (Outcome::Failed(error), expected) => {
                let judged = self.judge_failure(Some(connection), statement, expected, error);
                self.model.after_failure(connection, statement);
                judged
            }
            (Outcome::Done(_), Err(halt)) => Err(unexpected_success(in_hindsight(halt, sql))),
            (_, Ok(_)) => {
                forks.extend(
                    (after.point != self.model.point || statement.is_administrative())
                        .then(|| World { model: after, ..self.clone() }),
                );
                Ok(())
            }
            (_, Err(Halt::Must(..))) => Ok(()),
            (_, Err(halt)) => Err(unexpected_success(halt)),
        }
    }
}

pub(super) fn unexpected_success(halt: Halt) -> Objection {
    match halt {
        Halt::Must(rule, error) => {
            Violation::new(rule, Kind::WrongResult, format!("the statement succeeded, although {}", error.message))
                .into()
        }
        Halt::Open(error) => Objection::Inconclusive(error.message),
    }
}

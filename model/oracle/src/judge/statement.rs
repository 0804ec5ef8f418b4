//! Statements that change something: whether each may end as it did, and what follows if its outcome is unknown.

use mvcheck_sql::ast::{Maintenance, Query, Refresh, Statement};
use mvcheck_sql::{Activity, Connection, ErrorKind, Name, Outcome, Point, Reply, Sql, SqlError};

use super::{Judged, Kind, Objection, Violation, World};
use crate::halt::{Halt, Modelled};
use crate::model::{Done, Excuse, Owner};
use crate::rule::Rule;
use crate::tally::{Note, Situation};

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
        self.model.before_statement(connection, &sql.statement);
        if is_read(&sql.statement) {
            return self.read(connection, sql, outcome);
        }
        let stage = self.launch(connection, sql).map_or(Stage::Ahead, Stage::Flying);
        self.conclude(connection, sql, stage, outcome, forks)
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
        if self.model.simulated
            && sql.statement.written_table().is_some()
            && written.begin_unless_open(connection)
        {
            stage = match written.execute(connection, sql) {
                Ok(done) => {
                    self.model = written;
                    Stage::Committing(done)
                }
                halted => Stage::Flying(halted),
            };
        }
        if matches!(
            self.model.clone().execute(connection, sql),
            Err(Halt::Must(Rule::MlogDdlWaits, _))
        ) {
            self.model.note(Situation::DdlWaitedForWriter);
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
            return Err(Objection::Lost("a statement is awaited that was not sent".into()));
        };
        if *outcome != Outcome::Waiting {
            self.pending.remove(&connection);
            return self.conclude(connection, &sql, stage, outcome, forks);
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

    pub(super) fn begin_flight(
        &mut self,
        owner: Owner,
        statement: &Statement,
    ) -> Option<Modelled<Done>> {
        match statement {
            Statement::Refresh(refresh) => Some(self.model.begin_refresh(owner, refresh)),
            Statement::PurgeLog(table) => Some(self.model.begin_purge(owner, table)),
            _ => None,
        }
    }

    /// A simulated engine that stops at this point has said that the commit is done.
    fn pause(&mut self, connection: Connection, until: Option<Point>) {
        if self.model.simulated
            && until == Some(Point::CommitDurable)
            && self.is_committing(connection)
        {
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

    /// Brings the world up to date after a step. A real engine's pending statements may take effect at any time,
    /// so the worlds in which one just has are returned.
    pub(super) fn settle(&mut self) -> Vec<World> {
        self.model.settle();
        let unprompted = self.pending.keys().filter(|_| !self.model.simulated);
        unprompted.filter_map(|connection| self.with_effect(*connection)).collect()
    }

    /// The connection closes under its pending statement. A commit that is cut short may yet have happened.
    pub(super) fn abandon(mut self, connection: Connection) -> Vec<World> {
        let mut worlds = Vec::new();
        if self.is_committing(connection) {
            self.model.note(Situation::CrashInsideCommit);
            worlds.extend(
                self.with_effect(connection).filter(|world| world.model.point != self.model.point),
            );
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
            self.model.note(Note::Unjudged);
            return Ok(());
        }
        let mut after = self.model.clone();
        let expected = match stage {
            Stage::Flying(expected) => {
                return self.conclude_flight(
                    Owner::Connection(connection),
                    statement,
                    expected,
                    outcome,
                );
            }
            Stage::Behind(done) => {
                let Outcome::Failed(error) = outcome else { return Ok(()) };
                return Err(Violation::failed(
                    done.rule,
                    "a statement that had taken effect",
                    error,
                )
                .into());
            }
            Stage::Committing(done) => {
                after.commit(connection);
                self.model.roll_back(connection);
                Ok(done)
            }
            Stage::Ahead => after.execute(connection, sql),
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
            (Outcome::Done(_), Err(halt)) => Err(unexpected_success(halt)),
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

    /// The end of a refresh or a purge, whether a statement or a job began it.
    pub(super) fn conclude_flight(
        &mut self,
        owner: Owner,
        statement: &Statement,
        expected: Modelled<Done>,
        outcome: &Outcome,
    ) -> Judged {
        let connection =
            if let Owner::Connection(connection) = owner { Some(connection) } else { None };
        match (outcome, statement, expected) {
            (Outcome::Done(_), _, Err(halt)) => Err(unexpected_success(halt)),
            (Outcome::Done(reply), Statement::Refresh(refresh), Ok(done)) => {
                self.refreshed(owner, refresh, reply, &done)
            }
            (Outcome::Done(_), Statement::PurgeLog(table), _) => {
                self.model.finish_purge(owner, table);
                Ok(())
            }
            (Outcome::Failed(error), Statement::Refresh(refresh), Ok(done)) => {
                self.refresh_failed(owner, connection, refresh, done, error)
            }
            (Outcome::Failed(error), Statement::PurgeLog(table), Ok(done)) => {
                let is_overtaken = self.model.end_purge(owner, table).is_none();
                let done = if is_overtaken { done.unless(Excuse::Any) } else { done };
                self.judge_failure(connection, statement, Ok(done), error)
            }
            (Outcome::Failed(error), _, expected) => {
                connection
                    .into_iter()
                    .for_each(|connection| self.model.after_failure(connection, statement));
                self.judge_failure(connection, statement, expected, error)
            }
            // The disconnect that follows abandons it.
            _ => Ok(()),
        }
    }

    fn refreshed(&mut self, owner: Owner, refresh: &Refresh, reply: &Reply, done: &Done) -> Judged {
        let flight = self
            .model
            .views
            .get(&refresh.view)
            .and_then(|view| view.flights.iter().find(|it| it.owner == owner));
        let was_fast = flight.is_some_and(|flight| {
            flight.method == Maintenance::Fast && refresh.partition.is_none()
        });
        self.model.finish_refresh(owner, &refresh.view);
        self.model.note(done.rule);
        match (reply.refreshed_by, self.model.view_mut(&refresh.view)) {
            (Some(Maintenance::Complete), _) if was_fast => {
                let summary = format!("a FAST refresh of {} rebuilt the view", refresh.view);
                return Err(
                    Violation::new(Rule::RefreshIncremental, Kind::Deviation, summary).into()
                );
            }
            (Some(Maintenance::Fast), Some(view)) => {
                view.known_incremental = true;
                self.model.note(Rule::RefreshIncremental);
            }
            _ => {}
        }
        Ok(())
    }

    fn refresh_failed(
        &mut self,
        owner: Owner,
        connection: Option<Connection>,
        refresh: &Refresh,
        done: Done,
        error: &SqlError,
    ) -> Judged {
        let Some(flight) = self.model.end_refresh(owner, &refresh.view) else { return Ok(()) };
        self.model.view_mut(&refresh.view).into_iter().for_each(|view| {
            view.awaiting_read.insert(Rule::RefreshAtomic);
            view.awaiting_refresh.insert(Rule::RefreshAtomic);
        });
        if flight.landed {
            return Err(Violation::failed(
                Rule::RefreshAtomic,
                "a refresh whose rows had been read",
                error,
            )
            .into());
        }
        let may_give_up =
            flight.contested || flight.versions.iter().any(|version| version.answer().is_err());
        let done = if may_give_up { done.unless(Excuse::Any) } else { done };
        match self.judge_failure(connection, &Statement::Refresh(refresh.clone()), Ok(done), error)
        {
            Err(Objection::Violation(violation)) => {
                // If the rows have moved all the same, that is the graver fault.
                Err(violation.probing(vec![self.read_of(Query::star(refresh.view.clone()))]).into())
            }
            judged => judged,
        }
    }

    /// Whether the statement was bound, or at least free, to fail.
    pub(super) fn judge_failure(
        &mut self,
        connection: Option<Connection>,
        statement: &Statement,
        expected: Modelled<Done>,
        error: &SqlError,
    ) -> Judged {
        match error.kind {
            ErrorKind::Conflict => self.model.note(Situation::LockConflict),
            ErrorKind::DiskFull => self.model.note(Situation::DiskFull),
            ErrorKind::NeedsLog if matches!(statement, Statement::Refresh(_)) => {
                self.model.note(Situation::RefreshWithoutLog)
            }
            _ => {}
        }
        let done = match expected {
            Ok(done) => done,
            Err(Halt::Open(_)) => return Ok(()),
            Err(Halt::Must(rule, _)) => {
                self.model.note(rule);
                return Ok(());
            }
        };
        let is_excused = done.excuse.covers(error.kind)
            || match error.kind {
                ErrorKind::Injected => self.model.has_fault_armed(activity_of(statement)),
                ErrorKind::Conflict => self.may_conflict(connection, statement),
                ErrorKind::Denied => {
                    connection.is_some_and(|connection| !self.model.is_root(connection))
                        && done.rule.is_law()
                }
                // A feature that the engine lacks is no fault, unless it has promised the feature.
                ErrorKind::Refused => {
                    done.rule == Rule::TableMatchesModel
                        || matches!(statement, Statement::CreateView(_))
                }
                ErrorKind::NeedsLog | ErrorKind::Invalid => {
                    matches!(statement, Statement::CreateView(_))
                }
                _ => false,
            };
        if is_excused {
            self.model.notes.extend(
                matches!(statement, Statement::CreateView(_)).then_some(Note::Kept(done.rule)),
            );
            return Ok(());
        }
        let what = match statement {
            Statement::Refresh(refresh) => format!("the refresh of {}", refresh.view),
            Statement::CreateView(view) => format!("the creation of {}", view.name),
            Statement::Select(_) => "a valid query".into(),
            _ => "a valid statement".into(),
        };
        Err(Violation::failed(done.rule, &what, error).into())
    }

    /// The tables and views that a statement may lock.
    fn objects_of(&self, statement: &Statement) -> Vec<Name> {
        let view = statement.subject().and_then(|name| self.model.views.get(name));
        let sources = view.into_iter().flat_map(|view| view.columns_used.keys().cloned());
        let read = statement.query().into_iter().flat_map(Query::tables);
        statement.subject().cloned().into_iter().chain(sources).chain(read).collect()
    }

    fn may_conflict(&self, connection: Option<Connection>, statement: &Statement) -> bool {
        let objects = self.objects_of(statement);
        let is_busy = |name: &Name| {
            self.model.views.get(name).is_some_and(|view| !view.flights.is_empty())
                || self.model.logs.get(name).is_some_and(|log| !log.purges.is_empty())
        };
        let connection = connection.unwrap_or(Connection(u8::MAX));
        // On a server, even a transaction that has only read may hold a lock that DDL or a refresh needs.
        let meets_reader = !self.model.simulated
            && statement.is_administrative()
            && self.model.other_transactions(connection).next().is_some();
        meets_reader
            || !self.pending.is_empty()
            || objects.iter().any(is_busy)
            || self.model.may_conflict(connection, &objects)
    }

    /// Whether another connection's open transaction is reason enough for the statement not to return.
    pub(super) fn may_wait(&self, connection: Connection, statement: &Statement) -> bool {
        let is_ddl = statement.is_administrative()
            && !matches!(statement, Statement::Refresh(_) | Statement::PurgeLog(_));
        is_ddl && self.model.other_transactions(connection).next().is_some()
    }
}

fn activity_of(statement: &Statement) -> Activity {
    match statement {
        Statement::Refresh(_) => Activity::Refresh,
        Statement::PurgeLog(_) => Activity::Purge,
        _ => Activity::Commit,
    }
}

pub(super) fn unexpected_success(halt: Halt) -> Objection {
    match halt {
        Halt::Must(rule, error) => Violation::new(
            rule,
            Kind::WrongResult,
            format!("the statement succeeded, although {}", error.message),
        )
        .into(),
        Halt::Open(error) => Objection::Lost(error.message),
    }
}

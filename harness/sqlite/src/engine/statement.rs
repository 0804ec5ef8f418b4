//! Starts a statement, resumes it if it had to wait, and finishes it.

use mvcheck_sql::ast::{LogAction, Statement};
use mvcheck_sql::{Connection, ErrorKind, Name, Outcome, Point, Reply, Sql, SqlError, oceanbase, system};

use super::SqliteEngine;
use super::jobs::MaintenanceRun;
use super::mutants::EarlyWork;
use crate::admin::purge::PurgeRun;
use crate::failpoint::Halted;
use crate::session::{CommitRun, ConnectionState};
use crate::statement::describe::describe;
use crate::statement::refresh::RefreshRun;
use crate::statement::{ddl, dml};

use crate::{Result, limits};

/// What is left to do of a statement.
pub enum RemainingWork {
    /// DDL behind an open writer. It starts afresh each time that it is polled.
    Blocked(Box<Sql>),
    /// A query or a view's creation, at the failpoint that comes before all its work.
    Planned(Box<Sql>, Option<EarlyWork>),
    Commit(CommitRun),
    Maintenance(MaintenanceRun),
}

enum Start {
    Done(Reply),
    Blocked,
    Run(RemainingWork),
}

impl SqliteEngine {
    pub(super) fn start(&mut self, connection: Connection, sql: &Sql, until: Option<Point>) -> Outcome {
        let first = match sql.statement {
            Statement::Select(_) if let Some(reply) = self.cached_result(sql) => return Outcome::Done(reply),
            Statement::Select(_) => Point::ReadPlanned,
            Statement::CreateView(_) => Point::BuildPlanned,
            _ => return self.run(connection, sql, until),
        };
        match self.failpoints.pass(first, until) {
            Some(Halted::Paused) => {
                let early = self.work_early(connection, sql);
                self.wait(connection, RemainingWork::Planned(sql.clone().into(), early))
            }
            Some(fault) => self.finish(connection, fault.into()),
            None => self.run(connection, sql, until),
        }
    }

    pub(super) fn run(&mut self, connection: Connection, sql: &Sql, until: Option<Point>) -> Outcome {
        match self.before_statement(connection, sql).and_then(|()| self.dispatch(connection, sql)) {
            Ok(Start::Done(reply)) => Outcome::Done(reply),
            Ok(Start::Blocked) => self.wait(connection, RemainingWork::Blocked(sql.clone().into())),
            Ok(Start::Run(pending)) => self.resume(connection, pending, until),
            Err(error) => self.finish(connection, Outcome::Failed(error)),
        }
    }

    pub(super) fn resume(
        &mut self,
        connection: Connection,
        mut pending: RemainingWork,
        until: Option<Point>,
    ) -> Outcome {
        let db = &self.db;
        let session = self.sessions.entry(connection).or_default();
        let stop = match &mut pending {
            RemainingWork::Planned(sql, Some(early)) => {
                return self.finish_early_work(connection, sql, early);
            }
            RemainingWork::Blocked(sql) | RemainingWork::Planned(sql, _) => return self.run(connection, sql, until),
            RemainingWork::Maintenance(work) => self.failpoints.drive(until, || work.step(db)),
            RemainingWork::Commit(commit) => {
                let stop = self.failpoints.drive(until, || commit.step(db.executor(), &db.unflushed, session));
                session.transaction.take_if(|_| !matches!(stop, Halted::Paused));
                stop
            }
        };
        match stop {
            Halted::Paused => self.wait(connection, pending),
            ended => self.finish(connection, ended.into()),
        }
    }

    fn wait(&mut self, connection: Connection, pending: RemainingWork) -> Outcome {
        let earlier = self.pending.insert(connection, pending);
        assert!(earlier.is_none(), "a connection has one statement in flight");
        Outcome::Waiting
    }

    pub(super) fn finish(&mut self, connection: Connection, outcome: Outcome) -> Outcome {
        // A limit leaves no trace, so it does not abort the transaction.
        let aborts = matches!(&outcome, Outcome::Failed(error) if !error.is_limit())
            && self.db.catalog.meaning.error_aborts_transaction;
        if let Some(transaction) = &mut self.session(connection).transaction {
            transaction.aborted |= aborts;
        }
        outcome
    }

    fn session(&mut self, connection: Connection) -> &mut ConnectionState {
        self.sessions.entry(connection).or_default()
    }

    /// What comes before any statement: the implicit commit, and the checks of its names and its user.
    fn before_statement(&mut self, connection: Connection, Sql { statement, databases, .. }: &Sql) -> Result<()> {
        let db = &self.db;
        let session = self.sessions.entry(connection).or_default();
        let recovers = matches!(statement, Statement::Commit | Statement::Rollback | Statement::RollbackTo(_));
        if !recovers && session.transaction.as_ref().is_some_and(|transaction| transaction.aborted) {
            return Err(SqlError::new(ErrorKind::Other, "the transaction is aborted").with_code("25P02"));
        }
        if db.catalog.meaning.commits_implicitly
            && (statement.is_administrative() || matches!(statement, Statement::Begin))
        {
            session.commit(db.executor(), &db.unflushed)?;
        }
        if let Some(name) =
            databases.iter().find(|name| !name.is(system::DATABASE) && !name.is(oceanbase::CATALOG_DATABASE))
        {
            return Err(
                SqlError::new(ErrorKind::NoSuchObject, format!("database {name} does not exist")).with_code(1049)
            );
        }
        db.users.authorize(&session.user, statement, &db.catalog)
    }

    fn dispatch(&mut self, connection: Connection, sql: &Sql) -> Result<Start> {
        let statement = &sql.statement;
        if let Some(table) = statement.written_table() {
            return self.write(connection, table, statement);
        }
        let db = &mut self.db;
        let session = self.sessions.entry(connection).or_default();
        let run = |work| Start::Run(RemainingWork::Maintenance(work));
        match statement {
            Statement::Opaque => return Err(limits::unparsed(sql, db.catalog.dialect)),
            Statement::Select(query) => return db.rewriter().answer(query, session).map(Start::Done),
            Statement::Verify { view, query } => return db.rewriter().verify(view, query).map(Start::Done),
            Statement::Describe(name) => {
                return describe(db.executor(), name).map(Reply::rows).map(Start::Done);
            }
            Statement::Refresh(_) if !session.writes().rows.is_empty() => {
                return limits::cannot("refresh a view in a transaction that has written");
            }
            Statement::Refresh(refresh) => {
                return RefreshRun::plan(db.executor(), refresh).map(MaintenanceRun::Refresh).map(run);
            }
            Statement::PurgeLog(table) => {
                return PurgeRun::plan(&db.store, &db.catalog, db.planted, table).map(MaintenanceRun::Purge).map(run);
            }

            Statement::Housekeeping(work) => db.executor().compact(db.catalog.table(&work.object)?)?,
            Statement::Begin => _ = session.transaction.get_or_insert_default(),
            Statement::Commit if session.transaction.as_ref().is_some_and(|transaction| !transaction.aborted) => {
                return Ok(Start::Run(RemainingWork::Commit(CommitRun::default())));
            }
            Statement::Commit | Statement::Rollback => session.transaction = None,
            Statement::Savepoint(name) => session.savepoint(db.catalog.meaning, name),
            Statement::RollbackTo(name) => session.roll_back_to(db.planted, name)?,
            Statement::Release(name) => session.release(name)?,
            Statement::Set(setting) => session.set(setting)?,

            Statement::CreateUser(user) => db.users.create(user)?,
            Statement::DropUser(user) => db.users.remove(user)?,
            Statement::Grant(grant) => db.users.grant(grant, &db.catalog)?,
            Statement::Revoke(grant) => db.users.revoke(grant)?,
            Statement::Operate { user, granted } => db.users.set_operator(user, *granted)?,
            _ => return self.run_ddl(connection, sql),
        }
        Ok(Start::Done(Reply::default()))
    }

    /// A write outside a transaction is a transaction of its own.
    fn write(&mut self, connection: Connection, table: &Name, statement: &Statement) -> Result<Start> {
        // They are thus always at least one write behind. Nothing has been committed since a holder's last write.
        if self.holder.is_none() {
            self.db.executor().catch_up_eventual_views();
        }
        let open = self.session(connection).transaction.take();
        let is_autocommit = open.is_none();
        let mut transaction = open.unwrap_or_default();
        let partial_update = self.session(connection).settings.partial_update;
        let settings = dml::WriteSettings { partial_update, log_records_max: self.db.settings.log_records_max };
        let others: Vec<_> = self.sessions.values().map(ConnectionState::writes).collect();
        let executor = self.db.executor();
        let own = &mut transaction.writes;
        self.holder = (!own.is_empty()).then_some(connection);
        let held = if own.is_empty() { Ok(()) } else { executor.hold(own) };
        let result = held.and_then(|()| dml::write(executor, table, statement, settings, own, &others));
        if result.is_ok() || !is_autocommit {
            self.session(connection).transaction = Some(transaction);
        }
        result.map(|()| {
            if is_autocommit {
                Start::Run(RemainingWork::Commit(CommitRun::default()))
            } else {
                Start::Done(Reply::default())
            }
        })
    }

    /// DDL takes effect at once, and is no part of any transaction.
    fn run_ddl(&mut self, connection: Connection, sql: &Sql) -> Result<Start> {
        let statement = &sql.statement;
        if let Some(table) = ddl::waits_for(statement).and_then(|name| self.db.catalog.tables.get(name)) {
            let mut writers = self.sessions.iter().filter(|(_, session)| session.writes().has_written(table.id));
            if writers.clone().any(|(writer, _)| *writer != connection) {
                let name = table.name().clone();
                ddl::mutants::while_waiting(&mut self.db.ddl(), &name);
                return Ok(Start::Blocked);
            }
            if writers.next().is_some() {
                return limits::cannot(format!("run DDL on {} in a transaction that has written it", table.name()));
            }
        }
        let recycle = self.session(connection).settings.recycle_bin;
        match self.db.ddl().run(statement, recycle) {
            Err(error) if sql.is_excused(&error) => return Ok(Start::Done(Reply::default())),
            result => result?,
        }
        ddl::mutants::after(&mut self.db.ddl(), statement, self.sessions.values().map(ConnectionState::writes))?;
        if let Statement::AlterLog { table, actions } = statement
            && actions.iter().any(|action| matches!(action, LogAction::Purge(Some(_))))
        {
            self.running.remove(&self.db.catalog.table(table)?.live_log()?.id);
        }
        Ok(Start::Done(Reply::default()))
    }
}

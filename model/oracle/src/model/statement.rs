//! Checks a statement, and passes it to the module that carries it out.

use mvcheck_sql::ast::{SessionSetting, Statement};
use mvcheck_sql::oceanbase::CATALOG_DATABASE;
use mvcheck_sql::system::DATABASE;
use mvcheck_sql::{Connection, Effect, Sql};

use super::{AllowedErrors, Model, Owner, Success, doris};
use crate::halt::{Halt, Modelled, unmodelled, why_unparsed};

impl Model {
    /// The checks that come before any statement, reads included.
    pub fn admit(&self, connection: Connection, sql: &Sql) -> Modelled<()> {
        if let Some(other) = sql.databases.iter().find(|name| !name.is(DATABASE) && !name.is(CATALOG_DATABASE)) {
            return unmodelled(format!("the statement names the database {other}"));
        }
        self.unknown.check(&sql.statement)?;
        self.check_transaction_allows(connection, &sql.statement)?;
        self.check_time_zone(connection, &sql.statement)?;
        self.check_privileges(connection, &sql.statement)?;
        if let Some(table) = sql.statement.subject().and_then(|name| self.tables.get(name)) {
            doris::check_key_model_allows(&table.def, &sql.statement)?;
        }
        self.check_sources(&sql.statement)
    }

    /// Carries out a statement that returns no rows, from start to end.
    pub fn execute(&mut self, connection: Connection, sql: &Sql) -> Modelled<Success> {
        self.admit(connection, sql)?;
        match self.carry_out(connection, sql) {
            Err(Halt::MustFail(_, error)) if sql.is_excused(&error) => Ok(Success::PLAIN),
            result => result,
        }
    }

    fn carry_out(&mut self, connection: Connection, sql: &Sql) -> Modelled<Success> {
        let owner = Owner::Connection(connection);
        let success = match &sql.statement {
            Statement::Insert(_) | Statement::Update(_) | Statement::Delete(_) => {
                let autocommit = self.begin_unless_open(connection);
                let success = self.write(connection, &sql.statement)?;
                self.follow_streams(&sql.statement, autocommit);
                if autocommit {
                    self.commit(connection);
                }
                success
            }
            Statement::Begin
            | Statement::Commit
            | Statement::Rollback
            | Statement::Savepoint(_)
            | Statement::RollbackTo(_)
            | Statement::Release(_) => self.control_transaction(connection, sql)?,
            Statement::CreateType(def) => self.create_type(def)?,
            Statement::CreateTable(table) => self.create_table(table)?,
            Statement::AlterTable { table, change } => self.alter_table(connection, table, change)?,
            Statement::DropTable(table) => {
                self.follow_streams(&sql.statement, true);
                self.drop_table(connection, table)?
            }
            Statement::Flashback(table) => self.flashback(table)?,
            Statement::CreateIndex { table, columns, unique, .. } => self.create_index(table, columns, *unique)?,
            Statement::CreatePlainView { name, query } => self.create_plain_view(name, query)?,
            Statement::DropPlainView(name) => self.drop_plain_view(name)?,
            Statement::CreateLog(log) => self.create_log(connection, log)?,
            Statement::AlterLog { table, actions } => self.alter_log(table, actions)?,
            Statement::DropLog(table) => self.drop_log(connection, table)?,
            Statement::PurgeLog(table) => {
                let success = self.begin_purge(owner, table)?;
                self.finish_purge(owner, table);
                success
            }
            Statement::CreateStream(stream) => self.create_stream(stream)?,
            Statement::CreateView(view) => self.create_view(view, &sql.variants)?,
            Statement::Housekeeping(work) => self.housekeeping(work)?,
            Statement::DropView(view) => self.drop_view(view)?,
            Statement::Refresh(refresh) => {
                let success = self.begin_refresh(owner, refresh)?;
                self.finish_refresh(owner, &refresh.view);
                success
            }
            Statement::Set(setting) => self.set(connection, setting),
            Statement::CreateUser(_)
            | Statement::DropUser(_)
            | Statement::Grant(_)
            | Statement::Revoke(_)
            | Statement::Operate { .. } => self.manage_users(&sql.statement)?,
            Statement::Opaque => return self.unparsed(connection, sql),
            Statement::Select(_) | Statement::Describe(_) | Statement::Verify { .. } => {
                return unmodelled("the model does not know the statement");
            }
        };
        Ok(success)
    }

    /// Of what mvcheck cannot parse, the model follows only housekeeping. Inside a transaction even that may commit.
    fn unparsed(&self, connection: Connection, sql: &Sql) -> Modelled<Success> {
        if Effect::of(sql, self.dialect) == Effect::Housekeeping && self.transaction(connection).is_none() {
            return Ok(Success::PLAIN.allowing(AllowedErrors::Any));
        }
        unmodelled(why_unparsed(sql, self.dialect))
    }

    pub fn set(&mut self, connection: Connection, setting: &SessionSetting) -> Success {
        let session = self.session(connection);
        match setting {
            SessionSetting::Rewrite(on) => session.rewrite = Some(*on),
            SessionSetting::StaleTolerated(on) => session.stale_tolerated = *on,
            SessionSetting::RecycleBin(on) => session.recycle_bin = *on,
            SessionSetting::PartialUpdate(on) => session.partial_update = *on,
            // A rollback takes the setting back.
            SessionSetting::TimeZone(zone) if zone.eq_ignore_ascii_case("utc") => {
                session.has_time_zone &= session.transaction.is_some();
            }
            SessionSetting::TimeZone(_) => session.has_time_zone = true,
            SessionSetting::RewriteTimeout(_)
            | SessionSetting::PublicFirst
            | SessionSetting::OfProfile(_)
            | SessionSetting::Other { .. } => {}
        }
        Success::PLAIN.allowing(AllowedErrors::Any)
    }
}

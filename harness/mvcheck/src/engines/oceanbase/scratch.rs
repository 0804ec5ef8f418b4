//! What one scenario has on the server: a database and some users. Nothing else is ever dropped.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Dialect, EngineError, Name, Row, Value};

use super::host::Host;
use crate::engines::deadline::Deadline;
use crate::engines::remote::{ClientError, scratch_name};

const CREATION_TIME_MAX: Duration = Duration::from_secs(60);

pub struct Scratch {
    pub database: String,
    /// The database's id, if this user may read the server's own tables.
    pub id: Option<i128>,
    pub other_databases: Vec<Name>,
    /// The users that did not exist until the scenario asked to create them.
    users: BTreeSet<Name>,
    /// The scenario may have changed something that dropping its database and users does not undo.
    pub tainted: bool,
    pub has_foreign_keys: Arc<AtomicBool>,
}

impl Scratch {
    pub fn create(host: &mut Host) -> Result<Self, EngineError> {
        let other_databases = host.require("SHOW DATABASES")?.into_iter().map(Name::from).collect();
        let database = scratch_name();
        let create = format!("CREATE DATABASE {database} CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci");
        let identify = format!("SELECT database_id FROM oceanbase.__all_database WHERE database_name = '{database}'");
        // Ctrl-C waits for this, or the database could appear after the attempt to drop it.
        let id = host.ask_by(Deadline::for_cleanup(CREATION_TIME_MAX), move |connection| {
            connection.query(&create)?;
            Ok(connection.query(&identify).ok().and_then(|rows| rows.concat().first()?.as_int()))
        })?;
        let id = id.map_err(|cause| match cause {
            ClientError::Sql(error) => EngineError::Unavailable(format!(
                "cannot create a scratch database: {error}\nThe user needs every privilege on `mvcheck\\_%`.*"
            )),
            _ => host.unreachable(&cause),
        })?;
        Ok(Self {
            database,
            id,
            other_databases,
            users: BTreeSet::new(),
            tainted: false,
            has_foreign_keys: Arc::default(),
        })
    }

    /// Dropping the database also ends its scheduled jobs and empties its recycle bin.
    pub fn remove(&self, host: &mut Host, deadline: Deadline) -> Result<Result<(), ClientError>, EngineError> {
        let users = self.users.iter().map(|user| format!("DROP USER IF EXISTS {}", quoted(user)));
        let statements: Vec<String> = users.chain([format!("DROP DATABASE IF EXISTS {}", self.database)]).collect();
        host.ask_by(deadline, move |connection| statements.iter().try_for_each(|text| connection.query(text).map(drop)))
    }

    /// Notes a user that the statement is about to create, and refuses to drop one that is not the scenario's.
    pub fn track_users(&mut self, host: &mut Host, statement: &Statement) -> Result<(), EngineError> {
        let (Statement::CreateUser(user) | Statement::DropUser(user)) = statement else {
            return Ok(());
        };
        if self.users.contains(user) {
            return Ok(());
        }
        let exists = host.require("SELECT user FROM mysql.user")?.iter().any(|other| user.is(other));
        match statement {
            Statement::DropUser(_) if exists => {
                return Err(EngineError::Unsupported(format!("dropping `{user}`, a user from outside the script")));
            }
            Statement::CreateUser(_) if !exists => _ = self.users.insert(user.clone()),
            _ => {}
        }
        Ok(())
    }

    /// Only a user with some privilege may enter a database, so this grants one that no rule is about. If that fails,
    /// so does the login, and the scenario sees that error.
    pub fn grant_access(&self, host: &mut Host, user: &Name) -> Result<(), EngineError> {
        if self.users.contains(user) {
            let grant = format!("GRANT SHOW VIEW ON {}.* TO {}", self.database, quoted(user));
            let _ = host.ask(move |connection| connection.query(&grant))?;
        }
        Ok(())
    }

    /// A dropped log's row does not say whose it was, so the schema's history tells. A job without a row comes last.
    pub fn log_metadata(&self, host: &mut Host) -> Result<Result<Vec<Row>, ClientError>, EngineError> {
        let query = format!(
            "SELECT live.table_name, 1,
                    EXISTS (SELECT 1 FROM oceanbase.__all_tenant_scheduler_job job WHERE job.job_name = meta.purge_job)
             FROM oceanbase.__all_mlog meta LEFT JOIN oceanbase.__all_table live ON live.table_id = meta.mlog_id
             WHERE meta.mlog_id IN (SELECT table_id FROM oceanbase.__all_table_history WHERE database_id = {})
             UNION ALL
             SELECT NULL, 0, 1 FROM oceanbase.__all_tenant_scheduler_job job
             WHERE job.job > 0 AND job.job_action LIKE '%purge_log(_{}.%'
                 AND NOT EXISTS (SELECT 1 FROM oceanbase.__all_mlog meta WHERE meta.purge_job = job.job_name)",
            self.id.unwrap_or_default(),
            self.database
        );
        host.ask(move |connection| connection.query(&query))
    }
}

fn quoted(user: &Name) -> String {
    Dialect::OceanBase.print(&Value::text(user.as_str()))
}

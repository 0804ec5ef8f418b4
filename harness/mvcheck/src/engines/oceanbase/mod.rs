//! OceanBase: a seekdb server that mvcheck runs itself, or a user's server.

mod automatic_logs;
mod errors;
mod host;
mod scratch;
mod seekdb;
mod session;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{
    Capability, Control, Dialect, EngineError, ErrorKind, Isolation, Name, Outcome, Profile, Reply, Sql, Uncertainty,
    system,
};

use self::host::{Host, Ownership};
use self::scratch::Scratch;
use self::seekdb::Seekdb;
use self::session::{OceanBaseContext, OceanBaseSession};
use super::address::Address;
use super::deadline::Deadline;
use super::mysql::MysqlConnection;
use super::options::EngineOptions;
use super::remote::{CLEANUP_TIME, Client, ClientError, ConnectionLoss, Remote, Server, guard};

/// Has a row while a task is under way, or its change to the schema is not yet in force.
const UNFINISHED_DDL: &str = "
    SELECT 1 FROM oceanbase.__all_ddl_task_status
    UNION ALL
    SELECT 1 FROM oceanbase.__all_virtual_server_schema_info
    WHERE refreshed_schema_version < (SELECT max(schema_version) FROM oceanbase.__all_ddl_operation)";
/// The sys tenant also sees the schema versions of other tenants, and an idle one's stays behind for ever.
const IN_OWN_TENANT: &str = " AND tenant_id = effective_tenant_id()";

pub fn start(options: &EngineOptions) -> Result<Remote<OceanBaseServer>, EngineError> {
    OceanBaseServer::open(Ownership::Private(Seekdb::start(options.release.as_ref())?), options)
}

pub fn connect(address: &Address, options: &EngineOptions) -> Result<Remote<OceanBaseServer>, EngineError> {
    OceanBaseServer::open(Ownership::External(address.clone()), options)
}

pub struct OceanBaseServer {
    host: Host,
    scratch: Scratch,
    /// Whether any scenario has had the scratch database.
    used: bool,
    /// Whether the server may make logs that the scenario did not ask for.
    may_make_logs: bool,
    profile: Profile,
    deadline: Duration,
}

impl OceanBaseServer {
    fn open(location: Ownership, options: &EngineOptions) -> Result<Remote<Self>, EngineError> {
        let mut host = Host::new(location, options.deadline);
        let version = host.require("SELECT version()")?.concat();
        let may_make_logs = host.may_make_logs()?;
        let scratch = Scratch::create(&mut host)?;

        let mut capabilities = BTreeSet::from([Capability::Connections]);
        if scratch.id.is_some() {
            capabilities.extend([Capability::ReportsRefreshMethod, Capability::LogMetadata]);
        }
        if host.is_private() {
            capabilities.extend([Capability::Restart, Capability::Crash]);
        }
        if host.is_private() || options.allow_global {
            capabilities.extend([Capability::Disposable, Capability::Users]);
        }
        let profile = Profile {
            name: if host.is_private() { "seekdb" } else { "oceanbase" }.into(),
            // As in `5.7.25-OceanBase seekdb-v1.3.0.0`, where the first number is the MySQL version that it emulates.
            version: version.rsplit_once("-v").map_or(&*version, |(_, own)| own).into(),
            dialect: Dialect::OceanBase,
            isolation: Isolation::ReadCommitted,
            capabilities,
        };
        let server = Self { host, scratch, used: false, may_make_logs, profile, deadline: options.deadline };
        Ok(Remote::new(server, options.deadline))
    }

    fn remove_scratch(&mut self) -> Result<Result<(), ClientError>, EngineError> {
        let deadline = self.host.deadline();
        self.scratch.remove(&mut self.host, deadline)
    }

    fn restart(&mut self, control: &Control) -> Result<Outcome, EngineError> {
        let server = self.host.private_server().ok_or_else(|| EngineError::Unsupported(control.to_string()))?;
        match control {
            Control::Crash(_) => server.kill(),
            _ => server.stop()?,
        }
        let crashed = |output| Outcome::Unknown(Uncertainty::Crashed(output));
        Ok(server.start_again()?.map_or_else(crashed, |()| Outcome::done()))
    }
}

impl Server for OceanBaseServer {
    type Session = OceanBaseSession;

    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn reset(&mut self, tainted: bool) -> Result<(), EngineError> {
        if !self.used {
            return Ok(());
        }
        // A hung statement survives a restart and makes DROP DATABASE hang too, so the server and its data are
        // replaced.
        let needs_new_server = self.host.is_private() && (tainted || self.scratch.tainted);
        if needs_new_server || self.remove_scratch()?.is_err() {
            match self.host.private_server() {
                Some(server) => {
                    server.kill();
                    *server = server.successor()?;
                }
                // The first attempt may only have found that its connection was gone.
                None => self.remove_scratch()?.map_err(|cause| self.host.unreachable(&cause))?,
            }
        }
        self.may_make_logs = self.host.may_make_logs()?;
        self.scratch = Scratch::create(&mut self.host)?;
        self.used = false;
        Ok(())
    }

    fn connect(&mut self, user: &Name) -> Result<Result<Client<OceanBaseSession>, ClientError>, EngineError> {
        self.used = true;
        self.scratch.grant_access(&mut self.host, user)?;
        let options = self.host.options(user);
        let context = OceanBaseContext {
            database: Some(self.scratch.database.clone()),
            retry_time: self.deadline.mul_f32(0.75),
            may_make_logs: self.may_make_logs,
            has_foreign_keys: self.scratch.has_foreign_keys.clone(),
        };
        Client::connect(self.host.deadline(), || OceanBaseSession::connect(options, context))
    }

    fn statement_to_send(&mut self, sql: &Sql) -> Result<Sql, EngineError> {
        let mut text = sql.text(Dialect::OceanBase).into_owned();
        if sql.databases.iter().any(|named| named.is(system::DATABASE)) {
            text = guard::requalify(&text, Dialect::OceanBase, system::DATABASE, &self.scratch.database);
        }
        let check = || {
            guard::check(
                &guard::text_to_check(sql, &text, Dialect::OceanBase),
                Dialect::OceanBase,
                &self.scratch.other_databases,
            )
        };
        if !self.profile.has(Capability::Disposable) {
            check()?;
        } else if sql.statement == Statement::Opaque || sql.databases.iter().any(|named| !named.is(system::DATABASE)) {
            self.scratch.tainted |= check().is_err();
        }
        if !matches!(sql.statement, Statement::Select(_)) && text.to_ascii_lowercase().contains("references") {
            self.scratch.has_foreign_keys.store(true, Ordering::Relaxed);
        }
        self.scratch.track_users(&mut self.host, &sql.statement)?;
        Ok(Sql { spelt: vec![text], ..sql.clone() })
    }

    fn kill_connection(&mut self, id: u32) {
        let _ = self
            .host
            .ask_by(Deadline::for_cleanup(CLEANUP_TIME), move |connection| connection.query(&format!("KILL {id}")));
    }

    /// DDL and complete refreshes are tasks that outlive their connection, and the server too.
    fn is_busy(&mut self) -> Result<bool, EngineError> {
        let ask = |connection: &mut MysqlConnection| match connection.query(&format!("{UNFINISHED_DDL}{IN_OWN_TENANT}"))
        {
            // A server with a single tenant may lack the column.
            Err(ClientError::Sql(error)) if error.kind == ErrorKind::NoSuchObject => connection.query(UNFINISHED_DDL),
            answer => answer,
        };
        Ok(match self.host.ask(ask)? {
            Ok(rows) => !rows.is_empty(),
            // While it recovers, this query itself can time out.
            Err(ClientError::Sql(error)) => !matches!(error.kind, ErrorKind::Denied | ErrorKind::NoSuchObject),
            Err(_) => false,
        })
    }

    fn explain_loss(&mut self, cause: &ClientError) -> Result<ConnectionLoss, EngineError> {
        self.host.explain_loss(cause)
    }

    fn control(&mut self, control: &Control) -> Result<Outcome, EngineError> {
        self.used = true;
        match control {
            Control::Restart(_) | Control::Crash(_) => self.restart(control),
            Control::LogMetadata => match self.scratch.log_metadata(&mut self.host)? {
                Ok(rows) => Ok(Outcome::Done(Reply::rows(rows))),
                Err(ClientError::Sql(error)) => Ok(Outcome::Failed(error)),
                Err(cause) => self.explain_loss(&cause)?.outcome(),
            },
            _ => Err(EngineError::Unsupported(control.to_string())),
        }
    }
}

impl Drop for OceanBaseServer {
    fn drop(&mut self) {
        let deadline = Deadline::for_cleanup(CLEANUP_TIME);
        if !self.host.is_private() && !matches!(self.scratch.remove(&mut self.host, deadline), Ok(Ok(()))) {
            eprintln!("mvcheck: could not drop the scratch database {}; drop it by hand", self.scratch.database);
        }
    }
}

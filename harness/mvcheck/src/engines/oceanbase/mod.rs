//! OceanBase: a seekdb server that mvcheck runs itself, or a user's server.

mod errors;
mod seekdb;
mod session;

use std::collections::BTreeSet;
use std::time::Duration;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{
    Capability, Control, Dialect, EngineError, Isolation, Name, Outcome, Profile, Reply, Row, Sql,
    Uncertainty, Value, system,
};
use mysql::OptsBuilder;

use self::seekdb::Seekdb;
use self::session::{Context, OceanBaseSession};
use super::deadline::Deadline;
use super::mysql::Wire;
use super::remote::{CLEANUP_TIME, Client, Failure, Remote, Server, guard, scratch_name};
use super::{Address, EngineOptions};

const DEFAULT_PORT: u16 = 2881;
/// mvcheck's own statements get at least this long, however short the scenario's deadline is.
const HOUSEKEEPING_TIME_MIN: Duration = Duration::from_secs(15);

const CAPABILITIES: [Capability; 11] = [
    Capability::Connections,
    Capability::Savepoints,
    Capability::Logs,
    Capability::ReportsRefreshMethod,
    Capability::NestedViews,
    Capability::RealTimeViews,
    Capability::Schedules,
    Capability::Partitions,
    Capability::RecycleBin,
    Capability::Rewrite,
    Capability::LogMetadata,
];

pub fn start(options: &EngineOptions) -> Result<Remote<OceanBase>, EngineError> {
    OceanBase::open(Host::Private(Seekdb::start()?), options)
}

pub fn connect(
    address: &Address,
    options: &EngineOptions,
) -> Result<Remote<OceanBase>, EngineError> {
    OceanBase::open(Host::Users(address.clone()), options)
}

enum Host {
    Private(Seekdb),
    Users(Address),
}

/// What one scenario has on the server.
#[derive(Default)]
struct Scratch {
    database: Option<String>,
    /// The database's id. Every object of the scenario has a greater one.
    id: i128,
    /// The users that did not exist until the scenario asked to create them.
    users: BTreeSet<Name>,
    /// The server was stopped, or a statement was killed.
    recovering: bool,
    /// The scenario may have changed something that dropping its database and users does not undo.
    tainted: bool,
}

pub struct OceanBase {
    host: Host,
    profile: Profile,
    deadline: Duration,
    /// The connection for mvcheck's own statements.
    admin: Option<Client<OceanBaseSession>>,
    scratch: Scratch,
    other_databases: Vec<Name>,
}

impl OceanBase {
    fn open(host: Host, options: &EngineOptions) -> Result<Remote<Self>, EngineError> {
        let private = matches!(host, Host::Private(_));
        let mut capabilities = BTreeSet::from(CAPABILITIES);
        if private {
            capabilities.extend([Capability::Restart, Capability::Crash]);
        }
        if private || options.allow_global {
            capabilities.extend([Capability::Disposable, Capability::Users]);
        }
        let profile = Profile {
            name: if private { "seekdb" } else { "oceanbase" }.into(),
            version: String::new(),
            dialect: Dialect::OceanBase,
            isolation: Isolation::ReadCommitted,
            capabilities,
        };
        let (deadline, scratch) = (options.deadline, Scratch::default());
        let mut server =
            Self { host, profile, deadline, admin: None, scratch, other_databases: Vec::new() };
        let version = server
            .ask(|wire| wire.texts("SELECT version()"))?
            .map_err(|why| server.unreachable(&why))?
            .concat();
        // As in `5.7.25-OceanBase seekdb-v1.3.0.0`, where the first number is the MySQL that it passes for.
        server.profile.version = version.rsplit_once("-v").map_or(&*version, |(_, own)| own).into();
        Ok(Remote::new(server, deadline))
    }

    fn unreachable(&self, cause: &Failure) -> EngineError {
        EngineError::Unavailable(match &self.host {
            Host::Private(_) => format!("seekdb started, but does not answer: {cause}"),
            Host::Users(address) => address.unreachable(cause),
        })
    }

    fn options(&self) -> OptsBuilder {
        match &self.host {
            Host::Private(server) => server.options(),
            Host::Users(address) => super::mysql::options(address, DEFAULT_PORT),
        }
    }

    fn housekeeping(&self) -> Deadline {
        Deadline::after(self.deadline.max(HOUSEKEEPING_TIME_MIN))
    }

    /// Runs mvcheck's own statements, outside the scenario's connections.
    fn ask<T: Send + 'static>(
        &mut self,
        task: impl FnOnce(&mut Wire) -> Result<T, Failure> + Send + 'static,
    ) -> Result<Result<T, Failure>, EngineError> {
        self.ask_by(self.housekeeping(), task)
    }

    fn ask_by<T: Send + 'static>(
        &mut self,
        deadline: Deadline,
        task: impl FnOnce(&mut Wire) -> Result<T, Failure> + Send + 'static,
    ) -> Result<Result<T, Failure>, EngineError> {
        let options = self.options();
        let dial =
            || Client::connect(deadline, || OceanBaseSession::connect(options, Context::default()));
        let admin = match self.admin.take().map_or_else(dial, |admin| Ok(Ok(admin)))? {
            Ok(admin) => admin,
            Err(failure) => return Ok(Err(failure)),
        };
        let answer = admin.call(deadline, |session| task(&mut session.wire))?;
        self.admin = (!matches!(answer, Err(Failure::Lost(_)))).then_some(admin);
        Ok(answer)
    }

    /// Drops what the scenario made. Dropping the database also ends its scheduled jobs.
    fn clear(&mut self, deadline: Deadline) -> Result<Result<(), Failure>, EngineError> {
        let users =
            self.scratch.users.iter().map(|user| format!("DROP USER IF EXISTS {}", quoted(user)));
        let database = self
            .scratch
            .database
            .iter()
            .map(|database| format!("DROP DATABASE IF EXISTS {database}"));
        let statements: Vec<String> = users.chain(database).collect();
        let result = self.ask_by(deadline, move |wire| {
            statements.iter().try_for_each(|text| wire.query(text).map(drop))
        })?;
        Ok(result.map(|()| self.scratch = Scratch::default()))
    }

    fn create_database(&mut self) -> Result<(), EngineError> {
        let database = scratch_name();
        self.scratch.database = Some(database.clone());
        let created = self.ask(move |wire| {
            let others = wire.texts("SHOW DATABASES")?;
            wire.query(&format!("CREATE DATABASE {database} CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"))?;
            let id = wire.query(&format!("SELECT database_id FROM oceanbase.__all_database WHERE database_name = '{database}'"));
            Ok((others, id.ok().and_then(|rows| rows.concat().first()?.as_int())))
        })?;
        let (others, id) = created.map_err(|failure| match failure {
            Failure::Lost(_) => self.unreachable(&failure),
            Failure::Sql(error) => EngineError::Unavailable(format!(
                "cannot create a scratch database: {error}\nThe user needs every privilege on databases named `mvcheck_%`."
            )),
        })?;
        self.other_databases = others.into_iter().map(Name::from).collect();
        match id {
            Some(id) => self.scratch.id = id,
            // This user cannot read the server's own tables.
            None => self.profile.capabilities.retain(|capability| {
                !matches!(capability, Capability::LogMetadata | Capability::ReportsRefreshMethod)
            }),
        }
        Ok(())
    }

    fn restart(&mut self, cleanly: bool) -> Result<Outcome, EngineError> {
        let Host::Private(server) = &mut self.host else {
            return Err(EngineError::Unsupported(
                "restarting a server that mvcheck did not start".into(),
            ));
        };
        if cleanly {
            server.stop()?;
        } else {
            server.kill();
        }
        self.admin = None;
        self.scratch.recovering = true;
        Ok(server.start_again()?.map_or_else(
            |words| Outcome::Unknown(Uncertainty::Crashed(words)),
            |()| Outcome::done(),
        ))
    }

    /// A dropped log's row does not say whose it was, so the schema's history tells.
    fn log_metadata(&mut self) -> Result<Outcome, EngineError> {
        let query = format!(
            "SELECT live.table_name, meta.mlog_id IS NOT NULL,
                    EXISTS (SELECT 1 FROM oceanbase.__all_tenant_scheduler_job job WHERE job.job_name = meta.purge_job)
             FROM oceanbase.__all_mlog meta LEFT JOIN oceanbase.__all_table live ON live.table_id = meta.mlog_id
             WHERE meta.mlog_id IN (SELECT table_id FROM oceanbase.__all_table_history WHERE database_id = {})
             ORDER BY meta.mlog_id",
            self.scratch.id
        );
        let rows: Result<Vec<Row>, Failure> = self.ask(move |wire| wire.query(&query))?;
        Ok(match rows {
            Ok(rows) => Outcome::Done(Reply::rows(rows)),
            Err(Failure::Sql(error)) => Outcome::Failed(error),
            Err(Failure::Lost(cause)) => {
                Outcome::Unknown(Uncertainty::Crashed(self.last_words().unwrap_or(cause)))
            }
        })
    }

    /// Notes a user that the statement is about to create, and refuses to touch one that is not the scenario's.
    fn track_users(&mut self, statement: &Statement) -> Result<(), EngineError> {
        let (Statement::CreateUser(user) | Statement::DropUser(user)) = statement else {
            return Ok(());
        };
        if self.scratch.users.contains(user) {
            return Ok(());
        }
        let users = self
            .ask(|wire| wire.texts("SELECT user FROM mysql.user"))?
            .map_err(|why| self.unreachable(&why))?;
        match (users.iter().any(|other| user.is(other)), statement) {
            (true, Statement::DropUser(_)) => {
                return Err(EngineError::Unsupported(format!(
                    "dropping the user `{user}`, whom the script did not create"
                )));
            }
            (false, Statement::CreateUser(_)) => self.scratch.users.extend([user.clone()]),
            _ => {}
        }
        Ok(())
    }
}

impl Server for OceanBase {
    type Session = OceanBaseSession;

    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn reset(&mut self, damaged: bool) -> Result<(), EngineError> {
        let private = matches!(self.host, Host::Private(_));
        // A hung statement survives a restart and makes DROP DATABASE hang too, so the data goes with the server.
        let cleared = !(private && (damaged || self.scratch.tainted))
            && self.clear(self.housekeeping())?.is_ok();
        if !cleared {
            self.admin = None;
            match &mut self.host {
                Host::Private(server) => {
                    server.kill();
                    *server = Seekdb::start()?;
                    self.scratch = Scratch::default();
                }
                Host::Users(address) => {
                    let address = address.clone();
                    self.clear(self.housekeeping())?.map_err(|cause| {
                        let database = self.scratch.database.as_deref().unwrap_or_default();
                        EngineError::Unavailable(format!(
                            "cannot drop {database} on {address}: {cause}\nDrop it by hand."
                        ))
                    })?;
                }
            }
        }
        self.create_database()
    }

    fn connect(
        &mut self,
        user: &Name,
    ) -> Result<Result<Client<OceanBaseSession>, Failure>, EngineError> {
        let Some(database) = self.scratch.database.clone() else {
            return Err(EngineError::Unsupported("a statement before the first reset".into()));
        };
        let mut options = self.options();
        if !user.is(system::ROOT) {
            // Only a user with some privilege may enter a database. No rule is about this one.
            let grant = format!("GRANT SHOW VIEW ON {database}.* TO {}", quoted(user));
            if self.scratch.users.contains(user)
                && let Err(failure @ Failure::Lost(_)) = self.ask(move |wire| wire.query(&grant))?
            {
                return Ok(Err(failure));
            }
            let tenant = match &self.host {
                Host::Users(Address { user: Some(own), .. }) => {
                    own.find('@').map_or("", |at| &own[at..])
                }
                _ => "",
            };
            options = options.user(Some(format!("{user}{tenant}"))).pass(None::<String>);
        }
        let patience = self.deadline.mul_f32(0.75);
        let context =
            Context { database: Some(database), patience, recovering: self.scratch.recovering };
        Client::connect(self.housekeeping(), || OceanBaseSession::connect(options, context))
    }

    fn admit(&mut self, sql: &Sql) -> Result<Sql, EngineError> {
        let mut text = sql.text(Dialect::OceanBase).into_owned();
        if let Some(database) = &self.scratch.database
            && sql.databases.iter().any(|named| named.is(system::DATABASE))
        {
            text = guard::requalify(&text, Dialect::OceanBase, system::DATABASE, database);
        }
        if !self.profile.has(Capability::Disposable) {
            guard::check(&text, Dialect::OceanBase, &self.other_databases)?;
        } else if sql.statement == Statement::Opaque || !sql.databases.is_empty() {
            self.scratch.tainted |=
                guard::check(&text, Dialect::OceanBase, &self.other_databases).is_err();
        }
        self.track_users(&sql.statement)?;
        Ok(Sql { typed: Some(text), ..sql.clone() })
    }

    fn evict(&mut self, id: u32) {
        self.scratch.recovering = true;
        let _ = self.ask_by(Deadline::for_cleanup(CLEANUP_TIME), move |wire| {
            wire.query(&format!("KILL {id}"))
        });
    }

    fn last_words(&mut self) -> Option<String> {
        match &mut self.host {
            Host::Private(server) => server.last_words(),
            Host::Users(_) => None,
        }
    }

    fn control(&mut self, control: &Control) -> Result<Outcome, EngineError> {
        match control {
            Control::Restart(_) => self.restart(true),
            Control::Crash(_) => self.restart(false),
            Control::LogMetadata => self.log_metadata(),
            _ => Err(EngineError::Unsupported(control.to_string())),
        }
    }
}

impl Drop for OceanBase {
    fn drop(&mut self) {
        if let (Host::Users(address), Some(database)) = (&self.host, &self.scratch.database) {
            let warning =
                format!("mvcheck: could not drop the scratch database {database} on {address}");
            if !matches!(self.clear(Deadline::for_cleanup(CLEANUP_TIME)), Ok(Ok(()))) {
                eprintln!("{warning}");
            }
        }
    }
}

fn quoted(user: &Name) -> Value {
    Value::text(user.as_str().replace('\\', "\\\\"))
}

//! A user's PostgreSQL server. Each engine works in a database of its own, which no statement can leave.

mod errors;
mod login;
mod require_auth;
mod session;
mod shortage;
mod tls;

use std::path::PathBuf;
use std::time::Duration;

use mvcheck_sql::{Capability, Dialect, EngineError, ErrorKind, Isolation, Name, Profile, Sql};

use self::session::PostgresSession;
use super::address::Address;
use super::deadline::Deadline;
use super::options::EngineOptions;
use super::remote::{CLEANUP_TIME, Client, ClientError, ConnectionLoss, Remote, Server, guard, scratch_name};

/// Dropping a database waits for a checkpoint, which a busy server can take a while over.
const DROP_TIME_MAX: Duration = Duration::from_secs(60);
/// How long the server may take to notice that one of its processes has died.
const CRASH_NOTICE_TIME_MAX: Duration = Duration::from_secs(3);
/// The first version in which a database has a locale provider, which it would take from its template.
const LOCALE_PROVIDERS_SINCE: u32 = 150_000;

/// Scripts work in the schema `test`, the model's name for its database, and may have made others.
/// Before version 15 `public` is not the database owner's to drop, so this gives a row if anything is left in it.
/// It also does for a cast that is not built in, since a cast has no schema.
const EMPTY_THE_DATABASE: &str = r"
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT nspname FROM pg_namespace
            WHERE nspname !~ '^(pg_|information_schema$)' AND pg_has_role(nspowner, 'USAGE')
        LOOP
            EXECUTE format('DROP SCHEMA %I CASCADE', name);
        END LOOP;
    END $$;
    CREATE SCHEMA IF NOT EXISTS public;
    CREATE SCHEMA test;
    SELECT 1 FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'public'::regnamespace
    UNION ALL SELECT 1 FROM pg_cast WHERE oid >= 16384 LIMIT 1";
const CATALOGS: &str = "SELECT relname FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace";

pub struct Postgres {
    address: Address,
    profile: Profile,
    deadline: Duration,
    database: String,
    /// The statement that creates the scratch database.
    creation: String,
    catalogs: Vec<Name>,
    /// Where the server keeps its data, if that is on this machine.
    data_folder: Option<PathBuf>,
    /// The profile has a `setup`, which expects a new database: an extension is more than its schemas.
    has_setup: bool,
    /// The connection that empties the scratch database. It is idle during a scenario, so it receives the reason when
    /// the server stops.
    admin: Option<Client<PostgresSession>>,
}

pub fn connect(address: &Address, options: &EngineOptions) -> Result<Remote<Postgres>, EngineError> {
    let unreachable = |cause: ClientError| EngineError::Unavailable(address.unreachable(&cause));
    let bootstrap = open_connection(address, None, Deadline::after(options.deadline))?.map_err(unreachable)?;
    let deadline = Deadline::after(options.deadline);
    let ask = |query| bootstrap.call(deadline, move |session| session.texts(query))?.map_err(unreachable);
    let version = ask("SHOW server_version")?.concat();
    let version_number: u32 = ask("SHOW server_version_num")?.concat().parse().unwrap_or_default();
    let catalogs = ask(CATALOGS)?.into_iter().map(Name::from).collect();
    let data_folder = ask(shortage::LOCAL_DATA_FOLDER)?.pop().map(PathBuf::from);

    let profile = Profile {
        name: "postgres".into(),
        version: version.split(' ').next().unwrap_or_default().into(),
        dialect: Dialect::Postgres,
        isolation: Isolation::ReadCommitted,
        capabilities: [Capability::Connections]
            .into_iter()
            .chain(options.allow_global.then_some(Capability::Disposable))
            .collect(),
    };
    let database = scratch_name();
    let provider = if version_number >= LOCALE_PROVIDERS_SINCE { "LOCALE_PROVIDER libc" } else { "" };
    let creation =
        format!("CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8' LC_COLLATE 'C' LC_CTYPE 'C' {provider}");
    let create = creation.clone();
    // Ctrl-C waits for this, or the database could appear after the attempt to drop it.
    bootstrap.call(Deadline::for_cleanup(DROP_TIME_MAX), move |session| session.batch(&create))?.map_err(|cause| {
        let is_denied = matches!(&cause, ClientError::Sql(error) if error.kind == ErrorKind::Denied);
        let advice = if is_denied { "\nThe user needs CREATEDB." } else { "" };
        EngineError::Unavailable(format!("cannot create a scratch database on {address}: {cause}{advice}"))
    })?;
    let server = Postgres {
        address: address.clone(),
        profile,
        deadline: options.deadline,
        database,
        creation,
        catalogs,
        data_folder,
        has_setup: options.profile.as_ref().is_some_and(|profile| profile.setup.is_some()),
        admin: None,
    };
    Ok(Remote::new(server, options.deadline))
}

/// Connects to the scratch database, or else to the one in the URL.
fn open_connection(
    address: &Address,
    scratch: Option<&str>,
    deadline: Deadline,
) -> Result<Result<Client<PostgresSession>, ClientError>, EngineError> {
    let deadline = address.connect_timeout.map_or(deadline, |timeout| deadline.with_length(timeout));
    let address = address.clone();
    let scratch = scratch.map(String::from);
    Client::connect(deadline, move || PostgresSession::connect(&address, scratch.as_deref()))
}

/// Retries until success, a permanent error or the deadline. The error is that of the last attempt.
fn retry(
    deadline: Deadline,
    mut attempt: impl FnMut() -> Result<Result<(), ClientError>, EngineError>,
) -> Result<Result<(), ClientError>, EngineError> {
    let mut last = Ok(());
    deadline.poll(|| {
        last = attempt()?;
        Ok((!last.as_ref().is_err_and(errors::is_transient)).then_some(()))
    })?;
    Ok(last)
}

impl Postgres {
    fn admin_deadline(&self) -> Deadline {
        Deadline::after(self.deadline.max(CLEANUP_TIME))
    }

    /// Runs a statement from outside the scratch database, even after Ctrl-C.
    fn run_outside(&self, text: String, time: Duration) -> Result<Result<(), ClientError>, EngineError> {
        let deadline = Deadline::for_cleanup(time);
        match open_connection(&self.address, None, deadline)? {
            Ok(bootstrap) => bootstrap.call(deadline, move |session| session.batch(&text)),
            Err(cause) => Ok(Err(cause)),
        }
    }

    fn drop_database(&self) -> Result<Result<(), ClientError>, EngineError> {
        let text = format!("DROP DATABASE IF EXISTS {} WITH (FORCE)", self.database);
        retry(Deadline::for_cleanup(CLEANUP_TIME), || self.run_outside(text.clone(), DROP_TIME_MAX))
    }

    fn empty(&mut self) -> Result<Result<(), ClientError>, EngineError> {
        if self.has_setup {
            self.admin = None;
            return self.replace_database();
        }
        let deadline = self.admin_deadline();
        let connect = || open_connection(&self.address, Some(&self.database), deadline);
        let admin = match self.admin.take().map_or_else(connect, |admin| Ok(Ok(admin)))? {
            Ok(admin) => admin,
            Err(cause) => return Ok(Err(cause)),
        };
        match admin.call(deadline, |session| session.texts(EMPTY_THE_DATABASE))? {
            Ok(leftovers) if leftovers.is_empty() => self.admin = Some(admin),
            Ok(_) => {
                drop(admin);
                return self.replace_database();
            }
            Err(cause) => return Ok(Err(cause)),
        }
        Ok(Ok(()))
    }

    fn replace_database(&mut self) -> Result<Result<(), ClientError>, EngineError> {
        if let Err(cause) = self.drop_database()? {
            return Ok(Err(cause));
        }
        if let Err(cause) = self.run_outside(self.creation.clone(), DROP_TIME_MAX)? {
            return Ok(Err(cause));
        }
        let admin = match open_connection(&self.address, Some(&self.database), self.admin_deadline())? {
            Ok(admin) => admin,
            Err(cause) => return Ok(Err(cause)),
        };
        let created = admin.call(self.admin_deadline(), |session| session.batch("CREATE SCHEMA test"))?;
        self.admin = Some(admin);
        Ok(created)
    }

    /// The lost connection often cannot tell: its last message goes unread, and 57P03 also follows a crash. But when
    /// one process crashes the server ends every connection, and tells the idle admin connection why.
    fn reason_for_loss(&mut self, cause: &ClientError) -> Result<ConnectionLoss, EngineError> {
        // It is not put back, since a smart shutdown waits for every connection.
        let admin = self.admin.take();
        match cause {
            ClientError::Closed(error) if errors::is_ordered_shutdown(error) => {
                return Ok(ConnectionLoss::Orderly(error.to_string()));
            }
            ClientError::Closed(error) if error.kind == ErrorKind::Internal => {
                return Ok(ConnectionLoss::unexplained(cause));
            }
            _ => {}
        }
        let Some(admin) = admin else { return Ok(ConnectionLoss::unexplained(cause)) };
        Ok(match admin.call(self.admin_deadline(), |session| session.await_end(CRASH_NOTICE_TIME_MAX))? {
            Ok(()) => ConnectionLoss::Orderly(cause.to_string()),
            Err(ClientError::Closed(error)) if errors::is_ordered_shutdown(&error) => {
                ConnectionLoss::Orderly(error.to_string())
            }
            Err(_) => ConnectionLoss::unexplained(cause),
        })
    }
}

impl Server for Postgres {
    type Session = PostgresSession;

    fn profile(&self) -> &Profile {
        &self.profile
    }

    /// After one backend crashes the server ends them all and recovers, so this keeps trying for a while.
    fn reset(&mut self, _tainted: bool) -> Result<(), EngineError> {
        let Err(cause) = retry(self.admin_deadline(), || self.empty())? else { return Ok(()) };
        shortage::check(&cause)?;
        self.check_disks()?;
        Err(EngineError::Unavailable(match cause {
            ClientError::Sql(error) => format!("cannot empty the scratch database on {}: {error}", self.address),
            cause => self.address.unreachable(&cause),
        }))
    }

    fn connect(&mut self, _user: &Name) -> Result<Result<Client<PostgresSession>, ClientError>, EngineError> {
        open_connection(&self.address, Some(&self.database), self.admin_deadline())
    }

    fn statement_to_send(&mut self, sql: &Sql) -> Result<Sql, EngineError> {
        let text = sql.text(Dialect::Postgres).into_owned();
        if !self.profile.has(Capability::Disposable) {
            guard::check(&guard::text_to_check(sql, &text, Dialect::Postgres), Dialect::Postgres, &self.catalogs)?;
        }
        Ok(Sql { spelt: vec![text], ..sql.clone() })
    }

    fn kill_connection(&mut self, id: u32) {
        let ours = format!("pid = {id} AND datname = '{}'", self.database);
        let text = format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}");
        let _ = self.run_outside(text, CLEANUP_TIME);
    }

    fn explain_loss(&mut self, cause: &ClientError) -> Result<ConnectionLoss, EngineError> {
        shortage::check(cause)?;
        let loss = self.reason_for_loss(cause)?;
        if let ConnectionLoss::Crash(_) = loss {
            self.check_after_crash()?;
        }
        Ok(loss)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.admin = None;
        if let Ok(Err(cause)) = self.drop_database() {
            eprintln!("mvcheck: could not drop the scratch database {} on {}: {cause}", self.database, self.address);
        }
    }
}

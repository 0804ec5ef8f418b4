//! A user's PostgreSQL server. Each engine works in a database of its own, which no statement can leave.

mod errors;
mod login;
mod session;
mod tls;

use std::time::Duration;

use mvcheck_sql::{Capability, Dialect, EngineError, ErrorKind, Isolation, Name, Profile, Sql};

use self::session::PostgresSession;
use super::deadline::Deadline;
use super::remote::{CLEANUP_TIME, Client, Failure, Loss, Remote, Server, guard, scratch_name};
use super::{Address, EngineOptions};

/// Dropping a database waits for a checkpoint, which a busy server can take a while over.
const DROP_TIME_MAX: Duration = Duration::from_secs(60);
/// How long the server may take to notice that one of its processes has died.
const CRASH_NOTICE_TIME_MAX: Duration = Duration::from_secs(3);
/// The first version in which a database has a locale provider, which it would take from its template.
const LOCALE_PROVIDERS_SINCE: u32 = 150_000;

/// Scripts work in the schema `test`, the model's name for its database, and may have made others.
/// Before version 15 `public` is not the database owner's to drop, so this gives a row if anything is left in it.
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
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'public'::regnamespace LIMIT 1";
const CATALOGS: &str = "SELECT relname FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace";

pub struct Postgres {
    address: Address,
    profile: Profile,
    deadline: Duration,
    database: String,
    /// The statement that creates the scratch database.
    creation: String,
    catalogs: Vec<Name>,
    /// The connection that empties the scratch database. It is idle during a scenario, so it hears why the server stops.
    janitor: Option<Client<PostgresSession>>,
}

pub fn connect(address: &Address, options: &EngineOptions) -> Result<Remote<Postgres>, EngineError> {
    let unreachable = |cause: Failure| EngineError::Unavailable(address.unreachable(&cause));
    let lobby = dial(address, None, Deadline::after(options.deadline))?.map_err(unreachable)?;
    let deadline = Deadline::after(options.deadline);
    let ask = |query| lobby.call(deadline, move |session| session.texts(query))?.map_err(unreachable);
    let version = ask("SHOW server_version")?.concat();
    let version_number: u32 = ask("SHOW server_version_num")?.concat().parse().unwrap_or_default();
    let catalogs = ask(CATALOGS)?.into_iter().map(Name::from).collect();

    use Capability::{ConcurrentRefresh, Connections, Disposable, NestedViews, Savepoints};
    let capabilities = [Connections, Savepoints, ConcurrentRefresh, NestedViews];
    let profile = Profile {
        name: "postgres".into(),
        version: version.split(' ').next().unwrap_or_default().into(),
        dialect: Dialect::Postgres,
        isolation: Isolation::ReadCommitted,
        capabilities: capabilities.into_iter().chain(options.allow_global.then_some(Disposable)).collect(),
    };
    let database = scratch_name();
    let provider = if version_number >= LOCALE_PROVIDERS_SINCE { "LOCALE_PROVIDER libc" } else { "" };
    let creation =
        format!("CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8' LC_COLLATE 'C' LC_CTYPE 'C' {provider}");
    let create = creation.clone();
    // Ctrl-C waits for this, or the database could appear after the attempt to drop it.
    lobby.call(Deadline::for_cleanup(DROP_TIME_MAX), move |session| session.batch(&create))?.map_err(|cause| {
        let is_denied = matches!(&cause, Failure::Sql(error) if error.kind == ErrorKind::Denied);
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
        janitor: None,
    };
    Ok(Remote::new(server, options.deadline))
}

/// Connects to the scratch database, or else to the one in the URL.
fn dial(
    address: &Address,
    scratch: Option<&str>,
    deadline: Deadline,
) -> Result<Result<Client<PostgresSession>, Failure>, EngineError> {
    let deadline = address.connect_timeout.map_or(deadline, |timeout| deadline.with_length(timeout));
    let (address, scratch) = (address.clone(), scratch.map(String::from));
    Client::connect(deadline, move || PostgresSession::connect(&address, scratch.as_deref()))
}

/// Tries until it works, fails for good or the deadline passes. The failure is the last attempt's own.
fn retry(
    deadline: Deadline,
    mut attempt: impl FnMut() -> Result<Result<(), Failure>, EngineError>,
) -> Result<Result<(), Failure>, EngineError> {
    let mut last = Ok(());
    deadline.poll(|| {
        last = attempt()?;
        Ok((!last.as_ref().is_err_and(errors::may_pass)).then_some(()))
    })?;
    Ok(last)
}

impl Postgres {
    fn patience(&self) -> Deadline {
        Deadline::after(self.deadline.max(CLEANUP_TIME))
    }

    /// Runs a statement from outside the scratch database, even after Ctrl-C.
    fn run_outside(&self, text: String, time: Duration) -> Result<Result<(), Failure>, EngineError> {
        let deadline = Deadline::for_cleanup(time);
        match dial(&self.address, None, deadline)? {
            Ok(lobby) => lobby.call(deadline, move |session| session.batch(&text)),
            Err(failure) => Ok(Err(failure)),
        }
    }

    fn drop_database(&self) -> Result<Result<(), Failure>, EngineError> {
        let text = format!("DROP DATABASE IF EXISTS {} WITH (FORCE)", self.database);
        retry(Deadline::for_cleanup(CLEANUP_TIME), || self.run_outside(text.clone(), DROP_TIME_MAX))
    }

    fn empty(&mut self) -> Result<Result<(), Failure>, EngineError> {
        let deadline = self.patience();
        let connect = || dial(&self.address, Some(&self.database), deadline);
        let janitor = match self.janitor.take().map_or_else(connect, |janitor| Ok(Ok(janitor)))? {
            Ok(janitor) => janitor,
            Err(failure) => return Ok(Err(failure)),
        };
        match janitor.call(deadline, |session| session.texts(EMPTY_THE_DATABASE))? {
            Ok(leftovers) if leftovers.is_empty() => self.janitor = Some(janitor),
            Ok(_) => {
                drop(janitor);
                return self.replace_database();
            }
            Err(failure) => return Ok(Err(failure)),
        }
        Ok(Ok(()))
    }

    fn replace_database(&mut self) -> Result<Result<(), Failure>, EngineError> {
        if let Err(failure) = self.drop_database()? {
            return Ok(Err(failure));
        }
        if let Err(failure) = self.run_outside(self.creation.clone(), DROP_TIME_MAX)? {
            return Ok(Err(failure));
        }
        let janitor = match dial(&self.address, Some(&self.database), self.patience())? {
            Ok(janitor) => janitor,
            Err(failure) => return Ok(Err(failure)),
        };
        let created = janitor.call(self.patience(), |session| session.batch("CREATE SCHEMA test"))?;
        self.janitor = Some(janitor);
        Ok(created)
    }
}

impl Server for Postgres {
    type Session = PostgresSession;

    fn profile(&self) -> &Profile {
        &self.profile
    }

    /// After one backend crashes the server ends them all and recovers, so this keeps trying for a while.
    fn reset(&mut self, _damaged: bool) -> Result<(), EngineError> {
        retry(self.patience(), || self.empty())?.map_err(|cause| {
            EngineError::Unavailable(match cause {
                Failure::Sql(error) => format!("cannot empty the scratch database on {}: {error}", self.address),
                cause => self.address.unreachable(&cause),
            })
        })
    }

    fn connect(&mut self, _user: &Name) -> Result<Result<Client<PostgresSession>, Failure>, EngineError> {
        dial(&self.address, Some(&self.database), self.patience())
    }

    fn admit(&mut self, sql: &Sql) -> Result<Sql, EngineError> {
        let text = sql.text(Dialect::Postgres).into_owned();
        if !self.profile.has(Capability::Disposable) {
            guard::check(&text, Dialect::Postgres, &self.catalogs)?;
        }
        Ok(Sql { user_text: Some(text), ..sql.clone() })
    }

    fn evict(&mut self, id: u32) {
        let ours = format!("pid = {id} AND datname = '{}'", self.database);
        let text = format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}");
        let _ = self.run_outside(text, CLEANUP_TIME);
    }

    /// The lost connection often cannot tell: its last message goes unread, and 57P03 also follows a crash.
    /// But when one process crashes the server ends every connection, and tells the idle janitor why.
    fn explain_loss(&mut self, failure: &Failure) -> Result<Loss, EngineError> {
        // It is not put back, since a smart shutdown waits for every connection.
        let janitor = self.janitor.take();
        match failure {
            Failure::Closed(error) if errors::is_ordered_shutdown(error) => {
                return Ok(Loss::Orderly(error.to_string()));
            }
            Failure::Closed(error) if error.kind == ErrorKind::Internal => return Ok(Loss::unexplained(failure)),
            _ => {}
        }
        let Some(janitor) = janitor else { return Ok(Loss::unexplained(failure)) };
        Ok(match janitor.call(self.patience(), |session| session.await_end(CRASH_NOTICE_TIME_MAX))? {
            Ok(()) => Loss::Orderly(failure.to_string()),
            Err(Failure::Closed(error)) if errors::is_ordered_shutdown(&error) => Loss::Orderly(error.to_string()),
            Err(_) => Loss::unexplained(failure),
        })
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.janitor = None;
        if let Ok(Err(cause)) = self.drop_database() {
            eprintln!("mvcheck: could not drop the scratch database {} on {}: {cause}", self.database, self.address);
        }
    }
}

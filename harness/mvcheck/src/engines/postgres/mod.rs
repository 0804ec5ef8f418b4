//! A user's PostgreSQL server. Each engine works in a database of its own, which no statement can leave.

mod session;
mod tls;

use std::time::Duration;

use mvcheck_sql::{Capability, Dialect, EngineError, Isolation, Name, Profile, Sql};

use self::session::PostgresSession;
use super::deadline::Deadline;
use super::remote::{CLEANUP_TIME, Client, Failure, Remote, Server, guard, scratch_name};
use super::{Address, EngineOptions};

/// Dropping a database waits for a checkpoint, which a busy server can take a while over.
const DROP_TIME_MAX: Duration = Duration::from_secs(60);

/// Scripts work in the schema `test`, the model's name for its database, and may have made others.
const EMPTY_THE_DATABASE: &str = r"
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)' LOOP
            EXECUTE format('DROP SCHEMA %I CASCADE', name);
        END LOOP;
    END $$;
    CREATE SCHEMA public;
    CREATE SCHEMA test";

pub struct Postgres {
    address: Address,
    profile: Profile,
    deadline: Duration,
    database: String,
    /// The connection that empties the scratch database.
    janitor: Option<Client<PostgresSession>>,
}

pub fn connect(address: &Address, options: &EngineOptions) -> Result<Remote<Postgres>, EngineError> {
    let deadline = Deadline::after(options.deadline);
    let unreachable = |cause: Failure| EngineError::Unavailable(address.unreachable(&cause));
    let lobby = dial(address, None, deadline)?.map_err(unreachable)?;
    let version = lobby.call(deadline, |session| session.first_text("SHOW server_version"))?.map_err(unreachable)?;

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
    let create = format!("CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8' LC_COLLATE 'C' LC_CTYPE 'C'");
    // Ctrl-C waits for this, or the database could appear after the attempt to drop it.
    lobby.call(Deadline::for_cleanup(DROP_TIME_MAX), move |session| session.batch(&create))?.map_err(|cause| {
        EngineError::Unavailable(format!(
            "cannot create a scratch database on {address}: {cause}\nThe user needs CREATEDB."
        ))
    })?;
    let server = Postgres { address: address.clone(), profile, deadline: options.deadline, database, janitor: None };
    Ok(Remote::new(server, options.deadline))
}

/// Connects to the scratch database, or else to the one in the URL.
fn dial(
    address: &Address,
    scratch: Option<&str>,
    deadline: Deadline,
) -> Result<Result<Client<PostgresSession>, Failure>, EngineError> {
    let (address, scratch) = (address.clone(), scratch.map(String::from));
    Client::connect(deadline, move || PostgresSession::connect(&address, scratch.as_deref()))
}

impl Postgres {
    /// Runs a statement from outside the scratch database, even after Ctrl-C.
    fn clean_up(&self, text: String, time: Duration) -> Option<()> {
        let deadline = Deadline::for_cleanup(time);
        dial(&self.address, None, deadline).ok()?.ok()?.call(deadline, move |session| session.batch(&text)).ok()?.ok()
    }

    fn empty(&mut self, deadline: Deadline) -> Result<Result<(), Failure>, EngineError> {
        let connect = || dial(&self.address, Some(&self.database), deadline);
        let janitor = match self.janitor.take().map_or_else(connect, |janitor| Ok(Ok(janitor)))? {
            Ok(janitor) => janitor,
            Err(failure) => return Ok(Err(failure)),
        };
        let result = janitor.call(deadline, |session| session.batch(EMPTY_THE_DATABASE))?;
        Ok(result.map(|()| self.janitor = Some(janitor)))
    }
}

impl Server for Postgres {
    type Session = PostgresSession;

    fn profile(&self) -> &Profile {
        &self.profile
    }

    /// After one backend crashes the server ends them all and recovers, so this keeps trying for a while.
    fn reset(&mut self, _damaged: bool) -> Result<(), EngineError> {
        let deadline = Deadline::after(self.deadline.max(CLEANUP_TIME));
        let mut cause = String::new();
        let emptied =
            deadline.poll(|| Ok(self.empty(deadline)?.map_err(|failure| cause = failure.to_string()).ok()))?;
        emptied.ok_or_else(|| EngineError::Unavailable(self.address.unreachable(&cause)))
    }

    fn connect(&mut self, _user: &Name) -> Result<Result<Client<PostgresSession>, Failure>, EngineError> {
        dial(&self.address, Some(&self.database), Deadline::after(self.deadline.max(CLEANUP_TIME)))
    }

    fn admit(&mut self, sql: &Sql) -> Result<Sql, EngineError> {
        let text = sql.text(Dialect::Postgres).into_owned();
        if !self.profile.has(Capability::Disposable) {
            guard::check(&text, Dialect::Postgres, &[])?;
        }
        Ok(Sql { typed: Some(text), ..sql.clone() })
    }

    fn evict(&mut self, id: u32) {
        let ours = format!("pid = {id} AND datname = '{}'", self.database);
        self.clean_up(format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}"), CLEANUP_TIME);
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.janitor = None;
        if self.clean_up(format!("DROP DATABASE {} WITH (FORCE)", self.database), DROP_TIME_MAX).is_none() {
            eprintln!("mvcheck: could not drop the scratch database {} on {}", self.database, self.address);
        }
    }
}

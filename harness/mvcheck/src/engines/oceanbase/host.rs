//! Where the server runs, and the admin connection for mvcheck's own statements.

use std::time::Duration;

use mvcheck_sql::{EngineError, ErrorKind, Name, system};

use super::automatic_logs;
use super::seekdb::Seekdb;
use super::session::{OceanBaseContext, OceanBaseSession};
use crate::engines::address::Address;
use crate::engines::deadline::Deadline;
use crate::engines::mysql::{Login, MysqlConnection, explain_loss};
use crate::engines::remote::{CLEANUP_TIME, Client, ClientError, ConnectionLoss};

const DEFAULT_PORT: u16 = 2881;
/// mvcheck's own statements get at least this long, however short the scenario's deadline is.
const ADMIN_TIME_MIN: Duration = Duration::from_secs(15);

pub enum Ownership {
    Private(Seekdb),
    External(Address),
}

pub struct Host {
    location: Ownership,
    admin: Option<Client<OceanBaseSession>>,
    timeout: Duration,
}

impl Host {
    pub fn new(location: Ownership, deadline: Duration) -> Self {
        Self { location, admin: None, timeout: deadline.max(ADMIN_TIME_MIN) }
    }

    pub fn is_private(&self) -> bool {
        matches!(self.location, Ownership::Private(_))
    }

    /// The server, if mvcheck started it and so may stop it. Stopping it ends mvcheck's own connection too.
    pub fn private_server(&mut self) -> Option<&mut Seekdb> {
        let Ownership::Private(server) = &mut self.location else { return None };
        self.admin = None;
        Some(server)
    }

    pub fn explain_loss(&mut self, cause: &ClientError) -> Result<ConnectionLoss, EngineError> {
        if let Ownership::Private(server) = &mut self.location
            && let Some(output) = server.crash_output()
        {
            server.check_disk()?;
            return Ok(ConnectionLoss::Crash(output));
        }
        let options = self.options(&system::ROOT.into());
        let open_connection = || OceanBaseSession::connect(options, OceanBaseContext::default());
        explain_loss(cause, || Client::connect(Deadline::after(CLEANUP_TIME), open_connection))
    }

    /// How to sign in. `root` stands for the user in the URL, and any other user is in that one's tenant.
    pub fn options(&self, user: &Name) -> Login {
        let (options, own) = match &self.location {
            Ownership::Private(server) => (server.options(), None),
            Ownership::External(address) => (Login::to(address, DEFAULT_PORT), address.user.as_deref()),
        };
        if user.is(system::ROOT) {
            return options;
        }
        let tenant = own.and_then(|own| Some(&own[own.find('@')?..])).unwrap_or_default();
        options.with_user(format!("{user}{tenant}"))
    }

    pub fn deadline(&self) -> Deadline {
        Deadline::after(self.timeout)
    }

    /// Runs statements outside the scenario's connections.
    pub fn ask<T: Send + 'static>(
        &mut self,
        task: impl FnOnce(&mut MysqlConnection) -> Result<T, ClientError> + Send + 'static,
    ) -> Result<Result<T, ClientError>, EngineError> {
        self.ask_by(self.deadline(), task)
    }

    pub fn ask_by<T: Send + 'static>(
        &mut self,
        deadline: Deadline,
        task: impl FnOnce(&mut MysqlConnection) -> Result<T, ClientError> + Send + 'static,
    ) -> Result<Result<T, ClientError>, EngineError> {
        let options = self.options(&system::ROOT.into());
        let open_connection =
            || Client::connect(deadline, || OceanBaseSession::connect(options, OceanBaseContext::default()));
        let admin = match self.admin.take().map_or_else(open_connection, |admin| Ok(Ok(admin)))? {
            Ok(admin) => admin,
            Err(cause) => return Ok(Err(cause)),
        };
        let answer = admin.call(deadline, |session| task(&mut session.connection))?;
        self.admin = (!answer.as_ref().is_err_and(ClientError::ends_connection)).then_some(admin);
        Ok(answer)
    }

    /// A server that does not say may have automatic logs on.
    pub fn may_make_logs(&mut self) -> Result<bool, EngineError> {
        Ok(!matches!(self.ask(automatic_logs::is_off)?, Ok(true)))
    }

    /// The first column of a query that the run cannot do without.
    pub fn require(&mut self, query: &'static str) -> Result<Vec<String>, EngineError> {
        self.ask(|connection| connection.texts(query))?.map_err(|cause| self.unreachable(&cause))
    }

    pub fn unreachable(&self, cause: &ClientError) -> EngineError {
        EngineError::Unavailable(match (&self.location, cause) {
            (Ownership::Private(_), _) => format!("seekdb started, but does not answer: {cause}"),
            (Ownership::External(address), ClientError::Sql(error)) if error.kind != ErrorKind::Denied => {
                format!("{address} refused one of mvcheck's own statements: {error}")
            }
            (Ownership::External(address), _) => address.unreachable(cause),
        })
    }
}

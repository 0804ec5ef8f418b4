//! Whose server it is, and the connection on which mvcheck asks its own questions of it.

use std::time::Duration;

use mvcheck_sql::{EngineError, ErrorKind, Name, system};
use mysql::OptsBuilder;

use super::seekdb::Seekdb;
use super::session::{Context, OceanBaseSession};
use crate::engines::Address;
use crate::engines::deadline::Deadline;
use crate::engines::mysql::{Wire, explain_loss};
use crate::engines::remote::{CLEANUP_TIME, Client, Failure, Loss};

const DEFAULT_PORT: u16 = 2881;
/// mvcheck's own statements get at least this long, however short the scenario's deadline is.
const HOUSEKEEPING_TIME_MIN: Duration = Duration::from_secs(15);

pub enum Place {
    Private(Seekdb),
    Users(Address),
}

pub struct Host {
    place: Place,
    admin: Option<Client<OceanBaseSession>>,
    patience: Duration,
}

impl Host {
    pub fn new(place: Place, deadline: Duration) -> Self {
        Self { place, admin: None, patience: deadline.max(HOUSEKEEPING_TIME_MIN) }
    }

    pub fn is_private(&self) -> bool {
        matches!(self.place, Place::Private(_))
    }

    /// The server, if it is mvcheck's to stop. Stopping it ends mvcheck's own connection too.
    pub fn take_down(&mut self) -> Option<&mut Seekdb> {
        let Place::Private(server) = &mut self.place else { return None };
        self.admin = None;
        Some(server)
    }

    pub fn explain_loss(&mut self, failure: &Failure) -> Result<Loss, EngineError> {
        if let Place::Private(server) = &mut self.place
            && let Some(words) = server.crash_output()
        {
            return Ok(Loss::Crash(words));
        }
        let options = self.options(&system::ROOT.into());
        let dial = || OceanBaseSession::connect(options, Context::default());
        explain_loss(failure, || Client::connect(Deadline::after(CLEANUP_TIME), dial))
    }

    /// How to sign in. `root` stands for the user in the URL, and any other user is in that one's tenant.
    pub fn options(&self, user: &Name) -> OptsBuilder {
        let (options, own) = match &self.place {
            Place::Private(server) => (server.options(), None),
            Place::Users(address) => (crate::engines::mysql::options(address, DEFAULT_PORT), address.user.as_deref()),
        };
        if user.is(system::ROOT) {
            return options;
        }
        let tenant = own.and_then(|own| Some(&own[own.find('@')?..])).unwrap_or_default();
        options.user(Some(format!("{user}{tenant}"))).pass(None::<String>)
    }

    pub fn deadline(&self) -> Deadline {
        Deadline::after(self.patience)
    }

    /// Runs statements outside the scenario's connections.
    pub fn ask<T: Send + 'static>(
        &mut self,
        task: impl FnOnce(&mut Wire) -> Result<T, Failure> + Send + 'static,
    ) -> Result<Result<T, Failure>, EngineError> {
        self.ask_by(self.deadline(), task)
    }

    pub fn ask_by<T: Send + 'static>(
        &mut self,
        deadline: Deadline,
        task: impl FnOnce(&mut Wire) -> Result<T, Failure> + Send + 'static,
    ) -> Result<Result<T, Failure>, EngineError> {
        let options = self.options(&system::ROOT.into());
        let dial = || Client::connect(deadline, || OceanBaseSession::connect(options, Context::default()));
        let admin = match self.admin.take().map_or_else(dial, |admin| Ok(Ok(admin)))? {
            Ok(admin) => admin,
            Err(failure) => return Ok(Err(failure)),
        };
        let answer = admin.call(deadline, |session| task(&mut session.wire))?;
        self.admin = (!answer.as_ref().is_err_and(Failure::ends_connection)).then_some(admin);
        Ok(answer)
    }

    /// The first column of a query that the run cannot do without.
    pub fn require(&mut self, query: &'static str) -> Result<Vec<String>, EngineError> {
        self.ask(|wire| wire.texts(query))?.map_err(|cause| self.unreachable(&cause))
    }

    pub fn unreachable(&self, cause: &Failure) -> EngineError {
        EngineError::Unavailable(match (&self.place, cause) {
            (Place::Private(_), _) => format!("seekdb started, but does not answer: {cause}"),
            (Place::Users(address), Failure::Sql(error)) if error.kind != ErrorKind::Denied => {
                format!("{address} refused one of mvcheck's own statements: {error}")
            }
            (Place::Users(address), _) => address.unreachable(cause),
        })
    }
}

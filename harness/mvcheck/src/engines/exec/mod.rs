//! Any engine, through an adapter that speaks JSON lines on its standard input and output.

mod child;
mod launch;
mod pipes;
mod protocol;

use std::collections::BTreeSet;
use std::env;
use std::time::Duration;

use mvcheck_sim::{Database, Transport, Wait};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{
    Capability, Connection, Control, Dialect, EngineError, ErrorKind, Name, Outcome, Profile, Setting, Sql, Uncertainty,
};
use tempfile::TempDir;

use self::child::{Child, NoAnswer};
pub use self::launch::Launch;
use self::protocol::{AdapterAnswer, AdapterRequest, Greeting};
use super::deadline::{self, Deadline};
use super::disk::check_room;
use super::limits::within_limits;
use super::mask::mask_passwords;
use super::options::EngineOptions;
use super::remote::guard;

/// Starting, opening and restarting get this many times a statement's deadline.
const START_DEADLINES: u32 = 4;

/// The fields drop in order: the adapter ends before its directory goes.
pub struct Exec {
    child: Child,
    /// What every request gets once the adapter has died or hung, until it is started again.
    fatal_outcome: Option<Outcome>,
    directory: Option<TempDir>,
    launch: Launch,
    /// What no statement may name, if the server is the user's own.
    outside: Vec<Name>,
    profile: Profile,
    waits: bool,
    survives: bool,
    deadline: Duration,
    dialect: Dialect,
    submitted: BTreeSet<Connection>,
    /// From the last answer.
    row_count: Option<u64>,
    has_transactions: bool,
}

impl Exec {
    pub fn start(mut launch: Launch, options: &EngineOptions) -> Result<Database, EngineError> {
        let (mut child, greeting) = greet(&mut launch, options.deadline)?;
        let declared =
            greeting.declared().map_err(|why| kill_with_error(&format!("broke the protocol: {why}"), &mut child))?;
        let profile = options.resolve(greeting.profile.as_ref().map(|own| &own.0), &declared)?;
        let transport = Self {
            child,
            fatal_outcome: None,
            directory: None,
            launch,
            outside: greeting.outside.iter().filter(|_| !options.allow_global).map(Name::new).collect(),
            dialect: declared.dialect,
            profile: declared,
            waits: greeting.waits,
            survives: greeting.survives,
            deadline: options.deadline,
            submitted: BTreeSet::new(),
            row_count: None,
            has_transactions: !profile.lacks(Construct::Transaction),
        };
        Ok(Database::under(profile, transport))
    }

    fn ask(&mut self, request: &AdapterRequest) -> Result<Outcome, EngineError> {
        if let Some(fatal_outcome) = &self.fatal_outcome {
            return Ok(fatal_outcome.clone());
        }
        let slow = matches!(request, AdapterRequest::Open { .. } | AdapterRequest::Restart | AdapterRequest::Crash);
        let deadline = Deadline::after(self.deadline.saturating_mul(if slow { START_DEADLINES } else { 1 }));
        let outcome = match self.child.ask::<AdapterAnswer>(request, deadline)? {
            Ok(AdapterAnswer::Waiting {})
                if !matches!(request, AdapterRequest::Submit { .. } | AdapterRequest::Poll { .. }) =>
            {
                return Err(kill_with_error("answered `waiting`, which only `submit` and `poll` may", &mut self.child));
            }
            Ok(answer) => {
                self.row_count = if let AdapterAnswer::Done { row_count, .. } = answer { row_count } else { None };
                within_limits(answer.into())?
            }
            Err(NoAnswer::Hung) => deadline.hung(),
            Err(NoAnswer::Died(how)) => Outcome::Unknown(Uncertainty::Crashed(with_stderr(&how, &self.child))),
            Err(NoAnswer::Malformed(why)) => {
                return Err(kill_with_error(&format!("broke the protocol: {why}"), &mut self.child));
            }
        };
        if matches!(outcome, Outcome::Unknown(_)) {
            self.fatal_outcome = Some(outcome.clone());
        }
        let is_unexplained = match &outcome {
            Outcome::Failed(error) => matches!(error.kind, ErrorKind::Internal | ErrorKind::Other),
            Outcome::Unknown(_) => !matches!(request, AdapterRequest::Crash),
            Outcome::Done(_) | Outcome::Waiting => false,
        };
        if is_unexplained {
            check_room(&env::temp_dir())?;
        }
        Ok(outcome)
    }

    fn statements(&self, sql: &Sql) -> Vec<String> {
        if sql.spelt.is_empty() { vec![sql.text(self.dialect).into()] } else { sql.spelt.clone() }
    }

    fn note_waiting(&mut self, connection: Connection, outcome: Outcome) -> Outcome {
        if outcome == Outcome::Waiting {
            self.submitted.insert(connection);
        }
        outcome
    }

    /// Opens the database in `directory`, with a new adapter unless the last one can go on.
    fn open(&mut self, directory: TempDir, fresh: bool) -> Result<Outcome, EngineError> {
        let has_crashed = matches!(self.fatal_outcome, Some(Outcome::Unknown(Uncertainty::Crashed(_))));
        let has_survived = has_crashed && self.survives && self.child.is_alive();
        if self.fatal_outcome.is_some() && !has_survived {
            self.child.stop();
            self.child = greet(&mut self.launch, self.deadline)?.0;
        }
        self.fatal_outcome = None;
        let outcome =
            self.ask(&AdapterRequest::Open { directory: directory.path(), fresh, dialect: self.dialect.to_string() });
        self.directory = Some(directory);
        outcome
    }

    /// An adapter that holds its engine in its own process crashes it by dying.
    fn restart(&mut self, request: &AdapterRequest) -> Result<Outcome, EngineError> {
        self.submitted.clear();
        let was_down = self.fatal_outcome.is_some();
        let outcome = self.ask(request)?;
        let died = matches!(outcome, Outcome::Unknown(Uncertainty::Crashed(_)));
        match self.directory.take_if(|_| was_down || (died && matches!(request, AdapterRequest::Crash))) {
            Some(directory) => self.open(directory, false),
            None => Ok(outcome),
        }
    }
}

impl Transport for Exec {
    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        if dialect != self.profile.dialect && !self.profile.has(Capability::AnyDialect) {
            return Err(EngineError::Unsupported(format!("the {dialect} dialect")));
        }
        self.dialect = dialect;
        self.submitted.clear();
        let used = self.directory.is_some() && self.fatal_outcome.is_none();
        let mut outcome = self.open(new_directory()?, true)?;
        if used && self.fatal_outcome.is_some() {
            // The adapter died or hung while it closed the previous scenario's database.
            outcome = self.open(new_directory()?, true)?;
        }
        let why = match outcome {
            Outcome::Done(_) => return Ok(()),
            Outcome::Failed(error) => error.to_string(),
            Outcome::Unknown(Uncertainty::Crashed(output)) => {
                return Err(EngineError::Unavailable(format!("cannot open an empty database: {output}")));
            }
            Outcome::Unknown(_) | Outcome::Waiting => "it did not answer in time".into(),
        };
        Err(kill_with_error(&format!("could not open an empty database: {why}"), &mut self.child))
    }

    fn send(&mut self, connection: Connection, sql: &Sql, wait: Wait) -> Result<Outcome, EngineError> {
        let statements = self.statements(sql);
        if !self.outside.is_empty() {
            let text = guard::text_to_check(sql, &statements.join(";"), self.dialect);
            guard::check_among_schemas(&text, self.dialect, &self.outside)?;
        }
        if wait == Wait::ToTheEnd || !self.waits {
            return self.ask(&AdapterRequest::Execute { connection: connection.0, statements });
        }
        let outcome = self.ask(&AdapterRequest::Submit { connection: connection.0, statements })?;
        Ok(self.note_waiting(connection, outcome))
    }

    fn resume(&mut self, connection: Connection, wait: Wait) -> Result<Outcome, EngineError> {
        if !self.submitted.remove(&connection) {
            return Ok(Outcome::Unknown(Uncertainty::LostReply));
        }
        let deadline = Deadline::after(self.deadline);
        let outcome = deadline.poll(|| {
            let outcome = self.ask(&AdapterRequest::Poll { connection: connection.0 })?;
            Ok((outcome != Outcome::Waiting || wait != Wait::ToTheEnd).then_some(outcome))
        })?;
        let outcome = outcome.unwrap_or_else(|| self.fatal_outcome.insert(deadline.hung()).clone());
        Ok(self.note_waiting(connection, outcome))
    }

    fn row_count(&mut self, _: Connection) -> Option<u64> {
        self.row_count
    }

    /// Only a transaction can make several statements all or none.
    fn takes_batches(&self) -> bool {
        self.has_transactions && self.launch.takes_batches
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        let unsupported = || Err(EngineError::Unsupported(control.to_string()));
        if control.needs().is_some_and(|capability| !self.profile.has(capability)) {
            return unsupported();
        }
        if matches!(control, Control::Disconnect | Control::Login(_)) {
            self.submitted.remove(&connection);
        }
        match control {
            Control::Calm => Ok(Outcome::done()),
            Control::Advance(seconds) => deadline::sleep(*seconds),
            Control::Restart(_) => self.restart(&AdapterRequest::Restart),
            Control::Crash(_) => self.restart(&AdapterRequest::Crash),
            Control::Disconnect => self.ask(&AdapterRequest::Disconnect { connection: connection.0 }),
            Control::Login(user) => self.ask(&AdapterRequest::Login { connection: connection.0, user: user.as_str() }),
            Control::Changes(table) => self.ask(&AdapterRequest::Changes { table: table.as_str() }),
            Control::LogMetadata => self.ask(&AdapterRequest::LogMetadata),
            Control::RestoreTable { table, copy } => {
                self.ask(&AdapterRequest::RestoreTable { table: table.as_str(), copy: copy.as_str() })
            }
            Control::Configure(Setting::AutomaticLogs(on)) => self.ask(&AdapterRequest::AutomaticLogs { on: *on }),
            _ => unsupported(),
        }
    }
}

/// What an adapter's line means as the answer to request `id`, or what is wrong with it.
pub fn read_answer(line: &[u8], id: u64) -> Result<Outcome, String> {
    protocol::parse::<AdapterAnswer>(line, id).map(Outcome::from)
}

/// The same for the answer to `hello`.
pub fn read_greeting(line: &[u8], id: u64) -> Result<Profile, String> {
    protocol::parse::<Greeting>(line, id).and_then(|greeting| greeting.declared())
}

fn greet(launch: &mut Launch, deadline: Duration) -> Result<(Child, Greeting), EngineError> {
    let command = &mut launch.command;
    let mut child = Child::spawn(command, launch.exit_time).map_err(|error| {
        let program = mask_passwords(&command.get_program().to_string_lossy());
        EngineError::Unavailable(format!(
            "cannot run `{program}`: {error}\nCheck that it is installed and on the PATH."
        ))
    })?;
    let timeout = deadline.saturating_mul(START_DEADLINES);
    let why = match child.ask(&AdapterRequest::Hello { protocol: protocol::VERSION }, Deadline::after(timeout))? {
        Ok(greeting) => return Ok((child, greeting)),
        Err(NoAnswer::Died(how)) => format!("{how} before it answered `hello`"),
        Err(NoAnswer::Hung) => {
            format!("did not answer `hello` within {timeout:?}; does it flush its output?")
        }
        Err(NoAnswer::Malformed(why)) => format!("broke the protocol: {why}"),
    };
    let error = kill_with_error(&why, &mut child);
    check_room(&env::temp_dir()).and(Err(error))
}

fn new_directory() -> Result<TempDir, EngineError> {
    TempDir::with_prefix("mvcheck-exec-").map_err(|error| {
        EngineError::Unavailable(format!("cannot make a folder for the adapter: {error}; check TMPDIR"))
    })
}

fn with_stderr(what: &str, child: &Child) -> String {
    match child.stderr() {
        stderr if stderr.is_empty() => format!("the adapter {what}"),
        stderr => format!("the adapter {what}\nIts standard error ends:\n{stderr}"),
    }
}

fn kill_with_error(what: &str, child: &mut Child) -> EngineError {
    child.kill();
    EngineError::Unavailable(with_stderr(what, child))
}

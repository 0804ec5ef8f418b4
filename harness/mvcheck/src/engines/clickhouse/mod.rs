//! ClickHouse on a user's server, over its HTTP interface.

mod answer;
mod http;
mod scratch;
mod session;

use std::collections::BTreeSet;
use std::sync::Once;
use std::time::{Duration, Instant};

use mvcheck_sim::Database;
use mvcheck_sql::profile::built_in;
use mvcheck_sql::{Capability, EngineError, Isolation, Name, Profile, Sql, Value, system};

use self::http::HttpInterface;
use self::scratch::{FIRST_DATABASES, ScratchDatabases};
use self::session::{ClickhouseSession, SessionPlan};
use super::address::Address;
use super::deadline::Deadline;
use super::options::EngineOptions;
use super::remote::guard::Trespass;
use super::remote::guard::clickhouse::{ServerInventory, check, statements};
use super::remote::{CLEANUP_TIME, Client, ClientError, ConnectionLoss, Remote, Server};
use super::worker::Worker;

/// mvcheck's own statements get at least this long, however short the scenario's deadline is.
const ADMIN_TIME_MIN: Duration = Duration::from_secs(15);
/// What JSON would otherwise round or lose. One thread keeps the order of float sums the same in each run.
const SESSION_SETTINGS: [(&str, &str); 6] = [
    ("output_format_json_quote_decimals", "1"),
    ("output_format_decimal_trailing_zeros", "1"),
    ("output_format_json_quote_denormals", "1"),
    ("output_format_json_quote_64bit_integers", "0"),
    ("use_query_cache", "0"),
    ("max_threads", "1"),
];
/// A database's files are gone when its DROP returns, even if a dictionary in another reads it.
const DROP_SETTINGS: [(&str, &str); 2] =
    [("database_atomic_wait_for_drop_and_detach_synchronously", "1"), ("check_table_dependencies", "0")];

pub fn connect(address: &Address, options: &EngineOptions) -> Result<Database, EngineError> {
    let carried = built_in::get("clickhouse").expect("the profile is built in");
    let disposable = options.allow_global.then_some(Capability::Disposable);
    let mut server = ClickhouseServer {
        http: HttpInterface::of(address).map_err(EngineError::Unavailable)?,
        address: address.clone(),
        profile: Profile {
            name: "clickhouse".into(),
            version: String::new(),
            dialect: carried.dialect,
            isolation: Isolation::SingleWriter,
            capabilities: [Capability::Connections].into_iter().chain(disposable).collect(),
        },
        admin_time: options.deadline.max(ADMIN_TIME_MIN),
        settings: BTreeSet::new(),
        inventory: ServerInventory::default(),
        scratch: ScratchDatabases::new(),
        made_at: None,
        connections: 0,
    };
    server.survey()?;
    server.reset(false)?;
    let profile = options.resolve(Some(carried), &server.profile)?;
    Ok(Database::under(profile, Remote::new(server, options.deadline)))
}

pub struct ClickhouseServer {
    address: Address,
    http: HttpInterface,
    profile: Profile,
    admin_time: Duration,
    /// The names of those that this release has.
    settings: BTreeSet<String>,
    inventory: ServerInventory,
    /// They are all that is ever dropped.
    scratch: ScratchDatabases,
    /// When they were made. `None` while the server has none.
    made_at: Option<Instant>,
    /// How many have been opened to them.
    connections: u32,
}

impl ClickhouseServer {
    /// A statement outside the scenario's connections, and the cells of its result.
    fn ask(
        &self,
        time: Duration,
        text: &str,
        settings: &[(&'static str, &'static str)],
    ) -> Result<Vec<String>, ClientError> {
        let parameters = [&[("default_format", answer::FORMAT), ("wait_end_of_query", "1")], settings].concat();
        let text = text.to_owned();
        let result = Worker::new(self.http.clone()).start(move |http| answer::rows(&http.post(&parameters, &text)?));
        // Ctrl-C waits for it, or a database could appear after it had been dropped.
        let result = Deadline::for_cleanup(time).receive(&result).ok().flatten();
        let rows = result.ok_or_else(|| ClientError::Lost("the server did not answer in time".into()))??;
        let text = |cell: &Value| cell.as_text().map_or_else(|| cell.to_string(), String::from);
        Ok(rows.iter().flatten().map(text).collect())
    }

    /// A statement that the run cannot do without.
    fn require(&self, text: &str, settings: &[(&'static str, &'static str)]) -> Result<Vec<String>, EngineError> {
        self.ask(self.admin_time, text, settings).map_err(|cause| {
            EngineError::Unavailable(match cause.ends_connection() {
                true => self.address.unreachable(&cause),
                false => format!("`{text}` failed: {cause}"),
            })
        })
    }

    fn survey(&mut self) -> Result<(), EngineError> {
        self.profile.version = self.require("SELECT version()", &[])?.concat();
        self.settings.extend(self.require("SELECT name FROM system.settings", &[])?);
        let functions = self.require("SELECT lower(name) FROM system.table_functions", &[])?;
        self.inventory.table_functions.extend(functions);
        // A view's refresh has no session, so no setting could give it another zone.
        let zone = self.require("SELECT timezone()", &[])?.concat();
        if !zone.ends_with("UTC") {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                eprintln!("mvcheck: the server's time zone is {zone}, and generated scenarios assume UTC: doubt a finding about times")
            });
        }
        Ok(())
    }

    fn known(&self, settings: &[(&'static str, &'static str)]) -> Vec<(&'static str, &'static str)> {
        settings.iter().copied().filter(|(name, _)| self.settings.contains(*name)).collect()
    }

    fn session_name(&self, id: u32) -> String {
        format!("{}{id}-", self.scratch.prefix)
    }

    /// Also learns which other databases there are.
    fn drop_scratch(&mut self) -> Result<(), EngineError> {
        let databases = self.require("SELECT name FROM system.databases", &[])?;
        let (own, others) = databases.into_iter().partition(|name| name.starts_with(&self.scratch.prefix));
        self.inventory.databases = others;
        for database in own {
            let quoted = database.replace('\\', "\\\\").replace('`', "\\`");
            self.require(&format!("DROP DATABASE IF EXISTS `{quoted}`"), &self.known(&DROP_SETTINGS))?;
        }
        self.made_at = None;
        Ok(())
    }
}

impl Server for ClickhouseServer {
    type Session = ClickhouseSession;

    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn reset(&mut self, _: bool) -> Result<(), EngineError> {
        if self.made_at.is_some() && self.connections == 0 {
            return Ok(());
        }
        self.drop_scratch()?;
        self.scratch = ScratchDatabases::new();
        self.made_at = Some(Instant::now());
        for name in FIRST_DATABASES {
            self.require(&format!("CREATE DATABASE {}{name}", self.scratch.prefix), &[])?;
        }
        self.connections = 0;
        Ok(())
    }

    fn connect(&mut self, _: &Name) -> Result<Result<Client<Self::Session>, ClientError>, EngineError> {
        self.connections += 1;
        let settings = self.known(&SESSION_SETTINGS).into_iter().map(|(name, value)| format!("{name} = {value}"));
        let plan = SessionPlan {
            http: self.http.clone(),
            id: self.connections,
            name: self.session_name(self.connections),
            database: format!("{}{}", self.scratch.prefix, system::DATABASE),
            prefix: self.scratch.prefix.clone(),
            settings: format!("SET {}", Vec::from_iter(settings).join(", ")),
        };
        Client::connect(Deadline::after(self.admin_time), || ClickhouseSession::open(plan))
    }

    /// A template may hold a user's query, so what it adds is checked too.
    fn statement_to_send(&mut self, sql: &Sql) -> Result<Sql, EngineError> {
        let is_guarded = !self.profile.has(Capability::Disposable);
        let mut text = sql.text(self.profile.dialect).into_owned();
        if sql.user_text.is_none() {
            text = self.scratch.with_own_listings(&text);
        }
        let spelt = match statements(&text) {
            Some(statements) => statements.iter().map(|it| self.scratch.rename(it)).collect(),
            None => vec![text],
        };
        for text in spelt.iter().filter(|_| is_guarded) {
            let statements = statements(text).ok_or(Trespass::Unreadable)?;
            statements.iter().try_for_each(|it| check(it, &self.scratch.prefix, &self.inventory))?;
        }
        Ok(Sql { spelt, ..sql.clone() })
    }

    fn kill_connection(&mut self, id: u32) {
        let kill = format!("KILL QUERY WHERE startsWith(query_id, '{}') SYNC", self.session_name(id));
        let _ = self.ask(CLEANUP_TIME, &kill, &[]);
    }

    /// A server that has been up since before the scenario has not crashed.
    fn explain_loss(&mut self, cause: &ClientError) -> Result<ConnectionLoss, EngineError> {
        let scenario_seconds = self.made_at.map_or(0, |at| at.elapsed().as_secs());
        let uptime = self.ask(CLEANUP_TIME, "SELECT uptime()", &[]).ok().and_then(|it| it.concat().parse::<u64>().ok());
        Ok(match cause {
            ClientError::Closed(why) => ConnectionLoss::Orderly(why.to_string()),
            _ if uptime.is_some_and(|seconds| seconds >= scenario_seconds) => {
                ConnectionLoss::Orderly(cause.to_string())
            }
            _ => ConnectionLoss::unexplained(cause),
        })
    }
}

impl Drop for ClickhouseServer {
    fn drop(&mut self) {
        if self.made_at.is_some() && self.drop_scratch().is_err() {
            eprintln!("mvcheck: could not drop the scratch databases {}*; drop them by hand", self.scratch.prefix);
        }
    }
}

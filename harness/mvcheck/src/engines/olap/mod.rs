//! Doris and StarRocks, on a user's server. This follows their documents, and has not been tested on a real server.

mod binlog;
mod connection;
mod dependencies;
mod errors;
mod plan;
mod session;
mod tasks;

use std::time::Duration;

use mvcheck_sim::Database;
use mvcheck_sql::ast::{Spelling, Statement};
use mvcheck_sql::{Capability, Dialect, EngineError, Isolation, Name, Profile, Row, Sql, system};

use self::connection::{OlapContext, texts};
use self::session::OlapSession;
use super::address::Address;
use super::deadline::Deadline;
use super::mysql::{self, Login, MysqlConnection};
use super::options::EngineOptions;
use super::remote::{CLEANUP_TIME, Client, ClientError, ConnectionLoss, Remote, Server, guard, scratch_name};

const DEFAULT_PORT: u16 = 9030;
/// mvcheck's own statements get at least this long, however short the scenario's deadline is.
const ADMIN_TIME_MIN: Duration = Duration::from_secs(15);

fn profile(dialect: Dialect, allow_global: bool) -> Profile {
    Profile {
        name: dialect.to_string(),
        version: String::new(),
        dialect,
        isolation: Isolation::ReadCommitted,
        capabilities: [Capability::Connections]
            .into_iter()
            .chain(allow_global.then_some(Capability::Disposable))
            .collect(),
    }
}

pub fn connect(dialect: Dialect, address: &Address, options: &EngineOptions) -> Result<Database, EngineError> {
    let mut server = OlapServer {
        address: address.clone(),
        admin: None,
        database: None,
        is_used: false,
        other_namespaces: Vec::new(),
        profile: profile(dialect, options.allow_global),
        deadline: options.deadline,
    };
    // `version()` is only the MySQL version that the server emulates.
    let version = if dialect == Dialect::Doris { "@@version_comment" } else { "current_version()" };
    server.profile.version = texts(server.require(format!("SELECT {version}"))?).collect();
    server.reset(false)?;
    let mut profile = options.resolve_for_server(&server.profile)?;
    if profile.offers(Capability::RowBinlog) {
        profile = match server.row_binlog()? {
            Some(spelling) => profile.edited(|parts| parts.tables.row_binlog = spelling),
            None => profile.with_summary(|summary| _ = summary.capabilities.remove(&Capability::RowBinlog)),
        };
    }
    Ok(Database::under(profile, Remote::new(server, options.deadline)))
}

pub struct OlapServer {
    address: Address,
    /// For statements outside the scenario's connections.
    admin: Option<Client<OlapSession<MysqlConnection>>>,
    /// The scratch database, which is all that is ever dropped.
    database: Option<String>,
    is_used: bool,
    /// The server's other databases, and its catalogs.
    other_namespaces: Vec<Name>,
    profile: Profile,
    deadline: Duration,
}

impl OlapServer {
    fn open_connection(
        &self,
        database: Option<String>,
        deadline: Deadline,
    ) -> Result<Result<Client<OlapSession<MysqlConnection>>, ClientError>, EngineError> {
        let login = Login::to(&self.address, DEFAULT_PORT).with_database(database.clone());
        let context = OlapContext::new(self.profile.dialect, database, self.deadline);
        Client::connect(deadline, || OlapSession::open(MysqlConnection::connect(login)?, context))
    }

    fn admin_time(&self) -> Duration {
        self.deadline.max(ADMIN_TIME_MIN)
    }

    fn ask(&mut self, deadline: Deadline, text: String) -> Result<Result<Vec<Row>, ClientError>, EngineError> {
        let admin = match self.admin.take().map_or_else(|| self.open_connection(None, deadline), |it| Ok(Ok(it)))? {
            Ok(admin) => admin,
            Err(cause) => return Ok(Err(cause)),
        };
        let answer = admin.call(deadline, move |session| session.connection.query(&text))?;
        self.admin = (!answer.as_ref().is_err_and(ClientError::ends_connection)).then_some(admin);
        Ok(answer)
    }

    /// A statement that the run cannot do without.
    fn require(&mut self, text: String) -> Result<Vec<Row>, EngineError> {
        // Ctrl-C waits for it, or a database could appear after it had been dropped.
        let answer = self.ask(Deadline::for_cleanup(self.admin_time()), text.clone())?;
        answer.map_err(|cause| {
            EngineError::Unavailable(match cause {
                ClientError::Sql(error) if self.admin.is_some() => format!("`{text}` failed: {error}"),
                cause => self.address.unreachable(&cause),
            })
        })
    }

    fn row_binlog(&mut self) -> Result<Option<Spelling>, EngineError> {
        let answer = match self.connect(&system::ROOT.into())? {
            Ok(client) => client.call(Deadline::after(self.admin_time()), |it| binlog::spelling(&mut it.connection))?,
            Err(cause) => Err(cause),
        };
        answer.map_err(|cause| EngineError::Unavailable(self.address.unreachable(&cause)))
    }

    fn drop_scratch(&mut self) -> Result<(), EngineError> {
        let Some(database) = &self.database else { return Ok(()) };
        // Without FORCE it would stay in the recycle bin.
        let text = format!("DROP DATABASE IF EXISTS {database} FORCE");
        // The first attempt may only find that its connection is gone.
        self.require(text.clone()).or_else(|_| self.require(text))?;
        self.database = None;
        Ok(())
    }
}

impl Server for OlapServer {
    type Session = OlapSession<MysqlConnection>;

    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn reset(&mut self, _: bool) -> Result<(), EngineError> {
        if self.database.is_some() && !self.is_used {
            return Ok(());
        }
        self.drop_scratch()?;
        let databases = self.require("SHOW DATABASES".into())?;
        // Doris puts a catalog's id before its name.
        let column = usize::from(self.profile.dialect == Dialect::Doris);
        let catalogs = self.require("SHOW CATALOGS".into())?;
        let catalogs = catalogs.into_iter().filter_map(|row| Some(vec![row.get(column)?.clone()]));
        self.other_namespaces = texts(databases.into_iter().chain(catalogs).collect()).map(Name::from).collect();

        // A view takes its database's replication, and a test cluster may have one backend.
        let properties = match self.profile.dialect {
            Dialect::Doris => r#" PROPERTIES ("replication_allocation" = "tag.location.default: 1")"#,
            _ => "",
        };
        let database = self.database.insert(scratch_name()).clone();
        self.require(format!("CREATE DATABASE {database}{properties}"))?;
        self.is_used = false;
        Ok(())
    }

    fn connect(&mut self, _: &Name) -> Result<Result<Client<Self::Session>, ClientError>, EngineError> {
        self.is_used = true;
        self.open_connection(self.database.clone(), Deadline::after(self.admin_time()))
    }

    fn statement_to_send(&mut self, sql: &Sql) -> Result<Sql, EngineError> {
        let dialect = self.profile.dialect;
        if matches!(sql.statement, Statement::CreateUser(_) | Statement::DropUser(_)) {
            return Err(EngineError::Unsupported("users".into()));
        }
        let mut text = sql.text(dialect).into_owned();
        if let Some(scratch) = &self.database
            && sql.databases.iter().any(|named| named.is(system::DATABASE))
        {
            text = guard::requalify(&text, dialect, system::DATABASE, scratch);
        }
        if !self.profile.has(Capability::Disposable) {
            // The parser knows more spellings of BINLOG's arguments than the guard does.
            let is_other = |named: &&Name| !named.is(system::DATABASE) && self.other_namespaces.contains(named);
            let is_catalog_read = |named: &&Name| named.is("information_schema");
            if let Some(other) = sql.databases.iter().filter(|it| !is_catalog_read(it)).find(is_other) {
                return Err(guard::Trespass::Database(other.clone()).into());
            }
            guard::check(&guard::text_to_check(sql, &text, dialect), dialect, &self.other_namespaces)?;
        }
        Ok(Sql { spelt: vec![text], ..sql.clone() })
    }

    fn kill_connection(&mut self, id: u32) {
        let _ = self.ask(Deadline::for_cleanup(CLEANUP_TIME), format!("KILL {id}"));
    }

    fn explain_loss(&mut self, cause: &ClientError) -> Result<ConnectionLoss, EngineError> {
        mysql::explain_loss(cause, || self.open_connection(None, Deadline::after(CLEANUP_TIME)))
    }
}

impl Drop for OlapServer {
    fn drop(&mut self) {
        if let (Err(_), Some(database)) = (self.drop_scratch(), &self.database) {
            eprintln!("mvcheck: could not drop the scratch database {database}; drop it by hand");
        }
    }
}

#[cfg(test)]
mod tests;

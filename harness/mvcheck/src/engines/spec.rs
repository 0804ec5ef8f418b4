//! The values of `--engine`.

use std::fmt;
use std::str::FromStr;

use mvcheck_model::ModelEngine;
use mvcheck_sim::Database;
use mvcheck_sql::EngineError;

use super::address::Address;
use super::exec::{Exec, Launch};
use super::install::installable;
use super::mask::{mask_command, mask_passwords};
use super::options::EngineOptions;
use super::release::Release;
use super::spec_error::SpecError;

/// Which engine to test. Neither `Display` nor `Debug` shows a password.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum EngineSpec {
    /// The embedded engine.
    #[default]
    Sqlite,
    /// The model itself.
    Model,
    /// A private OceanBase seekdb server.
    Seekdb,
    Turso,
    /// pg_ivm inside PGlite.
    PgIvm,
    /// ClickHouse inside chDB.
    ClickHouse,
    /// A private PrestoDB server, with Hive's tables.
    Presto,
    /// A private Trino server, with Iceberg's tables.
    Trino,
    Calcite,
    /// Another build of an engine that can be installed.
    Built(Box<Self>, Release),
    /// An adapter's program and its arguments.
    Exec(Vec<String>),
    /// A driver's whole URL.
    Jdbc(String),
    OceanBase(Address),
    Postgres(Address),
    Doris(Address),
    StarRocks(Address),
    /// The user's own, over HTTP.
    ClickHouseServer(Address),
}

impl EngineSpec {
    pub fn jobs_on(&self, cores: usize) -> usize {
        match self {
            // It sleeps through about half of each DDL statement.
            Self::Seekdb => 2 * cores,
            // One server keeps two cores busy.
            Self::Presto | Self::Trino => cores.div_ceil(2),
            Self::Built(engine, _) => engine.jobs_on(cores),
            _ => cores,
        }
    }

    /// Starts the engine or connects to it. A scenario then begins with [`Database::reset`].
    pub fn open(&self, options: &EngineOptions) -> Result<Database, EngineError> {
        self.connect(options)?.fitted()
    }

    fn connect(&self, options: &EngineOptions) -> Result<Database, EngineError> {
        if options.mutant.is_some() && *self != Self::Sqlite {
            return Err(EngineError::Unsupported("mutants, which only `--engine sqlite` has".into()));
        }
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite => {
                let unknown = |name| EngineError::Unsupported(format!("the mutant `{name}`"));
                let names = options.mutant.iter().flat_map(|names| names.split(',').map(str::trim));
                let mutants: Result<Vec<_>, _> = names.map(|name| name.parse().map_err(|_| unknown(name))).collect();
                let engine = mvcheck_sqlite::SqliteEngine::new(mutants?)?;
                Ok(Database::of(match &options.profile {
                    Some(profile) => engine.with_profile(profile),
                    None => engine,
                }))
            }
            #[cfg(not(feature = "sqlite"))]
            Self::Sqlite => Err(left_out("sqlite")),
            Self::Model => {
                Ok(Database::of(options.profile.as_ref().map_or_else(ModelEngine::default, ModelEngine::with_profile)))
            }
            Self::Turso => Exec::start(Launch::turso(options)?, options),
            Self::PgIvm => Exec::start(Launch::pg_ivm(options)?, options),
            Self::ClickHouse => Exec::start(Launch::clickhouse(options)?, options),
            Self::Presto => Exec::start(Launch::presto(options)?, options),
            Self::Trino => Exec::start(Launch::trino(options)?, options),
            Self::Calcite => Exec::start(Launch::calcite(options)?, options),
            Self::Jdbc(url) => Exec::start(Launch::jdbc(url, options)?, options),
            Self::Built(engine, release) => {
                engine.connect(&EngineOptions { release: Some(release.clone()), ..options.clone() })
            }
            Self::Exec(command) => Exec::start(Launch::command(command), options),
            #[cfg(feature = "mysql")]
            Self::Seekdb => server(super::oceanbase::start(options)?, options),
            #[cfg(feature = "mysql")]
            Self::OceanBase(address) => server(super::oceanbase::connect(address, options)?, options),
            #[cfg(feature = "mysql")]
            Self::Doris(address) => super::olap::connect(mvcheck_sql::Dialect::Doris, address, options),
            #[cfg(feature = "mysql")]
            Self::StarRocks(address) => super::olap::connect(mvcheck_sql::Dialect::StarRocks, address, options),
            #[cfg(not(feature = "mysql"))]
            Self::Seekdb | Self::OceanBase(_) | Self::Doris(_) | Self::StarRocks(_) => Err(left_out("mysql")),
            #[cfg(feature = "postgres")]
            Self::Postgres(address) => server(super::postgres::connect(address, options)?, options),
            #[cfg(not(feature = "postgres"))]
            Self::Postgres(_) => Err(left_out("postgres")),
            #[cfg(feature = "clickhouse")]
            Self::ClickHouseServer(address) => super::clickhouse::connect(address, options),
            #[cfg(not(feature = "clickhouse"))]
            Self::ClickHouseServer(_) => Err(left_out("clickhouse")),
        }
    }
}

#[cfg(any(feature = "mysql", feature = "postgres"))]
fn server<S>(remote: super::remote::Remote<S>, options: &EngineOptions) -> Result<Database, EngineError>
where
    S: super::remote::Server + Send + 'static,
{
    Ok(Database::under(options.resolve_for_server(remote.profile())?, remote))
}

#[cfg(not(all(feature = "clickhouse", feature = "mysql", feature = "postgres", feature = "sqlite")))]
fn left_out(feature: &str) -> EngineError {
    EngineError::Unavailable(format!("this build leaves that engine out: build mvcheck with `--features {feature}`"))
}

impl FromStr for EngineSpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        if let Some((name, release)) = text.split_once('@')
            && installable().contains(&name)
            && !release.is_empty()
        {
            return Ok(Self::Built(Box::new(name.parse()?), release.into()));
        }
        match text.split_once(':') {
            None if text == "sqlite" => Ok(Self::Sqlite),
            None if text == "model" => Ok(Self::Model),
            None if text == "seekdb" => Ok(Self::Seekdb),
            None if text == "turso" => Ok(Self::Turso),
            None if text == "pg_ivm" => Ok(Self::PgIvm),
            None if text == "clickhouse" => Ok(Self::ClickHouse),
            None if text == "presto" => Ok(Self::Presto),
            None if text == "trino" => Ok(Self::Trino),
            None if text == "calcite" => Ok(Self::Calcite),
            Some(("jdbc", _)) => Ok(Self::Jdbc(text.into())),
            Some(("exec", command)) => {
                shlex::split(command).filter(|words| !words.is_empty()).map(Self::Exec).ok_or(SpecError::Command)
            }
            Some(("oceanbase", _)) => text.parse().map(Self::OceanBase),
            Some(("postgres" | "postgresql", _)) => text.parse().map(Self::Postgres),
            Some(("doris", _)) => text.parse().map(Self::Doris),
            Some(("starrocks", _)) => text.parse().map(Self::StarRocks),
            Some(("clickhouse", _)) => text.parse().map(Self::ClickHouseServer),
            // Whatever follows the first word may hold a password.
            _ => Err(SpecError::Unknown(match text.find(|it: char| !it.is_alphanumeric() && !"-_".contains(it)) {
                Some(end) if text[end..].starts_with(':') => format!("{}:…", &text[..end]),
                Some(end) => format!("{}…", &text[..end]),
                None => text.into(),
            })),
        }
    }
}

/// The text parses back to the same engine, less any password.
impl fmt::Display for EngineSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite => f.write_str("sqlite"),
            Self::Model => f.write_str("model"),
            Self::Seekdb => f.write_str("seekdb"),
            Self::Turso => f.write_str("turso"),
            Self::PgIvm => f.write_str("pg_ivm"),
            Self::ClickHouse => f.write_str("clickhouse"),
            Self::Presto => f.write_str("presto"),
            Self::Trino => f.write_str("trino"),
            Self::Calcite => f.write_str("calcite"),
            Self::Jdbc(url) => f.write_str(&mask_passwords(url)),
            Self::Built(engine, release) => write!(f, "{engine}@{release}"),
            Self::Exec(command) => {
                let words = mask_command(command);
                let line = shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str));
                write!(f, "exec:{}", line.unwrap_or_default())
            }
            Self::OceanBase(address)
            | Self::Postgres(address)
            | Self::Doris(address)
            | Self::StarRocks(address)
            | Self::ClickHouseServer(address) => address.fmt(f),
        }
    }
}

impl fmt::Debug for EngineSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_parses_back() {
        for text in [
            "sqlite",
            "model",
            "seekdb",
            "turso",
            "pg_ivm",
            "clickhouse",
            "presto",
            "trino",
            "calcite",
            "jdbc:trino://db.example:8080/hive?user=me",
            "turso@0.8.4",
            "pg_ivm@../my build",
            "exec:python3 'my adapter.py'",
            "oceanbase://root%40tenant@db.example:2881?tls=verify",
            "oceanbase://?socket=/run/sql.sock",
            "postgres://me@db.example/shop",
            "doris://root@db.example:9030",
            "starrocks://db.example?tls=verify",
            "clickhouse://default@db.example:8443",
        ] {
            assert_eq!(text.parse::<EngineSpec>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn passwords_are_never_shown() {
        for text in [
            "oceanbase://root:hunter2@db.example",
            "oceanbase://root:hunter2@?socket=/run/sql.sock",
            "oceanbase://root:hunter2@db.example:port",
            "oceanbase://root:hunter2/x@db.example",
            "oceanbase://root:1?hunter2@db.example",
            "oceanbase://root:1/hunter2@db.example",
            "oceanbase://root:1#hunter2@db.example",
            "oceanbase:root:hunter2@db.example",
            "postgres://me@db.example?password=hunter2",
            "postgres://me@db.example?pasword=hunter2",
            "clickhouse://me:hunter2@db.example",
            "clickhouse://db.example?password=hunter2",
            "mysql://root:hunter2@db.example",
            "jdbc:trino://db.example:8080/hive?user=me&password=hunter2",
            "jdbc:trino://db.example:8080/hive?accessToken=hunter2",
            "jdbc:trino://db.example:8080/hive?SSLKeyStorePassword=hunter2",
            "jdbc:h2:mem:x;PASSWORD=hunter2",
            "jdbc:oracle:thin:me/hunter2@db.example",
            "exec:adapter --url jdbc://me:hunter2@db.example",
            "exec:adapter --password=hunter2",
            "exec:adapter --password hunter2",
            "exec:adapter --db-pass hunter2",
            "exec:adapter 'host=db password = hunter2'",
            "exec:env MYSQL_PWD=hunter2 adapter",
            "exec:sh -c 'adapter --password hunter2'",
            "exec:adapter /usr/bin/mysql -phunter2",
            "exec adapter --password hunter2",
            "host=db.example password=hunter2",
            "password=hunter2 host=::1",
            "postgres//db.example?password=hunter2",
            "postgres//me@db.example?password=hunter2&host=::1",
            "postgres:me:hunter2://db.example",
            "postgres://db.example/shop&password=hunter2",
            "postgres://db.example/shop password=hunter2",
            "postgres://?socket=/run;Password=hunter2",
            "postgres://me:hunter2",
            "postgres://:hunter2",
            "root/hunter2@db.example",
        ] {
            let spec = text.parse::<EngineSpec>();
            let shown = format!("{spec:?} {}", spec.as_ref().map_or_else(ToString::to_string, ToString::to_string));
            assert!(!shown.contains("hunter2"), "{shown}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, hint) in [
            ("seek", "no engine is called `seek`"),
            ("exec:", "needs a command"),
            ("exec:'open", "quotes closed"),
            ("oceanbase://", "a host or `?socket=PATH`"),
            ("postgres://db.example?tls=maybe", "off, require or verify"),
            ("postgres://db.example?tls=off&ca=ca.pem", "`ca` needs `tls=verify`"),
            ("oceanbase://?socket=/run/sql.sock&tls=verify", "TLS needs a host"),
        ] {
            let message = text.parse::<EngineSpec>().unwrap_err().to_string();
            assert!(message.contains(hint), "{text}: {message}");
        }
    }
}

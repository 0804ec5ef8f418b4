//! Signing in to PostgreSQL as libpq would.

use postgres::config::SslMode;
use postgres::{Client, Config, NoTls};

use super::errors::{failure, has_state};
use super::tls;
use crate::engines::address::{Address, Endpoint, Tls};
use crate::engines::remote::Failure;

/// No line of `pg_hba.conf` admits the connection.
const NOT_ADMITTED: &str = "28000";

pub fn config(address: &Address) -> Result<Config, Failure> {
    let mut config: Config = format!("application_name=mvcheck {}", address.client_options).parse().map_err(failure)?;
    match &address.endpoint {
        Endpoint::Host(host) => config.host(host),
        Endpoint::Socket(folder) => config.host_path(folder),
    };
    let port = address.port.unwrap_or(5432);
    let user = address.user.as_deref().unwrap_or("postgres");
    let database = address.database.as_deref().unwrap_or("postgres");
    config.port(port).user(user).dbname(database);
    // The password for the URL's database also serves for the scratch one, whose name no file can know.
    if let Some(password) = address.password("PGPASSWORD").or_else(|| address.filed_password(port, database, user)) {
        config.password(password);
    }
    Ok(config)
}

pub fn connect(mut config: Config, trust: &Tls) -> Result<Client, Failure> {
    let mut attempt = |mode| match mode {
        SslMode::Disable => config.ssl_mode(mode).connect(NoTls).map_err(failure),
        _ => config.ssl_mode(mode).connect(tls::connector(trust).map_err(Failure::Lost)?).map_err(failure),
    };
    let (first, second) = match trust {
        Tls::Off => return attempt(SslMode::Disable),
        Tls::Allow => (SslMode::Disable, SslMode::Require),
        Tls::Prefer => (SslMode::Prefer, SslMode::Disable),
        Tls::Require | Tls::VerifyAuthority(_) | Tls::Verify { .. } => return attempt(SslMode::Require),
    };
    match attempt(first) {
        Err(Failure::Closed(error)) if has_state(&error, NOT_ADMITTED) => match attempt(second) {
            Err(Failure::Lost(_)) => Err(Failure::Closed(error)),
            result => result,
        },
        // The TLS handshake may be what failed.
        Err(lost @ Failure::Lost(_)) if second == SslMode::Disable => attempt(second).map_err(|_| lost),
        result => result,
    }
}

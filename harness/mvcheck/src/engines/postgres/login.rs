//! Signing in to PostgreSQL as libpq would.

use postgres::config::SslMode;
use postgres::{Client, Config, NoTls};

use super::errors::{client_error, has_state};
use super::tls;
use crate::engines::address::{Address, Endpoint, Tls};
use crate::engines::remote::ClientError;

/// No line of `pg_hba.conf` admits the connection.
const REJECTED_BY_HBA: &str = "28000";

pub fn config(address: &Address) -> Result<Config, ClientError> {
    let mut config: Config =
        format!("application_name=mvcheck {}", address.client_options).parse().map_err(client_error)?;
    match &address.endpoint {
        Endpoint::Host(host) => config.host(host),
        Endpoint::Socket(folder) => config.host_path(folder),
    };
    let port = address.port.unwrap_or(5432);
    let user = address.user.as_deref().unwrap_or("postgres");
    let database = address.database.as_deref().unwrap_or("postgres");
    config.port(port).user(user).dbname(database);
    // The password for the URL's database also serves for the scratch one, whose name no file can know.
    if let Some(password) = address.password("PGPASSWORD").or_else(|| address.passfile_password(port, database, user)) {
        config.password(password);
    }
    Ok(config)
}

pub fn connect(mut config: Config, trust: &Tls) -> Result<Client, ClientError> {
    let mut attempt = |mode| match mode {
        SslMode::Disable => config.ssl_mode(mode).connect(NoTls).map_err(client_error),
        _ => config.ssl_mode(mode).connect(tls::connector(trust).map_err(ClientError::Lost)?).map_err(client_error),
    };
    let (first, second) = match trust {
        Tls::Off => return attempt(SslMode::Disable),
        Tls::Allow => (SslMode::Disable, SslMode::Require),
        Tls::Prefer => (SslMode::Prefer, SslMode::Disable),
        Tls::Require | Tls::VerifyAuthority(_) | Tls::Verify { .. } => return attempt(SslMode::Require),
    };
    match attempt(first) {
        Err(ClientError::Closed(error)) if has_state(&error, REJECTED_BY_HBA) => match attempt(second) {
            Err(ClientError::Lost(_)) => Err(ClientError::Closed(error)),
            result => result,
        },
        // The TLS handshake may be what failed.
        Err(lost @ ClientError::Lost(_)) if second == SslMode::Disable => attempt(second).map_err(|_| lost),
        result => result,
    }
}

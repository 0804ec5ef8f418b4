//! Signing in to PostgreSQL as libpq would.

use mvcheck_sql::SqlError;
use postgres::config::SslMode;
use postgres::{Client, Config, NoTls};

use super::errors::{client_error, has_state};
use super::require_auth::Restricted;
use super::tls;
use crate::engines::address::{Address, Endpoint, Method, ServerRole, Tls, TlsMode};
use crate::engines::remote::ClientError;

/// No line of `pg_hba.conf` admits the connection.
const REJECTED_BY_HBA: &str = "28000";

pub fn config(address: &Address) -> Result<Config, ClientError> {
    let mut config: Config =
        format!("application_name=mvcheck {}", address.libpq.client).parse().map_err(client_error)?;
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

pub fn connect(mut config: Config, address: &Address) -> Result<Client, ClientError> {
    if let Some(users) = &address.libpq.server {
        // mvcheck's own settings come last, and so win.
        let options = format!("{users} {}", config.get_options().unwrap_or_default());
        config.options(&options);
    }
    let mut client = match &address.libpq.methods {
        Some(allowed) => connect_restricted(config, &address.tls, allowed)?,
        None => negotiate(config, &address.tls)?,
    };
    if let Some(role) = address.libpq.role {
        expect_role(&mut client, role)?;
    }
    Ok(client)
}

/// Unlike libpq, this does not go on without TLS after a handshake that fails: that would send the password in clear
/// to the very server whose certificate was refused.
fn negotiate(mut config: Config, tls: &Tls) -> Result<Client, ClientError> {
    let mut attempt = |mode| match mode {
        SslMode::Disable => config.ssl_mode(mode).connect(NoTls).map_err(client_error),
        _ => config.ssl_mode(mode).connect(tls::connector(tls).map_err(ClientError::Lost)?).map_err(client_error),
    };
    let (first, second) = match tls.mode {
        TlsMode::Off => return attempt(SslMode::Disable),
        TlsMode::Allow => (SslMode::Disable, SslMode::Require),
        TlsMode::Prefer => (SslMode::Prefer, SslMode::Disable),
        TlsMode::Require => return attempt(SslMode::Require),
    };
    let rejection = match attempt(first) {
        Err(ClientError::Closed(error)) if has_state(&error, REJECTED_BY_HBA) => error,
        result => return result,
    };
    attempt(second).map_err(|error| match error {
        ClientError::Closed(error) if !has_state(&error, REJECTED_BY_HBA) || error == rejection => {
            ClientError::Closed(error)
        }
        error => {
            let message = format!("{}; the second attempt: {error}", rejection.message);
            ClientError::Closed(SqlError { message, ..rejection })
        }
    })
}

/// The server's request can be seen only inside TLS, so every mode insists on it.
fn connect_restricted(mut config: Config, tls: &Tls, allowed: &[Method]) -> Result<Client, ClientError> {
    let connector = Restricted::new(tls::connector(tls).map_err(ClientError::Lost)?, allowed.into());
    config.ssl_mode(SslMode::Require).connect(connector).map_err(|error| match client_error(error) {
        ClientError::Lost(why) if why.contains("does not support TLS") => {
            ClientError::Lost(format!("{why}, and mvcheck can obey `require_auth` or PGREQUIREAUTH only over TLS"))
        }
        error => error,
    })
}

fn expect_role(client: &mut Client, wanted: ServerRole) -> Result<(), ClientError> {
    let row = client.query_one("SELECT pg_catalog.pg_is_in_recovery()", &[]).map_err(client_error)?;
    let role = if row.try_get(0).map_err(client_error)? { ServerRole::Standby } else { ServerRole::Primary };
    if role != wanted {
        return Err(ClientError::Lost(format!("the server is a {role}, and `target_session_attrs` wants a {wanted}")));
    }
    Ok(())
}

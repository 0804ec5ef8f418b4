//! Where a user's server is, and how to sign in to it without ever showing the password.

mod clickhouse;
mod libpq;
mod mysql;
mod option_files;
mod passfile;
mod tls;
mod url;

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

pub(super) use self::libpq::{LibpqOptions, Method, ServerRole};
pub(super) use self::tls::{Authorities, ClientIdentity, Tls, TlsMode, TlsVersion, Trust};
use self::url::UrlParts;
use super::spec_error::{SpecError, invalid};

const PASSWORD_VARIABLE: &str = "MVCHECK_PASSWORD";

/// `scheme://[user[:password]@]host[:port][/database][?option=value&…]`, where the options are
/// `socket`, `tls` (`prefer`, `off`, `require` or `verify`), `ca` and `password`. PostgreSQL also has libpq's.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub(super) endpoint: Endpoint,
    pub(super) port: Option<u16>,
    pub(super) user: Option<String>,
    pub(super) database: Option<String>,
    pub(super) tls: Box<Tls>,
    pub(super) connect_timeout: Option<Duration>,
    pub(super) libpq: Box<LibpqOptions>,
    password: Option<String>,
    passfile: Option<PathBuf>,
    shown: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Endpoint {
    Host(String),
    Socket(String),
}

/// Looks up an environment variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Address {
    /// The URL's password, or else the one in `MVCHECK_PASSWORD` or in the vendor's own variable.
    pub(super) fn password(&self, vendor_variable: &str) -> Option<String> {
        self.password.clone().or_else(|| env::var(PASSWORD_VARIABLE).or_else(|_| env::var(vendor_variable)).ok())
    }

    /// What to tell a user whose server could not be reached.
    pub(super) fn unreachable(&self, cause: &dyn fmt::Display) -> String {
        let encryption = match self.tls.mode {
            TlsMode::Allow | TlsMode::Prefer => "; `?tls=off` turns TLS off",
            TlsMode::Off | TlsMode::Require => "",
        };
        format!(
            "cannot connect to {self}: {cause}\nCheck that the server is running and that the URL is right. \
             The password comes from the URL or from {PASSWORD_VARIABLE}{encryption}."
        )
    }

    fn read(text: &str, environment: Environment) -> Result<Self, SpecError> {
        let parts = UrlParts::split(text)?;
        match parts.scheme.as_str() {
            "postgres" | "postgresql" => libpq::address(parts, environment),
            "clickhouse" => clickhouse::address(parts),
            _ => mysql::address(parts, environment),
        }
    }

    fn new(parts: &mut UrlParts, socket: Option<String>, tls: Tls) -> Result<Self, SpecError> {
        let endpoint = match (socket, parts.host.take()) {
            (Some(socket), _) => Endpoint::Socket(socket),
            (None, Some(host)) => Endpoint::Host(host),
            (None, None) => return Err(invalid("it needs a host or `?socket=PATH`")),
        };
        Ok(Self {
            endpoint,
            port: parts.port,
            user: parts.user.take(),
            database: parts.database.take(),
            tls: tls.into(),
            connect_timeout: None,
            libpq: Box::default(),
            password: parts.take("password").or(parts.password.take()),
            passfile: None,
            shown: parts.shown.clone(),
        })
    }
}

impl FromStr for Address {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        Self::read(text, &variable)
    }
}

/// A value that is not UTF-8 still counts as set, so that it fails rather than goes unseen.
fn variable(name: &str) -> Option<String> {
    // Without HOME the vendors' clients ask the user database, and find their files all the same.
    let value = if name == "HOME" { env::home_dir()?.into() } else { env::var_os(name)? };
    (!value.is_empty()).then(|| value.to_string_lossy().into_owned())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An address, read with these variables and no others.
    pub fn read(text: &str, variables: &[(&str, &str)]) -> Result<Address, SpecError> {
        Address::read(text, &|name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into()))
    }

    #[test]
    fn every_part_is_read() {
        let address: Address = "oceanbase://app@tenant:p%2F:s@s@[::1]:2883/shop?ca=my%20ca.pem".parse().unwrap();
        assert_eq!(address.user.as_deref(), Some("app@tenant"));
        assert_eq!(address.password.as_deref(), Some("p/:s@s"));
        assert_eq!((address.endpoint, address.port), (Endpoint::Host("::1".into()), Some(2883)));
        assert_eq!(address.database.as_deref(), Some("shop"));
        assert_eq!(address.tls.trust.unwrap().authorities, Authorities::PublicAnd(Some("my ca.pem".into())));
    }
}

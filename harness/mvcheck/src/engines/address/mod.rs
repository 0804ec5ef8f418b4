//! Where a user's server is, and how to sign in to it without ever showing the password.

mod libpq;
mod passfile;
mod url;

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use self::url::Parts;
use super::spec_error::{SpecError, invalid};

const PASSWORD_VARIABLE: &str = "MVCHECK_PASSWORD";

/// `scheme://[user[:password]@]host[:port][/database][?option=value&…]`, where the options are
/// `socket`, `tls` (`off`, `require` or `verify`), `ca` and `password`. PostgreSQL also has libpq's.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub(super) endpoint: Endpoint,
    pub(super) port: Option<u16>,
    pub(super) user: Option<String>,
    pub(super) database: Option<String>,
    pub(super) tls: Tls,
    pub(super) connect_timeout: Option<Duration>,
    /// The options that PostgreSQL's client library reads for itself, as `key='value'`.
    pub(super) client_options: String,
    password: Option<String>,
    passfile: Option<PathBuf>,
    shown: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Endpoint {
    Host(String),
    Socket(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Tls {
    Off,
    /// Encrypts only if the server insists.
    Allow,
    /// Encrypts if the server can.
    Prefer,
    /// Encrypts, and takes any certificate.
    Require,
    /// Also checks that this authority signed the certificate, for whatever host.
    VerifyAuthority(PathBuf),
    /// Checks the certificate and the host's name, against the public authorities and this one.
    Verify {
        authority: Option<PathBuf>,
    },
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
        format!(
            "cannot connect to {self}: {cause}\nCheck that the server is running and that the URL is right. \
             The password comes from the URL or from {PASSWORD_VARIABLE}; `?tls=verify` or `?tls=require` turns TLS on."
        )
    }

    fn read(text: &str, environment: Environment) -> Result<Self, SpecError> {
        let mut parts = Parts::split(text)?;
        let address = match parts.scheme.as_str() {
            "postgres" | "postgresql" => libpq::address(&mut parts, environment)?,
            _ => {
                let tls = tls(parts.take(&["tls", "sslmode"]), parts.take(&["ca", "sslrootcert"]))?;
                Self::new(&mut parts, tls)?
            }
        };
        if !parts.options.is_empty() {
            return Err(invalid(
                "the options are socket, tls, ca and password, and for PostgreSQL the common ones of libpq",
            ));
        }
        Ok(address)
    }

    fn new(parts: &mut Parts, tls: Tls) -> Result<Self, SpecError> {
        let endpoint = match (parts.take(&["socket"]), parts.host.take()) {
            (Some(_), _) if tls != Tls::Off => return Err(invalid("TLS needs a host, not a socket")),
            (Some(socket), _) => Endpoint::Socket(socket),
            (None, Some(host)) => Endpoint::Host(host),
            (None, None) => return Err(invalid("it needs a host or `?socket=PATH`")),
        };
        Ok(Self {
            endpoint,
            port: parts.port,
            user: parts.user.take(),
            database: parts.database.take(),
            tls,
            connect_timeout: None,
            client_options: String::new(),
            password: parts.take(&["password"]).or(parts.password.take()),
            passfile: None,
            shown: parts.shown.clone(),
        })
    }
}

/// The modes that every server has.
fn tls(mode: Option<String>, authority: Option<String>) -> Result<Tls, SpecError> {
    match (mode.as_deref(), authority) {
        (None | Some("off" | "disable"), None) => Ok(Tls::Off),
        (Some("require"), None) => Ok(Tls::Require),
        (None | Some("verify" | "verify-full"), authority) => Ok(Tls::Verify { authority: authority.map(Into::into) }),
        (Some("off" | "disable" | "require"), Some(_)) => Err(invalid("`ca` needs `tls=verify`")),
        (Some(_), _) => Err(invalid("`tls` is off, require or verify")),
    }
}

impl FromStr for Address {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        Self::read(text, &|name| env::var(name).ok().filter(|value| !value.is_empty()))
    }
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

    #[test]
    fn every_part_is_read() {
        let address: Address = "oceanbase://app@tenant:p%2F:s@s@[::1]:2883/shop?ca=my%20ca.pem".parse().unwrap();
        assert_eq!(address.user.as_deref(), Some("app@tenant"));
        assert_eq!(address.password.as_deref(), Some("p/:s@s"));
        assert_eq!((address.endpoint, address.port), (Endpoint::Host("::1".into()), Some(2883)));
        assert_eq!(address.database.as_deref(), Some("shop"));
        assert_eq!(address.tls, Tls::Verify { authority: Some("my ca.pem".into()) });
    }
}

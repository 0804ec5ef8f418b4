//! Where a user's server is, and how to sign in to it without ever showing the password.

use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fmt};

use percent_encoding::percent_decode_str;
use url::Url;

use super::SpecError;

const PASSWORD_VARIABLE: &str = "MVCHECK_PASSWORD";

/// `scheme://[user[:password]@]host[:port][/database][?option=value&…]`, where the options are
/// `socket`, `tls` (`off`, `require` or `verify`), `ca` and `password`.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub(super) endpoint: Endpoint,
    pub(super) port: Option<u16>,
    pub(super) user: Option<String>,
    pub(super) database: Option<String>,
    pub(super) tls: Tls,
    password: Option<String>,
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
    /// Encrypts, and takes any certificate.
    Require,
    /// Also checks the certificate and the host's name, against the public authorities and this one.
    Verify {
        authority: Option<PathBuf>,
    },
}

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
}

impl FromStr for Address {
    type Err = SpecError;

    /// No error quotes the text: a password with a stray `/` or `?` could be in any part of it.
    fn from_str(text: &str) -> Result<Self, SpecError> {
        let invalid = |why: &str| SpecError::Url(why.into());
        let (scheme, rest) = text.split_once("://").ok_or_else(|| invalid("it needs `://` after the scheme"))?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if tail.contains(['@', '#']) {
            return Err(invalid("write `/`, `?`, `#` and `@` in a name or password as %2F, %3F, %23 and %40"));
        }
        // A socket's URL has a user and no host, which the URL standard does not allow.
        let (credentials, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) =
            credentials.split_once(':').map_or((credentials, None), |(user, rest)| (user, Some(rest)));
        let url = Url::parse(&format!("{scheme}://{host}{tail}")).map_err(|error| invalid(&error.to_string()))?;

        let mut password = password.map(decoded);
        let (mut socket, mut mode, mut authority) = (None, None, None);
        let mut shown_options = Vec::new();
        for option in url.query().unwrap_or_default().split('&').filter(|option| !option.is_empty()) {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            let slot = match key {
                "socket" => &mut socket,
                "tls" | "sslmode" => &mut mode,
                "ca" | "sslrootcert" => &mut authority,
                "password" => &mut password,
                _ => return Err(invalid("the options are socket, tls, ca and password")),
            };
            *slot = Some(decoded(value));
            shown_options.extend((key != "password").then_some(option));
        }
        let tls = match (mode.as_deref(), authority) {
            (None | Some("off" | "disable"), None) => Tls::Off,
            (Some("require"), None) => Tls::Require,
            (None | Some("verify" | "verify-full"), authority) => Tls::Verify { authority: authority.map(Into::into) },
            (Some("off" | "disable" | "require"), Some(_)) => {
                return Err(invalid("`ca` needs `tls=verify`"));
            }
            (Some(_), _) => return Err(invalid("`tls` is off, require or verify")),
        };
        let endpoint = match (socket, url.host_str()) {
            (Some(_), _) if tls != Tls::Off => {
                return Err(invalid("TLS needs a host, not a socket"));
            }
            (Some(socket), _) => Endpoint::Socket(socket),
            (None, Some(host)) => Endpoint::Host(host.trim_matches(['[', ']']).into()),
            (None, None) => return Err(invalid("it needs a host or `?socket=PATH`")),
        };

        let at = if user.is_empty() { "" } else { "@" };
        let mark = if shown_options.is_empty() { "" } else { "?" };
        let named = |part: &str| (!part.is_empty()).then(|| decoded(part));
        Ok(Self {
            endpoint,
            port: url.port(),
            user: named(user),
            database: named(url.path().trim_start_matches('/')),
            tls,
            password,
            shown: format!("{scheme}://{user}{at}{host}{}{mark}{}", url.path(), shown_options.join("&")),
        })
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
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

/// A command line with `***` for what looks like a password: `://user:…@`, `password=…` and `--password …`.
pub(super) fn without_passwords(words: &[String]) -> Vec<String> {
    let hide = |(index, word): (usize, &String)| {
        if index > 0 && words[index - 1] == "--password" {
            return "***".into();
        }
        let mut word = word.clone();
        if let Some(start) = word.to_ascii_lowercase().find("password=") {
            word.replace_range(start + "password=".len().., "***");
        }
        let in_url = word.find("://").and_then(|scheme| {
            let start = scheme + 3 + word[scheme + 3..].find(':')? + 1;
            Some(start..start + word[start..].rfind('@')?)
        });
        if let Some(password) = in_url {
            word.replace_range(password, "***");
        }
        word
    };
    words.iter().enumerate().map(hide).collect()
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

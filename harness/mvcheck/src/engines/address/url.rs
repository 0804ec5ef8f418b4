//! Splitting a server's URL into its parts.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::engines::spec_error::{SpecError, invalid};

const SECRET_OPTIONS: [&str; 2] = ["password", "sslpassword"];

/// Each part is decoded, and is `None` if it was empty.
pub struct UrlParts {
    pub scheme: String,
    pub user: Option<String>,
    pub password: Option<String>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub database: Option<String>,
    /// Those that have not been taken yet.
    pub options: Vec<(String, String)>,
    /// The URL less its password.
    pub shown: String,
}

impl UrlParts {
    pub fn split(text: &str) -> Result<Self, SpecError> {
        let (scheme, rest) = text.split_once("://").ok_or_else(|| invalid("it needs `://` after the scheme"))?;
        if scheme.contains(':') {
            return Err(invalid("it needs `://` after the scheme"));
        }
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if tail.contains(['@', '#']) {
            return Err(invalid("write `/`, `?`, `#` and `@` in a name or password as %2F, %3F, %23 and %40"));
        }
        // A socket's URL can have a user or a port and no host, which the URL standard does not allow.
        let (credentials, place) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) =
            credentials.split_once(':').map_or((credentials, None), |(user, rest)| (user, Some(rest)));
        let has_only_port = place.starts_with(':');
        let filler = if has_only_port { "none" } else { "" };
        let url = Url::parse(&format!("{scheme}://{filler}{place}{tail}")).map_err(|why| invalid(&why.to_string()))?;

        let mut options = Vec::new();
        let mut shown_options = Vec::new();
        for option in url.query().unwrap_or_default().split('&').filter(|option| !option.is_empty()) {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            options.push((key.to_owned(), decoded(value)));
            if !SECRET_OPTIONS.contains(&key) {
                shown_options.push(option);
            }
        }
        let at = if user.is_empty() { "" } else { "@" };
        let mark = if shown_options.is_empty() { "" } else { "?" };
        let shown = format!("{scheme}://{user}{at}{place}{}{mark}{}", url.path(), shown_options.join("&"));
        // After a wrong separator the password is part of a name, which the server's own errors would quote.
        if decoded(&shown).to_lowercase().contains("password=") {
            return Err(invalid("write the password as `user:password@`, `?password=` or `&password=`"));
        }

        let named = |part: &str| (!part.is_empty()).then(|| decoded(part));
        let host = url.host_str().filter(|_| !has_only_port).unwrap_or_default();
        Ok(Self {
            scheme: scheme.into(),
            user: named(user),
            password: password.map(decoded),
            host: named(host.trim_matches(['[', ']'])),
            port: url.port(),
            database: named(url.path().trim_start_matches('/')),
            options,
            shown,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.iter().any(|(key, _)| key == name)
    }

    /// Removes an option, and gives its last value.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let taken = self.options.extract_if(.., |(key, _)| key == name);
        taken.last().map(|(_, value)| value)
    }

    /// The same for an option with several names. Given under two, the weaker value could win unseen.
    pub fn take_one_of(&mut self, names: &[&str]) -> Result<Option<String>, SpecError> {
        let mut given: Vec<_> = names.iter().filter_map(|name| Some((name, self.take(name)?))).collect();
        if let [(first, _), (second, _), ..] = given[..] {
            return Err(invalid(&format!("`{first}` and `{second}` are one option, so give only one")));
        }
        Ok(given.pop().map(|(_, value)| value))
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

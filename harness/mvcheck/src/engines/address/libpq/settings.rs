//! Where libpq finds a setting: in the URL, else in a variable, else in a file of the home folder.

use std::path::{Path, PathBuf};

use crate::engines::address::Environment;
use crate::engines::address::url::UrlParts;

/// Each option that has a variable.
const VARIABLES: [(&str, &str); 29] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("user", "PGUSER"),
];

pub struct LibpqSettings<'a> {
    pub parts: UrlParts,
    environment: Environment<'a>,
}

impl<'a> LibpqSettings<'a> {
    pub fn new(parts: UrlParts, environment: Environment<'a>) -> Self {
        Self { parts, environment }
    }

    /// Removes an option from the URL, and gives its value or else its variable's.
    pub fn take(&mut self, option: &str) -> Option<String> {
        self.take_or(option, None)
    }

    /// The same for an option that another part of the URL can also give. An empty one hides its variable.
    pub fn take_or(&mut self, option: &str, part: Option<String>) -> Option<String> {
        let value = self.parts.take(option).or(part).or_else(|| self.variable(option));
        value.filter(|value| !value.is_empty())
    }

    pub fn variable(&self, option: &str) -> Option<String> {
        (self.environment)(variable_of(option)?)
    }

    pub fn in_home(&self, name: &str) -> Option<PathBuf> {
        Some(Path::new(&(self.environment)("HOME")?).join(name))
    }

    /// A file of `~/.postgresql`, if it is there.
    pub fn default_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.in_home(".postgresql")?.join(name)).filter(|path| path.exists())
    }
}

fn variable_of(option: &str) -> Option<&'static str> {
    VARIABLES.iter().find(|(name, _)| *name == option).map(|(_, variable)| *variable)
}

/// An option and its variable, for a message.
pub fn named(option: &str) -> String {
    match variable_of(option) {
        Some(variable) => format!("`{option}` or {variable}"),
        None => format!("`{option}`"),
    }
}

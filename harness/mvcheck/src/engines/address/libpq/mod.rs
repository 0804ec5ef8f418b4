//! What libpq adds to an address: more options, and environment variables for what the URL leaves out.
//!
//! The client library's own parser reads no variable, and lacks most options that harden a login.

mod methods;
mod settings;
mod tls;
mod unsupported;

use std::time::Duration;

pub use self::methods::Method;
use self::settings::LibpqSettings;
use super::url::UrlParts;
use super::{Address, Environment, TlsMode};
use crate::engines::spec_error::{SpecError, invalid};

/// What only PostgreSQL's login has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LibpqOptions {
    /// The options that the client library reads for itself, as `key='value'`.
    pub client: String,
    /// Settings for the server, as `-c name=value`.
    pub server: Option<String>,
    /// The only ways in which the server may authenticate the user.
    pub methods: Option<Vec<Method>>,
    pub role: Option<ServerRole>,
}

/// What the server must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ServerRole {
    Primary,
    Standby,
}

/// The client library reads these as libpq does.
const CLIENT_OPTIONS: [&str; 8] = [
    "application_name",
    "channel_binding",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "tcp_user_timeout",
];

impl LibpqOptions {
    fn pass_on(&mut self, key: &str, value: &str) {
        let value = value.replace('\\', r"\\").replace('\'', r"\'");
        self.client += &format!("{key}='{value}' ");
    }
}

pub fn address(parts: UrlParts, environment: Environment) -> Result<Address, SpecError> {
    let mut settings = LibpqSettings::new(parts, environment);
    let user = settings.parts.user.take();
    settings.parts.user = settings.take_or("user", user);
    let database = settings.parts.database.take();
    settings.parts.database = settings.take_or("dbname", database);
    let port = settings.parts.port.map(|port| port.to_string());
    let port = settings.take_or("port", port).map(|port| port.parse());
    settings.parts.port = port.transpose().map_err(|_| invalid("`port` or PGPORT is not a port"))?;

    let mut options = LibpqOptions::default();
    let socket = place(&mut settings, &mut options)?;
    unsupported::refuse(&mut settings, socket.is_some())?;
    let tls = tls::read(&mut settings, socket.is_some())?;
    read_negotiation(&mut settings, &mut options, tls.mode, socket.is_some())?;
    options.methods = settings.take("require_auth").map(|list| methods::allowed(&list)).transpose()?;
    if options.methods.is_some() && tls.mode == TlsMode::Off {
        return Err(invalid("mvcheck can obey `require_auth` or PGREQUIREAUTH only over TLS"));
    }
    read_session(&mut settings, &mut options)?;

    let mut address = Address::new(&mut settings.parts, socket, tls)?;
    *address.libpq = options;
    if let Some(seconds) = settings.take("connect_timeout") {
        let seconds: i32 = seconds.parse().map_err(|_| invalid("`connect_timeout` is a number of seconds"))?;
        address.connect_timeout = (seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs().into()));
    }
    address.passfile = settings.take("passfile").map(Into::into).or_else(|| settings.in_home(".pgpass"));
    if !settings.parts.options.is_empty() {
        return Err(invalid("the options are socket, tls, ca and those of libpq"));
    }
    Ok(address)
}

/// Settles the host, and gives the socket's folder if there is one.
fn place(settings: &mut LibpqSettings, options: &mut LibpqOptions) -> Result<Option<String>, SpecError> {
    let host = settings.parts.host.take();
    let mut host = settings.take_or("host", host);
    let numeric = settings.take("hostaddr");
    if let Some(folder) = settings.parts.take("socket") {
        return Ok(Some(folder));
    }
    let folder = host.take_if(|host| host.starts_with('/'));
    if host.iter().chain(&numeric).any(|host| host.contains(',')) {
        return Err(invalid("it names several hosts, and mvcheck tests one"));
    }
    settings.parts.host = host.or(numeric.clone());
    let Some(numeric) = numeric else { return Ok(folder) };
    options.pass_on("hostaddr", &numeric);
    Ok(None)
}

fn read_negotiation(
    settings: &mut LibpqSettings,
    options: &mut LibpqOptions,
    mode: TlsMode,
    is_socket: bool,
) -> Result<(), SpecError> {
    match settings.take("sslnegotiation").as_deref() {
        None | Some("postgres") => {}
        Some("direct") if is_socket => {}
        Some("direct") if mode == TlsMode::Require => options.pass_on("sslnegotiation", "direct"),
        Some("direct") => return Err(invalid("`sslnegotiation=direct` needs `sslmode=require` or stronger")),
        Some(_) => return Err(invalid("`sslnegotiation` or PGSSLNEGOTIATION is postgres or direct")),
    }
    Ok(())
}

fn read_session(settings: &mut LibpqSettings, options: &mut LibpqOptions) -> Result<(), SpecError> {
    // Of two values for one key, the client library takes the later.
    if let Some(name) = settings.take("fallback_application_name") {
        options.pass_on("application_name", &name);
    }
    for key in CLIENT_OPTIONS {
        if let Some(value) = settings.take(key) {
            options.pass_on(key, &value);
        }
    }
    if let Some(count) = settings.take("keepalives_count") {
        options.pass_on("keepalives_retries", &count);
    }
    options.server = settings.take("options");
    match settings.take("target_session_attrs").as_deref() {
        // With one host, there is no other to prefer.
        None | Some("any" | "prefer-standby") => {}
        Some(access @ ("read-write" | "read-only")) => options.pass_on("target_session_attrs", access),
        Some("primary") => options.role = Some(ServerRole::Primary),
        Some("standby") => options.role = Some(ServerRole::Standby),
        Some(_) => {
            return Err(invalid(
                "`target_session_attrs` is any, read-write, read-only, primary, standby or prefer-standby",
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::tests::read;
    use super::super::{Endpoint, TlsMode};
    use super::*;

    #[test]
    fn a_socket_has_many_spellings() {
        for text in [
            "postgres://me@localhost:5433/shop?socket=/run/pg",
            "postgres://me@:5433/shop?socket=/run/pg",
            "postgres://me@%2Frun%2Fpg:5433/shop",
            "postgresql:///?host=/run/pg&port=5433&user=me&dbname=shop&sslmode=verify-ca",
        ] {
            let address = read(text, &[]).unwrap();
            assert_eq!(address.to_string(), text);
            assert_eq!((address.user.as_deref(), address.database.as_deref()), (Some("me"), Some("shop")), "{text}");
            assert_eq!(
                (address.endpoint, address.port, address.tls.mode),
                (Endpoint::Socket("/run/pg".into()), Some(5433), TlsMode::Off)
            );
        }
    }

    #[test]
    fn variables_fill_only_what_the_url_leaves_out() {
        let variables =
            [("PGHOST", "far"), ("PGPORT", "1"), ("PGUSER", "ann"), ("PGDATABASE", "a"), ("PGSSLMODE", "allow")];
        let summary = |text| {
            let it = read(text, &variables).unwrap();
            format!(
                "{:?} {} {} {} {:?}",
                it.endpoint,
                it.port.unwrap(),
                it.user.unwrap(),
                it.database.unwrap(),
                it.tls.mode
            )
        };
        assert_eq!(summary("postgres://"), r#"Host("far") 1 ann a Allow"#);
        assert_eq!(summary("postgres://me@near:2/b?tls=off"), r#"Host("near") 2 me b Off"#);
        assert_eq!(summary("postgres://?socket=/run"), r#"Socket("/run") 1 ann a Off"#);
        assert_eq!(summary("postgres://?ca=x"), r#"Host("far") 1 ann a Require"#);
        assert_eq!(read("oceanbase://near?tls=off", &variables).unwrap().user, None);
    }

    #[test]
    fn the_client_library_gets_its_own_names() {
        let text = "postgres://db?keepalives_count=3&target_session_attrs=primary&fallback_application_name=it's";
        let options = read(text, &[("PGCHANNELBINDING", "require"), ("PGOPTIONS", "-c role=ann")]).unwrap().libpq;
        assert_eq!(options.client, r"application_name='it\'s' channel_binding='require' keepalives_retries='3' ");
        assert_eq!(options.server.as_deref(), Some("-c role=ann"));
        assert_eq!(options.role, Some(ServerRole::Primary));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, hint) in [
            ("postgres://", "a host or `?socket=PATH`"),
            ("postgres://a,b", "several hosts"),
            ("postgres://db?port=x", "not a port"),
            ("postgres://db?sslmode=verify-ca", "sslrootcert=FILE"),
            ("postgres://db?sslmode=maybe", "allow, prefer"),
            ("postgres://db?target_session_attrs=best", "read-write"),
            ("postgres://db?sslnegotiation=direct", "needs `sslmode=require`"),
            ("postgres://db?require_auth=md5&sslmode=disable", "only over TLS"),
            ("postgres://db?sslmod=require", "the options are"),
            ("postgres://db?connect_timeout=soon", "number of seconds"),
            ("oceanbase://db?tls=off&connect_timeout=1", "the options are"),
        ] {
            let message = read(text, &[]).unwrap_err().to_string();
            assert!(message.contains(hint), "{text}: {message}");
        }
    }
}

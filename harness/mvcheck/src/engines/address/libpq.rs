//! What libpq adds to an address: more options, and environment variables for what the URL leaves out.
//!
//! The client library's own parser reads no variable, and lacks three of the six values of `sslmode`.

use std::path::Path;
use std::time::Duration;

use super::url::Parts;
use super::{Address, Environment, Tls};
use crate::engines::spec_error::{SpecError, invalid};

const CLIENT_OPTIONS: [&str; 9] = [
    "application_name",
    "channel_binding",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "sslnegotiation",
    "target_session_attrs",
    "tcp_user_timeout",
];

pub fn address(parts: &mut Parts, environment: Environment) -> Result<Address, SpecError> {
    parts.user = parts.take(&["user"]).or(parts.user.take()).or_else(|| environment("PGUSER"));
    parts.database = parts.take(&["dbname"]).or(parts.database.take()).or_else(|| environment("PGDATABASE"));
    let port = parts.take(&["port"]).or(parts.port.map(|port| port.to_string())).or_else(|| environment("PGPORT"));
    parts.port = port.map(|port| port.parse()).transpose().map_err(|_| invalid("`port` or PGPORT is not a port"))?;

    parts.host = parts.take(&["host"]).or(parts.host.take()).or_else(|| environment("PGHOST"));
    let socket = parts.take(&["socket"]).or_else(|| parts.host.take_if(|host| host.starts_with('/')));
    if socket.is_none() && parts.host.as_ref().is_some_and(|host| host.contains(',')) {
        return Err(invalid("it names several hosts, and mvcheck tests one"));
    }
    let tls = tls(parts, socket.is_some(), environment)?;
    if let Some(folder) = socket {
        parts.options.push(("socket".into(), folder));
    }

    let mut address = Address::new(parts, tls)?;
    if let Some(seconds) = parts.take(&["connect_timeout"]).or_else(|| environment("PGCONNECT_TIMEOUT")) {
        let seconds: i32 = seconds.parse().map_err(|_| invalid("`connect_timeout` is a number of seconds"))?;
        address.connect_timeout = (seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs().into()));
    }
    let passfile = parts.take(&["passfile"]).or_else(|| environment("PGPASSFILE"));
    address.passfile = passfile.or_else(|| Some(environment("HOME")? + "/.pgpass")).map(Into::into);
    for key in CLIENT_OPTIONS {
        if let Some(value) = parts.take(&[key]) {
            address.client_options += &format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        }
    }
    Ok(address)
}

fn tls(parts: &mut Parts, is_socket: bool, environment: Environment) -> Result<Tls, SpecError> {
    let (own_mode, mode) = (parts.take(&["tls"]), parts.take(&["sslmode"]));
    let authority = parts.take(&["ca", "sslrootcert"]);
    if own_mode.is_some() {
        return super::tls(own_mode, authority);
    }
    // An authority in the URL asks for the full check, whatever the environment says.
    let implied = if authority.is_some() { Some("verify-full".into()) } else { environment("PGSSLMODE") };
    let mode = mode.or(implied);
    let in_home = || Some(environment("HOME")? + "/.postgresql/root.crt").filter(|path| Path::new(path).is_file());
    let trusted = authority.clone().or_else(|| environment("PGSSLROOTCERT")).or_else(in_home);
    // `system` stands for the public authorities.
    let trusted = trusted.filter(|path| path != "system").map(Into::into);
    let tls = match mode.as_deref() {
        None | Some("disable" | "off") => Tls::Off,
        Some("allow") => Tls::Allow,
        Some("prefer") => Tls::Prefer,
        Some("require") if authority.is_none() => Tls::Require,
        Some("require" | "verify-ca") if is_socket => Tls::Off,
        Some("require" | "verify-ca") => {
            Tls::VerifyAuthority(trusted.ok_or_else(|| invalid("this `sslmode` needs `sslrootcert=FILE`"))?)
        }
        Some("verify-full" | "verify") => Tls::Verify { authority: trusted },
        Some(_) => {
            return Err(invalid("`sslmode` or PGSSLMODE is disable, allow, prefer, require, verify-ca or verify-full"));
        }
    };
    // As in libpq, `sslmode` is only about TCP.
    Ok(if is_socket { Tls::Off } else { tls })
}

#[cfg(test)]
mod tests {
    use super::super::Endpoint;
    use super::*;

    fn read(text: &str, variables: &[(&str, &str)]) -> Result<Address, SpecError> {
        Address::read(text, &|name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into()))
    }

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
                (address.endpoint, address.port, address.tls),
                (Endpoint::Socket("/run/pg".into()), Some(5433), Tls::Off)
            );
        }
    }

    #[test]
    fn variables_fill_only_what_the_url_leaves_out() {
        let variables =
            [("PGHOST", "far"), ("PGPORT", "1"), ("PGUSER", "ann"), ("PGDATABASE", "a"), ("PGSSLMODE", "prefer")];
        let summary = |text| {
            let it = read(text, &variables).unwrap();
            format!("{:?} {} {} {} {:?}", it.endpoint, it.port.unwrap(), it.user.unwrap(), it.database.unwrap(), it.tls)
        };
        assert_eq!(summary("postgres://"), r#"Host("far") 1 ann a Prefer"#);
        assert_eq!(summary("postgres://me@near:2/b?tls=off"), r#"Host("near") 2 me b Off"#);
        assert_eq!(summary("postgres://?socket=/run"), r#"Socket("/run") 1 ann a Off"#);
        assert_eq!(summary("postgres://?ca=x"), r#"Host("far") 1 ann a Verify { authority: Some("x") }"#);
        assert_eq!(read("oceanbase://near", &variables).unwrap().user, None);
    }

    #[test]
    fn every_sslmode_is_read() {
        for (options, tls) in [
            ("", Tls::Off),
            ("sslmode=disable", Tls::Off),
            ("sslmode=allow", Tls::Allow),
            ("sslmode=prefer", Tls::Prefer),
            ("sslmode=require", Tls::Require),
            ("sslmode=require&sslrootcert=x", Tls::VerifyAuthority("x".into())),
            ("sslmode=verify-ca&sslrootcert=x", Tls::VerifyAuthority("x".into())),
            ("sslmode=verify-full&sslrootcert=system", Tls::Verify { authority: None }),
        ] {
            assert_eq!(read(&format!("postgres://db?{options}"), &[]).unwrap().tls, tls, "{options}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, hint) in [
            ("postgres://", "a host or `?socket=PATH`"),
            ("postgres://a,b", "several hosts"),
            ("postgres://db?port=x", "not a port"),
            ("postgres://db?sslmode=verify-ca", "sslrootcert=FILE"),
            ("postgres://db?sslmode=maybe", "allow, prefer"),
            ("postgres://db?connect_timeout=soon", "number of seconds"),
            ("oceanbase://db?connect_timeout=1", "the options are"),
        ] {
            let message = read(text, &[]).unwrap_err().to_string();
            assert!(message.contains(hint), "{text}: {message}");
        }
    }
}

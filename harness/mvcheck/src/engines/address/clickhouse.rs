//! The address of ClickHouse's HTTP interface. A port there has TLS or has none, so nothing can be negotiated.

use super::url::UrlParts;
use super::{Address, Authorities, Tls, TlsMode, Trust};
use crate::engines::spec_error::{SpecError, invalid};

const HTTP_PORT: u16 = 8123;
/// ClickHouse's own, and then the web's.
const HTTPS_PORTS: [u16; 2] = [8443, 443];

pub fn address(mut parts: UrlParts) -> Result<Address, SpecError> {
    let mode = parts.take_one_of(&["tls", "sslmode"])?;
    let authority = parts.take_one_of(&["ca", "sslrootcert"])?;
    let is_secure = authority.is_some() || parts.port.is_some_and(|port| HTTPS_PORTS.contains(&port));
    let implied = if is_secure { "verify" } else { "off" };
    let tls = match mode.as_deref().unwrap_or(implied).to_lowercase().as_str() {
        "verify" | "verify-full" => {
            let authorities = Authorities::PublicAnd(authority.map(Into::into));
            let trust = Trust { authorities, checks_host: true, revocations: Vec::new() };
            Tls { trust: Some(trust), ..Tls::new(TlsMode::Require) }
        }
        _ if authority.is_some() => return Err(invalid("`ca` needs `tls=verify`")),
        "off" | "disable" => Tls::new(TlsMode::Off),
        "require" => Tls::new(TlsMode::Require),
        _ => return Err(invalid("`tls` is off, require or verify, since HTTP cannot negotiate it")),
    };
    if parts.host.is_none() {
        return Err(invalid("it needs a host"));
    }
    if parts.database.is_some() {
        return Err(invalid("leave out the database, since mvcheck makes its own"));
    }
    parts.port.get_or_insert(if tls.mode == TlsMode::Off { HTTP_PORT } else { HTTPS_PORTS[0] });
    let address = Address::new(&mut parts, None, tls)?;
    if !parts.options.is_empty() {
        return Err(invalid("the options are tls, ca and password"));
    }
    Ok(address)
}

#[cfg(test)]
mod tests {
    use super::super::tests::read;
    use super::*;

    #[test]
    fn the_port_and_tls_follow_from_each_other() {
        for (rest, port, mode, is_checked) in [
            ("", 8123, TlsMode::Off, false),
            (":8443", 8443, TlsMode::Require, true),
            (":443?tls=off", 443, TlsMode::Off, false),
            ("?tls=require", 8443, TlsMode::Require, false),
            (":1234?ca=x", 1234, TlsMode::Require, true),
        ] {
            let Address { port: found, tls, .. } = read(&format!("clickhouse://db{rest}"), &[]).unwrap();
            assert_eq!((found, tls.mode, tls.trust.is_some()), (Some(port), mode, is_checked), "{rest}");
        }
    }

    #[test]
    fn what_cannot_be_obeyed_is_refused() {
        for (rest, hint) in [
            ("db?tls=prefer", "cannot negotiate"),
            ("db?tls=require&ca=x", "`ca` needs `tls=verify`"),
            ("db?secure=true", "the options are"),
            ("db/shop", "makes its own"),
            ("?socket=/run/x", "needs a host"),
        ] {
            let message = read(&format!("clickhouse://{rest}"), &[]).unwrap_err().to_string();
            assert!(message.contains(hint), "{rest}: {message}");
        }
    }
}

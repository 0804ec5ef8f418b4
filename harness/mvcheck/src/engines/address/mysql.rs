//! The address of a server of MySQL's family. As in the `mysql` client, TLS is used if the server offers it.

use super::option_files::{self, HARDENING_OPTIONS};
use super::url::UrlParts;
use super::{Address, Authorities, Environment, Tls, TlsMode, Trust};
use crate::engines::spec_error::{SpecError, invalid};

pub fn address(mut parts: UrlParts, environment: Environment) -> Result<Address, SpecError> {
    let socket = parts.take("socket");
    let mode = parts.take_one_of(&["tls", "sslmode", "ssl-mode"])?;
    let authority = parts.take_one_of(&["ca", "sslrootcert"])?;
    if let Some(option) = HARDENING_OPTIONS.iter().find(|option| parts.take(option).is_some()) {
        return Err(invalid(&format!("mvcheck cannot obey `{option}`: its options for TLS are `tls` and `ca`")));
    }
    if socket.is_none() && mode.is_none() && authority.is_none() {
        option_files::refuse_hardening(environment)?;
    }
    let tls = match tls(mode, authority)? {
        tls if socket.is_none() => tls,
        Tls { mode: TlsMode::Require, .. } => return Err(invalid("TLS needs a host, not a socket")),
        _ => Tls::new(TlsMode::Off),
    };
    let address = Address::new(&mut parts, socket, tls)?;
    if !parts.options.is_empty() {
        return Err(invalid("the options are socket, tls, ca and password"));
    }
    Ok(address)
}

fn tls(mode: Option<String>, authority: Option<String>) -> Result<Tls, SpecError> {
    let implied = if authority.is_some() { "verify" } else { "prefer" };
    let mode = match mode.as_deref().unwrap_or(implied).to_lowercase().as_str() {
        "off" | "disable" | "disabled" => TlsMode::Off,
        "prefer" | "preferred" => TlsMode::Prefer,
        "require" | "required" => TlsMode::Require,
        "verify" | "verify-full" | "verify_identity" => {
            let authorities = Authorities::PublicAnd(authority.map(Into::into));
            let trust = Trust { authorities, checks_host: true, revocations: Vec::new() };
            return Ok(Tls { trust: Some(trust), ..Tls::new(TlsMode::Require) });
        }
        // The client library always trusts the public authorities, so anyone with a web site would pass.
        "verify-ca" | "verify_ca" => {
            return Err(invalid("mvcheck cannot check a certificate without its host name here: use `tls=verify`"));
        }
        _ => return Err(invalid("`tls` is prefer, off, require or verify")),
    };
    if authority.is_some() {
        return Err(invalid("`ca` needs `tls=verify`"));
    }
    Ok(Tls::new(mode))
}

#[cfg(test)]
mod tests {
    use super::super::tests::read;
    use super::*;

    #[test]
    fn modes_have_the_mysql_clients_names_too() {
        for (options, mode, is_checked) in [
            ("socket=/run/sql.sock", TlsMode::Off, false),
            ("socket=/run/sql.sock&tls=prefer", TlsMode::Off, false),
            ("ssl-mode=DISABLED", TlsMode::Off, false),
            ("ssl-mode=PREFERRED", TlsMode::Prefer, false),
            ("ssl-mode=REQUIRED", TlsMode::Require, false),
            ("ssl-mode=VERIFY_IDENTITY", TlsMode::Require, true),
            ("ca=x", TlsMode::Require, true),
        ] {
            let tls = read(&format!("doris://db?{options}"), &[]).unwrap().tls;
            assert_eq!((tls.mode, tls.trust.is_some()), (mode, is_checked), "{options}");
        }
    }

    #[test]
    fn what_cannot_be_obeyed_is_refused() {
        for (options, hint) in [
            ("ssl-mode=VERIFY_CA&ca=x", "use `tls=verify`"),
            ("tls=off&ssl-mode=REQUIRED", "give only one"),
            ("tls=prefer&ca=x", "`ca` needs `tls=verify`"),
            ("ssl-crl=x", "cannot obey `ssl-crl`"),
            ("tls-version=TLSv1.3", "cannot obey `tls-version`"),
            ("requireSSL=true", "the options are"),
        ] {
            let message = read(&format!("starrocks://db?{options}"), &[]).unwrap_err().to_string();
            assert!(message.contains(hint), "{options}: {message}");
        }
    }
}

//! The options of libpq that ask for what mvcheck lacks. None that could make a login safer is passed over.

use super::settings::{LibpqSettings, named};
use crate::engines::spec_error::{SpecError, invalid};

/// An option, the values that ask for nothing, and why no other will do.
const REFUSED: [(&str, &[&str], &str); 13] = [
    ("client_encoding", &["UTF8", "utf8", "UTF-8", "utf-8", "auto"], "it speaks only UTF8"),
    ("gssencmode", &["disable", "prefer"], "it has no GSSAPI"),
    ("min_protocol_version", &["3.0"], "it speaks only version 3.0"),
    ("oauth_client_id", &[], "it has no OAuth"),
    ("oauth_client_secret", &[], "it has no OAuth"),
    ("oauth_issuer", &[], "it has no OAuth"),
    ("oauth_scope", &[], "it has no OAuth"),
    ("replication", &["0", "off", "false", "no"], "it needs an ordinary connection"),
    ("scram_client_key", &[], "it needs the password itself"),
    ("scram_server_key", &[], "it needs the password itself"),
    ("service", &[], "it reads no service file, so put the service's options in the URL"),
    ("sslkeylogfile", &[], "it writes no keys"),
    ("sslpassword", &[], "it reads no encrypted key"),
];
/// Whatever their values, these change nothing without GSSAPI, compression or a later protocol.
const WITHOUT_EFFECT: [&str; 5] = ["gssdelegation", "gsslib", "krbsrvname", "max_protocol_version", "sslcompression"];

pub fn refuse(settings: &mut LibpqSettings, is_socket: bool) -> Result<(), SpecError> {
    for (option, harmless, why) in REFUSED {
        if settings.take(option).is_some_and(|value| !harmless.contains(&value.as_str())) {
            return Err(cannot_obey(option, why));
        }
    }
    // In libpq too it is only about sockets.
    if settings.take("requirepeer").is_some() && is_socket {
        return Err(cannot_obey("requirepeer", "it cannot tell who is behind a socket"));
    }
    for option in WITHOUT_EFFECT {
        settings.take(option);
    }
    Ok(())
}

pub fn cannot_obey(option: &str, why: &str) -> SpecError {
    invalid(&format!("mvcheck cannot obey {}: {why}", named(option)))
}

#[cfg(test)]
mod tests {
    use crate::engines::address::tests::read;

    #[test]
    fn an_option_and_its_variable_are_refused_alike() {
        for (host, option, variable, value) in [
            ("db", "gssencmode", "PGGSSENCMODE", "require"),
            ("db", "min_protocol_version", "PGMINPROTOCOLVERSION", "3.2"),
            ("db", "service", "PGSERVICE", "live"),
            ("db", "sslcertmode", "PGSSLCERTMODE", "require"),
            ("db", "ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", "TLSv1.1"),
            ("db", "sslcrl", "PGSSLCRL", "no-authority.crl"),
            ("%2Frun", "requirepeer", "PGREQUIREPEER", "postgres"),
        ] {
            let by_option = read(&format!("postgres://{host}?{option}={value}"), &[]).unwrap_err();
            let by_variable = read(&format!("postgres://{host}"), &[(variable, value)]).unwrap_err();
            assert_eq!(by_option, by_variable);
            assert!(by_option.to_string().contains(&format!("cannot obey `{option}` or {variable}")), "{by_option}");
        }
    }

    #[test]
    fn a_secret_is_refused_by_its_name_alone() {
        for option in ["sslpassword", "oauth_client_secret", "scram_client_key"] {
            let message = read(&format!("postgres://db?{option}=hunter2"), &[]).unwrap_err().to_string();
            assert!(message.contains(option) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn what_asks_for_nothing_passes() {
        let text = "postgres://db?gssencmode=prefer&krbsrvname=x&requirepeer=postgres&client_encoding=UTF8&service=";
        assert!(read(text, &[("PGSERVICE", "live")]).is_ok());
    }
}

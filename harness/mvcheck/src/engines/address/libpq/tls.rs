//! libpq's options, variables and files for TLS.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::settings::{LibpqSettings, named};
use super::unsupported::cannot_obey;
use crate::engines::address::{Authorities, ClientIdentity, Tls, TlsMode, TlsVersion, Trust};
use crate::engines::spec_error::{SpecError, invalid};

const NO_ROOT: &str = "a revocation list needs `sslrootcert=FILE`";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
enum SslMode {
    #[strum(serialize = "disable", serialize = "off")]
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    #[strum(serialize = "verify-full", serialize = "verify")]
    VerifyFull,
}

/// The files that the user has named.
struct Files {
    root: Option<String>,
    /// The root came from `ca`, which adds to the public authorities.
    is_added_to_public: bool,
    revocation_list: Option<String>,
    revocation_folder: Option<String>,
}

pub fn read(settings: &mut LibpqSettings, is_socket: bool) -> Result<Tls, SpecError> {
    let has_own_mode = settings.parts.has("tls");
    let has_own_authority = settings.parts.has("ca");
    let authority = settings.parts.take_one_of(&["ca", "sslrootcert"])?;
    let is_in_url = authority.as_ref().is_some_and(|path| !path.is_empty());
    let authority = settings.take_or("sslrootcert", authority);
    let is_system = authority.as_deref() == Some("system");
    let mode = mode(settings, is_in_url, is_system)?;
    if is_system && mode != SslMode::VerifyFull {
        return Err(invalid("`sslrootcert=system` or PGSSLROOTCERT=system needs `sslmode=verify-full`"));
    } else if has_own_mode && is_in_url && mode < SslMode::VerifyCa {
        return Err(invalid("`ca` needs `tls=verify`"));
    } else if has_own_mode && is_socket && mode >= SslMode::Require {
        return Err(invalid("TLS needs a host, not a socket"));
    }

    let files = Files {
        root: authority,
        is_added_to_public: has_own_authority,
        revocation_list: settings.take("sslcrl"),
        revocation_folder: settings.take("sslcrldir"),
    };
    let identity = identity(settings)?;
    let versions = versions(settings)?;
    let names_host = settings.take("sslsni").is_none_or(|value| value.starts_with('1'));
    // As in libpq, `sslmode` is only about TCP.
    if is_socket || mode == SslMode::Disable {
        return Ok(Tls::new(TlsMode::Off));
    }
    let trust = trust(settings, files, mode)?;
    let mode = match mode {
        SslMode::Allow => TlsMode::Allow,
        SslMode::Prefer => TlsMode::Prefer,
        _ => TlsMode::Require,
    };
    Ok(Tls { mode, trust, identity, versions, names_host })
}

fn mode(settings: &mut LibpqSettings, url_has_authority: bool, is_system: bool) -> Result<SslMode, SpecError> {
    let mut mode = settings.parts.take_one_of(&["tls", "sslmode"])?;
    // The old spellings.
    let is_required = settings.parts.take("requiressl").map(|value| value.starts_with('1'));
    let is_on = settings.parts.take("ssl");
    match (is_required, is_on.as_deref()) {
        (None, None) => {}
        _ if mode.is_some() => return Err(invalid("`requiressl` and `ssl` stand for `sslmode`, so give only one")),
        (_, Some("true")) | (Some(true), None) => mode = Some("require".into()),
        (Some(false), None) => mode = Some("prefer".into()),
        (_, Some(_)) => return Err(invalid("`ssl` can only be true: use `sslmode`")),
    }
    // An authority in the URL asks for the full check, whatever the environment says.
    if mode.is_none() && url_has_authority {
        return Ok(SslMode::VerifyFull);
    }
    match mode.or_else(|| settings.variable("sslmode")) {
        Some(mode) => mode.parse().map_err(|_| {
            invalid(
                "`sslmode` or PGSSLMODE is disable, allow, prefer, require, verify-ca or verify-full, \
                 and `tls` is prefer, off, require or verify",
            )
        }),
        None if settings.variable("requiressl").is_some_and(|value| value.starts_with('1')) => Ok(SslMode::Require),
        None if is_system => Ok(SslMode::VerifyFull),
        None => Ok(SslMode::Prefer),
    }
}

/// If there is a root certificate, every mode checks the server's certificate against it.
fn trust(settings: &LibpqSettings, files: Files, mode: SslMode) -> Result<Option<Trust>, SpecError> {
    let checks_host = mode == SslMode::VerifyFull;
    let authorities = match files.root {
        Some(root) if root == "system" => Authorities::System,
        Some(root) if files.is_added_to_public && checks_host => Authorities::PublicAnd(Some(root.into())),
        Some(root) => Authorities::Only(root.into()),
        None => match settings.default_file("root.crt") {
            Some(root) => Authorities::Only(root),
            None if checks_host => Authorities::PublicAnd(None),
            None if mode == SslMode::VerifyCa => return Err(invalid("this `sslmode` needs `sslrootcert=FILE`")),
            None if files.revocation_list.is_some() => return Err(cannot_obey("sslcrl", NO_ROOT)),
            None if files.revocation_folder.is_some() => return Err(cannot_obey("sslcrldir", NO_ROOT)),
            None => return Ok(None),
        },
    };
    let mut revocations: Vec<PathBuf> =
        files.revocation_list.into_iter().chain(files.revocation_folder).map(Into::into).collect();
    if revocations.is_empty() && authorities != Authorities::System {
        revocations.extend(settings.default_file("root.crl"));
    }
    Ok(Some(Trust { authorities, checks_host, revocations }))
}

fn identity(settings: &mut LibpqSettings) -> Result<Option<ClientIdentity>, SpecError> {
    let certificate = settings.take("sslcert").map(PathBuf::from).or_else(|| settings.default_file("postgresql.crt"));
    let key = settings.take("sslkey").map(PathBuf::from).or_else(|| settings.default_file("postgresql.key"));
    match settings.take("sslcertmode").as_deref() {
        None | Some("allow") => {}
        Some("disable") => return Ok(None),
        Some("require") => return Err(cannot_obey("sslcertmode", "it cannot tell whether the server asked")),
        Some(_) => return Err(invalid("`sslcertmode` or PGSSLCERTMODE is disable, allow or require")),
    }
    let Some(certificate) = certificate else { return Ok(None) };
    let key = key.ok_or_else(|| invalid("a client certificate needs `sslkey=FILE`"))?;
    Ok(Some(ClientIdentity { certificate, key }))
}

fn versions(settings: &mut LibpqSettings) -> Result<RangeInclusive<TlsVersion>, SpecError> {
    let mut version = |option, default| match settings.take(option) {
        Some(name) => name.parse().map_err(|_| invalid(&format!("{} is TLSv1.2 or TLSv1.3", named(option)))),
        None => Ok(default),
    };
    let oldest = version("ssl_min_protocol_version", TlsVersion::V1_2)?;
    let newest = version("ssl_max_protocol_version", TlsVersion::V1_3)?;
    if newest < TlsVersion::V1_2 {
        return Err(cannot_obey("ssl_max_protocol_version", "it has nothing older than TLSv1.2"));
    } else if newest < oldest {
        return Err(invalid("`ssl_min_protocol_version` is above `ssl_max_protocol_version`"));
    }
    Ok(oldest..=newest)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::engines::address::tests::read;

    fn tls(options: &str, variables: &[(&str, &str)]) -> Tls {
        *read(&format!("postgres://db?{options}"), variables).unwrap().tls
    }

    #[test]
    fn the_url_comes_first_and_then_the_newer_variable() {
        for (options, variables, mode) in [
            ("", &[][..], TlsMode::Prefer),
            ("sslmode=allow", &[], TlsMode::Allow),
            ("requiressl=1", &[("PGSSLMODE", "disable")], TlsMode::Require),
            ("ssl=true", &[], TlsMode::Require),
            ("", &[("PGREQUIRESSL", "1")], TlsMode::Require),
            ("", &[("PGREQUIRESSL", "1"), ("PGSSLMODE", "allow")], TlsMode::Allow),
            ("sslmode=disable", &[("PGSSLMODE", "require")], TlsMode::Off),
            ("", &[("PGSSLROOTCERT", "system")], TlsMode::Require),
        ] {
            assert_eq!(tls(options, variables).mode, mode, "{options} {variables:?}");
        }
    }

    #[test]
    fn only_ca_adds_to_the_public_authorities() {
        for (options, authorities, checks_host) in [
            ("ca=x", Authorities::PublicAnd(Some("x".into())), true),
            ("ca=x&sslmode=verify-ca", Authorities::Only("x".into()), false),
            ("tls=verify", Authorities::PublicAnd(None), true),
            ("sslrootcert=x", Authorities::Only("x".into()), true),
            ("sslrootcert=x&sslmode=require", Authorities::Only("x".into()), false),
            ("sslrootcert=system", Authorities::System, true),
        ] {
            assert_eq!(tls(options, &[]).trust, Some(Trust { authorities, checks_host, revocations: Vec::new() }));
        }
    }

    #[test]
    fn the_files_in_the_home_folder_count_in_every_mode() {
        let home = tempfile::tempdir().unwrap();
        let variables = [("HOME", home.path().to_str().unwrap())];
        assert_eq!(tls("", &variables), Tls::new(TlsMode::Prefer));

        let folder = home.path().join(".postgresql");
        fs::create_dir(&folder).unwrap();
        for name in ["root.crt", "root.crl", "postgresql.crt", "postgresql.key"] {
            fs::write(folder.join(name), "").unwrap();
        }
        for options in ["", "tls=require", "sslmode=verify-full"] {
            let found = tls(options, &variables);
            let trust = found.trust.unwrap();
            assert_eq!(trust.authorities, Authorities::Only(folder.join("root.crt")));
            assert_eq!(trust.revocations, [folder.join("root.crl")]);
            assert_eq!(found.identity.unwrap().key, folder.join("postgresql.key"));
        }
        assert_eq!(tls("sslcertmode=disable", &variables).identity, None);
    }

    #[test]
    fn options_that_disagree_are_refused() {
        for (options, hint) in [
            ("tls=off&sslmode=require", "give only one"),
            ("requiressl=1&sslmode=disable", "give only one"),
            ("sslrootcert=system&sslmode=require", "needs `sslmode=verify-full`"),
            ("ssl_min_protocol_version=TLSv1.3&ssl_max_protocol_version=TLSv1.2", "is above"),
            ("ssl_min_protocol_version=SSLv3", "TLSv1.2 or TLSv1.3"),
            ("sslcert=x", "needs `sslkey=FILE`"),
        ] {
            let message = read(&format!("postgres://db?{options}"), &[]).unwrap_err().to_string();
            assert!(message.contains(hint), "{options}: {message}");
        }
    }
}

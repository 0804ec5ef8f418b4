//! The `mysql` client's option files. mvcheck takes no setting from them, but must not sign in with less care than
//! they ask for.

use std::fs;
use std::path::{Path, PathBuf};

use super::Environment;
use crate::engines::spec_error::{SpecError, invalid};

/// The options of the `mysql` and `mariadb` clients that harden a login, apart from `ssl-mode`.
pub const HARDENING_OPTIONS: [&str; 16] = [
    "server-public-key-path",
    "ssl",
    "ssl-ca",
    "ssl-capath",
    "ssl-cert",
    "ssl-cipher",
    "ssl-crl",
    "ssl-crlpath",
    "ssl-fips-mode",
    "ssl-fp",
    "ssl-fplist",
    "ssl-key",
    "ssl-verify-server-cert",
    "tls-ciphersuites",
    "tls-sni-servername",
    "tls-version",
];

const CLIENT_GROUPS: [&str; 5] = ["client", "client-server", "client-mariadb", "mariadb-client", "mysql"];
/// Values that ask for no more than mvcheck does anyway.
const WEAK_VALUES: [&str; 5] = ["disabled", "preferred", "0", "off", "false"];
/// The client's own limit, which also ends a circle.
const INCLUDE_DEPTH_MAX: u32 = 10;

pub fn refuse_hardening(environment: Environment) -> Result<(), SpecError> {
    let mut files = vec![PathBuf::from("/etc/my.cnf"), PathBuf::from("/etc/mysql/my.cnf")];
    for (variable, name) in [("MYSQL_HOME", "my.cnf"), ("MARIADB_HOME", "my.cnf"), ("HOME", ".my.cnf")] {
        files.extend(environment(variable).map(|folder| Path::new(&folder).join(name)));
    }
    let suffix = environment("MYSQL_GROUP_SUFFIX").unwrap_or_default().to_lowercase();
    match files.iter().find_map(|file| hardening_in(file, &suffix, 0)) {
        Some((file, option)) => Err(invalid(&format!(
            "{} sets `{option}`, and mvcheck takes no setting from that file: say what you want with `tls` and `ca`",
            file.display()
        ))),
        None => Ok(()),
    }
}

/// The first option that hardens a client's login, and the file that has it.
fn hardening_in(file: &Path, group_suffix: &str, depth: u32) -> Option<(PathBuf, String)> {
    if depth > INCLUDE_DEPTH_MAX {
        return None;
    }
    let bytes = fs::read(file).ok()?;
    let mut is_for_clients = false;
    for line in String::from_utf8_lossy(&bytes).lines() {
        let line = line.split('#').next().unwrap_or_default().trim();
        if let Some(group) = line.strip_prefix('[') {
            let group = group.trim_end_matches(']').trim().to_lowercase();
            let unsuffixed = group.strip_suffix(group_suffix).unwrap_or(&group);
            is_for_clients = CLIENT_GROUPS.contains(&group.as_str()) || CLIENT_GROUPS.contains(&unsuffixed);
        } else if let Some(found) = included(line).iter().find_map(|it| hardening_in(it, group_suffix, depth + 1)) {
            return Some(found);
        } else if is_for_clients && let Some(option) = hardening_option(line) {
            return Some((file.into(), option));
        }
    }
    None
}

fn included(line: &str) -> Vec<PathBuf> {
    match line.split_once(char::is_whitespace) {
        Some(("!include", file)) => vec![file.trim().into()],
        Some(("!includedir", folder)) => {
            let entries = fs::read_dir(folder.trim()).into_iter().flatten().flatten();
            entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "cnf")).collect()
        }
        _ => Vec::new(),
    }
}

fn hardening_option(line: &str) -> Option<String> {
    let (name, value) = line.split_once('=').unwrap_or((line, ""));
    let name = name.trim().to_lowercase().replace('_', "-");
    let name = name.trim_start_matches("loose-").trim_start_matches("enable-");
    let value = value.trim().trim_matches(['"', '\'']).to_lowercase();
    let can_harden = name == "ssl-mode" || HARDENING_OPTIONS.contains(&name);
    (can_harden && !WEAK_VALUES.contains(&value.as_str())).then(|| name.into())
}

#[cfg(test)]
mod tests {
    use super::super::tests::read;
    use super::*;

    #[test]
    fn only_what_hardens_a_client_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("my.conf");
        fs::write(folder.path().join("more.cnf"), "[mysql]\nssl-crl=x").unwrap();
        for (text, option) in [
            ("[client]\nuser=me\nssl_mode = 'VERIFY_IDENTITY' # always", Some("ssl-mode")),
            ("[Client]\nloose-ssl-verify-server-cert", Some("ssl-verify-server-cert")),
            ("[client_live]\nssl-ca=x", Some("ssl-ca")),
            (&format!("[mysqld]\n!includedir {}", folder.path().display()), Some("ssl-crl")),
            (&format!("!include {}", file.display()), None),
            ("[client]\nssl-mode=PREFERRED\n#ssl-ca=x\nskip-ssl\nssl=0\n[mysqld]\nssl-ca=x", None),
        ] {
            fs::write(&file, text).unwrap();
            assert_eq!(hardening_in(&file, "_live", 0).map(|(_, option)| option).as_deref(), option, "{text}");
        }
    }

    #[test]
    fn the_url_must_then_say_what_it_wants() {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join(".my.cnf"), "[client]\nssl-mode=REQUIRED").unwrap();
        let variables = [("HOME", home.path().to_str().unwrap())];
        let message = read("oceanbase://db", &variables).unwrap_err().to_string();
        assert!(message.contains(".my.cnf sets `ssl-mode`"), "{message}");
        for text in ["oceanbase://db?tls=require", "oceanbase://?socket=/run/sql.sock", "postgres://db"] {
            assert!(read(text, &variables).is_ok(), "{text}");
        }
    }
}

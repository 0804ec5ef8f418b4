//! PostgreSQL's password file, whose lines are `host:port:database:user:password`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Address, Endpoint};

impl Address {
    /// The password on the first line that matches. As in libpq, a file that others can read is not used.
    pub(in crate::engines) fn passfile_password(&self, port: u16, database: &str, user: &str) -> Option<String> {
        let path = self.passfile.as_ref()?;
        let metadata = fs::metadata(path).ok()?;
        if !metadata.is_file() || metadata.permissions().mode() & 0o077 != 0 {
            return None;
        }
        let hosts = match &self.endpoint {
            Endpoint::Host(host) => vec![host.as_str()],
            Endpoint::Socket(folder) => vec![folder, "localhost"],
        };
        let file = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
        look_up(&file, [&hosts, &[&port.to_string()], &[database], &[user]])
    }
}

/// `wanted` has the values that will do for each of the first four fields.
fn look_up(file: &str, wanted: [&[&str]; 4]) -> Option<String> {
    for line in file.lines().filter(|line| !line.starts_with('#')) {
        let fields = fields(line);
        let matches = |(field, values): (&String, &[&str])| field == "*" || values.contains(&field.as_str());
        if fields.len() > wanted.len() && fields.iter().zip(wanted).all(matches) {
            return Some(fields[wanted.len()].clone());
        }
    }
    None
}

fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.push(characters.next().unwrap_or('\\')),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_wins() {
        let file = "#db:*:*:*:comment\ndb:5432:shop\ndb:5433:*:me:other\n\\:\\:1:*:*:me:a\\:b\\\\c\r\n*:*:*:me:any";
        let password = |host, user| look_up(file, [&[host], &["5432"], &["shop"], &[user]]);
        assert_eq!(password("::1", "me").as_deref(), Some(r"a:b\c"));
        assert_eq!(password("db", "me").as_deref(), Some("any"));
        assert_eq!(password("#db", "ann"), None);
    }
}

//! Hiding passwords in text that may be malformed. Where a password's end is in doubt, more is hidden rather than less.

use std::sync::LazyLock;

use regex::Regex;

const MASK: &str = "***";
const PASSWORD_FLAG: &str = r"--?(?:[a-z]+[-_])*(?:password|passwd|pass|pwd|secret|token)";
/// Clients that take a password as `-pSECRET`. To other programs `-p` means other things.
const MYSQL_CLIENTS: [&str; 3] = ["mysql", "mariadb", "obclient"];

/// Each pattern keeps its groups `before` and `after`, and hides what is between them.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        // `password=…`, `PGPASSWORD=…` and `"password": …`.
        r#"(?<before>(?:password|passwd|pwd|(?:\b|_|access|client)(?:pass|secret|token)|credentials|scram_\w+_key)(?:\s*=|["']\s*:)).+"#,
        &format!(r#"(?<before>(?:^|[\s'"]){PASSWORD_FLAG}[ \t]+).+"#),
        // `scheme://user:…@host`.
        r"(?<before>//[^\s:/]*:).*(?<after>@)",
        // The same with the scheme mistyped or missing.
        r"(?<before>:)(?:[^/\s]|/[^/\s])\S*(?<after>@)",
        // The same without the host, where what follows the colon is no port.
        r#"(?<before>//[^\s:/@\[]+:)[^\s/?@]*[a-z][^\s/?@'"]*"#,
    ];
    patterns.into_iter().map(case_insensitive).collect()
});

fn case_insensitive(pattern: &str) -> Regex {
    Regex::new(&format!("(?im){pattern}")).expect("the pattern is a constant")
}

/// A command-line word or a message, with `***` for whatever looks like a password.
pub fn mask_passwords(text: &str) -> String {
    let mut text = text.to_owned();
    for pattern in PATTERNS.iter() {
        text = pattern.replace_all(&text, format!("${{before}}{MASK}${{after}}")).into_owned();
    }
    text
}

/// The same for a command's words, where a flag says that the next word is a password.
pub(super) fn mask_command(words: &[String]) -> Vec<String> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| case_insensitive(&format!("^{PASSWORD_FLAG}$")));
    let mut masked = Vec::new();
    let mut follows_flag = false;
    let mut follows_mysql = false;
    for word in words {
        if follows_flag {
            masked.push(MASK.into());
        } else if follows_mysql && word.starts_with("-p") && word != "-p" {
            masked.push(format!("-p{MASK}"));
        } else {
            masked.push(mask_passwords(word));
        }
        follows_flag = FLAG.is_match(word);
        follows_mysql |= word.rsplit('/').next().is_some_and(|program| MYSQL_CLIENTS.contains(&program));
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden() {
        for (text, masked) in [
            ("argument 'postgres://me:hunter2@db/shop' found", "argument 'postgres://me:***@db/shop' found"),
            ("oceanbase://app@tenant:a b/c@d@db:2881", "oceanbase://app@tenant:***@db:2881"),
            ("postgres//me:hunter2@db", "postgres//me:***@db"),
            ("postgres:/me:hunter2@db", "postgres:***@db"),
            ("me:hunter2@db", "me:***@db"),
            ("postgres://me:hunter2/shop", "postgres://me:***/shop"),
            ("postgres://db?password=a:b@c", "postgres://db?password=***"),
            ("host=db Password = 'a b' user=me\nnext line", "host=db Password =***\nnext line"),
            ("PGPASSWORD=hunter2", "PGPASSWORD=***"),
            ("postgres://db?sslpassword=hunter2", "postgres://db?sslpassword=***"),
            ("postgres://db?scram_client_key=aHVudGVyMg", "postgres://db?scram_client_key=***"),
            (r#"{"password": "hunter2"}"#, r#"{"password":***"#),
            ("adapter --db-password hunter2", "adapter --db-password ***"),
        ] {
            assert_eq!(mask_passwords(text), masked);
        }
    }

    #[test]
    fn other_text_is_kept() {
        for text in [
            "cannot connect to postgres://me@db.example:5432: password authentication failed",
            "postgres://[::1]:5432/shop",
            "oceanbase://app@tenant@db.example:2881?tls=verify",
            "--bypass=1 --tokenizer=x -p5432",
        ] {
            assert_eq!(mask_passwords(text), text);
        }
    }
}

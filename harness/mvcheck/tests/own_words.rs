//! A user's statement is sent as written, and a parse of it accounts for every token.
//!
//! Both are tried on every script in the repository, and on those in the folder that `MVCHECK_MORE_SCRIPTS` names.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use mvcheck_slt::{Options, Script, scripts_at};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::profile::built_in;
use mvcheck_sql::tokens::{Cursor, Token, tokenize};
use mvcheck_sql::{Dialect, Speller, Sql, parse};
use regex::Regex;

/// Longer ones are mostly rows, and each token costs a parse of the whole.
const TOKENS_MAX: usize = 150;

/// These may go without a change of meaning: optional words, defaults, and what only concerns storage.
#[rustfmt::skip]
const OPTIONAL: &[&str] = &[
    ";", ",", "=", "*", "as", "inner", "into", "is", "or", "to", "table", "column", "columns", "savepoint", "session",
    "user", "only", "primary", "key", "default", "stored", "varying", "array", "_utf8", "interval", "day", "month", "year",
    "on", "manual", "rowid", "sequence", "series",
];
/// The text before each token that may be anything: the name of a constraint, the columns of an index that refuses no
/// row, the value of a storage option, the names of a series, and an alias that a column list replaces.
const BEFORE_IGNORED: &str = r"(?xis)
    ( \b(constraint|key|unique|organization|buckets)\s
    | ,\s*key\s\w+\s\([\w,\s]*
    | \b(\w+_size|\w+_filter|compression|pctfree|replica_num|row_format)\s=\s
    | generate_series\([^)]*\)\sas\s(\w+\s\()?
    | partitioned_by[^)]*
    | \b(with\s\w+\([\w,\s]+\)\sas|from\s\()\s.*\sas\s
    )$";

fn statements() -> BTreeSet<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let own = ["slt/suites", "reports/findings", "harness/mvcheck/tests"].map(|folder| root.join(folder));
    let folders = own.into_iter().chain(env::var_os("MVCHECK_MORE_SCRIPTS").map(PathBuf::from));
    let mut texts = BTreeSet::new();
    for path in folders.flat_map(|folder| scripts_at(&folder).unwrap()) {
        // A file does not always say how it is quoted.
        for dialect in [Dialect::OceanBase, Dialect::Postgres] {
            let Ok(script) = Script::read(&path, Options { engine: "any", dialect: Some(dialect) }) else { continue };
            let sql = script.entries.iter().filter_map(|entry| entry.step.action.sql());
            texts.extend(sql.map(|sql| sql.text(script.dialect).into_owned()));
        }
    }
    assert!(texts.len() > 1000, "only {} statements", texts.len());
    texts
}

/// All that is kept of a statement, but its text.
fn reading(text: &str, dialect: Dialect) -> Option<Sql> {
    parse(text, dialect).ok().map(|sql| Sql { user_text: None, ..sql })
}

#[test]
fn a_parse_changes_with_every_token() {
    let before_ignored = Regex::new(BEFORE_IGNORED).unwrap();
    let mut lost = BTreeMap::new();
    for text in statements() {
        for dialect in [Dialect::OceanBase, Dialect::Postgres, Dialect::Doris] {
            let tokens = tokenize(&text, dialect).0;
            let Some(whole) = reading(&text, dialect).filter(|_| tokens.len() <= TOKENS_MAX) else { continue };
            let mut cursor = Cursor::new(&text);
            for token in &tokens {
                let start = cursor.seek(token.span.start);
                let end = cursor.seek(token.span.end);
                let is_unchanged = |other: &str| {
                    reading(&format!("{} {other} {}", &text[..start], &text[end..]), dialect).as_ref() == Some(&whole)
                };
                let other = match token.token {
                    Token::Number(..) => "7707",
                    Token::SingleQuotedString(_) => "'other'",
                    _ => "other",
                };
                let word = token.token.to_string().to_lowercase();
                let is_lost = match is_unchanged(other) {
                    true => !before_ignored.is_match(&text[..start]),
                    false => !OPTIONAL.contains(&word.as_str()) && is_unchanged(""),
                };
                lost.extend(is_lost.then(|| (word, text.clone())));
            }
        }
    }
    assert!(lost.is_empty(), "{lost:#?}");
}

#[test]
fn only_the_portable_forms_of_a_view_are_put_in_other_words() {
    let texts = statements();
    for name in built_in::names() {
        let profile = built_in::get(name).unwrap();
        let speller = Speller::new(profile, profile.dialect);
        for text in &texts {
            let sql = speller.as_meant(&Sql::from_text(text, profile.dialect));
            let may_move = sql.is_portable
                || text.to_lowercase().contains("materialized view")
                || text.contains("no_mv_rewrite")
                || matches!(sql.statement, Statement::Refresh(_) | Statement::DropView(_))
                || text.to_lowercase().starts_with("set query_rewrite_");
            assert!(
                may_move || speller.sent_for(&sql).concat().trim_end_matches(';') == text.trim_end_matches(';'),
                "{name}: {text}"
            );
        }
    }
}

//! An error as other runners' drivers show it, since scripts that were written for those expect that whole text.

use std::sync::LazyLock;

use mvcheck_sql::SqlError;
use regex::Regex;

/// In `ERROR 1146 (42S02)` or `ERROR 42S02 (1146)`, escaped or not.
static MYSQL_STATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"ERROR (?:\d+ \\?\(([0-9A-Z]{5})\\?\)|([0-9A-Z]{5}) )").expect("the pattern is valid")
});

/// mvcheck keeps only MySQL's number for an error, so its SQLSTATE is taken from what is `expected`.
pub(super) fn texts(error: &SqlError, expected: &str) -> Vec<String> {
    let message = &error.message;
    let mut texts = vec![format!("db error: ERROR: {message}"), format!("ERROR: {message}"), format!("pq: {message}")];
    let state = MYSQL_STATE.captures(expected).map(|found| found.extract::<1>().1);
    if let (Some(code), Some([state])) = (&error.code, state) {
        for plain in [format!("ERROR {code} ({state}): {message}"), format!("ERROR {state} ({code}): {message}")] {
            texts.extend([format!("Server error: `{plain}'"), plain]);
        }
    }
    texts
}

/// PostgreSQL's drivers add these lines to the message, and mvcheck does not keep them.
pub(super) fn without_details(expected: &str) -> &str {
    let starts = ["\nDETAIL: ", "\nHINT: "].into_iter().filter_map(|label| expected.find(label));
    &expected[..starts.min().unwrap_or(expected.len())]
}

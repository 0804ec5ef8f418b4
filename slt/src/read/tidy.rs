//! Prepares text for the sqllogictest parser, which is strict about spelling and silent about some real mistakes.
//! Every line keeps its number.

use std::collections::BTreeSet;

use crate::error::{Cause, Location, ScriptError};

pub(crate) const SEPARATOR: &str = "----";
pub(crate) const SORT_MODES: [&str; 3] = ["nosort", "rowsort", "valuesort"];
/// The parser splits a line at its spaces, so those of an included path pass through it as this.
pub(crate) const SPACE_IN_PATH: &str = "\0";

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    Header,
    Sql,
    Results,
    /// An error's text under `----`, which two blank lines end.
    Message,
}

/// The text for the parser, and what it cannot be told. A record is known by its first line.
#[derive(Default)]
pub(crate) struct Tidied {
    pub text: String,
    /// The records between `mode skip` and `mode unskip`.
    pub skipped: BTreeSet<usize>,
    /// The queries that have a line of dashes.
    pub with_results: BTreeSet<usize>,
    /// The queries whose results begin with the columns' names.
    pub with_column_names: BTreeSet<usize>,
}

pub(crate) fn tidy(text: &str, file: &Location) -> Result<Tidied, ScriptError> {
    let mut tidied = Tidied::default();
    let mut header = 0;
    let mut skips = false;
    let mut within = Within::Nothing;
    let mut expects_error = false;
    let mut previous = "";
    for (number, line) in (1..).zip(text.lines().map(str::trim_end)) {
        let fail = |cause: Cause| Err(cause.at(&file.on(number)));
        let is_separator = line.trim_start() == SEPARATOR;
        if within == Within::Nothing {
            let (directive, has_column_names) = respell_directive(line);
            let words: Vec<&str> = directive.split(' ').collect();
            header = number;
            match words[..] {
                ["statement" | "query" | "system" | "let", ..] => {
                    (within, expects_error) = (Within::Header, words.get(1) == Some(&"error"))
                }
                ["mode", mode @ ("skip" | "unskip"), ..] => skips = mode == "skip",
                _ => {}
            }
            tidied.skipped.extend(skips.then_some(header));
            tidied.with_column_names.extend(has_column_names.then_some(header));
            // The other modes only change what DuckDB's runner prints.
            tidied.text.push_str(if matches!(words[..], ["mode" | "require", _, ..]) { "" } else { &directive });
        } else {
            within = match within {
                Within::Header if line.is_empty() || is_separator => {
                    return fail(Cause::MissingSql);
                }
                Within::Message if line.is_empty() && !previous.is_empty() => Within::Message,
                _ if line.is_empty() => Within::Nothing,
                _ if begins_record(line) => return fail(Cause::MissingBlankLine),
                Within::Sql if is_separator && expects_error => Within::Message,
                Within::Sql if is_separator => Within::Results,
                Within::Sql if is_dashes(line) => return fail(Cause::BadSeparator),
                Within::Header => Within::Sql,
                same => same,
            };
            tidied.with_results.extend(is_separator.then_some(header));
            tidied.text.push_str(if is_separator { SEPARATOR } else { line });
        }
        tidied.text.push('\n');
        previous = line;
    }
    Ok(tidied)
}

/// Whether a line inside a record is surely the start of the next one.
pub(crate) fn begins_record(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let (Some(first), Some(second)) = (words.next(), words.next()) else { return false };
    let second_is = |word: &str| second.eq_ignore_ascii_case(word);
    if first.eq_ignore_ascii_case("statement") {
        second_is("ok") || second_is("error") || second_is("count")
    } else {
        first.eq_ignore_ascii_case("query") && (second_is("error") || second.chars().all(|c| "IRTirt?".contains(c)))
    }
}

pub(crate) fn is_dashes(line: &str) -> bool {
    line.trim().len() > 2 && line.trim().bytes().all(|byte| byte == b'-')
}

/// Puts keywords in the case that the parser wants, and drops a comment at the end of the line.
/// Also says whether it has taken out the option `colnames`.
fn respell_directive(line: &str) -> (String, bool) {
    if let Some(path) = included_path(line) {
        return (format!("include {}", path.replace(' ', SPACE_IN_PATH)), false);
    }
    let mut words: Vec<String> = line.split_whitespace().map(String::from).collect();
    let is = |index: usize, word: &str| words.get(index).is_some_and(|found| found.eq_ignore_ascii_case(word));
    let has_pattern = is(1, "error");
    let has_types = is(0, "query");
    let has_name = is(0, "subtest");
    let is_retry = words.len() == 6 && is(2, "retry") && is(4, "backoff");
    let has_pattern = has_pattern && !is_retry && !words[0].starts_with('#');
    if !has_pattern {
        words.truncate(words.iter().position(|word| word.starts_with('#')).unwrap_or(words.len()));
    }
    let mut has_column_names = false;
    if has_types && !words.get(1).is_some_and(|word| word.eq_ignore_ascii_case("error")) {
        words = words.iter().flat_map(|word| word.split(',')).map(str::to_ascii_lowercase).collect();
        has_column_names = words.extract_if(.., |word| word == "colnames").count() > 0;
        if words.get(1).is_none_or(|word| word == "retry" || SORT_MODES.contains(&word.as_str())) {
            words.insert(1, "?".into());
        }
    }
    for (index, word) in words.iter_mut().enumerate() {
        match index {
            1 if has_types && !word.eq_ignore_ascii_case("error") => word.make_ascii_uppercase(),
            1 if has_name => {}
            2.. if has_pattern => {}
            _ => word.make_ascii_lowercase(),
        }
    }
    (words.join(" "), has_column_names)
}

/// The path may be in quotes, and otherwise runs to a comment or to the end of the line.
fn included_path(line: &str) -> Option<&str> {
    let (keyword, rest) = line.trim_start().split_once(char::is_whitespace)?;
    let rest = keyword.eq_ignore_ascii_case("include").then(|| rest.trim_start())?;
    let quoted = ['"', '\''].into_iter().find_map(|quote| Some(rest.strip_prefix(quote)?.split_once(quote)?.0));
    let comment = rest.match_indices('#').map(|(at, _)| at).find(|at| rest[..*at].ends_with([' ', '\t']));
    Some(quoted.unwrap_or(rest[..comment.unwrap_or(rest.len())].trim_end()))
}

//! The words of a record's first line, in the oracle's terms.

use mvcheck_model::literal::{ColumnLetter, ExpectedMessage, SortMode, Want};
use sqllogictest::{ColumnType, ExpectedError};

/// Words that stand for an outcome in `statement error …`, which is the one header that stock parsers leave free.
pub(crate) const WAITING: &str = "waiting";
pub(crate) const UNKNOWN: &str = "unknown";
const MAYBE: &str = "maybe";

/// A letter of `query IRT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Letter(pub ColumnLetter);

impl ColumnType for Letter {
    fn from_char(letter: char) -> Option<Self> {
        (letter.is_ascii_alphabetic() || letter == '?').then(|| Self(ColumnLetter::from_char(letter)))
    }

    fn to_char(&self) -> char {
        self.0.to_char()
    }
}

pub(crate) fn wanted_error(error: ExpectedError) -> Want {
    match error {
        ExpectedError::Empty => Want::AnyError,
        ExpectedError::Inline(word) if word.as_str().eq_ignore_ascii_case(WAITING) => Want::Waiting,
        ExpectedError::Inline(word) if word.as_str().eq_ignore_ascii_case(UNKNOWN) => Want::LostReply,
        ExpectedError::Inline(word) if word.as_str().eq_ignore_ascii_case(MAYBE) => Want::Answer,
        ExpectedError::Inline(regex) => {
            Want::Error(with_pgcode(regex.as_str()).unwrap_or(ExpectedMessage::Regex(regex)))
        }
        ExpectedError::Multiline(text) => Want::Error(ExpectedMessage::Text(text)),
        ExpectedError::SqlState(code) => Want::Error(ExpectedMessage::Code(code)),
    }
}

/// CockroachDB's `pgcode 42P01 PATTERN`, in which the pattern may be left out.
fn with_pgcode(expectation: &str) -> Option<ExpectedMessage> {
    let rest = expectation.strip_prefix("pgcode ")?;
    let Some((code, pattern)) = rest.split_once(' ') else { return Some(ExpectedMessage::Code(rest.into())) };
    regex::Regex::new(&format!(": {code}: (?s:.*)(?:{})", pattern.trim_start_matches("pq: ")))
        .ok()
        .map(ExpectedMessage::Regex)
}

pub(crate) fn sort_mode(mode: sqllogictest::SortMode) -> SortMode {
    match mode {
        sqllogictest::SortMode::NoSort => SortMode::NoSort,
        sqllogictest::SortMode::RowSort => SortMode::RowSort,
        sqllogictest::SortMode::ValueSort => SortMode::ValueSort,
    }
}

//! Why a text cannot be read, in a message that names the clause at fault.
//!
//! A message has no line or column number: the caller knows where in its file the statement is.

use std::fmt::Display;

use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Location, TokenizerError};

use crate::limits::DEPTH_MAX;

const EXCERPT_CHARACTERS_MAX: usize = 80;
/// How much of the text is quoted from where reading stopped.
const QUOTED_WORDS_MAX: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// The text is not SQL that mvcheck knows. An engine might.
    #[error("{0}")]
    Sql(String),
    /// A malformed `CALL mvcheck.…`.
    #[error("{0}")]
    Control(String),
    #[error("a statement may nest {DEPTH_MAX} deep, where each operator, join or union of a chain is a level")]
    TooDeep,
}

impl ParseError {
    pub fn is_control(&self) -> bool {
        matches!(self, Self::Control(_))
    }
}

pub(super) type Parsed<T> = Result<T, ParseFailure>;

pub(super) enum ParseFailure {
    Worded(ParseError),
    /// `sqlparser`'s own message, which [`ParseFailure::worded`] replaces.
    Syntax(String),
}

impl From<ParseError> for ParseFailure {
    fn from(error: ParseError) -> Self {
        Self::Worded(error)
    }
}

impl From<ParserError> for ParseFailure {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::TokenizerError(message) | ParserError::ParserError(message) => Self::Syntax(message),
            ParserError::RecursionLimitExceeded => ParseError::TooDeep.into(),
        }
    }
}

impl ParseFailure {
    pub(super) fn is_too_deep(&self) -> bool {
        matches!(self, Self::Worded(ParseError::TooDeep))
    }

    /// `stopped_at` serves when `sqlparser` does not say where the fault is.
    pub(super) fn worded(self, text: &str, stopped_at: Location) -> ParseError {
        let message = match self {
            Self::Worded(error) => return error,
            Self::Syntax(message) => message,
        };
        // Its other messages may hold Rust's debug text.
        let expectation = message.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found: "));
        let expected = expectation.map_or(String::new(), |(what, _)| match what {
            sign if !sign.contains(char::is_alphabetic) => format!(" (expected `{sign}`)"),
            words => format!(" (expected {})", excerpt(words)),
        });
        if expectation.is_some_and(|(_, found)| found == "EOF") {
            return ParseError::Sql(format!("the statement ends too soon{expected}"));
        }
        unknown(format!("{}{expected}", quote(text, location_in(&message).unwrap_or(stopped_at))))
    }
}

pub(super) fn untokenized(error: &TokenizerError, text: &str) -> ParseError {
    unknown(format!("{} ({})", quote(text, error.location), excerpt(&error.message)))
}

/// `clause` is the least part of the statement that mvcheck does not know.
pub(super) fn unsupported<T>(clause: impl Display) -> Parsed<T> {
    Err(unknown(excerpt(&clause.to_string())).into())
}

/// Fails with the first of these clauses that is present.
pub(super) fn reject(clauses: &[(bool, &str)]) -> Parsed<()> {
    clauses.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, clause)| unsupported(clause))
}

fn unknown(what: String) -> ParseError {
    ParseError::Sql(format!("mvcheck does not know this SQL: {what}"))
}

fn location_in(message: &str) -> Option<Location> {
    let (line, column) = message.rsplit_once(" at Line: ")?.1.split_once(", Column: ")?;
    Some(Location::new(line.parse().ok()?, column.parse().ok()?))
}

/// The first words from this place on.
fn quote(text: &str, Location { line, column }: Location) -> String {
    let lines = text.split_inclusive('\n').skip(line.saturating_sub(1) as usize);
    let rest: String = lines.flat_map(str::chars).skip(column.saturating_sub(1) as usize).collect();
    let mut words: Vec<&str> = rest.split_whitespace().take(QUOTED_WORDS_MAX + 1).collect();
    if let Some(more) = words.get_mut(QUOTED_WORDS_MAX) {
        *more = "…";
    }
    excerpt(&words.join(" "))
}

/// The text on one line, cut short if it is long.
fn excerpt(text: &str) -> String {
    let mut line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(EXCERPT_CHARACTERS_MAX) {
        line.replace_range(end.., "…");
    }
    line
}

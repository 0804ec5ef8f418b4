//! Why a script cannot be read, and where.

use std::fmt;
use std::sync::Arc;

use mvcheck_sql::ParseError;
use mvcheck_sql::limits::ROWS_MAX;

pub const FILE_BYTES_MAX: usize = 32 << 20;
pub const STATEMENT_BYTES_MAX: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: Arc<str>,
    /// From 1. Line 0 stands for the file as a whole.
    pub line: usize,
}

impl Location {
    pub(crate) fn of(file: &str) -> Self {
        Self { file: file.into(), line: 0 }
    }

    pub(crate) fn on(&self, line: usize) -> Self {
        Self { line, ..self.clone() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: {cause}")]
pub struct ScriptError {
    pub location: Location,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("is not UTF-8 text, or UTF-16 with a byte-order mark: save it as UTF-8")]
    NotText,
    #[error("this is an archive of pg_dump's, not SQL: turn it into SQL with `pg_restore --file=dump.sql`")]
    Archive,
    #[error("the dump has raw bytes here: make it again with `mysqldump --hex-blob`, or with `--no-data`")]
    RawBytes,
    #[error("is not a .slt, .test or .sql file")]
    UnknownExtension,
    #[error("holds no .slt, .test or .sql file")]
    NoScripts,
    #[error("a script, with what it includes, may have at most {} MiB", FILE_BYTES_MAX >> 20)]
    FileTooLarge,
    #[error("a statement may have at most {} MiB", STATEMENT_BYTES_MAX >> 20)]
    StatementTooLarge,
    #[error("{}", ParseError::TooDeep)]
    StatementTooDeep,
    #[error("a result may have at most {ROWS_MAX} rows")]
    TooManyRows,
    #[error("a script may sleep for at most a thousand years")]
    SleepTooLong,
    #[error("this repro has format {0}, which this version of mvcheck does not read")]
    UnknownFormat(String),
    #[error("{0}")]
    Syntax(String),
    #[error("`{0}` is not supported")]
    Unsupported(&'static str),
    #[error("a record begins here without a blank line before it")]
    MissingBlankLine,
    #[error("the record has no SQL")]
    MissingSql,
    #[error("results begin after a line of exactly four dashes")]
    BadSeparator,
    #[error("a query has a letter for each column, such as I, R or T")]
    BadColumnTypes,
    #[error("`{0}` is not nosort, rowsort or valuesort")]
    BadSortMode(String),
    #[error("the results differ from those of the earlier query labelled `{0}`")]
    LabelDisagrees(String),
    #[error("no engine is called `{written}`; did you mean `{meant}`?")]
    MistypedEngine { written: String, meant: String },
    #[error("the file ends after `onlyif`, `skipif` or `connection`, with no record for it")]
    Dangling,
    #[error("a script may use at most 256 connections, c0 to c255")]
    TooManyConnections,
    #[error("the file includes itself, or includes nest too deeply")]
    IncludeCycle,
    #[error("bad mvcheck call: {0}")]
    BadCall(String),
}

impl Cause {
    pub(crate) fn at(self, location: &Location) -> ScriptError {
        ScriptError { location: location.clone(), cause: self }
    }
}

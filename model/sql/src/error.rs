//! A statement's definite failure.

/// Why a statement failed, as far as the judge needs to know. Adapters map vendors' codes onto these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ErrorKind {
    /// Malformed or ill-typed SQL.
    Invalid,
    NoSuchObject,
    AlreadyExists,
    /// A key, NOT NULL or CHECK.
    Constraint,
    /// A value that does not fit: overflow, too long, division by zero.
    Data,
    /// Valid SQL that the engine declines, such as a view that it cannot maintain.
    Refused,
    /// A FAST refresh whose log is missing, too narrow or too young.
    NeedsLog,
    Denied,
    /// Another transaction holds a lock.
    Conflict,
    DiskFull,
    /// A fault that the scenario armed.
    Injected,
    /// A job was asked to run before its time, or does not exist.
    NotDue,
    /// The engine reports a fault of its own.
    Internal,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{}{message}", code.as_ref().map(|code| format!("{code}: ")).unwrap_or_default())]
pub struct SqlError {
    pub kind: ErrorKind,
    /// The vendor's own number or SQLSTATE.
    pub code: Option<String>,
    pub message: String,
}

const LIMIT_CODE: &str = "mvcheck-limit";

impl SqlError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, code: None, message: message.into() }
    }

    /// The statement is past a limit of mvcheck's own engines, or is SQL that they do not know. It had no effect,
    /// and says nothing about whether views are right.
    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message).with_code(LIMIT_CODE)
    }

    pub fn is_limit(&self) -> bool {
        self.code.as_deref() == Some(LIMIT_CODE)
    }

    /// The first line, without the words that have digits or a dump of a plan in braces, so that errors with one cause
    /// count together.
    #[doc(hidden)]
    pub fn without_names(&self) -> String {
        let words = self.message.split(['\n', '{']).next().unwrap_or_default().split_whitespace();
        let mut words: Vec<&str> = words.map(|word| if word.contains(char::is_numeric) { "…" } else { word }).collect();
        words.dedup();
        Self { message: words.join(" "), ..self.clone() }.to_string()
    }

    pub fn with_code(self, code: impl ToString) -> Self {
        Self { code: Some(code.to_string()), ..self }
    }
}

impl ErrorKind {
    /// `Err` of this kind, for returning.
    pub fn fail<T>(self, message: impl Into<String>) -> Result<T, SqlError> {
        Err(SqlError::new(self, message))
    }
}

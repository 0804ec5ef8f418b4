//! The two ways in which the model declines to carry out a statement.

use mvcheck_sql::{Dialect, ErrorKind, Sql, SqlError, parse};

use crate::rule::Rule;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    /// The rule says that the statement fails.
    MustFail(Rule, SqlError),
    /// An engine may fail or succeed, and if it succeeds the model cannot say how.
    Unspecified(SqlError),
}

pub(crate) type Modelled<T> = Result<T, Halt>;

impl Halt {
    pub fn into_error(self) -> SqlError {
        let (Self::MustFail(_, error) | Self::Unspecified(error)) = self;
        error
    }
}

impl Rule {
    pub(crate) fn forbids<T>(self, kind: ErrorKind, why: impl Into<String>) -> Modelled<T> {
        Err(Halt::MustFail(self, SqlError::new(kind, why)))
    }
}

/// A failure that any SQL engine must report.
pub(crate) fn must_fail<T>(kind: ErrorKind, why: impl Into<String>) -> Modelled<T> {
    Rule::TableMatchesModel.forbids(kind, why)
}

/// The model cannot compute this, so the result is not judged.
pub(crate) fn unmodelled<T>(what: impl Into<String>) -> Modelled<T> {
    Err(Halt::Unspecified(SqlError::new(ErrorKind::Refused, what)))
}

/// Names the clause that makes a statement opaque.
pub(crate) fn why_unparsed(sql: &Sql, dialect: Dialect) -> String {
    parse(&sql.text(dialect), dialect).err().map_or("mvcheck cannot read the statement".into(), |it| it.to_string())
}

/// An error in an expression. It is unspecified because an engine need not evaluate what it can do without.
pub(crate) fn raises<T>(why: &str) -> Modelled<T> {
    Err(Halt::Unspecified(SqlError::new(ErrorKind::Data, why)))
}

/// For errors from name resolution. Engines differ in what they find ambiguous or ill-typed.
impl From<SqlError> for Halt {
    fn from(error: SqlError) -> Self {
        if error.kind == ErrorKind::NoSuchObject {
            Self::MustFail(Rule::TableMatchesModel, error)
        } else {
            Self::Unspecified(error)
        }
    }
}

/// A statement that is invalid according to the manual, and that some engines accept.
pub(crate) fn invalid<T>(why: &str) -> Modelled<T> {
    Err(Halt::Unspecified(SqlError::new(ErrorKind::Invalid, why)))
}

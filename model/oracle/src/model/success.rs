//! What the model expects of a statement that it carried out, and the errors that are allowed instead.

use mvcheck_sql::ErrorKind;

use crate::rule::Rule;

/// The statement is valid, and the model has applied it.
#[derive(Clone, Debug)]
pub(crate) struct Success {
    /// The rule that an engine breaks by failing it.
    pub rule: Rule,
    pub allowed_errors: AllowedErrors,
}

impl Success {
    pub const PLAIN: Self = Self::required_by(Rule::TableMatchesModel);

    pub const fn required_by(rule: Rule) -> Self {
        Self { rule, allowed_errors: AllowedErrors::None }
    }

    pub fn allowing(self, allowed_errors: AllowedErrors) -> Self {
        Self { allowed_errors, ..self }
    }

    pub const fn allowing_refusal(self) -> Self {
        Self { allowed_errors: AllowedErrors::Only(ErrorKind::Refused), ..self }
    }
}

/// The errors with which an engine may fail a valid statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AllowedErrors {
    None,
    Only(ErrorKind),
    Either(ErrorKind, ErrorKind),
    AnyOf(&'static [ErrorKind]),
    Any,
}

impl AllowedErrors {
    pub fn contains(self, kind: ErrorKind) -> bool {
        match self {
            Self::None => false,
            Self::Only(only) => kind == only,
            Self::Either(one, other) => kind == one || kind == other,
            Self::AnyOf(kinds) => kinds.contains(&kind),
            Self::Any => true,
        }
    }

    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (Self::Only(one), Self::Only(other)) => Self::Either(one, other),
            _ => Self::Any,
        }
    }
}

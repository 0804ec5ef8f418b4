//! A profile's `[errors]`: what an engine's error codes and messages mean.

use std::fmt;

use indexmap::IndexMap;
use regex::Regex;
use serde::Deserialize;
use strum::VariantArray;

use crate::error::{ErrorKind, SqlError};
use crate::name::choose;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Errors(IndexMap<Class, Signs>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
enum Class {
    Kind(ErrorKind),
    /// The statement had no effect, and may succeed if it is sent again.
    Transient,
    /// The server or its machine has run out of memory, files, connections or the like.
    Exhausted,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signs {
    /// Whole codes, or their first characters and then `*`.
    #[serde(default)]
    codes: Vec<String>,
    #[serde(default)]
    patterns: Vec<ErrorPattern>,
}

/// A regular expression.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ErrorPattern(pub Regex);

impl Errors {
    /// The kind that the profile gives the error, or else its own. A pattern counts for more than a code, an earlier
    /// match in the message for more than a later one, and a long code for more than a short one.
    pub fn kind_of(&self, error: &SqlError) -> ErrorKind {
        let matches = self.0.iter().rev().filter_map(|(class, signs)| match class {
            Class::Kind(kind) => Some((*kind, signs.closeness(error)?)),
            Class::Transient | Class::Exhausted => None,
        });
        matches.max_by_key(|(_, closeness)| *closeness).map_or(error.kind, |(kind, _)| kind)
    }

    pub fn is_transient(&self, error: &SqlError) -> bool {
        self.is_of(Class::Transient, error)
    }

    pub fn is_exhausted(&self, error: &SqlError) -> bool {
        self.is_of(Class::Exhausted, error)
    }

    fn is_of(&self, class: Class, error: &SqlError) -> bool {
        self.0.get(&class).is_some_and(|signs| signs.closeness(error).is_some())
    }
}

impl Signs {
    fn closeness(&self, error: &SqlError) -> Option<usize> {
        if let Some(start) = self.patterns.iter().filter_map(|it| Some(it.0.find(&error.message)?.start())).min() {
            return Some(usize::MAX - start);
        }
        let code = error.code.as_ref()?;
        let closeness = |listed: &String| match listed.strip_suffix('*') {
            Some(start) => code.starts_with(start).then_some(start.len()),
            None => (code == listed).then_some(listed.len() + 1),
        };
        self.codes.iter().filter_map(closeness).max()
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kind(kind) => kind.fmt(f),
            Self::Transient => f.write_str("transient"),
            Self::Exhausted => f.write_str("exhausted"),
        }
    }
}

impl TryFrom<String> for Class {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        choose(
            "kind of error",
            &name,
            ErrorKind::VARIANTS.iter().copied().map(Self::Kind).chain([Self::Transient, Self::Exhausted]),
        )
    }
}

impl TryFrom<String> for ErrorPattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}

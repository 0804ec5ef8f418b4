//! Identifiers.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The schema in which a PostgreSQL session of mvcheck's makes what is not qualified.
pub const SCRATCH_SCHEMA: &str = "test";

/// The name of a table, view, column or user. It keeps its spelling and compares without ASCII case.
#[derive(Clone)]
pub struct Name {
    text: Arc<str>,
    /// Where the object's own name begins, after its schema and a dot. 0 in the default schema.
    start: u32,
}

impl Name {
    /// Words that every dialect reserves, and that people still use as names.
    #[doc(hidden)]
    pub const RESERVED: [&str; 8] = ["order", "group", "select", "from", "table", "where", "case", "in"];

    pub fn new(name: impl AsRef<str>) -> Self {
        Self { text: name.as_ref().into(), start: 0 }
    }

    /// An object in one of PostgreSQL's schemas, as a statement names it. Those on the search path need no qualifier.
    /// In quotes, `"test"` is a schema of the user's own.
    pub(crate) fn qualified_by(self, schema: &Self, is_quoted: bool) -> Self {
        match schema.as_str() {
            "public" => self,
            SCRATCH_SCHEMA if !is_quoted => self,
            _ => self.in_schema(schema),
        }
    }

    #[doc(hidden)]
    pub fn in_schema(self, schema: &Self) -> Self {
        Self { text: format!("{schema}.{self}").into(), start: schema.text.len() as u32 + 1 }
    }

    #[doc(hidden)]
    pub fn schema(&self) -> Option<Self> {
        Some(Self::new(&self.text[..self.start.checked_sub(1)? as usize]))
    }

    #[doc(hidden)]
    pub fn without_schema(&self) -> Self {
        if self.start == 0 { self.clone() } else { Self::new(&self.text[self.start as usize..]) }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether this is `other`, in any case.
    pub fn is(&self, other: &str) -> bool {
        self.text.eq_ignore_ascii_case(other)
    }

    fn folded(&self) -> impl Iterator<Item = u8> {
        self.text.bytes().map(|byte| byte.to_ascii_lowercase())
    }
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for Name {
    fn from(name: String) -> Self {
        Self { text: name.into(), start: 0 }
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.is(other.as_str())
    }
}

impl Eq for Name {}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.folded().cmp(other.folded())
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for byte in self.folded() {
            state.write_u8(byte);
        }
        state.write_u8(0xff);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// The choice that is written so. The error lists them all.
pub(crate) fn choose<T: fmt::Display>(
    what: &str,
    written: &str,
    all: impl IntoIterator<Item = T>,
) -> Result<T, String> {
    let mut names = Vec::new();
    for choice in all {
        names.push(choice.to_string());
        if names.last().is_some_and(|name| name == written) {
            return Ok(choice);
        }
    }
    Err(format!("unknown {what} `{written}`, expected one of `{}`", names.join("`, `")))
}

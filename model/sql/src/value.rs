//! Values as they cross the engine boundary. They carry no arithmetic and no collation.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime};
use rust_decimal::Decimal;

pub type Row = Vec<Value>;

/// A span of time, or a moment counted from the Unix epoch.
pub type Seconds = i64;

/// One SQL value. Booleans are the integers 0 and 1.
///
/// `==` means "the same stored value": `'a'` differs from `'A'` and `1` from `1.0`, and NULL equals NULL.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    /// Wide enough for signed and unsigned 64-bit integers, and for their sums.
    Int(i128),
    Decimal(Decimal),
    Float(f64),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
    Date(NaiveDate),
    Timestamp(NaiveDateTime),
}

impl Value {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::Text(text.as_ref().into())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Int(int) => Some(*int),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Reads an exact number: an integer if there is no point, else a decimal of the scale written.
    pub fn parse_exact(text: &str) -> Option<Self> {
        match text.parse() {
            Ok(int) => Some(Self::Int(int)),
            Err(_) => Decimal::from_str_exact(text).ok().map(Self::Decimal),
        }
    }

    /// Reads `2024-01-31` as a date, and `2024-01-31 12:00:00[.fraction]` as a timestamp.
    pub fn parse_temporal(text: &str) -> Option<Self> {
        // Each engine has its own guess at what a shorter year means.
        text.find('-').filter(|digits| *digits == 4)?;
        match text.parse() {
            Ok(date) => Some(Self::Date(date)),
            Err(_) => text.replacen(' ', "T", 1).parse().ok().map(Self::Timestamp),
        }
    }

    /// Reads PostgreSQL's `\x00ff`.
    #[doc(hidden)]
    pub fn parse_bytea(text: &str) -> Option<Self> {
        Self::parse_hexadecimal(text.strip_prefix("\\x")?)
    }

    pub(crate) fn parse_hexadecimal(digits: &str) -> Option<Self> {
        let byte = |start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
        (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>().map(Self::Bytes)
    }

    /// As [`Self::parse_temporal`], and a time with an offset such as `+02` becomes a timestamp in UTC.
    #[doc(hidden)]
    pub fn parse_instant(text: &str) -> Option<Self> {
        let with_offset = || DateTime::parse_from_str(&text.replacen('T', " ", 1), "%Y-%m-%d %H:%M:%S%.f%#z").ok();
        Self::parse_temporal(text).or_else(|| Some(Self::Timestamp(with_offset()?.naive_utc())))
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Int(truth.into())
    }
}

impl From<i64> for Value {
    fn from(int: i64) -> Self {
        Self::Int(int.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Decimal(a), Self::Decimal(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Date(a), Self::Date(b)) => a == b,
            (Self::Timestamp(a), Self::Timestamp(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Null => {}
            Self::Int(int) => int.hash(state),
            Self::Decimal(decimal) => decimal.hash(state),
            Self::Float(float) => float.to_bits().hash(state),
            Self::Text(text) => text.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Date(date) => date.hash(state),
            Self::Timestamp(timestamp) => timestamp.hash(state),
        }
    }
}

/// Shows the value so that no two kinds look alike: `NULL`, `'NULL'`, `1`, `1.0`, `1e0`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Int(int) => write!(f, "{int}"),
            Self::Decimal(decimal) => write!(f, "{decimal}"),
            Self::Float(float) => write!(f, "{float:e}"),
            Self::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Bytes(bytes) => {
                f.write_str("X'")?;
                for byte in bytes.iter() {
                    write!(f, "{byte:02X}")?;
                }
                f.write_str("'")
            }
            Self::Date(date) => write!(f, "DATE '{date}'"),
            Self::Timestamp(timestamp) => write!(f, "TIMESTAMP '{timestamp}'"),
        }
    }
}

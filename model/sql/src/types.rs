//! Column and expression types.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use chrono::{NaiveTime, Timelike};

use crate::name::Name;

/// How two texts compare. Later variants win when operands disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Collation {
    /// MySQL's `utf8mb4_general_ci`: letters compare as upper case, and the shorter text is padded with spaces.
    CaseInsensitive,
    /// MySQL's `utf8mb4_bin`: by code point, and the shorter text is padded with spaces.
    PaddedBinary,
    /// By code point, with no padding: SQLite's `BINARY`, PostgreSQL's `"C"`.
    Binary,
    /// SQLite's `NOCASE`: ASCII letters compare as lower case, with no padding.
    NoCase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextKind {
    /// `CHAR(n)`: trailing spaces are dropped on storing. PostgreSQL's `BPCHAR`, of any length, has 0.
    Char(u32),
    Varchar(u32),
    /// `TEXT`, and the result of any expression.
    Lob,
    /// SQLite's `DATE`, `DATETIME` and `STRING`: the text as written, unless it [is a number](Self::is_number).
    UnlessNumber,
}

impl TextKind {
    pub fn is_number(text: &str) -> bool {
        text.trim().parse::<f64>().is_ok()
    }
}

/// A type whose values are stored and returned as text, and never computed with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Exotic {
    Json,
    Xml,
    Geometry,
    /// Of whole seconds. As `HH:MM:SS` it compares and sorts as text.
    Time,
    #[strum(to_string = "INTERVAL YEAR TO MONTH")]
    IntervalYearToMonth,
    #[strum(to_string = "INTERVAL DAY TO SECOND")]
    IntervalDayToSecond,
    /// In its usual spelling it compares and sorts as text.
    Uuid,
    /// Its labels are equal or not. Their order is not known.
    #[strum(to_string = "{0}")]
    Enum(&'static NamedType),
    /// A name that is no keyword.
    #[strum(to_string = "{0}")]
    UserDefined(&'static NamedType),
    /// Any other, such as an array.
    #[strum(to_string = "{0}")]
    Other(&'static NamedType),
}

impl Exotic {
    /// Whether every engine gives this text back as it is, and tells it from every other such text.
    pub fn is_canonical(self, text: &str) -> bool {
        let fits_uuid = |(at, byte)| {
            if [8, 13, 18, 23].contains(&at) { byte == b'-' } else { matches!(byte, b'0'..=b'9' | b'a'..=b'f') }
        };
        match self {
            Self::Uuid => text.len() == 36 && text.bytes().enumerate().all(fits_uuid),
            Self::Time => text.parse().is_ok_and(|time: NaiveTime| time.nanosecond() == 0 && time.to_string() == text),
            Self::Enum(named) => named.labels.iter().any(|label| label == text),
            _ => false,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NamedType {
    pub name: Name,
    /// As it is written in SQL.
    pub spelling: String,
    /// Those of an enum.
    pub labels: Vec<String>,
}

impl NamedType {
    /// Each distinct type is kept once, for the life of the process, so that [`Type`] can be `Copy`.
    pub(crate) fn interned(self) -> &'static Self {
        static ALL: Mutex<BTreeSet<&NamedType>> = Mutex::new(BTreeSet::new());
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = all.get(&self).copied().unwrap_or_else(|| Box::leak(self.into()));
        all.insert(kept);
        kept
    }
}

impl fmt::Display for NamedType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of `NULL`, and of any expression that has not been resolved.
    #[default]
    Unknown,
    Boolean,
    Integer {
        bits: u8,
        unsigned: bool,
    },
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// `REAL` and `FLOAT`: values are rounded to single precision on storing.
    Real,
    Double,
    Text {
        kind: TextKind,
        collation: Collation,
    },
    /// `VARBINARY(n)`, or `BLOB` without a length.
    Binary {
        length: Option<u32>,
    },
    Date,
    Timestamp,
    /// `TIMESTAMP WITH TIME ZONE`. Its values are timestamps in UTC, which is every session's time zone.
    Instant,
    Exotic(Exotic),
}

impl Type {
    pub const INT: Self = Self::Integer { bits: 32, unsigned: false };
    pub const BIGINT: Self = Self::Integer { bits: 64, unsigned: false };
    pub const BIGINT_UNSIGNED: Self = Self::Integer { bits: 64, unsigned: true };

    /// PostgreSQL's `NUMERIC` without a precision. mvcheck computes with those of its values that have this scale.
    pub const NUMERIC: Self = Self::Decimal { precision: u8::MAX, scale: 6 };
    /// The most digits after the point that a computed decimal keeps.
    pub const SCALE_MAX: u8 = 28;

    /// The type of a computed decimal, whose precision is not tracked.
    pub const fn decimal(scale: u8) -> Self {
        Self::Decimal { precision: 38, scale }
    }

    /// The type of a computed text.
    pub const fn text(collation: Collation) -> Self {
        Self::Text { kind: TextKind::Lob, collation }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Boolean | Self::Integer { .. })
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Integer { unsigned: true, .. })
    }

    pub fn is_exact(self) -> bool {
        self.is_integer() || matches!(self, Self::Decimal { .. })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    pub fn is_numeric(self) -> bool {
        self.is_exact() || self.is_float()
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text { .. })
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::Instant)
    }

    pub fn is_char(self) -> bool {
        matches!(self, Self::Text { kind: TextKind::Char(_), .. })
    }

    /// Whether mvcheck cannot tell if two of its values are equal.
    pub fn is_opaque(self) -> bool {
        matches!(self, Self::Exotic(exotic) if !matches!(exotic, Exotic::Time | Exotic::Uuid | Exotic::Enum(_)))
    }

    pub fn is_lob(self) -> bool {
        matches!(self, Self::Text { kind: TextKind::Lob, .. } | Self::Binary { length: None })
    }

    /// The digits after the point; 0 for anything but a decimal.
    pub fn scale(self) -> u8 {
        match self {
            Self::Decimal { scale, .. } => scale,
            _ => 0,
        }
    }

    /// The collation of a text; anything else compares as it is.
    pub fn collation(self) -> Collation {
        match self {
            Self::Text { collation, .. } => collation,
            _ => Collation::Binary,
        }
    }

    /// The least and greatest value of an integer type.
    pub fn integer_range(self) -> Option<(i128, i128)> {
        match self {
            Self::Boolean => Some((0, 1)),
            Self::Integer { bits, unsigned: true } => Some((0, (1 << bits) - 1)),
            Self::Integer { bits, unsigned: false } => Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
            _ => None,
        }
    }
}

/// A column of a table or of a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Field {
    pub name: Name,
    #[doc(hidden)]
    pub ty: Type,
}

impl Field {
    #[doc(hidden)]
    pub fn new(name: impl Into<Name>, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }
}

//! The syntaxes that mvcheck reads and writes, and the types that each has. A [profile](crate::profile) says the rest.

use crate::types::{Collation, TextKind, Type};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Dialect {
    #[default]
    OceanBase,
    Sqlite,
    Turso,
    Postgres,
    /// HetuEngine, a descendant of Presto.
    Hetu,
    /// A view is made `REFRESH COMPLETE`, `INCREMENTAL` (FAST) or `AUTO` (FORCE). In a refresh, `AUTO` is the view's
    /// own method: one refresh cannot ask for FORCE, which is printed as `AUTO` too.
    Doris,
    /// A refresh is the view's own method, or with `FORCE` complete. Any other method is printed as the view's own.
    StarRocks,
}

/// Dialects of one family spell and evaluate plain SQL alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    MySql,
    Sqlite,
    Postgres,
    Presto,
}

impl Dialect {
    #[doc(hidden)]
    pub fn family(self) -> Family {
        match self {
            Self::OceanBase | Self::Doris | Self::StarRocks => Family::MySql,
            Self::Sqlite | Self::Turso => Family::Sqlite,
            Self::Postgres => Family::Postgres,
            Self::Hetu => Family::Presto,
        }
    }

    /// Whether names that differ only in case, once they have been read, stand for different objects.
    #[doc(hidden)]
    pub fn tells_case_apart(self) -> bool {
        self.family() == Family::Postgres
    }

    /// Whether tables may have a [key model](crate::ast::Olap).
    pub fn is_olap(self) -> bool {
        matches!(self, Self::Doris | Self::StarRocks)
    }

    #[doc(hidden)]
    pub fn default_collation(self) -> Collation {
        match self.family() {
            Family::MySql if !self.is_olap() => Collation::CaseInsensitive,
            _ => Collation::Binary,
        }
    }

    /// The collation that a column may have in place of the default.
    #[doc(hidden)]
    pub fn other_collation(self) -> Collation {
        if self.family() == Family::Sqlite { Collation::NoCase } else { Collation::PaddedBinary }
    }

    /// The type that `INT` names.
    #[doc(hidden)]
    pub fn plain_integer(self) -> Type {
        if self.family() == Family::Sqlite { Type::BIGINT } else { Type::INT }
    }

    /// The kind of text that `VARCHAR(length)` names.
    #[doc(hidden)]
    pub fn varchar(self, length: u32) -> TextKind {
        if self.family() == Family::Sqlite { TextKind::Lob } else { TextKind::Varchar(length) }
    }

    /// The type for a few bytes.
    #[doc(hidden)]
    pub fn varbinary(self, length: u32) -> Type {
        Type::Binary { length: (self.family() == Family::MySql).then_some(length) }
    }

    /// Whether a refresh is spelt `CALL DBMS_MVIEW.REFRESH(…)`. Otherwise it is `REFRESH MATERIALIZED VIEW`.
    pub fn refreshes_by_call(self) -> bool {
        self == Self::OceanBase
    }
}

//! What differs between engines' SQL: spelling, and the few points of meaning that vendors settle differently.

use crate::ast::Maintenance;
use crate::types::Collation;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray)]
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

    /// Whether tables may have a [key model](crate::ast::Olap).
    pub fn is_olap(self) -> bool {
        matches!(self, Self::Doris | Self::StarRocks)
    }

    /// What `CREATE MATERIALIZED VIEW` means without a `REFRESH` clause.
    pub fn default_maintenance(self) -> Maintenance {
        match self {
            Self::Turso => Maintenance::EveryWrite,
            Self::OceanBase | Self::Sqlite => Maintenance::Force,
            Self::Postgres | Self::Hetu | Self::Doris | Self::StarRocks => Maintenance::Complete,
        }
    }

    /// Whether a new view holds no rows until its first refresh.
    pub fn views_start_empty(self) -> bool {
        self == Self::Hetu
    }

    #[doc(hidden)]
    pub fn default_collation(self) -> Collation {
        match self.family() {
            Family::MySql if !self.is_olap() => Collation::CaseInsensitive,
            _ => Collation::Binary,
        }
    }

    /// Whether `7 / 2` is 3. Otherwise it is a decimal.
    pub fn division_truncates(self) -> bool {
        self.family() != Family::MySql
    }

    /// Whether a query's `x / 0` is NULL. Otherwise it is an error.
    pub fn division_by_zero_is_null(self) -> bool {
        matches!(self.family(), Family::MySql | Family::Sqlite)
    }

    /// Whether NULL comes first in this direction of an ORDER BY that does not say.
    pub fn nulls_first(self, descending: bool) -> bool {
        match self.family() {
            Family::MySql | Family::Sqlite => !descending,
            Family::Postgres => descending,
            Family::Presto => false,
        }
    }

    /// Whether DDL, refresh, purge and BEGIN first commit the connection's open transaction, even if they then fail.
    pub fn commits_implicitly(self) -> bool {
        self.family() == Family::MySql
    }

    /// Whether an error leaves the transaction accepting only ROLLBACK and ROLLBACK TO.
    pub fn error_aborts_transaction(self) -> bool {
        self == Self::Postgres
    }

    /// Whether a refresh is spelt `CALL DBMS_MVIEW.REFRESH(…)`. Otherwise it is `REFRESH MATERIALIZED VIEW`.
    pub fn refreshes_by_call(self) -> bool {
        self == Self::OceanBase
    }
}

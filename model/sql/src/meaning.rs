//! The points of SQL that engines settle differently. A profile's `[meaning]` gives each, and none has a default.

use serde::Deserialize;

use crate::ast::Maintenance;
use crate::dialect::Dialect;
use crate::types::Type;

/// What a statement means on one engine. The dialect settles its syntax, its collations and its rarer points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Meaning {
    #[serde(skip)]
    pub dialect: Dialect,
    /// How a view is kept fresh if its definition does not say: as the profile's first kind of view is.
    #[serde(skip, default = "complete")]
    pub default_maintenance: Maintenance,
    /// The profile spells VARCHAR(n) without its length, so the engine cannot enforce it.
    #[serde(skip)]
    pub drops_lengths: bool,

    /// As in SQLite, a value has a type of its own, whatever its column's.
    pub dynamic_types: bool,
    pub count: CountType,
    /// Of integers narrower than BIGINT.
    pub sum_of_integers: SumType,
    pub sum_of_bigints: SumType,
    pub sum_of_no_rows: EmptySum,
    pub avg_of_integers: Quotient,
    pub avg_of_decimals: Quotient,
    /// Whether `7 / 2` is 3. Otherwise it is a `quotient`.
    pub division_truncates: bool,
    pub quotient: Quotient,
    pub division_by_zero: Fault,
    pub date_trunc: TruncatedType,
    pub cast_to_integer: Rounding,
    pub cast_to_decimal: Rounding,
    /// Of a number that is too large for the column that it is stored in.
    pub overflow: Overflow,
    pub null_in_list: NullInList,
    pub char_padding: Padding,
    pub negative_zero: NegativeZero,
    pub nulls_sort: NullsSort,
    /// Whether an assignment of an UPDATE sees the ones before it. Otherwise all see the old row.
    pub assignments_in_order: bool,
    /// Whether DDL, refresh, purge and BEGIN first commit the connection's open transaction, even if they then fail.
    pub commits_implicitly: bool,
    /// Whether an error leaves the transaction accepting only ROLLBACK and ROLLBACK TO.
    pub error_aborts_transaction: bool,
    /// Whether a view that is refreshed on demand holds no rows until its first refresh.
    pub views_start_empty: bool,
}

fn complete() -> Maintenance {
    Maintenance::Complete
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident $variants:tt)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name $variants
    )*};
}

choices! {
    CountType { Bigint, Unsigned }
    SumType { Bigint, Decimal }
    EmptySum { Null, Zero }
    /// A float, or a decimal whose scale follows from the dividend's.
    Quotient { Float, ScalePlus(u8), ScaleAtLeast(u8) }
    Fault { Null, Error }
    /// Whether truncating a date gives a timestamp, or a date again.
    TruncatedType { Timestamp, Argument }
    /// `Rounds` is half away from zero.
    Rounding { Rounds, Truncates }
    Overflow { Error, Wraps }
    /// What `1 IN (2, NULL)` is: unknown, or false.
    NullInList { Unknown, Ignored }
    /// What CHAR(n) does to trailing spaces.
    Padding { Trimmed, Kept, Padded }
    /// Whether the float −0 falls in the group of 0.
    NegativeZero { Equal, Distinct }
    /// Where NULL goes in an ORDER BY that does not say.
    NullsSort { Lowest, Highest, Last }
}

impl Meaning {
    pub fn nulls_first(self, descending: bool) -> bool {
        match self.nulls_sort {
            NullsSort::Lowest => !descending,
            NullsSort::Highest => descending,
            NullsSort::Last => false,
        }
    }

    /// Whether a new view with this maintenance is empty.
    pub fn starts_empty(self, maintenance: Maintenance) -> bool {
        self.views_start_empty && maintenance.is_on_demand()
    }
}

impl Dialect {
    /// What `CREATE MATERIALIZED VIEW` means without a `REFRESH` clause.
    pub fn default_maintenance(self) -> Maintenance {
        match self {
            Self::Turso => Maintenance::EveryWrite,
            Self::OceanBase | Self::Sqlite => Maintenance::Force,
            Self::Postgres | Self::Hetu | Self::Doris | Self::StarRocks => Maintenance::Complete,
        }
    }
}

impl Quotient {
    /// The type of a quotient whose operands have this scale.
    pub(crate) fn of(self, scale: u8) -> Type {
        match self {
            Self::Float => Type::Double,
            Self::ScalePlus(digits) => Type::decimal(scale.saturating_add(digits).min(Type::SCALE_MAX)),
            Self::ScaleAtLeast(digits) => Type::decimal(scale.max(digits).min(Type::SCALE_MAX)),
        }
    }
}

//! The points of SQL that engines settle differently. A profile's `[meaning]` gives each.

use serde::Deserialize;

use crate::ast::{Maintenance, ViewDef};
use crate::dialect::Dialect;
use crate::types::Type;

/// What a statement means on one engine. The dialect settles only how it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Meaning {
    #[serde(skip)]
    pub dialect: Dialect,
    /// How a view is kept fresh if its definition does not say: as the profile's first kind of view is.
    #[serde(skip, default = "complete")]
    pub default_maintenance: Maintenance,
    /// The same for a view by partition, if the profile has such a kind.
    #[serde(skip)]
    pub partitioned_maintenance: Option<Maintenance>,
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
    /// Where that of decimals is not as that of integers.
    pub quotient_of_decimals: Option<Quotient>,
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
    /// Whether arithmetic on integers is done in 64 bits, however narrow they are.
    pub arithmetic_widens: bool,
    /// Whether ABS, SIGN, YEAR and their like give a BIGINT. Otherwise each has PostgreSQL's type.
    pub functions_widen: bool,
    /// Whether an integer literal above BIGINT is a BIGINT UNSIGNED. Otherwise it is a decimal.
    pub unsigned_literals: bool,
    /// Whether each decimal has a scale of its own, and a variance of exact numbers is a decimal.
    pub decimals_keep_own_scale: bool,
    /// Whether arithmetic on REALs stays in single precision.
    pub reals_stay_single: bool,
    /// Whether a boolean becomes the text `1` or `0`.
    pub booleans_are_integers: bool,
    /// Whether a text is read as the type that it meets, as `'t'`, `'NaN'` and `'\x00'` are in PostgreSQL.
    pub texts_take_type: bool,
    /// Whether a text that is stored as bytes is its UTF-8.
    pub texts_are_bytes: bool,
    /// Whether GREATEST and LEAST leave NULL out. Otherwise they give NULL.
    pub greatest_skips_nulls: bool,
    /// Whether GREATEST and LEAST of dates are timestamps.
    #[serde(default)]
    pub greatest_widens_dates: bool,
    #[serde(default)]
    pub repeat_gives_array: bool,
    /// Whether a float that is divided by zero is infinite, whatever `division_by_zero` says.
    #[serde(default)]
    pub floats_divide_by_zero: bool,
    /// Whether REPLACE finds the empty text between all characters.
    #[serde(default)]
    pub replace_finds_empty_text: bool,
    /// Whether ROUND of a decimal has its argument's scale, which shows when it is cast to text.
    #[serde(default)]
    pub round_keeps_scale: bool,
    /// Whether the length of a column of text counts bytes. Such engines may cut what is too long.
    #[serde(default)]
    pub lengths_are_bytes: bool,
    /// Whether a long STRING_AGG is cut short.
    pub string_agg_is_cut: bool,
    /// Whether a date plus an interval of days or months is a date. Otherwise it is a timestamp.
    pub date_plus_days_is_date: bool,
    /// Whether a date takes an integer of days, and two dates subtract to one.
    pub dates_count_days: bool,
    /// Whether SUM takes a date or a time for the number that its digits spell.
    #[serde(default)]
    pub times_are_numbers: bool,
    /// How many digits of a second a plain timestamp keeps.
    pub fraction_digits: u32,
    /// Whether ROLLUP gives its grand total over no rows.
    pub rollup_totals_no_rows: bool,
    /// Whether a derived table may not have two columns of one name.
    pub repeated_names_fail: bool,
    /// Whether an auto-increment column numbers a NULL or a 0, and goes on from any other value.
    pub numbers_null_and_zero: bool,
    /// Whether an upsert fails if it would update one row twice.
    pub upsert_touches_row_once: bool,
    /// Whether SAVEPOINT begins a transaction if none is open.
    pub savepoint_begins_transaction: bool,
    /// Whether a savepoint replaces an older one of its name. Otherwise it hides it.
    pub savepoint_moves: bool,
    /// Whether a view stays with a table or a column that is renamed, and not with its old name.
    pub views_follow_renames: bool,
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

    pub fn maintenance_of(self, view: &ViewDef) -> Maintenance {
        let partitioned = self.partitioned_maintenance.filter(|_| !view.partitioned_by.is_empty());
        view.maintenance.or(partitioned).unwrap_or(self.default_maintenance)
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

//! The functions that mvcheck knows. Each has one meaning; dialects differ only in the name.

/// A NULL argument gives NULL, except where noted. Positions in text count characters from 1.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum Function {
    /// The first argument that is not NULL.
    #[strum(to_string = "COALESCE", serialize = "IFNULL")]
    Coalesce,
    /// NULL if the two are equal, else the first.
    Nullif,
    /// PostgreSQL skips NULL arguments, here and in `Least`.
    Greatest,
    Least,
    Abs,
    Sign,
    Floor,
    #[strum(to_string = "CEIL", serialize = "CEILING")]
    Ceil,
    /// `(number[, places])`. Exact values round half away from zero.
    Round,
    /// Characters. It is `LENGTH` too, except in MySQL.
    #[strum(to_string = "CHAR_LENGTH", serialize = "CHARACTER_LENGTH")]
    CharLength,
    /// Bytes. It is MySQL's `LENGTH`.
    OctetLength,
    #[strum(to_string = "UPPER", serialize = "UCASE")]
    Upper,
    #[strum(to_string = "LOWER", serialize = "LCASE")]
    Lower,
    /// It is `||` outside MySQL.
    Concat,
    /// `(text, from[, count])`, with `from` at least 1.
    #[strum(to_string = "SUBSTR", serialize = "SUBSTRING")]
    Substr,
    /// Spaces only, as for `Rtrim` and `Trim`.
    Ltrim,
    Rtrim,
    Trim,
    /// `(text, length, padding)`: cuts a longer text to the length.
    Lpad,
    /// `(text, from, to)`, matching case whatever the collation.
    Replace,
    /// `(text, count)`.
    Repeat,
    Reverse,
    /// `(text, sought)`: its first position, or 0. Case is ignored under MySQL's case-insensitive collation.
    /// `LOCATE`, `POSITION` and `STRPOS` are read as this.
    #[strum(to_string = "INSTR", serialize = "STRPOS")]
    Instr,
    /// The date of a timestamp.
    Date,
    Year,
    Quarter,
    Month,
    Day,
    #[strum(to_string = "DAYOFYEAR")]
    DayOfYear,
    Hour,
    Minute,
    /// 0 for Monday.
    Weekday,
    /// The last date of the month.
    LastDay,
    /// `(moment, format)` with `%Y %m %d %H %i %s`.
    DateFormat,
    /// `(unit, moment)`, for a unit from `'year'` down to `'minute'`. Weeks start on Monday.
    DateTrunc,
    /// `(later, earlier)`: the days between two dates. PostgreSQL subtracts them.
    #[strum(to_string = "DATEDIFF")]
    DateDiff,
    /// `(zone, moment)`, or `AT TIME ZONE`: an instant as the zone's clocks show it, or the other way round.
    Timezone,
    /// `(width, moment, origin)`: the start of the moment's bin. The width is a fixed [`Interval`](super::Interval)'s text.
    DateBin,
    /// TimescaleDB's `(width, moment)`: as `DateBin` from a Monday, in UTC, and the width may be months.
    TimeBucket,
    /// The engine's clock.
    #[strum(to_string = "NOW", serialize = "SYSDATE", serialize = "CURRENT_TIMESTAMP")]
    Now,
}

/// The sorts of value that a function takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Text,
    Integer,
    /// Of any numeric type. As a result, it is of the first argument's.
    Number,
    Date,
    Timestamp,
    /// A date or a timestamp.
    Moment,
    /// The year of a moment, its month or the like, in the type that the engine has for those.
    DatePart,
}

/// An argument after the first, by the value that generated calls give it.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Text(&'static str),
    Integer(i64),
}

/// This is all that the resolver, the generator and `discover` need to know of a function.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub takes: Sort,
    pub then: &'static [Argument],
    pub gives: Sort,
    /// Not every engine has it, so it is generated only for one whose profile lists it in `with`.
    pub is_on_request: bool,
}

impl Function {
    /// `None` for one whose types follow rules of their own.
    pub fn signature(self) -> Option<Signature> {
        use {Argument as A, Sort::*};
        let usual = |takes, then, gives| Signature { takes, then, gives, is_on_request: false };
        let on_request = |takes, then, gives| Signature { takes, then, gives, is_on_request: true };
        Some(match self {
            Self::Abs => usual(Number, &[], Number),
            Self::CharLength => usual(Text, &[], Integer),
            Self::OctetLength => on_request(Text, &[], Integer),
            Self::Instr => on_request(Text, &[A::Text("a")], Integer),
            Self::Upper | Self::Lower | Self::Trim => usual(Text, &[], Text),
            Self::Ltrim | Self::Rtrim | Self::Reverse => on_request(Text, &[], Text),
            Self::Substr => usual(Text, &[A::Integer(1), A::Integer(1)], Text),
            Self::Replace => usual(Text, &[A::Text("a"), A::Text("b")], Text),
            Self::Lpad => on_request(Text, &[A::Integer(3), A::Text("x")], Text),
            Self::Repeat => on_request(Text, &[A::Integer(2)], Text),
            Self::Date | Self::LastDay => usual(Moment, &[], Date),
            Self::Year | Self::Quarter | Self::Month | Self::Day => usual(Moment, &[], DatePart),
            Self::DayOfYear | Self::Weekday => usual(Moment, &[], DatePart),
            Self::Hour | Self::Minute => on_request(Timestamp, &[], DatePart),
            Self::DateFormat => usual(Moment, &[A::Text("%Y-%m")], Text),
            _ => return None,
        })
    }

    /// The least and greatest number of arguments.
    pub fn arity(self) -> (usize, usize) {
        match self {
            Self::Now => (0, 0),
            Self::Coalesce | Self::Concat => (1, usize::MAX),
            Self::Nullif | Self::DateTrunc => (2, 2),
            Self::DateDiff | Self::Timezone | Self::TimeBucket => (2, 2),
            Self::Greatest | Self::Least => (2, usize::MAX),
            Self::Round => (1, 2),
            Self::Substr => (2, 3),
            Self::DateBin => (3, 3),
            _ if let Some(signature) = self.signature() => (1 + signature.then.len(), 1 + signature.then.len()),
            _ => (1, 1),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum AggregateFunction {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    /// It is MySQL's `VARIANCE`.
    VarPop,
    VarSamp,
    /// It is MySQL's `STDDEV`.
    StddevPop,
    StddevSamp,
    /// `(y, x)`, as are the three below, over the rows where neither is NULL.
    CovarPop,
    CovarSamp,
    RegrSxx,
    RegrSyy,
    /// `(text, separator)`. It is MySQL's `GROUP_CONCAT`.
    StringAgg,
}

impl AggregateFunction {
    /// The least and greatest number of arguments.
    pub fn arity(self) -> (usize, usize) {
        match self {
            Self::Count => (0, 1),
            Self::CovarPop | Self::CovarSamp | Self::RegrSxx | Self::RegrSyy | Self::StringAgg => (2, 2),
            _ => (1, 1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    /// `(value[, offset[, default]])`, as is `Lag`.
    Lead,
    Lag,
    FirstValue,
    LastValue,
    #[strum(disabled)]
    Aggregate(AggregateFunction),
}

impl WindowFunction {
    /// Those that are not also aggregates.
    pub const OWN: [Self; 9] = [
        Self::RowNumber,
        Self::Rank,
        Self::DenseRank,
        Self::PercentRank,
        Self::CumeDist,
        Self::Lead,
        Self::Lag,
        Self::FirstValue,
        Self::LastValue,
    ];

    pub fn name(self) -> String {
        match self {
            Self::Aggregate(function) => function.to_string(),
            other => other.to_string(),
        }
    }

    /// The least and greatest number of arguments.
    pub fn arity(self) -> (usize, usize) {
        match self {
            Self::Lead | Self::Lag => (1, 3),
            Self::FirstValue | Self::LastValue => (1, 1),
            Self::Aggregate(function) => function.arity(),
            _ => (0, 0),
        }
    }
}

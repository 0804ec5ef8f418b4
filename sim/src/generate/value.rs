//! Values, from domains so small that rows collide in keys, groups and joins.

use chrono::{NaiveDateTime, TimeDelta};
use mvcheck_sql::ast::Expr;
use mvcheck_sql::meaning::SumType;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Collation, Decimal, Exotic, TextKind, Type, Value};

use super::Generator;
use crate::samples::uuid;

/// Either side of a day's, a week's, a month's and a year's end.
const MOMENTS: [&str; 7] = [
    "2023-12-31T23:59:59",
    "2024-01-01T00:00:00",
    "2024-01-31T12:00:00",
    "2024-01-31T23:30:00",
    "2024-02-01T00:00:00",
    "2024-02-01T12:00:00",
    "2024-02-29T06:00:00",
];

/// In UTC: either side of New York's two changes of the clocks, and of a year's end there and in Kolkata.
const INSTANTS: [&str; 6] = [
    "2023-12-31T18:30:00",
    "2024-01-01T04:59:59",
    "2024-03-10T06:59:59",
    "2024-03-10T07:00:00",
    "2024-11-03T05:30:00",
    "2024-11-03T06:30:00",
];
/// Before and at the epoch, past 32 bits of seconds, and in a year that is not leap though four divides it.
const FAR_MOMENTS: [&str; 5] =
    ["1969-12-31T23:59:59", "1970-01-01T00:00:00", "2038-01-19T03:14:08", "1900-03-01T00:00:00", "9000-12-31T12:00:00"];
/// Past 255, past the size at which a row is stored out of line, and past a page. Neighbours differ only at their ends.
const LENGTHS: [usize; 6] = [300, 300, 301, 301, 2100, 8200];
/// The first integer that a double cannot hold.
const BEYOND_DOUBLE: i128 = (1 << 53) + 1;

/// What the generator knows of a column's or an expression's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain {
    /// Approximate: an expression's exact precision and width are not tracked.
    pub ty: Type,
    /// It includes the boundary values of its type, so arithmetic on it could overflow. A text may be long.
    pub is_full_range: bool,
}

impl From<Type> for Domain {
    fn from(ty: Type) -> Self {
        Self { ty, is_full_range: false }
    }
}

impl Generator<'_> {
    pub fn value(&mut self, domain: Domain) -> Value {
        let exact = |text: &str| Value::parse_exact(text).unwrap_or(Value::Null);
        match domain.ty {
            Type::Integer { .. } if domain.is_full_range && self.choices.percent(60) => {
                let (least, greatest) = domain.ty.integer_range().unwrap_or_default();
                // Where a sum is no wider than its terms, it must not overflow either.
                let sums_widen = self.profile.meaning.sum_of_bigints == SumType::Decimal;
                let narrow = if self.bulk.is_some() { u32::MAX.into() } else { BEYOND_DOUBLE };
                let limit = if sums_widen { i128::MAX } else { narrow };
                let edge = self.choices.one_of([least, greatest, greatest - 1, greatest / 2 + 1, BEYOND_DOUBLE]);
                Value::Int(edge.clamp(least.max(-limit), greatest.min(limit)))
            }
            Type::Integer { unsigned: true, .. } => Value::Int(self.choices.one_of([0, 1, 1, 2, 3])),
            Type::Decimal { precision: precision @ ..=18, scale }
                if domain.is_full_range && self.choices.percent(40) =>
            {
                let greatest = 10_i64.pow(precision.into()) - 1;
                Value::Decimal(Decimal::new(self.choices.one_of([greatest, -greatest, 1]), scale.into()))
            }
            Type::Decimal { scale: 1.., .. } => {
                exact(self.choices.one_of(["0.00", "1.00", "1.25", "-1.25", "0.01", "2.50", "2.00"]))
            }
            Type::Real | Type::Double if self.sometimes(Construct::InexactFloat, 40) => {
                Value::Float(self.choices.one_of([0.1, 0.3, -0.7, 1e15, 1e-7]))
            }
            Type::Real | Type::Double => Value::Float(self.choices.one_of([0.0, 0.5, 1.0, 1.0, 2.0, -1.5])),
            Type::Text { .. } if domain.is_full_range && self.choices.percent(50) => {
                Value::text("a".repeat(self.choices.one_of(LENGTHS)))
            }
            Type::Text { kind: TextKind::Varchar(_) | TextKind::Lob, .. }
                if self.sometimes(Construct::NonAscii, 30) =>
            {
                // How letters beyond ASCII fold is the engine's affair, so under such a collation they have no case.
                let has_case = domain.ty.collation() != Collation::CaseInsensitive;
                self.choices
                    .one_of(if has_case { ["é", "aß", "日本", "😀"] } else { ["日", "a日", "日本", "本"] })
                    .into()
            }
            Type::Text { .. } if self.sometimes(Construct::Punctuation, 30) => {
                self.choices.one_of(["a'", "a\\b", "a%", "_", "\"a\""]).into()
            }
            Type::Text { .. } if self.sometimes(Construct::TextVariant, 45) => {
                self.choices.one_of(["A", "A", "a ", "B", "Ab", " a"]).into()
            }
            Type::Text { .. } => self.choices.one_of(["a", "a", "b", "ab", "c", ""]).into(),
            Type::Binary { .. } => Value::Bytes(self.choices.one_of([&b"a"[..], b"A", b"a\0", b"", b"\xff"]).into()),
            Type::Date | Type::Timestamp => {
                let is_far = self.sometimes(Construct::FarDate, 30);
                let moment = self.moment(if is_far { &FAR_MOMENTS } else { &MOMENTS });
                if domain.ty == Type::Date { Value::Date(moment.date()) } else { Value::Timestamp(moment) }
            }
            Type::Instant => Value::Timestamp(self.moment(&INSTANTS)),
            Type::Exotic(Exotic::Time) => self.choices.one_of(["00:00:00", "06:45:00", "13:20:05", "23:59:59"]).into(),
            Type::Exotic(Exotic::Uuid) => uuid(self.choices.below(4)),
            Type::Exotic(Exotic::Enum(named)) => self.choices.pick(&named.labels).map_or(Value::Null, Value::text),
            Type::Boolean => self.choices.percent(50).into(),
            _ => Value::Int(self.choices.one_of([0, 1, 1, 1, 2, 2, 3, -1])),
        }
    }

    /// With a fraction now and then: a half, or the least or the most that the engine keeps.
    fn moment(&mut self, moments: &[&str]) -> NaiveDateTime {
        let whole: NaiveDateTime = moments[self.choices.below(moments.len())].parse().unwrap_or_default();
        if !self.sometimes(Construct::Fraction, 40) {
            return whole;
        }
        let digits = Some(self.profile.meaning.fraction_digits).filter(|it| (1..6).contains(it)).unwrap_or(6);
        let least = 10_i64.pow(6 - digits);
        whole + TimeDelta::microseconds(self.choices.one_of([500_000, least, 1_000_000 - least]))
    }

    pub fn constant(&mut self, domain: Domain) -> Expr {
        let literal = Expr::literal(self.value(domain));
        if matches!(domain.ty, Type::Boolean | Type::Exotic(_)) { literal.cast(domain.ty) } else { literal }
    }

    /// A constant to compare with: it may be of a neighbouring type, and fall between the domain's own values.
    pub fn bound(&mut self, domain: Domain) -> Expr {
        let neighbour = match domain.ty {
            Type::Integer { .. } if !domain.is_full_range && self.uses(Construct::Decimal) => Type::decimal(2),
            Type::Decimal { .. } | Type::Integer { unsigned: true, .. } => Type::INT,
            Type::Date => Type::Timestamp,
            Type::Timestamp => Type::Date,
            own => own,
        };
        if self.choices.percent(15) { self.constant(neighbour.into()) } else { self.constant(domain) }
    }
}

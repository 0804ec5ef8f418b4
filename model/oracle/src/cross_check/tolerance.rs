//! How two answers of one engine may differ, where the model has no answer.
//!
//! Nothing is known of the query but its tokens. So wherever SQL might leave a result open, it is taken to.

use std::cmp::Ordering;
use std::collections::HashMap;

use itertools::Itertools;
use mvcheck_sql::tokens::{TokenWithSpan, find, has_any};
use mvcheck_sql::{Collation, Dialect, Row, Value};
use rust_decimal::Decimal;
use rust_decimal::RoundingStrategy::MidpointAwayFromZero;

use crate::eval::Difference;

/// These leave open which rows are kept, or in what order values are joined.
#[rustfmt::skip]
const CHOOSING: &[&str] = &[
    "limit", "offset", "fetch", "over", "distinct on", "any_value", "group_concat", "string_agg", "listagg",
    "array_agg", "json_agg", "jsonb_agg", "json_arrayagg", "json_object_agg", "json_objectagg", "json_group_array",
    "json_group_object", "xmlagg", "array (", "approx_count_distinct",
];
#[rustfmt::skip]
const ACCUMULATING: &[&str] = &[
    "sum (", "total (", "avg (", "std (", "stddev", "stddev_pop", "stddev_samp", "variance (", "var_pop",
    "var_samp", "corr (", "covar_pop", "covar_samp",
];
const DIVIDING: &[&str] = &["/", "avg ("];
const MERGING: &[&str] = &["group by", "distinct", "union", "intersect", "except", "min (", "max ("];

/// How far a float sum may drift, as a share of its size. That is some hundred roundings in single precision.
const SINGLE_DRIFT_MAX: f64 = 1e-5;
/// The same in double precision, with room for large terms that have come and gone.
const DOUBLE_DRIFT_MAX: f64 = 1e-9;
/// How far any other double may be off, as when a view keeps it as text.
const DOUBLE_ROUNDING_MAX: f64 = 1e-12;
/// What may be left of a sum whose terms cancel.
const RESIDUE_MAX: f64 = 1e-9;
/// No engine gives a quotient fewer decimal places.
const QUOTIENT_PLACES_MIN: u32 = 4;

/// What may differ between two right results of a query.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tolerances {
    /// A float total drifts by an amount that depends on every value it has ever held.
    drift: bool,
    /// The scale of a quotient.
    scale: bool,
    /// Which spelling stands for texts that compare equal.
    spelling: bool,
    /// Whether such spellings may differ in their accents.
    accents: bool,
    ignores_case: bool,
    /// Drift and scale have a size.
    is_bounded: bool,
}

/// What in the query leaves the engine a choice of results, if anything does.
pub(super) fn choice(query: &[TokenWithSpan]) -> Option<String> {
    let at = CHOOSING.iter().find_map(|phrase| find(query, phrase))?;
    Some(format!("`{}` may leave the engine a choice of results", query[at].token))
}

impl Tolerances {
    pub fn of(query: &[TokenWithSpan], dialect: Dialect) -> Self {
        Self {
            drift: has_any(query, ACCUMULATING),
            scale: has_any(query, DIVIDING),
            spelling: has_any(query, MERGING),
            ignores_case: dialect.default_collation() != Collation::Binary,
            accents: dialect.default_collation() == Collation::CaseInsensitive,
            is_bounded: false,
        }
    }

    /// Only as much as hides no wrong value. Beyond that a view may yet be right, as when a huge float has come and
    /// gone, and nothing shows that it is.
    pub fn narrow(self) -> Self {
        Self { is_bounded: true, accents: false, spelling: self.spelling && self.ignores_case, ..self }
    }

    /// `None` if the rows cannot be compared. Otherwise the difference is empty if the view may be right.
    pub fn difference(self, query: &[Row], view: &[Row]) -> Option<Difference> {
        let width = query.iter().chain(view).next().map_or(0, Vec::len);
        // A `*` in the query means more columns once its table has gained one.
        if query.iter().chain(view).any(|row| row.len() != width) {
            return None;
        }
        let precisions: Vec<Precision> = (0..width).map(|column| self.precision(column, query, view)).collect();
        let coarsened = |row: &Row| -> Row {
            row.iter().zip(&precisions).map(|(value, precision)| precision.coarsen(value)).collect()
        };
        // Rows that are otherwise alike pair off in the order of their drifting floats.
        let drifting = |row: &Row| -> Vec<(f64, f64)> {
            let with_share = |(value, precision): (&Value, &Precision)| match precision {
                Precision::Within(share) => Some((as_float(value)?, *share)),
                _ => None,
            };
            row.iter().zip(&precisions).filter_map(with_share).collect()
        };
        let surplus = |these: &[Row], those: &[Row]| {
            let in_order = |rows: &[Row]| rows.iter().cloned().sorted_by(|a, b| by_floats(&drifting(a), &drifting(b)));
            let mut unpaired = HashMap::<Row, Vec<Vec<(f64, f64)>>>::new();
            for row in in_order(those).rev() {
                unpaired.entry(coarsened(&row)).or_default().push(drifting(&row));
            }
            let mut pairs = |row: &Row| {
                let Some(others) = unpaired.get_mut(&coarsened(row)) else { return false };
                let own = drifting(row);
                let at = others.iter().rposition(|other| own.iter().zip(other).all(|(a, b)| is_within(a.1, a.0, b.0)));
                at.map(|at| others.remove(at)).is_some()
            };
            in_order(these).filter(|row| !pairs(row)).collect()
        };
        Some(Difference { missing: surplus(query, view), extra: surplus(view, query) })
    }

    fn precision(self, column: usize, query: &[Row], view: &[Row]) -> Precision {
        let values = || query.iter().chain(view).map(|row| &row[column]);
        let scale = |value: &Value| match value {
            Value::Decimal(decimal) => Some(decimal.scale()),
            _ => None,
        };
        let has_floats = query.iter().any(|row| matches!(row[column], Value::Float(_)));
        // A view may store a float more narrowly than its query computes it.
        let is_single =
            view.iter().filter_map(|row| as_float(&row[column])).all(|it| f64::from(it as f32) == it || it.is_nan());
        let has_accents = values().filter_map(Value::as_text).any(|text| !text.is_ascii());
        match values().filter_map(scale).min() {
            _ if has_floats && self.is_bounded && !is_single => {
                Precision::Within(if self.drift { DOUBLE_DRIFT_MAX } else { DOUBLE_ROUNDING_MAX })
            }
            _ if has_floats && self.is_bounded && self.drift => Precision::Within(SINGLE_DRIFT_MAX),
            _ if has_floats && self.drift => Precision::Presence,
            _ if has_floats => Precision::Float32,
            Some(places) if self.scale && self.is_bounded => Precision::Places(places.max(QUOTIENT_PLACES_MIN)),
            Some(places) if self.scale => Precision::Places(places),
            _ if self.spelling && self.accents && has_accents => Precision::Presence,
            _ if self.spelling => Precision::Letters,
            _ => Precision::Exact,
        }
    }
}

fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::Int(int) => Some(*int as f64),
        Value::Decimal(decimal) => (*decimal).try_into().ok(),
        Value::Float(float) => Some(*float),
        _ => None,
    }
}

fn by_floats(ours: &[(f64, f64)], theirs: &[(f64, f64)]) -> Ordering {
    let orders = ours.iter().zip(theirs).map(|(a, b)| a.0.total_cmp(&b.0));
    // A row has fewer floats for each NULL.
    orders.fold(ours.len().cmp(&theirs.len()), Ordering::then)
}

fn is_within(share: f64, a: f64, b: f64) -> bool {
    if !a.is_finite() || !b.is_finite() {
        return a == b || (a.is_nan() && b.is_nan());
    }
    (a - b).abs() <= share * a.abs().max(b.abs()) + RESIDUE_MAX
}

/// How closely a column is compared.
#[derive(Clone, Copy)]
enum Precision {
    /// Numbers by value, whatever their types.
    Exact,
    /// Text without case or trailing spaces.
    Letters,
    Places(u32),
    /// A view may store a float more narrowly than its query computes it.
    Float32,
    /// To within this share of its size.
    Within(f64),
    /// Only whether it is NULL.
    Presence,
}

impl Precision {
    fn coarsen(self, value: &Value) -> Value {
        let number = match value {
            Value::Int(int) => Decimal::try_from_i128_with_scale(*int, 0).ok(),
            Value::Decimal(decimal) => Some(*decimal),
            Value::Float(float) => Decimal::from_f64_retain(*float),
            _ => None,
        };
        // Adding zero takes the sign off a negative zero.
        let narrow = |float: f64| Value::Float(f64::from(float as f32) + 0.0);
        match (self, value, number) {
            (_, Value::Null, _) => Value::Null,
            (Self::Presence, ..) => true.into(),
            (Self::Within(_), ..) if as_float(value).is_some() => true.into(),
            (Self::Float32, Value::Float(float), _) => narrow(*float),
            (Self::Float32, _, Some(number)) => narrow(number.try_into().unwrap_or(f64::NAN)),
            (Self::Places(places), _, Some(number)) => {
                Value::Decimal(number.round_dp_with_strategy(places, MidpointAwayFromZero))
            }
            (_, _, Some(number)) => Value::Decimal(number),
            (Self::Letters, Value::Text(text), _) => Value::text(text.trim_end_matches(' ').to_uppercase()),
            _ => value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use mvcheck_sql::tokens::tokenize;

    /// `None` if there is no telling.
    fn agree(query: &str, answer: Value, stored: Value) -> Option<bool> {
        let tokens = tokenize(query, Dialect::OceanBase).0;
        let tolerances = choice(&tokens).is_none().then(|| Tolerances::of(&tokens, Dialect::OceanBase))?;
        Some(tolerances.difference(&[vec![answer]], &[vec![stored]])? == Difference::default())
    }

    #[test]
    fn floats_pair_off_among_nulls() {
        let tolerances = Tolerances::of(&tokenize("SELECT sum(d) FROM t", Dialect::Postgres).0, Dialect::Postgres);
        let value =
            |at: u32| if at.is_multiple_of(3) { Value::Null } else { Value::Float(f64::from(at * 37 % 101) / 10.0) };
        let rows: Vec<Row> = (0..200).map(|at| vec![value(at)]).collect();
        let reversed: Vec<Row> = rows.iter().rev().cloned().collect();
        assert_eq!(tolerances.narrow().difference(&rows, &reversed), Some(Difference::default()));
    }

    #[test]
    fn drift_and_scale_have_a_size() {
        let is_same = |query, answer: Value, stored: Value| {
            let tolerances = Tolerances::of(&tokenize(query, Dialect::Postgres).0, Dialect::Postgres).narrow();
            tolerances.difference(&[vec![answer]], &[vec![stored]]) == Some(Difference::default())
        };
        let exact = |text| Value::parse_exact(text).unwrap();
        assert!(is_same("SELECT sum(d) FROM t", Value::Float(0.3), Value::Float(0.1 + 0.2)));
        assert!(is_same("SELECT sum(d) FROM t", Value::Float(0.0), Value::Float(5e-17)));
        assert!(!is_same("SELECT sum(d) FROM t", Value::Float(1000.0), Value::Float(1000.5)));
        assert!(!is_same("SELECT max(d) FROM t", Value::Float(3.5), Value::Float(3.500_000_035)));
        assert!(is_same("SELECT max(d) FROM t", Value::Float(0.1), Value::Float(0.1_f32.into())));
        assert!(!is_same("SELECT sum(d) FROM t", Value::Float(1.0), Value::Float(f64::INFINITY)));
        assert!(is_same("SELECT avg(a) FROM t", exact("0.66666667"), exact("0.6667")));
        assert!(!is_same("SELECT avg(a) FROM t", exact("0.66666667"), exact("0.7")));
    }

    #[test]
    fn only_what_the_query_leaves_open_may_differ() {
        let exact = |text| Value::parse_exact(text).unwrap();
        let float = Value::Float;
        for (query, answer, stored, verdict) in [
            ("SELECT s FROM t GROUP BY s", "a".into(), "A ".into(), Some(true)),
            ("SELECT s FROM t GROUP BY s", "e".into(), "é".into(), Some(true)),
            ("SELECT s FROM t GROUP BY s", "a".into(), "b".into(), Some(false)),
            ("SELECT s FROM t", "a".into(), "A".into(), Some(false)),
            ("SELECT a / 3 FROM t", exact("0.666666667"), exact("0.6667"), Some(true)),
            ("SELECT a / 3 FROM t", exact("0.666666667"), exact("0.6665"), Some(false)),
            ("SELECT a FROM t", exact("0.66"), exact("0.7"), Some(false)),
            ("SELECT a FROM t", exact("2.0"), exact("2"), Some(true)),
            ("SELECT sum(d) FROM t", float(1.0), float(0.0), Some(true)),
            ("SELECT sum(d) FROM t", Value::Null, float(0.0), Some(false)),
            ("SELECT sum(a) FROM t", exact("1"), float(0.0), Some(false)),
            ("SELECT d FROM t", float(1.0), float(0.0), Some(false)),
            ("SELECT a FROM t LIMIT 1", exact("1"), exact("2"), None),
        ] {
            assert_eq!(agree(query, answer.clone(), stored.clone()), verdict, "{query}: {answer}, {stored}");
        }
    }
}

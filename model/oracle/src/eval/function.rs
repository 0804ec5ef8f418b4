//! Scalar functions.

use chrono::{Datelike, Days, Months, NaiveDate, NaiveDateTime, Timelike};
use mvcheck_sql::ast::{BinaryOp, Expr, Function};
use mvcheck_sql::resolve::comparison_collation;
use mvcheck_sql::{Collation, Type, Value};

use super::convert::widen;
use super::expr::Env;
use super::number::{at_scale, fitting, to_decimal, to_float};
use super::order::moment;
use super::{Cell, Evaluator, Tolerance};
use crate::halt::{Modelled, unmodelled};

/// Longer results meet each engine's own limits.
const TEXT_CHARACTERS_MAX: usize = 1 << 20;

impl Evaluator<'_> {
    pub(super) fn call(&self, function: Function, arguments: &[Expr], ty: Type, env: &Env) -> Modelled<Cell> {
        use Function as F;
        let cells = self.exprs(arguments, env)?;
        let value = match function {
            F::Now => return unmodelled("the result depends on the engine's clock"),
            F::Coalesce => {
                return Ok(self.widen(cells.into_iter().find(|cell| !cell.is_null()).unwrap_or(Cell::NULL), ty));
            }
            F::Nullif => {
                let equal = self.comparison(&cells[0], BinaryOp::Equal, &cells[1], comparison_collation(arguments));
                return Ok(if equal == Some(true) { Cell::NULL } else { cells[0].clone() });
            }
            F::Replace if cells[1].value.as_text() == Some("") && cells[2].is_null() => {
                return unmodelled("REPLACE of nothing by NULL");
            }
            _ if cells.iter().any(Cell::is_null) => Value::Null,
            F::Abs => {
                return Ok(Cell { value: numeric(function, &cells[0].value, ty)?, tolerance: cells[0].tolerance });
            }
            F::Sign | F::Floor | F::Ceil | F::Round => {
                if cells[0].tolerance != Tolerance::Exact {
                    self.mark_ambiguous("a rounded number is rounded again");
                }
                return Ok(widen(numeric(function, &cells[0].value, ty)?.into(), ty));
            }
            // Equal spellings stay equal through these.
            F::Upper | F::Lower | F::Rtrim if matches!(cells[0].tolerance, Tolerance::Spelling(_)) => {
                let text = self.textual(function, &[cells[0].value.clone().into()], Collation::Binary)?;
                return Ok(Cell { value: text, tolerance: cells[0].tolerance });
            }
            F::DateTrunc => match temporal(function, moment(&cells[1].value), self.spelt(&cells[0]))? {
                Value::Timestamp(start) if ty == Type::Date => Value::Date(start.date()),
                start => start,
            },
            _ if arguments[0].ty.is_temporal() => {
                temporal(function, moment(&cells[0].value), cells.get(1).and_then(|format| self.spelt(format)))?
            }
            _ => self.textual(function, &cells, comparison_collation(arguments))?,
        };
        Ok(value.into())
    }

    fn textual(&self, function: Function, cells: &[Cell], collation: Collation) -> Modelled<Value> {
        use Function as F;
        let text = |index: usize| self.spelt(&cells[index]).unwrap_or_default();
        let size = |index: usize| match cells[index].value.as_int().map(usize::try_from) {
            Some(Ok(size)) if size <= TEXT_CHARACTERS_MAX => Ok(size),
            _ => unmodelled("a length or position is negative or huge"),
        };
        let count = |count: usize| Value::Int(count as i128);
        Ok(match function {
            F::OctetLength => {
                count(if let Value::Bytes(bytes) = &cells[0].value { bytes.len() } else { text(0).len() })
            }
            F::CharLength => count(text(0).chars().count()),
            F::Upper | F::Lower if !text(0).is_ascii() => {
                return unmodelled("the case of letters beyond ASCII");
            }
            F::Upper => Value::text(text(0).to_ascii_uppercase()),
            F::Lower => Value::text(text(0).to_ascii_lowercase()),
            F::Ltrim => text(0).trim_start_matches(' ').into(),
            F::Rtrim => text(0).trim_end_matches(' ').into(),
            F::Trim => text(0).trim_matches(' ').into(),
            F::Reverse => Value::text(text(0).chars().rev().collect::<String>()),
            F::Concat => Value::text((0..cells.len()).map(text).collect::<String>()),
            F::Replace if text(1).is_empty() => text(0).into(),
            F::Replace => Value::text(text(0).replace(text(1), text(2))),
            F::Repeat if text(0).len() * size(1)? > TEXT_CHARACTERS_MAX => {
                return unmodelled("a huge text");
            }
            F::Repeat => Value::text(text(0).repeat(size(1)?)),
            F::Substr => {
                let Some(skipped) = size(1)?.checked_sub(1) else {
                    return unmodelled("SUBSTR from position 0");
                };
                let length = if cells.len() > 2 { size(2)? } else { usize::MAX };
                Value::text(text(0).chars().skip(skipped).take(length).collect::<String>())
            }
            F::Lpad if text(2).is_empty() => return unmodelled("LPAD with empty padding"),
            F::Lpad => {
                let padding = text(2).chars().cycle().take(size(1)?.saturating_sub(text(0).chars().count()));
                Value::text(padding.chain(text(0).chars()).take(size(1)?).collect::<String>())
            }
            F::Instr => {
                let folded = |text: &str| match collation {
                    Collation::CaseInsensitive => text.to_ascii_uppercase(),
                    _ => text.to_owned(),
                };
                count(folded(text(0)).find(&folded(text(1))).map_or(0, |at| text(0)[..at].chars().count() + 1))
            }
            _ => return unmodelled(format!("{function} of these arguments")),
        })
    }
}

fn numeric(function: Function, number: &Value, ty: Type) -> Modelled<Value> {
    use Function as F;
    let float = to_float(number);
    Ok(match (function, number, to_decimal(number)) {
        (F::Sign, ..) => Value::Int(i128::from(float > 0.0) - i128::from(float < 0.0)),
        (F::Abs, Value::Int(int), _) => fitting(int.abs(), ty)?,
        (F::Abs, _, Some(decimal)) => Value::Decimal(decimal.abs()),
        (F::Abs, ..) => Value::Float(float.abs()),
        (F::Round, ..) if ty.is_float() && float.fract().abs() == 0.5 => {
            return unmodelled("a float is half way");
        }
        (F::Round, ..) if ty.is_float() => Value::Float(float.round()),
        (F::Floor, _, None) => Value::Float(float.floor()),
        (_, _, None) => Value::Float(float.ceil()),
        (F::Floor, _, Some(decimal)) => at_scale(decimal.floor(), 0),
        (F::Ceil, _, Some(decimal)) => at_scale(decimal.ceil(), 0),
        (_, _, Some(decimal)) => at_scale(decimal, 0),
    })
}

fn temporal(function: Function, moment: Option<NaiveDateTime>, text: Option<&str>) -> Modelled<Value> {
    use Function as F;
    let value = moment.and_then(|moment| {
        let date = moment.date();
        let midnight = |date: NaiveDate| Value::Timestamp(date.into());
        Some(match function {
            F::Date => Value::Date(date),
            F::Year => Value::Int(date.year().into()),
            F::Month => Value::Int(date.month().into()),
            F::Day => Value::Int(date.day().into()),
            F::Hour => Value::Int(moment.hour().into()),
            F::Weekday => Value::Int(date.weekday().num_days_from_monday().into()),
            F::LastDay => Value::Date(date.with_day(1)?.checked_add_months(Months::new(1))?.pred_opt()?),
            F::DateFormat => Value::text(formatted(moment, text?)?),
            F::DateTrunc => match text?.to_ascii_lowercase().as_str() {
                "year" => midnight(date.with_ordinal(1)?),
                "month" => midnight(date.with_day(1)?),
                "week" => midnight(date.checked_sub_days(Days::new(date.weekday().num_days_from_monday().into()))?),
                "day" => midnight(date),
                "hour" => Value::Timestamp(date.and_hms_opt(moment.hour(), 0, 0)?),
                _ => return None,
            },
            _ => return None,
        })
    });
    value.map_or_else(|| unmodelled(format!("{function} of these arguments")), Ok)
}

/// The start of the hour, day, week, month or year that the moment is in.
pub(crate) fn bucket_of(moment: NaiveDateTime, unit: &str) -> Option<NaiveDateTime> {
    super::order::moment(&temporal(Function::DateTrunc, Some(moment), Some(unit)).ok()?)
}

fn formatted(moment: NaiveDateTime, format: &str) -> Option<String> {
    let mut parts = format.split('%');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let (number, width) = match part.chars().next()? {
            'Y' => (moment.year().try_into().ok()?, 4),
            'm' => (moment.month(), 2),
            'd' => (moment.day(), 2),
            'H' => (moment.hour(), 2),
            'i' => (moment.minute(), 2),
            's' => (moment.second(), 2),
            _ => return None,
        };
        text += &format!("{number:0width$}{}", &part[1..]);
    }
    Some(text)
}

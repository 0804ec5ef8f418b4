//! Scalar functions.

use std::cmp::Ordering;

use mvcheck_sql::ast::{BinaryOp, Expr, Function};
use mvcheck_sql::resolve::comparison_collation;
use mvcheck_sql::{Collation, Decimal, Type, Value};

use super::arithmetic::fitting;
use super::calendar::{at_time_zone, binned, temporal};
use super::convert::widen;
use super::expr::Env;
use super::number::{at_scale, to_decimal, to_float};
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
            F::Greatest | F::Least => return Ok(self.extreme(function, cells, ty, comparison_collation(arguments))),
            F::Replace if cells[1].value.as_text() == Some("") && self.meaning.replace_finds_empty_text => {
                return unmodelled("the empty text is found between all characters");
            }
            F::Replace if cells[1].value.as_text() == Some("") && cells[2].is_null() => {
                return unmodelled("REPLACE of nothing by NULL");
            }
            _ if cells.iter().any(Cell::is_null) => Value::Null,
            F::Abs => {
                return Ok(Cell { value: numeric(function, &cells[0].value, ty)?, tolerance: cells[0].tolerance });
            }
            F::Round if cells.len() > 1 => return rounded(&cells[0], ty),
            F::DateDiff => {
                let days = |cell: &Cell| moment(&cell.value).unwrap_or_default().date();
                (days(&cells[0]) - days(&cells[1])).num_days().into()
            }
            F::Timezone => at_time_zone(
                moment(&cells[1].value).unwrap_or_default(),
                self.spelt(&cells[0]).unwrap_or_default(),
                ty,
            )?,
            F::DateBin | F::TimeBucket => {
                let at = |cell: &Cell| moment(&cell.value).unwrap_or_default();
                let start = binned(self.spelt(&cells[0]).unwrap_or_default(), at(&cells[1]), cells.get(2).map(at))?;
                if ty == Type::Date { Value::Date(start.date()) } else { Value::Timestamp(start) }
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

    fn extreme(&self, function: Function, mut cells: Vec<Cell>, ty: Type, collation: Collation) -> Cell {
        if !self.meaning.greatest_skips_nulls && cells.iter().any(Cell::is_null) {
            return Cell::NULL;
        }
        cells.retain(|cell| !cell.is_null());
        cells.sort_by(|a, b| self.compare(a, b, collation).unwrap_or(Ordering::Equal));
        let extreme = if function == Function::Least { cells.first() } else { cells.last() };
        self.widen(extreme.cloned().unwrap_or(Cell::NULL), ty).representative(ty)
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

/// `ROUND(number, places)`, where the places are the scale of `ty`. An inexact number may lie on either side of a half.
fn rounded(number: &Cell, ty: Type) -> Modelled<Cell> {
    let (Some(value), Some(error)) = (to_decimal(&number.value), Decimal::from_f64_retain(number.error_bound())) else {
        return unmodelled("a number with over 28 digits is rounded");
    };
    let [low, high] = [value.saturating_sub(error), value.saturating_add(error)].map(|end| at_scale(end, ty.scale()));
    let error_bound = if low == high { 0.0 } else { number.error_bound() + 0.1_f64.powi(ty.scale().into()) };
    Ok(Cell::within(at_scale(value, ty.scale()), error_bound))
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

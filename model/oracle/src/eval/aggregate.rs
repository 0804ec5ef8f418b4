//! Aggregate functions.

use std::cmp::Ordering;

use itertools::Itertools;
use mvcheck_sql::ast::{AggregateFunction, BinaryOp, Expr, SortKey};
use mvcheck_sql::meaning::EmptySum;
use mvcheck_sql::{Type, Value};

use super::arithmetic::{arithmetic, fitting};
use super::number::{one_nan, to_float};
use super::{Cell, Evaluator, Tolerance};
use crate::halt::{Modelled, raises, unmodelled};

/// An engine may derive a variance from exact sums with divisions that keep only this much.
const QUOTIENT_ERROR: f64 = 1e-4;

/// The default of `group_concat_max_len`.
const JOINED_BYTES_MAX: usize = 1024;

impl Evaluator<'_> {
    /// `rows` has the arguments' values for each row of the group.
    pub(super) fn aggregate(
        &self,
        function: AggregateFunction,
        arguments: &[Expr],
        distinct: bool,
        mut rows: Vec<Vec<Cell>>,
        ty: Type,
    ) -> Modelled<Cell> {
        use AggregateFunction as A;
        let input = arguments.first().map_or(Type::Unknown, |argument| argument.ty);
        rows.retain(|row| !row.iter().any(Cell::is_null));
        if distinct && arguments.len() != 1 {
            return unmodelled("DISTINCT over several arguments");
        } else if distinct {
            rows = rows.into_iter().unique_by(|row| self.key(&row[0], input)).collect();
        }
        let count: Cell = Value::Int(rows.len() as i128).into();
        let cells = || rows.iter().map(|row| &row[0]);
        match function {
            A::Count => Ok(count),
            A::Sum if rows.is_empty() && self.meaning.sum_of_no_rows == EmptySum::Zero => self.sum(&[], ty),
            _ if rows.is_empty() => Ok(Cell::NULL),
            A::Min | A::Max => {
                let order = |a: &&Cell, b: &&Cell| self.compare(a, b, input.collation()).unwrap_or(Ordering::Equal);
                let extreme = if function == A::Min { cells().min_by(order) } else { cells().max_by(order) };
                Ok(extreme.cloned().unwrap_or(Cell::NULL).representative(input))
            }
            A::Sum if input == Type::Real => {
                let magnitude: f64 = cells().map(|cell| to_float(&cell.value).abs()).sum();
                self.of_reals(self.sum(&cells().collect_vec(), ty)?, magnitude * rows.len() as f64)
            }
            A::Sum => self.sum(&cells().collect_vec(), ty),
            A::Avg => {
                // SQLite adds integers up as floats for AVG.
                let exact = input.is_exact() && !self.meaning.dynamic_types;
                let sum = self.sum(&cells().collect_vec(), if exact { Type::decimal(input.scale()) } else { ty })?;
                let average = arithmetic(&sum, BinaryOp::Divide, &count, ty, self.meaning)?;
                // An engine may turn a decimal sum into a float before it divides, or after, or divide once by both.
                let rounds_twice = ty.is_float() && input.is_exact() && input.scale() > 0;
                let slack = if rounds_twice { 4.0 * f64::EPSILON * to_float(&average.value).abs() } else { 0.0 };
                Ok(Cell::within(average.value.clone(), average.error_bound() + slack))
            }
            _ => Ok(self.moment(function, &rows)),
        }
    }

    /// `STRING_AGG` over a group. Each row has the text, the separator and then the values of the sort keys.
    pub(super) fn joined_texts(&self, order_by: &[SortKey], mut rows: Vec<Vec<Cell>>) -> Modelled<Cell> {
        rows.retain(|row| !row[0].is_null());
        let order = |a: &Vec<Cell>, b: &Vec<Cell>| self.compare_sorted(order_by, &a[2..], &b[2..]);
        rows.sort_by(order);
        let separator = match rows.iter().map(|row| self.spelt(&row[1])).all_equal_value() {
            Ok(separator) => separator.unwrap_or_default(),
            Err(None) => return Ok(Cell::NULL),
            Err(_) => return unmodelled("the separator varies from row to row"),
        };
        let text = rows.iter().filter_map(|row| self.spelt(&row[0])).join(separator);
        if text.len() > JOINED_BYTES_MAX && self.meaning.string_agg_is_cut {
            return unmodelled("the engine cuts a long STRING_AGG short");
        }
        let is_ordered =
            rows.chunk_by(|a, b| order(a, b).is_eq()).all(|ties| ties.iter().map(|row| &row[0]).all_equal());
        Ok(Cell {
            value: Value::text(text),
            tolerance: if is_ordered { Tolerance::Exact } else { Tolerance::Shuffled },
        })
    }

    fn sum(&self, cells: &[&Cell], ty: Type) -> Modelled<Cell> {
        if ty.is_float() {
            let floats = || cells.iter().map(|cell| to_float(&cell.value));
            let magnitude: f64 = floats().filter(|it| it.is_finite()).map(f64::abs).sum();
            if !magnitude.is_finite() {
                return raises("a float is out of range");
            }
            if let Some(sum) = floats().filter(|it| !it.is_finite()).reduce(|a, b| a + b) {
                return Ok(Value::Float(one_nan(sum)).into());
            }
            // Small multiples of 1/256 add up without rounding, in any order.
            let is_exact = magnitude < 1e12 && floats().all(|float| (float * 256.0).fract() == 0.0);
            let rounding = self.float_slack(if is_exact { 0.0 } else { cells.len() as f64 * f64::EPSILON * magnitude });
            let inherited: f64 = cells.iter().map(|cell| cell.error_bound()).sum();
            return Ok(Cell::within(Value::Float(floats().sum::<f64>() + 0.0), rounding + inherited));
        }
        if ty.is_integer() {
            // Whether a partial sum overflows depends on the order of the rows.
            let ints = || cells.iter().filter_map(|cell| cell.value.as_int());
            fitting(ints().filter(|int| *int > 0).sum(), ty)?;
            fitting(ints().filter(|int| *int < 0).sum(), ty)?;
        }
        let add = |sum: Cell, cell: &&Cell| arithmetic(&sum, BinaryOp::Add, cell, ty, self.meaning);
        cells.iter().try_fold(Value::Int(0).into(), add)
    }

    fn float_slack(&self, rounding: f64) -> f64 {
        self.float_error_max.set(self.float_error_max.get().max(rounding));
        rounding + self.drift
    }

    /// The variances, covariances and regression sums: all are sums of products of deviations from the mean.
    fn moment(&self, function: AggregateFunction, rows: &[Vec<Cell>]) -> Cell {
        use AggregateFunction as A;
        let last = rows[0].len() - 1;
        let (first_factor, second_factor) = match function {
            A::RegrSxx => (last, last),
            A::RegrSyy => (0, 0),
            _ => (0, last),
        };
        let column = |index: usize| rows.iter().map(|row| to_float(&row[index].value)).collect_vec();
        let xs = column(first_factor);
        let ys = column(second_factor);
        let count = rows.len() as f64;
        let divisor = match function {
            A::VarSamp | A::StddevSamp | A::CovarSamp if rows.len() == 1 => return Cell::NULL,
            A::VarSamp | A::StddevSamp | A::CovarSamp => count - 1.0,
            A::RegrSxx | A::RegrSyy => 1.0,
            _ => count,
        };
        if xs.iter().chain(&ys).any(|it| !it.is_finite()) {
            return Value::Float(f64::NAN).into();
        } else if rows.iter().flatten().any(|cell| cell.error_bound() > 0.0) {
            self.mark_ambiguous("the variance of rounded numbers");
        }
        let x_mean = xs.iter().sum::<f64>() / count;
        let y_mean = ys.iter().sum::<f64>() / count;
        let products: f64 = xs.iter().zip(&ys).map(|(x, y)| (x - x_mean) * (y - y_mean)).sum();
        let squares: f64 = xs.iter().chain(&ys).map(|x| x * x).sum();
        let error_bound = self.float_slack(4.0 * count * f64::EPSILON * squares)
            + QUOTIENT_ERROR * (1.0 + x_mean.abs() + y_mean.abs()) * count / divisor;
        let result = products / divisor;
        if matches!(function, A::StddevPop | A::StddevSamp) {
            let deviation = result.sqrt();
            return Cell::within(
                Value::Float(deviation),
                error_bound.sqrt().min(error_bound / deviation) + QUOTIENT_ERROR,
            );
        }
        Cell::within(Value::Float(result + 0.0), error_bound)
    }
}

//! Full recomputation: a plain interpreter of resolved queries that shares no arithmetic with any engine.
//!
//! Where SQL leaves a value open, the [`Cell`] carries that tolerance. Where the tolerance could change which rows
//! there are, as when a rounded quotient meets an equal constant, the whole [`Answer`] is ambiguous and is not judged.

mod aggregate;
mod answer;
mod arithmetic;
mod calendar;
mod cell;
mod comparison;
mod convert;
mod expr;
mod function;
mod join;
mod join_order;
mod number;
mod order;
mod query;
mod subquery;
mod window;

use std::cell::{Cell as Shared, RefCell};

use mvcheck_sql::Meaning;
use mvcheck_sql::ast::{AggregateFunction, Expr, ExprKind, Query, TableRef};

pub(crate) use answer::Answer;
pub use answer::Difference;
pub(crate) use calendar::bucket_of;
pub(crate) use cell::{Cell, CellRow, Tolerance, values};
pub(crate) use convert::store;
pub(crate) use order::{Key, folds_unknowably, key, moment};

use crate::halt::{Modelled, unmodelled};
use expr::Env;
use order::KeyList;

/// The rows of a relation that a query names.
pub(crate) type Inputs<'a> = &'a dyn Fn(&TableRef) -> Modelled<Answer>;

/// The rows of one mention of a table, which its address identifies.
type Fetched = (*const TableRef, Answer);

/// It knows the parts of a query by their addresses, so it must not outlive what it has evaluated.
pub(crate) struct Evaluator<'a> {
    meaning: Meaning,
    inputs: Inputs<'a>,
    /// A subquery reads its tables once, not once for each outer row.
    fetched: RefCell<Vec<Fetched>>,
    memory: subquery::Memory,
    /// How many rows and pairs of rows have been looked at.
    visits: Shared<usize>,
    /// The rounding error that incremental maintenance may have left in each float aggregate.
    drift: f64,
    /// The largest rounding error of any float aggregate so far.
    float_error_max: Shared<f64>,
    /// Whether a number that stands beside a float, as in a UNION, may stay exact.
    is_kind_open: Shared<bool>,
    ambiguity: Shared<Option<&'static str>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(meaning: Meaning, inputs: Inputs<'a>) -> Self {
        // SQLite's values keep their own types, whatever stands beside them.
        let is_kind_open = Shared::new(meaning.dynamic_types);
        Self {
            meaning,
            inputs,
            fetched: Default::default(),
            memory: Default::default(),
            visits: Default::default(),
            drift: 0.0,
            float_error_max: Default::default(),
            is_kind_open,
            ambiguity: Default::default(),
        }
    }

    pub fn with_drift(self, drift: f64) -> Self {
        Self { drift, ..self }
    }

    pub fn answer(&self, query: &Query) -> Modelled<Answer> {
        // The model's variance is always a float.
        if self.meaning.decimals_keep_own_scale && query.all_exprs().into_iter().any(is_variance) {
            self.is_kind_open.set(true);
        }
        let answer = self.query(query, None)?;
        Ok(answer.with_ambiguity(self.ambiguity.take()))
    }

    /// How far the query's float aggregates can be off through rounding alone.
    pub fn float_error(&self, query: &Query) -> f64 {
        self.query(query, None).map_or(f64::INFINITY, |_| self.float_error_max.get())
    }

    /// An expression of a write, over the row at hand and, in an upsert, the row that was refused.
    pub fn scalar(&self, expr: &Expr, row: Option<&CellRow>, excluded: Option<&CellRow>) -> Modelled<Cell> {
        let cell = self.expr(expr, &Env { excluded, ..Env::new(&[row.cloned()], None) })?;
        self.ambiguity.take().map_or(Ok(cell), unmodelled)
    }

    fn mark_ambiguous(&self, why: &'static str) {
        self.ambiguity.set(Some(why));
    }
}

fn is_variance(expr: &Expr) -> bool {
    use AggregateFunction::{StddevPop, StddevSamp, VarPop, VarSamp};
    matches!(&expr.kind, ExprKind::Aggregate(call) if matches!(call.function, VarPop | VarSamp | StddevPop | StddevSamp))
}

//! Queries that a view almost answers. Run naively over the view's rows, each gives another result than its table does.

use mvcheck_sql::Type;
use mvcheck_sql::ast::{AggregateFunction, BinaryOp, Expr, ExprKind, Window, WindowFunction};
use mvcheck_sql::profile::Construct;

use super::spec::QuerySpec;
use super::term::Term;
use super::variation::reads_ungrouped;
use crate::generate::Generator;

#[derive(Clone, Copy)]
enum Trap {
    /// A COUNT over no rows is 0, and the sum of no counts is NULL.
    NoRows,
    /// The view's filter has left out the rows for which it is NULL, and those for which it is false.
    BeyondTheFilter,
    /// A group's key stands for all its rows, and a DISTINCT row for all its copies.
    RowsOfGroups,
    /// Sums and counts add up, but averages, DISTINCT counts and windows do not.
    GrandTotal,
    Subtotals,
    ShareOfTotal,
    /// The order is by a name, which the view may have given to another column.
    Order,
    /// The view is stored in an order, which an engine may search by.
    Lookup,
}

impl Generator<'_> {
    /// `stored` are the view's outputs that are no aggregates.
    pub(super) fn set_trap(&mut self, spec: &mut QuerySpec, stored: Vec<Term>) {
        let has_keys = spec.keys.as_ref().is_some_and(|keys| !keys.is_empty());
        let when = |condition: bool, weight: usize| if condition { weight } else { 0 };
        let weights = [
            (3, Trap::NoRows),
            (when(!spec.filters.is_empty(), 5), Trap::BeyondTheFilter),
            (when(has_keys || spec.distinct, 5), Trap::RowsOfGroups),
            (when(has_keys, 4), Trap::GrandTotal),
            (when(has_keys && self.admits(Construct::Rollup), 2), Trap::Subtotals),
            (when(has_keys && self.admits(Construct::Window), 2), Trap::ShareOfTotal),
            (2, Trap::Order),
            (when(!spec.order.is_empty(), 20), Trap::Lookup),
        ];
        match self.choices.weighted(&weights).unwrap_or(Trap::NoRows) {
            Trap::NoRows => {
                let Some(number) = self.term_where(&stored, Term::is_small_number) else { return };
                self.total(spec, stored);
                spec.filters.push(number.expr.binary(BinaryOp::Less, Expr::literal(-50)));
            }
            Trap::BeyondTheFilter => {
                let filter = spec.filters.remove(self.choices.below(spec.filters.len()));
                let tested = self.term_where(&spec.columns, |column| filter.any(&|part| *part == column.expr));
                spec.filters.push(match (self.choices.below(4), tested) {
                    (0, Some(column)) => filter.binary(BinaryOp::Or, column.expr.is_null()),
                    (1, Some(column)) => column.expr.is_null(),
                    (2, Some(column)) => self.test_of(column, &[]),
                    _ => !filter,
                });
            }
            Trap::RowsOfGroups => {
                (spec.keys, spec.having, spec.distinct, spec.outputs) = (None, None, false, stored.clone());
                if self.choices.percent(70) {
                    self.regroup(spec, stored);
                }
            }
            Trap::GrandTotal => self.total(spec, stored),
            Trap::Subtotals => spec.rollup = !spec.rollup,
            Trap::ShareOfTotal => {
                let is_summed = |it: &Term| it.expr.has_aggregate() && it.is_small_number();
                let summed =
                    self.term_where(&spec.outputs, is_summed).unwrap_or(Term::new(Expr::count_rows(), Type::BIGINT));
                let function = WindowFunction::Aggregate(AggregateFunction::Sum);
                let (partition_by, order_by, frame) = Default::default();
                let window = Window { function, arguments: vec![summed.expr], partition_by, order_by, frame };
                spec.rollup = false;
                spec.outputs.push(Term::new(ExprKind::Window(window), summed.domain));
            }
            Trap::Order => {
                spec.outputs.rotate_left(1);
                self.sort(spec);
            }
            Trap::Lookup => {
                let key = spec.outputs.get(spec.order[0].0).filter(|it| stored.contains(it)).cloned();
                let Some(key) = key else { return };
                spec.order.clear();
                spec.filters.push(key.expr.binary(self.comparison(), self.constant(key.domain)));
            }
        }
    }

    /// The query's aggregates over all its rows.
    pub(crate) fn total(&mut self, spec: &mut QuerySpec, stored: Vec<Term>) {
        spec.outputs.retain(|output| output.expr.has_aggregate() && !reads_ungrouped(&output.expr, &[]));
        (spec.keys, spec.having, spec.distinct) = (Some(Vec::new()), None, false);
        if spec.outputs.is_empty() {
            spec.outputs.push(self.aggregate(&stored, false));
        }
    }
}

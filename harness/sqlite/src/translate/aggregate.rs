//! Aggregates and window functions.
//!
//! Every aggregate is a formula over a few *measures*, such as a count and a sum. A query computes them on
//! the spot. A grouped view keeps them as its hidden state, and merges each as its [`StateMerge`] says.

use std::cmp::Ordering;

use mvcheck_sql::ast::{AggregateFunction, Expr, Window, WindowFunction};
use mvcheck_sql::{Collation, Type};

use super::{Translator, call, collated, converted};
use crate::{Mutant, Result, limits};

/// How a column of a group's state takes in the state of the rows lost and gained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateMerge {
    Key(Collation),
    Count,
    Sum,
    /// MIN is `Less`, and MAX `Greater`.
    Extreme(Ordering, Collation),
    /// Subtracting floats would leave their rounding behind, so the group is read again.
    Rescan,
}

pub struct StateColumn {
    sql: String,
    pub merge: StateMerge,
    /// The place of the parameter that stands for it.
    pub parameter: usize,
}

pub struct GroupState {
    /// The keys, then the number of rows, then the other measures.
    pub columns: Vec<StateColumn>,
    pub keys: usize,
    /// A query for the view's row, given a group's state.
    pub outputs: String,
    /// Conditions, each after an AND, that all the rows of the given group meet.
    pub narrowing: String,
}

impl GroupState {
    pub fn items(&self) -> String {
        list(&self.columns)
    }

    pub fn group_by(&self) -> String {
        if self.keys == 0 { String::new() } else { format!(" GROUP BY {}", list(&self.columns[..self.keys])) }
    }
}

fn list(columns: &[StateColumn]) -> String {
    columns.iter().map(|column| column.sql.as_str()).collect::<Vec<_>>().join(", ")
}

#[derive(Default)]
pub(super) struct StateBuilder {
    keys: Vec<Expr>,
    columns: Vec<StateColumn>,
}

impl StateBuilder {
    pub fn key(&self, expr: &Expr) -> Option<String> {
        let place = self.keys.iter().position(|key| key == expr)?;
        Some(format!("?{}", self.columns[place].parameter + 1))
    }
}

/// A translated argument.
type TypedSql = (String, Type);

/// Whether sums of products of such values stay far inside the exact range.
fn is_small(ty: Type) -> bool {
    matches!(ty, Type::Boolean | Type::Integer { bits: ..=32, .. } | Type::Decimal { precision: ..=12, .. })
}

impl Translator<'_> {
    /// Lays out the state of a view with these group keys, and writes its outputs over that state.
    pub fn grouped(&mut self, keys: &[&Expr], outputs: &[(&Expr, Type)]) -> Result<GroupState> {
        let mut state = StateBuilder::default();
        let mut narrowing = String::new();
        for &key in keys {
            let sql = self.key(key)?;
            let parameter = self.reserve();
            // A computed key might fail on a row that the filter has yet to reject.
            if key.as_column().is_some() {
                narrowing += &format!(" AND {sql} IS ?{}", parameter + 1);
            }
            state.keys.push(key.clone());
            state.columns.push(StateColumn { sql, merge: StateMerge::Key(key.ty.collation()), parameter });
        }
        self.state = Some(state);
        self.measure("count(*)".into(), StateMerge::Count);
        let outputs = outputs.iter().map(|(expr, ty)| self.stored(expr, *ty)).collect::<Result<Vec<_>>>()?;
        let columns = self.state.take().unwrap_or_default().columns;
        Ok(GroupState { columns, keys: keys.len(), outputs: format!("SELECT {}", outputs.join(", ")), narrowing })
    }

    fn measure(&mut self, sql: String, merge: StateMerge) -> String {
        let Some(mut state) = self.state.take() else { return sql };
        let known = state.columns.iter().find(|column| column.sql == sql).map(|column| column.parameter);
        let parameter = known
            .unwrap_or_else(|| state.columns.push_mut(StateColumn { sql, merge, parameter: self.reserve() }).parameter);
        self.state = Some(state);
        format!("?{}", parameter + 1)
    }

    /// `over` is empty, or a window's OVER clause.
    pub(super) fn aggregate(
        &mut self,
        function: AggregateFunction,
        arguments: &[Expr],
        distinct: bool,
        over: &str,
        ty: Type,
    ) -> Result<String> {
        use AggregateFunction as A;
        // Arguments range over rows, not over the group's state.
        let state = self.state.take();
        let terms: Result<Vec<TypedSql>> = arguments.iter().map(|argument| self.typed(argument)).collect();
        self.state = state;
        let terms = terms?;
        let mut measures = Measures { translator: self, distinct: if distinct { "DISTINCT " } else { "" }, over };
        let (Some(first), Some(last)) = (terms.first(), terms.last()) else {
            return Ok(measures.take("count", "*", StateMerge::Count));
        };
        // A pair counts only if neither half is NULL.
        let beside = |(sql, ty): &TypedSql, (other, _): &TypedSql| match terms.len() {
            1 => (sql.clone(), *ty),
            _ => (format!("CASE WHEN {other} IS NOT NULL THEN {sql} END"), *ty),
        };
        let y = beside(first, last);
        let x = beside(last, first);
        let root = |variance| call("sqrt", &[(variance, Type::Double)], ty);
        Ok(match function {
            A::Count => measures.count(&x),
            A::Min => measures.extreme("min", Ordering::Less, &x),
            A::Max => measures.extreme("max", Ordering::Greater, &x),
            A::Sum => call("convert", &[measures.sum(&x)], ty),
            A::Avg => call("divide", &[measures.sum(&x), (measures.count(&x), Type::BIGINT)], ty),
            A::VarPop | A::CovarPop => measures.covariance(&y, &x, 0),
            A::VarSamp | A::CovarSamp => measures.covariance(&y, &x, 1),
            A::StddevPop => root(measures.covariance(&x, &x, 0)),
            A::StddevSamp => root(measures.covariance(&x, &x, 1)),
            A::RegrSxx => measures.comoment(&x, &x),
            A::RegrSyy => measures.comoment(&y, &y),
            A::StringAgg => return limits::cannot("join texts over a window"),
        })
    }

    pub(super) fn window(&mut self, window: &Window, ty: Type) -> Result<String> {
        let keys = window.partition_by.iter().map(|key| self.key(key)).collect::<Result<Vec<_>>>()?;
        let partition = if keys.is_empty() { String::new() } else { format!("PARTITION BY {}", keys.join(", ")) };
        let frame = window.frame.map(|frame| format!(" {frame}")).unwrap_or_default();
        if window.frame.is_some_and(|it| it.start.is_some()) && window.arguments.iter().any(|it| it.ty.is_float()) {
            return limits::cannot("take floats out of a moving frame");
        }
        let over = format!(" OVER ({partition}{}{frame})", self.order_by(&window.order_by)?);
        if let WindowFunction::Aggregate(function) = window.function {
            return self.aggregate(function, &window.arguments, false, &over, ty);
        }
        let mut arguments = Vec::new();
        for (place, argument) in window.arguments.iter().enumerate() {
            let is_offset = place == 1;
            arguments.push(converted(self.expr(argument)?, argument.ty, if is_offset { Type::BIGINT } else { ty }));
        }
        Ok(format!("{}({}){over}", window.function, arguments.join(", ")))
    }
}

struct Measures<'t, 'a> {
    translator: &'t mut Translator<'a>,
    distinct: &'static str,
    over: &'t str,
}

impl Measures<'_, '_> {
    fn take(&mut self, function: &str, arguments: &str, merge: StateMerge) -> String {
        self.translator.measure(format!("{function}({}{arguments}){}", self.distinct, self.over), merge)
    }

    /// Whether the fault is planted, and these are the measures that a view keeps.
    fn keeps_with(&self, mutant: Mutant) -> bool {
        self.translator.state.is_some() && self.translator.schema.planted.has(mutant)
    }

    fn count(&mut self, (sql, ty): &TypedSql) -> String {
        if self.keeps_with(Mutant::CountIncludesNulls) {
            return self.take("count", "*", StateMerge::Count);
        }
        self.take("count", &collated(sql.clone(), *ty, ty.collation()), StateMerge::Count)
    }

    fn extreme(&mut self, function: &str, side: Ordering, (sql, ty): &TypedSql) -> String {
        self.take(function, &collated(sql.clone(), *ty, ty.collation()), StateMerge::Extreme(side, ty.collation()))
    }

    fn sum(&mut self, term @ (sql, ty): &TypedSql) -> TypedSql {
        if !ty.is_exact() {
            return (self.take("sum", sql, StateMerge::Rescan), Type::Double);
        }
        if self.keeps_with(Mutant::SumDropsFraction) && ty.scale() > 0 {
            return self.sum(&(converted(sql.clone(), *ty, Type::decimal(0)), Type::decimal(0)));
        }
        let mut sum = self.take("exact_sum", sql, StateMerge::Sum);
        if self.translator.state.is_some() && !self.keeps_with(Mutant::EmptySumIsZero) {
            // A kept sum comes back to 0, not to NULL, when its last value goes.
            sum = format!("CASE WHEN {} > 0 THEN {sum} END", self.count(term));
        }
        (sum, Type::decimal(ty.scale()))
    }

    /// Σ(x − x̄)(y − ȳ).
    fn comoment(&mut self, x: &TypedSql, y: &TypedSql) -> String {
        let scale = x.1.scale() + y.1.scale();
        if self.translator.state.is_some() && is_small(x.1) && is_small(y.1) {
            let product = (call("multiply", &[x.clone(), y.clone()], Type::decimal(scale)), Type::decimal(scale));
            let sums = [(self.count(x), Type::BIGINT), self.sum(x), self.sum(y), self.sum(&product)];
            return call("comoment_of_sums", &sums, Type::Double);
        }
        let arguments = if x == y { x.0.clone() } else { format!("{}, {}", x.0, y.0) };
        format!("({} / 1e{scale})", self.take("comoment", &arguments, StateMerge::Rescan))
    }

    /// SQLite's own division gives NULL for too few rows.
    fn covariance(&mut self, y: &TypedSql, x: &TypedSql, lost_degrees: u8) -> String {
        format!("({} / ({} - {lost_degrees}))", self.comoment(y, x), self.count(x))
    }
}

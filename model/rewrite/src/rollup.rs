//! A query's aggregates, computed from a view's groups.

use mvcheck_sql::ast::AggregateFunction::{self, Avg, Count, Max, Min, Sum};
use mvcheck_sql::ast::{Aggregate, BinaryOp, Expr, ExprKind, Function};
use mvcheck_sql::{Meaning, Type};

use crate::view_outputs::ViewOutputs;
use crate::{Reason, typing};

/// How the query's groups relate to the view's.
#[derive(Clone, Copy, PartialEq)]
pub enum Granularity {
    /// Each is one of the view's rows.
    Same,
    /// Each is one or more of them.
    Coarser,
    /// There is one, of any number of the view's rows, or of none.
    Total,
}

pub struct RollUp<'a> {
    pub stored: &'a ViewOutputs<'a>,
    pub granularity: Granularity,
    /// Whether each of the view's rows has a base row behind it. Without GROUP BY, its one row may not.
    pub keyed: bool,
    pub meaning: Meaning,
}

impl RollUp<'_> {
    /// `expr` is the aggregate with its type, which the result has too.
    pub fn aggregate(&self, expr: &Expr, aggregate: &Aggregate) -> Result<Expr, Reason> {
        let arguments = &aggregate.arguments;
        let rolled = match aggregate.function {
            Min | Max => self.combined(aggregate.function, arguments).or_else(|| self.over_keys(aggregate)),
            _ if aggregate.distinct => self.over_keys(aggregate),
            Count => self.count(arguments),
            Sum => self.sum(arguments),
            Avg => self.average(arguments, expr.ty),
            _ => None,
        };
        rolled
            .and_then(|rolled| typing::convert(rolled, expr.ty, self.meaning))
            .ok_or_else(|| Reason::NoRollUp(expr.clone().into()))
    }

    /// The view's own aggregate, combined over the query's group.
    fn combined(&self, function: AggregateFunction, arguments: &[Expr]) -> Option<Expr> {
        let column = self.stored.find_aggregate(&Expr::aggregate(function, arguments.to_vec()))?;
        Some(self.combine(if function == Count { Sum } else { function }, column))
    }

    fn combine(&self, function: AggregateFunction, part: Expr) -> Expr {
        if self.granularity == Granularity::Same { part } else { Expr::aggregate(function, vec![part]) }
    }

    /// An aggregate that ignores duplicates can read the view's keys as if they were the base rows.
    fn over_keys(&self, aggregate: &Aggregate) -> Option<Expr> {
        let arguments = aggregate.arguments.iter().map(|argument| self.key(argument)).collect::<Option<_>>()?;
        (self.granularity != Granularity::Same)
            .then(|| ExprKind::Aggregate(Aggregate { arguments, ..aggregate.clone() }).into())
    }

    /// The expression, if it has one value for all the base rows behind a row of the view.
    fn key(&self, expr: &Expr) -> Option<Expr> {
        self.stored.row(expr).ok().filter(|_| self.keyed)
    }

    /// The one argument as a key, and the number of base rows that it stands for.
    fn weighted(&self, arguments: &[Expr]) -> Option<(Expr, Expr)> {
        Some((self.key(arguments.first()?)?, self.stored.find_aggregate(&Expr::count_rows())?))
    }

    fn count(&self, arguments: &[Expr]) -> Option<Expr> {
        let count = self.combined(Count, arguments).or_else(|| {
            let (key, rows) = self.weighted(arguments)?;
            let present =
                ExprKind::Case { branches: vec![(key.is_null(), Expr::literal(0))], otherwise: Some(rows.into()) };
            Some(self.combine(Sum, present.into()))
        })?;
        // The SUM of no rows is NULL, but their COUNT is 0.
        Some(if self.granularity == Granularity::Total {
            Expr::call(Function::Coalesce, vec![count, Expr::literal(0)])
        } else {
            count
        })
    }

    fn sum(&self, arguments: &[Expr]) -> Option<Expr> {
        self.combined(Sum, arguments).or_else(|| {
            // With anything wider, the product could overflow or round where the sum does not.
            let narrow = matches!(arguments.first()?.ty, Type::Integer { bits: ..=32, unsigned: false });
            let (key, rows) = self.weighted(arguments).filter(|_| narrow)?;
            Some(self.combine(Sum, key.binary(BinaryOp::Multiply, rows)))
        })
    }

    /// Never an average of averages, which would weigh the groups alike.
    fn average(&self, arguments: &[Expr], ty: Type) -> Option<Expr> {
        let mut sum = self.sum(arguments)?;
        // Wide integers have an average even where their sum overflows, so the parts are converted first.
        if let ExprKind::Aggregate(Aggregate { arguments: parts, .. }) = &mut sum.kind
            && ty.is_float()
        {
            for part in parts.iter_mut().filter(|part| part.ty.is_integer()) {
                *part = ExprKind::Cast(part.clone().into(), ty).into();
            }
        }
        let count = Expr::call(Function::Nullif, vec![self.count(arguments)?, Expr::literal(0)]);
        let dividends = [sum.clone(), ExprKind::Cast(sum.into(), ty).into()];
        // Converting the quotient instead would round it twice.
        let mut quotients = dividends.into_iter().map(|sum| sum.binary(BinaryOp::Divide, count.clone()));
        quotients.find(|quotient| typing::type_of(quotient, self.meaning) == Some(ty))
    }
}

//! The mutants of query rewrite. The rewriter stays sound: they change what goes into it, or what comes out.

use mvcheck_rewrite::hetu::Declined;
use mvcheck_sql::ast::{AggregateFunction, BinaryOp, Expr, ExprKind, From, Function, JoinKind, Query, Select};

use crate::Mutant;
use crate::catalog::StoredCatalog;
use crate::mutant::Planted;

/// Calls the rewriter, which takes a query and a view's definition.
pub fn around(
    catalog: &StoredCatalog,
    planted: Planted,
    query: &Query,
    definition: &Query,
    rewriter: impl Fn(&Query, &Query) -> Result<Query, Declined>,
) -> Result<Query, Declined> {
    planted.iter().fold(rewriter(query, definition), |rewritten, mutant| match rewritten {
        Ok(sound) => {
            Ok(corrupted(mutant, &sound, definition).and_then(|it| catalog.resolve(&it).ok()).unwrap_or(sound))
        }
        Err(reason) => loosened(mutant, query, definition)
            .and_then(|(query, definition)| {
                rewriter(&catalog.resolve(&query).ok()?, &catalog.resolve(&definition).ok()?).ok()
            })
            .ok_or(reason),
    })
}

/// The query and the definition as a careless match sees them.
fn loosened(mutant: Mutant, query: &Query, definition: &Query) -> Option<(Query, Query)> {
    let redefined = |edit| Some((query.clone(), with_selects(definition, edit)));
    match mutant {
        Mutant::RewriteIgnoresHaving => redefined(|select| select.having = None),
        Mutant::RewriteIgnoresDistinct => redefined(|select| select.distinct = false),
        Mutant::OuterJoinTakenForInner => redefined(|select| {
            if let Some(from) = &mut select.from {
                make_inner(from);
            }
        }),
        Mutant::RollUpDropsDistinct => {
            let plain = with_exprs(query, |expr| {
                if let ExprKind::Aggregate(aggregate) = &mut expr.kind {
                    aggregate.distinct = false;
                }
            });
            Some((plain, definition.clone()))
        }
        Mutant::BucketsAssumedToNest => Some((over_bucket(query, definition)?, definition.clone())),
        Mutant::FixedKeyTakenForConstant => Some((without_fixed_key(query, definition)?, definition.clone())),
        _ => None,
    }
}

/// The query with a constant for a group key that it fixes and the view lacks, and so without the test of that key.
fn without_fixed_key(query: &Query, definition: &Query) -> Option<Query> {
    let select = query.as_select()?;
    let name = |expr: &Expr| Some(expr.as_column()?.name.clone());
    let is_stored = |key: &Expr| definition.first_select().outputs().any(|output| name(output) == name(key));
    let (test, key, value) = select.filter.as_ref()?.conjuncts().into_iter().find_map(|test| match &test.kind {
        ExprKind::Binary(key, BinaryOp::Equal, value) if value.as_literal().is_some() => {
            (name(key).is_some() && select.group_by.contains(key) && !is_stored(key)).then_some((test, key, value))
        }
        _ => None,
    })?;
    let mut loosened = query.clone();
    let select = loosened.first_select_mut();
    select.filter = Expr::all(select.filter.iter().flat_map(Expr::conjuncts).filter(|it| *it != test).cloned());
    select.group_by.retain(|other| other != &**key);
    Some(with_exprs(&loosened, |expr| {
        if expr == &**key {
            *expr = Expr::clone(value);
        }
    }))
}

/// What a careless rewriter would have written in place of this.
fn corrupted(mutant: Mutant, rewritten: &Query, definition: &Query) -> Option<Query> {
    match mutant {
        Mutant::RewriteLosesOrder => Some(Query { order_by: Vec::new(), ..rewritten.clone() }),
        Mutant::RollUpCountsGroups => {
            use AggregateFunction::{Count, Sum};
            let is_count = |expr: &Expr| matches!(&expr.kind, ExprKind::Aggregate(call) if call.function == Count);
            let columns = definition.fields().into_iter().zip(definition.first_select().outputs());
            let counts: Vec<_> = columns.filter(|(_, expr)| is_count(expr)).map(|(field, _)| field.name).collect();
            Some(with_exprs(rewritten, |expr| {
                if let ExprKind::Aggregate(call) = &mut expr.kind
                    && call.function == Sum
                    && call.arguments[0].as_column().is_some_and(|column| counts.contains(&column.name))
                {
                    call.function = Count;
                }
            }))
        }
        Mutant::CompensationLosesNulls => Some(with_exprs(rewritten, |expr| {
            if let ExprKind::Binary(is_false, BinaryOp::Or, is_null) = &expr.kind
                && matches!((&is_false.kind, &is_null.kind), (ExprKind::Not(a), ExprKind::IsNull(b)) if a == b)
            {
                *expr = Expr::clone(is_false);
            }
        })),
        _ => None,
    }
}

/// The query with the view's time bucket wherever it has the bucket's column.
fn over_bucket(query: &Query, definition: &Query) -> Option<Query> {
    let (bucket, column) = definition.first_select().group_by.iter().find_map(|key| match &key.kind {
        ExprKind::Call(bucket @ (Function::Date | Function::LastDay), moment) => {
            Some((*bucket, moment[0].as_column()?))
        }
        _ => None,
    })?;
    let is_bucket = |expr: &Expr| matches!(expr.kind, ExprKind::Call(function, _) if function == bucket);
    Some(with_exprs(query, |expr| {
        if expr.as_column().is_some_and(|it| (&it.table, &it.name) == (&column.table, &column.name)) {
            *expr = Expr::call(bucket, vec![expr.clone()]);
        } else if is_bucket(expr) && is_bucket(expr.children()[0]) {
            *expr = expr.children()[0].clone();
        }
    }))
}

fn make_inner(from: &mut From) {
    if let From::Join(join) = from {
        join.kind = JoinKind::Inner;
        make_inner(&mut join.left);
        make_inner(&mut join.right);
    }
}

fn with_selects(query: &Query, edit: fn(&mut Select)) -> Query {
    let mut query = query.clone();
    query.walk_mut(&mut |inner| {
        if let Some(select) = inner.as_select_mut() {
            edit(select);
        }
    });
    query
}

fn with_exprs(query: &Query, mut edit: impl FnMut(&mut Expr)) -> Query {
    let mut query = query.clone();
    query.walk_mut(&mut |inner| {
        for root in inner.exprs_mut() {
            root.walk_mut(&mut edit);
        }
    });
    query
}

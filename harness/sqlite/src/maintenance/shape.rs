//! Which queries can be refreshed from logs: a UNION ALL of joins of tables, each filtered and perhaps grouped.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::Name;
use mvcheck_sql::ast::{AggregateFunction, Body, Expr, ExprKind, From, Function, JoinKind, Query, Select, SetOp};

use crate::error::refused;
use crate::limits::{self, DELTA_TABLES_MAX};
use crate::translate::TranslationSchema;
use crate::{Mutant, Result};

/// One SELECT of the UNION ALL.
pub struct Branch<'a> {
    pub select: &'a Select,
    pub from: &'a From,
    /// The table of each source, and the columns of it that the SELECT uses.
    pub sources: Vec<(Name, BTreeSet<usize>)>,
}

/// The branches of a resolved query, or the reason why it has no delta.
pub fn branches<'a>(query: &'a Query, schema: TranslationSchema) -> Result<Vec<Branch<'a>>> {
    if !query.order_by.is_empty() || query.limit.is_some() {
        return not_incremental("ORDER BY or LIMIT");
    }
    match &query.body {
        Body::Select(select) => Ok(vec![branch(query, select, schema)?]),
        Body::Set { op: SetOp::UnionAll, left, right, .. } => {
            Ok(branches(left, schema)?.into_iter().chain(branches(right, schema)?).collect())
        }
        Body::Set { op, .. } => not_incremental(&op.to_string()),
    }
}

/// The columns of each table that its log must hold.
pub fn logged_columns(branches: &[Branch]) -> BTreeMap<Name, BTreeSet<usize>> {
    let mut needed: BTreeMap<Name, BTreeSet<usize>> = BTreeMap::new();
    for (table, columns) in branches.iter().flat_map(|branch| &branch.sources) {
        needed.entry(table.clone()).or_default().extend(columns);
    }
    needed
}

pub fn reads_clock(query: &Query) -> bool {
    query.all_exprs().iter().any(|expr| matches!(expr.kind, ExprKind::Call(Function::Now, _)))
}

fn not_incremental<T>(what: &str) -> Result<T> {
    refused(format!("a view with {what} cannot be refreshed from logs"))
}

fn branch<'a>(query: &'a Query, select: &'a Select, schema: TranslationSchema) -> Result<Branch<'a>> {
    let Some(from) = &select.from else { return not_incremental("no table") };
    let exprs = query.all_exprs();
    let is_distinct = |expr: &&Expr| matches!(&expr.kind, ExprKind::Aggregate(aggregate) if aggregate.distinct);
    let joins_texts =
        |expr: &&Expr| matches!(&expr.kind, ExprKind::Aggregate(it) if it.function == AggregateFunction::StringAgg);
    let obstacles = [
        (select.having.is_some(), "HAVING"),
        (select.distinct && select.is_grouped(), "DISTINCT over groups"),
        (from.joins().iter().any(|join| join.kind == JoinKind::Full), "a FULL JOIN"),
        (exprs.iter().any(|expr| expr.subquery().is_some()), "a subquery"),
        (exprs.iter().any(|expr| matches!(expr.kind, ExprKind::Window(_))), "a window function"),
        (
            exprs.iter().any(is_distinct) && !schema.planted.has(Mutant::DistinctAggregateAdmitted),
            "a DISTINCT aggregate",
        ),
        (reads_clock(query), "a clock function"),
        (!select.distinct_on.is_empty(), "DISTINCT ON"),
        (exprs.iter().any(joins_texts), "STRING_AGG"),
    ];
    if let Some((_, obstacle)) = obstacles.iter().find(|(present, _)| *present) {
        return not_incremental(obstacle);
    }
    let mut sources = Vec::new();
    for source in from.sources() {
        match source.table() {
            Some(table)
                if table.partitions.is_empty()
                    && table.access.is_none()
                    && schema.catalog.tables.get(&table.name).is_some() =>
            {
                sources.push((table.name.clone(), BTreeSet::new()));
            }
            _ => return not_incremental("a source that is not a whole table"),
        }
    }
    if sources.len() > DELTA_TABLES_MAX {
        return Err(limits::exceeded(format!("{DELTA_TABLES_MAX} tables in a join that is refreshed from logs")));
    }
    for slot in exprs.iter().filter_map(|expr| expr.as_column()?.slot) {
        sources[slot.source].1.insert(slot.column);
    }
    Ok(Branch { select, from, sources })
}

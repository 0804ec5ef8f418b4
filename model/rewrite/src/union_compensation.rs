//! Union compensation: adds the rows that the view's filter left out, computed from the base tables.
//!
//! The two parts together then stand in for a view without that filter, so aggregates roll up over both.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{BinaryOp, Expr, From, Relation, SetOp, Source};

use crate::Reason;
use crate::block::{Block, placeholder};
use crate::labels::{self, columns, is_column_of};
use crate::matching::Match;

/// Whether the view can be computed in two parts, neither of which raises an error that the query would not.
pub fn is_possible(found: &Match<'_>) -> bool {
    let Match { query, view, .. } = *found;
    let harmless = |key: &Expr| key.as_column().is_some() || query.keys.iter().flatten().any(|theirs| theirs == key);
    let whole_only = view.distinct || view.limit.is_some() || view.has_window() || !view.having.is_empty();
    !whole_only && found.guards.is_empty() && view.keys.iter().flatten().all(harmless)
}

/// `found` would be a match if the view did not have the conjuncts `unmet`. `inner` labels the view inside the union.
pub fn answer(found: Match<'_>, unmet: Vec<Expr>, inner: Name) -> Result<Block, Reason> {
    debug_assert!(is_possible(&found) && !unmet.is_empty());
    let Match { query, source, .. } = found;
    let mut view = found.view.clone();
    view.conjuncts.retain(|conjunct| !unmet.contains(conjunct));
    let mut block = Match { view: &view, split_groups: true, ..found }.answer()?;

    // A column that the query does not read might raise an error on the rows that the view left out.
    let read: Vec<usize> =
        block.exprs().flat_map(columns).filter_map(|column| labels::position(source, column)).collect();
    let stored = Source { alias: Some(inner), ..source.clone() };
    let (mut kept, mut computed): (Vec<_>, Vec<_>) = (stored.fields.iter().zip(view.values()).enumerate())
        .filter(|(position, _)| read.contains(position))
        .map(|(_, (field, value))| {
            ((field.name.clone(), labels::column(&stored, field)), (field.name.clone(), value.clone()))
        })
        .unzip();
    if read.is_empty() {
        kept.push(placeholder());
        computed.push(placeholder());
    }

    let covered = labels::labels(&view.factors);
    let is_local = |conjunct: &&Expr| columns(conjunct).into_iter().all(|column| is_column_of(column, &covered));
    let wanted = query.conjuncts.iter().filter(is_local).filter(|conjunct| !view.conjuncts.contains(conjunct)).cloned();
    // NOT alone would lose the rows for which the view's filter is NULL.
    let left_out = Expr::all(unmet).map(|passed| (!passed.clone()).binary(BinaryOp::Or, passed.is_null()));
    let conjuncts = view.conjuncts.iter().cloned().chain(wanted).chain(left_out).collect();

    let kept = Block { factors: vec![From::Source(stored)], outputs: kept, ..Block::default() };
    let computed = Block { conjuncts, outputs: computed, hint: None, ..view };
    let union = kept.into_query().set(SetOp::UnionAll, computed.into_query());
    block.factors[0] = From::Source(Source { relation: Relation::Derived(union.into()), ..source.clone() });
    Ok(block)
}

//! Answers one block from a view that is known to cover its base rows.
//!
//! SQL filters, groups, filters groups, computes windows, drops duplicates and cuts, in that order. The further the
//! view went, the less the query may differ from it in the steps before.

use mvcheck_sql::Meaning;
use mvcheck_sql::ast::{Expr, ExprKind, From, Limit, SortKey, Source};

use crate::block::Block;
use crate::conditions::canonical::{EquivalenceClasses, identity};
use crate::conditions::implication::Premises;
use crate::rollup::{Granularity, RollUp};
use crate::view_outputs::{Level, Substitution, ViewOutputs};
use crate::{Reason, labels, spelling};

pub struct Match<'a> {
    pub query: &'a Block,
    /// The equalities of the query's filter.
    pub classes: &'a EquivalenceClasses,
    /// Written in the query's columns. The query's filter implies the view's.
    pub view: &'a Block,
    /// Where the view's rows are read.
    pub source: &'a Source,
    /// What a row of the source must pass to be a row of `view`.
    pub guards: Vec<Expr>,
    /// Whether one of the view's groups may be spread over several rows of the source.
    pub split_groups: bool,
    /// The query's factors that the view does not cover.
    pub others: Vec<From>,
    pub meaning: Meaning,
}

impl Match<'_> {
    /// The block over the view, which is its first factor.
    pub fn answer(&self) -> Result<Block, Reason> {
        let Self { query, view, .. } = *self;
        let stored = ViewOutputs::new(view, self.source, self.classes);
        let factors = [From::Source(self.source.clone())].into_iter().chain(self.others.clone()).collect();
        let rows = Block { factors, conjuncts: self.compensation(&stored)?, ..query.clone() };
        // Such a view has a row even where the tables have none, so it cannot be filtered or joined.
        let total = view.keys.as_ref().is_some_and(Vec::is_empty);
        let fits_total = query.keys.as_ref().is_some_and(Vec::is_empty) && is_untouched(&rows);
        if (view.distinct && !query.distinct) || (total && !fits_total) {
            return Err(Reason::MergedRows);
        }
        let block = match (&view.keys, &query.keys) {
            (None, None) => self.row_for_row(rows, &stored),
            (Some(ours), Some(theirs))
                if !self.split_groups && self.others.is_empty() && self.classes.same_set(ours, theirs) =>
            {
                let direct = self.row_for_row(rows.clone(), &stored);
                direct.or_else(|reason| self.regrouped(rows, &stored).map_err(|_| reason))
            }
            _ => self.regrouped(rows, &stored),
        }?;
        self.check_spelling(block)
    }

    /// The part of the query's filter that the view has not applied.
    fn compensation(&self, stored: &ViewOutputs<'_>) -> Result<Vec<Expr>, Reason> {
        let view_classes = EquivalenceClasses::of(&self.view.conjuncts);
        let applied = Premises::new(&self.view.conjuncts, &view_classes);
        // The query's equalities may be relied on only because they are enforced without relying on them.
        let stored_as_is = ViewOutputs::new(self.view, self.source, &view_classes);
        let pending = self.query.conjuncts.iter().filter(|conjunct| !applied.imply(conjunct));
        let written = pending.map(|conjunct| match identity(conjunct) {
            Some(_) => stored_as_is.row(conjunct),
            None => stored.row(conjunct),
        });
        self.guards.iter().cloned().map(Ok).chain(written).collect()
    }

    /// Each row of the view gives the query's row or group directly.
    fn row_for_row(&self, mut block: Block, stored: &ViewOutputs<'_>) -> Result<Block, Reason> {
        let Self { query, view, .. } = *self;
        let wanted = Premises::new(&query.having, self.classes);
        if let Some(condition) = view.having.iter().find(|condition| !wanted.imply(condition)) {
            return Err(Reason::MissingGroups(condition.clone().into()));
        }
        let applied = Premises::new(&view.having, self.classes);
        block.having.retain(|condition| !applied.imply(condition));
        block.keys = None;

        let same_rows = is_untouched(&block) && block.having.is_empty() && !self.split_groups;
        if let Some(limit) = view.limit {
            block.limit = Some(self.limit_within(limit).filter(|_| same_rows).ok_or(Reason::Limited)?);
        }
        let level = if same_rows { Level::Window } else { Level::Group };
        let roll_up = self.roll_up(stored, Granularity::Same);
        let mut block = finish(block, stored, &|expr| match (stored.find(expr, level), &expr.kind) {
            (None, ExprKind::Aggregate(aggregate)) => roll_up.aggregate(expr, aggregate).map(Some),
            (None, ExprKind::Window(_)) if view.limit.is_some() => Err(Reason::Limited),
            (None, ExprKind::Window(_)) if view.distinct => Err(Reason::MergedRows),
            (found, _) => Ok(found),
        })?;
        block.conjuncts.append(&mut block.having);
        Ok(block)
    }

    /// The query groups the view's rows itself, or drops their duplicates.
    fn regrouped(&self, mut block: Block, stored: &ViewOutputs<'_>) -> Result<Block, Reason> {
        let Self { query, view, .. } = *self;
        if view.limit.is_some() {
            return Err(Reason::Limited);
        }
        if let Some(condition) = view.having.first() {
            return Err(Reason::MissingGroups(condition.clone().into()));
        }
        let ignores_duplicates = query.distinct && !query.has_window();
        if view.distinct || (query.keys.is_none() && !ignores_duplicates) {
            return Err(Reason::MergedRows);
        }
        let Some(keys) = &query.keys else {
            return finish(block, stored, &|expr| stored.row(expr).map(Some));
        };

        let written: Vec<Expr> = keys.iter().map(|key| stored.row(key)).collect::<Result<_, _>>()?;
        let canonical: Vec<Expr> = keys.iter().map(|key| self.classes.canonical(key)).collect();
        block.keys = Some(written.clone());
        let roll_up = self.roll_up(stored, if keys.is_empty() { Granularity::Total } else { Granularity::Coarser });
        let own = labels::labels(&query.factors);
        // Above GROUP BY only the keys may be read, whatever else the view has stored.
        finish(block, stored, &|expr| match &expr.kind {
            ExprKind::Aggregate(aggregate) if view.keys.is_some() => roll_up.aggregate(expr, aggregate).map(Some),
            ExprKind::Aggregate(_) => stored.row(expr).map(Some),
            _ if !labels::reads(expr, &own) => Ok(None),
            _ => {
                let expr = self.classes.canonical(expr);
                Ok(canonical.iter().position(|key| *key == expr).map(|index| written[index].clone()))
            }
        })
    }

    fn roll_up<'s>(&self, stored: &'s ViewOutputs<'s>, granularity: Granularity) -> RollUp<'s> {
        let keyed = self.view.keys.as_ref().is_some_and(|keys| !keys.is_empty());
        RollUp { stored, granularity, keyed, meaning: self.meaning }
    }

    /// The query's LIMIT counted from the view's first row, if the view cut the same sequence no shorter.
    fn limit_within(&self, kept: Limit) -> Option<Limit> {
        let Self { query, view, .. } = *self;
        let order = |keys: &[SortKey]| -> Vec<(Expr, bool, bool)> {
            let nulls_first = |key: &SortKey| key.nulls_first.unwrap_or(self.meaning.nulls_first(key.descending));
            keys.iter().map(|key| (self.classes.canonical(&key.expr), key.descending, nulls_first(key))).collect()
        };
        let same_sequence = order(&view.order_by).starts_with(&order(&query.order_by))
            && view.distinct == query.distinct
            && (!view.distinct || self.classes.same_set(view.values(), query.values()));
        let Limit { count, offset } = query.limit?;
        let offset = offset.checked_sub(kept.offset)?;
        (same_sequence && offset.checked_add(count)? <= kept.count).then_some(Limit { count, offset })
    }

    fn check_spelling(&self, block: Block) -> Result<Block, Reason> {
        let view = self.view;
        let is_merged = |value: &Expr| view.distinct || (view.keys.is_some() && !value.has_aggregate());
        let merged: Vec<Expr> = (view.values().zip(&self.source.fields))
            .filter(|(value, field)| spelling::has_spellings(field.ty) && is_merged(value))
            .map(|(_, field)| labels::column(self.source, field))
            .collect();
        let dependent = block.exprs().find_map(|expr| spelling::first_dependent(expr, &merged)?.as_column());
        match dependent.map(|column| column.name.clone()) {
            Some(name) => Err(Reason::LostSpelling(name)),
            None => Ok(block),
        }
    }
}

/// Whether the block reads its one source without filtering or joining it.
fn is_untouched(block: &Block) -> bool {
    block.factors.len() == 1 && block.conjuncts.is_empty()
}

/// Rewrites the clauses that come after grouping.
fn finish(mut block: Block, stored: &ViewOutputs<'_>, rule: Substitution<'_>) -> Result<Block, Reason> {
    let outputs = block.outputs.iter_mut().map(|(_, expr)| expr);
    for expr in outputs.chain(&mut block.having).chain(block.order_by.iter_mut().map(|key| &mut key.expr)) {
        *expr = stored.rebuild(expr, rule)?;
    }
    Ok(block)
}

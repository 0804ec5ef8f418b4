//! Rewrite probes: queries a small step away from a view's. Some can be answered from it, and some only look so.

use mvcheck_sql::ast::{
    Aggregate, AggregateFunction, BinaryOp, Expr, ExprKind, From, JoinKind, Query, SessionSetting, SetOp, Statement,
};
use mvcheck_sql::{Dialect, Family, Type};

use super::draft::{Draft, Reach, columns_of, output_name};
use super::term::Term;
use super::view::combined;
use super::{Generator, MAIN, Trait};

#[derive(Clone, Copy)]
enum Variation {
    AddFilter,
    DropFilter,
    AlterCondition,
    DropOutput,
    AddOutput,
    WrapOutput,
    Unwrap,
    Collate,
    DropKey,
    AddKey,
    AlterAggregate,
    DistinctAggregate,
    Regroup,
    Ungroup,
    Having,
    Distinct,
    JoinKind,
    MoveCondition,
    JoinMore,
    SwapTables,
    Sort,
}

impl Generator<'_> {
    pub(super) fn switch_rewrite_on(&mut self) {
        if self.uses(Trait::Rewrite) {
            self.run(Statement::Set(SessionSetting::Rewrite(true)));
            if self.options.dialect == Dialect::OceanBase && (!self.uses(Trait::RealTime) || self.choices.percent(65)) {
                self.run(Statement::Set(SessionSetting::StaleTolerated(true)));
            }
        }
    }

    pub(super) fn probe(&mut self, view: usize) {
        let view = self.views[view].clone();
        if !self.uses(Trait::Rewrite) || !(view.def.rewrite || self.options.dialect == Dialect::Hetu) {
            return;
        }
        if view.drafts.is_empty() {
            // Of a user's own view, only the query itself is known to be safe to ask.
            self.emit(MAIN, Statement::Select(view.def.query));
            return;
        }
        let (mut drafts, mut op) = (view.drafts, view.set_op);
        if drafts.len() > 1 && self.choices.percent(60) {
            match self.choices.below(3) {
                0 => op = if op == SetOp::Union { SetOp::UnionAll } else { SetOp::Union },
                1 => drafts.reverse(),
                _ => _ = drafts.remove(self.choices.below(2)),
            }
        }
        let (varied, is_alone) = (self.choices.below(drafts.len()), drafts.len() == 1);
        for _ in 0..self.choices.one_of([0, 1, 1, 1, 2, 2, 2, 3]) {
            self.vary(&mut drafts[varied], is_alone);
        }
        let mut query = combined(&drafts, op);
        if self.choices.percent(12) {
            query = self.around(query, &drafts[0]);
        }
        self.emit(MAIN, Statement::Select(query));
    }

    /// A query that has this one as its derived table.
    fn around(&mut self, inner: Query, like: &Draft) -> Query {
        let column = |(index, term): (usize, &Term)| Term::new(Expr::qualified("sub", output_name(index)), term.domain);
        let columns: Vec<Term> = like.outputs.iter().enumerate().map(column).collect();
        let mut outer = Draft::over(From::derived(inner, "sub".into()), columns.clone());
        outer.outputs = columns;
        self.vary(&mut outer, true);
        outer.query()
    }

    /// A branch of a union must keep its columns.
    fn vary(&mut self, draft: &mut Draft, is_alone: bool) {
        use Variation as V;
        let (is_aggregate, is_join) = (draft.keys.is_some(), matches!(draft.from, From::Join(_)));
        let when = |is_so: bool, weight: usize| if is_so { weight } else { 0 };
        let has_text = self.family() == Family::MySql && draft.outputs.iter().any(|output| output.ty().is_text());
        let stored = stored_terms(draft);
        let is_computed = stored.iter().any(|term| term.expr.as_column().is_none());
        // What the view has done to its rows is what a rewriter must not overlook, so undoing that weighs more.
        let weights = [
            (10, V::AddFilter),
            (when(!draft.filters.is_empty(), 3), V::DropFilter),
            (when(!draft.filters.is_empty() || is_join || draft.having.is_some(), 6), V::AlterCondition),
            (when(is_alone, 6), V::DropOutput),
            (when(is_alone, 3), V::AddOutput),
            (when(is_alone, 5), V::WrapOutput),
            (when(is_alone && is_computed, 12), V::Unwrap),
            (when(is_alone && has_text, 3), V::Collate),
            (when(is_alone && is_aggregate, 7), V::DropKey),
            (when(is_alone && is_aggregate, 2), V::AddKey),
            (when(is_alone && is_aggregate, 7), V::AlterAggregate),
            (when(is_aggregate, 5), V::DistinctAggregate),
            (when(is_alone && !is_aggregate, 8), V::Regroup),
            (when(is_alone && is_aggregate, 2), V::Ungroup),
            (when(is_aggregate, 4) + when(draft.having.is_some(), 12), V::Having),
            (4 + when(draft.distinct, 12), V::Distinct),
            (when(is_join, 6), V::JoinKind),
            (when(is_join, 4), V::MoveCondition),
            (when(is_alone, 6), V::JoinMore),
            (when(is_join, 2), V::SwapTables),
            (when(is_alone, 3), V::Sort),
        ];
        // Most variations keep to what the view has, or no engine would try to use it.
        let scope = if stored.is_empty() || self.choices.percent(12) { draft.columns.clone() } else { stored };
        match self.choices.weighted(&weights).unwrap_or(V::AddFilter) {
            V::AddFilter if self.sometimes(Trait::Subqueries, 20) => {
                draft.filters.push(self.subquery_predicate(&scope))
            }
            V::AddFilter => draft.filters.push(self.predicate(&scope)),
            V::DropFilter => _ = draft.filters.remove(self.choices.below(draft.filters.len())),
            V::AlterCondition => self.alter_condition(draft),
            V::DropOutput => {
                for _ in 0..self.choices.below(draft.outputs.len()) {
                    draft.outputs.remove(self.choices.below(draft.outputs.len()));
                }
            }
            V::AddOutput if self.choices.percent(40) => draft.outputs.push(self.literal_term()),
            V::AddOutput if is_aggregate => draft.outputs.push(self.aggregate(&scope, false)),
            V::AddOutput if self.sometimes(Trait::Windows, 50) => {
                draft.outputs.push(self.window(&scope, &draft.identity))
            }
            V::AddOutput => draft.outputs.push(self.term(&scope)),
            V::WrapOutput => {
                let index = self.choices.below(draft.outputs.len());
                let others = if is_aggregate { draft.results() } else { scope };
                draft.outputs[index] = self.wrapped(draft.outputs[index].clone(), &others);
            }
            V::Unwrap => self.unwrap(draft),
            V::DistinctAggregate => self.toggle_distinct_aggregate(draft),
            V::Collate => {
                let Some(text) = self.term_where(&draft.outputs, |it| it.ty().is_text() && !it.expr.has_aggregate())
                else {
                    return;
                };
                let collated = self.collated(text.clone());
                let terms = draft.outputs.iter_mut().chain(draft.keys.iter_mut().flatten());
                terms.filter(|term| **term == text).for_each(|term| *term = collated.clone());
            }
            V::DropKey => self.drop_key(draft),
            V::AddKey => {
                let key = self.term(&scope);
                draft.keys.get_or_insert_default().push(key.clone());
                draft.output(key);
            }
            V::AlterAggregate => self.alter_aggregate(draft, &scope),
            V::Regroup => {
                let all_columns = std::mem::replace(&mut draft.columns, scope);
                (draft.outputs, draft.distinct) = (Vec::new(), false);
                let has_keys = self.choices.percent(65);
                self.group(draft, has_keys, Reach::Anything);
                draft.columns = all_columns;
            }
            V::Ungroup => {
                let keys = draft.keys.take().filter(|keys| !keys.is_empty());
                (draft.outputs, draft.having) = (keys.unwrap_or_else(|| vec![self.term(&scope)]), None);
                draft.distinct = self.choices.percent(50);
            }
            V::Having => {
                draft.having = (draft.having.is_none() || self.choices.percent(50)).then(|| self.having(draft))
            }
            V::Distinct => draft.distinct = !draft.distinct,
            variation @ (V::JoinKind | V::MoveCondition | V::SwapTables) => self.alter_join(draft, variation),
            V::JoinMore => self.join_more(draft, &scope),
            V::Sort => self.sort(draft),
        }
        // MySQL's family does not match a computed key in HAVING, and says that its column is unknown.
        if let Some(keys) = &draft.keys {
            let columns: Vec<Term> = keys.iter().filter(|key| key.expr.as_column().is_some()).cloned().collect();
            draft.having.take_if(|having| reads_ungrouped(having, &columns));
        }
    }

    /// Moves a bound, or changes how it is compared with.
    fn alter_condition(&mut self, draft: &mut Draft) {
        let columns = draft.columns.clone();
        let conditions = draft.filters.iter_mut().chain(&mut draft.having).chain(draft.from.conditions_mut());
        let Some(condition) = self.choices.pick(conditions) else { return };
        condition.walk_mut(&mut |expr| match &mut expr.kind {
            ExprKind::Binary(left, op, right) if op.is_comparison() && self.choices.percent(70) => {
                let column = columns.iter().find(|column| column.expr == **left);
                match column.filter(|_| right.as_literal().is_some() && self.choices.percent(60)) {
                    Some(column) => **right = self.bound(column.domain),
                    None if *op == BinaryOp::Equal && self.choices.percent(30) => *op = BinaryOp::NotDistinct,
                    None => *op = self.comparison(),
                }
            }
            ExprKind::InList(_, list) if list.len() > 1 => _ = list.pop(),
            ExprKind::Binary(_, op @ BinaryOp::Or, _) if self.choices.percent(50) => *op = BinaryOp::And,
            _ => {}
        });
    }

    /// Asks of a column what the view keeps only an expression of: filters on it, or computes something else from it.
    fn unwrap(&mut self, draft: &mut Draft) {
        let stored = stored_terms(draft);
        let Some(computed) = self.term_where(&stored, |term| term.expr.as_column().is_none()) else { return };
        let Some(column) = self.term_where(&draft.columns, |it| computed.expr.children().contains(&&it.expr)) else {
            return;
        };
        let scope = std::slice::from_ref(&column);
        if self.choices.percent(50) {
            return draft.filters.push(self.predicate(scope));
        }
        let other = self.wrapped(column.clone(), scope);
        let terms = draft.outputs.iter_mut().chain(draft.keys.iter_mut().flatten());
        terms.filter(|term| **term == computed).for_each(|term| *term = other.clone());
        if let Some(keys) = &draft.keys {
            draft.outputs.retain(|output| !reads_ungrouped(&output.expr, keys));
        }
        if draft.outputs.is_empty() {
            draft.outputs.push(Term::new(Expr::count_rows(), Type::BIGINT));
        }
    }

    fn toggle_distinct_aggregate(&mut self, draft: &mut Draft) {
        let calls = draft.outputs.iter_mut().filter_map(|output| match &mut output.expr.kind {
            ExprKind::Aggregate(call) if may_be_distinct(call) => Some(call),
            _ => None,
        });
        self.choices.pick(calls).into_iter().for_each(|call| call.distinct = !call.distinct);
    }

    /// A roll-up: to coarser groups, to an expression of a key, or to no groups at all.
    fn drop_key(&mut self, draft: &mut Draft) {
        let Some(keys) = draft.keys.as_mut().filter(|keys| !keys.is_empty()) else { return };
        let dropped = keys.remove(self.choices.below(keys.len()));
        let coarser = self.choices.percent(25).then(|| self.wrapped(dropped.clone(), std::slice::from_ref(&dropped)));
        keys.extend(coarser.clone());
        draft.outputs.retain(|output| !reads_ungrouped(&output.expr, keys));
        draft.outputs.extend(coarser);
        if !draft.outputs.iter().any(|output| output.expr.has_aggregate()) {
            draft.outputs.push(Term::new(Expr::count_rows(), Type::BIGINT));
        }
    }

    /// Another aggregate of what the view has aggregated, or of its keys.
    fn alter_aggregate(&mut self, draft: &mut Draft, keys: &[Term]) {
        let mut arguments = Vec::new();
        for output in &draft.outputs {
            output.expr.walk(&mut |expr| {
                if let ExprKind::Aggregate(call) = &expr.kind {
                    arguments
                        .extend(draft.columns.iter().filter(|column| call.arguments.contains(&column.expr)).cloned());
                }
            });
        }
        let scope = if arguments.is_empty() || self.choices.percent(35) { keys } else { &arguments };
        let mut aggregate = self.aggregate(scope, false);
        if let ExprKind::Aggregate(call) = &mut aggregate.expr.kind {
            call.distinct |= may_be_distinct(call) && self.choices.percent(20);
        }
        if self.choices.percent(50) {
            draft.outputs.retain(|output| !output.expr.has_aggregate());
        }
        draft.outputs.push(aggregate);
    }

    fn alter_join(&mut self, draft: &mut Draft, variation: Variation) {
        let From::Join(join) = &mut draft.from else { return };
        match variation {
            Variation::JoinKind if join.kind != JoinKind::Inner && self.choices.percent(55) => {
                join.kind = JoinKind::Inner
            }
            Variation::JoinKind => join.kind = self.outer_join(Reach::Anything),
            Variation::SwapTables => std::mem::swap(&mut join.left, &mut join.right),
            // ON and WHERE are the same only for an inner join.
            _ if !draft.filters.is_empty() && self.choices.percent(50) => {
                join.on = Expr::all(join.on.take().into_iter().chain(draft.filters.pop()));
            }
            _ => {
                let mut terms: Vec<Expr> = join.on.iter().flat_map(Expr::conjuncts).cloned().collect();
                match terms.len() {
                    0 | 1 => terms.push(self.predicate(&draft.columns)),
                    _ => draft.filters.extend(terms.pop()),
                }
                join.on = Expr::all(terms);
            }
        }
    }

    /// Puts the view's tables inside a larger join.
    fn join_more(&mut self, draft: &mut Draft, scope: &[Term]) {
        if draft.from.sources().len() >= 4 {
            return;
        }
        let table = self.tables[self.choices.below(self.tables.len())].clone();
        let alias: mvcheck_sql::Name = format!("j{}", draft.from.sources().len()).into();
        let (columns, added) = (columns_of(&table, Some(alias.clone())), From::table(table.name, Some(alias)));
        let on = Some(self.join_condition(scope, &columns));
        let kind = if self.choices.percent(50) { JoinKind::Inner } else { self.outer_join(Reach::Anything) };
        let own = draft.from.clone();
        draft.from = if self.choices.percent(70) { own.join(kind, added, on) } else { added.join(kind, own, on) };
        let extra = self.term(&columns);
        match &mut draft.keys {
            Some(_) if self.choices.percent(40) => draft.outputs.push(self.aggregate(&columns, false)),
            Some(_) if self.choices.percent(50) => {}
            Some(keys) => {
                keys.push(extra.clone());
                draft.outputs.push(extra);
            }
            None => draft.outputs.push(extra),
        }
        draft.columns.extend(columns);
    }
}

/// The outputs that a filter or a key could be computed from.
fn stored_terms(draft: &Draft) -> Vec<Term> {
    let is_scalar =
        |term: &&Term| !term.expr.has_aggregate() && !term.expr.has_window() && term.expr.as_literal().is_none();
    draft.outputs.iter().filter(is_scalar).cloned().collect()
}

fn may_be_distinct(call: &Aggregate) -> bool {
    use AggregateFunction::{Avg, Count, Sum};
    matches!(call.function, Count | Sum | Avg) && !call.arguments.is_empty()
}

fn reads_ungrouped(expr: &Expr, keys: &[Term]) -> bool {
    match &expr.kind {
        _ if keys.iter().any(|key| key.expr == *expr) => false,
        ExprKind::Aggregate(_) => false,
        ExprKind::Column(_) => true,
        _ => expr.children().into_iter().any(|child| reads_ungrouped(child, keys)),
    }
}

//! Small changes to a query. Some keep it answerable from its view, and some do not.

use mvcheck_sql::ast::{Aggregate, AggregateFunction, BinaryOp, Expr, ExprKind, From, JoinKind};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Name, Type};

use super::select::QueryClass;
use super::spec::{QuerySpec, columns_of};
use super::term::Term;
use crate::generate::Generator;

#[derive(Clone, Copy)]
enum Variation {
    AddFilter,
    DropFilter,
    AlterCondition,
    DropOutput,
    AddOutput,
    WrapOutput,
    UseBaseColumn,
    Collate,
    DropKey,
    AddKey,
    FixKey,
    AlterAggregate,
    DistinctAggregate,
    Regroup,
    Ungroup,
    Having,
    Distinct,
    JoinKind,
    MoveCondition,
    JoinMore,
    JoinLess,
    SwapTables,
    Sort,
    Trap,
}

impl Generator<'_> {
    /// A branch of a union must keep its columns.
    pub fn vary(&mut self, spec: &mut QuerySpec, is_alone: bool) {
        use Variation as V;
        let is_aggregate = spec.keys.is_some();
        let is_join = matches!(spec.from, From::Join(_));
        let when = |condition: bool, weight: usize| if condition { weight } else { 0 };
        let has_text = self.admits(Construct::Collate) && spec.outputs.iter().any(|output| output.ty().is_text());
        let stored = stored_terms(spec);
        let is_computed = stored.iter().any(|term| term.expr.as_column().is_none());
        // A rewriter must account for what the view did to its rows, so variations that undo that have more weight.
        let weights = [
            (10, V::AddFilter),
            (when(!spec.filters.is_empty(), 3), V::DropFilter),
            (when(!spec.filters.is_empty() || is_join || spec.having.is_some(), 6), V::AlterCondition),
            (when(is_alone, 6), V::DropOutput),
            (when(is_alone, 3), V::AddOutput),
            (when(is_alone, 5), V::WrapOutput),
            (when(is_alone && is_computed, 12), V::UseBaseColumn),
            (when(is_alone && has_text, 3), V::Collate),
            (when(is_alone && is_aggregate, 7), V::DropKey),
            (when(is_alone && is_aggregate, 2), V::AddKey),
            (when(is_alone, 3), V::FixKey),
            (when(is_alone && is_aggregate, 7), V::AlterAggregate),
            (when(is_aggregate, 5), V::DistinctAggregate),
            (when(is_alone && !is_aggregate, 8), V::Regroup),
            (when(is_alone && is_aggregate, 2), V::Ungroup),
            (when(is_aggregate, 4) + when(spec.having.is_some(), 12), V::Having),
            (4 + when(spec.distinct, 12), V::Distinct),
            (when(is_join, 6), V::JoinKind),
            (when(is_join, 4), V::MoveCondition),
            (when(is_alone, 6), V::JoinMore),
            (when(is_alone && is_join, 6), V::JoinLess),
            (when(is_join, 2), V::SwapTables),
            (when(is_alone, 3), V::Sort),
            (when(is_alone, 24), V::Trap),
        ];
        // Most variations use only the view's outputs, or no engine would try to use the view.
        let scope = if stored.is_empty() || self.choices.percent(12) { spec.columns.clone() } else { stored };
        match self.choices.weighted(&weights).unwrap_or(V::AddFilter) {
            V::AddFilter if self.sometimes(Construct::Subquery, 20) => {
                spec.filters.push(self.subquery_predicate(&scope))
            }
            V::AddFilter => spec.filters.push(self.predicate(&scope)),
            V::DropFilter => _ = spec.filters.remove(self.choices.below(spec.filters.len())),
            V::AlterCondition => self.alter_condition(spec),
            V::DropOutput => {
                for _ in 0..self.choices.below(spec.outputs.len()) {
                    spec.outputs.remove(self.choices.below(spec.outputs.len()));
                }
            }
            V::AddOutput if self.choices.percent(40) => spec.outputs.push(self.literal_term()),
            V::AddOutput if is_aggregate => spec.outputs.push(self.aggregate(&scope, false)),
            V::AddOutput if self.sometimes(Construct::Window, 50) => {
                spec.outputs.push(self.window(&scope, &spec.identity))
            }
            V::AddOutput => spec.outputs.push(self.term(&scope)),
            V::WrapOutput => {
                let index = self.choices.below(spec.outputs.len());
                let others = if is_aggregate { spec.results() } else { scope };
                spec.outputs[index] = self.wrapped(spec.outputs[index].clone(), &others);
            }
            V::UseBaseColumn => self.use_base_column(spec),
            V::DistinctAggregate => self.toggle_distinct_aggregate(spec),
            V::Collate => {
                let Some(text) = self.term_where(&spec.outputs, |it| it.ty().is_text() && !it.expr.has_aggregate())
                else {
                    return;
                };
                let collated = self.collated(text.clone());
                let terms = spec.outputs.iter_mut().chain(spec.keys.iter_mut().flatten());
                for term in terms.filter(|term| **term == text) {
                    *term = collated.clone();
                }
            }
            V::DropKey => self.drop_key(spec),
            V::AddKey => {
                let key = self.term(&scope);
                spec.keys.get_or_insert_default().push(key.clone());
                spec.output(key);
            }
            V::FixKey => self.fix_key(spec, scope),
            V::AlterAggregate => self.alter_aggregate(spec, &scope),
            V::Regroup => self.regroup(spec, scope),
            V::Ungroup => {
                let keys = spec.keys.take().filter(|keys| !keys.is_empty());
                spec.outputs = keys.unwrap_or_else(|| vec![self.term(&scope)]);
                spec.having = None;
                spec.distinct = self.choices.percent(50);
            }
            V::Having => spec.having = (spec.having.is_none() || self.choices.percent(50)).then(|| self.having(spec)),
            V::Distinct => spec.distinct = !spec.distinct,
            variation @ (V::JoinKind | V::MoveCondition | V::SwapTables) => self.alter_join(spec, variation),
            V::JoinMore => self.join_more(spec, &scope),
            V::JoinLess => join_less(spec),
            V::Sort => self.sort(spec),
            V::Trap => self.set_trap(spec, scope),
        }
        // MySQL's family does not match a computed key in HAVING, and says that its column is unknown.
        if let Some(keys) = &spec.keys {
            let columns: Vec<Term> = keys.iter().filter(|key| key.expr.as_column().is_some()).cloned().collect();
            spec.having.take_if(|having| reads_ungrouped(having, &columns));
        }
    }

    pub(super) fn regroup(&mut self, spec: &mut QuerySpec, scope: Vec<Term>) {
        let all_columns = std::mem::replace(&mut spec.columns, scope);
        spec.outputs = Vec::new();
        spec.distinct = false;
        let has_keys = self.choices.percent(65);
        self.group(spec, has_keys, QueryClass::Any);
        spec.columns = all_columns;
    }

    /// Groups by a column that the view lacks, and sets it equal to a constant. A planner may then drop the key.
    fn fix_key(&mut self, spec: &mut QuerySpec, scope: Vec<Term>) {
        let Some(key) = self.term_where(&spec.columns, |column| !spec.outputs.contains(column)) else { return };
        if spec.keys.is_none() {
            self.regroup(spec, scope);
        }
        spec.filters.push(key.expr.clone().binary(BinaryOp::Equal, self.constant(key.domain)));
        spec.keys.get_or_insert_default().push(key.clone());
        spec.output(key);
    }

    /// Moves a bound, or changes how it is compared with.
    fn alter_condition(&mut self, spec: &mut QuerySpec) {
        let columns = spec.columns.clone();
        let conditions = spec.filters.iter_mut().chain(&mut spec.having).chain(spec.from.conditions_mut());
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

    /// Where the view stores only an expression of a column, filters on the column or computes something else from it.
    fn use_base_column(&mut self, spec: &mut QuerySpec) {
        let stored = stored_terms(spec);
        let Some(computed) = self.term_where(&stored, |term| term.expr.as_column().is_none()) else { return };
        let Some(column) = self.term_where(&spec.columns, |it| computed.expr.children().contains(&&it.expr)) else {
            return;
        };
        let scope = std::slice::from_ref(&column);
        if self.choices.percent(50) {
            return spec.filters.push(self.predicate(scope));
        }
        let other = self.wrapped(column.clone(), scope);
        let terms = spec.outputs.iter_mut().chain(spec.keys.iter_mut().flatten());
        for term in terms.filter(|term| **term == computed) {
            *term = other.clone();
        }
        if let Some(keys) = &spec.keys {
            spec.outputs.retain(|output| !reads_ungrouped(&output.expr, keys));
        }
        if spec.outputs.is_empty() {
            spec.outputs.push(Term::new(Expr::count_rows(), Type::BIGINT));
        }
    }

    fn toggle_distinct_aggregate(&mut self, spec: &mut QuerySpec) {
        let calls = spec.outputs.iter_mut().filter_map(|output| match &mut output.expr.kind {
            ExprKind::Aggregate(call) if may_be_distinct(call) => Some(call),
            _ => None,
        });
        if let Some(call) = self.choices.pick(calls) {
            call.distinct = !call.distinct;
        }
    }

    /// A roll-up: to coarser groups, to an expression of a key, or to no groups at all.
    fn drop_key(&mut self, spec: &mut QuerySpec) {
        let Some(keys) = spec.keys.as_mut().filter(|keys| !keys.is_empty()) else { return };
        let dropped = keys.remove(self.choices.below(keys.len()));
        let coarser = self.choices.percent(25).then(|| self.wrapped(dropped.clone(), std::slice::from_ref(&dropped)));
        keys.extend(coarser.clone());
        spec.outputs.retain(|output| !reads_ungrouped(&output.expr, keys));
        spec.outputs.extend(coarser);
        if !spec.outputs.iter().any(|output| output.expr.has_aggregate()) {
            spec.outputs.push(Term::new(Expr::count_rows(), Type::BIGINT));
        }
    }

    /// Another aggregate of what the view has aggregated, or of its keys.
    fn alter_aggregate(&mut self, spec: &mut QuerySpec, keys: &[Term]) {
        let mut arguments = Vec::new();
        for output in &spec.outputs {
            output.expr.walk(&mut |expr| {
                if let ExprKind::Aggregate(call) = &expr.kind {
                    arguments
                        .extend(spec.columns.iter().filter(|column| call.arguments.contains(&column.expr)).cloned());
                }
            });
        }
        let scope = if arguments.is_empty() || self.choices.percent(35) { keys } else { &arguments };
        let mut aggregate = self.aggregate(scope, false);
        if let ExprKind::Aggregate(call) = &mut aggregate.expr.kind {
            call.distinct |= may_be_distinct(call) && self.choices.percent(20);
        }
        if self.choices.percent(50) {
            spec.outputs.retain(|output| !output.expr.has_aggregate());
        }
        spec.outputs.push(aggregate);
    }

    fn alter_join(&mut self, spec: &mut QuerySpec, variation: Variation) {
        let From::Join(join) = &mut spec.from else { return };
        match variation {
            Variation::JoinKind if join.kind != JoinKind::Inner && self.choices.percent(55) => {
                join.kind = JoinKind::Inner
            }
            Variation::JoinKind => join.kind = self.outer_join(QueryClass::Any),
            Variation::SwapTables => std::mem::swap(&mut join.left, &mut join.right),
            // ON and WHERE are the same only for an inner join.
            _ if !spec.filters.is_empty() && self.choices.percent(50) => {
                join.on = Expr::all(join.on.take().into_iter().chain(spec.filters.pop()));
            }
            _ => {
                let mut terms: Vec<Expr> = join.on.iter().flat_map(Expr::conjuncts).cloned().collect();
                match terms.len() {
                    0 | 1 => terms.push(self.predicate(&spec.columns)),
                    _ => spec.filters.extend(terms.pop()),
                }
                join.on = Expr::all(terms);
            }
        }
    }

    /// Puts the view's tables inside a larger join.
    fn join_more(&mut self, spec: &mut QuerySpec, scope: &[Term]) {
        if spec.from.sources().len() >= 4 {
            return;
        }
        let table = self.tables[self.choices.below(self.tables.len())].clone();
        let alias: Name = format!("j{}", spec.from.sources().len()).into();
        let columns = columns_of(&table, Some(alias.clone()));
        let added = From::table(table.name, Some(alias));
        let on = Some(self.join_condition(scope, &columns));
        let kind = if self.choices.percent(50) { JoinKind::Inner } else { self.outer_join(QueryClass::Any) };
        let own = spec.from.clone();
        spec.from = if self.choices.percent(70) { own.join(kind, added, on) } else { added.join(kind, own, on) };
        let extra = self.term(&columns);
        match &mut spec.keys {
            Some(_) if self.choices.percent(40) => spec.outputs.push(self.aggregate(&columns, false)),
            Some(_) if self.choices.percent(50) => {}
            Some(keys) => {
                keys.push(extra.clone());
                spec.outputs.push(extra);
            }
            None => spec.outputs.push(extra),
        }
        spec.columns.extend(columns);
    }
}

/// Leaves out the last table, whose join may have dropped rows or repeated them.
fn join_less(spec: &mut QuerySpec) {
    let From::Join(join) = spec.from.clone() else { return };
    let labels: Vec<Name> = join.right.sources().iter().filter_map(|source| source.label().cloned()).collect();
    let is_of_it =
        |part: &Expr| part.as_column().and_then(|it| it.table.as_ref()).is_some_and(|it| labels.contains(it));
    let stays = |expr: &Expr| !expr.has_subquery() && !expr.any(&is_of_it);
    if spec.outputs.iter().any(|output| stays(&output.expr)) {
        spec.from = join.left;
        for terms in [&mut spec.columns, &mut spec.identity, &mut spec.outputs].into_iter().chain(&mut spec.keys) {
            terms.retain(|term| stays(&term.expr));
        }
        spec.filters.retain(stays);
        spec.having.take_if(|having| !stays(having));
    }
}

/// The outputs that a filter or a key could be computed from.
fn stored_terms(spec: &QuerySpec) -> Vec<Term> {
    let is_scalar =
        |term: &&Term| !term.expr.has_aggregate() && !term.expr.has_window() && term.expr.as_literal().is_none();
    spec.outputs.iter().filter(is_scalar).cloned().collect()
}

fn may_be_distinct(call: &Aggregate) -> bool {
    use AggregateFunction::{Avg, Count, Sum};
    matches!(call.function, Count | Sum | Avg) && !call.arguments.is_empty()
}

pub(super) fn reads_ungrouped(expr: &Expr, keys: &[Term]) -> bool {
    match &expr.kind {
        _ if keys.iter().any(|key| key.expr == *expr) => false,
        ExprKind::Aggregate(_) => false,
        ExprKind::Column(_) => true,
        _ => expr.children().into_iter().any(|child| reads_ungrouped(child, keys)),
    }
}

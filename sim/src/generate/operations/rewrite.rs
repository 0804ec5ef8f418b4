//! Rewrite queries: a view's own query with up to three small changes. Rewritten or not, each must give the same rows
//! as the base tables.

use mvcheck_sql::ast::{
    Expr, From, Item, JoinKind, Maintenance, Query, Relation, Select, SessionSetting, SetOp, Source, Statement,
};
use mvcheck_sql::profile::{Construct, Place};

use crate::generate::query::spec::{QuerySpec, output_name, union_of};
use crate::generate::query::term::Term;
use crate::generate::views::view::GeneratedView;
use crate::generate::{Generator, MAIN};

/// How many queries are drawn in search of one that the engine does not decline.
const DRAWS_MAX: usize = 8;
const FEW_QUERIES: usize = 4;
const MANY_QUERIES: usize = 80;

impl Generator<'_> {
    pub(crate) fn switch_rewrite_on(&mut self) {
        if self.uses(Construct::Rewrite) {
            self.run(Statement::Set(SessionSetting::Rewrite(true)));
            if self.profile.rewrite.tolerates_stale
                && (!self.uses(Construct::RealTime) || self.choices.percent(if self.has_slow_ddl() { 85 } else { 65 }))
            {
                self.tolerates_stale = self.run(Statement::Set(SessionSetting::StaleTolerated(true)));
            }
        }
    }

    /// How many queries a new view gets. One that was slow to make gets many, if the engine is likely to use it.
    pub(crate) fn first_queries(&self, view: usize) -> usize {
        let view = &self.views[view].def;
        let is_too_stale = self.profile.rewrite.tolerates_stale && !self.tolerates_stale && !view.real_time;
        if !self.has_slow_ddl() || is_too_stale {
            return FEW_QUERIES;
        }
        let percent = self.options.experience.as_ref().map_or(100, |it| it.chance_of_use(&view.query));
        FEW_QUERIES + MANY_QUERIES * percent / 100
    }

    pub(crate) fn any_rewrite_query(&mut self) {
        if let Some(view) = self.any_view() {
            self.rewrite_query(view);
        }
    }

    pub(crate) fn rewrite_query(&mut self, view: usize) {
        let view = self.views[view].clone();
        let is_open = self.uses(Construct::Rewrite) && (view.def.rewrite || self.profile.rewrite.every_view);
        if !is_open && view.maintenance != Maintenance::Projection {
            return;
        }
        if view.branches.is_empty() {
            // For a user's view, only its own query is known to be valid.
            self.emit(MAIN, Statement::Select(view.def.query));
            return;
        }
        // What the engine declines is still asked now and then, in case it no longer does.
        let is_free = self.choices.percent(8);
        let draw = |generator: &mut Self| {
            (0..DRAWS_MAX)
                .find_map(|_| Some(generator.varied_query(&view)).filter(|it| is_free || !generator.is_declined(it)))
        };
        if let Some(query) = self.most_promising(draw, |_, experience, query| experience.chance_of_rewrite(query)) {
            self.emit(MAIN, Statement::Select(query));
        }
    }

    pub(crate) fn is_declined(&self, query: &Query) -> bool {
        let constructs = Construct::of_query(query);
        self.profile.rewrite.declines.iter().any(|declined| declined.is_in(Place::Query, &constructs))
    }

    fn varied_query(&mut self, view: &GeneratedView) -> Query {
        let mut branches = view.branches.clone();
        let mut op = view.set_op;
        if !branches[0].known_queries.is_empty() && self.choices.percent(40) {
            branches = Vec::from_iter(self.choices.pick(&view.branches[0].known_queries).cloned());
        }
        if branches.len() > 1 && self.choices.percent(60) {
            match self.choices.below(3) {
                0 => op = if op == SetOp::Union { SetOp::UnionAll } else { SetOp::Union },
                1 => branches.reverse(),
                _ => _ = branches.remove(self.choices.below(2)),
            }
        }
        let varied = self.choices.below(branches.len());
        let is_alone = branches.len() == 1;
        // An engine that declines much seldom follows a query through more than one change.
        let counts =
            if self.profile.rewrite.declines.is_empty() { [0, 1, 1, 1, 2, 2, 2, 3] } else { [1, 1, 1, 1, 1, 1, 2, 2] };
        for _ in 0..self.choices.one_of(counts) {
            self.vary(&mut branches[varied], is_alone);
        }
        let mut query = union_of(&branches, op);
        if self.admits(Construct::PartitionSelection) && self.sometimes(Construct::Partitions, 20) {
            self.select_partition(&mut query);
        }
        if self.choices.percent(if self.is_declined(&query) { 90 } else { 40 }) {
            query = self.without_table_alias(query);
        }
        self.respell(&mut query);
        if self.choices.percent(if self.profile.rewrite.declines.is_empty() { 12 } else { 4 }) {
            query = self.select_from_derived(query, &branches[0]);
        } else if is_alone && self.admits(Construct::NonEquiJoin) && self.choices.percent(3) {
            query = self.side_by_side(&view.branches[0]);
        }
        query
    }

    /// A view of the whole table cannot simply stand for one partition. The last is one that no DDL drops.
    fn select_partition(&mut self, query: &mut Query) {
        let sources = query.first_select_mut().from.iter_mut().flat_map(From::sources_mut);
        if let Some(Source { relation: Relation::Named(read), .. }) = self.choices.pick(sources) {
            let partitioning =
                self.tables.iter().find(|table| table.name == read.name).and_then(|table| table.partitioning.as_ref());
            read.partitions.extend(partitioning.and_then(|it| it.names().pop()));
        }
    }

    /// Two totals in one query. The view may answer one and not the other, as when some partitions are stale.
    fn side_by_side(&mut self, spec: &QuerySpec) -> Query {
        let [left, right] = ["l", "r"].map(|alias| {
            let mut part = QuerySpec { order: Vec::new(), limit: None, ..spec.clone() };
            let keys = part.keys.clone().filter(|keys| !keys.is_empty()).unwrap_or_else(|| part.columns.clone());
            part.filters.push(self.predicate(&keys));
            self.total(&mut part, keys);
            From::derived(self.without_table_alias(part.query()), alias.into())
        });
        let items = ["l", "r"].map(|alias| Expr::qualified(alias, output_name(0))).into_iter().enumerate();
        let items = items.map(|(index, expr)| Item::Expr { expr, alias: Some(output_name(index)) }).collect();
        Select { items, from: Some(left.join(JoinKind::Inner, right, None)), ..Select::default() }.into()
    }

    /// A query that has this one as its derived table.
    fn select_from_derived(&mut self, inner: Query, like: &QuerySpec) -> Query {
        let column = |(index, term): (usize, &Term)| Term::new(Expr::qualified("sub", output_name(index)), term.domain);
        let columns: Vec<Term> = like.outputs.iter().enumerate().map(column).collect();
        let mut outer = QuerySpec::over(From::derived(inner, "sub".into()), columns.clone());
        outer.outputs = columns;
        self.vary(&mut outer, true);
        outer.query()
    }
}

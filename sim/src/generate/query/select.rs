//! Builds a random SELECT: joins, filters, a projection or groups, and a sort.

use mvcheck_sql::ast::{AggregateFunction, BinaryOp, Expr, ExprKind, From, JoinKind, Select};
use mvcheck_sql::profile::{Construct, ViewKind};
use mvcheck_sql::{Name, Type};

use super::spec::{QuerySpec, columns_of};
use super::term::Term;
use crate::generate::Generator;
use crate::generate::table::GeneratedTable;
use crate::generate::value::Domain;

/// Which queries may be generated, by how a view over them can be refreshed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryClass {
    /// Only what a log can maintain by addition, with the keys and counts that this needs in the select list.
    WithSupport,
    /// Also MIN, MAX and DISTINCT, and with no such extras.
    Incremental,
    Any,
}

/// Whether a query must have groups.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GroupDemand {
    Optional,
    /// With keys or without.
    Any,
    ByKeys,
    /// By a bucket of its first source's time column, and perhaps by more.
    ByTime,
}

impl Generator<'_> {
    /// A query over these tables or views.
    pub fn query_spec(&mut self, sources: &[GeneratedTable], class: QueryClass) -> QuerySpec {
        self.grouped_query_spec(sources, class, GroupDemand::Optional)
    }

    pub fn grouped_query_spec(
        &mut self,
        sources: &[GeneratedTable],
        class: QueryClass,
        grouping: GroupDemand,
    ) -> QuerySpec {
        let is_grouped = grouping == GroupDemand::ByKeys || self.sometimes(Construct::GroupBy, 50);
        let is_aggregate =
            is_grouped || grouping != GroupDemand::Optional || self.sometimes(Construct::ScalarAggregate, 25);
        let may_pad = class != QueryClass::WithSupport || !is_aggregate;
        let mut spec = self.joined(sources, may_pad, class);

        // OceanBase refuses a WHERE on the padded side.
        let first = spec.columns.iter().take(sources[0].columns.len()).cloned().collect::<Vec<_>>();
        let filterable =
            if class == QueryClass::WithSupport && spec.has_outer_join() { first } else { spec.columns.clone() };
        while spec.filters.len() < 2 && self.sometimes(Construct::Filter, 35) {
            spec.filters.push(self.predicate(&filterable));
        }
        while class == QueryClass::Any && spec.filters.len() < 3 && self.sometimes(Construct::Subquery, 35) {
            spec.filters.push(self.subquery_predicate(&spec.columns));
        }

        if grouping == GroupDemand::ByTime {
            let bucket = self.time_bucket(&sources[0], &spec.columns);
            spec.outputs.extend(bucket);
        }
        if is_aggregate {
            self.group(&mut spec, is_grouped, class);
        } else {
            self.project(&mut spec, class);
        }
        if self.sometimes(Construct::Constant, 30) {
            spec.outputs.push(self.literal_term());
        }
        if self.choices.percent(6) {
            spec.outputs.extend(self.term_where(&spec.outputs, |_| true));
        }
        if class == QueryClass::Any && self.sometimes(Construct::Limit, 40) {
            self.sort(&mut spec);
        }
        spec
    }

    /// Whether a view's query may be varied into others that the view can answer.
    fn is_for_rewrite(&self) -> bool {
        self.uses(Construct::Rewrite) || self.profile.views.values().any(|kind| kind.projection)
    }

    fn joined(&mut self, sources: &[GeneratedTable], may_pad: bool, class: QueryClass) -> QuerySpec {
        // A view's columns have the names of this query's outputs, which on some engines would hide them.
        let is_hidden = self.profile.lacks(Construct::AliasLikeColumn) && !self.is_table(&sources[0].name);
        let needs_alias = sources.len() > 1 || is_hidden || self.uses(Construct::Subquery) || self.is_for_rewrite();
        let mut spec =
            QuerySpec::over(From::table(sources[0].name.clone(), needs_alias.then(|| "x".into())), Vec::new());
        for (index, (table, alias)) in sources.iter().zip(["x", "y", "z"]).enumerate() {
            let columns = columns_of(table, needs_alias.then(|| alias.into()));
            if index > 0 {
                let kind = if may_pad && self.sometimes(Construct::OuterJoin, 60) {
                    self.outer_join(class)
                } else {
                    JoinKind::Inner
                };
                let on = self.join_condition(&spec.columns, &columns);
                spec.from = spec.from.join(kind, self.join_input(table, alias.into(), class), Some(on));
            }
            let keys = columns.iter().zip(&table.columns).filter(|(_, column)| table.is_key(column));
            spec.identity.extend(keys.map(|(term, _)| term.clone()));
            spec.columns.extend(columns);
        }
        spec
    }

    /// The table, or some of its rows as a derived table. On the padded side, that filter cannot move into WHERE.
    fn join_input(&mut self, table: &GeneratedTable, alias: Name, class: QueryClass) -> From {
        if class == QueryClass::WithSupport || !self.sometimes(Construct::DerivedTable, 50) {
            return From::table(table.name.clone(), Some(alias));
        }
        let columns = columns_of(table, None);
        let items = columns.iter().map(|it| it.expr.clone().into()).collect();
        let from = Some(From::table(table.name.clone(), None));
        From::derived(Select { items, from, filter: Some(self.predicate(&columns)), ..Select::default() }.into(), alias)
    }

    pub fn outer_join(&mut self, class: QueryClass) -> JoinKind {
        let rare = if class == QueryClass::Any { JoinKind::Full } else { JoinKind::Left };
        self.choices.one_of([JoinKind::Left, JoinKind::Left, JoinKind::Right, rare])
    }

    fn project(&mut self, spec: &mut QuerySpec, class: QueryClass) {
        spec.distinct = class != QueryClass::WithSupport && self.sometimes(Construct::Distinct, 35);
        if class == QueryClass::WithSupport || (!spec.distinct && self.choices.percent(30)) {
            spec.outputs = spec.identity.clone();
        }
        // A view that rewrite may use needs enough columns to answer other queries.
        let most = if self.is_for_rewrite() && !spec.distinct { 7 } else { 3 };
        for _ in 0..self.choices.between(1, most) {
            let term = self.term(&spec.columns);
            spec.output(term);
        }
        if class == QueryClass::Any && self.sometimes(Construct::Window, 50) {
            let window = self.window(&spec.columns, &spec.identity);
            spec.output(window);
        }
        spec.keeps_first = class == QueryClass::Any && self.sometimes(Construct::DistinctOn, 50);
    }

    pub fn group(&mut self, spec: &mut QuerySpec, has_keys: bool, class: QueryClass) {
        for _ in 0..if has_keys { self.choices.one_of([1, 1, 1, 2, 2, 3]) } else { 0 } {
            let unkeyed: Vec<Term> = spec.columns.iter().filter(|it| !spec.identity.contains(it)).cloned().collect();
            let scope = if self.choices.percent(85) && !unkeyed.is_empty() { unkeyed } else { spec.columns.clone() };
            // Real views group by a time bucket, not by a bare timestamp.
            let moment = self.term_where(&scope, |it| it.ty().is_temporal()).filter(|_| self.choices.percent(45));
            let key = match moment {
                Some(moment) => self.bucket(moment),
                None => self.term(&scope),
            };
            spec.output(key);
        }
        spec.keys = Some(spec.outputs.clone());
        spec.rollup = class == QueryClass::Any && self.sometimes(Construct::Rollup, 50);
        if class == QueryClass::Any && spec.outputs.len() > 1 && self.choices.percent(15) {
            spec.outputs.pop();
        }
        if class == QueryClass::WithSupport || self.choices.percent(40) {
            spec.output(Term::new(Expr::count_rows(), Type::BIGINT));
        }
        for _ in 0..self.choices.between(usize::from(spec.outputs.is_empty()), 2) {
            let aggregate = self.aggregate(&spec.columns, class == QueryClass::WithSupport);
            if class == QueryClass::WithSupport {
                for supporting in supporting_aggregates(&aggregate) {
                    spec.output(supporting);
                }
            }
            spec.output(aggregate);
        }
        let results = spec.results();
        if self.sometimes(Construct::Expression, 25)
            && let Some(result) = self.term_where(&results, |term| term.expr.has_aggregate())
        {
            let computed = self.wrapped(result, &results);
            spec.output(computed);
        }
        if class == QueryClass::Any && self.sometimes(Construct::Having, 50) {
            spec.having = Some(self.having(spec));
        }
    }

    pub fn having(&mut self, spec: &QuerySpec) -> Expr {
        let mut results = spec.results();
        results.push(Term::new(Expr::count_rows(), Type::BIGINT));
        self.predicate(&results)
    }

    pub fn sort(&mut self, spec: &mut QuerySpec) {
        let count = self.choices.between(0, spec.outputs.len().min(3));
        spec.order = (0..count).map(|_| (self.choices.below(spec.outputs.len()), self.choices.percent(40))).collect();
        spec.limit = (count == 0 || self.choices.percent(60)).then(|| self.choices.between(1, 4) as u64);
    }

    /// What this engine can be expected to maintain without recomputing.
    pub fn incremental_class(&mut self, kind: &ViewKind) -> QueryClass {
        let has_support = kind.support_columns && (self.has_slow_ddl() || self.choices.percent(30));
        if has_support { QueryClass::WithSupport } else { QueryClass::Incremental }
    }
}

/// The aggregates that OceanBase needs in the select list beside this one.
fn supporting_aggregates(aggregate: &Term) -> Vec<Term> {
    use AggregateFunction as A;
    let ExprKind::Aggregate(call) = &aggregate.expr.kind else { return Vec::new() };
    let Some(argument) = call.arguments.first() else { return Vec::new() };
    let opaque = Domain { ty: Type::Double, is_full_range: true };
    let count = Term::new(Expr::aggregate(A::Count, vec![argument.clone()]), Type::BIGINT);
    let sum = |of: Expr| Term::new(Expr::aggregate(A::Sum, vec![of]), opaque);
    match call.function {
        A::Count | A::Min | A::Max => Vec::new(),
        A::Sum => vec![count],
        A::Avg => vec![count, sum(argument.clone())],
        _ => vec![count, sum(argument.clone()), sum(argument.clone().binary(BinaryOp::Multiply, argument.clone()))],
    }
}

//! A SELECT in a form that is easy to build and to vary, since each expression still has its domain.

use mvcheck_sql::ast::{
    AggregateFunction, BinaryOp, Expr, ExprKind, From, Item, JoinKind, Limit, Query, Select, SortKey,
};
use mvcheck_sql::{Dialect, Name, Type};

use super::schema::Table;
use super::term::Term;
use super::{Generator, Trait};

#[derive(Clone, Debug)]
pub(super) struct Draft {
    pub from: From,
    /// Every column of every source.
    pub columns: Vec<Term>,
    /// The sources' keys.
    pub identity: Vec<Term>,
    pub filters: Vec<Expr>,
    /// `Some`, if perhaps empty, for an aggregate query.
    pub keys: Option<Vec<Term>>,
    pub outputs: Vec<Term>,
    pub having: Option<Expr>,
    pub distinct: bool,
    /// Outputs by position, and whether descending.
    pub order: Vec<(usize, bool)>,
    pub limit: Option<u64>,
}

/// How far a query may stray from what a log can maintain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// Only what OceanBase refreshes FAST, with the keys and counts that it wants selected.
    Strict,
    /// Also MIN, MAX and DISTINCT, and with no such extras.
    Incremental,
    Anything,
}

pub(super) fn columns_of(table: &Table, alias: Option<Name>) -> Vec<Term> {
    let expr =
        |name: &Name| alias.clone().map_or_else(|| Expr::column(name.clone()), |it| Expr::qualified(it, name.clone()));
    table.columns.iter().map(|column| Term::new(expr(&column.name), column.domain)).collect()
}

pub(super) fn output_name(index: usize) -> Name {
    format!("c{index}").into()
}

impl Draft {
    /// It selects nothing yet.
    pub fn over(from: From, columns: Vec<Term>) -> Self {
        let (identity, filters, outputs, order) = Default::default();
        Self {
            from,
            columns,
            identity,
            filters,
            keys: None,
            outputs,
            having: None,
            distinct: false,
            order,
            limit: None,
        }
    }

    pub fn query(&self) -> Query {
        let item =
            |(index, term): (usize, &Term)| Item::Expr { expr: term.expr.clone(), alias: Some(output_name(index)) };
        let select = Select {
            hint: None,
            distinct: self.distinct,
            items: self.outputs.iter().enumerate().map(item).collect(),
            from: Some(self.from.clone()),
            filter: Expr::all(self.filters.iter().cloned()),
            group_by: self.keys.iter().flatten().map(|key| key.expr.clone()).collect(),
            having: self.having.clone(),
        };
        let key = |(index, descending): &(usize, bool)| SortKey {
            descending: *descending,
            ..Expr::column(output_name(*index)).into()
        };
        let order_by = self.order.iter().filter(|(index, _)| *index < self.outputs.len()).map(key).collect();
        Query { order_by, limit: self.limit.map(|count| Limit { count, offset: 0 }), ..select.into() }
    }

    pub fn has_outer_join(&self) -> bool {
        self.from.joins().iter().any(|join| join.kind != JoinKind::Inner)
    }

    pub fn output(&mut self, term: Term) {
        if !self.outputs.iter().any(|output| output.expr == term.expr) {
            self.outputs.push(term);
        }
    }

    /// The terms that a HAVING, or an expression in the select list, may use.
    pub fn results(&self) -> Vec<Term> {
        let aggregates = self.outputs.iter().filter(|output| matches!(output.expr.kind, ExprKind::Aggregate(_)));
        let keys = self.keys.iter().flatten().filter(|key| key.expr.as_column().is_some());
        if self.keys.is_some() { keys.chain(aggregates).cloned().collect() } else { self.columns.clone() }
    }
}

impl Generator<'_> {
    /// A query over these tables or views.
    pub(super) fn draft(&mut self, sources: &[Table], reach: Reach) -> Draft {
        let is_grouped = self.sometimes(Trait::Groups, 50);
        let is_aggregate = is_grouped || self.sometimes(Trait::ScalarAggregates, 25);
        let may_pad = reach != Reach::Strict || !is_aggregate;
        let mut draft = self.joined(sources, may_pad, reach);

        // OceanBase refuses a WHERE on the padded side.
        let first = draft.columns.iter().take(sources[0].columns.len()).cloned().collect::<Vec<_>>();
        let filterable = if reach == Reach::Strict && draft.has_outer_join() { first } else { draft.columns.clone() };
        while draft.filters.len() < 2 && self.sometimes(Trait::Filters, 35) {
            draft.filters.push(self.predicate(&filterable));
        }
        if reach == Reach::Anything && self.sometimes(Trait::Subqueries, 35) {
            draft.filters.push(self.subquery_predicate(&draft.columns));
        }

        if is_aggregate {
            self.group(&mut draft, is_grouped, reach);
        } else {
            self.project(&mut draft, reach);
        }
        if self.sometimes(Trait::Constants, 30) {
            draft.outputs.push(self.literal_term());
        }
        if reach == Reach::Anything && self.sometimes(Trait::Limits, 40) {
            self.sort(&mut draft);
        }
        draft
    }

    fn joined(&mut self, sources: &[Table], may_pad: bool, reach: Reach) -> Draft {
        let needs_alias = sources.len() > 1 || self.uses(Trait::Subqueries) || self.uses(Trait::Rewrite);
        let mut draft = Draft::over(From::table(sources[0].name.clone(), needs_alias.then(|| "x".into())), Vec::new());
        for (index, (table, alias)) in sources.iter().zip(["x", "y", "z"]).enumerate() {
            let columns = columns_of(table, needs_alias.then(|| alias.into()));
            if index > 0 {
                let kind = if may_pad && self.sometimes(Trait::OuterJoins, 60) {
                    self.outer_join(reach)
                } else {
                    JoinKind::Inner
                };
                let on = self.join_condition(&draft.columns, &columns);
                draft.from = draft.from.join(kind, From::table(table.name.clone(), Some(alias.into())), Some(on));
            }
            let keys = columns.iter().zip(&table.columns).filter(|(_, column)| table.is_key(column));
            draft.identity.extend(keys.map(|(term, _)| term.clone()));
            draft.columns.extend(columns);
        }
        draft
    }

    pub(super) fn outer_join(&mut self, reach: Reach) -> JoinKind {
        let rare = if reach == Reach::Anything { JoinKind::Full } else { JoinKind::Left };
        self.choices.one_of([JoinKind::Left, JoinKind::Left, JoinKind::Right, rare])
    }

    fn project(&mut self, draft: &mut Draft, reach: Reach) {
        draft.distinct = reach != Reach::Strict && self.sometimes(Trait::Distinct, 35);
        if reach == Reach::Strict || (!draft.distinct && self.choices.percent(30)) {
            draft.outputs = draft.identity.clone();
        }
        // A view that rewrite may use needs enough columns to answer other queries.
        let most = if self.uses(Trait::Rewrite) && !draft.distinct { 7 } else { 3 };
        for _ in 0..self.choices.between(1, most) {
            let term = self.term(&draft.columns);
            draft.output(term);
        }
        if reach == Reach::Anything && self.sometimes(Trait::Windows, 50) {
            let window = self.window(&draft.columns, &draft.identity);
            draft.output(window);
        }
    }

    pub(super) fn group(&mut self, draft: &mut Draft, has_keys: bool, reach: Reach) {
        for _ in 0..if has_keys { self.choices.one_of([1, 1, 2]) } else { 0 } {
            let unkeyed: Vec<Term> = draft.columns.iter().filter(|it| !draft.identity.contains(it)).cloned().collect();
            let scope = if self.choices.percent(85) && !unkeyed.is_empty() { unkeyed } else { draft.columns.clone() };
            // Nobody groups by a bare timestamp.
            let moment = self.term_where(&scope, |it| it.ty().is_temporal()).filter(|_| self.choices.percent(45));
            let key = match moment {
                Some(moment) => self.bucket(moment),
                None => self.term(&scope),
            };
            draft.output(key);
        }
        draft.keys = Some(draft.outputs.clone());
        if reach == Reach::Anything && draft.outputs.len() > 1 && self.choices.percent(15) {
            draft.outputs.pop();
        }
        if reach == Reach::Strict || self.choices.percent(40) {
            draft.output(Term::new(Expr::count_rows(), Type::BIGINT));
        }
        for _ in 0..self.choices.between(usize::from(draft.outputs.is_empty()), 2) {
            let aggregate = self.aggregate(&draft.columns, reach == Reach::Strict);
            if reach == Reach::Strict {
                helpers(&aggregate).into_iter().for_each(|helper| draft.output(helper));
            }
            draft.output(aggregate);
        }
        let results = draft.results();
        if self.sometimes(Trait::Expressions, 25)
            && let Some(result) = self.term_where(&results, |term| term.expr.has_aggregate())
        {
            let computed = self.wrapped(result, &results);
            draft.output(computed);
        }
        if reach == Reach::Anything && self.sometimes(Trait::Having, 50) {
            draft.having = Some(self.having(draft));
        }
    }

    pub(super) fn having(&mut self, draft: &Draft) -> Expr {
        let mut results = draft.results();
        results.push(Term::new(Expr::count_rows(), Type::BIGINT));
        self.predicate(&results)
    }

    pub(super) fn sort(&mut self, draft: &mut Draft) {
        let count = self.choices.between(0, draft.outputs.len().min(3));
        draft.order = (0..count).map(|_| (self.choices.below(draft.outputs.len()), self.choices.percent(40))).collect();
        draft.limit = (count == 0 || self.choices.percent(60)).then(|| self.choices.between(1, 4) as u64);
    }

    /// What this engine can be expected to maintain without recomputing.
    pub(super) fn incremental_reach(&mut self) -> Reach {
        let is_oceanbase = self.options.dialect == Dialect::OceanBase;
        let is_strict = is_oceanbase && (super::has_slow_ddl(&self.options.profile) || self.choices.percent(30));
        if is_strict { Reach::Strict } else { Reach::Incremental }
    }
}

/// The aggregates that OceanBase wants selected beside this one.
fn helpers(aggregate: &Term) -> Vec<Term> {
    use AggregateFunction as A;
    let ExprKind::Aggregate(call) = &aggregate.expr.kind else { return Vec::new() };
    let Some(argument) = call.arguments.first() else { return Vec::new() };
    let opaque = super::value::Domain { ty: Type::Double, is_wide: true };
    let count = Term::new(Expr::aggregate(A::Count, vec![argument.clone()]), Type::BIGINT);
    let sum = |of: Expr| Term::new(Expr::aggregate(A::Sum, vec![of]), opaque);
    match call.function {
        A::Count => Vec::new(),
        A::Sum => vec![count],
        A::Avg => vec![count, sum(argument.clone())],
        _ => vec![count, sum(argument.clone()), sum(argument.clone().binary(BinaryOp::Multiply, argument.clone()))],
    }
}

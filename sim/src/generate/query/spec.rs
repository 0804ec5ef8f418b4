//! A SELECT whose expressions keep their domains, so that it is easy to build and to vary.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{Expr, ExprKind, From, Item, JoinKind, Limit, Query, Select, SetOp, SortKey};

use super::term::Term;
use crate::generate::table::GeneratedTable;

#[derive(Clone, Debug)]
pub struct QuerySpec {
    pub from: From,
    /// Every column of every source.
    pub columns: Vec<Term>,
    /// The sources' keys.
    pub identity: Vec<Term>,
    pub filters: Vec<Expr>,
    /// The GROUP BY keys. `Some` for every aggregate query, even one with no keys.
    pub keys: Option<Vec<Term>>,
    pub outputs: Vec<Term>,
    pub having: Option<Expr>,
    pub distinct: bool,
    /// DISTINCT ON its first output, in the order of all its outputs.
    pub keeps_first: bool,
    pub rollup: bool,
    /// Outputs by position, and whether descending.
    pub order: Vec<(usize, bool)>,
    pub limit: Option<u64>,
    /// If it comes from a script of the corpus, the queries that the script asks of its tables.
    pub known_queries: Vec<QuerySpec>,
}

impl QuerySpec {
    /// A query with no outputs yet.
    pub fn over(from: From, columns: Vec<Term>) -> Self {
        Self {
            from,
            columns,
            identity: Default::default(),
            filters: Default::default(),
            keys: None,
            outputs: Default::default(),
            having: None,
            distinct: false,
            keeps_first: false,
            rollup: false,
            order: Default::default(),
            limit: None,
            known_queries: Vec::new(),
        }
    }

    pub fn query(&self) -> Query {
        debug_assert!(!self.outputs.is_empty(), "a query selects something");
        let item =
            |(index, term): (usize, &Term)| Item::Expr { expr: term.expr.clone(), alias: Some(output_name(index)) };
        // A variation may have taken away what these rest on.
        let is_column = |term: &Term| term.expr.as_column().is_some();
        let keeps_first = self.keeps_first
            && self.keys.is_none()
            && !self.distinct
            && is_column(&self.outputs[0])
            && !self.outputs.iter().any(|it| it.expr.has_window());
        let rollup = self.rollup
            && !self.distinct
            && self.keys.as_ref().is_some_and(|keys| !keys.is_empty() && keys.iter().all(is_column));
        let select = Select {
            hint: None,
            rollup,
            distinct_on: Vec::from_iter(keeps_first.then(|| Expr::column(output_name(0)))),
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
        let order =
            if keeps_first { &(0..self.outputs.len()).map(|index| (index, index == 1)).collect() } else { &self.order };
        let order_by = order.iter().filter(|(index, _)| *index < self.outputs.len()).map(key).collect();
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

pub fn columns_of(table: &GeneratedTable, alias: Option<Name>) -> Vec<Term> {
    let expr =
        |name: &Name| alias.clone().map_or_else(|| Expr::column(name.clone()), |it| Expr::qualified(it, name.clone()));
    table.columns.iter().map(|column| Term::new(expr(&column.name), column.domain)).collect()
}

pub fn output_name(index: usize) -> Name {
    format!("c{index}").into()
}

pub fn union_of(branches: &[QuerySpec], op: SetOp) -> Query {
    debug_assert!(branches.iter().all(|it| it.outputs.len() == branches[0].outputs.len()), "branches differ in width");
    branches[1..].iter().fold(branches[0].query(), |left, right| left.set(op, right.query()))
}

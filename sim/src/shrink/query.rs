//! Passes that take parts out of queries.
//!
//! A query that rewrite gets wrong must go on resembling its view, so each edit is also tried on all queries at once.

use itertools::Itertools;
use mvcheck_model::Rule;
use mvcheck_sql::ast::{
    BinaryOp, Body, Expr, ExprKind, From, Item, JoinKind, Query, Relation, Select, SetOp, Statement, TableRef, ViewDef,
    Window,
};
use mvcheck_sql::{Name, Scenario};

use super::edit::{edited, edited_at, statements, tables};
use crate::judge::Failure;

/// A change that can be made to any query that has the part.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Edit {
    /// Keeps the query inside a derived table or a CTE, or one branch of a union.
    Unwrap(usize),
    /// Takes a source out of its join, with everything that reads it.
    DropSource(Name),
    DropFilter,
    DropHaving,
    DropOrder,
    DropLimit,
    DropDistinct,
    DropRollup,
    DropHint,
    /// Keeps only these select items, by position.
    KeepItems(std::ops::Range<usize>),
    DropItemAt(usize),
    /// From the select list and GROUP BY.
    DropOutput(Expr),
    DropConjunct(Expr),
    Replace(Expr, Expr),
    InnerJoins,
    /// Reads one table in place of another.
    ReplaceTable(Name, Name),
    /// Leaves out the names that a query over one table can do without.
    Unqualify,
}

pub(super) fn simpler_last_read(failure: &Failure) -> Vec<Scenario> {
    simpler_reads(&failure.scenario())
}

/// Candidates that differ only in the last step, if that is a query.
pub(super) fn simpler_reads(scenario: &Scenario) -> Vec<Scenario> {
    match scenario.steps.last().and_then(|step| step.statement()) {
        Some(read @ Statement::Select(_)) => alone(scenario, scenario.steps.len() - 1, read),
        _ => Vec::new(),
    }
}

/// Each view as a copy of one column of a table. If that fails too, the defect is not in the view's query.
pub(super) fn plain_copies(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let mut candidates = Vec::new();
    for (index, statement) in statements(&scenario) {
        let Statement::CreateView(view) = statement else { continue };
        // A copy would not answer a query that only resembles the view's.
        let last = failure.failing_step().statement().and_then(Statement::query);
        if failure.violation.rule == Rule::RewriteSound && last != Some(&view.query) {
            continue;
        }
        let read = tables(&scenario).filter(|table| view.query.tables().contains(&table.name));
        // The second column has duplicates, which a failed CREATE or refresh seldom needs.
        let is_of_view = failure.failing_step().statement().and_then(Statement::subject) == Some(&view.name);
        let width = if is_of_view { 1 } else { 2 };
        for (table, column) in
            read.flat_map(|table| table.columns.iter().take(width).map(move |column| (table, column)))
        {
            let mut copy = Query::star(table.name.clone());
            copy.first_select_mut().items = vec![Expr::column(column.name.clone()).into()];
            candidates.push(edited(&scenario, |at, statement| match statement {
                Statement::CreateView(view) if at == index => view.query = copy.clone(),
                Statement::Select(query) if query.tables().contains(&view.name) => {
                    *query = Query::star(view.name.clone())
                }
                Statement::Select(query) if *query == view.query => *query = copy.clone(),
                _ => {}
            }));
        }
    }
    candidates
}

/// Each view over a view with the inner one's table in its place, if the inner one only computes columns.
pub(super) fn unnested(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let unnest = |inner: &ViewDef| {
        let select = inner.query.as_select().filter(|select| !select.is_grouped())?;
        let [source] = select.sources()[..] else { return None };
        let table = source.table()?;
        Some(edited(&scenario, |_, statement| {
            let Statement::CreateView(outer) = statement else { return };
            outer.query.walk_mut(&mut |query| read_through(query, &inner.name, select, table));
        }))
    };
    let views = statements(&scenario)
        .filter_map(|(_, it)| if let Statement::CreateView(view) = it { Some(view) } else { None });
    let is_read = |inner: &Name, it: &Scenario| {
        statements(it).any(|(_, it)| it.query().is_some_and(|query| query.tables().contains(inner)))
    };
    let without_inner = |inner: &ViewDef| {
        let mut candidate = unnest(inner).filter(|it| !is_read(&inner.name, it))?;
        candidate.steps.retain(|step| step.statement().and_then(Statement::subject) != Some(&inner.name));
        Some(candidate)
    };
    views.filter_map(without_inner).collect()
}

fn read_through(query: &mut Query, view: &Name, definition: &Select, table: &TableRef) {
    let sources = query.as_select_mut().into_iter().flat_map(|it| &mut it.from).flat_map(From::sources_mut);
    let Some(source) = sources.into_iter().find(|it| it.table().is_some_and(|own| own.name == *view)) else { return };
    source.relation = Relation::Named(table.clone());
    let label = source.alias.clone();
    let meaning = |name: &Name| {
        definition.items.iter().find_map(|item| match item {
            Item::Expr { expr, alias } if alias.as_ref().or(expr.as_column().map(|it| &it.name)) == Some(name) => {
                Some(expr)
            }
            _ => None,
        })
    };
    for root in query.exprs_mut() {
        root.walk_mut(&mut |expr| {
            if let Some(meant) = expr.as_column().filter(|it| it.table == label).and_then(|it| meaning(&it.name)) {
                *expr = meant.clone();
                expr.walk_mut(&mut |part| {
                    if let ExprKind::Column(column) = &mut part.kind {
                        column.table.clone_from(&label);
                    }
                });
            }
        });
    }
}

pub(super) fn simpler_alone(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    statements(&scenario).flat_map(|(index, statement)| alone(&scenario, index, statement)).collect()
}

fn alone(scenario: &Scenario, index: usize, statement: &Statement) -> Vec<Scenario> {
    let apply = |edit: Edit| edited_at(scenario, index, |it| edit.apply_to(it));
    statement.query().into_iter().flat_map(edits).map(apply).collect()
}

pub(super) fn simpler_together(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let queries = statements(&scenario).filter_map(|(_, statement)| statement.query()).collect_vec();
    let apply = |edit: Edit| edited(&scenario, |_, it| edit.apply_to(it));
    // An edit that fits only one query is left to `simpler_alone`.
    let shared = queries.iter().flat_map(|query| edits(query)).duplicates().map(apply);
    [with_views_trimmed(&scenario)].into_iter().chain(shared).collect()
}

/// With no more in each view's select list than the last query reads.
pub(super) fn with_views_trimmed(scenario: &Scenario) -> Scenario {
    let last = statements(scenario).filter_map(|(_, statement)| statement.query()).last();
    let read = last.map(Query::all_exprs).unwrap_or_default();
    let is_read = |item: &Item| matches!(item, Item::Expr { expr, .. } if read.contains(&expr));
    edited(scenario, |_, statement| {
        if let Statement::CreateView(view) = statement
            && let Some(select) = view.query.as_select_mut().filter(|select| select.items.iter().any(is_read))
        {
            select.items.retain(is_read);
        }
    })
}

fn edits(query: &Query) -> Vec<Edit> {
    let selects = query.all_queries().into_iter().filter_map(Query::as_select).collect_vec();
    let mut edits = vec![Edit::Unwrap(0), Edit::Unwrap(1)];
    let joined = selects.iter().map(|select| select.sources()).filter(|sources| sources.len() > 1).flatten();
    edits.extend(joined.rev().filter_map(|source| source.label().cloned()).map(Edit::DropSource));
    edits.extend([
        Edit::DropFilter,
        Edit::DropHaving,
        Edit::DropOrder,
        Edit::DropLimit,
        Edit::DropDistinct,
        Edit::DropRollup,
        Edit::DropHint,
    ]);
    let width = query.first_select().items.len();
    if width > 3 {
        edits.extend([Edit::KeepItems(0..width / 2), Edit::KeepItems(width / 2..width)]);
    }
    let outputs = selects.iter().flat_map(|select| select.outputs().chain(&select.group_by));
    if query.as_select().is_some() {
        edits.extend(outputs.collect_vec().into_iter().rev().cloned().map(Edit::DropOutput));
    }
    edits.extend((0..width).rev().map(Edit::DropItemAt));
    for select in &selects {
        let conditions =
            select.filter.iter().chain(&select.having).chain(select.from.iter().flat_map(From::conditions));
        edits.extend(conditions.flat_map(Expr::conjuncts).cloned().map(Edit::DropConjunct));
    }
    edits.push(Edit::InnerJoins);
    for expr in query.all_exprs() {
        edits.extend(simpler(expr).into_iter().map(|simpler| Edit::Replace(expr.clone(), simpler)));
    }
    edits.extend(
        query
            .tables()
            .into_iter()
            .tuple_combinations()
            .flat_map(|(a, b): (Name, Name)| [Edit::ReplaceTable(b.clone(), a.clone()), Edit::ReplaceTable(a, b)]),
    );
    edits.push(Edit::Unqualify);
    edits.into_iter().unique().collect()
}

/// The expressions that might replace this one.
fn simpler(expr: &Expr) -> Vec<Expr> {
    let compared = |value: &Expr, op, other: &Expr| value.clone().binary(op, other.clone());
    let inner = expr
        .children()
        .into_iter()
        .filter(|child| child.is_condition() == expr.is_condition() && child.as_literal().is_none());
    match &expr.kind {
        // A plain integer column may fail in the same way, and make this column's type unnecessary.
        ExprKind::Column(column) if !["a", "b", "id"].iter().any(|plain| column.name.is(plain)) => {
            let named = |name: &str| {
                ExprKind::Column(mvcheck_sql::ast::ColumnRef { name: name.into(), ..column.clone() }).into()
            };
            vec![named("id")]
        }
        ExprKind::Aggregate(call) => {
            let plain = Expr::aggregate(call.function, call.arguments.clone());
            let summed = Expr::aggregate(mvcheck_sql::ast::AggregateFunction::Sum, call.arguments.clone());
            let mut simpler = vec![Expr::count_rows(), plain];
            if !call.arguments.is_empty() {
                simpler.push(summed);
            }
            simpler.retain(|it| it != expr);
            simpler
        }
        ExprKind::Between { value, low, high } => {
            vec![compared(value, BinaryOp::GreaterOrEqual, low), compared(value, BinaryOp::LessOrEqual, high)]
        }
        ExprKind::InList(value, list) => list.iter().map(|item| compared(value, BinaryOp::Equal, item)).collect(),
        ExprKind::Like(value, pattern) | ExprKind::Binary(value, BinaryOp::NotDistinct, pattern) => {
            vec![compared(value, BinaryOp::Equal, pattern)]
        }
        ExprKind::IsNull(value) => {
            vec![(**value).clone(), compared(value, BinaryOp::Greater, &Expr::literal(0))]
        }
        ExprKind::Subquery(_) => vec![Expr::literal(1)],
        ExprKind::Window(window) if window.frame.is_some() => {
            vec![ExprKind::Window(Window { frame: None, ..window.clone() }).into()]
        }
        _ => inner.cloned().collect(),
    }
}

impl Edit {
    pub fn apply_to(&self, statement: &mut Statement) {
        let Some(whole) = statement.query_mut() else { return };
        match self {
            Self::Unwrap(which) => {
                if let Some(inner) = whole.operands().get(*which) {
                    *whole = (*inner).clone();
                }
            }
            Self::KeepItems(_) | Self::DropItemAt(_) => self.apply_to_branches(whole),
            Self::Unqualify if whole.all_queries().len() > 1 || whole.table_refs().len() > 1 => {}
            _ => whole.walk_mut(&mut |query| self.apply_here(query)),
        }
    }

    fn apply_to_branches(&self, query: &mut Query) {
        match &mut query.body {
            Body::Set { left, right, .. } => {
                for branch in [left, right] {
                    self.apply_to_branches(branch);
                }
            }
            Body::Select(select) => {
                let is_kept = |index: &usize| match self {
                    Self::KeepItems(kept) => kept.contains(index),
                    dropped => *dropped != Self::DropItemAt(*index),
                };
                let kept =
                    (0..select.items.len()).filter(is_kept).map(|index| select.items[index].clone()).collect_vec();
                if !kept.is_empty() {
                    select.items = kept;
                }
            }
        }
    }

    pub fn apply_here(&self, query: &mut Query) {
        match (self, &mut query.body) {
            (Self::DropOrder, _) => query.order_by.clear(),
            (Self::DropLimit, _) => query.limit = None,
            (Self::DropDistinct, Body::Set { op, .. }) => *op = SetOp::UnionAll,
            (Self::Replace(from, to), _) => {
                for root in query.exprs_mut() {
                    root.walk_mut(&mut |expr| {
                        if expr == from {
                            *expr = to.clone();
                        }
                    });
                }
            }
            (Self::Unqualify, Body::Select(select)) => {
                for source in select.from.iter_mut().flat_map(From::sources_mut) {
                    source.alias = None;
                }
                for root in query.exprs_mut() {
                    root.walk_mut(&mut |expr| {
                        if let ExprKind::Column(column) = &mut expr.kind {
                            column.table = None
                        }
                    });
                }
            }
            (_, Body::Select(select)) => self.apply_to_select(select),
            _ => {}
        }
    }

    fn apply_to_select(&self, select: &mut Select) {
        match self {
            Self::DropFilter => select.filter = None,
            Self::DropHaving => select.having = None,
            Self::DropDistinct => (select.distinct, select.distinct_on) = (false, Vec::new()),
            Self::DropRollup => select.rollup = false,
            Self::DropHint => select.hint = None,
            Self::DropOutput(unwanted) => drop_outputs(select, &|expr| expr == unwanted),
            Self::DropConjunct(unwanted) => drop_conjuncts(select, &|expr| expr == unwanted),
            Self::DropSource(label) if select.sources().len() > 1 => {
                let reads =
                    |root: &Expr| root.any(&|it| it.as_column().is_some_and(|it| it.table.as_ref() == Some(label)));
                select.from = select.from.take().and_then(|from| without_source(from, label));
                drop_outputs(select, &reads);
                drop_conjuncts(select, &reads);
            }
            Self::InnerJoins if let Some(from) = &mut select.from => make_inner(from),
            Self::ReplaceTable(from, to) => {
                for source in select.from.iter_mut().flat_map(From::sources_mut).filter(|source| source.alias.is_some())
                {
                    if let Relation::Named(table) = &mut source.relation
                        && table.name == *from
                    {
                        table.name = to.clone();
                    }
                }
            }
            _ => {}
        }
    }
}

fn drop_outputs(select: &mut Select, is_unwanted: &dyn Fn(&Expr) -> bool) {
    let is_kept = |item: &Item| !matches!(item, Item::Expr { expr, .. } if is_unwanted(expr));
    if select.items.iter().any(is_kept) {
        select.items.retain(is_kept);
    }
    select.group_by.retain(|key| !is_unwanted(key));
    select.rollup &= !select.group_by.is_empty();
}

pub(crate) fn drop_conjuncts(select: &mut Select, is_unwanted: &dyn Fn(&Expr) -> bool) {
    let rest = |condition: &Expr| Expr::all(condition.conjuncts().into_iter().filter(|it| !is_unwanted(it)).cloned());
    select.filter = select.filter.as_ref().and_then(rest);
    select.having = select.having.as_ref().and_then(rest);
    for on in select.from.iter_mut().flat_map(From::conditions_mut) {
        // An outer join must have some condition.
        *on = rest(on).unwrap_or_else(|| Expr::literal(1).binary(BinaryOp::Equal, Expr::literal(1)));
    }
}

fn without_source(from: From, label: &Name) -> Option<From> {
    match from {
        From::Source(source) => (source.label() != Some(label)).then_some(From::Source(source)),
        From::Join(join) => match (without_source(join.left, label), without_source(join.right, label)) {
            (Some(left), Some(right)) => Some(left.join(join.kind, right, join.on)),
            (left, right) => left.or(right),
        },
    }
}

fn make_inner(from: &mut From) {
    if let From::Join(join) = from {
        join.kind = JoinKind::Inner;
        make_inner(&mut join.left);
        make_inner(&mut join.right);
    }
}

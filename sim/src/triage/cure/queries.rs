//! Cures that change queries. Each edits the views and the reads alike, so that a rewrite still finds its view.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::{
    Aggregate, AggregateFunction, BinaryOp, Body, Delete, Expr, ExprKind, From, Function, Insert, Item, LogDef,
    Maintenance, Query, Refresh, Relation, Select, SetOp, Statement, TableDef, TableRef, Update,
};
use mvcheck_sql::{Decimal, Name, Step, Value};

use super::Patient;
use crate::shrink::{Edit, drop_conjuncts, tables};

pub fn edit(patient: &mut Patient, edit: &Edit) {
    patient.each_statement(|statement| edit.apply_to(statement));
}

/// At any depth.
fn each_query(patient: &mut Patient, mut edit: impl FnMut(&mut Query)) {
    patient.each_statement(|statement| statement.query_mut().into_iter().for_each(|query| query.walk_mut(&mut edit)));
}

fn each_select(patient: &mut Patient, mut edit: impl FnMut(&mut Select)) {
    each_query(patient, |query| query.as_select_mut().into_iter().for_each(&mut edit));
}

/// Inner ones first.
fn each_query_expr(patient: &mut Patient, mut edit: impl FnMut(&mut Expr)) {
    each_query(patient, |query| query.exprs_mut().into_iter().for_each(|root| root.walk_mut(&mut edit)));
}

/// Those of the writes' filters too.
pub fn each_expr(patient: &mut Patient, mut edit: impl FnMut(&mut Expr)) {
    each_query_expr(patient, &mut edit);
    patient.each_statement(|statement| {
        if let Statement::Update(Update { filter: Some(filter), .. })
        | Statement::Delete(Delete { filter: Some(filter), .. }) = statement
        {
            filter.walk_mut(&mut edit);
        }
    });
}

pub fn each_aggregate(patient: &mut Patient, edit: impl Fn(&mut Aggregate)) {
    each_query_expr(patient, |expr| {
        if let ExprKind::Aggregate(call) = &mut expr.kind {
            edit(call);
        }
    });
}

pub fn with_fractions(patient: &mut Patient) {
    each_query_expr(patient, |expr| match &mut expr.kind {
        ExprKind::Literal(Value::Float(float)) if float.fract() == 0.0 => *float += 0.25,
        ExprKind::Literal(Value::Decimal(decimal)) if decimal.is_integer() => *decimal += Decimal::new(25, 2),
        _ => {}
    });
}

pub fn with_operator(patient: &mut Patient, replaced: &[BinaryOp], other: BinaryOp) {
    each_query_expr(patient, |expr| match &mut expr.kind {
        ExprKind::Binary(_, operator, _) if replaced.contains(operator) => *operator = other,
        _ => {}
    });
}

/// The operand that is no constant.
fn operand(expr: &Expr) -> Option<Expr> {
    expr.children().into_iter().find(|child| child.as_literal().is_none() && !child.is_condition()).cloned()
}

/// An expression that gives its operand back, so that a defect of all expressions stays.
pub fn with_other_expression(patient: &mut Patient, is_replaced: impl Fn(&ExprKind) -> bool) {
    each_expr(patient, |expr| {
        let Some(operand) = operand(expr).filter(|_| is_replaced(&expr.kind)) else { return };
        *expr = match expr.kind {
            ExprKind::Call(Function::Coalesce, _) => {
                let branches = vec![(operand.clone().is_null(), operand.clone())];
                ExprKind::Case { branches, otherwise: Some(operand.into()) }.into()
            }
            _ => Expr::call(Function::Coalesce, vec![operand.clone(), operand]),
        };
    });
}

pub fn without_expressions(patient: &mut Patient) {
    each_expr(patient, |expr| {
        let is_computed = !expr.is_condition() && !matches!(expr.kind, ExprKind::Aggregate(_) | ExprKind::Window(_));
        if let Some(operand) = operand(expr).filter(|_| is_computed) {
            *expr = operand;
        }
    });
}

pub fn without_null_tests(patient: &mut Patient) {
    with_operator(patient, &[BinaryOp::NotDistinct], BinaryOp::Equal);
    each_query_expr(patient, |expr| {
        if let ExprKind::IsNull(value) = &expr.kind {
            *expr = (**value).clone().binary(BinaryOp::NotEqual, (**value).clone());
        }
    });
}

pub fn with_plain_comparisons(patient: &mut Patient) {
    each_query_expr(patient, |expr| {
        let (value, operator, other) = match &expr.kind {
            ExprKind::Between { value, low, .. } => (value, BinaryOp::GreaterOrEqual, &**low),
            ExprKind::InList(value, list) if let Some(first) = list.first() => (value, BinaryOp::Equal, first),
            ExprKind::Like(value, pattern) => (value, BinaryOp::GreaterOrEqual, &**pattern),
            _ => return,
        };
        *expr = (**value).clone().binary(operator, other.clone());
    });
}

pub fn with_equalities(patient: &mut Patient) {
    use BinaryOp::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    with_operator(patient, &[NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual], Equal);
}

/// The last test of each WHERE and HAVING stays.
pub fn with_single_tests(patient: &mut Patient) {
    each_select(patient, |select| {
        for condition in select.filter.iter_mut().chain(&mut select.having) {
            *condition = condition.conjuncts().pop().unwrap_or(condition).clone();
        }
    });
}

pub fn with_sums(patient: &mut Patient, is_replaced: fn(AggregateFunction) -> bool) {
    each_aggregate(patient, |call| {
        if is_replaced(call.function) {
            call.function = AggregateFunction::Sum;
        }
    });
}

pub fn with_counts(patient: &mut Patient, is_replaced: fn(AggregateFunction) -> bool) {
    each_aggregate(patient, |call| {
        if is_replaced(call.function) {
            *call = Aggregate { filter: call.filter.take(), ..Aggregate::new(AggregateFunction::Count, Vec::new()) };
        }
    });
}

/// Each grouped view is the last query itself, if that has other groups and does not name the view.
pub fn with_views_as_asked(patient: &mut Patient) {
    let Some(Statement::Select(asked)) = patient.scenario.steps.last().and_then(Step::statement).cloned() else {
        return;
    };
    let keys = |query: &Query| {
        let column = |key: &Expr| key.as_column().map(|column| column.name.clone());
        query.is_grouped().then(|| BTreeSet::from_iter(query.first_select().group_by.iter().map(column)))
    };
    patient.each_statement(|statement| {
        if let Statement::CreateView(view) = statement
            && !asked.tables().contains(&view.name)
            && keys(&view.query).zip(keys(&asked)).is_some_and(|(own, wanted)| own != wanted)
        {
            view.query = asked.clone();
        }
    });
}

pub fn without_windows(patient: &mut Patient) {
    each_query_expr(patient, |expr| {
        if let ExprKind::Window(_) = expr.kind {
            *expr = operand(expr).unwrap_or(Expr::literal(1));
        }
    });
}

pub fn without_subqueries(patient: &mut Patient) {
    each_select(patient, |select| drop_conjuncts(select, &Expr::has_subquery));
    each_query_expr(patient, |expr| {
        if expr.subquery().is_some() {
            *expr = Expr::literal(1);
        }
    });
}

pub fn with_groups_for_distinct(patient: &mut Patient) {
    each_select(patient, |select| {
        if select.distinct && !select.is_grouped() {
            select.distinct = false;
            select.group_by = select.outputs().filter(|it| it.as_literal().is_none()).cloned().collect();
        }
    });
}

/// The first column of the first table, for each aggregate that has no GROUP BY.
pub fn with_group_keys(patient: &mut Patient) {
    let definitions: Vec<TableDef> = tables(&patient.scenario).cloned().collect();
    each_select(patient, |select| {
        let key = select.sources().first().and_then(|source| {
            let table = definitions.iter().find(|it| Some(&it.name) == source.table().map(|table| &table.name))?;
            Some(Expr::qualified(source.label()?.clone(), table.columns.first()?.name.clone()))
        });
        if select.is_grouped() && select.group_by.is_empty() {
            select.group_by.extend(key);
        }
    });
}

pub fn ungrouped(patient: &mut Patient) {
    each_select(patient, |select| {
        let key = select.group_by.first().cloned().unwrap_or(Expr::literal(1));
        for item in &mut select.items {
            let Item::Expr { expr, .. } = item else { continue };
            expr.walk_mut(&mut |expr| {
                if let ExprKind::Aggregate(call) = &expr.kind {
                    *expr = call.arguments.first().unwrap_or(&key).clone();
                }
            });
        }
        let Select { hint, items, from, filter, .. } = std::mem::take(select);
        *select = Select { hint, items, from, filter, ..Select::default() };
    });
}

/// The table itself, where a derived table reads just one.
pub fn with_tables_for_derived(patient: &mut Patient) {
    each_select(patient, |select| {
        for source in select.from.iter_mut().flat_map(From::sources_mut) {
            if let Relation::Derived(query) = &source.relation
                && let [table] = &query.tables()[..]
            {
                source.relation = Relation::Named(TableRef::new(table.clone()));
            }
        }
    });
}

pub fn with_union_all(patient: &mut Patient) {
    each_query(patient, |query| {
        if let Body::Set { op, .. } = &mut query.body {
            *op = SetOp::UnionAll;
        }
    });
}

pub fn with_first_branches(patient: &mut Patient) {
    each_query(patient, |query| {
        if let Body::Set { left, .. } = &query.body {
            query.body = left.body.clone();
        }
    });
}

/// Of each join, the source of the first column stays.
pub fn without_joins(patient: &mut Patient) {
    each_query(patient, |query| {
        let Some(select) = query.as_select() else { return };
        let mut labels: Vec<Name> = select.sources().iter().filter_map(|source| source.label().cloned()).collect();
        let mut read = Vec::new();
        for output in select.outputs().chain(&select.group_by) {
            output.walk(&mut |expr| read.extend(expr.as_column().and_then(|column| column.table.clone())));
        }
        let kept = read.first().or(labels.first()).cloned();
        labels.retain(|label| Some(label) != kept.as_ref());
        for label in labels {
            Edit::DropSource(label).apply_here(query);
        }
    });
}

/// Where a query reads a table again, it reads a copy, which gets the same writes.
pub fn with_copies_of_tables(patient: &mut Patient) {
    let own: BTreeSet<Name> = tables(&patient.scenario).map(|table| table.name.clone()).collect();
    let copy_of = |table: &Name, number: usize| Name::new(format!("{}_{number}", table.as_str()));
    let mut copies = BTreeSet::new();
    patient.each_statement(|statement| {
        let mut seen = Vec::new();
        statement.query_mut().into_iter().for_each(|whole| {
            whole.walk_mut(&mut |query| {
                for source in query.as_select_mut().into_iter().flat_map(|it| &mut it.from).flat_map(From::sources_mut)
                {
                    let Relation::Named(TableRef { name, .. }) = &mut source.relation else { continue };
                    let earlier = seen.iter().filter(|other| *other == name).count();
                    seen.push(name.clone());
                    if earlier > 0 && own.contains(name) {
                        copies.insert((name.clone(), earlier));
                        source.alias.get_or_insert(name.clone());
                        *name = copy_of(name, earlier);
                    }
                }
            })
        });
    });
    patient.each_step(|step| {
        let for_copy = |(table, number): &(Name, usize)| {
            let mut copy = step.clone();
            let name = table_named_by(copy.statement_mut()?).filter(|name| *name == table)?;
            *name = copy_of(table, *number);
            Some(copy)
        };
        copies.iter().filter_map(for_copy).chain([step.clone()]).collect()
    });
}

fn table_named_by(statement: &mut Statement) -> Option<&mut Name> {
    match statement {
        Statement::CreateTable(TableDef { name: table, .. })
        | Statement::CreateLog(LogDef { table, .. })
        | Statement::AlterTable { table, .. }
        | Statement::Insert(Insert { table, .. })
        | Statement::Update(Update { table, .. })
        | Statement::Delete(Delete { table, .. }) => Some(table),
        _ => None,
    }
}

pub fn with_own_column_names(patient: &mut Patient) {
    // By view and alias.
    let mut names = BTreeMap::new();
    patient.each_statement(|statement| match statement {
        // Nothing can name a projection's columns.
        Statement::CreateView(view) if view.maintenance != Some(Maintenance::Projection) => {
            let mut taken = BTreeSet::new();
            for item in &mut view.query.first_select_mut().items {
                if let Item::Expr { expr, alias } = item
                    && let Some(column) = expr.as_column().filter(|it| taken.insert(it.name.clone()))
                    && let Some(alias) = alias.take()
                {
                    names.insert((view.name.clone(), alias), column.name.clone());
                }
            }
            let own = |name: &Name| names.get(&(view.name.clone(), name.clone())).unwrap_or(name).clone();
            view.partitioned_by.iter_mut().for_each(|key| key.column = own(&key.column));
            for key in &mut view.query.order_by {
                if let ExprKind::Column(column) = &mut key.expr.kind {
                    column.name = own(&column.name);
                }
            }
        }
        Statement::Refresh(Refresh { view, filter: Some(filter), .. }) => filter.walk_mut(&mut |expr| {
            if let Some(name) = expr.as_column().and_then(|it| names.get(&(view.clone(), it.name.clone()))) {
                *expr = Expr::column(name.clone());
            }
        }),
        _ => {}
    });
}

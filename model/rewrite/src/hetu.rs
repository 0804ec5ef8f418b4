//! HetuEngine's policy: the sound rewrites that its manual says it does not make.
//!
//! The rules are `rewrite.decisions`, `rewrite.types`, `rewrite.functions` and `rewrite.names`.

use mvcheck_sql::ast::{BinaryOp, Expr, ExprKind, From, Function, Query, Select, Sort};
use mvcheck_sql::{Exotic, Meaning, Name, Type, Value};

use crate::conditions::canonical::EquivalenceClasses;
use crate::{CandidateView, Reason, RewriteOptions};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    #[error(transparent)]
    Unsound(#[from] Reason),
    #[error("the view's column {0} has a type that HetuEngine's views do not support")]
    UnsupportedType(Name),
    #[error("the view names {0} in two parts, not in one or three")]
    TwoPartName(Name),
    #[error("the view is a copy of the only table that the query reads")]
    WholeTable,
    #[error("the view has both ORDER BY and LIMIT")]
    OrderedLimit,
    #[error("the view's HAVING is not the query's")]
    OtherHaving,
    #[error("a select list has a CASE")]
    Case,
    #[error("{0} takes no arguments")]
    NoArguments(Function),
    #[error("the type of {0} depends on its arguments")]
    Polymorphic(Function),
    #[error("{0} is not among the functions that HetuEngine rewrites")]
    Unlisted(Function),
    #[error("one function is applied to the result of another")]
    NestedFunctions,
    #[error("an expression raises an error")]
    Raises,
    #[error("the query has no filter, and applies a function to a column that the view only copies")]
    UnfilteredFunction,
    #[error("operands of different types are in the other order")]
    SwappedOperands,
}

/// [`rewrite`](crate::rewrite) as HetuEngine does it. `VERIFY MATERIALIZED VIEW` asks whether this is `Ok`.
pub fn rewrite(query: &Query, view: CandidateView<'_>, meaning: impl Into<Meaning>) -> Result<Query, Declined> {
    let rewritten = crate::rewrite(query, view, RewriteOptions::new(meaning))?;
    permits(query, view, &rewritten)?;
    Ok(rewritten)
}

/// The policy alone: whether HetuEngine would make this rewrite, taking it to be sound.
pub fn permits(query: &Query, view: CandidateView<'_>, rewritten: &Query) -> Result<(), Declined> {
    types(view.query)?;
    names(view.query)?;
    functions(view.query)?;
    functions(query)?;
    decline_if(copies_a_table(view.query) && query.tables().len() == 1, Declined::WholeTable)?;
    decline_if(view.query.limit.is_some() && !view.query.order_by.is_empty(), Declined::OrderedLimit)?;
    decline_if(selects(query).chain(selects(view.query)).any(selects_a_case), Declined::Case)?;
    let wanted = havings(query);
    decline_if(havings(view.query).iter().any(|having| !wanted.contains(having)), Declined::OtherHaving)?;
    decline_if(swaps_mixed_operands(query, view.query), Declined::SwappedOperands)?;
    let filtered = selects(query).any(|select| select.filter.is_some() || select.having.is_some());
    decline_if(!filtered && computes_on_copied_column(rewritten, view), Declined::UnfilteredFunction)
}

fn decline_if(condition: bool, why: Declined) -> Result<(), Declined> {
    if condition { Err(why) } else { Ok(()) }
}

fn selects(query: &Query) -> impl Iterator<Item = &Select> {
    query.all_queries().into_iter().filter_map(Query::as_select)
}

fn types(view: &Query) -> Result<(), Declined> {
    let supported = |ty: Type| match ty {
        Type::Unknown | Type::Exotic(Exotic::Json | Exotic::Xml | Exotic::Geometry | Exotic::UserDefined(_)) => false,
        _ => !ty.is_unsigned(),
    };
    let unsupported = view.fields().into_iter().find(|field| !supported(field.ty));
    unsupported.map_or(Ok(()), |field| Err(Declined::UnsupportedType(field.name)))
}

fn names(view: &Query) -> Result<(), Declined> {
    let two_part = view.table_refs().into_iter().find(|table| table.qualifiers.len() == 1);
    two_part.map_or(Ok(()), |table| Err(Declined::TwoPartName(table.name.clone())))
}

/// Every aggregate and window function that mvcheck knows is on HetuEngine's list, as is CAST.
fn functions(query: &Query) -> Result<(), Declined> {
    query.all_exprs().into_iter().try_for_each(|expr| {
        if let ExprKind::Call(function, _) = expr.kind {
            scalar_function(function)?;
        }
        decline_if(nests_functions(expr), Declined::NestedFunctions)?;
        decline_if(raises(expr), Declined::Raises)
    })
}

fn scalar_function(function: Function) -> Result<(), Declined> {
    use Function::*;
    match function {
        Concat => Ok(()),
        _ if function.signature().is_some_and(|it| it.takes == Sort::Text) => Ok(()),
        Now => Err(Declined::NoArguments(function)),
        Coalesce | Nullif | Abs | Sign | Floor | Ceil | Round | DateTrunc | Greatest | Least => {
            Err(Declined::Polymorphic(function))
        }
        _ => Err(Declined::Unlisted(function)),
    }
}

fn is_scalar_function(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Call(..) | ExprKind::Cast(..))
}

fn nests_functions(expr: &Expr) -> bool {
    let is_function =
        |expr: &Expr| is_scalar_function(expr) || matches!(expr.kind, ExprKind::Aggregate(_) | ExprKind::Window(_));
    // `a || b || c` is a chain of operators, although it is read as calls.
    let is_concat = |expr: &Expr| matches!(expr.kind, ExprKind::Call(Function::Concat, _));
    let nested = |argument: &&Expr| argument.any(&is_function) && !(is_concat(expr) && is_concat(argument));
    is_function(expr) && expr.children().iter().any(nested)
}

/// The errors that show while planning, before any row is read.
fn raises(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Binary(_, BinaryOp::Divide | BinaryOp::Remainder, divisor) => match divisor.as_literal() {
            Some(Value::Int(int)) => *int == 0,
            Some(Value::Decimal(decimal)) => decimal.is_zero(),
            _ => false,
        },
        ExprKind::Cast(operand, ty) => match operand.as_literal() {
            Some(Value::Text(text)) if ty.is_numeric() => text.trim().parse::<f64>().is_err(),
            Some(Value::Text(text)) if ty.is_temporal() => Value::parse_temporal(text.trim()).is_none(),
            Some(Value::Int(int)) if *ty != Type::Boolean => {
                ty.integer_range().is_some_and(|(least, greatest)| !(least..=greatest).contains(int))
            }
            _ => false,
        },
        _ => false,
    }
}

/// The manual calls such a view pointless, yet uses one as a side of a join.
fn copies_a_table(view: &Query) -> bool {
    let Some(select @ Select { from: Some(From::Source(source)), filter: None, distinct: false, .. }) =
        view.as_select()
    else {
        return false;
    };
    let copied: Option<Vec<&Name>> = select.outputs().map(|output| Some(&output.as_column()?.name)).collect();
    source.table().is_some()
        && !view.is_grouped()
        && view.limit.is_none()
        && copied.is_some_and(|copied| source.fields.iter().all(|field| copied.contains(&&field.name)))
}

fn selects_a_case(select: &Select) -> bool {
    select.outputs().any(|output| output.any(&|expr| matches!(expr.kind, ExprKind::Case { .. })))
}

/// The expression without its table labels, which the query and the view choose freely.
fn unlabelled(expr: &Expr) -> Expr {
    let mut expr = expr.clone();
    expr.walk_mut(&mut |expr| {
        if let ExprKind::Column(column) = &mut expr.kind {
            column.table = None;
            column.slot = None;
        }
    });
    expr
}

fn havings(query: &Query) -> Vec<Expr> {
    let conditions = selects(query).filter_map(|select| select.having.as_ref());
    conditions.map(|having| EquivalenceClasses::default().canonical(&unlabelled(having))).collect()
}

fn swaps_mixed_operands(query: &Query, view: &Query) -> bool {
    let mixed = |query: &Query| -> Vec<(Expr, BinaryOp, Expr)> {
        let operations = query.all_exprs().into_iter().filter_map(|expr| match &expr.kind {
            ExprKind::Binary(left, op @ (BinaryOp::Add | BinaryOp::Multiply), right)
                if left.ty != right.ty && left.as_column().is_some() && right.as_column().is_some() =>
            {
                Some((unlabelled(left), *op, unlabelled(right)))
            }
            _ => None,
        });
        operations.collect()
    };
    let kept = mixed(view);
    let mut not_kept = mixed(query).into_iter().filter(|operation| !kept.contains(operation));
    not_kept.any(|(left, op, right)| kept.contains(&(right, op, left)))
}

fn computes_on_copied_column(rewritten: &Query, view: CandidateView<'_>) -> bool {
    let outputs: Vec<&Expr> = view.query.first_select().outputs().collect();
    let sources = selects(rewritten).flat_map(Select::sources);
    let over_view = sources.filter(|source| source.table().is_some_and(|table| table.name == *view.name));
    let labels: Vec<&Name> = over_view.filter_map(|source| source.label()).collect();
    let is_copied = |expr: &Expr| {
        expr.as_column().is_some_and(|column| {
            let output = column.slot.and_then(|slot| outputs.get(slot.column));
            column.table.as_ref().is_some_and(|label| labels.contains(&label))
                && output.is_some_and(|output| output.as_column().is_some())
        })
    };
    // A function around an aggregate is the roll-up's own work.
    rewritten
        .all_exprs()
        .into_iter()
        .any(|expr| is_scalar_function(expr) && !expr.has_aggregate() && expr.any(&is_copied))
}

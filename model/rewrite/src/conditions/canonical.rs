//! One form for the many ways to write an expression, so that `==` can match them.
//!
//! Canonical forms are only ever compared. They never appear in a rewritten query.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use mvcheck_sql::ast::{AggregateFunction, BinaryOp, Body, Expr, ExprKind, From, Item, Query, Source};
use mvcheck_sql::{Name, Type, Value};

use crate::labels::{walk_deep, walk_query};
use crate::spelling;

/// Sets of columns that hold the very same value in every row.
#[derive(Default)]
pub struct EquivalenceClasses(Vec<Vec<Expr>>);

impl EquivalenceClasses {
    pub fn of(conjuncts: &[Expr]) -> Self {
        let mut classes: Vec<Vec<Expr>> = Vec::new();
        for (left, right) in conjuncts.iter().filter_map(identity) {
            let joined = classes.extract_if(.., |class| class.contains(left) || class.contains(right));
            let class = joined.flatten().chain([left.clone(), right.clone()]).collect();
            classes.push(class);
        }
        Self(classes)
    }

    pub fn canonical(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.walk_mut(&mut |expr| {
            if let Some(subquery) = expr.subquery_mut() {
                anonymize(subquery);
            }
        });
        walk_deep(&mut expr, &mut |expr| self.normalize(expr));
        expr
    }

    /// Whether the two lists have the same members, in any order and number.
    pub fn same_set<'a>(
        &self,
        left: impl IntoIterator<Item = &'a Expr>,
        right: impl IntoIterator<Item = &'a Expr>,
    ) -> bool {
        let left: Vec<Expr> = left.into_iter().map(|expr| self.canonical(expr)).collect();
        let right: Vec<Expr> = right.into_iter().map(|expr| self.canonical(expr)).collect();
        left.iter().all(|expr| right.contains(expr)) && right.iter().all(|expr| left.contains(expr))
    }

    /// Brings one node to its form, given that its children have theirs.
    fn normalize(&self, expr: &mut Expr) {
        use BinaryOp::{And, Equal, GreaterOrEqual, LessOrEqual, Or};
        let ty = expr.ty;
        let literal = |value| Expr { kind: ExprKind::Literal(value), ty };
        let normal = match &mut expr.kind {
            ExprKind::Column(_) => self.0.iter().find(|class| class.contains(expr)).map(|class| class[0].clone()),
            ExprKind::Negate(operand) => match operand.as_literal() {
                Some(Value::Int(int)) => int.checked_neg().map(|int| literal(Value::Int(int))),
                Some(Value::Decimal(decimal)) => Some(literal(Value::Decimal(-*decimal))),
                Some(Value::Float(float)) => Some(literal(Value::Float(-float))),
                _ => None,
            },
            ExprKind::Not(operand) => Some(negation(operand)),
            ExprKind::Binary(left, op @ (And | Or), right) => chain(*op, vec![*left.clone(), *right.clone()]),
            ExprKind::Binary(left, op, right) if op.is_comparison() => Some(ordered(left, *op, right, Type::Boolean)),
            ExprKind::Binary(left, op, right) => Some(ordered(left, *op, right, ty)),
            ExprKind::Between { value, low, high } if compare_alike(value, [&**low, &**high]) => {
                let bounds = [(GreaterOrEqual, low), (LessOrEqual, high)];
                chain(And, bounds.map(|(op, bound)| ordered(value, op, bound, Type::Boolean)).into())
            }
            ExprKind::InList(value, list) if list.len() <= EXPANDED_LIST_MAX && compare_alike(value, &*list) => {
                chain(Or, list.iter().map(|item| ordered(value, Equal, item, Type::Boolean)).collect())
            }
            ExprKind::Aggregate(aggregate) => {
                aggregate.distinct &= !matches!(aggregate.function, AggregateFunction::Min | AggregateFunction::Max);
                if aggregate.function == AggregateFunction::Count && !aggregate.distinct {
                    aggregate.arguments.retain(|argument| argument.as_literal().is_none_or(Value::is_null));
                }
                None
            }
            ExprKind::Window(window) => {
                window.partition_by.sort_by_cached_key(fingerprint);
                None
            }
            _ => None,
        };
        if let Some(normal) = normal {
            *expr = normal;
        }
    }
}

/// A longer IN list is matched whole: as a chain of ORs it would be deep enough to threaten the stack.
const EXPANDED_LIST_MAX: usize = 64;

/// The columns of `a = b`, if their being equal makes them interchangeable.
pub fn identity(conjunct: &Expr) -> Option<(&Expr, &Expr)> {
    let ExprKind::Binary(left, BinaryOp::Equal, right) = &conjunct.kind else { return None };
    let are_columns = left.as_column().is_some() && right.as_column().is_some();
    // 0.0 equals -0.0, and an INT overflows where the BIGINT that it equals does not.
    let interchangeable = left.ty == right.ty && !left.ty.is_float() && !spelling::has_spellings(left.ty);
    (are_columns && interchangeable).then_some((left, right))
}

pub fn same_query(left: &Query, right: &Query) -> bool {
    let canonical =
        |query: &Query| EquivalenceClasses::default().canonical(&ExprKind::Exists(query.clone().into()).into());
    canonical(left) == canonical(right)
}

/// The terms that `op` joins at the top of the expression.
pub fn terms(expr: &Expr, op: BinaryOp) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Binary(left, found, right) if *found == op => [terms(left, op), terms(right, op)].concat(),
        _ => vec![expr],
    }
}

/// Replaces the names that a query chose for its own sources and columns by numbers.
fn anonymize(query: &mut Query) {
    let mut bound: BTreeMap<Name, (Name, Vec<Name>)> = BTreeMap::new();
    query.walk_mut(&mut |query| match &mut query.body {
        Body::Set { fields, .. } => fields.clear(),
        Body::Select(select) => {
            select.hint = None;
            for item in &mut select.items {
                if let Item::Expr { alias, .. } = item {
                    *alias = None;
                }
            }
            for source in select.from.iter_mut().flat_map(From::sources_mut) {
                let entry = (number(bound.len()), take_chosen_names(source));
                bound.extend(source.alias.take().map(|label| (label, entry)));
            }
        }
    });
    walk_query(query, &mut |expr| {
        if let ExprKind::Column(column) = &mut expr.kind
            && let Some((label, chosen)) = column.table.as_ref().and_then(|label| bound.get(label))
        {
            column.table = Some(label.clone());
            if let Some(position) = chosen.iter().position(|name| *name == column.name) {
                column.name = number(position);
            }
        }
    });
}

fn take_chosen_names(source: &mut Source) -> Vec<Name> {
    let fields = std::mem::take(&mut source.fields);
    if source.table().is_some() { Vec::new() } else { fields.into_iter().map(|field| field.name).collect() }
}

/// A name that no query can have used.
fn number(index: usize) -> Name {
    format!("\0{index}").into()
}

/// Orders operands. Any fixed order would do, so none of this shows in a result.
fn fingerprint(expr: &Expr) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(expr)
}

fn binary(left: Expr, op: BinaryOp, right: Expr, ty: Type) -> Expr {
    Expr { ty, ..left.binary(op, right) }
}

/// `left op right` with its operands in a fixed order, a literal last.
fn ordered(left: &Expr, op: BinaryOp, right: &Expr, ty: Type) -> Expr {
    let rank = |expr: &Expr| (expr.as_literal().is_some(), fingerprint(expr));
    // Where two collations meet, SQLite takes the left one.
    let symmetric = left.ty.collation() == right.ty.collation() || left.as_literal().or(right.as_literal()).is_some();
    match op.mirrored() {
        Some(mirrored) if symmetric && rank(right) < rank(left) => binary(right.clone(), mirrored, left.clone(), ty),
        _ => binary(left.clone(), op, right.clone(), ty),
    }
}

fn chain(op: BinaryOp, operands: Vec<Expr>) -> Option<Expr> {
    let mut terms: Vec<&Expr> = operands.iter().flat_map(|operand| terms(operand, op)).collect();
    terms.sort_by_cached_key(|term| fingerprint(term));
    terms.into_iter().cloned().reduce(|left, right| binary(left, op, right, Type::Boolean))
}

/// Pushes NOT inwards. Each step holds in three-valued logic.
fn negation(operand: &Expr) -> Expr {
    use BinaryOp::{And, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual, Or};
    const OPPOSITES: [(BinaryOp, BinaryOp); 4] =
        [(Equal, NotEqual), (Less, GreaterOrEqual), (Greater, LessOrEqual), (And, Or)];
    let opposite = |op| OPPOSITES.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == op);
    let pushed = match &operand.kind {
        ExprKind::Not(inner) if inner.ty == Type::Boolean => Some(*inner.clone()),
        ExprKind::Binary(left, op, right) => opposite(*op).and_then(|(_, op)| match op {
            And | Or => chain(op, vec![negation(left), negation(right)]),
            _ => Some(binary(*left.clone(), op, *right.clone(), Type::Boolean)),
        }),
        _ => None,
    };
    pushed.unwrap_or_else(|| Expr { ty: Type::Boolean, ..!operand.clone() })
}

/// Whether BETWEEN or IN, which compare all their operands in one type and collation, mean the same pair by pair.
fn compare_alike<'a>(value: &Expr, others: impl IntoIterator<Item = &'a Expr>) -> bool {
    others.into_iter().all(|other| {
        let plain_text = value.as_literal().is_none() && other.as_literal().is_some();
        (value.ty.is_float() || !other.ty.is_float()) && (!other.ty.is_text() || plain_text)
    })
}

/// The conjuncts of a condition that may be absent.
pub fn split(condition: Option<&Expr>) -> Vec<Expr> {
    condition.into_iter().flat_map(Expr::conjuncts).cloned().collect()
}

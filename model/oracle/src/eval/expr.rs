//! Scalar expressions, under three-valued logic.

use std::cmp::Ordering;

use mvcheck_sql::ast::{AggregateFunction, BinaryOp, ColumnRef, Expr, ExprKind};
use mvcheck_sql::meaning::{NegativeZero, NullInList, Padding};
use mvcheck_sql::resolve::comparison_collation;
use mvcheck_sql::{Collation, TextKind, Type, Value};
use smallvec::SmallVec;

use super::arithmetic::arithmetic;
use super::calendar::shifted;
use super::convert::{cast, widen};
use super::number::to_float;
use super::order::{fold, moment};
use super::{Cell, CellRow, Evaluator, Tolerance};
use crate::halt::{Modelled, raises, unmodelled};

/// A row from each source of a SELECT; `None` where an outer join has padded.
pub(super) type Tuple = SmallVec<[Option<CellRow>; 2]>;

/// What the names in an expression stand for.
#[derive(Clone, Copy)]
pub(super) struct Env<'a> {
    pub tuple: &'a [Option<CellRow>],
    /// The source that the tuple starts with, which is not the first inside a nested join.
    pub first_source: usize,
    pub outer: Option<&'a Env<'a>>,
    /// The tuples of the current group, of which `tuple` is the first.
    pub group: Option<&'a [Tuple]>,
    /// What the tuples of the group are equal in.
    pub keys: &'a [Expr],
    pub windows: &'a [(&'a Expr, Cell)],
    pub excluded: Option<&'a CellRow>,
}

impl<'a> Env<'a> {
    pub fn new(tuple: &'a [Option<CellRow>], outer: Option<&'a Env<'a>>) -> Self {
        Self { tuple, first_source: 0, outer, group: None, keys: &[], windows: &[], excluded: None }
    }

    fn column(&self, column: &ColumnRef, ty: Type) -> Option<Cell> {
        let slot = column.slot?;
        let env = (0..slot.depth).try_fold(self, |env, _| env.outer)?;
        let Some(Some(row)) = env.tuple.get(slot.source.checked_sub(env.first_source)?) else {
            return Some(Cell::NULL);
        };
        let cell = row.get(slot.column)?.clone();
        Some(if env.group.is_some() { cell.representative(ty) } else { cell })
    }
}

fn and(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}

fn or(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) }
}

impl Evaluator<'_> {
    pub(super) fn exprs<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, env: &Env) -> Modelled<Vec<Cell>> {
        exprs.into_iter().map(|expr| self.expr(expr, env)).collect()
    }

    /// Whether a WHERE, ON or HAVING lets the row through.
    pub(super) fn passes(&self, condition: Option<&Expr>, env: &Env) -> Modelled<bool> {
        condition.map_or(Ok(true), |condition| Ok(self.truth(condition, env)? == Some(true)))
    }

    fn truth(&self, expr: &Expr, env: &Env) -> Modelled<Option<bool>> {
        let cell = self.expr(expr, env)?;
        if cell.error_bound() > 0.0 && to_float(&cell.value).abs() <= cell.error_bound() {
            self.mark_ambiguous("a condition turns on rounding");
        }
        Ok(cell.truth())
    }

    pub(super) fn expr(&self, expr: &Expr, env: &Env) -> Modelled<Cell> {
        // The tuples of a group agree in its keys, under the keys' collations, whatever went into them.
        if expr.as_literal().is_none() && env.keys.contains(expr) {
            return Ok(self.expr(expr, &Env { group: None, keys: &[], ..*env })?.representative(expr.ty));
        }
        let bound = |cell: Option<Cell>| cell.map_or_else(|| unmodelled("a name is used out of its place"), Ok);
        Ok(match &expr.kind {
            ExprKind::Literal(value) => value.clone().into(),
            ExprKind::Column(column) => bound(env.column(column, expr.ty))?,
            ExprKind::Excluded(column) => {
                bound(env.excluded.zip(column.slot).and_then(|(row, slot)| row.get(slot.column).cloned()))?
            }
            ExprKind::Not(inner) => self.truth(inner, env)?.map(|truth| !truth).into(),
            ExprKind::Negate(inner) => {
                let value = self.expr(inner, env)?;
                self.note_negative_zero(matches!(value.value, Value::Float(0.0)));
                arithmetic(&Value::Int(0).into(), BinaryOp::Subtract, &value, expr.ty, self.meaning)?
            }
            ExprKind::IsNull(inner) => Some(self.expr(inner, env)?.is_null()).into(),
            ExprKind::Binary(left, BinaryOp::And, right) => and(self.truth(left, env)?, self.truth(right, env)?).into(),
            ExprKind::Binary(left, BinaryOp::Or, right) => or(self.truth(left, env)?, self.truth(right, env)?).into(),
            ExprKind::Binary(left, op, right) => {
                let a = self.expr(left, env)?;
                let b = self.expr(right, env)?;
                if op.is_arithmetic() {
                    let result = arithmetic(&a, *op, &b, expr.ty, self.meaning)?;
                    self.note_negative_zero(
                        matches!(result.value, Value::Float(zero @ 0.0) if zero.is_sign_negative()),
                    );
                    if (left.ty, right.ty) != (Type::Real, Type::Real) {
                        return Ok(result);
                    }
                    let magnitude = to_float(&result.value).abs();
                    self.of_reals(result, magnitude)?
                } else {
                    self.comparison(&a, *op, &b, comparison_collation([&**left, right])).into()
                }
            }
            ExprKind::Between { value, low, high } => {
                let cell = self.expr(value, env)?;
                let collation = comparison_collation([&**value, low, high]);
                let above = self.comparison(&cell, BinaryOp::GreaterOrEqual, &self.expr(low, env)?, collation);
                and(above, self.comparison(&cell, BinaryOp::LessOrEqual, &self.expr(high, env)?, collation)).into()
            }
            ExprKind::InList(value, list) => {
                let collation = comparison_collation([&**value].into_iter().chain(list));
                self.is_among(&self.expr(value, env)?, &self.exprs(list, env)?, collation).into()
            }
            ExprKind::InSubquery(value, query) => self.is_in(value, query, env)?.into(),
            ExprKind::Like(text, pattern) => {
                let collation = comparison_collation([&**text, pattern]);
                self.like(&self.padded(self.expr(text, env)?, text.ty), &self.expr(pattern, env)?, collation)?.into()
            }
            ExprKind::Case { branches, otherwise } => {
                let mut chosen = otherwise.as_deref();
                for (condition, result) in branches {
                    if self.passes(Some(condition), env)? {
                        chosen = Some(result);
                        break;
                    }
                }
                chosen.map_or(Ok(Cell::NULL), |result| self.branch(result, expr.ty, env))?
            }
            ExprKind::Cast(inner, Type::NUMERIC) if inner.ty.is_exact() => self.expr(inner, env)?,
            ExprKind::Cast(inner, ty) => cast(self.expr(inner, env)?, inner.ty, *ty, self.meaning)?,
            ExprKind::Unread(text) => return unmodelled(format!("mvcheck does not know this SQL: {text}")),
            ExprKind::Collate(inner, _) => self.expr(inner, env)?,
            ExprKind::AddInterval(inner, interval) => match moment(&self.expr(inner, env)?.value) {
                None => Cell::NULL,
                Some(start) => match shifted(start, *interval) {
                    Some(end) if expr.ty == Type::Date => Value::Date(end.date()).into(),
                    Some(end) => Value::Timestamp(end).into(),
                    None => return raises("a date is out of range"),
                },
            },
            ExprKind::Call(function, arguments) => self.call(*function, arguments, expr.ty, env)?,
            ExprKind::Aggregate(aggregate) => {
                let Some(group) = env.group else {
                    return unmodelled("an aggregate belongs to an outer query");
                };
                let arguments = |tuple: &Tuple| self.exprs(expr.children(), &Env::new(tuple, env.outer));
                let rows = group.iter().map(arguments).collect::<Modelled<_>>()?;
                match aggregate.function {
                    AggregateFunction::StringAgg => self.joined_texts(&aggregate.order_by, rows)?,
                    function => self.aggregate(function, &aggregate.arguments, aggregate.distinct, rows, expr.ty)?,
                }
            }
            ExprKind::Window(_) => {
                bound(env.windows.iter().find(|(window, _)| *window == expr).map(|(_, cell)| cell.clone()))?
            }
            ExprKind::Exists(query) => Some(self.exists(query, env)?).into(),
            ExprKind::Subquery(query) => self.only_value(query, env)?,
        })
    }

    /// Where arithmetic on `REAL`s stays in single precision, it rounds by a part of `magnitude`.
    pub(super) fn of_reals(&self, result: Cell, magnitude: f64) -> Modelled<Cell> {
        if !self.meaning.reals_stay_single || result.is_null() {
            Ok(result)
        } else if magnitude > f32::MAX.into() {
            raises("a float is out of range")
        } else {
            let error_bound = result.error_bound() + magnitude * f64::from(f32::EPSILON);
            Ok(Cell::within(result.value, error_bound))
        }
    }

    /// One of several expressions that share the type `ty`.
    pub(super) fn branch(&self, expr: &Expr, ty: Type, env: &Env) -> Modelled<Cell> {
        self.expr(expr, env).map(|cell| self.widen(cell, ty))
    }

    pub(super) fn widen(&self, cell: Cell, ty: Type) -> Cell {
        if self.is_kind_open.get() && ty.is_float() && matches!(cell.value, Value::Int(_) | Value::Decimal(_)) {
            return cell.of_either_kind();
        }
        widen(cell, ty)
    }

    pub(super) fn comparison(&self, a: &Cell, op: BinaryOp, b: &Cell, collation: Collation) -> Option<bool> {
        let order = self.compare(a, b, collation);
        match op {
            BinaryOp::NotDistinct => Some(order.map_or(a.is_null() && b.is_null(), Ordering::is_eq)),
            BinaryOp::NotEqual => order.map(Ordering::is_ne),
            BinaryOp::Less => order.map(Ordering::is_lt),
            BinaryOp::LessOrEqual => order.map(Ordering::is_le),
            BinaryOp::Greater => order.map(Ordering::is_gt),
            BinaryOp::GreaterOrEqual => order.map(Ordering::is_ge),
            _ => order.map(Ordering::is_eq),
        }
    }

    pub(super) fn is_among<'c>(
        &self,
        cell: &Cell,
        list: impl IntoIterator<Item = &'c Cell>,
        collation: Collation,
    ) -> Option<bool> {
        if self.ignores_listed_nulls() && cell.is_null() {
            return None;
        }
        let list = list.into_iter().filter(|other| !(other.is_null() && self.ignores_listed_nulls()));
        list.map(|other| self.comparison(cell, BinaryOp::Equal, other, collation)).fold(Some(false), or)
    }

    pub(super) fn ignores_listed_nulls(&self) -> bool {
        self.meaning.null_in_list == NullInList::Ignored
    }

    /// The model has one zero, so it cannot follow an engine that groups the two apart.
    fn note_negative_zero(&self, is_computed: bool) {
        if is_computed && self.meaning.negative_zero == NegativeZero::Distinct {
            self.mark_ambiguous("the engine tells −0 from 0");
        }
    }

    /// The model keeps a CHAR(n) without its padding, which only LIKE can see.
    fn padded(&self, cell: Cell, ty: Type) -> Cell {
        match (&cell.value, ty, self.meaning.char_padding) {
            (Value::Text(text), Type::Text { kind: TextKind::Char(length), .. }, Padding::Padded) => {
                Cell { value: Value::text(format!("{text:0$}", length.min(u16::MAX.into()) as usize)), ..cell }
            }
            _ => cell,
        }
    }

    fn like(&self, text: &Cell, pattern: &Cell, collation: Collation) -> Modelled<Option<bool>> {
        let (Some(text), Some(pattern)) = (self.spelt(text), self.spelt(pattern)) else {
            return Ok(None);
        };
        if pattern.contains('\\') || !(collation == Collation::Binary || (text.is_ascii() && pattern.is_ascii())) {
            return unmodelled("LIKE with an escape or with letters beyond ASCII");
        }
        // SQLite's LIKE ignores case under every collation.
        let collation = if self.meaning.dynamic_types { Collation::NoCase } else { collation };
        let text: Vec<char> = text.chars().map(|c| fold(c, collation)).collect();
        // `ends[n]`: the pattern so far matches the first n characters.
        let mut ends: Vec<bool> = (0..=text.len()).map(|length| length == 0).collect();
        for wanted in pattern.chars().map(|c| fold(c, collation)) {
            if wanted == '%' {
                for n in 1..ends.len() {
                    ends[n] |= ends[n - 1];
                }
            } else {
                for n in (1..ends.len()).rev() {
                    ends[n] = ends[n - 1] && (wanted == '_' || wanted == text[n - 1]);
                }
                ends[0] = false;
            }
        }
        Ok(ends.last().copied())
    }

    /// A text whose every character matters.
    pub(super) fn spelt<'c>(&self, cell: &'c Cell) -> Option<&'c str> {
        if cell.tolerance != Tolerance::Exact {
            self.mark_ambiguous("a function tells a group's spellings apart");
        }
        cell.value.as_text()
    }
}

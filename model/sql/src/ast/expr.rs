//! Scalar expressions.

use super::{AggregateFunction, Function, Query, SortKey, WindowFunction};
use crate::name::Name;
use crate::types::{Collation, Type};
use crate::value::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub kind: ExprKind,
    /// `Unknown` until the expression is [resolved](crate::resolve).
    pub ty: Type,
}

/// `NOT IN`, `NOT LIKE`, `IS NOT NULL` and their kin are `Not` around the plain form.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Literal(Value),
    Column(ColumnRef),
    /// In an upsert's assignments, the value that the statement tried to insert.
    Excluded(ColumnRef),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    IsNull(Box<Expr>),
    Binary(Box<Expr>, BinaryOp, Box<Expr>),
    Between {
        value: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
    },
    InList(Box<Expr>, Vec<Expr>),
    /// `%` and `_` are the wildcards, and there is no escape character.
    Like(Box<Expr>, Box<Expr>),
    /// `CASE x WHEN y` is read as `CASE WHEN x = y`.
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Cast(Box<Expr>, Type),
    Collate(Box<Expr>, Collation),
    /// A date or timestamp plus this interval.
    AddInterval(Box<Expr>, Interval),
    Call(Function, Vec<Expr>),
    Aggregate(Aggregate),
    Window(Window),
    Subquery(Box<Query>),
    Exists(Box<Query>),
    InSubquery(Box<Expr>, Box<Query>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ColumnRef {
    pub table: Option<Name>,
    pub name: Name,
    /// Set by resolution.
    pub slot: Option<Slot>,
}

/// Where a resolved column's value is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    /// How many subquery expressions outwards its SELECT is: 0 unless the reference is correlated.
    pub depth: usize,
    /// Which of that SELECT's [sources](super::From::sources), from the left.
    pub source: usize,
    /// Which of that source's columns.
    pub column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    /// Truncates if the result's type is an integer. A decimal quotient rounds half away from zero.
    Divide,
    /// Takes the sign of the dividend.
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// Equality under which NULL equals NULL.
    NotDistinct,
    And,
    Or,
}

impl BinaryOp {
    pub fn is_arithmetic(self) -> bool {
        matches!(self, Self::Add | Self::Subtract | Self::Multiply | Self::Divide | Self::Remainder)
    }

    pub fn is_comparison(self) -> bool {
        !self.is_arithmetic() && !matches!(self, Self::And | Self::Or)
    }

    /// The operator that gives the same result with its operands swapped.
    pub fn mirrored(self) -> Option<Self> {
        match self {
            Self::Subtract | Self::Divide | Self::Remainder => None,
            Self::Less => Some(Self::Greater),
            Self::LessOrEqual => Some(Self::GreaterOrEqual),
            Self::Greater => Some(Self::Less),
            Self::GreaterOrEqual => Some(Self::LessOrEqual),
            symmetric => Some(symmetric),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum TimeUnit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub count: i32,
    pub unit: TimeUnit,
}

impl Interval {
    pub fn seconds(self) -> crate::Seconds {
        i64::from(self.count)
            * match self.unit {
                TimeUnit::Second => 1,
                TimeUnit::Minute => 60,
                TimeUnit::Hour => 3600,
                TimeUnit::Day => 86_400,
                TimeUnit::Week => 604_800,
            }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub function: AggregateFunction,
    /// Empty for `COUNT(*)`.
    pub arguments: Vec<Expr>,
    pub distinct: bool,
}

/// A window function over the default frame: up to the current row's last peer, or the whole partition if unordered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub function: WindowFunction,
    pub arguments: Vec<Expr>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
}

impl From<ExprKind> for Expr {
    fn from(kind: ExprKind) -> Self {
        Self { kind, ty: Type::Unknown }
    }
}

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        ExprKind::Not(self.into()).into()
    }
}

impl Expr {
    pub fn literal(value: impl Into<Value>) -> Self {
        ExprKind::Literal(value.into()).into()
    }

    pub fn column(name: impl Into<Name>) -> Self {
        ExprKind::Column(ColumnRef { table: None, name: name.into(), slot: None }).into()
    }

    pub fn qualified(table: impl Into<Name>, name: impl Into<Name>) -> Self {
        ExprKind::Column(ColumnRef { table: Some(table.into()), name: name.into(), slot: None }).into()
    }

    pub fn binary(self, op: BinaryOp, right: Self) -> Self {
        ExprKind::Binary(self.into(), op, right.into()).into()
    }

    pub fn is_null(self) -> Self {
        ExprKind::IsNull(self.into()).into()
    }

    pub fn call(function: Function, arguments: Vec<Self>) -> Self {
        ExprKind::Call(function, arguments).into()
    }

    pub fn aggregate(function: AggregateFunction, arguments: Vec<Self>) -> Self {
        ExprKind::Aggregate(Aggregate { function, arguments, distinct: false }).into()
    }

    pub fn count_rows() -> Self {
        Self::aggregate(AggregateFunction::Count, Vec::new())
    }

    /// The AND of all the terms; `None` if there are none.
    pub fn all(terms: impl IntoIterator<Item = Self>) -> Option<Self> {
        terms.into_iter().reduce(|left, right| left.binary(BinaryOp::And, right))
    }

    /// The terms that this expression ANDs together, or itself.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::Binary(left, BinaryOp::And, right) => [left.conjuncts(), right.conjuncts()].concat(),
            _ => vec![self],
        }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        match &self.kind {
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_column(&self) -> Option<&ColumnRef> {
        match &self.kind {
            ExprKind::Column(column) => Some(column),
            _ => None,
        }
    }

    /// Whether it compares its operands with each other.
    pub fn compares(&self) -> bool {
        match &self.kind {
            ExprKind::Binary(_, op, _) => op.is_comparison(),
            kind => matches!(kind, ExprKind::Between { .. } | ExprKind::InList(..)),
        }
    }

    pub fn has_aggregate(&self) -> bool {
        self.any(&|expr| matches!(expr.kind, ExprKind::Aggregate(_)))
    }

    pub fn has_window(&self) -> bool {
        self.any(&|expr| matches!(expr.kind, ExprKind::Window(_)))
    }

    pub fn has_subquery(&self) -> bool {
        self.any(&|expr| expr.subquery().is_some())
    }
}

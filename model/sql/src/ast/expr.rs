//! Scalar expressions.

use std::sync::Arc;

use super::function::Argument;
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
    /// A default, a CHECK or a generated column that mvcheck cannot read, as it was written.
    Unread(Arc<str>),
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
    Month,
    Year,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub count: i32,
    pub unit: TimeUnit,
}

impl Interval {
    /// `None` for an interval whose length is fixed.
    pub fn months(self) -> Option<i32> {
        match self.unit {
            TimeUnit::Month => Some(self.count),
            TimeUnit::Year => Some(self.count.saturating_mul(12)),
            _ => None,
        }
    }

    /// Beside its [months](Self::months).
    pub fn seconds(self) -> crate::Seconds {
        i64::from(self.count)
            * match self.unit {
                TimeUnit::Second => 1,
                TimeUnit::Minute => 60,
                TimeUnit::Hour => 3600,
                TimeUnit::Day => 86_400,
                TimeUnit::Week => 604_800,
                TimeUnit::Month | TimeUnit::Year => 0,
            }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub function: AggregateFunction,
    /// Empty for `COUNT(*)`.
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    /// `FILTER (WHERE …)`.
    pub filter: Option<Box<Expr>>,
    /// The order in which `STRING_AGG` takes its values.
    pub order_by: Vec<SortKey>,
}

impl Aggregate {
    pub fn new(function: AggregateFunction, arguments: Vec<Expr>) -> Self {
        Self { function, arguments, distinct: false, filter: None, order_by: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub function: WindowFunction,
    pub arguments: Vec<Expr>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    /// `None` reaches up to the current row's last peer, or over the whole partition if it is unordered.
    pub frame: Option<Frame>,
}

/// `ROWS BETWEEN`. Each end counts rows from the current one, backwards if negative, and `None` is unbounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub start: Option<i32>,
    pub end: Option<i32>,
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

    /// A literal for a column of this type. A boolean is an integer to mvcheck, and not to every engine.
    pub fn literal_of(ty: Type, value: Value) -> Self {
        if ty == Type::Boolean && !value.is_null() { Self::literal(value).cast(ty) } else { Self::literal(value) }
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
        ExprKind::Aggregate(Aggregate::new(function, arguments)).into()
    }

    pub fn cast(self, ty: Type) -> Self {
        ExprKind::Cast(self.into(), ty).into()
    }

    /// Holds for the rows that have these values in these columns.
    pub fn has_values(columns: &[Name], values: &[Value]) -> Option<Self> {
        let equal = |(column, value): (&Name, &Value)| {
            Self::column(column.clone()).binary(BinaryOp::Equal, Self::literal(value.clone()))
        };
        Self::all(columns.iter().zip(values).map(equal))
    }

    pub fn is_unread(&self) -> bool {
        matches!(self.kind, ExprKind::Unread(_))
    }

    pub fn count_rows() -> Self {
        Self::aggregate(AggregateFunction::Count, Vec::new())
    }

    /// The AND of all the terms; `None` if there are none.
    pub fn all(terms: impl IntoIterator<Item = Self>) -> Option<Self> {
        terms.into_iter().reduce(|left, right| left.binary(BinaryOp::And, right))
    }

    /// Whether its form alone makes it true, false or NULL.
    pub fn is_condition(&self) -> bool {
        use ExprKind as K;
        match &self.kind {
            K::Binary(_, op, _) => !op.is_arithmetic(),
            K::Not(_) | K::IsNull(_) | K::Between { .. } | K::InList(..) | K::Like(..) => true,
            kind => matches!(kind, K::Exists(_) | K::InSubquery(..)),
        }
    }

    /// The terms that this expression ANDs together, or itself.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::Binary(left, BinaryOp::And, right) => [left.conjuncts(), right.conjuncts()].concat(),
            _ => vec![self],
        }
    }

    /// Each column's index and its value, if this resolved filter is only `column = literal AND …` over integers and
    /// text. A write can then look its row up by a key.
    pub fn column_equalities(&self) -> Option<Vec<(usize, &Value)>> {
        fn equality(test: &Expr) -> Option<(usize, &Value)> {
            let ExprKind::Binary(left, BinaryOp::Equal, right) = &test.kind else { return None };
            let (column, literal) = if left.as_literal().is_some() { (right, left) } else { (left, right) };
            let index = column.as_column()?.slot?.column;
            let value = literal.as_literal()?;
            match value {
                Value::Int(_) => column.ty.is_integer().then_some((index, value)),
                Value::Text(_) => column.ty.is_text().then_some((index, value)),
                _ => None,
            }
        }
        self.conjuncts().into_iter().map(equality).collect()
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

impl From<Argument> for Expr {
    fn from(argument: Argument) -> Self {
        match argument {
            Argument::Text(text) => Self::literal(text),
            Argument::Integer(integer) => Self::literal(integer),
        }
    }
}

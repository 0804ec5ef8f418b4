//! An engine's own spelling of types, literals, functions and quotes.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Printer;
use super::expr::Over;
use crate::ast::{AggregateFunction, Expr, ExprKind, Function, WindowFunction};
use crate::dialect::Family;
use crate::name::Name;
use crate::template::{Filling, Quoting, Template};
use crate::types::{TextKind, Type};
use crate::value::Value;

/// What is missing here is spelt as the dialect has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Words {
    pub quoting: Quotes,
    pub types: BTreeMap<TypeName, Template>,
    pub literals: BTreeMap<LiteralName, Template>,
    pub functions: BTreeMap<FunctionName, Template>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quotes {
    /// The character around a name.
    name: Option<char>,
    /// Whether a backslash in a text must be doubled.
    backslash_escapes: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TypeName {
    Boolean,
    Tinyint,
    Smallint,
    Int,
    Bigint,
    /// Of any width.
    Unsigned,
    Decimal,
    Real,
    Double,
    Char,
    Varchar,
    Text,
    Bytes,
    Date,
    Timestamp,
    /// What wraps the type of a column that may be NULL, where columns are NOT NULL by default.
    Nullable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LiteralName {
    Decimal,
    Float,
    Bytes,
    Date,
    Timestamp,
}

/// A function of any sort, by its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum FunctionName {
    Scalar(Function),
    Aggregate(AggregateFunction),
    Window(WindowFunction),
}

impl FunctionName {
    pub fn all() -> impl Iterator<Item = Self> {
        use strum::VariantArray;
        let scalars = Function::VARIANTS.iter().copied().map(Self::Scalar);
        let aggregates = AggregateFunction::VARIANTS.iter().copied().map(Self::Aggregate);
        scalars.chain(aggregates).chain(WindowFunction::OWN.map(Self::Window))
    }

    pub fn is_on_request(self) -> bool {
        use {AggregateFunction as A, Function as F};
        match self {
            Self::Scalar(F::Sign | F::Floor | F::Ceil | F::DateBin | F::TimeBucket) => true,
            Self::Scalar(function) => function.signature().is_some_and(|it| it.is_on_request),
            Self::Aggregate(function) => {
                matches!(function, A::StddevSamp) || (function.arity().0 == 2 && function != A::StringAgg)
            }
            Self::Window(_) => false,
        }
    }

    /// The function that the expression calls, and its arguments.
    pub fn called_by(expr: &Expr) -> Option<(Self, &[Expr])> {
        match &expr.kind {
            ExprKind::Call(function, arguments) => Some((Self::Scalar(*function), arguments)),
            ExprKind::Aggregate(call) => Some((Self::Aggregate(call.function), &call.arguments)),
            ExprKind::Window(call) => match call.function {
                WindowFunction::Aggregate(function) => Some((Self::Aggregate(function), &call.arguments)),
                function => Some((Self::Window(function), &call.arguments)),
            },
            _ => None,
        }
    }
}

impl std::fmt::Display for FunctionName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match self {
            Self::Scalar(function) => function.to_string(),
            Self::Aggregate(function) => function.to_string(),
            Self::Window(function) => function.name(),
        };
        f.pad(&name.to_lowercase())
    }
}

impl TryFrom<String> for FunctionName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        crate::name::choose("function", &name, Self::all())
    }
}

impl Words {
    /// Each template, with the placeholders that it may have.
    pub(crate) fn templates(&self) -> impl Iterator<Item = (&Template, &'static [&'static str])> {
        let types = self.types.iter().map(|(name, template)| match name {
            TypeName::Decimal => (template, &["precision", "scale"][..]),
            TypeName::Char | TypeName::Varchar => (template, &["length"][..]),
            TypeName::Unsigned => (template, &["bits"][..]),
            TypeName::Nullable => (template, &["type"][..]),
            _ => (template, &[][..]),
        });
        let literals = self.literals.iter().map(|(name, template)| match name {
            LiteralName::Decimal => (template, &["value", "scale"][..]),
            _ => (template, &["value"][..]),
        });
        types.chain(literals).chain(self.functions.values().map(|template| (template, Self::OF_CALL)))
    }

    pub(crate) const OF_CALL: &[&str] = &["arguments", "1", "2", "3", "unit", "over"];
}

impl Printer<'_> {
    fn filled(self, template: &Template, argument: impl Fn(&str) -> Option<String>) -> Option<String> {
        template.fill(&self, &|key| argument(key).map(Filling::Sql)).into_iter().next()
    }

    pub(super) fn name_quote(self) -> char {
        let own = self.words.and_then(|words| words.quoting.name);
        own.unwrap_or(if self.family() == Family::MySql { '`' } else { '"' })
    }

    pub(super) fn type_name(self, ty: Type) -> Option<String> {
        let types = &self.words?.types;
        let (name, size) = match ty {
            Type::Boolean => (TypeName::Boolean, 0),
            Type::Integer { bits, unsigned: true } => (TypeName::Unsigned, bits.into()),
            Type::Integer { bits: 8, .. } => (TypeName::Tinyint, 0),
            Type::Integer { bits: 16, .. } => (TypeName::Smallint, 0),
            Type::Integer { bits: 32, .. } => (TypeName::Int, 0),
            Type::Integer { bits: 64, .. } => (TypeName::Bigint, 0),
            Type::Decimal { precision, .. } => (TypeName::Decimal, precision.into()),
            Type::Real => (TypeName::Real, 0),
            Type::Double => (TypeName::Double, 0),
            Type::Text { kind: TextKind::Char(length), .. } => (TypeName::Char, length),
            Type::Text { kind: TextKind::Varchar(length), .. } => (TypeName::Varchar, length),
            Type::Text { kind: TextKind::Lob, .. } => (TypeName::Text, 0),
            Type::Binary { .. } => (TypeName::Bytes, 0),
            Type::Date => (TypeName::Date, 0),
            Type::Timestamp => (TypeName::Timestamp, 0),
            _ => return None,
        };
        self.filled(types.get(&name)?, |key| Some(if key == "scale" { ty.scale().into() } else { size }.to_string()))
    }

    pub(super) fn wraps_nullable(self) -> bool {
        self.words.is_some_and(|words| words.types.contains_key(&TypeName::Nullable))
    }

    pub(crate) fn column_type(self, ty: Type, not_null: bool) -> String {
        let wrapper = self.words.and_then(|words| words.types.get(&TypeName::Nullable)).filter(|_| !not_null);
        wrapper.and_then(|it| self.filled(it, |_| Some(self.print(&ty)))).unwrap_or_else(|| self.print(&ty))
    }

    pub(super) fn literal(self, value: &Value) -> Option<String> {
        let literals = &self.words?.literals;
        let (name, text, scale) = match value {
            Value::Decimal(decimal) => (LiteralName::Decimal, decimal.to_string(), decimal.scale()),
            Value::Float(float) => (LiteralName::Float, format!("{float:e}"), 0),
            Value::Bytes(bytes) => (LiteralName::Bytes, bytes.iter().map(|byte| format!("{byte:02x}")).collect(), 0),
            Value::Date(date) => (LiteralName::Date, date.to_string(), 0),
            Value::Timestamp(moment) => (LiteralName::Timestamp, moment.to_string(), 0),
            Value::Null | Value::Int(_) | Value::Text(_) => return None,
        };
        self.filled(literals.get(&name)?, |key| Some(if key == "scale" { scale.to_string() } else { text.clone() }))
    }

    /// A call by the first of its template's texts that the arguments can fill.
    pub(super) fn call(self, expr: &Expr) -> Option<String> {
        let functions = &self.words?.functions;
        let (name, arguments) = FunctionName::called_by(expr)?;
        // A template has no place for these clauses.
        let has_clauses =
            matches!(&expr.kind, ExprKind::Aggregate(call) if call.filter.is_some() || !call.order_by.is_empty());
        let template = functions.get(&name).filter(|_| !has_clauses)?;
        let over = if let ExprKind::Window(window) = &expr.kind {
            format!(" {}", self.show(&Over(window)))
        } else {
            String::new()
        };
        let is_distinct = matches!(&expr.kind, ExprKind::Aggregate(call) if call.distinct);
        let spelt = self.filled(template, |key| match key {
            "arguments" if arguments.is_empty() && matches!(name, FunctionName::Aggregate(_)) => Some("*".into()),
            "arguments" => Some(format!("{}{}", if is_distinct { "DISTINCT " } else { "" }, self.show(arguments))),
            "unit" => arguments.first()?.as_literal()?.as_text().map(String::from),
            "over" => Some(over.clone()),
            _ if is_distinct => None,
            position => arguments.get(position.parse::<usize>().ok()? - 1).map(|argument| self.print(argument)),
        })?;
        Some(if template.mentions("over") { spelt } else { spelt + &over })
    }
}

impl Quoting for Printer<'_> {
    fn name(&self, name: &Name) -> String {
        Printer::print(*self, name)
    }

    fn escaped(&self, text: &str) -> String {
        let own = self.words.and_then(|words| words.quoting.backslash_escapes);
        let text = text.replace('\'', "''");
        if own.unwrap_or(self.family() == Family::MySql) { text.replace('\\', "\\\\") } else { text }
    }
}

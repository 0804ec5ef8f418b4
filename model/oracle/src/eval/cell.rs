//! A value, with the leeway that SQL leaves an engine in reporting it.

use std::sync::Arc;

use mvcheck_sql::{Collation, Type, Value};

use super::number::{distance, to_float};
use super::order::compare;

pub(crate) type Row = Arc<[Cell]>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cell {
    pub value: Value,
    pub leeway: Leeway,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Leeway {
    Exact,
    /// A quotient, whose scale is open, or a float that has been rounded: any number this close will do.
    Within(f64),
    /// One text standing for several that are equal under the collation, as a group's key does.
    Spelling(Collation),
    /// The engine's own choice, such as a sequence number.
    Any,
}

impl From<Value> for Cell {
    fn from(value: Value) -> Self {
        Self { value, leeway: Leeway::Exact }
    }
}

impl From<Option<bool>> for Cell {
    fn from(truth: Option<bool>) -> Self {
        Value::from(truth).into()
    }
}

pub(crate) fn values(row: &[Cell]) -> Vec<Value> {
    row.iter().map(|cell| cell.value.clone()).collect()
}

impl Cell {
    pub const NULL: Self = Self { value: Value::Null, leeway: Leeway::Exact };

    pub fn any(value: Value) -> Self {
        Self { value, leeway: Leeway::Any }
    }

    pub fn within(value: Value, slack: f64) -> Self {
        Self { value, leeway: if slack > 0.0 { Leeway::Within(slack) } else { Leeway::Exact } }
    }

    /// The same number, which an engine may give as an exact one or as a float.
    pub fn of_either_kind(self) -> Self {
        Self { leeway: Leeway::Within(self.slack().max(f64::MIN_POSITIVE)), ..self }
    }

    pub fn is_null(&self) -> bool {
        self.value.is_null()
    }

    pub fn slack(&self) -> f64 {
        if let Leeway::Within(slack) = self.leeway { slack } else { 0.0 }
    }

    /// Whether a condition with this value holds; `None` for NULL.
    pub fn truth(&self) -> Option<bool> {
        (!self.is_null()).then(|| to_float(&self.value) != 0.0)
    }

    /// This cell as the representative of all that equal it in a column of this type.
    pub fn representative(self, ty: Type) -> Self {
        match (&self.value, self.leeway, ty.collation()) {
            (Value::Text(_), Leeway::Exact, collation) if collation != Collation::Binary => {
                Self { leeway: Leeway::Spelling(collation), ..self }
            }
            _ => self,
        }
    }

    /// Whether an engine may report this cell as `actual`. Integers and decimals are one kind; floats are another.
    pub fn admits(&self, actual: &Value) -> bool {
        use Value::{Decimal, Float, Int, Text};
        match (self.leeway, &self.value, actual) {
            (Leeway::Any, ..) => true,
            (Leeway::Within(slack), _, Int(_) | Decimal(_) | Float(_)) => distance(&self.value, actual) <= slack,
            (Leeway::Spelling(collation), Text(_), Text(_)) => compare(&self.value, actual, collation).is_eq(),
            (_, Int(_) | Decimal(_), Int(_) | Decimal(_)) | (_, Float(_), Float(_)) => {
                compare(&self.value, actual, Collation::Binary).is_eq()
            }
            _ => self.value == *actual,
        }
    }
}

//! A value, and the tolerance within which an engine may report it.

use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::{Collation, Type, Value};

use super::number::{distance, to_float};
use super::order::compare;

pub(crate) type CellRow = Arc<[Cell]>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cell {
    pub value: Value,
    pub tolerance: Tolerance,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tolerance {
    Exact,
    /// A quotient, whose scale is open, or a float that has been rounded: any number this close will do.
    Within(f64),
    /// One text standing for several that are equal under the collation, as a group's key does.
    Spelling(Collation),
    /// Texts that were joined in an order that SQL leaves open: the same characters, in any order.
    Shuffled,
    /// The engine's own choice, such as a sequence number.
    Any,
}

impl From<Value> for Cell {
    fn from(value: Value) -> Self {
        Self { value, tolerance: Tolerance::Exact }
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
    pub const NULL: Self = Self { value: Value::Null, tolerance: Tolerance::Exact };

    pub fn any(value: Value) -> Self {
        Self { value, tolerance: Tolerance::Any }
    }

    pub fn within(value: Value, error_bound: f64) -> Self {
        Self { value, tolerance: if error_bound > 0.0 { Tolerance::Within(error_bound) } else { Tolerance::Exact } }
    }

    /// The same number, which an engine may give as an exact one or as a float.
    pub fn of_either_kind(self) -> Self {
        Self { tolerance: Tolerance::Within(self.error_bound().max(f64::MIN_POSITIVE)), ..self }
    }

    pub fn is_null(&self) -> bool {
        self.value.is_null()
    }

    pub fn error_bound(&self) -> f64 {
        if let Tolerance::Within(error_bound) = self.tolerance { error_bound } else { 0.0 }
    }

    /// Whether a condition with this value holds; `None` for NULL.
    pub fn truth(&self) -> Option<bool> {
        (!self.is_null()).then(|| to_float(&self.value) != 0.0)
    }

    /// This cell as the representative of all that equal it in a column of this type.
    pub fn representative(self, ty: Type) -> Self {
        match (&self.value, self.tolerance, ty.collation()) {
            (Value::Text(_), Tolerance::Exact, collation) if collation != Collation::Binary => {
                Self { tolerance: Tolerance::Spelling(collation), ..self }
            }
            _ => self,
        }
    }

    /// Whether an engine may report this cell as `actual`. Integers and decimals are one kind; floats are another.
    pub fn admits(&self, actual: &Value) -> bool {
        use Value::{Decimal, Float, Int, Text};
        match (self.tolerance, &self.value, actual) {
            (Tolerance::Any, ..) => true,
            (Tolerance::Within(error_bound), _, Int(_) | Decimal(_) | Float(_)) => {
                distance(&self.value, actual) <= error_bound
            }
            (Tolerance::Shuffled, Text(expected), Text(actual)) => {
                expected.chars().sorted().eq(actual.chars().sorted())
            }
            (Tolerance::Spelling(collation), Text(_), Text(_)) => compare(&self.value, actual, collation).is_eq(),
            (_, Int(_) | Decimal(_), Int(_) | Decimal(_)) | (_, Float(_), Float(_)) => {
                compare(&self.value, actual, Collation::Binary).is_eq()
            }
            _ => self.value == *actual,
        }
    }
}

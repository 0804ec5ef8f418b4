//! Comparing, grouping and sorting cells, whose tolerances may leave the outcome open.

use std::cmp::Ordering;

use mvcheck_sql::ast::SortKey;
use mvcheck_sql::{Collation, Type, Value};

use super::number::distance;
use super::order::{Key, compare, folds_unknowably, key};
use super::{Cell, Evaluator, Tolerance};

impl Evaluator<'_> {
    /// `None` if either is NULL.
    pub(super) fn compare(&self, a: &Cell, b: &Cell, collation: Collation) -> Option<Ordering> {
        if a.is_null() || b.is_null() {
            return None;
        }
        let error_bound = a.error_bound() + b.error_bound();
        if error_bound > 0.0 && distance(&a.value, &b.value) <= error_bound {
            self.mark_ambiguous("a comparison turns on rounding");
        }
        if a.value != b.value && (folds_unknowably(&a.value, collation) || folds_unknowably(&b.value, collation)) {
            self.mark_ambiguous("non-ASCII letters meet a case-insensitive collation");
        }
        if let (Value::Int(int), Value::Float(float)) | (Value::Float(float), Value::Int(int)) = (&a.value, &b.value)
            && *int as f64 == *float
            && *float as i128 != *int
            && self.meaning.dynamic_types
        {
            self.mark_ambiguous("SQLite compares an integer with a float without rounding it");
        }
        self.note_open_text(a, collation);
        self.note_open_text(b, collation);
        Some(compare(&a.value, &b.value, collation))
    }

    pub(super) fn key(&self, cell: &Cell, ty: Type) -> Key {
        if cell.error_bound() > 0.0 {
            self.mark_ambiguous("rounded numbers are grouped");
        }
        if folds_unknowably(&cell.value, ty.collation()) {
            self.mark_ambiguous("non-ASCII letters meet a case-insensitive collation");
        }
        self.note_open_text(cell, ty.collation());
        key(&cell.value, ty)
    }

    fn note_open_text(&self, cell: &Cell, collation: Collation) {
        match cell.tolerance {
            Tolerance::Spelling(own) if own != collation => {
                self.mark_ambiguous("a group's spelling is compared more strictly")
            }
            Tolerance::Any | Tolerance::Shuffled => {
                self.mark_ambiguous("a value of the engine's own choosing is compared")
            }
            _ => {}
        }
    }

    /// Orders two rows by the values of their sort keys.
    pub(super) fn compare_sorted(&self, keys: &[SortKey], a: &[Cell], b: &[Cell]) -> Ordering {
        let by_key = |(key, (a, b)): (&SortKey, (&Cell, &Cell))| match self.compare(a, b, key.expr.ty.collation()) {
            Some(order) if key.descending => order.reverse(),
            Some(order) => order,
            None if key.nulls_first.unwrap_or(self.meaning.nulls_first(key.descending)) => {
                b.is_null().cmp(&a.is_null())
            }
            None => a.is_null().cmp(&b.is_null()),
        };
        keys.iter().zip(a.iter().zip(b)).map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

//! Housekeeping changes no row. The model only notes it, so that the next wrong read can be put down to it.

use mvcheck_sql::ErrorKind;
use mvcheck_sql::ast::Housekeeping;

use super::{AllowedErrors, Model, Success};
use crate::halt::{Modelled, must_fail};
use crate::rule::Rule;

impl Model {
    pub(super) fn housekeeping(&mut self, Housekeeping { object, column, .. }: &Housekeeping) -> Modelled<Success> {
        if let Some(table) = self.tables.get_mut(object) {
            table.has_had_housekeeping = true;
        } else if !self.views.contains_key(object) {
            return must_fail(ErrorKind::NoSuchObject, format!("no table or view {object}"));
        }
        for name in self.readers(object).iter().chain([object]) {
            if let Some(view) = self.view_mut(name) {
                view.rules_for_next_read.insert(Rule::HousekeepingChangesNothing);
                view.rules_for_next_refresh.insert(Rule::HousekeepingChangesNothing);
                // It may have changed the column's type, and with it whether the view's query is valid.
                view.may_be_ill_typed |= column.is_some();
            }
        }
        // There may be nothing to merge or to decompress. It is the reads afterwards that test the law.
        Ok(Success::PLAIN.allowing(AllowedErrors::Any))
    }
}

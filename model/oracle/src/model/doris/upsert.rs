//! INSERT under a key model: a whole-row upsert, a partial update that keeps the columns that it leaves out, or a merge.

use mvcheck_sql::ast::{Insert, InsertSource, KeyModel};

use crate::halt::{Modelled, invalid, unmodelled};
use crate::model::tables::write::Write;

impl Write<'_> {
    /// On a Unique Key table, a row whose key is taken updates the row that has the key.
    pub fn insert_by_key_model(&mut self, insert: &Insert, columns: &[usize]) -> Modelled<()> {
        let key = self.table.def.primary_key.len();
        let wants_partial = self.model.sessions.get(&self.connection).is_some_and(|it| it.partial_update);
        self.is_partial = wants_partial && key > 0 && columns.len() < self.fields.len();
        self.is_blind = !self.is_partial;
        if self.is_partial && !(0..key).all(|column| columns.contains(&column)) {
            return invalid("a partial update leaves out a key column");
        }
        let merges = self.assignments(&self.table.def.merges())?;
        let is_ordered = !matches!(insert.source, InsertSource::Query(_));
        for given in self.rows_to_insert(insert)? {
            let mut cells = self.given_cells(columns, given)?;
            let conflicting = match self.table.def.key_model() {
                Some(KeyModel::Aggregate(key)) => self.table.row_in_group(key.len(), &cells),
                _ => self.table.conflicting_rows(&cells.as_slice().into()).pop(),
            };
            let old = conflicting.and_then(|id| self.table.row(id)).cloned();
            if !is_ordered && self.changes.iter().any(|change| Some(change.row) == conflicting) {
                return unmodelled("an upsert depends on an order that SQL leaves open");
            }
            if let Some(old) = old.as_ref().filter(|_| self.is_partial) {
                for column in (0..cells.len()).filter(|column| !columns.contains(column)) {
                    cells[column] = old[column].clone();
                }
            }
            let mut new = self.completed(cells)?;
            if let Some(old) = old.as_ref().filter(|_| !merges.is_empty()) {
                new = self.assigned(old, Some(&new), &merges)?;
            }
            self.last_row += 1;
            self.statement = if is_ordered { self.last_row } else { self.statement };
            self.record(conflicting.unwrap_or(self.last_row), old, Some(new));
        }
        Ok(())
    }
}

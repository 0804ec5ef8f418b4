//! Computes a refresh. Nothing here writes: a refresh may be paused before it does.

use mvcheck_sql::ErrorKind;

use super::Maintainer;
use super::changes::{Bag, StateChange, ViewChanges};
use super::groups::GroupMerger;
use super::plan::BranchPlan;
use crate::catalog::{StoredTable, StoredView};
use crate::store::Stamp;
use crate::table::partition;
use crate::transaction::{StoredChange, WriteSet};
use crate::{Mutant, Result};

impl Maintainer<'_> {
    /// A FAST refresh: applies what the logs hold above the position.
    pub fn incremental(&self, table: &StoredTable, view: &StoredView, position: Stamp) -> Result<ViewChanges> {
        let mut rows = Bag::default();
        let mut states = Vec::new();
        for part in &self.plan(view)?.parts {
            let Some([lost, gained]) = &part.delta else {
                return ErrorKind::Internal.fail("the view has no delta");
            };
            let mut parameters = part.parameters.clone();
            parameters[0] = position.into();
            let lost = self.store.query(lost, &parameters)?;
            let gained = self.store.query(gained, &parameters)?;
            if let Some(groups) = &part.groups {
                GroupMerger::new(self.store, self.schema.planted, groups, parameters, &mut rows, &mut states)
                    .merge(lost, gained)?;
            } else {
                rows.remove(lost);
                rows.add(gained);
            }
        }
        Ok(ViewChanges { writes: self.changes(table, rows)?, states })
    }

    /// A COMPLETE refresh. Rows that stay as they are do not change, so a log on the view holds the difference.
    pub fn recompute(&self, table: &StoredTable, view: &StoredView) -> Result<ViewChanges> {
        let (rows, states) = self.difference(table, &self.plan(view)?.parts)?;
        Ok(ViewChanges { writes: self.changes(table, rows)?, states })
    }

    /// Recomputes one partition. The hidden state is left behind, until the next complete refresh.
    pub fn recompute_partition(&self, table: &StoredTable, view: &StoredView, partition: usize) -> Result<ViewChanges> {
        let plan = self.plan(view)?;
        let parts =
            if self.schema.planted.has(Mutant::PartitionRefreshSkipsBranch) { &plan.parts[..1] } else { &plan.parts };
        let (mut rows, _) = self.difference(table, parts)?;
        rows.0.retain(|_, (row, _)| partition::of_row(&table.def, row) == Ok(partition));
        Ok(ViewChanges { writes: self.changes(table, rows)?, states: Vec::new() })
    }

    /// The query's rows less the stored ones.
    pub(super) fn difference(&self, table: &StoredTable, parts: &[BranchPlan]) -> Result<(Bag, Vec<StateChange>)> {
        let mut rows = Bag::default();
        let mut states = Vec::new();
        for part in parts {
            let computed = self.store.query(&part.whole, &part.parameters)?;
            if let Some(groups) = &part.groups {
                GroupMerger::new(
                    self.store,
                    self.schema.planted,
                    groups,
                    part.parameters.clone(),
                    &mut rows,
                    &mut states,
                )
                .rebuild(computed)?;
            } else {
                rows.add(computed);
            }
        }
        rows.remove(self.store.scan(table.heap)?.into_iter().map(|stored| stored.cells));
        Ok((rows, states))
    }

    pub(super) fn changes(&self, table: &StoredTable, rows: Bag) -> Result<WriteSet> {
        let mut changes = Vec::new();
        for (fingerprint, (_, copies)) in rows.0.iter().filter(|(_, (_, copies))| *copies < 0) {
            let copies = if self.schema.planted.has(Mutant::DuplicatesRemovedTogether) {
                usize::MAX
            } else {
                copies.unsigned_abs()
            };
            let removed = self.store.find(table.heap, fingerprint)?.into_iter().take(copies);
            changes.extend(removed.map(|old| StoredChange::new(self.store, table.id, Some(old), None)));
        }
        for (row, copies) in rows.0.into_values().filter(|(_, copies)| *copies > 0) {
            partition::of_row(&table.def, &row)?;
            changes.extend((0..copies).map(|_| StoredChange::new(self.store, table.id, None, Some(row.clone()))));
        }
        Ok(changes.into())
    }
}

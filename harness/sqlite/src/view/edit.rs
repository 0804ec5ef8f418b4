//! Working out how a view must change. Nothing here writes: a refresh may be paused before it does.

use std::collections::BTreeMap;

use mvcheck_sql::ErrorKind;

use super::View;
use super::groups::Merger;
use super::plan::Part;
use crate::catalog::Table;
use crate::cell::{self, Cells};
use crate::database::Database;
use crate::store::{Heap, Stamp, Store};
use crate::transaction::{Change, WriteSet};
use crate::{Mutant, Result, partition};

/// The changes to a view's rows, and to its hidden state.
#[derive(Default)]
pub struct Edit {
    pub writes: WriteSet,
    states: Vec<StateEdit>,
}

pub enum StateEdit {
    Clear(Heap),
    Remove(Heap, Stamp),
    Put(Heap, Vec<u8>, Cells),
}

impl Edit {
    pub fn write_states(&self, store: &Store) -> Result<()> {
        self.states.iter().try_for_each(|edit| match edit {
            StateEdit::Clear(heap) => store.clear(*heap),
            StateEdit::Remove(heap, id) => store.remove(*heap, *id),
            StateEdit::Put(heap, key, state) => store.put(*heap, store.next_stamp(), key.clone().into(), state),
        })
    }
}

/// Rows by fingerprint, each with how many copies to add, or if negative to remove.
#[derive(Default)]
pub struct Bag(BTreeMap<Vec<u8>, (Cells, isize)>);

impl Bag {
    pub fn add(&mut self, rows: impl IntoIterator<Item = Cells>) {
        rows.into_iter().for_each(|row| self.0.entry(cell::fingerprint(&row)).or_insert((row, 0)).1 += 1);
    }

    pub fn remove(&mut self, rows: impl IntoIterator<Item = Cells>) {
        rows.into_iter().for_each(|row| self.0.entry(cell::fingerprint(&row)).or_insert((row, 0)).1 -= 1);
    }
}

impl Database {
    /// A FAST refresh: applies what the logs hold above the position.
    pub(super) fn advance(&self, table: &Table, view: &View, position: Stamp) -> Result<Edit> {
        let (mut rows, mut states) = (Bag::default(), Vec::new());
        for part in &self.plan(view)?.parts {
            let Some([lost, gained]) = &part.delta else {
                return ErrorKind::Internal.fail("the view has no delta");
            };
            let mut parameters = part.parameters.clone();
            parameters[0] = position.into();
            let (lost, gained) = (self.store.query(lost, &parameters)?, self.store.query(gained, &parameters)?);
            if let Some(groups) = &part.groups {
                Merger { db: self, groups, parameters, rows: &mut rows, edits: &mut states }.merge(lost, gained)?;
            } else {
                rows.remove(lost);
                rows.add(gained);
            }
        }
        Ok(Edit { writes: self.changes(table, rows)?, states })
    }

    /// A COMPLETE refresh. Rows that stay as they are do not change, so a log on the view holds the difference.
    pub fn recompute(&self, table: &Table, view: &View) -> Result<Edit> {
        let (rows, states) = self.difference(table, &self.plan(view)?.parts)?;
        Ok(Edit { writes: self.changes(table, rows)?, states })
    }

    /// Recomputes one partition. The hidden state is left behind, until the next complete refresh.
    pub(super) fn recompute_partition(&self, table: &Table, view: &View, partition: usize) -> Result<Edit> {
        let plan = self.plan(view)?;
        let parts = if self.has(Mutant::PartitionRefreshSkipsBranch) { &plan.parts[..1] } else { &plan.parts };
        let (mut rows, _) = self.difference(table, parts)?;
        rows.0.retain(|_, (row, _)| partition::of_row(&table.def, row) == Ok(partition));
        Ok(Edit { writes: self.changes(table, rows)?, states: Vec::new() })
    }

    /// The query's rows less the stored ones.
    fn difference(&self, table: &Table, parts: &[Part]) -> Result<(Bag, Vec<StateEdit>)> {
        let (mut rows, mut states) = (Bag::default(), Vec::new());
        for part in parts {
            let computed = self.store.query(&part.whole, &part.parameters)?;
            if let Some(groups) = &part.groups {
                let parameters = part.parameters.clone();
                Merger { db: self, groups, parameters, rows: &mut rows, edits: &mut states }.rebuild(computed)?;
            } else {
                rows.add(computed);
            }
        }
        rows.remove(self.store.scan(table.heap)?.into_iter().map(|stored| stored.cells));
        Ok((rows, states))
    }

    fn changes(&self, table: &Table, rows: Bag) -> Result<WriteSet> {
        let mut changes = Vec::new();
        for (fingerprint, (_, copies)) in rows.0.iter().filter(|(_, (_, copies))| *copies < 0) {
            let copies = if self.has(Mutant::DuplicatesRemovedTogether) { usize::MAX } else { copies.unsigned_abs() };
            let doomed = self.store.find(table.heap, fingerprint)?.into_iter().take(copies);
            changes.extend(doomed.map(|old| Change::new(&self.store, table.id, Some(old), None)));
        }
        for (row, copies) in rows.0.into_values().filter(|(_, copies)| *copies > 0) {
            partition::of_row(&table.def, &row)?;
            changes.extend((0..copies).map(|_| Change::new(&self.store, table.id, None, Some(row.clone()))));
        }
        Ok(changes.into())
    }
}

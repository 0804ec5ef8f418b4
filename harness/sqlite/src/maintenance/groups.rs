//! The hidden state of a grouped view: a row a group, from which its visible row is computed.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use mvcheck_sql::Collation;

use super::changes::{Bag, StateChange};
use crate::cell::{self, Cell, Cells, collation, exact};
use crate::mutant::Planted;
use crate::store::{Heap, Store};
use crate::translate::{GroupState, StateMerge};
use crate::{Mutant, Result, limits};

pub struct Groups {
    /// Its rows are tagged with their group's key.
    pub heap: Heap,
    pub state: GroupState,
    /// Computes from the base tables the state of the group whose state is bound, and perhaps of others.
    pub rescan: String,
}

/// What a group has lost and gained, each as the state of those rows alone.
#[derive(Default)]
struct GroupDelta {
    lost: Option<Cells>,
    gained: Option<Cells>,
}

/// Merges one refresh's delta into the groups of one branch.
pub struct GroupMerger<'a> {
    store: &'a Store,
    planted: Planted,
    groups: &'a Groups,
    parameters: Cells,
    rows: &'a mut Bag,
    state_changes: &'a mut Vec<StateChange>,
}

impl<'a> GroupMerger<'a> {
    pub fn new(
        store: &'a Store,
        planted: Planted,
        groups: &'a Groups,
        parameters: Cells,
        rows: &'a mut Bag,
        state_changes: &'a mut Vec<StateChange>,
    ) -> Self {
        Self { store, planted, groups, parameters, rows, state_changes }
    }

    /// Replaces all the groups.
    pub fn rebuild(&mut self, states: Vec<Cells>) -> Result<()> {
        self.state_changes.push(StateChange::Clear(self.groups.heap));
        states.into_iter().try_for_each(|state| self.put(state))
    }

    pub fn merge(&mut self, lost: Vec<Cells>, gained: Vec<Cells>) -> Result<()> {
        let keys = self.groups.state.keys;
        // Without GROUP BY, SQLite gives a state even for no rows.
        let has_rows = |state: &Cells| state[keys] != Cell::Integer(0);
        let mut deltas: BTreeMap<Vec<u8>, GroupDelta> = BTreeMap::new();
        for state in lost.into_iter().filter(has_rows) {
            let delta = deltas.entry(self.key_of(&state)).or_default();
            delta.lost = Some(state);
        }
        for state in gained.into_iter().filter(has_rows) {
            let delta = deltas.entry(self.key_of(&state)).or_default();
            delta.gained = Some(state);
        }
        for (key, delta) in deltas {
            let mut stored = self.store.find(self.groups.heap, &key)?.pop();
            if self.planted.has(Mutant::NullGroupMissed) {
                stored.take_if(|stored| stored.cells[..keys].contains(&Cell::Null));
            }
            if let Some(stored) = &stored {
                let row = self.evaluate(&self.groups.state.outputs, &stored.cells)?;
                self.rows.remove(row);
                self.state_changes.push(StateChange::Remove(self.groups.heap, stored.id));
            }
            let (mut state, settled) = self.merged(stored.as_ref().map(|stored| &stored.cells), &delta)?;
            let can_go = keys > 0 || self.planted.has(Mutant::ScalarRowRemoved);
            if can_go && cell::integer(&state[keys])? <= 0 && !self.planted.has(Mutant::EmptiedGroupKept) {
                self.state_changes.pop_if(|_| stored.is_some() && self.planted.has(Mutant::EmptiedGroupRemembered));
                continue;
            }
            if !settled {
                let rescanned = self.evaluate(&self.groups.rescan, &state)?;
                state = rescanned.into_iter().find(|state| self.key_of(state) == key).unwrap_or(state);
            }
            self.put(state)?;
        }
        Ok(())
    }

    /// The group's new state, and whether the delta was enough to settle all of it.
    fn merged(&self, stored: Option<&Cells>, delta: &GroupDelta) -> Result<(Cells, bool)> {
        let mut state = Vec::new();
        let mut settled = true;
        for (index, column) in self.groups.state.columns.iter().enumerate() {
            let [old, lost, gained] = [stored, delta.lost.as_ref(), delta.gained.as_ref()]
                .map(|state| state.map(|state| &state[index]).filter(|cell| **cell != Cell::Null));
            let total = || -> Result<i128> {
                let [old, lost, gained] = [old, lost, gained].map(|cell| cell.map_or(Ok(0), exact::read));
                let lost = lost?;
                let gained = gained?;
                old?.checked_sub(lost)
                    .and_then(|rest| rest.checked_add(gained))
                    .ok_or_else(|| limits::exceeded("38 digits in a sum"))
            };
            state.push(match column.merge {
                StateMerge::Key(collation) => {
                    // The row that gave the group its spelling may be among those lost.
                    settled &= lost.is_none() || collation == Collation::Binary;
                    old.or(gained).or(lost).cloned().unwrap_or(Cell::Null)
                }
                StateMerge::Count => Cell::Integer(total()? as i64),
                StateMerge::Sum if self.planted.has(Mutant::SumMergedAsFloat) => exact::wide(total()? as f64 as i128),
                StateMerge::Sum => exact::wide(total()?),
                StateMerge::Extreme(side, collation) => {
                    let beats = |a: &Cell, b: &Cell| compare(a, b, collation) == side;
                    let survives = lost.is_none_or(|lost| old.is_some_and(|old| beats(old, lost)));
                    settled &= survives || self.planted.has(Mutant::ExtremeKept);
                    let best = old.filter(|old| !gained.is_some_and(|gained| beats(gained, old))).or(gained);
                    best.cloned().unwrap_or(Cell::Null)
                }
                StateMerge::Rescan => {
                    settled &= lost.is_none() && (old.is_none() || gained.is_none());
                    old.or(gained).cloned().unwrap_or(Cell::Null)
                }
            });
        }
        Ok((state, settled))
    }

    fn put(&mut self, state: Cells) -> Result<()> {
        let row = self.evaluate(&self.groups.state.outputs, &state)?;
        self.rows.add(row);
        self.state_changes.push(StateChange::Put(self.groups.heap, self.key_of(&state), state));
        Ok(())
    }

    /// Runs a query with a group's state bound.
    fn evaluate(&mut self, sql: &str, state: &[Cell]) -> Result<Vec<Cells>> {
        for (column, cell) in self.groups.state.columns.iter().zip(state) {
            self.parameters[column.parameter] = cell.clone();
        }
        self.store.query(sql, &self.parameters)
    }

    fn key_of(&self, state: &[Cell]) -> Vec<u8> {
        cell::key(state.iter().zip(&self.groups.state.columns).filter_map(|(cell, column)| match column.merge {
            StateMerge::Key(_) if self.planted.has(Mutant::GroupsMatchedBytewise) => Some((cell, Collation::Binary)),
            StateMerge::Key(collation) => Some((cell, collation)),
            _ => None,
        }))
    }
}

/// Orders two cells of one type.
fn compare(a: &Cell, b: &Cell, collation: Collation) -> Ordering {
    match (a, b) {
        (Cell::Integer(a), Cell::Integer(b)) => a.cmp(b),
        (Cell::Real(a), Cell::Real(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
        (Cell::Text(a), Cell::Text(b)) => collation::compare(a, b, collation),
        (Cell::Blob(a), Cell::Blob(b)) => a.cmp(b),
        _ => Ordering::Equal,
    }
}

//! The result of a refresh, before it is committed.

use std::collections::BTreeMap;

use crate::Result;
use crate::cell::{self, Cells};
use crate::store::{Heap, Stamp, Store};
use crate::transaction::WriteSet;

/// The changes to a view's rows, and to its hidden state.
#[derive(Default)]
pub struct ViewChanges {
    pub writes: WriteSet,
    pub(super) states: Vec<StateChange>,
}

pub enum StateChange {
    Clear(Heap),
    Remove(Heap, Stamp),
    Put(Heap, Vec<u8>, Cells),
}

impl ViewChanges {
    pub fn write_states(&self, store: &Store) -> Result<()> {
        self.states.iter().try_for_each(|changes| match changes {
            StateChange::Clear(heap) => store.clear(*heap),
            StateChange::Remove(heap, id) => store.remove(*heap, *id),
            StateChange::Put(heap, key, state) => store.put(*heap, store.next_stamp(), key.clone().into(), state),
        })
    }
}

/// Rows by fingerprint, each with how many copies to add, or if negative to remove.
#[derive(Default)]
pub struct Bag(pub BTreeMap<Vec<u8>, (Cells, isize)>);

impl Bag {
    pub fn add(&mut self, rows: impl IntoIterator<Item = Cells>) {
        for row in rows {
            self.0.entry(cell::fingerprint(&row)).or_insert((row, 0)).1 += 1;
        }
    }

    pub fn remove(&mut self, rows: impl IntoIterator<Item = Cells>) {
        for row in rows {
            self.0.entry(cell::fingerprint(&row)).or_insert((row, 0)).1 -= 1;
        }
    }
}

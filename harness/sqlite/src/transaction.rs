//! An open transaction is a write set. SQLite has one writer at a time, so the set stays outside it until
//! COMMIT, and is applied, and rolled back again, for each of its own statements. Only through a run of its own writes
//! does it stay applied.

use std::sync::Arc;

use mvcheck_sql::{ErrorKind, Name, SqlError};

use crate::Result;
use crate::cell::Cells;
use crate::store::{Stamp, Store, StoredRow};

/// One row inserted, updated or deleted.
#[derive(Debug)]
pub struct StoredChange {
    pub table: Stamp,
    pub row: Stamp,
    pub old: Option<Cells>,
    pub new: Option<Cells>,
    /// The sequence numbers of the two images, given when the statement ran.
    pub sequence: [Stamp; 2],
    /// Whether it is an upsert of a whole row, which need not read the one in its way.
    pub is_blind: bool,
}

impl StoredChange {
    pub fn new(store: &Store, table: Stamp, old: Option<StoredRow>, new: Option<Cells>) -> Self {
        assert!(old.is_some() || new.is_some(), "a change inserts, updates or deletes a row");
        let sequence = [store.next_stamp(), store.next_stamp()];
        let row = old.as_ref().map_or(sequence[0], |old| old.id);
        Self { table, row, old: old.map(|old| old.cells), new, sequence, is_blind: false }
    }

    pub fn images(&self) -> impl Iterator<Item = &Cells> {
        self.old.iter().chain(&self.new)
    }
}

#[derive(Debug, Default)]
pub struct WriteSet {
    /// What goes to the tables.
    pub rows: Vec<Arc<StoredChange>>,
    /// What goes to their logs.
    pub records: Vec<Arc<StoredChange>>,
    /// How much of it the store holds for now.
    pub held: Mark,
}

/// A write set's length, to cut it back to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    rows: usize,
    records: usize,
}

impl WriteSet {
    pub const EMPTY: Self = Self { rows: Vec::new(), records: Vec::new(), held: Mark { rows: 0, records: 0 } };

    /// The rows and the records that the store does not hold.
    pub fn unheld(&self) -> (&[Arc<StoredChange>], &[Arc<StoredChange>]) {
        (&self.rows[self.held.rows..], &self.records[self.held.records..])
    }

    pub fn push(&mut self, change: Arc<StoredChange>) {
        self.records.push(Arc::clone(&change));
        self.rows.push(change);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.records.is_empty()
    }

    pub fn has_written(&self, table: Stamp) -> bool {
        self.rows.iter().chain(&self.records).any(|change| change.table == table)
    }

    pub fn mark(&self) -> Mark {
        Mark { rows: self.rows.len(), records: self.records.len() }
    }

    pub fn undo_rows(&mut self, mark: Mark) {
        self.rows.truncate(mark.rows);
    }

    pub fn undo_records(&mut self, mark: Mark) {
        self.records.truncate(mark.records);
    }

    /// Takes back those of the records since the mark that fail the test.
    pub fn retain_records(&mut self, mark: Mark, keeps: impl Fn(&StoredChange) -> bool) {
        let later = self.records.split_off(mark.records);
        self.records.extend(later.into_iter().filter(|change| keeps(change)));
    }
}

impl From<Vec<StoredChange>> for WriteSet {
    fn from(changes: Vec<StoredChange>) -> Self {
        let rows: Vec<_> = changes.into_iter().map(Arc::new).collect();
        Self { records: rows.clone(), rows, ..Self::EMPTY }
    }
}

#[derive(Debug, Default)]
pub struct OpenTransaction {
    pub writes: WriteSet,
    /// Oldest first.
    pub savepoints: Vec<(Name, Mark)>,
    /// PostgreSQL's state after an error.
    pub aborted: bool,
}

impl OpenTransaction {
    /// The place of the newest savepoint of this name.
    pub fn savepoint(&self, name: &Name) -> Result<usize> {
        self.savepoints.iter().rposition(|(known, _)| known == name).ok_or_else(|| no_such_savepoint(name))
    }
}

pub fn no_such_savepoint(name: &Name) -> SqlError {
    SqlError::new(ErrorKind::NoSuchObject, format!("savepoint {name} does not exist")).with_code(1305)
}

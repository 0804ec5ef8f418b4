//! The mutants that show when the server stops.

use std::cell::RefCell;
use std::sync::Arc;

use crate::database::Database;
use crate::store::Stamp;
use crate::transaction::{Change, WriteSet};
use crate::{Mutant, Result};

/// The last commit and its point, if it has yet to be flushed. The sound engine never has one.
#[derive(Default)]
pub struct Unflushed(RefCell<(Stamp, Vec<Arc<Change>>)>);

pub fn after_commit(db: &Database, writes: &WriteSet, commit_point: Stamp) {
    if db.has(Mutant::CommitAcknowledgedEarly) {
        db.unflushed.0.replace((commit_point, writes.rows.clone()));
    }
}

/// `committing` are the writes of the commits that the crash cuts short.
pub fn at_crash<'a>(db: &Database, committing: impl Iterator<Item = &'a WriteSet>) -> Result<()> {
    if db.has(Mutant::RecoverySkipsLog) {
        for writes in committing {
            db.commit(&WriteSet { rows: writes.rows.clone(), records: Vec::new() }, |_| Ok(()))?;
        }
    }
    let (commit_point, changes) = db.unflushed.0.take();
    for change in changes.iter().rev() {
        // DDL flushes its table.
        let is_unflushed = db.catalog.by_id(change.table).is_some_and(|table| {
            table.changed_at.get() == commit_point && change.images().all(|row| row.len() == table.def.columns.len())
        });
        if is_unflushed {
            db.write_row(&Change { old: change.new.clone(), new: change.old.clone(), ..**change })?;
        }
    }
    Ok(())
}

pub fn at_start(db: &Database) -> Result<()> {
    db.unflushed.0.take();
    if db.has(Mutant::ScheduleLostAtRestart) {
        db.catalog.views().iter().try_for_each(|(view, _)| db.store.remove_timer(view.id))?;
    }
    Ok(())
}

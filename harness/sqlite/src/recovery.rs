//! Crash recovery. The sound engine has nothing to recover, so all of this is mutants.

use std::cell::RefCell;
use std::sync::Arc;

use crate::executor::Executor;
use crate::mutant::Planted;
use crate::store::Stamp;
use crate::transaction::{StoredChange, WriteSet};
use crate::{Mutant, Result, rows};

/// The last commit and its point, if it has yet to be flushed. The sound engine never has one.
#[derive(Default)]
pub struct Unflushed(RefCell<(Stamp, Vec<Arc<StoredChange>>)>);

pub fn after_commit(unflushed: &Unflushed, planted: Planted, writes: &WriteSet, commit_point: Stamp) {
    if planted.has(Mutant::CommitAcknowledgedEarly) {
        unflushed.0.replace((commit_point, writes.rows.clone()));
    }
}

/// `committing` are the writes of the commits that the crash cuts short.
pub fn at_crash<'a>(
    executor: Executor,
    unflushed: &Unflushed,
    committing: impl Iterator<Item = &'a WriteSet>,
) -> Result<()> {
    if executor.planted.has(Mutant::RecoverySkipsLog) {
        for writes in committing {
            executor.commit(&WriteSet { rows: writes.rows.clone(), ..WriteSet::EMPTY }, |_| Ok(()))?;
        }
    }
    let (commit_point, changes) = unflushed.0.take();
    for change in changes.iter().rev() {
        // DDL flushes its table.
        let is_unflushed = executor.catalog.tables.by_id(change.table).is_some_and(|table| {
            table.changed_at.get() == commit_point && change.images().all(|row| row.len() == table.def.columns.len())
        });
        if is_unflushed {
            rows::write(
                executor.store,
                executor.catalog,
                &StoredChange { old: change.new.clone(), new: change.old.clone(), ..**change },
            )?;
        }
    }
    Ok(())
}

pub fn at_start(executor: Executor, unflushed: &Unflushed) -> Result<()> {
    unflushed.0.take();
    if executor.planted.has(Mutant::ScheduleLostAtRestart) {
        for (view, _) in executor.catalog.views() {
            executor.store.remove_job_schedule(view.id)?;
        }
    }
    Ok(())
}

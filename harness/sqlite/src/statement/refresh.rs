//! A refresh, one failpoint at a time.
//!
//! It reads once, at its snapshot, and holds what it worked out as a write set. Rows, hidden state and
//! position then go in one commit, unless another refresh got there first.

use mvcheck_sql::ast::{Maintenance, Refresh};
use mvcheck_sql::{ErrorKind, Point, Reply, SqlError};

use crate::admin::purge;
use crate::catalog::StoredTable;
use crate::error::refused;
use crate::executor::Executor;
use crate::failpoint::StepEnd;
use crate::maintenance::ViewChanges;
use crate::store::{RefreshState, Stamp};
use crate::table::partition;
use crate::{Mutant, Result};

pub struct RefreshRun {
    at: Option<Point>,
    view: Stamp,
    method: Maintenance,
    /// The view's state when the refresh was planned.
    base: RefreshState,
    /// `None` for one partition, which leaves the view without a position.
    snapshot: Option<Stamp>,
    changes: Result<ViewChanges>,
}

impl RefreshRun {
    pub fn plan(executor: Executor, refresh: &Refresh) -> Result<Self> {
        let (table, view) = executor.catalog.view(&refresh.view)?;
        if view.maintenance.is_on_write() {
            return refused(format!("{} is maintained at every write", refresh.view));
        }
        let is_by_partition = !view.def.partitioned_by.is_empty();
        let names_partitions = is_by_partition && !refresh.is_whole();
        let is_by_window = view.maintenance == Maintenance::Windowed;
        if !is_by_partition && (refresh.filter.is_some() || !(refresh.window.is_whole() || is_by_window)) {
            return refused(format!("{} is refreshed only as a whole", refresh.view));
        }
        executor.views.plan(view)?;
        let base = executor.store.refresh_state(table.id)?;
        let partition = refresh.partition.as_ref().map(|name| partition::named(&table.def, name)).transpose()?;
        let method = match refresh.method.unwrap_or(view.maintenance) {
            _ if partition.is_some() || names_partitions => Maintenance::Complete,
            Maintenance::Fast => executor.views.check_fast(view, base).map(|()| Maintenance::Fast)?,
            Maintenance::Force if executor.views.check_fast(view, base).is_ok() => Maintenance::Fast,
            _ => Maintenance::Complete,
        };
        let is_whole =
            (partition.is_none() && !names_partitions) || executor.planted.has(Mutant::PartitionRefreshMovesPosition);
        let snapshot = is_whole.then(|| executor.store.last_stamp());
        let mut changes = match partition {
            Some(partition) => executor.views.recompute_partition(table, view, partition),
            None if names_partitions => executor.views.recompute_partitions(table, view, refresh),
            None if !refresh.window.is_whole() => executor.views.recompute_window(table, view, refresh.window),
            None if view.maintenance == Maintenance::Eventual && executor.planted.has(Mutant::WaitReturnsAtOnce) => {
                Ok(ViewChanges::default())
            }
            None if method == Maintenance::Fast => executor.views.incremental(table, view, base.position),
            None if executor.planted.has(Mutant::RebuildEmptiesFirst) => {
                executor.remove_rows(table, None).and_then(|()| executor.views.recompute(table, view))
            }
            None => executor.views.recompute(table, view),
        };
        if executor.planted.has(Mutant::RebuildUnlogged)
            && method == Maintenance::Complete
            && let Ok(changes) = &mut changes
        {
            changes.writes.records.clear();
        }
        Ok(Self { at: None, view: table.id, method, base, snapshot, changes })
    }

    pub fn step(&mut self, executor: Executor) -> Result<StepEnd> {
        let next = match self.at {
            None => Point::RefreshPlanned,
            Some(Point::RefreshPlanned) => self.changes().map(|_| Point::RefreshComputed)?,
            Some(Point::RefreshComputed) => {
                if executor.planted.has(Mutant::PositionCommittedApart) {
                    self.publish(executor, |_| self.base)?;
                    self.changes = Ok(ViewChanges::default());
                }
                Point::RefreshApplied
            }
            Some(Point::RefreshApplied) => {
                self.publish(executor, |commit_point| self.refresh_state(executor, commit_point))?;
                Point::RefreshDurable
            }
            Some(_) => {
                return Ok(StepEnd::Done(Reply { refreshed_by: Some(self.method), ..Reply::default() }));
            }
        };
        self.at = Some(next);
        Ok(StepEnd::At(next))
    }

    fn changes(&self) -> Result<&ViewChanges> {
        self.changes.as_ref().map_err(Clone::clone)
    }

    fn refresh_state(&self, executor: Executor, refreshed_at: Stamp) -> RefreshState {
        let snapshot = if executor.planted.has(Mutant::PositionAtCommit) {
            self.snapshot.and(Some(refreshed_at))
        } else {
            self.snapshot
        };
        RefreshState {
            position: snapshot.unwrap_or(self.base.position),
            needs_full_refresh: snapshot.is_none(),
            refreshed_at,
        }
    }

    fn publish(&self, executor: Executor, refresh_state: impl FnOnce(Stamp) -> RefreshState) -> Result<()> {
        let table = self.unchanged_view(executor)?;
        let changes = self.changes()?;
        executor.commit(&changes.writes, |commit_point| {
            changes.write_states(executor.store)?;
            executor.store.set_refresh_state(table.id, refresh_state(commit_point))?;
            for name in table.view.iter().flat_map(|view| &view.reads) {
                purge::after_refresh(executor.store, executor.catalog, executor.planted, name)?;
            }
            Ok(())
        })
    }

    fn unchanged_view<'a>(&self, executor: Executor<'a>) -> Result<&'a StoredTable> {
        if executor.planted.has(Mutant::DroppedViewDereferenced) && executor.catalog.tables.by_id(self.view).is_none() {
            return Err(SqlError::new(ErrorKind::Internal, "the view's schema is null").with_code(4016));
        }
        let overtaken = executor.store.refresh_state(self.view)? != self.base
            && !executor.planted.has(Mutant::OvertakenRefreshApplied);
        let table = executor.catalog.tables.by_id(self.view).filter(|_| !overtaken);
        table.ok_or_else(|| SqlError::new(ErrorKind::Conflict, "the view was refreshed or dropped meanwhile"))
    }
}

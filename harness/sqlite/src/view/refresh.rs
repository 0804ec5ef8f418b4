//! A refresh, from point to point.
//!
//! It reads once, at its snapshot, and holds what it worked out as a write set. Rows, hidden state and
//! position then go in one commit, unless another refresh got there first.

use mvcheck_sql::ast::{Maintenance, Refresh};
use mvcheck_sql::{ErrorKind, Point, Reply, SqlError};

use super::edit::Edit;
use crate::activity::Step;
use crate::catalog::{Table, refused};
use crate::database::Database;
use crate::ledger::Progress;
use crate::store::Stamp;
use crate::{Mutant, Result, partition};

pub struct RefreshRun {
    at: Option<Point>,
    view: Stamp,
    method: Maintenance,
    /// How far the view had got when the refresh was planned.
    base: Progress,
    /// `None` for one partition, which leaves the view without a position.
    snapshot: Option<Stamp>,
    edit: Result<Edit>,
}

impl RefreshRun {
    pub fn plan(db: &Database, refresh: &Refresh) -> Result<Self> {
        let (table, view) = db.catalog.view(&refresh.view)?;
        if [Some(view.maintenance), refresh.method].contains(&Some(Maintenance::EveryWrite)) {
            return refused(format!("{} is maintained at every write", refresh.view));
        }
        db.plan(view)?;
        let base = db.store.progress(table.id)?;
        let partition = refresh.partition.as_ref().map(|name| partition::named(&table.def, name)).transpose()?;
        let method = match refresh.method.unwrap_or(view.maintenance) {
            _ if partition.is_some() => Maintenance::Complete,
            Maintenance::Fast => db.check_fast(view, base).map(|()| Maintenance::Fast)?,
            Maintenance::Force if db.check_fast(view, base).is_ok() => Maintenance::Fast,
            _ => Maintenance::Complete,
        };
        let is_whole = partition.is_none() || db.has(Mutant::PartitionRefreshMovesPosition);
        let snapshot = is_whole.then(|| db.store.last_stamp());
        let mut edit = match partition {
            Some(partition) => db.recompute_partition(table, view, partition),
            None if method == Maintenance::Fast => db.advance(table, view, base.position),
            None if db.has(Mutant::RebuildEmptiesFirst) => {
                db.remove_rows(table, None).and_then(|()| db.recompute(table, view))
            }
            None => db.recompute(table, view),
        };
        if db.has(Mutant::RebuildUnlogged) && method == Maintenance::Complete {
            edit.iter_mut().for_each(|edit| edit.writes.records.clear());
        }
        Ok(Self { at: None, view: table.id, method, base, snapshot, edit })
    }

    pub fn step(&mut self, db: &Database) -> Result<Step> {
        let next = match self.at {
            None => Point::RefreshPlanned,
            Some(Point::RefreshPlanned) => self.edit().map(|_| Point::RefreshComputed)?,
            Some(Point::RefreshComputed) => {
                if db.has(Mutant::PositionCommittedApart) {
                    self.publish(db, |_| self.base)?;
                    self.edit = Ok(Edit::default());
                }
                Point::RefreshApplied
            }
            Some(Point::RefreshApplied) => {
                self.publish(db, |commit_point| self.progress(db, commit_point))?;
                Point::RefreshDurable
            }
            Some(_) => {
                return Ok(Step::Done(Reply { refreshed_by: Some(self.method), ..Reply::default() }));
            }
        };
        self.at = Some(next);
        Ok(Step::At(next))
    }

    fn edit(&self) -> Result<&Edit> {
        self.edit.as_ref().map_err(Clone::clone)
    }

    fn progress(&self, db: &Database, refreshed_at: Stamp) -> Progress {
        let snapshot =
            if db.has(Mutant::PositionAtCommit) { self.snapshot.and(Some(refreshed_at)) } else { self.snapshot };
        Progress { position: snapshot.unwrap_or(self.base.position), coherent: snapshot.is_some(), refreshed_at }
    }

    fn publish(&self, db: &Database, progress: impl FnOnce(Stamp) -> Progress) -> Result<()> {
        let (table, edit) = (self.unchanged_view(db)?, self.edit()?);
        db.commit(&edit.writes, |commit_point| {
            edit.write_states(&db.store)?;
            db.store.set_progress(table.id, progress(commit_point))?;
            table.view.iter().flat_map(|view| &view.reads).try_for_each(|name| db.purge_if_immediate(name))
        })
    }

    fn unchanged_view<'a>(&self, db: &'a Database) -> Result<&'a Table> {
        if db.has(Mutant::DroppedViewDereferenced) && db.catalog.by_id(self.view).is_none() {
            return Err(SqlError::new(ErrorKind::Internal, "the view's schema is null").with_code(4016));
        }
        let overtaken = db.store.progress(self.view)? != self.base && !db.has(Mutant::OvertakenRefreshApplied);
        let table = db.catalog.by_id(self.view).filter(|_| !overtaken);
        table.ok_or_else(|| SqlError::new(ErrorKind::Conflict, "the view was refreshed or dropped meanwhile"))
    }
}

//! Purge: deletes from a log the records that every view has applied.
//!
//! One rule says what must go and one what must stay, so there are two watermarks. `purge.frees-consumed` uses the
//! lowest that the engine could have computed, and `purge.keeps-needed` the highest.

use std::sync::Arc;

use mvcheck_sql::{Activity, ErrorKind, Name};

use super::LogCover;
use crate::coverage::CoveragePoint;
use crate::halt::{Modelled, must_fail};
use crate::model::tables::table::Change;
use crate::model::{CommitPoint, Model, Owner, Success};
use crate::rule::Rule;

/// A purge in flight.
#[derive(Clone)]
pub(crate) struct Purge {
    pub owner: Owner,
    /// The lowest watermark when it began. It must get at least this far.
    pub watermark: CommitPoint,
}

impl Model {
    fn lowest_watermark(&self, table: &Name) -> CommitPoint {
        let readers = self.views.values().filter(|view| view.columns_used.contains_key(table) && view.may_apply_logs());
        readers
            .map(|view| if view.needs_full_refresh { view.last_valid_position } else { view.oldest() })
            .min()
            .unwrap_or(self.point)
    }

    /// A view that cannot use the log does not need it.
    fn highest_watermark(&self, table: &Name) -> CommitPoint {
        let readers = self.views.values().filter(|view| view.columns_used.contains_key(table) && view.applies_logs());
        let needing = readers.filter(|view| self.log_cover(view, table) == LogCover::Whole);
        needing.map(|view| view.newest()).min().unwrap_or(self.point)
    }

    pub fn begin_purge(&mut self, owner: Owner, table: &Name) -> Modelled<Success> {
        let watermark = self.lowest_watermark(table);
        let Some(log) = self.oceanbase.logs.get_mut(table).map(Arc::make_mut) else {
            return must_fail(ErrorKind::NoSuchObject, format!("{table} has no log"));
        };
        log.purges.push(Purge { owner, watermark });
        log.test_on_next_read(Rule::PurgeKeepsNeeded);
        if log.changes_after(watermark).next().is_some() {
            self.emit(CoveragePoint::PurgeHeldBackByView);
        }
        if self.sessions.values().flat_map(|it| &it.transaction).any(|open| open.changes_to(table).next().is_some()) {
            self.emit(CoveragePoint::PurgeWithOpenWriter);
        }
        self.raise_watermark(table);
        Ok(Success::required_by(Rule::PurgeFreesConsumed))
    }

    /// Removes the purge from those in flight. `None` if its log has been dropped or replaced meanwhile.
    pub fn end_purge(&mut self, owner: Owner, table: &Name) -> Option<Purge> {
        let log = Arc::make_mut(self.oceanbase.logs.get_mut(table)?);
        let index = log.purges.iter().position(|purge| purge.owner == owner)?;
        Some(log.purges.remove(index))
    }

    pub fn finish_purge(&mut self, owner: Owner, table: &Name) {
        match self.end_purge(owner, table) {
            Some(purge) => self.require_purge(table, purge.watermark),
            None => self.allow_purge(table),
        }
    }

    fn require_purge(&mut self, table: &Name, watermark: CommitPoint) {
        let Some(log) = self.oceanbase.logs.get_mut(table).map(Arc::make_mut) else { return };
        let count = |point| log.changes_after(point).flat_map(Change::records).count();
        log.last_purge = (self.now, count(log.purged_at_least).saturating_sub(count(watermark)));
        log.purged_at_least = log.purged_at_least.max(watermark);
        log.purged_at_most = log.purged_at_most.max(watermark);
        log.seen_purged_to = None;
        log.test_on_next_read(Rule::PurgeFreesConsumed);
    }

    /// From now on, the records that no view needs may be gone.
    pub fn allow_purge(&mut self, table: &Name) {
        self.raise_watermark(table);
        if let Some(log) = self.oceanbase.logs.get_mut(table).filter(|log| log.seen_purged_to.is_some()) {
            Arc::make_mut(log).seen_purged_to = None;
        }
    }

    fn raise_watermark(&mut self, table: &Name) {
        let watermark = self.highest_watermark(table);
        if let Some(log) = self.oceanbase.logs.get_mut(table).filter(|log| log.purged_at_most < watermark) {
            Arc::make_mut(log).purged_at_most = watermark;
        }
    }

    /// Any engine may purge after a refresh. `PURGE IMMEDIATE` says that it must, unless a fault stops it.
    pub fn purge_after_refresh(&mut self, table: &Name, is_certain: bool) {
        self.allow_purge(table);
        let may_fail = self.has_fault_armed(Activity::Purge);
        if is_certain && !may_fail && self.oceanbase.logs.get(table).is_some_and(|log| log.purges_at_refresh) {
            self.require_purge(table, self.lowest_watermark(table));
        }
    }

    pub fn follow_purges(&mut self) {
        let purging = self.oceanbase.logs.iter().filter(|(_, log)| !log.purges.is_empty());
        for table in purging.map(|(table, _)| table.clone()).collect::<Vec<_>>() {
            self.raise_watermark(&table);
        }
    }

    pub fn abandon_purges(&mut self, owned: &dyn Fn(Owner) -> bool) {
        for log in self.oceanbase.logs.values_mut().filter(|log| log.purges.iter().any(|purge| owned(purge.owner))) {
            let log = Arc::make_mut(log);
            log.purges.retain(|purge| !owned(purge.owner));
            log.seen_purged_to = None;
            log.test_on_next_read(Rule::PurgeAtomic);
            if owned(Owner::Job)
                && let Some(timer) = &mut log.timer
            {
                timer.abandon();
            }
        }
    }
}

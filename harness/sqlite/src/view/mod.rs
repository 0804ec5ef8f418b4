//! Materialized views.
//!
//! [`shape`] says which queries can be refreshed from logs, [`plan`] and [`delta`] write the SQL that does it,
//! [`groups`] merges aggregates, [`edit`] turns the result into changes, and [`refresh`] commits them.

mod delta;
mod edit;
mod groups;
mod plan;
pub mod refresh;
pub mod shape;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use mvcheck_sql::Name;
use mvcheck_sql::ast::{Maintenance, ViewDef};

pub use self::delta::Records;
use crate::catalog::Table;
use crate::database::Database;
use crate::ledger::Progress;
use crate::log::Log;
use crate::store::{Heap, Stamp};
use crate::transaction::Change;
use crate::{Mutant, Result};

pub struct View {
    /// Its query is resolved, so `*` and plain views mean what they meant at its creation.
    pub def: ViewDef,
    pub maintenance: Maintenance,
    pub reads: Vec<Name>,
    /// The hidden state of each grouped branch, by the branch's place in the UNION ALL.
    states: RefCell<BTreeMap<usize, Heap>>,
    /// A view maintained at every write has a log of its own on each table, which is empty between writes.
    pub journals: BTreeMap<Name, Log>,
    /// Made at first use, and again after any DDL.
    plan: RefCell<Option<Arc<plan::Plan>>>,
}

impl View {
    pub fn new(def: ViewDef, maintenance: Maintenance) -> Self {
        let reads = def.query.tables();
        Self {
            def,
            maintenance,
            reads,
            states: RefCell::default(),
            journals: BTreeMap::new(),
            plan: RefCell::default(),
        }
    }

    pub fn forget_plan(&self) {
        self.plan.take();
    }

    /// Whether a purge must wait for this view.
    pub fn holds_logs(&self) -> bool {
        self.def.real_time || matches!(self.maintenance, Maintenance::Fast | Maintenance::Force)
    }

    /// Whether it equals its query whenever it is read.
    pub fn is_always_fresh(&self) -> bool {
        self.def.real_time || self.maintenance == Maintenance::EveryWrite
    }

    pub fn hidden_heaps(&self) -> Vec<Heap> {
        self.states.borrow().values().copied().chain(self.journals.values().map(|journal| journal.heap)).collect()
    }
}

impl Database {
    /// Carries changes that have just been written into the views maintained at every write, and on through
    /// the views over those. Returns the changes to the views.
    pub fn follow_writes(&self, changes: &[Arc<Change>], commit_point: Stamp) -> Result<Vec<Arc<Change>>> {
        let mut followed: Vec<Arc<Change>> = Vec::new();
        for (table, view) in
            self.catalog.views().into_iter().filter(|(_, view)| view.maintenance == Maintenance::EveryWrite)
        {
            let mut touched = false;
            for name in &view.reads {
                let source = self.catalog.table(name)?.id;
                for change in changes.iter().chain(&followed).filter(|change| change.table == source) {
                    if self.has(Mutant::WriterMissesNewView) && change.sequence[0] < table.id {
                        continue;
                    }
                    touched = true;
                    view.journals
                        .get(name)
                        .map_or(Ok(()), |journal| journal.record(&self.store, change, commit_point))?;
                }
            }
            if !touched {
                continue;
            }
            let edit =
                if view.journals.is_empty() { self.recompute(table, view)? } else { self.advance(table, view, 0)? };
            view.journals.values().try_for_each(|journal| self.store.clear(journal.heap))?;
            edit.write_states(&self.store)?;
            for change in edit.writes.rows {
                self.write_row(&change)?;
                self.write_records(&change, commit_point)?;
                followed.push(change);
            }
        }
        Ok(followed)
    }

    /// Refreshes a real-time view for one reader, inside [`Database::seeing`].
    pub fn catch_up(&self, table: &Table, view: &View) -> Result<()> {
        let (mut progress, snapshot) = (self.store.progress(table.id)?, self.store.last_stamp());
        let edit = match self.check_fast(view, progress) {
            Ok(()) => self.advance(table, view, progress.position)?,
            Err(_) => self.recompute(table, view)?,
        };
        edit.write_states(&self.store)?;
        self.apply(&edit.writes, self.store.next_stamp())?;
        (progress.position, progress.coherent) = (snapshot, true);
        self.store.set_progress(table.id, progress)
    }

    /// Gives a new view its first rows.
    pub fn populate(&self, table: &Table, view: &View) -> Result<()> {
        let coherent = view.maintenance == Maintenance::EveryWrite || !self.dialect.views_start_empty();
        let position = self.store.last_stamp();
        let edit = match view.maintenance {
            _ if !coherent => edit::Edit::default(),
            Maintenance::Fast if self.has(Mutant::BuildFromLog) => self.advance(table, view, 0)?,
            _ => self.recompute(table, view)?,
        };
        self.commit(&edit.writes, |refreshed_at| {
            edit.write_states(&self.store)?;
            self.store.set_progress(table.id, Progress { position, coherent, refreshed_at })
        })
    }
}

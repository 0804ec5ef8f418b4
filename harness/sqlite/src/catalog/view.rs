//! A materialized view's definition, and the heaps that it keeps beside its rows.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use mvcheck_sql::Name;
use mvcheck_sql::ast::{Maintenance, ViewDef};

use crate::logs::mlog::StoredLog;
use crate::store::Heap;

pub struct StoredView {
    /// Its query is resolved, so `*` and plain views mean what they meant at its creation.
    pub def: ViewDef,
    pub maintenance: Maintenance,
    pub reads: Vec<Name>,
    /// The hidden state of each grouped branch, by the branch's place in the UNION ALL.
    pub group_states: RefCell<BTreeMap<usize, Heap>>,
    /// A view maintained at every write has a log of its own on each table, which is empty between writes.
    pub private_logs: BTreeMap<Name, StoredLog>,
    /// Only a mutant sets it.
    pub is_hidden_from_purge: Cell<bool>,
}

impl StoredView {
    pub fn new(def: ViewDef, maintenance: Maintenance) -> Self {
        let reads = def.query.tables();
        Self {
            def,
            maintenance,
            reads,
            group_states: RefCell::default(),
            private_logs: BTreeMap::new(),
            is_hidden_from_purge: false.into(),
        }
    }

    /// Whether a purge must wait for this view.
    pub fn holds_logs(&self) -> bool {
        self.is_real_time_by_log() || matches!(self.maintenance, Maintenance::Fast | Maintenance::Force)
    }

    pub fn is_real_time_by_log(&self) -> bool {
        self.def.real_time && self.maintenance != Maintenance::Windowed
    }

    /// Whether it equals its query whenever it is read.
    pub fn is_always_fresh(&self) -> bool {
        self.is_real_time_by_log()
            || matches!(self.maintenance, Maintenance::EveryWrite | Maintenance::Projection | Maintenance::OnRead)
    }

    /// Whether a reader first brings it up to date for itself.
    pub fn is_computed_on_read(&self) -> bool {
        self.def.real_time || self.maintenance == Maintenance::OnRead
    }

    pub fn hidden_heaps(&self) -> Vec<Heap> {
        self.group_states.borrow().values().copied().chain(self.private_logs.values().map(|log| log.heap)).collect()
    }
}

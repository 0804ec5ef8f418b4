//! View maintenance: working out how a view must change.
//!
//! [`shape`] says which queries can be refreshed from logs, [`plan`] and [`delta`] write the SQL that does it,
//! [`groups`] merges aggregates, and [`compute`] turns the result into [`changes`].

mod changes;
mod compute;
mod delta;
mod groups;
mod partition;
mod plan;
pub mod shape;
mod window;

use std::sync::Arc;

use mvcheck_sql::ast::Maintenance;

pub use self::changes::ViewChanges;
pub use self::plan::PlanCache;
use crate::catalog::{StoredTable, StoredView};
use crate::store::{Stamp, Store};
use crate::transaction::StoredChange;
use crate::translate::TranslationSchema;
use crate::{Mutant, Result, rows};

#[derive(Clone, Copy)]
pub struct Maintainer<'a> {
    pub store: &'a Store,
    pub schema: TranslationSchema<'a>,
    pub plans: &'a PlanCache,
}

impl Maintainer<'_> {
    /// Carries changes that have just been written into the views maintained at every write, and on through
    /// the views over those. Returns the changes to the views.
    pub fn maintain_on_write(
        &self,
        changes: &[Arc<StoredChange>],
        commit_point: Stamp,
    ) -> Result<Vec<Arc<StoredChange>>> {
        let mut view_changes: Vec<Arc<StoredChange>> = Vec::new();
        for (table, view) in self.schema.catalog.views().filter(|(_, view)| view.maintenance.is_on_write()) {
            let mut touched = false;
            for name in &view.reads {
                let source = self.schema.catalog.table(name)?.id;
                for change in changes.iter().chain(&view_changes).filter(|change| change.table == source) {
                    let Some(change) = self.as_seen_by(table, view, change) else { continue };
                    touched = true;
                    if let Some(log) = view.private_logs.get(name) {
                        log.record(self.store, &change, commit_point)?;
                    }
                }
            }
            if !touched {
                continue;
            }
            let computed = if view.private_logs.is_empty() {
                self.recompute(table, view)?
            } else {
                self.incremental(table, view, 0)?
            };
            for log in view.private_logs.values() {
                self.store.clear(log.heap)?;
            }
            computed.write_states(self.store)?;
            for change in computed.writes.rows {
                rows::write(self.store, self.schema.catalog, &change)?;
                rows::log(self.store, self.schema.catalog, self.schema.planted, &change, commit_point)?;
                view_changes.push(change);
            }
        }
        Ok(view_changes)
    }

    /// The change that the view is to apply, if it applies any.
    fn as_seen_by(
        &self,
        table: &StoredTable,
        view: &StoredView,
        change: &Arc<StoredChange>,
    ) -> Option<Arc<StoredChange>> {
        let planted = self.schema.planted;
        match (view.maintenance, &change.old, &change.new) {
            _ if planted.has(Mutant::WriterMissesNewView) && change.sequence[0] < table.id => None,
            (Maintenance::InsertOnly, Some(_), Some(new)) if planted.has(Mutant::UpdateSeenAsInsert) => {
                Some(StoredChange::new(self.store, change.table, None, Some(new.clone())).into())
            }
            (Maintenance::InsertOnly, Some(_), _) => None,
            (Maintenance::Projection, _, None) if planted.has(Mutant::ProjectionKeepsDeletedRows) => None,
            _ => Some(Arc::clone(change)),
        }
    }
}

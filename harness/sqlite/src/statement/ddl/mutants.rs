//! The mutants that lie in DDL, and in what it does beside open transactions.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{From, Relation, Statement, TableChange};

use super::Ddl;
use crate::catalog::StoredCatalog;
use crate::transaction::WriteSet;
use crate::{Mutant, Result};

/// DDL on this table must wait for an open writer.
pub fn while_waiting(ddl: &mut Ddl, table: &Name) {
    if ddl.planted.has(Mutant::DependencyUnlinkedDuringDdl) {
        for (view, _) in ddl.catalog.readers(table) {
            ddl.dependencies.remove(ddl.catalog, ddl.planted, view.id);
        }
    }
}

/// The statement has succeeded. `open` are the writes of the open transactions.
pub fn after<'a>(ddl: &mut Ddl, statement: &Statement, open: impl Iterator<Item = &'a WriteSet>) -> Result<()> {
    match statement {
        Statement::CreateView(def) if ddl.planted.has(Mutant::BuildReadsUncommitted) => {
            let (table, view) = ddl.catalog.view(&def.name)?;
            let dirty = WriteSet { rows: open.flat_map(|writes| writes.rows.clone()).collect(), ..WriteSet::EMPTY };
            if dirty.is_empty() || ddl.catalog.meaning.starts_empty(view.maintenance) {
                return Ok(());
            }
            let executor = ddl.executor();
            let changes = executor.with_uncommitted(&dirty, || executor.views.recompute(table, view))?;
            executor.commit(&changes.writes, |_| changes.write_states(ddl.store))?;
        }
        Statement::AlterTable { table, change: TableChange::Rename(to) }
            if ddl.planted.has(Mutant::RenameSplitsView) =>
        {
            follow_rename(ddl.catalog, table, to);
        }
        _ if ddl.planted.has(Mutant::DependencyUnlinkedDuringDdl) => ddl.dependencies.replay(ddl.catalog, ddl.planted),
        _ => {}
    }
    Ok(())
}

fn follow_rename(catalog: &mut StoredCatalog, from: &Name, to: &Name) {
    for view in catalog.tables.values_mut().flat_map(|table| &mut table.view) {
        view.def.query.walk_mut(&mut |query| {
            let clause = query.as_select_mut().and_then(|select| select.from.as_mut());
            for source in clause.into_iter().flat_map(From::sources_mut) {
                if let Relation::Named(table) = &mut source.relation
                    && table.name == *from
                {
                    source.alias.get_or_insert(std::mem::replace(&mut table.name, to.clone()));
                }
            }
        });
    }
}

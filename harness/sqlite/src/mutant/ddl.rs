//! The mutants that lie in DDL, and in what it does beside open transactions.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{From, Relation, Statement, TableChange};

use crate::database::Database;
use crate::store::Stamp;
use crate::transaction::WriteSet;
use crate::{Mutant, Result};

/// DDL on this table has found a writer in its way.
pub fn while_waiting(db: &mut Database, table: &Name) {
    if db.has(Mutant::DependencyUnlinkedDuringDdl) {
        let readers: Vec<Stamp> = db.catalog.readers(table).map(|(view, _)| view.id).collect();
        readers.into_iter().for_each(|view| db.remove_dependencies(view));
    }
}

/// The statement has succeeded. `open` are the writes of the open transactions.
pub fn after<'a>(db: &mut Database, statement: &Statement, open: impl Iterator<Item = &'a WriteSet>) -> Result<()> {
    match statement {
        Statement::CreateView(def) if db.has(Mutant::BuildReadsUncommitted) => {
            let (table, view) = db.catalog.view(&def.name)?;
            let dirty = WriteSet { rows: open.flat_map(|writes| writes.rows.clone()).collect(), records: Vec::new() };
            if dirty.is_empty() || db.dialect.views_start_empty() {
                return Ok(());
            }
            let edit = db.seeing(&dirty, || db.recompute(table, view))?;
            db.commit(&edit.writes, |_| edit.write_states(&db.store))?;
        }
        Statement::AlterTable { table, change: TableChange::Rename(to) } if db.has(Mutant::RenameSplitsView) => {
            follow_rename(db, table, to);
        }
        _ if db.has(Mutant::DependencyUnlinkedDuringDdl) => db.replay_dependencies(),
        _ => {}
    }
    Ok(())
}

fn follow_rename(db: &mut Database, from: &Name, to: &Name) {
    for view in db.catalog.tables.values_mut().flat_map(|table| &mut table.view) {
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

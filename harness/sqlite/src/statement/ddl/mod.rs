//! Statements that change definitions. Each checks all that it can before it changes anything.

mod alter;
mod mlog;
pub mod mutants;
mod table;
mod view;

use mvcheck_sql::Name;
use mvcheck_sql::ast::{LogDef, Statement};

use crate::admin::dependencies::DependencyMap;
use crate::admin::recycle_bin::RecycleBin;
use crate::catalog::StoredCatalog;
use crate::executor::Executor;
use crate::maintenance::{Maintainer, PlanCache};
use crate::mutant::Planted;
use crate::store::Store;
use crate::translate::TranslationSchema;
use crate::{Result, limits};

/// The table whose open writers must finish before the statement can run.
pub fn waits_for(statement: &Statement) -> Option<&Name> {
    match statement {
        Statement::CreateLog(LogDef { table, .. })
        | Statement::DropLog(table)
        | Statement::AlterTable { table, .. }
        | Statement::DropTable(table)
        | Statement::CreateIndex { table, unique: true, .. } => Some(table),
        _ => None,
    }
}

/// What DDL reads and changes.
pub struct Ddl<'a> {
    pub store: &'a Store,
    pub catalog: &'a mut StoredCatalog,
    pub dependencies: &'a mut DependencyMap,
    pub recycle_bin: &'a mut RecycleBin,
    pub plans: &'a PlanCache,
    /// Whether a new view creates or widens the logs that it needs.
    pub automatic_logs: bool,
    pub planted: Planted,
}

impl Ddl<'_> {
    /// With `recycle`, a dropped table goes to the recycle bin.
    pub fn run(&mut self, statement: &Statement, recycle: bool) -> Result<()> {
        let result = match statement {
            Statement::CreateType(def) => self.create_type(def),
            Statement::CreateTable(def) => self.create_table(def),
            Statement::AlterTable { table, change } => self.alter_table(table, change),
            Statement::DropTable(name) => self.drop_table(name, recycle),
            Statement::Flashback(name) => self.flashback(name),
            Statement::CreateIndex { name, table, columns, unique } => {
                self.create_index(name.as_ref(), table, columns, *unique)
            }
            Statement::CreatePlainView { name, query } => self.create_plain_view(name, query),
            Statement::DropPlainView(name) => self.drop_plain_view(name),
            Statement::CreateLog(def) => self.create_log(def),
            Statement::AlterLog { table, actions } => self.alter_log(table, actions),
            Statement::DropLog(table) => self.drop_log(table),
            Statement::CreateView(def) => self.create_view(def),
            Statement::DropView(name) => self.drop_view(name),
            _ => limits::cannot("run this kind of statement"),
        };
        self.plans.clear();
        result?;
        match statement {
            Statement::AlterTable { .. } | Statement::CreateTable(_) | Statement::Flashback(_) => {
                self.fit_private_logs()
            }
            _ => Ok(()),
        }
    }

    fn executor(&self) -> Executor<'_> {
        let schema =
            TranslationSchema { catalog: self.catalog, dependencies: self.dependencies, planted: self.planted };
        Executor::new(Maintainer { store: self.store, schema, plans: self.plans })
    }
}

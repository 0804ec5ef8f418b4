//! Statements that change definitions. Each checks all that it can before it changes anything.

mod alter;
mod log;
mod table;
mod view;

use std::collections::BTreeSet;

use mvcheck_sql::ast::{LogDef, Statement};
use mvcheck_sql::{ErrorKind, Name, SqlError};

use crate::database::Database;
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

pub fn check_distinct<'a>(what: &str, names: impl IntoIterator<Item = &'a Name>) -> Result<()> {
    let mut seen = BTreeSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(SqlError::new(ErrorKind::Invalid, format!("{what} {name} is given twice")).with_code(1060)),
        None => Ok(()),
    }
}

impl Database {
    /// With `recycle`, a dropped table goes to the recycle bin.
    pub fn define(&mut self, statement: &Statement, recycle: bool) -> Result<()> {
        let result = match statement {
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
        self.forget_plans();
        result
    }

    pub fn forget_plans(&self) {
        self.catalog.views().iter().for_each(|(_, view)| view.forget_plan());
    }
}

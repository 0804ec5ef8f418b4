//! The recycle bin and table-level restore. `mlog.no-restore`: both bring back rows, and neither brings back a log.

use mvcheck_sql::ast::TableDef;
use mvcheck_sql::oceanbase::logged_table;
use mvcheck_sql::{Connection, ErrorKind, Name};

use crate::halt::Modelled;
use crate::model::{Model, Success, Table};
use crate::rule::Rule;

impl Model {
    /// Keeps a dropped table, if the session has `recyclebin` on.
    pub fn recycle(&mut self, connection: Connection, table: Table) {
        if self.session(connection).recycle_bin {
            self.oceanbase.recycle_bin.push(table);
        }
    }

    pub fn flashback(&mut self, name: &Name) -> Modelled<Success> {
        let Some(index) = self.oceanbase.recycle_bin.iter().rposition(|table| table.def.name == *name) else {
            let rule = if logged_table(name).is_some() { Rule::MlogNoRestore } else { Rule::TableMatchesModel };
            return rule.forbids(ErrorKind::NoSuchObject, format!("{name} is not in the recycle bin"));
        };
        let table = self.oceanbase.recycle_bin.remove(index);
        self.restore_rows(&table, name)?;
        if let Some(back) = self.tables.get_mut(name) {
            back.binlog = table.binlog;
        }
        Ok(Success::PLAIN)
    }

    pub fn restore_table(&mut self, name: &Name, copy: &Name) -> Modelled<()> {
        let Some(table) = self.tables.get(name).cloned() else { return self.refuse_as_table(name) };
        self.restore_rows(&table, copy)
    }

    /// The rows come back, and no log comes with them.
    fn restore_rows(&mut self, table: &Table, name: &Name) -> Modelled<()> {
        self.check_name_is_free(name)?;
        let def = TableDef { name: name.clone(), ..TableDef::clone(&table.def) };
        let restored = table.redefined(def, self.next_point(), |row| Some(row.clone()))?;
        self.tables.insert(name.clone(), restored);
        self.invalidate_readers(name);
        Ok(())
    }
}

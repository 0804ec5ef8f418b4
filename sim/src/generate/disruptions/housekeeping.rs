//! What must change no result: housekeeping, and the other spellings of a write or a table.

use mvcheck_sql::Sql;
use mvcheck_sql::ast::{Housekeeping, OnConflict, Statement};
use mvcheck_sql::profile::Construct;

use crate::generate::{Generator, MAIN};

impl Generator<'_> {
    /// Picks among the alternatives that the profile has for the statement.
    pub(crate) fn vary_spelling(&mut self, sql: &mut Sql) {
        let [insert, update, delete] = self.profile.writes.groups();
        let groups = match &sql.statement {
            _ if !self.uses(Construct::Alternative) => return,
            Statement::CreateTable(_) => self.profile.tables.options.iter().map(|(name, it)| (&*name.0, it)).collect(),
            Statement::Insert(plain) if plain.on_conflict == OnConflict::Fail => vec![insert],
            Statement::Update(_) => vec![update],
            Statement::Delete(_) => vec![delete],
            _ => return,
        };
        for (group, alternatives) in groups {
            // The first needs no mention.
            if let Some((1.., name)) = self.choices.pick(alternatives.keys().enumerate()) {
                sql.variants.0.insert(group.into(), name.to_string());
            }
        }
    }

    /// Housekeeping on a view or on one of its tables, and then a check of the view.
    pub(crate) fn housekeeping(&mut self) {
        let Some(view) = self.any_view() else { return };
        self.finish_pending();
        let table = self.any_source_of(view);
        // It has most to do after a write.
        if let Some(table) = table.filter(|_| self.choices.percent(50)) {
            let write = self.write_to(table, MAIN);
            self.emit(MAIN, write);
        }
        if !(self.choices.percent(45) && self.view_housekeeping(view))
            && let Some(table) = table
        {
            self.table_housekeeping(table);
        }
        self.read_view(view);
    }

    pub(crate) fn view_housekeeping(&mut self, view: usize) -> bool {
        let object = self.views[view].def.name.clone();
        let kind = &self.profile.views[self.views[view].kind];
        let Some(operation) = self.choices.pick(kind.housekeeping.keys()) else { return false };
        self.run(Statement::Housekeeping(Housekeeping {
            operation: operation.to_string().into(),
            object,
            column: None,
        }))
    }

    fn table_housekeeping(&mut self, index: usize) {
        let Some((operation, template)) = self.choices.pick(&self.profile.housekeeping) else { return };
        let table = &self.tables[index];
        let has_column = ["column", "type", "wider_type"].into_iter().any(|key| template.mentions(key));
        let columns = table.columns.iter().filter(|column| has_column && !table.is_time(column));
        let column = self.choices.pick(columns).map(|column| column.name.clone());
        let work = Housekeeping { operation: operation.to_string().into(), object: table.name.clone(), column };
        if self.run(Statement::Housekeeping(work)) && self.choices.percent(40) {
            self.read_table(index);
        }
    }
}

//! What must change no result: housekeeping, settings, work that is left pending, and the other spellings of a write or a table.

use std::borrow::Borrow;

use mvcheck_sql::Sql;
use mvcheck_sql::ast::{Housekeeping, OnConflict, SessionSetting, Statement};
use mvcheck_sql::profile::{Construct, Word};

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

    pub(crate) fn tune(&mut self) {
        for name in self.profile.settings.keys() {
            if self.sometimes(Construct::Tuning, 25) {
                self.run(Statement::Set(SessionSetting::OfProfile(name.to_string().into())));
            }
        }
    }

    pub(crate) fn can_pause(&self) -> bool {
        [Housekeeping::PAUSE, Housekeeping::RESUME].into_iter().all(|name| self.profile.housekeeping.contains_key(name))
    }

    /// While the engine leaves its work on a table undone, adds rows and changes views. It checks them then and after.
    pub(crate) fn leave_work_pending(&mut self) {
        let Some(table) = self.any_view().and_then(|view| self.any_source_of(view)) else { return };
        let object = self.tables[table].name.clone();
        let work = |operation: &str| Housekeeping { operation: operation.into(), object: object.clone(), column: None };
        self.finish_pending();
        self.run(Statement::Housekeeping(work(Housekeeping::PAUSE)));
        for _ in 0..self.choices.between(1, 3) {
            let over_it = (0..self.views.len()).filter(|view| self.views[*view].sources.contains(&object));
            let Some(view) = self.choices.pick(over_it) else { break };
            match self.choices.below(4) {
                0 => self.insert_some_rows(table),
                1 => _ = self.view_housekeeping(view),
                _ => self.redefine_view(view),
            }
        }
        self.read_views_of(table);
        self.run(Statement::Housekeeping(work(Housekeeping::RESUME)));
        self.read_views_of(table);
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
        let is_of_pause = |name: &Word| [Housekeeping::PAUSE, Housekeeping::RESUME].contains(&name.borrow());
        let operations = self.profile.housekeeping.iter().filter(|(name, _)| !is_of_pause(name));
        let Some((operation, template)) = self.choices.pick(operations) else { return };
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

//! Moves of several steps that bring two things together on one view or table, which chance alone seldom does.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Activity, Capability};

use super::{Generator, MAIN, Trait};

impl Generator<'_> {
    fn any_source_of(&mut self, view: usize) -> Option<usize> {
        let sources = &self.views[view].sources;
        self.choices.pick((0..self.tables.len()).filter(|table| sources.contains(&self.tables[*table].name)))
    }

    /// Makes a view fresh, changes one of its tables in one way, and asks what the view could have answered.
    pub(super) fn spoil_and_probe(&mut self) {
        let Some(view) = self.any_view() else { return };
        let Some(table) = self.any_source_of(view) else { return };
        self.refresh(view);
        if self.sometimes(Trait::TableDdl, 50) {
            self.alter_table(table);
        } else {
            let connection = self.writer();
            let write = self.write_to(table, connection);
            self.emit(connection, write);
        }
        self.emit(MAIN, Statement::Select(self.views[view].def.query.clone()));
        self.probe(view);
    }

    /// Arms a fault, runs into it, and reads what it may have left half done.
    pub(super) fn run_into_fault(&mut self, activity: Activity) {
        let Some(view) = self.any_view() else { return };
        let Some(table) = self.any_source_of(view) else { return };
        self.write();
        match activity {
            Activity::Commit => {
                self.arm(activity);
                self.write();
                self.read_table(table);
            }
            Activity::Purge if self.tables[table].logged.is_some() => {
                // A purge has work to do only once every view has read the log.
                (0..self.views.len()).for_each(|view| self.refresh(view));
                self.read_log(table);
                self.arm(activity);
                self.run(Statement::PurgeLog(self.tables[table].name.clone()));
            }
            _ => {
                self.arm(activity);
                self.refresh(view);
                self.read_view(view);
            }
        }
        self.read_log(table);
    }

    /// Makes a view while a transaction has written, and reads it once that has ended.
    pub(super) fn create_view_beside_writer(&mut self) {
        if !self.can(Capability::Simulated) || self.views.len() > 3 {
            return;
        }
        self.begin();
        self.create_any_view();
        self.end_transactions();
        if let Some(newest) = self.views.len().checked_sub(1) {
            self.refresh(newest);
            self.read_view(newest);
        }
    }
}

//! Fixed sequences of steps on one view or table, which independent random operations seldom produce.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Action, Activity, Capability};

use crate::generate::{Generator, MAIN};

impl Generator<'_> {
    pub(crate) fn any_source_of(&mut self, view: usize) -> Option<usize> {
        let sources = &self.views[view].sources;
        self.choices.pick((0..self.tables.len()).filter(|table| sources.contains(&self.tables[*table].name)))
    }

    /// Refreshes a view, changes one of its tables, and runs queries that the stale view could answer.
    pub(crate) fn query_stale_view(&mut self) {
        let Some(view) = self.any_view() else { return };
        let Some(table) = self.any_source_of(view) else { return };
        self.refresh(view);
        if self.sometimes(Construct::TableDdl, 50) {
            self.alter_table(table);
        } else {
            let connection = self.writer();
            let write = self.write_to(table, connection);
            self.emit(connection, write);
        }
        let mut query = self.views[view].def.query.clone();
        if !self.profile.rewrite.declines.is_empty() {
            query = self.without_table_alias(query);
        }
        if !self.is_declined(&query) {
            self.emit(MAIN, Statement::Select(query));
        }
        self.rewrite_query(view);
    }

    /// Arms a failpoint, runs a statement that hits it, and reads what may be half done.
    pub(crate) fn hit_failpoint(&mut self, activity: Activity) {
        let Some(view) = self.any_view() else { return };
        let Some(table) = self.any_source_of(view) else { return };
        self.write();
        match activity {
            Activity::Commit => {
                self.arm_failpoint(activity);
                self.write();
                self.read_table(table);
            }
            Activity::Purge if self.tables[table].logged.is_some() => {
                // A purge has work to do only once every view has read the log.
                for view in 0..self.views.len() {
                    self.refresh(view);
                }
                self.read_log(table);
                self.arm_failpoint(activity);
                self.run(Statement::PurgeLog(self.tables[table].name.clone()));
            }
            _ => {
                self.arm_failpoint(activity);
                self.refresh(view);
                self.read_view(view);
            }
        }
        self.read_log(table);
    }

    /// Makes or drops a view between a transaction's own writes, ends it either way, and checks every view.
    pub(crate) fn change_views_in_transaction(&mut self) {
        self.finish_pending();
        let Some(made) = self.any_admitted_view() else { return };
        let is_unread = |it: &usize| !self.is_read_by_a_view(*it);
        let dropped =
            (1..self.views.len()).rfind(is_unread).filter(|_| self.views.len() > 3 || self.choices.percent(30));
        let tables = self.tables.clone();
        let views = self.views.clone();
        if !self.run(Statement::Begin) {
            return;
        }
        let write = self.any_write(MAIN);
        self.run(write);
        match dropped {
            Some(view) if self.run(Statement::DropView(views[view].def.name.clone())) => _ = self.views.remove(view),
            None if self.emit(MAIN, Action::Execute(self.creation(&made))) => self.views.push(made),
            _ => {}
        }
        let write = self.any_write(MAIN);
        self.run(write);
        if self.sometimes(Construct::Rollback, 50) && self.run(Statement::Rollback) {
            self.tables = tables;
            self.views = views;
        } else {
            self.run(Statement::Commit);
        }
        for view in 0..self.views.len() {
            self.refresh(view);
            self.read_view(view);
        }
    }

    /// Makes a view while a transaction has written, and reads it once that has ended.
    pub(crate) fn create_view_during_transaction(&mut self) {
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

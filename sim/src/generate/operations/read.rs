//! Reads of tables and views.

use mvcheck_sql::ast::{Hint, Maintenance, Query, Statement};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Connection, Step};

use crate::generate::query::select::QueryClass;
use crate::generate::views::view::GeneratedView;
use crate::generate::{Generator, MAIN};

impl Generator<'_> {
    /// A connection to read on: now and then one that has writes of its own.
    pub(crate) fn reader(&mut self) -> Connection {
        if self.choices.percent(40) { self.writer() } else { MAIN }
    }

    pub(crate) fn read_view(&mut self, view: usize) {
        if self.views[view].is_opaque {
            return self.read_fresh_view(view);
        }
        let reader = self.reader();
        let GeneratedView { def, maintenance, .. } = &self.views[view];
        if *maintenance == Maintenance::Projection {
            self.emit(reader, Statement::Select(def.query.clone()));
            self.rewrite_query(view);
        } else {
            self.emit(reader, Statement::Select(Query::star(def.name.clone())));
        }
    }

    /// On the connection that has just refreshed it.
    fn read_fresh_view(&mut self, view: usize) {
        let name = self.views[view].def.name.clone();
        if !matches!(self.steps.last().and_then(Step::statement), Some(Statement::Refresh(last)) if last.view == name) {
            self.refresh(view);
        }
        self.run(Statement::Select(Query::star(name)));
    }

    pub(crate) fn read_any_view(&mut self) {
        if let Some(view) = self.any_view() {
            self.read_view(view);
        }
    }

    pub(crate) fn read_table(&mut self, table: usize) {
        let reader = self.reader();
        let name = self.tables[table].name.clone();
        if self.options.schema.as_ref().is_some_and(|schema| schema.unmodelled.contains_key(&name)) {
            return;
        }
        let mut query = Query::star(name);
        if self.uses(Construct::Rewrite) && (self.uses(Construct::Log) || !self.profile.rewrite.declines.is_empty()) {
            query.first_select_mut().hint = Some(Hint::NoRewrite);
        }
        self.emit(reader, Statement::Select(query));
    }

    pub(crate) fn read_any_table(&mut self) {
        let table = self.choices.below(self.tables.len());
        self.read_table(table);
    }

    /// Filters, groups or joins a view, since an engine may push that work down into it.
    pub(crate) fn query_view(&mut self) {
        let view = self.any_view().map(|view| (self.views[view].as_table(), self.views[view].def.real_time));
        let Some((view, is_real_time)) = view.filter(|(view, _)| !view.columns.is_empty()) else { return };
        let mut sources = vec![view];
        if self.sometimes(Construct::Join, 45) {
            let table = self.tables[self.choices.below(self.tables.len())].clone();
            sources.insert(self.choices.below(2), table);
        }
        let reader = self.reader();
        let mut query = self.query_spec(&sources, QueryClass::Any).query();
        // The judge cannot tell what a stale view would give for the tables beside this one.
        let is_plain_join = query.tables().len() > 1 && query.all_queries().len() == 1;
        if self.tolerates_stale && !is_real_time && is_plain_join && self.choices.percent(85) {
            query.first_select_mut().hint = Some(Hint::NoRewrite);
        }
        self.emit(reader, Statement::Select(query));
    }
}

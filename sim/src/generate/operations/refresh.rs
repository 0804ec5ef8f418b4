//! Refreshes of views.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{Build, Maintenance, Refresh, Statement};
use mvcheck_sql::profile::Construct;

use crate::generate::Generator;

impl Generator<'_> {
    /// `None` for a view that every write maintains, and usually for one that a server is slow to rebuild.
    pub(crate) fn any_refresh(&mut self, view: usize) -> Option<Statement> {
        let view = self.views[view].clone();
        let is_slow = self.has_slow_ddl();
        let mut refresh = Refresh::new(view.def.name.clone(), None);
        match view.maintenance {
            method if method.is_on_write() || view.def.build == Build::Once => return None,
            _ if !view.def.partitioned_by.is_empty() => {
                if self.choices.percent(50) {
                    self.name_partitions(&view, &mut refresh);
                }
            }
            Maintenance::Windowed => refresh.window = self.refresh_window(),
            Maintenance::Complete if is_slow && self.choices.percent(97) => return None,
            Maintenance::Fast | Maintenance::Force if self.uses(Construct::Log) => {
                let rare = if is_slow { 1 } else { 10 };
                let methods = [
                    (80, None),
                    (10, Some(Maintenance::Fast)),
                    (rare, Some(Maintenance::Force)),
                    (rare, Some(Maintenance::Complete)),
                ];
                refresh.method = self.choices.weighted(&methods).flatten();
            }
            Maintenance::Fast | Maintenance::Force if self.uses(Construct::RowBinlog) => {
                let methods = [(8, None), (2, Some(Maintenance::Fast)), (1, Some(Maintenance::Complete))];
                refresh.method = self.choices.weighted(&methods).flatten();
            }
            _ => refresh.concurrently = view.has_unique_index && self.choices.percent(60),
        }
        if let Some(partitioning) = view.def.partitioning.filter(|_| self.choices.percent(50)) {
            refresh.method = None;
            refresh.partition = self.choices.pick(partitioning.names());
        }
        Some(Statement::Refresh(refresh))
    }

    pub(crate) fn refresh(&mut self, view: usize) {
        if let Some(refresh) = self.any_refresh(view) {
            self.end_blocking_transactions();
            self.run(refresh);
        }
    }

    pub(in crate::generate) fn follow_backlog(&mut self, statement: &Statement) {
        let refreshed = if let Statement::Refresh(refresh) = statement { Some(&refresh.view) } else { None };
        for view in &mut self.views {
            view.is_behind &= refreshed != Some(&view.def.name);
            view.is_behind |= statement.subject().is_some_and(|changed| view.sources.contains(changed));
        }
    }

    /// A complete refresh bypasses the log that the views above are maintained from.
    pub(crate) fn rebuild_inner_view(&mut self) {
        let inner = self.choices.pick(self.views.iter().filter(|view| view.has_log).map(|view| view.def.name.clone()));
        let Some(inner) = inner else { return };
        self.finish_pending();
        self.run(Statement::Refresh(Refresh::new(inner.clone(), Some(Maintenance::Complete))));
        self.read_views_over(&inner);
    }

    pub(crate) fn read_views_of(&mut self, table: usize) {
        self.read_views_over(&self.tables[table].name.clone());
    }

    fn read_views_over(&mut self, source: &Name) {
        for view in 0..self.views.len() {
            if self.views[view].sources.contains(source) {
                self.refresh(view);
                self.read_view(view);
            }
        }
    }

    pub(crate) fn refresh_and_read(&mut self) {
        // A refresh that has nothing to apply costs a server as much as any other, and seldom tells anything.
        let needs_backlog = self.has_slow_ddl() && self.choices.percent(90);
        let views = (0..self.views.len()).filter(|view| !needs_backlog || self.views[*view].is_behind);
        let Some(view) = self.choices.pick(views) else { return };
        self.refresh(view);
        if self.choices.percent(90) {
            self.read_view(view);
        }
        if self.choices.percent(40) {
            self.rewrite_query(view);
        }
    }
}

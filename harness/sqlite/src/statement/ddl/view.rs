//! Creating and dropping views, plain and materialized.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::{Access, ColumnDef, Maintenance, Query, TableDef, ViewDef};
use mvcheck_sql::{ErrorKind, Name, SqlError};

use super::Ddl;
use super::mlog::log_columns;
use crate::catalog::{StoredTable, StoredView};
use crate::error::{check_distinct, no_such_table, refused};
use crate::logs::mlog::{BOOKKEEPING_COLUMNS, StoredLog};
use crate::maintenance::shape;
use crate::table::columns::column_index;
use crate::{Mutant, Result, limits};

/// Columns, by table.
type Columns = BTreeMap<Name, BTreeSet<usize>>;

impl Ddl<'_> {
    fn resolve_definition(&self, query: &Query) -> Result<Query> {
        let query = self.catalog.resolve(query)?;
        let mut accesses = query.table_refs().into_iter().filter_map(|table| table.access.as_ref());
        if accesses.any(|access| !matches!(access, Access::External(_))) {
            return refused("a view cannot read a row binlog or call an inspect function");
        }
        Ok(query)
    }

    pub(super) fn create_plain_view(&mut self, name: &Name, query: &Query) -> Result<()> {
        self.check_name(name)?;
        let query = self.resolve_definition(query)?;
        check_distinct("column", query.fields().iter().map(|field| &field.name))?;
        self.catalog.plain_views.insert(name.clone(), query);
        Ok(())
    }

    pub(super) fn drop_plain_view(&mut self, name: &Name) -> Result<()> {
        self.catalog.plain_views.remove(name).map(drop).ok_or_else(|| no_such_table(name))
    }

    pub(super) fn create_view(&mut self, def: &ViewDef) -> Result<()> {
        self.check_name(&def.name)?;
        let maintenance = self.catalog.meaning.maintenance_of(def);
        let mut view =
            StoredView::new(ViewDef { query: self.resolve_definition(&def.query)?, ..def.clone() }, maintenance);
        if let Some(name) = view.reads.iter().find(|name| self.catalog.tables.get(name).is_none()) {
            return refused(format!("a materialized view cannot read {name}"));
        }
        let is_on_read =
            |name: &Name| self.catalog.view(name).is_ok_and(|(_, it)| it.maintenance == Maintenance::OnRead);
        if maintenance != Maintenance::OnRead && view.reads.iter().any(is_on_read) {
            return refused("a view that is stored cannot read one that is computed when it is read");
        }
        let needs =
            shape::branches(&view.def.query, self.executor().schema()).map(|branches| shape::logged_columns(&branches));
        let mut logs = Columns::new();
        if matches!(maintenance, Maintenance::InsertOnly | Maintenance::Projection)
            && view.def.query.table_refs().len() != 1
        {
            return refused("a projection or an insert-only view reads one table, once");
        } else if maintenance == Maintenance::InsertOnly && needs.is_err() {
            return refused("an insert-only view needs a query that has a delta");
        } else if maintenance == Maintenance::Windowed && view.def.query.time_bucket().is_none() {
            return refused("a view that is refreshed by window selects a time bucket");
        }
        if maintenance.is_on_write() {
            if def.real_time || def.schedule.is_some() || shape::reads_clock(&def.query) {
                return refused(
                    "a view that is maintained at every write cannot depend on the clock or on its readers",
                );
            }
            // A query without a delta gets no private logs, and is recomputed at each write.
            for (table, columns) in needs.unwrap_or_default() {
                view.private_logs.insert(table, StoredLog::new(self.store, columns)?);
            }
        } else if (maintenance == Maintenance::Fast || view.is_real_time_by_log())
            && (needs.is_ok() || !self.planted.has(Mutant::ShapeCheckedAtRefresh))
        {
            logs = self.logs_to_provide(needs?)?;
        }

        let columns = view.def.query.fields().into_iter().map(|field| ColumnDef::new(field.name, field.ty)).collect();
        let stored =
            TableDef { partitioning: def.partitioning.clone(), ..TableDef::new(def.name.clone(), columns, vec![]) };
        for key in &def.partitioned_by {
            column_index(&stored, &key.column)?;
        }
        let table = self.new_table(stored)?;
        self.dependencies.add(table.id, view.def.query.external_tables());
        self.install(StoredTable { view: Some(view), ..table });
        let built = self.build_view(&def.name, logs);
        if built.is_err() {
            self.discard_view(&def.name)?;
        }
        built
    }

    /// The logs that automatic management must create or widen. Without it, any such log is an error.
    fn logs_to_provide(&self, needs: Columns) -> Result<Columns> {
        let mut logs = Columns::new();
        for (name, columns) in needs {
            let table = self.catalog.table(&name)?;
            if table.binlog.as_ref().is_some_and(|binlog| binlog.has_old_rows)
                || table.log.as_ref().is_some_and(|log| columns.iter().all(|column| log.columns.contains_key(column)))
            {
                continue;
            }
            if !self.automatic_logs || table.binlog.is_some() {
                let message = format!("table {name} has no log with the columns that the view uses");
                return Err(SqlError::new(ErrorKind::NeedsLog, message).with_code(9760));
            }
            let columns = log_columns(table, columns)?;
            // Checked now, so that no log is created unless all of them can be.
            let kept = table.log.iter().flat_map(|log| log.columns.keys()).filter(|it| !columns.contains(it));
            limits::check_heap_width(columns.len() + kept.count() + BOOKKEEPING_COLUMNS)?;
            logs.insert(name, columns);
        }
        Ok(logs)
    }

    fn build_view(&mut self, name: &Name, logs: Columns) -> Result<()> {
        if !logs.is_empty() {
            // A view whose query fails must leave no log behind.
            let (table, view) = self.catalog.view(name)?;
            self.store.rolled_back(|| self.executor().populate(table, view))?;
        }
        for (table, columns) in logs {
            self.provide_log(&table, columns)?;
        }
        let (table, view) = self.catalog.view(name)?;
        self.executor().populate(table, view)?;
        if let Some(schedule) = view.def.schedule {
            self.store.schedule(table.id, schedule)?;
        }
        Ok(())
    }

    /// An insert-only view follows names, which DDL may have given to other columns. Its logs must hold those that
    /// it reads now. They are empty between writes, so nothing is lost.
    pub(super) fn fit_private_logs(&mut self) -> Result<()> {
        let mut replacements = Vec::new();
        for (table, view) in self.catalog.views().filter(|(_, view)| view.maintenance == Maintenance::InsertOnly) {
            let mut needs = self.columns_read_now(view).unwrap_or_default();
            for (source, log) in &view.private_logs {
                let columns = needs.remove(source).unwrap_or_default();
                if !log.columns.keys().eq(&columns) {
                    replacements.push((table.name().clone(), source.clone(), StoredLog::new(self.store, columns)?));
                }
            }
        }
        for (name, source, log) in replacements {
            let view = self.catalog.table_mut(&name)?.view.as_mut();
            if let Some(old) = view.and_then(|view| view.private_logs.insert(source, log)) {
                self.store.release(old.heap)?;
            }
        }
        Ok(())
    }

    fn columns_read_now(&self, view: &StoredView) -> Result<Columns> {
        let query = self.catalog.resolve(&view.def.query)?;
        shape::branches(&query, self.executor().schema()).map(|branches| shape::logged_columns(&branches))
    }

    pub(super) fn rename_view(&mut self, from: &Name, to: &Name) -> Result<()> {
        let (table, view) = self.catalog.view(from)?;
        if table.log.is_some() || view.def.schedule.is_some() || self.catalog.readers(from).next().is_some() {
            return refused(format!("a log, a job or another view depends on the name {from}"));
        }
        self.check_name(to)?;
        if let Some(mut table) = self.catalog.tables.remove(from) {
            table.def.name = to.clone();
            if let Some(view) = &mut table.view {
                view.def.name = to.clone();
            }
            self.install(table);
        }
        Ok(())
    }

    pub(super) fn drop_view(&mut self, name: &Name) -> Result<()> {
        if self.catalog.view(name)?.0.log.is_some() {
            return refused(format!("view {name} has a materialized view log"));
        }
        if let Some((reader, _)) = self.catalog.readers(name).find(|(reader, _)| reader.name() != name) {
            return refused(format!("view {} reads {name}", reader.name()));
        }
        self.discard_view(name)
    }

    fn discard_view(&mut self, name: &Name) -> Result<()> {
        let Some(table) = self.catalog.tables.remove(name) else { return Ok(()) };
        self.dependencies.remove(self.catalog, self.planted, table.id);
        self.store.remove_refresh_state(table.id)?;
        self.store.remove_job_schedule(table.id)?;
        table
            .view
            .iter()
            .flat_map(StoredView::hidden_heaps)
            .chain([table.heap])
            .try_for_each(|heap| self.store.release(heap))
    }
}

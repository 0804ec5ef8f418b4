//! DDL in the middle of a scenario, on views, logs and tables.

use mvcheck_sql::ast::{ColumnDef, Delete, LogAction, LogDef, Maintenance, PartitionScheme, Statement, TableChange};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Action, Capability, Name};

use crate::generate::Generator;
use crate::generate::disruptions::overlap::SENDERS;
use crate::generate::table::Column;
use crate::generate::views::view::GeneratedView;

impl Generator<'_> {
    pub(crate) fn view_ddl(&mut self) {
        self.end_blocking_transactions();
        if self.has_slow_ddl() || !(self.can(Capability::Logs) || self.can(Capability::AnyDialect)) {
            // A server's DDL may wait for any open transaction.
            self.finish_pending();
        }
        let unread: Vec<usize> =
            (0..self.views.len()).filter(|it| !self.is_read_by_a_view(*it) && !self.views[*it].has_log).collect();
        let may_drop = self.views.len() > 3 || (self.views.len() > 1 && self.choices.percent(40));
        let to_drop = self.choices.pick(unread).filter(|_| may_drop);
        if let Some(view) = to_drop.filter(|_| self.can(Capability::Simulated) && self.choices.percent(50)) {
            self.start_refresh(view);
        }
        match to_drop {
            Some(view) if self.run(Statement::DropView(self.views[view].def.name.clone())) => {
                let name = self.views.remove(view).def.name;
                if !self.uses(Construct::KeyModel) && self.sometimes(Construct::ReusedName, 70) {
                    // What is left of the old view must not reach the new one.
                    self.finish_pending();
                    self.dropped_view = Some(name);
                    self.write();
                    self.end_blocking_transactions();
                    self.create_view();
                    self.dropped_view = None;
                }
            }
            _ => self.create_any_view(),
        }
    }

    pub(crate) fn redefine_any_view(&mut self) {
        if let Some(view) = self.any_view() {
            self.finish_pending();
            self.redefine_view(view);
        }
    }

    /// Puts a view that differs just a little in the place of another, so that the old one's data would seem to fit.
    pub(crate) fn redefine_view(&mut self, index: usize) {
        let mut view = self.views[index].clone();
        let [spec] = &mut view.branches[..] else { return };
        let is_bound = view.has_log || !view.def.partitioned_by.is_empty() || view.def.partitioning.is_some();
        if is_bound
            || self.uses(Construct::KeyModel)
            || view.maintenance == Maintenance::Windowed
            || self.is_read_by_a_view(index)
        {
            return;
        }
        if spec.order.is_empty() || spec.limit.is_some() {
            spec.filters.push(self.predicate(&spec.columns));
        } else {
            spec.order = vec![(self.choices.below(spec.outputs.len()), false)];
        }
        view.def.query = spec.query();
        let creation = self.creation(&view);
        if self.profile.admits(&creation.statement, &creation.variants)
            && self.run(Statement::DropView(view.def.name.clone()))
        {
            self.views.remove(index);
            self.add_view(GeneratedView { has_unique_index: false, has_unnoticed_change: false, ..view });
        }
    }

    /// Checks a view under another name, and gives it back its own. If the engine refuses, each step fails as it should.
    pub(crate) fn rename_view(&mut self) {
        let Some(view) = self.any_view() else { return };
        let GeneratedView { def, kind, has_log, .. } = self.views[view].clone();
        let is_named_elsewhere = has_log || def.schedule.is_some() || self.is_read_by_a_view(view);
        let kind = &self.profile.views[kind];
        if is_named_elsewhere || kind.create.is_some() || kind.projection {
            return;
        }
        let (other, rename) = (self.fresh_name("v"), |from: &Name, to: &Name| Statement::AlterTable {
            table: from.clone(),
            change: TableChange::Rename(to.clone()),
        });
        self.finish_pending();
        if self.run(rename(&def.name, &other)) {
            self.views[view].def.name = other.clone();
            self.write();
            self.refresh(view);
            self.read_view(view);
            self.views[view].def.name = def.name.clone();
            self.run(rename(&other, &def.name));
        }
    }

    /// Runs DDL that has to wait for the table's writers: after they have ended, or sent before they end.
    fn run_after_writers(&mut self, statement: Statement) -> bool {
        let overlaps = !self.transactions.is_empty()
            && self.waiting.is_empty()
            && self.uses(Construct::Log)
            && self.choices.percent(60);
        if !overlaps {
            self.finish_pending();
            return self.run(statement);
        }
        let waiter = SENDERS[0];
        let is_sent = self.emit(waiter, Action::Send { sql: statement.into(), until: None });
        self.end_transactions();
        is_sent && self.emit(waiter, Action::Await { until: None })
    }

    fn drop_log(&mut self, table: usize) {
        if self.tables[table].logged.is_some()
            && self.run_after_writers(Statement::DropLog(self.tables[table].name.clone()))
        {
            self.tables[table].logged = None;
        }
    }

    pub(crate) fn add_log(&mut self, table: usize, log: LogDef) {
        let columns = log.columns.clone();
        if self.run_after_writers(Statement::CreateLog(log)) {
            self.tables[table].logged = Some(columns);
        }
    }

    pub(crate) fn log_ddl(&mut self) {
        let table = self.choices.below(self.tables.len());
        let log = self.log_def(table, true);
        match self.choices.below(10) {
            _ if self.tables[table].logged.is_none() => self.add_log(table, log),
            0 | 1 => {
                let purge = self.uses(Construct::Schedule).then(|| LogAction::Purge(Some(self.schedule())));
                self.finish_pending();
                self.run(Statement::AlterLog {
                    table: log.table,
                    actions: [LogAction::Parallel(2)].into_iter().chain(purge).collect(),
                });
            }
            // OR REPLACE is known to hang a server permanently. The suites report that once.
            2 | 3 if !self.has_slow_ddl() => self.add_log(table, LogDef { or_replace: true, ..log }),
            _ => {
                self.drop_log(table);
                if self.choices.percent(70) {
                    for _ in 0..self.choices.below(2) {
                        self.write();
                    }
                    self.add_log(table, log);
                }
            }
        }
    }

    pub(crate) fn table_ddl(&mut self) {
        let index = self.choices.below(self.tables.len());
        // A migration makes several changes before anything is read.
        for _ in 0..self.choices.one_of([1, 1, 2, 3]) {
            self.alter_table(index);
        }
    }

    /// Without a key a table grows with the scenario, and its joins grow much faster.
    pub(crate) fn crowded_table(&self) -> Option<usize> {
        const INSERTS_MAX: usize = 60;
        self.tables.iter().position(|it| (it.key.is_empty() || it.only_appends()) && it.inserts > INSERTS_MAX)
    }

    pub(crate) fn empty_crowded_table(&mut self) {
        let Some(index) = self.crowded_table() else { return };
        self.finish_pending();
        let table = &mut self.tables[index];
        table.inserts = Default::default();
        table.ids = Default::default();
        match (table.name.clone(), table.olap.is_some()) {
            (_, true) => self.recreate_table(index),
            (table, false) => _ = self.run(Statement::Delete(Delete { table, filter: None })),
        }
    }

    pub(crate) fn alter_table(&mut self, index: usize) {
        let table = self.tables[index].clone();
        let alter = |change| Statement::AlterTable { table: table.name.clone(), change };
        let partition = table.partitioning.as_ref().and_then(|it| Some((self.choices.pick(it.names())?, &it.scheme)));
        self.finish_pending();
        match (self.choices.below(8), partition) {
            // A table with a row binlog takes no ALTER, and the servers alter a table in the background.
            (0..=3, _) if table.olap.is_some() && table.binlog().is_none() => {
                self.run(alter(TableChange::Truncate));
                self.tables[index].ids.clear();
            }
            _ if table.olap.is_some() => self.recreate_table(index),
            // Its last column must stay so.
            (4.., _) if table.partitioned_by.is_some() => {}
            (0..=2, Some((name, PartitionScheme::Range(_)))) if name.is("p0") => {
                self.run(alter(TableChange::DropPartition(name)));
            }
            (0..=2, Some((name, _))) => _ = self.run(alter(TableChange::TruncatePartition(name))),
            (0..=3, _) if self.admits(Construct::Truncate) => {
                self.run(alter(TableChange::Truncate));
                self.tables[index].ids.clear();
            }
            (4, _) => {
                let name = Some(self.fresh_name("i"));
                self.run(Statement::CreateIndex {
                    name,
                    table: table.name.clone(),
                    columns: vec!["a".into()],
                    unique: false,
                });
            }
            (5 | 6, _) if self.uses(Construct::ReplaceTable) => self.replace_table(index),
            _ if self.can(Capability::Logs) || self.uses(Construct::ReplaceTable) => {
                let column = Column { name: self.fresh_name("k"), domain: table.columns[2].domain, not_null: false };
                if self.run(alter(TableChange::AddColumn(column.def()))) {
                    self.tables[index].columns.push(column);
                }
            }
            _ => {}
        }
    }

    /// Changes the columns of a view's table, and checks the view. The engine may refuse any step.
    pub(crate) fn column_ddl(&mut self) {
        let Some(view) = self.any_view() else { return };
        let Some(index) = self.any_source_of(view) else { return };
        let table = self.tables[index].clone();
        let is_free = table.written_columns().count() == table.columns.len();
        let plain = table.columns[1..].iter().filter(|it| is_free && !table.is_key(it) && !it.not_null);
        let Some(column) = self.choices.pick(plain.clone()).cloned() else { return };
        let twin = self.choices.pick(plain.filter(|it| it.name != column.name && it.domain == column.domain));
        let rename = |from: &Name, to: &Name| TableChange::RenameColumn { from: from.clone(), to: to.clone() };
        let default = self.choices.percent(60).then(|| self.constant(column.domain));
        let changes = match (self.choices.below(3), twin) {
            (0, Some(twin)) => {
                let spare = self.fresh_name("k");
                vec![rename(&column.name, &spare), rename(&twin.name, &column.name), rename(&spare, &twin.name)]
            }
            // Only the last column comes back in its own place, which an INSERT without a column list relies on.
            (1, _) if table.columns.last().is_some_and(|last| last.name == column.name) => {
                vec![
                    TableChange::DropColumn(column.name.clone()),
                    TableChange::AddColumn(ColumnDef { default, ..column.def() }),
                ]
            }
            _ => {
                let added = Column { name: self.fresh_name("k"), ..column };
                let change = TableChange::AddColumn(ColumnDef { default, ..added.def() });
                if self.admits(Construct::AddColumn) {
                    self.tables[index].columns.push(added);
                }
                vec![change]
            }
        };
        self.finish_pending();
        let _ = changes.into_iter().all(|change| self.run(Statement::AlterTable { table: table.name.clone(), change }));
        self.read_view(view);
    }

    /// Reuses a name for a new table or a new column.
    fn replace_table(&mut self, index: usize) {
        let table = self.tables[index].clone();
        let alter = |change| Statement::AlterTable { table: table.name.clone(), change };
        let last = &table.columns[table.columns.len() - 1];
        self.drop_log(index);
        if self.choices.percent(35) && !table.is_key(last) && !last.not_null && !last.is_generated() {
            self.run(alter(TableChange::DropColumn(last.name.clone())));
            self.run(alter(TableChange::AddColumn(last.def())));
        } else if self.choices.percent(40) {
            // A copy is filled aside, and the two are swapped.
            let [copy, old] = ["new", "old"].map(|prefix| self.fresh_name(prefix));
            self.tables[index].name = copy.clone();
            self.run(Statement::CreateTable(self.tables[index].def()));
            self.tables[index].ids.clear();
            self.insert_first_rows(index);
            self.tables[index].name = table.name.clone();
            self.run(alter(TableChange::Rename(old)));
            self.run(Statement::AlterTable { table: copy, change: TableChange::Rename(table.name.clone()) });
        } else {
            let old = self.fresh_name("old");
            let removal =
                self.choices.one_of([alter(TableChange::Rename(old)), Statement::DropTable(table.name.clone())]);
            self.run(removal);
            self.run(Statement::CreateTable(table.def()));
            self.tables[index].ids.clear();
            self.insert_first_rows(index);
        }
        self.create_log(index);
    }
}

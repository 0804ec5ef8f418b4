//! What happens next, and the everyday moves: reads, refreshes, purges and DDL.

use mvcheck_sql::ast::{
    Expr, Item, LogAction, LogDef, Maintenance, PartitionScheme, Query, Refresh, Statement, TableChange,
};
use mvcheck_sql::oceanbase::{DML_TYPE, OLD_NEW, SEQUENCE, log_name};
use mvcheck_sql::{Capability, Connection, Control, Dialect, Isolation, Name};

use super::schema::Column;
use super::{Generator, MAIN, Trait, has_slow_ddl};

type Move<'a> = fn(&mut Generator<'a>);

impl<'a> Generator<'a> {
    pub(super) fn make_move(&mut self) {
        let when = |feature, weight: usize| if self.uses(feature) { weight } else { 0 };
        // What costs a server seconds is done there a tenth as often.
        let costly = |feature, weight: usize| {
            when(feature, if has_slow_ddl(&self.options.profile) { weight.div_ceil(10) } else { weight })
        };
        let moves: [(usize, Move<'a>); 33] = [
            (70, Self::write),
            (when(Trait::Transactions, 12), Self::begin),
            (12 * self.transactions.len(), Self::steer_transaction),
            (40, Self::refresh_and_read),
            (8, Self::read_any_view),
            (when(Trait::ViewQueries, if has_slow_ddl(&self.options.profile) { 60 } else { 15 }), Self::query_view),
            (4, Self::read_any_table),
            (when(Trait::Logs, 9), Self::read_any_log),
            (when(Trait::Logs, 7), Self::purge),
            (when(Trait::Rewrite, 30), Self::probe_any),
            (costly(Trait::Rewrite, if self.options.dialect == Dialect::Hetu { 50 } else { 5 }), Self::spoil_and_probe),
            (costly(Trait::ViewDdl, 7), Self::view_ddl),
            (when(Trait::ViewDdl, when(Trait::Transactions, 4)), Self::create_view_beside_writer),
            (costly(Trait::LogDdl, 7), Self::log_ddl),
            (costly(Trait::TableDdl, 5), Self::table_ddl),
            (when(Trait::Overlaps, 14), Self::start_something),
            (16 * self.waiting.len(), Self::continue_something),
            (costly(Trait::Restarts, 4 + 10 * self.waiting.len()), Self::restart),
            (when(Trait::LostReplies, 3), Self::lose_reply),
            (when(Trait::InjectedErrors, 6) + when(Trait::FullDisk, 3), Self::inject_fault),
            (when(Trait::Time, 5) + when(Trait::Schedules, 8), Self::pass_time),
            (when(Trait::GcFaults, 6), Self::trouble_gc),
            (when(Trait::KeyModels, 15), Self::upsert),
            (when(Trait::KeyModels, 12), Self::churn),
            (when(Trait::PartialUpdates, 12), Self::update_partly),
            (when(Trait::ClockSteps, 18), Self::move_clock),
            (when(Trait::Binlogs, 14), Self::read_any_binlog),
            (when(Trait::Binlogs, 35), Self::query_binlog),
            (when(Trait::Inspections, 35), Self::inspect),
            (when(Trait::Inspections, 3), Self::inspect_as_guest),
            (when(Trait::Inspections, when(Trait::Transactions, 15)), Self::read_map_behind_writer),
            (when(Trait::ExternalTables, 18), Self::change_outside),
            (when(Trait::ExternalTables, 60), Self::change_dependents),
        ];
        self.choices.weighted(&moves).into_iter().for_each(|chosen| chosen(self));
    }

    pub(super) fn any_view(&mut self) -> Option<usize> {
        self.choices.pick(0..self.views.len())
    }

    /// DDL and refreshes must not land inside a transaction, nor behind the only writer's lock.
    fn clear_the_way(&mut self) {
        if self.options.profile.isolation == Isolation::SingleWriter || !self.can(Capability::Connections) {
            self.end_transactions();
        }
    }

    /// A connection to read on: now and then one that has writes of its own.
    pub(super) fn reader(&mut self) -> Connection {
        if self.choices.percent(40) { self.writer() } else { MAIN }
    }

    pub(super) fn read_view(&mut self, view: usize) {
        let (reader, name) = (self.reader(), self.views[view].def.name.clone());
        self.emit(reader, Statement::Select(Query::star(name)));
    }

    fn read_any_view(&mut self) {
        self.any_view().into_iter().for_each(|view| self.read_view(view));
    }

    pub(super) fn read_table(&mut self, table: usize) {
        let (reader, name) = (self.reader(), self.tables[table].name.clone());
        let mut query = Query::star(name);
        if self.uses(Trait::Rewrite) && self.uses(Trait::Logs) {
            query.first_select_mut().hint = Some(mvcheck_sql::ast::Hint::NoRewrite);
        }
        self.emit(reader, Statement::Select(query));
    }

    fn read_any_table(&mut self) {
        let table = self.choices.below(self.tables.len());
        self.read_table(table);
    }

    pub(super) fn read_log(&mut self, table: usize) {
        let table = self.tables[table].clone();
        let Some(listed) = &table.logged else { return };
        let logged =
            table.columns.iter().map(|it| it.name.clone()).filter(|it| table.key.contains(it) || listed.contains(it));
        let mut query = Query::star(log_name(&table.name));
        let names = logged.chain([SEQUENCE, DML_TYPE, OLD_NEW].map(Name::new));
        query.first_select_mut().items = names.map(|name| Item::from(Expr::column(name))).collect();
        let reader = self.reader();
        self.emit(reader, Statement::Select(query));
    }

    pub(super) fn any_logged_table(&mut self) -> Option<usize> {
        self.choices.pick((0..self.tables.len()).filter(|table| self.tables[*table].logged.is_some()))
    }

    fn read_any_log(&mut self) {
        self.any_logged_table().into_iter().for_each(|table| self.read_log(table));
    }

    fn purge(&mut self) {
        let Some(table) = self.any_logged_table() else { return };
        self.run(Statement::PurgeLog(self.tables[table].name.clone()));
        if self.choices.percent(50) {
            self.read_log(table);
        }
    }

    fn probe_any(&mut self) {
        self.any_view().into_iter().for_each(|view| self.probe(view));
    }

    /// `None` for a view that follows every write, or that would be too slow to rebuild just now.
    pub(super) fn any_refresh(&mut self, view: usize) -> Option<Statement> {
        let view = self.views[view].clone();
        let is_slow = has_slow_ddl(&self.options.profile);
        let mut refresh = Refresh::new(view.def.name.clone(), None);
        match view.maintenance {
            Maintenance::EveryWrite => return None,
            Maintenance::Complete if is_slow && self.choices.percent(97) => return None,
            Maintenance::Fast | Maintenance::Force if self.uses(Trait::Logs) => {
                let rare = if is_slow { 1 } else { 10 };
                let methods = [
                    (80, None),
                    (10, Some(Maintenance::Fast)),
                    (rare, Some(Maintenance::Force)),
                    (rare, Some(Maintenance::Complete)),
                ];
                refresh.method = self.choices.weighted(&methods).flatten();
            }
            Maintenance::Fast | Maintenance::Force if self.uses(Trait::Binlogs) => {
                let methods = [(8, None), (2, Some(Maintenance::Fast)), (1, Some(Maintenance::Complete))];
                refresh.method = self.choices.weighted(&methods).flatten();
            }
            _ => refresh.concurrently = view.has_unique_index && self.choices.percent(60),
        }
        if let Some(partitioning) = view.def.partitioning.filter(|_| self.choices.percent(50)) {
            (refresh.method, refresh.partition) = (None, self.choices.pick(partitioning.names()));
        }
        Some(Statement::Refresh(refresh))
    }

    pub(super) fn refresh(&mut self, view: usize) {
        if let Some(refresh) = self.any_refresh(view) {
            self.clear_the_way();
            self.run(refresh);
        }
    }

    fn refresh_and_read(&mut self) {
        let Some(view) = self.any_view() else { return };
        self.refresh(view);
        if self.choices.percent(90) {
            self.read_view(view);
        }
        if self.choices.percent(40) {
            self.probe(view);
        }
    }

    fn view_ddl(&mut self) {
        self.clear_the_way();
        if has_slow_ddl(&self.options.profile) || !self.can(Capability::Logs) {
            // A server's DDL may wait for any open transaction.
            self.settle();
        }
        let is_read = |name: &Name| self.views.iter().any(|other| other.sources.contains(name));
        let unread: Vec<usize> = (0..self.views.len())
            .filter(|it| !is_read(&self.views[*it].def.name) && !self.views[*it].has_log)
            .collect();
        let is_spare = self.views.len() > 3 || (self.views.len() > 1 && self.choices.percent(40));
        let doomed = self.choices.pick(unread).filter(|_| is_spare);
        if let Some(view) = doomed.filter(|_| self.can(Capability::Simulated) && self.choices.percent(50)) {
            self.start_refresh(view);
        }
        match doomed {
            Some(view) if self.run(Statement::DropView(self.views[view].def.name.clone())) => {
                _ = self.views.remove(view)
            }
            _ => self.create_any_view(),
        }
    }

    /// Runs DDL that has to wait for the table's writers: after they have ended, or else across their end.
    pub(super) fn run_after_writers(&mut self, statement: Statement) -> bool {
        let overlaps = !self.transactions.is_empty()
            && self.waiting.is_empty()
            && self.uses(Trait::Logs)
            && self.choices.percent(60);
        if !overlaps {
            self.settle();
            return self.run(statement);
        }
        let waiter = Connection(3);
        let is_sent = self.emit(waiter, mvcheck_sql::Action::Send { sql: statement.into(), until: None });
        self.end_transactions();
        is_sent && self.emit(waiter, mvcheck_sql::Action::Await { until: None })
    }

    pub(super) fn drop_log(&mut self, table: usize) {
        if self.tables[table].logged.is_some()
            && self.run_after_writers(Statement::DropLog(self.tables[table].name.clone()))
        {
            self.tables[table].logged = None;
        }
    }

    pub(super) fn add_log(&mut self, table: usize, log: LogDef) {
        let columns = log.columns.clone();
        if self.run_after_writers(Statement::CreateLog(log)) {
            self.tables[table].logged = Some(columns);
        }
    }

    fn log_ddl(&mut self) {
        let table = self.choices.below(self.tables.len());
        let log = self.log_def(table, true);
        match self.choices.below(10) {
            _ if self.tables[table].logged.is_none() => self.add_log(table, log),
            0 | 1 => {
                let purge = self.uses(Trait::Schedules).then(|| LogAction::Purge(Some(self.schedule())));
                self.settle();
                self.run(Statement::AlterLog {
                    table: log.table,
                    actions: [LogAction::Parallel(2)].into_iter().chain(purge).collect(),
                });
            }
            // It is known to wedge a server for good, which the suites report once.
            2 | 3 if !has_slow_ddl(&self.options.profile) => self.add_log(table, LogDef { or_replace: true, ..log }),
            _ => {
                self.drop_log(table);
                if self.choices.percent(70) {
                    (0..self.choices.below(2)).for_each(|_| self.write());
                    self.add_log(table, log);
                }
            }
        }
    }

    fn table_ddl(&mut self) {
        let index = self.choices.below(self.tables.len());
        self.alter_table(index);
    }

    pub(super) fn alter_table(&mut self, index: usize) {
        let table = self.tables[index].clone();
        let alter = |change| Statement::AlterTable { table: table.name.clone(), change };
        let partition = table.partitioning.as_ref().and_then(|it| Some((self.choices.pick(it.names())?, &it.scheme)));
        self.settle();
        match (self.choices.below(8), partition) {
            // A table with a row binlog takes no ALTER, and the servers alter a table in the background.
            (0..=3, _) if table.olap.is_some() && table.binlog().is_none() => {
                self.run(alter(TableChange::Truncate));
                self.tables[index].ids.clear();
            }
            _ if table.olap.is_some() => self.recreate_table(index),
            (0..=2, Some((name, PartitionScheme::Range(_)))) if name.is("p0") => {
                _ = self.run(alter(TableChange::DropPartition(name)))
            }
            (0..=2, Some((name, _))) => _ = self.run(alter(TableChange::TruncatePartition(name))),
            (0..=3, _) if self.family() != mvcheck_sql::Family::Sqlite => {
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
            (5 | 6, _) if self.can(Capability::AnyDialect) => self.replace_table(index),
            _ if self.can(Capability::Logs) => {
                let column = Column { name: self.fresh_name("k"), domain: table.columns[2].domain, not_null: false };
                if self.run(alter(TableChange::AddColumn(column.def()))) {
                    self.tables[index].columns.push(column);
                }
            }
            _ => {}
        }
    }

    /// Makes a name stand for something else: another table, or another column.
    fn replace_table(&mut self, index: usize) {
        let table = self.tables[index].clone();
        let alter = |change| Statement::AlterTable { table: table.name.clone(), change };
        let last = &table.columns[table.columns.len() - 1];
        self.drop_log(index);
        if self.choices.percent(35) && !table.is_key(last) && !last.not_null {
            self.run(alter(TableChange::DropColumn(last.name.clone())));
            self.run(alter(TableChange::AddColumn(last.def())));
        } else {
            let old = self.fresh_name("old");
            let removal =
                self.choices.one_of([alter(TableChange::Rename(old)), Statement::DropTable(table.name.clone())]);
            self.run(removal);
            self.run(Statement::CreateTable(table.def()));
            self.tables[index].ids.clear();
            self.load(index);
        }
        self.create_log(index);
    }

    /// Once faults stop, views must catch up, logs must drain and orphans must go.
    pub(super) fn calm(&mut self) {
        self.settle();
        let has_gc = self.can(Capability::Simulated) && self.uses(Trait::Logs);
        if self.can(Capability::Simulated) {
            self.emit(MAIN, Control::Calm);
        }
        let is_quick = self.can(Capability::Restart) && !has_slow_ddl(&self.options.profile);
        if is_quick && self.sometimes(Trait::Restarts, 50) {
            self.emit(MAIN, Control::Restart(Default::default()));
        }
        for view in 0..self.views.len() {
            let (name, maintenance) = (self.views[view].def.name.clone(), self.views[view].maintenance);
            let is_too_slow = maintenance == Maintenance::Complete && has_slow_ddl(&self.options.profile);
            if maintenance != Maintenance::EveryWrite && !is_too_slow {
                self.run(Statement::Refresh(Refresh::new(name, self.uses(Trait::Logs).then_some(Maintenance::Force))));
            }
            self.read_view(view);
        }
        for table in 0..self.tables.len() {
            self.read_table(table);
            if self.tables[table].binlog().is_some() {
                self.read_binlog(table);
            }
            if self.can(Capability::ChangeFeed) {
                self.emit(MAIN, Control::Changes(self.tables[table].name.clone()));
            }
        }
        if let Some(table) = self.any_logged_table() {
            self.run(Statement::PurgeLog(self.tables[table].name.clone()));
            self.read_log(table);
        }
        if self.uses(Trait::Inspections) {
            self.read_map();
        }
        if has_gc {
            // The rest of the current round, and two whole ones.
            self.emit(MAIN, Control::Advance(73 * 3600));
        }
        if self.can(Capability::LogMetadata) && self.uses(Trait::Logs) {
            self.emit(MAIN, Control::LogMetadata);
        }
    }
}

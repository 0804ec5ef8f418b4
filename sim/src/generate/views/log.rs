//! Materialized view logs: their definitions, reads and purges.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{Expr, Item, LogDef, LogPurge, Query, Statement};
use mvcheck_sql::oceanbase::{DML_TYPE, OLD_NEW, SEQUENCE, log_name};
use mvcheck_sql::profile::Construct;

use crate::generate::Generator;

impl Generator<'_> {
    pub(crate) fn create_log(&mut self, table: usize) {
        let is_left_to_engine = self.sometimes(Construct::AutomaticLog, 60);
        if self.uses(Construct::Log) && !is_left_to_engine {
            let log = self.log_def(table, false);
            self.tables[table].logged = Some(log.columns.clone());
            self.run(Statement::CreateLog(log));
        }
    }

    pub(crate) fn log_def(&mut self, table: usize, may_be_narrow: bool) -> LogDef {
        let table = &self.tables[table];
        let unkeyed = table.columns.iter().filter(|column| !table.is_key(column));
        let mut log = LogDef::new(table.name.clone(), unkeyed.map(|column| column.name.clone()).collect());
        if may_be_narrow && log.columns.len() > 1 && self.choices.percent(25) {
            log.columns.remove(self.choices.below(log.columns.len()));
        }
        if self.sometimes(Construct::Schedule, 50) {
            log.purge =
                Some(if self.choices.percent(20) { LogPurge::Immediate } else { LogPurge::Scheduled(self.schedule()) });
        }
        log.purge = log.purge.or_else(|| self.schedule_for_races().map(LogPurge::Scheduled));
        log
    }

    pub(crate) fn any_logged_table(&mut self) -> Option<usize> {
        self.choices.pick((0..self.tables.len()).filter(|table| self.tables[*table].logged.is_some()))
    }

    pub(crate) fn read_log(&mut self, table: usize) {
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

    pub(crate) fn read_any_log(&mut self) {
        if let Some(table) = self.any_logged_table() {
            self.read_log(table);
        }
    }

    pub(crate) fn purge(&mut self) {
        let Some(table) = self.any_logged_table() else { return };
        self.run(Statement::PurgeLog(self.tables[table].name.clone()));
        if self.choices.percent(50) {
            self.read_log(table);
        }
    }
}

//! Tables with a key model, and the writes that only they have.

use mvcheck_sql::ast::{
    AggregateType, Assignment, BinaryOp, Delete, Distribution, Expr, Insert, InsertSource, KeyModel, Olap, OnConflict,
    SessionSetting, Spelling, Statement, Update,
};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Connection, Name};

use crate::generate::operations::transaction::GeneratedTransaction;
use crate::generate::table::{Column, GeneratedTable};
use crate::generate::{Generator, MAIN};

/// A few more than most tables hold, so that an upsert usually finds its key taken.
const IDS: usize = 9;

impl GeneratedTable {
    /// Whether it is a Duplicate Key or an Aggregate Key table, which takes no UPDATE.
    pub fn only_appends(&self) -> bool {
        self.olap.as_ref().is_some_and(|olap| !olap.model.upserts())
    }
}

impl Generator<'_> {
    /// Gives a new table a key model, buckets and perhaps a row binlog. Its key must be its first columns.
    pub fn add_key_model(&mut self, table: &mut GeneratedTable) {
        let is_unique = !table.key.is_empty();
        let is_aggregate = !is_unique && table.partitioned_by.is_none() && self.sometimes(Construct::AggregateKey, 70);
        let width = if is_aggregate {
            self.choices.between(1, 3).min(table.columns.len() - 1)
        } else {
            table.key.len().clamp(1, 2)
        };
        let leading = table.columns.iter().take(width).take_while(|it| it.name.is("id") || it.domain.ty.is_exact());
        let key: Vec<Name> = leading.map(|column| column.name.clone()).collect();
        let is_random = !is_unique && !is_aggregate && self.choices.percent(30);
        let distribution = Distribution {
            columns: if is_random { Vec::new() } else { key.clone() },
            buckets: self.choices.one_of([1, 2, 3]),
        };
        let mut properties = vec![("replication_num".into(), "1".into())];
        if !is_aggregate && table.partitioned_by.is_none() && self.sometimes(Construct::RowBinlog, 90) {
            let count = if is_unique && self.choices.percent(80) { 3 } else { 2 };
            let switches = self.spelling().properties().into_iter().take(count);
            properties.extend(switches.map(|(name, value)| (name, value.into())));
        }
        table.key = if is_unique { key.clone() } else { Vec::new() };
        let model = if is_aggregate {
            table.merges = table.columns[key.len()..].iter().map(|column| self.merge(column)).collect();
            KeyModel::Aggregate(key)
        } else if !is_unique {
            KeyModel::Duplicate(key)
        } else if self.profile.tables.primary_key_model && self.choices.percent(70) {
            KeyModel::Primary
        } else {
            KeyModel::Unique
        };
        table.olap = Some(Olap { model, distribution: Some(distribution), properties });
    }

    fn merge(&mut self, column: &Column) -> AggregateType {
        let merge = self.choices.one_of([
            AggregateType::Min,
            AggregateType::Max,
            AggregateType::Replace,
            AggregateType::ReplaceIfNotNull,
        ]);
        let is_small = column.domain.ty.is_exact() && !column.domain.is_full_range;
        if is_small && self.choices.percent(60) { AggregateType::Sum } else { merge }
    }

    /// StarRocks takes no UPDATE of a Unique Key table, and a DELETE only by plain tests of its key.
    pub fn changes_only_by_key(&self, table: &GeneratedTable) -> bool {
        self.profile.tables.primary_key_model && table.olap.as_ref().is_some_and(|it| it.model == KeyModel::Unique)
    }

    pub fn recreate_table(&mut self, index: usize) {
        if self.run(Statement::DropTable(self.tables[index].name.clone())) {
            self.run(Statement::CreateTable(self.tables[index].def()));
            self.tables[index].ids.clear();
            self.insert_first_rows(index);
        }
    }

    pub fn spelling(&mut self) -> Spelling {
        if self.sometimes(Construct::Changelog, 50) { Spelling::Changelog } else { self.profile.tables.row_binlog }
    }

    /// A Unique Key table that no other connection's open transaction has written.
    fn any_unique_table(&mut self, writer: Connection) -> Option<usize> {
        let is_free = |table: &GeneratedTable| {
            let mut others = self.transactions.iter().filter(|(other, _)| **other != writer);
            !table.only_appends() && !others.any(|(_, open)| open.written.contains(&table.name))
        };
        let free = (0..self.tables.len()).filter(|index| is_free(&self.tables[*index]));
        let index = self.choices.pick(free)?;
        if let Some(open) = self.transactions.get_mut(&writer) {
            open.written.insert(self.tables[index].name.clone());
        }
        Some(index)
    }

    /// An INSERT of these rows, with these of the table's columns.
    fn upsert_of(&mut self, index: usize, ids: &[usize], columns: &[Column]) -> Statement {
        let table = self.tables[index].clone();
        self.tables[index].ids.extend(ids);
        let mut row = |id: &usize| {
            let mut row = vec![Expr::literal(*id as i64)];
            let rest = columns[1..].iter();
            row.extend(rest.map(|it| self.column_value(it.domain, !it.not_null && !table.is_key(it))));
            row
        };
        let source = InsertSource::Values(ids.iter().map(&mut row).collect());
        let named = columns.iter().filter(|_| columns.len() < table.columns.len());
        let columns = named.map(|column| column.name.clone()).collect();
        Statement::Insert(Insert { table: table.name, columns, source, on_conflict: OnConflict::Fail })
    }

    fn any_ids(&mut self) -> Vec<usize> {
        (0..self.choices.between(1, 3)).map(|_| self.choices.between(1, IDS)).collect()
    }

    pub fn upsert(&mut self) {
        let writer = self.writer();
        let Some(index) = self.any_unique_table(writer) else { return };
        let ids = self.any_ids();
        let columns = self.tables[index].columns.clone();
        let upsert = self.upsert_of(index, &ids, &columns);
        self.emit(writer, upsert);
    }

    /// An INSERT that leaves columns out: usually as a partial update, and otherwise to reset them.
    pub fn partial_update(&mut self) {
        let writer = self.writer();
        let Some(index) = self.any_unique_table(writer) else { return };
        let table = self.tables[index].clone();
        let mut columns = table.columns.clone();
        columns.retain(|it| table.is_key(it) || it.not_null || self.choices.percent(40));
        let ids = self.any_ids();
        let upsert = self.upsert_of(index, &ids, &columns);
        let switch = |on| Statement::Set(SessionSetting::PartialUpdate(on));
        let is_partial = self.choices.percent(80) && self.emit(writer, switch(true));
        self.emit(writer, upsert);
        if is_partial {
            self.emit(writer, switch(false));
        }
    }

    /// Several changes to one key, deletes and reinserts among them, in one transaction if there can be one.
    pub fn change_one_key(&mut self) {
        let mut writer = self.writer();
        let begins = writer == MAIN && self.transactions.is_empty() && self.sometimes(Construct::Transaction, 70);
        if begins && self.emit(Connection(1), Statement::Begin) {
            writer = Connection(1);
            self.transactions.insert(writer, GeneratedTransaction::default());
        }
        let Some(index) = self.any_unique_table(writer) else { return };
        let table = self.tables[index].clone();
        let id = self.choices.between(1, IDS);
        let filter = Some(Expr::column("id").binary(BinaryOp::Equal, Expr::literal(id as i64)));
        for _ in 0..self.choices.between(2, 4) {
            let column = self.choices.pick(table.columns.iter().filter(|it| !table.is_key(it)));
            let statement = match (self.choices.below(4), column) {
                (0, _) => {
                    self.tables[index].ids.remove(&id);
                    Statement::Delete(Delete { table: table.name.clone(), filter: filter.clone() })
                }
                (1, Some(column)) if self.uses(Construct::Update) && !self.changes_only_by_key(&table) => {
                    let value = self.column_value(column.domain, !column.not_null);
                    let assignments = vec![Assignment { column: column.name.clone(), value }];
                    Statement::Update(Update { table: table.name.clone(), assignments, filter: filter.clone() })
                }
                _ => self.upsert_of(index, &[id], &table.columns),
            };
            self.emit(writer, statement);
        }
        if begins && self.choices.percent(70) {
            self.end_transaction(writer);
        }
    }
}

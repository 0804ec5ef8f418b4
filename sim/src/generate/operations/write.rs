//! INSERT, UPDATE and DELETE on generated tables.

use mvcheck_sql::ast::{
    Assignment, BinaryOp, ColumnRef, Delete, Expr, ExprKind, Insert, InsertSource, OnConflict, Statement, Update,
};
use mvcheck_sql::profile::{Construct, PartitionedBy};
use mvcheck_sql::{Capability, Connection, Isolation, Type, Value};

use crate::generate::query::spec::columns_of;
use crate::generate::table::{Column, GeneratedTable};
use crate::generate::{Generator, MAIN};

/// Ids run from 1 to this.
pub(crate) const IDS: usize = 9;
/// Connections 0 to 2 write. While they share a table, each writes only its own stripe: the ids that equal its number
/// modulo this.
const STRIPES: usize = 3;
const _: () = assert!(IDS >= STRIPES, "every stripe has an id");

#[derive(Clone, Copy)]
enum WriteKind {
    Insert,
    FailingInsert,
    Ignore,
    Replace,
    Upsert,
    Update,
    KeyUpdate,
    Delete,
}

pub(crate) fn insert(table: &GeneratedTable, source: InsertSource, on_conflict: OnConflict) -> Statement {
    let is_partial = table.columns.iter().any(Column::is_generated);
    let columns = table.written_columns().filter(|_| is_partial).map(|column| column.name.clone()).collect();
    Statement::Insert(Insert { table: table.name.clone(), columns, source, on_conflict })
}

impl GeneratedTable {
    pub fn delete(&self, filter: Option<Expr>) -> Statement {
        Statement::Delete(Delete { table: self.name.clone(), filter })
    }
}

impl Generator<'_> {
    /// A table's first rows.
    pub(crate) fn insert_first_rows(&mut self, index: usize) {
        let table = self.tables[index].clone();
        let ids: Vec<usize> = (1..=IDS).filter(|_| self.choices.percent(60)).collect();
        if table.is_numbered {
            return self.insert_numbered_rows(index, ids.len());
        }
        let mut rows: Vec<_> = ids.iter().map(|id| self.row(&table, *id)).collect();
        self.overlap(&mut rows);
        if !rows.is_empty() {
            self.run(insert(&table, InsertSource::Values(rows), OnConflict::Fail));
            self.tables[index].ids.extend(ids);
        }
    }

    pub(crate) fn insert_some_rows(&mut self, index: usize) {
        let insert = self.any_insert(index, None, WriteKind::Insert);
        self.run(insert);
    }

    /// Makes some rows agree with the one before in most columns. Only a group of several rows that differ tells an
    /// aggregate of rows from one of groups.
    fn overlap(&mut self, rows: &mut [Vec<Expr>]) {
        for at in 1..rows.len() {
            for column in 1..if self.choices.percent(35) { rows[at].len() } else { 0 } {
                if self.choices.percent(70) {
                    rows[at][column] = rows[at - 1][column].clone();
                }
            }
        }
    }

    /// Only a new table's rows are left to the engine to number: later, engines differ in the gaps that they leave.
    fn insert_numbered_rows(&mut self, index: usize, count: usize) {
        let table = self.tables[index].clone();
        let columns = table.written_columns().skip(1).map(|column| column.name.clone()).collect();
        let source = InsertSource::Values((1..=count).map(|id| self.row(&table, id).split_off(1)).collect());
        if count > 0 {
            self.run(Statement::Insert(Insert { table: table.name, columns, source, on_conflict: OnConflict::Fail }));
            self.tables[index].ids.extend(1..=count);
        }
    }

    /// A foreign key's value is the id of a parent that is probably there.
    pub(crate) fn value_of(&mut self, table: &GeneratedTable, column: &Column) -> Expr {
        if let Some(value) = self.partition_value(table, column) {
            return value;
        }
        let key = table.foreign_key.as_ref().filter(|key| key.columns.contains(&column.name));
        match key.and_then(|key| self.tables.iter().find(|it| it.name == key.parent)) {
            Some(parent) => Expr::literal(self.choices.pick(&parent.ids).map(|id| *id as i64)),
            None => self.column_value(column.domain, !column.not_null && !table.is_key(column)),
        }
    }

    fn id(&mut self, table: &GeneratedTable, id: usize) -> Expr {
        if !table.columns[0].domain.ty.is_text() {
            return Expr::literal(id as i64);
        }
        let letter = if self.sometimes(Construct::TextVariant, 25) { b'A' } else { b'a' } + (id as u8 - 1);
        Expr::literal(Value::text(char::from(letter).to_string()))
    }

    fn row(&mut self, table: &GeneratedTable, id: usize) -> Vec<Expr> {
        // A table without a key can hold duplicate rows, so some are generated.
        let id = if table.key.is_empty() && self.choices.percent(30) { 1 } else { id };
        let first = self.id(table, id);
        let rest = table.written_columns().skip(1).map(|it| self.value_of(table, it));
        [first].into_iter().chain(rest).collect()
    }

    /// The connection that the next write goes on.
    pub(crate) fn writer(&mut self) -> Connection {
        let open: Vec<Connection> = self.transactions.keys().copied().filter(|it| !self.waiting.contains(it)).collect();
        let is_forced = self.isolation() == Isolation::SingleWriter;
        let idle = Connection(1);
        let is_idle_free = self.can(Capability::Connections)
            && !self.transactions.contains_key(&idle)
            && !self.waiting.contains(&idle);
        match self.choices.pick(open).filter(|_| is_forced || self.choices.percent(60)) {
            Some(open) => open,
            // A connection's past transactions must leave nothing behind for its later statements.
            None if is_idle_free && self.sometimes(Construct::Transaction, 30) => idle,
            None => MAIN,
        }
    }

    pub(crate) fn write(&mut self) {
        let connection = self.writer();
        let statement = self.any_write(connection);
        self.emit(connection, statement);
    }

    pub(crate) fn any_write(&mut self, connection: Connection) -> Statement {
        let read: Vec<usize> = (0..self.tables.len())
            .filter(|it| self.views.iter().any(|view| view.sources.contains(&self.tables[*it].name)))
            .collect();
        let index = self
            .choices
            .pick(read)
            .filter(|_| self.choices.percent(90))
            .unwrap_or_else(|| self.choices.below(self.tables.len()));
        self.write_to(index, connection)
    }

    /// In a user's schema, the table is whichever the constraints allow a write to.
    pub(crate) fn write_to(&mut self, index: usize, connection: Connection) -> Statement {
        if let Some(write) = self.user_write() {
            return write;
        }
        let table = self.tables[index].clone();
        let is_shared =
            self.transactions.iter().any(|(other, open)| *other != connection && open.written.contains(&table.name));
        let avoids_conflicts =
            (is_shared || (connection != MAIN && self.choices.percent(50))) && self.choices.percent(92);
        let stripe = avoids_conflicts.then_some(usize::from(connection.0) % STRIPES);
        if let Some(open) = self.transactions.get_mut(&connection) {
            open.written.insert(table.name.clone());
        }

        let when = |construct, weight: usize| if self.uses(construct) { weight } else { 0 };
        let keyed = |weight: usize| if table.key.is_empty() { 0 } else { weight };
        let weights = [
            (2 + IDS.saturating_sub(table.ids.len()) * 2, WriteKind::Insert),
            (keyed(when(Construct::FailingWrite, 3)), WriteKind::FailingInsert),
            (keyed(when(Construct::Upsert, usize::from(table.foreign_key.is_none()))), WriteKind::Ignore),
            (keyed(when(Construct::ReplaceInto, 4)), WriteKind::Replace),
            (keyed(when(Construct::Upsert, 4)), WriteKind::Upsert),
            (when(Construct::Update, if self.changes_only_by_key(&table) { 0 } else { 10 }), WriteKind::Update),
            (when(Construct::KeyUpdate, 3), WriteKind::KeyUpdate),
            (
                when(Construct::Delete, if self.profile.tables.partition_column { 1 } else { 1 + table.ids.len() }),
                WriteKind::Delete,
            ),
        ];
        match self.choices.weighted(&weights).filter(|_| !table.only_appends()).unwrap_or(WriteKind::Insert) {
            WriteKind::Update => {
                let filter = self.rows_to_change(index, stripe, false);
                self.update(&table, filter)
            }
            WriteKind::KeyUpdate => self.key_update(index, stripe),
            WriteKind::Delete => table.delete(self.rows_to_change(index, stripe, true)),
            kind => self.any_insert(index, stripe, kind),
        }
    }

    pub(crate) fn update(&mut self, table: &GeneratedTable, filter: Option<Expr>) -> Statement {
        Statement::Update(Update { table: table.name.clone(), assignments: self.assignments(table, false), filter })
    }

    /// An id in the stripe that is, or is not, in use. Failing that, any id in the stripe.
    fn pick_id(&mut self, table: usize, stripe: Option<usize>, is_used: bool) -> usize {
        let in_stripe = || (1..=IDS).filter(move |id| stripe.is_none_or(|stripe| id % STRIPES == stripe));
        let fitting: Vec<usize> = in_stripe().filter(|id| self.tables[table].ids.contains(id) == is_used).collect();
        self.choices.pick(fitting).or_else(|| self.choices.pick(in_stripe())).unwrap_or(1)
    }

    fn any_insert(&mut self, index: usize, stripe: Option<usize>, kind: WriteKind) -> Statement {
        self.tables[index].inserts += 1;
        let table = self.tables[index].clone();
        let mut rows = Vec::new();
        for _ in 0..self.choices.one_of([1, 1, 2, 3]) {
            let collides = !matches!(kind, WriteKind::Insert | WriteKind::FailingInsert) && self.choices.percent(65);
            let id = self.pick_id(index, stripe, collides);
            if matches!(kind, WriteKind::FailingInsert)
                || self.tables[index].ids.insert(id)
                || collides
                || rows.is_empty()
            {
                rows.push(self.row(&table, id));
            }
        }
        self.overlap(&mut rows);
        let on_conflict = match kind {
            WriteKind::FailingInsert => {
                // It fails at its last row, after the others have been written.
                rows.push(rows[0].clone());
                OnConflict::Fail
            }
            WriteKind::Ignore => OnConflict::Ignore,
            WriteKind::Replace => OnConflict::Replace,
            WriteKind::Upsert => {
                OnConflict::Update { key: table.key.clone(), assignments: self.assignments(&table, true) }
            }
            _ => OnConflict::Fail,
        };
        insert(&table, InsertSource::Values(rows), on_conflict)
    }

    /// No value reads another column, since engines differ on whether it would see that column's new value.
    fn assignments(&mut self, table: &GeneratedTable, is_upsert: bool) -> Vec<Assignment> {
        let mut assignments: Vec<Assignment> = Vec::new();
        // An application often sets every column.
        for _ in 0..self.choices.one_of([1, 1, 2, 2, 2 * table.columns.len()]) {
            let Some(column) =
                self.choices.pick(table.written_columns().skip(1).filter(|it| !table.is_key(it) && !table.is_time(it)))
            else {
                break;
            };
            let counts =
                column.domain.ty.is_exact() && !column.domain.is_full_range && column.domain.ty != Type::Boolean;
            let value = match self.choices.below(6) {
                0 if counts => {
                    Expr::qualified(table.name.clone(), column.name.clone()).binary(BinaryOp::Add, Expr::literal(1))
                }
                1..=3 if is_upsert => {
                    ExprKind::Excluded(ColumnRef { table: None, name: column.name.clone(), slot: None }).into()
                }
                _ => self.value_of(table, column),
            };
            if assignments.iter().all(|earlier| earlier.column != column.name) {
                assignments.push(Assignment { column: column.name.clone(), value });
            }
        }
        assignments
    }

    pub(crate) fn has_id(&mut self, table: &GeneratedTable, id: usize) -> Expr {
        Expr::column(table.columns[0].name.clone()).binary(BinaryOp::Equal, self.id(table, id))
    }

    fn rows_to_change(&mut self, index: usize, stripe: Option<usize>, removes: bool) -> Option<Expr> {
        let table = self.tables[index].clone();
        let is_by_partition = removes && table.is_partitioned_by(PartitionedBy::Column);
        if is_by_partition && (self.profile.tables.partition_column || self.choices.percent(40)) {
            return Some(self.partition_to_delete(index));
        }
        let stripe = stripe.or(self.changes_only_by_key(&table).then(|| self.choices.below(STRIPES)));
        match self.choices.below(20) {
            0 if stripe.is_none() => {
                self.tables[index].ids.retain(|_| !removes);
                None
            }
            1..=5 if stripe.is_none() => Some(self.predicate(&columns_of(&table, None))),
            _ => {
                let id = self.pick_id(index, stripe, true);
                self.tables[index].ids.retain(|other| !removes || *other != id);
                Some(self.has_id(&table, id))
            }
        }
    }

    fn key_update(&mut self, index: usize, stripe: Option<usize>) -> Statement {
        let table = self.tables[index].clone();
        let column = table.columns[0].name.clone();
        let (value, filter) = if stripe.is_none()
            && table.columns[0].domain.ty.is_integer()
            && !self.uses(Construct::ForeignKey)
            && self.choices.percent(25)
        {
            self.tables[index].ids = table.ids.iter().map(|id| IDS + 1 - id).collect();
            (Expr::literal(IDS as i64 + 1).binary(BinaryOp::Subtract, Expr::column(column.clone())), None)
        } else {
            let from = self.pick_id(index, stripe, true);
            let to = self.pick_id(index, stripe, false);
            self.tables[index].ids.remove(&from);
            self.tables[index].ids.insert(to);
            (self.id(&table, to), Some(self.has_id(&table, from)))
        };
        Statement::Update(Update { table: table.name, assignments: vec![Assignment { column, value }], filter })
    }
}

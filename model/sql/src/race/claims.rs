//! Tells whether racing transactions must come to the same rows as if they had run in the order of their commits.
//!
//! Under READ COMMITTED they need not: a DELETE misses the row that another transaction is inserting. They do if each
//! row has one writer, or is only ever updated, by its key. Then the row's lock puts its writers in order.

use std::collections::{BTreeMap, BTreeSet};

use crate::ast::{Assignment, BinaryOp, Expr, ExprKind, Insert, InsertSource, OnConflict, Statement, TableDef};
use crate::engine::Connection;
use crate::name::Name;
use crate::profile::{Construct, FullProfile};
use crate::value::Value;

#[derive(Clone, Debug)]
pub struct RowClaims {
    tables: BTreeMap<Name, TableClaims>,
    has_row_locks: bool,
}

#[derive(Clone, Debug, Default)]
struct TableClaims {
    rows: BTreeMap<RowKey, RowClaim>,
    writers: BTreeSet<Connection>,
    /// It has a write that may reach any row.
    owner: Option<Connection>,
}

#[derive(Clone, Debug, Default)]
struct RowClaim {
    writers: BTreeSet<Connection>,
    is_added_or_removed: bool,
}

/// The first column of a row's key. Values that any collation takes for equal have the same.
type RowKey = String;

/// What one write may touch.
struct Footprint {
    /// `None` is any row.
    keys: Option<Vec<RowKey>>,
    adds_or_removes: bool,
}

impl RowClaims {
    pub fn new(profile: &FullProfile) -> Self {
        Self { tables: BTreeMap::new(), has_row_locks: !profile.lacks(Construct::Transaction) }
    }

    /// Adds the write, unless the order of commits would then no longer decide the rows. `is_parent` says that a
    /// foreign key refers to the table.
    pub fn admit(&mut self, writer: Connection, write: &Statement, table: &TableDef, is_parent: bool) -> bool {
        let Some(Footprint { keys, adds_or_removes }) = Footprint::of(write, table) else { return false };
        let only_adds = matches!(write, Statement::Insert(Insert { on_conflict: OnConflict::Fail, .. }));
        let claims = self.tables.entry(table.name.clone()).or_default();
        let is_alone = |writers: &BTreeSet<Connection>| writers.iter().all(|it| *it == writer);
        let may_share = |claim: &RowClaim| self.has_row_locks && !adds_or_removes && !claim.is_added_or_removed;
        let is_free = |key| claims.rows.get(key).is_none_or(|claim| is_alone(&claim.writers) || may_share(claim));
        let is_admitted = match &keys {
            _ if is_parent && adds_or_removes && !only_adds => false,
            Some(keys) => claims.owner.is_none_or(|it| it == writer) && keys.iter().all(is_free),
            None => is_alone(&claims.writers),
        };
        if is_admitted {
            claims.writers.insert(writer);
            claims.owner = claims.owner.or(keys.is_none().then_some(writer));
            for key in keys.into_iter().flatten() {
                let claim = claims.rows.entry(key).or_default();
                claim.writers.insert(writer);
                claim.is_added_or_removed |= adds_or_removes;
            }
        }
        is_admitted
    }

    /// Whether another writer has a row that this write has.
    pub fn is_shared(&self, write: &Statement, table: &TableDef) -> bool {
        let Some(claims) = self.tables.get(&table.name).filter(|_| matches!(write, Statement::Update(_))) else {
            return false;
        };
        let keys = Footprint::of(write, table).and_then(|it| it.keys).unwrap_or_default();
        keys.iter().any(|key| claims.rows.get(key).is_some_and(|claim| claim.writers.len() > 1))
    }
}

impl Footprint {
    /// `None` if what it writes depends on other rows.
    fn of(write: &Statement, table: &TableDef) -> Option<Self> {
        let has_subquery = write.write_exprs().iter().any(|expr| expr.any(&|it| it.subquery().is_some()));
        if has_subquery || write.query().is_some() {
            return None;
        }
        let column = table.primary_key.first().or(table.columns.first().map(|it| &it.name))?;
        let changes_key = |all: &[Assignment]| {
            all.iter().any(|it| it.column == *column || table.keys().flatten().any(|key| *key == it.column))
        };
        Some(match write {
            Statement::Insert(insert) => {
                let may_meet_any_row = match &insert.on_conflict {
                    OnConflict::Fail => false,
                    OnConflict::Update { assignments, .. } if changes_key(assignments) => true,
                    _ => table.keys().any(|key| !key.contains(column)),
                };
                Self { keys: inserted_keys(insert, table, column).filter(|_| !may_meet_any_row), adds_or_removes: true }
            }
            Statement::Update(update) => {
                let new = update.assignments.iter().filter(|it| it.column == *column).map(|it| key_of(&it.value));
                let keys = [filtered_key(update.filter.as_ref(), table, column)].into_iter().chain(new).collect();
                Self { keys, adds_or_removes: changes_key(&update.assignments) }
            }
            Statement::Delete(delete) => {
                let key = filtered_key(delete.filter.as_ref(), table, column);
                Self { keys: key.map(|key| vec![key]), adds_or_removes: true }
            }
            _ => return None,
        })
    }
}

fn inserted_keys(insert: &Insert, table: &TableDef, column: &Name) -> Option<Vec<RowKey>> {
    let InsertSource::Values(rows) = &insert.source else { return None };
    let place = match &insert.columns[..] {
        [] => table.column_index(column),
        listed => listed.iter().position(|it| it == column),
    };
    rows.iter().map(|row| key_of(row.get(place?)?)).collect()
}

/// `None` unless the filter only compares the key's columns with constants.
fn filtered_key(filter: Option<&Expr>, table: &TableDef, column: &Name) -> Option<RowKey> {
    let mut key = None;
    for test in filter?.conjuncts() {
        let ExprKind::Binary(left, BinaryOp::Equal, right) = &test.kind else { return None };
        match &left.as_column()?.name {
            name if name == column => key = key_of(right),
            name if table.primary_key.contains(name) && !right.any(&|it| it.as_column().is_some()) => {}
            _ => return None,
        }
    }
    key
}

fn key_of(expr: &Expr) -> Option<RowKey> {
    match expr.as_literal()? {
        Value::Int(number) => Some(number.to_string()),
        Value::Text(text) if text.is_ascii() => Some(text.trim_end().to_ascii_lowercase()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::Dialect;
    use crate::engine::parse;
    use crate::profile::built_in;

    fn are_admitted(first: &str, second: &str) -> bool {
        let statement = |text| parse(text, Dialect::Postgres).unwrap().statement;
        let Statement::CreateTable(table) = statement("CREATE TABLE t (id INT PRIMARY KEY, a INT)") else { panic!() };
        let mut claims = RowClaims::new(built_in::of(Dialect::Postgres));
        claims.admit(Connection(1), &statement(first), &table, false)
            && claims.admit(Connection(2), &statement(second), &table, false)
    }

    #[test]
    fn writers_may_share_only_rows_that_they_update_by_key() {
        let update = "UPDATE t SET a = a + 1 WHERE id = 1";
        for (other, expected) in [
            ("UPDATE t SET a = 5 WHERE id = 1", true),
            ("DELETE FROM t WHERE id = 2", true),
            ("INSERT INTO t (a, id) VALUES (1, 2)", true),
            ("DELETE FROM t WHERE id = 1", false),
            ("INSERT INTO t VALUES (2, 0), (1, 0)", false),
            ("UPDATE t SET id = 1 WHERE id = 2", false),
            ("UPDATE t SET a = 5 WHERE id = 1 AND a = 0", false),
            ("UPDATE t SET a = (SELECT max(a) FROM t) WHERE id = 2", false),
            ("DELETE FROM t WHERE a = 7", false),
        ] {
            assert_eq!([are_admitted(update, other), are_admitted(other, update)], [expected; 2], "{other}");
        }
    }
}

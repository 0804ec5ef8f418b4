//! Doris's row binlog: its layout, and the record that a change leaves in it.
//!
//! In its heap a record's id is its LSN and its tag is its commit point. Its cells are the columns of `BINLOG(…)`,
//! then the id of its row and its tablet. The TSO is NULL until the commit, so that a transaction's own records
//! reach its real-time views and no other reader.

mod read;

use mvcheck_sql::Seconds;
use mvcheck_sql::ast::{BinlogOp, KeyModel, RowBinlog, TSO_COUNTER_BITS, TableDef};

use crate::cell::{Cell, Cells};
use crate::mutant::Planted;
use crate::store::{Heap, Stamp, Store};
use crate::table::key_model;
use crate::transaction::StoredChange;
use crate::{Mutant, Result};

pub struct StoredBinlog {
    pub def: RowBinlog,
    pub heap: Heap,
    /// The point since which it has been the log of its table's name.
    pub since: Stamp,
    /// Whether its records say what each changed row was before.
    pub has_old_rows: bool,
    /// How many columns the table has.
    width: usize,
    /// How many of them, the first ones, are the key.
    key_width: usize,
    /// Where the cells that no query shows begin.
    hidden: usize,
}

/// The first TSO of a millisecond.
fn tso_at(milliseconds: i64) -> i64 {
    milliseconds.saturating_mul(1 << TSO_COUNTER_BITS)
}

fn next_tso(now: Seconds, last: i64) -> i64 {
    tso_at(now.saturating_mul(1000)).max(last.saturating_add(1))
}

impl StoredBinlog {
    /// An empty log, if the table asks for one.
    pub fn of(store: &Store, table: &TableDef) -> Result<Option<Self>> {
        let Some(def) = table.row_binlog() else { return Ok(None) };
        let width = table.columns.len();
        let key_width = table.model_key().len();
        let hidden = width + 3 + if def.before_images { width - key_width } else { 0 };
        Ok(Some(Self {
            def,
            heap: store.allocate(hidden + 2)?,
            since: store.next_stamp(),
            has_old_rows: def.before_images || table.key_model() != Some(&KeyModel::Unique),
            width,
            key_width,
            hidden,
        }))
    }

    pub fn record(
        &self,
        store: &Store,
        planted: Planted,
        table: &TableDef,
        change: &StoredChange,
        commit_point: Stamp,
    ) -> Result<()> {
        let (op, row) = match (&change.old, &change.new) {
            (None, None) => return Ok(()),
            (None, Some(new)) => (BinlogOp::Insert, new),
            (Some(_), Some(new)) if change.is_blind && !self.has_old_rows => (BinlogOp::Insert, new),
            (Some(_), Some(new)) => (BinlogOp::Update, new),
            (Some(old), None) => (BinlogOp::Delete, old),
        };
        let mut record: Cells = row.clone();
        if op == BinlogOp::Delete && !self.has_old_rows {
            record[self.key_width..].fill(Cell::Null);
        }
        let lsn = change.sequence[0];
        record.extend([Cell::Integer(op as i64), Cell::Null, lsn.into()]);
        if let Some(old) = change.old.as_ref().filter(|_| self.def.before_images) {
            let is_lost = change.is_blind && planted.has(Mutant::BeforeImageFromNewRow);
            record.extend_from_slice(&if is_lost { row } else { old }[self.key_width..]);
        }
        record.resize(self.hidden, Cell::Null);
        record.extend([change.row.into(), key_model::tablet_of(table, row)?.into()]);
        if planted.has(Mutant::BinlogFolded) {
            let sql = format!("DELETE FROM {} WHERE tag = ? AND c{} = ?", self.heap, self.hidden);
            store.execute(&sql, &[&commit_point, &change.row])?;
        }
        store.put(self.heap, lsn, commit_point.into(), &record)
    }
}

/// Gives a commit's records in these binlogs their TSO.
pub fn assign_tso(store: &Store, planted: Planted, binlogs: &[&StoredBinlog], commit_point: Stamp) -> Result<()> {
    if binlogs.is_empty() {
        return Ok(());
    }
    let now = store.now();
    let mut last = store.last_tso()?;
    if planted.has(Mutant::TsoFollowsClock) && last >= next_tso(now + 1, 0) {
        last = 0;
    }
    let tso = next_tso(now, last);
    for StoredBinlog { heap, width, .. } in binlogs {
        let sql = format!("UPDATE {heap} SET c{} = ? WHERE tag = ?", width + 1);
        store.execute(&sql, &[&tso, &commit_point])?;
    }
    store.set_last_tso(tso)
}

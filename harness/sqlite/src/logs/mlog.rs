//! OceanBase's materialized view log: its layout, and the records that a change leaves in it.
//!
//! In its heap a record's id is its sequence number and its tag is its commit point. Its cells are the logged
//! columns, then `SEQUENCE$$`, `DMLTYPE$$`, `OLD_NEW$$` and `M_ROW$$`, which only a keyless table shows.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{Interval, TableDef};
use mvcheck_sql::{Collation, ErrorKind, Field, Seconds, SqlError, TextKind, Type, oceanbase};

use super::change_log::ChangeLog;
use crate::Result;
use crate::cell::{Cell, Cells};
use crate::store::{Heap, LogMetadata, Stamp, Store};
use crate::transaction::StoredChange;

pub const BOOKKEEPING_COLUMNS: usize = 4;

#[derive(Clone, Debug)]
pub struct StoredLog {
    pub id: Stamp,
    pub heap: Heap,
    /// The table's columns that are logged, each with the point since which it has been.
    pub columns: BTreeMap<usize, Stamp>,
    /// The point since which changes have been recorded.
    pub since: Stamp,
    pub parallel: u32,
    pub purges_immediately: bool,
    /// START WITH and NEXT, as the catalog shows them.
    pub schedule: Option<(Option<Seconds>, Option<Interval>)>,
    pub lob_bytes_max: u32,
}

impl StoredLog {
    /// An empty log that starts now.
    pub fn new(store: &Store, columns: impl IntoIterator<Item = usize>) -> Result<Self> {
        let id = store.next_stamp();
        let columns: BTreeMap<_, _> = columns.into_iter().map(|column| (column, id)).collect();
        Ok(Self {
            id,
            heap: store.allocate(columns.len() + BOOKKEEPING_COLUMNS)?,
            columns,
            since: id,
            parallel: 1,
            purges_immediately: false,
            schedule: None,
            lob_bytes_max: oceanbase::LOB_IN_ROW_BYTES_DEFAULT,
        })
    }

    pub fn metadata(&self, store: &Store) -> Result<LogMetadata> {
        let missing = || SqlError::new(ErrorKind::Internal, "a live log has no metadata row").with_code(4016);
        store.log_metadata(self.id)?.ok_or_else(missing)
    }

    pub fn fields(&self, table: &TableDef) -> Vec<Field> {
        let letter = Type::Text { kind: TextKind::Varchar(1), collation: Collation::CaseInsensitive };
        let logged = self.columns.keys().map(|&column| &table.columns[column]);
        let own = [(oceanbase::SEQUENCE, Type::BIGINT), (oceanbase::DML_TYPE, letter), (oceanbase::OLD_NEW, letter)];
        let row_id = table.primary_key.is_empty().then_some((oceanbase::ROW_ID, Type::BIGINT));
        (logged.map(|column| Field::new(column.name.clone(), column.ty)))
            .chain(own.into_iter().chain(row_id).map(|(name, ty)| Field::new(name, ty)))
            .collect()
    }

    /// Where a record keeps this column of the table.
    pub fn place_of(&self, column: usize) -> Option<usize> {
        self.columns.keys().position(|&logged| logged == column)
    }

    /// The log as a FAST refresh reads it.
    pub fn records(&self) -> ChangeLog {
        ChangeLog {
            relation: self.heap.to_string(),
            columns: self.columns.keys().copied().collect(),
            place_of_old_new: self.columns.len() + 2,
            place_of_row_id: self.columns.len() + 3,
        }
    }

    pub fn record(&self, store: &Store, change: &StoredChange, commit_point: Stamp) -> Result<()> {
        let dml_type = match (&change.old, &change.new) {
            (None, _) => "I",
            (_, None) => "D",
            _ => "U",
        };
        for (image, old_new, sequence) in
            [(&change.old, "O", change.sequence[0]), (&change.new, "N", change.sequence[1])]
        {
            let Some(image) = image else { continue };
            let mut record: Cells = self.columns.keys().map(|&column| image[column].clone()).collect();
            record.extend([
                sequence.into(),
                Cell::Text(dml_type.into()),
                Cell::Text(old_new.into()),
                change.row.into(),
            ]);
            store.put(self.heap, sequence, commit_point.into(), &record)?;
        }
        Ok(())
    }

    pub fn record_count(&self, store: &Store) -> Result<usize> {
        let counts = store.select(&format!("SELECT count(*) FROM {}", self.heap), &[], |row| row.get::<_, usize>(0))?;
        Ok(counts.into_iter().sum())
    }

    /// Moves an older log's records here. A column that it lacked is NULL in them.
    pub fn take_over(&mut self, store: &Store, older: &Self) -> Result<()> {
        let logged = self.columns.keys().map(|&column| older.place_of(column));
        let own = (0..BOOKKEEPING_COLUMNS).map(|offset| Some(older.columns.len() + offset));
        let cells: String =
            logged.chain(own).map(|place| place.map_or(", NULL".into(), |at| format!(", c{at}"))).collect();
        store.execute(&format!("INSERT INTO {} SELECT id, tag{cells} FROM {}", self.heap, older.heap), &[])?;
        for (column, since) in &mut self.columns {
            *since = *older.columns.get(column).unwrap_or(since);
        }
        self.since = older.since;
        store.release(older.heap)
    }
}

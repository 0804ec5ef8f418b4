//! Base tables, and the row change from which every log is derived.

use std::sync::Arc;

use imbl::{OrdMap, Vector};
use itertools::Itertools;
use mvcheck_sql::ast::{Bound, PartitionScheme, Partitioning, TableDef, TableRef};
use mvcheck_sql::{ErrorKind, Field, Name, Value};

use crate::eval::{Answer, Cell, CellRow, Key, Tolerance, folds_unknowably, key, moment};
use crate::halt::{Modelled, must_fail};
use crate::model::CommitPoint;

pub(crate) type RowId = u64;

/// An insert has no old image, and a delete no new one.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub row: RowId,
    pub old: Option<CellRow>,
    pub new: Option<CellRow>,
    /// Rises with each statement, and with each row of the VALUES that are inserted under a key model.
    pub statement: u64,
    /// It is a whole-row upsert, which has no need to read the row that it replaces.
    pub is_blind: bool,
}

/// A value of one of a table's unique keys, with that key's number.
pub(crate) type UniqueValue = (usize, Vec<Key>);

#[derive(Clone)]
pub(crate) struct Table {
    pub def: Arc<TableDef>,
    rows: OrdMap<RowId, CellRow>,
    unique: OrdMap<UniqueValue, RowId>,
    pub changed_at: CommitPoint,
    /// Rows that have been replaced or deleted, and when. Kept only where floats might still carry their rounding
    /// error.
    pub former_rows: Vector<(CommitPoint, CellRow)>,
    /// Every committed change, if the table has a row binlog.
    pub binlog: Vector<BinlogEntry>,
    /// Whether the engine has restarted since the table was last read and was correct.
    pub restarted: bool,
    /// The same for housekeeping.
    pub has_had_housekeeping: bool,
    /// Whether a key has held an opaque value, or letters that its collation may treat as equal to others.
    pub has_ambiguous_keys: bool,
    /// What an auto-increment column gives next, if that is certain. No rollback takes it back.
    pub next_number: Option<i128>,
}

#[derive(Clone)]
pub(crate) struct BinlogEntry {
    pub change: Change,
    /// A simulated engine has exactly this TSO. Otherwise only the order counts, and equal positions have none.
    pub position: Position,
    /// Where the engine has been seen to put it.
    pub seen: Option<Position>,
}

/// A record's place in the order of changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub tso: i128,
    pub lsn: i128,
}

impl Table {
    pub fn new(def: TableDef, created_at: CommitPoint) -> Self {
        Self {
            def: def.into(),
            rows: Default::default(),
            unique: Default::default(),
            changed_at: created_at,
            former_rows: Default::default(),
            binlog: Default::default(),
            restarted: false,
            has_had_housekeeping: false,
            has_ambiguous_keys: false,
            next_number: Some(1),
        }
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = (RowId, &CellRow)> {
        self.rows.iter().map(|(id, row)| (*id, row))
    }

    pub fn row(&self, id: RowId) -> Option<&CellRow> {
        self.rows.get(&id)
    }

    /// The row's values for the primary key and the other unique keys. One with a NULL in it is left out.
    pub fn unique_values(&self, row: &CellRow) -> Vec<UniqueValue> {
        let keys = self.def.keys().enumerate();
        let value = |(number, columns): (usize, &Vec<Name>)| {
            let indexes = columns.iter().filter_map(|column| self.def.column_index(column));
            let parts: Vec<Key> = indexes.map(|index| key(&row[index].value, self.def.columns[index].ty)).collect();
            (!parts.contains(&Key::Null)).then_some((number, parts))
        };
        keys.filter_map(value).collect()
    }

    /// The rows that share a unique value with this one.
    pub fn conflicting_rows(&self, row: &CellRow) -> Vec<RowId> {
        let mut ids: Vec<RowId> =
            self.unique_values(row).iter().filter_map(|it| self.unique.get(it)).copied().collect();
        ids.dedup();
        ids
    }

    /// The row whose first columns are as this one's, as GROUP BY compares them.
    pub fn row_in_group(&self, width: usize, row: &[Cell]) -> Option<RowId> {
        let group = |row: &[Cell]| (0..width).map(|at| key(&row[at].value, self.def.columns[at].ty)).collect_vec();
        self.rows().find(|(_, other)| group(other) == group(row)).map(|(id, _)| id)
    }

    /// The one row, or none, that has these columns' values. `None` if no key can tell.
    pub fn look_up(&self, values: &[(usize, &Value)]) -> Option<Option<(RowId, &CellRow)>> {
        let part = |name: &Name| {
            let (index, value) = values.iter().find(|(index, _)| self.def.columns[*index].name == *name)?;
            let ty = self.def.columns[*index].ty;
            (!self.has_ambiguous_keys && !folds_unknowably(value, ty.collation())).then(|| key(value, ty))
        };
        let mut keys = self.def.keys().enumerate().filter(|(_, columns)| columns.len() == values.len());
        let value =
            keys.find_map(|(number, columns)| Some((number, columns.iter().map(part).collect::<Option<_>>()?)))?;
        Some(self.unique.get(&value).map(|id| (*id, &self.rows[id])))
    }

    /// Whether the stored row has the same values as the other in these columns, and no NULL among them.
    pub fn agree_in(&self, columns: &[Name], id: RowId, other: &CellRow) -> bool {
        let mut indexes = columns.iter().filter_map(|column| self.def.column_index(column));
        indexes.all(|index| {
            let key_of = |row: &CellRow| key(&row[index].value, self.def.columns[index].ty);
            !other[index].is_null() && self.row(id).map(key_of) == Some(key_of(other))
        })
    }

    pub fn has_row_with(&self, columns: &[Name], values: &[Value]) -> bool {
        let indexes: Vec<usize> = columns.iter().filter_map(|column| self.def.column_index(column)).collect();
        let keyed = |index: &usize, value: &Value| key(value, self.def.columns[*index].ty);
        let wanted: Vec<Key> = indexes.iter().zip(values).map(|(index, value)| keyed(index, value)).collect();
        match self.def.keys().position(|own| own == columns) {
            Some(number) => self.unique.contains_key(&(number, wanted)),
            None => self
                .rows
                .values()
                .any(|row| indexes.iter().zip(&wanted).all(|(index, it)| keyed(index, &row[*index].value) == *it)),
        }
    }

    pub fn remove(&mut self, id: RowId) {
        let Some(old) = self.rows.remove(&id) else { return };
        for value in self.unique_values(&old) {
            // Half way through an UPDATE that shuffles keys, another row may have taken this one.
            if self.unique.get(&value) == Some(&id) {
                self.unique.remove(&value);
            }
        }
    }

    pub fn insert(&mut self, id: RowId, row: CellRow) {
        let mut indexes = self.def.keys().flatten().filter_map(|column| self.def.column_index(column));
        self.has_ambiguous_keys |= indexes.any(|index| {
            row[index].tolerance == Tolerance::Any
                || folds_unknowably(&row[index].value, self.def.columns[index].ty.collation())
        });
        self.unique.extend(self.unique_values(&row).into_iter().map(|value| (value, id)));
        self.rows.insert(id, row);
    }

    /// With the rows of a later state of itself.
    pub fn with_rows_of(&self, other: &Self) -> Self {
        let Self { rows, unique, former_rows, has_ambiguous_keys, .. } = other.clone();
        Self { rows, unique, former_rows, has_ambiguous_keys, ..self.clone() }
    }

    pub fn apply(&mut self, change: &Change) {
        self.remove(change.row);
        if let Some(new) = &change.new {
            self.insert(change.row, new.clone());
        }
    }

    /// The table under a new definition, with each row as `convert` gives it, or without it.
    pub fn redefined(
        &self,
        def: TableDef,
        at: CommitPoint,
        convert: impl Fn(&CellRow) -> Option<CellRow>,
    ) -> Modelled<Self> {
        let mut table = Self { next_number: self.next_number, ..Self::new(def, at) };
        for (id, row) in self.rows().filter_map(|(id, row)| Some((id, convert(row)?))) {
            if !table.conflicting_rows(&row).is_empty() {
                return must_fail(ErrorKind::Constraint, "two rows have the same key");
            }
            table.insert(id, row);
        }
        Ok(table)
    }
}

/// The name of the partition that holds the row. `None` if there is no place for it.
pub(crate) fn partition_of(partitioning: &Partitioning, fields: &[Field], row: &[Cell]) -> Option<Name> {
    let column = fields.iter().position(|field| field.name == partitioning.column)?;
    let value = &row.get(column)?.value;
    match &partitioning.scheme {
        PartitionScheme::Hash { count } => {
            Some(format!("p{}", value.as_int().unwrap_or(0).abs() % i128::from(*count)).into())
        }
        PartitionScheme::Range(partitions) => {
            let place = value.as_int().map(Bound::Integer).or(moment(value).map(|it| Bound::Date(it.date())));
            let holds = |below| place.zip(below).is_none_or(|(place, below)| place < below);
            partitions.iter().find(|partition| holds(partition.below)).map(|partition| partition.name.clone())
        }
    }
}

/// A test for the rows that lie in the partitions that a query names.
pub(crate) fn partition_filter(def: &TableDef, named: &TableRef) -> Modelled<impl Fn(&CellRow) -> bool> {
    let known =
        def.partitioning.iter().filter(|_| !named.partitions.is_empty()).flat_map(|it| it.names()).collect_vec();
    if let Some(unknown) = named.partitions.iter().find(|partition| !known.contains(partition)) {
        return must_fail(ErrorKind::NoSuchObject, format!("no partition {unknown}"));
    }
    let fields = if known.is_empty() { Vec::new() } else { def.fields() };
    Ok(move |row: &CellRow| {
        let partition = || partition_of(def.partitioning.as_ref()?, &fields, row);
        named.partitions.is_empty() || partition().is_some_and(|partition| named.partitions.contains(&partition))
    })
}

pub(crate) fn rows_of<'a>(
    def: &TableDef,
    named: &TableRef,
    rows: impl Iterator<Item = &'a CellRow>,
) -> Modelled<Answer> {
    let is_named = partition_filter(def, named)?;
    Ok(Answer::bag(rows.filter(|row| is_named(row)).cloned().collect()))
}

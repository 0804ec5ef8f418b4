//! Tables as Doris and StarRocks define them: a key model, buckets and properties.
//!
//! The comments here are the contract that the model and every simulated engine keep.

use super::{Assignment, BinaryOp, ColumnRef, Expr, ExprKind, Function, RowBinlog, Spelling, TableDef};
use crate::name::Name;

/// `UNIQUE | PRIMARY | DUPLICATE | AGGREGATE KEY (…) [PARTITION BY …] [DISTRIBUTED BY …] [PROPERTIES (…)]`.
///
/// CREATE TABLE checks, in this order:
/// 1. each key and distribution column exists (`NoSuchObject`);
/// 2. the key is the table's first columns, in order, and a Unique Key table is distributed by hash over key
///    columns or says nothing of it (`Invalid`);
/// 3. the table has no other unique key, and a Unique Key table with a row binlog is merge-on-write (`Refused`).
///
/// DROP COLUMN, RENAME COLUMN and CREATE UNIQUE INDEX are `Refused` on such a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Olap {
    pub model: KeyModel,
    pub distribution: Option<Distribution>,
    /// As written. Names match exactly, and values in any case. Of two with one name, the last counts.
    pub properties: Vec<(String, String)>,
}

/// On every model, an INSERT with any [`OnConflict`](super::OnConflict) but `Fail` is `Refused`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum KeyModel {
    /// The key is [`TableDef::primary_key`].
    ///
    /// An INSERT is an upsert, one row at a time: a row whose key is taken *updates* the row in the way. Columns
    /// that the statement leaves out take their defaults, except in a
    /// [partial update](super::SessionSetting::PartialUpdate). An UPDATE that assigns a key column is `Refused`,
    /// whether or not it matches a row. Every row that an upsert or an UPDATE reaches counts as changed, and is
    /// locked and logged, even if it is left as it was.
    Unique,
    /// StarRocks's. It is as `Unique`, and the only one that its server updates, or deletes from by any condition.
    Primary,
    /// The key only sorts: the table has no primary key, and keeps equal rows.
    /// UPDATE is `Refused`, and so is DELETE if the table has a row binlog.
    Duplicate(Vec<Name>),
    /// A new row is [merged](AggregateType) into the one that has its key, in which NULL equals NULL. UPDATE is `Refused`.
    Aggregate(Vec<Name>),
}

impl KeyModel {
    /// Whether the key is the table's primary key.
    pub fn upserts(&self) -> bool {
        matches!(self, Self::Unique | Self::Primary)
    }
}

/// What becomes of a column's value when a row with the same key arrives. Only `Replace` takes a NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum AggregateType {
    Sum,
    Min,
    Max,
    Replace,
    ReplaceIfNotNull,
}

impl AggregateType {
    fn of(self, column: &Name) -> Expr {
        let old = Expr::column(column.clone());
        let new = Expr::from(ExprKind::Excluded(ColumnRef { table: None, name: column.clone(), slot: None }));
        let both = match self {
            Self::Sum => old.clone().binary(BinaryOp::Add, new.clone()),
            Self::Min => Expr::call(Function::Least, vec![old.clone(), new.clone()]),
            Self::Max => Expr::call(Function::Greatest, vec![old.clone(), new.clone()]),
            Self::Replace => return new,
            Self::ReplaceIfNotNull => new.clone(),
        };
        Expr::call(Function::Coalesce, vec![both, old, new])
    }
}

/// `DISTRIBUTED BY HASH (…) | RANDOM BUCKETS n`. A *tablet* is one bucket of one partition.
///
/// A real server has its own hash and ids. On a simulated engine:
/// - a row's bucket is the sum of its distribution columns' weights, modulo `buckets`. An integer weighs its
///   absolute value, a text the sum of its UTF-8 bytes, and NULL and any other type 0;
/// - bucket `b` of the table's partition `p`, both counted from 0, is tablet `FIRST_TABLET + p * buckets + b`.
///
/// A table that says nothing of them has one bucket and one partition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Distribution {
    /// Empty for RANDOM.
    pub columns: Vec<Name>,
    /// At least 1.
    pub buckets: u32,
}

/// The id of each table's first tablet on a simulated engine.
pub const FIRST_TABLET: u64 = 10_001;

/// The property that, when `"false"`, makes a Unique Key table merge on read.
pub const MERGE_ON_WRITE: &str = "enable_unique_key_merge_on_write";

/// The name of [`SessionSetting::PartialUpdate`](super::SessionSetting::PartialUpdate).
pub const PARTIAL_UPDATE: &str = "enable_unique_key_partial_update";

impl Olap {
    pub fn property_is(&self, name: &str, value: &str) -> bool {
        let last = self.properties.iter().rfind(|(known, _)| known == name);
        last.is_some_and(|(_, given)| given.eq_ignore_ascii_case(value))
    }
}

impl TableDef {
    pub fn key_model(&self) -> Option<&KeyModel> {
        self.olap.as_ref().map(|olap| &olap.model)
    }

    /// What an Aggregate Key table does with a row whose key is taken, as an upsert would say it.
    pub fn merges(&self) -> Vec<Assignment> {
        let merged = self.columns.iter().filter_map(|column| Some((&column.name, column.merge?)));
        merged.map(|(column, merge)| Assignment { column: column.clone(), value: merge.of(column) }).collect()
    }

    /// The columns of the key model's key, or else of the primary key.
    pub fn model_key(&self) -> &[Name] {
        match self.key_model() {
            Some(KeyModel::Duplicate(key) | KeyModel::Aggregate(key)) => key,
            _ => &self.primary_key,
        }
    }

    /// The row binlog that the properties ask for, all in one spelling.
    pub fn row_binlog(&self) -> Option<RowBinlog> {
        let olap = self.olap.as_ref()?;
        [Spelling::Binlog, Spelling::Changelog].into_iter().find_map(|spelling| {
            let set = spelling.properties().map(|(name, value)| olap.property_is(&name, value));
            let [enabled, by_row, historical] = set;
            let before_images = historical && olap.model == KeyModel::Unique;
            (enabled && by_row).then_some(RowBinlog { spelling, before_images })
        })
    }
}

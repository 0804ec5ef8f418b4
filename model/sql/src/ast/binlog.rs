//! Doris's row binlog: its names, its records and the two ways to read them.
//!
//! The comments here are the contract that the model and every simulated engine keep.

use chrono::NaiveDateTime;

use super::TableDef;
use crate::name::Name;
use crate::types::{Field, Type};

/// A TSO is `unix_ms << TSO_COUNTER_BITS | counter`.
pub const TSO_COUNTER_BITS: u32 = 18;

/// A table's [row binlog](TableDef::row_binlog). It is chosen at creation, starts empty (in a restored copy
/// too), is never purged, and goes wherever its table goes.
///
/// Each changed row leaves one record, which commits and rolls back with its write:
///
/// | Change | [`BinlogOp`] | Columns | Before-images |
/// |---|---|---|---|
/// | A new row | `Insert` | the new row | NULL |
/// | UPDATE, or an upsert over a row | `Update` | the new row | the old values |
/// | DELETE | `Delete` | the old row | the old values |
///
/// Without before-images, an upsert that is not a partial update logs `Insert` whether or not its key was taken,
/// and a `Delete` holds NULL outside its key (a real server may put a column's DEFAULT there).
///
/// A commit that has records gives them all one TSO. On a simulated engine it is the greater of the clock's
/// `unix_ms << 18` and one more than the last TSO, which all tables share and which survives a crash.
/// LSNs are the engine's own. They rise within a transaction from statement to statement, and from row to row of
/// an INSERT's VALUES; the order among the rows of any other statement is open.
///
/// The binlog serves a FAST refresh as a materialized view log of every column would, begun at the table's
/// creation or FLASHBACK. That of a Unique Key table without before-images counts as no log, and automatic
/// management adds none (`NeedsLog`). CREATE MATERIALIZED VIEW LOG, TRUNCATE, and any ALTER TABLE but
/// ADD PARTITION are `Refused`. The disk limit and the LOB limit do not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowBinlog {
    /// That of the table's properties.
    pub spelling: Spelling,
    /// `need_historical_value`, which means nothing on a Duplicate Key table.
    pub before_images: bool,
}

/// Later Doris documents rename the feature. It displays as the table function's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Spelling {
    #[default]
    Binlog,
    Changelog,
}

impl Spelling {
    /// The two properties that turn the log on, and the one that adds before-images.
    pub fn properties(self) -> [(String, &'static str); 3] {
        let prefix = self.to_string().to_lowercase();
        [("enable", "true"), ("format", "ROW"), ("need_historical_value", "true")]
            .map(|(name, value)| (format!("{prefix}.{name}"), value))
    }

    /// The operation, the TSO and the LSN.
    pub fn record_fields(self) -> [Field; 3] {
        let tiny = Type::Integer { bits: 8, unsigned: false };
        [("OP", tiny), ("TSO", Type::BIGINT), ("LSN", Type::BIGINT)]
            .map(|(part, ty)| Field { name: format!("__DORIS_{self}_{part}__").into(), ty })
    }

    pub fn before_image(self, column: &Name) -> Name {
        match self {
            Self::Binlog => format!("__BEFORE__{column}__").into(),
            Self::Changelog => format!("__DORIS_{self}_BEFORE_{column}__").into(),
        }
    }

    /// The message with which a table without a row binlog is refused, under code 1105.
    pub fn not_enabled(self, table: &Name) -> String {
        format!("{}<row> is not enabled for table={table}", self.to_string().to_lowercase())
    }
}

/// The operation codes of [`BinlogRead`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinlogOp {
    Insert = 0,
    Update = 1,
    Delete = 2,
}

/// `BINLOG("table" = "t" [, "db" = "d"] [, "partition" = "p, …"] [, "tablet" = "id, …"])`: the committed records
/// as they are stored, in no order. A transaction does not see its own.
///
/// The table, database and partitions are those of the [`TableRef`](super::TableRef). A record is in the
/// partition and the [tablet](super::Distribution) of its row, and must be in both lists if both are given.
/// It needs SELECT on the table. An unknown table, partition or tablet is `NoSuchObject`, and any relation without
/// a row binlog is [`Refused`](Spelling::not_enabled). A missing, repeated or unknown argument does not parse.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BinlogRead {
    /// Names the function and its columns. Either spelling reads a table made with either.
    pub spelling: Spelling,
    /// Empty for all of them.
    pub tablets: Vec<u64>,
}

impl BinlogRead {
    /// The table's columns, the record's three, and any before-images of the columns outside the key.
    pub fn fields(&self, table: &TableDef, binlog: RowBinlog) -> Vec<Field> {
        let before = (table.fields().into_iter())
            .filter(|field| binlog.before_images && !table.model_key().contains(&field.name))
            .map(|field| Field { name: self.spelling.before_image(&field.name), ..field });
        table.fields().into_iter().chain(self.spelling.record_fields()).chain(before).collect()
    }
}

/// `t@incr("startTimestamp" = …, "endTimestamp" = …, "incrementType" = …)`, each argument optional.
///
/// It reads the committed records whose TSO, as a time in UTC, is in `[start, end)`, and gives rows in no order.
/// The query's own clauses see only those rows. It takes no partitions. Privileges and errors are as for
/// [`BinlogRead`]. `MinDelta` is `Refused` on a Unique Key table without before-images, and what `Detail` gives there is
/// not documented.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct IncrementRead {
    pub start: Option<NaiveDateTime>,
    pub end: Option<NaiveDateTime>,
    pub mode: IncrementMode,
}

impl IncrementRead {
    /// The table's columns, then the record's three in the table's spelling, which `*` leaves out.
    pub fn fields(table: &TableDef, binlog: RowBinlog) -> Vec<Field> {
        table.fields().into_iter().chain(binlog.spelling.record_fields()).collect()
    }
}

/// `CREATE STREAM s ON TABLE t`. It has the table's columns, and reads as `t@incr` would from the stream's offset.
/// That starts at the end of the binlog, and goes there again when an INSERT that reads the stream commits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StreamDef {
    pub name: Name,
    pub table: Name,
    pub mode: IncrementMode,
}

/// On a Duplicate Key table all three give every record, as an `Append`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum IncrementMode {
    /// Every record. An `Update` becomes a `Before` and an `After`, with the same TSO and LSN.
    Detail,
    /// The `Insert` records.
    AppendOnly,
    /// For each key, its row before its first record against its row after its last: an `Append` of the new row,
    /// a `Delete` of the old one, a `Before` and an `After`, or nothing if neither exists or they are the same
    /// stored values. Each has the TSO and LSN of the key's last record.
    #[default]
    MinDelta,
}

/// The operation codes of [`IncrementRead`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IncrementOp {
    Append = 0,
    Delete = 1,
    Before = 2,
    After = 3,
}

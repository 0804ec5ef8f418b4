//! What free-running clients did, and when: all that a checker needs, with no server.
//!
//! Each writer commits numbered transactions to rows of its own, in one of two tables. Transaction `n` sets the writer's
//! counter row to `n`, inserts item `n` and deletes item `n - ITEMS`. So the rows of a table, and of each view, tell
//! which transaction of each writer they hold.

use serde::{Deserialize, Serialize};

/// How many items a writer keeps.
pub const ITEMS: i64 = 3;
/// Counter rows are in this group, and items in the next two.
pub const COUNTERS: i64 = 0;

/// A row of either table: its `id`, its writer `w`, its group `g` and its number `n`.
pub type Record = [i64; 4];

pub fn counter(writer: usize, number: i64) -> Record {
    [1000 * writer as i64, writer as i64, COUNTERS, number]
}

pub fn item(writer: usize, number: i64) -> Record {
    [1000 * writer as i64 + 1 + number % 900, writer as i64, COUNTERS + 1 + number % 2, number]
}

/// Microseconds from the start. No two events share one.
pub type Micros = u64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoadHistory {
    /// For each writer, the number of the last transaction that it tried to commit.
    pub writers: Vec<i64>,
    pub relations: Vec<LoadRelation>,
    /// How writers begin a transaction, which sets its isolation level.
    #[serde(default)]
    pub begin: String,
    /// It ends before its round did, so operations that were under way may be missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut_short: bool,
    /// In the order in which they returned.
    #[serde(skip)]
    pub operations: Vec<Operation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Left,
    Right,
}

impl Side {
    pub fn of(writer: usize) -> Self {
        if writer.is_multiple_of(2) { Self::Left } else { Self::Right }
    }
}

/// A table or a view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadRelation {
    pub name: String,
    pub shape: RelationShape,
    pub upkeep: Upkeep,
    /// As the engine was sent it.
    pub definition: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RelationShape {
    /// A table's records.
    Rows(Side),
    /// Of the left table: `w`, two counts, and the sum of `n`.
    Totals,
    /// The same by `g`, so that writers meet in its rows. These do not tell which transactions they hold.
    Groups,
    /// The tables joined on `g`: each left record, and then its right one.
    Pairs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Upkeep {
    Table,
    /// A read holds every commit that was acknowledged before it.
    AlwaysFresh,
    /// A read holds every commit that was acknowledged before the last refresh.
    Refreshed,
    /// The same, and nothing but a refresh changes it.
    OnDemand,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub connection: u8,
    /// For a transaction, when its last statement was sent.
    pub invoked: Micros,
    pub returned: Micros,
    pub call: Call,
    pub ending: Ending,
    /// The load had stopped, so nothing could excuse a failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_final: bool,
}

/// A relation is given by its place among the history's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Call {
    Commit {
        writer: usize,
        number: i64,
    },
    /// A transaction that is meant to roll back. It is recorded only if it fails, or the engine crashes or hangs in it.
    Rollback,
    Create(usize),
    Refresh(usize),
    Read(usize),
    Drop(usize),
    Purge(usize),
    /// The server is killed, and started again.
    Kill,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    /// A cell that is no whole number is `None`.
    Done(Vec<Vec<Option<i64>>>),
    /// It had no effect. `kind` names an [`ErrorKind`](crate::ErrorKind).
    Failed {
        kind: String,
        message: String,
    },
    /// It may take effect, at any time after it was invoked.
    Unknown,
    Crashed(String),
    Hung,
}

impl Call {
    pub fn relation(self) -> Option<usize> {
        match self {
            Self::Create(it) | Self::Refresh(it) | Self::Read(it) | Self::Drop(it) | Self::Purge(it) => Some(it),
            Self::Commit { .. } | Self::Rollback | Self::Kill => None,
        }
    }
}

impl Operation {
    pub fn is_done(&self) -> bool {
        matches!(self.ending, Ending::Done(_))
    }

    /// The set-up and the last look at everything have connection 0, and run with nothing beside them.
    pub fn is_under_load(&self) -> bool {
        self.connection != 0
    }
}

//! A `.history` file: JSON lines, with a header and then one operation to a line. `docs/formats.md` describes it.

use mvcheck_sql::race::Micros;
use serde::Deserialize;

const FORMAT_MAX: u64 = 2;
/// Each has a connection of its own in the race.
const WRITERS_MAX: usize = 100;

#[derive(Deserialize)]
pub struct SavedHistory {
    pub engine: String,
    pub version: String,
    /// For each writer, the number of the last transaction that it tried to commit.
    pub writers: Vec<i64>,
    pub relations: Vec<SavedRelation>,
    /// How many lines follow. Format 1 does not say.
    #[serde(default, rename = "operations")]
    count: Option<usize>,
    #[serde(default)]
    is_cut_short: bool,
    /// In the order in which they returned.
    #[serde(skip)]
    pub operations: Vec<SavedOperation>,
}

#[derive(Deserialize)]
pub struct SavedRelation {
    pub name: String,
    pub shape: RelationShape,
    pub upkeep: Upkeep,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RelationShape {
    Rows(Side),
    /// Of the left table: the writer, two counts, and the sum of the numbers.
    Totals,
    /// The same by group.
    Groups,
    /// The tables joined on their groups.
    Pairs,
}

/// The even writers have the left table.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Upkeep {
    Table,
    AlwaysFresh,
    /// It may also be refreshed unseen.
    Refreshed,
    OnDemand,
}

#[derive(Deserialize)]
pub struct SavedOperation {
    pub connection: u8,
    /// For a transaction, when its last statement was sent.
    pub invoked: Micros,
    pub returned: Micros,
    pub call: Call,
    pub ending: Ending,
    #[serde(default)]
    pub is_final: bool,
}

/// A relation is given by its place in the header.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Call {
    Commit { writer: usize, number: i64 },
    Rollback,
    Create(usize),
    Refresh(usize),
    Read(usize),
    Drop(usize),
    Purge(usize),
    Kill,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Done(Vec<Vec<Option<i64>>>),
    Failed { kind: String, message: String },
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

impl SavedHistory {
    pub fn read(name: &str, text: &str) -> Result<Self, String> {
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).peekable();
        let malformed =
            |number: usize, why: &dyn std::fmt::Display| format!("{name}:{number}: not an mvcheck history: {why}");
        let (number, first) = lines.next().unwrap_or((1, ""));
        let header: serde_json::Value = serde_json::from_str(first).map_err(|error| malformed(number, &error))?;
        match header["history"].as_u64() {
            Some(1..=FORMAT_MAX) => {}
            Some(other) => {
                return Err(format!(
                    "{name}: the history has format {other}, and mvcheck reads formats 1 to {FORMAT_MAX}"
                ));
            }
            None => return Err(malformed(number, &"it does not say its format")),
        }
        let mut saved: Self = serde_json::from_value(header).map_err(|error| malformed(number, &error))?;
        if saved.writers.len() > WRITERS_MAX {
            return Err(malformed(number, &"it has too many writers"));
        }
        while let Some((number, line)) = lines.next() {
            let operation: SavedOperation = match serde_json::from_str(line) {
                Err(error) if error.is_eof() && lines.peek().is_none() => {
                    saved.is_cut_short = true;
                    break;
                }
                parsed => parsed.map_err(|error| malformed(number, &error))?,
            };
            if operation.call.relation().is_some_and(|relation| relation >= saved.relations.len())
                || matches!(operation.call, Call::Commit { writer, .. } if writer >= saved.writers.len())
            {
                return Err(malformed(number, &"the header has no such relation or writer"));
            } else if operation.returned <= operation.invoked || operation.returned > u32::MAX as Micros * 1000 {
                return Err(malformed(number, &"it returns before it is invoked, or weeks later"));
            }
            saved.operations.push(operation);
        }
        saved.operations.sort_by_key(|operation| operation.returned);
        Ok(saved)
    }

    /// A whole history ends with a read of each table, and of each view that it began with.
    pub fn is_whole(&self) -> bool {
        let is_lasting = |index: &usize| {
            let is_created = |it: &SavedOperation| it.call == Call::Create(*index) && it.connection == 0;
            self.relations[*index].upkeep == Upkeep::Table || self.operations.iter().any(is_created)
        };
        let is_read_last = |index| self.operations.iter().any(|it| it.call == Call::Read(index) && it.is_final);
        !self.is_cut_short
            && self.count.is_none_or(|count| self.operations.len() >= count)
            && (0..self.relations.len()).filter(is_lasting).all(is_read_last)
    }
}

//! How the rows of a table or a view fall into partitions: by a list that is declared, or by their values.

use chrono::NaiveDate;

use crate::name::Name;
use crate::types::Type;

/// One part of a partition's name, where each value has a partition that comes and goes with its rows. So has NULL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PartitionKey {
    pub column: Name,
    /// What `date_trunc` cuts the column down to, in lower case.
    pub unit: Option<String>,
}

impl From<Name> for PartitionKey {
    fn from(column: Name) -> Self {
        Self { column, unit: None }
    }
}

/// Partitioning by one column, which must be in every key. A NULL goes to the first partition.
/// A log always holds its table's partition column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Partitioning {
    pub column: Name,
    pub scheme: PartitionScheme,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PartitionScheme {
    /// A value goes to `p{|value| % count}`.
    Hash { count: u32 },
    /// A value goes to the first partition whose bound is above it. With none, the write fails with a data error.
    Range(Vec<RangePartition>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RangePartition {
    pub name: Name,
    /// `None` is MAXVALUE.
    pub below: Option<Bound>,
}

/// An integer column has integer bounds, and a date or a timestamp has dates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bound {
    Integer(i128),
    Date(NaiveDate),
}

impl Partitioning {
    pub fn bounds(&self) -> impl Iterator<Item = Bound> {
        let ranges = if let PartitionScheme::Range(partitions) = &self.scheme { &partitions[..] } else { &[] };
        ranges.iter().filter_map(|partition| partition.below)
    }

    pub fn is_by_date(&self) -> bool {
        self.bounds().any(|bound| matches!(bound, Bound::Date(_)))
    }

    /// Whether the column may have this type.
    pub fn fits(&self, ty: Type) -> bool {
        let is_time = matches!(ty, Type::Date | Type::Timestamp);
        if self.is_by_date() {
            is_time && self.bounds().all(|it| matches!(it, Bound::Date(_)))
        } else {
            ty.is_integer()
        }
    }

    pub fn names(&self) -> Vec<Name> {
        match &self.scheme {
            PartitionScheme::Hash { count } => (0..*count).map(|index| format!("p{index}").into()).collect(),
            PartitionScheme::Range(partitions) => partitions.iter().map(|partition| partition.name.clone()).collect(),
        }
    }
}

//! A profile's `[views.NAME]`: one kind of view that the engine has.

use std::collections::BTreeMap;
use std::num::NonZeroU8;

use indexmap::IndexMap;
use serde::Deserialize;

use super::construct::{Combination, Construct, Constructs};
use super::summary::Capability;
use super::word::Word;
use crate::ast::{Maintenance, ViewDef};
use crate::print::FunctionName;
use crate::template::Template;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ViewKind {
    pub fresh: Freshness,
    /// It cannot be read by name, and answers queries on its table.
    #[serde(default)]
    pub projection: bool,
    /// A refresh covers a window of time buckets.
    #[serde(default)]
    pub windows: bool,
    /// With `windows`: a read computes the buckets after the last stored one.
    #[serde(default)]
    pub real_time: bool,
    /// It is kept by partition, and its partitions follow those of its tables.
    pub partitioned_by: Option<PartitionedBy>,
    /// How a refresh can name some of its partitions.
    pub refresh_by: Option<RefreshBy>,
    /// As in Doris, it must say `REFRESH AUTO` for a refresh to pass over its fresh partitions.
    #[serde(default)]
    pub says_auto: bool,
    /// Which changes to its tables the engine notices.
    #[serde(default)]
    pub stale_when: StaleWhen,
    /// Whether float sums carry the rounding of rows that have gone. By default they do unless the view is recomputed.
    pub incremental_floats: Option<bool>,
    /// An incremental view must select its tables' keys, and the counts and sums that its aggregates are kept by.
    #[serde(default)]
    pub support_columns: bool,
    #[serde(default)]
    pub without: Vec<Combination>,
    #[serde(default)]
    pub requires: Constructs,
    /// How often it is picked among the profile's kinds.
    #[serde(default = "once")]
    pub weight: NonZeroU8,

    pub create: Option<Template>,
    /// For an eventual view, this is what waits until it has caught up.
    #[serde(alias = "wait")]
    pub refresh: Option<Template>,
    pub refresh_partitions: Option<Template>,
    pub drop: Option<Template>,
    pub read: Option<Template>,
    /// What the engine's own columns are called. Since it has some, a read names the query's.
    pub hidden_columns: Option<String>,
    /// Spellings that hold only inside such a view's query.
    #[serde(default)]
    pub functions: BTreeMap<FunctionName, Template>,
    /// For `{read_columns}`: what gives an aggregate's value from the column that stores its state.
    #[serde(default)]
    pub read_functions: BTreeMap<FunctionName, Template>,
    #[serde(default)]
    pub housekeeping: IndexMap<Word, Template>,
}

fn once() -> NonZeroU8 {
    NonZeroU8::MIN
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Freshness {
    OnRefresh,
    EveryWrite,
    Eventual,
    InsertOnly,
    OnRead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartitionedBy {
    /// The partition column of each of its tables. Those come last, after at least one other.
    Column,
    /// The day or the month of its first table's partition column.
    Date,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RefreshBy {
    Filter,
    Range,
}

/// What the engine does not notice is not held against it until a refresh has covered it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StaleWhen {
    #[default]
    Changed,
    /// It notices a new partition, and no change to one that was there at a refresh.
    Missing,
    Never,
}

impl ViewKind {
    /// `Complete` stands for any method of refreshing on demand.
    pub fn maintenance(&self) -> Maintenance {
        match self.fresh {
            Freshness::OnRefresh if self.windows => Maintenance::Windowed,
            Freshness::OnRefresh => Maintenance::Complete,
            Freshness::EveryWrite if self.projection => Maintenance::Projection,
            Freshness::EveryWrite => Maintenance::EveryWrite,
            Freshness::Eventual => Maintenance::Eventual,
            Freshness::InsertOnly => Maintenance::InsertOnly,
            Freshness::OnRead => Maintenance::OnRead,
        }
    }

    /// Whether a view that is maintained so can be of this kind, whatever its query.
    pub(super) fn is_for(&self, view: &ViewDef, maintenance: Maintenance) -> bool {
        let own = self.maintenance();
        (own.is_on_demand() && maintenance.is_on_demand())
            || (own == maintenance && (!self.windows || self.real_time == view.real_time))
    }

    pub fn admits(&self, constructs: &Constructs) -> bool {
        self.requires.is_subset(constructs)
            && (!self.windows || constructs.contains(&Construct::TimeBucket))
            && !self.without.iter().any(|lacking| lacking.constructs.is_subset(constructs))
            && !(self.reads_one_table()
                && [Construct::Join, Construct::Union, Construct::Subquery].iter().any(|it| constructs.contains(it)))
    }

    pub fn reads_one_table(&self) -> bool {
        self.projection || self.fresh == Freshness::InsertOnly
    }

    /// What is wrong with it as a whole.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        Err(match self.fresh {
            fresh if self.projection && fresh != Freshness::EveryWrite => "a projection has `fresh = \"every-write\"`",
            fresh if self.windows && fresh != Freshness::OnRefresh => "`windows` needs `fresh = \"on-refresh\"`",
            _ if self.real_time && !self.windows => "`real_time` needs `windows = true`",
            Freshness::EveryWrite | Freshness::Eventual | Freshness::InsertOnly
                if self.partitioned_by.is_some() || self.stale_when != StaleWhen::Changed =>
            {
                "`partitioned_by` and `stale_when` need `fresh = \"on-refresh\"` or `\"on-read\"`"
            }
            _ if self.partitioned_by.is_none()
                && (self.refresh_by.is_some() || self.stale_when == StaleWhen::Missing) =>
            {
                "`refresh_by` and `stale_when = \"missing\"` need `partitioned_by`"
            }
            _ if self.refresh_by.is_some()
                && (self.refresh_by == Some(RefreshBy::Range))
                    != (self.partitioned_by == Some(PartitionedBy::Date)) =>
            {
                "a view by `column` is refreshed by `filter`, and one by `date` by `range`"
            }
            Freshness::Eventual if self.create.is_some() && self.refresh.is_none() => {
                "an eventual view needs `wait`: the statement that returns once it has caught up"
            }
            _ if self.read.as_ref().is_some_and(|read| !read.mentions("name") || read.mentions("query")) => {
                "`read` must read the view, and so needs `{name}` and takes no `{query}`"
            }
            _ => return Ok(()),
        })
    }
}

impl Maintenance {
    /// What an engine needs in order to have such views.
    #[doc(hidden)]
    pub fn needs(self) -> Option<Capability> {
        match self {
            Self::Fast | Self::Complete | Self::Force => None,
            Self::EveryWrite => Some(Capability::EveryWriteViews),
            Self::Eventual => Some(Capability::EventualViews),
            Self::InsertOnly => Some(Capability::InsertOnlyViews),
            Self::Projection => Some(Capability::Projections),
            Self::Windowed => Some(Capability::RefreshWindows),
            Self::OnRead => Some(Capability::OnReadViews),
        }
    }
}

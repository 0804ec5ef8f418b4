//! An engine is a profile: what mvcheck knows of it is a TOML file that extends a built-in one.
//!
//! Scenarios are written in the profile's dialect. The profile says what they may hold and what they mean, and a
//! [`Speller`](crate::Speller) puts them in the engine's own SQL.

pub mod built_in;
mod construct;
mod errors;
mod load;
mod parts;
mod resolution;
mod summary;
mod variants;
mod view_kind;
mod word;

use std::ops::Deref;
use std::sync::Arc;

pub use construct::{Combination, Construct, Constructs, Place};
pub use load::ProfileError;
pub use parts::{Alternatives, CatalogFamily, CatalogQueries, Keys, Parts};
pub use summary::{Capability, Isolation, Profile};
pub use variants::Variants;
pub use view_kind::{Freshness, PartitionedBy, RefreshBy, StaleWhen, ViewKind};
pub use word::Word;

use crate::ast::{Statement, ViewDef};

/// A profile, with all that it extends filled in. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct FullProfile {
    parts: Arc<Parts>,
    summary: Arc<Profile>,
    text: Arc<str>,
    /// Whether the engine takes statements as the profile spells them, and not in mvcheck's own SQL.
    is_spelt: bool,
}

#[doc(hidden)]
impl Deref for FullProfile {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.parts
    }
}

impl FullProfile {
    /// Reads a profile's TOML. `file` is for messages, and names a profile that has no `name`.
    pub fn parse(file: &str, text: &str) -> Result<Self, ProfileError> {
        let mut parts = load::load(file, text)?;
        let first = parts.views[0].maintenance();
        let usual = parts.dialect.default_maintenance();
        // A bypass that adds nothing leaves it to the switch.
        parts.rewrite.bypass.take_if(|bypass| bypass.is("{query}") && parts.rewrite.off.is_some());
        parts.meaning.dialect = parts.dialect;
        parts.meaning.drops_lengths = parts.drops_lengths();
        parts.meaning.default_maintenance = if first.is_on_demand() && usual.is_on_demand() { usual } else { first };
        let partitioned = parts.views.values().find(|kind| kind.partitioned_by.is_some());
        parts.meaning.partitioned_maintenance = partitioned.map(ViewKind::maintenance).filter(|it| !it.is_on_demand());
        let summary = Profile {
            name: parts.name.clone().unwrap_or_else(|| file.into()),
            version: String::new(),
            dialect: parts.dialect,
            isolation: parts.isolation.map_or(Isolation::SingleWriter, |named| named.0),
            capabilities: parts.capabilities.iter().map(|listed| listed.0).chain(derived(&parts)).collect(),
        };
        Ok(Self { parts: parts.into(), summary: summary.into(), text: text.into(), is_spelt: true })
    }

    /// What the profile says of the engine's name, dialect, isolation and capabilities.
    pub fn summary(&self) -> &Profile {
        &self.summary
    }
}

#[doc(hidden)]
impl FullProfile {
    pub fn with_summary(mut self, edit: impl FnOnce(&mut Profile)) -> Self {
        edit(Arc::make_mut(&mut self.summary));
        self
    }

    /// With parts changed.
    pub fn edited(mut self, edit: impl FnOnce(&mut Parts)) -> Self {
        edit(Arc::make_mut(&mut self.parts));
        self
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file as plain data, with what it extends filled in.
    pub fn table(&self) -> toml::Table {
        load::table(&self.text)
    }

    pub fn is_spelt(&self) -> bool {
        self.is_spelt
    }

    /// Whether scenarios of this profile may use the capability.
    pub fn offers(&self, capability: Capability) -> bool {
        self.summary.has(capability)
            && (!capability.is_of_some_dialects() || self.capabilities.iter().any(|listed| listed.0 == capability))
    }

    pub fn lacks(&self, construct: Construct) -> bool {
        let mut everywhere =
            self.without.iter().filter(|lacking| lacking.place.is_none()).filter_map(Combination::alone);
        everywhere.any(|lacking| construct.with_parents().any(|it| it == lacking))
    }

    /// Whether the statement has nothing that the engine lacks, and a view has the shape of its kind.
    pub fn admits(&self, statement: &Statement, variants: &Variants) -> bool {
        let constructs = Construct::of(statement, self.dialect);
        let fits = match statement {
            Statement::CreateView(view) => {
                self.kind_of(view, variants).is_none_or(|(_, kind)| kind.admits(&constructs))
            }
            Statement::CreateTable(table) => self.tables.keys != Keys::None || table.keys().next().is_none(),
            _ => true,
        };
        fits && !self.without.iter().any(|lacking| lacking.is_in(Place::of(statement), &constructs))
    }

    /// The least that the engine notices of changes, under any kind of view.
    pub fn stale_when(&self) -> StaleWhen {
        self.views.values().map(|kind| kind.stale_when).max().unwrap_or_default()
    }

    /// The kind that the statement names, or else the first that admits the view, or else the first that is as fresh.
    pub fn kind_of(&self, view: &ViewDef, variants: &Variants) -> Option<(&Word, &ViewKind)> {
        let maintenance = self.meaning.maintenance_of(view);
        let mut kinds: Vec<_> = self.views.iter().filter(|(_, kind)| kind.is_for(view, maintenance)).collect();
        kinds.sort_by_key(|(_, kind)| kind.partitioned_by.is_some() == view.partitioned_by.is_empty());
        let named = || kinds.iter().find(|(name, _)| variants.get(Variants::KIND) == Some(&name.0));
        let admitting = || {
            let constructs = Construct::of_query(&view.query);
            kinds.iter().find(|(_, kind)| kind.admits(&constructs))
        };
        if kinds.len() < 2 { kinds.first() } else { named().or_else(admitting).or(kinds.first()) }.copied()
    }
}

/// The capabilities that follow from a profile's other parts.
fn derived(parts: &Parts) -> impl Iterator<Item = Capability> {
    let has_housekeeping = !parts.housekeeping.is_empty() || parts.views.values().any(|it| !it.housekeeping.is_empty());
    let of_views = parts.views.values().filter_map(|kind| kind.maintenance().needs());
    let has_partitions = parts.views.values().any(|kind| kind.partitioned_by.is_some());
    of_views
        .chain(has_housekeeping.then_some(Capability::Housekeeping))
        .chain(has_partitions.then_some(Capability::ViewsByPartition))
}

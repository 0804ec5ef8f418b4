//! What the caller can ask of the generator.

use std::sync::Arc;

use mvcheck_sql::profile::built_in::{self, MIXTURE};
use mvcheck_sql::{Capability, Dialect, FullProfile};

use super::corpus::Corpus;
use super::experience::Experience;
use crate::choices::Choices;
use crate::schema::Schema;

#[derive(Clone, Debug)]
pub struct GeneratorOptions {
    pub profile: FullProfile,
    pub dialect: Dialect,
    /// On an engine that takes any dialect, about a third of the scenarios are of the profiles in [`MIXTURE`] instead.
    pub mixes_dialects: bool,
    /// Roughly how many steps come between set-up and quiescing.
    pub steps: usize,
    /// Whether scenarios have races. On a real engine they then have little else.
    pub races: bool,
    /// The user's own tables and views, in place of generated ones.
    pub schema: Option<Arc<Schema>>,
    pub corpus: Option<Arc<Corpus>>,
    pub experience: Option<Arc<Experience>>,
}

impl GeneratorOptions {
    pub fn new(profile: FullProfile) -> Self {
        let steps = profile.cost.steps.map_or(if profile.cost.slow_ddl { 500 } else { 50 }, usize::from);
        Self {
            dialect: profile.dialect,
            mixes_dialects: false,
            profile,
            steps,
            races: false,
            schema: None,
            corpus: None,
            experience: None,
        }
    }

    pub(super) fn profile_for(&self, choices: &mut Choices) -> FullProfile {
        let mixes = self.mixes_dialects && self.schema.is_none() && self.profile.offers(Capability::AnyDialect);
        match mixes.then(|| choices.weighted(&MIXTURE)).flatten().flatten().and_then(built_in::get) {
            Some(other) => self.profile.switched_to(other),
            None => self.profile.in_dialect(self.dialect),
        }
    }
}

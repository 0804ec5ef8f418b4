//! What the caller can ask of the generator.

use mvcheck_sql::{Capability, Dialect, Profile};

use super::user_schema::Schema;
use crate::choices::Choices;
use crate::features::Features;

#[derive(Clone, Debug)]
pub struct GeneratorOptions {
    pub profile: Profile,
    pub dialect: Dialect,
    /// On an engine that takes any dialect, about a quarter of the scenarios are in Doris's, StarRocks's, Turso's or
    /// HetuEngine's instead. The others are just as they would be without this.
    pub mixes_dialects: bool,
    /// Roughly how many steps come between set-up and quiescing.
    pub steps: usize,
    /// The conditions of known defects. Most scenarios avoid one feature of each, so that it cannot hide a new defect.
    pub avoid: Vec<Features>,
    /// The user's own tables and views, in place of generated ones.
    pub schema: Option<Schema>,
}

impl GeneratorOptions {
    pub fn new(profile: Profile) -> Self {
        let steps = if has_slow_ddl(&profile) { 500 } else { 50 };
        Self { dialect: profile.dialect, mixes_dialects: false, profile, steps, avoid: Vec::new(), schema: None }
    }

    /// Consumes no choice. It uses only the part of the first choice that the swarm does not use for its scale.
    pub(super) fn dialect_for(&self, choices: &Choices) -> Dialect {
        if !self.mixes_dialects || self.schema.is_some() || !self.profile.has(Capability::AnyDialect) {
            return self.dialect;
        }
        match choices.clone().below(200) / 4 {
            10..14 => Dialect::Doris,
            14..17 => Dialect::StarRocks,
            17..19 => Dialect::Turso,
            19..22 => Dialect::Hetu,
            _ => self.dialect,
        }
    }
}

/// A server takes about a second to make a view or to rebuild it, and a hundredth of that to check one.
pub(super) fn has_slow_ddl(profile: &Profile) -> bool {
    profile.has(Capability::Logs) && !profile.has(Capability::AnyDialect)
}

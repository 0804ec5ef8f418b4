//! Where a profile meets an engine. This is done once, as the engine opens.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::parts::SqlCapability;
use super::{Capability, Construct, FullProfile, Profile, built_in, derived};
use crate::dialect::Dialect;

/// An engine can accept these and not carry them out, so they wait until a profile says that it has them.
const UNASSUMED: [Construct; 6] = [
    Construct::ForeignKey,
    Construct::AutoIncrement,
    Construct::RenameView,
    Construct::TransactionalDdl,
    Construct::NonFiniteFloat,
    Construct::QuoteInName,
];

#[doc(hidden)]
impl FullProfile {
    /// The profile that the user has chosen, or else the one that the engine carries, or else its dialect's.
    /// The engine gives its name, its version, and the capabilities that take a transport's help.
    pub fn resolve(chosen: Option<&Self>, carried: Option<&Self>, engine: &Profile) -> Self {
        match (chosen, carried) {
            (Some(chosen), _) => chosen.on(engine, false).with_summary(|summary| {
                if let Some(name) = chosen.name.as_ref().filter(|name| **name != summary.name) {
                    summary.version = format!("{} with {name}", summary.version).trim().into();
                }
            }),
            (None, Some(simulated)) if !simulated.is_spelt => simulated.clone(),
            (None, Some(carried)) => carried.on(engine, true),
            (None, None) => Self::assumed_of(engine),
        }
    }

    /// For one of mvcheck's own engines, which takes mvcheck's own SQL and has its own isolation. It gives up the
    /// capabilities that a chosen profile lacks.
    pub fn simulated(chosen: Option<&Self>, engine: &Profile) -> Self {
        let profile = match chosen {
            Some(chosen) => {
                chosen.declaring(&chosen.on(engine, false).summary.capabilities & &engine.capabilities, engine)
            }
            None => Self::assumed_of(engine),
        };
        Self { is_spelt: false, ..profile }.edited(|parts| {
            parts.forget_words();
            parts.cost.slow_ddl = false;
        })
    }

    /// For a scenario of another profile, on an engine that takes any dialect.
    pub fn switched_to(&self, other: &Self) -> Self {
        let capabilities = self.summary.capabilities.iter().copied().chain(derived(other)).collect();
        Self { is_spelt: false, ..other.declaring(capabilities, &self.summary) }
    }

    /// For a scenario in this dialect.
    pub fn in_dialect(&self, dialect: Dialect) -> Self {
        if dialect == self.dialect { self.clone() } else { self.switched_to(built_in::embedded(dialect)) }
    }

    /// With `is_carried`, the capabilities of SQL that the engine declares beside the profile count too.
    fn on(&self, engine: &Profile, is_carried: bool) -> Self {
        let counts = |it: &Capability| is_carried || !(it.is_of_sql() || it.is_derived());
        let declared: BTreeSet<_> = engine.capabilities.iter().copied().filter(counts).collect();
        let isolation = self.isolation.map_or(engine.isolation, |named| named.0);
        self.declaring(&declared | &self.summary.capabilities, &Profile { isolation, ..engine.clone() })
            .edited(|parts| parts.capabilities.extend(declared.into_iter().map(SqlCapability)))
    }

    /// The dialect's profile, less what only its own engine is known to have.
    fn assumed_of(engine: &Profile) -> Self {
        let takes_any = engine.has(Capability::AnyDialect);
        let base = if takes_any { built_in::embedded(engine.dialect) } else { built_in::of(engine.dialect) };
        base.declaring(engine.capabilities.iter().copied().chain(derived(base)).collect(), engine).edited(|parts| {
            parts.errors = Default::default();
            parts.begin.clear();
            parts.settings.clear();
            parts.writes.series = None;
            parts.with.retain(|_| takes_any);
            parts.without.extend(UNASSUMED.into_iter().filter(|_| !takes_any).map(Into::into));
            parts.cost.slow_ddl = engine.has(Capability::Logs) && !takes_any;
        })
    }

    fn declaring(&self, capabilities: BTreeSet<Capability>, engine: &Profile) -> Self {
        Self { summary: Arc::new(Profile { dialect: self.dialect, capabilities, ..engine.clone() }), ..self.clone() }
    }
}

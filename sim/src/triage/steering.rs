//! Steers the search past the defects that end a scenario, and so hide whatever lies behind them.

use std::collections::BTreeSet;

use mvcheck_sql::Scenario;

use super::cure::{Cure, Patient};
use super::diagnosis::Diagnosis;
use super::trial::is_admitted;
use crate::choices::Choices;
use crate::generate::{GeneratorOptions, generate};

/// Only cures that swap one thing for another steer, so a scenario keeps its joins, its groups and its deletes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Steering(BTreeSet<Cure>);

impl Steering {
    pub fn around<'a>(defects: impl IntoIterator<Item = &'a Diagnosis>) -> Self {
        let ending = defects.into_iter().filter(|defect| defect.ends_scenarios());
        Self(ending.filter_map(Diagnosis::narrowest_cure).filter(|cure| cure.is_swap()).cloned().collect())
    }

    /// Each cure goes to half of the seeds, since a new defect may need all that an old one needs.
    /// A user's own schema stays as it is.
    pub fn scenario(&self, options: &GeneratorOptions, seed: u64) -> Scenario {
        let profile = &options.profile;
        let mut patient = Patient::from(generate(options, Choices::from_seed(seed)));
        let mut choices = Choices::from_seed(!seed);
        for cure in self.0.iter().filter(|_| options.schema.is_none() && choices.percent(50)) {
            if let Some(cured) = cure.applied_to(&patient).filter(|it| is_admitted(it, &patient.scenario, profile)) {
                patient.scenario = cured;
            }
        }
        patient.scenario
    }
}

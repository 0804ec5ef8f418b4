//! The reads and refreshes of a [kept view](mvcheck_sql::KeptView). They are in the engine's own SQL, so the model has
//! no part in them, and the relation is compared with the engine's answer to its query.

use mvcheck_sql::{Connection, Effect, Name, Outcome, Step};

use super::{Judge, Judged};
use crate::coverage::Unjudged;
use crate::cross_check::{CrossCheck, Subject};

impl Judge {
    pub(super) fn observe_kept(&mut self, step: &Step, effect: &Effect, outcome: &Outcome) -> Judged {
        match (effect, outcome) {
            (Effect::Refresh { name, .. }, _) => {
                let why = format!("the refresh of {name} may write to any table");
                self.candidates.iter_mut().for_each(|candidate| candidate.model.forget_tables(&why));
            }
            (Effect::Query, Outcome::Done(_)) => {
                self.unjudged = Some(Unjudged::because("the engine's own SQL keeps it"))
            }
            _ => {}
        }
        self.observe_without_model(step, outcome)
    }

    /// From now on the view need not equal its query, and goes unchecked.
    pub fn set_back(&mut self, name: &Name, why: &str) {
        self.catalog.set_back(name, why);
    }

    /// Notes why a read of a kept view could not be compared with its query.
    pub fn explain_kept(&mut self, read: &Step, why: &str) {
        let name = read.action.sql().and_then(|sql| self.catalog.kept_view_read_by(sql)).cloned();
        if let Some(view) = name.and_then(|name| self.catalog.view_mut(&name)) {
            view.unjudged = Some(why.into());
        }
    }

    pub(super) fn cross_check_of_kept(&self, name: &Name, reader: Connection) -> Result<CrossCheck, String> {
        let query = self.query_of_fresh(name, reader)?;
        let dialect = self.candidates[0].model.dialect;
        Ok(CrossCheck::new(Subject::View(name.clone()), reader, query, dialect, &self.volatility)?.without_excuses())
    }
}

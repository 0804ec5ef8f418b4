//! Judges the steps that the `cluster` driver takes, in the order in which they happen.

use crate::database::Database;
use mvcheck_sql::{Capability, EngineError, Job, Outcome, Scenario, Seconds, Step};

use super::history::History;
use super::judging::Judging;
use crate::drive::cluster::{Target, drive};

/// Runs the workload on an engine with [`Capability::Simulated`]. The same seed gives the same history.
pub fn run_cluster(engine: &mut Database, workload: &Scenario, seed: u64) -> History {
    let can_crash = engine.profile().summary().has(Capability::Crash);
    History::record_with(engine, workload.dialect, |history, session| {
        drive(&mut ClusterJudge { history, session }, &workload.steps, seed, can_crash)
    })
}

struct ClusterJudge<'a, 'd> {
    history: &'a mut History,
    session: &'a mut Judging<'d>,
}

impl Target for ClusterJudge<'_, '_> {
    fn take(&mut self, step: &Step) -> Result<Option<Outcome>, EngineError> {
        let recorded = self.history.events.len();
        self.history.take(self.session, step)?;
        // A step that was skipped has no event.
        let outcome = self.history.events.get(recorded).map_or_else(Outcome::done, |event| event.outcome.clone());
        Ok((!self.history.is_over()).then_some(outcome))
    }

    fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        let driver = &mut self.session.driver;
        Ok(driver.jobs()?.into_iter().map(|(job, due)| (job, due - driver.now())).collect())
    }
}

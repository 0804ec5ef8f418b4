//! What is checked beside a script that is in ClickHouse's own DDL.

use mvcheck_sql::{EngineError, Outcome, Scenario, Step};

use crate::clickhouse::is_own_clickhouse;
use crate::judge::insert_time::InsertTimeViews;
use crate::judge::judging::Judging;
use crate::judge::mirror::Mirror;

pub(super) struct ClickhouseChecks {
    views: InsertTimeViews,
    mirror: Option<Mirror>,
}

impl ClickhouseChecks {
    /// `None` on any other engine.
    pub fn begin(session: &mut Judging<'_>, scenario: &Scenario) -> Result<Option<Self>, EngineError> {
        let is_needed = is_own_clickhouse(&session.profile, session.driver.engine())?;
        Ok(is_needed.then(|| Self { views: InsertTimeViews::default(), mirror: Mirror::of(scenario) }))
    }

    pub fn after(&mut self, session: &mut Judging<'_>, step: &Step, outcome: &Outcome) -> Result<(), EngineError> {
        if let Some(mirror) = &mut self.mirror {
            mirror.after(session, step, outcome)?;
        }
        self.views.after(session, step, outcome)
    }
}

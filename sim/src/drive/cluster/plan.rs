//! Cuts a scenario into acts: which steps may race, and which must have the cluster to themselves.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Control, Job, Point, Seconds, Step};

/// One act ends before the next begins. The server's own tasks run on through all of them.
pub enum Act {
    /// A step of the set-up or the calm, or DDL that the steps after it count on.
    Alone(Step),
    Race(Race),
    /// The clients sleep.
    Rest(Seconds),
}

#[derive(Default)]
pub struct Race {
    pub steps: Vec<Step>,
    /// The points at which the scenario wants to catch jobs part way.
    pub holds: Vec<(Job, Point)>,
    /// The restart or crash that the scenario has after these steps. It does not wait for them.
    pub outage: Option<Control>,
}

/// The set-up lasts until the first view is made.
pub fn acts(steps: &[Step]) -> Vec<Act> {
    let makes_view = |step: &Step| matches!(step.statement(), Some(Statement::CreateView(_)));
    let start = steps.iter().position(makes_view).unwrap_or(0);
    let calm = steps.iter().rposition(|step| step.action == Control::Calm.into());
    let storm = start..calm.unwrap_or(steps.len());

    let mut acts = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let mut race = match acts.pop_if(|it| matches!(it, Act::Race(Race { outage: None, .. }))) {
            Some(Act::Race(race)) => race,
            _ => Race::default(),
        };
        let mut next = None;
        match &step.action {
            Action::Control(Control::Job { job, until: Some(point) }) => race.holds.push((job.clone(), *point)),
            // The server moves its statements, jobs and schema along by itself.
            Action::Await { .. } | Action::Control(Control::Job { .. } | Control::LoadSchema) => {}
            Action::Control(outage @ (Control::Restart(_) | Control::Crash(_))) => race.outage = Some(outage.clone()),
            Action::Control(Control::Advance(span)) => next = Some(Act::Rest(*span)),
            action if storm.contains(&index) && may_race(action) => race.steps.push(step.clone()),
            _ => next = Some(Act::Alone(step.clone())),
        }
        let is_empty = race.steps.is_empty() && race.outage.is_none();
        acts.extend((!is_empty).then_some(Act::Race(race)).into_iter().chain(next));
    }
    acts
}

/// DDL that the scenario sends without awaiting is meant to meet open transactions.
fn may_race(action: &Action) -> bool {
    match action {
        Action::Execute(sql) => {
            !sql.statement.is_administrative()
                || matches!(sql.statement, Statement::Refresh(_) | Statement::PurgeLog(_))
        }
        _ => true,
    }
}

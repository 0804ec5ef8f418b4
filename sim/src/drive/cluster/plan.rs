//! Splits a scenario into phases: steps that run concurrently, and steps that must run alone.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Control, Job, Point, Seconds, Step};

/// One phase ends before the next begins. The server's own tasks run through all of them.
pub enum Phase {
    /// A step of set-up or quiescing, or DDL that later steps depend on.
    Serial(Box<Step>),
    Concurrent(Batch),
    /// The clients sleep.
    Idle(Seconds),
}

#[derive(Default)]
pub struct Batch {
    pub steps: Vec<Step>,
    /// The failpoints at which the scenario pauses jobs.
    pub holds: Vec<(Job, Point)>,
    /// The restart or crash that the scenario has after these steps. It does not wait for them.
    pub outage: Option<Control>,
}

/// The set-up lasts until the first view is made.
pub fn phases(steps: &[Step]) -> Vec<Phase> {
    let makes_view = |step: &Step| matches!(step.statement(), Some(Statement::CreateView(_)));
    let start = steps.iter().position(makes_view).unwrap_or(0);
    let quiesce = steps.iter().rposition(|step| step.action == Control::Calm.into());
    let random_steps = start..quiesce.unwrap_or(steps.len());

    let mut phases = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let mut batch = match phases.pop_if(|it| matches!(it, Phase::Concurrent(Batch { outage: None, .. }))) {
            Some(Phase::Concurrent(batch)) => batch,
            _ => Batch::default(),
        };
        let mut next = None;
        match &step.action {
            Action::Control(Control::Job { job, until: Some(point) }) => batch.holds.push((job.clone(), *point)),
            // The server continues statements, runs jobs and loads its schema by itself.
            Action::Await { .. } | Action::Control(Control::Job { .. } | Control::LoadSchema) => {}
            Action::Control(outage @ (Control::Restart(_) | Control::Crash(_))) => batch.outage = Some(outage.clone()),
            Action::Control(Control::Advance(span)) => next = Some(Phase::Idle(*span)),
            action if random_steps.contains(&index) && may_overlap(action) => batch.steps.push(step.clone()),
            _ => next = Some(Phase::Serial(step.clone().into())),
        }
        if !batch.steps.is_empty() || batch.outage.is_some() {
            phases.push(Phase::Concurrent(batch));
        }
        phases.extend(next);
    }
    phases
}

/// DDL that the scenario sends without awaiting is meant to overlap open transactions.
fn may_overlap(action: &Action) -> bool {
    match action {
        Action::Execute(sql) => {
            !sql.statement.is_administrative()
                || matches!(sql.statement, Statement::Refresh(_) | Statement::PurgeLog(_))
        }
        _ => true,
    }
}

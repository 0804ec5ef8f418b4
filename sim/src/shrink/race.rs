//! Shrinks a race: into steps if that keeps the failure, and otherwise to the fewest clients and statements.

use std::collections::BTreeSet;

use itertools::Itertools;
use mvcheck_sql::ast::Statement;
use mvcheck_sql::race::{Operation, transactions};
use mvcheck_sql::{Action, Connection, Control, ErrorKind, Outcome, Scenario, Step};

use super::edit::chunks;
use crate::drive::RaceRun;
use crate::judge::{Event, Failure};

/// The failure's scenario with no race in it, the plainest first. Each is a guess at what mattered in the last one.
pub(super) fn stepped(failure: &Failure) -> Vec<Scenario> {
    let forms: [fn(&RaceRun) -> Vec<Step>; 3] = [in_order_of_commits, in_order_of_replies, as_traced];
    forms.into_iter().map(|form| with_races_as(failure, |_, run| form(run))).collect()
}

/// The earlier races become steps. The checks after each have passed, so they only brought the rows.
pub(super) fn last_race_alone(failure: &Failure) -> Vec<Scenario> {
    vec![with_races_as(failure, |own, _| own.iter().map(|event| event.step.clone()).collect())]
}

/// `last` is given the events of the last race, from its first queued statement.
fn with_races_as(failure: &Failure, last: impl Fn(&[Event], &RaceRun) -> Vec<Step>) -> Scenario {
    let last_race = failure.events.iter().rposition(|event| event.race.is_some());
    let mut steps = Vec::new();
    let mut own = Vec::new();
    for (index, event) in failure.events.iter().enumerate() {
        match &event.race {
            None if event.step.is_queued() => own.push(event.clone()),
            None => steps.push(event.step.clone()),
            Some(run) if Some(index) == last_race => {
                own.push(event.clone());
                steps.extend(last(&std::mem::take(&mut own), run));
            }
            Some(run) => {
                own.clear();
                let changes = in_order_of_commits(run).into_iter();
                steps.extend(changes.filter(|it| !matches!(it.statement(), Some(Statement::Select(_)))));
            }
        }
    }
    Scenario { dialect: failure.dialect, steps }
}

/// Each transaction whole, where it ended. Those that met a conflict are left out.
fn in_order_of_commits(run: &RaceRun) -> Vec<Step> {
    let clients = run.history.operations.iter().into_group_map_by(|it| it.step.connection);
    let all = clients.values().flat_map(|own| transactions(own, |it| it.statement()));
    let met_conflict =
        |it: &&Operation| matches!(&it.outcome, Outcome::Failed(error) if error.kind == ErrorKind::Conflict);
    let kept = all.filter(|transaction| !transaction.iter().any(met_conflict));
    let ordered = kept.sorted_by_key(|transaction| transaction.last().map(|it| it.returned));
    ordered.flatten().map(|operation| operation.step.clone()).collect()
}

/// Transactions overlap, and statements do not.
fn in_order_of_replies(run: &RaceRun) -> Vec<Step> {
    run.history.operations.iter().map(|operation| operation.step.clone()).collect()
}

fn as_traced(run: &RaceRun) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for (step, outcome) in &run.trace {
        match (&step.action, steps.last_mut()) {
            (Action::Send { sql, .. }, _) if *outcome != Outcome::Waiting => {
                steps.push(Step::new(step.connection, Action::Execute(sql.clone())))
            }
            // Nothing came between, so it need not have been sent apart.
            (Action::Await { .. }, Some(Step { connection, action }))
                if *outcome != Outcome::Waiting
                    && *connection == step.connection
                    && let Action::Send { sql, .. } = &action =>
            {
                *action = Action::Execute(sql.clone())
            }
            _ => steps.push(step.clone()),
        }
    }
    steps
}

/// Takes out each client in turn, and the crash.
pub(super) fn fewer_clients(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let clients: BTreeSet<Connection> =
        scenario.steps.iter().filter(|it| it.is_queued()).map(|it| it.connection).collect();
    let without = |client: Connection| {
        let mut candidate = scenario.clone();
        candidate.steps.retain(|step| !step.is_queued() || step.connection != client);
        candidate
    };
    let mut spared = scenario.clone();
    for step in &mut spared.steps {
        if let Action::Race(race) = &mut step.action {
            race.crashes = false;
        }
    }
    clients.into_iter().rev().map(without).chain([spared]).collect()
}

/// Takes out whole transactions.
pub(super) fn fewer_transactions(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let queued = scenario.steps.iter().enumerate().filter(|(_, step)| step.is_queued()).collect_vec();
    let units = transactions(&queued, |(_, step)| step.statement());
    let without = |cut: std::ops::Range<usize>| {
        let gone: BTreeSet<usize> = units[cut].iter().copied().flatten().map(|(index, _)| *index).collect();
        let steps = scenario.steps.iter().enumerate().filter(|(index, _)| !gone.contains(index));
        Scenario { dialect: scenario.dialect, steps: steps.map(|(_, step)| step.clone()).collect() }
    };
    chunks(units.len()).into_iter().map(without).collect()
}

/// Each client's statements in turn, with nothing beside them.
pub(crate) fn one_after_another(scenario: &mut Scenario) {
    for step in &mut scenario.steps {
        match &step.action {
            Action::Queue(sql) => step.action = Action::Execute(sql.clone()),
            Action::Race(race) if race.crashes => step.action = Control::Crash(Default::default()).into(),
            _ => {}
        }
    }
    scenario.steps.retain(|step| !step.is_race());
}

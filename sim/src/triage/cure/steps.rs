//! Cures that drop, add and move steps, or take options off them.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{Delete, Insert, OnConflict, Refresh, Statement, TableChange, ViewDef};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Action, Connection, Control, Name, Scenario, Step};

use super::Patient;
use crate::shrink::{statements, unlogged};

pub fn without(patient: &mut Patient, construct: Construct) {
    let dialect = patient.scenario.dialect;
    patient.drop_steps(|step| step.constructs(dialect).contains(&construct));
}

pub fn without_refused_views(patient: &mut Patient) {
    patient.scenario.steps.retain(|step| !patient.refused_views.contains(&step));
}

pub fn without_failed_writes(patient: &mut Patient) {
    patient.scenario.steps.retain(|step| !patient.failed_writes.contains(&step));
}

pub fn without_housekeeping(patient: &mut Patient, operation: &Name) {
    patient
        .drop_steps(|it| matches!(it.statement(), Some(Statement::Housekeeping(work)) if work.operation == *operation));
}

/// A purge may be asked for, or come with time or with a refresh.
pub fn without_background_work(patient: &mut Patient) {
    without(patient, Construct::Purge);
    patient.each_statement(|statement| {
        if let Statement::CreateLog(log) = statement {
            log.purge = None;
        }
    });
}

pub fn without_alterations(patient: &mut Patient) {
    let dialect = patient.scenario.dialect;
    patient.drop_steps(|step| {
        matches!(step.statement(), Some(Statement::AlterTable { .. }))
            && !step.constructs(dialect).contains(&Construct::Emptying)
    });
}

pub fn without_removals(patient: &mut Patient) {
    without(patient, Construct::Delete);
    without(patient, Construct::Update);
    without(patient, Construct::Emptying);
    patient.drop_steps(|step| {
        let Some(Statement::Insert(Insert { on_conflict, .. })) = step.statement() else { return false };
        matches!(on_conflict, OnConflict::Replace | OnConflict::Update { .. })
    });
}

pub fn without_nested_views(patient: &mut Patient) {
    let views: BTreeSet<Name> = views(&patient.scenario).map(|view| view.name.clone()).collect();
    patient.drop_steps(|step| {
        matches!(step.statement(), Some(Statement::CreateView(view)) if view.query.tables().iter().any(|it| views.contains(it)))
    });
}

pub fn with_usual_spelling(patient: &mut Patient, group: &str) {
    for sql in patient.scenario.steps.iter_mut().filter_map(|step| step.action.sql_mut()) {
        sql.variants.0.remove(group);
    }
}

pub fn with_every_reply(patient: &mut Patient) {
    for step in &mut patient.scenario.steps {
        if let Action::LoseReply(sql) = &step.action {
            step.action = Action::Execute(sql.clone());
        }
    }
}

pub fn with_clean_restarts(patient: &mut Patient) {
    for step in &mut patient.scenario.steps {
        if let Action::Control(Control::Crash(stage)) = step.action {
            step.action = Control::Restart(stage).into();
        }
    }
}

pub fn uninterrupted(patient: &mut Patient) {
    without(patient, Construct::InjectedError);
    patient.drop_steps(|step| matches!(step.action, Action::Await { .. }));
    for step in &mut patient.scenario.steps {
        match &mut step.action {
            Action::Send { sql, .. } => step.action = Action::Execute(sql.clone()),
            Action::Control(Control::Job { until, .. }) => *until = None,
            _ => {}
        }
    }
}

pub fn with_deletes_for_truncates(patient: &mut Patient) {
    use TableChange::{DropPartition, Truncate, TruncatePartition};
    patient.each_statement(|statement| {
        if let Statement::AlterTable { table, change: Truncate | TruncatePartition(_) | DropPartition(_) } = statement {
            *statement = Statement::Delete(Delete { table: table.clone(), filter: None });
        }
    });
}

pub fn with_plain_refreshes(patient: &mut Patient) {
    patient.each_statement(|statement| {
        if let Statement::Refresh(refresh) = statement {
            *refresh = Refresh::new(refresh.view.clone(), refresh.method);
        }
    });
}

pub fn with_commits_for_rollbacks(patient: &mut Patient) {
    without(patient, Construct::Savepoint);
    for step in &mut patient.scenario.steps {
        if step.statement() == Some(&Statement::Rollback) {
            step.action = Statement::Commit.into();
        }
    }
}

pub fn in_autocommit(patient: &mut Patient) {
    let dialect = patient.scenario.dialect;
    patient.drop_steps(|it| it.statement().is_some() && it.constructs(dialect).contains(&Construct::Transaction));
}

/// Of the transactions that overlap, the first takes in the others' statements.
pub fn on_one_connection(patient: &mut Patient) {
    let main = Connection::default();
    // After a lost reply, the client connects again.
    with_every_reply(patient);
    // Statements that overlap need connections of their own.
    let steps = &patient.scenario.steps;
    if steps.iter().all(|it| it.connection == main) || steps.iter().any(|it| matches!(it.action, Action::Send { .. })) {
        return;
    }
    let dialect = patient.scenario.dialect;
    let mut owner = None;
    patient.each_step(|step| {
        let is_of_transaction = step.constructs(dialect).contains(&Construct::Transaction);
        if is_of_transaction && owner.is_some_and(|owner| owner != step.connection) {
            return Vec::new();
        }
        match step.statement() {
            Some(Statement::Begin) => owner = Some(step.connection),
            Some(Statement::Commit | Statement::Rollback) if owner.take().is_none() => return Vec::new(),
            None if is_of_transaction => owner = None,
            _ => {}
        }
        vec![Step::new(main, step.action)]
    });
}

pub fn unpartitioned(patient: &mut Patient) {
    patient.each_statement(|statement| match statement {
        Statement::CreateTable(table) => table.partitioning = None,
        Statement::CreateView(view) => view.partitioning = None,
        Statement::Refresh(refresh) => refresh.filter = None,
        _ => {}
    });
}

pub fn redefined(patient: &mut Patient, change: fn(&mut ViewDef)) {
    patient.each_statement(|statement| {
        if let Statement::CreateView(view) = statement {
            change(view);
        }
    });
}

pub fn with_refresh_after_each_write(patient: &mut Patient) {
    let is_refreshed = |name: &Name| {
        statements(&patient.scenario).any(|(_, it)| matches!(it, Statement::Refresh(refresh) if refresh.view == *name))
    };
    let refreshed: Vec<Name> = views(&patient.scenario).map(|view| view.name.clone()).filter(is_refreshed).collect();
    let mut made = Vec::new();
    patient.each_step(|step| {
        let refresh =
            |view: &Name| Step::new(Connection::default(), Statement::Refresh(Refresh::new(view.clone(), None)));
        let refreshes = match step.statement() {
            Some(Statement::CreateView(view)) if refreshed.contains(&view.name) => {
                made.push(view.name.clone());
                Vec::new()
            }
            Some(write) if write.written_table().is_some() => made.iter().map(refresh).collect(),
            _ => Vec::new(),
        };
        [vec![step], refreshes].concat()
    });
}

/// The writes that came before the last view come just after it.
pub fn with_views_first(patient: &mut Patient) {
    let steps = &mut patient.scenario.steps;
    let created = |step: &Step| match step.statement() {
        Some(Statement::CreateView(view)) => Some(view.clone()),
        _ => None,
    };
    let Some((at, view)) = steps.iter().enumerate().rev().find_map(|(at, step)| Some((at, created(step)?))) else {
        return;
    };
    let is_write = |step: &mut Step| step.statement().is_some_and(|it| it.written_table().is_some());
    let mut writes: Vec<Step> = steps.extract_if(..at, is_write).collect();
    let after_view = at - writes.len() + 1;
    if !writes.is_empty() && view.maintenance.is_some_and(|it| !it.is_on_write()) {
        writes.push(Step::new(Connection::default(), Statement::Refresh(Refresh::new(view.name, None))));
    }
    steps.splice(after_view..after_view, writes);
}

/// Each view needs no log, and is made just before the last step, unless that is where it is.
pub fn with_views_last(patient: &mut Patient) {
    patient.scenario = unlogged(&patient.scenario);
    let steps = &mut patient.scenario.steps;
    let Some(last) = steps.pop() else { return };
    let is_view = |step: &mut Step| matches!(step.statement(), Some(Statement::CreateView(_)));
    let views: Vec<Step> = steps.extract_if(.., is_view).collect();
    steps.extend(views);
    steps.push(last);
}

fn views(scenario: &Scenario) -> impl Iterator<Item = &ViewDef> {
    statements(scenario).filter_map(|(_, it)| if let Statement::CreateView(view) = it { Some(view) } else { None })
}

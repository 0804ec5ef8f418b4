//! What the passes use to walk and edit a scenario.

use mvcheck_sql::Scenario;
use mvcheck_sql::ast::{Statement, TableDef};

/// The scenario with each of its statements passed through `edit`.
pub(crate) fn edited(scenario: &Scenario, mut edit: impl FnMut(usize, &mut Statement)) -> Scenario {
    let mut scenario = scenario.clone();
    for (index, step) in scenario.steps.iter_mut().enumerate() {
        let before = step.clone();
        if let Some(statement) = step.statement_mut() {
            edit(index, statement);
        }
        // A user's statement keeps its text until it is changed.
        if step.statement() == before.statement() {
            *step = before;
        }
    }
    scenario
}

/// The scenario with one statement changed.
pub(super) fn edited_at(scenario: &Scenario, at: usize, edit: impl FnOnce(&mut Statement)) -> Scenario {
    let mut scenario = scenario.clone();
    if let Some(statement) = scenario.steps[at].statement_mut() {
        edit(statement);
    }
    scenario
}

pub(crate) fn statements(scenario: &Scenario) -> impl Iterator<Item = (usize, &Statement)> {
    scenario.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.statement()?)))
}

/// Ranges to cut out of a list: halves, then quarters, down to single items. Later ones come first.
pub(super) fn chunks(length: usize) -> Vec<std::ops::Range<usize>> {
    let sizes = std::iter::successors(Some(length.div_ceil(2)), |size| (*size > 1).then(|| size.div_ceil(2)));
    let of_size =
        |size: usize| (0..length).step_by(size.max(1)).rev().map(move |start| start..length.min(start + size));
    sizes.flat_map(of_size).collect()
}

/// A generated scenario has unparsed SQL only among the definitions of a user's schema.
pub(super) fn is_definition(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::CreateType(_)
            | Statement::CreatePlainView { .. }
            | Statement::Opaque
            | Statement::CreateTable(_)
            | Statement::CreateLog(_)
            | Statement::CreateView(_)
            | Statement::Set(_)
    )
}

pub(crate) fn tables(scenario: &Scenario) -> impl Iterator<Item = &TableDef> {
    statements(scenario).filter_map(
        |(_, statement)| {
            if let Statement::CreateTable(table) = statement { Some(table) } else { None }
        },
    )
}

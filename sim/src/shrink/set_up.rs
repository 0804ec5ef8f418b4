//! Scenarios that begin with a user's own DDL, which the model has not read and the passes cannot edit.

use mvcheck_model::insert_of;
use mvcheck_sql::ast::{Expr, Statement};
use mvcheck_sql::header::{Header, Object, Verb};
use mvcheck_sql::tokens::tokenize;
use mvcheck_sql::{Action, Dialect, FullProfile, Name, Outcome, Scenario, Sql, Step};

use crate::judge::{Event, Failure};

/// What the model is told is true only of the whole set-up, so these stay or go together.
pub(super) fn steps(scenario: &Scenario) -> impl Iterator<Item = &Step> {
    scenario
        .steps
        .iter()
        .filter(|step| matches!(step.action, Action::SetUp(_) | Action::Adopt { .. } | Action::Keep(_)))
}

/// A user's views whose tables a template of the profile's makes by name. That template is written for just such a query, over just
/// such tables.
pub(super) fn bespoke_views<'a>(scenario: &'a Scenario, profile: &'a FullProfile) -> impl Iterator<Item = &'a Step> {
    let is_named = |view: &Name| {
        profile.views.values().flat_map(|kind| &kind.create).any(|it| it.creates_table(view, scenario.dialect))
    };
    scenario
        .steps
        .iter()
        .filter(move |step| matches!(step.statement(), Some(Statement::CreateView(view)) if is_named(&view.name)))
}

/// With plain tables in place of the user's. If that fails too, the passes can go on to edit them.
pub(super) fn with_plain_tables(failure: &Failure, profile: &FullProfile) -> Option<Scenario> {
    let scenario = failure.scenario();
    let needs_own_ddl = failure.kept_views().next().is_some() || bespoke_views(&scenario, profile).next().is_some();
    steps(&scenario).next().filter(|_| !needs_own_ddl)?;
    let restated = |event: &Event| {
        let actions = match &event.step.action {
            Action::SetUp(text) => Vec::from_iter(beside_tables(text, failure.dialect)),
            Action::Adopt { definition, .. } => plain_table(&definition.statement, &event.outcome),
            other => vec![other.clone()],
        };
        Vec::from_iter(actions.into_iter().map(|action| Step::new(event.step.connection, action)))
    };
    Some(Scenario { dialect: failure.dialect, steps: failure.events.iter().flat_map(restated).collect() })
}

/// The statement, if it makes something that a plain table or a view may still need.
fn beside_tables(text: &str, dialect: Dialect) -> Option<Action> {
    use Object as O;
    let sql = Sql::from_text(text, dialect);
    let tokens = tokenize(text, dialect).0;
    let is_needed = Header::of(&tokens, dialect).is_some_and(|it| {
        it.verb == Verb::Create && matches!(it.object, O::Schema | O::Extension | O::Type | O::Routine)
    });
    (is_needed || matches!(sql.statement, Statement::Set(_))).then_some(Action::Execute(sql))
}

fn plain_table(definition: &Statement, read: &Outcome) -> Vec<Action> {
    let Statement::CreateTable(mut table) = definition.clone() else { return Vec::new() };
    table.checks.retain(|check| !Expr::is_unread(check));
    let rows = if let Outcome::Done(reply) = read { insert_of(&table, &reply.rows) } else { None };
    [Statement::CreateTable(table)].into_iter().chain(rows).map(Action::from).collect()
}

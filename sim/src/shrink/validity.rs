//! Keeps a shrunk scenario valid. Removing a table also removes every step that used it.

use std::collections::BTreeSet;

use mvcheck_model::ModelEngine;
use mvcheck_sql::ast::{ColumnDef, ForeignKey, Housekeeping, Statement, TableDef};
use mvcheck_sql::{Action, Connection, Control, Engine, ErrorKind, Exotic, Outcome, Scenario, Setting, Step, Type};

use super::size::with_few_rows;

/// `None` if the last step is among the invalid.
pub(crate) fn without_invalid_steps(candidate: &Scenario, original: &Scenario) -> Option<Scenario> {
    let invalid = newly_invalid(candidate, original);
    (!invalid.contains(&candidate.steps.len().checked_sub(1)?)).then(|| without(candidate, &invalid))
}

pub(crate) fn valid_steps(candidate: &Scenario, original: &Scenario) -> Scenario {
    without(candidate, &newly_invalid(candidate, original))
}

/// Steps that were already invalid in `original` may be part of the failure.
fn newly_invalid(candidate: &Scenario, original: &Scenario) -> Vec<usize> {
    let mut invalid = invalid_steps(candidate);
    if !invalid.is_empty() {
        let already_invalid: Vec<&Step> =
            invalid_steps(original).into_iter().map(|index| &original.steps[index]).collect();
        invalid.retain(|index| !already_invalid.contains(&&candidate.steps[*index]));
    }
    invalid
}

fn without(scenario: &Scenario, indexes: &[usize]) -> Scenario {
    let steps = scenario.steps.iter().enumerate().filter(|(index, _)| !indexes.contains(index));
    Scenario { dialect: scenario.dialect, steps: steps.map(|(_, step)| step.clone()).collect() }
}

/// The steps that name what is not there, or are ill-formed. The model is shown no transactions, which change no schema.
fn invalid_steps(scenario: &Scenario) -> Vec<usize> {
    let scenario = &with_few_rows(scenario);
    let mut model = ModelEngine::default();
    let mut senders = BTreeSet::new();
    // It is shown only the steps that begin, mark and end transactions.
    let mut transactions = ModelEngine::default();
    let is_ready = model.reset(scenario.dialect).is_ok() && transactions.reset(scenario.dialect).is_ok();
    let mut is_paused = false;
    let mut has_queued = false;
    let mut is_invalid = |step: &Step| {
        has_queued |= step.is_queued();
        if let Action::Race(race) = &step.action {
            return !std::mem::take(&mut has_queued) && !race.crashes;
        }
        match step.statement() {
            Some(Statement::Housekeeping(work)) if work.operation.is(Housekeeping::PAUSE) => is_paused = true,
            Some(Statement::Housekeeping(work)) if work.operation.is(Housekeeping::RESUME) => is_paused = false,
            // The engine would owe no result until it had caught up.
            Some(Statement::Update(_) | Statement::Delete(_) | Statement::AlterTable { .. }) if is_paused => {
                return true;
            }
            _ => {}
        }
        if let Action::Send { .. } = step.action {
            senders.insert(step.connection);
        }
        if lacks_its_savepoint(step, &mut transactions) {
            return true;
        }
        if let Some(Statement::CreateTable(table)) = step.statement()
            && lacks_what_it_names(table, scenario, &model)
        {
            return true;
        }
        // The engine may have refused an earlier view of this name, which the model has made.
        if let Some(Statement::CreateView(view)) = step.statement() {
            let _ = model.execute(Connection::default(), &Statement::DropView(view.name.clone()).into());
        }
        let outcome = match (&step.action, step.action.sql()) {
            (Action::Adopt { definition, unmodelled }, _) => {
                // Whatever else acts on a table, its columns say which writes are valid.
                let is_table = matches!(definition.statement, Statement::CreateTable(_));
                model.adopt(definition, unmodelled.as_deref().filter(|_| !is_table), &[]);
                return false;
            }
            (Action::Await { .. }, _) => return !senders.contains(&step.connection),
            (Action::Control(control @ (Control::Configure(Setting::AutomaticLogs(_)) | Control::Outside(_))), _) => {
                model.control(step.connection, control)
            }
            (_, Some(sql))
                if sql.statement.subject().is_some()
                    || sql.statement.query().is_some()
                    || matches!(sql.statement, Statement::CreateType(_)) =>
            {
                model.execute(Connection::default(), sql)
            }
            _ => return false,
        };
        matches!(outcome, Ok(Outcome::Failed(error)) if match error.kind {
            ErrorKind::NoSuchObject | ErrorKind::Invalid | ErrorKind::AlreadyExists | ErrorKind::Refused => true,
            ErrorKind::NeedsLog => matches!(step.statement(), Some(Statement::CreateView(_))),
            _ => false,
        })
    };
    (0..scenario.steps.len()).filter(|index| is_ready && is_invalid(&scenario.steps[*index])).collect()
}

/// The model leaves it open whether a table can do without its enums or its parents. No engine's can.
fn lacks_what_it_names(table: &TableDef, scenario: &Scenario, model: &ModelEngine) -> bool {
    let is_created = |ty| {
        scenario
            .steps
            .iter()
            .any(|it| matches!(it.statement(), Some(Statement::CreateType(def)) if def.column.ty == ty))
    };
    let lacks_enum = |column: &ColumnDef| {
        column.written_type.is_none() && matches!(column.ty, Type::Exotic(Exotic::Enum(_))) && !is_created(column.ty)
    };
    let lacks_parent = |key: &ForeignKey| {
        key.parent != table.name && model.table(&key.parent).is_none_or(|it| it.keys().next().is_none())
    };
    table.columns.iter().any(lacks_enum) || table.foreign_keys.iter().any(lacks_parent)
}

fn lacks_its_savepoint(step: &Step, transactions: &mut ModelEngine) -> bool {
    use Statement::{Begin, Commit, Release, Rollback, RollbackTo, Savepoint};
    let Some(statement @ (Begin | Commit | Rollback | Savepoint(_) | RollbackTo(_) | Release(_))) = step.statement()
    else {
        return false;
    };
    let was_open = transactions.is_in_transaction(step.connection);
    let outcome = transactions.execute(step.connection, &statement.clone().into());
    matches!(statement, RollbackTo(_)) && !(was_open && matches!(outcome, Ok(Outcome::Done(_))))
}

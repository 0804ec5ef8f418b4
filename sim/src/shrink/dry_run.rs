//! Follows a scenario on the model alone, for the edits that depend on what its tables hold.

use mvcheck_model::ModelEngine;
use mvcheck_sql::ast::{Query, Statement, TableDef};
use mvcheck_sql::{Action, Connection, Control, Engine, Name, Outcome, Row, Scenario, Step};

#[derive(Clone)]
pub(crate) struct DryRun {
    model: ModelEngine,
    /// Of the last statement. `None` if it failed.
    reply: Option<Vec<Row>>,
}

impl DryRun {
    /// Before the scenario's first step.
    pub fn of(scenario: &Scenario) -> Option<Self> {
        let mut model = ModelEngine::default();
        model.reset(scenario.dialect).ok()?;
        Some(Self { model, reply: None })
    }

    /// What the scenario's last statement gives.
    pub fn last_rows(scenario: &Scenario) -> Option<Vec<Row>> {
        let mut dry_run = Self::of(scenario)?;
        scenario.steps.iter().for_each(|step| dry_run.take(step));
        dry_run.reply
    }

    pub fn take(&mut self, step: &Step) {
        match (&step.action, step.action.sql()) {
            (_, Some(sql)) => self.reply = rows_of(self.model.execute(step.connection, sql).ok()),
            (Action::Control(control @ (Control::Restart(_) | Control::Crash(_) | Control::Disconnect)), _) => {
                let _ = self.model.control(step.connection, control);
            }
            _ => {}
        }
    }

    pub fn has_failed(&self) -> bool {
        self.reply.is_none()
    }

    pub fn table(&self, name: &Name) -> Option<TableDef> {
        self.model.table(name).cloned()
    }

    pub fn rows(&mut self, connection: Connection, table: &Name) -> Option<Vec<Row>> {
        self.answer(connection, Query::star(table.clone()))
    }

    pub fn answer(&mut self, connection: Connection, query: Query) -> Option<Vec<Row>> {
        rows_of(self.model.execute(connection, &Statement::Select(query).into()).ok())
    }
}

fn rows_of(outcome: Option<Outcome>) -> Option<Vec<Row>> {
    if let Some(Outcome::Done(reply)) = outcome { Some(reply.rows) } else { None }
}

//! Learns from the engine's catalog of the views that a script makes in words that mvcheck does not read.

mod clickhouse;

use std::collections::BTreeSet;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Capability, Connection, Effect, EngineError, FullProfile, Outcome, Scenario, Step};

use self::clickhouse::ClickhouseChecks;
use super::judging::Judging;
use crate::catalog::EngineCatalog;

pub(super) struct Listing {
    /// `None` if mvcheck reads every statement of the script.
    catalog: Option<EngineCatalog>,
    /// What the statements that mvcheck has read have made. A profile's template may make several views for one.
    accounted_for: BTreeSet<String>,
    listed: BTreeSet<String>,
    /// What has run since the catalog was last asked.
    has_read_ddl: bool,
    has_unread_statement: bool,
    /// Until it begins, if the catalog is needed.
    scenario: Option<Scenario>,
    clickhouse: Option<ClickhouseChecks>,
}

impl Listing {
    pub fn new(profile: &FullProfile, scenario: &Scenario) -> Self {
        // On a connection of its own, the query disturbs nothing that a session keeps of its last statement.
        let has_spare = profile.summary().has(Capability::Connections);
        let connection = if has_spare { Connection(u8::MAX) } else { Connection::default() };
        let is_needed = scenario.steps.iter().any(|step| step.statement() == Some(&Statement::Opaque));
        Self {
            catalog: is_needed.then(|| EngineCatalog::new(profile, connection)),
            accounted_for: BTreeSet::new(),
            listed: BTreeSet::new(),
            has_read_ddl: false,
            has_unread_statement: false,
            scenario: is_needed.then(|| scenario.clone()),
            clickhouse: None,
        }
    }

    /// Before the script's first step.
    pub fn begin(&mut self, session: &mut Judging<'_>) -> Result<(), EngineError> {
        if let Some(scenario) = self.scenario.take() {
            self.clickhouse = ClickhouseChecks::begin(session, &scenario)?;
        }
        Ok(())
    }

    /// Asks the catalog if the step may have made a view, as soon as no transaction is open.
    pub fn after(&mut self, session: &mut Judging<'_>, step: &Step, outcome: &Outcome) -> Result<(), EngineError> {
        let Some(catalog) = &self.catalog else { return Ok(()) };
        if let Some(checks) = &mut self.clickhouse {
            checks.after(session, step, outcome)?;
        }
        if let Some(sql) = step.action.sql().filter(|_| !matches!(outcome, Outcome::Failed(_))) {
            let is_view = matches!(Effect::of(sql, session.dialect), Effect::CreateView { .. });
            self.has_unread_statement |= sql.statement == Statement::Opaque && !is_view;
            self.has_read_ddl |= is_view || sql.statement.is_administrative();
        }
        if !(self.has_unread_statement || self.has_read_ddl) || !session.judge.is_at_rest() {
            return Ok(());
        }
        let Some(mut views) = catalog.views(session.driver.engine())? else { return Ok(()) };
        let names: BTreeSet<String> = views.iter().map(|view| view.qualified_name.clone()).collect();
        self.accounted_for.retain(|name| names.contains(name));
        if !self.has_unread_statement {
            self.accounted_for.extend(names.difference(&self.listed).cloned());
        }
        views.retain(|view| !self.accounted_for.contains(&view.qualified_name));
        session.judge.follow_catalog(&views);
        self.listed = names;
        self.has_read_ddl = false;
        self.has_unread_statement = false;
        Ok(())
    }
}

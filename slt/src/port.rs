//! Carries a suite over to an engine of another dialect, or to one without logs.
//!
//! The statements are printed again, less what the engine has no counterpart for. The literal results were written
//! for another collation, isolation and way of refreshing, so they stay behind, and the judge alone decides.

use std::collections::BTreeMap;

use mvcheck_model::literal::Expected;
use mvcheck_model::{Rule, Section};
use mvcheck_sql::ast::{Maintenance, OnConflict, Statement};
use mvcheck_sql::{Action, Capability, Dialect, Family, Name, Profile, Sql, Type, parse};

use crate::script::{Entry, Script};

impl Script {
    /// `None` unless the script is about laws that bind this engine, and the engine has all else that it needs.
    pub(crate) fn ported_to(&self, profile: &Profile) -> Option<Self> {
        let dialect = profile.dialect;
        let has_plain_tables = !dialect.is_olap() && dialect.family() != Family::Presto;
        let rules: Vec<Rule> =
            (self.entries.iter()).map(|entry| entry.rule.as_ref()?.parse().ok()).collect::<Option<_>>()?;
        let binds = |rule: &Rule| rule.is_law() && rule.applies_to(profile);
        if self.dialect != Dialect::OceanBase || !has_plain_tables || !rules.iter().all(binds) {
            return None;
        }
        // To a law of refresh, logs are only a means.
        let mut needs = self.needs.clone();
        if rules.iter().all(|rule| rule.section() == Section::Refresh) {
            needs.retain(|need| *need != Capability::Logs);
        }

        let mut port = Port { dialect, has_logs: profile.has(Capability::Logs), keys: [].into() };
        let mut entries = Vec::new();
        for entry in &self.entries {
            let mut entry = Entry { expected: Expected::default(), retry: None, ..entry.clone() };
            if let Action::Execute(sql) | Action::Send { sql, .. } | Action::LoseReply(sql) = &mut entry.step.action {
                match port.statement(sql.statement.clone()) {
                    Some(statement) => *sql = reread(&statement, dialect)?,
                    None if matches!(entry.step.action, Action::Execute(_)) => continue,
                    // An overlap or a lost reply is what its suite is about.
                    None => return None,
                }
            }
            entries.push(entry);
        }
        let ported = Self { dialect, needs, entries, name: self.name.clone(), ..Self::default() };
        ported.unmet_need(profile).is_none().then_some(ported)
    }
}

/// The same words can mean another thing in another dialect, and the judge must know what the engine understands.
fn reread(statement: &Statement, dialect: Dialect) -> Option<Sql> {
    let mut sql = parse(&dialect.print(statement), dialect).ok()?;
    sql.forget_printed_text(dialect);
    Some(sql)
}

struct Port {
    dialect: Dialect,
    has_logs: bool,
    /// Each table's primary key, which an upsert must name outside MySQL.
    keys: BTreeMap<Name, Vec<Name>>,
}

impl Port {
    /// `None` if the engine has nothing like it.
    fn statement(&mut self, mut statement: Statement) -> Option<Statement> {
        let family = self.dialect.family();
        let is_refreshed = self.dialect.default_maintenance() != Maintenance::EveryWrite;
        match &mut statement {
            Statement::CreateTable(table) => {
                self.keys.insert(table.name.clone(), table.primary_key.clone());
                for column in &mut table.columns {
                    match &mut column.ty {
                        Type::Text { collation, .. } => *collation = self.dialect.default_collation(),
                        Type::Decimal { .. } if family == Family::Sqlite => column.ty = Type::Double,
                        _ => {}
                    }
                }
            }
            Statement::Insert(insert) => match &mut insert.on_conflict {
                OnConflict::Replace if family == Family::Postgres => return None,
                OnConflict::Update { key, .. } => key.clone_from(self.keys.get(&insert.table)?),
                _ => {}
            },
            Statement::Refresh(_) if !is_refreshed => return None,
            _ if self.has_logs => {}
            Statement::CreateView(view) => view.maintenance = None,
            Statement::Refresh(refresh) => refresh.method = None,
            Statement::CreateLog(_) | Statement::AlterLog { .. } | Statement::DropLog(_) | Statement::PurgeLog(_) => {
                return None;
            }
            _ => {}
        }
        Some(statement)
    }
}

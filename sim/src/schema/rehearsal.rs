//! Runs the user's DDL on the engine once, as it was written, and learns what has come of it.

use std::collections::BTreeSet;

use crate::database::Database;
use mvcheck_model::{ListedView, UNKNOWN_KIND};
use mvcheck_slt::with_own_scratch_schema;
use mvcheck_sql::ast::{Maintenance, Statement, TableDef};
use mvcheck_sql::header::{Object, Verb};
use mvcheck_sql::tokens::{has_any, starts_with_any};
use mvcheck_sql::{Action, Connection, Control, EngineError, Name, Sql, SqlError, Value, parse, parse_table_outline};

use super::reading::Reading;
use super::written::{Part, Role, Written};
use super::{Loader, execute, slice};
use crate::catalog::{EngineCatalog, name_in};
use crate::samples;

/// How many values of a type the engine is asked for.
const SAMPLES: usize = 9;

impl Loader {
    pub(super) fn rehearse(&mut self, written: &mut Written, engine: &mut Database) -> Result<(), EngineError> {
        let catalog = EngineCatalog::new(&self.profile, Connection::default());
        let involved = slice::involved(written);
        for sql in self.schema.setup.iter().filter_map(Action::sql) {
            let _ = execute(engine, sql)?;
        }
        let mut has_settings = false;
        for text in catalog.statements(&catalog.queries().setup, &[]) {
            has_settings |= self.set_up(engine, text, true)?.is_ok();
        }
        let may_hide_views = self.profile.views.values().any(|kind| kind.create.is_some() || kind.projection);
        let mut failed = Vec::new();
        for (index, part) in written.parts.iter().enumerate() {
            let is_involved = slice::is_involved(part, &involved);
            let is_sent = match part.role {
                Role::Setting => has_any(&self.tokens(&part.sql), &["foreign_key_checks"]),
                Role::Write => is_involved,
                // Where any DDL or call may make a view, only the catalog can tell what is needed.
                _ => is_involved || may_hide_views,
            };
            has_settings |= is_sent && part.role == Role::Setting;
            if is_sent && let Err(error) = self.set_up(engine, part.sql.text(self.dialect).into(), is_involved)? {
                failed.push((index, error));
            }
        }
        let makes_plain_views = !written.kept.is_empty();
        let is_made = |object| object != Object::MaterializedView && (object != Object::PlainView || makes_plain_views);
        written.definitions.iter_mut().for_each(|it| it.is_made = is_made(it.object));
        let found = catalog.views(engine)?.unwrap_or_default();
        found.iter().for_each(|view| self.add_listed(view, written));
        let tables = self.learn_tables(&catalog, written, engine)?;
        self.account_for(&failed, &tables, &involved, written);
        self.guard_parents(&tables, &involved, written);
        self.redefine_tables(written, tables, true);
        for definition in slice::needed(written) {
            if let Statement::CreateTable(table) = &definition.statements[0].statement {
                self.inspect(table, &catalog, engine)?;
            }
        }
        self.schema.setup.extend(has_settings.then_some(Control::Disconnect.into()));
        Ok(())
    }

    /// Runs a statement. If it succeeds and `is_kept`, each scenario runs it too.
    pub(super) fn set_up(
        &mut self,
        engine: &mut Database,
        text: String,
        is_kept: bool,
    ) -> Result<Result<(), SqlError>, EngineError> {
        let result = execute(engine, &Sql::opaque(&text))?.map(drop);
        self.schema.setup.extend((is_kept && result.is_ok()).then_some(Action::SetUp(text)));
        Ok(result)
    }

    /// A view that no `CREATE MATERIALIZED VIEW` has made.
    fn add_listed(&mut self, view: &ListedView, written: &mut Written) {
        let name = self.name_of(&view.qualified_name, written);
        let kind = &self.profile.views[0];
        let is_followed = view.maintenance == Some(kind.maintenance())
            && (kind.maintenance() == Maintenance::EveryWrite || kind.create.is_none());
        let text = match &view.query {
            Some(query) if is_followed => {
                let data = if kind.maintenance().is_on_demand() { " WITH NO DATA" } else { "" };
                format!("CREATE MATERIALIZED VIEW {} AS {query}{data}", self.dialect.print(&name))
            }
            _ => {
                self.unfollowed.insert(name.clone(), UNKNOWN_KIND.into());
                view.qualified_name.clone()
            }
        };
        written.redefine(name, Object::MaterializedView, Sql::opaque(text), true, self.dialect);
    }

    fn name_of(&self, text: &str, written: &Written) -> Name {
        name_in(&self.as_the_files_have_it(text, written), self.dialect)
    }

    fn as_the_files_have_it(&self, text: &str, written: &Written) -> String {
        if written.has_scratch_schema { with_own_scratch_schema(text, self.dialect) } else { text.into() }
    }

    /// From the catalog, or where there is none from the model's reading of the DDL. Types are redefined on the way.
    fn learn_tables(
        &mut self,
        catalog: &EngineCatalog,
        written: &mut Written,
        engine: &mut Database,
    ) -> Result<Vec<TableDef>, EngineError> {
        let Reading { tables: read, gaps } = self.reading(written)?;
        let gaps: Vec<(Name, String)> = gaps
            .iter()
            .filter_map(|(part, error)| Some((part.subjects.first()?.clone(), format!("{}: {error}", part.location))))
            .collect();
        let Some(objects) = catalog.rows(engine, &catalog.queries().objects, &[])? else {
            for table in &read {
                let sql = Sql::from_text(&self.dialect.print(&Statement::CreateTable(table.clone())), self.dialect);
                if self.speller.as_meant(&sql).statement == Statement::Opaque
                    || written.family(&table.name).next().is_some()
                {
                    self.give_up_on(&table.name, "this engine has its own meaning for its definition");
                }
            }
            gaps.iter().for_each(|(table, why)| self.give_up_on(table, why));
            return Ok(read);
        };
        let mut tables = Vec::new();
        for object in objects.iter().filter_map(|row| row.first()?.as_text()) {
            let definition = catalog.texts(engine, &catalog.queries().definition, &[("name", object)])?;
            let Some(text) = definition.first().map(|text| self.as_the_files_have_it(text, written)) else { continue };
            let name = self.name_of(object, written);
            let is_read_in_full = |table: &&TableDef| table.name == name && gaps.iter().all(|it| it.0 != name);
            match parse(&text, self.dialect) {
                _ if written.is_view(&name) => {}
                Ok(Sql { statement: Statement::CreateTable(table), .. }) => tables.push(table),
                Ok(sql) => written.redefine(name, Object::Type, sql, true, self.dialect),
                // A server lists the partitions that it has made, in words that mvcheck does not read.
                Err(_) if let Some(table) = read.iter().find(is_read_in_full) => tables.push(table.clone()),
                Err(error) => {
                    self.give_up_on(&name, error);
                    tables.extend(parse_table_outline(&text, self.dialect).ok());
                }
            }
        }
        Ok(tables)
    }

    /// Notes what follows from each statement that has failed, or that mvcheck knows nothing of.
    fn account_for(
        &mut self,
        failed: &[(usize, SqlError)],
        tables: &[TableDef],
        involved: &BTreeSet<Name>,
        written: &mut Written,
    ) {
        let mut retried = Vec::new();
        for (index, part) in written.parts.iter().enumerate().filter(|(_, part)| slice::is_involved(part, involved)) {
            let Some((_, error)) = failed.iter().find(|(at, _)| *at == index) else {
                if matches!(part.role, Role::OtherDdl | Role::Call) {
                    self.follow_unread(part, written);
                }
                continue;
            };
            let is_missing = |part: &Part| tables.iter().all(|table| table.name != part.subjects[0]);
            match part.role {
                Role::Ddl(Verb::Drop, _) => {}
                // It may have failed only for want of a view.
                Role::Ddl(Verb::Create, Object::Routine | Object::PlainView) if !error.is_limit() => {
                    retried.push(part.subjects[0].clone())
                }
                Role::Ddl(Verb::Create, Object::Index)
                    if !starts_with_any(&self.tokens(&part.sql), &["create unique"]) =>
                {
                    self.leave_out(format!("an index: {error}"), &part.location);
                }
                Role::Ddl(Verb::Create, Object::Table | Object::Type | Object::Routine | Object::Collation)
                    if is_missing(part)
                        || self.profile.catalog.definition.is_none()
                        || self.profile.spells_tables() =>
                {
                    self.problems.entry(part.subjects[0].clone()).or_insert(format!("{}: {error}", part.location));
                }
                _ => self.do_without(part, &error.to_string(), written),
            }
        }
        written.definitions.iter_mut().filter(|it| retried.contains(&it.name)).for_each(|it| it.is_made = false);
    }

    /// A table that scenarios make and do not write to may still hold back a write to its parent.
    fn guard_parents(&mut self, tables: &[TableDef], involved: &BTreeSet<Name>, written: &Written) {
        let needed = slice::needed(written);
        let is_bystander =
            |table: &&TableDef| involved.contains(&table.name) && needed.iter().all(|it| it.name != table.name);
        self.guarded
            .extend(tables.iter().filter(is_bystander).flat_map(|it| &it.foreign_keys).map(|key| key.parent.clone()));
    }

    /// Learns what else acts on the table, which values its types take, and which rows it has.
    fn inspect(&mut self, table: &TableDef, catalog: &EngineCatalog, engine: &mut Database) -> Result<(), EngineError> {
        let queries = catalog.queries();
        let name = self.dialect.print(&table.name);
        for effect in catalog.texts(engine, &queries.effects, &[("name", &name)])? {
            self.give_up_on(&table.name, effect);
        }
        for text in catalog.texts(engine, &queries.unlock, &[("name", &name)])? {
            let _ = self.set_up(engine, text, true)?;
        }
        let can_ask = !catalog.statements(&queries.sample, &[("value", ""), ("type", "")]).is_empty();
        for column in table.columns.iter().filter(|it| it.ty.is_opaque() && can_ask) {
            if !self.schema.samples.contains_key(&column.ty) {
                let ty = column
                    .written_type
                    .as_ref()
                    .map_or_else(|| self.dialect.print(&column.ty), |it| it.text.to_string());
                let mut accepted = Vec::new();
                for number in 1..=SAMPLES {
                    for value in samples::candidates(column.ty, number) {
                        if let Some(text) =
                            catalog.texts(engine, &queries.sample, &[("value", &value), ("type", &ty)])?.pop()
                        {
                            accepted.push(Value::text(text));
                            break;
                        }
                    }
                }
                self.schema.samples.insert(column.ty, accepted);
            }
        }
        match execute(engine, &Statement::Select(table.read()).into())? {
            Ok(rows) => _ = self.first_rows.insert(table.name.clone(), rows),
            Err(error) => {
                _ = self.problems.entry(table.name.clone()).or_insert(format!("{name} cannot be read: {error}"))
            }
        }
        Ok(())
    }
}

//! Learns what the DDL's tables and types come to. A server reads the DDL itself, and its catalog tells.

use std::collections::BTreeMap;

use mvcheck_model::ModelEngine;
use mvcheck_slt::Location;
use mvcheck_sql::ast::{Constraint, ForeignKey, SessionSetting, Statement, TableChange, TableDef};
use mvcheck_sql::header::{Header, Object, Verb};
use mvcheck_sql::profile::CatalogQueries;
use mvcheck_sql::tokens::{objects, tokenize};
use mvcheck_sql::{
    Capability, Engine, EngineError, ErrorKind, Name, Speller, Sql, SqlError, Value, parse_table_outline,
};

use super::written::{Definition, Written};
use super::{Loader, execute, on_model};

/// Each DDL statement that failed, with the object that it is about.
type Failures = Vec<(Location, Option<(Verb, Object, Name)>, SqlError)>;
/// For each definition, the statements that make it.
type Learnt = (Vec<Vec<Sql>>, Failures);

impl Loader {
    /// Replaces each table's definition with one statement that has all that later statements have added.
    pub(super) fn learn_tables(&mut self, written: &mut Written, engine: &mut dyn Engine) -> Result<(), EngineError> {
        let (mut learnt, mut failures) = self.fold(written)?;
        if let Some(queries) = self.profile.catalog.clone().filter(|_| !engine.profile().has(Capability::AnyDialect))
            && let Some(from_catalog) = self.ask(engine, &queries, written, &learnt)?
        {
            (learnt, failures) = from_catalog;
        }
        let is_learnt = |name: &Name| learnt.iter().any(|it| self.header(&it[0]).is_some_and(|it| it.2 == *name));
        let lost: Vec<Name> =
            written.definitions.iter().map(|it| it.name.clone()).filter(|it| !is_learnt(it)).collect();
        for (location, header, error) in failures {
            match header {
                Some((Verb::Create, Object::Extension, name)) => {
                    written.definitions.retain(|it| it.name != name);
                    self.leave_out(format!("an extension: {error}"), name);
                }
                // A routine may have failed only for want of a view.
                Some((Verb::Create, object, name))
                    if lost.contains(&name) && (object != Object::Routine || error.is_limit()) =>
                {
                    self.problems.entry(name).or_insert(format!("{location}: {error}"));
                }
                Some((Verb::Alter, Object::Table, name)) => written.failed_changes.push((name, location)),
                _ => {}
            }
        }
        // What is left has been renamed, or is a partition.
        written.definitions.retain(|it| {
            it.object != Object::Table || !lost.contains(&it.name) || self.problems.contains_key(&it.name)
        });
        for statements in learnt {
            let Some((_, object, name)) = self.header(&statements[0]) else { continue };
            let known = written.definitions.iter().find(|it| it.name == name).map(|it| it.location.clone());
            let Some(location) = known.or(written.ddl.first().map(|it| it.0.clone())) else { continue };
            let mentions = objects(&tokenize(&statements[0].text(self.dialect), self.dialect).0, self.dialect);
            written.define(Definition {
                name,
                object,
                location,
                statement: 0,
                statements,
                mentions,
                first: 0,
                last: 0,
            });
        }
        Ok(())
    }

    fn header(&self, sql: &Sql) -> Option<(Verb, Object, Name)> {
        let tokens = tokenize(&sql.text(self.dialect), self.dialect).0;
        Header::of(&tokens, self.dialect).map(|it| (it.verb, it.object, it.name.name))
    }

    /// `None` if the engine has no such catalog, as one that only borrows a dialect may not.
    fn ask(
        &self,
        engine: &mut dyn Engine,
        queries: &CatalogQueries,
        written: &Written,
        folded: &[Vec<Sql>],
    ) -> Result<Option<Learnt>, EngineError> {
        let speller = Speller::new(&self.profile, self.dialect);
        let cells = |engine: &mut dyn Engine, template, name: &str, pick: fn(&[Value]) -> Option<&Value>| {
            let mut rows = Ok(Vec::new());
            for text in speller.catalog_query(template, name) {
                rows = execute(engine, &Sql::opaque(text))?;
            }
            let texts = |rows: Vec<Vec<Value>>| {
                Vec::from_iter(rows.iter().filter_map(|row| pick(row)?.as_text().map(String::from)))
            };
            Ok::<_, EngineError>(rows.map(texts))
        };
        engine.reset(self.dialect)?;
        if cells(engine, &queries.objects, "", <[_]>::first)?.is_err() {
            return Ok(None);
        }
        queries.setup.as_ref().map(|setup| cells(engine, setup, "", <[_]>::first)).transpose()?;
        if written.names_public {
            let _ = execute(engine, &Statement::Set(SessionSetting::PublicFirst).into())?;
        }
        let mut failures = Failures::new();
        for (location, sql) in &written.ddl {
            // As it stands, and not by the profile's templates.
            let error = execute(engine, &Sql::opaque(sql.text(self.dialect)))?.err();
            failures.extend(error.map(|error| (location.clone(), self.header(sql), error)));
        }
        let mut learnt = Vec::new();
        for name in cells(engine, &queries.objects, "", <[_]>::first)?.unwrap_or_default() {
            let texts = cells(engine, &queries.definition, &name, <[_]>::last)?.unwrap_or_default();
            let mut statements: Vec<Sql> = texts.iter().map(|text| Sql::from_text(text, self.dialect)).collect();
            let Some(first) = statements.first_mut() else { continue };
            if let Ok(mut table) = parse_table_outline(&texts[0], self.dialect) {
                // A server lists the partitions that it has made, in words that mvcheck does not read.
                table.partitioning = folded.iter().find_map(|it| match &it[0].statement {
                    Statement::CreateTable(own) if own.name == table.name => own.partitioning.clone(),
                    _ => None,
                });
                *first = Statement::CreateTable(table).into();
            }
            learnt.push(statements);
        }
        Ok(Some((learnt, failures)))
    }

    /// Runs the DDL on the model. Foreign keys are kept aside, since they may come before their parents.
    fn fold(&self, written: &Written) -> Result<Learnt, EngineError> {
        let (mut model, mut failures) = (ModelEngine::with_profile(&self.profile), Failures::new());
        let (mut names, mut foreign_keys) = (Vec::new(), BTreeMap::<Name, Vec<ForeignKey>>::new());
        model.reset(self.dialect)?;
        for (location, sql) in &written.ddl {
            let (header, text) = (self.header(sql), sql.text(self.dialect));
            let statement = match (&header, &sql.statement) {
                (Some((Verb::Create, Object::Table, _)), _) => {
                    parse_table_outline(&text, self.dialect).map(Statement::CreateTable)
                }
                (
                    _,
                    Statement::AlterTable { table, change: TableChange::AddConstraint(Constraint::ForeignKey(key)) },
                ) => {
                    foreign_keys.entry(table.clone()).or_default().push(key.clone());
                    continue;
                }
                (Some((_, Object::Table, _)), _) | (_, Statement::CreateIndex { unique: true, .. }) => {
                    mvcheck_sql::parse(&text, self.dialect).map(|it| it.statement)
                }
                _ => continue,
            };
            let result = statement.map_err(|error| SqlError::new(ErrorKind::Invalid, error.to_string())).and_then(
                |mut statement| {
                    match &mut statement {
                        Statement::CreateTable(table) => {
                            foreign_keys.insert(table.name.clone(), std::mem::take(&mut table.foreign_keys));
                            names.push(table.name.clone());
                        }
                        Statement::AlterTable { change: TableChange::Rename(name), .. } => names.push(name.clone()),
                        _ => {}
                    }
                    on_model(&mut model, statement)
                },
            );
            failures.extend(result.err().map(|error| (location.clone(), header, error)));
        }
        let whole = |name: &Name| {
            let table = TableDef {
                foreign_keys: foreign_keys.get(name).cloned().unwrap_or_default(),
                ..model.table(name)?.clone()
            };
            Some(vec![Statement::CreateTable(table).into()])
        };
        Ok((names.iter().filter_map(whole).collect(), failures))
    }
}

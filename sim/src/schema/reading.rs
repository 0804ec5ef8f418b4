//! Learns what the DDL's tables come to by running it on the model.

use std::collections::BTreeMap;

use mvcheck_model::ModelEngine;
use mvcheck_slt::Script;
use mvcheck_sql::ast::{Constraint, ForeignKey, Statement, TableChange, TableDef};
use mvcheck_sql::header::{Object, Verb};
use mvcheck_sql::tokens::{find, has_any, starts_with_any};
use mvcheck_sql::{Engine, EngineError, ErrorKind, Exotic, Name, SqlError, Type, parse, parse_table_outline};

use super::written::{Part, Role, Written};
use super::{Loader, on_model, slice};

/// Such an ALTER TABLE changes neither the rows that a write leaves nor those that a view reads.
#[rustfmt::skip]
const WITHOUT_EFFECT: &[&str] = &[
    "as identity", "drop default", "set statistics", "set storage", "set compression", "cluster on", "replica identity",
    "enable row level security", "add index", "add key", "exclude using",
];

/// What the model makes of the DDL.
pub(super) struct Reading<'a> {
    /// Each with all that later statements have added.
    pub tables: Vec<TableDef>,
    /// The statements that it could not follow, or not in full.
    pub gaps: Vec<(&'a Part, SqlError)>,
}

impl Loader {
    /// Whether the files are written for another engine, whose tables the profile must put in its own words.
    pub(super) fn is_move(&self, scripts: &[Script], written: &Written) -> bool {
        let has_type = |name: &Name| written.of_kind(Object::Type).any(|it| it.name == *name);
        let is_portable = |part: &Part| match &part.sql.statement {
            Statement::CreateTable(table) => table.columns.iter().all(|column| match column.ty {
                Type::Exotic(Exotic::UserDefined(named)) => has_type(&named.name),
                _ => true,
            }),
            Statement::Opaque => !matches!(part.role, Role::Ddl(_, Object::Table) | Role::Call),
            _ => true,
        };
        let is_own_view = |sql| self.speller.is_of_unknown_kind(sql) || self.speller.spell(sql).is_none();
        self.profile.spells_tables()
            && (scripts.iter().any(|script| script.is_dump) || written.parts.iter().all(is_portable))
            && !written.of_kind(Object::MaterializedView).any(|view| is_own_view(&view.statements[0]))
    }

    /// Replaces each table's definition with mvcheck's reading of it, and notes what that leaves out.
    pub(super) fn read_tables(&mut self, written: &mut Written) -> Result<(), EngineError> {
        let Reading { tables, gaps } = self.reading(written)?;
        let involved = slice::involved(written);
        let is_read = |name: &Name| tables.iter().any(|table| table.name == *name);
        for (part, error) in gaps.into_iter().filter(|(part, _)| slice::is_involved(part, &involved)) {
            let Some(table) = part.subjects.first() else {
                self.do_without(part, &error.message, written);
                continue;
            };
            match part.role {
                Role::Ddl(Verb::Create, Object::Table) if is_read(table) => {
                    self.give_up_on(table, format!("a part of {}: {error}", part.location));
                }
                Role::Ddl(Verb::Create, Object::Table) if written.family(table).next().is_none() => {
                    self.problems.entry(table.clone()).or_insert(format!("{}: {error}", part.location));
                }
                Role::Ddl(_, Object::Index) => self.leave_out("unique indexes that mvcheck cannot read", table),
                _ => self.do_without(part, &error.message, written),
            }
        }
        for part in &written.parts {
            let is_unread_change = matches!(part.role, Role::Ddl(Verb::Alter, Object::Type));
            if (is_unread_change || matches!(part.role, Role::OtherDdl | Role::Call))
                && slice::is_involved(part, &involved)
            {
                self.do_without(part, "mvcheck cannot read it", written);
            }
        }
        for table in written.of_kind(Object::Table).filter(|it| written.family(&it.name).next().is_some()) {
            for name in written.family(&table.name) {
                self.give_up_on(name, "its partitions or its inheritance");
            }
        }
        if self.profile.is_spelt() {
            self.remark("the tables are sent as the profile spells them".into(), self.profile.summary().name.clone());
        }
        self.redefine_tables(written, tables, false);
        Ok(())
    }

    pub(super) fn redefine_tables(&self, written: &mut Written, tables: Vec<TableDef>, is_made: bool) {
        // Any other has been renamed, or is a partition.
        written.definitions.retain(|it| {
            let has_reason = self.problems.contains_key(&it.name) || self.unfollowed.contains_key(&it.name);
            it.object != Object::Table || has_reason || tables.iter().any(|table| table.name == it.name)
        });
        for table in tables {
            let name = table.name.clone();
            written.redefine(name, Object::Table, Statement::CreateTable(table).into(), is_made, self.dialect);
        }
    }

    /// Foreign keys are kept aside, since they may come before their parents.
    pub(super) fn reading<'a>(&self, written: &'a Written) -> Result<Reading<'a>, EngineError> {
        let mut model = ModelEngine::with_profile(&self.profile);
        model.reset(self.dialect)?;
        let mut names = Vec::new();
        let mut foreign_keys = BTreeMap::<Name, Vec<ForeignKey>>::new();
        let mut gaps = Vec::new();
        for part in &written.parts {
            let tokens = self.tokens(&part.sql);
            let is_unique_index = starts_with_any(&tokens, &["create unique"]);
            if !(is_unique_index || matches!(part.role, Role::Ddl(_, Object::Table))) {
                continue;
            }
            let text = part.sql.text(self.dialect);
            let mut statement = match parse(&text, self.dialect) {
                Ok(sql) => sql.statement,
                Err(_) if find(&tokens, "alter") == Some(0) && has_any(&tokens, WITHOUT_EFFECT) => continue,
                Err(error) => {
                    gaps.push((part, SqlError::new(ErrorKind::Invalid, error.to_string())));
                    let Ok(outline) = parse_table_outline(&text, self.dialect) else { continue };
                    Statement::CreateTable(outline)
                }
            };
            match &mut statement {
                Statement::AlterTable { table, change: TableChange::AddConstraint(Constraint::ForeignKey(key)) } => {
                    foreign_keys.entry(table.clone()).or_default().push(key.clone());
                    continue;
                }
                Statement::CreateTable(table) if model.table(&table.name).is_some() && part.sql.is_conditional => {
                    continue;
                }
                Statement::CreateTable(table) => {
                    foreign_keys.insert(table.name.clone(), std::mem::take(&mut table.foreign_keys));
                    names.push(table.name.clone());
                }
                Statement::AlterTable { table, change: TableChange::Rename(name) } => {
                    let keys = foreign_keys.remove(table).unwrap_or_default();
                    foreign_keys.insert(name.clone(), keys);
                    foreign_keys
                        .values_mut()
                        .flatten()
                        .filter(|it| it.parent == *table)
                        .for_each(|it| it.parent = name.clone());
                    names.push(name.clone());
                }
                _ => {}
            }
            let is_drop = matches!(statement, Statement::DropTable(_));
            gaps.extend(on_model(&mut model, statement).err().filter(|_| !is_drop).map(|error| (part, error)));
        }
        let whole = |name: &Name| {
            let foreign_keys = foreign_keys.get(name).cloned().unwrap_or_default();
            Some(TableDef { foreign_keys, ..model.table(name)?.clone() })
        };
        Ok(Reading { tables: names.iter().filter_map(whole).collect(), gaps })
    }
}

//! External tables, the map from them to the views that depend on them, and the functions that show it.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::{Access, ExternalName, Inspection, Outside, Query};
use mvcheck_sql::{ErrorKind, Field, Name};
use serde_json::{Value as Json, json};

use crate::catalog::Table;
use crate::database::Database;
use crate::ddl::check_distinct;
use crate::store::Stamp;
use crate::{Mutant, Result};

const DATABASE_ID: Stamp = 1;

pub struct ExternalTable {
    pub created_at: Stamp,
    pub fields: Vec<Field>,
}

/// The ids of the views that depend on each external table. It is volatile: a restart replays it from the catalog.
#[derive(Default)]
pub struct Dependencies(BTreeMap<ExternalName, BTreeSet<Stamp>>);

impl Dependencies {
    pub fn add(&mut self, view: Stamp, tables: Vec<ExternalName>) {
        for table in tables {
            self.0.entry(table).or_default().insert(view);
        }
    }

    /// Written by hand, since the keys sort part by part and not as texts.
    fn to_json(&self) -> String {
        let entry = |(table, views): (&ExternalName, &BTreeSet<Stamp>)| {
            let views: Json = views.iter().map(|id| json!({"dbId": DATABASE_ID, "id": id})).collect();
            format!("{}:{views}", json!(table.key()))
        };
        format!("{{{}}}", self.0.iter().map(entry).collect::<Vec<_>>().join(","))
    }
}

fn is_in_own_from(query: &Query, table: &ExternalName) -> bool {
    let sources = query.first_select().sources();
    let mut accesses = sources.iter().filter_map(|source| source.table()?.access.as_ref());
    accesses.any(|access| matches!(access, Access::External(name) if name == table))
}

impl Database {
    pub fn change_outside(&mut self, change: &Outside) -> Result<()> {
        match change {
            Outside::Create { name, .. } if self.catalog.external.contains_key(name) => {
                return ErrorKind::AlreadyExists.fail(format!("{name} already exists"));
            }
            Outside::Create { name, fields } => {
                check_distinct("column", fields.iter().map(|field| &field.name))?;
                let table = ExternalTable { created_at: self.store.next_stamp(), fields: fields.clone() };
                self.catalog.external.insert(name.clone(), table);
            }
            Outside::Drop(name) => {
                self.catalog.external_table(name)?;
                self.catalog.external.remove(name);
            }
        }
        self.forget_plans();
        Ok(())
    }

    pub fn remove_dependencies(&mut self, view: Stamp) {
        let leaks = self.has(Mutant::DependencyLeaked);
        self.dependencies.0.retain(|name, views| {
            let is_original = || self.catalog.external.get(name).is_some_and(|table| table.created_at < view);
            if !leaks || is_original() {
                views.remove(&view);
            }
            !views.is_empty()
        });
    }

    pub fn replay_dependencies(&mut self) {
        self.dependencies = Dependencies::default();
        for (table, view) in self.catalog.views() {
            let mut tables = view.def.query.external_tables();
            if self.has(Mutant::DependencyLostAtRestart) {
                tables.retain(|name| is_in_own_from(&view.def.query, name));
            }
            self.dependencies.add(table.id, tables);
        }
    }

    pub fn inspect(&self, inspection: &Inspection) -> Result<String> {
        let related = |view: &Table| json!({"id": view.id, "name": view.name().as_str()});
        let json: Json = match inspection {
            Inspection::Relationships => return Ok(self.dependencies.to_json()),
            Inspection::Related(name) => {
                self.catalog.table(name)?;
                self.catalog.readers(name).map(|(view, _)| related(view)).collect()
            }
            Inspection::RelatedToExternal(name) => {
                self.catalog.external_table(name)?;
                let ids = self.dependencies.0.get(name).into_iter().flatten();
                ids.filter_map(|id| self.catalog.by_id(*id)).map(related).collect()
            }
            Inspection::Meta(name) => {
                let (view, _) = self.catalog.view(name)?;
                json!({"dbId": DATABASE_ID, "id": view.id, "name": view.name().as_str()})
            }
            Inspection::RefreshInfo(name) => {
                let (view, _) = self.catalog.view(name)?;
                json!({"baseTables": self.base_tables(name)?, "mvName": view.name().as_str()})
            }
            Inspection::Plan(name) => {
                let scans = self.base_tables(name)?.into_iter().map(|table| format!("SCAN {table}"));
                return Ok(scans.collect::<Vec<_>>().join(", "));
            }
        };
        Ok(json.to_string())
    }

    fn base_tables(&self, view: &Name) -> Result<Vec<String>> {
        let (_, view) = self.catalog.view(view)?;
        let external = view.def.query.external_tables();
        Ok(view.reads.iter().map(Name::to_string).chain(external.iter().map(ExternalName::key)).collect())
    }
}

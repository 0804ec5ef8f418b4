//! StarRocks's map from external tables to the views that depend on them, and the functions that show it.

use mvcheck_sql::ast::Maintenance;
use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::Name;
use mvcheck_sql::ast::{Access, ExternalName, Inspection, Query};
use serde_json::{Value as Json, json};

use crate::catalog::{StoredCatalog, StoredTable};
use crate::mutant::Planted;
use crate::store::Stamp;
use crate::{Mutant, Result};

const DATABASE_ID: Stamp = 1;

/// The ids of the views that depend on each external table. It is volatile: a restart replays it from the catalog.
#[derive(Default)]
pub struct DependencyMap(BTreeMap<ExternalName, BTreeSet<Stamp>>);

impl DependencyMap {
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

    pub fn remove(&mut self, catalog: &StoredCatalog, planted: Planted, view: Stamp) {
        let leaks = planted.has(Mutant::DependencyLeaked);
        self.0.retain(|name, views| {
            let is_original = || catalog.external.get(name).is_ok_and(|table| table.created_at < view);
            if !leaks || is_original() {
                views.remove(&view);
            }
            !views.is_empty()
        });
    }

    pub fn replay(&mut self, catalog: &StoredCatalog, planted: Planted) {
        self.0.clear();
        for (table, view) in catalog.views() {
            let mut tables = view.def.query.external_tables();
            if planted.has(Mutant::DependencyLostAtRestart) {
                tables.retain(|name| is_in_own_from(&view.def.query, name));
            }
            self.add(table.id, tables);
        }
    }

    pub fn inspect(&self, catalog: &StoredCatalog, inspection: &Inspection) -> Result<String> {
        let related = |view: &StoredTable| json!({"id": view.id, "name": view.name().as_str()});
        let json: Json = match inspection {
            Inspection::Relationships => return Ok(self.to_json()),
            Inspection::Related(name) => {
                catalog.table(name)?;
                let asynchronous =
                    catalog.readers(name).filter(|(_, view)| view.maintenance != Maintenance::Projection);
                asynchronous.map(|(view, _)| related(view)).collect()
            }
            Inspection::RelatedToExternal(name) => {
                catalog.external.get(name)?;
                let ids = self.0.get(name).into_iter().flatten();
                ids.filter_map(|id| catalog.tables.by_id(*id)).map(related).collect()
            }
            Inspection::Meta(name) => {
                let (view, _) = catalog.view(name)?;
                json!({"dbId": DATABASE_ID, "id": view.id, "name": view.name().as_str()})
            }
            Inspection::RefreshInfo(name) => {
                let (view, _) = catalog.view(name)?;
                json!({"baseTables": base_tables(catalog, name)?, "mvName": view.name().as_str()})
            }
            Inspection::Plan(name) => {
                let scans = base_tables(catalog, name)?.into_iter().map(|table| format!("SCAN {table}"));
                return Ok(scans.collect::<Vec<_>>().join(", "));
            }
        };
        Ok(json.to_string())
    }
}

fn base_tables(catalog: &StoredCatalog, view: &Name) -> Result<Vec<String>> {
    let (_, view) = catalog.view(view)?;
    let external = view.def.query.external_tables();
    Ok(view.reads.iter().map(Name::to_string).chain(external.iter().map(ExternalName::key)).collect())
}

fn is_in_own_from(query: &Query, table: &ExternalName) -> bool {
    let sources = query.first_select().sources();
    let mut accesses = sources.iter().filter_map(|source| source.table()?.access.as_ref());
    accesses.any(|access| matches!(access, Access::External(name) if name == table))
}

//! The map from each external table to the views that depend on it.
//!
//! The model keeps no map. It derives one from the live views whenever it is asked, which is `deps.lifecycle` and
//! `deps.replay` in one.

use mvcheck_sql::ast::Maintenance;
use std::collections::BTreeMap;

use imbl::OrdMap;
use itertools::Itertools;
use mvcheck_sql::ast::{ExternalName, Inspection, TableRef};
use mvcheck_sql::{Catalog, ErrorKind};
use serde_json::Value as Json;

use crate::halt::{Modelled, unmodelled};
use crate::model::{CommitPoint, Model, View};
use crate::rule::Rule;

/// What the judge has learnt from reads of the map.
#[derive(Clone, Default)]
pub(crate) struct Dependencies {
    /// The id that the engine has been seen to give each view, live or dropped, by when the view was made.
    pub view_ids: OrdMap<CommitPoint, u64>,
    pub database_id: Option<u64>,
    /// Whether the engine has restarted since the map was last read and was correct.
    pub restarted: bool,
}

impl View {
    /// The server's own relations by name, then the external tables' keys.
    fn dependencies(&self) -> Vec<String> {
        let own = self.columns_used.keys().map(ToString::to_string);
        own.chain(self.external_tables().iter().map(ExternalName::key)).collect()
    }
}

impl Model {
    /// `deps.lifecycle` and `deps.case`: only tables that some view depends on, in the order of their names.
    pub fn dependency_map(&self) -> BTreeMap<ExternalName, Vec<&View>> {
        let mut map: BTreeMap<ExternalName, Vec<&View>> = BTreeMap::new();
        for view in self.views_oldest_first() {
            for it in view.external_tables() {
                map.entry(it).or_default().push(view);
            }
        }
        map
    }

    /// `deps.related`: the views that an inspection reports, oldest first, or why it fails.
    pub fn inspected(&self, inspection: &Inspection) -> Modelled<Vec<&View>> {
        let missing = |what| Rule::DepsRelated.forbids(ErrorKind::NoSuchObject, what);
        match inspection {
            Inspection::Relationships => {
                Ok(self.views_oldest_first().filter(|it| !it.external_tables().is_empty()).collect())
            }
            Inspection::Related(name) if self.tables.contains_key(name) || self.views.contains_key(name) => {
                let is_asynchronous = |view: &&View| view.maintenance != Maintenance::Projection;
                let related = self.views_oldest_first().filter(|it| it.columns_used.contains_key(name));
                let related: Vec<&View> = related.filter(is_asynchronous).collect();
                // The link is kept on the table, and a new table gets it only once the server has activated the view.
                if !self.simulated && related.iter().any(|view| view.needs_full_refresh) {
                    return unmodelled(format!("{name} may have been made again since its views were refreshed"));
                }
                Ok(related)
            }
            Inspection::Related(name) => {
                let relation = TableRef::new(name.clone());
                if self.fields(&relation).is_some() || self.plain_view(name).is_some() {
                    return unmodelled(format!("{name} is neither a table nor a materialized view"));
                }
                missing(format!("no table {name}"))
            }
            Inspection::RelatedToExternal(name) => match self.external_fields(name) {
                Ok(_) => Ok(self.views_over(name).collect()),
                Err(_) => missing(format!("no table {name}")),
            },
            Inspection::Meta(name) | Inspection::RefreshInfo(name) | Inspection::Plan(name) => {
                match self.views.get(name) {
                    Some(view) if view.maintenance == Maintenance::Projection => {
                        unmodelled("a synchronous view is inspected")
                    }
                    Some(view) => Ok(vec![view]),
                    None => missing(format!("no materialized view {name}")),
                }
            }
        }
    }

    /// Whether [`Self::inspect`] gives the engine's exact text.
    pub fn knows_text_of(&self, inspection: &Inspection) -> bool {
        let Dependencies { view_ids, database_id, .. } = &self.starrocks.dependencies;
        let has_id = |view: &&View| view_ids.contains_key(&view.created_at);
        let views = self.inspected(inspection).unwrap_or_default();
        self.simulated
            && match inspection {
                Inspection::RefreshInfo(_) | Inspection::Plan(_) => true,
                Inspection::Related(_) | Inspection::RelatedToExternal(_) => views.iter().all(has_id),
                _ => views.iter().all(|view| has_id(view) && database_id.is_some()),
            }
    }

    /// `deps.json`: the text, with made-up ids where the engine's have not been seen.
    pub fn inspect(&self, inspection: &Inspection) -> Modelled<String> {
        let Dependencies { view_ids, database_id, .. } = &self.starrocks.dependencies;
        let unseen_from = view_ids.values().max().map_or(0, |id| id.saturating_add(1));
        let id = |view: &View| {
            view_ids.get(&view.created_at).copied().unwrap_or(unseen_from.saturating_add(view.created_at))
        };
        let ids = |view: &View| format!(r#""dbId":{},"id":{}"#, database_id.unwrap_or(1), id(view));
        let name = |view: &View| Json::from(view.def.name.as_str());
        let each = |show: &dyn Fn(&View) -> String| -> Modelled<String> {
            Ok(self.inspected(inspection)?.into_iter().map(show).join(","))
        };
        match inspection {
            Inspection::Relationships => {
                let entry = |(table, views): (ExternalName, Vec<&View>)| {
                    let views = views.into_iter().map(|view| format!("{{{}}}", ids(view))).join(",");
                    format!("{}:[{views}]", Json::from(table.key()))
                };
                Ok(format!("{{{}}}", self.dependency_map().into_iter().map(entry).join(",")))
            }
            Inspection::Related(_) | Inspection::RelatedToExternal(_) => {
                let views = each(&|view| format!(r#"{{"id":{},"name":{}}}"#, id(view), name(view)))?;
                Ok(format!("[{views}]"))
            }
            Inspection::Meta(_) => each(&|view| format!(r#"{{{},"name":{}}}"#, ids(view), name(view))),
            Inspection::RefreshInfo(_) => each(&|view| {
                let tables = Json::from(view.dependencies());
                format!(r#"{{"baseTables":{tables},"mvName":{}}}"#, name(view))
            }),
            Inspection::Plan(_) => each(&|view| view.dependencies().iter().map(|it| format!("SCAN {it}")).join(", ")),
        }
    }
}

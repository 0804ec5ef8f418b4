//! Makes each view's comparison: which copies mvcheck must keep, and which rows the view should have added.

use std::collections::BTreeSet;

use itertools::Itertools;
use mvcheck_sql::{EngineError, KeptView};

use super::catalog::{COPIES, Id, ListedTable, Projection, SystemTables, ask, quoted};
use super::lexicon::as_relation;
use super::query::{Shape, aggregates_of, is_definite, over_table, reading_from};
use super::target::{Feed, Merging, TargetTable, ViewComparison};
use crate::database::Database;

const WITHOUT_PROJECTIONS: &str = " SETTINGS optimize_use_projections = 0";

/// The database in which a script runs with projections off.
pub(crate) const MIRROR: &str = "mvcheck_copies_plain";

pub(crate) struct Comparisons<'a> {
    pub catalog: &'a SystemTables,
    /// The tables that get no rows once a source has any.
    pub frozen: &'a BTreeSet<Id>,
    /// It tells these copies from those that were begun earlier.
    pub generation: usize,
}

impl SystemTables {
    pub fn beside_mirror(&self, table: &Id) -> KeptView {
        let rows = |table: &Id| format!("SELECT * FROM {table}{WITHOUT_PROJECTIONS}");
        KeptView {
            relation: as_relation(&self.name_of(table)),
            query: rows(&Id { database: MIRROR.into(), name: table.name.clone() }),
            read: Some(rows(table)),
            suspicion: Some("the same writes leave other rows with projections off".into()),
            refresh: None,
        }
    }
}

impl Comparisons<'_> {
    /// The inner error is why the view cannot be checked.
    pub fn of_view(
        &self,
        view: &ListedTable,
        engine: &mut Database,
    ) -> Result<Result<ViewComparison, String>, EngineError> {
        let catalog = self.catalog;
        let Some(table) = catalog.target_of(view) else { return Ok(Err("its target table is not there".into())) };
        let merging = match table.engine.as_str() {
            "MergeTree" | "Memory" | "Null" | "Log" | "TinyLog" | "StripeLog" => Merging::None,
            "SummingMergeTree" => Merging::Summing,
            "AggregatingMergeTree" => Merging::Aggregating,
            "ReplacingMergeTree" => Merging::Replacing,
            other => return Ok(Err(format!("mvcheck does not know what a {other} table should hold"))),
        };
        let relation = as_relation(&catalog.name_of(&view.id));
        let mut comparison = ViewComparison {
            set_up: Vec::new(),
            view: KeptView { relation, ..KeptView::default() },
            remarks: Vec::new(),
        };
        let mut feeds = Vec::new();
        for feeder in catalog.views().filter(|it| catalog.target_of(it).is_some_and(|it| it.id == table.id)) {
            let types = match ask(engine, format!("DESCRIBE ({})", feeder.query))? {
                Ok(rows) => rows.into_iter().filter_map(|row| row.into_iter().next_tuple()).collect(),
                Err(error) => return Ok(Err(format!("the query of {} fails: {error}", feeder.id.name))),
            };
            let shape = Shape::of(&feeder.query, &catalog.aggregates);
            let query = self.recomputation(feeder, &shape, &mut comparison);
            feeds.push(Feed { shape, types, is_refreshed: feeder.is_refreshable(), query });
        }
        let stored = catalog.stored_in(view);
        let from = if table.engine == "Null" { self.copy_of(table, &mut comparison) } else { stored.clone() };
        let target = TargetTable { table, name: &stored.name, merging, feeds, aggregates: &catalog.aggregates };
        let mut comparison = target.compare(&from, &view.id.name, comparison);
        if let (Ok(ViewComparison { view, .. }), [_, ..]) = (&mut comparison, &catalog.projections[..]) {
            view.query += WITHOUT_PROJECTIONS;
        }
        Ok(comparison)
    }

    pub fn of_projection(&self, projection: &Projection) -> Result<ViewComparison, String> {
        if let Some(it) = aggregates_of(&projection.query, &self.catalog.aggregates).iter().find(|it| !is_definite(it))
        {
            return Err(format!("its {it} depends on the order of the rows"));
        }
        let query = over_table(&projection.query, &projection.table);
        let name = projection.name.replace('\\', "\\\\").replace('\'', "''");
        let view = KeptView {
            relation: as_relation(&self.catalog.name_of_projection(projection)),
            read: Some(format!(
                "{query} SETTINGS preferred_optimize_projection_name = '{name}', force_optimize_projection_name = '{name}'"
            )),
            query: query + WITHOUT_PROJECTIONS,
            ..KeptView::default()
        };
        Ok(ViewComparison { set_up: Vec::new(), view, remarks: Vec::new() })
    }

    fn recomputation(&self, view: &ListedTable, shape: &Shape, comparison: &mut ViewComparison) -> String {
        let ListedTable { id, query, .. } = view;
        let blocks = self.copy_id(&Id { name: format!("{}_blocks", id.name), ..id.clone() }, comparison);
        let Some(source) = self.catalog.source_of(view) else {
            let mut refresh = Vec::from_iter(comparison.view.refresh.take());
            refresh.extend([format!("SYSTEM REFRESH VIEW {id}"), format!("SYSTEM WAIT VIEW {id}")]);
            if view.appends() {
                comparison.set_up.push(format!("CREATE TABLE IF NOT EXISTS {blocks} ENGINE = Memory EMPTY AS {query}"));
                refresh.push(format!("INSERT INTO {blocks} {query}"));
            }
            comparison.view.refresh = Some(refresh.join("; "));
            return if view.appends() { format!("SELECT * FROM {blocks}") } else { query.clone() };
        };
        let (own, others): (Vec<&ListedTable>, Vec<_>) =
            self.catalog.read_by(query).into_iter().partition(|it| it.id == source.id);
        let unseen = others.iter().map(|it| &it.id.name).unique().join(", ");
        if !others.is_empty() {
            let remark = format!("as ClickHouse documents, inserts into {unseen} do not reach the view");
            comparison.remarks.push(remark);
        }
        if shape.is_by_block || (own.len() > 1 && shape.joins) || others.iter().any(|it| !self.frozen.contains(&it.id))
        {
            let remark = "as ClickHouse documents, the query sees one insert at a time, so only the merging of its rows is checked";
            comparison.remarks.push(remark.into());
            comparison
                .set_up
                .push(format!("CREATE MATERIALIZED VIEW IF NOT EXISTS {blocks} ENGINE = Memory AS {query}"));
            return format!("SELECT * FROM {blocks}");
        }
        reading_from(query, &source.id, &quoted(&self.copy_of(source, comparison).database))
    }

    fn copy_id(&self, id: &Id, comparison: &mut ViewComparison) -> Id {
        let database = format!("{COPIES}{}_{}", self.generation, id.database);
        comparison.set_up.push(format!("CREATE DATABASE IF NOT EXISTS {}", quoted(&database)));
        Id { database, name: id.name.clone() }
    }

    /// Every row that is inserted from now on.
    fn copy_of(&self, table: &ListedTable, comparison: &mut ViewComparison) -> Id {
        let copy = self.copy_id(&table.id, comparison);
        let columns =
            table.columns.iter().filter(|it| it.default_kind != "EPHEMERAL").map(|it| quoted(&it.name)).join(", ");
        let mut rows = format!("SELECT {columns} FROM {}", table.id);
        if table.is_view() {
            rows.clone_from(&table.query);
            let name = &table.id.name;
            comparison.view.suspicion =
                Some(format!("it reads the view {name}, whose rows are inserted into another table"));
        }
        let engine = "ENGINE = MergeTree ORDER BY tuple()";
        comparison.set_up.push(format!("CREATE MATERIALIZED VIEW IF NOT EXISTS {copy} {engine} AS {rows}"));
        copy
    }
}

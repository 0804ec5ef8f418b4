//! The two queries that must agree for a view: one over its target, and one over the rows that were inserted.
//!
//! Both merge their rows in the same way. They group by the columns that the view means to keep apart, and combine each
//! of the others as the target's engine or the column's type says.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use mvcheck_sql::tokens::{Cursor, Token, names, split_at_commas, tokenize};
use mvcheck_sql::{Dialect, EngineError, KeptView};

use super::catalog::{COPIES, Catalog, Column, Id, LEXICON, Projection, Table, ask, quoted};
use super::columns::{is_number, parameters_of};
use super::query::{Output, Shape, aggregate_in, aggregates_of, is_definite, over_table, reading_from};
use crate::database::Database;

const WITHOUT_PROJECTIONS: &str = " SETTINGS optimize_use_projections = 0";

/// The database in which a script runs with projections off.
pub(crate) const MIRROR: &str = "mvcheck_copies_plain";

pub(crate) struct Comparison {
    /// What makes mvcheck's copies. Running a statement twice does no harm.
    pub set_up: Vec<String>,
    pub view: KeptView,
    /// What ClickHouse documents for such a view, and what is not compared.
    pub remarks: Vec<String>,
}

pub(crate) struct Comparisons<'a> {
    pub catalog: &'a Catalog,
    /// The tables that get no rows once a source has any.
    pub frozen: &'a BTreeSet<Id>,
    /// It tells these copies from those that were begun earlier.
    pub generation: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Merging {
    /// Every row stays.
    None,
    Summing,
    Aggregating,
    Replacing,
}

enum Role {
    Dimension,
    /// With the expression that combines its values.
    Measure(String),
    Skipped,
}

/// One view of a target.
struct Feed {
    shape: Shape,
    /// The type of each output.
    types: BTreeMap<String, String>,
    /// Its rows come whole, from a refresh.
    is_refreshed: bool,
    /// Gives the rows that it should have added.
    query: String,
}

struct Target<'a> {
    table: &'a Table,
    name: &'a str,
    merging: Merging,
    feeds: Vec<Feed>,
    aggregates: &'a BTreeSet<String>,
}

impl Catalog {
    pub fn beside_mirror(&self, table: &Id) -> KeptView {
        let rows = |table: &Id| format!("SELECT * FROM {table}{WITHOUT_PROJECTIONS}");
        KeptView {
            relation: Dialect::Postgres.print(&self.name_of(table)),
            query: rows(&Id { database: MIRROR.into(), name: table.name.clone() }),
            read: Some(rows(table)),
            suspicion: Some("the same writes leave other rows with projections off".into()),
            refresh: None,
        }
    }
}

impl Comparisons<'_> {
    /// The inner error is why the view cannot be checked.
    pub fn of_view(&self, view: &Table, engine: &mut Database) -> Result<Result<Comparison, String>, EngineError> {
        let catalog = self.catalog;
        let Some(table) = catalog.target_of(view) else { return Ok(Err("its target table is not there".into())) };
        let merging = match table.engine.as_str() {
            "MergeTree" | "Memory" | "Null" | "Log" | "TinyLog" | "StripeLog" => Merging::None,
            "SummingMergeTree" => Merging::Summing,
            "AggregatingMergeTree" => Merging::Aggregating,
            "ReplacingMergeTree" => Merging::Replacing,
            other => return Ok(Err(format!("mvcheck does not know what a {other} table should hold"))),
        };
        let relation = Dialect::Postgres.print(&catalog.name_of(&view.id));
        let mut comparison =
            Comparison { set_up: Vec::new(), view: KeptView { relation, ..KeptView::default() }, remarks: Vec::new() };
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
        let target = Target { table, name: &stored.name, merging, feeds, aggregates: &catalog.aggregates };
        let mut comparison = target.compare(&from, &view.id.name, comparison);
        if let (Ok(Comparison { view, .. }), [_, ..]) = (&mut comparison, &catalog.projections[..]) {
            view.query += WITHOUT_PROJECTIONS;
        }
        Ok(comparison)
    }

    pub fn of_projection(&self, projection: &Projection) -> Result<Comparison, String> {
        if let Some(it) = aggregates_of(&projection.query, &self.catalog.aggregates).iter().find(|it| !is_definite(it))
        {
            return Err(format!("its {it} depends on the order of the rows"));
        }
        let query = over_table(&projection.query, &projection.table);
        let name = projection.name.replace('\\', "\\\\").replace('\'', "''");
        let view = KeptView {
            relation: Dialect::Postgres.print(&self.catalog.name_of_projection(projection)),
            read: Some(format!(
                "{query} SETTINGS preferred_optimize_projection_name = '{name}', force_optimize_projection_name = '{name}'"
            )),
            query: query + WITHOUT_PROJECTIONS,
            ..KeptView::default()
        };
        Ok(Comparison { set_up: Vec::new(), view, remarks: Vec::new() })
    }

    fn recomputation(&self, view: &Table, shape: &Shape, comparison: &mut Comparison) -> String {
        let Table { id, query, .. } = view;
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
        let (own, others): (Vec<&Table>, Vec<_>) =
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

    fn copy_id(&self, id: &Id, comparison: &mut Comparison) -> Id {
        let database = format!("{COPIES}{}_{}", self.generation, id.database);
        comparison.set_up.push(format!("CREATE DATABASE IF NOT EXISTS {}", quoted(&database)));
        Id { database, name: id.name.clone() }
    }

    /// Every row that is inserted from now on.
    fn copy_of(&self, table: &Table, comparison: &mut Comparison) -> Id {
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

impl Target<'_> {
    fn compare(&self, from: &Id, view: &str, mut comparison: Comparison) -> Result<Comparison, String> {
        let is_given = |column: &&Column| match column.default_kind.as_str() {
            "" => self.feeds.iter().any(|feed| feed.types.contains_key(&column.name)),
            kind => kind == "DEFAULT" && self.feeds.iter().all(|feed| feed.types.contains_key(&column.name)),
        };
        let (mut dimensions, mut measures, mut compared, mut skipped) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut suspicions = Vec::from_iter(comparison.view.suspicion.take());
        for column in self.table.columns.iter().filter(is_given) {
            let name = quoted(&column.name);
            let role = self.role(column);
            suspicions.extend(self.suspicion(column, &role));
            match role {
                // Such values cannot be grouped by.
                Role::Dimension if ["JSON", "Dynamic", "Variant"].iter().any(|it| column.ty.contains(it)) => {
                    dimensions.push(format!("toString({name})"))
                }
                Role::Dimension => dimensions.push(name),
                Role::Measure(combined) => measures.push(combined),
                Role::Skipped => {
                    skipped.push(column.name.as_str());
                    continue;
                }
            }
            compared.push(column);
        }
        if compared.is_empty() {
            return Err("each of its columns depends on the clock or on the order of the rows".into());
        } else if !skipped.is_empty() {
            let skipped = skipped.join(", ");
            comparison
                .remarks
                .push(format!("not compared, since the order of rows or the clock may decide them: {skipped}"));
        }
        suspicions.extend(
            self.feeds.iter().any(|it| it.shape.has_having).then(|| "its HAVING sees one insert at a time".into()),
        );
        if self.merging == Merging::None && !self.is_grouped() {
            measures.push("count()".into());
        }

        let outputs = dimensions.iter().chain(&measures).join(", ");
        let mut merged =
            if dimensions.is_empty() { String::new() } else { format!(" GROUP BY {}", dimensions.join(", ")) };
        // A merge drops a row whose sums are all 0.
        let sums = compared
            .iter()
            .filter(|it| self.is_summed(it))
            .map(|it| format!("sum({}) != 0", quoted(&it.name)))
            .join(" OR ");
        if !sums.is_empty() && !self.table.columns.iter().any(|it| it.ty.contains("AggregateFunction")) {
            merged += &format!(" HAVING {sums}");
        }
        let fed = self.feeds.iter().map(|feed| self.as_stored(feed, &compared)).join(" UNION ALL ");
        let last = if self.merging == Merging::Replacing { " FINAL" } else { "" };
        comparison.view.read = Some(format!("SELECT {outputs} FROM {from} AS {}{last}{merged}", quoted(view)));
        comparison.view.query = format!("SELECT {outputs} FROM ({fed}){merged}");
        comparison.view.suspicion = (!suspicions.is_empty()).then(|| suspicions.join("; "));
        comparison.set_up = comparison.set_up.into_iter().unique().collect();
        Ok(comparison)
    }

    /// The feed's rows in the target's types. A sum keeps its own, so that a column that is too narrow shows.
    fn as_stored(&self, feed: &Feed, columns: &[&Column]) -> String {
        let value = |column: &&Column| {
            let (name, ty) = (quoted(&column.name), column.ty.replace('\\', "\\\\").replace('\'', "''"));
            match feed.types.get(&column.name) {
                None => format!("defaultValueOfTypeName('{ty}') AS {name}"),
                Some(own) if *own == column.ty || (self.is_summed(column) && self.feeds.len() == 1) => name,
                Some(own) if own.contains("Nullable") && !ty.contains("Nullable") && !ty.contains("Aggregate") => {
                    format!("accurateCastOrDefault({name}, '{ty}') AS {name}")
                }
                Some(_) => format!("CAST({name}, '{ty}') AS {name}"),
            }
        };
        let values: Vec<String> = columns.iter().map(value).collect();
        match self.feeds.len() == 1 && values.iter().all(|it| !it.contains(" AS ")) {
            true => feed.query.clone(),
            false => format!("SELECT {} FROM ({})", values.join(", "), feed.query),
        }
    }

    fn is_grouped(&self) -> bool {
        self.feeds.iter().any(|feed| feed.shape.is_grouped)
    }

    /// Of what the feeds give the column, that which asks the most of a merge.
    fn output(&self, column: &Column) -> &Output {
        let outputs = self.feeds.iter().map(|feed| feed.shape.outputs.get(&column.name).unwrap_or(&Output::Scalar));
        let rank = |it: &&Output| {
            [
                matches!(it, Output::Volatile),
                matches!(it, Output::Computed | Output::Aggregate(_)),
                matches!(it, Output::Scalar),
            ]
        };
        outputs.max_by_key(rank).unwrap_or(&Output::Scalar)
    }

    fn is_summed(&self, column: &Column) -> bool {
        let listed = self.table.engine_parameters();
        self.merging == Merging::Summing
            && is_number(&column.ty)
            && !column.is_in_key
            && (listed.is_empty() || listed.contains(&column.name))
    }

    /// Rather than only some expression of it.
    fn is_sorted_by(&self, column: &Column) -> bool {
        let tokens = tokenize(&self.table.sorting_key, LEXICON).0;
        split_at_commas(&tokens).any(|key| key.len() == 1 && names(key).any(|it| it.as_str() == column.name))
    }

    fn role(&self, column: &Column) -> Role {
        let name = quoted(&column.name);
        let combined = |function: &str| match column.ty.contains("Float32") && is_number(&column.ty) {
            true => Role::Measure(format!("toFloat32({function}({name}))")),
            false => Role::Measure(format!("{function}({name})")),
        };
        let is_replaced = self.feeds.iter().all(|feed| feed.is_refreshed);
        match (self.output(column), self.merging) {
            (Output::Volatile, _) => Role::Skipped,
            _ if let Some(role) = self.role_of_state(column) => role,
            // A nested table whose name ends so is summed by its keys.
            (_, Merging::Summing) if column.name.contains("Map.") => Role::Skipped,
            (Output::Aggregate(it), _) if !is_definite(it) => Role::Skipped,
            (Output::Scalar, _) if self.is_summed(column) && self.is_grouped() => Role::Dimension,
            _ if self.is_summed(column) => combined("sum"),
            (Output::Aggregate(_) | Output::Computed, Merging::None) if is_replaced => Role::Dimension,
            (Output::Aggregate(it), Merging::Replacing)
                if it == "max" && self.table.engine_parameters().first() != Some(&column.name) =>
            {
                Role::Skipped
            }
            (Output::Aggregate(it), _) if ["min", "max"].contains(&&**it) => combined(it),
            (Output::Aggregate(it), _) if ["sum", "count"].contains(&&**it) && is_number(&column.ty) => combined("sum"),
            (Output::Aggregate(_) | Output::Computed, _) => Role::Skipped,
            (_, Merging::None) => Role::Dimension,
            (_, Merging::Summing | Merging::Aggregating) if self.is_grouped() => Role::Dimension,
            _ if self.is_sorted_by(column) => Role::Dimension,
            _ if self.table.engine_parameters().first() == Some(&column.name) && self.merging == Merging::Replacing => {
                combined("max")
            }
            _ => Role::Skipped,
        }
    }

    /// `None` unless the column's type names the aggregate that merges it.
    fn role_of_state(&self, column: &Column) -> Option<Role> {
        let simple = parameters_of("SimpleAggregateFunction", &column.ty);
        let parameters = simple.or(parameters_of("AggregateFunction", &column.ty))?;
        let tokens = tokenize(parameters, LEXICON).0;
        // The version of its state may come first.
        let call =
            split_at_commas(&tokens).find(|it| matches!(it.first().map(|it| &it.token), Some(Token::Word(_))))?;
        let mut cursor = Cursor::new(parameters);
        let (function, levels) = (cursor.text_of(&call[..1])?, cursor.text_of(&call[1..]).unwrap_or_default());
        let merge = if simple.is_some() { "" } else { "Merge" };
        let merged = format!("{function}{merge}{levels}({})", quoted(&column.name));
        Some(match aggregate_in(function, self.aggregates).filter(|it| is_definite(it)).as_deref() {
            None => Role::Skipped,
            Some("groupuniqarray") if levels.is_empty() => Role::Measure(format!("arraySort({merged})")),
            Some("groupuniqarray") => Role::Skipped,
            Some(_) => Role::Measure(merged),
        })
    }

    /// What in the column's definition would explain wrong rows.
    fn suspicion(&self, column: &Column, role: &Role) -> Option<String> {
        let (table, name) = (self.name, &column.name);
        let kept_by = parameters_of("SimpleAggregateFunction", &column.ty).and_then(|it| it.split(',').next());
        let what = match self.output(column) {
            Output::Aggregate(it) => it.as_str(),
            Output::Computed => "result",
            Output::Scalar
                if matches!(role, Role::Dimension)
                    && self.merging != Merging::None
                    && !self.is_sorted_by(column)
                    && !column.is_in_key =>
            {
                return Some(format!("the sort key of {table} lacks {name}, so a merge folds rows that differ in it"));
            }
            _ => return None,
        };
        let adds_up = self.is_summed(column) || kept_by == Some("sum");
        match role {
            Role::Measure(_) if adds_up && !["sum", "count"].contains(&what) => {
                Some(format!("{name} adds up the {what} of each insert"))
            }
            Role::Measure(_) if adds_up && ["Int8", "Int16"].iter().any(|it| column.ty.contains(it)) => {
                Some(format!("{name} is summed as a {}, which soon wraps around", column.ty))
            }
            Role::Measure(_)
                if !adds_up
                    && self.merging != Merging::None
                    && !column.ty.contains("AggregateFunction")
                    && !column.is_in_key =>
            {
                let is_version = self.merging == Merging::Replacing && what == "max";
                (!is_version).then(|| format!("a merge keeps the {what} of only one insert in {name}"))
            }
            _ => None,
        }
    }
}

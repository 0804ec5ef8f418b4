//! Queries over the model: what the names stand for, and the ways in which that may be uncertain.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::ast::{Item, Maintenance, Query, Select, TableDef, TableRef, TypeDef};
use mvcheck_sql::oceanbase::{LOG_CATALOG, log_catalog_fields, logged_table};
use mvcheck_sql::{Catalog, Connection, Field, Name, SqlError};

use super::tables::table::rows_of;
use super::{CommitPoint, Model, Version};
use crate::eval::{Answer, Evaluator};
use crate::halt::{Halt, Modelled, unmodelled};

/// Past this many states of what it reads, a query goes unjudged.
const CHOICES_MAX: usize = 256;

/// One state of everything uncertain that a query reads.
#[derive(Clone, Default)]
pub(crate) struct Choice {
    pub versions: BTreeMap<Name, Arc<Version>>,
    /// How far each table's log has been purged.
    pub purged: BTreeMap<Name, CommitPoint>,
}

impl Catalog for Model {
    fn fields(&self, table: &TableRef) -> Option<Vec<Field>> {
        let name = &table.name;
        (self.tables.get(name).map(|table| table.def.fields()))
            .or_else(|| self.views.get(name).map(|view| view.fields.to_vec()))
            .or_else(|| self.stream_fields(name))
            .or_else(|| self.log_fields(&logged_table(name)?))
            .or_else(|| name.is(LOG_CATALOG).then(log_catalog_fields))
    }

    fn accessed_fields(&self, table: &TableRef) -> Result<Vec<Field>, SqlError> {
        self.source_fields(table).map_err(Halt::into_error)
    }

    fn named_type(&self, name: &Name) -> Option<&TypeDef> {
        self.types.get(name)
    }

    fn plain_view(&self, name: &Name) -> Option<Query> {
        self.plain_views.get(name).map(|query| Query::clone(query))
    }
}

impl Model {
    /// The states that a resolved query's views and logs might be in. The newest version and the fullest log come
    /// first.
    pub fn choices(&self, reader: Connection, query: &Query) -> Modelled<Vec<Choice>> {
        let mut choices = vec![Choice::default()];
        for name in query.tables() {
            if let Some(view) = self.views.get(&name) {
                let versions = if view.maintenance == Maintenance::Projection {
                    return unmodelled("a projection cannot be read by name");
                } else if view.is_real_time_by_window() {
                    self.real_time_versions(view, reader)
                } else if view.is_live() {
                    let is_rebuilt = view.maintenance.needs_no_refresh() && view.is_rebuilt_by(view.maintenance);
                    let versions = self.versions_now(view, Some(reader)).into_iter();
                    versions.map(|version| Arc::new(if is_rebuilt { version.rebuilt() } else { version })).collect_vec()
                } else {
                    let older = self.transaction(reader).and_then(|own| own.views_since_snapshot.get(&name));
                    older
                        .into_iter()
                        .flatten()
                        .chain(view.possible())
                        .unique_by(|it| Arc::as_ptr(it))
                        .cloned()
                        .collect()
                };
                let with = |(mut choice, version): (Choice, _)| {
                    choice.versions.insert(name.clone(), version);
                    choice
                };
                choices = choices.into_iter().cartesian_product(versions.into_iter().rev()).map(with).collect();
            } else if let Some((table, log)) = logged_table(&name).and_then(|it| self.oceanbase.logs.get_key_value(&it))
            {
                let commits = log.changes.iter().map(|(point, _)| *point).dedup();
                let later = commits.filter(|point| log.purged_at_least < *point && *point <= log.purged_at_most);
                let with = |(mut choice, point): (Choice, _)| {
                    choice.purged.insert(table.clone(), point);
                    choice
                };
                let points = [log.purged_at_least].into_iter().chain(later).collect_vec();
                choices = choices.into_iter().cartesian_product(points).map(with).collect();
            }
            if choices.len() > CHOICES_MAX {
                return unmodelled("what the query reads could be in too many states");
            }
        }
        Ok(choices)
    }

    pub fn answer(&self, reader: Connection, query: &Query, choice: &Choice) -> Modelled<Answer> {
        // Read whole, a view keeps the tolerance of its LIMIT.
        if let Some(version) = whole_relation(query).and_then(|name| choice.versions.get(name)) {
            return version.answer();
        }
        Evaluator::new(self.meaning, &|table| self.input(reader, table, choice)).answer(query)
    }

    pub fn input(&self, reader: Connection, table: &TableRef, choice: &Choice) -> Modelled<Answer> {
        let name = &table.name;
        if table.access.is_some() {
            self.source_rows(reader, table)
        } else if let Some(visible) = self.visible_table(Some(reader), name) {
            rows_of(&visible.def, table, visible.rows().map(|(_, row)| row))
        } else if let (Some(version), Some(view)) = (choice.versions.get(name), self.views.get(name)) {
            let answer = version.answer()?;
            if table.partitions.is_empty() {
                return Ok(answer);
            }
            let def =
                TableDef { partitioning: view.def.partitioning.clone(), ..Arc::unwrap_or_clone(self.log_base(name)?) };
            Ok(rows_of(&def, table, answer.rows().iter())?.with_ambiguity(answer.ambiguity_as_input()))
        } else if let Some((logged, purged)) = logged_table(name).and_then(|it| choice.purged.get_key_value(&it)) {
            self.log_rows(reader, logged, *purged, table)
        } else if self.is_stream(name) {
            self.stream_rows(reader, name)
        } else if name.is(LOG_CATALOG) {
            Ok(self.log_catalog())
        } else {
            unmodelled(format!("{name} was made after the transaction's snapshot"))
        }
    }
}

/// The relation that a resolved query reads whole and as it is.
fn whole_relation(query: &Query) -> Option<&Name> {
    whole_source(query).filter(|table| table.access.is_none()).map(|table| &table.name)
}

/// The same for any named source, a binlog included.
pub(crate) fn whole_source(query: &Query) -> Option<&TableRef> {
    let (table, columns) = projection(query)?;
    let source = *query.as_select()?.sources().first()?;
    (query.order_by.is_empty() && columns.into_iter().eq(0..source.fields.len())).then_some(table)
}

/// For a resolved query that picks columns from every row of one relation: the relation, and those columns.
pub(crate) fn plain_projection(query: &Query) -> Option<(&Name, Vec<usize>)> {
    let (table, columns) = projection(query)?;
    table.access.is_none().then_some((&table.name, columns))
}

fn projection(query: &Query) -> Option<(&TableRef, Vec<usize>)> {
    let select @ Select { distinct: false, filter: None, items, .. } = query.as_select()? else {
        return None;
    };
    let [source] = select.sources()[..] else { return None };
    let table =
        source.table().filter(|table| table.partitions.is_empty() && query.limit.is_none() && !query.is_grouped())?;
    let column = |item: &Item| match item {
        Item::Expr { expr, .. } => Some(expr.as_column()?.slot?.column),
        Item::Star(_) => None,
    };
    Some((table, items.iter().map(column).collect::<Option<_>>()?))
}

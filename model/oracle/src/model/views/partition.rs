//! Views by partition: which partitions a refresh covers, and which changes an engine may not notice.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{Expr, PartitionKey, Refresh, RefreshWindow, TableRef};
use mvcheck_sql::profile::StaleWhen;
use mvcheck_sql::{Value, resolve};

use super::view::{Extent, Input, Partitions, View};
use crate::eval::{CellRow, Evaluator, Key, bucket_of, key, moment};
use crate::halt::{Halt, Modelled, unmodelled};
use crate::model::{Model, Table};

impl Model {
    pub(super) fn partitions_named(&self, view: &View, refresh: &Refresh) -> Modelled<Partitions> {
        let is_key = |name| view.def.partitioned_by.iter().any(|key| key.column == name && key.unit.is_none());
        let splits_partition = |part: &Expr| part.as_column().is_some_and(|column| !is_key(column.name.clone()));
        match &refresh.filter {
            Some(filter) if refresh.window.is_whole() && !filter.any(&splits_partition) => {
                let filter = resolve::row_expr(filter, &view.def.name, &view.fields, self, self.meaning);
                filter.map(Partitions::Where).map_err(Halt::Unspecified)
            }
            None if view.def.partition_unit().is_some() => Ok(Partitions::Touching(refresh.window)),
            _ => unmodelled("a refresh names part of a view, and not by the keys of its partitions"),
        }
    }

    pub(super) fn is_among(&self, view: &View, partitions: &Partitions, row: &CellRow) -> bool {
        match partitions {
            Partitions::Where(filter) => {
                let inputs = |_: &TableRef| unmodelled("a refresh's condition reads a table");
                let passes = Evaluator::new(self.meaning, &inputs).scalar(filter, Some(row), None);
                passes.is_ok_and(|cell| cell.truth() == Some(true))
            }
            Partitions::Touching(RefreshWindow { from, to }) => {
                let start_of = |moment| bucket_of(moment, view.def.partition_unit()?);
                let column = view.fields.iter().position(|field| field.name == view.def.partitioned_by[0].column);
                column.and_then(|column| start_of(moment(&row[column].value)?)).is_some_and(|start| {
                    from.is_none_or(|from| start_of(from) <= Some(start)) && to.is_none_or(|to| start < to)
                })
            }
        }
    }

    /// Notes the tables that a refresh has read. Those of earlier ones count while any of their rows may be left.
    pub(super) fn note_refreshed_from(&self, view: &mut View, part: &Extent) {
        if view.stale_when == StaleWhen::Changed {
            return;
        }
        let covers = |row: &CellRow| matches!(part, Extent::Partitions(it) if self.is_among(view, it, row));
        let is_covered = |answer: crate::eval::Answer| answer.rows().iter().all(covers);
        if *part == Extent::Whole || view.versions.iter().all(|it| it.answer().is_ok_and(is_covered)) {
            view.refreshed_from.clear();
        }
        let inputs = self.versions_now(view, None).into_iter().flat_map(|version| version.inputs.into_values());
        view.refreshed_from.extend(inputs.filter_map(|input| match input {
            Input::Table(table) => Some(table),
            Input::View(_) => None,
        }));
    }

    /// Whether the view's tables have changed in a way that its profile says the engine does not notice.
    pub fn has_unnoticed_change(&self, view: &View) -> bool {
        view.refreshed_from.iter().any(|then| match self.tables.get(&then.def.name) {
            Some(now) if now.changed_at == then.changed_at => false,
            Some(now) if view.stale_when == StaleWhen::Missing && now.def == then.def => {
                let partitions: BTreeSet<_> = then.rows().map(|(_, row)| partition_key(then, row)).collect();
                !now.rows().filter(|(_, row)| partitions.contains(&partition_key(now, row))).eq(then.rows())
            }
            _ => true,
        })
    }
}

fn partition_key(table: &Table, row: &CellRow) -> Vec<Key> {
    let part = |by: &PartitionKey| {
        let column = table.def.column_index(&by.column)?;
        let start = by.unit.as_ref().and_then(|unit| bucket_of(moment(&row[column].value)?, unit));
        Some(key(&start.map_or_else(|| row[column].value.clone(), Value::Timestamp), table.def.columns[column].ty))
    };
    table.def.partitioned_by.iter().filter_map(part).collect()
}

//! Rows that pass a view's joins and filters together, so that it has something to show.

use std::collections::BTreeMap;

use itertools::Itertools;
use mvcheck_sql::ast::{Expr, Query, Statement, TableDef};
use mvcheck_sql::{Row, Value};

use super::pattern::{PatternCell, RowPattern, cell_of, cells_in};
use super::rows::{DRAWS_MAX, Draft, PartialRow};
use crate::generate::Generator;
use crate::samples::{as_type, neighbours};
use crate::schema::on_model;

const ATTEMPTS_MAX: usize = 8;
/// Over more rows than this, computing the view after each attempt costs more than the scenario does.
const TRIED_ROWS_MAX: usize = 2000;

impl Generator<'_> {
    /// Keeps the first rows that change the query's result and leave it with rows.
    pub(super) fn insert_witness(&mut self, draft: &mut Draft, query: &Query) {
        if query.tables().iter().any(|it| draft.model.newest_rows(it, TRIED_ROWS_MAX).len() == TRIED_ROWS_MAX) {
            let pattern = RowPattern::of(query, &mut self.choices);
            return self.insert_pattern(draft, &pattern);
        }
        let result = |draft: &mut Draft| -> Vec<Row> {
            on_model(&mut draft.model, Statement::Select(query.clone())).unwrap_or_default()
        };
        let before = result(draft);
        for _ in 0..ATTEMPTS_MAX {
            let mut attempt = draft.clone();
            let pattern = RowPattern::of(query, &mut self.choices);
            self.insert_pattern(&mut attempt, &pattern);
            let after = result(&mut attempt);
            if !after.is_empty() && after != before {
                return *draft = attempt;
            }
        }
    }

    fn insert_pattern(&mut self, draft: &mut Draft, pattern: &RowPattern) {
        let Some(tables) = pattern.rows.iter().map(|name| draft.table(name)).collect::<Option<Vec<_>>>() else {
            return;
        };
        let rank = |row: usize| draft.schema.tables.iter().position(|table| table.name == tables[row].name);
        let parents_first = (0..tables.len()).sorted_by_key(|row| rank(*row)).collect_vec();
        let mut values = BTreeMap::new();
        let cells = pattern.conditions.iter().flat_map(cells_in).collect_vec();
        for row in parents_first {
            let own = cells.iter().copied().filter(|cell| cell.0 == row).unique().collect_vec();
            // First the cell that most conditions can already be tried on, as the end of a chain of inequalities is.
            while let Some(&cell) = own.iter().rev().filter(|it| !values.contains_key(*it)).max_by_key(|cell| {
                let is_ready = |cells: &Vec<PatternCell>| {
                    cells.contains(cell) && cells.iter().all(|it| it == *cell || values.contains_key(it))
                };
                pattern.conditions.iter().map(cells_in).filter(is_ready).count()
            }) {
                self.choose_value(draft, pattern, &tables, &mut values, cell);
            }
            let given: PartialRow =
                own.iter().map(|cell| (tables[row].columns[cell.1].name.clone(), values[cell].clone())).collect();
            // A row that has these values may be there already.
            (0..3).find(|_| self.insert_row(draft, tables[row], given.clone()).is_some());
        }
    }

    /// Gives the cell, and those that must equal it, a value under which no condition is known to fail.
    fn choose_value(
        &mut self,
        draft: &mut Draft,
        pattern: &RowPattern,
        tables: &[&TableDef],
        values: &mut BTreeMap<PatternCell, Value>,
        cell: PatternCell,
    ) {
        let equal = pattern.equal_cells(cell);
        let column_of = |cell: PatternCell| &tables[cell.0].columns[cell.1];
        let table = tables[cell.0];
        let column = column_of(cell);
        let conditions =
            pattern.conditions.iter().filter(|it| cells_in(it).iter().any(|it| equal.contains(it))).collect_vec();
        let mut near = Vec::new();
        for condition in &conditions {
            condition.walk(&mut |expr| {
                near.extend(expr.as_literal().or_else(|| values.get(&cell_of(expr)?)).into_iter().flat_map(neighbours))
            });
        }
        let mut near = near.iter().filter_map(|value| as_type(value, column.ty)).unique().collect_vec();
        for draw in 0..near.len() + DRAWS_MAX {
            let value = match near.len() {
                _ if draw == 0 && table.keys().any(|key| *key == [column.name.clone()]) => {
                    self.unused_value(draft, table, column)
                }
                0 => self.user_value(draft, table, column),
                count => near.swap_remove(self.choices.below(count)),
            };
            values.extend(equal.iter().map(|cell| (*cell, value.clone())));
            let value_of =
                |expr: &Expr| cell_of(expr).and_then(|cell| Some((values.get(&cell)?.clone(), column_of(cell).ty)));
            if !value.is_null() && conditions.iter().all(|condition| draft.holds(condition, &value_of) != Some(false)) {
                return;
            }
        }
    }
}

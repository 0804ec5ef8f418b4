//! Tables and views whose partitions follow their values, and the refreshes and deletes that name some of them.

use mvcheck_sql::ast::{
    BinaryOp, Delete, Expr, Function, Insert, InsertSource, PartitionKey, Refresh, RefreshWindow, Statement,
};
use mvcheck_sql::profile::{Construct, PartitionedBy, RefreshBy, StaleWhen};
use mvcheck_sql::{Type, Value};

use super::Generator;
use super::query::spec::{QuerySpec, output_name};
use super::query::term::Term;
use super::table::{Column, GeneratedTable};
use super::views::view::GeneratedView;

const COLUMN: &str = "p";
/// The starts of the months that generated rows fall in, and of the next.
const MONTHS: [&str; 4] = ["2023-12-01T00:00:00", "2024-01-01T00:00:00", "2024-02-01T00:00:00", "2024-03-01T00:00:00"];

impl GeneratedTable {
    pub fn is_partitioned_by(&self, by: PartitionedBy) -> bool {
        self.partitioned_by.as_ref().is_some_and(|key| key.unit.is_some() == (by == PartitionedBy::Date))
    }
}

impl Generator<'_> {
    /// Gives a new table a last column to be partitioned by, if the profile has views that follow one.
    pub(super) fn add_partition_column(&mut self, table: &mut GeneratedTable) {
        let Some(by) = self.profile.views.values().find_map(|kind| kind.partitioned_by) else { return };
        if !self.profile.tables.partition_column && !self.sometimes(Construct::ValuePartitions, 70) {
            return;
        }
        let (ty, unit) = match by {
            PartitionedBy::Column => (Type::INT, None),
            PartitionedBy::Date => (Type::Timestamp, Some("day".into())),
        };
        let not_null = by == PartitionedBy::Date && self.profile.tables.partition_column_not_null;
        table.columns.push(Column { name: COLUMN.into(), domain: ty.into(), not_null });
        table.partitioned_by = Some(PartitionKey { column: COLUMN.into(), unit });
        // A key would have to take it in.
        table.key.clear();
        table.partitioning = None;
    }

    /// Where only a new partition makes a view stale, most rows go to one. `None` if any value will do.
    pub(super) fn partition_value(&mut self, table: &GeneratedTable, column: &Column) -> Option<Expr> {
        if !column.name.is(COLUMN) || !table.is_partitioned_by(PartitionedBy::Column) {
            return None;
        }
        Some(match self.choices.below(25) {
            0 if self.uses(Construct::Null) => Expr::literal(Value::Null),
            2.. if self.profile.stale_when() == StaleWhen::Missing => {
                Expr::literal((2 * table.inserts + self.choices.below(2)) as i64)
            }
            _ => self.column_value(Type::Integer { bits: 32, unsigned: true }.into(), true),
        })
    }

    pub(super) fn partition_to_delete(&mut self, table: usize) -> Expr {
        let value = self.choices.pick(&self.tables[table].partitions).copied().unwrap_or(Some(0));
        let column = Expr::column(COLUMN);
        value.map_or(column.clone().is_null(), |value| column.binary(BinaryOp::Equal, Expr::literal(value)))
    }

    /// Makes each branch select what the view is to be partitioned by, and gives those keys.
    pub(super) fn partition_view(&mut self, branches: &mut Vec<QuerySpec>, by: PartitionedBy) -> Vec<PartitionKey> {
        if branches.iter().any(|it| it.from.sources().len() != branches[0].from.sources().len()) {
            branches.truncate(1);
        }
        let is_key = |term: &&Term| term.expr.as_column().is_some_and(|it| it.name.is(COLUMN));
        let unit = self.choices.one_of(["day", "month", "month"]);
        let is_truncated = by == PartitionedBy::Date && self.choices.percent(60);
        let first = branches[0].outputs.len();
        for spec in branches.iter_mut() {
            let count = if by == PartitionedBy::Date { 1 } else { usize::MAX };
            for mut key in Vec::from_iter(spec.columns.iter().filter(is_key).take(count).cloned()) {
                // An engine maps each partition column of a table to just one column of the view.
                spec.outputs.iter_mut().filter(|it| **it == key).for_each(|it| *it = self.literal_of(it));
                if is_truncated {
                    key.expr = Expr::call(Function::DateTrunc, vec![Expr::literal(unit), key.expr]);
                }
                spec.keys.iter_mut().filter(|keys| !keys.contains(&key)).for_each(|keys| keys.push(key.clone()));
                spec.outputs.push(key);
            }
        }
        let outputs = &branches[0].outputs;
        // A view may be split more finely than its table, but not into a partition for each row of a bulk load.
        let is_own_key = |term: &Term| term.expr.as_column().is_some() && term.ty() == Type::INT;
        let has_own_key = by == PartitionedBy::Column
            && self.bulk.is_none()
            && branches.len() == 1
            && first > 1
            && is_own_key(&outputs[first - 1])
            && self.choices.percent(50);
        let unit = (by == PartitionedBy::Date && !is_truncated).then(|| unit.to_owned());
        let key = |index| PartitionKey { column: output_name(index), unit: unit.clone() };
        (first - usize::from(has_own_key)..outputs.len()).map(key).collect()
    }

    fn literal_of(&mut self, like: &Term) -> Term {
        Term::new(self.constant(like.domain), like.domain)
    }

    /// Narrows a refresh to some partitions, if the view's kind has a way to.
    pub(super) fn name_partitions(&mut self, view: &GeneratedView, refresh: &mut Refresh) {
        match self.profile.views[view.kind].refresh_by {
            Some(RefreshBy::Filter) if let Some(key) = self.choices.pick(&view.def.partitioned_by) => {
                let tables = self.tables.iter().filter(|table| view.sources.contains(&table.name));
                let values = tables.flat_map(|table| &table.partitions).flatten().copied().chain([1]);
                let value = Expr::literal(self.choices.pick(values));
                let operator = self.choices.one_of([BinaryOp::Equal, BinaryOp::LessOrEqual, BinaryOp::Greater]);
                refresh.filter = Some(Expr::column(key.column.clone()).binary(operator, value));
            }
            Some(RefreshBy::Range) => {
                let start = self.choices.below(MONTHS.len() - 1);
                let end = self.choices.between(start + 1, MONTHS.len() - 1);
                refresh.window = RefreshWindow { from: MONTHS[start].parse().ok(), to: MONTHS[end].parse().ok() };
            }
            _ => {}
        }
    }

    /// Follows which partitions each table has, and which views hold rows that the engine wrongly takes for fresh.
    pub(super) fn follow_change(&mut self, statement: &Statement) {
        let Some(subject) = statement.subject() else { return };
        if let Statement::Refresh(refresh) = statement {
            let view = self.views.iter_mut().find(|view| view.def.name == *subject);
            return view.into_iter().for_each(|view| view.has_unnoticed_change &= !refresh.is_whole());
        }
        let Some(table) = self.tables.iter_mut().find(|table| table.name == *subject) else { return };
        let mut is_new = false;
        match statement {
            Statement::Insert(Insert { source: InsertSource::Values(rows), .. }) if table.partitioned_by.is_some() => {
                let value = |row: &Vec<Expr>| row.last()?.as_literal()?.as_int()?.try_into().ok();
                is_new = rows.iter().all(|row| !table.partitions.contains(&value(row)));
                table.partitions.extend(rows.iter().map(value));
            }
            Statement::Delete(Delete { filter: None, .. }) | Statement::DropTable(_) => table.partitions.clear(),
            _ => {}
        }
        for view in self.views.iter_mut().filter(|view| view.sources.contains(subject)) {
            view.has_unnoticed_change |= match self.profile.views[view.kind].stale_when {
                StaleWhen::Changed => false,
                StaleWhen::Missing => !is_new,
                StaleWhen::Never => true,
            };
        }
    }

    /// Refreshes the views that would otherwise be excused. Any of them may answer the next query.
    pub(super) fn refresh_unnoticed(&mut self) {
        let outdated = self.views.iter().filter(|view| view.has_unnoticed_change);
        for name in Vec::from_iter(outdated.map(|view| view.def.name.clone())) {
            self.run(Statement::Refresh(Refresh::new(name, None)));
        }
    }
}

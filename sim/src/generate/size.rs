//! Bulk loads, and which queries stay quick over them.

use mvcheck_sql::ast::{
    BinaryOp, Body, Expr, ExprKind, From, InsertSource, KeyModel, OnConflict, Query, Relation, Series, Statement,
};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{FullProfile, Name, TextKind, Type};

use super::operations::write::{IDS, insert};
use super::table::{Column, GeneratedTable};
use super::{Generator, MAIN};
use crate::choices::Choices;

/// A page splits at about 100 rows, and a batch, a granule and a block fill at 1,024, 8,192 and 65,536.
const SIZES: [usize; 4] = [130, 1100, 10_000, 100_000];
const LOADS_MAX: usize = 2;
/// About how many rows a table has that takes no load.
const FEW: usize = 6;

pub(super) fn any_bulk(profile: &FullProfile, choices: &mut Choices) -> usize {
    // Where a scenario takes long anyway, there are too few for a rare size ever to come.
    let weights = if profile.cost.slow_ddl { [4, 4, 3, 1] } else { [160, 32, 7, 1] };
    let size = choices.weighted(&Vec::from_iter(weights.into_iter().zip(SIZES))).unwrap_or(SIZES[0]);
    size.min(profile.cost.rows.unwrap_or(usize::MAX))
}

impl GeneratedTable {
    /// Merging rows by key takes the model a scan for each.
    pub fn can_be_loaded(&self) -> bool {
        let merges = self.olap.as_ref().is_some_and(|olap| matches!(olap.model, KeyModel::Aggregate(_)));
        self.columns[0].domain.ty.is_integer() && !merges
    }
}

impl Generator<'_> {
    /// The more rows each step handles, the fewer steps there are.
    pub(super) fn at_most_for_size(&self, count: usize) -> usize {
        match self.bulk.unwrap_or(0) {
            ..1000 => count,
            1000..10_000 => count.div_ceil(2).min(60),
            10_000..100_000 => count.div_ceil(4).min(30),
            _ => count.div_ceil(8).min(8),
        }
    }

    pub(super) fn table_to_load(&self) -> Option<usize> {
        let has_room = |table: &GeneratedTable| table.loads.is_some_and(|loads| loads < LOADS_MAX);
        (0..self.tables.len()).filter(|it| has_room(&self.tables[*it])).min_by_key(|it| self.tables[*it].loads)
    }

    /// A load under the views, and then a check of each.
    pub(super) fn load_and_read(&mut self) {
        let Some(table) = self.table_to_load() else { return };
        self.finish_pending();
        self.load(table);
        self.read_views_of(table);
    }

    pub(super) fn load(&mut self, index: usize) {
        let table = self.tables[index].clone();
        let (Some(count), Some(loads)) = (self.bulk, table.loads) else { return };
        self.tables[index].loads = Some(loads + 1);
        // Small writes keep to the ids below.
        let id = number().binary(BinaryOp::Add, Expr::literal((IDS + loads * count) as i64));
        let row = [id].into_iter().chain(table.written_columns().skip(1).map(|it| self.pattern(&table, it))).collect();
        self.run(insert(&table, InsertSource::Series(Series { count, row }), OnConflict::Fail));
    }

    /// A value for each row, so that there are many groups; a few values; or one, so that there is one large group.
    fn pattern(&mut self, table: &GeneratedTable, column: &Column) -> Expr {
        let is_partition_key = table.partitioned_by.as_ref().is_some_and(|key| key.column == column.name);
        let is_free = table.foreign_key.is_none() && !is_partition_key;
        let modulo = |divisor: i64| number().binary(BinaryOp::Remainder, Expr::literal(divisor));
        let counts = matches!(column.domain.ty, Type::Integer { bits: 32.., .. } | Type::Double) && is_free;
        match (self.choices.below(5), column.domain.ty) {
            (0 | 1, _) if counts => number(),
            (2, _) if counts => modulo(7),
            (0, Type::Text { kind: TextKind::Varchar(_) | TextKind::Lob, .. }) => {
                number().cast(Type::text(self.options.dialect.default_collation()))
            }
            (kind, _) => {
                let [rare, usual] = [(); 2].map(|()| self.value_of(table, column));
                if kind == 4 || rare == usual {
                    return usual;
                }
                let branches = vec![(modulo(3).binary(BinaryOp::Equal, Expr::literal(0)), rare)];
                ExprKind::Case { branches, otherwise: Some(usual.into()) }.into()
            }
        }
    }

    /// One UPDATE or DELETE of much of a loaded table, and then a check of each view.
    pub(super) fn change_many_rows(&mut self) {
        let loaded = (0..self.tables.len()).filter(|it| self.tables[*it].loads > Some(0));
        let Some(index) = self.choices.pick(loaded) else { return };
        let table = self.tables[index].clone();
        if table.only_appends() || self.changes_only_by_key(&table) || self.profile.tables.partition_column {
            return;
        }
        let id = Expr::column(table.columns[0].name.clone());
        let spared = self.choices.one_of([0, 1, self.bulk.unwrap_or(0) / 8]);
        let filter = Some(id.binary(BinaryOp::Greater, Expr::literal((IDS + spared) as i64)));
        let deletes = self.sometimes(Construct::Delete, 40);
        let write = if deletes { table.delete(filter) } else { self.update(&table, filter) };
        self.finish_pending();
        if (deletes || self.uses(Construct::Update)) && self.emit(MAIN, write) {
            self.read_views_of(index);
        }
    }

    /// Whether its query handles no more than a few times the rows of a load.
    pub(super) fn is_quick(&self, statement: &Statement) -> bool {
        let (Some(bulk), Some(query)) = (self.bulk, statement.query()) else { return true };
        query.all_queries().into_iter().all(|part| self.extent(part, query) <= (FEW * bulk).max(20_000))
    }

    /// Roughly the most rows that a part of the whole query handles.
    fn extent(&self, query: &Query, whole: &Query) -> usize {
        let select = match &query.body {
            Body::Set { left, right, .. } => return self.extent(left, whole).max(self.extent(right, whole)),
            Body::Select(select) => select,
        };
        let rows = select.from.as_ref().map_or(1, |from| self.joined_extent(from, whole));
        let mut for_each_row = if select.outputs().any(Expr::has_window) { rows } else { 1 };
        for root in query.exprs() {
            root.walk(&mut |expr| {
                for_each_row = for_each_row.max(expr.subquery().map_or(1, |inner| self.extent(inner, whole)));
            });
        }
        rows.saturating_mul(for_each_row)
    }

    fn joined_extent(&self, from: &From, whole: &Query) -> usize {
        let join = match from {
            From::Join(join) => join,
            From::Source(source) => {
                return match &source.relation {
                    Relation::Derived(query) => self.extent(query, whole),
                    Relation::Named(table) => self.named_extent(&table.name, whole),
                };
            }
        };
        let [left, right] = [&join.left, &join.right].map(|side| self.joined_extent(side, whole));
        let is_lookup = |test: &&Expr| {
            let ExprKind::Binary(a, BinaryOp::Equal, b) = &test.kind else { return false };
            let Some((a, b)) = a.as_column().zip(b.as_column()).filter(|(a, b)| a.table != b.table) else {
                return false;
            };
            let is_alone = |side: &From, label| matches!(side, From::Source(it) if it.label() == label);
            [a, b].iter().any(|it| {
                it.name.is("id") && [&join.left, &join.right].iter().any(|side| is_alone(side, it.table.as_ref()))
            })
        };
        if join.on.iter().flat_map(Expr::conjuncts).any(|it| is_lookup(&it)) {
            left.max(right)
        } else {
            left.saturating_mul(right)
        }
    }

    fn named_extent(&self, name: &Name, whole: &Query) -> usize {
        if let Some(view) = self.views.iter().find(|view| view.def.name == *name) {
            self.extent(&view.def.query, &view.def.query)
        } else if let Some((_, cte)) = whole.with.iter().find(|(own, _)| own == name) {
            self.extent(cte, whole)
        } else {
            let is_loaded = self.tables.iter().any(|table| table.name == *name && table.loads.is_some());
            self.bulk.filter(|_| is_loaded).unwrap_or(FEW)
        }
    }
}

fn number() -> Expr {
    Expr::column(Series::NUMBER)
}

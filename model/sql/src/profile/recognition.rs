//! Which constructs a statement has.

use std::collections::BTreeSet;

use super::construct::{Construct, Constructs};
use crate::ast::{
    BinaryOp, Body, ColumnDef, Expr, ExprKind, From, Function, InsertSource, JoinKind, OnConflict, PartitionScheme,
    Query, Relation, Select, SetOp, Statement, TableChange,
};
use crate::print::FunctionName;
use crate::types::{Exotic, TextKind, Type};
use Construct as C;

impl Construct {
    /// A key update cannot be told from the statement alone, and counts as an update. Nor can the renaming of a view.
    pub fn of(statement: &Statement) -> Constructs {
        let mut found = Found::default();
        found.statement(statement);
        found.0
    }

    pub fn of_query(query: &Query) -> Constructs {
        let mut found = Found::default();
        found.query(query);
        found.0
    }
}

#[derive(Default)]
struct Found(Constructs);

impl Found {
    fn add(&mut self, is_present: bool, construct: Construct) {
        if is_present {
            self.0.insert(construct);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        if let Some(query) = statement.query() {
            self.query(query);
        }
        match statement {
            Statement::CreateTable(table) => {
                table.columns.iter().for_each(|column| self.column(column));
                self.add(!table.foreign_keys.is_empty(), C::ForeignKey);
                self.0.extend(table.partitioning.iter().map(|it| match it.scheme {
                    PartitionScheme::Hash { .. } => C::HashPartitions,
                    PartitionScheme::Range(_) => C::RangePartitions,
                }));
            }
            Statement::Insert(insert) => {
                self.add(insert.on_conflict == OnConflict::Ignore, C::InsertIgnore);
                self.add(insert.on_conflict == OnConflict::Replace, C::ReplaceInto);
                self.add(matches!(insert.on_conflict, OnConflict::Update { .. }), C::Upsert);
                if let InsertSource::Values(rows) = &insert.source {
                    self.exprs(rows.iter().flatten());
                }
            }
            Statement::Update(update) => {
                self.0.insert(C::Update);
                self.exprs(update.assignments.iter().map(|it| &it.value).chain(&update.filter));
            }
            Statement::Delete(delete) => {
                self.0.insert(C::Delete);
                self.exprs(&delete.filter);
            }
            Statement::Begin | Statement::Commit | Statement::Rollback => _ = self.0.insert(C::Transaction),
            Statement::Savepoint(_) | Statement::RollbackTo(_) | Statement::Release(_) => {
                _ = self.0.insert(C::Transaction)
            }
            Statement::CreateIndex { .. } => _ = self.0.insert(C::Index),
            Statement::AlterTable { change, .. } => match change {
                TableChange::AddColumn(column) => {
                    self.0.insert(C::AddColumn);
                    self.column(column);
                }
                TableChange::DropColumn(_) => _ = self.0.insert(C::DropColumn),
                TableChange::RenameColumn { .. } => _ = self.0.insert(C::RenameColumn),
                TableChange::Truncate => _ = self.0.insert(C::Truncate),
                _ => {}
            },
            _ => {}
        }
    }

    fn column(&mut self, column: &ColumnDef) {
        let ty = column.ty;
        self.add(column.not_null, C::NotNull);
        self.add(matches!(ty, Type::Integer { bits: 8, .. }), C::Tinyint);
        self.add(ty.is_unsigned(), C::Unsigned);
        self.add(matches!(ty, Type::Decimal { .. }), C::Decimal);
        self.add(ty.is_float(), C::Float);
        self.add(ty.is_text(), C::Text);
        self.add(matches!(ty, Type::Text { kind: TextKind::Char(_), .. }), C::Char);
        self.add(matches!(ty, Type::Binary { .. }), C::Bytes);
        self.add(ty.is_temporal(), C::Temporal);
        self.add(ty == Type::NUMERIC, C::Numeric);
        self.add(ty == Type::Instant, C::Timestamptz);
        self.add(ty == Type::Exotic(Exotic::Uuid), C::Uuid);
        self.add(matches!(ty, Type::Exotic(Exotic::Enum(_))), C::Enum);
        self.add(column.auto_increment, C::AutoIncrement);
    }

    fn query(&mut self, whole: &Query) {
        for query in whole.all_queries() {
            self.add(!query.with.is_empty(), C::Cte);
            self.add(!query.order_by.is_empty(), C::OrderBy);
            self.add(query.limit.is_some(), C::Limit);
            match &query.body {
                Body::Set { op: SetOp::Intersect, .. } => _ = self.0.insert(C::Intersect),
                Body::Set { op: SetOp::Except, .. } => _ = self.0.insert(C::Except),
                Body::Set { .. } => _ = self.0.insert(C::Union),
                Body::Select(select) => {
                    self.add(select.is_grouped() && query.time_bucket().is_some(), C::TimeBucket);
                    self.sources(select);
                    self.outputs(select);
                }
            }
        }
        whole.all_exprs().into_iter().for_each(|expr| self.expr(expr));
    }

    fn sources(&mut self, select: &Select) {
        let sources = select.sources();
        let tables: Vec<_> = sources.iter().filter_map(|source| Some(&source.table()?.name)).collect();
        self.add(BTreeSet::from_iter(&tables).len() < tables.len(), C::SelfJoin);
        self.add(sources.len() > 2, C::ThreeWayJoin);
        self.add(sources.iter().filter_map(|it| it.table()).any(|it| !it.partitions.is_empty()), C::PartitionSelection);
        self.add(sources.iter().any(|it| matches!(it.relation, Relation::Derived(_))), C::DerivedTable);
        for join in select.from.iter().flat_map(|from| from.joins()) {
            self.0.insert(C::Join);
            self.add(matches!(join.right, From::Join(_)), C::NestedJoin);
            self.add(join.kind != JoinKind::Inner, C::OuterJoin);
            self.add(join.kind == JoinKind::Full, C::FullJoin);
            self.add(
                !join.on.as_ref().is_some_and(|on| on.conjuncts().into_iter().all(equates_columns)),
                C::NonEquiJoin,
            );
        }
        let is_unselected = |key: &&Expr| select.outputs().all(|output| output != *key);
        self.add(select.join_keys().iter().any(is_unselected), C::UnselectedJoinKey);
        self.add(select.exists_keys().iter().any(is_unselected), C::UnselectedExistsKey);
        self.add(select.group_by.iter().any(|key| is_unselected(&key)), C::UnselectedGroupKey);
    }

    fn outputs(&mut self, select: &Select) {
        self.add(select.filter.is_some(), C::Filter);
        self.add(select.distinct, C::Distinct);
        self.add(!select.distinct_on.is_empty(), C::DistinctOn);
        self.add(select.rollup, C::Rollup);
        self.add(select.having.is_some(), C::Having);
        self.add(!select.group_by.is_empty() && !select.outputs().any(Expr::has_aggregate), C::GroupByAlone);
        if select.is_grouped() {
            self.0.extend([C::Aggregate, if select.group_by.is_empty() { C::ScalarAggregate } else { C::GroupBy }]);
        }
        self.add(select.group_by.iter().any(|key| key.as_column().is_none()), C::ComputedGroupKey);
        for output in select.outputs() {
            match &output.kind {
                ExprKind::Column(_) | ExprKind::Aggregate(_) | ExprKind::Window(_) => {}
                _ if output.has_aggregate() => _ = self.0.insert(C::AggregateExpression),
                _ if output.any(&|part| part.as_column().is_some()) => _ = self.0.insert(C::ComputedColumn),
                // `EXISTS (SELECT 1 …)` has no constant column.
                _ => self.add(select.items.len() > 1 || select.filter.is_none(), C::Constant),
            }
        }
    }

    fn exprs<'a>(&mut self, roots: impl IntoIterator<Item = &'a Expr>) {
        for root in roots {
            root.walk(&mut |expr| self.expr(expr));
        }
    }

    fn expr(&mut self, expr: &Expr) {
        self.0.extend(FunctionName::called_by(expr).map(|(function, _)| C::Function(function)));
        self.add(expr.subquery().is_some(), C::Subquery);
        match &expr.kind {
            ExprKind::Aggregate(call) => self.add(call.filter.is_some(), C::AggregateFilter),
            ExprKind::Window(window) => self.add(window.frame.is_some(), C::WindowFrame),
            ExprKind::AddInterval(_, interval) => self.add(interval.months().is_some(), C::MonthInterval),
            ExprKind::Call(Function::Round, arguments) => self.add(arguments.len() > 1, C::RoundToPlaces),
            _ => {}
        }
        self.0.insert(match &expr.kind {
            ExprKind::Aggregate(call) if call.distinct => C::DistinctAggregate,
            ExprKind::Window(_) => C::Window,
            ExprKind::Exists(_) => C::Exists,
            ExprKind::InSubquery(..) => C::InSubquery,
            ExprKind::Subquery(_) => C::ScalarSubquery,
            ExprKind::Not(inner) if matches!(inner.kind, ExprKind::Exists(_)) => C::NotExists,
            ExprKind::Not(_) => C::Not,
            ExprKind::Negate(_) => C::Arithmetic,
            ExprKind::Binary(_, op, _) if op.is_arithmetic() => C::Arithmetic,
            ExprKind::Binary(_, BinaryOp::Or, _) => C::Or,
            ExprKind::Binary(_, BinaryOp::NotDistinct, _) => C::NotDistinct,
            ExprKind::IsNull(_) => C::IsNull,
            ExprKind::Case { .. } => C::Case,
            ExprKind::Cast(_, ty) if *ty != Type::Boolean => C::Cast,
            ExprKind::Collate(..) => C::Collate,
            ExprKind::AddInterval(..) => C::Interval,
            ExprKind::Like(..) => C::Like,
            ExprKind::InList(..) => C::InList,
            ExprKind::Between { .. } => C::Between,
            _ => return,
        });
    }
}

fn equates_columns(condition: &Expr) -> bool {
    matches!(&condition.kind, ExprKind::Binary(left, BinaryOp::Equal, right)
        if left.as_column().zip(right.as_column()).is_some_and(|(left, right)| left.table != right.table))
}

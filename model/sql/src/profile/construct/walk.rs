//! Which constructs a statement has.

use std::collections::BTreeSet;
use std::ops::Range;

use chrono::{Datelike, Timelike};

use super::Constructs;
use super::table::Construct;
use crate::ast::{
    Access, AggregateFunction, BinaryOp, Body, ColumnDef, Expr, ExprKind, From, Function, Insert, InsertSource,
    JoinKind, KeyModel, Maintenance, OnConflict, PartitionScheme, Query, Relation, Select, SessionSetting, SetOp,
    Statement, TableChange, TableDef, TimeUnit, ViewDef,
};
use crate::dialect::Dialect;
use crate::name::Name;
use crate::print::FunctionName;
use crate::types::{Collation, Exotic, TextKind, Type};
use crate::value::Value;
use Construct as C;

/// A written integer beyond this is at the edge of its type. Generated values are otherwise tiny.
const SMALL_MAX: i128 = 100;
/// The longest text that is not a long one.
const SHORT_MAX: usize = 64;
const NEAR_YEARS: Range<i32> = 1971..2038;

impl Construct {
    /// What takes other statements to tell, such as a key update or the renaming of a view, is not among them.
    pub fn of(statement: &Statement, dialect: Dialect) -> Constructs {
        let mut found = Found::default();
        found.statement(statement, dialect);
        found.0
    }

    /// Those of a value that a write stores.
    pub fn of_value(value: &Expr) -> Constructs {
        let mut found = Found::default();
        found.written(value);
        found.0
    }

    /// What is awkward about a name, if anything.
    pub fn of_name(name: &Name) -> Option<Self> {
        let text = name.as_str();
        let has = |test: fn(char) -> bool| text.contains(test);
        if name.schema().is_some() {
            Some(C::SecondSchema)
        } else if text.contains(['"', '`']) {
            Some(C::QuoteInName)
        } else if has(|it| !it.is_ascii_alphanumeric() && it != '_' && it != '$') || text.starts_with(char::is_numeric)
        {
            Some(C::QuotedName)
        } else if Name::RESERVED.iter().any(|word| name.is(word)) {
            Some(C::ReservedName)
        } else {
            (has(char::is_uppercase) && has(char::is_lowercase)).then_some(C::MixedCaseName)
        }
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
    fn add(&mut self, construct: Construct) {
        if self.0.insert(construct)
            && let Some(parent) = construct.row().parent
        {
            self.add(parent);
        }
    }

    fn add_if(&mut self, is_present: bool, construct: Construct) {
        if is_present {
            self.add(construct);
        }
    }

    fn statement(&mut self, statement: &Statement, dialect: Dialect) {
        if let Some(query) = statement.query() {
            self.query(query);
        }
        match statement {
            Statement::CreateTable(table) => self.table(table, dialect),
            Statement::AlterTable { change, .. } => self.change(change, dialect),
            Statement::DropTable(_) => self.add(C::DropTable),
            Statement::CreateIndex { .. } => self.add(C::Index),
            Statement::CreateView(view) => self.view(view),
            Statement::DropView(_) => self.add(C::DropView),
            Statement::CreatePlainView { .. } => self.add(C::PlainView),
            Statement::Refresh(refresh) => {
                self.add_if(refresh.method == Some(Maintenance::Complete), C::CompleteRefresh);
                self.add_if(refresh.concurrently, C::ConcurrentRefresh);
                self.add_if(refresh.partition.is_some() || refresh.filter.is_some(), C::PartitionRefresh);
                self.add_if(!refresh.window.is_whole(), C::WindowRefresh);
            }
            Statement::CreateLog(log) => self.add(if log.or_replace { C::ReplaceLog } else { C::Log }),
            Statement::AlterLog { .. } => self.add(C::AlterLog),
            Statement::DropLog(_) => self.add(C::DropLog),
            Statement::PurgeLog(_) => self.add(C::Purge),
            Statement::Housekeeping(_) => self.add(C::Housekeeping),
            Statement::Set(SessionSetting::OfProfile(_)) => self.add(C::Tuning),
            Statement::Insert(insert) => self.insert(insert),
            Statement::Update(update) => {
                self.add(C::Update);
                update.assignments.iter().for_each(|it| self.written(&it.value));
                update.filter.iter().for_each(|filter| self.write_filter(filter));
            }
            Statement::Delete(delete) => {
                self.add(C::Delete);
                delete.filter.iter().for_each(|filter| self.write_filter(filter));
            }
            Statement::Begin | Statement::Commit | Statement::Savepoint(_) | Statement::Release(_) => {
                self.add(C::Transaction)
            }
            Statement::Rollback => self.add(C::Rollback),
            Statement::RollbackTo(_) => self.add(C::Savepoint),
            _ => {}
        }
    }

    fn table(&mut self, table: &TableDef, dialect: Dialect) {
        table.columns.iter().for_each(|column| self.column(column, dialect));
        self.0.extend(table.columns.iter().map(|column| &column.name).chain([&table.name]).filter_map(C::of_name));
        self.add_if(!table.foreign_keys.is_empty(), C::ForeignKey);
        self.add_if(table.keys().next().is_none(), C::Keyless);
        self.add_if(table.olap.is_some(), C::KeyModel);
        self.add_if(matches!(table.key_model(), Some(KeyModel::Aggregate(_))), C::AggregateKey);
        self.add_if(!table.partitioned_by.is_empty(), C::ValuePartitions);
        self.add_if(table.row_binlog().is_some(), C::RowBinlog);
        match table.partitioning.as_ref().map(|it| &it.scheme) {
            Some(PartitionScheme::Hash { .. }) => self.add(C::HashPartitions),
            Some(PartitionScheme::Range(_)) => self.add(C::RangePartitions),
            None => {}
        }
    }

    fn change(&mut self, change: &TableChange, dialect: Dialect) {
        self.add(match change {
            TableChange::AddColumn(column) if column.default.is_some() => C::AddColumnWithDefault,
            TableChange::AddColumn(_) => C::AddColumn,
            TableChange::DropColumn(_) => C::DropColumn,
            TableChange::RenameColumn { .. } => C::RenameColumn,
            TableChange::Truncate => C::Truncate,
            TableChange::TruncatePartition(_) | TableChange::DropPartition(_) => C::Emptying,
            _ => C::AlterTable,
        });
        if let TableChange::AddColumn(column) = change {
            self.column(column, dialect);
        }
    }

    fn column(&mut self, column: &ColumnDef, dialect: Dialect) {
        self.add_if(column.not_null, C::NotNull);
        self.add_if(column.generated.is_some(), C::GeneratedColumn);
        self.0.extend((column.ty == Type::Exotic(Exotic::Time)).then_some(C::TimeOfDay));
        self.add_if(column.auto_increment, C::AutoIncrement);
        self.add_if(matches!(column.ty, Type::Integer { bits: 8, .. }), C::Tinyint);
        self.add_if(matches!(column.ty, Type::Text { kind: TextKind::Char(_), .. }), C::Char);
        self.add_if(column.ty == Type::NUMERIC, C::Numeric);
        self.add(match column.ty {
            Type::Integer { unsigned: true, .. } => C::Unsigned,
            Type::BIGINT if dialect.plain_integer() != Type::BIGINT => C::Bigint,
            Type::Decimal { .. } => C::Decimal,
            Type::Real | Type::Double => C::Float,
            Type::Text { collation, .. } if collation == dialect.default_collation() => C::Text,
            Type::Text { collation: Collation::CaseInsensitive | Collation::NoCase, .. } => C::CaseInsensitive,
            Type::Text { .. } => C::BinaryCollation,
            Type::Binary { .. } => C::Bytes,
            Type::Date | Type::Timestamp => C::Temporal,
            Type::Instant => C::Timestamptz,
            Type::Exotic(Exotic::Uuid) => C::Uuid,
            Type::Exotic(Exotic::Enum(_)) => C::Enum,
            _ => return,
        });
    }

    /// A view that is refreshed on demand, or at every write, has no construct for that.
    fn view(&mut self, view: &ViewDef) {
        self.add_if(view.real_time, C::RealTime);
        self.add_if(view.schedule.is_some(), C::Schedule);
        self.add_if(view.partitioning.is_some() || !view.partitioned_by.is_empty(), C::PartitionedView);
        self.add(match view.maintenance {
            Some(Maintenance::Eventual) => C::Eventual,
            Some(Maintenance::InsertOnly) => C::InsertOnly,
            Some(Maintenance::Projection) => C::Projection,
            Some(Maintenance::Windowed) => C::Windowed,
            Some(Maintenance::OnRead) => C::OnRead,
            _ => return,
        });
    }

    fn insert(&mut self, insert: &Insert) {
        // How a series makes its values is no concern of the engine's views.
        let is_series = matches!(insert.source, InsertSource::Series(_));
        let values =
            insert.source.written().iter().flatten().flat_map(|it| if is_series { it.results() } else { vec![it] });
        values.filter(|it| !is_series || it.as_literal().is_some()).for_each(|value| self.written(value));
        self.add_if(is_series, C::BulkLoad);
        self.add(match insert.on_conflict {
            OnConflict::Fail => return,
            OnConflict::Ignore => C::InsertIgnore,
            OnConflict::Replace => C::ReplaceInto,
            OnConflict::Update { .. } => C::Upsert,
        });
    }

    /// A value that a write stores.
    fn written(&mut self, value: &Expr) {
        match value.as_literal() {
            Some(Value::Null) => self.add(C::Null),
            Some(Value::Int(int)) => self.add_if(int.abs() > SMALL_MAX, C::Large),
            Some(Value::Float(float)) => self.add_if(!float.is_finite(), C::NonFiniteFloat),
            Some(Value::Text(text)) => {
                self.add_if(text.len() > SHORT_MAX, C::LongText);
                self.add_if(!text.is_ascii(), C::NonAscii);
                self.add_if(text.contains(['\'', '\\', '%', '_', '"']), C::Punctuation);
            }
            Some(Value::Date(date)) => self.add_if(!NEAR_YEARS.contains(&date.year()), C::FarDate),
            Some(Value::Timestamp(moment)) => {
                self.add_if(!NEAR_YEARS.contains(&moment.year()), C::FarDate);
                self.add_if(moment.nanosecond() > 0, C::Fraction);
            }
            Some(_) => {}
            None => self.whole_expr(value),
        }
    }

    fn query(&mut self, whole: &Query) {
        for query in whole.all_queries() {
            self.add_if(!query.with.is_empty(), C::Cte);
            self.add_if(!query.order_by.is_empty(), C::OrderBy);
            self.add_if(query.limit.is_some(), C::Limit);
            match &query.body {
                Body::Set { op: SetOp::Intersect, .. } => self.add(C::Intersect),
                Body::Set { op: SetOp::Except, .. } => self.add(C::Except),
                Body::Set { op: SetOp::Union, .. } => self.add(C::UnionDistinct),
                Body::Set { op: SetOp::UnionAll, .. } => self.add(C::Union),
                Body::Select(select) => {
                    self.add_if(select.is_grouped() && query.time_bucket().is_some(), C::TimeBucket);
                    self.sources(select);
                    self.outputs(select);
                }
            }
        }
        whole.all_exprs().into_iter().for_each(|expr| self.expr(expr));
    }

    fn sources(&mut self, select: &Select) {
        let sources = select.sources();
        let tables: Vec<_> = sources.iter().filter_map(|source| source.table()).collect();
        self.add_if(BTreeSet::from_iter(tables.iter().map(|it| &it.name)).len() < tables.len(), C::SelfJoin);
        self.add_if(sources.len() > 2, C::ThreeWayJoin);
        self.add_if(matches!(sources[..], [only] if only.table().is_some() && only.alias.is_some()), C::TableAlias);
        self.add_if(tables.iter().any(|it| !it.partitions.is_empty()), C::PartitionSelection);
        self.add_if(sources.iter().any(|it| matches!(it.relation, Relation::Derived(_))), C::DerivedTable);
        for access in tables.iter().flat_map(|table| &table.access) {
            self.add(match access {
                Access::Binlog(_) => C::BinlogRead,
                Access::Increments(_) => C::Increments,
                Access::External(_) => C::ExternalRead,
                Access::Inspect(_) => C::Inspection,
            });
        }
        for join in select.from.iter().flat_map(|from| from.joins()) {
            self.add(match join.kind {
                JoinKind::Inner => C::Join,
                JoinKind::Full => C::FullJoin,
                _ => C::OuterJoin,
            });
            self.add_if(matches!(join.right, From::Join(_)), C::NestedJoin);
            let is_equijoin = join.on.as_ref().is_some_and(|on| on.conjuncts().into_iter().all(equates_columns));
            self.add_if(!is_equijoin, C::NonEquiJoin);
        }
        let is_unselected = |key: &&Expr| select.outputs().all(|output| output != *key);
        self.add_if(select.join_keys().iter().any(is_unselected), C::UnselectedJoinKey);
        self.add_if(select.exists_keys().iter().any(is_unselected), C::UnselectedExistsKey);
        self.add_if(select.group_by.iter().any(|key| is_unselected(&key)), C::UnselectedGroupKey);
    }

    fn outputs(&mut self, select: &Select) {
        self.add_if(select.filter.is_some(), C::Filter);
        self.add_if(select.filter.as_ref().is_some_and(tests_a_number), C::NumberAsCondition);
        self.add_if(select.distinct, C::Distinct);
        self.add_if(!select.distinct_on.is_empty(), C::DistinctOn);
        self.add_if(select.rollup, C::Rollup);
        self.add_if(select.having.is_some(), C::Having);
        self.add_if(!select.group_by.is_empty() && !select.outputs().any(Expr::has_aggregate), C::GroupByAlone);
        self.add_if(select.is_grouped(), if select.group_by.is_empty() { C::ScalarAggregate } else { C::GroupBy });
        self.add_if(select.group_by.iter().any(|key| key.as_column().is_none()), C::ComputedGroupKey);
        for output in select.outputs() {
            match &output.kind {
                ExprKind::Column(_) | ExprKind::Aggregate(_) | ExprKind::Window(_) => {}
                _ if output.has_aggregate() => self.add(C::AggregateExpression),
                _ if output.any(&|part| part.as_column().is_some()) => self.add(C::ComputedColumn),
                // `EXISTS (SELECT 1 …)` has no constant column.
                _ => self.add_if(select.items.len() > 1 || select.filter.is_none(), C::Constant),
            }
        }
    }

    fn write_filter(&mut self, filter: &Expr) {
        self.add_if(tests_a_number(filter), C::NumberAsCondition);
        self.whole_expr(filter);
    }

    fn whole_expr(&mut self, root: &Expr) {
        root.walk(&mut |expr| self.expr(expr));
    }

    /// One node, without those beneath it.
    fn expr(&mut self, expr: &Expr) {
        if let Some((function, _)) = FunctionName::called_by(expr) {
            self.add(C::Call(function));
        }
        if let ExprKind::Aggregate(call) = &expr.kind {
            self.add_if(call.filter.is_some(), C::AggregateFilter);
        }
        self.add(match &expr.kind {
            ExprKind::Aggregate(call) if call.distinct => C::DistinctAggregate,
            ExprKind::Aggregate(call) if call.arguments.is_empty() => return,
            ExprKind::Aggregate(call) => of_aggregate(call.function),
            ExprKind::Window(window) if window.frame.is_some() => C::WindowFrame,
            ExprKind::Window(_) => C::Window,
            ExprKind::Call(Function::Round, arguments) if arguments.len() > 1 => C::RoundToPlaces,
            ExprKind::Exists(_) => C::Exists,
            ExprKind::InSubquery(..) => C::InSubquery,
            ExprKind::Subquery(_) => C::ScalarSubquery,
            ExprKind::Not(inner) if matches!(inner.kind, ExprKind::Exists(_)) => C::NotExists,
            ExprKind::Not(_) => C::Not,
            ExprKind::Negate(_) => C::Negate,
            ExprKind::Binary(_, operator, _) => of_operator(*operator),
            ExprKind::IsNull(_) => C::IsNull,
            ExprKind::Case { .. } => C::Case,
            ExprKind::Cast(_, ty) if *ty != Type::Boolean => C::Cast,
            ExprKind::Collate(..) => C::Collate,
            ExprKind::AddInterval(_, interval) if interval.months().is_some() => C::MonthInterval,
            ExprKind::AddInterval(_, interval) if matches!(interval.unit, TimeUnit::Day | TimeUnit::Week) => {
                C::Interval
            }
            ExprKind::AddInterval(moment, _) if moment.ty == Type::Date => C::HoursOnDate,
            ExprKind::AddInterval(..) => C::Interval,
            ExprKind::Like(..) => C::Like,
            ExprKind::InList(..) => C::InList,
            ExprKind::Between { .. } => C::Between,
            _ => return,
        });
    }
}

fn of_aggregate(function: AggregateFunction) -> Construct {
    use AggregateFunction as A;
    match function {
        A::Count => C::CountColumn,
        A::Sum => C::PlainSum,
        A::Avg => C::PlainAvg,
        A::Min | A::Max => C::MinMax,
        A::StringAgg => C::StringAgg,
        _ => C::Variance,
    }
}

fn of_operator(operator: BinaryOp) -> Construct {
    use BinaryOp as B;
    match operator {
        B::Add => C::Add,
        B::Subtract => C::Subtract,
        B::Multiply => C::Multiply,
        B::Divide => C::Divide,
        B::Remainder => C::Remainder,
        B::Equal => C::Equal,
        B::NotEqual => C::NotEqual,
        B::Less | B::LessOrEqual | B::Greater | B::GreaterOrEqual => C::Inequality,
        B::NotDistinct => C::NotDistinct,
        B::And => C::And,
        B::Or => C::Or,
    }
}

fn equates_columns(condition: &Expr) -> bool {
    matches!(&condition.kind, ExprKind::Binary(left, BinaryOp::Equal, right)
        if left.as_column().zip(right.as_column()).is_some_and(|(left, right)| left.table != right.table))
}

/// Without types, a boolean column counts too.
fn tests_a_number(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::Not(inner) => tests_a_number(inner),
        ExprKind::Binary(left, BinaryOp::And | BinaryOp::Or, right) => tests_a_number(left) || tests_a_number(right),
        _ => !condition.is_condition() && condition.as_literal().is_none(),
    }
}

//! The features of a scenario, such as `view:join`. Those of a shrunk scenario are the conditions of its defect.
//!
//! Findings are grouped by features and known-findings files store them, so a feature never changes its meaning. A
//! narrow feature comes with the wider one that it implies: `view:outer-join` with `view:join`.

use std::collections::BTreeSet;

use itertools::Itertools;
use mvcheck_sql::ast::{
    Access, AggregateFunction, BinaryOp, Body, Expr, ExprKind, ExternalChange, Function, Insert, InsertSource, Item,
    JoinKind, Maintenance, OnConflict, Query, Relation, SetOp, Statement, TableChange, TableDef,
};
use mvcheck_sql::{Action, Collation, Control, Dialect, Exotic, Scenario, Step, Type};

pub type Features = BTreeSet<String>;

pub(crate) const NO_ROWS: &str = "data:no-rows";
/// For a failure that is not of a view, and yet needs one to be there.
pub(crate) const ANY_VIEW: &str = "view:any";
pub(crate) const REFUSED_VIEW: &str = "ddl:refused-view";
pub(crate) const FAILING_WRITE: &str = "write:failing";
const DUPLICATE: &str = "data:duplicate";
const OVERWRITE: &str = "write:overwrite";
pub(crate) const SECOND_CONNECTION: &str = "step:second-connection";

/// Whether the feature belongs to a step, so that a scenario can avoid it.
pub(crate) fn is_avoidable(word: &str) -> bool {
    ![NO_ROWS, ANY_VIEW, REFUSED_VIEW, DUPLICATE, OVERWRITE, SECOND_CONNECTION].contains(&word)
        && !word.starts_with("error:")
        && !word.starts_with("suite:")
}

/// The features that are known without running the scenario.
pub(crate) fn scenario_features(scenario: &Scenario) -> Features {
    let mut found: Features = scenario.steps.iter().flat_map(|step| step_features(step, scenario.dialect)).collect();
    let statements = scenario.steps.iter().filter_map(Step::statement);
    let views: Vec<_> =
        statements.filter_map(|it| if let Statement::CreateView(view) = it { Some(view) } else { None }).collect();
    let is_nested = views.iter().any(|outer| views.iter().any(|inner| outer.query.tables().contains(&inner.name)));
    if is_nested {
        found.insert("view:nested".into());
    }
    found
}

/// What the inserted rows have in common: a value in some column, or the key of a table whose INSERT is an upsert.
pub(crate) fn row_features(scenario: &Scenario) -> Features {
    let (mut found, statements) = (Features::new(), || scenario.steps.iter().filter_map(Step::statement));
    for statement in statements() {
        let Statement::CreateTable(table) = statement else { continue };
        let rows =
            statements().filter(|it| it.written_table() == Some(&table.name)).flat_map(inserted_rows).collect_vec();
        let repeats = |columns: &[usize]| {
            !rows.iter().map(|row| columns.iter().map(|column| row.get(*column)).collect_vec()).all_unique()
        };
        let key = table.primary_key.iter().filter_map(|name| table.column_index(name)).collect_vec();
        if table.olap.is_some() && !key.is_empty() && repeats(&key) {
            found.insert(OVERWRITE.into());
        }
        if (0..table.columns.len()).any(|column| repeats(&[column])) {
            found.insert(DUPLICATE.into());
        }
    }
    found
}

pub(crate) fn step_features(step: &Step, dialect: Dialect) -> Features {
    let mut found = Collector::default();
    match &step.action {
        Action::Send { .. } => found.add("step", "overlap"),
        Action::LoseReply(_) => found.add("fault", "lost-reply"),
        Action::Control(control) => found.control(control),
        Action::Execute(_) | Action::Await { .. } | Action::SetUp(_) | Action::Adopt { .. } => {}
    }
    if let Some(statement) = step.statement() {
        found.statement(statement, dialect);
    }
    for (group, name) in step.action.sql().into_iter().flat_map(|sql| &sql.variants.0) {
        found.add("using", &format!("{group}={name}"));
    }
    found.0
}

#[derive(Default)]
struct Collector(Features);

impl Collector {
    fn add(&mut self, group: &str, words: &str) {
        self.0.extend(words.split_whitespace().map(|word| format!("{group}:{word}")));
    }

    fn add_if(&mut self, condition: bool, group: &str, words: &str) {
        if condition {
            self.add(group, words);
        }
    }

    fn control(&mut self, control: &Control) {
        match control {
            Control::Restart(_) => self.add("fault", "restart"),
            Control::Crash(_) => self.add("fault", "restart crash"),
            Control::Disconnect => self.add("step", "rollback"),
            Control::Fail { .. } => self.add("fault", "injected-error"),
            Control::Meddle { .. } => self.add("fault", "meddling"),
            Control::Outside(ExternalChange::Drop(_)) => self.add("ddl", "drop-external"),
            Control::Configure(_) => self.add("step", "setting"),
            Control::Job { until: Some(_), .. } => self.add("step", "time overlap"),
            Control::Advance(_) | Control::Jump(_) | Control::Job { .. } => self.add("step", "time"),
            _ => {}
        }
    }

    fn statement(&mut self, statement: &Statement, dialect: Dialect) {
        for value in written_exprs(statement).into_iter().filter_map(Expr::as_literal) {
            self.add_if(value.is_null(), "data", "null");
            self.add_if(value.as_int().is_some_and(|int| int.abs() > 100), "data", "large");
        }
        match statement {
            Statement::CreateTable(table) => self.table(table, dialect),
            Statement::CreateView(view) => {
                self.query("view", &view.query);
                self.add_if(view.real_time, "view", "real-time");
                self.add("view", view.maintenance.map_or("", maintenance_word));
                self.add_if(view.schedule.is_some(), "view", "scheduled");
                self.add_if(view.partitioning.is_some(), "view", "partitioned");
            }
            Statement::Select(query) => self.query("query", query),
            Statement::Insert(insert) => self.add(
                "write",
                match insert.on_conflict {
                    OnConflict::Fail => "",
                    OnConflict::Ignore => "ignore",
                    OnConflict::Replace => "removal replace",
                    OnConflict::Update { .. } => "removal upsert",
                },
            ),
            Statement::Update(_) => self.add("write", "removal update"),
            Statement::Delete(_) => self.add("write", "removal"),
            Statement::Begin => self.add("step", "transaction"),
            Statement::Rollback => self.add("step", "rollback"),
            Statement::RollbackTo(_) => self.add("step", "rollback savepoint"),
            Statement::Refresh(refresh) => {
                self.add_if(refresh.method == Some(Maintenance::Complete), "refresh", "complete");
                self.add_if(refresh.concurrently, "refresh", "concurrently");
                self.add_if(refresh.partition.is_some(), "refresh", "partition");
                self.add_if(!refresh.window.is_whole(), "refresh", "window");
            }
            Statement::Housekeeping(work) => self.add("housekeeping", &work.operation.as_str().to_lowercase()),
            Statement::PurgeLog(_) => self.add("step", "purge"),
            Statement::CreateLog(log) => self.add_if(log.or_replace, "ddl", "replace-log"),
            Statement::AlterLog { .. } => self.add("ddl", "alter-log"),
            Statement::DropLog(_) => self.add("ddl", "drop-log"),
            Statement::DropView(_) => self.add("ddl", "drop-view"),
            Statement::DropTable(_) => self.add("ddl", "drop-table"),
            Statement::CreateIndex { .. } => self.add("ddl", "index"),
            Statement::AlterTable { change: TableChange::AddColumn(_), .. } => self.add("ddl", "add-column"),
            Statement::AlterTable {
                change: TableChange::Truncate | TableChange::TruncatePartition(_) | TableChange::DropPartition(_),
                ..
            } => self.add("ddl", "alter-table truncate"),
            Statement::AlterTable { .. } => self.add("ddl", "alter-table"),
            _ => {}
        }
    }

    fn table(&mut self, table: &TableDef, dialect: Dialect) {
        self.add_if(table.partitioning.is_some(), "table", "partitioned");
        self.add_if(!table.foreign_keys.is_empty(), "table", "foreign-key");
        for column in &table.columns {
            self.add_if(column.not_null, "table", "not-null");
            self.add_if(column.auto_increment, "table", "auto-increment");
            let words = match column.ty {
                Type::Integer { unsigned: true, .. } => "unsigned",
                Type::Integer { bits: 64, .. } if dialect.plain_integer() != Type::BIGINT => "bigint",
                Type::Decimal { .. } => "decimal",
                Type::Real | Type::Double => "float",
                Type::Text { collation, .. } if collation == dialect.default_collation() => "text",
                Type::Text { collation: Collation::CaseInsensitive | Collation::NoCase, .. } => "text case-insensitive",
                Type::Text { .. } => "text binary-collation",
                Type::Binary { .. } => "bytes",
                Type::Date | Type::Timestamp => "temporal",
                Type::Instant => "temporal timestamptz",
                Type::Exotic(Exotic::Uuid) => "uuid",
                Type::Exotic(Exotic::Enum(_)) => "enum",
                _ => "",
            };
            self.add("type", words);
        }
    }

    fn query(&mut self, group: &str, whole: &Query) {
        for query in whole.all_queries() {
            self.add_if(!query.with.is_empty(), group, "derived-table");
            self.add_if(!query.order_by.is_empty(), group, "order-by");
            self.add_if(query.limit.is_some(), group, "limit");
            let select = match &query.body {
                Body::Select(select) => select,
                Body::Set { op, .. } => {
                    self.add(
                        group,
                        match op {
                            SetOp::UnionAll => "union",
                            SetOp::Union => "union union-distinct",
                            SetOp::Intersect => "intersect",
                            SetOp::Except => "except",
                        },
                    );
                    continue;
                }
            };
            self.add_if(select.distinct, group, "distinct");
            self.add_if(!select.distinct_on.is_empty(), group, "distinct-on");
            self.add_if(select.rollup, group, "rollup");
            self.add_if(select.filter.is_some(), group, "filter");
            self.add_if(select.having.is_some(), group, "having");
            self.add_if(
                select.is_grouped(),
                group,
                if select.group_by.is_empty() { "scalar-aggregate" } else { "group-by" },
            );
            self.add_if(select.group_by.iter().any(|key| key.as_column().is_none()), group, "computed-key");
            let is_constant = |item: &Item| matches!(item, Item::Expr { expr, .. } if !expr.any(&is_variable));
            self.add_if(std::ptr::eq(query, whole) && select.items.iter().any(is_constant), group, "constant");
            let sources = select.sources();
            self.add_if(sources.iter().any(|it| matches!(it.relation, Relation::Derived(_))), group, "derived-table");
            let tables = sources.iter().filter_map(|source| source.table());
            self.add_if(!tables.map(|table| &table.name).all_unique(), group, "self-join");
            for join in select.from.iter().flat_map(|from| from.joins()) {
                self.add(group, if join.kind == JoinKind::Inner { "join" } else { "join outer-join" });
            }
        }
        self.add_if(whole.table_refs().iter().any(|table| !table.partitions.is_empty()), group, "partition-selection");
        for access in whole.table_refs().into_iter().flat_map(|table| &table.access) {
            self.add(
                group,
                match access {
                    Access::Binlog(_) => "binlog",
                    Access::Increments(_) => "binlog increments",
                    Access::External(_) => "external",
                    Access::Inspect(_) => "inspection",
                },
            );
        }
        for expr in whole.all_exprs() {
            self.add(group, expr_words(expr));
            self.add_if(
                matches!(&expr.kind, ExprKind::Aggregate(call) if call.filter.is_some()),
                group,
                "aggregate-filter",
            );
        }
    }
}

/// A view that is refreshed on demand, or at every write, has no feature for that.
fn maintenance_word(maintenance: Maintenance) -> &'static str {
    match maintenance {
        Maintenance::Eventual => "eventual",
        Maintenance::InsertOnly => "insert-only",
        Maintenance::Projection => "projection",
        Maintenance::Windowed => "windowed",
        _ => "",
    }
}

fn written_exprs(statement: &Statement) -> Vec<&Expr> {
    match statement {
        Statement::Update(update) => update.assignments.iter().map(|it| &it.value).collect(),
        _ => inserted_rows(statement).iter().flatten().collect(),
    }
}

fn inserted_rows(statement: &Statement) -> &[Vec<Expr>] {
    if let Statement::Insert(Insert { source: InsertSource::Values(rows), .. }) = statement { rows } else { &[] }
}

fn is_variable(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Column(_) | ExprKind::Aggregate(_) | ExprKind::Window(_)) || expr.subquery().is_some()
}

fn expr_words(expr: &Expr) -> &'static str {
    use AggregateFunction as A;
    match &expr.kind {
        ExprKind::Aggregate(call) if call.distinct => "distinct-aggregate",
        ExprKind::Aggregate(call) => match call.function {
            A::Count if call.arguments.is_empty() => "",
            A::Count => "count-column",
            A::Sum => "sum",
            A::Avg => "avg",
            A::Min | A::Max => "min-max",
            A::StringAgg => "string-agg",
            _ => "variance",
        },
        ExprKind::Window(window) if window.frame.is_some() => "window window-frame",
        ExprKind::Window(_) => "window",
        ExprKind::Call(Function::Timezone, _) => "expression time-zone",
        ExprKind::Subquery(_) | ExprKind::Exists(_) | ExprKind::InSubquery(..) => "subquery",
        ExprKind::Binary(_, op, _) if op.is_arithmetic() => "expression",
        ExprKind::Binary(_, BinaryOp::Or, _) => "or",
        ExprKind::IsNull(_) | ExprKind::Binary(_, BinaryOp::NotDistinct, _) => "null-test",
        ExprKind::Case { .. } | ExprKind::Call(Function::Coalesce | Function::Nullif, _) => "expression conditional",
        ExprKind::Cast(..) => "expression cast",
        ExprKind::Collate(..) => "collate",
        ExprKind::Like(..) => "like",
        ExprKind::InList(..) | ExprKind::Between { .. } => "range-test",
        ExprKind::Call(..) | ExprKind::Negate(_) | ExprKind::AddInterval(..) => "expression",
        _ => "",
    }
}

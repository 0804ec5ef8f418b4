//! Every construct: its word, where it stands, what it is a case of, how often a scenario has it, and what it needs.
//!
//! Profiles and known findings store these words, so a word never changes its meaning.

use super::row::{Place::*, TableRow, anywhere, at};
use crate::ast::{AggregateFunction, Function};
use crate::print::FunctionName;
use crate::profile::summary::Capability as Has;

macro_rules! constructs {
    ($($(#[$doc:meta])* $name:ident => $row:expr,)*) => {
        /// Something that a scenario can use: a type, a clause, an operator, a function, a kind of write or a fault.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
        #[serde(try_from = "String")]
        pub enum Construct {
            $($(#[$doc])* $name,)*
            Call(FunctionName),
        }

        impl Construct {
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$name),*].into_iter().chain(FunctionName::all().map(Self::Call))
            }

            pub fn row(self) -> TableRow<Self> {
                use Construct::*;
                match self {
                    $($name => const { $row },)*
                    Call(function) => of_call(function),
                }
            }
        }
    };
}

constructs! {
    // Columns.
    Tinyint => at(Type, "tinyint"),
    /// Unless every integer is one.
    Bigint => at(Type, "bigint").told("bigint columns"),
    Unsigned => at(Type, "unsigned").drawn(30).told("unsigned columns"),
    Decimal => at(Type, "decimal").drawn(45).told("decimal columns"),
    /// Without a precision.
    Numeric => at(Type, "numeric").drawn(45),
    Float => at(Type, "float").drawn(45).told("float columns"),
    Text => at(Type, "text").drawn(65).told("text columns"),
    Char => at(Type, "char").within(Text),
    /// Other than the default.
    Collation => at(Type, "collation").within(Text).drawn(40),
    CaseInsensitive => at(Type, "case-insensitive").within(Collation).told("case-insensitive columns"),
    BinaryCollation => at(Type, "binary-collation").within(Collation).told("binary-collation columns"),
    Bytes => at(Type, "bytes").drawn(25).told("bytes columns"),
    Temporal => at(Type, "temporal").drawn(45).told("temporal columns"),
    Timestamptz => at(Type, "timestamptz").within(Temporal).drawn(45).told("timestamptz columns"),
    Uuid => at(Type, "uuid").drawn(45).told("uuid columns"),
    /// By `CREATE TYPE`.
    Enum => at(Type, "enum").drawn(45).told("enum columns"),
    /// A key that is no INT, or columns of two types that are joined.
    MixedKeys => at(Type, "mixed-keys").drawn(45),

    // Tables.
    NotNull => at(Table, "not-null").told("NOT NULL"),
    AutoIncrement => at(Table, "auto-increment").drawn(15).told("an auto-increment key"),
    /// Enforced, with cascades.
    ForeignKey => at(Table, "foreign-key").drawn(15).told("a foreign key"),
    Keyless => at(Table, "keyless").drawn(45),
    Partitions => at(Table, "partitioned").needs(&[Has::Partitions]).drawn(30).if_slow(15).told("partitions"),
    HashPartitions => at(Table, "hash-partitions").within(Partitions),
    RangePartitions => at(Table, "range-partitions").within(Partitions),
    /// Doris's and StarRocks's.
    KeyModel => at(Table, "key-model"),
    RowBinlog => at(Table, "row-binlog").within(KeyModel).needs(&[Has::RowBinlog]),
    /// The row binlog under its other name. A server has one name or the other.
    Changelog => at(Table, "changelog").within(RowBinlog).needs(&[Has::AnyDialect]).drawn(20),
    ExternalTable => at(Table, "external-table").needs(&[Has::ViewDependencies, Has::ExternalTables]),

    // Values.
    Null => at(Data, "null").drawn(80).told("NULL"),
    Large => at(Data, "large").drawn(25).told("large numbers"),
    InexactFloat => at(Data, "inexact-float").drawn(25),
    /// NaN and the infinities, as PostgreSQL orders them.
    NonFiniteFloat => at(Data, "non-finite-float").drawn(25),
    /// Texts that differ only in case or in trailing spaces.
    TextVariant => at(Data, "text-variant").drawn(45),
    Duplicate => at(Data, "duplicate").told("duplicates"),
    NoRows => at(Data, "no-rows").untold(),

    // Writes.
    /// Any write that can take a row away.
    Removal => at(Write, "removal").told("a DELETE"),
    Delete => at(Write, "delete").within(Removal).drawn(80),
    Update => at(Write, "update").within(Removal).drawn(80).told("UPDATE"),
    KeyUpdate => at(Write, "key-update").drawn(45),
    Upsert => at(Write, "upsert").within(Removal).drawn(45).told("an upsert"),
    InsertIgnore => at(Write, "insert-ignore").stored_as("ignore").told("INSERT IGNORE"),
    ReplaceInto => at(Write, "replace-into").within(Removal).drawn(45).stored_as("replace").told("REPLACE"),
    /// An INSERT of a key that a table with a key model has already.
    Overwrite => at(Write, "overwrite").told("an overwrite"),
    PartialUpdate => at(Write, "partial-update").needs(&[Has::RowBinlog]).drawn(60),
    FailingWrite => at(Write, "failing-write").drawn(45).stored_as("failing").told("a failed write"),

    // Views.
    /// For a failure that is not of a view, and yet needs one to be there.
    AnyView => at(View, "any-view").stored_as("any").untold(),
    NestedView => at(View, "nested-view").needs(&[Has::NestedViews]).drawn(25).stored_as("nested").told("a view beneath it"),
    RealTime => at(View, "real-time").needs(&[Has::RealTimeViews, Has::Logs]).drawn(30).if_slow(60).told("real-time refresh"),
    Schedule => at(View, "scheduled").needs(&[Has::Simulated, Has::Logs]).drawn(40).told("scheduled refresh"),
    PartitionedView => at(View, "partitioned-view").stored_as("partitioned").told("partitions"),
    Eventual => at(View, "eventual").told("eventual refresh"),
    InsertOnly => at(View, "insert-only").told("insert-only refresh"),
    Windowed => at(View, "windowed").told("windowed refresh"),
    Projection => at(View, "projection").untold(),
    CompleteRefresh => at(Refresh, "complete-refresh").stored_as("complete").told("a complete refresh"),
    ConcurrentRefresh => at(Refresh, "concurrent-refresh").stored_as("concurrently").told("a concurrent refresh"),
    PartitionRefresh => at(Refresh, "partition-refresh").stored_as("partition").told("a refresh of a partition"),
    WindowRefresh => at(Refresh, "window-refresh").stored_as("window").told("a refresh of a window"),
    /// A query that filters, groups or joins a view.
    QueryOfView => at(Query, "query-of-view").drawn(30).if_slow(70),
    Rewrite => at(Query, "rewrite").needs(&[Has::Rewrite]).drawn(40).if_slow(75),

    // Joins.
    Join => anywhere("join").drawn(65).told("a join"),
    OuterJoin => anywhere("outer-join").within(Join).drawn(45).told("an outer join"),
    FullJoin => anywhere("full-join").within(OuterJoin),
    SelfJoin => anywhere("self-join").within(Join).told("a self join"),
    ThreeWayJoin => anywhere("three-way-join").within(Join),
    /// On the right of another.
    NestedJoin => anywhere("nested-join").within(Join),
    NonEquiJoin => anywhere("non-equi-join").within(Join),
    UnselectedJoinKey => anywhere("unselected-join-key"),

    // Groups.
    /// Any grouped query.
    Aggregate => anywhere("aggregate"),
    GroupBy => anywhere("group-by").within(Aggregate).drawn(80).told("GROUP BY"),
    ScalarAggregate => anywhere("scalar-aggregate").within(Aggregate).drawn(45).told("an ungrouped aggregate"),
    /// With no aggregate.
    GroupByAlone => anywhere("group-by-alone").within(GroupBy),
    UnselectedGroupKey => anywhere("unselected-group-key").within(GroupBy),
    ComputedGroupKey => anywhere("computed-group-key").stored_as("computed-key").told("a computed key"),
    TimeBucket => anywhere("time-bucket"),
    Rollup => anywhere("rollup").drawn(20).told("ROLLUP"),
    Having => anywhere("having").drawn(45).told("HAVING"),
    AggregateExpression => anywhere("aggregate-expression"),
    AggregateFilter => anywhere("aggregate-filter").drawn(20).told("FILTER"),
    DistinctAggregate => anywhere("distinct-aggregate").told("a distinct aggregate"),
    // These are calls with neither DISTINCT nor a window.
    CountColumn => anywhere("count-column").told("COUNT of a column"),
    PlainSum => anywhere("plain-sum").within(aggregate(AggregateFunction::Sum)).stored_as("sum").told("SUM"),
    PlainAvg => anywhere("plain-avg").within(aggregate(AggregateFunction::Avg)).drawn(45).stored_as("avg").told("AVG"),
    MinMax => anywhere("min-max").drawn(45).told("MIN or MAX"),
    Variance => anywhere("variance").drawn(25).told("a variance"),
    StringAgg => anywhere("string-agg").within(aggregate(AggregateFunction::StringAgg)).drawn(20).told("STRING_AGG"),

    // Subqueries.
    /// Any in an expression.
    Subquery => anywhere("subquery").drawn(45).told("a subquery"),
    Exists => anywhere("exists").within(Subquery),
    NotExists => anywhere("not-exists").within(Exists),
    UnselectedExistsKey => anywhere("unselected-exists-key"),
    InSubquery => anywhere("in-subquery").within(Subquery),
    ScalarSubquery => anywhere("scalar-subquery").within(Subquery),
    QueryAsTable => anywhere("query-as-table").stored_as("derived-table").told("a derived table"),
    DerivedTable => anywhere("derived-table").within(QueryAsTable).drawn(20),
    Cte => anywhere("cte").within(QueryAsTable),

    // The other clauses.
    Filter => anywhere("filter").drawn(80).told("WHERE"),
    Distinct => anywhere("distinct").drawn(45).told("DISTINCT"),
    DistinctOn => anywhere("distinct-on").drawn(20).told("DISTINCT ON"),
    Union => anywhere("union").drawn(45).told("UNION"),
    UnionDistinct => anywhere("union-distinct").within(Union).told("UNION DISTINCT"),
    Intersect => anywhere("intersect").drawn(45).told("INTERSECT"),
    Except => anywhere("except").drawn(45).told("EXCEPT"),
    Window => anywhere("window").drawn(25).told("a window"),
    WindowFrame => anywhere("window-frame").within(Window).drawn(45).told("a window frame"),
    OrderBy => anywhere("order-by").told("ORDER BY"),
    Limit => anywhere("limit").drawn(25).told("LIMIT"),
    /// As a column.
    Constant => anywhere("constant").drawn(45).told("a constant"),
    ComputedColumn => anywhere("computed-column"),
    PartitionSelection => anywhere("partition-selection").told("a partition selection"),
    BinlogRead => anywhere("binlog").untold(),
    Increments => anywhere("increments").within(BinlogRead).told("increments"),
    ExternalRead => anywhere("external").told("an external table"),
    Inspection => anywhere("inspection").needs(&[Has::ViewDependencies]).untold(),

    // Expressions.
    Expression => anywhere("expression").drawn(65).told("an expression"),
    Arithmetic => anywhere("arithmetic").within(Expression),
    Add => anywhere("add").within(Arithmetic),
    Subtract => anywhere("subtract").within(Arithmetic),
    Multiply => anywhere("multiply").within(Arithmetic),
    Divide => anywhere("divide").within(Arithmetic),
    Remainder => anywhere("remainder").within(Arithmetic),
    Negate => anywhere("negate").within(Arithmetic),
    Conditional => anywhere("conditional").within(Expression).told("CASE or COALESCE"),
    Case => anywhere("case").within(Conditional),
    Cast => anywhere("cast").within(Expression).told("CAST"),
    Interval => anywhere("interval").within(Expression),
    MonthInterval => anywhere("month-interval").within(Interval),
    /// Less than a day, added to a date. Only an expression that has its types shows it.
    HoursOnDate => anywhere("hours-on-date").within(Interval),
    /// What reports do to a number or a time, such as rounding it or moving it by months.
    ReportFunction => anywhere("report-function").drawn(45),
    RoundToPlaces => anywhere("round-to-places"),
    Collate => anywhere("collate").told("COLLATE"),
    Equal => anywhere("equal"),
    NotEqual => anywhere("not-equal"),
    /// `<`, `<=`, `>` or `>=`.
    Inequality => anywhere("inequality"),
    And => anywhere("and"),
    Or => anywhere("or").told("OR"),
    Not => anywhere("not"),
    Like => anywhere("like").told("LIKE"),
    NullTest => anywhere("null-test").told("IS NULL"),
    IsNull => anywhere("is-null").within(NullTest),
    NotDistinct => anywhere("not-distinct").within(NullTest),
    RangeTest => anywhere("range-test").told("IN or BETWEEN"),
    InList => anywhere("in-list").within(RangeTest),
    Between => anywhere("between").within(RangeTest),

    // DDL.
    TableDdl => at(Ddl, "table-ddl").drawn(30).if_slow(15),
    Index => at(Ddl, "index").told("CREATE INDEX"),
    DropTable => at(Ddl, "drop-table").told("DROP TABLE"),
    AddColumn => at(Ddl, "add-column").told("ADD COLUMN"),
    AddColumnWithDefault => at(Ddl, "add-column-with-default").within(AddColumn),
    /// Any but ADD COLUMN.
    AlterTable => at(Ddl, "alter-table").told("ALTER TABLE"),
    /// A table or a partition loses all its rows.
    Emptying => at(Ddl, "emptying").within(AlterTable).stored_as("truncate").told("TRUNCATE"),
    Truncate => at(Ddl, "truncate").within(Emptying),
    /// A column is dropped or renamed under a view.
    ColumnDdl => at(Ddl, "column-ddl").within(AlterTable).drawn(35),
    DropColumn => at(Ddl, "drop-column").within(ColumnDdl),
    RenameColumn => at(Ddl, "rename-column").within(ColumnDdl),
    ViewDdl => at(Ddl, "view-ddl").drawn(30).if_slow(15),
    DropView => at(Ddl, "drop-view").told("DROP VIEW"),
    RenameView => at(Ddl, "rename-view").drawn(45),
    /// A new view has the name of one that was dropped.
    ReusedName => at(Ddl, "reused-name").drawn(45),
    RefusedView => at(Ddl, "refused-view").told("a refused view"),
    /// A rollback undoes DDL and refreshes.
    TransactionalDdl => at(Ddl, "transactional-ddl").drawn(25),
    Log => at(Ddl, "log").needs(&[Has::Logs]),
    AutomaticLog => at(Ddl, "automatic-log").needs(&[Has::Logs, Has::AutomaticLogs]).drawn(10),
    LogDdl => at(Ddl, "log-ddl").needs(&[Has::Logs]).drawn(35).if_slow(10),
    ReplaceLog => at(Ddl, "replace-log").within(LogDdl).told("a replaced log"),
    AlterLog => at(Ddl, "alter-log").within(LogDdl).told("an altered log"),
    DropLog => at(Ddl, "drop-log").within(LogDdl).told("a dropped log"),
    DropExternal => at(Ddl, "drop-external").told("a dropped external table"),

    // The other steps.
    Transaction => at(Step, "transaction").drawn(65).told("a transaction"),
    Rollback => at(Step, "rollback").within(Transaction).drawn(45).told("a rollback"),
    /// ROLLBACK TO.
    Savepoint => at(Step, "savepoint").within(Rollback).needs(&[Has::Savepoints]).drawn(45).told("a savepoint"),
    SecondConnection => at(Step, "second-connection").told("a second connection"),
    Overlap => at(Step, "overlap").drawn(50).if_slow(20).told("overlapping statements"),
    Time => at(Step, "time").needs(&[Has::Simulated, Has::Logs]).drawn(40).told("time passes"),
    /// The clock moves back, or stands, under a row binlog.
    ClockStep => at(Step, "clock-step").needs(&[Has::Simulated, Has::RowBinlog]).drawn(60),
    Purge => at(Step, "purge").told("a purge"),
    Setting => at(Step, "setting").untold(),
    Housekeeping => at(Step, "housekeeping").needs(&[Has::Housekeeping]).drawn(70),
    /// One of the profile's other ways to make a table or to write.
    Alternative => at(Step, "alternative"),

    // Faults.
    Restart => at(Fault, "restart").drawn(40).if_slow(6).told("a restart"),
    Crash => at(Fault, "crash").within(Restart).told("a crash"),
    LostReply => at(Fault, "lost-reply").drawn(20).told("a lost reply"),
    InjectedError => at(Fault, "injected-error").needs(&[Has::Simulated]).drawn(20).told("an injected error"),
    FullDisk => at(Fault, "full-disk").needs(&[Has::Simulated]).drawn(20),
    Meddling => at(Fault, "meddling").needs(&[Has::Simulated, Has::Logs]).drawn(40).told("meddling with a log's metadata"),
}

const fn aggregate(function: AggregateFunction) -> Construct {
    Construct::Call(FunctionName::Aggregate(function))
}

/// Its word is the function's name.
fn of_call(function: FunctionName) -> TableRow<Construct> {
    let row = anywhere("");
    match function {
        FunctionName::Scalar(Function::Coalesce | Function::Nullif) => row.within(Construct::Conditional),
        FunctionName::Scalar(Function::Timezone) => {
            row.within(Construct::Expression).stored_as("time-zone").told("a time zone")
        }
        FunctionName::Scalar(_) => row.within(Construct::Expression),
        FunctionName::Aggregate(_) | FunctionName::Window(_) => row,
    }
}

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
    Bigint => at(Type, "bigint").listed(),
    Unsigned => at(Type, "unsigned").drawn(30).listed(),
    Decimal => at(Type, "decimal").drawn(45).listed(),
    /// Without a precision.
    Numeric => at(Type, "numeric").drawn(45),
    Float => at(Type, "float").drawn(45).listed(),
    Text => at(Type, "text").drawn(65).listed(),
    Char => at(Type, "char").within(Text),
    /// Other than the default.
    Collation => at(Type, "collation").within(Text).drawn(40),
    CaseInsensitive => at(Type, "case-insensitive").within(Collation).listed(),
    BinaryCollation => at(Type, "binary-collation").within(Collation).listed(),
    Bytes => at(Type, "bytes").drawn(25).listed(),
    Temporal => at(Type, "temporal").drawn(45).listed(),
    Timestamptz => at(Type, "timestamptz").within(Temporal).drawn(45).listed(),
    TimeOfDay => at(Type, "time-of-day").within(Temporal).drawn(35).on_request(),
    Uuid => at(Type, "uuid").drawn(45).listed(),
    /// By `CREATE TYPE`.
    Enum => at(Type, "enum").drawn(45).listed(),
    /// A key that is no INT, or columns of two types that are joined.
    MixedKeys => at(Type, "mixed-keys").drawn(45),

    // Tables.
    NotNull => at(Table, "not-null").listed(),
    AutoIncrement => at(Table, "auto-increment").drawn(15).listed(),
    /// Enforced, with cascades.
    ForeignKey => at(Table, "foreign-key").drawn(15).listed(),
    GeneratedColumn => at(Table, "generated-column").drawn(15).on_request(),
    Keyless => at(Table, "keyless").drawn(45),
    Partitions => at(Table, "partitioned").needs(&[Has::Partitions]).drawn(30).if_slow(15).listed(),
    HashPartitions => at(Table, "hash-partitions").within(Partitions),
    RangePartitions => at(Table, "range-partitions").within(Partitions),
    /// One for each value of a column, or of its date.
    ValuePartitions => at(Table, "value-partitions").needs(&[Has::ViewsByPartition]).drawn(70),
    /// Doris's and StarRocks's.
    KeyModel => at(Table, "key-model"),
    AggregateKey => at(Table, "aggregate-key").within(KeyModel).drawn(45).listed(),
    RowBinlog => at(Table, "row-binlog").within(KeyModel).needs(&[Has::RowBinlog]),
    /// The row binlog under its other name. A server has one name or the other.
    Changelog => at(Table, "changelog").within(RowBinlog).needs(&[Has::AnyDialect]).drawn(20),
    ExternalTable => at(Table, "external-table").needs(&[Has::ViewDependencies, Has::ExternalTables]),

    // Names.
    /// With a space, a hyphen, a letter beyond ASCII or the like.
    QuotedName => at(Table, "quoted-name").drawn(8),
    /// With a character that quotes names, which must then be doubled.
    QuoteInName => at(Table, "quote-in-name").within(QuotedName).drawn(40),
    MixedCaseName => at(Table, "mixed-case-name").drawn(8),
    ReservedName => at(Table, "reserved-name").drawn(8),
    /// PostgreSQL's. Its table has the name of one in the first.
    SecondSchema => at(Table, "second-schema").drawn(10).on_request(),
    /// An output is called as some column of a table is.
    AliasLikeColumn => at(Table, "alias-like-column").drawn(25),
    /// A table is called as another table is, or as a view.
    AliasLikeTable => at(Table, "alias-like-table").drawn(10),

    // Values.
    Null => at(Data, "null").drawn(80).listed(),
    Large => at(Data, "large").drawn(25).listed(),
    InexactFloat => at(Data, "inexact-float").drawn(25),
    /// NaN and the infinities, as PostgreSQL orders them.
    NonFiniteFloat => at(Data, "non-finite-float").drawn(25),
    /// Texts that differ only in case or in trailing spaces.
    TextVariant => at(Data, "text-variant").drawn(45),
    /// Letters beyond ASCII, which every function of texts must count as one character each.
    NonAscii => at(Data, "non-ascii").drawn(20).on_request(),
    /// Quotes, backslashes and wildcards.
    Punctuation => at(Data, "punctuation").drawn(15),
    LongText => at(Data, "long-text").drawn(10),
    /// Of a second.
    Fraction => at(Data, "fraction").drawn(40),
    /// Before 1970, or after 2038.
    FarDate => at(Data, "far-date").drawn(15),
    BulkLoad => at(Data, "bulk-load").drawn(14),
    Duplicate => at(Data, "duplicate").listed(),
    NoRows => at(Data, "no-rows").listed(),

    // Writes.
    /// Any write that can take a row away.
    Removal => at(Write, "removal").listed(),
    Delete => at(Write, "delete").within(Removal).drawn(80),
    Update => at(Write, "update").within(Removal).drawn(80).listed(),
    KeyUpdate => at(Write, "key-update").drawn(45),
    Upsert => at(Write, "upsert").within(Removal).drawn(45).listed(),
    InsertIgnore => at(Write, "insert-ignore").stored_as("ignore").listed(),
    ReplaceInto => at(Write, "replace-into").within(Removal).drawn(45).stored_as("replace").listed(),
    /// An INSERT of a key that a table with a key model has already.
    Overwrite => at(Write, "overwrite").listed(),
    PartialUpdate => at(Write, "partial-update").needs(&[Has::RowBinlog]).drawn(60),
    FailingWrite => at(Write, "failing-write").drawn(45).stored_as("failing").listed(),

    // Views.
    /// For a failure that is not of a view, and yet needs one to be there.
    AnyView => at(View, "any-view").stored_as("any").listed(),
    NestedView => at(View, "nested-view").needs(&[Has::NestedViews]).drawn(25).if_slow(40).stored_as("nested").listed(),
    /// One that is not materialized, between a view and its table.
    PlainView => at(View, "plain-view").drawn(10).on_request(),
    RealTime => at(View, "real-time").needs(&[Has::RealTimeViews, Has::Logs]).drawn(30).if_slow(60).listed(),
    Schedule => at(View, "scheduled").needs(&[Has::Simulated, Has::Logs]).drawn(40).listed(),
    PartitionedView => at(View, "partitioned-view").stored_as("partitioned").listed(),
    Eventual => at(View, "eventual").listed(),
    InsertOnly => at(View, "insert-only").listed(),
    Windowed => at(View, "windowed").listed(),
    OnRead => at(View, "on-read").listed(),
    Projection => at(View, "projection").listed(),
    CompleteRefresh => at(Refresh, "complete-refresh").stored_as("complete").listed(),
    ConcurrentRefresh => at(Refresh, "concurrent-refresh").stored_as("concurrently").listed(),
    PartitionRefresh => at(Refresh, "partition-refresh").stored_as("partition").listed(),
    WindowRefresh => at(Refresh, "window-refresh").stored_as("window").listed(),
    /// A query that filters, groups or joins a view.
    QueryOfView => at(Query, "query-of-view").drawn(30).if_slow(70),
    Rewrite => at(Query, "rewrite").needs(&[Has::Rewrite]).drawn(40).if_slow(75),

    // Joins.
    Join => anywhere("join").drawn(65).listed(),
    OuterJoin => anywhere("outer-join").within(Join).drawn(45).listed(),
    FullJoin => anywhere("full-join").within(OuterJoin),
    SelfJoin => anywhere("self-join").within(Join).listed(),
    ThreeWayJoin => anywhere("three-way-join").within(Join),
    /// On the right of another.
    NestedJoin => anywhere("nested-join").within(Join),
    NonEquiJoin => anywhere("non-equi-join").within(Join),
    UnselectedJoinKey => anywhere("unselected-join-key"),

    // Groups.
    /// Any grouped query.
    Aggregate => anywhere("aggregate"),
    GroupBy => anywhere("group-by").within(Aggregate).drawn(80).listed(),
    ScalarAggregate => anywhere("scalar-aggregate").within(Aggregate).drawn(45).listed(),
    /// With no aggregate.
    GroupByAlone => anywhere("group-by-alone").within(GroupBy),
    UnselectedGroupKey => anywhere("unselected-group-key").within(GroupBy),
    ComputedGroupKey => anywhere("computed-group-key").stored_as("computed-key").listed(),
    TimeBucket => anywhere("time-bucket"),
    Rollup => anywhere("rollup").drawn(20).listed(),
    Having => anywhere("having").drawn(45).listed(),
    AggregateExpression => anywhere("aggregate-expression"),
    AggregateFilter => anywhere("aggregate-filter").drawn(20).listed(),
    DistinctAggregate => anywhere("distinct-aggregate").listed(),
    // These are calls with neither DISTINCT nor a window.
    CountColumn => anywhere("count-column").listed(),
    PlainSum => anywhere("plain-sum").within(aggregate(AggregateFunction::Sum)).stored_as("sum").listed(),
    PlainAvg => anywhere("plain-avg").within(aggregate(AggregateFunction::Avg)).drawn(45).stored_as("avg").listed(),
    MinMax => anywhere("min-max").drawn(45).listed(),
    Variance => anywhere("variance").drawn(25).listed(),
    StringAgg => anywhere("string-agg").within(aggregate(AggregateFunction::StringAgg)).drawn(20).listed(),

    // Subqueries.
    /// Any in an expression.
    Subquery => anywhere("subquery").drawn(45).listed(),
    Exists => anywhere("exists").within(Subquery),
    NotExists => anywhere("not-exists").within(Exists),
    UnselectedExistsKey => anywhere("unselected-exists-key"),
    InSubquery => anywhere("in-subquery").within(Subquery),
    ScalarSubquery => anywhere("scalar-subquery").within(Subquery),
    QueryAsTable => anywhere("query-as-table").stored_as("derived-table").listed(),
    DerivedTable => anywhere("derived-table").within(QueryAsTable).drawn(20),
    Cte => anywhere("cte").within(QueryAsTable),

    // The other clauses.
    Filter => anywhere("filter").drawn(80).listed(),
    Distinct => anywhere("distinct").drawn(45).listed(),
    DistinctOn => anywhere("distinct-on").drawn(20).listed(),
    Union => anywhere("union").drawn(45).listed(),
    UnionDistinct => anywhere("union-distinct").within(Union).listed(),
    Intersect => anywhere("intersect").drawn(45).listed(),
    Except => anywhere("except").drawn(45).listed(),
    Window => anywhere("window").drawn(25).listed(),
    WindowFrame => anywhere("window-frame").within(Window).drawn(45).listed(),
    OrderBy => anywhere("order-by").listed(),
    Limit => anywhere("limit").drawn(25).listed(),
    /// A key that is given by its output's alias.
    GroupByAlias => anywhere("group-by-alias").drawn(20).on_request(),
    /// As a column.
    Constant => anywhere("constant").drawn(45).listed(),
    ComputedColumn => anywhere("computed-column"),
    /// On the one table of a query.
    TableAlias => anywhere("table-alias"),
    PartitionSelection => anywhere("partition-selection").listed(),
    BinlogRead => anywhere("binlog").listed(),
    Increments => anywhere("increments").within(BinlogRead).listed(),
    ExternalRead => anywhere("external").listed(),
    Inspection => anywhere("inspection").needs(&[Has::ViewDependencies]).listed(),

    // Expressions.
    Expression => anywhere("expression").drawn(65).listed(),
    Arithmetic => anywhere("arithmetic").within(Expression),
    Add => anywhere("add").within(Arithmetic),
    Subtract => anywhere("subtract").within(Arithmetic),
    Multiply => anywhere("multiply").within(Arithmetic),
    Divide => anywhere("divide").within(Arithmetic).on_request(),
    Remainder => anywhere("remainder").within(Arithmetic),
    Negate => anywhere("negate").within(Arithmetic),
    Conditional => anywhere("conditional").within(Expression).listed(),
    Case => anywhere("case").within(Conditional),
    Cast => anywhere("cast").within(Expression).listed(),
    Interval => anywhere("interval").within(Expression),
    MonthInterval => anywhere("month-interval").within(Interval),
    /// Less than a day, added to a date. Only an expression that has its types shows it.
    HoursOnDate => anywhere("hours-on-date").within(Interval),
    /// What reports do to a number or a time, such as rounding it or moving it by months.
    ReportFunction => anywhere("report-function").drawn(45),
    RoundToPlaces => anywhere("round-to-places"),
    Collate => anywhere("collate").listed(),
    /// As in `WHERE stars`.
    NumberAsCondition => anywhere("number-as-condition").drawn(45).on_request(),
    Equal => anywhere("equal"),
    NotEqual => anywhere("not-equal"),
    /// `<`, `<=`, `>` or `>=`.
    Inequality => anywhere("inequality"),
    And => anywhere("and"),
    Or => anywhere("or").listed(),
    Not => anywhere("not"),
    Like => anywhere("like").listed(),
    NullTest => anywhere("null-test").listed(),
    IsNull => anywhere("is-null").within(NullTest),
    NotDistinct => anywhere("not-distinct").within(NullTest),
    RangeTest => anywhere("range-test").listed(),
    InList => anywhere("in-list").within(RangeTest),
    Between => anywhere("between").within(RangeTest),

    // DDL.
    TableDdl => at(Ddl, "table-ddl").drawn(30).if_slow(15),
    Index => at(Ddl, "index").listed(),
    DropTable => at(Ddl, "drop-table").listed(),
    AddColumn => at(Ddl, "add-column").listed(),
    AddColumnWithDefault => at(Ddl, "add-column-with-default").within(AddColumn),
    /// Any but ADD COLUMN.
    AlterTable => at(Ddl, "alter-table").listed(),
    /// A table or a partition loses all its rows.
    Emptying => at(Ddl, "emptying").within(AlterTable).stored_as("truncate").listed(),
    Truncate => at(Ddl, "truncate").within(Emptying),
    /// A column is dropped or renamed under a view.
    ColumnDdl => at(Ddl, "column-ddl").within(AlterTable).drawn(35),
    DropColumn => at(Ddl, "drop-column").within(ColumnDdl),
    RenameColumn => at(Ddl, "rename-column").within(ColumnDdl),
    /// Another table takes the name of one that a view reads.
    ReplaceTable => at(Ddl, "replace-table").within(AlterTable).on_request(),
    ViewDdl => at(Ddl, "view-ddl").drawn(30).if_slow(15),
    DropView => at(Ddl, "drop-view").listed(),
    RenameView => at(Ddl, "rename-view").drawn(45),
    /// A new view has the name of one that was dropped.
    ReusedName => at(Ddl, "reused-name").drawn(45),
    RefusedView => at(Ddl, "refused-view").listed(),
    /// A rollback undoes DDL and refreshes.
    TransactionalDdl => at(Ddl, "transactional-ddl").drawn(25),
    Log => at(Ddl, "log").needs(&[Has::Logs]),
    AutomaticLog => at(Ddl, "automatic-log").needs(&[Has::Logs, Has::AutomaticLogs]).drawn(10),
    LogDdl => at(Ddl, "log-ddl").needs(&[Has::Logs]).drawn(35).if_slow(10),
    ReplaceLog => at(Ddl, "replace-log").within(LogDdl).listed(),
    AlterLog => at(Ddl, "alter-log").within(LogDdl).listed(),
    DropLog => at(Ddl, "drop-log").within(LogDdl).listed(),
    DropExternal => at(Ddl, "drop-external").listed(),

    // The other steps.
    Transaction => at(Step, "transaction").drawn(65).listed(),
    Rollback => at(Step, "rollback").within(Transaction).drawn(45).listed(),
    /// ROLLBACK TO.
    Savepoint => at(Step, "savepoint").within(Rollback).needs(&[Has::Savepoints]).drawn(45).listed(),
    SecondConnection => at(Step, "second-connection").listed(),
    Overlap => at(Step, "overlap").drawn(50).if_slow(20).listed(),
    Time => at(Step, "time").needs(&[Has::Simulated, Has::Logs]).drawn(40).listed(),
    /// The clock moves back, or stands, under a row binlog.
    ClockStep => at(Step, "clock-step").needs(&[Has::Simulated, Has::RowBinlog]).drawn(60),
    Purge => at(Step, "purge").listed(),
    Setting => at(Step, "setting").listed(),
    Housekeeping => at(Step, "housekeeping").needs(&[Has::Housekeeping]).drawn(70),
    /// One of the profile's `[settings]`.
    Tuning => at(Step, "tuning").drawn(50),
    /// One of the profile's other ways to make a table or to write.
    Alternative => at(Step, "alternative"),

    // Faults.
    Restart => at(Fault, "restart").drawn(40).if_slow(6).listed(),
    Crash => at(Fault, "crash").within(Restart).listed(),
    LostReply => at(Fault, "lost-reply").drawn(20).listed(),
    InjectedError => at(Fault, "injected-error").needs(&[Has::Simulated]).drawn(20).listed(),
    FullDisk => at(Fault, "full-disk").needs(&[Has::Simulated]).drawn(20),
    Meddling => at(Fault, "meddling").needs(&[Has::Simulated, Has::Logs]).drawn(40).listed(),
}

const fn aggregate(function: AggregateFunction) -> Construct {
    Construct::Call(FunctionName::Aggregate(function))
}

/// Its word is the function's name.
fn of_call(function: FunctionName) -> TableRow<Construct> {
    let row = TableRow { is_on_request: function.is_on_request(), ..anywhere("") };
    match function {
        FunctionName::Scalar(Function::Coalesce | Function::Nullif) => row.within(Construct::Conditional),
        FunctionName::Scalar(Function::Timezone) => row.within(Construct::Expression).stored_as("time-zone").listed(),
        FunctionName::Scalar(_) => row.within(Construct::Expression),
        FunctionName::Aggregate(_) | FunctionName::Window(_) => row,
    }
}

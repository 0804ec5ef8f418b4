//! The parts of SQL that a profile can say an engine lacks.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;
use strum::IntoEnumIterator;

use crate::name::choose;
use crate::print::FunctionName;

/// `docs/profiles.md` says what each name covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::IntoStaticStr, strum::EnumIter)]
#[serde(try_from = "String")]
#[strum(serialize_all = "kebab-case")]
pub enum Construct {
    // Columns and tables.
    Tinyint,
    Unsigned,
    Decimal,
    Float,
    NonFiniteFloat,
    Text,
    Char,
    Collation,
    Bytes,
    Temporal,
    Numeric,
    Timestamptz,
    Uuid,
    Enum,
    AutoIncrement,
    ForeignKey,
    NotNull,
    Index,
    HashPartitions,
    RangePartitions,
    // Statements.
    Update,
    KeyUpdate,
    Delete,
    Upsert,
    InsertIgnore,
    ReplaceInto,
    Truncate,
    Transaction,
    TransactionalDdl,
    AddColumn,
    DropColumn,
    RenameColumn,
    RenameView,
    // The shape of a query.
    Filter,
    Join,
    OuterJoin,
    FullJoin,
    SelfJoin,
    ThreeWayJoin,
    NestedJoin,
    NonEquiJoin,
    UnselectedJoinKey,
    Aggregate,
    GroupBy,
    ScalarAggregate,
    GroupByAlone,
    UnselectedGroupKey,
    ComputedGroupKey,
    TimeBucket,
    AggregateExpression,
    DistinctAggregate,
    AggregateFilter,
    Rollup,
    Having,
    Distinct,
    DistinctOn,
    Union,
    Intersect,
    Except,
    PartitionSelection,
    Subquery,
    Exists,
    NotExists,
    UnselectedExistsKey,
    InSubquery,
    ScalarSubquery,
    DerivedTable,
    Cte,
    Window,
    WindowFrame,
    OrderBy,
    Limit,
    Constant,
    ComputedColumn,
    // Expressions.
    Arithmetic,
    Case,
    Cast,
    Collate,
    Interval,
    MonthInterval,
    RoundToPlaces,
    Or,
    Not,
    IsNull,
    NotDistinct,
    Like,
    InList,
    Between,
    #[strum(disabled)]
    Function(FunctionName),
}

/// Constructs that one statement has.
pub type Constructs = BTreeSet<Construct>;

/// Constructs that are lacking only together, as in `outer-join + aggregate`. Usually there is just one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Combination(pub Constructs);

impl Construct {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter().chain(FunctionName::all().map(Self::Function))
    }
}

impl fmt::Display for Construct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(function) => function.fmt(f),
            other => f.pad(other.into()),
        }
    }
}

impl TryFrom<String> for Construct {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        choose("construct", name.trim(), Self::all())
    }
}

impl TryFrom<String> for Combination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.split('+').map(|name| name.to_owned().try_into()).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Combination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(" + "))
    }
}

impl From<Construct> for Combination {
    fn from(construct: Construct) -> Self {
        Self([construct].into())
    }
}

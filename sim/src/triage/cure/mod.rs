//! Cures: narrow edits of a scenario, each of which takes one circumstance out of it and leaves the rest.
//!
//! The model judges the edited scenario afresh, so a cure need not keep its results. Known findings store these words,
//! so a word never changes its meaning.

mod queries;
mod rows;
mod steps;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use mvcheck_sql::ast::{AggregateFunction as A, BinaryOp as B, ExprKind, Function, SessionSetting, Statement};
use mvcheck_sql::profile::Construct as C;
use mvcheck_sql::{Action, Name, Scenario, Step};

use crate::shrink::{self, Edit, listed_rows};

const ADDED_ROWS_MAX: usize = 300;

/// The narrower of two cures is the lesser.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cure {
    /// The profile's first alternative in this group.
    Spelling(String),
    /// Without this operation.
    Housekeeping(Name),
    /// Without this one of the profile's settings.
    Setting(Name),
    /// Another expression in place of this function.
    Function(Function),
    Of(Circumstance),
}

/// How a title names a circumstance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phrasing {
    /// "A *join* view".
    Kind,
    /// "A view with *HAVING*".
    With,
    /// "…, given *NULL*".
    Given,
    /// "… after *a restart*".
    After,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Treatment {
    /// It puts something alike in its place. If the engine refuses that, the experiment says nothing.
    Swaps,
    Drops,
    /// It cures most defects, and so can only tell one apart from another.
    Broad,
}

/// A scenario, with the steps of it that the engine is known to have refused.
#[derive(Clone)]
pub(super) struct Patient<'a> {
    pub scenario: Scenario,
    pub refused_views: Vec<&'a Step>,
    pub failed_writes: Vec<&'a Step>,
}

macro_rules! circumstances {
    ($($(#[$doc:meta])* $name:ident: $method:ident, $phrasing:ident $phrase:literal, $edit:expr;)*) => {
        /// What a failure may need. The narrowest come first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Circumstance {
            $($(#[$doc])* $name,)*
        }

        impl Circumstance {
            fn facts(self) -> (Treatment, Phrasing, &'static str, fn(&mut Patient)) {
                match self {
                    $(Self::$name => (Treatment::$method, Phrasing::$phrasing, $phrase, $edit),)*
                }
            }
        }
    };
}

circumstances! {
    // Sizes and names.
    ManyRows: Swaps, Given "many rows", |it| it.scenario = shrink::with_few_rows(&it.scenario);
    LongText: Swaps, Given "a long text", |it| it.scenario = shrink::with_short_texts(&it.scenario);
    AwkwardName: Swaps, Given "a name that needs quotes or a schema", |it| it.scenario = shrink::with_plain_names(&it.scenario, |_| true);

    // Faults, and steps that most scenarios do without.
    RefusedView: Drops, After "a refused view", steps::without_refused_views;
    FailedWrite: Drops, After "a failed write", steps::without_failed_writes;
    /// Clients that run side by side, in a way that no steps repeat.
    Race: Drops, Given "concurrent clients", |it| shrink::one_after_another(&mut it.scenario);
    Meddling: Drops, After "a change to a log's metadata", |it| steps::without(it, C::Meddling);
    LostReply: Swaps, After "a lost reply", steps::with_every_reply;
    Crash: Swaps, After "a crash", steps::with_clean_restarts;
    Restart: Drops, After "a restart", |it| steps::without(it, C::Restart);
    Savepoint: Drops, After "ROLLBACK TO", |it| steps::without(it, C::Savepoint);
    /// By an error, or by another statement that runs while it is half done.
    Interruption: Swaps, After "an interrupted statement", steps::uninterrupted;
    Purge: Drops, After "a purge", steps::without_background_work;

    // DDL.
    Truncate: Swaps, After "TRUNCATE", steps::with_deletes_for_truncates;
    AlterTable: Drops, After "ALTER TABLE", steps::without_alterations;
    DropTable: Drops, After "DROP TABLE", |it| steps::without(it, C::DropTable);
    DropView: Drops, After "DROP VIEW", |it| steps::without(it, C::DropView);
    DropExternal: Drops, After "the drop of an external table", |it| steps::without(it, C::DropExternal);
    LogDdl: Drops, After "DDL on a log", |it| steps::without(it, C::LogDdl);
    Index: Drops, After "CREATE INDEX", |it| steps::without(it, C::Index);
    CompleteRefresh: Drops, After "a complete refresh", |it| steps::without(it, C::CompleteRefresh);
    /// Concurrent, or of a partition or a window.
    PartialRefresh: Swaps, After "a refresh with options", steps::with_plain_refreshes;

    // Values.
    NonFiniteFloat: Swaps, Given "an infinity or NaN", rows::finite;
    Large: Swaps, Given "large numbers", rows::small;
    Fraction: Swaps, Given "a fraction of a second", |it| rows::without_values(it, C::Fraction);
    FarDate: Swaps, Given "a date before 1971 or after 2037", |it| rows::without_values(it, C::FarDate);
    NonAscii: Swaps, Given "a letter beyond ASCII", |it| rows::without_values(it, C::NonAscii);
    Punctuation: Swaps, Given "a quote, a backslash or a wildcard", |it| rows::without_values(it, C::Punctuation);
    EmptyValue: Swaps, Given "an empty value", rows::without_empty_values;
    WholeFloat: Swaps, Given "a constant such as 2.0", queries::with_fractions;
    Collation: Swaps, Given "a collation", rows::with_default_collation;
    Unsigned: Swaps, Given "an unsigned column", |it| rows::as_integers(it, |ty| ty.is_unsigned());
    Decimal: Swaps, Given "a decimal column", |it| rows::as_integers(it, |ty| ty.is_exact() && !ty.is_integer());
    Float: Swaps, Given "a float column", |it| rows::as_integers(it, |ty| ty.is_float());
    Temporal: Swaps, Given "a date or a time", |it| rows::as_integers(it, |ty| ty.is_temporal());
    /// Any other that is no number.
    Text: Swaps, Given "a column that is no number", |it| rows::as_integers(it, |ty| !ty.is_numeric() && !ty.is_temporal());
    Null: Swaps, Given "NULL", rows::without_nulls;
    EmptyTable: Swaps, Given "no rows", rows::never_empty;
    DuplicateRows: Swaps, Given "duplicate rows", rows::distinct;

    // Tables and writes.
    Partitions: Swaps, Given "partitions", steps::unpartitioned;
    ForeignKey: Swaps, Given "a foreign key", |it| rows::redefined(it, |table| table.foreign_keys.clear());
    GeneratedColumn: Swaps, Given "a generated column", |it| rows::redefined(it, |table| table.columns.iter_mut().for_each(|column| column.generated = None));
    NotNull: Swaps, Given "a NOT NULL column", rows::nullable;
    ReplaceInto: Swaps, After "REPLACE", |it| rows::as_delete_and_insert(it, &[C::ReplaceInto]);
    Upsert: Swaps, After "an upsert", |it| rows::as_delete_and_insert(it, &[C::Upsert]);
    KeyUpdate: Swaps, After "an UPDATE of a key", |it| rows::as_delete_and_insert(it, &[C::KeyUpdate]);
    Update: Swaps, After "an UPDATE", |it| rows::as_delete_and_insert(it, &[C::Update, C::Upsert, C::ReplaceInto]);
    DeleteAll: Swaps, After "a DELETE without WHERE", rows::with_filtered_deletes;
    Rollback: Swaps, After "a rollback", steps::with_commits_for_rollbacks;
    SecondConnection: Swaps, Given "a second connection", steps::on_one_connection;

    /// An output has the name of another column, or a table that of another table.
    AliasCollision: Swaps, Given "an alias that is also another name", |it| it.scenario = shrink::with_plain_aliases(&it.scenario);
    /// A view has a table's column under another name.
    ColumnAlias: Swaps, Given "a column that the view renames", queries::with_own_column_names;

    // Expressions.
    Add: Swaps, With "+", |it| queries::with_operator(it, &[B::Add], B::Subtract);
    Subtract: Swaps, With "-", |it| queries::with_operator(it, &[B::Subtract], B::Add);
    Multiply: Swaps, With "*", |it| queries::with_operator(it, &[B::Multiply], B::Add);
    Divide: Swaps, With "a division", |it| queries::with_operator(it, &[B::Divide, B::Remainder], B::Add);
    Cast: Swaps, With "CAST", |it| queries::with_other_expression(it, |kind| matches!(kind, ExprKind::Cast(..)));
    Interval: Swaps, With "an interval", |it| queries::with_other_expression(it, |kind| matches!(kind, ExprKind::AddInterval(..)));
    NullTest: Swaps, With "IS NULL", queries::without_null_tests;
    /// IN, BETWEEN or LIKE.
    RangeTest: Swaps, With "IN, BETWEEN or LIKE", queries::with_plain_comparisons;

    // Clauses.
    AggregateFilter: Drops, With "FILTER", |it| queries::each_aggregate(it, |call| call.filter = None);
    DistinctAggregate: Swaps, With "a DISTINCT aggregate", |it| queries::each_aggregate(it, |call| call.distinct = false);
    /// A query's groups are not those of the view that answers it.
    Regrouping: Swaps, With "a roll-up", queries::with_views_as_asked;
    Avg: Swaps, With "AVG", |it| queries::with_sums(it, |function| function == A::Avg);
    MinMax: Swaps, With "MIN or MAX", |it| queries::with_counts(it, |function| matches!(function, A::Min | A::Max));
    CountColumn: Swaps, With "COUNT of a column", |it| queries::with_counts(it, |function| function == A::Count);
    /// And every aggregate that adds values up.
    Sum: Drops, With "SUM", |it| queries::with_counts(it, |function| !matches!(function, A::Count | A::Min | A::Max));
    Window: Drops, With "a window function", queries::without_windows;
    Rollup: Drops, With "ROLLUP", |it| queries::edit(it, &Edit::DropRollup);
    Having: Drops, With "HAVING", |it| queries::edit(it, &Edit::DropHaving);
    Limit: Drops, With "LIMIT", |it| queries::edit(it, &Edit::DropLimit);
    OrderBy: Drops, With "ORDER BY", |it| queries::edit(it, &Edit::DropOrder);
    Distinct: Swaps, With "DISTINCT", queries::with_groups_for_distinct;
    ScalarAggregate: Swaps, With "an aggregate without GROUP BY", queries::with_group_keys;
    Subquery: Drops, With "a subquery", queries::without_subqueries;
    DerivedTable: Swaps, With "a derived table", queries::with_tables_for_derived;
    OuterJoin: Swaps, With "an outer join", |it| queries::edit(it, &Edit::InnerJoins);
    /// As in a self-join, or in a union of a table with itself.
    TableReadTwice: Swaps, Given "one table read twice", queries::with_copies_of_tables;
    /// UNION, INTERSECT or EXCEPT in place of UNION ALL.
    SetDistinct: Swaps, With "a set operation without ALL", queries::with_union_all;

    // Kinds of view.
    RealTime: Swaps, Kind "real-time", |it| steps::redefined(it, |view| view.real_time = false);
    Schedule: Swaps, Kind "scheduled", |it| steps::redefined(it, |view| view.schedule = None);
    NestedView: Drops, Kind "nested", steps::without_nested_views;

    // What most failures have. These are not narrow.
    /// The last row of a group goes, or the last that has some value.
    LastRow: Swaps, Never "", rows::with_lasting_twins;
    Inequality: Swaps, With "an inequality", queries::with_equalities;
    Or: Swaps, With "OR", |it| queries::with_operator(it, &[B::Or], B::And);
    /// Each test of a conjunction but one.
    And: Drops, With "AND", queries::with_single_tests;
    Transaction: Drops, Given "a transaction", steps::in_autocommit;
    /// Several writes between two refreshes.
    Batch: Swaps, Never "", steps::with_refresh_after_each_write;
    Expression: Drops, With "an expression", queries::without_expressions;
    Union: Drops, Kind "UNION", queries::with_first_branches;
    Filter: Drops, With "WHERE", |it| queries::edit(it, &Edit::DropFilter);
    Join: Drops, Kind "join", queries::without_joins;
    /// DISTINCT too.
    Grouping: Drops, Kind "grouped", queries::ungrouped;
    /// Any write that can take a row away.
    Removal: Drops, After "a DELETE", steps::without_removals;
    /// The view is kept up to date, and not just built.
    Maintenance: Broad, Never "", steps::with_views_last;
    /// The view is built over rows that are there.
    Build: Broad, Never "", steps::with_views_first;
}

impl Cure {
    /// Those that may change the scenario.
    pub(super) fn all_for(scenario: &Scenario) -> BTreeSet<Self> {
        let mut cures: BTreeSet<_> =
            <Circumstance as strum::VariantArray>::VARIANTS.iter().copied().map(Self::Of).collect();
        for sql in scenario.steps.iter().filter_map(|step| step.action.sql()) {
            cures.extend(sql.variants.0.keys().cloned().map(Self::Spelling));
            match &sql.statement {
                Statement::Housekeeping(work) => _ = cures.insert(Self::Housekeeping(work.operation.clone())),
                Statement::Set(SessionSetting::OfProfile(name)) => _ = cures.insert(Self::Setting(name.clone())),
                _ => {}
            }
            for expr in sql.statement.all_exprs() {
                if let ExprKind::Call(function, _) = expr.kind {
                    cures.insert(Self::Function(function));
                }
            }
        }
        cures
    }

    /// `None` if the scenario lacks the circumstance.
    pub(super) fn applied_to(&self, patient: &Patient) -> Option<Scenario> {
        // What a refused view says is no circumstance, so no other cure may see it.
        let is_hidden =
            |step: &Step| *self != Circumstance::RefusedView.into() && patient.refused_views.contains(&step);
        let placeholder = |index: usize| Action::SetUp(format!("-- step {index}"));
        let scenario = &patient.scenario;
        let mut cured = patient.clone();
        for (index, step) in cured.scenario.steps.iter_mut().enumerate().filter(|(_, step)| is_hidden(step)) {
            step.action = placeholder(index);
        }
        match self {
            Self::Spelling(group) => steps::with_usual_spelling(&mut cured, group),
            Self::Housekeeping(operation) => steps::without_housekeeping(&mut cured, operation),
            Self::Setting(name) => {
                let setting = Statement::Set(SessionSetting::OfProfile(name.clone()));
                cured.drop_steps(|step| step.statement() == Some(&setting));
            }
            Self::Function(function) => queries::with_other_expression(
                &mut cured,
                |kind| matches!(kind, ExprKind::Call(own, _) if own == function),
            ),
            Self::Of(circumstance) => circumstance.facts().3(&mut cured),
        }
        // Some cures list each row that a write touches. After a bulk load, that gives no short repro.
        if listed_rows(&cured.scenario) > 2 * listed_rows(scenario) + ADDED_ROWS_MAX {
            return None;
        }
        for (index, hidden) in scenario.steps.iter().enumerate().filter(|(_, step)| is_hidden(step)) {
            let place = cured.scenario.steps.iter_mut().find(|step| step.action == placeholder(index));
            place.into_iter().for_each(|step| step.action = hidden.action.clone());
        }
        (cured.scenario != *scenario).then_some(cured.scenario)
    }

    fn method(&self) -> Treatment {
        match self {
            Self::Spelling(_) | Self::Setting(_) | Self::Function(_) => Treatment::Swaps,
            Self::Housekeeping(_) => Treatment::Drops,
            Self::Of(circumstance) => circumstance.facts().0,
        }
    }

    pub(super) fn tells_races_apart(&self) -> bool {
        use Circumstance::{CompleteRefresh, DropView, Index, Join, LogDdl, NestedView, Purge, RealTime};
        let is_telling =
            |it| [Purge, DropView, LogDdl, Index, CompleteRefresh, RealTime, NestedView, Join].contains(it);
        matches!(self, Self::Spelling(_) | Self::Housekeeping(_)) || matches!(self, Self::Of(it) if is_telling(it))
    }

    /// Whether a scenario keeps its joins, its groups and its kinds of step under it.
    pub(super) fn is_swap(&self) -> bool {
        self.method() == Treatment::Swaps
    }

    /// Whether it says much of a failure that it cures.
    pub(super) fn is_narrow(&self) -> bool {
        *self < Circumstance::LastRow.into()
    }

    /// Whether it is of one operator, function or clause, which few defects have in common.
    pub(super) fn is_of_syntax(&self) -> bool {
        match self {
            Self::Of(circumstance) => (Circumstance::Add..Circumstance::OuterJoin).contains(circumstance),
            other => matches!(other, Self::Function(_)),
        }
    }

    pub(super) fn is_broad(&self) -> bool {
        self.method() == Treatment::Broad
    }

    /// The circumstance in the words of a title.
    pub fn phrase(&self) -> (Phrasing, String) {
        match self {
            Self::Spelling(group) => (Phrasing::Given, format!("another choice of `{group}`")),
            Self::Housekeeping(operation) => (Phrasing::After, operation.as_str().to_uppercase()),
            Self::Setting(name) => (Phrasing::Given, format!("the setting `{name}`")),
            Self::Function(function) => (Phrasing::With, function.to_string()),
            Self::Of(circumstance) => (circumstance.facts().1, circumstance.facts().2.into()),
        }
    }
}

impl From<Circumstance> for Cure {
    fn from(circumstance: Circumstance) -> Self {
        Self::Of(circumstance)
    }
}

impl From<Scenario> for Patient<'_> {
    fn from(scenario: Scenario) -> Self {
        Self { scenario, refused_views: Vec::new(), failed_writes: Vec::new() }
    }
}

impl fmt::Display for Cure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spelling(group) => write!(f, "using:{group}"),
            Self::Housekeeping(operation) => write!(f, "housekeeping:{}", operation.as_str().to_lowercase()),
            Self::Setting(name) => write!(f, "setting:{name}"),
            Self::Function(function) => write!(f, "function:{}", function.to_string().to_lowercase()),
            Self::Of(circumstance) => circumstance.fmt(f),
        }
    }
}

impl FromStr for Cure {
    type Err = strum::ParseError;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word.split_once(':') {
            Some(("using", group)) => Ok(Self::Spelling(group.into())),
            Some(("housekeeping", operation)) => Ok(Self::Housekeeping(operation.into())),
            Some(("setting", name)) => Ok(Self::Setting(name.into())),
            Some(("function", function)) => function.parse().map(Self::Function),
            _ => word.parse().map(Self::Of),
        }
    }
}

impl Patient<'_> {
    fn each_statement(&mut self, mut edit: impl FnMut(&mut Statement)) {
        self.scenario = shrink::edited(&self.scenario, |_, statement| edit(statement));
    }

    /// Puts any number of steps in the place of each.
    fn each_step(&mut self, replace: impl FnMut(Step) -> Vec<Step>) {
        self.scenario.steps = std::mem::take(&mut self.scenario.steps).into_iter().flat_map(replace).collect();
    }

    fn drop_steps(&mut self, is_dropped: impl Fn(&Step) -> bool) {
        self.scenario.steps.retain(|step| !is_dropped(step));
    }
}

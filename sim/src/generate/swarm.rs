//! Swarm testing: each scenario turns on a random subset of the generator's flags.
//!
//! With every flag on, the most common defect would end every scenario, and rare combinations would seldom occur.

use std::collections::BTreeSet;

use mvcheck_sql::ast::AggregateFunction;
use mvcheck_sql::profile::{Construct, Keys, ViewKind};
use mvcheck_sql::{Capability, FullProfile, FunctionName};

use super::options::GeneratorOptions;
use crate::choices::Choices;
use crate::features::{Features, is_avoidable};

/// A swarm flag: one thing that a scenario may use. Flags are drawn in this order, so the order is part of every seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub(super) enum Flag {
    // Data
    Nulls,
    Decimals,
    Floats,
    InexactFloats,
    Text,
    TextVariants,
    Collations,
    Temporals,
    Bytes,
    Unsigned,
    BoundaryValues,
    MixedKeys,
    Keyless,
    Partitions,
    // Queries
    Filters,
    Expressions,
    Constants,
    Joins,
    OuterJoins,
    Groups,
    ScalarAggregates,
    Averages,
    MinMax,
    Variances,
    Distinct,
    Unions,
    Having,
    Subqueries,
    Windows,
    Limits,
    // Views
    Logs,
    Nested,
    ViewQueries,
    RealTime,
    Schedules,
    Rewrite,
    // Writes
    Deletes,
    Updates,
    KeyUpdates,
    Upserts,
    Replaces,
    FailingWrites,
    Transactions,
    Rollbacks,
    Savepoints,
    // Events
    ViewDdl,
    LogDdl,
    TableDdl,
    AutomaticLogs,
    Overlaps,
    Restarts,
    LostReplies,
    InjectedErrors,
    FullDisk,
    Time,
    GcFaults,
    // These come last, and a profile that lacks them spends no choice on them.
    Housekeeping,
    Spellings,
    ColumnDdl,
    // Doris and StarRocks.
    KeyModels,
    Binlogs,
    ChangelogNames,
    PartialUpdates,
    ClockSteps,
    Inspections,
    ExternalTables,
    // The SQL of applications' own tables and reports.
    ApplicationTypes,
    AutoIncrement,
    ForeignKeys,
    Functions,
    AggregateFilters,
    StringAggregates,
    Rollups,
    DistinctOn,
    WindowFrames,
    // What vendors' own bug reports have needed.
    DerivedInputs,
    SetDifferences,
    ViewNames,
    TransactionalDdl,
    NonFiniteFloats,
}

pub(super) struct Swarm {
    flags: BTreeSet<Flag>,
    /// No step of the scenario has any of these.
    pub avoided: Features,
    /// What the kind of view lacks whose query is being generated.
    masked: BTreeSet<Construct>,
}

impl Swarm {
    pub fn choose(options: &GeneratorOptions, choices: &mut Choices) -> Self {
        let all = <Flag as strum::VariantArray>::VARIANTS.iter().copied();
        let profile = &options.profile;
        let all = all.filter(|it| *it < Flag::Housekeeping || it.percent(profile) > 0);
        let all = all.filter(|it| options.schema.is_none() || !it.changes_schema());
        // Scales every flag's chance, so that some scenarios have few flags and some nearly all.
        let scale_percent =
            if profile.cost.slow_ddl { choices.one_of([100, 130]) } else { choices.one_of([50, 100, 100, 150]) };
        let flags = all.filter(|it| {
            let percent = it.percent(profile);
            choices.percent(if percent == 100 { percent } else { percent * scale_percent / 100 })
        });
        let mut flags: BTreeSet<Flag> = flags.collect();

        let mut avoided = Features::new();
        // The other scenarios avoid nothing, since a new defect may share every condition of a known one.
        if !options.avoid.is_empty() && choices.percent(80) {
            // No table can be made without these.
            let is_required =
                |word: &str| profile.tables.time_column && ["type:temporal", "table:not-null"].contains(&word);
            for conditions in &options.avoid {
                if conditions.is_disjoint(&avoided) {
                    avoided.extend(
                        choices
                            .pick(conditions.iter().filter(|word| is_avoidable(word) && !is_required(word)))
                            .cloned(),
                    );
                }
            }
        }
        // Leaving out single steps cannot avoid these features, so their flags are turned off.
        let flags_by_feature = [
            ("data:null", Flag::Nulls),
            ("data:large", Flag::BoundaryValues),
            ("view:nested", Flag::Nested),
            ("write:failing", Flag::FailingWrites),
        ];
        for (word, flag) in flags_by_feature {
            if avoided.contains(word) {
                flags.remove(&flag);
            }
        }
        // Engines differ in what these do to a row that another refers to.
        if flags.contains(&Flag::ForeignKeys) {
            flags.retain(|it| !matches!(it, Flag::Replaces | Flag::TableDdl | Flag::ColumnDdl | Flag::Partitions));
        }
        debug_assert!(flags.iter().all(|it| it.percent(profile) > 0), "the engine supports every flag that is on");
        Self { flags, avoided, masked: BTreeSet::new() }
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag) && flag.construct().is_none_or(|construct| !self.is_masked(construct))
    }

    /// Turns off what the kind of view lacks, until it is called again.
    pub fn mask(&mut self, kind: Option<&ViewKind>) {
        let alone = kind.iter().flat_map(|kind| &kind.without).filter(|lacking| lacking.0.len() == 1);
        self.masked = alone.flat_map(|lacking| lacking.0.iter().copied()).collect();
        if kind.is_some_and(ViewKind::reads_one_table) {
            self.masked.extend([Construct::Join, Construct::Union, Construct::Subquery]);
        }
        if self.masked.contains(&Construct::Aggregate) {
            self.masked.extend([Construct::GroupBy, Construct::ScalarAggregate]);
        }
    }

    pub fn is_masked(&self, construct: Construct) -> bool {
        self.masked.contains(&construct)
    }
}

impl Flag {
    /// Whether it makes objects of its own, or needs the generator's own columns.
    fn changes_schema(self) -> bool {
        use Flag as T;
        matches!(self, T::ViewDdl | T::LogDdl | T::TableDdl | T::GcFaults | T::AutomaticLogs) || self >= T::ColumnDdl
    }

    /// What the flag is of no use without.
    fn construct(self) -> Option<Construct> {
        let aggregate = |function| Construct::Function(FunctionName::Aggregate(function));
        Some(match self {
            Self::Decimals => Construct::Decimal,
            Self::Floats => Construct::Float,
            Self::Text => Construct::Text,
            Self::Collations => Construct::Collation,
            Self::Temporals => Construct::Temporal,
            Self::Bytes => Construct::Bytes,
            Self::Unsigned => Construct::Unsigned,
            Self::Filters => Construct::Filter,
            Self::Constants => Construct::Constant,
            Self::Joins => Construct::Join,
            Self::OuterJoins => Construct::OuterJoin,
            Self::Groups => Construct::GroupBy,
            Self::ScalarAggregates => Construct::ScalarAggregate,
            Self::Averages => aggregate(AggregateFunction::Avg),
            Self::MinMax => aggregate(AggregateFunction::Min),
            Self::Variances => aggregate(AggregateFunction::VarPop),
            Self::Distinct => Construct::Distinct,
            Self::Unions => Construct::Union,
            Self::Having => Construct::Having,
            Self::Subqueries => Construct::Subquery,
            Self::Windows => Construct::Window,
            Self::Limits => Construct::Limit,
            Self::Deletes => Construct::Delete,
            Self::Updates => Construct::Update,
            Self::KeyUpdates => Construct::KeyUpdate,
            Self::Upserts => Construct::Upsert,
            Self::Replaces => Construct::ReplaceInto,
            Self::Transactions => Construct::Transaction,
            Self::AutoIncrement => Construct::AutoIncrement,
            Self::ForeignKeys => Construct::ForeignKey,
            Self::AggregateFilters => Construct::AggregateFilter,
            Self::StringAggregates => aggregate(AggregateFunction::StringAgg),
            Self::Rollups => Construct::Rollup,
            Self::DistinctOn => Construct::DistinctOn,
            Self::WindowFrames => Construct::WindowFrame,
            Self::DerivedInputs => Construct::DerivedTable,
            Self::TransactionalDdl => Construct::TransactionalDdl,
            Self::NonFiniteFloats => Construct::NonFiniteFloat,
            _ => return None,
        })
    }

    /// How many scenarios in a hundred have the flag. 0 if the engine lacks what it needs.
    fn percent(self, profile: &FullProfile) -> usize {
        use Capability as C;
        let has = |capability| profile.offers(capability);
        let (has_logs, is_slow) = (has(C::Logs), profile.cost.slow_ddl);
        let has_key_models = profile.tables.keys == Keys::Upsert;
        let has_binlog = has_key_models && has(C::RowBinlog);
        let has_map = has_key_models && has(C::ViewDependencies);
        let has_spellings =
            !profile.tables.options.is_empty() || profile.writes.groups().iter().any(|it| it.1.len() > 1);
        let (is_possible, percent) = match self {
            _ if self.construct().is_some_and(|construct| profile.lacks(construct)) => (false, 0),
            Self::Housekeeping => {
                (!profile.housekeeping.is_empty() || profile.views.values().any(|it| !it.housekeeping.is_empty()), 70)
            }
            Self::Spellings => (has_spellings, 100),
            Self::AutoIncrement | Self::ForeignKeys => {
                (profile.tables.keys == Keys::Enforced && !profile.tables.time_column, 15)
            }
            Self::AggregateFilters
            | Self::StringAggregates
            | Self::Rollups
            | Self::DistinctOn
            | Self::DerivedInputs => (true, 20),
            // Elsewhere a view has rows of its own, which outlive its table's columns.
            Self::ColumnDdl => (profile.views.values().any(ViewKind::reads_one_table), 35),
            // mvcheck's own engines have neither.
            Self::TransactionalDdl => (!has(C::AnyDialect) && !profile.meaning.commits_implicitly, 25),
            Self::NonFiniteFloats => (!has(C::AnyDialect), 25),
            Self::KeyModels => (has_key_models, 100),
            Self::Binlogs => (has_binlog, 100),
            // A server has one spelling or the other.
            Self::ChangelogNames => (has_binlog && has(C::AnyDialect), 20),
            Self::PartialUpdates => (has_binlog, 60),
            Self::ClockSteps => (has_binlog && has(C::Simulated), 60),
            Self::Inspections => (has_map, 100),
            Self::ExternalTables => (has_map && has(C::ExternalTables), 100),
            // Such an engine is here for rewrite, and for what makes a view stale.
            Self::Rewrite if profile.rewrite.every_view => (has(C::Rewrite), 100),
            Self::TableDdl if profile.rewrite.every_view => (true, 60),
            Self::Keyless if has_key_models => (true, 30),
            Self::Logs => (has_logs, 100),
            Self::Nulls | Self::Filters | Self::Groups | Self::Deletes | Self::Updates => (true, 80),
            Self::Transactions | Self::Joins | Self::Expressions | Self::Text => (true, 65),
            Self::Unsigned => (true, 30),
            Self::Collations => (true, 40),
            Self::InexactFloats
            | Self::Bytes
            | Self::Windows
            | Self::Limits
            | Self::Variances
            | Self::BoundaryValues => (true, 25),
            Self::Partitions => (has(C::Partitions), if is_slow { 15 } else { 30 }),
            Self::Savepoints => (has(C::Savepoints), 45),
            Self::Nested => (has(C::NestedViews), 25),
            Self::ViewQueries => (true, if is_slow { 70 } else { 30 }),
            Self::RealTime => (has(C::RealTimeViews) && has_logs, if is_slow { 60 } else { 30 }),
            Self::Rewrite => (has(C::Rewrite), if is_slow { 75 } else { 40 }),
            Self::LogDdl => (has_logs, if is_slow { 10 } else { 35 }),
            Self::TableDdl | Self::ViewDdl => (true, if is_slow { 15 } else { 30 }),
            Self::AutomaticLogs => (has(C::AutomaticLogs) && has_logs, 10),
            Self::Restarts => (has(C::Restart) || has(C::Crash), if is_slow { 6 } else { 40 }),
            Self::LostReplies => (true, 20),
            Self::Overlaps => (has(C::Simulated) || (is_slow && has(C::Connections)), if is_slow { 20 } else { 50 }),
            Self::Schedules | Self::Time | Self::GcFaults => (has(C::Simulated) && has_logs, 40),
            Self::InjectedErrors | Self::FullDisk => (has(C::Simulated), 20),
            _ => (true, 45),
        };
        if is_possible { percent } else { 0 }
    }
}

//! Swarm testing: each scenario turns on a random subset of the generator's flags.
//!
//! With every flag on, the most common defect would end every scenario, and rare combinations would seldom occur.

use std::collections::BTreeSet;

use mvcheck_sql::{Capability, Dialect, Family};

use super::options::{GeneratorOptions, has_slow_ddl};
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
    // Doris and StarRocks. These come last, and no other dialect spends a choice on them.
    KeyModels,
    Binlogs,
    ChangelogNames,
    PartialUpdates,
    ClockSteps,
    Inspections,
    ExternalTables,
}

pub(super) struct Swarm {
    flags: BTreeSet<Flag>,
    /// No step of the scenario has any of these.
    pub avoided: Features,
}

impl Swarm {
    pub fn choose(options: &GeneratorOptions, choices: &mut Choices) -> Self {
        let all = <Flag as strum::VariantArray>::VARIANTS.iter().copied();
        let all = all.filter(|it| options.dialect.is_olap() || *it < Flag::KeyModels);
        let all = all.filter(|it| options.schema.is_none() || !it.changes_schema());
        // Scales every flag's chance, so that some scenarios have few flags and some nearly all.
        let scale_percent = if has_slow_ddl(&options.profile) {
            choices.one_of([100, 130])
        } else {
            choices.one_of([50, 100, 100, 150])
        };
        let flags = all.filter(|it| {
            let percent = it.percent(options);
            choices.percent(if percent == 100 { percent } else { percent * scale_percent / 100 })
        });
        let mut flags: BTreeSet<Flag> = flags.collect();

        let mut avoided = Features::new();
        // The other scenarios avoid nothing, to show whether each known defect is still there.
        if !options.avoid.is_empty() && choices.percent(80) {
            for conditions in &options.avoid {
                if conditions.is_disjoint(&avoided) {
                    avoided.extend(choices.pick(conditions.iter().filter(|word| is_avoidable(word))).cloned());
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
        debug_assert!(flags.iter().all(|it| it.percent(options) > 0), "the engine supports every flag that is on");
        Self { flags, avoided }
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }
}

impl Flag {
    /// Whether it makes objects of its own, or needs the generator's own columns.
    fn changes_schema(self) -> bool {
        use Flag as T;
        matches!(self, T::ViewDdl | T::LogDdl | T::TableDdl | T::GcFaults | T::AutomaticLogs) || self >= T::KeyModels
    }

    /// How many scenarios in a hundred have the flag. 0 if the engine or the dialect lacks what it needs.
    fn percent(self, options: &GeneratorOptions) -> usize {
        use Capability as C;
        let (family, has) = (options.dialect.family(), |capability| options.profile.has(capability));
        let has_logs = has(C::Logs) && options.dialect == Dialect::OceanBase;
        let is_slow = has_slow_ddl(&options.profile);
        let is_olap = options.dialect.is_olap();
        let is_olap_server = is_olap && !has(C::AnyDialect);
        let has_binlog = has(C::RowBinlog) && options.dialect == Dialect::Doris;
        let has_map = has(C::ViewDependencies) && options.dialect == Dialect::StarRocks;
        let (is_possible, percent) = match self {
            Self::KeyModels => (is_olap, 100),
            Self::Binlogs => (has_binlog, 100),
            Self::ChangelogNames => (has_binlog && !is_olap_server, 20),
            Self::PartialUpdates => (has_binlog, 60),
            Self::ClockSteps => (has_binlog && has(C::Simulated), 60),
            Self::Inspections => (has_map, 100),
            Self::ExternalTables => (has_map && has(C::ExternalTables), 100),
            // A key model resolves conflicts itself, and the two servers lack these types.
            Self::Upserts | Self::Replaces | Self::KeyUpdates | Self::Unsigned | Self::Collations | Self::Bytes
                if is_olap =>
            {
                (false, 0)
            }
            // The embedded engine rewrites to OceanBase's and HetuEngine's views alone.
            Self::Rewrite if is_olap => (is_olap_server && has(C::Rewrite), 50),
            // HetuEngine's dialect is here for rewrite, and for what makes a view stale.
            Self::Rewrite if options.dialect == Dialect::Hetu => (has(C::Rewrite), 100),
            Self::TableDdl if options.dialect == Dialect::Hetu => (true, 60),
            Self::Keyless if is_olap => (true, 30),
            // The servers' transactions are too narrow for the model, and StarRocks updates neither key model.
            Self::Transactions if is_olap_server => (false, 0),
            Self::Updates if is_olap_server => (options.dialect == Dialect::Doris, 80),
            Self::Logs => (has_logs, 100),
            Self::Nulls | Self::Filters | Self::Groups | Self::Deletes | Self::Updates => (true, 80),
            Self::Transactions | Self::Joins | Self::Expressions | Self::Text => (true, 65),
            Self::Decimals | Self::Temporals => (family != Family::Sqlite, 45),
            Self::Unsigned => (family == Family::MySql, 30),
            Self::Collations => (matches!(family, Family::MySql | Family::Sqlite), 40),
            Self::Replaces => (matches!(family, Family::MySql | Family::Sqlite), 45),
            Self::Upserts => (family != Family::Presto, 45),
            Self::InexactFloats
            | Self::Bytes
            | Self::Windows
            | Self::Limits
            | Self::Variances
            | Self::BoundaryValues => (true, 25),
            Self::Partitions => (has(C::Partitions) && family == Family::MySql, if is_slow { 15 } else { 30 }),
            Self::Savepoints => (has(C::Savepoints), 45),
            Self::Nested => (has(C::NestedViews), 25),
            Self::ViewQueries => (true, if is_slow { 70 } else { 30 }),
            Self::RealTime => (has(C::RealTimeViews) && has_logs, if is_slow { 60 } else { 30 }),
            Self::Rewrite => (has(C::Rewrite) && family == Family::MySql, if is_slow { 75 } else { 40 }),
            Self::LogDdl => (has_logs, if is_slow { 10 } else { 35 }),
            Self::TableDdl | Self::ViewDdl => (true, if is_slow { 15 } else { 30 }),
            Self::AutomaticLogs => (has(C::AutomaticLogs) && has_logs, 10),
            Self::Restarts => (has(C::Restart) || has(C::Crash), if is_slow { 6 } else { 40 }),
            Self::LostReplies => (true, 20),
            Self::Overlaps => (has(C::Simulated) || is_slow, if is_slow { 20 } else { 50 }),
            Self::Schedules | Self::Time | Self::GcFaults => (has(C::Simulated) && has_logs, 40),
            Self::InjectedErrors | Self::FullDisk => (has(C::Simulated), 20),
            _ => (true, 45),
        };
        if is_possible { percent } else { 0 }
    }
}

//! Swarm testing: each scenario does without a random set of constructs, as if its engine lacked them.
//!
//! With everything on, the most common defect would end every scenario, and rare combinations would seldom occur.

use mvcheck_sql::ast::Function;
use mvcheck_sql::profile::{Construct, Constructs, Keys, Place, ViewKind};
use mvcheck_sql::{Capability, FullProfile, FunctionName};

use super::options::GeneratorOptions;
use crate::choices::Choices;
use Construct as C;

/// These make objects of their own, or need the generator's own columns, and so cannot go with a user's schema.
#[rustfmt::skip]
const CHANGING_THE_SCHEMA: &[Construct] = &[
    C::ViewDdl, C::LogDdl, C::TableDdl, C::ColumnDdl, C::TransactionalDdl, C::RenameView, C::Meddling, C::AutomaticLog,
    C::KeyModel, C::AggregateKey, C::RowBinlog, C::PartialUpdate, C::ClockStep, C::Inspection, C::ExternalTable, C::ForeignKey,
    C::NonFiniteFloat, C::ReportFunction, C::AggregateFilter, C::StringAgg, C::Rollup, C::DistinctOn, C::WindowFrame,
    C::DerivedTable, C::BulkLoad, C::PlainView, C::QuotedName, C::MixedCaseName, C::ReservedName, C::SecondSchema,
    C::AliasLikeColumn, C::AliasLikeTable, C::LongText, C::FarDate, C::Fraction,
];

/// On a real engine, a search for races does without the first of these, and always has the second.
const SLOWING_RACES: [Construct; 3] = [C::BulkLoad, C::LongText, C::RowBinlog];
const RACING: [Construct; 4] = [C::ViewDdl, C::LogDdl, C::Restart, C::Update];

/// A scenario that has the first does without the rest.
#[rustfmt::skip]
const EXCLUSIVE: [(Construct, &[Construct]); 5] = [
    // Engines differ in what these do to a row that another refers to.
    (C::ForeignKey, &[C::ReplaceInto, C::TableDdl, C::ColumnDdl, C::Partitions]),
    // Each doubt makes the judge keep another copy of the rows, and the product of two ids would overflow.
    (C::BulkLoad, &[
        C::Overlap, C::LostReply, C::InjectedError, C::FullDisk, C::Meddling, C::Time, C::Schedule, C::Multiply,
        C::LongText, C::PlainView, C::StringAgg, C::RowBinlog,
    ]),
    // Engines differ in whether it follows a change to its table.
    (C::PlainView, &[C::TableDdl, C::ColumnDdl, C::KeyModel]),
    // It names its views in texts.
    (C::Inspection, &[C::QuotedName, C::MixedCaseName, C::ReservedName, C::AliasLikeTable]),
    (C::SecondSchema, &[C::TableDdl]),
];

/// Joins, groups, filters, updates and deletes are drawn at least this often.
const COMMON_PERCENT: usize = 65;

pub(super) struct Swarm {
    without: Constructs,
    /// What the kind of view lacks whose query is being generated.
    masked: Constructs,
}

impl Swarm {
    pub fn choose(options: &GeneratorOptions, choices: &mut Choices) -> Self {
        let profile = &options.profile;
        // Scales every chance, so that some scenarios have few constructs and some nearly all.
        let scale_percent =
            if profile.cost.slow_ddl { choices.one_of([100, 130]) } else { choices.one_of([50, 100, 100, 150]) };
        let mut is_drawn = |construct| match percent(construct, profile) {
            0 => false,
            100 => true,
            percent => choices.percent(percent * scale_percent / 100),
        };
        let mut without: Constructs = Construct::all().filter(|construct| !is_drawn(*construct)).collect();
        without.extend(CHANGING_THE_SCHEMA.iter().filter(|_| options.schema.is_some()));
        if options.races && !profile.offers(Capability::Simulated) {
            without.extend(SLOWING_RACES);
            without.retain(|it| !RACING.contains(it) || !is_offered(*it, profile) || options.schema.is_some());
        }
        exclude(&mut without);
        // Any other defect would end the scenario first, or take the blame when it is shrunk.
        if !without.contains(&C::BulkLoad) && !profile.cost.slow_ddl && choices.percent(50) {
            let is_rare = |it: &Construct| *it != C::BulkLoad && percent(*it, profile) < COMMON_PERCENT;
            without.extend(Construct::all().filter(is_rare).chain([C::Null, C::Expression]));
        }
        Self { without, masked: Constructs::new() }
    }

    /// Draws afresh what views and queries may use. Tables, sessions and the kinds of step stay as they are.
    pub fn redraw_queries(&mut self, options: &GeneratorOptions, choices: &mut Choices) {
        let is_of_queries = |it: &Construct| {
            (it.row().place.is_none() && *it != C::Inspection)
                || [C::NestedView, C::RealTime, C::QueryOfView].contains(it)
        };
        self.without.retain(|it| !is_of_queries(it));
        self.without.extend(Self::choose(options, choices).without.into_iter().filter(is_of_queries));
        exclude(&mut self.without);
    }

    pub fn has(&self, construct: Construct) -> bool {
        !self.without.contains(&construct) && !self.is_masked(construct)
    }

    /// Turns off what the kind of view lacks, until it is called again.
    pub fn mask(&mut self, kind: Option<&ViewKind>, profile: &FullProfile) {
        self.masked.clear();
        let Some(kind) = kind else { return };
        let of_every_view = profile.without.iter().filter(|lacking| lacking.place == Some(Place::View));
        self.masked.extend(kind.without.iter().chain(of_every_view).filter_map(|lacking| lacking.alone()));
        if kind.reads_one_table() {
            self.masked.extend([C::Join, C::Union, C::Subquery]);
        }
    }

    pub fn is_masked(&self, construct: Construct) -> bool {
        !self.masked.is_empty() && construct.with_parents().any(|it| self.masked.contains(&it))
    }
}

fn exclude(without: &mut Constructs) {
    for (construct, excluded) in EXCLUSIVE {
        if !without.contains(&construct) {
            without.extend(excluded);
        }
    }
}

/// Whether any scenario may use the construct on this engine.
pub(crate) fn is_offered(construct: Construct, profile: &FullProfile) -> bool {
    percent(construct, profile) > 0
}

/// How many scenarios in a hundred may use the construct on this engine.
fn percent(construct: Construct, profile: &FullProfile) -> usize {
    let row = construct.row();
    match construct {
        _ if !construct.with_parents().all(|it| is_possible(it, profile)) || profile.lacks(construct) => 0,
        // Such an engine is here for rewrite, and for what makes a view stale.
        C::Rewrite if profile.rewrite.every_view => 100,
        C::ValuePartitions if profile.tables.partition_column => 100,
        C::TableDdl if profile.rewrite.every_view => 60,
        // A small scenario takes milliseconds there, so loads would take most of the time.
        C::BulkLoad if profile.offers(Capability::AnyDialect) => 4,
        // These tables serve many views.
        _ if profile.cost.slow_ddl && row.place == Some(Place::Type) => row.percent.midpoint(100),
        _ if profile.cost.slow_ddl => row.percent_if_slow,
        _ => row.percent,
    }
}

/// The table has the capabilities that each needs. These depend on more of the profile.
fn is_possible(construct: Construct, profile: &FullProfile) -> bool {
    let has = |capability| profile.offers(capability);
    let is_own_engine = has(Capability::AnyDialect);
    let is_requested = profile.with.contains(&construct);
    let fits_the_profile = match construct {
        C::Housekeeping => {
            !profile.housekeeping.is_empty() || profile.views.values().any(|it| !it.housekeeping.is_empty())
        }
        C::Alternative => !profile.tables.options.is_empty() || profile.writes.groups().iter().any(|it| it.1.len() > 1),
        C::AutoIncrement | C::ForeignKey => profile.tables.keys == Keys::Enforced && !profile.tables.time_column,
        C::KeyModel | C::PartialUpdate | C::ClockStep | C::Inspection | C::ExternalTable => {
            profile.tables.keys == Keys::Upsert
        }
        // Elsewhere a view has rows of its own, which outlive its table's columns.
        C::ColumnDdl => profile.views.values().any(ViewKind::reads_one_table),
        C::TransactionalDdl => !is_own_engine && !profile.meaning.commits_implicitly,
        C::NonFiniteFloat | C::Call(FunctionName::Scalar(Function::DateBin | Function::TimeBucket))
            if is_own_engine =>
        {
            false
        }
        C::SecondSchema => !is_own_engine && is_requested,
        C::GeneratedColumn if profile.tables.keys == Keys::Upsert => false,
        C::Fraction => profile.meaning.fraction_digits > 0 || is_requested,
        C::Tuning => !profile.settings.is_empty(),
        C::Restart => has(Capability::Restart) || has(Capability::Crash),
        C::Overlap => has(Capability::Simulated) || (profile.cost.slow_ddl && has(Capability::Connections)),
        _ => is_own_engine || is_requested || !construct.row().is_on_request,
    };
    fits_the_profile && construct.row().needs.iter().all(|capability| has(*capability))
}

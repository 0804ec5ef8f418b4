//! The generator. A scenario depends on its [`GeneratorOptions`] and its [`Choices`], and on nothing else.
//!
//! It tracks only enough of the database for most statements to succeed. The judge has the exact state, and accepts a
//! statement that fails with an allowed error.
//!
//! | Module | Generates |
//! |---|---|
//! | `swarm` | The constructs that this scenario does without |
//! | `experience` | A preference for what is new, and for what the engine rewrites |
//! | `corpus` | The views and queries of some scripts, which `query` varies |
//! | `workload` | The phases of a scenario, and the choice of each operation |
//! | `value`, `table` | Values from small domains, and base tables |
//! | `size` | Bulk loads, and which queries stay quick over them |
//! | `names` | Names that need quotes, and aliases that collide |
//! | `query` | The SELECT of a view or a read |
//! | `views` | Materialized views of each kind, and their logs |
//! | `partitions` | Tables and views whose partitions follow their values |
//! | `operations` | Writes, transactions, refreshes, reads and DDL |
//! | `disruptions` | Overlapping statements, time, faults and housekeeping |
//! | `race` | Clients that run side by side, and the checks after them |
//! | `olap` | What only Doris and StarRocks have |
//! | `user_schema` | Set-up and writes for a user's own tables |

mod corpus;
mod disruptions;
mod experience;
mod names;
mod olap;
mod operations;
mod options;
mod partitions;
mod query;
mod race;
mod size;
mod swarm;
mod table;
mod user_schema;
mod value;
mod views;
mod workload;

use mvcheck_model::ModelEngine;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use mvcheck_sql::ast::{AggregateFunction, Function, Statement};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{
    Action, Capability, Connection, Control, FullProfile, FunctionName, Isolation, Name, Scenario, Setting, Step,
};

use crate::choices::Choices;
use olap::dependencies::ExternalCatalog;
use operations::transaction::GeneratedTransaction;
use swarm::Swarm;
use table::GeneratedTable;
use views::view::GeneratedView;

pub use corpus::Corpus;
pub use experience::Experience;
pub use options::GeneratorOptions;
pub(crate) use swarm::is_offered;

/// The connection for DDL, refreshes and most reads.
const MAIN: Connection = Connection(0);

pub fn generate(options: &GeneratorOptions, mut choices: Choices) -> Scenario {
    let profile = options.profile_for(&mut choices);
    let options = &GeneratorOptions { dialect: profile.dialect, profile, ..options.clone() };
    let swarm = Swarm::choose(options, &mut choices);
    let mut generator = Generator {
        bulk: swarm.has(Construct::BulkLoad).then(|| size::any_bulk(&options.profile, &mut choices)),
        swarm,
        choices,
        options,
        profile: &options.profile,
        steps: Vec::new(),
        queued: 0,
        tables: Vec::new(),
        views: Vec::new(),
        plain_views: Vec::new(),
        asked: HashSet::new(),
        external: ExternalCatalog::default(),
        user_rows: options.schema.as_ref().map(|schema| schema.model.clone()),
        transactions: BTreeMap::new(),
        waiting: BTreeSet::new(),
        names_used: 0,
        dropped_view: None,
        tolerates_stale: false,
    };
    generator.set_up();
    generator.emit_generations();
    generator.quiesce();
    generator.empty_user_tables();
    generator.declare_fractions();
    generator.give_awkward_names();
    Scenario { dialect: options.dialect, steps: generator.steps }
}

struct Generator<'a> {
    choices: Choices,
    options: &'a GeneratorOptions,
    profile: &'a FullProfile,
    swarm: Swarm,
    steps: Vec<Step>,
    /// How many of the steps are queued for a race.
    queued: usize,
    tables: Vec<GeneratedTable>,
    views: Vec<GeneratedView>,
    /// Each as a source, with the table beneath it.
    plain_views: Vec<(GeneratedTable, Name)>,
    /// How many rows a bulk load has, if the scenario has any.
    bulk: Option<usize>,
    /// The queries since the last step that was none. To ask one again would tell nothing.
    asked: HashSet<Step>,
    external: ExternalCatalog,
    /// A user's tables, as if every write so far had committed at once. It tells which writes the constraints allow.
    user_rows: Option<ModelEngine>,
    transactions: BTreeMap<Connection, GeneratedTransaction>,
    /// Connections on which a statement was sent and not yet awaited.
    waiting: BTreeSet<Connection>,
    names_used: usize,
    /// A name that the next view is to have again.
    dropped_view: Option<Name>,
    /// Rewrite has been told that it may use a stale view.
    tolerates_stale: bool,
}

impl Generator<'_> {
    /// Whether this scenario may use the construct here.
    fn uses(&self, construct: Construct) -> bool {
        self.swarm.has(construct)
    }

    /// True this share of the time if the scenario uses the construct, and otherwise never.
    fn sometimes(&mut self, construct: Construct, percent: usize) -> bool {
        self.uses(construct) && self.choices.percent(percent)
    }

    fn can(&self, capability: Capability) -> bool {
        self.profile.offers(capability)
    }

    /// Whether the engine has the construct, and so does the kind of view whose query is being generated.
    fn admits(&self, construct: Construct) -> bool {
        !self.profile.lacks(construct) && !self.swarm.is_masked(construct)
    }

    fn has_function(&self, function: Function) -> bool {
        self.uses(Construct::Call(FunctionName::Scalar(function)))
    }

    fn has_aggregate(&self, function: AggregateFunction) -> bool {
        self.uses(Construct::Call(FunctionName::Aggregate(function)))
    }

    fn isolation(&self) -> Isolation {
        self.profile.summary().isolation
    }

    /// Adds the step, unless the profile does not admit it or it is not worth its time. Returns whether it was added.
    fn emit(&mut self, connection: Connection, action: impl Into<Action>) -> bool {
        let mut step = Step::new(connection, action);
        if let Some(sql) = step.action.sql_mut() {
            self.vary_spelling(sql);
            if !self.profile.admits(&sql.statement, &sql.variants) || !self.is_quick(&sql.statement) {
                return false;
            }
        }
        if let Some(Statement::Select(_)) = step.statement() {
            self.refresh_unnoticed();
            if matches!(step.action, Action::Execute(_)) && !self.asked.insert(step.clone()) {
                return false;
            }
        } else {
            if let Some(statement) = step.statement() {
                self.follow_change(statement);
                self.follow_backlog(statement);
            }
            self.asked.clear();
        }
        self.steps.push(step);
        true
    }

    fn run(&mut self, statement: Statement) -> bool {
        self.emit(MAIN, statement)
    }

    fn control(&mut self, control: Control) -> bool {
        self.emit(MAIN, control)
    }

    fn set(&mut self, setting: Setting) {
        self.control(Control::Configure(setting));
    }

    fn has_slow_ddl(&self) -> bool {
        self.profile.cost.slow_ddl
    }

    /// A name that no object of the scenario has had.
    fn fresh_name(&mut self, prefix: &str) -> Name {
        self.names_used += 1;
        format!("{prefix}{}", self.names_used).into()
    }
}

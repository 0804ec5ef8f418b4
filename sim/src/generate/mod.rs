//! The generator. A scenario depends on its [`GeneratorOptions`] and its [`Choices`], and on nothing else.
//!
//! It tracks only enough of the database for most statements to succeed. The judge has the exact state, and accepts a
//! statement that fails with an allowed error.
//!
//! | Module | Generates |
//! |---|---|
//! | `swarm` | The flags that are on in this scenario |
//! | `workload` | The phases of a scenario, and the choice of each operation |
//! | `table`, `log`, `view` | Base tables, logs and materialized views |
//! | `query` | The SELECT of a view or a read |
//! | `write`, `transaction`, `refresh`, `read`, `rewrite`, `ddl` | The everyday operations |
//! | `overlap`, `clock`, `faults`, `sequences` | Concurrency, time and faults |
//! | `olap` | What only Doris and StarRocks have |
//! | `user_schema` | Set-up and writes for a user's own tables |

mod clock;
mod ddl;
mod faults;
mod log;
mod olap;
mod options;
mod overlap;
mod query;
mod read;
mod refresh;
mod rewrite;
mod sequences;
mod swarm;
mod table;
mod transaction;
mod user_schema;
mod view;
mod workload;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Capability, Connection, Control, Family, Name, Scenario, Setting, Step};

use crate::choices::Choices;
use crate::features::step_features;
use olap::dependencies::ExternalCatalog;
use swarm::{Flag, Swarm};
use table::Table;
use transaction::Transaction;
use view::View;

pub use options::GeneratorOptions;
pub use user_schema::{Schema, SchemaError};

/// The connection for DDL, refreshes and most reads.
const MAIN: Connection = Connection(0);

pub fn generate(options: &GeneratorOptions, mut choices: Choices) -> Scenario {
    let options = &GeneratorOptions { dialect: options.dialect_for(&choices), ..options.clone() };
    let mut generator = Generator {
        swarm: Swarm::choose(options, &mut choices),
        choices,
        options,
        steps: Vec::new(),
        tables: Vec::new(),
        views: Vec::new(),
        external: ExternalCatalog::default(),
        user_schema: options.schema.clone(),
        transactions: BTreeMap::new(),
        waiting: BTreeSet::new(),
        names_used: 0,
    };
    generator.set_up();
    generator.emit_operations();
    generator.quiesce();
    Scenario { dialect: options.dialect, steps: generator.steps }
}

struct Generator<'a> {
    choices: Choices,
    options: &'a GeneratorOptions,
    swarm: Swarm,
    steps: Vec<Step>,
    tables: Vec<Table>,
    views: Vec<View>,
    external: ExternalCatalog,
    user_schema: Option<Schema>,
    transactions: BTreeMap<Connection, Transaction>,
    /// Connections on which a statement was sent and not yet awaited.
    waiting: BTreeSet<Connection>,
    names_used: usize,
}

impl Generator<'_> {
    fn uses(&self, flag: Flag) -> bool {
        self.swarm.has(flag)
    }

    /// True this share of the time if the flag is on, and never if it is off.
    fn sometimes(&mut self, flag: Flag, percent: usize) -> bool {
        self.uses(flag) && self.choices.percent(percent)
    }

    fn can(&self, capability: Capability) -> bool {
        self.options.profile.has(capability)
    }

    /// Adds the step, unless it has a feature that this scenario avoids. Returns whether it was added.
    fn emit(&mut self, connection: Connection, action: impl Into<Action>) -> bool {
        let step = Step::new(connection, action);
        let is_allowed = self.swarm.avoided.is_empty()
            || step_features(&step, self.options.dialect).is_disjoint(&self.swarm.avoided);
        if is_allowed {
            self.steps.push(step);
        }
        is_allowed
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
        options::has_slow_ddl(&self.options.profile)
    }

    fn family(&self) -> Family {
        self.options.dialect.family()
    }

    /// A name that no object of the scenario has had.
    fn fresh_name(&mut self, prefix: &str) -> Name {
        self.names_used += 1;
        format!("{prefix}{}", self.names_used).into()
    }
}

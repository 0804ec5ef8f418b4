//! The generator. A scenario depends on its [`GeneratorOptions`] and its [`Choices`], and on nothing else.
//!
//! It sets up tables, logs and views, makes random moves, and ends with a calm in which everything must converge.
//! It keeps only a rough picture of the database, enough for most statements to succeed: the judge is the one that
//! knows, and accepts a statement that fails for a good reason.

mod binlog;
mod dependencies;
mod draft;
mod faults;
mod given;
mod moves;
mod olap;
mod predicate;
mod probe;
mod races;
mod schema;
mod swarm;
mod term;
mod user_schema;
mod value;
mod view;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Capability, Connection, Dialect, Name, Profile, Scenario, Step};

use crate::choices::Choices;
use crate::features::{Features, step_features};
use dependencies::Lake;
use schema::Table;
use swarm::{Swarm, Trait};
pub use user_schema::{Schema, SchemaError};
use view::View;

/// DDL, refreshes and most reads.
const MAIN: Connection = Connection(0);

#[derive(Clone, Debug)]
pub struct GeneratorOptions {
    pub profile: Profile,
    pub dialect: Dialect,
    /// On an engine that takes any dialect, about a quarter of the scenarios are in Doris's, StarRocks's, Turso's or
    /// HetuEngine's instead. The others are just as they would be without this.
    pub mixes_dialects: bool,
    /// Roughly how many steps come between the set-up and the calm.
    pub steps: usize,
    /// The triggers of known defects. Most scenarios leave out a part of each, so that it cannot hide a new one.
    pub avoid: Vec<Features>,
    /// The user's own tables and views, in place of generated ones.
    pub schema: Option<Schema>,
}

impl GeneratorOptions {
    pub fn new(profile: Profile) -> Self {
        let steps = if has_slow_ddl(&profile) { 500 } else { 50 };
        Self { dialect: profile.dialect, mixes_dialects: false, profile, steps, avoid: Vec::new(), schema: None }
    }

    /// It only peeks at the choices, and ignores what of the first one decides a scenario's richness.
    fn dialect_for(&self, choices: &Choices) -> Dialect {
        if !self.mixes_dialects || self.schema.is_some() || !self.profile.has(Capability::AnyDialect) {
            return self.dialect;
        }
        match choices.clone().below(200) / 4 {
            10..14 => Dialect::Doris,
            14..17 => Dialect::StarRocks,
            17..19 => Dialect::Turso,
            19..22 => Dialect::Hetu,
            _ => self.dialect,
        }
    }
}

/// A server takes about a second to make a view or to rebuild it, and a hundredth of that to check one.
fn has_slow_ddl(profile: &Profile) -> bool {
    profile.has(Capability::Logs) && !profile.has(Capability::AnyDialect)
}

pub fn generate(options: &GeneratorOptions, mut choices: Choices) -> Scenario {
    let options = &GeneratorOptions { dialect: options.dialect_for(&choices), ..options.clone() };
    let mut generator = Generator {
        swarm: Swarm::choose(options, &mut choices),
        choices,
        options,
        steps: Vec::new(),
        tables: Vec::new(),
        views: Vec::new(),
        lake: Lake::default(),
        given: options.schema.clone(),
        transactions: BTreeMap::new(),
        waiting: BTreeSet::new(),
        names_used: 0,
    };
    generator.set_up();
    let end = generator.steps.len() + options.steps;
    // A move may find nothing to do, so the steps alone do not bound the loop.
    for _ in 0..options.steps * 4 {
        if generator.steps.len() < end {
            generator.make_move();
        }
    }
    generator.calm();
    Scenario { dialect: options.dialect, steps: generator.steps }
}

struct Generator<'a> {
    choices: Choices,
    options: &'a GeneratorOptions,
    swarm: Swarm,
    steps: Vec<Step>,
    tables: Vec<Table>,
    views: Vec<View>,
    lake: Lake,
    given: Option<Schema>,
    transactions: BTreeMap<Connection, Transaction>,
    /// Connections on which a statement was sent and not yet awaited.
    waiting: BTreeSet<Connection>,
    names_used: usize,
}

#[derive(Default)]
struct Transaction {
    written: BTreeSet<Name>,
    savepoints: usize,
}

impl Generator<'_> {
    fn uses(&self, feature: Trait) -> bool {
        self.swarm.has(feature)
    }

    /// Whether the scenario has the trait and this is one of the times that it shows.
    fn sometimes(&mut self, feature: Trait, percent: usize) -> bool {
        self.uses(feature) && self.choices.percent(percent)
    }

    fn can(&self, capability: Capability) -> bool {
        self.options.profile.has(capability)
    }

    /// Adds the step, unless it has something that this scenario avoids.
    fn emit(&mut self, connection: Connection, action: impl Into<Action>) -> bool {
        let step = Step::new(connection, action);
        let is_allowed = self.swarm.avoided.is_empty()
            || step_features(&step, self.options.dialect).is_disjoint(&self.swarm.avoided);
        self.steps.extend(is_allowed.then_some(step));
        is_allowed
    }

    fn run(&mut self, statement: Statement) -> bool {
        self.emit(MAIN, statement)
    }

    /// A name that no object of the scenario has had.
    fn fresh_name(&mut self, prefix: &str) -> Name {
        self.names_used += 1;
        format!("{prefix}{}", self.names_used).into()
    }

    fn set_up(&mut self) {
        self.configure();
        if let Some(schema) = &self.options.schema {
            return self.set_up_given(schema);
        }
        let counts = if has_slow_ddl(&self.options.profile) { (2, 3, 3, 6) } else { (1, 3, 1, 3) };
        let (tables, views) = (self.choices.between(counts.0, counts.1), self.choices.between(counts.2, counts.3));
        ["t", "u", "w"].into_iter().take(tables).for_each(|name| self.create_table(name.into()));
        for table in 0..self.tables.len() {
            let logs_first = self.choices.percent(30);
            if logs_first {
                self.create_log(table);
            }
            if self.choices.percent(85) || has_slow_ddl(&self.options.profile) {
                self.load(table);
            }
            if !logs_first {
                self.create_log(table);
            }
        }
        self.switch_rewrite_on();
        (0..views).for_each(|_| self.create_any_view());
        self.set_up_lake();
    }

    fn create_any_view(&mut self) {
        if self.sometimes(Trait::Binlogs, 65) { self.create_binlog_view() } else { self.create_view() }
    }
}

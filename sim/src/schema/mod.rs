//! A user's schema, cut down to its materialized views and what they need.
//!
//! | Module | Job |
//! |---|---|
//! | `written` | Sorts the files' statements by the object that each is about |
//! | `catalog` | Learns what the tables and types come to, from the engine or else from the model |
//! | `slice` | Finds what the views need, in an order in which it can be made |
//! | `table`, `view`, `rows` | Each as a scenario makes it |
//! | `hints` | The values that the SQL compares each column with |

mod catalog;
mod hints;
mod rows;
mod slice;
mod table;
mod view;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use itertools::Itertools;
use mvcheck_model::ModelEngine;
use mvcheck_slt::{Location, Script};
use mvcheck_sql::ast::{ForeignKey, SessionSetting, Statement, TableDef};
use mvcheck_sql::header::Object;
use mvcheck_sql::{Connection, Dialect, Engine, EngineError, FullProfile, Name, Outcome, Row, Sql, SqlError};

pub(crate) use self::hints::Hints;
pub(crate) use self::view::UserView;
use self::written::{Definition, Written};

/// How many objects a note names.
const NAMED_MAX: usize = 5;

pub struct Schema {
    /// What comes before the views: types, tables, logs and the user's own rows.
    pub(crate) setup: Vec<Sql>,
    /// Each after its parents.
    pub(crate) tables: Vec<TableDef>,
    /// The foreign keys that each table is made without, and that its rows still keep.
    pub(crate) unenforced: BTreeMap<Name, Vec<ForeignKey>>,
    pub(crate) views: Vec<UserView>,
    pub(crate) hints: Hints,
    /// The database after `setup`, with each view that it can compute as a plain one.
    pub(crate) model: ModelEngine,
    /// What the scenarios do without, each with the objects that had it.
    left_out: BTreeMap<String, BTreeSet<String>>,
    /// Each materialized view, with its text.
    pub declared: Vec<DeclaredView>,
}

#[derive(Clone, Debug)]
pub struct DeclaredView {
    pub name: Name,
    pub location: Location,
    /// Which statement of its file it is, from 1.
    pub statement: usize,
    pub text: String,
    /// Why no scenario can have it.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SchemaError {
    /// Everything that keeps its views from being simulated, each with its place.
    Problems(Vec<String>),
    Engine(EngineError),
}

impl From<EngineError> for SchemaError {
    fn from(error: EngineError) -> Self {
        Self::Engine(error)
    }
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.views.iter().map(|view| &view.def.name)).finish()
    }
}

/// A schema in the making.
struct Loader {
    schema: Schema,
    profile: FullProfile,
    dialect: Dialect,
    /// Why each object that cannot be made cannot.
    problems: BTreeMap<Name, String>,
    /// The statements that wait for the next view.
    waiting: Vec<Sql>,
    /// The tables and views that the model can compute.
    modelled: BTreeSet<Name>,
}

impl Schema {
    /// Reads the scripts as one, in order. An engine that has a catalog is sent their DDL once.
    pub fn load(scripts: &[Script], engine: &mut dyn Engine) -> Result<Self, SchemaError> {
        let dialect = scripts.first().map_or_else(Dialect::default, |script| script.dialect);
        let (profile, mut written) = (FullProfile::of(engine).in_dialect(dialect), Written::of(scripts));
        let mut model = ModelEngine::with_profile(&profile);
        model.reset(dialect)?;
        let (setup, tables, unenforced, views, hints, left_out, declared) = Default::default();
        let schema = Self { setup, tables, unenforced, views, hints, model, left_out, declared };
        let mut loader = Loader {
            schema,
            profile,
            dialect,
            problems: BTreeMap::new(),
            waiting: Vec::new(),
            modelled: BTreeSet::new(),
        };
        loader.learn_tables(&mut written, engine)?;
        loader.build(&written);
        loader.finish(scripts)
    }

    /// What the scenarios do without.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.left_out.iter().map(|(what, objects)| {
            let more = objects.len().checked_sub(NAMED_MAX + 1).map(|more| format!(" and {} more", more + 1));
            format!(
                "left out of the schema: {what} ({}{})",
                objects.iter().take(NAMED_MAX).join(", "),
                more.unwrap_or_default()
            )
        })
    }
}

impl Loader {
    fn build(&mut self, written: &Written) {
        let needed = slice::needed(written);
        if written.names_public {
            self.schema.setup.push(Statement::Set(SessionSetting::PublicFirst).into());
        }
        let is_base =
            |it: &&Definition| !matches!(it.object, Object::Routine | Object::PlainView | Object::MaterializedView);
        let (base, derived): (Vec<&Definition>, Vec<_>) = needed.iter().copied().partition(is_base);
        for definition in base {
            self.add(definition, written);
        }
        self.add_rows(written);
        for definition in derived {
            self.add(definition, written);
        }
        self.schema.hints = Hints::of(&needed, &self.schema.tables, self.dialect);
    }

    fn add(&mut self, definition: &Definition, written: &Written) {
        let inherited = || slice::needs(definition, written).find_map(|it| self.problems.get(&it.name)).cloned();
        let problem = self.problems.get(&definition.name).cloned().or_else(inherited);
        let added = problem
            .map_or(Ok(()), Err)
            .and_then(|()| self.define(definition, written).map_err(|why| format!("{}: {why}", definition.location)));
        if definition.object == Object::MaterializedView {
            let Definition { name, location, statement, statements, .. } = definition.clone();
            let (text, problem) = (statements[0].text(self.dialect).into(), added.clone().err());
            self.schema.declared.push(DeclaredView { name, location, statement, text, problem });
        }
        self.problems.extend(added.err().map(|why| (definition.name.clone(), why)));
    }

    fn define(&mut self, definition: &Definition, written: &Written) -> Result<(), String> {
        match definition.object {
            Object::Table => self.add_table(definition, written)?,
            Object::Type => self.add_type(definition),
            Object::MaterializedView | Object::PlainView => self.add_view(definition, written)?,
            Object::Routine => self.waiting.extend(definition.statements.clone()),
            _ => self.schema.setup.extend(definition.statements.clone()),
        }
        Ok(())
    }

    fn finish(self, scripts: &[Script]) -> Result<Schema, SchemaError> {
        if !self.schema.views.is_empty() && !self.schema.tables.is_empty() {
            return Ok(self.schema);
        }
        let mut problems =
            self.problems.into_values().sorted_by_key(|it| (it.find(": "), it.clone())).dedup().collect_vec();
        if problems.is_empty() {
            let files = scripts.iter().map(|script| &script.name).join(", ");
            problems.push(format!("{files}: it makes no materialized view over a table"));
        }
        Err(SchemaError::Problems(problems))
    }

    fn leave_out(&mut self, what: impl Into<String>, object: impl Display) {
        self.schema.left_out.entry(what.into()).or_default().insert(object.to_string());
    }
}

/// Runs a statement on a model, or on an engine that is not being judged.
pub(crate) fn execute(engine: &mut dyn Engine, sql: &Sql) -> Result<Result<Vec<Row>, SqlError>, EngineError> {
    match engine.execute(Connection::default(), sql) {
        Ok(Outcome::Done(reply)) => Ok(Ok(reply.rows)),
        Ok(Outcome::Failed(error)) => Ok(Err(error)),
        Ok(Outcome::Unknown(_) | Outcome::Waiting) => {
            Err(EngineError::Unavailable(format!("the engine did not answer `{}`", sql.text(engine.profile().dialect))))
        }
        Err(EngineError::Unsupported(what)) => Ok(Err(SqlError::limit(format!("mvcheck does not send {what}")))),
        Err(error) => Err(error),
    }
}

pub(crate) fn on_model(model: &mut ModelEngine, statement: Statement) -> Result<Vec<Row>, SqlError> {
    execute(model, &statement.into()).unwrap_or_else(|error| Err(SqlError::limit(error.to_string())))
}

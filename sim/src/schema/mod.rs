//! A user's schema, cut down to its materialized views and what they need.
//!
//! A real engine runs the user's DDL as it was written, and the model is told what that has made. mvcheck's own engines,
//! and one that the schema is moved to, are sent mvcheck's reading of it. What that leaves out may leave a view unchecked.
//!
//! | Module | Job |
//! |---|---|
//! | `written` | Sorts the files' statements by the object that each is about |
//! | `slice` | Finds what the views need, in an order in which it can be made |
//! | `effects` | Finds what else acts on a table's rows, such as a trigger |
//! | `rehearsal` | Runs the DDL once on the engine, and learns from its catalog what has come of it |
//! | `reading` | Learns the same from the model |
//! | `table`, `view`, `rows` | Each as a scenario makes it |
//! | `kept` | The tables that the user's own triggers keep |
//! | `clickhouse` | All of that for ClickHouse's own DDL, from its catalog |
//! | `hints` | The values that the SQL compares each column with |
//! | `formats` | The regular expressions that it matches each column with |

mod clickhouse;
mod effects;
mod formats;
mod hints;
mod kept;
mod reading;
mod rehearsal;
mod rows;
mod slice;
mod table;
mod view;
mod written;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Display;

use crate::database::Database;
use itertools::Itertools;
use mvcheck_model::ModelEngine;
use mvcheck_slt::{Location, Script};
use mvcheck_sql::ast::{ForeignKey, SessionSetting, Statement, TableDef};
use mvcheck_sql::header::Object;
use mvcheck_sql::{
    Action, Capability, Connection, Dialect, Engine, EngineError, FullProfile, NaiveDate, Name, Outcome, Row, Speller,
    Sql, SqlError, Type, Value,
};

use self::formats::TextFormats;
pub(crate) use self::hints::Hints;
pub(crate) use self::kept::UserKeptView;
pub(crate) use self::view::UserView;
use self::written::{Definition, Written};
use crate::clickhouse::is_own_clickhouse;
use crate::samples;

/// How many objects a note names.
const NAMED_MAX: usize = 5;
const CLOCKS: [&str; 8] =
    ["now", "now64", "today", "current_date", "current_timestamp", "localtimestamp", "curdate", "sysdate"];

pub struct Schema {
    /// What comes before the views: types, tables, logs and the user's own rows.
    pub(crate) setup: Vec<Action>,
    /// Each after its parents.
    pub(crate) tables: Vec<TableDef>,
    /// The tables whose rows the model cannot follow, each with the reason.
    pub(crate) unmodelled: BTreeMap<Name, String>,
    /// The foreign keys that each table is made without, and that its rows still keep.
    pub(crate) unenforced: BTreeMap<Name, Vec<ForeignKey>>,
    pub(crate) views: Vec<UserView>,
    pub(crate) kept: Vec<UserKeptView>,
    /// The tables that only the user's own code writes to.
    pub(crate) fed: BTreeSet<Name>,
    /// The tables that get their rows first, and no more after that.
    pub(crate) frozen: BTreeSet<Name>,
    /// Its views see only inserts.
    pub(crate) only_appends: bool,
    /// All that a column may be given, by its table and its name, where its type in `tables` only stands for the real one.
    pub(crate) choices: BTreeMap<(Name, Name), Vec<Value>>,
    pub(crate) hints: Hints,
    pub(crate) formats: TextFormats,
    /// Those of the profile's `[writes.triggering]` that the engine has run, each after its group.
    pub(crate) spellings: Vec<(String, String)>,
    /// By the engine's clock, if a view reads that.
    pub(crate) today: Option<NaiveDate>,
    /// The database after `setup`, with each view that it can compute as a plain one.
    pub(crate) model: ModelEngine,
    /// The values that the engine has accepted for each type that the model does not compute with.
    samples: HashMap<Type, Vec<Value>>,
    /// Each remark for the report, with the objects that it is about.
    remarks: BTreeMap<String, BTreeSet<String>>,
    /// Each materialized view and projection.
    pub declared: Vec<DeclaredView>,
}

#[derive(Clone, Debug)]
pub struct DeclaredView {
    pub name: Name,
    pub location: Location,
    /// Which statement of its file it is, from 1.
    pub statement: usize,
    pub text: String,
    /// Why it stays unchecked, whatever the scenarios show.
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
    speller: Speller,
    dialect: Dialect,
    /// The engine runs the user's own DDL.
    is_as_written: bool,
    /// Why each object that cannot be made cannot.
    problems: BTreeMap<Name, String>,
    /// Why each view that may well be right cannot be simulated.
    unfollowed: BTreeMap<Name, String>,
    /// Why each table or view, and so each view that reads it, is not quite the user's.
    caveats: BTreeMap<Name, String>,
    /// The same for every view.
    general_caveat: Option<String>,
    /// The tables that may refuse a write for a reason that is not in their definitions.
    guarded: BTreeSet<Name>,
    /// Each table's rows after the user's DDL.
    first_rows: BTreeMap<Name, Vec<Row>>,
    /// The tables that the judge's model is yet to be told of.
    adopted: Vec<TableDef>,
    /// The statements that wait for the next view.
    waiting: Vec<Sql>,
    /// The tables and views that the generator's model can compute.
    computable: BTreeSet<Name>,
    /// The columns that a kept view names in a table that its query reads, each after its table.
    counters: BTreeSet<(Name, Name)>,
}

impl Schema {
    /// Reads the scripts as one, in order.
    pub fn load(scripts: &[Script], engine: &mut Database) -> Result<Self, SchemaError> {
        let dialect = scripts.first().map_or_else(Dialect::default, |script| script.dialect);
        let profile = engine.profile().in_dialect(dialect);
        let mut written = Written::of(scripts);
        let mut loader = Loader::new(profile, dialect)?;
        loader.is_as_written =
            !engine.profile().summary().has(Capability::AnyDialect) && !loader.is_move(scripts, &written);
        engine.reset(dialect)?;
        if loader.is_as_written && is_own_clickhouse(&loader.profile, engine)? {
            loader.load_clickhouse(scripts, engine)?;
            loader.read_clock(engine)?;
            return loader.finish(scripts);
        }
        if written.names_public {
            loader.schema.setup.push(Statement::Set(SessionSetting::PublicFirst).into());
        }
        loader.find_effects(&written);
        if loader.is_as_written {
            loader.rehearse(&mut written, engine)?;
        } else {
            loader.read_tables(&mut written)?;
        }
        loader.build(&written);
        loader.try_spellings(engine)?;
        loader.read_clock(engine)?;
        loader.finish(scripts)
    }

    /// Whether any view is left for a scenario to make.
    pub fn has_views(&self) -> bool {
        !(self.views.is_empty() && self.kept.is_empty()) && self.written_tables().next().is_some()
    }

    /// Whether the user's own code may refuse a row for reasons that the model does not know.
    pub(crate) fn is_wary(&self) -> bool {
        !self.kept.is_empty() && !self.only_appends
    }

    pub(crate) fn written_tables(&self) -> impl DoubleEndedIterator<Item = &TableDef> + Clone {
        self.tables.iter().filter(|table| !self.fed.contains(&table.name))
    }

    /// What the scenarios do without, and what they send in other words.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.remarks.iter().map(|(remark, objects)| {
            let more = objects.len().checked_sub(NAMED_MAX + 1).map(|more| format!(" and {} more", more + 1));
            format!("{remark} ({}{})", objects.iter().take(NAMED_MAX).join(", "), more.unwrap_or_default())
        })
    }

    /// The type's values in a fixed order, from 1.
    pub(crate) fn sample(&self, ty: Type, number: usize) -> Value {
        match self.samples.get(&ty) {
            Some(accepted) => accepted.iter().cycle().nth(number - 1).cloned().unwrap_or(Value::Null),
            None => samples::nth(ty, number),
        }
    }
}

impl Loader {
    fn new(profile: FullProfile, dialect: Dialect) -> Result<Self, EngineError> {
        let mut model = ModelEngine::with_profile(&profile);
        model.reset(dialect)?;
        let schema = Schema {
            setup: Vec::new(),
            tables: Vec::new(),
            unmodelled: BTreeMap::new(),
            unenforced: BTreeMap::new(),
            views: Vec::new(),
            kept: Vec::new(),
            fed: BTreeSet::new(),
            frozen: BTreeSet::new(),
            only_appends: false,
            choices: BTreeMap::new(),
            hints: Hints::default(),
            formats: TextFormats::default(),
            spellings: Vec::new(),
            today: None,
            model,
            samples: HashMap::new(),
            remarks: BTreeMap::new(),
            declared: Vec::new(),
        };
        Ok(Self {
            schema,
            speller: Speller::new(&profile, dialect),
            profile,
            dialect,
            is_as_written: false,
            problems: BTreeMap::new(),
            unfollowed: BTreeMap::new(),
            caveats: BTreeMap::new(),
            general_caveat: None,
            guarded: BTreeSet::new(),
            first_rows: BTreeMap::new(),
            adopted: Vec::new(),
            waiting: Vec::new(),
            computable: BTreeSet::new(),
            counters: BTreeSet::new(),
        })
    }

    fn build(&mut self, written: &Written) {
        self.find_fed(written);
        let needed = slice::needed(written);
        let is_base =
            |it: &&Definition| !matches!(it.object, Object::Routine | Object::PlainView | Object::MaterializedView);
        let (base, derived): (Vec<&Definition>, Vec<_>) = needed.iter().copied().partition(is_base);
        for definition in base {
            self.add(definition, written);
        }
        if self.is_as_written {
            self.adopt_tables(written);
        } else {
            self.add_rows(written);
        }
        for definition in derived {
            self.add(definition, written);
        }
        written.kept.iter().for_each(|declaration| self.add_kept(declaration, written));
        let queries = written.kept.iter().map(|it| it.view.query.clone());
        self.schema.hints = Hints::of(&needed, queries, &self.schema.tables, self.dialect);
        self.schema.formats = TextFormats::of(written, self.dialect);
    }

    fn add(&mut self, definition: &Definition, written: &Written) {
        let name = &definition.name;
        let sources = slice::needs(definition, written).map(|it| &it.name).collect_vec();
        let inherited =
            |reasons: &BTreeMap<Name, String>| [name].iter().chain(&sources).find_map(|it| reasons.get(it)).cloned();
        if let Some(caveat) = inherited(&self.caveats) {
            self.caveats.insert(name.clone(), caveat);
        }
        if let Some(why) = inherited(&self.unfollowed) {
            self.unfollowed.insert(name.clone(), why);
        } else if let Some(why) = inherited(&self.problems) {
            self.problems.insert(name.clone(), why);
        } else if let Err(why) = self.define(definition, written) {
            self.problems.insert(name.clone(), format!("{}: {why}", definition.location));
        }
        if definition.object == Object::MaterializedView {
            let problem = [&self.unfollowed, &self.problems, &self.caveats].into_iter().find_map(|it| it.get(name));
            self.schema.declared.push(DeclaredView {
                name: name.clone(),
                location: definition.location.clone(),
                statement: definition.statement,
                text: definition.statements[0].text(self.dialect).into(),
                problem: problem.or(self.general_caveat.as_ref()).cloned(),
            });
        }
    }

    fn define(&mut self, definition: &Definition, written: &Written) -> Result<(), String> {
        match definition.object {
            Object::Table => self.add_table(definition, written)?,
            Object::Type => self.add_type(definition),
            Object::MaterializedView | Object::PlainView => self.add_view(definition, written)?,
            _ if definition.is_made => {}
            Object::Routine => self.waiting.extend(definition.statements.clone()),
            _ => self.schema.setup.extend(definition.statements.iter().cloned().map(Action::Execute)),
        }
        Ok(())
    }

    fn read_clock(&mut self, engine: &mut Database) -> Result<(), EngineError> {
        let reads_clock = CLOCKS.iter().any(|word| self.schema.hints.is_read(&Name::new(word)));
        if reads_clock && !self.profile.summary().has(Capability::Simulated) {
            let rows = execute(engine, &Sql::of_profile("SELECT CURRENT_DATE".into()))?.unwrap_or_default();
            let today = rows.concat().first().and_then(|it| samples::as_type(it, Type::Date));
            self.schema.today = if let Some(Value::Date(today)) = today { Some(today) } else { None };
        }
        Ok(())
    }

    fn finish(self, scripts: &[Script]) -> Result<Schema, SchemaError> {
        if self.schema.has_views() || self.schema.declared.iter().any(|it| self.unfollowed.contains_key(&it.name)) {
            return Ok(self.schema);
        }
        let mut problems =
            self.problems.into_values().sorted_by_key(|it| (it.find(": "), it.clone())).dedup().collect_vec();
        if problems.is_empty() {
            let files = scripts.iter().map(|script| &script.name).join(", ");
            problems.push(format!("{files}: it makes no materialized view over a table, and has no CALL mvcheck.view"));
        }
        Err(SchemaError::Problems(problems))
    }

    fn remark(&mut self, remark: String, object: impl Display) {
        self.schema.remarks.entry(remark).or_default().insert(object.to_string());
    }

    /// For what cannot change how a view follows its tables.
    fn leave_out(&mut self, what: impl Display, object: impl Display) {
        self.remark(format!("left out of the schema: {what}"), object);
    }

    /// The model cannot follow the table's rows. If the engine is sent mvcheck's reading, that is another table.
    fn give_up_on(&mut self, table: &Name, what: impl Display) {
        if self.is_as_written {
            self.schema.unmodelled.entry(table.clone()).or_insert(format!("the model does not follow {table}: {what}"));
        } else {
            self.caveats.entry(table.clone()).or_insert(format!("{table} is made without {what}"));
        }
    }
}

/// Runs a statement on an engine that is not being judged.
pub(crate) fn execute(engine: &mut Database, sql: &Sql) -> Result<Result<Vec<Row>, SqlError>, EngineError> {
    match engine.session(Connection::default()).execute(sql) {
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
    match model.execute(Connection::default(), &statement.into()) {
        Ok(Outcome::Done(reply)) => Ok(reply.rows),
        Ok(Outcome::Failed(error)) => Err(error),
        Ok(Outcome::Unknown(_) | Outcome::Waiting) => Err(SqlError::limit("the model cannot tell how it ends")),
        Err(error) => Err(SqlError::limit(error.to_string())),
    }
}

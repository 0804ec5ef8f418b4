//! What ClickHouse's system tables say of a user's tables, views and projections.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;
use mvcheck_sql::profile::CatalogFamily;
use mvcheck_sql::tokens::{Token, TokenWithSpan, after, find_outermost, names, tokenize, with_depths};
use mvcheck_sql::{Connection, EngineError, FullProfile, Name, Outcome, Sql, SqlError, Value};

use super::lexicon::LEXICON;
use crate::database::Database;

/// How the databases begin that hold mvcheck's copies.
pub(super) const COPIES: &str = "mvcheck_copies";

const OF_USERS: &str = "lower(database) NOT IN ('', 'system', 'information_schema')";
const TABLES: &str = "SELECT database, name, engine, engine_full, create_table_query, as_select, toString(uuid), \
    arrayStringConcat(arrayMap((a, b) -> concat(a, '.', b), dependencies_database, dependencies_table), '\t'), \
    sorting_key FROM system.tables";
const COLUMNS: &str = "SELECT database, table, name, type, default_kind, \
    toString(is_in_sorting_key OR is_in_partition_key) FROM system.columns";
const PROJECTIONS: &str = "SELECT database, table, name, query FROM system.projections";
const AGGREGATES: &str = "SELECT lower(name) FROM system.functions WHERE is_aggregate";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id {
    pub database: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub(crate) struct ListedColumn {
    pub name: String,
    pub ty: String,
    /// Such as `DEFAULT` or `MATERIALIZED`.
    pub default_kind: String,
    /// The sort key or the partition key reads it.
    pub is_in_key: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ListedTable {
    pub id: Id,
    pub engine: String,
    pub columns: Vec<ListedColumn>,
    pub definition: String,
    /// Of a view.
    pub query: String,
    pub(super) engine_full: String,
    pub(super) sorting_key: String,
    uuid: String,
    /// The views that its inserts set off, each as `database.name`.
    fires: Vec<String>,
}

pub(crate) struct Projection {
    pub table: Id,
    pub name: String,
    pub query: String,
}

pub(crate) struct SystemTables {
    current_database: String,
    pub tables: BTreeMap<Id, ListedTable>,
    pub projections: Vec<Projection>,
    /// In lower case.
    pub(super) aggregates: BTreeSet<String>,
}

pub(super) fn quoted(name: &str) -> String {
    let is_plain =
        name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') && name.starts_with(char::is_alphabetic);
    let is_keyword = Name::RESERVED
        .iter()
        .chain(&["all", "distinct", "null", "top", "interval"])
        .any(|it| it.eq_ignore_ascii_case(name));
    if is_plain && !is_keyword {
        name.into()
    } else {
        format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\"\""))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", quoted(&self.database), quoted(&self.name))
    }
}

impl Id {
    /// Whether it is the table that a view with its own ENGINE keeps its rows in.
    pub fn is_inner(&self) -> bool {
        self.name.starts_with(".inner")
    }

    /// If the tokens begin with `database.name`.
    pub(super) fn at(tokens: &[TokenWithSpan]) -> Option<Self> {
        let parts = tokens.get(..3).filter(|it| it[1].token == Token::Period)?;
        let [database, name] = Vec::from_iter(names(parts).map(|it| it.to_string())).try_into().ok()?;
        Some(Self { database, name })
    }
}

impl ListedTable {
    pub fn is_view(&self) -> bool {
        self.engine == "MaterializedView"
    }

    /// The words of a view's definition that come before its columns.
    fn options(&self) -> Vec<TokenWithSpan> {
        let mut tokens = tokenize(&self.definition, LEXICON).0;
        tokens.truncate(find_outermost(&tokens, &["(", "as"]).unwrap_or(tokens.len()));
        tokens.split_off(tokens.len().min(6))
    }

    pub fn is_refreshable(&self) -> bool {
        self.is_view() && after(&self.options(), "refresh").is_some()
    }

    pub fn appends(&self) -> bool {
        find_outermost(&self.options(), &["append"]).is_some()
    }

    /// The names in the parentheses after the engine's.
    pub(super) fn engine_parameters(&self) -> Vec<String> {
        let tokens = tokenize(&self.engine_full, LEXICON).0;
        let inside = with_depths(&tokens).skip(2).take_while(|(depth, _)| *depth > 0).count();
        names(tokens.get(2..2 + inside).unwrap_or_default()).map(|it| it.to_string()).collect()
    }

    pub fn has_ttl(&self) -> bool {
        find_outermost(&tokenize(&self.engine_full, LEXICON).0, &["ttl"]).is_some()
    }
}

/// Each cell as a text.
pub(super) fn ask(engine: &mut Database, query: String) -> Result<Result<Vec<Vec<String>>, SqlError>, EngineError> {
    let text = |cell: &Value| cell.as_text().map_or_else(|| cell.to_string(), String::from);
    match engine.session(Connection::default()).execute(&Sql::of_profile(query))? {
        Outcome::Done(reply) => Ok(Ok(reply.rows.iter().map(|row| row.iter().map(text).collect()).collect())),
        Outcome::Failed(error) => Ok(Err(error)),
        Outcome::Unknown(_) | Outcome::Waiting => {
            Err(EngineError::Unavailable("the engine did not answer a query of its catalog".into()))
        }
    }
}

fn rows<const N: usize>(engine: &mut Database, query: String) -> Result<Vec<[String; N]>, EngineError> {
    let rows = ask(engine, query)?
        .map_err(|error| EngineError::Unavailable(format!("its catalog cannot be read: {error}")))?;
    Ok(rows.into_iter().filter_map(|row| row.try_into().ok()).collect())
}

/// Whether it is ClickHouse, with no table as yet. mvcheck empties targets and makes databases, and so must see
/// none but its own. The transport to a user's server lists no others.
pub(crate) fn is_own_clickhouse(profile: &FullProfile, engine: &mut Database) -> Result<bool, EngineError> {
    Ok(profile.is_spelt()
        && profile.catalog.family == Some(CatalogFamily::Clickhouse)
        && ask(engine, format!("SELECT name FROM system.tables WHERE {OF_USERS}"))?.is_ok_and(|rows| rows.is_empty()))
}

pub(crate) fn has_rows(table: &Id, engine: &mut Database) -> Result<bool, EngineError> {
    Ok(ask(engine, format!("SELECT 1 FROM {table} LIMIT 1"))?.is_ok_and(|rows| !rows.is_empty()))
}

impl SystemTables {
    pub fn read(engine: &mut Database) -> Result<Self, EngineError> {
        // On a user's server, every database's name has a prefix.
        let own = format!("WHERE {OF_USERS} AND position(database, '{COPIES}') = 0");
        let mut tables = BTreeMap::new();
        for [database, name, engine, engine_full, definition, query, uuid, fires, sorting_key] in
            rows(engine, format!("{TABLES} {own}"))?
        {
            let id = Id { database, name };
            let fires = fires.split('\t').map(String::from).collect();
            let columns = Vec::new();
            tables.insert(
                id.clone(),
                ListedTable { id, engine, columns, definition, query, engine_full, sorting_key, uuid, fires },
            );
        }
        for [database, table, name, ty, default_kind, in_key] in
            rows(engine, format!("{COLUMNS} {own} ORDER BY position"))?
        {
            if let Some(table) = tables.get_mut(&Id { database, name: table }) {
                table.columns.push(ListedColumn {
                    name,
                    ty,
                    default_kind,
                    is_in_key: ["1", "true"].contains(&&*in_key),
                });
            }
        }
        let projection = |[database, table, name, query]: [String; 4]| Projection {
            table: Id { database, name: table },
            name,
            query,
        };
        Ok(Self {
            current_database: rows::<1>(engine, "SELECT currentDatabase()".into())?.concat().concat(),
            tables,
            projections: rows(engine, format!("{PROJECTIONS} {own} ORDER BY ALL"))?
                .into_iter()
                .map(projection)
                .collect(),
            aggregates: rows::<1>(engine, AGGREGATES.into())?.into_iter().flatten().collect(),
        })
    }

    /// As a scenario names it.
    pub fn name_of(&self, id: &Id) -> Name {
        let name = Name::new(&id.name);
        if id.database == self.current_database { name } else { name.in_schema(&Name::new(&id.database)) }
    }

    /// With its table's name, if another has the same.
    pub fn name_of_projection(&self, projection: &Projection) -> Name {
        let is_shared = self.projections.iter().filter(|it| it.name == projection.name).count() > 1;
        let name = Name::new(&projection.name);
        if is_shared { name.in_schema(&Name::new(&projection.table.name)) } else { name }
    }

    pub fn views(&self) -> impl Iterator<Item = &ListedTable> {
        self.tables.values().filter(|it| it.is_view())
    }

    /// The table whose inserts set the view off.
    pub fn source_of(&self, view: &ListedTable) -> Option<&ListedTable> {
        let name = format!("{}.{}", view.id.database, view.id.name);
        self.tables.values().find(|table| table.fires.contains(&name)).filter(|_| !view.is_refreshable())
    }

    /// The table after `TO`, or else the view's inner one.
    pub fn target_of(&self, view: &ListedTable) -> Option<&ListedTable> {
        let options = view.options();
        let named = find_outermost(&options, &["to"]).and_then(|at| Id::at(&options[at + 1..]));
        let inner = || Id { database: view.id.database.clone(), name: format!(".inner_id.{}", view.uuid) };
        self.tables.get(&named.unwrap_or_else(inner))
    }

    /// An inner table has another name each time that it is made, so it goes by its view's.
    pub fn stored_in<'a>(&'a self, view: &'a ListedTable) -> &'a Id {
        self.target_of(view).filter(|it| !it.id.is_inner()).map_or(&view.id, |it| &it.id)
    }

    /// The value that keeps a row alive, if some table's engine takes a column of this name for a mark of deletion.
    pub fn live_mark(&self, column: &str) -> Option<Value> {
        self.tables.values().find_map(|table| {
            let (at, mark) = match table.engine.as_str() {
                "ReplacingMergeTree" => (1, 0),
                "CollapsingMergeTree" | "VersionedCollapsingMergeTree" => (0, 1),
                _ => return None,
            };
            (table.engine_parameters().get(at)? == column).then_some(Value::Int(mark))
        })
    }

    /// The tables that a view or a projection reads, and that only inserts fill.
    pub fn roots(&self) -> impl Iterator<Item = &ListedTable> {
        let read = self.views().flat_map(|view| self.read_by(&view.query));
        let projected = self.projections.iter().filter_map(|it| self.tables.get(&it.table));
        read.chain(projected)
            .filter(|it| !self.is_fed(it) && it.engine != "Dictionary")
            .unique_by(|it| it.id.to_string())
    }

    /// Whether an insert-time view reads it, although its inserts set off no view.
    pub fn is_only_joined(&self, table: &ListedTable) -> bool {
        let is_source = self.views().any(|view| self.source_of(view).is_some_and(|it| it.id == table.id));
        let mut at_insert = self.views().filter(|view| !view.is_refreshable());
        !is_source && at_insert.any(|view| self.read_by(&view.query).iter().any(|it| it.id == table.id))
    }

    fn is_fed(&self, table: &ListedTable) -> bool {
        table.is_view() || self.views().any(|view| self.target_of(view).is_some_and(|it| it.id == table.id))
    }

    /// Each time that the query names a table, whether itself or through a plain view.
    pub fn read_by(&self, query: &str) -> Vec<&ListedTable> {
        let tokens = tokenize(query, LEXICON).0;
        let named = (0..tokens.len()).filter_map(|at| self.tables.get(&Id::at(&tokens[at..])?));
        named.flat_map(|it| if it.engine == "View" { self.read_by(&it.query) } else { vec![it] }).collect()
    }
}

//! A schema in ClickHouse's own DDL. Every statement runs as it was written, views too, and the catalog tells the rest.

use std::collections::BTreeSet;

use itertools::Itertools;
use mvcheck_slt::{Location, Script};
use mvcheck_sql::ast::{ColumnDef, Statement, TableDef};
use mvcheck_sql::header::{Header, Object, Verb};
use mvcheck_sql::tokens::{Cursor, find_outermost, has_any, names, tokenize};
use mvcheck_sql::{Action, EngineError, Name, Sql};

use super::{DeclaredView, Hints, Loader, UserKeptView, on_model};
use crate::clickhouse::{Comparisons, Id, LEXICON, ListedTable, SystemTables, ViewComparison, stand_in};
use crate::database::Database;

/// The profile's session has standard SQL's meanings, and a user's DDL was written for ClickHouse's own.
const OWN_MEANINGS: &str = "SET join_use_nulls = DEFAULT, union_default_mode = DEFAULT, cast_keep_nullable = DEFAULT, \
    enable_positional_arguments = DEFAULT, input_format_null_as_default = DEFAULT, insert_null_as_default = DEFAULT";

/// Newer releases refuse an AggregatingMergeTree whose sort key leaves out a plain column, unless it has this.
const LOOSE_KEYS: &str = "allow_dimensions_outside_sorting_key = 1";

struct SchemaStatement<'a> {
    location: &'a Location,
    /// Which statement of its file it is, from 1.
    number: usize,
    sql: &'a Sql,
    /// In MySQL's reading, which knows backquotes.
    words: BTreeSet<Name>,
    /// What it does and to which object, if it is DDL.
    header: Option<(Verb, Object, Name)>,
    error: Option<String>,
}

impl SchemaStatement<'_> {
    fn has_made(&self, name: &Name) -> bool {
        self.error.is_none() && matches!(&self.header, Some((Verb::Create, _, made)) if made == name)
    }

    fn creates_view(&self) -> bool {
        matches!(self.header, Some((Verb::Create, Object::MaterializedView, _)))
    }
}

impl Loader {
    pub(super) fn load_clickhouse(&mut self, scripts: &[Script], engine: &mut Database) -> Result<(), EngineError> {
        let sources = self.run_as_written(scripts, engine)?;
        let catalog = SystemTables::read(engine)?;
        self.schema.only_appends = true;
        self.settle(&catalog, engine)?;
        let (joined, others): (Vec<_>, Vec<_>) = catalog.roots().partition(|it| catalog.is_only_joined(it));
        let frozen: BTreeSet<Id> = joined.iter().map(|it| it.id.clone()).collect();
        self.schema.frozen = frozen.iter().map(|id| catalog.name_of(id)).collect();
        self.add_roots(&[joined, others].concat(), &catalog);
        self.add_comparisons(&Comparisons { catalog: &catalog, frozen: &frozen, generation: 0 }, &sources, engine)?;
        self.account_for_failures(&sources);
        Ok(())
    }

    fn add_comparisons(
        &mut self,
        comparisons: &Comparisons,
        sources: &[SchemaStatement],
        engine: &mut Database,
    ) -> Result<(), EngineError> {
        let catalog = comparisons.catalog;
        for view in catalog.views() {
            let comparison = comparisons.of_view(view, engine)?;
            let merges = catalog.target_of(view).is_some_and(|it| it.engine.ends_with("MergeTree"));
            let merged = merges.then(|| catalog.name_of(catalog.stored_in(view)));
            self.add_comparison((catalog.name_of(&view.id), &view.definition), comparison, merged, sources, engine)?;
        }
        for projection in &catalog.projections {
            let comparison = comparisons.of_projection(projection);
            let merged = (!projection.table.is_inner()).then(|| catalog.name_of(&projection.table));
            let name = catalog.name_of_projection(projection);
            self.add_comparison((name, &projection.query), comparison, merged, sources, engine)?;
        }
        Ok(())
    }

    fn run_as_written<'a>(
        &mut self,
        scripts: &'a [Script],
        engine: &mut Database,
    ) -> Result<Vec<SchemaStatement<'a>>, EngineError> {
        let _ = self.set_up(engine, OWN_MEANINGS.into(), true)?;
        let entries = scripts.iter().flat_map(|script| (1..).zip(&script.entries));
        let mut sources = Vec::new();
        let mut databases = BTreeSet::new();
        for (number, entry) in entries {
            let Some(sql) = entry.step.action.sql() else { continue };
            let tokens = tokenize(&sql.text(self.dialect), LEXICON).0;
            let header = Header::of(&tokens, LEXICON);
            let qualified = header.iter().filter(|it| it.verb == Verb::Create && it.name.tokens.len() == 3);
            databases.extend(qualified.filter_map(|it| names(it.name.tokens).next()));
            databases.extend(has_any(&tokens, &["default ."]).then(|| Name::new("default")));
            let words = names(&tokens).collect();
            let header = header.map(|it| (it.verb, it.object, it.name.name));
            sources.push(SchemaStatement { location: &entry.location, number, sql, words, header, error: None });
        }
        // A dump is read without its CREATE DATABASE and its USE.
        for database in databases {
            let verb = if database.is("default") { "USE" } else { "CREATE DATABASE IF NOT EXISTS" };
            let _ = self.set_up(engine, format!("{verb} {}", self.dialect.print(&database)), true)?;
        }
        for source in &mut sources {
            // A view that names neither an ENGINE nor a target becomes the profile's first kind.
            let spelt = self.speller.spell(&self.speller.as_meant(source.sql)).filter(|_| source.creates_view());
            for text in spelt.unwrap_or_else(|| vec![source.sql.text(self.dialect).into()]) {
                let mut result = self.set_up(engine, text.clone(), true)?;
                if result.as_ref().is_err_and(|error| error.message.contains(LOOSE_KEYS)) {
                    result = self.set_up(engine, with_setting(&text, LOOSE_KEYS), true)?;
                    self.remark(format!("made with {LOOSE_KEYS}, as older releases make it"), source.location);
                }
                source.error = source.error.take().or(result.err().map(|it| it.to_string()));
            }
        }
        Ok(sources)
    }

    /// Stops what would change a table between two steps, and empties the targets, whose rows no copy has.
    fn settle(&mut self, catalog: &SystemTables, engine: &mut Database) -> Result<(), EngineError> {
        for view in catalog.views() {
            // A view that is stopped cannot be refreshed by hand either.
            let append = if view.appends() { " APPEND" } else { "" };
            let stop = [
                format!("ALTER TABLE {} MODIFY REFRESH EVERY 100 YEAR{append}", view.id),
                format!("SYSTEM WAIT VIEW {}", view.id),
            ];
            let stop = stop.into_iter().filter(|_| view.is_refreshable());
            for text in stop.chain([format!("TRUNCATE TABLE {}", catalog.stored_in(view))]) {
                let _ = self.set_up(engine, text, true)?;
            }
        }
        let inner = catalog.views().filter_map(|view| Some((catalog.target_of(view)?, catalog.stored_in(view))));
        let others = catalog.tables.values().filter(|it| !it.id.is_inner() && !it.is_view()).map(|it| (it, &it.id));
        for (_, id) in
            others.chain(inner).unique_by(|(table, _)| table.id.to_string()).filter(|(table, _)| table.has_ttl())
        {
            if self.set_up(engine, format!("ALTER TABLE {id} REMOVE TTL"), true)?.is_ok() {
                self.leave_out("TTL, which would expire the rows that mvcheck inserts", &id.name);
            }
        }
        Ok(())
    }

    fn add_roots(&mut self, roots: &[&ListedTable], catalog: &SystemTables) {
        let column_names = roots.iter().flat_map(|it| &it.columns).map(|it| Name::new(&it.name)).collect_vec();
        let queries = catalog.tables.values().map(|it| it.query.clone()).collect_vec();
        self.schema.hints =
            Hints::of_queries(&queries, &[], &column_names.iter().collect(), &Default::default(), LEXICON);
        for root in roots {
            let name = catalog.name_of(&root.id);
            let mut columns = Vec::new();
            for column in root.columns.iter().filter(|it| !["MATERIALIZED", "ALIAS"].contains(&&*it.default_kind)) {
                let column_name = Name::new(&column.name);
                let Some((ty, choices)) = stand_in(&column.ty, self.schema.hints.of_column(&column_name)) else {
                    continue;
                };
                let choices = catalog.live_mark(&column.name).map_or(choices, |mark| vec![mark]);
                self.schema
                    .choices
                    .extend((!choices.is_empty()).then(|| ((name.clone(), column_name.clone()), choices)));
                let not_null = !column.ty.trim_start_matches("LowCardinality(").starts_with("Nullable");
                columns.push(ColumnDef { not_null, ..ColumnDef::new(column_name, ty) });
            }
            let creation = Statement::CreateTable(TableDef::new(name.clone(), columns, Vec::new()));
            if on_model(&mut self.schema.model, creation.clone()).is_ok() {
                let why = "it is in ClickHouse's own SQL".to_owned();
                self.schema.tables.extend(self.schema.model.table(&name).cloned());
                self.schema.unenforced.insert(name.clone(), Vec::new());
                self.schema.unmodelled.insert(name, why.clone());
                self.schema.setup.push(Action::Adopt { definition: creation.into(), unmodelled: Some(why) });
            }
        }
    }

    fn add_comparison(
        &mut self,
        (name, text): (Name, &String),
        comparison: Result<ViewComparison, String>,
        merged: Option<Name>,
        sources: &[SchemaStatement],
        engine: &mut Database,
    ) -> Result<(), EngineError> {
        let own = name.without_schema();
        let made = sources.iter().rfind(|it| it.has_made(&own));
        let Some(source) = made.or(sources.iter().rfind(|it| it.words.contains(&own))).or(sources.last()) else {
            return Ok(());
        };
        let mut problem = comparison.as_ref().err().cloned();
        if let Ok(ViewComparison { set_up, view, remarks }) = comparison {
            for text in set_up {
                if !self.schema.setup.contains(&Action::SetUp(text.clone()))
                    && let Err(error) = self.set_up(engine, text, true)?
                {
                    problem = Some(format!("mvcheck cannot keep a copy of what it is given: {error}"));
                }
            }
            remarks.into_iter().for_each(|remark| self.remark(remark, &name));
            self.schema.kept.extend(problem.is_none().then(|| UserKeptView { before: Vec::new(), view, merged }));
        }
        self.unfollowed.extend(problem.clone().map(|why| (name.clone(), why)));
        let (location, statement) = (source.location.clone(), source.number);
        self.schema.declared.push(DeclaredView { name, location, statement, text: text.clone(), problem });
        Ok(())
    }

    /// A view that could not be made is unchecked, and so is one that names what a failed statement is about.
    fn account_for_failures(&mut self, sources: &[SchemaStatement]) {
        let mut reasons = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            let Some(error) = &source.error else { continue };
            let why = format!("{}: {error}", source.location);
            if let Some((Verb::Create | Verb::Alter, _, name)) = &source.header {
                if sources[index..].iter().any(|it| it.has_made(name)) {
                    continue;
                }
                self.problems.insert(name.clone(), why.clone());
                reasons.push((name, why.clone()));
                if source.creates_view() {
                    self.schema.declared.push(DeclaredView {
                        name: name.clone(),
                        location: source.location.clone(),
                        statement: source.number,
                        text: source.sql.text(self.dialect).into(),
                        problem: Some(why),
                    });
                    continue;
                }
            }
            self.leave_out(format!("a statement: {error}"), source.location);
        }
        for view in self.schema.declared.iter_mut().filter(|it| it.problem.is_none()) {
            let words: BTreeSet<Name> = names(&tokenize(&view.text, LEXICON).0).collect();
            view.problem = reasons.iter().find(|(name, _)| words.contains(name)).map(|(_, why)| why.clone());
        }
    }
}

/// The CREATE statement, with one more setting of its table's.
fn with_setting(text: &str, setting: &str) -> String {
    let tokens = tokenize(text, LEXICON).0;
    let storage = &tokens[find_outermost(&tokens, &["engine"]).unwrap_or(0)..];
    let storage = &storage[..find_outermost(storage, &["as", "populate", "empty", "comment"]).unwrap_or(storage.len())];
    let end = storage.last().map_or(text.len(), |last| Cursor::new(text).seek(last.span.end));
    let separator = if find_outermost(storage, &["settings"]).is_some() { "," } else { " SETTINGS" };
    format!("{}{separator} {setting}{}", &text[..end], &text[end..])
}

//! The views and queries of some scripts, for the generator to vary.

use std::collections::BTreeMap;

use itertools::Itertools;
use mvcheck_slt::Script;
use mvcheck_sql::Name;
use mvcheck_sql::ast::{Body, ExprKind, From, Item, Query, Statement, TableDef};

#[derive(Clone, Debug, Default)]
pub struct Corpus {
    pub(super) examples: Vec<Example>,
}

/// One SELECT of a script's view, and the queries that the script asks of the same tables.
#[derive(Clone, Debug)]
pub(super) struct Example {
    pub tables: Vec<TableDef>,
    pub view: Query,
    pub queries: Vec<Query>,
}

impl Corpus {
    /// Returns whether the script has anything to vary. Where it has no view, its queries stand in.
    pub fn add(&mut self, script: &Script) -> bool {
        let mut tables = BTreeMap::new();
        let (mut views, mut queries) = (Vec::new(), Vec::new());
        for statement in script.entries.iter().filter_map(|entry| entry.step.statement()) {
            match statement {
                Statement::CreateTable(table) => _ = tables.insert(&table.name, table),
                Statement::CreateView(view) => views.extend(branches_of(&view.query)),
                Statement::Select(query) => queries.extend(branches_of(query)),
                _ => {}
            }
        }
        let reads_tables = |query: &&Query| {
            let read = query.tables();
            !read.is_empty() && read.iter().all(|name| tables.contains_key(name))
        };
        views.retain(reads_tables);
        queries.retain(|query| reads_tables(query) && query.first_select().items != [Item::Star(None)]);

        let examples = if views.is_empty() { &queries } else { &views }.iter().map(|view| {
            let read = view.tables();
            let is_near = |query: &&&Query| **query != *view && query.tables().iter().any(|it| read.contains(it));
            let queries = queries.iter().filter(is_near).unique().map(|it| with_aliases(it)).collect_vec();
            let names = queries.iter().flat_map(Query::tables).chain(read.iter().cloned()).unique();
            Example { tables: names.map(|name| tables[&name].clone()).collect(), view: with_aliases(view), queries }
        });
        let examples = examples.collect_vec();
        self.examples.extend_from_slice(&examples);
        !examples.is_empty()
    }
}

fn branches_of(query: &Query) -> Vec<&Query> {
    match &query.body {
        Body::Select(_) => vec![query],
        Body::Set { left, right, .. } => [branches_of(left), branches_of(right)].concat(),
    }
}

/// A table's own name will not do as a qualifier: two tables may get one stand-in, and that may get a schema.
fn with_aliases(query: &Query) -> Query {
    let mut query = query.clone();
    let tables = query.tables();
    let alias = |name: &mut Name| {
        if let Some(index) = tables.iter().position(|table| table == name) {
            *name = format!("r{index}").into();
        }
    };
    query.walk_mut(&mut |part| {
        let sources = part.as_select_mut().into_iter().flat_map(|it| &mut it.from).flat_map(From::sources_mut);
        for source in sources {
            source.alias = source.label().cloned();
            source.alias.iter_mut().for_each(alias);
        }
        for root in part.exprs_mut() {
            root.walk_mut(&mut |expr| {
                if let ExprKind::Column(column) = &mut expr.kind {
                    column.table.iter_mut().for_each(alias);
                }
            });
        }
    });
    query
}

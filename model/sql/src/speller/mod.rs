//! Puts statements in an engine's own SQL, by its profile's templates.

mod table;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use self::view::View;
use crate::ast::{Access, Expr, Hint, Item, Query, SessionSetting, Statement, TableDef, TableRef, ViewDef};
use crate::dialect::Dialect;
use crate::engine::{Connection, Control, Sql};
use crate::name::Name;
use crate::print::{Printer, Words};
use crate::profile::{FullProfile, built_in};
use crate::scenario::{Action, Step};
use crate::template::{Argument, Template};

/// It follows one scenario, since a template may need a table's columns or a view's query.
#[derive(Clone)]
pub struct Speller {
    profile: FullProfile,
    dialect: Dialect,
    words: Words,
    tables: BTreeMap<Name, TableDef>,
    /// A dropped view is kept, since the drop may yet roll back.
    views: BTreeMap<Name, View>,
    /// The query that reads each view whose name alone does not.
    reads: BTreeMap<Name, String>,
    /// The connections that have been sent the profile's `session`.
    open: BTreeSet<Connection>,
}

/// One step in the engine's own SQL.
#[derive(Clone, Debug, Default)]
pub struct Spelt {
    /// What sets up the database or the connection first.
    pub before: Vec<String>,
    /// `None` if the step goes as it is.
    pub statements: Option<Vec<String>>,
}

impl Speller {
    pub fn new(profile: &FullProfile, dialect: Dialect) -> Self {
        let (tables, views, reads, open) = Default::default();
        Self { profile: profile.clone(), dialect, words: profile.words(), tables, views, reads, open }
    }

    /// For an engine that takes the dialect's own SQL.
    pub fn of(dialect: Dialect) -> Self {
        let profile = built_in::of(dialect);
        Self::new(&profile.in_place_of(profile.summary()), dialect)
    }

    /// What a new database is sent.
    pub fn setup(&self) -> Vec<String> {
        self.plain(self.profile.setup.as_ref()).unwrap_or_default()
    }

    /// The statements of each way to begin a transaction.
    pub fn beginnings(&self) -> Vec<Vec<String>> {
        self.profile.begin.iter().filter_map(|template| self.plain(Some(template))).collect()
    }

    /// What the connection is sent before its next statement: nothing, unless it is new.
    pub fn session(&mut self, connection: Connection) -> Vec<String> {
        let is_new = self.profile.session.is_some() && self.open.insert(connection);
        self.plain(self.profile.session.as_ref().filter(|_| is_new)).unwrap_or_default()
    }

    /// Notes which connections a control has closed.
    pub fn record_control(&mut self, connection: Connection, control: &Control) {
        self.open.retain(|other| !control.closes(connection, *other));
    }

    /// A whole scenario as the engine is sent it. Each step comes with whether it succeeds.
    pub fn transcribe<'a>(mut self, steps: impl IntoIterator<Item = (&'a Step, bool)>) -> Vec<Spelt> {
        let mut setup = self.setup();
        let spell = |(step, succeeds): (&Step, bool)| {
            let mut spelt = Spelt { before: std::mem::take(&mut setup), statements: None };
            if let Some(sql) = step.action.sql() {
                spelt.before.extend(self.session(step.connection));
                spelt.statements = self.spell(sql);
                if succeeds {
                    self.record(sql);
                }
            }
            match &step.action {
                Action::Control(control) => self.record_control(step.connection, control),
                Action::LoseReply(_) => self.record_control(step.connection, &Control::Disconnect),
                _ => {}
            }
            spelt
        };
        steps.into_iter().map(spell).collect()
    }

    /// The statements to send for this one, of which there may be none. `None` if it goes as it is.
    pub fn spell(&self, sql: &Sql) -> Option<Vec<String>> {
        if !self.profile.is_spelt() {
            return None;
        }
        let rewrite = &self.profile.rewrite;
        let templated = match &sql.statement {
            Statement::Opaque => return self.view_statement(sql),
            Statement::Select(query) => self.select(query),
            Statement::Set(SessionSetting::Rewrite(on)) => {
                self.plain(if *on { &rewrite.on } else { &rewrite.off }.as_ref())
            }
            Statement::CreateView(view) if view.rewrite && rewrite.every_view => {
                let unmarked = Statement::CreateView(ViewDef { rewrite: false, ..view.clone() });
                let text = self.dialect.print(&unmarked);
                self.spell(&Sql { statement: unmarked, ..sql.clone() }).or(Some(vec![text]))
            }
            _ => self.view_statement(sql).or_else(|| self.table_statement(sql)),
        };
        templated.or_else(|| {
            let reads_specially = sql.statement.query().is_some_and(|query| self.reads_specially(query));
            let own = (reads_specially || self.words != Words::default()).then(|| self.printer().print(&sql.statement));
            own.filter(|own| *own != self.dialect.print(&sql.statement)).map(|own| vec![own])
        })
    }

    /// Notes a statement that has succeeded.
    pub fn record(&mut self, sql: &Sql) {
        if self.profile.is_spelt() {
            self.record_table(&sql.statement);
            self.record_view(sql);
        }
    }

    /// What takes away an object whose creation failed after its first statement.
    pub fn undo(&self, sql: &Sql) -> Vec<String> {
        let removal: Sql = match &sql.statement {
            Statement::CreateTable(table) => Statement::DropTable(table.name.clone()).into(),
            Statement::CreateView(view) => Statement::DropView(view.name.clone()).into(),
            _ => return Vec::new(),
        };
        let mut after = self.clone();
        after.record(sql);
        after.spell(&removal).unwrap_or_else(|| vec![removal.text(self.dialect).into()])
    }

    /// One of the profile's catalog queries. `name` is as the catalog gave it.
    pub fn catalog_query(&self, template: &Template, name: &str) -> Vec<String> {
        self.fill(template, |_| Some(Argument::Sql(name.into())))
    }

    /// The statement that gives the plan of a query that a view may have answered.
    pub fn explain(&self, query: &Query) -> Option<String> {
        let template = self.profile.rewrite.explain.as_ref().filter(|_| !self.views.is_empty() && !is_bypass(query))?;
        self.fill(template, |_| Some(Argument::Sql(self.printer().print(query)))).pop()
    }

    /// The views that a plan names, and that its query does not.
    pub fn views_used(&self, query: &Query, plan: &str) -> Vec<Name> {
        let found = self.profile.rewrite.used.iter().flat_map(|used| used.0.captures_iter(plan));
        let named: Vec<Name> = found.filter_map(|found| Some(found.get(1)?.as_str().into())).collect();
        self.views.keys().filter(|view| named.contains(view) && !query.tables().contains(view)).cloned().collect()
    }

    fn select(&self, query: &Query) -> Option<Vec<String>> {
        if let Some((_, read)) = self.reads.iter().find(|(name, _)| *query == Query::star((*name).clone())) {
            return Some(vec![read.clone()]);
        }
        if let Some(named) = self.with_binlog_columns(query) {
            return Some(vec![self.printer().print(&named)]);
        }
        // An engine that has its own way around rewrite does not know OceanBase's hints.
        let template = self.profile.rewrite.bypass.as_ref().filter(|_| query.first_select().hint.is_some())?;
        let mut plain = query.clone();
        plain.walk_mut(&mut |inner| inner.as_select_mut().into_iter().for_each(|select| select.hint = None));
        let text = self.printer().print(&plain);
        Some(if is_bypass(query) { self.fill(template, |_| Some(Argument::Sql(text.clone()))) } else { vec![text] })
    }

    /// A server need not give a binlog's columns in the order of its manual, so `*` is spelt out.
    fn with_binlog_columns(&self, query: &Query) -> Option<Query> {
        let select = query.as_select().filter(|select| select.items == [Item::Star(None)])?;
        let [source] = select.sources()[..] else { return None };
        let TableRef { name, access: Some(Access::Binlog(read)), .. } = source.table()? else { return None };
        let table = self.tables.get(name)?;
        let columns = read.fields(table, table.row_binlog()?).into_iter().map(|field| Expr::column(field.name).into());
        let mut named = query.clone();
        (named.first_select_mut().items, named.first_select_mut().hint) = (columns.collect(), None);
        Some(named)
    }

    fn reads_specially(&self, query: &Query) -> bool {
        !self.reads.is_empty() && query.tables().iter().any(|name| self.reads.contains_key(name))
    }

    fn printer(&self) -> Printer<'_> {
        Printer { dialect: self.dialect, words: Some(&self.words), reads: Some(&self.reads) }
    }

    fn fill(&self, template: &Template, argument: impl Fn(&str) -> Option<Argument>) -> Vec<String> {
        template.fill(&self.printer(), &argument)
    }

    fn plain(&self, template: Option<&Template>) -> Option<Vec<String>> {
        template.map(|template| self.fill(template, |_| None))
    }
}

fn is_bypass(query: &Query) -> bool {
    query.first_select().hint == Some(Hint::NoRewrite)
}

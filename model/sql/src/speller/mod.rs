//! Puts statements in an engine's own SQL, by its profile's templates.

mod rewrite;
mod table;
mod user_sql;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use self::view::SpeltView;
use crate::ast::{Access, Expr, Item, Query, SessionSetting, Statement, TableDef, TableRef, ViewDef};
use crate::dialect::Dialect;
use crate::engine::{Connection, Control, Sql};
use crate::name::Name;
use crate::print::{Printer, Words};
use crate::profile::{FullProfile, Variants, built_in};
use crate::scenario::{Action, Step};
use crate::template::{Filling, Template};

/// How a SET begins that holds on the connections which are opened after it, too. An engine takes it for a plain SET.
pub const LASTING_SET: &str = "SET /* on every connection */";

/// It follows one scenario, since a template may need a table's columns or a view's query.
#[derive(Clone)]
pub struct Speller {
    profile: FullProfile,
    dialect: Dialect,
    words: Words,
    tables: BTreeMap<Name, TableDef>,
    /// A dropped view is kept, since the drop may yet roll back.
    views: BTreeMap<Name, SpeltView>,
    /// The query that reads each view whose name alone does not.
    reads: BTreeMap<Name, String>,
    /// The connections that have been sent the profile's `session`.
    open: BTreeSet<Connection>,
    /// Those on which rewrite has been switched on.
    rewriting: BTreeSet<Connection>,
    /// The schema's objects are in `public`, which every connection must then find first.
    is_public_first: bool,
    /// Each [`LASTING_SET`] so far.
    lasting_settings: Vec<String>,
}

/// One step in the engine's own SQL.
#[derive(Clone, Debug, Default)]
pub struct Spelt {
    /// What sets up the database or the connection first.
    pub before: Vec<String>,
    /// `None` if the step goes as it is.
    pub statements: Option<Vec<String>>,
    /// What puts the connection back as it was.
    pub after: Vec<String>,
}

impl Speller {
    pub fn new(profile: &FullProfile, dialect: Dialect) -> Self {
        Self {
            profile: profile.clone(),
            dialect,
            words: profile.words(),
            tables: BTreeMap::new(),
            views: BTreeMap::new(),
            reads: BTreeMap::new(),
            open: BTreeSet::new(),
            rewriting: BTreeSet::new(),
            is_public_first: false,
            lasting_settings: Vec::new(),
        }
    }

    /// For an engine that takes the dialect's own SQL.
    pub fn of(dialect: Dialect) -> Self {
        let profile = built_in::of(dialect);
        Self::new(&profile.switched_to(profile), dialect)
    }

    /// What a new database is sent.
    pub fn setup(&self) -> Vec<String> {
        self.plain(self.profile.setup.as_ref()).unwrap_or_default()
    }

    /// What the connection is sent before its next statement: nothing, unless it is new.
    pub fn session(&mut self, connection: Connection) -> Vec<String> {
        if !self.open.insert(connection) {
            return Vec::new();
        }
        let mut statements = self.plain(self.profile.session.as_ref()).unwrap_or_default();
        statements.extend(self.is_public_first.then(|| self.dialect.print(&SessionSetting::PublicFirst)));
        statements.extend(self.lasting_settings.iter().cloned());
        statements
    }

    /// Notes which connections a control has closed.
    pub fn record_control(&mut self, connection: Connection, control: &Control) {
        self.open.retain(|other| !control.closes(connection, *other));
        self.rewriting.retain(|other| self.open.contains(other));
    }

    /// A whole scenario as the engine is sent it. Each step comes with whether it succeeds.
    pub fn transcribe<'a>(mut self, steps: impl IntoIterator<Item = (&'a Step, bool)>) -> Vec<Spelt> {
        let mut setup = self.setup();
        let spell = |(step, succeeds): (&Step, bool)| {
            let mut spelt = Spelt { before: std::mem::take(&mut setup), ..Spelt::default() };
            if let Some(sql) = step.action.sql() {
                spelt.before.extend(self.session(step.connection));
                spelt.statements = self.spell(sql);
                if let Some([before, after]) = self.switches_around(step.connection, sql) {
                    spelt.before.extend(self.sent_for(&before));
                    spelt.after = self.sent_for(&after);
                }
                if succeeds {
                    self.record(step.connection, sql);
                }
            }
            match &step.action {
                Action::Control(control) => self.record_control(step.connection, control),
                Action::LoseReply(_) => self.record_control(step.connection, &Control::Disconnect),
                Action::Race(race) if race.crashes => {
                    self.record_control(step.connection, &Control::Crash(Default::default()))
                }
                Action::SetUp(text) => {
                    spelt.before.extend(self.session(step.connection));
                    spelt.statements = Some(vec![text.clone()]);
                    self.record_setting(text);
                }
                Action::Adopt { .. } | Action::Keep(_) => spelt.statements = Some(Vec::new()),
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
        if let Some(bypassing) = self.bypassing_text(sql) {
            return Some(bypassing);
        }
        if sql.verbatim().is_some() && !self.is_moved(sql) {
            return None;
        }
        let templated = match &sql.statement {
            Statement::Opaque => return self.view_statement(sql),
            Statement::Select(query) => self.select(query),
            Statement::Begin => {
                let number = sql.variants.get(Variants::BEGIN).and_then(|it| it.parse::<usize>().ok()?.checked_sub(1));
                self.plain(number.and_then(|index| self.profile.begin.get(index)))
            }
            Statement::Set(SessionSetting::OfProfile(name)) => {
                Some(self.plain(self.profile.settings.get(name.as_str())).unwrap_or_default())
            }
            Statement::Set(setting) => self.rewrite_setting(setting),
            Statement::CreateView(view) if view.rewrite && self.profile.rewrite.every_view => {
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

    /// The same, with the statement's own text where it goes as it is.
    pub fn sent_for(&self, sql: &Sql) -> Vec<String> {
        self.spell(sql).unwrap_or_else(|| vec![sql.text(self.dialect).into()])
    }

    /// Notes a statement that has succeeded.
    pub fn record(&mut self, connection: Connection, sql: &Sql) {
        if self.profile.is_spelt() {
            self.record_table(&sql.statement);
            self.record_view(sql);
            self.record_switch(connection, sql);
            self.is_public_first |=
                sql.statement == Statement::Set(SessionSetting::PublicFirst) && sql.verbatim().is_none();
            self.record_setting(sql.verbatim().unwrap_or_default());
        }
    }

    fn record_setting(&mut self, text: &str) {
        self.lasting_settings.extend(text.starts_with(LASTING_SET).then(|| text.into()));
    }

    /// What takes away an object whose creation failed after its first statement.
    pub fn undo(&self, sql: &Sql) -> Vec<String> {
        let removal: Sql = match &sql.statement {
            Statement::CreateTable(table) => Statement::DropTable(table.name.clone()).into(),
            Statement::CreateView(view) => Statement::DropView(view.name.clone()).into(),
            _ => return Vec::new(),
        };
        let mut after = self.clone();
        after.record(Connection::default(), sql);
        after.sent_for(&removal)
    }

    /// One of the profile's catalog queries. The arguments are SQL, as the catalog gave it.
    pub fn catalog_query(&self, template: &Template, arguments: &[(&str, &str)]) -> Vec<String> {
        self.fill(template, |key| arguments.iter().find(|it| it.0 == key).map(|it| Filling::Sql(it.1.into())))
    }

    fn select(&self, query: &Query) -> Option<Vec<String>> {
        if let Some((_, read)) = self.reads.iter().find(|(name, _)| *query == Query::star((*name).clone())) {
            return Some(vec![read.clone()]);
        }
        if let Some(named) = self.with_binlog_columns(query) {
            return Some(vec![self.printer().print(&named)]);
        }
        self.unhinted(query)
    }

    /// A server need not give a binlog's columns in the order of its manual, so `*` is spelt out.
    fn with_binlog_columns(&self, query: &Query) -> Option<Query> {
        let select = query.as_select().filter(|select| select.items == [Item::Star(None)])?;
        let [source] = select.sources()[..] else { return None };
        let TableRef { name, access: Some(Access::Binlog(read)), .. } = source.table()? else { return None };
        let table = self.tables.get(name)?;
        let columns = read.fields(table, table.row_binlog()?).into_iter().map(|field| Expr::column(field.name).into());
        let mut named = query.clone();
        named.first_select_mut().items = columns.collect();
        named.first_select_mut().hint = None;
        Some(named)
    }

    fn reads_specially(&self, query: &Query) -> bool {
        !self.reads.is_empty() && query.tables().iter().any(|name| self.reads.contains_key(name))
    }

    fn printer(&self) -> Printer<'_> {
        Printer { dialect: self.dialect, words: Some(&self.words), reads: Some(&self.reads) }
    }

    fn fill(&self, template: &Template, argument: impl Fn(&str) -> Option<Filling>) -> Vec<String> {
        template.fill(&self.printer(), &argument)
    }

    fn plain(&self, template: Option<&Template>) -> Option<Vec<String>> {
        template.map(|template| self.fill(template, |_| None))
    }
}

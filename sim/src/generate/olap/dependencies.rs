//! StarRocks's external tables, the views that share them, and the functions that show the dependency map between the
//! two.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{
    BinaryOp, Expr, ExternalChange, ExternalName, From, Inspection, JoinKind, Query, Refresh, Select, Statement,
    TableChange, ViewDef,
};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Action, Capability, Connection, Control, Field, Name, Type};

use crate::generate::{Generator, MAIN};

/// Connections that no writer or sender uses.
const DDL: Connection = Connection(5);
const NEW_USER: Connection = Connection(6);

/// The external tables, and the views that read them.
#[derive(Default)]
pub struct ExternalCatalog {
    tables: BTreeSet<ExternalName>,
    plain_views: Vec<Name>,
    views: Vec<Name>,
}

fn call(inspection: Inspection) -> Statement {
    let items = vec![Expr::inspect(inspection).into()];
    Statement::Select(Select { items, ..Select::default() }.into())
}

impl Generator<'_> {
    pub fn set_up_external_catalog(&mut self) {
        if self.uses(Construct::ExternalTable) {
            for _ in 0..self.choices.between(1, 3) {
                self.create_external_table();
            }
            for _ in 0..self.choices.between(1, 2) {
                self.create_dependent_view();
            }
        }
    }

    fn create_external_table(&mut self) {
        // `Lake` is another catalog, and `sales$old` sorts after `sales` only part by part.
        let catalog = self.choices.one_of(["lake", "lake", "Lake"]);
        let database = self.choices.one_of(["sales", "sales", "sales$old"]);
        let name = ExternalName::new(catalog, database, self.choices.one_of(["orders", "items", "t"]));
        self.create_external(name);
    }

    fn create_external(&mut self, name: ExternalName) {
        let ty = if self.choices.percent(90) { Type::INT } else { Type::BIGINT };
        let fields = ["id", "a"].map(|name| Field::new(name, ty)).into();
        let create = ExternalChange::Create { name: self.recased(&name), fields };
        if !self.external.tables.contains(&name) && self.emit(MAIN, Control::Outside(create)) {
            self.external.tables.insert(name);
        }
    }

    /// The same table, perhaps in another case.
    fn recased(&mut self, name: &ExternalName) -> ExternalName {
        let [database, table] = [&name.database, &name.table]
            .map(|part| if self.choices.percent(25) { part.as_str().to_uppercase() } else { part.to_string() });
        ExternalName::new(&name.catalog, &database, &table)
    }

    fn any_external_table(&mut self) -> Option<ExternalName> {
        let name = self.choices.pick(self.external.tables.clone())?;
        Some(self.recased(&name))
    }

    /// Another system makes a table, drops one, or drops one and makes it again.
    pub fn change_external_table(&mut self) {
        let Some(name) = self.any_external_table().filter(|_| self.choices.percent(65)) else {
            return self.create_external_table();
        };
        if self.emit(MAIN, Control::Outside(ExternalChange::Drop(name.clone()))) {
            self.external.tables.remove(&name);
            if self.choices.percent(60) {
                self.create_external(name);
            }
        }
    }

    /// An external table or a plain view of one; now and then, a view of one that is materialized.
    fn external_source(&mut self, alias: &str) -> Option<From> {
        let views =
            if self.sometimes(Construct::NestedView, 30) { &self.external.views } else { &self.external.plain_views };
        match self.choices.pick(views.clone()).filter(|_| self.choices.percent(35)) {
            Some(view) => Some(From::table(view, Some(alias.into()))),
            None => Some(From::external(self.any_external_table()?, Some(alias.into()))),
        }
    }

    fn external_query(&mut self) -> Option<Query> {
        let mut from = self.external_source("y")?;
        let mut outputs = ["y", "y"];
        if self.choices.percent(55) {
            let own = self.choices.pick(self.tables.iter().map(|table| table.name.clone()));
            let left = match own.filter(|_| self.choices.percent(40)) {
                Some(table) => From::table(table, Some("x".into())),
                None => self.external_source("x")?,
            };
            let on = Expr::qualified("x", "id").binary(BinaryOp::Equal, Expr::qualified("y", "id"));
            from = left.join(JoinKind::Left, from, Some(on));
            outputs = ["x", "y"];
        }
        let columns = outputs.into_iter().zip(["id", "a"]);
        let items = columns.map(|(source, column)| Expr::qualified(source, column).into()).collect();
        Some(Select { items, from: Some(from), ..Select::default() }.into())
    }

    fn create_dependent_view(&mut self) {
        let Some(query) = self.external_query() else { return };
        if self.choices.percent(25) {
            let name = self.fresh_name("p");
            if self.run(Statement::CreatePlainView { name: name.clone(), query }) {
                self.external.plain_views.push(name);
            }
        } else {
            let name = self.fresh_name("e");
            if self.run_observed_ddl(Statement::CreateView(ViewDef::new(name.clone(), query))) {
                self.external.views.push(name);
            }
        }
    }

    /// Runs DDL, and sometimes reads the map before the DDL has been seen to end.
    fn run_observed_ddl(&mut self, statement: Statement) -> bool {
        if !self.sometimes(Construct::Overlap, 30) {
            return self.run(statement);
        }
        let is_sent = self.emit(DDL, Action::Send { sql: statement.into(), until: None });
        self.read_dependencies();
        is_sent && self.emit(DDL, Action::Await { until: None })
    }

    pub fn change_dependents(&mut self) {
        let view = self.choices.pick(self.external.views.clone());
        let plain_view = self.choices.pick(self.external.plain_views.clone());
        match (self.choices.below(10), view, plain_view) {
            (0..=2, Some(view), _) => {
                if self.run_observed_ddl(Statement::DropView(view.clone())) {
                    self.external.views.retain(|other| *other != view);
                }
            }
            (3, _, Some(view)) => {
                if self.run(Statement::DropPlainView(view.clone())) {
                    self.external.plain_views.retain(|other| *other != view);
                }
            }
            (4, Some(view), _) => {
                self.run(Statement::Refresh(Refresh::new(view.clone(), None)));
                self.run(Statement::Select(Query::star(view)));
            }
            _ => self.create_dependent_view(),
        }
        if self.choices.percent(50) {
            self.read_dependencies();
        }
    }

    pub fn read_dependencies(&mut self) {
        self.run(call(Inspection::Relationships));
    }

    /// Reads the map while DDL waits for a transaction that has written its table.
    pub fn read_dependencies_during_ddl(&mut self) {
        if self.transactions.is_empty() {
            self.begin();
        }
        let is_written =
            |index: &usize| self.transactions.values().any(|open| open.written.contains(&self.tables[*index].name));
        let written: Vec<usize> = (0..self.tables.len()).filter(is_written).collect();
        let Some(index) = self.choices.pick(written).filter(|_| self.waiting.is_empty()) else {
            return;
        };
        let table = self.tables[index].name.clone();
        let sql = Statement::AlterTable { table, change: TableChange::Truncate }.into();
        if self.emit(DDL, Action::Send { sql, until: None }) {
            self.read_dependencies();
            self.end_transactions();
            self.emit(DDL, Action::Await { until: None });
            self.tables[index].ids.clear();
        }
    }

    /// A call of an inspect function, usually with a valid argument.
    fn any_inspection(&mut self) -> Inspection {
        let own = self.views.iter().filter(|view| view.maintenance.is_on_demand()).map(|view| &view.def.name);
        let view = self.choices.pick(own.chain(&self.external.views)).cloned();
        let table = self.tables[self.choices.below(self.tables.len())].name.clone();
        let name = view.filter(|_| self.choices.percent(90)).unwrap_or_else(|| table.clone());
        match (self.choices.below(8), self.any_external_table()) {
            (0, _) => Inspection::Related(self.choices.one_of([table, name])),
            (1 | 2, Some(external)) => Inspection::RelatedToExternal(external),
            (3, _) => Inspection::Meta(name),
            (4, _) => Inspection::RefreshInfo(name),
            (5, _) => Inspection::Plan(name),
            _ => Inspection::Relationships,
        }
    }

    pub fn inspect(&mut self) {
        let reader = self.reader();
        let inspection = self.any_inspection();
        self.emit(reader, call(inspection));
    }

    /// A new user inspects without OPERATE, with it, and after losing it.
    pub fn inspect_as_new_user(&mut self) {
        let user = self.fresh_name("mvcheck_guest");
        if !self.can(Capability::Users) || !self.run(Statement::CreateUser(user.clone())) {
            return;
        }
        self.emit(NEW_USER, Control::Login(user.clone()));
        for granted in [None, Some(true), Some(false)].into_iter().take(self.choices.between(1, 3)) {
            if let Some(granted) = granted {
                self.run(Statement::Operate { user: user.clone(), granted });
            }
            let inspection = self.any_inspection();
            self.emit(NEW_USER, call(inspection));
        }
        self.emit(NEW_USER, Control::Disconnect);
    }
}

//! Spells what is done to views, each by the templates of its kind.

use std::collections::BTreeMap;

use super::Speller;
use crate::ast::{Expr, ExprKind, Item, Query, Refresh, Select, Statement, ViewDef};
use crate::engine::Sql;
use crate::header::WrittenView;
use crate::name::Name;
use crate::print::{FunctionName, Printer, Words};
use crate::profile::{Variants, ViewKind};
use crate::resolve;
use crate::template::{Filling, Template};
use crate::types::{Field, Type};
use crate::value::Value;

#[derive(Clone)]
pub(super) struct SpeltView {
    def: ViewDef,
    /// Among the profile's.
    kind: usize,
    /// Empty if they cannot be told.
    fields: Vec<Field>,
    /// The query in the user's own words, if it can go so.
    written: Option<String>,
}

impl Speller {
    pub(super) fn view_statement(&self, sql: &Sql) -> Option<Vec<String>> {
        if matches!(sql.statement, Statement::CreateView(_) | Statement::Opaque) {
            let view = self.new_view(sql)?;
            // Half of a creation would be worse than the engine's own error for the dialect's spelling.
            let lacks = [("columns", view.fields.is_empty()), ("partition_keys", view.def.partitioned_by.is_empty())];
            let can_be_filled = |it: &&Template| !lacks.iter().any(|(key, is_lacking)| *is_lacking && it.mentions(key));
            return match &self.kind(&view).create {
                Some(template) => can_be_filled(&template).then(|| self.fill_for(&view, template, None)),
                None => self.with_own_functions(&view, &sql.statement),
            };
        }
        // For a view that was never created there is nothing to fill in, and the engine's error is the right outcome.
        let view = self.views.get(sql.statement.subject()?)?;
        let kind = self.kind(view);
        match &sql.statement {
            Statement::Refresh(refresh) if !refresh.is_whole() && !view.def.partitioned_by.is_empty() => {
                Some(self.fill_for(view, kind.refresh_partitions.as_ref()?, Some(refresh)))
            }
            Statement::Refresh(refresh) => match &kind.refresh {
                Some(template) => Some(self.fill_for(view, template, Some(refresh))),
                // The engine has no such statement, and the view needs none.
                None => (kind.create.is_some() && kind.maintenance().is_on_write()).then(Vec::new),
            },
            Statement::DropView(_) => Some(self.fill_for(view, kind.drop.as_ref()?, None)),
            Statement::Housekeeping(work) => {
                Some(self.fill_for(view, kind.housekeeping.get(work.operation.as_str())?, None))
            }
            _ => None,
        }
    }

    /// The dialect's own statement, if the view's kind spells a function in its own way.
    fn with_own_functions(&self, view: &SpeltView, statement: &Statement) -> Option<Vec<String>> {
        let words = self.words_in(view);
        let printer = Printer { words: Some(&words), ..self.printer() };
        (*statement != Statement::Opaque && words != self.words).then(|| vec![printer.print(statement)])
    }

    fn words_in(&self, view: &SpeltView) -> Words {
        let functions = self.words.functions.clone().into_iter().chain(self.kind(view).functions.clone()).collect();
        Words { functions, ..self.words.clone() }
    }

    pub(super) fn record_view(&mut self, sql: &Sql) {
        match &sql.statement {
            _ if let Some(view) = self.new_view(sql) => {
                let name = view.def.name.clone();
                self.reads.remove(&name);
                self.reads.extend(self.read(&view).map(|read| (name.clone(), read)));
                self.views.insert(name, view);
            }
            Statement::CreateView(def) => _ = self.reads.remove(&def.name),
            Statement::CreateTable(def) => {
                self.reads.remove(&def.name);
                self.views.remove(&def.name);
            }
            _ => {}
        }
    }

    fn new_view(&self, sql: &Sql) -> Option<SpeltView> {
        let written = sql.user_text.as_deref().and_then(|text| WrittenView::of(text, self.dialect));
        // A column list is among the options, and only the parsed query has it.
        let written = written.filter(|it| it.options.is_empty()).and_then(|it| Some((it.name, it.query?.to_owned())));
        match (&sql.statement, written) {
            (Statement::CreateView(def), written) => {
                let view = self.parsed_view(def, &sql.variants)?;
                let is_as_written = view.def == *def
                    && (self.words == Words::default() || sql.verbatim().is_some())
                    && self.kind(&view).functions.is_empty()
                    && !self.reads_specially(&def.query);
                Some(SpeltView { written: written.filter(|_| is_as_written).map(|(_, query)| query), ..view })
            }
            // It is of the profile's first kind.
            (Statement::Opaque, Some((name, query))) => {
                let def = ViewDef::new(name, Select::default().into());
                Some(SpeltView { def, kind: 0, fields: Vec::new(), written: Some(query) })
            }
            _ => None,
        }
    }

    fn parsed_view(&self, def: &ViewDef, variants: &Variants) -> Option<SpeltView> {
        let kinds = &self.profile.views;
        let kind = kinds.get_index_of(self.profile.kind_of(def, variants)?.0)?;
        let mut view = SpeltView { def: def.clone(), kind, fields: Vec::new(), written: None };
        if kinds[kind].create.is_some() {
            view.fields = self.fields_of(&def.query);
        }
        if kinds[kind].hidden_columns.is_some() || kinds[kind].read.is_some() {
            view.name_outputs();
        }
        Some(view)
    }

    fn fields_of(&self, query: &Query) -> Vec<Field> {
        let of_views = self.views.iter().map(|(name, view)| (name.clone(), view.fields.clone()));
        let catalog: BTreeMap<_, _> =
            of_views.chain(self.tables.iter().map(|(name, def)| (name.clone(), def.fields()))).collect();
        let resolved = resolve::query(query, &catalog, self.profile.meaning);
        resolved.map_or_else(|_| listed_fields(query).unwrap_or_default(), |query| query.fields())
    }

    fn kind(&self, view: &SpeltView) -> &ViewKind {
        &self.profile.views[view.kind]
    }

    fn read(&self, view: &SpeltView) -> Option<String> {
        let kind = self.kind(view);
        let printer = self.printer();
        match &kind.read {
            Some(template) => self.fill_for(view, template, None).pop(),
            None => (kind.hidden_columns.is_some() && !view.fields.is_empty())
                .then(|| format!("SELECT {} FROM {}", printer.show(&view.columns()), printer.show(&view.def.name))),
        }
    }

    fn read_columns(&self, view: &SpeltView) -> String {
        let column = |(output, field): (&Expr, &Field)| {
            let name = self.printer().print(&field.name);
            let template = FunctionName::called_by(output).and_then(|it| self.kind(view).read_functions.get(&it.0));
            let value = template.and_then(|it| self.fill(it, |_| Some(Filling::Sql(name.clone()))).pop());
            value.map(|value| format!("{value} AS {name}")).unwrap_or(name)
        };
        Vec::from_iter(view.def.query.first_select().outputs().zip(&view.fields).map(column)).join(", ")
    }

    fn fill_for(&self, view: &SpeltView, template: &Template, refresh: Option<&Refresh>) -> Vec<String> {
        let words = self.words_in(view);
        let printer = Printer { words: Some(&words), ..self.printer() };
        let def = &view.def;
        let window = refresh.map(|refresh| refresh.window).unwrap_or_default();
        self.fill(template, |key| {
            Some(Filling::Sql(match key {
                "name" => return Some(Filling::Name(def.name.clone())),
                "helper" => return Some(Filling::Name(format!("{}_helper", def.name.without_schema()).into())),
                "table" => return def.query.tables().into_iter().next().map(Filling::Name),
                "partition_column" => return def.partitioned_by.last().map(|key| Filling::Name(key.column.clone())),
                "partition_keys" => printer.print(&def.partitioned_by),
                "filter" => printer.print(refresh?.filter.as_ref()?),
                "query" => view.written.clone().unwrap_or_else(|| printer.print(&def.query)),
                "projection" => printer.print(&without_table(&def.query)),
                "method" => {
                    let own = def.maintenance.unwrap_or(self.dialect.default_maintenance());
                    refresh.and_then(|refresh| refresh.method).unwrap_or(own).to_string()
                }
                "columns" if !view.fields.is_empty() => printer.print(&view.columns()),
                "keys" => printer.print(&view.keys()),
                "read_columns" if !view.fields.is_empty() => self.read_columns(view),
                "from" => printer.print(&window.from.map_or(Value::Null, Value::Timestamp)),
                "to" => printer.print(&window.to.map_or(Value::Null, Value::Timestamp)),
                _ => return None,
            }))
        })
    }
}

impl SpeltView {
    fn columns(&self) -> Vec<Name> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }

    /// The columns that are not aggregates.
    fn keys(&self) -> Vec<Name> {
        let outputs = self.def.query.first_select().outputs().zip(&self.fields);
        outputs.filter(|(output, _)| !output.has_aggregate()).map(|(_, field)| field.name.clone()).collect()
    }

    /// The view is read by its columns' names, and each engine has its own for a column without an alias.
    fn name_outputs(&mut self) {
        let items = &mut self.def.query.first_select_mut().items;
        if items.len() == self.fields.len() {
            for (item, field) in items.iter_mut().zip(&self.fields) {
                if let Item::Expr { expr, alias: alias @ None } = item
                    && expr.as_column().is_none()
                {
                    *alias = Some(field.name.clone());
                }
            }
        }
    }
}

/// The columns of a query over tables that mvcheck does not know. `None` if it has a `*`.
fn listed_fields(query: &Query) -> Option<Vec<Field>> {
    let field = |(position, item): (usize, &Item)| {
        let Item::Expr { expr, alias } = item else { return None };
        let name = alias.as_ref().or(expr.as_column().map(|column| &column.name));
        Some(Field::new(name.cloned().unwrap_or_else(|| format!("_col{position}").into()), Type::Unknown))
    };
    query.first_select().items.iter().enumerate().map(field).collect()
}

/// A query over one table as that table's own definition would hold it: with no FROM, aliases or qualifiers.
fn without_table(query: &Query) -> Query {
    let mut query = query.clone();
    let select = query.first_select_mut();
    select.from = None;
    let mut aliased: BTreeMap<Name, Expr> = BTreeMap::new();
    for item in &mut select.items {
        if let Item::Expr { expr, alias } = item {
            aliased.extend(alias.take().map(|alias| (alias, expr.clone())));
        }
    }
    for key in &mut query.order_by {
        if let Some(expr) = key.expr.as_column().and_then(|column| aliased.get(&column.name)) {
            key.expr = expr.clone();
        }
    }
    for root in query.exprs_mut() {
        root.walk_mut(&mut |expr| {
            if let ExprKind::Column(column) = &mut expr.kind {
                column.table = None;
            }
        });
    }
    query
}

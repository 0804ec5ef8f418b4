//! A user's views as a scenario makes them: as written, or as the profile's own kind of view.

use mvcheck_sql::ast::{Build, Query, Statement, ViewDef};
use mvcheck_sql::header::{Object, WrittenView};
use mvcheck_sql::{Action, Capability, ErrorKind, Sql, parse_query};

use super::written::{Definition, Written};
use super::{Loader, on_model, slice};

pub(crate) struct UserView {
    /// The functions and plain views that it is the first to need.
    pub before: Vec<Sql>,
    pub creation: Action,
    /// Its indexes and its log.
    pub after: Vec<Sql>,
    /// If mvcheck cannot parse the view, the query here only reads it.
    pub def: ViewDef,
    /// `None` if the generator cannot compute it, and so cannot choose rows for it.
    pub resolved: Option<Query>,
    /// The judge's model knows its rows. Otherwise it can only be compared with its query, when it is fresh.
    pub is_modelled: bool,
}

impl Loader {
    pub(super) fn add_view(&mut self, definition: &Definition, written: &Written) -> Result<(), String> {
        let name = &definition.name;
        let creation = self.converted(&definition.statements[0]);
        let is_relation = |it: &&Definition| it.object == Object::Table || it.is_view();
        let sources = Vec::from_iter(slice::needs(definition, written).filter(is_relation).map(|it| &it.name));
        let has_computable_sources = sources.iter().all(|name| self.computable.contains(name));
        if let Some(why) = sources.iter().find_map(|name| self.schema.unmodelled.get(name)) {
            self.schema.unmodelled.insert(name.clone(), why.clone());
        }
        let mut resolved = None;
        if let Some(query) = creation.statement.query().filter(|_| has_computable_sources) {
            match on_model(
                &mut self.schema.model,
                Statement::CreatePlainView { name: name.clone(), query: query.clone() },
            ) {
                Ok(_) => resolved = self.schema.model.resolve(query).ok(),
                // A server may know more names than the files make, as of a partition or in an extension.
                Err(error) if error.kind == ErrorKind::NoSuchObject && (!self.is_as_written || sources.is_empty()) => {
                    return Err(error.message);
                }
                Err(_) => {}
            }
        }
        self.computable.extend(resolved.as_ref().map(|_| name.clone()));
        if definition.object == Object::PlainView {
            self.waiting.extend((!definition.is_made).then_some(creation));
            return Ok(());
        }
        let def = match &creation.statement {
            Statement::CreateView(def) => def.clone(),
            _ => {
                let is_deferred =
                    WrittenView::of(&creation.text(self.dialect), self.dialect).is_some_and(|it| it.is_deferred);
                let build = if is_deferred { Build::Deferred } else { Build::Immediate };
                ViewDef { build, ..ViewDef::new(name.clone(), Query::star(name.clone())) }
            }
        };
        // A unique index on a view that every write maintains would be a constraint that the model does not know.
        let is_refreshed = self.profile.views[0].maintenance().is_on_demand();
        let indexes = written
            .additions_to(name, Object::Index)
            .filter(|it| is_refreshed && it.sql.statement != Statement::Opaque);
        let after = indexes.map(|it| it.sql.clone()).chain(self.logs_of(name, written)).collect();
        let is_modelled = resolved.is_some() && !self.schema.unmodelled.contains_key(name);
        if let Some(sent) = self.speller.spell(&creation).filter(|_| !definition.is_made) {
            self.remark(format!("{name} is sent as `{}`", sent.join("; ")), &definition.location);
        }
        let creation = if definition.is_made {
            Action::Adopt {
                definition: creation,
                unmodelled: Some("the schema makes it in the engine's own SQL".into()),
            }
        } else {
            Action::Execute(creation)
        };
        let before = std::mem::take(&mut self.waiting);
        self.schema.views.push(UserView { before, creation, after, def, resolved, is_modelled });
        Ok(())
    }

    fn converted(&self, sql: &Sql) -> Sql {
        if self.is_as_written { self.speller.as_meant(sql) } else { self.of_first_kind(sql).portable() }
    }

    /// Without the options that only the dialect's own kind of view has.
    fn of_first_kind(&self, sql: &Sql) -> Sql {
        let kind = &self.profile.views[0];
        let text = sql.text(self.dialect);
        let is_other_kind = kind.create.is_some() || !kind.maintenance().is_on_demand();
        let Some(WrittenView { name, qualified_name, options, query: Some(query), .. }) =
            WrittenView::of(&text, self.dialect)
        else {
            return sql.clone();
        };
        match &sql.statement {
            _ if is_other_kind && options.is_empty() => {
                Sql::from_text(&format!("CREATE MATERIALIZED VIEW {qualified_name} AS {query}"), self.dialect)
            }
            Statement::CreateView(def) if is_other_kind && def.maintenance.is_none_or(|it| it.is_on_demand()) => {
                Statement::CreateView(ViewDef::new(name, def.query.clone())).into()
            }
            // mvcheck's own engines have no storage for a vendor's other options to be about.
            Statement::Opaque
                if self.profile.summary().has(Capability::AnyDialect)
                    && let Ok(query) = parse_query(query, self.dialect) =>
            {
                Statement::CreateView(ViewDef::new(name, query)).into()
            }
            _ => sql.clone(),
        }
    }
}

//! A user's views as a scenario makes them: as written, or as the profile's own kind of view.

use mvcheck_sql::ast::{Build, Query, Statement, ViewDef};
use mvcheck_sql::header::{Object, WrittenView};
use mvcheck_sql::{Capability, ErrorKind, Sql, parse_query};

use super::written::{Definition, Written};
use super::{Loader, on_model, slice};

pub(crate) struct UserView {
    /// The functions and plain views that it is the first to need.
    pub before: Vec<Sql>,
    pub creation: Sql,
    /// Its indexes and its log.
    pub after: Vec<Sql>,
    /// If mvcheck cannot parse the view, the query here only reads it.
    pub def: ViewDef,
    /// `None` if the model cannot compute it.
    pub resolved: Option<Query>,
}

impl Loader {
    pub(super) fn add_view(&mut self, definition: &Definition, written: &Written) -> Result<(), String> {
        let name = &definition.name;
        let creation = self.converted(&definition.statements[0]);
        let is_relation =
            |it: &&Definition| matches!(it.object, Object::Table | Object::PlainView | Object::MaterializedView);
        let has_modelled_sources =
            slice::needs(definition, written).filter(is_relation).all(|it| self.modelled.contains(&it.name));
        let mut resolved = None;
        if let Some(query) = creation.statement.query().filter(|_| has_modelled_sources) {
            match on_model(
                &mut self.schema.model,
                Statement::CreatePlainView { name: name.clone(), query: query.clone() },
            ) {
                Ok(_) => resolved = self.schema.model.resolve(query).ok(),
                // A server may know more names than the files make, as of a partition or in an extension.
                Err(error) if error.kind == ErrorKind::NoSuchObject && self.is_only_source(query) => {
                    return Err(error.message);
                }
                Err(_) => {}
            }
        }
        self.modelled.extend(resolved.as_ref().map(|_| name.clone()));
        if definition.object == Object::PlainView {
            self.waiting.push(creation);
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
        self.schema.views.push(UserView { before: std::mem::take(&mut self.waiting), creation, after, def, resolved });
        Ok(())
    }

    /// Whether the files are all that could have made the query's tables.
    fn is_only_source(&self, query: &Query) -> bool {
        self.profile.summary().has(Capability::AnyDialect)
            || query.tables().iter().all(|name| !self.modelled.contains(name))
    }

    /// Without the options that only the dialect's own kind of view has.
    fn converted(&self, sql: &Sql) -> Sql {
        let (kind, text) = (&self.profile.views[0], sql.text(self.dialect));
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

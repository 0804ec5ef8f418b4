//! Asks the engine what a user's DDL has made, with the profile's `[catalog]` queries.

use crate::database::Database;
use mvcheck_model::ListedView;
use mvcheck_sql::profile::CatalogQueries;
use mvcheck_sql::tokens::{qualified_name, tokenize};
use mvcheck_sql::{Connection, Dialect, EngineError, FullProfile, Name, Outcome, Row, Speller, Sql, Template, Value};

pub(crate) struct EngineCatalog {
    profile: FullProfile,
    speller: Speller,
    connection: Connection,
}

impl EngineCatalog {
    pub fn new(profile: &FullProfile, connection: Connection) -> Self {
        Self { profile: profile.clone(), speller: Speller::new(profile, profile.dialect), connection }
    }

    pub fn queries(&self) -> &CatalogQueries {
        &self.profile.catalog
    }

    /// The template's statements. An engine that takes mvcheck's own SQL has no catalog, and so none.
    pub fn statements(&self, template: &Option<Template>, arguments: &[(&str, &str)]) -> Vec<String> {
        let template = template.as_ref().filter(|_| self.profile.is_spelt());
        template.map(|template| self.speller.catalog_query(template, arguments)).unwrap_or_default()
    }

    /// `None` if the profile has no such query, or if it fails, as on an engine that only borrows a dialect.
    pub fn rows(
        &self,
        engine: &mut Database,
        template: &Option<Template>,
        arguments: &[(&str, &str)],
    ) -> Result<Option<Vec<Row>>, EngineError> {
        let mut rows = None;
        for text in self.statements(template, arguments) {
            match engine.session(self.connection).execute(&Sql::of_profile(text))? {
                Outcome::Done(reply) => rows = Some(reply.rows),
                Outcome::Failed(_) => return Ok(None),
                Outcome::Unknown(_) | Outcome::Waiting => {
                    return Err(EngineError::Unavailable("the engine did not answer a query of its catalog".into()));
                }
            }
        }
        Ok(rows)
    }

    /// The last column of each row.
    pub fn texts(
        &self,
        engine: &mut Database,
        template: &Option<Template>,
        arguments: &[(&str, &str)],
    ) -> Result<Vec<String>, EngineError> {
        let rows = self.rows(engine, template, arguments)?.unwrap_or_default();
        Ok(rows.iter().filter_map(|row| Some(row.last()?.as_text()?.to_owned())).collect())
    }

    pub fn views(&self, engine: &mut Database) -> Result<Option<Vec<ListedView>>, EngineError> {
        let listed = |row: &Row| {
            let text = |column| row.get(column).and_then(Value::as_text);
            let kind = text(1).and_then(|kind| self.profile.views.get(kind));
            Some(ListedView {
                name: name_in(text(0)?, self.profile.dialect),
                qualified_name: text(0)?.into(),
                maintenance: kind.map(|kind| kind.maintenance()),
                query: text(2).map(|query| query.trim().into()),
            })
        };
        let rows = self.rows(engine, &self.queries().views, &[])?;
        Ok(rows.map(|rows| rows.iter().filter_map(listed).collect()))
    }
}

/// The name that the catalog has given as SQL.
pub(crate) fn name_in(text: &str, dialect: Dialect) -> Name {
    let tokens = tokenize(text, dialect).0;
    qualified_name(&tokens, dialect).filter(|it| it.rest.is_empty()).map_or_else(|| text.into(), |it| it.name)
}

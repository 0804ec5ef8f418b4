//! A vendor's own spelling of the statements that create, refresh and drop a view.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{Maintenance, Statement};
use mvcheck_sql::{Dialect, Name, Sql};
use serde::Deserialize;

/// Each template is a list of statements, with `{name}`, `{query}` and `{method}` to fill in.
/// Without one, the statement is spelt as the dialect has it.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Templates {
    create_view: Option<Vec<String>>,
    refresh_view: Option<Vec<String>>,
    drop_view: Option<Vec<String>>,
}

/// What a template may need to know of the scenario's views.
#[derive(Default)]
pub struct Views(BTreeMap<Name, View>);

#[derive(Clone)]
struct View {
    query: String,
    maintenance: Maintenance,
}

impl Views {
    /// Notes a statement that succeeded. A dropped view is kept, since the drop may yet roll back.
    pub fn record(&mut self, statement: &Statement, dialect: Dialect) {
        if let Statement::CreateView(definition) = statement
            && let Some(view) = self.subject(statement, dialect)
        {
            self.0.insert(definition.name.clone(), view);
        }
    }

    fn subject(&self, statement: &Statement, dialect: Dialect) -> Option<View> {
        match statement {
            Statement::CreateView(view) => Some(View {
                query: dialect.print(&view.query),
                maintenance: view.maintenance.unwrap_or(dialect.default_maintenance()),
            }),
            _ => self.0.get(statement.subject()?).cloned(),
        }
    }
}

impl Templates {
    /// The statements to send for this one.
    pub fn expand(&self, sql: &Sql, dialect: Dialect, views: &Views) -> Vec<String> {
        let (template, name, method) = match &sql.statement {
            Statement::CreateView(view) => (&self.create_view, &view.name, None),
            Statement::Refresh(refresh) => (&self.refresh_view, &refresh.view, refresh.method),
            Statement::DropView(view) => (&self.drop_view, view, None),
            _ => return vec![sql.text(dialect).into()],
        };
        // For a view that was never created there is nothing to fill in, and the engine's error is the right outcome.
        let (Some(template), Some(view)) = (template, views.subject(&sql.statement, dialect)) else {
            return vec![sql.text(dialect).into()];
        };
        let (name, method) = (dialect.print(name), method.unwrap_or(view.maintenance).to_string());
        let fill = |text: &String| {
            // The query goes in last and is never searched: its literals may look like placeholders.
            let parts = text.split("{query}").map(|part| part.replace("{method}", &method).replace("{name}", &name));
            parts.collect::<Vec<_>>().join(&view.query)
        };
        template.iter().map(fill).collect()
    }
}

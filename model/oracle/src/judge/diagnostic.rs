//! Diagnostic reads: the queries that the driver runs after a violation, to find a more basic cause.

use mvcheck_sql::ast::{Hint, Query, Statement};
use mvcheck_sql::{Connection, Name, Step};

use super::Candidate;

impl Candidate {
    /// Reads of the base tables among these names.
    pub(super) fn table_diagnostic_reads(&self, connection: Connection, names: &[Name]) -> Vec<Step> {
        let tables = names.iter().filter(|name| self.model.tables.contains_key(*name));
        tables.map(|name| self.diagnostic_read(connection, Query::star(name.clone()))).collect()
    }

    /// A view cannot be blamed if the engine has its tables, or its plain query, wrong too.
    pub(super) fn view_diagnostic_reads(&self, connection: Connection, name: &Name) -> Vec<Step> {
        let view = &self.model.views[name];
        let sources: Vec<Name> = view.columns_used.keys().cloned().collect();
        let mut diagnostic_reads = self.table_diagnostic_reads(connection, &sources);
        if diagnostic_reads.len() == sources.len() {
            diagnostic_reads.push(self.diagnostic_read(connection, view.def.query.clone()));
        } else {
            let inner = sources.iter().filter(|source| self.model.views.contains_key(*source));
            diagnostic_reads
                .extend(inner.map(|inner| Step::new(connection, Statement::Select(Query::star(inner.clone())))));
        }
        diagnostic_reads
    }

    /// A query that goes to the base tables, whatever the connection's settings.
    pub(super) fn diagnostic_read(&self, connection: Connection, mut query: Query) -> Step {
        if self.is_rewrite_on(connection) || self.has_projections() {
            query.first_select_mut().hint = Some(Hint::NoRewrite);
        }
        Step::new(connection, Statement::Select(query))
    }
}

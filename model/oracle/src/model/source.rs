//! Sources that are not simply a relation's rows: binlogs, external tables and the results of inspections.

use mvcheck_sql::ast::{Access, Statement, TableRef};
use mvcheck_sql::{Connection, Field, Value};

use super::Model;
use crate::eval::{Answer, CellRow};
use crate::halt::{Modelled, unmodelled};

impl Model {
    /// Resolution finds these errors too, but cannot say which rule calls for each.
    pub(super) fn check_sources(&self, statement: &Statement) -> Modelled<()> {
        let defines = matches!(statement, Statement::CreateView(_) | Statement::CreatePlainView { .. });
        for named in statement.query().iter().flat_map(|query| query.table_refs()) {
            match &named.access {
                None if defines && self.is_stream(&named.name) => return unmodelled("a view reads a stream"),
                None | Some(Access::External(_)) => {}
                Some(_) if defines => return unmodelled("a view reads a binlog or an inspection"),
                Some(_) => drop(self.source_fields(named)?),
            }
        }
        Ok(())
    }

    pub(super) fn source_fields(&self, named: &TableRef) -> Modelled<Vec<Field>> {
        match &named.access {
            Some(Access::External(name)) => self.external_fields(name),
            Some(Access::Inspect(inspection)) => self.inspected(inspection).map(|_| inspection.fields()),
            _ => self.binlog_fields(named),
        }
    }

    /// The answer is ambiguous if it holds numbers that are the engine's to choose.
    pub(super) fn source_rows(&self, reader: Connection, named: &TableRef) -> Modelled<Answer> {
        let (rows, is_known) = match &named.access {
            Some(Access::External(_)) => (Vec::new(), true),
            Some(Access::Inspect(inspection)) => {
                let text = Value::text(self.inspect(inspection)?);
                (vec![CellRow::from([text.into()])], self.knows_text_of(inspection))
            }
            _ => {
                let binlog = self.binlog(reader, named)?;
                (binlog.rows(named)?, binlog.knows_lsns())
            }
        };
        Ok(Answer::bag(rows).with_ambiguity((!is_known).then_some("the engine's own numbers are not known")))
    }
}

//! Running queries.

use mvcheck_sql::ast::{Expr, Query};
use mvcheck_sql::{ErrorKind, Name, Row, resolve, system};

use crate::cell::{self, Cells};
use crate::database::Database;
use crate::transaction::WriteSet;
use crate::translate::Translator;
use crate::{Mutant, Result};

impl Database {
    pub fn resolve(&self, query: &Query) -> Result<Query> {
        resolve::query(query, &self.catalog, self.dialect).map_err(|error| {
            let lacks_table = query.tables().iter().any(|name| !self.catalog.has(name));
            if error.kind == ErrorKind::NoSuchObject && lacks_table { error.with_code(1146) } else { error }
        })
    }

    /// Answers a resolved query for the transaction that owns these writes.
    pub fn select(&self, query: &Query, own: &WriteSet) -> Result<Vec<Row>> {
        let fields = query.fields();
        let decode =
            |row: Cells| row.into_iter().zip(&fields).map(|(cell, field)| cell::decode(cell, field.ty)).collect();
        let is_real_time = |name: &Name| self.catalog.view(name).is_ok_and(|(_, view)| view.def.real_time);
        let is_blind = self.has(Mutant::RealTimeMissesOwnWrites) && query.tables().iter().any(is_real_time);
        let own = if is_blind { &WriteSet::default() } else { own };
        self.seeing(own, || self.evaluate(query))?.into_iter().map(decode).collect()
    }

    /// Runs a resolved query. It may write on the way, so it belongs inside [`Database::seeing`].
    pub fn evaluate(&self, query: &Query) -> Result<Vec<Cells>> {
        self.prepare(&query.tables())?;
        let mut translator = Translator::new(self);
        let sql = translator.query(query)?;
        self.store.query(&sql, &translator.into_parameters())
    }

    pub fn prepare_subqueries(&self, expr: &Expr) -> Result<()> {
        let mut names = Vec::new();
        expr.walk(&mut |expr| names.extend(expr.subquery().into_iter().flat_map(Query::tables)));
        self.prepare(&names)
    }

    /// Brings up to date those of these relations that are computed when read.
    fn prepare(&self, names: &[Name]) -> Result<()> {
        for name in names {
            if let Ok((table, view)) = self.catalog.view(name) {
                if view.def.real_time {
                    self.prepare(&view.reads)?;
                    self.catch_up(table, view)?;
                }
            } else if name.is(system::LOG_CATALOG) {
                self.fill_log_catalog()?;
            }
        }
        Ok(())
    }
}

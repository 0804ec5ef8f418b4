//! Sources that are not a relation's own rows: the row binlog, external tables and the `inspect_*` functions.

use mvcheck_sql::ErrorKind;
use mvcheck_sql::ast::{Access, IncrementMode, IncrementRead, Select, TableRef};

use super::{Translator, collated};
use crate::table::{key_model, partition};
use crate::{Mutant, Result};

impl Translator<'_> {
    /// `select` is the one that has this source.
    pub(super) fn accessed(&mut self, reference: &TableRef, access: &Access, select: &Select) -> Result<String> {
        match access {
            Access::Binlog(read) => self.binlog(reference, &read.tablets),
            Access::Increments(read) => self.increments(reference, read, select),
            Access::External(name) => {
                let width = self.schema.catalog.external.get(name)?.fields.len();
                let columns: Vec<_> = (0..width).map(|place| format!("NULL AS c{place}")).collect();
                Ok(format!("SELECT {} LIMIT 0", columns.join(", ")))
            }
            Access::Inspect(call) => Ok(format!(
                "SELECT {} AS c0",
                self.bind(self.schema.dependencies.inspect(self.schema.catalog, call)?.into())
            )),
        }
    }

    fn binlog(&self, reference: &TableRef, tablets: &[u64]) -> Result<String> {
        let (table, binlog) = self.schema.catalog.binlog(reference)?;
        let def = &table.def;
        let mut of_partitions = Vec::new();
        for name in &reference.partitions {
            let place = partition::named(def, name)?;
            of_partitions.extend(key_model::tablets(def, place..place + 1));
        }
        let all = key_model::tablets(def, 0..def.partitioning.as_ref().map_or(1, |by| by.names().len()));
        if let Some(id) = tablets.iter().find(|id| !all.contains(id)) {
            return ErrorKind::NoSuchObject.fail(format!("{} has no tablet {id}", def.name));
        }
        let mut selections = vec![of_partitions, tablets.to_vec()];
        selections.retain(|ids| !ids.is_empty());
        Ok(binlog.stored(&selections))
    }

    fn increments(&mut self, reference: &TableRef, read: &IncrementRead, select: &Select) -> Result<String> {
        let (table, binlog) = self.schema.catalog.binlog(reference)?;
        let mut increments = binlog.increments(read);
        if read.mode != IncrementMode::MinDelta || table.primary_key().is_empty() {
            return Ok(increments);
        }
        if self.schema.planted.has(Mutant::FilterBeforeFolding)
            && let (Some(filter), [_]) = (&select.filter, &*select.sources())
        {
            let filter = self.within(vec!["early.c".into()], |this| this.condition(filter))?;
            increments = format!("SELECT * FROM ({increments}) AS early WHERE {filter}");
        }
        let key = table.primary_key().iter().map(|&column| {
            let ty = table.def.columns[column].ty;
            collated(format!("c{column}"), ty, ty.collation())
        });
        Ok(binlog.folded(&increments, &key.collect::<Vec<_>>().join(", ")))
    }
}

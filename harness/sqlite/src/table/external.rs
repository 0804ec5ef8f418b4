//! StarRocks's external catalogs. Their tables have columns and no rows.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{ExternalChange, ExternalName};
use mvcheck_sql::{ErrorKind, Field};

use crate::Result;
use crate::error::{check_distinct, no_such_table};
use crate::store::{Stamp, Store};

pub struct ExternalTable {
    pub created_at: Stamp,
    pub fields: Vec<Field>,
}

#[derive(Default)]
pub struct ExternalTables(BTreeMap<ExternalName, ExternalTable>);

impl ExternalTables {
    pub fn get(&self, name: &ExternalName) -> Result<&ExternalTable> {
        self.0.get(name).ok_or_else(|| no_such_table(&name.to_string().into()))
    }

    pub fn apply(&mut self, store: &Store, change: &ExternalChange) -> Result<()> {
        match change {
            ExternalChange::Create { name, .. } if self.0.contains_key(name) => {
                return ErrorKind::AlreadyExists.fail(format!("{name} already exists"));
            }
            ExternalChange::Create { name, fields } => {
                check_distinct("column", fields.iter().map(|field| &field.name))?;
                self.0.insert(name.clone(), ExternalTable { created_at: store.next_stamp(), fields: fields.clone() });
            }
            ExternalChange::Drop(name) => {
                self.get(name)?;
                self.0.remove(name);
            }
        }
        Ok(())
    }
}

//! OceanBase's recycle bin, from which FLASHBACK restores a dropped table.

use mvcheck_sql::{ErrorKind, Name, SqlError};

use crate::Result;
use crate::catalog::{StoredCatalog, StoredTable};

/// Oldest first.
#[derive(Default)]
pub struct RecycleBin(Vec<StoredTable>);

impl RecycleBin {
    pub fn add(&mut self, table: StoredTable) {
        self.0.push(table);
    }

    /// Takes out the newest table of this name, if the name is free.
    pub fn take(&mut self, name: &Name, catalog: &StoredCatalog) -> Result<StoredTable> {
        let missing = || SqlError::new(ErrorKind::NoSuchObject, format!("{name} is not in the recycle bin"));
        let newest = self.0.iter().rposition(|table| table.name() == name).ok_or_else(|| missing().with_code(5270))?;
        catalog.check_free(name)?;
        Ok(self.0.remove(newest))
    }
}

//! From the names of a table's columns to their positions.

use mvcheck_sql::ast::TableDef;
use mvcheck_sql::{ErrorKind, Name, SqlError};

use crate::Result;

pub fn column_index(def: &TableDef, name: &Name) -> Result<usize> {
    let missing = || format!("{} has no column {name}", def.name);
    def.column_index(name).ok_or_else(|| SqlError::new(ErrorKind::NoSuchObject, missing()).with_code(1054))
}

pub fn column_indexes(def: &TableDef, names: &[Name]) -> Result<Vec<usize>> {
    names.iter().map(|name| column_index(def, name)).collect()
}

pub fn key_columns(def: &TableDef) -> Result<Vec<Vec<usize>>> {
    def.keys().map(|key| column_indexes(def, key)).collect()
}

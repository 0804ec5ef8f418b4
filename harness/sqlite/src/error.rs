//! The errors that several kinds of statement give, with MySQL's codes.

use std::collections::BTreeSet;

use mvcheck_sql::{ErrorKind, Name, SqlError};

use crate::Result;

pub fn refused<T>(message: impl Into<String>) -> Result<T> {
    Err(SqlError::new(ErrorKind::Refused, message).with_code(1235))
}

pub fn no_such_table(name: &Name) -> SqlError {
    SqlError::new(ErrorKind::NoSuchObject, format!("table {name} does not exist")).with_code(1146)
}

pub fn check_distinct<'a>(what: &str, names: impl IntoIterator<Item = &'a Name>) -> Result<()> {
    let mut seen = BTreeSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(SqlError::new(ErrorKind::Invalid, format!("{what} {name} is given twice")).with_code(1060)),
        None => Ok(()),
    }
}
